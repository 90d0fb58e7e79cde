"""The OUTRES method."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import ClassVar

import numpy as np

from ..data.scaling import Scaling
from ..errors import InputError
from ..execution.executor import Executor, split_into_batches
from ..execution.tasks import raise_if_cancelled
from ..kernels.search.outres import evaluate_subspace
from ..kernels.search.tiles import PADDING_VALUE, SortedColumns, sort_columns
from ..models.base import Model
from ..models.ensemble import RowScores, Scorer, Subspace
from ..parameters import parameter
from .base import Method, SearchContext, SearchResult
from .measures.binning import fit_unit_scaling

MAX_SUBSPACE_COUNT = 100_000
MAX_EVALUATION_COUNT = 10**10  # rows times subspaces
_DEFAULT_SUBSPACE_BUDGET = 2000  # the default max_size is the largest that needs no more subspaces


@dataclass(frozen=True)
class Outres(Method):
    """Each row's lack of density, summed over the subspaces in which its surroundings are not uniform.

    OUTRES selects subspaces for each row: one is relevant if a Kolmogorov-Smirnov test rejects uniformity in the row's
    neighbourhood. It scores rows by its own kernel density estimate and ignores `model`. More than 100,000 subspaces
    raise an `InputError`.

    References
    ----------
    E. Müller, M. Schiffer and T. Seidl, "Statistical Selection of Relevant Subspace Projections for Outlier Ranking",
    ICDE 2011.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> result = sl.detect(sl.planted(200, 4), sl.Outres(max_size=2))
    >>> result.scores.shape
    (200,)
    """

    search_rows: ClassVar[int] = 2000
    reference_rows: ClassVar[int] = 2000

    eps: float = parameter(0.5, "A neighbourhood's radius in two attributes scaled to [0, 1].", low=0.001, high=2)
    max_size: int | None = parameter(
        None, "The most attributes in a subspace. By default 2 to 5, the more the narrower the table.", kind=int, low=1
    )

    def validate_table_size(self, row_count: int, column_count: int, model: Model) -> None:
        max_size = self._resolve_max_size(column_count)
        subspace_count = _count_subspaces(column_count, max_size)
        if subspace_count > MAX_SUBSPACE_COUNT or row_count * subspace_count > MAX_EVALUATION_COUNT:
            raise InputError(
                f"Outres takes at most {MAX_SUBSPACE_COUNT:,} subspaces and {MAX_EVALUATION_COUNT:.0e} rows times "
                f"subspaces, which {row_count:,} x {column_count:,} exceeds at max_size={max_size}. "
                "Lower max_size, or use Auto."
            )

    def search(self, context: SearchContext) -> SearchResult:
        column_count = context.points.shape[1]
        subspace_sizes = range(1, self._resolve_max_size(column_count) + 1)
        subspaces = sorted(
            subspace
            for subspace_size in subspace_sizes
            for subspace in combinations(range(column_count), subspace_size)
        )
        scorer = _OutresScorer(context.points, subspaces, self.eps)
        row_scores, subspace_totals = scorer.score_reference(context.executor, "trying subspaces")
        quality_order = np.argsort(-subspace_totals, kind="stable")
        notes = []
        if context.model != self.create_default_model():
            notes.append(f"Outres scores rows itself, without {context.model}.")
        sorted_subspaces = [subspaces[subspace_index] for subspace_index in quality_order]
        reported_count = int(np.count_nonzero(subspace_totals > 0))
        # The reference rows are usually the rows searched, whose scores then need not be computed again.
        details = {
            "row_digest": _compute_digest(context.points),
            "row_scores": row_scores.scores,
            "row_best": np.where(row_scores.best < 0, -1, np.argsort(quality_order)[row_scores.best]).astype(np.int32),
        }
        return SearchResult(sorted_subspaces, subspace_totals[quality_order], reported_count, details, tuple(notes))

    def create_scorer(
        self, reference: np.ndarray, search_result: SearchResult, model: Model, seed: int, scaling: Scaling
    ) -> Scorer:
        details, known_scores = search_result.details, None
        if np.array_equal(details.get("row_digest", ()), _compute_digest(reference)):
            known_scores = RowScores(details["row_scores"], details["row_best"])
        return _OutresScorer(reference, search_result.subspaces, self.eps, known_scores)

    def estimate_row_cost(self, reference_rows: int, search_result: SearchResult, model: Model) -> float:
        return len(search_result.subspaces) * _estimate_subspace_seconds(reference_rows) / reference_rows

    def _resolve_max_size(self, column_count: int) -> int:
        affordable_sizes = (
            subspace_size
            for subspace_size in (5, 4, 3)
            if _count_subspaces(column_count, subspace_size) <= _DEFAULT_SUBSPACE_BUDGET
        )
        return min(self.max_size or next(affordable_sizes, 2), column_count)


def _compute_digest(points: np.ndarray) -> np.ndarray:
    return np.array(bytearray(hashlib.sha256(points.tobytes()).digest()))


def _count_subspaces(column_count: int, max_size: int) -> int:
    return sum(math.comb(column_count, subspace_size) for subspace_size in range(1, max_size + 1))


def _estimate_subspace_seconds(row_count: int) -> float:
    return 3e-5 + 1e-10 * row_count**2


class _OutresScorer:
    """Scores rows by a depth-first traversal of `subspaces`, which must include every prefix of each."""

    def __init__(
        self, reference: np.ndarray, subspaces: list[Subspace], eps: float, known_scores: RowScores | None = None
    ) -> None:
        self._known_scores = known_scores
        self._scaling, self._eps = fit_unit_scaling(reference), eps
        self._reference = self._scale_points(reference)
        self._traversal = sorted((subspace, subspace_index) for subspace_index, subspace in enumerate(subspaces))

    def fit(self, executor: Executor) -> RowScores:
        return self._known_scores or self.score_reference(executor, "scoring subspaces")[0]

    def score_reference(self, executor: Executor, stage: str) -> tuple[RowScores, np.ndarray]:
        """Return the scores of the reference rows, and each subspace's total contribution to them."""
        shared_reference = executor.broadcast(sort_columns, self._reference)
        batch_slices = split_into_batches(len(self._traversal), _estimate_subspace_seconds(len(self._reference)))
        tasks = [(shared_reference, None, self._traversal[batch_slice], self._eps) for batch_slice in batch_slices]
        return self._combine_batches(
            self._reference, executor.stream(stage, _traverse_subspaces, tasks, [len(task[2]) for task in tasks])
        )

    def score(self, points: np.ndarray) -> RowScores:
        new_table = sort_columns(self._scale_points(points))
        batch_result = _traverse_subspaces(sort_columns(self._reference), new_table, self._traversal, self._eps)
        return self._combine_batches(points, iter([batch_result]))[0]

    def _scale_points(self, points: np.ndarray) -> np.ndarray:
        return np.clip(self._scaling(points), -PADDING_VALUE / 2, PADDING_VALUE / 2).astype(np.float32, order="F")

    def _combine_batches(
        self, points: np.ndarray, batch_results: Iterator[tuple[np.ndarray, ...]]
    ) -> tuple[RowScores, np.ndarray]:
        scores = np.where(np.isnan(points).all(axis=1), np.nan, 0)
        peak_scores = np.zeros(len(points))
        best_indices = np.full(len(points), -1, np.int32)
        subspace_sums = []
        for batch_scores, batch_peaks, batch_indices, batch_sums in batch_results:
            scores += batch_scores
            best_indices = np.where(batch_peaks > peak_scores, batch_indices, best_indices)
            peak_scores = np.maximum(peak_scores, batch_peaks)
            subspace_sums.append(batch_sums)
        subspace_totals = np.empty(len(self._traversal))
        subspace_totals[[subspace_index for _, subspace_index in self._traversal]] = np.concatenate(subspace_sums)
        return RowScores(scores, best_indices), subspace_totals


def _traverse_subspaces(
    reference: SortedColumns, new_table: SortedColumns | None, traversal: list[tuple[Subspace, int]], eps: float
) -> tuple[np.ndarray, ...]:
    """Score `new_table`, or else the reference rows, in a contiguous part of the traversal.

    Returns each row's score, its largest term, the index of that term's subspace, and each subspace's sum of terms.
    """
    table, is_new = new_table or reference, new_table is not None
    row_count = table.values.shape[1]
    scores, peak_scores = np.zeros(row_count), np.zeros(row_count)
    best_indices = np.full(row_count, -1, np.int32)
    subspace_sums = np.zeros(len(traversal))
    # By prefix size: the rows for which that prefix of the current subspace is relevant.
    relevant_rows: dict[int, np.ndarray] = {0: np.arange(row_count, dtype=np.uint32)}

    def compute_penalties(subspace: Subspace, has_supersets: bool) -> tuple[np.ndarray, np.ndarray]:
        row_indices, penalties = relevant_rows[len(subspace) - 1], np.empty(0)
        if len(row_indices):
            row_indices, penalties = evaluate_subspace(
                reference, table, is_new, np.array(subspace), row_indices, float(eps), has_supersets
            )
        relevant_rows[len(subspace)] = row_indices
        return row_indices, penalties

    first_subspace = traversal[0][0]
    for prefix_size in range(1, len(first_subspace)):
        compute_penalties(first_subspace[:prefix_size], has_supersets=True)
    for step, (subspace, subspace_index) in enumerate(traversal):
        raise_if_cancelled()
        has_supersets = step + 1 < len(traversal) and len(traversal[step + 1][0]) > len(subspace)
        row_indices, penalties = compute_penalties(subspace, has_supersets)
        if len(row_indices) == 0:
            continue
        subspace_sums[step] = penalties.sum()
        scores[row_indices] += penalties
        is_higher = penalties > peak_scores[row_indices]
        peak_scores[row_indices[is_higher]] = penalties[is_higher]
        best_indices[row_indices[is_higher]] = subspace_index
    return scores, peak_scores, best_indices, subspace_sums
