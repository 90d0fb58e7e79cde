"""The installed code's scorer and search result for a result, which may be of another scoring version."""

from typing import NamedTuple

import numpy as np

from ..execution.executor import Executor
from ..pipeline.fitted_state import FittedState
from ..pipeline.fitting import fit_scorers
from ..pipeline.refitting import Refit, calibrate_score_map, refit_state
from ..pipeline.scored_table import ScoredTable
from ..pipeline.scoring import BlockScorer, ScoreMap


class InstalledScorer(NamedTuple):
    """A scorer with its state, and the map from its scores to the result's scale if they differ."""

    state: FittedState
    scorer: BlockScorer
    score_map: ScoreMap | None


def prepare_scorer(scored: ScoredTable, executor: Executor) -> InstalledScorer:
    """Fit the scorer on first use. For another scoring version, also search again and recalibrate."""
    if scored.fitted_state.is_outdated:
        refit = _prepare_refit(scored, executor)
        stored_scores = np.asarray(scored.row_scores[scored.fitted_state.sample.positions])
        score_map = calibrate_score_map(refit, stored_scores, scored.threshold, scored.has_custom_threshold)
        return InstalledScorer(refit.state, refit.scorer, score_map)
    cache = scored.scorer_cache
    if cache.scorer is None:
        cache.scorer = fit_scorers(scored.fitted_state, executor).scorer
    return InstalledScorer(scored.fitted_state, cache.scorer, None)


def get_installed_state(scored: ScoredTable, executor: Executor) -> FittedState:
    """Return the fitted state with the installed method's search result."""
    return _prepare_refit(scored, executor).state if scored.fitted_state.is_outdated else scored.fitted_state


def _prepare_refit(scored: ScoredTable, executor: Executor) -> Refit:
    cache = scored.scorer_cache
    if cache.refit is None:
        cache.refit = refit_state(scored.fitted_state, len(scored.row_scores), executor)
    return cache.refit
