"""The DEM as the first step of a map."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lsscloud.layers.protocol import Layer, Producer, Product, Site
from lsscloud.tiling.grid import Grid

ELEVATION = Layer("elevation", "elevation", units="m")


class Elevation(Producer):
    """Reads the `cells` of an opened DEM once, so that passes can take windows of it."""

    name = "elevation"
    layers = (ELEVATION,)

    def __init__(self, cells: Any) -> None:
        self._cells = cells

    def needs(self, grid: Grid) -> Mapping[str, int]:
        return {}

    def produce(self, site: Site) -> Product:
        rim = site.wanted["elevation"]
        return Product({"elevation": site.work.ingest("elevation", self._cells, np.nan, rim)})
