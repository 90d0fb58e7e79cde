"""Entropy of rows over the cells of a grid."""

import numpy as np

from ..compiler.jit import inline_helper, kernel, leaf_helper
from ..compiler.numerics import as_unsigned

MISSING_BIN = 255  # the bin index of a missing value


@leaf_helper
def _compute_joint_entropy(
    cell_ids: np.ndarray, row_count: int, cell_counts: np.ndarray, entropy_terms: np.ndarray
) -> float:
    """Return the entropy of `cell_ids` in bits. `cell_counts` is scratch space, zero on entry and on return."""
    for row_index in range(row_count):
        cell_counts[cell_ids[row_index]] += 1
    total = 0.0
    for row_index in range(row_count):
        total += entropy_terms[cell_counts[cell_ids[row_index]]]
        cell_counts[cell_ids[row_index]] = 0
    return (entropy_terms[row_count] - total) / row_count


@kernel
def compute_entropies(
    bin_indices: np.ndarray,
    bin_count: int,
    subspaces: np.ndarray,
    entropy_terms: np.ndarray,
    cell_counts: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write to `out` each subspace's joint entropy and total correlation, over the rows that are complete in it.

    `bin_indices` has shape (columns, rows), `entropy_terms[n]` is n log2 n, and `cell_counts` holds `bin_count` zeros
    per row.
    """
    total_rows = bin_indices.shape[1]
    complete_rows = np.empty(total_rows, np.uint32)
    cell_ids = np.empty(total_rows, np.uint32)
    missing_mask = np.empty(total_rows, np.bool_)
    marginal_counts = np.empty(bin_count, np.uint32)
    for subspace_index in range(len(subspaces)):
        for row_index in range(total_rows):
            missing_mask[row_index], cell_ids[row_index] = False, 0
        for column_index in subspaces[subspace_index]:
            for row_index in range(total_rows):
                missing_mask[row_index] |= bin_indices[column_index, row_index] == MISSING_BIN
        row_count, id_range, marginal_sum = 0, 1, 0.0
        for row_index in range(total_rows):
            complete_rows[as_unsigned(row_count)] = row_index
            row_count += not missing_mask[row_index]
        for column_index in subspaces[subspace_index]:
            if id_range * bin_count > len(cell_counts):
                id_range = _compact_cell_ids(cell_ids, row_count, cell_counts)
            id_range *= bin_count
            column = bin_indices[column_index]
            for bin_index in range(bin_count):
                marginal_counts[bin_index] = 0
            for row_index in range(row_count):
                row_bin = column[complete_rows[row_index]]
                marginal_counts[row_bin] += 1
                cell_ids[row_index] = cell_ids[row_index] * bin_count + row_bin
            marginal_sum += entropy_terms[row_count]
            for bin_index in range(bin_count):
                marginal_sum -= entropy_terms[marginal_counts[bin_index]]
        joint_entropy = _compute_joint_entropy(cell_ids, row_count, cell_counts, entropy_terms)
        out[subspace_index, 0] = joint_entropy
        out[subspace_index, 1] = marginal_sum / row_count - joint_entropy


@inline_helper
def _compact_cell_ids(cell_ids: np.ndarray, row_count: int, id_map: np.ndarray) -> int:
    """Renumber the occupied cells consecutively from 0, and return their count."""
    occupied_ids, occupied_count = np.empty(row_count, np.uint32), 0
    for row_index in range(row_count):
        if id_map[cell_ids[row_index]] == 0:
            occupied_ids[occupied_count] = cell_ids[row_index]
            occupied_count += 1
            id_map[cell_ids[row_index]] = occupied_count
        cell_ids[row_index] = id_map[cell_ids[row_index]] - 1
    for index in range(occupied_count):
        id_map[occupied_ids[index]] = 0
    return occupied_count
