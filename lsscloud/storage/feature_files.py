"""Features written back to the user, with their attributes as they came."""

import io
import json
import re
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import pyarrow as pa

from lsscloud.errors import InputError
from lsscloud.storage.fetching import suffix_of
from lsscloud.storage.files import as_text, drafting_file, require_free

#: No spreadsheet runs a signed number or a lone dash.
_HARMLESS = re.compile(r"[+-]?[\d.,\s]*(e[+-]?\d+)?", re.IGNORECASE)
#: A float holds any 15 digits, so these survive every program that reads them.
_INTEGER = r"0|-?[1-9]\d{0,14}"
_FRACTION = r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?"


def with_exact_numbers(text: pd.DataFrame) -> pd.DataFrame:
    """Turn into numbers only the columns of text that would be written back the same.

    Examples
    --------
    >>> text = pd.DataFrame({"a": ["7", "1.5"], "b": ["12.1", "12.10"]}, dtype="string")
    >>> with_exact_numbers(text).to_dict("list")
    {'a': [7.0, 1.5], 'b': ['12.1', '12.10']}
    """
    table = text.copy(deep=False)
    for name, cells in text.select_dtypes("string").items():
        known = cells.dropna()
        table[name] = cells.to_numpy(object, na_value=None)
        if known.size and known.str.fullmatch(f"(?:{_INTEGER})").all():
            table[name] = cells.astype("Int64" if cells.hasnans else "int64")
        elif known.size and known.str.fullmatch(_FRACTION).all():
            written = known.astype(float).astype(str)
            if ((written == known) | (written == known + ".0")).all():
                table[name] = known.astype(float)
    return table


def require_writable(url: str, overwrite: bool) -> None:
    """Refuse, before any work, a file that `write_features` could not or may not write."""
    if suffix_of(url) not in _WRITERS:
        raise InputError(f"Cannot tell a format from {url}. End it in {', '.join(_WRITERS)}.")
    require_free(url, overwrite)


def write_features(frame: gpd.GeoDataFrame, url: str) -> None:
    """Write GeoParquet, a GeoPackage or CSV, by the ending of `url`."""
    with drafting_file(url) as draft:
        _WRITERS[suffix_of(url)](frame.reset_index(drop=True), draft)


def _parquet(frame: gpd.GeoDataFrame, path: Path) -> None:
    _storable(frame).to_parquet(path, compression="zstd", write_covering_bbox="bbox" not in frame)


def _geopackage(frame: gpd.GeoDataFrame, path: Path) -> None:
    names: dict[str, str] = {}
    for name in map(str, frame.columns):
        while name.lower() in names:  # SQLite ignores letter case
            name += "_input"
        names[name.lower()] = name
    # The user's own "fid" need be neither whole numbers nor unique.
    own = {"FID": "fid", "GEOMETRY_NAME": "geom"}
    options = {key: f"summary_{name}" if name in names else name for key, name in own.items()}
    columns = dict(zip(frame.columns, names.values(), strict=True))
    frame = _storable(frame).rename(columns=columns).set_geometry(columns["geometry"])
    file = io.BytesIO()  # pyogrio would cut a path at a "!"
    frame.to_file(file, driver="GPKG", layer=path.stem, use_arrow=True, layer_options=options)
    path.write_bytes(file.getbuffer())


def _csv(frame: gpd.GeoDataFrame, path: Path) -> None:
    table = pd.DataFrame(frame.drop(columns="geometry")).rename(columns=as_text)
    for name, cells in table.select_dtypes(["object", "string", "category"]).items():
        table[name] = pd.Series([*map(_inert, cells.tolist())], table.index, object)
    # The mark makes Excel read it as UTF-8.
    table.to_csv(path, index=False, encoding="utf-8-sig")


def _inert(cell: Any) -> Any:
    return cell if isinstance(cell, str) and _HARMLESS.fullmatch(cell) else as_text(cell)


def _storable(frame: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """With text in each column that mixes types, as a sheet's may."""
    frame = frame.copy(deep=False)
    for name, cells in frame.select_dtypes(object).items():
        try:
            if pa.types.is_null(pa.array(cells, from_pandas=True).type):
                frame[name] = cells.astype("string")
        except (pa.ArrowException, OverflowError):
            frame[name] = cells.map(_spelt, na_action="ignore")
    return frame


def _spelt(cell: Any) -> str:
    return json.dumps(cell, default=str) if isinstance(cell, dict | list) else str(cell)


_WRITERS = {".parquet": _parquet, ".gpkg": _geopackage, ".csv": _csv}
