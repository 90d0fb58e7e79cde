"""Slices that split items into blocks, or subsample them."""

import math
from itertools import pairwise


def split_evenly(item_count: int, slice_count: int) -> list[slice]:
    """Split `item_count` items into `slice_count` consecutive slices whose lengths differ by at most one."""
    boundaries = [item_count * index // max(slice_count, 1) for index in range(slice_count + 1)]
    return [slice(start, stop) for start, stop in pairwise(boundaries)]


def split_by_size(item_count: int, slice_size: int) -> list[slice]:
    """Split `item_count` items into consecutive slices of `slice_size` items. The last may be shorter."""
    return [slice(start, min(start + slice_size, item_count)) for start in range(0, item_count, slice_size)]


def create_subsample_slice(item_count: int, max_count: int) -> slice:
    """Select at most `max_count` of `item_count` items, with the smallest constant step."""
    return slice(0, item_count, max(math.ceil(item_count / max_count), 1))
