"""One model in many subspaces, combined into one score per row."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Literal, NamedTuple, Protocol

import numpy as np

from ..execution.executor import Executor, split_into_batches
from ..execution.slices import split_evenly
from ..execution.tasks import raise_if_cancelled
from .base import Model
from .projection import Projection, Subspace, compute_moments

type Combine = Literal["mean", "peak"]

_MAX_CACHE_BYTES = 150e6  # larger sets of fitted models are refitted for each block of rows
_MIN_PARALLEL_SUBSPACES = 4  # fewer cannot occupy the workers, so each one's rows are split instead


class RowScores(NamedTuple):
    """For each row, its score (NaN if it has none) and the index of its best subspace (-1 if it has none)."""

    scores: np.ndarray
    best: np.ndarray


class Scorer(Protocol):
    """Scores scaled rows, which may contain NaN, against a reference."""

    def fit(self, executor: Executor) -> RowScores:
        """Compute the state that `score` needs, and return the reference rows' scores."""

    def score(self, points: np.ndarray) -> RowScores:
        """Score rows that are not in the reference. This runs on workers, after `fit`."""


class _ScoreAccumulator(NamedTuple):
    """Each row's scores, aggregated over some subspaces."""

    centred_sums: np.ndarray  # of its scores minus their subspaces' means
    subspace_counts: np.ndarray
    max_z_scores: np.ndarray
    best_indices: np.ndarray


class _BatchSummary(NamedTuple):
    """The score moments of some subspaces, and their aggregated scores."""

    means: np.ndarray
    deviations: np.ndarray
    accumulator: _ScoreAccumulator


def _accumulate_scores(
    scores: np.ndarray, means: np.ndarray, deviations: np.ndarray, first_subspace_index: int
) -> _ScoreAccumulator:
    valid_mask, centred_scores = ~np.isnan(scores), scores - means
    z_scores = np.where(valid_mask, centred_scores / deviations, -np.inf)
    return _ScoreAccumulator(
        np.where(valid_mask, centred_scores, 0).sum(axis=0),
        valid_mask.sum(axis=0),
        z_scores.max(axis=0),
        first_subspace_index + z_scores.argmax(axis=0),
    )


def _merge_accumulators(left: _ScoreAccumulator, right: _ScoreAccumulator) -> _ScoreAccumulator:
    return _ScoreAccumulator(
        left.centred_sums + right.centred_sums,
        left.subspace_counts + right.subspace_counts,
        np.maximum(left.max_z_scores, right.max_z_scores),
        np.where(right.max_z_scores > left.max_z_scores, right.best_indices, left.best_indices),
    )


def compute_subspace_scores(
    reference: np.ndarray, subspaces: list[Subspace], model: Model, seed: int, impute_mask: np.ndarray | bool
) -> np.ndarray:
    """Compute the reference rows' scores, as subspaces by rows. `impute_mask` is as in `Projection`."""
    incomplete_columns = set(np.flatnonzero(np.isnan(reference).any(axis=0) | (len(reference) < 2)).tolist())
    if not incomplete_columns:
        return model.score_subspaces(reference, subspaces, seed)
    scores, fit_model = np.empty((len(subspaces), len(reference))), partial(model.fit, seed=seed)
    complete_indices = []
    for subspace_index, subspace in enumerate(subspaces):
        if incomplete_columns.isdisjoint(subspace):
            complete_indices.append(subspace_index)
        else:
            scores[subspace_index] = Projection(reference, subspace, fit_model, impute_mask).scores
    if complete_indices:
        complete_subspaces = [subspaces[subspace_index] for subspace_index in complete_indices]
        scores[complete_indices] = model.score_subspaces(reference, complete_subspaces, seed)
    return scores


def _summarize_scores(scores: np.ndarray, first_subspace_index: int) -> _BatchSummary:
    means, deviations = compute_moments(scores)
    return _BatchSummary(means, deviations, _accumulate_scores(scores, means, deviations, first_subspace_index))


def _fit_batch(
    reference: np.ndarray,
    subspaces: list[Subspace],
    model: Model,
    seed: int,
    impute_mask: np.ndarray | bool,
    first_subspace_index: int,
) -> _BatchSummary:
    scores = compute_subspace_scores(reference, subspaces, model, seed, impute_mask)
    return _summarize_scores(scores, first_subspace_index)


@dataclass
class Ensemble:
    """Scores a row in the subspaces where it is complete, or with imputed values if there are none."""

    reference: np.ndarray
    subspaces: list[Subspace]
    model: Model
    combine: Combine
    seed: int
    _projection_cache: dict[Subspace, Projection] = field(default_factory=dict, init=False, repr=False)

    def fit(self, executor: Executor) -> RowScores:
        batch_means, batch_deviations = [], []

        def iterate_accumulators() -> Iterator[_ScoreAccumulator]:
            for summary in self._fit_batches(executor):
                batch_means.append(summary.means)
                batch_deviations.append(summary.deviations)
                yield summary.accumulator

        accumulator = reduce(_merge_accumulators, iterate_accumulators())
        self._means, self._deviations = np.concatenate(batch_means), np.concatenate(batch_deviations)
        return self._combine_scores(accumulator)

    def score(self, points: np.ndarray) -> RowScores:
        impute_mask = self._compute_impute_mask(points)
        accumulators = (
            _accumulate_scores(
                self._get_projection(subspace).score(points, impute_mask)[None],
                self._means[subspace_index],
                self._deviations[subspace_index],
                subspace_index,
            )
            for subspace_index, subspace in enumerate(self.subspaces)
        )
        return self._combine_scores(reduce(_merge_accumulators, accumulators))

    def compute_min_threshold(self) -> float:
        """Return a combined score below which a row is within the model's inlier range in every subspace.

        A threshold from quantiles collapses onto the typical score if most scores are tied, as for evenly spaced
        values. This lower bound prevents that. It requires `fit`, and is -inf if the model has no inlier range.
        """
        inlier_ranges = [self.model.compute_inlier_range(len(subspace)) for subspace in self.subspaces]
        if None in inlier_ranges:
            return -np.inf
        interior_scores, boundary_scores = np.array(inlier_ranges).T
        if self.combine == "mean":
            return float(interior_scores.mean() + (boundary_scores - interior_scores).min() / len(self.subspaces))
        boundary_z_scores = (boundary_scores - self._means[:, 0]) / self._deviations[:, 0]
        varying_mask = np.isfinite(self._deviations[:, 0])
        return float(boundary_z_scores[varying_mask].min()) if varying_mask.any() else -np.inf

    def _fit_batches(self, executor: Executor) -> Iterable[_BatchSummary]:
        impute_mask, subspace_count = self._compute_impute_mask(self.reference), len(self.subspaces)
        if subspace_count < _MIN_PARALLEL_SUBSPACES:
            fit_model = partial(self.model.fit_in_parts, executor=executor, seed=self.seed)
            projections = (Projection(self.reference, subspace, fit_model, impute_mask) for subspace in self.subspaces)
            return [_summarize_scores(np.array([projection.scores for projection in projections]), 0)]
        mean_subspace_size = sum(map(len, self.subspaces)) // subspace_count
        batch_slices = split_into_batches(
            subspace_count, self.model.estimate_cost(len(self.reference), mean_subspace_size)
        )
        if len(batch_slices) in (3, 5, 7):  # of a few tasks, an odd one would leave a core idle
            batch_slices = split_evenly(subspace_count, min(len(batch_slices) + 1, subspace_count))
        shared_reference = executor.broadcast(np.asarray, self.reference)
        tasks = [
            (shared_reference, self.subspaces[batch_slice], self.model, self.seed, impute_mask, batch_slice.start)
            for batch_slice in batch_slices
        ]
        task_sizes = [batch_slice.stop - batch_slice.start for batch_slice in batch_slices]
        return executor.stream("scoring subspaces", _fit_batch, tasks, task_sizes)

    def _get_projection(self, subspace: Subspace) -> Projection:
        raise_if_cancelled()
        projection = self._projection_cache.get(subspace)
        if projection is None:
            projection = Projection(self.reference, subspace, partial(self.model.fit, seed=self.seed))
            bytes_per_row = sum(16 * subspace_size + 40 for subspace_size in map(len, self.subspaces))
            if len(self.reference) * bytes_per_row < _MAX_CACHE_BYTES:
                self._projection_cache[subspace] = projection
        return projection

    def _compute_impute_mask(self, points: np.ndarray) -> np.ndarray | bool:
        """Select the rows that have a missing value in every subspace."""
        missing_mask = np.isnan(points)
        if not missing_mask.any():
            return False
        return reduce(np.logical_and, (missing_mask[:, subspace].any(axis=1) for subspace in self.subspaces))

    def _combine_scores(self, accumulator: _ScoreAccumulator) -> RowScores:
        # A plain mean would depend on which subspaces a row is missing from, so the centred scores are averaged.
        mean_scores = self._means.mean() + accumulator.centred_sums / np.maximum(accumulator.subspace_counts, 1)
        scored_mask = accumulator.subspace_counts > 0
        scores = np.where(scored_mask, mean_scores if self.combine == "mean" else accumulator.max_z_scores, np.nan)
        return RowScores(scores, np.where(scored_mask, accumulator.best_indices, -1).astype(np.int32))
