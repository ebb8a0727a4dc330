"""Options for where and how work runs. None of them changes a result."""

from pydantic import Field

from lsscloud.options.base import Location, Options

MAX_CHUNK = 16_384


class ComputeOptions(Options):
    chunk: int | None = Field(None, ge=1, le=MAX_CHUNK)
    """Cells along a tile's side. Memory follows it. Default: 1024; more on a vast or thin grid."""
    workers: int | None = Field(None, ge=1)
    """Local threads. Default: one for each core."""
    scheduler: str | None = None
    """Address of a Dask scheduler to run on."""
    scratch: Location | None = None
    """Folder or URL for intermediate tiles, which every worker must reach."""
    progress: bool | None = None
    """Show progress bars. Default: in a terminal or notebook."""
