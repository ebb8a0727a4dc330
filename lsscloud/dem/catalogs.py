"""The DEM collections that have a name: one small TOML file each."""

import os
import tomllib
from pathlib import Path
from typing import Any

from pydantic import Field

import lsscloud
from lsscloud.errors import InputError
from lsscloud.options.base import Options

#: Names folders of the user's own catalog files, which take precedence.
FOLDERS_VARIABLE = "LSSCLOUD_CATALOGS"


class Catalog(Options):
    url: str
    """A STAC API collection, or a static catalog, collection or item."""
    title: str = ""
    coverage: str = ""
    resolution: float | None = Field(default=None, gt=0)
    """Nominal cell size in metres. Items whose ``gsd`` is another are passed over."""
    asset: str | None = None
    """Key, or pattern of keys, of the asset that holds elevation."""
    needs_aoi: bool = False
    """Whether the collection is too large to map whole."""
    license: str | None = None
    """An SPDX identifier, or "other"."""
    license_url: str | None = None
    credit: str | None = None
    notice: str | None = None
    """What the licence requires to be said besides the credit."""
    fallback: str | None = None
    """The name of a collection to suggest where this one has no tiles."""
    token_url: str | None = None
    """Answers with JSON whose ``token`` is the query string that signs the assets."""
    storage: dict[str, Any] = Field(default_factory=dict, repr=False)
    """Options for fsspec, for this collection alone."""

    @property
    def advice(self) -> str:
        """A sentence to follow word of missing tiles, with a space before it, or nothing."""
        return f" If that is land, try {self.fallback} as the DEM." if self.fallback else ""

    @classmethod
    def from_toml(cls, data: bytes, url: str) -> "Catalog":
        try:
            return cls.parse(tomllib.loads(data.decode("utf-8-sig")))
        except (ValueError, RecursionError) as error:
            raise InputError(f"The catalog file {url} is wrong. {error}") from None


def catalogs() -> dict[str, Catalog]:
    """The DEM collections that `open_dem` knows by name.

    Returns
    -------
    dict
        By name: those that ship with lsscloud, and the ``NAME.toml`` files in the folders that
        the environment variable ``LSSCLOUD_CATALOGS`` lists.

    Examples
    --------
    >>> catalogs()["cop-dem-glo-30"].resolution
    30.0
    """
    return {name: Catalog.from_toml(path.read_bytes(), str(path)) for name, path in files().items()}


def files() -> dict[str, Path]:
    """The file of each name."""
    package = Path(lsscloud.__file__).parent
    # A wheel holds them inside the package, and a checkout beside it.
    shipped = (
        package / "catalogs" if (package / "catalogs").is_dir() else package.parent / "catalogs"
    )
    folders = [str(shipped), *filter(None, os.environ.get(FOLDERS_VARIABLE, "").split(os.pathsep))]
    paths = (path for folder in folders for path in Path(folder).glob("*.toml"))
    return dict(sorted({path.stem: path for path in paths}.items()))
