"""Text dates, checked against the timestamps that they were formatted from."""

from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from subspace_lab.io.inference.dates import parse_dates
from subspace_lab.io.read_options import ReadOptions
from subspace_lab.io.records import Records

seeded = settings(derandomize=True, max_examples=40, deadline=None, database=None)
TIMESTAMPS = st.datetimes(datetime(1971, 1, 1), datetime(2060, 1, 1)).map(lambda time: time.replace(microsecond=0))
SHORT_FORMATS = ["%y.%m.%d", "%y/%m/%d", "%y-%m-%d", "%d.%m.%y", "%d/%m/%y", "%m/%d/%y", "%d/%m/%Y", "%m/%d/%Y"]


def parse_cells(cells, dayfirst=None):
    records = Records(pd.DataFrame())
    dates = parse_dates("when", pa.array(list(cells), pa.large_string()), records, ReadOptions(dayfirst=dayfirst))
    return None if dates is None else list(dates), records.notes


@seeded
@given(
    st.lists(TIMESTAMPS, min_size=1, max_size=5),
    st.sampled_from(
        ["%Y-%m-%d %H:%M:%S", "%Y%m%dT%H%M%S", "%Y%m%dT%H%M%SZ", "%Y%m%d_%H%M%S", "%Y%m%d %H:%M:%S", "%Y%m%d-%H%M%S",
         "%Y-%m-%d_%H-%M-%S", "%Y %m %d %H %M %S", "%Y %-m %-d %H:%M:%S", "%d.%m.%Y %H:%M:%S", "%d%b%Y %H:%M:%S",
         "%d/%b/%Y %H:%M:%S", "%b %d, %Y %I:%M:%S %p"]
    ),
)  # fmt: skip
def test_parse_dates_inverts_unambiguous_formats(timestamps, date_format):
    cells = [timestamp.strftime(date_format.replace("%-", "%")) for timestamp in timestamps]
    assert parse_cells(cells) == (timestamps, [])


@seeded
@given(
    TIMESTAMPS,
    st.sampled_from(["10min", "h", "13h", "D", "B", "7D", "MS"]),
    st.integers(1, 100),
    st.sampled_from(SHORT_FORMATS),
    st.booleans(),
)
def test_parse_dates_never_misdates_a_regular_series(start, frequency, row_count, date_format, is_descending):
    times = pd.date_range(start.replace(second=0), periods=row_count, freq=frequency)[:: -1 if is_descending else 1]
    dates, notes = parse_cells(times.strftime(f"{date_format} %H:%M"))
    assert dates == list(times) or (dates is None and "dayfirst" in notes[0])


@seeded
@given(st.lists(st.text("0123456789-/.: TZ+,", max_size=22) | TIMESTAMPS.map(str) | st.none(), max_size=4))
def test_parse_dates_returns_one_date_per_cell_or_none(cells):
    dates, _ = parse_cells(cells)
    assert dates is None or len(dates) == len(cells)


@pytest.mark.parametrize("date_format", [*SHORT_FORMATS, "%d %m %Y", "%y %m %d"])
@pytest.mark.parametrize(("frequency", "row_count"), [("h", 200), ("D", 400)])
def test_parse_dates_selects_the_even_rising_interpretation(date_format, frequency, row_count):
    times = pd.date_range("2022-06-03", periods=row_count, freq=frequency)
    assert parse_cells(times.strftime(f"{date_format} %H:%M")) == (list(times), [])


def test_parse_dates_reads_unordered_dates_of_one_year():
    times = pd.Timestamp("2024") + pd.to_timedelta(np.random.default_rng(0).integers(366, size=100), "D")
    assert parse_cells(times.strftime("%d.%m.%y"))[0] == list(times)


def test_parse_dates_leaves_a_tie_to_dayfirst():
    cells = [f"22.06.03 {hour:02}:00" for hour in range(24)]
    dates, notes = parse_cells(cells)
    assert dates is None
    assert "the day or the year first" in notes[0]
    assert parse_cells(cells, dayfirst=True)[0][0] == pd.Timestamp("2003-06-22")
    assert parse_cells(cells, dayfirst=False)[0][0] == pd.Timestamp("2022-06-03")


def test_parse_dates_reads_hour_24_as_the_next_midnight():
    expected = list(pd.date_range("2023-12-31 23:00", periods=2, freq="h"))
    assert parse_cells(["31.12.2023 23:00", "31.12.2023 24:00"])[0] == expected


@pytest.mark.parametrize("cells", [["12 03 11", "20 04 12"], ["20240101"], ["2024-13-01"], ["12abc34"], ["2001-17"]])
def test_parse_dates_rejects_codes(cells):
    assert parse_cells(cells)[0] is None
