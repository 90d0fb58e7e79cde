"""The exhaustive search, compared with a naive one and with published results."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import subspace_lab as sl
from tests.reference import models as naive_models
from tests.reference import refout as naive
from tests.support.search_data import (
    NAIVE_MODELS,
    make_unit_points,
)


@pytest.mark.parametrize("model", NAIVE_MODELS)
def test_exhaustive_matches_naive_peak_scores(model):
    points = make_unit_points(30, 5)
    result = sl.detect(points, sl.Exhaustive(3), model=model(k=4))
    scores, subspaces = naive.run_exhaustive(partial(NAIVE_MODELS[model], k=4), points, 3)
    assert_allclose(result.scores, scores, atol=1e-6)
    assert result.top(30).attributes.sort_index().tolist() == subspaces
    assert set(result.subspaces.attributes) == set(subspaces)
    assert result.subspaces.quality.is_monotonic_decreasing


def test_exhaustive_scores_new_rows_in_subspaces_without_a_fitted_peak():
    points = make_unit_points(15, 9)
    new_points = make_unit_points(40, 9, seed=1)
    z_scores = []
    for subspace in [[first_index, second_index] for first_index in range(9) for second_index in range(first_index)] + [
        [first_index] for first_index in range(9)
    ]:
        reference_scores, scores = (
            naive_models.db(points[:, subspace], 3, queries) for queries in (None, new_points[:, subspace])
        )
        z_scores.append((scores - reference_scores.mean()) / reference_scores.std(ddof=1))
    assert_allclose(sl.detect(points, sl.Exhaustive(2), model=sl.DB(3)).score(new_points), np.max(z_scores, axis=0))


def test_exhaustive_rejects_oversized_search_with_subspace_count():
    with pytest.raises(sl.InputError, match="79,375,495 subspaces"):
        sl.detect(make_unit_points(50, 100), sl.Exhaustive(5))
    with pytest.raises(sl.InputError, match=r"166,750 subspaces.*raise max_hours"):
        sl.detect(make_unit_points(5000, 100), sl.Exhaustive(3, max_hours=0.01))


@pytest.mark.benchmark_data
@pytest.mark.parametrize(("model", "published_values"), [("lof", [36, 67, 52, 29, 14]), ("db", [58, 81, 44, 15, 0])])
def test_exhaustive_peak_sizes_match_published_table(model, published_values, shared_data):
    result = sl.detect(shared_data / "refout" / "breast.csv", sl.Exhaustive(5), model=model)
    peak_sizes = list(map(len, result.get_best_subspaces(np.arange(198))))
    assert_allclose(np.bincount(peak_sizes, minlength=6)[1:], published_values, atol=2)
    if model == "lof":  # the file's labels are the 20 highest peaks
        assert roc_auc_score(result.truth, result.scores) == 1
