"""The level-wise search, compared with a naive one."""

from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest

from subspace_lab.search.levelwise.apriori import run_apriori


def run_naive_apriori(column_count, compute_quality, cutoff):
    kept_subspaces = []
    candidates = list(combinations(range(column_count), 2))
    subspace_size = 2
    while candidates:
        level = sorted(candidates, key=compute_quality, reverse=True)[:cutoff]
        kept_subspaces = kept_subspaces + level
        subspace_size = subspace_size + 1
        candidates = [
            subspace
            for subspace in combinations(range(column_count), subspace_size)
            if set(combinations(subspace, subspace_size - 1)) <= set(level)
        ]

    def is_dominated(subset):
        return any(
            len(superset) == len(subset) + 1
            and set(subset) < set(superset)
            and compute_quality(superset) > compute_quality(subset)
            for superset in kept_subspaces
        )

    return sorted(
        (subspace for subspace in kept_subspaces if not is_dominated(subspace)), key=compute_quality, reverse=True
    )


@pytest.mark.parametrize("cutoff", [1, 8, 25, 400])
@pytest.mark.parametrize("seed", range(3))
def test_run_apriori_matches_naive_search(cutoff, seed):
    def compute_quality(subspace):
        return np.random.default_rng([seed, *subspace]).random()

    context = SimpleNamespace(points=np.empty((0, 8)), announce=lambda *_: None)
    actual, qualities = run_apriori(
        context, lambda _, candidates: np.array([compute_quality(subspace) for subspace in candidates]), cutoff
    )
    assert actual == run_naive_apriori(8, compute_quality, cutoff)
    assert qualities.tolist() == [compute_quality(subspace) for subspace in actual]
