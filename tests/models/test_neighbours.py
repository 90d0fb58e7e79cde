"""The neighbour search, LOF and DB against reference implementations and scikit-learn."""

import os
import subprocess
import sys
import tracemalloc
from typing import get_args

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import LocalOutlierFactor

import subspace_lab as sl
from subspace_lab.execution.executor import Executor
from subspace_lab.models import neighbourhoods, neighbours
from subspace_lab.models.neighbour_strategy import Strategy, select_strategy
from subspace_lab.models.neighbours import Neighbours
from tests.reference import models as naive

DISTRIBUTIONS = {
    "uniform": lambda rng, shape: rng.random(shape),
    "grid": lambda rng, shape: rng.integers(4, size=shape) * 1.0,
    "rare ones": lambda rng, shape: (rng.random(shape) < 0.05) * 1.0,
    "one-hot": lambda rng, shape: np.eye(shape[1])[rng.integers(shape[1], size=shape[0])],
    "constant": lambda rng, shape: np.ones(shape),
    "mostly zero": lambda rng, shape: rng.random(shape) * (rng.random(shape) < 0.3),
    "offset": lambda rng, shape: 1e9 + 1e-3 * rng.random(shape),
    "far clusters": lambda rng, shape: 1e9 * rng.integers(3, size=(shape[0], 1)) + rng.random(shape),
    "skewed": lambda rng, shape: np.exp(8 * rng.normal(size=shape)),
    "tiny": lambda rng, shape: 1e-60 * rng.random(shape),
    "huge": lambda rng, shape: 1e60 * rng.random(shape),
}
EXACT_TIES = ("uniform", "grid", "rare ones", "one-hot", "constant")  # no two distances are merely close
# Rows, attributes, k: around the vector width; sorted lists and bisection; floats and packed pairs; sweeps.
SHAPES = [(2, 1, 1), (5, 2, 4), (17, 3, 3), (33, 1, 10), (300, 2, 10), (200, 5, 41), (150, 13, 5), (100, 130, 50),
          (600, 2, 70), (260, 4, 130), (130, 3, 129), (150, 200, 75), (150, 200, 140)]  # fmt: skip


def generate_cases(distribution):
    for row_count, column_count, k in SHAPES:
        rng, draw_points = np.random.default_rng(row_count), DISTRIBUTIONS[distribution]
        points = draw_points(rng, (row_count, column_count))
        yield (
            points,
            np.vstack([draw_points(rng, (20, column_count)), points[:5], 100 * draw_points(rng, (2, column_count))]),
            k,
        )


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize(("model", "reference_function"), [(sl.LOF, naive.lof), (sl.DB, naive.db)])
@pytest.mark.slow
def test_lof_and_db_match_reference_implementation(distribution, model, reference_function):
    for points, new_points, k in generate_cases(distribution):
        fitted_model = model(k).fit(points)
        assert_allclose(fitted_model.scores, reference_function(points, k), rtol=1e-8)
        assert_allclose(fitted_model.score(new_points), reference_function(points, k, new_points), rtol=1e-8)
        assert_array_equal(fitted_model.score(new_points[3:7]), fitted_model.score(new_points)[3:7])
        assert_array_equal(model(k).score_subspaces(points, [range(points.shape[1])])[0], fitted_model.scores)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_nearest_matches_full_sort(distribution):
    for points, new_points, k in generate_cases(distribution):
        for query_points in (None, new_points):
            (distances, row_indices), expected = (
                Neighbours(points).find_nearest(k, query_points),
                naive.nearest(points, k, query_points),
            )
            assert_allclose(distances, expected[0], rtol=1e-9)
            if distribution in EXACT_TIES:
                assert_array_equal(row_indices, expected[1])


def test_select_strategy_returns_every_strategy_for_test_shapes():
    assert {select_strategy(*shape)[0] for shape in SHAPES} == set(get_args(Strategy.__value__))


def test_lof_matches_worked_example():
    points = np.array([[0.0], [1], [3], [7], [20]])
    assert_allclose(sl.LOF(2).fit(points).scores, [11 / 12, 1.2, 11 / 12, 11 / 6, 4.5])


@pytest.mark.parametrize(
    ("row_count", "column_count", "k"),
    [(20_000, 2, 5), (5000, 5, 20), (3000, 40, 10), (1000, 601, 10), (2000, 3, 1000)],
)
@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.slow
def test_lof_matches_scikit_learn(row_count, column_count, k, offset):
    shifted_points = offset + np.random.default_rng(0).normal(size=(row_count + 200, column_count))
    sklearn_lof = LocalOutlierFactor(k, novelty=True).fit(shifted_points[:row_count] - offset)
    fitted_model = sl.LOF(k).fit(shifted_points[:row_count])
    assert_allclose(fitted_model.scores, -sklearn_lof.negative_outlier_factor_, rtol=1e-6)
    assert_allclose(
        fitted_model.score(shifted_points[row_count:]),
        -sklearn_lof.score_samples(shifted_points[row_count:] - offset),
        rtol=1e-6,
    )


@pytest.mark.parametrize("model", [sl.LOF(), sl.LOF(100), sl.DB(), sl.FastABOD()])
def test_fit_does_not_rank_neighbours_of_duplicates_as_outliers(model):
    rng = np.random.default_rng(0)
    points = np.vstack([[[6, 6]], rng.normal(size=(500, 2)), np.zeros((300, 2))])
    scores = model.fit(points).scores
    assert np.isfinite(scores).all()
    assert scores.argmax() == 0
    near_origin_mask = np.linalg.norm(points, axis=1) < 0.5
    assert not near_origin_mask[np.argsort(-scores)[:10]].any()


def test_lof_is_invariant_to_row_order_and_units_with_ties():
    rng = np.random.default_rng(0)
    points, row_order = rng.integers(30, size=(400, 2)) * 1.0, rng.permutation(400)
    assert_allclose(sl.LOF().fit(points[row_order] * 0.1 + 3).scores, sl.LOF().fit(points).scores[row_order], rtol=1e-9)


@pytest.mark.parametrize("model", [sl.LOF(), sl.DB(), sl.FastABOD()])
def test_fit_gives_finite_scores_near_float_maximum(model):
    points = np.vstack([np.random.default_rng(0).random((50, 13)), np.full((1, 13), 1e308)])
    fitted_model = model.fit(points)
    assert np.isfinite([*fitted_model.scores, *fitted_model.score(-points)]).all()
    assert fitted_model.scores.argmax() == 50


def test_lof_is_identical_without_cached_neighbour_lists(monkeypatch):
    points = np.random.default_rng(0).random((3000, 4))
    fitted_model = sl.LOF().fit(points)
    monkeypatch.setattr(neighbours, "MAX_BATCH_ENTRIES", 1000)
    monkeypatch.setattr(neighbourhoods, "MAX_CACHED_ENTRIES", 1000)
    assert_array_equal(sl.LOF().fit(points).scores, fitted_model.scores)


@pytest.mark.slow
def test_lof_memory_does_not_grow_with_k():
    points = np.random.default_rng(0).random((12_000, 2))
    sl.LOF(100).fit(points[:200])  # compiling takes memory too
    tracemalloc.start()
    try:
        sl.LOF(6000).fit(points)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 1e6 < peak_bytes < 12_000 * 6000 / 10  # a tenth of a byte a neighbour


@pytest.mark.parametrize("model", [sl.LOF(), sl.LOF(200), sl.DB(), sl.FastABOD()])
@pytest.mark.slow
@pytest.mark.cluster
def test_fit_in_parts_is_bit_identical_to_fit(model, two_processes):
    points = np.random.default_rng(0).normal(size=(25_000, 3)).round(1)
    for client in (False, two_processes):
        with Executor(client) as executor:
            assert_array_equal(model.fit_in_parts(points, executor).scores, model.fit(points).scores)
            assert executor.progress.stage == "comparing neighbours"


def test_nearest_rejects_k_above_row_count():
    with pytest.raises(ValueError, match="3 rows"):
        Neighbours(np.eye(3)).find_nearest(3)


@pytest.mark.parametrize("cpu_name", ["haswell", "generic"])
@pytest.mark.slow
def test_lof_matches_reference_on_other_cpu_targets(cpu_name):
    from numpy._core._multiarray_umath import __cpu_features__

    if cpu_name == "haswell" and not __cpu_features__.get("AVX2"):
        pytest.skip("this machine cannot run Haswell's instructions")
    script = """
import numpy as np, subspace_lab as sl
from tests.reference import models as naive_models
for rows, width, k in [(300, 3, 10), (200, 21, 45), (300, 2, 150)]:
    points = np.random.default_rng(0).random((rows, width)).round(2)
    np.testing.assert_allclose(sl.LOF(k).fit(points).scores, naive_models.lof(points, k), rtol=1e-8)
"""
    environment = {"NUMBA_CPU_NAME": cpu_name, "NUMBA_CPU_FEATURES": "", "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script], env=os.environ | environment, check=True)
