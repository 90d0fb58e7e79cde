"""Groups the rows of a subspace into tiles: sets of sixteen nearby points.

Arrays of points are float32 with shape (columns, rows), padded to whole tiles with distant values.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compiler.jit import inline_helper, kernel
from ..compiler.numerics import as_unsigned
from ..compiler.simd import LANES

MIN_COLUMN_COUNT = 2  # the points of a single column get a second one, of zeros
PADDING_VALUE = 1e6  # farther from any scaled point than any radius
_RADIUS_MARGIN = 1e-5  # exceeds the float32 rounding error of a distance between points of the unit cube


class SortedColumns(NamedTuple):
    """A table with each column's sort order, so that no subspace has to sort. Both have shape (columns, rows)."""

    values: np.ndarray
    orders: np.ndarray


class Tiles(NamedTuple):
    """Points in tile order, and a summary of each tile."""

    points: np.ndarray
    sizes: np.ndarray  # the number of points in each tile, without padding
    centres: np.ndarray  # each tile's mean, with shape (columns, tiles)
    scatters: np.ndarray  # each tile's sum of squared distances from its centre
    squared_radius: np.float32  # of a neighbourhood
    inner_bounds: np.ndarray  # the squared distance from the centre below which a neighbourhood holds the whole tile
    outer_bounds: np.ndarray  # the one above which it holds no point of the tile


def sort_columns(points: np.ndarray) -> SortedColumns:
    """`points` has shape (rows, columns)."""
    values = np.array(points.T, np.float32, order="C")
    return SortedColumns(values, np.argsort(values, axis=1).astype(np.uint32))


@kernel
def sort_into_tiles(table: SortedColumns, subspace: np.ndarray, row_mask: np.ndarray) -> np.ndarray:
    """Return the indices of the rows in `row_mask` in sort-tile-recursive order (Leutenegger et al., 1997).

    Each column of `subspace` in turn sorts the segments that the previous one left, and splits them further.
    """
    segment_indices = np.empty(len(row_mask), np.uint32)
    row_count = 0
    for row_index in range(len(row_mask)):
        segment_indices[row_index] = 0
        row_count += row_mask[row_index]
    row_indices = np.empty(row_count, np.uint32)
    tile_count = (row_count + LANES - 1) // LANES
    next_positions, segments_by_tile = np.empty(tile_count, np.uint32), np.empty(tile_count, np.uint32)
    split_count = max(math.ceil(tile_count ** (1 / len(subspace))), 1)
    segment_size = tile_count  # in tiles
    for position in range(len(subspace)):
        child_size = 1
        for _ in range(len(subspace) - position - 1):
            child_size = min(child_size * split_count, segment_size)
        for tile_index in range(tile_count):
            next_positions[tile_index // segment_size] = tile_index // segment_size * segment_size * LANES
            segments_by_tile[tile_index] = tile_index // child_size
        for row_index in table.orders[subspace[position]]:
            if row_mask[row_index]:
                target = next_positions[segment_indices[row_index]]
                next_positions[segment_indices[row_index]] = target + 1
                row_indices[target] = row_index
                segment_indices[row_index] = segments_by_tile[as_unsigned(target // LANES)]
        segment_size = child_size
    return row_indices


@kernel
def gather_points(table: SortedColumns, subspace: np.ndarray, row_indices: np.ndarray) -> np.ndarray:
    """Return the rows' values in `subspace` as a padded array of points."""
    padded_count = (len(row_indices) + LANES - 1) // LANES * LANES
    points = np.empty((max(len(subspace), MIN_COLUMN_COUNT), padded_count), np.float32)
    for i in range(padded_count):
        points[MIN_COLUMN_COUNT - 1, i] = 0
    for position in range(len(subspace)):
        column = table.values[subspace[position]]
        for i in range(len(row_indices)):
            points[position, i] = column[row_indices[i]]
        for i in range(len(row_indices), padded_count):
            points[position, i] = PADDING_VALUE
    return points


@inline_helper
def create_tiles(points: np.ndarray, point_count: int, radius: float) -> Tiles:
    """Summarize each tile of `points`, for neighbourhoods of `radius`."""
    column_count, tile_count = len(points), points.shape[1] // LANES
    centres = np.empty((column_count, tile_count), np.float32)
    sizes, scatters = np.empty(tile_count, np.float32), np.empty(tile_count, np.float32)
    inner_bounds, outer_bounds = np.empty(tile_count, np.float32), np.empty(tile_count, np.float32)
    for tile_index in range(tile_count):
        first_point = tile_index * LANES
        size = min(LANES, point_count - first_point)
        for column_index in range(column_count):
            total = 0.0
            for lane in range(size):
                total += points[column_index, as_unsigned(first_point + lane)]
            centres[column_index, tile_index] = total / size
        scatter = max_square = 0.0
        for lane in range(size):
            square = 0.0
            for column_index in range(column_count):
                difference = points[column_index, as_unsigned(first_point + lane)] - centres[column_index, tile_index]
                square += difference * difference
            scatter += square
            max_square = max(max_square, square)
        tile_radius = math.sqrt(max_square) + _RADIUS_MARGIN
        inner_radius, outer_radius = max(radius - tile_radius, 0.0), radius + tile_radius
        sizes[tile_index], scatters[tile_index] = size, scatter
        inner_bounds[tile_index], outer_bounds[tile_index] = inner_radius * inner_radius, outer_radius * outer_radius
    return Tiles(points, sizes, centres, scatters, np.float32(radius * radius), inner_bounds, outer_bounds)
