"""``lsscloud view``."""

import signal
from contextlib import suppress
from typing import Annotated

from cyclopts import Parameter

from lsscloud.tiling.memory import return_freed_memory


def command(
    run: str,
    /,
    *,
    model: list[str] | None = None,
    port: int = 0,
    browser: Annotated[bool, Parameter(negative="--no-browser", show_default=False)] = True,
    proxy: str | None = None,
) -> None:
    """Show the map at full resolution in a browser, until Ctrl+C.

    Parameters
    ----------
    run
        Folder or URL of a finished run.
    model
        A trained model's file, for its reasons, if it is not beside the run. Repeatable.
    port
        The port on this machine. With 0, any free one.
    browser
        Open a browser, or only print the address.
    proxy
        The address under which a notebook server passes on the port, with {port} in it.
    """
    return_freed_memory()  # before Arrow is imported
    from lsscloud.workflow.viewing import view

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # there is nothing to resume
    with view(run, model=model or (), port=port, browser=browser, proxy=proxy) as viewer:
        print(f"{viewer}\nPress Ctrl+C to stop.", flush=True)
        with suppress(KeyboardInterrupt):
            viewer.wait()
