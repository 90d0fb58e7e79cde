"""Which values count as missing-value sentinels."""

import numpy as np
import pytest

from subspace_lab.data.missing_values import find_sentinels, mask_missing_values


def count_missing(columns, missing=None):
    values = np.column_stack(columns)
    sentinels, notes = find_sentinels(values, list("abcd")[: len(columns)], missing)
    return np.isnan(mask_missing_values(values, sentinels)).sum(axis=0).tolist(), notes


def make_column(minimum, maximum, *extra_values):
    return np.r_[np.linspace(minimum, maximum, 200 - len(extra_values)), extra_values]


def test_find_sentinels_applies_an_evident_sentinel_wherever_it_is_out_of_range():
    columns = [make_column(0, 9, *[-200] * 9), make_column(-190, 40, -200), make_column(-500, 500, -200)]
    counts, notes = count_missing(columns)
    assert counts == [9, 1, 0]
    assert "-200 counts as missing in 'a', 'b'" in notes[0]


@pytest.mark.parametrize("extremes", [[-57.3] * 20, [5000] * 20, [0] * 60, [-200], [999], [99], [99, 99], [7999]])
def test_find_sentinels_keeps_other_extremes(extremes):
    assert count_missing([make_column(10, 20, *extremes)]) == ([0], [])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("sentinel", [99, 99.9, 99.99, 999.99, 7999, -7999, 6999, 32767, 65535, -9.99])
@pytest.mark.parametrize("count", [3, 133])
def test_find_sentinels_recognises_repeated_logger_sentinels(sentinel, count, dtype):
    assert count_missing([make_column(0.5, 3, *[sentinel] * count).astype(dtype)])[0] == [count]


def test_find_sentinels_keeps_99_in_columns_that_can_measure_it():
    columns = [make_column(0.5, 3, *[99] * 30), make_column(40, 97, *[99] * 30), make_column(0, 360, *[99] * 30)]
    assert count_missing([*columns, make_column(1, 5, 99)])[0] == [30, 0, 0, 1]
    assert count_missing([np.tile([0, 99.0], 100)])[0] == [0]
    assert count_missing([np.tile([4.99, 9.99, 19.99, 29, 99], 40)])[0] == [0]


def test_find_sentinels_recognises_several_sentinels_in_one_column():
    assert count_missing([make_column(1, 9, *[99] * 5, *[999] * 5, *[7999] * 5, -7999)])[0] == [16]


@pytest.mark.parametrize("sentinel", [-9999, -999, 9999])
@pytest.mark.parametrize("decimals", [0, 2])
def test_find_sentinels_recognises_a_spike_inside_the_range(sentinel, decimals):
    values = np.random.default_rng(0).normal(0, 9000, 500).round(decimals)
    assert count_missing([values])[0] == [0]
    values[:15] = sentinel
    assert count_missing([values])[0] == [15]


def test_find_sentinels_keeps_interior_values_of_ordinary_frequency():
    rng = np.random.default_rng(0)
    counts = rng.integers(900, 1100, 4000)
    prices = rng.choice(np.r_[np.arange(5, 200) * 100 - 1, [999] * 40], 4000)
    assert (counts == 999).sum() > 10
    assert count_missing([counts.astype(float), prices])[0] == [0, 0]


def test_find_sentinels_uses_only_the_given_sentinels():
    columns = [make_column(1, 9, -9999, 0), make_column(1, 9, 0, np.inf)]
    assert count_missing(columns)[0] == [1, 1]
    assert count_missing(columns, [])[0] == [0, 1]
    assert count_missing(columns, 0)[0] == [1, 2]
    assert count_missing(columns, {"a": [0, -9999]})[0] == [2, 1]
    assert count_missing([make_column(1, 9, -999.9).astype(np.float32)], -999.9)[0] == [1]
