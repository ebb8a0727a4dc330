"""The names in a run folder, and the version of its format."""

FORMAT_VERSION = 1
#: Written last: a folder without it is not a finished run.
ITEM = "item.json"
CUBE = "susceptibility.zarr"
UNITS = "slope_units.parquet"
QUICKLOOK = "quicklook.png"
REPORT = "report.html"
