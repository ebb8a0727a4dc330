"""The sheet is measured as a printer would draw it."""

import re
import subprocess

import numpy as np
import pytest
import shapely
from PIL import Image
from scipy import ndimage

import lsscloud
from tests.runs import GRID, TITLE, layer, made_up_run
from tests.servers import program

DOTS_A_MM = 8


def printed(folder):
    pdf = folder / "sheet.pdf"
    text = subprocess.check_output([program("pdftotext"), pdf, "-"], text=True)
    drawing = [
        program("pdftoppm"),
        "-r",
        str(25.4 * DOTS_A_MM),
        "-singlefile",
        pdf,
        folder / "page",
    ]
    subprocess.run(drawing, check=True)
    return " ".join(text.split()), np.asarray(Image.open(folder / "page.ppm"), int)


def test_the_map_is_at_its_stated_round_scale(tmp_path):
    west, north = GRID.west + 300, GRID.north - 400
    parcel = layer([shapely.box(west, north - 600, west + 1000, north)])
    lsscloud.export(made_up_run(), tmp_path, paper="a4", overlay=[parcel, parcel])
    text, page = printed(tmp_path)
    assert sorted(page.shape[:2]) == pytest.approx([210 * DOTS_A_MM, 297 * DOTS_A_MM], abs=2)
    scale = int(re.search(r"1:([\d,]+)", text)[1].replace(",", ""))
    assert scale == 12_500

    blue = np.abs(page - (10, 91, 211)).sum(axis=2) < 90
    labels = ndimage.label(ndimage.binary_dilation(blue))[0]
    rows, columns = ndimage.find_objects(labels)[np.bincount(labels[blue]).argmax() - 1]
    for span, metres in ((columns, 1000), (rows, 600)):
        mm = (span.stop - span.start - 4) / DOTS_A_MM
        assert mm == pytest.approx(1000 * metres / scale, abs=0.3)
    for words in ("Very high", "Not assessed", "True N", "slope alone", "500,500", "UTM zone 33N"):
        assert words in text
    assert TITLE in text


def test_a_large_scale_takes_several_pages_up_to_a_limit(tmp_path):
    lsscloud.export(made_up_run(), tmp_path, paper="A4", scale="1:7,500", model="forest")
    text, _ = printed(tmp_path)
    assert "Forest model, page 4 of 4" in text
    assert "1:7,500" in text
    with pytest.raises(lsscloud.InputError, match=r"limit of 100.*--scale"):
        lsscloud.export(made_up_run(), tmp_path / "other", scale=100)
