"""Catalogs that loop, lack parts or link elsewhere."""

import itertools
import json
import time

import pytest

from lsscloud import catalogs, open_dem
from lsscloud.dem import stac
from lsscloud.errors import InputError, SourceError
from tests.rasters import stac_item, write_collection, write_raster
from tests.servers import FileServer, _FileHandler
from tests.terrains import hills


@pytest.fixture
def item(web):
    return stac_item(write_raster(web.folder / "dem.tif", hills(20, 20)))


def publish(web, name, kind, links=(), **fields):
    links = [{"rel": rel, "href": href} for rel, href in links]
    (web.folder / name).write_text(json.dumps({"type": kind, "id": name, "links": links} | fields))
    return f"{web.url}/{name}"


def test_a_signature_stays_with_its_own_host(web, item):
    with FileServer(web.folder) as other:
        item["assets"]["data"]["href"] = f"{other.url.removeprefix('http:')}/dem.tif"
        write_collection(web.folder, [item])
        open_dem(f"{web.url}/collection.json?sig=secret").compute()
    assert other.requests
    assert not [url for _, url, _ in other.requests if "secret" in url]
    assert "/dem.json?sig=secret" in [url for _, url, _ in web.requests]


def test_children_that_are_linked_twice_or_to_themselves_are_read_once(web, item):
    write_collection(web.folder, [item])
    below = "collection.json"
    for level in range(25):
        name = f"level-{level}.json"
        hrefs = below, f"./{below}#again", name
        url, below = publish(web, name, "Catalog", [("child", href) for href in hrefs]), name
    assert open_dem(url).shape == (20, 20)
    assert len([url for _, url, _ in web.requests if ".json" in url]) < 30


def test_catalogs_without_end_are_refused(web, monkeypatch):
    def deepen(method, url):
        level = int(url.strip("/.json"))
        publish(web, f"{level}.json", "Catalog", [("child", f"{level + 1}.json")])

    web.fault = deepen
    with pytest.raises(InputError, match="32 levels"):
        open_dem(f"{web.url}/0.json")
    web.fault = lambda method, url: None
    links = [("item", f"{number}.json") for number in range(11)]
    monkeypatch.setattr(stac, "MAX_LINKS", 10)
    with pytest.raises(InputError, match="over 10 links"):
        open_dem(publish(web, "wide.json", "Collection", links))


@pytest.mark.parametrize("repeats", [True, False])
def test_a_search_without_end_is_refused(web, item, repeats, monkeypatch):
    monkeypatch.setattr(stac, "MAX_PAGES", 10)
    numbers = itertools.repeat(0) if repeats else itertools.count()

    def turn_page(method, url):
        links, features = [("next", f"{web.url}/items")], [item | {"id": f"{next(numbers)}"}]
        publish(web, "items", "FeatureCollection", links, features=features)

    web.fault = turn_page
    with pytest.raises((SourceError, InputError), match="repeats" if repeats else "10 pages"):
        open_dem(publish(web, "api.json", "Collection", [("items", "items")]))


def test_a_search_waits_as_long_as_it_is_asked_to(web, item, monkeypatch):
    publish(web, "items", "FeatureCollection", features=[item])
    times, answer = [], _FileHandler._answer

    def busy_once(method, url):
        times.extend([time.monotonic()] * url.startswith("/items"))
        return 429 if url.startswith("/items") and len(times) == 1 else None

    def with_pause(handler, status, headers):
        answer(handler, status, headers | {"Retry-After": 1})

    web.fault = busy_once
    monkeypatch.setattr(_FileHandler, "_answer", with_pause)
    open_dem(publish(web, "api.json", "Collection", [("items", "items")]))
    assert times[1] - times[0] >= 1


def test_parts_that_are_null_count_as_absent(web, item):
    item |= {"properties": None, "links": None, "bbox": None}
    item["assets"] |= {"thumbnail": {"href": None, "type": None}}
    path = write_collection(web.folder, [item], extent=None, providers=None)
    assert open_dem(path).equals(open_dem(web.folder / "dem.tif"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"assets": {"data": {"type": "image/tiff"}}}, "has no href"),
        ({"assets": {"data": {}}}, "has no href"),
        ({"assets": ["dem.tif"]}, "not valid STAC"),
        ({"properties": "none"}, "not valid STAC"),
        ({"properties": {"deep": json.loads("[" * 200 + "]" * 200)}}, "nested over 32"),
        ({"type": "Catalog", "links": [{"rel": "item"}]}, "lacks 'href'"),
    ],
)
def test_a_malformed_item_is_named(web, item, change, cause):
    with pytest.raises(SourceError, match=rf"dem\.json .*{cause}"):
        open_dem(write_collection(web.folder, [item | change]))


@pytest.mark.parametrize("name", ["deep.json", "deep.toml"])
def test_a_deeply_nested_document_is_refused(tmp_path, name):
    (tmp_path / name).write_text("url = " * name.endswith("toml") + "[" * 100_000)
    with pytest.raises((SourceError, InputError), match=name):
        open_dem(tmp_path / name)


def test_a_catalogs_notice_and_fallback_reach_the_user(web, item):
    write_collection(web.folder, [item])
    path = web.folder / "made-up.toml"
    path.write_text('url = "collection.json"\nnotice = "No liability"\nfallback = "coarser"')
    assert json.loads(open_dem(path).provenance)["notice"] == "No liability"
    with pytest.raises(InputError, match="try coarser"):
        open_dem(path, aoi=(0, 0, 0.1, 0.1))
    for name, catalog in catalogs().items():
        assert ("cop-dem" in name) == ("liability" in (catalog.notice or ""))
        assert catalog.fallback == (name.replace("30", "90") if "glo-30" in name else None)
