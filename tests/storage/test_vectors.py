import zipfile

import fsspec
import geopandas as gpd
import pytest
import shapely

from lsscloud.errors import InputError
from lsscloud.storage.vectors import layer_names, read_features

ROADS = gpd.GeoDataFrame(
    {"kind": ["lane", "track"]},
    geometry=[shapely.LineString([(15, 45), (15, 45.1)]), shapely.Point(15, 0, 7)],
    crs=4326,
)
FIRST = ROADS[:1]


def save_zipped(folder):
    FIRST.to_file(folder / "roads.shp")
    with zipfile.ZipFile(folder / "roads.zip", "w") as archive:
        for part in ("shp", "shx", "dbf", "prj"):
            archive.write(folder / f"roads.{part}", f"download/roads.{part}")
        archive.writestr("__MACOSX/download/._roads.shp", "")
    return folder / "roads.zip"


def save_remote_shapefile(folder):
    FIRST.to_file(folder / "roads.shp")
    fsspec.filesystem("memory").put(f"{folder}/", f"/{folder.name}/", recursive=True)
    return f"memory://{folder.name}/roads.shp"


def save_parquet(folder):
    FIRST.rename_geometry("geom").to_parquet(folder / "roads.parquet")
    return folder / "roads.parquet"


@pytest.mark.parametrize("save", [save_zipped, save_remote_shapefile, save_parquet])
def test_layers_are_read_however_they_are_kept(save, tmp_path):
    features = read_features(save(tmp_path), 32633, what="road layer")
    assert list(features["kind"]) == ["lane"]
    assert features.crs == 32633
    assert features["geometry"][0].coords[0] == pytest.approx((500_000, 4_982_950.4))


def test_invalid_polygons_are_repaired_and_heights_dropped():
    bow_tie = shapely.Polygon([(0, 0, 1), (2, 2, 1), (2, 0, 1), (0, 2, 1)])
    features = read_features(gpd.GeoSeries([None, bow_tie], crs=32633), 32633, what="layer")
    assert features.area.to_dict() == {1: 2}
    assert not features.has_z.any()


def test_one_of_several_layers_must_be_named(tmp_path):
    path = tmp_path / "map.gpkg"
    FIRST.to_file(path, layer="lanes")
    ROADS.to_file(path, layer="roads")
    assert sorted(layer_names(path)) == ["lanes", "roads"]
    assert len(read_features(path, None, what="layer", layer="roads")) == 2
    with pytest.raises(InputError, match="several layers"):
        read_features(path, None, what="layer")
    with pytest.raises(InputError, match="Did you mean roads"):
        read_features(path, None, what="layer", layer="road")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (ROADS[:0], "is empty"),
        (ROADS.set_crs(None, allow_override=True), "has no CRS"),
        (ROADS.to_crs(32633).set_crs(4326, allow_override=True), "says that it is in degrees"),
        ("nowhere.gpkg", "does not exist"),
        (__file__, "cannot be read"),
    ],
)
def test_unusable_layers_are_refused_by_name(source, cause):
    with pytest.raises(InputError, match=f"The road layer.*{cause}"):
        read_features(source, 32633, what="road layer")
