"""The dependence of all pairs of columns, reduced block by block so that memory grows linearly with the width."""

from typing import NamedTuple

import numpy as np


class PairBlock(NamedTuple):
    """A reduction of the z-scores of all columns (targets) given each of a few columns (sources)."""

    source_columns: np.ndarray
    best_targets: np.ndarray  # for each source
    best_target_z: np.ndarray
    best_sources: np.ndarray  # for each target
    best_source_z: np.ndarray
    packed_significance: np.ndarray  # one bit for each (source, target)


def reduce_pair_block(source_columns: np.ndarray, z_scores: np.ndarray, critical_z: float) -> PairBlock:
    """Reduce `z_scores` by (source, target), which is modified."""
    z_scores[np.arange(len(source_columns)), source_columns] = -np.inf
    return PairBlock(
        source_columns,
        z_scores.argmax(axis=1),
        z_scores.max(axis=1),
        source_columns[z_scores.argmax(axis=0)],
        z_scores.max(axis=0),
        np.packbits(z_scores > critical_z, axis=1),
    )


class PairSummary:
    """Each column's best partner. A pair's z-score is the higher of its two directions."""

    def __init__(self, column_count: int, keep_adjacency: bool) -> None:
        self.best_partners = np.zeros(column_count, int)
        self.best_z = np.full(column_count, -np.inf, np.float32)
        self.adjacency = np.zeros((column_count, column_count), bool) if keep_adjacency else None

    def add_block(self, block: PairBlock) -> None:
        column_count = len(self.best_z)
        self._update_partners(block.source_columns, block.best_targets, block.best_target_z)
        self._update_partners(np.arange(column_count), block.best_sources, block.best_source_z)
        if self.adjacency is not None:
            is_significant = np.unpackbits(block.packed_significance, axis=1, count=column_count).view(bool)
            self.adjacency[block.source_columns] |= is_significant
            self.adjacency[:, block.source_columns] |= is_significant.T

    def _update_partners(self, columns: np.ndarray, partners: np.ndarray, z_scores: np.ndarray) -> None:
        """The lower index wins a tie, so that the result does not depend on the blocks."""
        best_z = self.best_z[columns]
        is_better = (z_scores > best_z) | ((z_scores == best_z) & (partners < self.best_partners[columns]))
        self.best_partners[columns[is_better]] = partners[is_better]
        self.best_z[columns[is_better]] = z_scores[is_better]
