"""`view`: the report's page at full resolution, for a run of any size."""

import os
import sys
import threading
import time
import webbrowser
from functools import cached_property
from typing import Any

from lsscloud.errors import SourceChanged
from lsscloud.products.places import Explanation, explain_cell
from lsscloud.products.report import render_page
from lsscloud.products.verdict import verdict_of
from lsscloud.products.view_cells import BLOCK, Cells
from lsscloud.products.view_server import Routes, Viewer
from lsscloud.products.view_units import Units
from lsscloud.publish.layout import CUBE, ITEM
from lsscloud.storage.folders import Folder
from lsscloud.workflow.runs import Run, open_run

#: For how many seconds a run that was found unchanged is taken to stay so.
_TRUSTED_S = 5
_NUMBER = r"(\d{1,10})"


def view(
    run: Run | str | os.PathLike[str],
    *,
    model: Any = (),
    port: int = 0,
    browser: bool = True,
    proxy: str | None = None,
) -> Viewer:
    """Show a run's map at full resolution, reading only the chunks in view.

    It listens on loopback only, and serves nothing but this run.

    Parameters
    ----------
    run
        A `Run`, or its folder or URL.
    model
        The file of a trained model, or several, as for `explain`.
    port
        By default, any free one.
    browser
        Open the page in a web browser. A notebook shows it in the cell instead.
    proxy
        The address under which a remote notebook's server passes on a port, such as
        ``"https://hub.example.org/user/me/proxy/{port}"``.

    Returns
    -------
    Viewer
        It serves in the background. It has a ``url``, ``wait()`` and ``close()``.

    Examples
    --------
    >>> import lsscloud
    >>> with view(lsscloud.demo(), browser=False) as viewer:
    ...     viewer.url.startswith("http://127.0.0.1:")
    True
    """
    viewer = Viewer(_Answers(open_run(run), model).routes(), port, proxy)
    if browser and "ipykernel" not in sys.modules:
        # Some browsers do not return until they are closed.
        threading.Thread(target=webbrowser.open, args=(viewer.url,), daemon=True).start()
    return viewer


class _Answers:
    """All that the page may ask of a run. It names maps and cells by number, and never a file."""

    def __init__(self, run: Run, model_files: Any) -> None:
        levels = run.item["properties"].get("lsscloud:overviews", [])
        self._run, self._maps = run, dict(enumerate(run.contents.maps.values()))
        self._cells = Cells(f"{run.url}/{CUBE}", levels, run.contents, run.grid, run.rasters)
        self._units, self._explaining = Units(run.url, run.item), threading.Lock()
        self._checked = time.monotonic()
        if model_files:  # a wrong file is refused now
            self._models = run.open_models(model_files)

    def routes(self) -> Routes:
        source = {"factors": self._cells.factors, "block": BLOCK}
        return {
            "": lambda: render_page(self._run.item, source),
            "cells" + f"/{_NUMBER}" * 4: self._block,
            "place" + f"/{_NUMBER}" * 2: self._place,
            "reasons" + f"/{_NUMBER}" * 3: self._reasons,
            f"unit/{_NUMBER}": self._unit,
        }

    def _block(self, number: int, factor: int, row: int, column: int) -> bytes | None:
        self._require_unchanged()
        scored = self._maps.get(number)
        return self._cells.block(scored, factor, row, column) if scored else None

    def _unit(self, unit: int) -> dict[str, Any] | None:
        self._require_unchanged()
        return self._units.find(unit)

    def _place(self, row: int, column: int, models: Any = ()) -> Explanation | None:
        """The answer at a cell, with the reasons of `models` alone, as those may take a while."""
        self._require_unchanged()
        run, best = self._run, verdict_of(self._run.item).model
        if row >= run.grid.height or column >= run.grid.width:
            return None
        models = dict.fromkeys(run.contents.models) | dict(models)
        rasters = self._cells.rasters
        return explain_cell(run.contents, run.grid, rasters, models, best, (row, column))

    def _reasons(self, number: int, row: int, column: int) -> dict[str, Any] | None:
        scored = self._maps.get(number)
        if not (scored and scored.is_model):
            return None
        with self._explaining:
            answer = self._place(row, column, {scored.name: self._models[scored.name]})
        return answer and answer["models"][scored.name]

    @cached_property
    def _models(self) -> dict[str, Any]:
        return self._run.open_models()

    def _require_unchanged(self) -> None:
        if time.monotonic() - self._checked < _TRUSTED_S:
            return
        item = Folder(self._run.url).read_json(ITEM) or {}
        if item.get("id") != self._run.item["id"]:
            raise SourceChanged("The run has been replaced or removed. Start the viewer again.")
        self._checked = time.monotonic()
