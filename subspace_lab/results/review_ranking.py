"""Ranks the unreviewed rows by Gaussian process regression on the verdicts, with the run's ranking as the prior mean.

The order is a function of the result and its reviews alone, so undoing a review or loading the result restores it.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..pipeline.rows import Rows
from .diagnoser import mark_subspaces
from .patterns import find_pattern_ids
from .ranked_table import RankedTable
from .review_features import compute_distances, encode_rows, whiten_features
from .reviews import Reviews, get_reviews
from .series_cells import build_overlay


@dataclass(frozen=True)
class RankingConfig:
    """The regression's target is 0 for "ok". The weights are those of the covariance's terms."""

    candidate_count: int = 5000  # of the top rows, and again of the sampled rows
    min_candidate_count: int = 1000
    candidate_cell_count: int = 500_000  # wide tables get fewer candidates
    max_feedback_count: int = 100  # for each verdict
    top_prior: float = 0.6  # the prior mean of the first row; that of the last is 0
    flag_prior: float = 0.15  # added for a flagged row, so that a dismissal does not bury the other flags
    outlier_target: float = 1.5  # well above any prior mean, so that confirming even the first row raises similar ones
    rank_scale: float = 20  # the prior mean falls with log(1 + rank / rank_scale)
    value_weight: float = 2 / 3
    whitened_weight: float = 1 / 3  # rows that deviate from the correlations in the same way
    pattern_weight: float = 0.6  # the highest flagged rows, by their pattern
    subspace_weight: float = 0.1  # flagged rows that stand out in the same attributes
    rank_weight: float = 0.3  # lets the verdicts strengthen or weaken the prior
    halving_count: int = 5  # dismissals without any confirmation, for each halving of the unflagged candidates
    min_thinned_count: int = 100
    noise_variance: float = 0.05
    exploration_weight: float = 0.3  # on the posterior standard deviation, as a fraction of the prior one


CONFIG = RankingConfig()


def rank_unreviewed_rows(result: RankedTable, count: int) -> np.ndarray:
    """Return the positions of the `count` unreviewed rows that are most likely to be confirmed."""
    reviews = get_reviews(result)
    reviewed_positions, feedback = reviews.rows.positions, _select_feedback(result, reviews)
    positions = np.empty(0, np.int64)
    if count and len(feedback.is_outlier):
        candidates = _select_candidates(result, reviewed_positions)
        priorities = _compute_priorities(result, candidates, feedback)
        is_deferred = _defer_rows(result, candidates.positions, reviews)
        positions = candidates.positions[np.lexsort([-priorities, is_deferred])]
    if len(positions) < count:
        plain_positions = result.rank_rows(count + len(reviewed_positions))
        is_listed = np.isin(plain_positions, np.concatenate([reviewed_positions, positions]))
        positions = np.concatenate([positions, plain_positions[~is_listed]])
    return positions[:count]


def _select_feedback(result: RankedTable, reviews: Reviews) -> Reviews:
    """Select the reviews to learn from. Of many with one verdict, take the latest and an even spread of the others."""
    has_score = ~np.isnan(np.asarray(result.row_scores[reviews.rows.positions]))
    is_usable = has_score & ~reviews.is_corrected & ~np.isnan(reviews.rows.values).all(axis=1)
    selected_indices, half_count = [], CONFIG.max_feedback_count // 2
    for is_outlier in (False, True):
        review_indices = np.flatnonzero(is_usable & (reviews.is_outlier == is_outlier))
        if len(review_indices) > CONFIG.max_feedback_count:
            spread_indices = np.linspace(0, len(review_indices) - half_count - 1, half_count).astype(int)
            review_indices = np.concatenate([review_indices[spread_indices], review_indices[-half_count:]])
        selected_indices.append(review_indices)
    return reviews.take(np.concatenate(selected_indices))


def _select_candidates(result: RankedTable, reviewed_positions: np.ndarray) -> Rows:
    """Read the highest unreviewed rows and a sample of the others, highest score first."""
    affordable_count = CONFIG.candidate_cell_count // len(result.columns)
    candidate_count = int(np.clip(affordable_count, CONFIG.min_candidate_count, CONFIG.candidate_count))
    top_positions = result.rank_rows(candidate_count + len(reviewed_positions))
    if result.table is None:
        top_positions = top_positions[result.held_rows.find_indices(top_positions) >= 0]
    sample = result.fitted_state.sample
    other_indices = np.flatnonzero(~np.isin(sample.positions, top_positions))
    positions = np.concatenate([top_positions, sample.positions[sample.limit(other_indices, candidate_count)]])
    positions = positions[~np.isin(positions, reviewed_positions)]
    scores = np.asarray(result.row_scores[positions])
    return result.read_rows(positions[np.argsort(-scores, kind="stable")[: np.count_nonzero(~np.isnan(scores))]])


def _defer_rows(result: RankedTable, positions: np.ndarray, reviews: Reviews) -> np.ndarray:
    """Until a row is confirmed, keep only a shrinking random fraction of the unflagged rows, and defer the others.

    The regression prefers isolated rows. Thinning exhausts those sooner, while a cluster of outliers keeps members.
    """
    if reviews.is_outlier.any():
        return np.zeros(len(positions), bool)
    exponent = len(reviews.is_outlier) // CONFIG.halving_count
    kept_fraction = max(0.5**exponent, CONFIG.min_thinned_count / max(len(positions), 1))
    is_kept = pd.util.hash_array(positions) / 2.0**64 < kept_fraction
    return ~is_kept & (np.asarray(result.row_scores[positions]) <= result.threshold)


def _compute_priorities(result: RankedTable, candidates: Rows, feedback: Reviews) -> np.ndarray:
    """Compute each candidate's upper confidence bound."""
    rows, feedback_count = feedback.rows.concatenate(candidates), len(feedback.is_outlier)
    scores = np.asarray(result.row_scores[rows.positions])
    ranks = np.searchsorted(np.sort(-scores), -scores)
    prominences = (1 - np.log1p(ranks / CONFIG.rank_scale) / np.log1p(len(ranks) / CONFIG.rank_scale)).astype(
        np.float32
    )
    prior_means = CONFIG.top_prior * prominences + np.float32(CONFIG.flag_prior) * (scores > result.threshold)
    covariances, prior_variances = _compute_covariances(result, rows, scores, prominences, feedback_count)

    gram_matrix = covariances[:feedback_count].astype(float) + CONFIG.noise_variance * np.eye(feedback_count)
    inverse_factor = np.linalg.inv(np.linalg.cholesky(gram_matrix))
    projections = covariances @ inverse_factor.T.astype(np.float32)
    coefficients = inverse_factor @ (CONFIG.outlier_target * feedback.is_outlier - prior_means[:feedback_count])
    means = prior_means + projections @ coefficients.astype(np.float32)
    variances = prior_variances - np.einsum("ij,ij->i", projections, projections)
    return (means + CONFIG.exploration_weight * np.sqrt(variances.clip(0) / prior_variances))[feedback_count:]


def _compute_covariances(
    result: RankedTable, rows: Rows, scores: np.ndarray, prominences: np.ndarray, feedback_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the covariances of all rows with the first `feedback_count`, and each row's variance."""
    centred_prominences = prominences - 0.5
    covariances = np.outer(CONFIG.rank_weight * centred_prominences, centred_prominences[:feedback_count])
    variances = CONFIG.rank_weight * np.square(centred_prominences) + CONFIG.value_weight + CONFIG.whitened_weight

    features = encode_rows(result, rows)
    for weight, view in ((CONFIG.value_weight, features), (CONFIG.whitened_weight, whiten_features(features))):
        exponents = compute_distances(view, feedback_count)
        np.subtract(np.float32(np.log(weight)), exponents, out=exponents)
        covariances += np.exp(exponents, out=exponents)

    # The best subspace of an unflagged row is arbitrary.
    flagged_indices = np.flatnonzero(scores > result.threshold)
    memberships = _mark_attributes(result, rows.positions[flagged_indices]).astype(np.float32)
    memberships /= np.maximum(np.linalg.norm(memberships, axis=1, keepdims=True), 1)
    is_feedback = flagged_indices < feedback_count
    cosines = memberships @ memberships[is_feedback].T
    covariances[np.ix_(flagged_indices, flagged_indices[is_feedback])] += CONFIG.subspace_weight * np.square(cosines)
    variances[flagged_indices] += CONFIG.subspace_weight

    pattern_ids = find_pattern_ids(result, rows.positions)
    member_indices = np.flatnonzero(pattern_ids >= 0)
    covariances[member_indices] += CONFIG.pattern_weight * (
        pattern_ids[member_indices, None] == pattern_ids[:feedback_count]
    )
    variances[member_indices] += CONFIG.pattern_weight
    return covariances, variances


def _mark_attributes(result: RankedTable, positions: np.ndarray) -> np.ndarray:
    """Mark each row's best subspace, or the sensors of its episodes. A full diagnosis would take too long."""
    is_member = mark_subspaces(result, np.asarray(result.row_best[positions]))
    if result.stream_evidence is not None:
        alarms = result.stream_evidence.alarms.select_rows(positions)
        is_member[alarms.positions] = False
        is_member[alarms.positions, alarms.columns] = True
    if result.episodes is None:
        return is_member
    is_in_episode = build_overlay(result, positions, with_cells=False).kinds > 0
    return np.where(is_in_episode.any(axis=1, keepdims=True), is_in_episode, is_member)
