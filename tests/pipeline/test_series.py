"""`detect` on time series, from the table to events, cells and files."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import subspace_lab as sl
from subspace_lab.results import cell_arrays
from subspace_lab.temporal import pages
from tests.support.sensor_data import generate_autoregression, generate_sensors, generate_weather, inject_fault

pytestmark = pytest.mark.slow


def select_faults(result):
    return result.events().query("kind != 'extreme'").reset_index()


def list_events(result):
    return [(event.variables[0], event.kind, event.start, event.end) for event in select_faults(result).itertuples()]


@pytest.fixture(scope="module")
def faulty_frame():
    frame = inject_fault(generate_sensors(), "s1", "stuck", 500, 700)
    frame.iloc[2000:, 3] += 12
    return frame


@pytest.fixture(scope="module")
def faulty_result(faulty_frame):
    return sl.detect(faulty_frame)


def test_events_say_which_sensor_failed_how_and_since_when(faulty_frame, faulty_result):
    times, descriptions = faulty_frame.index, select_faults(faulty_result)["description"]
    assert list_events(faulty_result) == [
        ("s1", "stuck", times[500], times[699]),
        ("s3", "offset", times[2000], times[-1]),
    ]
    assert descriptions[1] == "s3 has read 12 too high since 24 March 2024 08:00."
    assert faulty_result.events(min_steps=201)["kind"].tolist() == ["offset"]
    assert any("scored as a time series" in note for note in faulty_result.notes)


def test_cell_flags_and_clean_data_drop_only_the_faulty_sensor(faulty_frame, faulty_result):
    expected = np.zeros(faulty_frame.shape, bool)
    expected[500:700, 1] = expected[2000:, 3] = True
    np.testing.assert_array_equal(faulty_result.cell_flags, expected)
    np.testing.assert_array_equal(faulty_result.clean_data().isna(), expected)
    errors = (faulty_result.clean_data(fill="predicted") - generate_sensors()).abs().to_numpy()
    assert errors[expected].mean() < 1


def test_explain_and_top_name_the_fault(faulty_frame, faulty_result):
    why = faulty_result.explain_at(2500)
    assert (why.suspect, why.attributes, faulty_result.rows([2500])["attributes"].iloc[0]) == ("s3", ("s3",), ("s3",))
    assert why.predicted_interval[0] < faulty_frame["s3"].iloc[2500] - 12 < why.predicted_interval[1]
    assert "s3 has read 12 too high" in str(why)


@pytest.mark.parametrize("suffix", [".nc", ".zarr"])
def test_export_has_cf_flag_variables(faulty_result, tmp_path, suffix):
    faulty_result.export(tmp_path / f"flags{suffix}")
    exported = xr.load_dataset(tmp_path / f"flags{suffix}")
    attributes = exported["s1_flag"].attrs
    meanings = dict(zip(list(attributes["flag_values"]), attributes["flag_meanings"].split(), strict=True))
    assert [meanings[int(exported[name][600])] for name in ("s0_flag", "s1_flag")] == ["good", "stuck"]
    assert meanings[int(exported["s3_flag"][2500])] == "offset"


def test_loaded_result_has_the_same_events_and_cells(faulty_result, tmp_path):
    faulty_result.save(tmp_path / "run.nc")
    loaded = sl.load(tmp_path / "run.nc")
    pd.testing.assert_frame_equal(loaded.events(), faulty_result.events())
    for name in ("cell_scores", "cell_flags", "predicted_values", "predicted_intervals"):
        xr.testing.assert_equal(getattr(loaded, name), getattr(faulty_result, name))
    assert str(loaded.explain_at(600)) == str(faulty_result.explain_at(600))


def test_report_shows_each_event_with_its_trace(faulty_result, tmp_path):
    faulty_result.report(tmp_path / "report.html")
    section = (tmp_path / "report.html").read_text().split("<h2>What happened")[1].split("<h2>")[0]
    assert all(description in section for description in faulty_result.events()["description"])
    assert section.count('class="sl-plot"') == sum(min(len(names), 2) for names in faulty_result.events()["variables"])


def test_detect_scores_a_dated_table_without_dependence_as_without_time():
    frame = sl.planted(2000, 6).set_index(pd.date_range("2024", periods=2000, freq="h"))
    result = sl.detect(frame.assign(balance=frame["x0"].abs().cumsum()))
    np.testing.assert_array_equal(
        result.scores, sl.detect(frame.assign(balance=frame["x0"].abs().cumsum()), time=False).scores
    )
    assert any("each is scored by itself" in note for note in result.notes)


def test_detect_finds_no_fault_in_weather():
    result = sl.detect(generate_weather())
    assert set(result.events()["kind"]) <= {"extreme"}
    assert not result.cell_flags.any()


def test_detect_handles_unsorted_repeated_missing_and_zoned_times(faulty_frame):
    frame = faulty_frame.tz_localize("UTC").tz_convert("Europe/Berlin").reset_index()
    times, rng = frame["time"], np.random.default_rng(0)
    frame = pd.concat([frame, frame.iloc[100:110]]).drop(rng.choice(range(800, 1900), 150, replace=False))
    frame.loc[frame.index == 50, "time"] = pd.NaT
    frame.loc[frame.index % 13 == 5, "s0"] = np.nan
    result = sl.detect(frame.sample(frac=1, random_state=0))
    assert list_events(result) == [("s1", "stuck", times[500], times[699]), ("s3", "offset", times[2000], times[2999])]


def test_an_outage_ends_an_event_and_its_jump_is_no_fault(faulty_frame):
    times = faulty_frame.index
    result = sl.detect(faulty_frame.drop(times[580:620]).drop(times[1200:1500]))
    assert list_events(result)[:2] == [("s1", "stuck", times[500], times[579]), ("s1", "stuck", times[620], times[699])]
    assert len(list_events(result)) == 3


@pytest.mark.parametrize("is_long_table", [False, True])
def test_a_station_is_checked_against_the_stations_that_it_follows(is_long_table):
    rng, times = np.random.default_rng(0), pd.date_range("2024", periods=2000, freq="h")
    values = 5 * generate_autoregression(rng, (2000, 1)) + 0.3 * rng.normal(size=(2000, 5)) + np.arange(5)
    values[1400:, 2] += np.linspace(0, 6, 600)
    data = xr.Dataset({"T": (("time", "station"), values)}, {"time": times, "station": list("abcde")})
    if is_long_table:
        data = data.to_dataframe().reset_index().sample(frac=0.95, random_state=0)
    (event,) = sl.detect(data, **({} if is_long_table else {"sample_dims": ["time", "station"]})).events().itertuples()
    assert (event.station, event.kind) == ("c", "drift")
    assert abs(event.start - times[1400]) < pd.Timedelta(hours=80)


def test_faults_reach_across_pages_and_any_chunking_gives_the_same_result(monkeypatch):
    small_pages = pages.TEMPORAL_CONFIG.__replace__(page_cell_count=2**15)
    monkeypatch.setattr(pages, "TEMPORAL_CONFIG", small_pages)
    frame = inject_fault(generate_sensors(120_000, 4, frequency="min"), "s0", "stuck", 7900, 8100)
    frame = inject_fault(frame, "s2", "offset", 30_000, 70_000)
    result, times = sl.detect(frame), frame.index
    faults = [event for event in result.events(min_steps=100).itertuples() if event.kind != "extreme"]
    assert [(event.variables[0], event.kind) for event in faults] == [("s0", "stuck"), ("s2", "offset")]
    bounds = times.get_indexer([time for event in faults for time in (event.start, event.end)])
    assert bounds.tolist() == [7900, 8099, 30_000, 69_999]

    expected = {name: getattr(result, name) for name in ("scores", "cell_scores", "cell_flags", "predicted_values")}
    monkeypatch.setattr(cell_arrays, "_MAX_EAGER_CELL_COUNT", 100_000)
    for chunk_size in (7001, 50_000):
        chunked = sl.detect(frame.to_xarray().chunk(time=chunk_size))
        for name, array in expected.items():
            xr.testing.assert_equal(getattr(chunked, name).compute(), array)
