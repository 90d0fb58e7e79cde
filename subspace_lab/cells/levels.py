"""How surprising each level of a category is by itself, and which rare levels look like misspellings."""

from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from ..calibration.config import CONFIG

_MIN_SIMILARITY = 0.8  # difflib's ratio; one swapped pair of letters in a word of five reaches it
_MIN_COUNT_RATIO = 20  # the correct spelling is at least this many times as frequent


@dataclass(frozen=True)
class LevelModel:
    """Arrays by level, with one more entry that stands for any level beyond the fitted ones."""

    counts: np.ndarray
    surprisals: np.ndarray
    frequent_levels: np.ndarray  # the most frequent first
    corrections: np.ndarray  # the frequent level that a misspelled one stands for, or -1

    @classmethod
    def fit(cls, codes: np.ndarray, names: tuple[str, ...]) -> LevelModel:
        config = CONFIG.cells
        counts = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(names) + 1)
        # The fraction of the other rows whose level is at most as frequent: many rare levels make each one ordinary.
        ascending = np.sort(counts)
        as_rare_counts = np.cumsum(ascending)[np.searchsorted(ascending, np.maximum(counts, 1), "right") - 1]
        other_counts = as_rare_counts - (counts > 0) + config.unseen_level_count
        surprisals = np.maximum(np.log(max(int(counts.sum()), 1) / other_counts), 0)
        by_frequency = np.argsort(-counts, kind="stable")[: config.max_level_count]
        frequent_levels = by_frequency[counts[by_frequency] >= config.min_level_row_count]
        corrections = np.full(len(counts), -1)
        for level in np.flatnonzero(counts[:-1] * _MIN_COUNT_RATIO <= counts.max()):
            corrections[level] = find_correction(names[level], counts[level], names, counts)
        surprisals[corrections >= 0] += config.misspelling_surprisal
        return cls(counts, surprisals.astype(np.float32), frequent_levels, corrections)

    def get_indices(self, codes: np.ndarray) -> np.ndarray:
        """Get indices into this model's arrays. A missing value gets the last."""
        return np.fmin(codes, len(self.counts) - 1).astype(int)


def find_correction(name: str, count: int, names: tuple[str, ...], counts: np.ndarray) -> int:
    """Find the far more frequent level that is spelled nearly alike, or -1. Codes such as A12 and A13 are distinct."""
    if count >= max(CONFIG.cells.min_level_row_count, 0.002 * counts.sum()):
        return -1
    spelling, digits = name.casefold().strip(), _extract_digits(name)
    levels = {
        names[level].casefold().strip(): level
        for level in np.flatnonzero(counts[: len(names)] >= _MIN_COUNT_RATIO * max(count, 1))
        if _extract_digits(names[level]) == digits
    }
    matches = get_close_matches(spelling, levels, 1, _MIN_SIMILARITY)
    return int(levels[matches[0]]) if matches else -1


def _extract_digits(name: str) -> str:
    return "".join(filter(str.isdigit, name))
