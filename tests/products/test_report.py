import copy
import html

import matplotlib
import numpy as np
import pytest

import lsscloud
from lsscloud.products.report import render_report
from tests.runs import DEM, GRID, made_up_run


def test_plot_draws_the_land_in_its_place_with_a_legend():
    matplotlib.use("agg")
    ax = made_up_run().plot("forest")
    ax.figure.canvas.draw()
    west, south, east, north = GRID.bounds
    assert list(ax.images[0].get_extent()) == [west, east, south, north]
    np.testing.assert_array_equal(ax.images[0].get_array()[..., 3] == 0, np.isnan(DEM))
    labels = [text.get_text() for text in ax.get_legend().texts]
    assert labels[-2:] == ["Not assessed", "Unlike the training ground"]
    with pytest.raises(lsscloud.InputError, match="Did you mean forest"):
        made_up_run().plot("forrest")


def test_markup_in_a_credit_a_parameter_or_a_category_stays_text():
    run, markup = made_up_run(), "</dd><script>alert(1)</script>"
    item = copy.deepcopy(run.item)
    item["properties"]["lsscloud:dem"]["credit"] = markup
    item["properties"]["lsscloud:parameters"]["where"] = [markup]
    item["properties"]["lsscloud:models"]["forest"]["categories"] = {markup: [markup]}
    text = render_report(item, run.overview(), run.unit_batches)
    assert markup not in text
    assert text.count(html.escape(markup)) == 5
