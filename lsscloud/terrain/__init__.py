"""The table of terrain variables, and ancillary layers."""
