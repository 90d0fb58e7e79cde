"""Scores over their coordinates."""

import numpy as np
import pandas as pd
import xarray as xr

from subspace_lab.plots.field import MAX_LINE_BINS, ScoreField

HOURS = pd.date_range("2024-01-01", periods=240, freq="h")


def test_field_line_keeps_the_maximum_of_each_bin_at_its_own_time():
    times = pd.date_range("2024", periods=MAX_LINE_BINS * 1000, freq="s")[::-1]
    scores = xr.DataArray(np.random.default_rng(0).random(len(times)), {"time": times})
    field = ScoreField(scores.chunk(time=400_000))
    scores_by_bin = scores.to_numpy()[::-1].reshape(MAX_LINE_BINS, 1000)
    point_data = field.get_point_data(field.max_positions)
    np.testing.assert_array_equal(point_data["y"], scores_by_bin.max(axis=1))
    np.testing.assert_array_equal(scores.sel(time=pd.to_datetime(point_data["x"], unit="ms")), point_data["y"])


def test_field_map_shows_the_maximum_over_time_with_ascending_latitude():
    values = np.random.default_rng(0).random((3, 4, 5))
    scores = xr.DataArray(values, {"time": HOURS[:3], "lat": [30, 20, 10, 0], "lon": np.arange(5)})
    field = ScoreField(scores)
    np.testing.assert_array_equal(field.max_scores.reshape(field.shape), values.max(axis=0)[::-1])


def test_field_zoom_shows_single_rows_and_interrupts_the_line_at_an_outage():
    times = pd.date_range("2004-03-10", periods=9000, freq="h").delete(range(5010, 5020))
    scores = xr.DataArray(np.random.default_rng(0).random(len(times)), {"time": times})
    field = ScoreField(scores)
    field.set_viewport([times[5000].timestamp() * 1000, times[5024].timestamp() * 1000, None, None])
    source_data = field.get_source_data()
    assert not field.is_aggregated
    np.testing.assert_array_equal(source_data["points0"]["y"], scores[4999:5025])
    np.testing.assert_array_equal(source_data["line0"]["y"], np.insert(scores.values[4999:5025], 11, np.nan))
    assert source_data["points0"]["label"][0] == f"{times[4999]:%Y-%m-%d %H:%M}"


def test_field_marks_and_selects_flagged_rows_that_share_a_bin():
    values = np.zeros(9000)
    values[4000:4008] = np.arange(8) + 5
    field = ScoreField(xr.DataArray(values, {"time": np.arange(9000.0)}))
    assert field.get_flagged_data(1)["position"].tolist() == list(range(4000, 4008))
    polygon = np.array([[3900, 1], [4100, 1], [4100, 20], [3900, 20]])
    assert field.find_lasso_rows(polygon).tolist() == list(range(4000, 4008))


def test_field_map_zooms_to_single_cells():
    values = np.random.default_rng(0).random((400, 800))
    field = ScoreField(xr.DataArray(values, {"lat": np.arange(400), "lon": np.arange(800)}))
    field.set_viewport([9.5, 12.5, 19.5, 21.5])
    image_data = field.get_source_data()["image"]
    np.testing.assert_array_equal(image_data["score"][0], values[19:23, 9:14])
    assert (image_data["x"], image_data["dw"], image_data["y_labels"][0][0]) == ([8.5], [5], "lat 19")
