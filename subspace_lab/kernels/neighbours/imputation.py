"""Nearest-neighbour imputation that does not copy an outlier's value."""

import math

import numpy as np

from ..compiler.jit import kernel, leaf_helper

_NEIGHBOUR_COUNT = 7  # the nearest donors that define a value's plausible range, of which three may be outliers
_MAX_DEVIATIONS = 3.0  # the half-width of that range, in median absolute deviations
_INCOMPARABLE_DISTANCE = 1e300


@kernel
def impute_from_nearest(points: np.ndarray, donors: np.ndarray) -> None:
    """Replace each NaN in `points`, in place, by the value of the nearest donor whose value is plausible.

    `donors` has shape (columns, rows). A value is plausible if it is near the median of the nearest donors' values.
    Donors that are plausible in more of a row's missing columns take priority, so that these columns usually come
    from one donor: separate medians would break a dependency between them. A column without any value gets 0.
    """
    column_count, donor_count = donors.shape
    squared_distances, overlap_counts = np.empty(donor_count), np.empty(donor_count)
    plausible_counts = np.empty(donor_count)
    medians, tolerances = np.empty(column_count), np.empty(column_count)
    nearest_distances, nearest_values = np.empty(_NEIGHBOUR_COUNT), np.empty(_NEIGHBOUR_COUNT)
    for point in points:
        _compute_donor_distances(point, donors, overlap_counts, squared_distances)
        for donor_index in range(donor_count):
            plausible_counts[donor_index] = 0
        for column_index in range(column_count):
            if math.isnan(point[column_index]):
                donor_values = donors[column_index]
                median, tolerance = _compute_plausible_range(
                    donor_values, squared_distances, nearest_distances, nearest_values
                )
                medians[column_index], tolerances[column_index] = median, tolerance
                for donor_index in range(donor_count):
                    plausible_counts[donor_index] += abs(donor_values[donor_index] - median) <= tolerance
        for column_index in range(column_count):
            if math.isnan(point[column_index]):
                point[column_index] = _select_donor_value(
                    donors[column_index],
                    squared_distances,
                    plausible_counts,
                    medians[column_index],
                    tolerances[column_index],
                )


@leaf_helper
def _compute_donor_distances(
    point: np.ndarray, donors: np.ndarray, overlap_counts: np.ndarray, squared_distances: np.ndarray
) -> None:
    """Write each donor's mean squared difference from `point`, over the columns in which both have a value."""
    column_count, donor_count = donors.shape
    for donor_index in range(donor_count):
        squared_distances[donor_index] = overlap_counts[donor_index] = 0
    for column_index in range(column_count):
        for donor_index in range(donor_count):
            squared_distance = (point[column_index] - donors[column_index, donor_index]) ** 2
            is_valid = not math.isnan(squared_distance)
            squared_distances[donor_index] += squared_distance if is_valid else 0.0
            overlap_counts[donor_index] += is_valid
    min_overlap = 1.0
    for donor_index in range(donor_count):  # a donor with few columns in common can be near by chance
        min_overlap = max(min_overlap, overlap_counts[donor_index] / 2)
    for donor_index in range(donor_count):
        squared_distances[donor_index] = (
            min(squared_distances[donor_index] / overlap_counts[donor_index], _INCOMPARABLE_DISTANCE)
            if overlap_counts[donor_index] >= min_overlap
            else _INCOMPARABLE_DISTANCE
        )


@leaf_helper
def _compute_plausible_range(
    donor_values: np.ndarray, squared_distances: np.ndarray, nearest_distances: np.ndarray, nearest_values: np.ndarray
) -> tuple[float, float]:
    """Return the median of the nearest donors' values, and the tolerance. The last two arrays are scratch space."""
    nearest_count, max_distance = 0, np.inf
    for donor_index in range(len(donor_values)):
        distance = squared_distances[donor_index]
        if distance < max_distance and not math.isnan(donor_values[donor_index]):
            nearest_count = min(nearest_count + 1, _NEIGHBOUR_COUNT)
            rank = nearest_count - 1
            while rank > 0 and nearest_distances[rank - 1] > distance:
                nearest_distances[rank], nearest_values[rank] = nearest_distances[rank - 1], nearest_values[rank - 1]
                rank -= 1
            nearest_distances[rank], nearest_values[rank] = distance, donor_values[donor_index]
            if nearest_count == _NEIGHBOUR_COUNT:
                max_distance = nearest_distances[nearest_count - 1]
    if nearest_count == 0:
        return 0.0, 0.0
    median = _compute_upper_median(nearest_values, nearest_count)
    for rank in range(nearest_count):
        nearest_values[rank] = abs(nearest_values[rank] - median)
    return median, _MAX_DEVIATIONS * _compute_upper_median(nearest_values, nearest_count)


@leaf_helper
def _compute_upper_median(values: np.ndarray, value_count: int) -> float:
    """Sort the first `value_count` values in place, and return the middle one."""
    for unsorted_index in range(1, value_count):
        rank = unsorted_index
        while rank > 0 and values[rank - 1] > values[rank]:
            values[rank - 1], values[rank] = values[rank], values[rank - 1]
            rank -= 1
    return values[value_count // 2]


@leaf_helper
def _select_donor_value(
    donor_values: np.ndarray,
    squared_distances: np.ndarray,
    plausible_counts: np.ndarray,
    median: float,
    tolerance: float,
) -> float:
    """Return the plausible value whose donor has the highest plausible count and, among those, is nearest."""
    best_count, best_distance, best_value = 0.0, np.inf, median
    for donor_index in range(len(donor_values)):
        plausible_count, distance = plausible_counts[donor_index], squared_distances[donor_index]
        is_better = (plausible_count > best_count) | ((plausible_count == best_count) & (distance < best_distance))
        if is_better and abs(donor_values[donor_index] - median) <= tolerance:
            best_count, best_distance, best_value = plausible_count, distance, donor_values[donor_index]
    return best_value
