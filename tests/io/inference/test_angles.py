"""Angles, inferred and named."""

from math import tau

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from subspace_lab.errors import InputError
from subspace_lab.io.loading import load_table, load_table_as_fitted

FRACTIONS = np.random.default_rng(0).random(300)
DEGREES = 360 * FRACTIONS


@pytest.mark.parametrize(
    ("name", "attrs", "values", "expected_period"),
    [
        ("wind_dir", {}, DEGREES, 360),
        ("WindDirection", {}, np.where(FRACTIONS < 0.2, -9999, DEGREES), 360),
        ("heading", {}, DEGREES - 180, 360),
        ("Bearing (°)", {}, DEGREES / 10, 360),
        ("azimuth", {}, tau * FRACTIONS, tau),
        ("phase_rad", {}, tau * (FRACTIONS - 0.5), tau),
        ("phi", {"units": "degrees"}, DEGREES, 360),
        ("dd", {"standard_name": "wind_from_direction", "units": "degree"}, DEGREES / 4, 360),
        ("temperature", {"units": "degrees"}, DEGREES, None),
        ("oven", {"units": "degrees"}, 20 + 250 * FRACTIONS, None),
        ("bearing", {"units": "degC"}, DEGREES, None),
        ("bearing_load", {}, DEGREES, None),
        ("y", {"units": "degrees_north"}, DEGREES / 2 - 90, None),
        ("slope", {"units": "degrees"}, DEGREES / 4, None),
        ("wind_dir_std", {"units": "degrees"}, DEGREES / 4, None),
        ("direction", {}, np.floor(6 * FRACTIONS) + 1, None),
        ("heading", {}, 3 * DEGREES, None),
        ("x", {}, DEGREES, None),
    ],
)
def test_load_table_infers_periods(name, attrs, values, expected_period):
    dataset = xr.Dataset({name: ("row", values, attrs)})
    expected = {name: expected_period} if expected_period else {}
    assert load_table(dataset, circular="auto").periods == expected
    assert load_table(dataset.chunk(row=70), circular="auto").periods == expected
    assert load_table(dataset).periods == {}


def test_load_table_takes_named_periods():
    frame = pd.DataFrame({"hour": 24 * FRACTIONS, "wind_dir": DEGREES})
    table = load_table(frame, circular={"hour": 24})
    assert table.periods == {"hour": 24}
    new_table = load_table_as_fitted(frame[:2], table.columns, {}, table.layout, {}, periods=table.periods)
    assert new_table.periods == {"hour": 24}


@pytest.mark.parametrize("circular", ["hour", ["hour"], {"hour": 0}, {"hour": "24"}, {"hour": np.inf}, {"hours": 24}])
def test_load_table_refuses_invalid_periods(circular):
    with pytest.raises(InputError, match="circular"):
        load_table(pd.DataFrame({"hour": 24 * FRACTIONS}), circular=circular)
