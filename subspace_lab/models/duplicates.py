"""Gives equal rows equal scores."""

from dataclasses import dataclass

import numpy as np

from ..execution.executor import Executor
from ..kernels.cells.hashing import hash_rows
from .ensemble import RowScores, Scorer


@dataclass
class DeduplicatingScorer:
    """A reference row is not its own neighbour, but a copy of it would find it. So copies take that row's score."""

    scorer: Scorer
    reference: np.ndarray

    def fit(self, executor: Executor) -> RowScores:
        own_scores = self.scorer.fit(executor)
        self._hashes, first_rows, hash_indices = np.unique(
            _hash(self.reference), return_index=True, return_inverse=True
        )
        self._scores = RowScores(*(part[first_rows] for part in own_scores))
        return RowScores(*(part[hash_indices] for part in self._scores))

    def score(self, values: np.ndarray) -> RowScores:
        hashes = _hash(values)
        hash_indices = np.minimum(np.searchsorted(self._hashes, hashes), len(self._hashes) - 1)
        is_new = self._hashes[hash_indices] != hashes
        if is_new.all():
            return self.scorer.score(values)
        row_scores = RowScores(*(part[hash_indices] for part in self._scores))
        if is_new.any():
            row_scores.scores[is_new], row_scores.best[is_new] = self.scorer.score(values[is_new])
        return row_scores


def _hash(values: np.ndarray) -> np.ndarray:
    hashes = np.empty(len(values), np.uint64)
    hash_rows(np.require(values, np.float64, ["C", "W"]), hashes)
    return hashes
