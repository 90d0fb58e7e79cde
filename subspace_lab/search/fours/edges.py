"""Find the column pairs with the highest normalised Corr without computing every pair exactly."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ..measures.corr import ColumnBlocks, RankedColumns
from .cosines import CosineExpansion, estimate_corr, expand_in_cosines

_OVERSAMPLING_FACTOR = 1.25  # pairs computed exactly per requested pair
_EXACT_ROW_BUDGET = 20_000_000  # rows times pairs that are always computed exactly: about 0.25 s


class Edges(NamedTuple):
    """Pairs of column indices, by descending weight."""

    pairs: np.ndarray
    weights: np.ndarray
    is_significant: bool  # False if no pair passed the significance test; these are then the strongest pairs
    weight_bound: float  # upper bound on the weight of any pair that was only estimated


class _CandidatePairs(NamedTuple):
    pairs: np.ndarray
    priority: np.ndarray  # the estimate, plus 1 if the pair may pass the significance test
    upper_bounds: np.ndarray
    weight_bound: float  # the highest upper bound among the discarded pairs

    def select_pairs(self, kept_indices: np.ndarray) -> _CandidatePairs:
        weight_bound = np.delete(self.upper_bounds, kept_indices).max(initial=self.weight_bound)
        return _CandidatePairs(
            self.pairs[kept_indices], self.priority[kept_indices], self.upper_bounds[kept_indices], float(weight_bound)
        )

    def select_top(self, pair_count: int) -> _CandidatePairs:
        if pair_count >= len(self.pairs):
            return self
        return self.select_pairs(np.argpartition(-self.priority, pair_count)[:pair_count])


@dataclass(frozen=True)
class EdgeSearch:
    """Estimates every pair, and computes the promising ones exactly."""

    blocks: ColumnBlocks
    term_count: int
    significance_level: float  # family-wise error rate over all pairs; 1 disables the test

    def find_strongest(self, pair_count: int, exact: bool = False) -> Edges:
        """Return up to `pair_count` edges. With `exact`, compute every pair that its bound does not exclude."""
        min_exact_count = max(_EXACT_ROW_BUDGET // self.blocks.row_count, 1)
        oversampled_count = int(_OVERSAMPLING_FACTOR * pair_count)
        candidates = self._collect_candidates(max(oversampled_count, min_exact_count), 0.0)
        promising_count = int(np.count_nonzero(candidates.priority >= 1))
        candidates = candidates.select_top(max(min(oversampled_count, promising_count), min_exact_count))
        edges = self._select_edges(candidates, pair_count)
        min_weight = edges.weights[-1] if edges.is_significant and len(edges.pairs) == pair_count else 0.0
        if exact and edges.weight_bound > min_weight:
            edges = self._select_edges(self._collect_candidates(self.blocks.column_count**2, min_weight), pair_count)
        return edges

    @cached_property
    def _critical_value(self) -> float:
        """The Bonferroni-corrected critical value of `rows * (weight - null weight) + 1`.

        Under independence, the tail of that statistic is no heavier than chi-square with one degree of freedom.
        """
        pair_count = self.blocks.column_count * (self.blocks.column_count - 1) / 2
        if self.significance_level == 1:
            return -np.inf
        return NormalDist().inv_cdf(self.significance_level / pair_count / 2) ** 2

    @cached_property
    def _expansions(self) -> list[CosineExpansion]:
        tasks = [(block, self.term_count) for block in self.blocks.shared_blocks]
        return list(self.blocks.executor.stream("ranking attributes", expand_in_cosines, tasks))

    def _collect_candidates(self, pair_count: int, min_weight: float) -> _CandidatePairs:
        candidate_batches: list[_CandidatePairs] = []
        for batch in self._screen_blocks(pair_count, min_weight):
            candidate_batches.append(batch)
            if sum(len(pending.pairs) for pending in candidate_batches) > 4 * pair_count:
                candidate_batches = [_concatenate_candidates(candidate_batches).select_top(pair_count)]
        return _concatenate_candidates(candidate_batches).select_top(pair_count)

    def _screen_blocks(self, pair_count: int, min_weight: float) -> Iterator[_CandidatePairs]:
        shared_blocks = self.blocks.shared_blocks
        expansions = self._expansions
        block_width = self.blocks.block_width
        tasks = [
            (
                shared_blocks[i],
                expansions[i],
                shared_blocks[j],
                expansions[j],
                (i * block_width, j * block_width),
                self._critical_value,
                pair_count,
                min_weight,
            )
            for i, j in combinations_with_replacement(range(len(shared_blocks)), 2)
        ]
        return self.blocks.executor.stream("estimating pairs", _screen_block_pair, tasks)

    def _select_edges(self, candidates: _CandidatePairs, pair_count: int) -> Edges:
        exact_corr = self.blocks.compute_exact_corr("computing the best pairs", candidates.pairs)
        weights = exact_corr.normalise(exact_corr.corr)
        significant_mask = (
            exact_corr.row_counts * (weights - exact_corr.normalise(exact_corr.null_corr)) + 1 > self._critical_value
        )
        weight_order = np.lexsort((*candidates.pairs.T[::-1], -weights))
        if significant_mask.any():
            kept_indices = weight_order[significant_mask[weight_order]][:pair_count]
        else:
            kept_indices = weight_order[: min(pair_count, self.blocks.column_count // 2)]
        return Edges(
            candidates.pairs[kept_indices], weights[kept_indices], bool(significant_mask.any()), candidates.weight_bound
        )


def _concatenate_candidates(candidate_batches: list[_CandidatePairs]) -> _CandidatePairs:
    pairs, priority, upper_bounds, weight_bounds = zip(*candidate_batches, strict=True)
    return _CandidatePairs(
        np.concatenate(pairs), np.concatenate(priority), np.concatenate(upper_bounds), max(weight_bounds)
    )


def _screen_block_pair(
    first_block: RankedColumns,
    first_expansion: CosineExpansion,
    second_block: RankedColumns,
    second_expansion: CosineExpansion,
    column_offsets: tuple[int, int],
    critical_value: float,
    pair_count: int,
    min_weight: float,
) -> _CandidatePairs:
    if column_offsets[0] == column_offsets[1]:
        second_block = first_block  # identity lets the estimate compute the features once
    weights, upper_bounds, row_counts = estimate_corr(first_block, first_expansion, second_block, second_expansion)
    pairs = np.indices(weights.shape).reshape(2, -1).T + column_offsets
    priority = weights + (row_counts * weights > critical_value / 2)
    upper_triangle = pairs[:, 0] < pairs[:, 1]
    candidates = _CandidatePairs(
        pairs[upper_triangle], priority.ravel()[upper_triangle], upper_bounds.ravel()[upper_triangle], 0.0
    )
    return candidates.select_pairs(np.flatnonzero(candidates.upper_bounds >= min_weight)).select_top(pair_count)
