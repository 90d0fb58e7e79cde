"""Number and duration parsing, against values formatted by Python."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import subspace_lab as sl
from subspace_lab.io.inference.column_types import format_cell
from subspace_lab.io.inference.durations import parse_durations
from subspace_lab.io.inference.numbers import parse_numbers
from subspace_lab.io.read_options import ReadOptions
from subspace_lab.io.records import Records

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


def parse_number_cells(cells, **options):
    records = Records(pd.DataFrame({"x": cells}))
    return parse_numbers({"x": pa.array(cells, pa.large_string())}, records, ReadOptions(**options), {"x"}).get("x")


@seeded
@given(
    cents=st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=8),
    marks=st.sampled_from([("", "."), ("", ","), (",", "."), (".", ","), (" ", ","), ("'", ".")]),
    negative_format=st.sampled_from(["-{}", "({})", "{}-", "\N{MINUS SIGN}{}"]),
    unit=st.sampled_from(["", "%", " kg", " €"]),
)
def test_parse_numbers_inverts_locale_formats(cents, marks, negative_format, unit):
    grouping_mark, decimal_mark = marks
    cells = []
    for amount in cents:
        whole, fraction = divmod(abs(amount), 100)
        digits = f"{whole:,}".replace(",", grouping_mark) + f"{decimal_mark}{fraction:02}"
        cells.append((negative_format.format(digits) if amount < 0 else digits) + unit)
    assert parse_number_cells(cells).tolist() == [amount / 100 for amount in cents]


@seeded
@given(values=st.lists(st.floats(), min_size=1, max_size=8), decimal_mark=st.sampled_from([None, ".", ","]))
def test_parse_numbers_inverts_format_cell(values, decimal_mark):
    np.testing.assert_array_equal(parse_number_cells(list(map(format_cell, values)), decimal=decimal_mark), values)


@seeded
@given(cells=st.lists(st.text("0123456789.,-+() eE%$'inf", max_size=6), min_size=1, max_size=5))
def test_parse_numbers_returns_one_value_per_cell_or_raises_input_error(cells):
    try:
        values = parse_number_cells(cells)
    except sl.InputError as error:
        assert "'x'" in str(error)
    else:
        assert values is None or len(values) == len(cells)


@seeded
@given(centiseconds=st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=8), has_hours=st.booleans())
def test_parse_durations_inverts_clock_formats(centiseconds, has_hours):
    cells = []
    for total in centiseconds:
        minutes, remainder = divmod(abs(total), 6000)
        leading_fields = f"{minutes // 60}:{minutes % 60:02}" if has_hours else str(minutes)
        cells.append(f"{'-' if total < 0 else ''}{leading_fields}:{remainder / 100:05.2f}")
    column = pa.array([*cells, "NA"], pa.large_string())
    seconds = parse_durations("x", column, Records(pd.DataFrame()), ReadOptions(), is_required=True)
    np.testing.assert_allclose(seconds, [*(total / 100 for total in centiseconds), np.nan], rtol=1e-12)


@pytest.mark.parametrize("missing_word", ["MM", "/////", "******", "-nan", "1.#QNAN", "NoData"])
def test_parse_numbers_treats_logger_words_as_missing(missing_word):
    np.testing.assert_array_equal(parse_number_cells(["1.5", missing_word, "3"]), [1.5, np.nan, 3])


def test_load_table_keeps_mm_as_a_name_and_a_unit(load_content):
    table = load_content(["MM,rain", "mm,mm", "1.5,MM", "2.5,4", "0.5,7"])
    assert table.units == {"MM": "mm", "rain": "mm"}
    np.testing.assert_array_equal(table.values, [[1.5, np.nan], [2.5, 4], [0.5, 7]])


@pytest.mark.parametrize("name", ["order_id", "tweet", "serial"])
@pytest.mark.parametrize("first_key", [2**53 + 1, 2**63 + 1, 10**40 + 1])
def test_load_table_keeps_long_identifiers_exact(load_content, name, first_key):
    keys = [str(first_key + 2 * (7 * index % 20)) for index in range(20)]
    table = load_content([f"{name},a", *(f"{key},{index % 7}.5" for index, key in enumerate(keys))])
    assert table.columns == ("a",)
    assert list(map(str, table.layout.get_index(name))) == keys


def test_load_table_keeps_large_round_numbers_as_an_attribute(load_content):
    table = load_content(["gdp,a", *(f"{amount * 10**15},{amount % 7}" for amount in (31, 12, 57, 44))])
    assert table.values[:, 0].tolist() == [31e15, 12e15, 57e15, 44e15]
