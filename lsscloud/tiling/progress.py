"""Progress bars, one for each pass, on standard error or in a notebook."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeElapsedColumn,
)

log = logging.getLogger(__name__)
_bars: ContextVar[Progress | None] = ContextVar("bars", default=None)
_REDRAW_S = 0.2


class _InNotebook(Progress):
    """Redraws a plain output of the cell, where rich itself would need ipywidgets."""

    def start(self) -> None:
        from IPython.display import display

        self._output, self._drawn = display({"text/plain": ""}, raw=True, display_id=True), 0.0

    def stop(self) -> None:
        self._output.update({"text/plain": ""}, raw=True)

    def advance(self, task_id: TaskID, advance: float = 1) -> None:
        super().advance(task_id, advance)
        self.refresh()

    def refresh(self) -> None:
        if time.monotonic() - self._drawn > _REDRAW_S:
            self._drawn = time.monotonic()
            self._output.update(self.make_tasks_table(self.tasks))


@contextmanager
def showing(wanted: bool | None) -> Iterator[None]:
    """Draw the stages that run inside this block; by default only where someone can watch."""
    console = Console(stderr=True)
    if wanted is None:
        wanted = console.is_terminal or console.is_jupyter
    if not wanted or _bars.get() is not None:
        yield
        return
    columns = (
        TextColumn("{task.description}"),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    kind = _InNotebook if console.is_jupyter else Progress
    with kind(*columns, console=console, redirect_stdout=False) as bars:
        token = _bars.set(bars)
        try:
            yield
        finally:
            _bars.reset(token)


@contextmanager
def stage(name: str, total: int, done: int = 0) -> Iterator[Callable[[], None]]:
    """One bar of `total` steps. Call what this yields after each step."""
    start, bars = time.perf_counter(), _bars.get()
    if bars is None:
        yield lambda: None
    else:
        bar = bars.add_task(name.replace("-", " ").capitalize(), total=total, completed=done)
        yield lambda: bars.advance(bar)
    log.debug("%s: %d tasks, %d resumed, %.2f s", name, total, done, time.perf_counter() - start)
