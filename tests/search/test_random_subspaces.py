"""Feature bagging, compared with a naive mean and with published results."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import subspace_lab as sl
from tests.reference import models as naive_models
from tests.support.search_data import make_unit_points


def test_random_subspaces_score_is_mean_over_drawn_subspaces():
    points = make_unit_points(60, 7)
    result = sl.detect(points, "randomsubspaces")
    drawn_subspaces = result.subspaces.attributes
    assert len(drawn_subspaces) == 100 and set(drawn_subspaces.map(len)) == {3, 4, 5, 6}
    assert_allclose(
        result.scores, np.mean([naive_models.lof(points[:, subspace], 10) for subspace in drawn_subspaces], axis=0)
    )
    assert drawn_subspaces.tolist() != sl.detect(points, "randomsubspaces", seed=1).subspaces.attributes.tolist()


@pytest.mark.benchmark_data
def test_random_subspaces_mean_auc_reaches_published_value(shared_data):
    published_values = {
        "ann_thyroid": 93.32,
        "arrhythmia": 63.52,
        "breast_diagnostic": 87.07,
        "diabetes": 71.70,
        "glass": 78.48,
        "ionosphere": 79.02,
        "pendigits": 93.22,
    }
    auc_scores = []
    for dataset_name in published_values:
        frame = pd.read_csv(shared_data / "real" / f"{dataset_name}.csv")
        method = sl.RandomSubspaces(100 if len(frame) < 1000 else 20)  # benchmarks/refout.py runs all rounds
        result = sl.detect(frame, method, model=sl.LOF(len(frame) // 2))
        auc_scores.append(100 * roc_auc_score(frame.outlier, result.scores))
    assert np.mean(auc_scores) >= np.mean(list(published_values.values())) - 2
