"""Scoring one block of rows against the fitted reference. This code runs on workers."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..data.missing_values import count_sentinels, mask_missing_values
from ..execution.tasks import raise_if_cancelled
from ..models.duplicates import DeduplicatingScorer
from ..models.ensemble import RowScores
from ..search.base import ScalingScorer
from .constants import Constants
from .reference_groups import iterate_group_rows

_SKIP_ROW = -1


class ScoreMap(NamedTuple):
    """An increasing affine map of scores that takes `source_threshold` to `target_threshold`."""

    source_threshold: float
    target_threshold: float
    slope: float

    def apply(self, scores: np.ndarray) -> np.ndarray:
        return self.target_threshold + self.slope * (scores - self.source_threshold)


class ValueCounts(NamedTuple):
    """Counts by attribute, and for `changes` by constant."""

    sentinels: np.ndarray
    infinities: np.ndarray
    changes: np.ndarray


@dataclass(frozen=True)
class GroupScorer:
    """The scorer of one reference group, with the standardisation of its output."""

    scorer: DeduplicatingScorer
    score_centre: float
    score_spread: float

    def score_rows(self, values: np.ndarray) -> RowScores:
        raw_scores, best_subspaces = self.scorer.score(values)
        return RowScores((raw_scores - self.score_centre) / self.score_spread, best_subspaces)

    def compute_min_threshold(self) -> float:
        """Return the lower bound of a threshold from a false alarm rate, on the standardised scale."""
        scorer = self.scorer.scorer
        raw_threshold = scorer.compute_min_threshold() if isinstance(scorer, ScalingScorer) else -np.inf
        return (raw_threshold - self.score_centre) / self.score_spread


@dataclass(frozen=True)
class BlockScorer:
    """What workers need to score rows. Its tasks return tuples of arrays, which a checkpoint can store."""

    sentinels: np.ndarray
    group_scorers: list[GroupScorer]

    def score_fitted_block(
        self,
        values: np.ndarray,
        group_ids: np.ndarray | None,
        reference_index_of_group: np.ndarray,
        batch_size: int,
        reference_offsets: np.ndarray,
        reference_scores: RowScores,
    ) -> RowScores:
        """Score rows whose missing values are masked.

        Reference rows keep their `reference_scores`, for which they were not their own neighbours.
        """
        reference_indices = _assign_reference_groups(group_ids, reference_index_of_group, len(values))
        reference_indices[reference_offsets] = _SKIP_ROW
        row_scores = self._score_rows(values, reference_indices, batch_size)
        row_scores.scores[reference_offsets], row_scores.best[reference_offsets] = reference_scores
        return row_scores

    def score_new_block(
        self,
        values: np.ndarray,
        group_ids: np.ndarray | None,
        reference_index_of_group: np.ndarray,
        batch_size: int,
        constants: Constants,
        changed_constant_score: float,
        score_map: ScoreMap | None,
    ) -> tuple[RowScores, ValueCounts]:
        """Return the scores, and the counts for the result's notes.

        The columns of `values` are the attributes, followed by the `constants`.
        """
        attribute_values, constant_values = np.hsplit(values, [self.sentinels.shape[1]])
        reference_indices = _assign_reference_groups(group_ids, reference_index_of_group, len(values))
        masked_values = mask_missing_values(attribute_values, self.sentinels)
        scores, best_subspaces = self._score_rows(masked_values, reference_indices, batch_size)
        if score_map is not None:
            scores = score_map.apply(scores)
        change_mask = constants.find_changes(constant_values)
        raise_mask = change_mask.any(axis=1) & (np.isnan(scores) | (scores < changed_constant_score))
        scores[raise_mask], best_subspaces[raise_mask] = changed_constant_score, -1
        counts = ValueCounts(
            count_sentinels(attribute_values, self.sentinels),
            np.isinf(attribute_values).sum(axis=0),
            change_mask.sum(axis=0),
        )
        return RowScores(scores, best_subspaces), counts

    def _score_rows(self, values: np.ndarray, reference_indices: np.ndarray, batch_size: int) -> RowScores:
        scores, best_subspaces = np.full(len(values), np.nan), np.full(len(values), -1, np.int32)
        for reference_index, row_indices in iterate_group_rows(reference_indices):
            if reference_index == _SKIP_ROW:
                continue
            group_scorer = self.group_scorers[reference_index]
            for batch_indices in np.array_split(row_indices, math.ceil(len(row_indices) / batch_size)):
                raise_if_cancelled()
                scores[batch_indices], best_subspaces[batch_indices] = group_scorer.score_rows(values[batch_indices])
        return RowScores(scores, best_subspaces)


def _assign_reference_groups(
    group_ids: np.ndarray | None, reference_index_of_group: np.ndarray, row_count: int
) -> np.ndarray:
    return reference_index_of_group[np.zeros(row_count, np.int64) if group_ids is None else group_ids]
