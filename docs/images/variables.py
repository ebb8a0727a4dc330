"""Draw variables.png: ``python docs/images/variables.py``."""

import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import lsscloud
from lsscloud.workflow.demo import write_catalog

SIGNED = "RdBu_r"
PANELS = {
    "elevation": "cividis",
    "slope": "magma_r",
    "linear_aspect": "twilight",
    "heat_load": "inferno",
    "slope_position_r7": SIGNED,
    "roughness_r3": "magma_r",
    "dissection_r7": "cividis",
    "texture_r3": "magma_r",
    "longitudinal_curvature_r3": SIGNED,
    "cross_sectional_curvature_r3": SIGNED,
    "wetness_index": "YlGnBu",
    "height_above_stream": "cividis",
}

with tempfile.TemporaryDirectory() as folder:
    terrain = lsscloud.terrain_variables(write_catalog(Path(folder)), list(PANELS)).compute()
terrain = terrain.isel(y=slice(130, 290), x=slice(80, 240))

figure = Figure(figsize=(12, 8), layout="constrained")
for axes, (name, colours) in zip(figure.subplots(3, 4).flat, PANELS.items(), strict=True):
    low, high = np.nanpercentile(terrain[name], [1, 99])
    image = axes.imshow(terrain[name], colours, vmin=-high if colours == SIGNED else low, vmax=high)
    axes.set_title(name, fontsize=10)
    axes.set_axis_off()
    unit = terrain[name].units
    figure.colorbar(image, shrink=0.8, label="" if unit == "1" else unit)
width_km = float(np.ptp(terrain.x.values)) / 1000
figure.supxlabel(f"{width_km:.0f} km of the Jacksboro fault area. Elevation: USGS.", fontsize=10)
figure.savefig(Path(__file__).with_suffix(".png"), dpi=80)
