"""The grid, its tiles, the scratch store and the one place that schedules work."""
