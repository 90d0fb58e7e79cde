"""Scores that are combined over subspaces."""

import numpy as np
import pytest
from sklearn.neighbors import LocalOutlierFactor

import subspace_lab as sl
from subspace_lab.models.ensemble import Ensemble
from subspace_lab.models.external import External


class InlineExecutor:
    """Enough of an executor for fewer than four subspaces."""

    def broadcast(self, function, *arguments):
        return function(*arguments)

    def stream(self, stage, function, tasks, task_sizes):
        return (function(*task) for task in tasks)


@pytest.mark.slow
@pytest.mark.parametrize("method", sl.methods())
def test_detect_does_not_give_outlying_value_to_rows_with_missing_value(method):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(200, 1)) + 0.3 * rng.normal(size=(200, 3))
    points[0] = [0, 0, 15]
    points[1:5, :2] = 0.01 * rng.normal(size=(4, 2))  # row 0 is their nearest donor
    points[1:5, 2] = np.nan
    assert not sl.detect(points, method).flags[1:5].any()


@pytest.mark.parametrize("combine", ["mean", "peak"])
@pytest.mark.parametrize("model", [sl.LOF(), sl.LOF(30), External(LocalOutlierFactor())], ids=repr)
@pytest.mark.parametrize("outlier_values", [[], [40, 55, 71, 88], [40, 55, 1e5]], ids=str)
def test_compute_min_threshold_separates_outliers_from_evenly_spaced_rows(combine, model, outlier_values):
    reference = np.concatenate([np.linspace(2, 3, 300), outlier_values])[:, None]
    ensemble = Ensemble(reference, [(0,)], model, combine, 0)
    scores = ensemble.fit(InlineExecutor()).scores
    assert np.flatnonzero(scores > ensemble.compute_min_threshold()).tolist() == list(range(300, len(reference)))


def test_compute_min_threshold_is_unbounded_for_model_without_absolute_scale():
    ensemble = Ensemble(np.arange(30.0)[:, None], [(0,)], sl.DB(), "mean", 0)
    ensemble.fit(InlineExecutor())
    assert ensemble.compute_min_threshold() == -np.inf


@pytest.mark.parametrize("method", ["auto", "fullspace"])
@pytest.mark.parametrize("outlier_values", [[], [40, 55, 71, 88]], ids=str)
def test_detect_with_lof_flags_no_evenly_spaced_row(method, outlier_values):
    values = np.concatenate([np.linspace(2, 3, 300), outlier_values])[:, None] * [1, 2]
    assert np.flatnonzero(sl.detect(values, method, model="lof").flags).tolist() == list(range(300, len(values)))
