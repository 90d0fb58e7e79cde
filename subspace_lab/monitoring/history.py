"""A bounded memory of the latest rows, in which a repeated row is recognised."""

from dataclasses import dataclass, field

import numpy as np

from ..kernels.cells.hashing import hash_rows
from .config import MONITORING_CONFIG


@dataclass
class RowHistory:
    """A ring buffer of the rows' hashes, times and scores."""

    hashes: np.ndarray = field(default_factory=lambda: np.zeros(MONITORING_CONFIG.remembered_row_count, np.uint64))
    records: np.ndarray = field(default_factory=lambda: np.zeros((2, MONITORING_CONFIG.remembered_row_count)))
    row_count: int = 0
    forgotten_time: float = -np.inf  # the latest time of a row that has been overwritten

    def find_repeats(self, hashes: np.ndarray, is_candidate: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the candidates that equal an earlier row, that row's index in the batch or -1, and its score."""
        known_count = min(self.row_count, len(self.hashes))
        all_hashes = np.concatenate([self.hashes[:known_count], hashes])
        candidates = np.flatnonzero(is_candidate)
        matches = np.flatnonzero(np.isin(all_hashes, hashes[candidates]))
        distinct_hashes, first_matches = np.unique(all_hashes[matches], return_index=True)
        originals = matches[first_matches[np.searchsorted(distinct_hashes, hashes[candidates])]]
        is_repeat = originals < known_count + candidates
        originals = originals[is_repeat]
        all_scores = np.concatenate([self.records[1, :known_count], scores])
        return candidates[is_repeat], np.maximum(originals - known_count, -1), all_scores[originals]

    def add_rows(self, hashes: np.ndarray, times: np.ndarray, scores: np.ndarray) -> None:
        capacity = len(self.hashes)
        for start in range(0, len(hashes), capacity):
            rows = slice(start, start + capacity)
            row_numbers = self.row_count + np.arange(len(hashes[rows]))
            slots = row_numbers % capacity
            overwritten_times = self.records[0, slots[row_numbers >= capacity]]
            self.forgotten_time = float(np.fmax.reduce(overwritten_times, initial=self.forgotten_time))
            self.hashes[slots], self.records[:, slots] = hashes[rows], (times[rows], scores[rows])
            self.row_count += len(slots)


def compute_row_hashes(values: np.ndarray, times: np.ndarray, series_indices: np.ndarray) -> np.ndarray:
    hashes = np.empty(len(values), np.uint64)
    hash_rows(np.require(np.column_stack([times, series_indices, values]), np.float64, ["C", "W"]), hashes)
    return hashes
