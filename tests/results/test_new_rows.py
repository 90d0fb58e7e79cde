"""Scoring new rows."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import subspace_lab as sl
from tests.results.support import save_and_load


@pytest.mark.parametrize("chunked", [False, True])
def test_score_reports_missing_values(grid, chunked, tmp_path):
    result, new_data = sl.detect(grid, "fullspace"), grid.copy(deep=True)
    assert result.score(new_data).notes == ()
    new_data["a"][0, 0], new_data["b"][1, 0], new_data["b"][3, 0] = -9999, np.inf, -np.inf
    scores = result.score(new_data.chunk(lat=1) if chunked else new_data)
    assert scores.notes == ("-9999 counts as missing in 'a'.", "Infinite values count as missing: b (2).")
    scores.reset_coords(drop=True).to_netcdf(tmp_path / "scores.nc")


def test_score_rejects_changed_units(grid, tmp_path):
    result = save_and_load(sl.detect(grid, "fullspace"), tmp_path / "run.nc")
    with pytest.raises(sl.InputError, match=r"'b' \(degC instead of K\)"):
        result.score(grid.assign(b=grid["b"].assign_attrs(units="degC")))
    xr.testing.assert_equal(result.score(grid.drop_attrs()), result.score(grid))
    weights = pd.DataFrame({"mass": ["70.1 kg", "80.5 kg", "64.2 kg"], "age": [30, 52, 41]})
    with pytest.raises(sl.InputError, match="lb instead of kg"):
        sl.detect(weights, "fullspace").score(weights.assign(mass="70.1 lb"))
