"""The score above which rows are flagged. It is always finite, so that an infinite score is flagged."""

import math
import sys

import numpy as np

from ..errors import InputError
from .fitted_state import FittedState
from .scoring import BlockScorer
from .sink import Sink

_MAX_FALSE_ALARM_COUNT = 20  # by default, however long the table is


def select_valid_scores(sample_scores: np.ndarray) -> np.ndarray:
    """Drop NaN, and raise an InputError if no score remains."""
    valid_scores = sample_scores[~np.isnan(sample_scores)]
    if len(valid_scores) == 0:
        raise InputError("No two rows have values in the same columns, so none can be scored; fill the gaps.")
    return valid_scores


def clip_infinite_scores(scores: np.ndarray) -> np.ndarray:
    """Replace infinities by the extreme finite scores."""
    finite_scores = scores[np.isfinite(scores)]
    if len(finite_scores) == 0:
        return np.zeros_like(scores)
    return scores.clip(finite_scores.min(), finite_scores.max())


def resolve_false_alarm_rate(state: FittedState, row_count: int, false_alarm_rate: float | None) -> float:
    """By default, the rate falls with the length of the table."""
    return false_alarm_rate or min(state.method.max_false_alarm_rate, _MAX_FALSE_ALARM_COUNT / row_count)


def compute_method_threshold(
    state: FittedState,
    scorer: BlockScorer,
    sample_scores: np.ndarray,
    row_count: int,
    false_alarm_rate: float | None = None,
) -> float:
    """Apply the method's threshold rule to a uniform sample of scores without NaN."""
    false_alarm_rate = resolve_false_alarm_rate(state, row_count, false_alarm_rate)
    threshold = state.method.compute_threshold(clip_infinite_scores(sample_scores), state.model, false_alarm_rate)
    return max(threshold, min(group_scorer.compute_min_threshold() for group_scorer in scorer.group_scorers))


def compute_exact_quantile(sink: Sink, probability: float, sample_scores: np.ndarray) -> float:
    """Compute a quantile of all scores, receiving only those near the estimate from `sample_scores`."""
    sample_size = len(sample_scores)
    margin = (6 * math.sqrt(probability * (1 - probability) * sample_size) + 20) / sample_size
    sorted_sample = np.sort(sample_scores)
    while True:
        lower_bound, upper_bound = -np.inf, np.inf
        if probability > margin:
            lower_bound = sorted_sample[math.floor((probability - margin) * (sample_size - 1))]
        if probability + margin < 1:
            upper_bound = sorted_sample[math.ceil((probability + margin) * (sample_size - 1))]
        windows = sink.map_scores("choosing the threshold", _select_window, lower_bound, upper_bound)
        valid_counts, below_counts, window_parts = zip(*windows, strict=True)
        valid_count, below_count = sum(valid_counts), sum(below_counts)
        window_scores, rank = np.concatenate(window_parts), probability * (valid_count - 1)
        window_ranks = [math.floor(rank) - below_count, math.ceil(rank) - below_count]
        if window_ranks[0] >= 0 and window_ranks[1] < len(window_scores):
            adjacent_scores = np.partition(window_scores, window_ranks)[window_ranks]
            if np.isfinite(adjacent_scores).all():
                return float(np.quantile(adjacent_scores, rank % 1))
            # Interpolating with an infinity is undefined.
            highest_finite_score = np.max(sample_scores, where=np.isfinite(sample_scores), initial=0)
            return float(np.nan_to_num(adjacent_scores[0], posinf=highest_finite_score, neginf=-sys.float_info.max))
        margin *= 4


def _select_window(scores: np.ndarray, lower_bound: float, upper_bound: float) -> tuple[int, int, np.ndarray]:
    """Return the number of valid scores, the number below `lower_bound`, and the scores within the bounds."""
    valid_count, below_count = np.count_nonzero(~np.isnan(scores)), np.count_nonzero(scores < lower_bound)
    return int(valid_count), int(below_count), scores[(scores >= lower_bound) & (scores <= upper_bound)]
