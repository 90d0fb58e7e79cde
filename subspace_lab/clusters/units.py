"""CLIQUE's dense units, level by level. A unit is an ascending row of interval ids: column * bin_count + bin."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from ..execution.executor import Executor, split_into_batches
from ..kernels.search.clique_units import count_joined_units

MAX_UNIT_COUNT = 200_000  # per level
_MAX_WORD_OPERATIONS = 10**11  # per level, on words of 64 rows


def hash_intervals(intervals: np.ndarray) -> np.ndarray:
    """Return a random key for each interval id. A unit's key is the sum of its intervals' keys (Zobrist hashing)."""
    return np.random.default_rng(0).integers(2**64, size=intervals.max(initial=0) + 1, dtype=np.uint64)[intervals]


@dataclass(frozen=True)
class DenseUnits:
    """The dense units of one size, in lexicographic order."""

    units: np.ndarray
    counts: np.ndarray

    @cached_property
    def keys(self) -> np.ndarray:
        return hash_intervals(self.units).sum(axis=1)

    @cached_property
    def _key_order(self) -> np.ndarray:
        return np.argsort(self.keys)

    def find_units(self, keys: np.ndarray) -> np.ndarray:
        """Return the index of the unit with each key, or -1."""
        unit_indices = self._key_order[np.searchsorted(self.keys[self._key_order], keys) % len(self.keys)]
        return np.where(self.keys[unit_indices] == keys, unit_indices, -1)

    def find_projections(self, previous_level: DenseUnits) -> np.ndarray:
        """Return, for each unit and each of its intervals, the index in `previous_level` of the unit without it."""
        return previous_level.find_units(self.keys[:, None] - hash_intervals(self.units))

    def find_adjacent_pairs(self, bin_count: int) -> np.ndarray:
        """Return the index pairs of the units that are one bin apart in one column."""
        adjacent_indices = self.find_units(
            self.keys[:, None] - hash_intervals(self.units) + hash_intervals(self.units + 1)
        )
        adjacent_mask = (adjacent_indices >= 0) & ((self.units + 1) % bin_count != 0)
        return np.column_stack([np.nonzero(adjacent_mask)[0], adjacent_indices[adjacent_mask]])

    def select_units(self, selection: np.ndarray) -> DenseUnits:
        return DenseUnits(self.units[selection], self.counts[selection])


def label_components(adjacent_pairs: np.ndarray, selected_mask: np.ndarray) -> np.ndarray:
    """Return the label of each selected unit's connected component in the subgraph of the selected units."""
    edges = adjacent_pairs[selected_mask[adjacent_pairs].all(axis=1)]
    graph = coo_array((np.ones(len(edges)), edges.T), (len(selected_mask), len(selected_mask)))
    return np.unique(connected_components(graph, directed=False)[1][selected_mask], return_inverse=True)[1]


def build_interval_bitsets(bin_indices: np.ndarray, bin_count: int) -> np.ndarray:
    """Return the rows of each interval as a bitset of 64-bit words."""
    column_count, row_count = bin_indices.shape
    word_count = math.ceil(row_count / 64)
    byte_count = math.ceil(row_count / 8)
    interval_bitsets = np.zeros((column_count, bin_count, word_count * 8), np.uint8)
    for bin_index in range(bin_count):
        interval_bitsets[:, bin_index, :byte_count] = np.packbits(bin_indices == bin_index, axis=1)
    return interval_bitsets.reshape(column_count * bin_count, -1).view(np.uint64)


def find_next_level(
    level: DenseUnits, interval_bitsets: np.ndarray, row_count: int, bin_count: int, min_count: int, executor: Executor
) -> DenseUnits | None:
    """Return the dense units with one more column, or None past a limit. `interval_bitsets` is a shared argument."""
    # A unit's join partners are the later units with the same prefix and a different last column.
    prefix_ids = np.cumsum(np.any(np.diff(level.units[:, :-1], axis=0, prepend=-1) != 0, axis=1))
    subspace_ids = prefix_ids * (level.units.max() + 1) + level.units[:, -1] // bin_count
    partner_ranges = np.column_stack(
        [np.searchsorted(group_ids, group_ids, side="right") for group_ids in (subspace_ids, prefix_ids)]
    )
    cumulative_work = np.cumsum(partner_ranges[:, 1] - partner_ranges[:, 0] + 1)
    if cumulative_work[-1] * row_count / 64 > _MAX_WORD_OPERATIONS:
        return None
    work_stops = [
        batch_slice.stop for batch_slice in split_into_batches(int(cumulative_work[-1]), 2e-8 + row_count * 4e-12)
    ]
    task_boundaries = np.unique(np.searchsorted(cumulative_work, [0, *work_stops], side="right"))
    shared_units = executor.broadcast(np.ascontiguousarray, level.units)
    tasks = [
        (interval_bitsets, shared_units, start, partner_ranges[start:stop], min_count)
        for start, stop in pairwise(task_boundaries)
    ]
    batch_results, unit_count = [], 0
    for batch_result in executor.stream(f"units of {level.units.shape[1] + 1} attributes", _find_dense_joins, tasks):
        batch_results.append(batch_result)
        unit_count += len(batch_result[0])
        if unit_count > MAX_UNIT_COUNT:
            return None
    first_parents, second_parents, counts = map(np.concatenate, zip(*batch_results, strict=True))
    joined_units = DenseUnits(np.column_stack([level.units[first_parents], level.units[second_parents, -1]]), counts)
    # Only pruning can have removed a projection.
    return joined_units.select_units(joined_units.find_projections(level).min(axis=1) >= 0)


def _find_dense_joins(
    interval_bitsets: np.ndarray, units: np.ndarray, first_unit: int, partner_ranges: np.ndarray, min_count: int
) -> tuple[np.ndarray, ...]:
    """Return the two parent indices and the row count of each dense join, for the units from `first_unit` on."""
    partner_ends = np.cumsum(partner_ranges[:, 1] - partner_ranges[:, 0])
    counts = np.empty(partner_ends[-1], np.int64)
    count_joined_units(interval_bitsets, units, first_unit, np.ascontiguousarray(partner_ranges), counts)
    dense_indices = np.flatnonzero(counts >= min_count)
    parent_offsets = np.searchsorted(partner_ends, dense_indices, side="right")
    return (
        first_unit + parent_offsets,
        partner_ranges[parent_offsets, 1] - (partner_ends[parent_offsets] - dense_indices),
        counts[dense_indices],
    )


def prune_by_coverage(level: DenseUnits, bin_count: int) -> DenseUnits:
    """Keep the subspaces that cover the most rows, up to the split of minimum description length."""
    _, subspace_ids = np.unique(hash_intervals(level.units // bin_count).sum(axis=1), return_inverse=True)
    coverage = np.bincount(subspace_ids, level.counts)
    sorted_coverage = np.sort(coverage)[::-1]

    def compute_code_length(coverages: np.ndarray) -> float:
        mean = np.ceil(coverages.mean()) if len(coverages) else 1
        return np.log2(mean) + np.log2(np.maximum(np.abs(coverages - mean), 1)).sum()

    split_indices = [*(np.flatnonzero(np.diff(sorted_coverage)) + 1), len(sorted_coverage)]
    best_split = min(
        split_indices,
        key=lambda split_index: (
            compute_code_length(sorted_coverage[:split_index]) + compute_code_length(sorted_coverage[split_index:])
        ),
    )
    return level.select_units(coverage[subspace_ids] >= sorted_coverage[best_split - 1])
