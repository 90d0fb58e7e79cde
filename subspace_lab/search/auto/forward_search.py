"""Greedy forward selection of dependent columns, starting from every column."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import batched, combinations, groupby
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from ...calibration.config import CONFIG
from ...execution.executor import split_into_batches
from ...kernels.auto.dependence import compute_cosine_basis, compute_dependence, find_biased_parities
from ...kernels.compiler.simd import LANES
from ...kernels.search.ranks import ColumnRanks
from ...models.projection import Subspace
from ..base import SearchContext, rank_in_threads
from .pair_scan import PairBlock, PairSummary, reduce_pair_block

_CONFIG = CONFIG.search
_WORD_BITS = 64
_MIN_PARITY_SIZE = 3


class _RankedColumns(NamedTuple):
    row_order: np.ndarray
    cosine_basis: np.ndarray
    indicator_bits: np.ndarray  # by (word, indicator): each column's "upper half", then each one's "middle half"


class _Step(NamedTuple):
    subspace: Subspace
    is_significant: bool  # whether this step and all before it were


@dataclass
class ForwardSearch:
    """The search among `column_indices`, which are ascending. Private methods use indices into that array."""

    search: SearchContext
    column_indices: np.ndarray
    max_size: int

    def find_nested_subspaces(self) -> list[list[Subspace]]:
        """For each column that depends on others, return nested subspaces whose members each depend on the rest."""
        pairs, first_steps = self._pair_summary, {}
        for column in np.flatnonzero(pairs.best_z > self._critical_z - _CONFIG.seed_z_margin).tolist():
            first_steps[_add_column((column,), int(pairs.best_partners[column]))] = (
                pairs.best_z[column] > self._critical_z
            )
        if pairs.adjacency is not None:
            first_steps |= dict.fromkeys(self._find_parity_sets(pairs.adjacency), False)
        chains = [[_Step(*step)] for step in first_steps.items()]
        self._extend_chains(chains)
        confirmed = self._confirm_subspaces(
            {step.subspace for chain in chains for step in chain if not step.is_significant}
        )
        nested_subspaces = []
        for chain in chains:
            subspaces = [step.subspace for step in chain if step.is_significant or step.subspace in confirmed]
            if subspaces:
                nested_subspaces.append([tuple(self.column_indices[list(subspace)].tolist()) for subspace in subspaces])
        return nested_subspaces

    def select_closed_cliques(self, subspaces: set[Subspace]) -> set[Subspace]:
        """Select the subspaces that stopped growing before `max_size`, and in which every pair is dependent."""
        pairs_by_subspace = {
            subspace: list(combinations(np.searchsorted(self.column_indices, subspace).tolist(), 2))
            for subspace in subspaces
            if len(subspace) < self.max_size
        }
        pairs: list[Subspace] = sorted({pair for member_pairs in pairs_by_subspace.values() for pair in member_pairs})
        if (adjacency := self._pair_summary.adjacency) is not None:
            dependent_pairs = {pair for pair in pairs if adjacency[pair]}
        else:
            member_z = self._test_members(pairs)
            dependent_pairs = {pair for pair in pairs if member_z[pair].max() > self._critical_z}
        return {subspace for subspace, members in pairs_by_subspace.items() if dependent_pairs.issuperset(members)}

    @cached_property
    def _pair_summary(self) -> PairSummary:
        column_count = len(self.column_indices)
        # The parity search needs the adjacency matrix, and runs only on tables narrow enough for it to be small.
        summary = PairSummary(column_count, math.comb(column_count, _MIN_PARITY_SIZE) <= _CONFIG.max_parity_set_count)
        single_columns: list[Subspace] = [(column,) for column in range(column_count)]
        for block in self._run_stage("pairs of attributes", _scan_pairs, single_columns, self._critical_z):
            summary.add_block(block)
        return summary

    @cached_property
    def _ranked_columns(self) -> _RankedColumns:
        return self.search.executor.broadcast(
            _rank_columns, self.search.shared_points, self.search.shared_ranks, self.column_indices, self.search.seed
        )

    @cached_property
    def _critical_z(self) -> float:
        """The z-score of significance, with a Bonferroni correction for all tests of a stage."""
        test_count = _CONFIG.tests_per_pair * max(len(self.column_indices), _CONFIG.min_corrected_column_count) ** 2
        return -NormalDist().inv_cdf(_CONFIG.false_positive_rate / test_count)

    def _extend_chains(self, chains: list[list[_Step]]) -> None:
        """Append to each chain in place. Nearly significant steps are taken too, since a later one may confirm them."""
        for size in range(2, min(self.max_size, len(self.column_indices))):
            subspaces = sorted({chain[-1].subspace for chain in chains if len(chain[-1].subspace) == size})
            batches = self._run_stage(f"subspaces of {size + 1} attributes", _find_best_extensions, subspaces)
            extensions = dict(zip(subspaces, (extension for batch in batches for extension in batch), strict=True))
            for chain in chains:
                subspace, is_significant = chain[-1]
                column, z_score = extensions.get(subspace, (-1, -np.inf))
                if z_score > self._critical_z - _CONFIG.extension_z_margin:
                    chain.append(_Step(_add_column(subspace, column), is_significant and z_score > self._critical_z))

    def _confirm_subspaces(self, subspaces: set[Subspace]) -> set[Subspace]:
        """Select the subspaces in which every member depends significantly on the rest."""
        member_z = self._test_members(sorted(subspaces))
        return {subspace for subspace in subspaces if member_z[subspace].min() > self._critical_z}

    def _test_members(self, subspaces: list[Subspace]) -> dict[Subspace, np.ndarray]:
        """For each subspace, return the z-score of each member given the rest."""
        member_z: dict[Subspace, np.ndarray] = {}
        for _, group in groupby(sorted(subspaces, key=len), key=len):
            equally_sized = list(group)
            batches = self._run_stage("checking subspaces", _compute_member_dependence, equally_sized)
            member_z.update(zip(equally_sized, np.vstack(list(batches)), strict=True))
        return member_z

    def _find_parity_sets(self, adjacency: np.ndarray) -> Iterator[Subspace]:
        """Yield sets whose pairs look independent while the parity of their indicators does not, such as XOR."""
        column_count = len(adjacency)
        word_count = min(len(self.search.points), _CONFIG.parity_row_count) // _WORD_BITS
        for size in range(_MIN_PARITY_SIZE, min(self.max_size, column_count, _CONFIG.max_parity_size) + 1):
            if not word_count or math.comb(column_count, size) > _CONFIG.max_parity_set_count:
                return
            # The second indicator, "in the middle half", finds sums that wrap around.
            per_column = 2 if math.comb(2 * column_count, size) <= _CONFIG.max_parity_set_count else 1
            excluded_pairs = np.tile(adjacency | np.eye(column_count, dtype=bool), (per_column, per_column))
            indicator_count = len(excluded_pairs)
            set_count = math.comb(indicator_count, size)
            batches = split_into_batches(indicator_count, set_count * CONFIG.costs.parity_per_set / indicator_count)
            tasks = [(self._ranked_columns, excluded_pairs, size, batch) for batch in batches]
            null_deviation = math.sqrt(word_count * _WORD_BITS) / 2
            min_bias = -NormalDist().inv_cdf(_CONFIG.parity_false_positive_count / set_count) * null_deviation
            for biases, best_sets in self.search.executor.stream(
                f"parities of {size} attributes", _scan_parities, tasks
            ):
                yield from map(tuple, np.sort(best_sets[biases > min_bias] % column_count).tolist())

    def _run_stage[T](
        self, stage: str, function: Callable[..., T], subspaces: list[Subspace], *arguments: Any
    ) -> Iterator[T]:
        """Yield `function(ranked_columns, batch, *arguments)` for batches of equally sized subspaces."""
        column_count = len(self.column_indices)
        row_cost = CONFIG.costs.dependence_per_row + CONFIG.costs.dependence_per_cell * column_count
        slices = split_into_batches(len(subspaces), len(self.search.points) * row_cost) if subspaces else []
        max_batch_size = max(CONFIG.limits.block_cell_count // column_count, 1)
        batches = [
            np.array(batch) for part in slices for batch in batched(subspaces[part], max_batch_size, strict=False)
        ]
        tasks = [(self._ranked_columns, batch, *arguments) for batch in batches]
        return self.search.executor.stream(stage, function, tasks, list(map(len, batches)))


def _add_column(subspace: Subspace, column: int) -> Subspace:
    return tuple(sorted((*subspace, column)))


def _rank_columns(points: np.ndarray, ranks: ColumnRanks, column_indices: np.ndarray, seed: int) -> _RankedColumns:
    rng, ranks = np.random.default_rng(seed), ColumnRanks(*(part[column_indices] for part in ranks))
    if (ranks.valid_counts < len(points)).any():
        points = points[:, column_indices]
        for values, missing_mask in zip(points.T, np.isnan(points).T, strict=True):
            # Random imputation dilutes a dependency and creates none, even where columns miss the same rows.
            if 0 < missing_mask.sum() < len(missing_mask):
                values[missing_mask] = rng.choice(values[~missing_mask], missing_mask.sum())
        ranks = rank_in_threads(points, seed)
    word_count = min(len(points), _CONFIG.parity_row_count) // _WORD_BITS
    parity_rows = rng.permutation(len(points))[: word_count * _WORD_BITS]
    quartiles = 4 * ranks.rank[:, parity_rows].astype(int) // len(points)
    indicators = np.ascontiguousarray(np.vstack([quartiles >= 2, (quartiles == 1) | (quartiles == 2)]))
    indicator_bits = np.packbits(indicators, axis=1).view(np.uint64).T
    return _RankedColumns(ranks.order, compute_cosine_basis(ranks.rank), indicator_bits)


def _scan_pairs(ranked: _RankedColumns, single_columns: np.ndarray, critical_z: float) -> PairBlock:
    z_scores = compute_dependence(ranked.row_order, ranked.cosine_basis, single_columns)
    return reduce_pair_block(single_columns[:, 0], z_scores, critical_z)


def _find_best_extensions(ranked: _RankedColumns, subspaces: np.ndarray) -> list[tuple[int, float]]:
    """For each subspace, return the other column that depends on it most, and its z-score."""
    z_scores = compute_dependence(ranked.row_order, ranked.cosine_basis, subspaces)
    np.put_along_axis(z_scores, subspaces, -np.inf, axis=1)
    return list(zip(z_scores.argmax(axis=1).tolist(), z_scores.max(axis=1).tolist(), strict=True))


def _compute_member_dependence(ranked: _RankedColumns, subspaces: np.ndarray) -> np.ndarray:
    """Return z-scores by (subspace, member), each given the subspace's other members."""
    remainders = np.vstack([np.delete(subspaces, member, axis=1) for member in range(subspaces.shape[1])])
    tile_indices, lane_indices = np.divmod(subspaces.T.ravel(), LANES)
    z_scores = np.empty(len(remainders))
    for tile in np.unique(tile_indices):
        selected = np.flatnonzero(tile_indices == tile)
        tile_z = compute_dependence(ranked.row_order, ranked.cosine_basis[tile : tile + 1], remainders[selected])
        z_scores[selected] = tile_z[np.arange(len(selected)), lane_indices[selected]]
    return z_scores.reshape(-1, len(subspaces)).T


def _scan_parities(
    ranked: _RankedColumns, excluded_pairs: np.ndarray, size: int, batch: slice
) -> tuple[np.ndarray, np.ndarray]:
    """For each first indicator in `batch`, return the largest bias of a set that starts with it, and that set."""
    indicator_count = len(excluded_pairs)
    biases, best_sets = np.zeros(indicator_count, np.int64), np.zeros((indicator_count, size), np.int64)
    indicator_bits = np.ascontiguousarray(ranked.indicator_bits[:, :indicator_count])
    find_biased_parities(indicator_bits, excluded_pairs, batch.start, batch.stop, biases, best_sets)
    return biases[batch], best_sets[batch]
