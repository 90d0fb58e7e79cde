"""The RIS method."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ...execution.executor import split_into_batches
from ...kernels.search.boxes import count_core_neighbours
from ...kernels.search.ranks import rank_columns
from ...parameters import parameter
from ..base import SearchContext
from ..measures.binning import BOUNDARY_TOLERANCE, fit_unit_scaling
from .apriori import QualityMeasure
from .base import LevelwiseMethod


@dataclass(frozen=True)
class RIS(LevelwiseMethod):
    """The mean score over the subspaces in which rows have the most neighbours, against uniform data.

    A subspace's quality is the number of neighbours of its core rows (in DBSCAN's sense, under the maximum norm),
    divided by the number expected of uniform data. More than 1,000 attributes raise an `InputError`.

    References
    ----------
    K. Kailing, H.-P. Kriegel, P. Kröger and S. Wanka, "Ranking Interesting Subspaces for Clustering High Dimensional
    Data", PKDD 2003.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> result = sl.detect(sl.planted(300, 6), sl.RIS(eps=0.1, top=5))
    >>> len(result.subspaces)
    5
    """

    search_rows: ClassVar[int] = 5000
    max_column_count: ClassVar[int] = 1000
    prune: ClassVar[bool] = False  # any non-uniform column raises the quality, so only the largest sets would remain

    eps: float = parameter(
        0.1, "A neighbourhood's reach in each attribute, as a share of its range.", low=0, high=1, exclusive=True
    )
    min_points: int | None = parameter(
        None, "Rows in the neighbourhood of a core row, itself included. By default, ln(rows).", kind=int, low=2
    )

    def create_measure(self, context: SearchContext) -> QualityMeasure:
        executor, row_count = context.executor, len(context.points)
        rank_boxes = executor.broadcast(_compute_rank_boxes, context.shared_points, self.eps)
        min_points = self.min_points or max(round(np.log(row_count)), 2)

        def measure_density(stage: str, candidates: np.ndarray) -> np.ndarray:
            candidate_count, subspace_size = candidates.shape
            seconds_per_candidate = row_count * subspace_size * (1e-8 + row_count * 1e-11)
            batch_slices = split_into_batches(candidate_count, seconds_per_candidate)
            tasks = [(rank_boxes, candidates[batch_slice], min_points) for batch_slice in batch_slices]
            batch_results = executor.stream(stage, _count_batch_neighbours, tasks, [len(task[1]) for task in tasks])
            neighbour_counts, complete_counts = np.concatenate(list(batch_results)).T
            uniform_counts = complete_counts * (complete_counts - 1) * (2 * self.eps - self.eps**2) ** subspace_size
            return np.divide(
                neighbour_counts, uniform_counts, out=np.full(candidate_count, -np.inf), where=neighbour_counts > 0
            )

        return measure_density


def _compute_rank_boxes(points: np.ndarray, eps: float) -> np.ndarray:
    """Return the order, the ranks, and the start and width in ranks of each value's `eps` interval, stacked."""
    points = fit_unit_scaling(points)(points)
    ranks = rank_columns(points, 0)
    box_starts = np.zeros_like(ranks.rank)
    box_widths = np.zeros_like(ranks.rank)
    for column, row_order, valid_count, column_starts, column_widths in zip(
        points.T, ranks.order, ranks.valid_counts, box_starts, box_widths, strict=True
    ):
        sorted_rows = row_order[:valid_count]
        sorted_values = column[sorted_rows]
        starts = np.searchsorted(sorted_values, sorted_values - eps - BOUNDARY_TOLERANCE)
        stops = np.searchsorted(sorted_values, sorted_values + eps + BOUNDARY_TOLERANCE)
        column_starts[sorted_rows] = starts
        column_widths[sorted_rows] = stops - starts
    return np.array([ranks.order, ranks.rank, box_starts, box_widths])


def _count_batch_neighbours(rank_boxes: np.ndarray, subspaces: np.ndarray, min_points: int) -> np.ndarray:
    counts = np.empty((len(subspaces), 2))
    count_core_neighbours(*rank_boxes, np.ascontiguousarray(subspaces), min_points, counts)
    return counts
