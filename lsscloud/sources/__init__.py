"""Inputs: STAC search, catalogs, DEM assembly, vector layers and inventories."""
