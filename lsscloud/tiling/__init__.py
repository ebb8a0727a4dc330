"""The grid, its tiles, the scratch store and the one place that schedules work."""

from lsscloud.tiling.memory import keep_freed_memory

# On import, as a worker may meet nothing of lsscloud but the tasks of a lazy array.
keep_freed_memory()
