"""RefOut, compared with a naive implementation and on planted outliers."""

from functools import partial
from math import comb

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor

import subspace_lab as sl
from tests.reference import refout as naive
from tests.support.search_data import (
    NAIVE_MODELS,
    make_unit_points,
)


def list_pool_subspaces(pool):
    return [tuple(np.flatnonzero(pool_member)) for pool_member in pool]


@pytest.fixture(scope="module")
def planted():
    return sl.planted(500, 10, groups=[2, 3])


@pytest.mark.parametrize(
    ("column_count", "pool_size", "beam_width", "subspace_size"),
    [(8, 28, 100, 3), (10, 100, 30, 5), (14, 60, 5, 4), (20, 37, 12, 16), (9, 50, 1, 3), (7, 21, 200, 6)],
)
@pytest.mark.slow
def test_refine_subspace_matches_naive_beam_search(column_count, pool_size, beam_width, subspace_size):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        pool = np.array([rng.permutation(column_count) < 3 * column_count // 4 for _ in range(pool_size)])
        z_scores = rng.normal(size=pool_size) + seed**2 * pool[:, rng.permutation(column_count)[:3]].all(axis=1)
        z_scores[: seed % 2 * 2] = np.nan
        point = np.where(np.arange(column_count) == 2 * seed, np.nan, 0) if seed > 1 else np.zeros(column_count)
        valid_mask = ~np.isnan(z_scores)
        usable_columns = np.flatnonzero(~np.isnan(point)).tolist()
        column_order, log_p = naive.refine_subspace(
            list_pool_subspaces(pool[valid_mask]), z_scores[valid_mask], usable_columns, beam_width, subspace_size
        )
        refined = sl.RefOut(beam=beam_width, refined_size=subspace_size).refine_subspace(
            pool.T.astype(float, order="C"), z_scores, point
        )
        assert refined.column_order.tolist() == column_order
        assert refined.evidence == pytest.approx(-log_p / np.log(10), rel=1e-8)


def test_refine_subspace_handles_groups_with_zero_variance():
    rng = np.random.default_rng(0)
    pool = np.array([rng.permutation(12) < 9 for _ in range(1000)])
    z_scores = pool[:, [2, 5, 7]].all(axis=1) * 1.0
    refined = sl.RefOut().refine_subspace(pool.T.astype(float, order="C"), z_scores, np.zeros(12))
    assert sorted(refined.column_order[: refined.core_size]) == [2, 5, 7]
    assert 400 < refined.evidence < np.inf  # the p-value itself would underflow


@pytest.mark.parametrize("model", NAIVE_MODELS)
@pytest.mark.slow
def test_refout_matches_naive_implementation(model):
    points = make_unit_points(40, 9)
    result = sl.detect(points, sl.RefOut(pool=25, beam=10), model=model(k=4))
    pool = list_pool_subspaces(result.details["pool"])
    assert len(set(pool)) == 25 and {len(pool_member) for pool_member in pool} == {6}
    refined, scores = naive.run_refout(
        partial(NAIVE_MODELS[model], k=4), points, pool, selected_count=8, beam_width=10, subspace_size=3
    )
    assert set(result.subspaces.attributes) == refined
    assert_allclose(result.scores, scores, atol=1e-6)


def test_refout_reports_planted_outliers_and_their_subspaces(planted):
    result = sl.detect(planted, "refout")
    assert roc_auc_score(planted.outlier, result.scores) > 0.95
    reported_subspaces = result.top(500).attributes
    assert (
        np.mean(
            [
                len(set(reported_subspaces[row_index]) & set(group)) >= 2
                for row_index, group in planted.attrs["outliers"].items()
            ]
        )
        >= 0.8
    )


def test_refout_shrink_truncates_subspace_at_peak_z_score(planted):
    result = sl.detect(planted, sl.RefOut(refined_size=6, objects=0.02, shrink=True))
    for row_index, refined in zip(result.details["objects"], result.details["refined"], strict=True):
        trace = result.trace(row_index)
        assert sorted(trace["order"][: trace["z_by_size"].argmax() + 1]) == np.flatnonzero(refined).tolist()
    assert result.details["refined"].sum(axis=1).mean() < 4


@pytest.mark.parametrize("search_rows", [80, 60])
def test_refout_trace_has_z_scores_of_sampled_and_unsampled_rows(search_rows):
    points = make_unit_points(80, 8)
    result = sl.detect(points, sl.RefOut(refined_size=3), search_rows=search_rows)
    sampled_rows = result.sample(search_rows)
    row_index = min(set(range(80)) - set(sampled_rows), default=7)

    def compute_z_score(subspace):
        sklearn_lof = LocalOutlierFactor(10, novelty=True).fit(points[sampled_rows][:, subspace])
        reference_scores = -sklearn_lof.negative_outlier_factor_
        score = (
            reference_scores[row_index]
            if search_rows == 80
            else -sklearn_lof.score_samples(points[[row_index]][:, subspace])[0]
        )
        return (score - reference_scores.mean()) / reference_scores.std(ddof=1)

    trace = result.trace(row_index)
    assert_allclose(trace["z"], [compute_z_score(pool_member) for pool_member in trace["pool"]], atol=1e-5)
    assert_allclose(
        trace["z_by_size"],
        [compute_z_score(trace["order"][:subspace_size]) for subspace_size in trace["sizes"]],
        atol=1e-5,
    )
    expected_order, _ = naive.refine_subspace(
        list_pool_subspaces(trace["pool"]), trace["z"].astype(float), range(8), 100, 3
    )
    assert trace["order"].tolist() == expected_order
    assert trace["contains"].tolist() == [
        set(trace["order"]) <= set(pool_member) for pool_member in list_pool_subspaces(trace["pool"])
    ]


@pytest.mark.parametrize("column_count", [1, 2, 3, 4, 5])
def test_refout_limits_pool_to_number_of_possible_subspaces(column_count):
    points = make_unit_points(100, column_count)
    points[3, -1] = 3
    result = sl.detect(points, sl.RefOut(pool=10_000, refined_size=50 if column_count == 2 else None))
    assert len(result.details["pool"]) == comb(column_count, max(3 * column_count // 4, 1))
    assert any("pool holds all" in note for note in result.notes)
    assert result.top(1).index[0] == 3
    assert column_count - 1 in result.top(1).attributes[3]


def test_refout_excludes_missing_columns_from_refined_subspaces(planted):
    values = planted.drop(columns="outlier").to_numpy(copy=True)
    missing_mask = np.random.default_rng(0).random(values.shape) < 0.1
    missing_mask[planted.outlier == 1, :5], missing_mask[0] = False, True
    values[missing_mask] = np.nan
    result = sl.detect(values, "refout")
    assert np.isnan(result.scores.values).tolist() == missing_mask.all(axis=1).tolist()
    assert not (result.details["refined"] & missing_mask[result.sample(500)[result.details["objects"]]]).any()
    assert roc_auc_score(planted.outlier[1:], result.scores[1:]) > 0.9
    assert np.isnan(result.trace(0)["z"]).all()


@pytest.mark.slow
def test_refout_reports_progress_per_row_and_can_be_cancelled(planted):
    progress_events = []
    sl.detect(planted, "refout", progress=progress_events.append)
    refinement_events = [event for event in progress_events if event.stage == "refining objects"]
    assert {event.total for event in refinement_events} == {100}
    assert refinement_events[0].done == 0 and refinement_events[-1].done == 100 and refinement_events[-1].best

    def cancel_while_refining(progress):
        if progress.stage == "refining objects":
            run.cancel()

    run = sl.submit(sl.planted(3000, 60), sl.RefOut(objects=1.0, shrink=True), progress=cancel_while_refining)
    with pytest.raises(sl.Cancelled):
        run.result()
    assert run.progress.done < run.progress.total == 3000
