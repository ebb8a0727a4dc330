"""The names in a run folder, and the version of its format."""

FORMAT_VERSION = 2
#: Written last: a folder without it is not a finished run.
ITEM = "item.json"
CUBE = "susceptibility.zarr"
UNITS = "slope_units.parquet"
QUICKLOOK = "quicklook.png"
REPORT = "report.html"
#: What a DEM's licence asks to be passed on with its elevations.
TERMS = ("credit", "license", "license_url", "notice")
