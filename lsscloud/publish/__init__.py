"""The run folder: Zarr, GeoParquet, STAC, pictures and exports."""
