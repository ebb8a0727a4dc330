from pathlib import Path

import pytest

from lsscloud.errors import SourceError, public_name, redact, without_secret
from lsscloud.pipeline.fingerprint import recorded

SIGNED = {
    "http://SECRET@host/dem.tif": "http://host/dem.tif",
    "http://me@example.org:SECRET@host:81/dem.tif": "http://host:81/dem.tif",
    "https://me:SECRET@SECRET@host/dem.tif": "https://host/dem.tif",
    "https://me:SECRET'SECRET@host/dem.tif": "https://host/dem.tif",
    "https://me:SECRET SECRET@host/dem.tif": "https://host/dem.tif",
    "https://me:SECRET/SECRET#?@host/dem.tif": "https://host/dem.tif",
    "https://host/my dem.tif?sig=SECRET": "https://host/my dem.tif",
    "https://host/my dem.tif?SECRET": "https://host/my dem.tif",
    "https://host/it's.tif?a='&sig=SECRET": "https://host/it's.tif",
    "https://host/dem@2x.tif?name=my dem&sig=SECRET": "https://host/dem@2x.tif",
    "http://me:SECRET@[::1]:81/dem.tif": "http://[::1]:81/dem.tif",
    "zip://dem.tif::https://SECRET@host/a.zip?k=SECRET": "zip://dem.tif::https://host/a.zip",
    "/vsicurl/https://host/dem.tif?k=SECRET": "/vsicurl/https://host/dem.tif",
    "az://maps/dem.tif?sig=SECRET": "az://maps/dem.tif",
    "https://host/roads.gpkg?sig=SECRET#kind=a": "https://host/roads.gpkg#kind=a",
}


@pytest.mark.parametrize(("url", "bare"), SIGNED.items())
def test_a_secret_leaves_names_and_messages(url, bare):
    assert without_secret(url) == public_name(url) == bare
    for sentence in ("{} is gone.", "Cannot read {!r}: refused", "(got {!r:.28})."):
        assert "SECRET" not in str(SourceError(sentence.format(url)))


@pytest.mark.parametrize(
    "text",
    [
        "Did you mean slope? Check s3://bucket/site[1]/tile_?.tif, or tiles/n4?_e01?.tif.",
        "The scheduler at tcp://127.0.0.1:8786 is gone; see https://host/dem@2x.tif.",
        "abfs://maps@account.dfs.core.windows.net/dem.tif does not exist.",
    ],
)
def test_a_message_without_secrets_is_unchanged(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    "path",
    [
        "/home/me/dem.tif",
        "~/me/dem.tif",
        "../me/dem.tif",
        "/home/me #1/dem.tif",
        "/home/me/dem.tif/",
        r"C:\Users\me\dem.tif",
        "file:///home/me/dem.tif",
        "zip://a.tif::/home/me/dem.tif",
        Path("/home/me/dem.tif"),
    ],
)
def test_a_local_file_is_published_without_its_folder(path):
    assert public_name(path) == "dem.tif"


def test_options_are_recorded_with_their_words_whole():
    words = {"title": "Roads / rail?", "where": ["kind=slide/flow"], "min_slope": 15.0}
    files = {"model": ["new=/me/a.model"], "categories": [{"source": "me/g.gpkg#rock=a/b"}]}
    assert recorded(words) == words
    assert recorded(files) == {
        "model": ["new=a.model"],
        "categories": [{"source": "g.gpkg#rock=a/b"}],
    }
