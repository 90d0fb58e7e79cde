"""Entropy and total correlation of subspaces on an equal-width grid, computed in tasks."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...execution.executor import split_into_batches
from ...kernels.search.entropy import MISSING_BIN, compute_entropies
from ..base import SearchContext
from .binning import compute_bin_indices, fit_unit_scaling


class SubspaceEntropies(NamedTuple):
    """One entry per subspace, in bits; NaN where no row is complete."""

    entropy: np.ndarray
    total_correlation: np.ndarray
    null_total_correlation: np.ndarray  # the total correlation after shuffling each column independently


@dataclass(frozen=True)
class GridEntropy:
    """Computes the entropies of candidate subspaces on a grid of `bin_count` bins per column."""

    context: SearchContext
    bin_count: int

    @cached_property
    def _binned_tables(self) -> np.ndarray:
        return self.context.executor.broadcast(
            _bin_and_shuffle, self.context.shared_points, self.bin_count, self.context.seed
        )

    def __call__(self, stage: str, candidates: np.ndarray) -> SubspaceEntropies:
        batch_slices = split_into_batches(len(candidates), len(self.context.points) * (2 + candidates.shape[1]) * 2e-9)
        tasks = [(self._binned_tables, self.bin_count, candidates[batch_slice]) for batch_slice in batch_slices]
        batch_results = self.context.executor.stream(
            stage, _compute_batch_entropies, tasks, [len(task[2]) for task in tasks]
        )
        return SubspaceEntropies(*np.concatenate(list(batch_results)).T)


def _bin_and_shuffle(points: np.ndarray, bin_count: int, seed: int) -> np.ndarray:
    bin_indices = compute_bin_indices(fit_unit_scaling(points)(points), bin_count)
    shuffled_indices = bin_indices.copy()
    rng = np.random.default_rng(seed)
    for column in shuffled_indices:
        column[column != MISSING_BIN] = rng.permutation(column[column != MISSING_BIN])
    return np.array([bin_indices, shuffled_indices])


def _compute_batch_entropies(binned_tables: np.ndarray, bin_count: int, subspaces: np.ndarray) -> np.ndarray:
    cell_sizes = np.arange(binned_tables.shape[2] + 1)
    entropy_terms = cell_sizes * np.log2(np.maximum(cell_sizes, 1))
    cell_counts = np.zeros(len(cell_sizes) * bin_count, np.uint32)
    entropies = np.empty((2, len(subspaces), 2))
    for bin_indices, table_entropies in zip(binned_tables, entropies, strict=True):
        compute_entropies(
            bin_indices, bin_count, np.ascontiguousarray(subspaces), entropy_terms, cell_counts, table_entropies
        )
    return np.column_stack([entropies[0], entropies[1, :, 1]])
