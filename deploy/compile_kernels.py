"""Run each command once on a small DEM, so that its kernels are in Numba's cache."""

import rioxarray  # noqa: F401

import lsscloud

run = lsscloud.demo("demo", units="half-basins", layers="all", chunk=256)
dem = run.cube.elevation
for dtype in ("int32", "float32"):
    dem.fillna(-9999).astype(dtype).rio.write_nodata(-9999).rio.to_raster("dem.tif")
    lsscloud.open_dem("dem.tif", resolution=200).compute()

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
        "dem.tif", model=["morphometric", *models], inventory=landslides, chunk=chunk, **layers
    )
lsscloud.terrain_variables("dem.tif", "maxwell").compute()
lsscloud.summarize(run, landslides, buffer=100)
lsscloud.export(run, "export")
