"""The z-scores that RefOut compares. Missing values are imputed, as few rows are complete in a large subspace."""

from functools import partial

import numpy as np

from ...execution.executor import split_into_batches
from ...models.base import Model
from ...models.ensemble import Subspace, compute_subspace_scores
from ...models.projection import Projection, compute_moments, compute_z_scores
from ..base import SearchContext

type RowSelector = int | slice | np.ndarray  # an index or slice into the points, or the values of a new row


def compute_row_z_scores(
    points: np.ndarray, subspaces: list[Subspace], model: Model, seed: int, row: RowSelector
) -> np.ndarray:
    """Return the z-scores of the selected rows, with the subspaces along the first axis."""
    if not isinstance(row, np.ndarray):
        subspace_scores = compute_subspace_scores(points, subspaces, model, seed, True)
        return compute_z_scores(subspace_scores)[:, row].astype(np.float32)
    z_scores = []
    for subspace in subspaces:
        projection = Projection(points, subspace, partial(model.fit, seed=seed), True)
        mean, deviation = compute_moments(projection.scores)
        z_scores.append((projection.score(row[None], True) - mean) / deviation)
    return np.concatenate(z_scores).astype(np.float32)


def compute_row_z_scores_in_tasks(
    context: SearchContext, stage: str, subspaces: list[Subspace], row: RowSelector = slice(None)
) -> np.ndarray:
    """Run `compute_row_z_scores` on the search sample, with the subspaces split over tasks."""
    typical_size = len(subspaces[len(subspaces) // 2])
    batch_slices = split_into_batches(len(subspaces), context.model.estimate_cost(len(context.points), typical_size))
    tasks = [
        (context.shared_points, subspaces[batch_slice], context.model, context.seed, row)
        for batch_slice in batch_slices
    ]
    return np.concatenate(
        list(context.executor.stream(stage, compute_row_z_scores, tasks, [len(task[1]) for task in tasks]))
    )
