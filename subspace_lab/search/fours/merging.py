"""Merge cliques that are fragments of one group of columns, by minimum description length."""

from heapq import heappop, heappush

import numpy as np

from ...models.ensemble import Subspace


def merge_cliques(cliques: list[Subspace], neighbour_sets: list[int]) -> tuple[list[Subspace], np.ndarray]:
    """Return the merged groups, and the index of each clique's group.

    Two sets are merged, largest saving first, if encoding their union and then each set within it takes fewer bits
    than encoding each among all columns. They must share more than half of the smaller set, and at least half of the
    union's pairs must be edges, so that neither one common column nor a chain of cliques joins two groups.
    """
    forest = _MergeForest(cliques, len(neighbour_sets))
    merge_heap: list[tuple[float, int, int]] = []

    def push_best_merge(set_index: int) -> None:
        saved_bits, partner_index = forest.find_best_partner(set_index)
        if saved_bits > 0:
            heappush(merge_heap, (-saved_bits, set_index, partner_index))

    for set_index, clique in enumerate(cliques):
        if len(clique) > 2:
            push_best_merge(set_index)
    while merge_heap:
        _, set_index, partner_index = heappop(merge_heap)
        if not forest.active_mask[set_index]:
            continue
        if not forest.active_mask[partner_index]:
            push_best_merge(set_index)
            continue
        union = tuple(sorted({*forest.column_sets[set_index], *forest.column_sets[partner_index]}))
        union_bitset = sum(1 << column_index for column_index in union)
        degree_sum = sum((neighbour_sets[column_index] & union_bitset).bit_count() for column_index in union)
        if 2 * degree_sum >= len(union) * (len(union) - 1):
            push_best_merge(forest.add_union(union))

    root_indices = forest.parent_indices[: len(forest.column_sets)]
    while (root_indices != root_indices[root_indices]).any():
        root_indices = root_indices[root_indices]
    group_roots, group_indices = np.unique(root_indices[: len(cliques)], return_inverse=True)
    return [forest.column_sets[set_index] for set_index in group_roots], group_indices


class _MergeForest:
    """The cliques and the unions that have absorbed them, with an inverted index by column."""

    def __init__(self, cliques: list[Subspace], column_count: int) -> None:
        self.column_sets = list(cliques)
        self.parent_indices = np.arange(2 * len(cliques))
        self.active_mask = self.parent_indices < len(cliques)
        self._sizes = np.array([len(clique) for clique in cliques] * 2)
        self._column_count = column_count
        self._log_factorial = np.concatenate([[0], np.cumsum(np.log2(np.arange(1, column_count + 2)))])
        sets_by_column: list[list[int]] = [[] for _ in range(column_count)]
        for set_index, clique in enumerate(cliques):
            for column_index in clique:
                sets_by_column[column_index].append(set_index)
        self._sets_by_column = [np.array(set_indices, np.int64) for set_indices in sets_by_column]

    def find_best_partner(self, set_index: int) -> tuple[float, int]:
        """Return the most bits that a merge with another set saves, and the index of that set."""
        set_size = self._sizes[set_index]
        other_indices, overlap_sizes = self._find_overlaps(self.column_sets[set_index])
        eligible_mask = (other_indices != set_index) & (
            2 * overlap_sizes > np.minimum(set_size, self._sizes[other_indices])
        )
        if not eligible_mask.any():
            return 0.0, set_index
        other_indices, other_sizes = other_indices[eligible_mask], self._sizes[other_indices[eligible_mask]]
        union_sizes = set_size + other_sizes - overlap_sizes[eligible_mask]
        column_count = self._column_count
        separate_bits = self._compute_code_length(set_size, column_count) + self._compute_code_length(
            other_sizes, column_count
        )
        saved_bits = separate_bits - self._compute_code_length(union_sizes, column_count)
        saved_bits -= self._compute_code_length(set_size, union_sizes)
        saved_bits -= self._compute_code_length(other_sizes, union_sizes)
        return float(saved_bits.max()), int(other_indices[saved_bits.argmax()])

    def add_union(self, union: Subspace) -> int:
        """Add a set, which absorbs all its subsets, and return its index."""
        set_index = len(self.column_sets)
        other_indices, overlap_sizes = self._find_overlaps(union)
        absorbed_indices = other_indices[overlap_sizes == self._sizes[other_indices]]
        self.active_mask[absorbed_indices] = False
        self.parent_indices[absorbed_indices] = set_index
        self.active_mask[set_index] = True
        self._sizes[set_index] = len(union)
        self.column_sets.append(union)
        for column_index in union:
            set_indices = self._sets_by_column[column_index]
            self._sets_by_column[column_index] = np.append(set_indices[self.active_mask[set_indices]], set_index)
        return set_index

    def _find_overlaps(self, column_set: Subspace) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of the active sets that share two or more of these columns, and the overlap sizes."""
        overlap_sizes = np.bincount(np.concatenate([self._sets_by_column[column_index] for column_index in column_set]))
        other_indices = np.flatnonzero((overlap_sizes > 1) & self.active_mask[: len(overlap_sizes)])
        return other_indices, overlap_sizes[other_indices]

    def _compute_code_length(self, set_size: np.ndarray, universe_size: np.ndarray | int) -> np.ndarray:
        """Return the bits that encode a set's size and then its members: log2(n + 1) + log2 C(n, set_size)."""
        return (
            self._log_factorial[universe_size + 1]
            - self._log_factorial[set_size]
            - self._log_factorial[universe_size - set_size]
        )
