"""Searching and fitting again from the stored rows of a result with another scoring version.

The stored scores, flags and threshold never change. New scores are mapped onto the stored scale, so that the
recalibrated threshold lands on the stored one and `scores > result.threshold` gives the right flags.
"""

from dataclasses import dataclass

import numpy as np

from ..execution.executor import Executor
from .fitted_state import FittedState
from .fitting import fit_scorers, search_subspaces
from .scoring import BlockScorer, ScoreMap
from .thresholds import clip_infinite_scores, compute_method_threshold, select_valid_scores

_BATCH_SIZE = 50_000


@dataclass(frozen=True)
class Refit:
    """The installed method's search and scorer for a stored sample."""

    state: FittedState
    scorer: BlockScorer
    sample_scores: np.ndarray
    row_count: int


def refit_state(stored_state: FittedState, row_count: int, executor: Executor) -> Refit:
    """Repeat the search and the fit, and score the stored sample."""
    state = search_subspaces(stored_state, executor, row_count)
    fit, sample = fit_scorers(state, executor), state.sample
    row_scores = fit.scorer.score_fitted_block(
        sample.values,
        sample.groups,
        state.reference_index_of_group,
        _BATCH_SIZE,
        fit.sample_indices,
        fit.reference_scores,
    )
    return Refit(state, fit.scorer, row_scores.scores, row_count)


def calibrate_score_map(
    refit: Refit, stored_sample_scores: np.ndarray, stored_threshold: float, has_custom_threshold: bool
) -> ScoreMap | None:
    """Map the refitted threshold and median to the stored ones. A custom threshold keeps its flagged fraction."""
    if not np.isfinite(stored_threshold):
        return None  # it flags all rows or none, on any scale
    stored_scores = np.sort(clip_infinite_scores(select_valid_scores(stored_sample_scores)))
    new_scores = np.sort(clip_infinite_scores(select_valid_scores(refit.sample_scores)))
    spread_ratio = float(np.ptp(stored_scores) / np.ptp(new_scores)) if np.ptp(new_scores) else 0
    spread_ratio = spread_ratio or 1
    if has_custom_threshold:
        nearest_stored_score = np.clip(stored_threshold, stored_scores[0], stored_scores[-1])
        probability = np.interp(nearest_stored_score, stored_scores, np.linspace(0, 1, len(stored_scores)))
        extrapolation = (stored_threshold - nearest_stored_score) / spread_ratio
        new_threshold = float(np.quantile(new_scores, probability) + extrapolation)
    else:
        new_threshold = compute_method_threshold(refit.state, refit.scorer, new_scores, refit.row_count)
    stored_margin, new_margin = stored_threshold - np.median(stored_scores), new_threshold - np.median(new_scores)
    slope = float(stored_margin / new_margin) if stored_margin > 0 and new_margin > 0 else spread_ratio
    return ScoreMap(new_threshold, stored_threshold, slope)


def format_refit_note(state: FittedState) -> str:
    return (
        f"This result was saved with scoring version {state.scoring_version} of {type(state.method).__name__}, and "
        f"version {state.method.scoring_version} is installed. Its scores and flags are the stored ones. For new rows "
        "and explanations, the method is fitted again to the stored rows and its threshold is recalibrated; "
        "new scores are mapped onto the stored scale."
    )
