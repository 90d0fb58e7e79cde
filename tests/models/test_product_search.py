"""The neighbour search by matrix product against the reference implementation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import subspace_lab as sl
from subspace_lab.execution.executor import Executor
from subspace_lab.models import neighbourhoods
from subspace_lab.models.neighbour_strategy import prefers_matrix_product
from subspace_lab.models.neighbours import Neighbours
from subspace_lab.models.product_search import find_neighbourhoods_by_product
from tests.models.test_neighbours import DISTRIBUTIONS
from tests.reference import models as naive


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize("k", [3, 70, 149])
@pytest.mark.slow
def test_product_search_matches_reference_implementation(monkeypatch, distribution, k):
    monkeypatch.setattr(neighbourhoods, "prefers_matrix_product", lambda row_count, *_: row_count > 1)
    points = DISTRIBUTIONS[distribution](np.random.default_rng(0), (150, 100))
    points[:5] = points[5]
    assert_allclose(sl.LOF(k).fit(points).scores, naive.lof(points, k), rtol=1e-8)
    assert_allclose(sl.DB(k).fit(points).scores, naive.db(points, k), rtol=1e-8)


@pytest.mark.parametrize(("distribution", "is_complete"), [("uniform", True), ("one-hot", False)])
@pytest.mark.slow
def test_product_search_returns_none_only_if_ties_overflow_lists(distribution, is_complete):
    tree = Neighbours(DISTRIBUTIONS[distribution](np.random.default_rng(0), (300, 100))).tree
    assert (find_neighbourhoods_by_product(tree, 5, None) is not None) == is_complete


@pytest.mark.slow
@pytest.mark.cluster
def test_product_search_is_bit_identical_in_tasks(two_processes):
    points, k = np.random.default_rng(0).normal(size=(1600, 256)), 200
    assert prefers_matrix_product(*points.shape, k)
    for client in (False, two_processes):
        with Executor(client) as executor:
            assert_array_equal(sl.LOF(k).fit_in_parts(points, executor).scores, sl.LOF(k).fit(points).scores)
