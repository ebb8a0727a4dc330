"""Run each command once on a small DEM, so that its kernels are in Numba's cache."""

import numpy as np
import rioxarray  # noqa: F401

import lsscloud

run = lsscloud.demo("demo", units="half-basins", layers="all", chunk=256)
lsscloud.explain(run, (-84.25, 36.6))
dem = run.cube.elevation
for dtype in ("int32", "float32"):
    dem.fillna(-9999).astype(dtype).rio.write_nodata(-9999).rio.to_raster("dem.tif")
    lsscloud.open_dem("dem.tif", resolution=200).compute()

# Made-up ground with a sea, a lake and a crater, on coarse cells and on fine ones.
y, x = np.ogrid[:200, :200]
lake, crater = (np.hypot(x - 130, y - middle) for middle in (50, 150))
coast = np.fmax(x - 30.0, 0) * 2 - np.fmax(30 - crater, 0) * 5
coast = np.where(lake < 20, 130, coast).astype("float32")
dem[:200, :200].copy(data=coast).rio.to_raster("coast.tif")
area = run.units.clip(dem[50:150, 20:100].rio.bounds()).dissolve()
for options in ({}, {"resolution": 60}, {"resolution": 8, "aoi": area}):
    lsscloud.map_susceptibility("coast.tif", chunk=128, **options)

# Made-up landslides, and a made-up road.
landslides = run.units.nlargest(80, "mean_slope").representative_point()
layers = {"distance_to": {"road": run.units[:1].boundary}}
layers["cost_distance_to"] = layers["distance_to"]
models = [
    lsscloud.train("dem.tif", landslides, trees=20, split_variables=2, **layers),
    lsscloud.train("dem.tif", landslides, kind="logistic"),
    lsscloud.train("dem.tif", landslides, kind="slope-relief"),
]
for chunk in (None, 256):
    run = lsscloud.map_susceptibility(
        "dem.tif", model=[*models, "slope"], inventory=landslides, chunk=chunk, **layers
    )
lsscloud.terrain_variables("dem.tif", "maxwell").compute()
lsscloud.summarize(run, landslides, buffer=100)
lsscloud.summarize(run, layers["distance_to"]["road"], segment=500)
lsscloud.export(run, "export")
