"""Leave-one-out LOF: each row's local outlier factor with that row removed from the reference rows."""

import numpy as np

from ..compiler.jit import inline_helper, kernel
from .neighbour_lists import NeighbourLists


@kernel
def compute_leave_one_out_lof(
    lists: NeighbourLists,
    extents: np.ndarray,
    widened_extents: np.ndarray,
    reverse_starts: np.ndarray,
    reverse_neighbours: np.ndarray,
) -> np.ndarray:
    """Return one factor per point, from lists of k + 1 neighbours.

    `extents` holds each point's edge distance and radius, and `widened_extents` the same after it loses a neighbour.
    `reverse_neighbours[reverse_starts[p]:reverse_starts[p + 1]]` are the points that have p as a neighbour.
    """
    starts, point_indices, distances, weights = lists
    factors = np.empty(len(extents), np.float64)
    for point_index in range(len(factors)):
        edge_distance = extents[point_index, 0]
        affected_points = reverse_neighbours[reverse_starts[point_index] : reverse_starts[point_index + 1]]
        _swap_rows(extents, widened_extents, affected_points)
        neighbour_count = reach_sum = density_sum = 0.0
        for i in range(starts[point_index], starts[point_index + 1]):
            if distances[i] <= edge_distance and weights[i]:
                neighbour_index = point_indices[i]
                second_count = 0.0
                second_reach = 0.0
                for j in range(starts[neighbour_index], starts[neighbour_index + 1]):
                    is_neighbour = distances[j] <= extents[neighbour_index, 0]
                    weight = (weights[j] - (point_indices[j] == point_index)) * is_neighbour
                    second_count += weight
                    second_reach += weight * max(extents[point_indices[j], 1], distances[j])
                neighbour_count += weights[i]
                reach_sum += weights[i] * max(extents[neighbour_index, 1], distances[i])
                density_sum += weights[i] * second_count / second_reach
        factors[point_index] = reach_sum / neighbour_count * (density_sum / neighbour_count)
        _swap_rows(extents, widened_extents, affected_points)  # restore both arrays
    return factors


@inline_helper
def _swap_rows(first_array: np.ndarray, second_array: np.ndarray, row_indices: np.ndarray) -> None:
    for index in row_indices:
        first_array[index, 0], second_array[index, 0] = second_array[index, 0], first_array[index, 0]
        first_array[index, 1], second_array[index, 1] = second_array[index, 1], first_array[index, 1]
