"""A stored model gives the same bits on every processor."""

import os
import subprocess
import sys
from decimal import Context, Decimal

import numpy as np
import pytest

from lsscloud.kernels.exponentials import exponential, logarithm

EXACT = Context(prec=40)
DIGEST = """
import hashlib, numpy as np
from lsscloud.kernels.exponentials import exponential, logarithm
from lsscloud.models.logistic import Logistic
from lsscloud.models.slope_relief import SlopeRelief
x = np.arange(1, 200_001) / 9973
scores = Logistic(np.array([[-0.7, 3.1]]), [0]).scores(x[None])
on_the_curve = SlopeRelief(np.array([[9.0, 0.04, 99]])).scores([9 * exponential(0.04 * x), x])
print(hashlib.sha256(np.vstack([scores, on_the_curve, exponential(x), logarithm(x)])).hexdigest())
"""


@pytest.mark.parametrize(
    ("function", "exact", "values", "units"),
    [
        (exponential, EXACT.exp, np.r_[np.linspace(-700, 700, 999), np.linspace(-1, 1, 999)], 1),
        (logarithm, EXACT.ln, np.r_[np.geomspace(1e-300, 1e300, 998), np.linspace(0.4, 3, 998)], 2),
    ],
)
def test_they_are_right_to_the_last_places(function, exact, values, units):
    for value, found in zip(values, function(values), strict=True):
        assert abs(Decimal(found) - exact(Decimal(value))) < units * np.spacing(abs(found))


def test_the_ends_of_their_ranges_are_numpys():
    ends = np.array([np.nan, -np.inf, -1e9, -746, 0, 710, 1e9, np.inf])
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(exponential(ends), np.exp(ends))
        np.testing.assert_allclose(logarithm(ends), np.log(ends), 1e-15)


def test_scores_have_the_same_bits_on_the_plainest_processor(tmp_path):
    found = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    plainest = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CACHE_DIR": str(tmp_path),
        "NPY_DISABLE_CPU_FEATURES": " ".join(found),
        "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA,-FMA4,-AVX",
    }
    here, there = (
        subprocess.check_output([sys.executable, "-c", DIGEST], env=os.environ | settings)
        for settings in ({}, plainest)
    )
    assert here == there
