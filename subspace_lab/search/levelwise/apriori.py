"""Bottom-up search of subspaces, level by level, under any quality measure."""

from collections.abc import Callable

import numpy as np

from ...models.ensemble import Subspace
from ..base import SearchContext

type QualityMeasure = Callable[[str, np.ndarray], np.ndarray]  # (stage name, one candidate per row) -> quality


def run_apriori(
    context: SearchContext, measure: QualityMeasure, cutoff: int, prune: bool = True
) -> tuple[list[Subspace], np.ndarray]:
    """Keep the best `cutoff` subspaces of each size from pairs up, and return them and their quality, best first.

    With `prune`, a subspace is dropped if it is dominated: a kept superset with one more column has a higher quality.
    A quality of -inf or NaN drops a candidate. If no pair remains, the single columns are returned, with quality 0.
    """
    column_count = context.points.shape[1]
    candidates = np.column_stack(np.triu_indices(column_count, 1))
    subset_indices = np.empty((len(candidates), 0), np.int64)
    # Zobrist hashing: a subspace's key is the sum of its columns' random keys, so a subset's key is one subtraction.
    column_keys = np.random.default_rng(0).integers(2**64, size=(column_count,), dtype=np.uint64)
    subspaces: list[Subspace] = []
    all_quality = np.empty(0)
    dominated_indices: list[np.ndarray] = []
    while len(candidates):
        quality = measure(f"subspaces of {candidates.shape[1]} attributes", candidates)
        kept_indices = np.argsort(-quality, kind="stable")[:cutoff]
        kept_indices = np.sort(kept_indices[quality[kept_indices] > -np.inf])
        level_subspaces = candidates[kept_indices]
        subset_indices = subset_indices[kept_indices]
        quality = quality[kept_indices]
        dominated_indices.append(subset_indices[prune & (all_quality[subset_indices] < quality[:, None])])
        candidates, subset_indices = _generate_candidates(level_subspaces, column_keys)
        subset_indices += len(subspaces)
        subspaces += map(tuple, level_subspaces.tolist())
        all_quality = np.concatenate([all_quality, quality])
        context.announce(subspaces, all_quality)
    if not subspaces:
        return [(column_index,) for column_index in range(column_count)], np.zeros(column_count)
    result_indices = np.delete(np.arange(len(subspaces)), np.concatenate(dominated_indices))
    result_indices = result_indices[np.argsort(-all_quality[result_indices], kind="stable")]
    return [subspaces[index] for index in result_indices], all_quality[result_indices]


def _generate_candidates(level_subspaces: np.ndarray, column_keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Join the sorted subspaces that share a prefix, and keep the candidates whose subsets are all among them.

    Returns the candidates, and the indices of each candidate's subsets in `level_subspaces`.
    """
    prefix_keys = column_keys[level_subspaces[:, :-1]].sum(axis=1)
    prefix_ids = np.cumsum(prefix_keys != np.roll(prefix_keys, 1))
    later_sibling_counts = np.searchsorted(prefix_ids, prefix_ids, side="right") - np.arange(len(level_subspaces)) - 1
    first_parents = np.repeat(np.arange(len(level_subspaces)), later_sibling_counts)
    second_parents = first_parents + 1 + np.arange(len(first_parents)) - np.searchsorted(first_parents, first_parents)
    candidates = np.column_stack([level_subspaces[first_parents], level_subspaces[second_parents, -1]])
    level_keys = column_keys[level_subspaces].sum(axis=1)
    subset_keys = column_keys[candidates].sum(axis=1, keepdims=True) - column_keys[candidates]
    key_order = np.argsort(level_keys)
    subset_indices = key_order[np.searchsorted(level_keys[key_order], subset_keys) % max(len(level_subspaces), 1)]
    has_all_subsets = (level_keys[subset_indices] == subset_keys).all(axis=1)
    return candidates[has_all_subsets], subset_indices[has_all_subsets]
