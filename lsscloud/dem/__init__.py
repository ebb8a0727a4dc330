"""Elevation: catalogs, STAC, mosaics, resampling and water."""
