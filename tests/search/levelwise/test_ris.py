"""RIS, compared with a naive search."""

import pytest

import subspace_lab as sl
from tests.reference import searches as naive
from tests.support.search_data import DATA_KINDS, get_quality_by_subspace, make_dependent_points


@pytest.mark.parametrize("data_kind", DATA_KINDS)
def test_ris_matches_naive_search(data_kind):
    points = make_dependent_points(data_kind)
    expected = naive.run_apriori(
        5, lambda subspace: naive.compute_ris_quality(points, subspace, 0.1, 9), 7, prune=False
    )
    assert max(map(len, expected)) > 2
    assert get_quality_by_subspace(sl.detect(points, sl.RIS(min_points=9, cutoff=7))) == pytest.approx(expected)
