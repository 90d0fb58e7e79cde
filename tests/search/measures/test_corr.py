"""Exact Corr, compared with its integral and with distance covariance."""

from itertools import combinations

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata

import subspace_lab as sl
from tests.reference import searches as naive
from tests.support.search_data import (
    make_mixed_points,
)


@pytest.mark.parametrize(
    ("x", "y", "expected"),
    [
        ((0, 1), (0, 1), 1 / 16),
        ((0, 1, 2, 3), (0, 1, 2, 3), 13 / 64),
        ((0, 1, 2, 3), (1, 0, 0, 1), 1 / 32),
        ((0, 0, 1, 1), (0, 1, 0, 1), 0),
    ],
)
def test_corr_matches_worked_examples(x, y, expected):
    assert sl.corr(pd.DataFrame({"x": x, "y": y})).loc["x", "y"] == expected


@pytest.mark.parametrize("row_count", [15, 16, 17, 257, 400])
def test_corr_matches_integral_with_ties_and_missing_values(row_count):
    points = make_mixed_points(row_count, row_count)
    points[np.random.default_rng(0).random(points.shape) < 0.1] = np.nan
    expected = [[naive.compute_corr(x, y) for x in points.T] for y in points.T]
    assert sl.corr(points).to_numpy() == pytest.approx(np.array(expected), rel=1e-7, abs=1e-13)


@pytest.mark.slow
def test_corr_is_a_quarter_of_squared_distance_covariance():
    dcor = pytest.importorskip("dcor")
    points = make_mixed_points(70_000)[:, [0, 2, 5, 9]] + 1e6
    actual = sl.corr(da.from_array(points, (30_000, 3)))
    centred_points = points - 1e6
    for first, second in combinations(range(4), 2):
        expected = (
            dcor.distance_covariance_sqr(centred_points[:, first], centred_points[:, second], method="mergesort") / 4
        )
        assert actual.loc[first, second] == pytest.approx(expected, rel=1e-6)


def test_corr_keeps_labels_and_applies_options():
    frame = pd.DataFrame(make_mixed_points(200)[:, :2], columns=["a", "b"]).assign(flat=1.0, name="text")
    actual = sl.corr(frame, normalised=True, ranks=True)
    assert list(actual) == list(actual.index) == ["a", "b", "flat"]
    first, second = rankdata(frame.a), rankdata(frame.b)
    assert actual.loc["a"].tolist() == pytest.approx(
        [1, naive.compute_corr(first, second) / naive.compute_corr(first, first), 0]
    )
    sampled_corr = sl.corr(frame, rows=150, normalised=True, ranks=True).loc["a", "b"]
    assert 0 < abs(sampled_corr - actual.loc["a", "b"]) < 0.1
    with pytest.raises(sl.InputError, match="change the units"):
        sl.corr(frame[["a", "b"]] * 1e200)
    with pytest.raises(sl.InputError, match="rows= or columns="):
        sl.corr(da.zeros((10**6, 1000)))
