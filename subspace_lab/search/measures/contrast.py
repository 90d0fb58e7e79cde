"""HiCS's contrast of subspaces, computed in tasks."""

from dataclasses import dataclass
from itertools import product

import numpy as np
lazy from scipy.special import stdtr

from ...execution.executor import split_into_batches
from ...kernels.search.contrast import compute_null_deviation, compute_slice_deviations
from ...kernels.search.ranks import ColumnRanks
from ..base import SearchContext


@dataclass(frozen=True)
class ContrastMeasure:
    """A quality measure for `run_apriori`: the mean deviation of random slices from the marginal distribution."""

    context: SearchContext
    iterations: int = 50
    alpha: float = 0.1
    test: str = "ks"

    def __call__(self, stage: str, candidates: np.ndarray) -> np.ndarray:
        """Return each candidate's contrast, or -inf where no slice held enough rows."""
        context = self.context
        candidate_count, subspace_size = candidates.shape
        seconds_per_draw = len(context.points) * (1 + subspace_size / 5) * (1e-10 if self.test == "ks" else 5e-9)
        candidate_slices = split_into_batches(candidate_count, seconds_per_draw * self.iterations)
        draw_ranges = [range(self.iterations)]
        if len(candidate_slices) == candidate_count:  # one candidate per task: split its draws over tasks too
            draw_slices = split_into_batches(self.iterations, seconds_per_draw)
            draw_ranges = [range(self.iterations)[draw_slice] for draw_slice in draw_slices]
        batches = list(product(candidate_slices, draw_ranges))
        points = context.shared_points if self.test == "welch" else None
        tasks = [
            (context.shared_ranks, points, candidates[candidate_slice], draw_range, self.alpha, context.seed)
            for candidate_slice, draw_range in batches
        ]
        # A candidate counts as progress with its last draw.
        progress_sizes = [
            candidate_slice.stop - candidate_slice.start if draw_range.stop == self.iterations else 0
            for candidate_slice, draw_range in batches
        ]
        deviation_sums = np.zeros(candidate_count)
        valid_counts = np.zeros(candidate_count)
        contrast = np.full(candidate_count, -np.inf)
        batch_results = context.executor.stream(stage, _sum_deviations, tasks, progress_sizes)
        for (candidate_slice, _), (batch_sums, batch_counts) in zip(batches, batch_results, strict=True):
            deviation_sums[candidate_slice] += batch_sums
            valid_counts[candidate_slice] += batch_counts
            np.divide(
                deviation_sums[candidate_slice],
                valid_counts[candidate_slice],
                out=contrast[candidate_slice],
                where=valid_counts[candidate_slice] > 0,
            )
            context.announce(candidates[candidate_slice], contrast[candidate_slice])
        return contrast


def _sum_deviations(
    ranks: ColumnRanks, points: np.ndarray | None, subspaces: np.ndarray, draw_range: range, alpha: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each subspace's sum of deviations and number of valid draws. Given `points`, use Welch's test."""
    if points is None:
        deviations, row_counts, _ = compute_slice_deviations(ranks, subspaces, draw_range, alpha, seed)
        # Missing values leave fewer rows, whose slices deviate more under independence. Subtract that bias.
        bias = compute_null_deviation(row_counts, alpha) - compute_null_deviation(ranks.order.shape[1], alpha)
        deviations = deviations - bias[:, None]
    else:
        deviations = np.array(
            [compute_welch_deviations(ranks, points, subspace, draw_range, alpha, seed) for subspace in subspaces]
        )
    return np.nansum(deviations, axis=1), np.count_nonzero(~np.isnan(deviations), axis=1)


def compute_welch_deviations(
    ranks: ColumnRanks, points: np.ndarray, subspace: np.ndarray, draw_range: range, alpha: float, seed: int
) -> np.ndarray:
    """Return, for each draw, one minus the two-sided p-value of Welch's test of the slice against all rows."""
    ks_statistics, (row_count,), (slices,) = compute_slice_deviations(
        ranks, subspace[None], draw_range, alpha, seed, keep_slices=True
    )
    values = points[:, subspace]
    complete_mask = ~np.isnan(values).any(axis=1, keepdims=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        values = np.where(complete_mask, values - np.where(complete_mask, values, 0).sum(axis=0) / row_count, 0)
        reference_indices = slices.max(axis=1).astype(int) - 1
        slice_sizes = np.count_nonzero(slices, axis=1)
        sums = ((slices > 0).astype(np.float64) @ np.hstack([values, values**2])).reshape(len(draw_range), 2, -1)
        slice_sums, slice_squares = sums[np.arange(len(draw_range)), :, reference_indices].T
        marginal_variance = (values**2).sum(axis=0)[reference_indices] / (row_count - 1) / row_count
        slice_variance = np.maximum(slice_squares - slice_sums**2 / slice_sizes, 0) / (slice_sizes - 1) / slice_sizes
        degrees_of_freedom = (marginal_variance + slice_variance) ** 2 / (
            marginal_variance**2 / (row_count - 1) + slice_variance**2 / (slice_sizes - 1)
        )
        t_statistic = np.abs(slice_sums / slice_sizes) / np.sqrt(marginal_variance + slice_variance)
        deviation = 1 - 2 * stdtr(degrees_of_freedom, -t_statistic)
    return np.where(np.isnan(ks_statistics[0]), np.nan, np.where(marginal_variance > 0, deviation, 0))
