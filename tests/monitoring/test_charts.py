import numpy as np
import pandas as pd
import pytest
import xarray as xr

import subspace_lab as sl
from subspace_lab.kernels.monitoring.charts import CONTINUES, RESTARTS, SLOW_MEAN
from subspace_lab.monitoring.baseline import ChartState
from subspace_lab.monitoring.fitting import Reference, fit_baseline

from ..support.rig import FAULT_ROWS, FITTED_ROW_COUNT, add_offset, simulate_rig


def create_breaks(row_count):
    return np.array([RESTARTS] + [CONTINUES] * (row_count - 1), np.int8)


def fit_sensors():
    values, zeros = simulate_rig(500).to_numpy()[:, :3], np.zeros(500, int)
    return values, fit_baseline(Reference(values, create_breaks(500), np.arange(500.0), zeros, zeros), 0.003)


def test_run_charts_matches_the_exponential_mean_of_pandas():
    values, baseline = fit_sensors()
    statistics = np.full((500, *baseline.limits.shape), np.nan)
    baseline.run(values, create_breaks(500), ChartState.create(3), statistics)
    levels = (values[:, 0] - values[:, 0].mean()) / values[:, 0].std()
    expected = pd.Series([0, *levels]).ewm(alpha=1 / 24, adjust=False).mean()[1:]
    np.testing.assert_allclose(statistics[:, 0, SLOW_MEAN], expected, atol=1e-9)


def test_run_charts_regresses_on_the_partners_that_are_present():
    values, baseline = fit_sensors()
    coefficients = np.polyfit(values[:, 2], values[:, 1], 1)
    output = baseline.run(np.array([[np.nan, 7.0, 8.5]]), create_breaks(1), ChartState.create(3))
    residual = output.innovations[0, 1] * baseline.level_scales[1]
    assert residual == pytest.approx(7 - np.polyval(coefficients, 8.5), abs=0.02)


def test_detect_flags_few_ordinary_rows_and_names_the_wandering_columns(fitted, ordinary_rows):
    batch = fitted.detect(ordinary_rows)
    assert batch.flags.mean() <= 0.01
    assert any(note.endswith("their partners: 'level', 'energy'.") for note in batch.notes)


def test_detect_finds_an_offset_within_the_usual_range(fitted, faulty_rows):
    batch = fitted.detect(faulty_rows)
    assert batch.flags[FAULT_ROWS].mean() > 0.9
    assert batch.cell_flags.sum("time").to_series().idxmax() == "flow"
    explanation = batch.explain(faulty_rows.index[230])
    assert explanation.suspect == "flow"
    assert explanation.predicted == pytest.approx(faulty_rows["flow"].iloc[230] - 1, abs=0.35)
    assert "too high" in str(explanation)
    event = batch.events().nlargest(1, "steps").iloc[0]
    assert (event["first"], event["kind"]) == ("flow", "offset")
    np.testing.assert_array_equal(fitted.score(faulty_rows), batch.scores)


@pytest.mark.parametrize("name", ["flow", "level"])
def test_detect_flags_only_the_row_of_a_spike(fitted, ordinary_rows, name):
    ordinary_rows.loc[ordinary_rows.index[100], name] += 30
    batch = fitted.detect(ordinary_rows)
    assert np.flatnonzero(batch.flags[90:120]).tolist() == [10]
    assert batch.top(1)["attributes"].item() == (name,)


def test_detect_finds_a_stuck_wandering_sensor(fitted, ordinary_rows):
    ordinary_rows.loc[ordinary_rows.index[FAULT_ROWS], "level"] = ordinary_rows["level"].iloc[199]
    event = fitted.detect(ordinary_rows).events().nlargest(1, "steps").iloc[0]
    assert (event["first"], event["kind"]) == ("level", "stuck")


def test_detect_judges_a_wandering_column_by_its_partner():
    frame = simulate_rig()
    frame["second_level"] = frame["level"] + np.random.default_rng(1).normal(0, 0.2, len(frame))
    flags = sl.detect(frame[:FITTED_ROW_COUNT]).detect(add_offset(frame[FITTED_ROW_COUNT:], "second_level", 2)).flags
    assert flags[FAULT_ROWS].mean() > 0.9
    assert flags[: FAULT_ROWS.start].mean() < 0.02


def test_detect_tolerates_gaps_outages_and_reversed_rows(fitted, ordinary_rows):
    ordinary_rows.loc[ordinary_rows.index[50:200], "pressure"] = np.nan
    rows = ordinary_rows.drop(ordinary_rows.index[250:300])
    scores = fitted.score(rows)
    assert (scores > fitted.threshold).mean() <= 0.01
    np.testing.assert_array_equal(fitted.score(rows[::-1])[::-1], scores)


def test_detect_judges_a_total_without_a_time_by_its_increments():
    frame = simulate_rig(2000).reset_index(drop=True).drop(columns="level")
    frame.loc[1500:, "energy"] += 40
    batch = sl.detect(frame[:300]).detect(frame[300:])
    assert batch.flags.mean() < 0.01
    assert batch.explain(1500).suspect == "energy"


def test_score_does_not_take_a_sorted_column_for_a_total():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 3)), columns=["a", "b", "c"])
    assert sl.detect(frame[:400].sort_values("a")).score(frame[400:]).notes == ()


@pytest.mark.slow
def test_detect_keeps_stations_apart_in_chunked_data(tmp_path):
    stations = [simulate_rig(seed=seed)[["flow", "pressure", "current"]] + 3 * seed for seed in (0, 1)]
    stations[1].iloc[800:860, 0] += 1
    data = xr.concat([frame.to_xarray() for frame in stations], pd.Index(["north", "south"], name="station"))
    result, new_data = sl.detect(data.isel(time=slice(600))), data.isel(time=slice(600, None))
    batch, monitor = result.detect(new_data.chunk(time=150), out=tmp_path / "new.zarr"), result.create_monitor()
    parts = [monitor.update(new_data.isel(time=steps)).scores for steps in (slice(1), slice(1, 230), slice(230, None))]
    np.testing.assert_allclose(xr.concat(parts, "time").transpose(*batch.scores.dims), batch.scores)
    assert batch.cell_flags.sel(station="south", attribute="flow").sum() > 50
    assert monitor.events().nlargest(1, "steps")["station"].item() == "south"


@pytest.mark.slow
def test_load_keeps_the_charts_of_a_large_result(tmp_path):
    frame = simulate_rig(70_400)
    result = sl.detect(frame[:70_000])
    result.save(tmp_path / "run.nc")
    loaded, rows = sl.load(tmp_path / "run.nc"), add_offset(frame[70_000:])
    assert not loaded.has_all_rows
    np.testing.assert_array_equal(loaded.score(rows), result.score(rows))
    assert loaded.detect(rows).flags[FAULT_ROWS].mean() > 0.9


@pytest.mark.slow
def test_result_of_new_rows_is_saved_exported_and_reported(fitted, faulty_rows, tmp_path):
    batch, label = fitted.detect(faulty_rows), faulty_rows.index[230]
    batch.save(tmp_path / "new.nc")
    loaded = sl.load(tmp_path / "new.nc")
    assert str(loaded.explain(label)) == str(batch.explain(label))
    pd.testing.assert_frame_equal(loaded.events(), batch.events())
    xr.testing.assert_equal(loaded.cell_flags, batch.cell_flags)
    np.testing.assert_array_equal(loaded.score(faulty_rows), batch.scores)
    batch.export(tmp_path / "new.csv")
    assert pd.read_csv(tmp_path / "new.csv")["suspect"][230] == "flow"
    batch.report(tmp_path / "new.html")
    assert "too high" in (tmp_path / "new.html").read_text()
    assert np.isnan(batch.clean_data().loc[label, "flow"])
    assert "flow" in batch.group_outliers()["attributes"].iloc[0]


@pytest.mark.parametrize(("name", "size"), [("flow", 1), ("pressure", 2), ("current", -1)])
def test_cell_flags_blame_the_faulty_sensor_among_partners(fitted, ordinary_rows, name, size):
    flag_counts = fitted.detect(add_offset(ordinary_rows, name, size)).cell_flags[FAULT_ROWS].sum("time").to_series()
    assert flag_counts[name] >= 55
    assert flag_counts.drop(name).sum() <= 5


def test_fit_baseline_never_takes_a_resting_column_for_stuck():
    values, zeros, breaks = simulate_rig(2000).to_numpy()[:, :3].copy(), np.zeros(2000, int), create_breaks(2000)
    values[:1000, 0], breaks[::100] = 20, RESTARTS
    baseline = fit_baseline(Reference(values, breaks, np.arange(2000.0), zeros, zeros), 0.003)
    assert baseline.max_run_lengths.tolist() == [np.inf, 12, 12]
