"""Progress bars on standard error, one for each pass."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

log = logging.getLogger(__name__)

_bars: ContextVar[Progress | None] = ContextVar("bars", default=None)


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
    with Progress(*columns, console=console, redirect_stdout=False) as bars:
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
