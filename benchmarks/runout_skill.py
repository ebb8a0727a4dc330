"""Runout beside Flow-Py on public outlines: ``python -m benchmarks.runout_skill [--calibrate]``.

Flow-Py (D'Amboise and others 2022) comes with AvaFrame, which pins NumPy 1. Install it alone, with
``pip install --no-deps --target FOLDER avaframe``, and put FOLDER on ``PYTHONPATH``. It takes two
minutes in all; its rasters are kept in the folder that ``LSSCLOUD_CACHE`` names, if any.

Each region is scored with a pretrained model that has not seen it. With ``--calibrate`` the
mobility too is chosen without it, from `CANDIDATES`, and the choice from all regions is printed.
"""

import os
import sys
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path

import geopandas as gpd
import numpy as np

from benchmarks.pretraining import fit_without
from benchmarks.regions import REGIONS, Region
from lsscloud.dem.slopes import Slope
from lsscloud.evaluation.metrics import roc_auc
from lsscloud.hydrology.runout.exposure import Exposure
from lsscloud.hydrology.runout.footprints import Footprints
from lsscloud.hydrology.runout.hillsides import Hillsides
from lsscloud.hydrology.runout.mobility import Mobility
from lsscloud.hydrology.runout.tracing import tracks_from
from lsscloud.kernels.exponentials import logistic
from lsscloud.models.pretrained.variables import Terrain
from lsscloud.tiling.grid import Tiling
from lsscloud.tiling.rasters import ArrayRaster

#: The regions with outlines. Chile's are tracks alone, in a file of their own.
OUTLINED = ("pakistan-balakot", "china-yingxiu", "china-wenchuan", "czechia-beskydy")
OUTLINED += ("srilanka-central", "chile-rio-olivares")
#: The spread is left alone, as outlines say next to nothing about it.
CANDIDATES = [Mobility(*values) for values in product((2, 3, 6), (60, 100, 160), (20, 40, 80))]
_OTHER_CELLS = 30_000


@dataclass(frozen=True)
class Trial:
    region: Region

    @cached_property
    def covered(self) -> Footprints:
        region = self.region
        files = (region.folder / name for name in ("runout.gpkg", "landslides.gpkg"))
        outlines = gpd.read_file(next(filter(Path.exists, files))).to_crs(region.grid.crs)
        land = ArrayRaster(np.where(region.mapped, region.dem.values, np.nan), np.nan)
        return Footprints.of(outlines.make_valid().to_numpy(), Tiling.of(region.grid), land)

    @cached_property
    def others(self) -> np.ndarray:
        clear = self.region.mapped.copy()
        clear[self.covered.rows, self.covered.columns] = False
        return np.random.default_rng(0).permutation(np.flatnonzero(clear))[:_OTHER_CELLS]

    @cached_property
    def slope(self) -> np.ndarray:
        return Slope(self.region.elevation, self.region.grid).read(self.region.grid.window)

    @cached_property
    def scores(self) -> np.ndarray:
        region = self.region
        terrain = Terrain(region.elevation, region.grid)
        logits = fit_without(region.source).logit(terrain.read(region.grid.window), terrain.cell_m)
        return logistic(logits).astype(np.float32)

    def runout(self, mobility: Mobility) -> np.ndarray:
        grid, scores = self.region.grid, ArrayRaster(self.scores, np.nan)
        dry = ArrayRaster(np.zeros(grid.shape, np.uint8), 0)
        hillsides = Hillsides.of(Tiling.of(grid), self.region.elevation, scores, dry)
        tracks = tracks_from(hillsides, mobility, grid.window)
        return Exposure(hillsides, scores, mobility).of_tracks(grid.window, tracks)

    def flow_py(self) -> np.ndarray:
        """Its count of paths, from the steepest quarter of the cells."""
        from avaframe.com4FlowPy.flowCoreNumba import calculationNumba

        heights = np.nan_to_num(self.region.dem.values.astype(float), nan=-9999)
        sources = (self.slope >= np.nanquantile(self.slope, 0.75)).astype(float)
        names = product(("varUmax", "varAlpha", "varExponent"), ("Bool", "Array"))
        constant = dict.fromkeys(map("".join, names), False)
        # Alpha in degrees, the exponent, the least flux, and the most energy height in metres.
        settings = [25, 8, 3e-4, 12, -9999, self.region.grid.dx, False, False, constant, False]
        return calculationNumba([heights, None, sources, *settings])[2]

    def flow_py_once(self) -> np.ndarray:
        if "LSSCLOUD_CACHE" not in os.environ:
            return self.flow_py()
        path = Path(os.environ["LSSCLOUD_CACHE"], f"flow-py-{self.region.name}.npy")
        if not path.exists():
            np.save(path, self.flow_py())
        return np.load(path)

    def auc(self, layer: np.ndarray) -> np.ndarray:
        """On toes, and on whole landslides. Cells that were not assessed rank lowest."""
        covered, others = self.covered, layer.ravel()[self.others]
        whole = layer[covered.rows, covered.columns]
        rows = (np.nan_to_num(np.r_[others, own]) for own in (whole[covered.is_toe], whole))
        return np.array([roc_auc(np.arange(row.size) >= others.size, row) for row in rows])


def trials() -> list[Trial]:
    return [Trial(next(one for one in REGIONS if one.name == name)) for name in OUTLINED]


def calibrated(tried: list[Trial]) -> list[Mobility]:
    """For each trial, the candidate that best ranks whole outlines and tracks of other events."""
    auc = np.array([[one.auc(one.runout(each))[1] for one in tried] for each in CANDIDATES])

    def best_without(source: str | None) -> Mobility:
        weights = [one.region.weight * (one.region.source != source) for one in tried]
        return CANDIDATES[(auc @ weights).argmax()]

    for source in dict.fromkeys([None, *(one.region.source for one in tried)]):
        print(f"Without {source}:" if source else "From all regions:", best_without(source))
    return [best_without(one.region.source) for one in tried]


def main(calibrate: bool) -> None:
    tried = trials()
    chosen = calibrated(tried) if calibrate else [Mobility()] * len(tried)
    rows = {}
    for one, mobility in zip(tried, chosen, strict=True):
        layers = one.runout(mobility), one.flow_py_once(), one.scores, one.slope
        rows[one.region.name] = np.array([one.auc(layer) for layer in layers])
    rows["Mean of the five with whole outlines"] = np.mean(list(rows.values())[:-1], axis=0)
    print("\n| AUC on toes (and whole) | Runout | Flow-Py | Pretrained model | Slope alone |")
    print(f"{'|---' * 5}|")
    for name, found in rows.items():
        print("|", name, "|", " | ".join(f"{toes:.3f} ({whole:.3f})" for toes, whole in found), "|")


if __name__ == "__main__":
    main("--calibrate" in sys.argv)
