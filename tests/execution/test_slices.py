"""Slices that split or subsample items."""

import pytest

from subspace_lab.execution.slices import create_subsample_slice, split_by_size, split_evenly


def test_split_evenly_spreads_the_remainder():
    assert split_evenly(8, 3) == [slice(0, 2), slice(2, 5), slice(5, 8)]


def test_split_by_size_shortens_the_last_slice():
    assert split_by_size(7, 3) == [slice(0, 3), slice(3, 6), slice(6, 7)]
    assert split_by_size(0, 3) == []


@pytest.mark.parametrize(("item_count", "expected"), [(0, []), (3, [0, 1, 2]), (4, [0, 2]), (9, [0, 3, 6])])
def test_create_subsample_slice_selects_at_most_max_count(item_count, expected):
    assert list(range(item_count)[create_subsample_slice(item_count, 3)]) == expected
