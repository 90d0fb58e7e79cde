"""The Traces panel."""

import threading

import numpy as np
import pytest

import subspace_lab as sl
import subspace_widgets as sw
from subspace_lab.plots import sensor_view
from subspace_widgets import demos
from subspace_widgets.time_series import TimeSeries
from tests.support.clusters import wait_until
from tests.workbench.helpers import send_grid_action

pytestmark = pytest.mark.slow


def record_sources(panel, monkeypatch):
    """Return a dict that holds the latest data of each source of the panel's plot."""
    source_data = {}
    monkeypatch.setattr(panel.plot, "update_sources", source_data.update)
    return source_data


@pytest.mark.parametrize("layout", ["dataset", "long table"])
def test_event_opens_the_traces_of_its_station(monkeypatch, layout):
    dataset = demos.sensors(days=10)
    dataset["noise"].loc["2024-06-06 12:00", "park"] += 60
    data = dataset if layout == "dataset" else dataset.to_dataframe().sample(frac=1, random_state=0)
    result = sl.detect(data)
    events_panel = sw.EventsPanel(result)
    source_data = record_sources(events_panel.traces_panel, monkeypatch)
    events_panel.grid.query = "park 2024-06-06 noise"
    send_grid_action(events_panel.grid, "click_row", events_panel.grid.page["keys"][0])
    assert events_panel.error_text.value == events_panel.traces_panel.error_text.value == ""

    times = source_data["points0"]["x"].astype("datetime64[ms]")
    assert 48 < len(times) < 100
    np.testing.assert_array_equal(source_data["points0"]["y"], dataset["noise"].sel(station="park", time=times))
    assert "2024-06-06 12:00" in source_data["flagged0"]["label"]
    wait_until(lambda: len(source_data["band0"]["top"]))
    intervals = result.predicted_intervals.sel(attribute="noise", bound="upper").to_series()
    expected_tops = intervals.xs("park", level="station").loc[times]
    np.testing.assert_allclose(source_data["band0"]["top"], expected_tops)


def test_traces_keep_a_spike_in_the_overview_and_a_map_click_explains_it(monkeypatch):
    frame = demos.sensors(days=120).sel(station="park", drop=True).to_dataframe()
    frame.iloc[1234, frame.columns.get_loc("wind")] = 99
    panel = sw.TracesPanel(sl.detect(frame))
    panel.state.change(row=0)
    source_data = record_sources(panel, monkeypatch)
    wind_index, spike_bin = frame.columns.get_loc("wind"), int(1234.5 / len(frame) * sensor_view.BIN_COUNT)
    panel.plot._handle_custom_msg({"clicked": wind_index * sensor_view.BIN_COUNT + spike_bin}, [])
    assert panel.state.row == 1234
    bin_indices = ((np.arange(len(frame)) + 0.5) / len(frame) * sensor_view.BIN_COUNT).astype(int)
    expected_maxima = panel.result.cell_scores.sel(attribute="wind").to_series().groupby(bin_indices).max()
    np.testing.assert_allclose(source_data["map"]["score"][0][wind_index], expected_maxima, rtol=1e-6)
    assert len(source_data["line0"]["y"]) < len(frame)
    assert np.nanmax(source_data["line0"]["y"]) == 99

    hour = 3_600_000
    spike_time = frame.index[1234].timestamp() * 1000
    panel.plot.viewport = [spike_time - 2.5 * hour, spike_time + 2.5 * hour, None, None]
    np.testing.assert_array_equal(source_data["points0"]["y"], frame["wind"].iloc[1231:1238])


def test_zoom_does_not_wait_for_the_predicted_band(monkeypatch):
    frame = demos.sensors(days=40).sel(station="park", drop=True).to_dataframe()
    result, may_compute = sl.detect(frame), threading.Event()
    compute_predictions = TimeSeries._compute_predictions

    def compute_when_released(series, steps):
        may_compute.wait()
        return compute_predictions(series, steps)

    monkeypatch.setattr(TimeSeries, "_compute_predictions", compute_when_released)
    monkeypatch.setattr("subspace_widgets.time_series._MAX_PREDICTED_CELLS", 100 * len(result.columns))
    panel = sw.TracesPanel(result)
    assert "appears after a zoom" in panel.help_text.value
    source_data = record_sources(panel, monkeypatch)
    for first_step in (100, 900):  # the second zoom is outside the steps that the first one is loading
        panel.plot.viewport = panel.series.times[[first_step + 1, first_step + 19]].tolist()
        assert len(source_data["points0"]["y"]) == 20
        assert len(source_data["band0"]["top"]) == 0
    may_compute.set()
    wait_until(lambda: "Computing" not in panel.help_text.value)
    traced_name = next(name for name in frame if np.array_equal(frame[name].iloc[900:920], source_data["points0"]["y"]))
    expected_tops = result.predicted_intervals.sel(attribute=traced_name, bound="upper")[900:920]
    np.testing.assert_array_equal(source_data["band0"]["top"], expected_tops)


@pytest.mark.parametrize("step_count", [1, 7, 500, 3333])
def test_get_map_data_takes_the_maximum_of_each_bin(step_count):
    rng = np.random.default_rng(0)
    times = np.cumsum(rng.choice([1.0, 40.0], step_count, p=[0.98, 0.02]))
    cell_scores = rng.random((step_count, 3), np.float32)
    start, end = times[0] - 9, times[-1] + 9
    expected_columns = [
        np.fmax.reduce(cell_scores[first_index:stop_index], initial=np.nan)
        for first_index, stop_index in zip(*sensor_view.bin_steps(times, start, end), strict=True)
    ]
    image = sensor_view.get_map_data(times, cell_scores, start, end)["score"][0]
    np.testing.assert_array_equal(image.T, expected_columns)


def test_bin_steps_leaves_an_outage_empty():
    first_indices, stop_indices = sensor_view.bin_steps(np.array([0.0, 1, 2, 8, 9]), -0.5, 9.5)
    is_filled = (stop_indices > first_indices).reshape(10, -1)
    assert is_filled[[0, 1, 2, 8, 9]].all()
    assert not is_filled[3:8].any()
