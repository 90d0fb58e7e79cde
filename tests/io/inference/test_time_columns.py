"""Times stored as numbers, or across several columns."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import subspace_lab as sl
from subspace_lab.data import blocks
from subspace_lab.data.timestamps import decode_compact_stamps
from subspace_lab.io.loading import load_table

ROW_COUNT = 100
HOURS = pd.date_range("2023-12-30", periods=ROW_COUNT, freq="h")
DAYS = pd.date_range("2023-12-01", periods=ROW_COUNT)
MONTHS = pd.date_range("2015-01-01", periods=ROW_COUNT, freq="MS")
MEASUREMENTS = pd.DataFrame(np.random.default_rng(0).normal(size=(ROW_COUNT, 2)), columns=["a", "b"])


def make_frame(times, formats):
    return MEASUREMENTS.assign(**{name: times.strftime(date_format) for name, date_format in formats.items()})


def get_times(table):
    return list(table.layout.coords[table.layout.time_name].to_index())


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.lists(st.datetimes(datetime(1800, 1, 1), datetime(2200, 1, 1)), min_size=1, max_size=5),
    st.sampled_from(["%Y%m", "%Y%j", "%Y%m%d", "%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S"]),
)
def test_decode_compact_stamps_agrees_with_strptime(timestamps, date_format):
    cells = [timestamp.strftime(date_format) for timestamp in timestamps]
    expected = [datetime.strptime(cell, date_format) for cell in cells]
    assert decode_compact_stamps(np.array(cells, float)).tolist() == expected


@pytest.mark.parametrize("value", [20230229, 20231301, 2023366, 202301012500, 1_700_000_000, 20230101.5, np.inf])
def test_decode_compact_stamps_rejects_invalid_dates(value):
    assert decode_compact_stamps(np.array([value], float)) is None


@pytest.mark.parametrize(
    ("times", "formats"),
    [
        (HOURS, {"TIMESTAMP_START": "%Y%m%d%H%M", "TIMESTAMP_END": "%Y%m%d%H59"}),
        (HOURS, {"MESS_DATUM": "%Y%m%d%H"}),
        (HOURS, {"c0": "%Y%m%d%H%M%S"}),
        (HOURS, {"#YY": "%Y", "MM": "%m", "DD": "%d", "hh": "%H", "mm": "%M"}),
        (HOURS, {"yr": "%y", "mo": "%b", "dy": "%d", "hr": "%H"}),
        (HOURS, {"Year": "%Y", "DOY": "%j", "Hour": "%H"}),
        (HOURS, {"year": "%Y", "day": "%j", "hhmm": "%H%M"}),
        (HOURS, {"year": "%Y", "month": "%m", "day": "%d", "time": "%H:%M"}),
        (HOURS, {"date": "%Y%m%d", "time": "%H%M%S"}),
        (HOURS, {"date": "%Y-%m-%d", "Hour (UTC)": "%H"}),
        (DAYS, {"TIMESTAMP": "%Y%m%d"}),
        (DAYS, {"date": "%y%m%d"}),
        (DAYS, {"date": "%Y%j"}),
        (DAYS, {"date": "%Y-%m-%d", "year": "%Y", "month": "%m", "day": "%d"}),
        (MONTHS, {"year": "%Y", "month": "%m"}),
        (MONTHS, {"yyyymm": "%Y%m"}),
    ],
)
def test_load_table_infers_the_time(times, formats, tmp_path):
    make_frame(times, formats).to_csv(tmp_path / "log.csv", index=False)
    for data in (tmp_path / "log.csv", pd.read_csv(tmp_path / "log.csv")):
        table = load_table(data)
        assert table.columns == ("a", "b")
        assert get_times(table) == list(table.layout.get_labels(np.arange(ROW_COUNT))) == list(times)


def test_load_table_reads_hours_from_1_to_24():
    frame = MEASUREMENTS.assign(YYYYMMDD=HOURS.strftime("%Y%m%d").astype(int), HH=HOURS.hour + 1)
    assert get_times(load_table(frame)) == list(HOURS + pd.Timedelta(hours=1))


def test_load_table_counts_a_day_of_year_across_new_year():
    table = load_table(MEASUREMENTS.assign(doy=DAYS.day_of_year))
    assert table.columns == ("a", "b")
    assert get_times(table) == list(DAYS - pd.Timestamp("2023"))


def test_load_table_joins_a_day_of_year_and_an_hour():
    table = load_table(MEASUREMENTS.assign(doy=HOURS.day_of_year, hour=HOURS.hour))
    assert get_times(table) == list(HOURS - pd.Timestamp("2023"))


def test_load_table_parses_a_text_index_or_clock_that_time_names():
    frame = make_frame(HOURS, {"when": "%Y-%m-%d %H:%M"}).set_index("when")
    assert get_times(load_table(frame, time="when")) == list(HOURS)
    table = load_table(make_frame(HOURS, {"clock": "%H:%M"})[:24], time="clock")
    assert get_times(table) == list(HOURS[:24] - HOURS[0])


def test_load_table_keeps_measurements_named_like_time_fields():
    rng = np.random.default_rng(1)
    measurements = {
        "hr": rng.integers(55, 120, ROW_COUNT),
        "min": rng.integers(0, 20, ROW_COUNT),
        "mm": rng.integers(1, 12, ROW_COUNT),
        "time": rng.integers(100, 159, ROW_COUNT),
        "hour": rng.uniform(0, 9, ROW_COUNT),
        "revenue": rng.integers(19_000_000, 21_000_000, ROW_COUNT),
    }
    assert load_table(pd.DataFrame({"date": DAYS, **measurements})).columns == tuple(measurements)
    for columns in (
        {"date": DAYS, "hour": rng.integers(4, 14, ROW_COUNT)},
        {"date": DAYS[::2].repeat(2), "HR": [0, 1, 0, 3] * 25},
    ):
        assert len(load_table(MEASUREMENTS.assign(**columns)).columns) == 3
    cars = MEASUREMENTS.assign(year=rng.integers(1990, 2020, ROW_COUNT), month=rng.integers(1, 13, ROW_COUNT))
    assert load_table(cars).columns == ("a", "b", "year", "month")


@pytest.mark.parametrize(
    "formats",
    [
        {"p": "%Y", "q": "%m", "r": "%d", "s": "%H"},
        {"p": "%Y", "q": "%j", "r": "%H%M"},
        {"p": "%d.%m.%Y", "q": "%H:%M"},
        {"p": "%Y%m%d", "q": "%H"},
        {"hour": "%H", "day": "%d", "month": "%m", "year": "%Y"},
        {"p": "%Y%m%d%H"},
    ],
)
def test_load_table_joins_the_columns_that_time_names(formats):
    frame = make_frame(HOURS, formats).assign(serviced=DAYS)
    table = load_table(frame, time=list(formats))
    assert table.columns == ("a", "b")
    assert get_times(table) == list(table.layout.get_labels(np.arange(ROW_COUNT))) == list(HOURS)


def test_load_table_accepts_a_numeric_time():
    values = np.column_stack([np.arange(ROW_COUNT) ** 1.5, MEASUREMENTS])
    for data in (values, pd.DataFrame(values)):
        table = load_table(data, time=0)
        assert table.columns == (1, 2)
        assert get_times(table) == values[:, 0].tolist()


@pytest.mark.parametrize(("time", "message"), [("when", "no 'when'"), ("site", "as a time"), (["a", "b"], "as a time")])
def test_load_table_rejects_an_invalid_time(time, message):
    with pytest.raises(sl.InputError, match=message):
        load_table(MEASUREMENTS.assign(site="north", c=MEASUREMENTS["a"]), time=time)


@pytest.mark.parametrize("time", ["auto", ["date", "hour"]])
def test_load_table_joins_the_time_of_a_large_parquet_file(time, tmp_path, monkeypatch):
    times = pd.date_range("2023-12-30", periods=10_500, freq="h")  # more rows than decide the roles
    frame = pd.DataFrame({"date": times.strftime("%Y%m%d").astype(int), "hour": times.hour, "a": np.sin(times.day)})
    frame.to_parquet(tmp_path / "log.parquet")
    monkeypatch.setattr(blocks, "SMALL_BYTES", 0)
    assert get_times(load_table(tmp_path / "log.parquet", time=time)) == list(times)


@pytest.mark.parametrize("options", [{}, {"time": False}, {"label": "date"}, {"time": "date"}])
def test_events_span_the_end_of_a_month_in_integer_dates(options):
    frame = MEASUREMENTS.assign(date=DAYS.strftime("%Y%m%d").astype(int))
    frame.loc[29:32, "a"] = [20, 40, -30, -50]
    result = sl.detect(frame, "fullspace", share=0.04, **options)
    assert result.events()[["start", "end"]].to_numpy().tolist() == [[DAYS[29], DAYS[32]]]
    assert result._data.layout.get_position(20231231) == 30


def test_events_advises_time_for_a_table_without_one():
    frame = MEASUREMENTS.assign(elapsed=np.arange(ROW_COUNT) / 2)
    frame.loc[10:11, "a"] = [30, -30]
    with pytest.raises(sl.InputError, match="with time="):
        sl.detect(frame, "fullspace").events()
    events = sl.detect(frame, "fullspace", share=0.02, time="elapsed").events()
    assert events[["start", "end"]].to_numpy().tolist() == [[5, 5.5]]
