"""Header, preamble and legend inference."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import subspace_lab as sl
from subspace_lab.io.read_options import ReadOptions
from subspace_lab.io.readers.delimited import parse_delimited

EXPECTED_VALUES = np.random.default_rng(0).normal(50, 9, (30, 3)).round(2)


def format_rows(separator, values=EXPECTED_VALUES):
    return [separator.join(map(str, row)) for row in values]


PREAMBLES = {
    "instrument": ["* Cast file", "* Operator = nobody", "# name 0 = temp: Temperature", "# units = SI", "*END*"],
    "station": [" Hilltop", " 10.50 300"],
    "prose": ["Readings of the northern station in March", "Hilltop north"],
    "row count": ["30"],
}


@pytest.mark.parametrize("reading", [None, {"header": 0}])
@pytest.mark.parametrize("preamble", PREAMBLES)
def test_find_header_skips_a_preamble_above_unnamed_columns(load_content, preamble, reading):
    table = load_content(PREAMBLES[preamble] + format_rows("  "), reading=reading)
    assert table.columns == ("column 1", "column 2", "column 3")
    np.testing.assert_array_equal(table.values, EXPECTED_VALUES)


def test_find_header_skips_a_preamble_longer_than_its_sample(load_content):
    table = load_content([*(f"Remark{index}" for index in range(250)), "a,b,c", *format_rows(",") * 10])
    assert table.columns == ("a", "b", "c")
    assert len(table.values) == 300


def test_find_header_keeps_the_names_if_most_rows_omit_their_last_field(load_content):
    content = ["a b c d", *format_rows(" "), "1.5 2.5 3.5 4.5", "2.5 3.5 4.5 7.5"]
    with pytest.raises(sl.InputError, match="reading option pad"):
        load_content(content)
    assert load_content(content, reading={"pad": True}).columns == ("a", "b", "c", "d")


def test_header_zero_resolves_a_title_with_too_few_fields(load_content):
    content = ["Station,Hilltop", *format_rows(",")]
    with pytest.raises(sl.InputError, match=r"header \(0 if there are no names\)"):
        load_content(content)
    np.testing.assert_array_equal(load_content(content, reading={"header": 0}).values, EXPECTED_VALUES)


def test_header_option_overrides_a_preamble_longer_than_the_table(load_content):
    content = [*(f"setting {index};on" for index in range(99)), "a,b,c", *format_rows(",")]
    np.testing.assert_array_equal(load_content(content, reading={"header": 100}).values, EXPECTED_VALUES)


@pytest.mark.parametrize("rows_above", [[], ["Region," + ",".join(["Sales"] * 12)]], ids=["alone", "below a group"])
@pytest.mark.parametrize("names", [range(2001, 2013), np.arange(400, 406, 0.5)], ids=["years", "wavelengths"])
def test_find_header_takes_a_regular_series_above_rising_rows(load_content, rows_above, names):
    values = np.random.default_rng(1).uniform(1, 3, (20, 12)).cumsum(axis=1).round(2)
    rows = [f"Region {index},{row}" for index, row in enumerate(format_rows(",", values))]
    table = load_content([*rows_above, "Region," + ",".join(map(str, names)), *rows])
    assert table.columns == tuple(map(str, names))
    np.testing.assert_array_equal(table.values, values)
    assert len(load_content(format_rows(",", values)).values) == len(values)


@pytest.mark.parametrize("first_name", ["#", "% fat", "#items"])
def test_find_header_accepts_a_name_that_starts_with_a_comment_marker(load_content, first_name):
    assert load_content([f"{first_name},b,c", *format_rows(",")]).columns == (first_name, "b", "c")


def test_find_header_reads_commented_names_and_units(load_content):
    table = load_content(["# made by a logger in March", "# speed temp pres", "# m/s degC hPa", *format_rows(" ")])
    assert table.units == {"speed": "m/s", "temp": "degC", "pres": "hPa"}
    np.testing.assert_array_equal(table.values, EXPECTED_VALUES)


def test_find_footer_keeps_records_below_a_blank_line(load_content):
    rows = [f"site {index},{row}" for index, row in enumerate(format_rows(","))]
    table = load_content(["name,a,b,c", *rows[:20], "", *rows[20:], "", "new site,NA,NA,NA"])
    assert len(table.values) == 31


WORDS = st.sampled_from(["temp", "depth", "wind", "ozone", "salt", "flow", "Höhe", "load"])


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(
    names=st.lists(WORDS, min_size=2, max_size=6, unique=True),
    separator=st.sampled_from(",;\t|"),
    comments=st.lists(st.tuples(st.sampled_from(["# ", "#", "* ", "// "]), st.lists(WORDS, max_size=7)), max_size=4),
    row_count=st.integers(6, 12),
    has_legend=st.booleans(),
    line_terminator=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_parse_delimited_finds_the_table_between_comments_and_a_legend(
    names, separator, comments, row_count, has_legend, line_terminator
):
    values = np.random.default_rng(row_count).normal(size=(row_count, len(names))).round(4)
    legend = ["", *(f"{name}{separator}as measured" for name in names[:2])] if has_legend else []
    comment_lines = [marker + separator.join(words) for marker, words in comments]
    lines = [*comment_lines, separator.join(names), *format_rows(separator, values), *legend]
    records = parse_delimited(line_terminator.join(lines) + "\n", ReadOptions())
    assert list(records.frame.columns) == names
    np.testing.assert_array_equal(records.frame.to_numpy(str).astype(float), values)
    assert records.lines[0] == len(comments) + 2
