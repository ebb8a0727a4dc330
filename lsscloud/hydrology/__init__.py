"""Exact tiled flow routing, streams, slope units and nested basins."""
