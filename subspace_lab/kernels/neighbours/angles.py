"""The angle-based outlier factor."""

import math

import numpy as np

from ..compiler.jit import kernel
from ..compiler.numerics import add_reassociated

_MIN_VARIANCE = 1e-12  # added to each variance, in units of the farthest neighbour's distance
_MIN_DISTANCE = 1e-30  # in the same units; its sixth power must not overflow


@kernel
def compute_angle_scores(
    points: np.ndarray, queries: np.ndarray, distances: np.ndarray, neighbour_indices: np.ndarray, k: int
) -> np.ndarray:
    """Return -log ABOF of each query, over the first k of its sorted neighbours at a non-zero distance."""
    column_count = points.shape[1]
    scores = np.empty(len(queries), np.float64)
    directions = np.empty((k, column_count), np.float64)
    inverse_distances = np.empty(k, np.float64)
    for query_index in range(len(queries)):
        neighbour_count, max_distance = 0, 1.0
        for i in range(neighbour_indices.shape[1]):
            if neighbour_count < k and distances[query_index, i] > 0:
                inverse_distances[neighbour_count] = max_distance = distances[query_index, i]
                for column_index in range(column_count):
                    directions[neighbour_count, column_index] = (
                        points[neighbour_indices[query_index, i], column_index] - queries[query_index, column_index]
                    ) / max_distance
                neighbour_count += 1
        for i in range(neighbour_count):
            inverse_distances[i] = 1 / max(inverse_distances[i] / max_distance, _MIN_DISTANCE)
        weight_sum = weighted_sum = weighted_squares = shift = 0.0
        for i in range(1, neighbour_count):
            for j in range(i):
                cosine = 0.0
                for column_index in range(column_count):
                    cosine = add_reassociated(cosine, directions[i, column_index] * directions[j, column_index])
                weight = inverse_distances[i] * inverse_distances[j]
                if i == 1:
                    shift = cosine * weight  # the value of the pair with most weight, which limits cancellation
                value = cosine * weight - shift
                weight_sum += weight
                weighted_sum += weight * value
                weighted_squares += weight * value * value
        variance = (
            max(weighted_squares / weight_sum - (weighted_sum / weight_sum) ** 2, 0.0) if neighbour_count > 1 else 0.0
        )
        scores[query_index] = 4 * math.log(max_distance) - math.log(variance + _MIN_VARIANCE)
    return scores
