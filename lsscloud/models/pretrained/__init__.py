"""The pretrained model: fitted across public inventories, so that a map needs only a DEM."""
