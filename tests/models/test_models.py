"""FastABOD, external detectors, and every model with every method."""

import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import dask
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyod.models.ecod import ECOD
from pyod.models.knn import KNN
from sklearn.covariance import EmpiricalCovariance
from sklearn.ensemble import IsolationForest
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KernelDensity, LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import subspace_lab as sl
from subspace_lab.models.external import External
from tests.reference import models as naive


@pytest.fixture(scope="module")
def normal_points():
    """Row 0 is far from all others."""
    return np.vstack([np.full((1, 4), 7.0), np.random.default_rng(0).normal(size=(120, 4))])


@pytest.mark.parametrize(
    ("column_count", "k", "level_count"), [(1, 5, 0), (2, 3, 0), (5, 10, 0), (30, 20, 0), (3, 10, 4)]
)
def test_fast_abod_matches_reference_implementation(column_count, k, level_count):
    rng = np.random.default_rng(column_count)
    all_points = (
        rng.integers(level_count, size=(90, column_count)) * 1.0 if level_count else rng.normal(size=(90, column_count))
    )
    points, new_points = all_points[:80], all_points[75:]
    fitted_model = sl.FastABOD(k).fit(points)
    assert_allclose(fitted_model.scores, naive.fast_abod(points, k), atol=1e-7)
    assert_allclose(fitted_model.score(new_points), naive.fast_abod(points, k, new_points), atol=1e-7)


def test_fast_abod_matches_worked_example():
    # From the origin: values 0, -1/2 and 0 with weights 1, 1/2 and 1/2, so the variance is 3/64.
    points = np.array([[0.0, 0], [1, 0], [0, 1], [-2, 0]])
    assert sl.FastABOD(3).fit(points).scores[0] == pytest.approx(-np.log(3 / 64))


@pytest.mark.parametrize("points", [np.ones((20, 2)), np.eye(2), np.eye(12), np.array([[0, 1e-200, 1e-80, 1, 2]]).T])
def test_fast_abod_is_finite_without_angles(points):
    assert np.isfinite(sl.FastABOD().fit(points).scores).all()


def test_detect_lowers_k_to_row_count_and_adds_note(normal_points):
    result = sl.detect(normal_points[:6], "fullspace", model=sl.LOF(k=50))
    assert result.model == sl.LOF(k=5)
    assert any("runs as LOF(k=5)" in note for note in result.notes)


@pytest.mark.parametrize("create_model", [lambda: sl.LOF(0), lambda: sl.DB(2.5), lambda: sl.FastABOD(2)])
def test_model_rejects_k_out_of_range(create_model):
    with pytest.raises(sl.InputError, match="k must be"):
        create_model()


@pytest.mark.parametrize(
    "detector",
    [
        IsolationForest(n_estimators=20),
        LocalOutlierFactor(),
        GaussianMixture(),
        KernelDensity(bandwidth=0.1),
        ECOD(),
        KNN(),
        make_pipeline(StandardScaler(), IsolationForest(n_estimators=20)),
        make_pipeline(StandardScaler(), LocalOutlierFactor()),
        make_pipeline(StandardScaler(), KNN()),
    ],
    ids=repr,
)
@pytest.mark.slow
def test_external_ranks_outlier_first_and_is_repeatable(detector, normal_points):
    initial_state = repr(detector)
    result = sl.detect(normal_points, "fullspace", model=detector)
    assert int(result.scores.argmax("row")) == 0
    assert int(result.score(np.array([[0.0] * 4, [6.9] * 4])).argmax("row")) == 1
    assert_array_equal(sl.detect(normal_points, "fullspace", model=detector).scores, result.scores)
    assert repr(detector) == initial_state


def test_external_neighbour_detectors_match_lof_and_db(normal_points):
    for external_model, own_model in [
        (LocalOutlierFactor(10), sl.LOF(10)),
        (KNN(n_neighbors=10, method="mean"), sl.DB(10)),
    ]:
        external_result, own_result = (
            sl.detect(normal_points, sl.RandomSubspaces(5), model=model) for model in (external_model, own_model)
        )
        assert_allclose(external_result.scores, own_result.scores, rtol=1e-6)
        assert_allclose(
            external_result.score(normal_points[:5] + 0.1), own_result.score(normal_points[:5] + 0.1), rtol=1e-6
        )


def test_external_sets_seed_only_if_random_state_is_none(normal_points):
    def is_seed_independent(detector):
        return np.array_equal(
            *(sl.detect(normal_points, "fullspace", model=detector, seed=seed).scores for seed in (1, 2))
        )

    assert not is_seed_independent(IsolationForest(n_estimators=5))
    assert is_seed_independent(IsolationForest(n_estimators=5, random_state=3))


@pytest.mark.cluster
@pytest.mark.slow
def test_external_gives_same_scores_on_cluster(normal_points, two_processes):
    options = {"method": sl.RandomSubspaces(4), "model": GaussianMixture(3)}
    assert_array_equal(
        sl.detect(normal_points, client=two_processes, **options).scores, sl.detect(normal_points, **options).scores
    )


@pytest.mark.slow
def test_external_is_thread_safe_with_stateful_detector(normal_points):
    fitted_model, batches = External(ECOD()).fit(normal_points), [normal_points[:size] for size in range(1, 20)]
    with ThreadPoolExecutor(4) as thread_pool:
        for batch, scores in zip(batches, list(thread_pool.map(fitted_model.score, batches)), strict=True):
            assert_array_equal(scores, fitted_model.score(batch))


def test_external_names_unusable_detector(normal_points):
    with pytest.raises(sl.InputError, match="EmpiricalCovariance gives no outlier scores"):
        sl.detect(normal_points, "fullspace", model=EmpiricalCovariance())
    with pytest.raises(sl.InputError, match="KNN failed on 121 rows by 4 attributes"):
        sl.detect(normal_points, "fullspace", model=KNN(n_neighbors=500))


@pytest.mark.parametrize("model", ["lof", "db", "fastabod", KNN()], ids=str)
@pytest.mark.parametrize("method", [name for name in sl.methods() if name != "Outres"])  # Outres is its own model
@pytest.mark.slow
def test_detect_accepts_every_model_with_every_method(method, model, normal_points):
    scores = sl.detect(normal_points, method, model=model).scores
    assert np.isfinite(scores).all()
    assert int(scores.argmax("row")) == 0


@pytest.mark.slow
def test_external_preserves_warning_filters_on_threads(normal_points, request):
    switch_interval = sys.getswitchinterval()
    request.addfinalizer(lambda: sys.setswitchinterval(switch_interval))
    with warnings.catch_warnings(record=True) as recorded_warnings, dask.config.set(num_workers=4):
        warnings.filterwarnings("ignore", "the user's own")
        initial_state = list(warnings.filters), warnings.showwarning
        sys.setswitchinterval(1e-5)  # threads then meet inside scikit-learn's swap of the filters
        sl.detect(normal_points, sl.RandomSubspaces(rounds=8), model=IsolationForest(n_estimators=30), client=False)
        assert (warnings.filters, warnings.showwarning) == initial_state
    assert not [warning for warning in recorded_warnings if warning.category is UserWarning]


def test_external_shows_warning_of_detector(normal_points):
    warning_transformer = FunctionTransformer(lambda points: warnings.warn("mind this", stacklevel=1) or points)
    with pytest.warns(UserWarning, match="mind this"):
        sl.detect(
            normal_points, "fullspace", model=make_pipeline(warning_transformer, LocalOutlierFactor()), client=False
        )
