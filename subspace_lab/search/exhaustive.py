"""Exhaustive search of all subspaces up to a size: the baseline for the heuristic searches."""

from dataclasses import dataclass, field
from hashlib import sha256
from itertools import combinations
from math import comb
from typing import ClassVar

import numpy as np

from ..data.scaling import Scaling
from ..errors import InputError
from ..execution.executor import Executor
from ..models.base import Model
from ..models.ensemble import Combine, Ensemble, RowScores, Scorer
from ..parameters import parameter
from .base import Method, SearchContext, SearchResult

_MAX_SUBSPACE_COUNT = 2_000_000  # the result stores every subspace


@dataclass(frozen=True)
class Exhaustive(Method):
    """Each row's highest z-score over all subspaces of up to `max_size` attributes.

    No subspace is missed, but their number grows combinatorially, so the method suits narrow tables. A search of more
    than two million subspaces, or one estimated to exceed `max_hours`, raises an `InputError` before it starts.

    References
    ----------
    F. Keller, E. Müller, A. Wixler and K. Böhm, "Flexible and Adaptive Subspace Search for Outlier Analysis",
    CIKM 2013.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> result = sl.detect(sl.planted(200, 5), sl.Exhaustive(max_size=2))
    >>> max(len(subspace) for subspace in result.subspaces["attributes"])
    2
    """

    search_rows: ClassVar[int] = Method.reference_rows  # the same sample, so the search also fits the scorer
    combine: ClassVar[Combine] = "peak"

    max_size: int = parameter(3, "The most attributes in a subspace.", low=1, high=100)
    max_hours: float = parameter(
        1.0, "A search estimated to take longer than this on one core is refused.", low=0, exclusive=True
    )

    def validate_table_size(self, row_count: int, column_count: int, model: Model) -> None:
        counts_by_size = {
            subspace_size: comb(column_count, subspace_size)
            for subspace_size in range(1, min(self.max_size, column_count) + 1)
        }
        subspace_count = sum(counts_by_size.values())
        description = (
            f"Exhaustive would score {subspace_count:,} subspaces "
            f"of up to {self.max_size} of {column_count:,} attributes"
        )
        if subspace_count > _MAX_SUBSPACE_COUNT:
            raise InputError(
                f"{description}, and takes at most {_MAX_SUBSPACE_COUNT:,}. "
                "Lower max_size, select fewer columns, or use Auto."
            )
        reference_count = max(min(row_count, self.reference_rows), 1)
        sample_seconds = sum(
            count * model.estimate_cost(reference_count, size) for size, count in counts_by_size.items()
        )
        estimated_hours = sample_seconds * row_count / reference_count / 3600
        if estimated_hours > self.max_hours:
            raise InputError(
                f"{description}, about {estimated_hours:.2g} hours on one core. "
                "Lower max_size, select fewer columns or rows, or raise max_hours."
            )

    def search(self, context: SearchContext) -> SearchResult:
        column_count = len(context.columns)
        subspaces = [
            subspace
            for subspace_size in range(1, self.max_size + 1)
            for subspace in combinations(range(column_count), subspace_size)
        ]
        ensemble = _MemoizedEnsemble(context.points, subspaces, context.model, self.combine, context.seed)
        peak_scores, best_indices = ensemble.fit(context.executor)
        quality = np.full(len(subspaces), np.nan)
        np.fmax.at(quality, best_indices[best_indices >= 0], peak_scores[best_indices >= 0])
        # Subspaces in which no row peaks have NaN quality and sort last. They are kept for scoring new rows.
        quality_order = np.argsort(-quality, kind="stable")
        reported_count = int(np.count_nonzero(~np.isnan(quality)))
        context.announce(subspaces, quality)
        details = ensemble.export_state(RowScores(peak_scores, best_indices), quality_order)
        sorted_subspaces = [subspaces[index] for index in quality_order.tolist()]
        return SearchResult(sorted_subspaces, quality[quality_order], reported_count, details)

    def create_scorer(
        self, reference: np.ndarray, search_result: SearchResult, model: Model, seed: int, scaling: Scaling
    ) -> Scorer:
        return _MemoizedEnsemble(reference, search_result.subspaces, model, self.combine, seed, search_result.details)


@dataclass
class _MemoizedEnsemble(Ensemble):
    """An ensemble that reuses the fit of the search if its reference rows are the search sample."""

    saved_state: dict[str, np.ndarray] = field(default_factory=dict)

    def fit(self, executor: Executor) -> RowScores:
        if not self.saved_state or not np.array_equal(self.saved_state["digest"], self._hash_reference()):
            return super().fit(executor)
        self._means = self.saved_state["means"]
        self._deviations = self.saved_state["deviations"]
        return RowScores(self.saved_state["peak"], self.saved_state["best"])

    def export_state(self, reference_scores: RowScores, quality_order: np.ndarray) -> dict[str, np.ndarray]:
        """Return the fitted state as arrays, with the subspaces permuted by `quality_order`."""
        best_indices = np.where(
            reference_scores.best >= 0, np.argsort(quality_order)[reference_scores.best], -1
        ).astype(np.int32)
        moments = {"means": self._means[quality_order], "deviations": self._deviations[quality_order]}
        return {"digest": self._hash_reference(), "peak": reference_scores.scores, "best": best_indices} | moments

    def _hash_reference(self) -> np.ndarray:
        return np.frombuffer(sha256(self.reference.tobytes()).digest(), np.int32)
