"""OUTRES's sums over the rows within a radius, for sixteen nearby queries at a time.

A tile that lies within a query's radius contributes through its moments, without a visit to its points. Each lane
decides that on its own, so no result depends on which queries share a vector. `queries` is a padded array of points.
"""

from typing import Any, NamedTuple

import numpy as np

from ..compiler.jit import inline_helper, kernel, leaf_helper
from ..compiler.numerics import as_unsigned
from ..compiler.simd import LANES, less_than_mask, load, maximum, multiply_add, select_less_than, splat, store
from .tiles import MIN_COLUMN_COUNT, Tiles

COUNT, EXCESS, SQUARED_EXCESS, MAX_COUNT = range(4)  # the rows that `compute_density_moments` returns


class TileDensities(NamedTuple):
    """The density at each point of some tiles, and each tile's mean and sum of squared deviations of them."""

    values: np.ndarray
    means: np.ndarray
    scatters: np.ndarray


@kernel
def compute_kernel_densities(tiles: Tiles, queries: np.ndarray, is_exact: bool) -> np.ndarray:
    """Return each query's sum of the Epanechnikov kernel, 1 - (distance / radius)^2, over its neighbours.

    Unless `is_exact`, no point is visited, and the result is a lower bound.
    """
    points, sizes, centres, scatters, _, inner_bounds, outer_bounds = tiles
    densities = np.empty(queries.shape[1], np.float32)
    squared_radius, zero = splat(tiles.squared_radius), splat(0)
    for first_query in range(0, queries.shape[1], LANES):
        total = zero
        for tile_index in range(len(sizes)):
            centre_squares = compute_squared_distances(queries, first_query, centres, tile_index)
            moment_sum = multiply_add(
                squared_radius - centre_squares, splat(sizes[tile_index]), splat(-scatters[tile_index])
            )
            tile_sum = maximum(moment_sum, zero)
            inner_bound = splat(inner_bounds[tile_index])
            if is_exact and _crosses_radius(centre_squares, inner_bound, outer_bounds[tile_index]):
                point_sum = zero
                for lane in range(LANES):
                    squares = compute_squared_distances(queries, first_query, points, tile_index * LANES + lane)
                    point_sum = point_sum + maximum(squared_radius - squares, zero)
                tile_sum = select_less_than(centre_squares, inner_bound, tile_sum, point_sum)
            total = total + tile_sum
        store(densities, first_query, total / squared_radius)
    return densities


@inline_helper
def summarize_densities(tiles: Tiles, densities: np.ndarray) -> TileDensities:
    means, scatters = np.empty(len(tiles.sizes), np.float32), np.empty(len(tiles.sizes), np.float32)
    for tile_index in range(len(means)):
        size = np.int64(tiles.sizes[tile_index])
        total = scatter = 0.0
        for lane in range(size):
            total += densities[as_unsigned(tile_index * LANES + lane)]
        mean = total / size
        for lane in range(size):
            deviation = densities[as_unsigned(tile_index * LANES + lane)] - mean
            scatter += deviation * deviation
        means[tile_index], scatters[tile_index] = mean, scatter
    return TileDensities(densities, means, scatters)


@kernel
def compute_density_moments(
    tiles: Tiles, densities: TileDensities, queries: np.ndarray, query_densities: np.ndarray, is_exact: bool
) -> np.ndarray:
    """Return each query's neighbour count, the sum and sum of squares of their excess density, and a count's bound.

    Unless `is_exact`, the first three cover only the tiles that lie wholly within the radius.
    """
    points, sizes, centres, _, _, inner_bounds, outer_bounds = tiles
    point_densities, mean_densities, density_scatters = densities
    query_count = queries.shape[1]
    moments = np.empty((4, query_count), np.float32)
    squared_radius, zero, one = splat(tiles.squared_radius), splat(0), splat(1)
    for first_query in range(0, query_count, LANES):
        own_density = load(query_densities, first_query)
        total_count = total_excess = total_squares = max_count = zero
        for tile_index in range(len(sizes)):
            centre_squares = compute_squared_distances(queries, first_query, centres, tile_index)
            inner_bound, size = splat(inner_bounds[tile_index]), splat(sizes[tile_index])
            tile_count = tile_excess = tile_squares = zero
            if is_exact and _crosses_radius(centre_squares, inner_bound, outer_bounds[tile_index]):
                for lane in range(LANES):
                    point_index = tile_index * LANES + lane
                    squares = compute_squared_distances(queries, first_query, points, point_index)
                    weight = select_less_than(squares, squared_radius, one, zero)
                    excess = weight * (splat(point_densities[as_unsigned(point_index)]) - own_density)
                    tile_count, tile_excess = tile_count + weight, tile_excess + excess
                    tile_squares = multiply_add(excess, excess, tile_squares)
            excess = splat(mean_densities[tile_index]) - own_density
            squares = multiply_add(size * excess, excess, splat(density_scatters[tile_index]))
            total_count = total_count + select_less_than(centre_squares, inner_bound, size, tile_count)
            total_excess = total_excess + select_less_than(centre_squares, inner_bound, size * excess, tile_excess)
            total_squares = total_squares + select_less_than(centre_squares, inner_bound, squares, tile_squares)
            max_count = max_count + select_less_than(centre_squares, splat(outer_bounds[tile_index]), size, zero)
        store(moments, COUNT * query_count + first_query, total_count)
        store(moments, EXCESS * query_count + first_query, total_excess)
        store(moments, SQUARED_EXCESS * query_count + first_query, total_squares)
        store(moments, MAX_COUNT * query_count + first_query, max_count)
    return moments


@leaf_helper
def _crosses_radius(centre_squares: Any, inner_bound: Any, outer_bound: float) -> bool:
    """Return whether, in any lane, a tile may have points on both sides of the radius."""
    return less_than_mask(centre_squares, splat(outer_bound)) != less_than_mask(centre_squares, inner_bound)


@leaf_helper
def compute_squared_distances(lane_points: np.ndarray, first_lane: int, points: np.ndarray, point_index: int) -> Any:
    """Return the squared distances from sixteen of `lane_points`, from `first_lane` on, to one of `points`."""
    lane_stride, index = lane_points.shape[1], as_unsigned(point_index)
    difference = load(lane_points, first_lane) - splat(points[0, index])
    total = difference * difference
    # The second column is outside the loop, so that pairs, which are most subspaces, keep their lanes in registers.
    difference = load(lane_points, lane_stride + first_lane) - splat(points[1, index])
    total = multiply_add(difference, difference, total)
    for column_index in range(MIN_COLUMN_COUNT, len(points)):
        difference = load(lane_points, column_index * lane_stride + first_lane) - splat(points[column_index, index])
        total = multiply_add(difference, difference, total)
    return total
