"""RIS's neighbour counts. A row's box is a range of ranks in each column, tested for 64 rows at a time."""

import numpy as np

from ..compiler.jit import kernel
from ..compiler.simd import count_bits, in_range_mask


@kernel
def count_core_neighbours(
    order: np.ndarray,
    rank: np.ndarray,
    box_starts: np.ndarray,
    box_widths: np.ndarray,
    subspaces: np.ndarray,
    min_count: int,
    out: np.ndarray,
) -> None:
    """Write to `out`, for each subspace, the total number of neighbours of its core rows and its complete rows.

    A row's box spans `box_widths` ranks from `box_starts`; the width is 0 for a missing value. A core row's box holds
    at least `min_count` rows, itself included. The first four arrays have shape (columns, rows).
    """
    row_count, subspace_size = order.shape[1], subspaces.shape[1]
    stride = row_count + 64
    gathered_ranks = np.empty(subspace_size * stride, rank.dtype)
    masks = np.empty(stride // 64, np.uint64)
    for subspace_index in range(len(subspaces)):
        subspace = subspaces[subspace_index]
        first_column = subspaces[subspace_index, 0]
        # In the first column's sort order a box is contiguous, so only the other columns need testing.
        for position in range(1, subspace_size):
            for row_index in range(row_count):
                gathered_ranks[position * stride + row_index] = rank[subspace[position], order[first_column, row_index]]
        neighbour_count = complete_count = 0
        for row_index in range(row_count):
            has_missing = False
            for column_index in subspace:
                has_missing |= box_widths[column_index, row_index] == 0
            if has_missing:
                continue
            first_start = np.int64(box_starts[first_column, row_index])
            first_width = np.int64(box_widths[first_column, row_index])
            word_count = (first_width + 63) // 64
            for word_index in range(word_count):
                masks[word_index] = ~np.uint64(0)
            masks[word_count - 1] >>= np.uint64(-first_width & 63)  # clear the bits past the box
            for position in range(1, subspace_size):
                range_start = box_starts[subspace[position], row_index]
                range_width = box_widths[subspace[position], row_index]
                offset = position * stride + first_start
                for word_index in range(word_count):
                    masks[word_index] &= in_range_mask(
                        gathered_ranks, offset + 64 * word_index, range_start, range_width
                    )
            inside_count = 0
            for word_index in range(word_count):
                inside_count += count_bits(masks[word_index])
            neighbour_count += (inside_count - 1) * (inside_count >= min_count)
            complete_count += 1
        out[subspace_index, 0] = neighbour_count
        out[subspace_index, 1] = complete_count
