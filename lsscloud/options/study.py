"""Options of `study`."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from lsscloud.options.base import CommaSeparated, Options
from lsscloud.options.training import Seed

EXPERIMENTS = (
    "merged_forests",
    "variable_groups",
    "sample_size",
    "variable_selection",
    "importance",
    "window_sizes",
    "correlation",
)


def _as_groups(value: Any) -> Any:
    """A mapping of names to columns becomes a list of ``NAME=COLUMN,COLUMN``."""
    if isinstance(value, dict):
        return [
            f"{name}={columns if isinstance(columns, str) else ','.join(columns)}"
            for name, columns in value.items()
        ]
    return [value] if isinstance(value, str) else value


class StudyOptions(Options):
    seed: Seed = 0
    """Fixes every random draw, and so the result."""
    folds: int = Field(5, ge=2, le=50)
    """Folds of the cross-validation that scores every experiment."""
    trees: int = Field(100, ge=1, le=1000)
    """Trees in each forest. One is grown for each fold of each experiment."""
    forests: int = Field(5, ge=2, le=20)
    """Forests in the experiment that merges them."""
    groups: Annotated[list[str], BeforeValidator(_as_groups)] = Field([])
    """A group of variables, as NAME=COLUMN,COLUMN with * for any text. Repeatable.
    Default: terrain, distances and categories, told apart by name and type."""
    experiments: Annotated[list[str], CommaSeparated] = Field(list(EXPERIMENTS), min_length=1)
    """Which to run, separated by commas."""
