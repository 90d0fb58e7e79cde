"""Each row's time and series."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import subspace_lab as sl
from subspace_lab.data.time_axis import compute_row_times
from subspace_lab.io.loading import load_table

TIMES = pd.date_range("2024-01-31", periods=3)
FRAME = pd.DataFrame({"when": TIMES.repeat(2), "station": ["a", "b"] * 3, "x": [1.5, 5, 2, 8, 3, 3]})


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (FRAME, {}),
        (FRAME, {"time": "when"}),
        (FRAME, {"label": "station"}),
        (FRAME.set_index(["station", "when"]), {}),
        (FRAME.assign(when=FRAME["when"].dt.strftime("%Y%m%d").astype(int)), {"time": "when"}),
        (FRAME.assign(y=FRAME["x"]).set_index(["when", "station"]).to_xarray(), {}),
        (FRAME.assign(y=FRAME["x"]).set_index(["when", "station"]).to_xarray(), {"time": "when"}),
    ],
)
def test_compute_row_times_gives_seconds_and_series(data, options):
    layout = load_table(data, **options).layout
    times, series_ids = compute_row_times(layout)
    assert layout.time_name == "when"
    assert (times / 86_400).tolist() == [0, 0, 1, 1, 2, 2]
    assert series_ids.tolist() == [0, 1] * 3
    assert [values.tolist() for values in compute_row_times(layout, np.array([3]))] == [[86_400], [1]]


def test_compute_row_times_is_none_without_a_time():
    assert compute_row_times(load_table(FRAME[["x"]]).layout) is None
    layout = load_table(FRAME, time=False).layout
    assert compute_row_times(layout) is None
    assert layout.get_labels([0]).tolist() == [("a", TIMES[0])]


def test_compute_row_times_follows_the_calendar():
    times = xr.date_range("2024-02-29", periods=3, calendar="360_day", use_cftime=True)
    layout = load_table(xr.Dataset({"x": ("step", [1.0, 4, 2])}, {"step": times})).layout
    assert (compute_row_times(layout)[0] / 86_400).tolist() == [0, 1, 2]


@pytest.mark.parametrize("index", [TIMES, TIMES.tz_localize("Asia/Tokyo"), TIMES.to_period("D")])
def test_load_table_prefers_the_index_to_other_dates(index):
    layout = load_table(pd.DataFrame({"x": [1.0, 4, 2], "serviced": TIMES[::-1]}, index)).layout
    assert (compute_row_times(layout)[0] / 86_400).tolist() == [0, 1, 2]


def test_load_table_rejects_a_time_that_is_no_coordinate():
    dataset = xr.Dataset({"x": ("step", [1.0, 4, 2]), "y": ("step", [1.0, 4, 2])})
    with pytest.raises(sl.InputError, match=r"time: .*'when'"):
        load_table(dataset, time="when")
    assert load_table(dataset.assign_coords(when=("step", TIMES)), time="when").layout.time_name == "when"
