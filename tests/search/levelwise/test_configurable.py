"""The Apriori method under each quality measure."""

from itertools import combinations

import numpy as np
import pytest
from scipy.stats import rankdata

import subspace_lab as sl
from tests.reference import searches as naive
from tests.support.search_data import (
    get_quality_by_subspace,
    make_dependent_points,
)


def test_apriori_with_contrast_matches_hics():
    data = sl.planted(300, 8)
    assert get_quality_by_subspace(sl.detect(data, "apriori")) == pytest.approx(
        get_quality_by_subspace(sl.detect(data, "hics"))
    )


def test_apriori_with_corr_matches_naive_search():
    points = make_dependent_points("tied")
    ranks = rankdata(points, axis=0).T

    def compute_weight(x, y):
        null_corr = np.abs(x - x[:, None]).mean() * np.abs(y - y[:, None]).mean() / 4 / (len(x) - 1)
        return (naive.compute_corr(x, y) - null_corr) / np.sqrt(naive.compute_corr(x, x) * naive.compute_corr(y, y))

    def compute_quality(subspace):
        return sum(
            compute_weight(ranks[first_index], ranks[second_index])
            for first_index, second_index in combinations(subspace, 2)
        ) / (len(subspace) - 1)

    assert get_quality_by_subspace(sl.detect(points, sl.Apriori("corr", cutoff=8))) == pytest.approx(
        naive.run_apriori(5, compute_quality, 8)
    )


@pytest.mark.parametrize("measure", ["contrast", "corr", "total_correlation"])
def test_apriori_ranks_planted_groups_first_with_every_measure(measure):
    data = sl.planted(2000, 12, groups=[("clusters", 3), ("curve", 2)])
    ranked_subspaces = sl.detect(data, sl.Apriori(measure)).subspaces.attributes
    assert (
        set(ranked_subspaces[0]) <= set(data.attrs["subspaces"][0]) or ranked_subspaces[0] == data.attrs["subspaces"][1]
    )
    assert data.attrs["subspaces"][1] in list(ranked_subspaces)
