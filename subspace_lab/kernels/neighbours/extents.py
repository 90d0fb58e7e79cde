"""The definition of a neighbourhood: the k nearest rows, and every further row that is tied with the k-th.

Its extent is three numbers: the k-th distance, the size in rows, and the radius. The radius equals the k-th distance,
except for a query with k or more duplicates, whose k-th distance is zero. Its radius is the distance to the k-th row
that is not a duplicate or, if there are fewer, to the last such row, scaled down in proportion.
"""

import math

import numpy as np

from ..compiler.jit import leaf_helper

KTH_DISTANCE, RADIUS, NEIGHBOUR_COUNT = range(3)
TIE_RATIO = 1 + 1e-10  # squared distances within this ratio are ties, so that rescaling a grid preserves its ties
_MIN_RADIUS = 1e-150  # keeps densities finite


@leaf_helper
def compute_edge_rank(duplicate_count: int, row_count: int, k: int) -> int:
    """Return the rank by distance of the row that sets the radius, if `duplicate_count` rows equal the query."""
    return k if duplicate_count < k else min(duplicate_count + k, row_count)


@leaf_helper
def store_extent(
    extents: np.ndarray,
    query_index: int,
    edge_square: float,
    neighbour_count: int,
    duplicate_count: int,
    rank: int,
    k: int,
) -> None:
    """Write a query's extent, given the squared distance at its edge rank and the number of rows within it."""
    kth_distance = radius = math.sqrt(edge_square)
    if duplicate_count >= k:
        kth_distance, neighbour_count = 0.0, duplicate_count
        radius = radius * (rank - duplicate_count) / k if rank > duplicate_count else 1.0
    extents[query_index, KTH_DISTANCE] = kth_distance
    extents[query_index, RADIUS] = max(radius, _MIN_RADIUS)
    extents[query_index, NEIGHBOUR_COUNT] = neighbour_count
