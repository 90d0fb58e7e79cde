"""LOF and DB in many subspaces per call: on small tables, returning to Python would cost as much as a fit."""

import numpy as np

from ..compiler.jit import kernel
from ..compiler.numerics import as_int64, as_unsigned
from ..compiler.simd import LANES
from .extents import KTH_DISTANCE, NEIGHBOUR_COUNT, RADIUS
from .kdtree import build_tree
from .neighbour_lists import NeighbourLists, list_neighbours, sum_over_lists


@kernel
def score_subspaces(
    table: np.ndarray,
    column_indices: np.ndarray,
    subspace_starts: np.ndarray,
    k: int,
    use_lof: bool,
    empty_lists: NeighbourLists,
) -> np.ndarray:
    """Return the rows' LOF scores if `use_lof`, else their DB scores, with shape (subspaces, rows).

    Subspace i is `column_indices[subspace_starts[i]:subspace_starts[i + 1]]`. Its scores are NaN if the neighbour
    search stops early.
    """
    out = np.empty((len(subspace_starts) - 1, len(table)), np.float64)
    leaf_indices = np.empty(len(table), np.int64)
    values = np.empty(len(table), np.float64)
    for i in range(len(table)):
        leaf_indices[i] = i // LANES
    for subspace_index in range(len(out)):
        subspace = column_indices[subspace_starts[subspace_index] : subspace_starts[subspace_index + 1]]
        projection = np.empty((len(table), len(subspace)), np.float64)
        for position in range(len(subspace)):
            for row_index in range(len(table)):
                projection[row_index, position] = table[row_index, as_unsigned(subspace[position])]
        tree = build_tree(projection)
        extents, lists = list_neighbours(tree, tree.points, leaf_indices, as_int64(0), k, empty_lists)
        point_count = len(tree.points)
        if len(extents) < point_count:
            for row_index in range(len(table)):
                out[subspace_index, row_index] = np.nan
            continue
        for i in range(point_count):
            values[i] = extents[i, RADIUS] * use_lof
        scores = sum_over_lists(lists, values, 1.0)
        if use_lof:
            for i in range(point_count):
                scores[i] /= extents[i, NEIGHBOUR_COUNT]
                values[i] = 1 / scores[i]
            density_sums = sum_over_lists(lists, values, 0.0)
            for i in range(point_count):
                scores[i] *= density_sums[i] / extents[i, NEIGHBOUR_COUNT]
        else:
            for i in range(point_count):
                scores[i] = (scores[i] - (extents[i, NEIGHBOUR_COUNT] - k) * extents[i, KTH_DISTANCE]) / k
        for row_index in range(len(table)):
            out[subspace_index, row_index] = scores[as_unsigned(tree.point_indices[row_index])]
    return out
