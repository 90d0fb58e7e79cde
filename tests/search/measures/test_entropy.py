"""Grid entropy, compared with its definition."""

from itertools import combinations

import numpy as np
import pytest

import subspace_lab as sl
from subspace_lab.execution.executor import Executor
from subspace_lab.search.base import SearchContext
from subspace_lab.search.measures.entropy import GridEntropy
from tests.reference import searches as naive
from tests.support.search_data import (
    DATA_KINDS,
    make_dependent_points,
)


@pytest.mark.parametrize("data_kind", DATA_KINDS)
@pytest.mark.parametrize("subspace_size", [2, 3, 7])
def test_grid_entropy_matches_naive_entropy_and_total_correlation(data_kind, subspace_size):
    points = make_dependent_points(data_kind, column_count=8)
    subspaces = np.array(list(combinations(range(8), subspace_size)))
    bin_indices = naive.compute_bin_indices(points, 10)
    with Executor(False) as executor:
        measured = GridEntropy(SearchContext(points, tuple(range(8)), sl.LOF(), 0, executor), 10)("", subspaces)
    assert measured.entropy == pytest.approx(
        [naive.compute_grid_entropy(naive.select_complete_rows(bin_indices, subspace)) for subspace in subspaces]
    )
    assert measured.total_correlation == pytest.approx(
        [naive.compute_total_correlation(bin_indices, subspace) for subspace in subspaces]
    )
