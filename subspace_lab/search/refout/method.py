"""The RefOut method."""

from dataclasses import dataclass
from math import ceil, comb
from typing import ClassVar, NamedTuple

import numpy as np

from ...execution.executor import split_into_batches
from ...execution.tasks import raise_if_cancelled
from ...kernels.search.refout import (
    BEST_LOG_P,
    CANDIDATE_ID,
    MARGINAL_LOG_P,
    MEAN_DIFFERENCE,
    compute_column_statistics,
)
from ...models.base import Model
from ...models.ensemble import Combine, Subspace
from ...parameters import parameter
from ..base import Method, SearchContext, SearchResult
from .z_scores import RowSelector, compute_row_z_scores, compute_row_z_scores_in_tasks


class RefinedSubspace(NamedTuple):
    """The refined subspace of one row."""

    column_order: np.ndarray  # column indices, in the order of selection
    core_size: int  # the number of leading columns that form the best candidate
    evidence: float  # that candidate's -log10 p


@dataclass(frozen=True)
class RefOut(Method):
    """Each row's highest z-score over subspaces refined, row by row, from a pool of random ones.

    RefOut scores all rows in a pool of large random subspaces. For each high-scoring row, a beam search then finds the
    attributes whose presence in a subspace raises that row's score most significantly. `Result.trace` shows these
    steps for one row.

    References
    ----------
    F. Keller, E. Müller, A. Wixler and K. Böhm, "Flexible and Adaptive Subspace Search for Outlier Analysis",
    CIKM 2013.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> result = sl.detect(sl.planted(200, 8), sl.RefOut(pool=20, refined_size=2))
    >>> {len(subspace) for subspace in result.subspaces["attributes"]}
    {2}
    """

    # The refined subspaces grow in number with the rows, so the work grows with their square or cube.
    search_rows: ClassVar[int] = 5000
    reference_rows: ClassVar[int] = 5000
    combine: ClassVar[Combine] = "peak"

    pool: int = parameter(100, "Random subspaces in the pool (psize).", low=1, high=10_000)
    pool_share: float = parameter(
        0.75, "The share of the attributes in each pool member (d1).", low=0, high=1, exclusive=True
    )
    refined_share: float = parameter(
        0.3, "The share of the attributes in a refined subspace (d2).", low=0, high=1, exclusive=True
    )
    refined_size: int | None = parameter(None, "Attributes in a refined subspace, instead of a share.", kind=int, low=1)
    objects: float = parameter(0.2, "The share of the rows that get a refined subspace (opct).", low=0, high=1)
    beam: int = parameter(100, "Candidates kept of each size (beamSize).", low=1, high=2000)
    shrink: bool = parameter(False, "Cut each refined subspace where its row's z-score is highest.")

    def search(self, context: SearchContext) -> SearchResult:
        column_count = len(context.columns)
        pool = self._draw_pool(column_count, context.seed)
        z_scores = compute_row_z_scores_in_tasks(context, "scoring the pool", _list_pool_subspaces(pool))
        peak_scores = np.fmax.reduce(z_scores, axis=0)
        selected_count = max(ceil(round(self.objects * len(peak_scores), 6)), 1)
        selected_rows = np.argsort(-peak_scores, kind="stable")[:selected_count]

        column_masks = []
        evidence: dict[Subspace, float] = {}
        batch_slices = split_into_batches(len(selected_rows), self._estimate_refinement_seconds(context))
        membership_matrix = context.executor.broadcast(_build_membership_matrix, pool)
        row_batches = [selected_rows[batch_slice] for batch_slice in batch_slices]
        tasks = [
            (self, context.shared_points, membership_matrix, rows, z_scores[:, rows], context.model, context.seed)
            for rows in row_batches
        ]
        batch_sizes = [len(rows) for rows in row_batches]
        for batch in context.executor.stream("refining objects", _refine_batch, tasks, batch_sizes):
            for column_mask, row_evidence in zip(*batch, strict=True):
                subspace = tuple(np.flatnonzero(column_mask).tolist())
                evidence[subspace] = max(evidence.get(subspace, 0.0), row_evidence)
            column_masks.append(batch[0])
            context.announce(list(evidence), np.fromiter(evidence.values(), float))

        subspaces = sorted(evidence, key=lambda subspace: -evidence[subspace])
        details = {"pool": pool, "z": z_scores, "objects": selected_rows, "refined": np.concatenate(column_masks)}
        quality = np.array([evidence[subspace] for subspace in subspaces])
        return SearchResult(subspaces, quality, details=details, notes=self._describe_adjustments(pool))

    def refine_subspace(
        self, membership_matrix: np.ndarray, z_scores: np.ndarray, point: np.ndarray
    ) -> RefinedSubspace:
        """Return the refined subspace of `point`, given its `z_scores` in the pool. Missing columns are excluded.

        Parameters
        ----------
        membership_matrix : ndarray of float64, shape (attributes, pool subspaces)
            1 where the subspace contains the attribute, and 0 elsewhere.
        z_scores : ndarray, shape (pool subspaces,)
            The row's z-score in each subspace of the pool.
        point : ndarray, shape (attributes,)
            The scaled row, NaN where missing.

        Returns
        -------
        RefinedSubspace
            The column indices in the order of selection (`column_order`), the number of leading columns that form
            the best candidate (`core_size`), and that candidate's -log10 p (`evidence`).
        """
        usable_mask = ~np.isnan(point) | np.isnan(point).all()
        subspace_size = min(self._resolve_refined_size(len(point)), int(usable_mask.sum()))
        column_statistics = compute_column_statistics(
            membership_matrix, z_scores.astype(np.float64), usable_mask, self.beam, subspace_size
        )
        # Taking candidates by ascending p-value is equivalent to sorting columns by the best candidate of each.
        sort_keys = (
            -column_statistics[MEAN_DIFFERENCE],
            column_statistics[MARGINAL_LOG_P],
            column_statistics[CANDIDATE_ID],
            column_statistics[BEST_LOG_P],
            ~usable_mask,  # the primary key
        )
        column_order = np.lexsort(sort_keys)[:subspace_size]
        candidate_ids = column_statistics[CANDIDATE_ID, column_order]
        core_size = np.count_nonzero(candidate_ids == candidate_ids[0]) if candidate_ids[0] >= 0 else 1
        evidence = abs(column_statistics[BEST_LOG_P, column_order[0]]) / np.log(10)
        return RefinedSubspace(column_order, int(core_size), float(evidence))

    def trace(self, context: SearchContext, details: dict[str, np.ndarray], point: np.ndarray) -> dict[str, np.ndarray]:
        pool, points = details["pool"].astype(bool), context.points
        matching_rows = np.flatnonzero(((points == point) | (np.isnan(points) & np.isnan(point))).all(axis=1))
        row: RowSelector
        if len(matching_rows):  # the point is in the search sample, so its z-scores are stored
            row = int(matching_rows[0])
            z_scores = details["z"][:, row]
        else:
            row = point
            z_scores = compute_row_z_scores_in_tasks(context, "scoring the pool", _list_pool_subspaces(pool), row)
        column_order, core_size, _ = self.refine_subspace(_build_membership_matrix(pool), z_scores, point)
        z_by_size = compute_row_z_scores_in_tasks(context, "scoring subspaces", _list_prefixes(column_order), row)
        subspace_size = _find_peak_size(z_by_size) if self.shrink else len(column_order)
        refined_mask = np.isin(np.arange(len(point)), column_order[:subspace_size])
        core_mask = np.isin(np.arange(len(point)), column_order[: min(core_size, subspace_size)])
        return {
            "pool": pool,
            "z": z_scores,
            "refined": refined_mask,
            "contains": np.all(pool[:, refined_mask], axis=1),
            "core": core_mask,
            "contains_core": np.all(pool[:, core_mask], axis=1),
            "order": column_order,
            "sizes": np.arange(1, len(column_order) + 1),
            "z_by_size": z_by_size,
        }

    def _draw_pool(self, column_count: int, seed: int) -> np.ndarray:
        """Draw distinct random subspaces, as a boolean array of shape (subspaces, columns)."""
        subspace_size = max(int(round(self.pool_share * column_count, 6)), 1)
        pool_size = min(self.pool, comb(column_count, subspace_size))
        rng = np.random.default_rng(seed)
        unique_masks: dict[bytes, np.ndarray] = {}
        while len(unique_masks) < pool_size:
            column_mask = rng.permutation(column_count) < subspace_size
            unique_masks[column_mask.tobytes()] = column_mask
        return np.array(list(unique_masks.values()))

    def _resolve_refined_size(self, column_count: int) -> int:
        return min(self.refined_size or max(int(self.refined_share * column_count + 0.5), 2), column_count)

    def _estimate_refinement_seconds(self, context: SearchContext) -> float:
        row_count, column_count = context.points.shape
        test_count = column_count + min(self.beam, column_count) ** 2 / 2 + 5 * self.beam
        seconds = 5e-5 + test_count * (5e-8 + 2e-10 * self.pool)
        if self.shrink:
            subspace_size = self._resolve_refined_size(column_count)
            seconds += subspace_size * context.model.estimate_cost(row_count, subspace_size // 2 + 1)
        return seconds

    def _describe_adjustments(self, pool: np.ndarray) -> tuple[str, ...]:
        pool_size, column_count = pool.shape
        notes = []
        if pool_size < self.pool:
            notes.append(
                f"RefOut's pool holds all {pool_size} subspaces of {pool[0].sum()} of {column_count} attributes."
            )
        if (self.refined_size or 0) > column_count:
            notes.append(f"RefOut's refined_size runs as {column_count}, the number of attributes.")
        return tuple(notes)


def _build_membership_matrix(pool: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(pool.T, np.float64)


def _list_pool_subspaces(pool: np.ndarray) -> list[Subspace]:
    return [tuple(np.flatnonzero(column_mask).tolist()) for column_mask in pool]


def _list_prefixes(column_order: np.ndarray) -> list[Subspace]:
    return [tuple(sorted(column_order[:subspace_size].tolist())) for subspace_size in range(1, len(column_order) + 1)]


def _find_peak_size(z_by_size: np.ndarray) -> int:
    return int(np.nan_to_num(z_by_size, nan=-np.inf).argmax()) + 1


def _refine_batch(
    method: RefOut,
    points: np.ndarray,
    membership_matrix: np.ndarray,
    selected_rows: np.ndarray,
    z_scores: np.ndarray,
    model: Model,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each selected row's refined subspace as a column mask, and its evidence (-log10 p)."""
    column_masks = np.zeros((len(selected_rows), len(membership_matrix)), bool)
    evidence = np.empty(len(selected_rows))
    for index, row_index in enumerate(selected_rows.tolist()):
        raise_if_cancelled()
        column_order, _, evidence[index] = method.refine_subspace(
            membership_matrix, z_scores[:, index], points[row_index]
        )
        if method.shrink:
            z_by_size = compute_row_z_scores(points, _list_prefixes(column_order), model, seed, row_index)
            column_order = column_order[: _find_peak_size(z_by_size)]
        column_masks[index, column_order] = True
    return column_masks, evidence
