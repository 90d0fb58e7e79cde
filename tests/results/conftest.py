"""Small inputs, and a grouped result."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import subspace_lab as sl
from tests.results.support import FAST_METHOD, ROW_COUNT


@pytest.fixture(scope="module")
def frame():
    frame = sl.planted(ROW_COUNT, 5, outliers=2).rename(columns={"x4": "NO2 (µg/m³)"})
    frame.loc[3:6, "x2"] = -9999
    return frame.assign(
        **{"player name": [f"Zoë {index}" for index in range(ROW_COUNT)], "club/team": ["a", "b"] * (ROW_COUNT // 2)}
    )


@pytest.fixture(scope="module")
def result(frame):
    return sl.detect(frame, FAST_METHOD, by="club/team", seed=3)


@pytest.fixture(scope="module")
def grid():
    values = sl.planted(ROW_COUNT, 4, outliers=2).to_numpy(np.float32, copy=True)[:, :4]
    values[7] = np.nan
    variables = {
        name: (("lat", "time"), values[:, index].reshape(4, -1), {"units": "K"}) for index, name in enumerate("abcd")
    }
    coords = {
        "lat": ("lat", [10.0, 20, 30, 40], {"units": "degrees_north"}),
        "time": pd.date_range("2024", periods=ROW_COUNT // 4, freq="h"),
        "flag": ("lat", list("wxyz")),
        "depth": (("time", "lat"), np.arange(ROW_COUNT).reshape(-1, 4)),
    }
    return xr.Dataset(variables, coords)
