"""Neighbour lists from inner products, using |x - y|^2 = |x|^2 + |y|^2 - 2 <x, y>."""

import numpy as np

from ..compiler.jit import kernel, leaf_helper
from ..compiler.numerics import as_int64, as_unsigned
from .extents import TIE_RATIO
from .kdtree import KDTree
from .neighbour_lists import NeighbourLists, complete_list, compute_squared_distance, finalize_lists

# Where |x|^2 + |y|^2 exceeds the squared distance by this factor, too many digits cancel, and the coordinates are used.
_MAX_CANCELLATION = 256
_UNDERFLOW_LIMIT = 1e-280
_MAX_BISECTION_STEPS = 16


@kernel
def list_neighbours_from_products(
    tree: KDTree, products: np.ndarray, squared_norms: np.ndarray, first_query: int, k: int, lists: NeighbourLists
) -> tuple[np.ndarray, NeighbourLists]:
    """Like `list_neighbours`, for the tree's points from `first_query` on, which are the rows of `products`.

    `products` and `squared_norms` are those of the centred points.
    """
    points, duplicate_counts = tree.points, tree.duplicate_counts
    point_count = len(points)
    extents = np.empty((len(products), 3), np.float64)
    starts, point_indices, squared_distances, weights = lists
    scratch = np.empty(point_count, np.float64), np.empty(point_count, np.float64)
    row_squares = np.empty(point_count, np.float64)
    for query_index in range(len(products)):
        self_index = first_query + query_index
        stop = starts[query_index]
        if stop + point_count > len(point_indices):
            return extents[:query_index], finalize_lists(lists, query_index)
        max_square = 0.0
        for i in range(point_count):
            norm_sum = squared_norms[as_unsigned(self_index)] + squared_norms[i]
            squared_distance = norm_sum - 2 * products[query_index, i]
            if squared_distance * _MAX_CANCELLATION <= norm_sum + _UNDERFLOW_LIMIT:
                squared_distance = compute_squared_distance(points, self_index, points, i)
            row_squares[i] = squared_distance
            max_square = max(max_square, squared_distance)
        bound = _bisect_bound(row_squares, max_square, k + 1) * TIE_RATIO
        neighbour_count, edge_square = as_int64(0), 0.0
        for i in range(point_count):
            squared_distance = row_squares[i]
            if squared_distance > bound:
                continue
            weight = duplicate_counts[i] - (i == self_index)
            index = as_unsigned(stop)
            point_indices[index] = i
            squared_distances[index] = squared_distance
            weights[index] = weight
            stop += weight > 0
            neighbour_count += weight
            edge_square = max(edge_square, squared_distance)
        complete_list(lists, extents, query_index, stop, neighbour_count, edge_square, k, scratch)
    return extents, finalize_lists(lists, len(products))


@leaf_helper
def _bisect_bound(values: np.ndarray, max_value: float, min_count: int) -> float:
    """Return a bound that includes `min_count` of the non-negative `values`, and seldom many more.

    Counting is vectorised, and so much cheaper than selecting among all values.
    """
    low, high = 0.0, max_value
    for _ in range(_MAX_BISECTION_STEPS):
        midpoint, count = (low + high) / 2, 0
        for i in range(len(values)):
            count += values[i] <= midpoint
        if count < min_count:
            low = midpoint
            continue
        high = midpoint
        if count <= min_count + min_count // 16:
            break
    return high
