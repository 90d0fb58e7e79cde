"""OUTRES in one subspace: each row's density deviation, and the test of its neighbourhood for uniformity."""

import math

import numpy as np

from ..compiler.jit import inline_helper, kernel, leaf_helper
from ..compiler.numerics import as_unsigned
from ..compiler.simd import LANES, count_bits, find_lowest_bit, less_than_mask, splat
from .radius_sums import (
    COUNT,
    EXCESS,
    MAX_COUNT,
    SQUARED_EXCESS,
    TileDensities,
    compute_density_moments,
    compute_kernel_densities,
    compute_squared_distances,
    summarize_densities,
)
from .tiles import SortedColumns, Tiles, create_tiles, gather_points, sort_into_tiles

_RADIUS_TOLERANCE = 1e-6  # keeps rows at exactly the radius inside it despite float32 rounding
_DENSITY_TOLERANCE = 2e-6  # the relative float32 rounding error of a density
_MIN_RELATIVE_SPREAD = 1e-5  # densities with a smaller standard deviation are equal
_MAX_RESIDUAL_FRACTION = 0.21  # the 1/5 of `_select_candidates`, with a margin for rounding


@kernel
def evaluate_subspace(
    reference: SortedColumns,
    table: SortedColumns,
    is_new: bool,
    subspace: np.ndarray,
    row_indices: np.ndarray,
    eps: float,
    has_supersets: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `row_indices` of `table` for which the subspace is relevant, and their -log(density / deviation).

    That penalty is 0 for a row that does not deviate, and such rows are omitted unless the subspace `has_supersets`.
    `table` is `reference` unless it `is_new`. A new row joins its own neighbourhood, as a reference row does.
    """
    reference_mask = _select_complete_rows(reference, subspace, reference.orders[0])
    reference_rows = sort_into_tiles(reference, subspace, reference_mask)
    point_count = len(reference_rows)
    if point_count == 0:
        return reference_rows, np.empty(0, np.float64)
    radius = eps * _compute_bandwidth(len(subspace), point_count) / _compute_bandwidth(2, point_count)
    radius *= 1 + _RADIUS_TOLERANCE
    tiles = create_tiles(gather_points(reference, subspace, reference_rows), point_count, radius)
    is_exact = np.bool_(True)  # numba would compile the callees again for a literal
    densities = summarize_densities(tiles, compute_kernel_densities(tiles, tiles.points, is_exact))

    row_indices = sort_into_tiles(table, subspace, _select_complete_rows(table, subspace, row_indices))
    if not has_supersets:
        row_indices = _select_candidates(tiles, densities, gather_points(table, subspace, row_indices), row_indices)
    queries = gather_points(table, subspace, row_indices)
    query_densities = compute_kernel_densities(tiles, queries, is_exact)
    for i in range(len(row_indices)):
        query_densities[i] += is_new
    moments = compute_density_moments(tiles, densities, queries, query_densities, is_exact)
    penalties, keep_mask = np.empty(len(row_indices), np.float64), np.empty(len(row_indices), np.bool_)
    for i in range(len(row_indices)):
        deviation = _compute_deviation(moments, i, query_densities[i], is_new)
        penalties[i] = math.log(deviation * (point_count + is_new) / query_densities[i]) if deviation >= 1 else 0.0
        keep_mask[i] = deviation >= 1 or has_supersets

    for position in range(len(subspace)):
        sorted_rows = sort_into_tiles(reference, subspace[position : position + 1], reference_mask)
        sorted_points = gather_points(reference, subspace, sorted_rows)
        for i in range(len(row_indices)):
            keep_mask[i] = keep_mask[i] and _is_nonuniform(sorted_points, position, queries, i, moments, radius)
    kept_count = 0
    for i in range(len(row_indices)):
        row_indices[kept_count], penalties[kept_count] = row_indices[i], penalties[i]
        kept_count += keep_mask[i]
    return row_indices[:kept_count], penalties[:kept_count]


@kernel
def _select_complete_rows(table: SortedColumns, subspace: np.ndarray, row_indices: np.ndarray) -> np.ndarray:
    """Return a mask of those `row_indices` that have no missing value in `subspace`."""
    row_mask = np.empty(table.values.shape[1], np.bool_)
    for row_index in range(len(row_mask)):
        row_mask[row_index] = False
    for row_index in row_indices:
        row_mask[row_index] = True
    for column_index in subspace:
        for rank in range(len(row_mask) - 1, -1, -1):  # missing values sort last
            row_index = table.orders[column_index, rank]
            if not math.isnan(table.values[column_index, row_index]):
                break
            row_mask[row_index] = False
    return row_mask


@leaf_helper
def _compute_bandwidth(subspace_size: int, row_count: int) -> float:
    """Return Silverman's optimal bandwidth of the Epanechnikov kernel."""
    constant = 8 * math.gamma(subspace_size / 2 + 1) * (subspace_size + 4) * 2.0**subspace_size
    return (constant / row_count) ** (1 / (subspace_size + 4))


@inline_helper
def _select_candidates(
    tiles: Tiles, densities: TileDensities, queries: np.ndarray, row_indices: np.ndarray
) -> np.ndarray:
    """Drop, in place, the `row_indices` that the tiles' summaries prove not to deviate.

    A row deviates if the excess densities e of its n neighbours have a mean of at least two standard deviations. This
    holds only if sum((e - t)^2) <= n * t^2 / 5 for some t > 0. Omitting neighbours from the sum, overestimating n and
    underestimating the row's own density all keep that condition true.
    """
    is_exact = np.bool_(False)
    min_densities = compute_kernel_densities(tiles, queries, is_exact)
    for i in range(len(row_indices)):
        min_densities[i] *= 1 - _DENSITY_TOLERANCE
    moments = compute_density_moments(tiles, densities, queries, min_densities, is_exact)
    kept_count = 0
    for i in range(len(row_indices)):
        # The condition is a quadratic inequality in t, with this leading coefficient.
        coefficient = moments[COUNT, i] - _MAX_RESIDUAL_FRACTION * (moments[MAX_COUNT, i] + 1)
        excess = max(moments[EXCESS, i], 0.0)
        row_indices[as_unsigned(kept_count)] = row_indices[i]
        kept_count += excess * excess >= coefficient * moments[SQUARED_EXCESS, i]
    return row_indices[:kept_count]


@leaf_helper
def _compute_deviation(moments: np.ndarray, query_index: int, density: float, is_new: bool) -> float:
    """Return how far a query's `density` is below its neighbours' mean, in units of two standard deviations."""
    neighbour_count = np.float64(moments[COUNT, query_index]) + is_new
    mean_excess = moments[EXCESS, query_index] / neighbour_count
    variance = moments[SQUARED_EXCESS, query_index] / neighbour_count - mean_excess * mean_excess
    standard_deviation = math.sqrt(max(variance, 0.0))
    return mean_excess / (2 * standard_deviation) if standard_deviation > _MIN_RELATIVE_SPREAD * density else 0.0


@leaf_helper
def _is_nonuniform(
    points: np.ndarray, column_index: int, queries: np.ndarray, query_index: int, moments: np.ndarray, radius: float
) -> bool:
    """Whether a Kolmogorov-Smirnov test at level 0.01 rejects that a query's neighbours are uniform in a column.

    `points` is sorted by that column.
    """
    neighbour_count = np.float64(moments[COUNT, query_index])
    low = max(queries[column_index, query_index] - radius, 0)
    high = min(queries[column_index, query_index] + radius, 1)
    # The statistic is in units of rows: the cumulative count against the count expected of uniform data.
    expected_density = neighbour_count / (high - low)
    critical_value = 1.63 * math.sqrt(neighbour_count)
    seen_count = 0
    for start in range(0, points.shape[1], LANES):
        if seen_count >= neighbour_count:
            break
        squared_distances = compute_squared_distances(points, start, queries, query_index)
        inside_bits = less_than_mask(squared_distances, splat(radius * radius))
        next_count = seen_count + count_bits(inside_bits)
        # A bound on the statistic within this vector spares the row-by-row test for most vectors.
        max_surplus = next_count - (points[column_index, as_unsigned(start)] - low) * expected_density
        max_deficit = (points[column_index, as_unsigned(start + LANES - 1)] - low) * expected_density - seen_count
        if max(max_surplus, max_deficit) > critical_value:
            while inside_bits:
                value = points[column_index, as_unsigned(start + find_lowest_bit(inside_bits))]
                expected_count = (value - low) * expected_density
                if max(seen_count + 1 - expected_count, expected_count - seen_count) > critical_value:
                    return True
                seen_count += 1
                inside_bits &= inside_bits - 1
        seen_count = next_count
    return False
