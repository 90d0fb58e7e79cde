"""Means of windows, and their nearest neighbours elsewhere in time."""

import numpy as np

from ..compiler.jit import kernel


@kernel
def compute_window_means(
    values: np.ndarray,  # by (column, step)
    edges: np.ndarray,  # of blocks of steps
    first_blocks: np.ndarray,  # by window
    stop_blocks: np.ndarray,
    means: np.ndarray,  # output by (values or their absolute changes, column, window); NaN if most are missing
    is_start: np.ndarray,
) -> None:
    sums, counts = np.empty((2, len(edges))), np.empty((2, len(edges)))
    sums[0, 0] = sums[1, 0] = counts[0, 0] = counts[1, 0] = 0
    zero = np.float32(0)
    for column in range(len(values)):
        own, previous = values[column], np.float32(np.nan)
        for block in range(len(edges) - 1):
            total = change_total = zero
            count = change_count = 0
            if is_start[edges[block]]:
                previous = np.float32(np.nan)
            for step in range(edges[block], edges[block + 1]):
                value = own[np.uint64(step)]
                change = abs(value - previous)
                total += zero if np.isnan(value) else value
                count += not np.isnan(value)
                change_total += zero if np.isnan(change) else change
                change_count += not np.isnan(change)
                previous = value
            sums[0, block + 1], sums[1, block + 1] = sums[0, block] + total, sums[1, block] + change_total
            counts[0, block + 1], counts[1, block + 1] = counts[0, block] + count, counts[1, block] + change_count
        for statistic in range(2):
            own_sums, own_counts, own_means = sums[statistic], counts[statistic], means[statistic, column]
            for window in range(len(first_blocks)):
                first, stop = np.uint64(first_blocks[window]), np.uint64(stop_blocks[window])
                count = own_counts[stop] - own_counts[first]
                is_covered = 2 * count > edges[stop] - edges[first]
                own_means[window] = (own_sums[stop] - own_sums[first]) / count if is_covered else np.nan


@kernel
def find_neighbours(
    distances: np.ndarray,  # by (window, reference window); each row may lack a constant
    centres: np.ndarray,
    reference_centres: np.ndarray,
    exclusion_length: int,
    rank: int,
) -> np.ndarray:
    """Return each window's `rank`-th nearest reference window among those `exclusion_length` or more steps away."""
    neighbours, nearest, indices = np.empty(len(distances), np.int64), np.empty(rank), np.empty(rank, np.int64)
    for window in range(len(distances)):
        limit = np.float32(np.inf)
        for slot in range(rank):
            nearest[slot], indices[slot] = limit, 0
        for reference in range(distances.shape[1]):
            distance = distances[window, reference]
            if distance < limit and abs(reference_centres[reference] - centres[window]) >= exclusion_length:
                slot = rank - 1
                while slot and nearest[slot - 1] > distance:
                    nearest[slot], indices[slot] = nearest[slot - 1], indices[slot - 1]
                    slot -= 1
                nearest[slot], indices[slot] = distance, reference
                limit = np.float32(nearest[rank - 1])
        neighbours[window] = indices[rank - 1]
    return neighbours
