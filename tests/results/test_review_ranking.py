"""How verdicts reorder the unreviewed rows."""

import time

import numpy as np
import pandas as pd
import pytest

import subspace_lab as sl
from subspace_lab.results.review_features import compute_distances, whiten_features
from tests.results.boxes import BOX_FAULTS, create_boxes


@pytest.fixture(scope="module")
def box_result():
    return sl.detect(create_boxes())


def list_unreviewed(result, row_count):
    return result.top(row_count, reviewed=False).index.tolist()


@pytest.mark.parametrize("fault", BOX_FAULTS)
def test_top_raises_rows_like_confirmed_ones(box_result, fault):
    confirmed_rows, similar_rows = BOX_FAULTS[fault][:3], BOX_FAULTS[fault][3:]
    assert set(list_unreviewed(box_result.mark_rows(confirmed_rows, "outlier"), 4)) <= set(similar_rows)


@pytest.mark.parametrize("fault", BOX_FAULTS)
def test_top_lowers_rows_like_dismissed_ones(box_result, fault):
    other_rows = {row for name, rows in BOX_FAULTS.items() if name != fault for row in rows}
    other_flag_count = int(box_result.flags.drop_sel(box=BOX_FAULTS[fault]).sum())
    next_rows = list_unreviewed(box_result.mark_rows(BOX_FAULTS[fault][:3], "ok"), other_flag_count)
    assert set(next_rows).isdisjoint(BOX_FAULTS[fault])
    assert other_rows <= set(next_rows)


def test_top_follows_the_subspace_of_a_confirmed_row():
    data = sl.planted()
    result = sl.detect(data)
    top_rows = result.top(20)
    last_attributes = top_rows["attributes"].iloc[-1]
    similar_rows = top_rows.index[top_rows["attributes"].map(last_attributes.__eq__)]
    assert len(similar_rows) >= 4
    assert set(list_unreviewed(result.mark_rows(similar_rows[-2:], "outlier"), 2)) <= set(similar_rows)


def test_feedback_finds_a_cluster_that_the_plain_ranking_misses():
    rng = np.random.default_rng(0)
    values = rng.standard_t(4, (5000, 6))
    values[:150] = rng.normal(0, 0.4, (150, 6)) + np.array([3, 3, -3, 0, 0, 0])
    result = sl.detect(values)
    plain_count = np.count_nonzero(result.ranking(100) < 150)
    for _ in range(20):
        rows = result.ranking(5, reviewed=False)
        result = result.mark_rows(rows[rows < 150], "outlier").mark_rows(rows[rows >= 150], "ok")
    assert len(result.reviews) == 100
    assert (result.reviews["verdict"] == "outlier").sum() >= max(2 * plain_count, 50)


def test_ranking_lists_every_unreviewed_row_with_a_score_once():
    values = np.random.default_rng(0).normal(size=(12_000, 3))
    values[5], values[6, 0] = np.nan, np.nan
    result = sl.detect(values).mark_rows(range(0, 600), "ok").mark_rows(range(600, 900), "outlier")
    assert sorted(result.ranking(20_000, reviewed=False)) == list(range(900, 12_000))


def test_top_is_empty_once_all_rows_are_reviewed(box_result):
    assert box_result.mark_rows(create_boxes(), "ok").top(5, reviewed=False).empty


def test_ranking_does_not_depend_on_units(box_result):
    rescaled = sl.detect(create_boxes() * [1024, 1, 1 / 64, 1, 8])
    rankings = [list_unreviewed(result.mark_rows("box300", "outlier"), 20) for result in (box_result, rescaled)]
    assert rankings[0] == rankings[1]


def test_ranking_compares_categories_and_angles():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"size": rng.normal(size=2000), "kind": rng.choice(list("abc"), 2000), "angle": rng.uniform(0, 360, 2000)}
    )
    frame.loc[:4, ["kind", "angle"]] = ["b", 359.0]
    result = sl.detect(frame, circular={"angle": 360})
    next_rows = result.mark_rows(range(5), "outlier").mark_rows(range(5, 40), "ok").top(20, reviewed=False)
    assert (next_rows["kind"] == "b").mean() >= 0.8
    assert (next_rows["angle"] < 60).any()
    assert not next_rows["angle"].between(120, 240).any()


def test_whitened_distances_are_mahalanobis_distances():
    features = np.random.default_rng(0).normal(size=(500, 2)) @ np.array([[1, 0.5], [0, 1]])
    features -= features.mean(axis=0)
    differences, precision = features - features[0], np.linalg.inv(np.cov(features.T))
    expected = np.sqrt(np.einsum("ij,jk,ik->i", differences, precision, differences) / 4)
    distances = compute_distances(whiten_features(features.astype(np.float32)), 1)[:, 0]
    np.testing.assert_allclose(distances, expected, rtol=0.02, atol=1e-3)


@pytest.mark.slow
def test_mark_rows_and_top_take_under_100_ms_on_a_million_rows():
    result = sl.detect(sl.planted(1_000_000, 10))
    result = result.mark_rows(result.top(50).index, "ok")
    durations = []
    for row in range(5):
        start_time = time.thread_time()
        result = result.mark_rows(row, "outlier")
        result.top(20, reviewed=False)
        durations.append(time.thread_time() - start_time)
    assert np.median(durations) < 0.1


def test_ranking_does_not_reuse_the_patterns_of_another_threshold(box_result):
    marked = box_result.mark_rows("box300", "ok")
    marked.ranking(5, reviewed=False)
    expected = sl.detect(create_boxes()).with_threshold(3).mark_rows("box300", "ok").ranking(50, reviewed=False)
    np.testing.assert_array_equal(marked.with_threshold(3).ranking(50, reviewed=False), expected)


def test_top_reorders_new_rows(box_result):
    batch = box_result.detect(create_boxes().iloc[50:400]).mark_rows(BOX_FAULTS["heavy"][:2], "outlier")
    assert set(list_unreviewed(batch, 13)) == set(BOX_FAULTS["heavy"][2:])
    assert "zero in height" in " ".join(batch.group_outliers()["description"])
