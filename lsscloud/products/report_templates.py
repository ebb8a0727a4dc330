"""The page's templates, scripts and styles, and how numbers are written in them."""

import re
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from lsscloud.evaluation.results import cross_validated, label_of, p_value
from lsscloud.products import legend

_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(.+)";\n', re.MULTILINE)


def render(template: str, **context: Any) -> str:
    """Fill one of the package's templates, with every value escaped."""
    return _environment().get_template(template).render(context)


def quantity(value: float) -> str:
    """Three significant digits, or the whole number, never with an exponent.

    Examples
    --------
    >>> quantity(12345.6), quantity(0.000123456), quantity(-2.0)
    ('12,346', '0.000123', '−2')
    """
    is_large = abs(value) >= 100
    text = f"{value:,.0f}" if is_large else np.format_float_positional(value, 3, True, False, "-")
    return text.replace("-", "−")


def _percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.0005 else f"{share:.{int(0 < share < 0.0995)}%}"


def _source(name: str) -> Markup:
    return Markup((files("lsscloud.products") / "templates" / name).read_text("utf-8"))


def _script(name: str) -> Markup:
    """A JavaScript module joined with all that it imports, since one file cannot import."""

    def in_order(module: str) -> list[str]:
        imports = _IMPORT.findall(_source(module))
        return [*(needed for other in imports for needed in in_order(other)), module]

    return Markup("\n".join(_IMPORT.sub("", _source(one)) for one in dict.fromkeys(in_order(name))))


def _leaflet(name: str) -> Markup:
    text = (files("xstatic.pkg.leaflet") / "data" / name).read_text("utf-8")
    return Markup(text.partition("//# sourceMappingURL")[0])


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lsscloud.products"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        quantity=quantity,
        percent=_percent,
        label=label_of,
        p_value=p_value,
        cross_validated=cross_validated,
        whole="{:,.0f}".format,
        metric=lambda value: "–" if value is None else f"{value:.3f}".replace("-", "−"),
    )
    environment.globals.update(legend=legend, source=_source, script=_script, leaflet=_leaflet)
    return environment
