"""Properties that RefOut, RandomSubspaces and Exhaustive share."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import subspace_lab as sl
from tests.support.search_data import make_unit_points

METHODS = [sl.RefOut(), sl.RefOut(pool=30, objects=0.02, shrink=True), sl.RandomSubspaces(10), sl.Exhaustive(2)]


@pytest.fixture(scope="module")
def planted():
    return sl.planted(500, 10, groups=[2, 3])


@pytest.mark.parametrize("method", METHODS, ids=repr)
def test_ensemble_with_constant_scores_flags_no_row(method):
    corners = np.tile((np.arange(32)[:, None] >> np.arange(5)) & 1, (12, 1))
    result = sl.detect(corners * 1.5, method)
    assert np.ptp(result.scores.values) < 1e-9
    assert not result.flags.any()


@pytest.mark.cluster
@pytest.mark.parametrize("method", METHODS, ids=repr)
def test_ensemble_is_invariant_to_chunks_and_workers(method, two_processes):
    data = xr.DataArray(make_unit_points(900, 8), dims=("row", "attribute"))
    sample_sizes = {"search_rows": 300, "reference_rows": 400}
    expected = sl.detect(data, method, seed=3, **sample_sizes)
    result = sl.detect(data.chunk(row=130, attribute=3), method, seed=3, client=two_processes, **sample_sizes)
    assert_array_equal(result.scores, expected.scores)
    pd.testing.assert_frame_equal(result.subspaces, expected.subspaces)


@pytest.mark.parametrize("method", METHODS, ids=repr)
def test_ensemble_scores_and_traces_identically_after_loading(method, planted, tmp_path):
    result = sl.detect(planted, method)
    result.save(tmp_path / "run.nc")
    loaded, new_points = sl.load(tmp_path / "run.nc"), planted[:20] * 0.9
    assert_array_equal(loaded.score(new_points), result.score(new_points))
    np.testing.assert_equal(loaded.trace(5), result.trace(5))
