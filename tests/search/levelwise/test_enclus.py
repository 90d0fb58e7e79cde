"""Enclus, compared with a naive search."""

from itertools import combinations

import numpy as np
import pytest

import subspace_lab as sl
from tests.reference import searches as naive
from tests.support.search_data import (
    DATA_KINDS,
    get_quality_by_subspace,
    make_dependent_points,
)


@pytest.mark.parametrize("data_kind", DATA_KINDS)
def test_enclus_matches_naive_search(data_kind):
    points = make_dependent_points(data_kind)
    bin_indices, rng = naive.compute_bin_indices(points, 4), np.random.default_rng(3)
    shuffled_indices = bin_indices.copy()
    for column in shuffled_indices.T:
        valid_mask = ~np.isnan(column)
        column[valid_mask] = rng.permutation(column[valid_mask])

    def compute_gain(table, subspace):
        subsets = combinations(subspace, len(subspace) - 1)
        return naive.compute_total_correlation(table, subspace) - max(
            naive.compute_total_correlation(table, subset) for subset in subsets
        )

    def compute_quality(subspace):
        if naive.compute_grid_entropy(naive.select_complete_rows(bin_indices, subspace)) >= 4.6:
            return -np.inf
        return compute_gain(bin_indices, subspace) - compute_gain(shuffled_indices, subspace)

    result = sl.detect(points, sl.Enclus(bins=4, max_entropy=4.6, cutoff=8), seed=3)
    assert get_quality_by_subspace(result) == pytest.approx(naive.run_apriori(5, compute_quality, 8))
