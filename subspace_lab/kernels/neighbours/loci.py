"""LOCI's score over all radii at which a row's counts change."""

from typing import NamedTuple

import numpy as np

from ..compiler.jit import kernel, leaf_helper
from ..compiler.numerics import as_unsigned

DISTANCE_TOLERANCE = 1 + 1e-9  # relative tolerance for distances that are mathematically equal


class RadiusNeighbours(NamedTuple):
    """Each centre's neighbours: the entries `starts[i]:stops[i]` of `row_indices` and `distances`, nearest first."""

    starts: np.ndarray
    stops: np.ndarray
    max_radii: np.ndarray  # each ball lists every row within this radius
    distances: np.ndarray
    row_indices: np.ndarray


@leaf_helper
def _compute_distance(points: np.ndarray, row_index: int, other_points: np.ndarray, other_index: int) -> float:
    squared_distance = 0.0
    for column_index in range(points.shape[1]):
        squared_distance += (
            points[as_unsigned(row_index), column_index] - other_points[as_unsigned(other_index), column_index]
        ) ** 2
    return np.sqrt(squared_distance)


@kernel
def refine_distances(
    points: np.ndarray, queries: np.ndarray, neighbour_indices: np.ndarray, distances: np.ndarray
) -> None:
    """Fill in the float64 distances to each query's nearly sorted neighbours, and insertion-sort both arrays."""
    for query_index in range(len(neighbour_indices)):
        for position in range(neighbour_indices.shape[1]):
            row_index = neighbour_indices[query_index, position]
            insert_index = position
            distance = _compute_distance(points, row_index, queries, query_index)
            while insert_index and distances[query_index, insert_index - 1] > distance:
                distances[query_index, insert_index] = distances[query_index, insert_index - 1]
                neighbour_indices[query_index, insert_index] = neighbour_indices[query_index, insert_index - 1]
                insert_index -= 1
            distances[query_index, insert_index] = distance
            neighbour_indices[query_index, insert_index] = row_index


@leaf_helper
def _list_radii(distances: np.ndarray, alpha: float, max_radius: float, radii: np.ndarray) -> int:
    """Merge the sorted `distances` and `distances / alpha` into `radii`, up to `max_radius`; return their count."""
    direct_index = scaled_index = radius_count = 0
    while scaled_index < len(distances):
        if direct_index < len(distances) and distances[direct_index] <= distances[scaled_index] / alpha:
            radius, direct_index = distances[direct_index], direct_index + 1
        else:
            radius = distances[scaled_index] / alpha
            scaled_index = scaled_index + 1
        if radius <= max_radius * DISTANCE_TOLERANCE:
            radii[radius_count], radius_count = radius * DISTANCE_TOLERANCE, radius_count + 1
    return radius_count


@leaf_helper
def _find_radius_index(radii: np.ndarray, lookup_table: np.ndarray, scale: float, distance: float) -> int:
    """Return the index of the first radius that is at least `distance`. An infinite radius ends the list."""
    position = lookup_table[as_unsigned(int(min(distance * scale, len(lookup_table) - 1)))]
    position += radii[as_unsigned(position)] < distance
    while radii[as_unsigned(position)] < distance:
        position += 1
    return as_unsigned(position)


@kernel
def compute_loci_scores(
    points: np.ndarray,
    duplicate_counts: np.ndarray,
    sampling_balls: RadiusNeighbours,
    counting_balls: RadiusNeighbours,
    alpha: float,
    min_points: int,
    is_new: bool,
    out: np.ndarray,
) -> None:
    """Write to `out` each query's highest MDEF / sigma_MDEF, over the radii that hold at least `min_points` rows.

    `sampling_balls` surround the queries and `counting_balls` the `points`, each of which represents
    `duplicate_counts` rows. With `is_new`, a query counts as one additional row.
    """
    inverse_alpha = 1 / alpha
    for query_index in range(len(out)):
        distances = sampling_balls.distances[sampling_balls.starts[query_index] : sampling_balls.stops[query_index]]
        neighbour_indices = sampling_balls.row_indices[
            sampling_balls.starts[query_index] : sampling_balls.stops[query_index]
        ]
        radii, out[query_index] = np.empty(2 * len(neighbour_indices) + 1), 0
        radius_count = _list_radii(distances, alpha, sampling_balls.max_radii[query_index], radii)
        if radius_count == 0 or radii[radius_count - 1] == 0:
            continue
        # A lookup table with equal steps locates a distance among the radii in constant time.
        largest_radius = radii[radius_count - 1]
        lookup_table = np.empty(4 * radius_count + 1, np.int64)
        radii[radius_count] = np.inf
        scale, position = 4 * radius_count / largest_radius, 0
        for step in range(len(lookup_table)):
            while position < radius_count - 1 and int(radii[position] * scale) < step:
                position += 1
            lookup_table[step] = position

        # Per radius: the number of neighbours, the sums of their counts and squared counts, and the query's count.
        neighbour_counts = np.zeros(radius_count)
        count_sums = np.zeros(radius_count)
        count_squares = np.zeros(radius_count)
        query_counts = np.zeros(radius_count + 1)
        query_counts[0] = is_new
        for position in range(len(neighbour_indices)):
            radius_index = _find_radius_index(radii, lookup_table, scale, distances[position] * inverse_alpha)
            query_counts[radius_index] += duplicate_counts[neighbour_indices[position]]
        for position in range(radius_count):
            query_counts[position + 1] += query_counts[position]
            neighbour_counts[position] = is_new
            count_sums[position] = is_new * query_counts[position]
            count_squares[position] = is_new * query_counts[position] ** 2
        count_increments = np.empty(radius_count + 1, np.int64)
        counts = np.empty(radius_count)
        for neighbour_index in range(len(neighbour_indices)):
            centre_index = neighbour_indices[neighbour_index]
            for position in range(radius_count):
                count_increments[position] = 0
            radius_index = _find_radius_index(radii, lookup_table, scale, distances[neighbour_index] * inverse_alpha)
            count_increments[radius_index] += is_new
            if counting_balls.max_radii[centre_index] >= alpha * largest_radius:
                for entry_index in range(counting_balls.starts[centre_index], counting_balls.stops[centre_index]):
                    radius = counting_balls.distances[as_unsigned(entry_index)] * inverse_alpha
                    if radius > largest_radius:
                        break
                    row_index = counting_balls.row_indices[as_unsigned(entry_index)]
                    radius_index = _find_radius_index(radii, lookup_table, scale, radius)
                    count_increments[radius_index] += duplicate_counts[as_unsigned(row_index)]
            else:
                for row_index in range(len(points)):
                    radius = _compute_distance(points, row_index, points, centre_index) * inverse_alpha
                    radius_index = _find_radius_index(radii, lookup_table, scale, radius)
                    count_increments[radius_index] += duplicate_counts[row_index]
            running_count, weight = 0, float(duplicate_counts[centre_index])
            for position in range(radius_count):
                running_count += count_increments[position]
                counts[position] = running_count
            for position in range(radius_count):
                included_weight = weight * (radii[position] >= distances[neighbour_index])
                neighbour_counts[position] += included_weight
                count_sums[position] += included_weight * counts[position]
                count_squares[position] += included_weight * counts[position] ** 2

        max_deviation = -np.inf
        for position in range(radius_count):
            if neighbour_counts[position] >= min_points:
                scaled_variance = neighbour_counts[position] * count_squares[position] - count_sums[position] ** 2
                scaled_deficit = count_sums[position] - neighbour_counts[position] * query_counts[position]
                deviation = scaled_deficit / np.sqrt(scaled_variance) if scaled_variance > 0 else 0.0
                max_deviation = max(max_deviation, deviation)
        out[query_index] = max_deviation if max_deviation > -np.inf else 0
