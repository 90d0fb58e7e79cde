"""Contrast's slices and their statistics, compared with scipy and with direct counts."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import subspace_lab as sl
from subspace_lab.kernels.search.contrast import compute_null_deviation, compute_slice_deviations
from subspace_lab.kernels.search.ranks import rank_columns
from subspace_lab.search.measures.contrast import compute_welch_deviations


def make_points(data_kind, row_count, seed=0):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(row_count, 4))
    points[:, 1] += points[:, 0]
    if data_kind == "tied":
        points = np.column_stack([points[:, 0].round(), points[:, 1] > 1, points[:, 2].clip(0), points[:, 3]])
    if data_kind == "missing":
        points[rng.random(points.shape) < 0.1] = np.nan
    return points


@pytest.mark.parametrize("data_kind", ["continuous", "tied", "missing"])
@pytest.mark.parametrize("row_count", [64, 333, 1000])
@pytest.mark.parametrize("subspace", [(0, 1), (1, 2, 3), (0, 1, 2, 3)])
def test_slice_deviations_match_scipy_for_each_draw(data_kind, row_count, subspace):
    points = make_points(data_kind, row_count)
    draw_range = range(3, 23)
    subspace = np.array(subspace)
    ranks = rank_columns(points, 5)
    (ks_statistics,), _, (slices,) = compute_slice_deviations(
        ranks, subspace[None], draw_range, 0.2, 5, keep_slices=True
    )
    welch_values = compute_welch_deviations(ranks, points, subspace, draw_range, 0.2, 5)
    complete_mask = ~np.isnan(points[:, subspace]).any(axis=1)
    assert np.isfinite(ks_statistics).sum() >= 18
    for draw_index in np.flatnonzero(np.isfinite(ks_statistics)):
        column = points[:, subspace[slices[draw_index].max() - 1]]
        marginal_values = column[complete_mask]
        slice_values = column[slices[draw_index] > 0]
        assert ks_statistics[draw_index] == pytest.approx(
            stats.ks_2samp(marginal_values, slice_values, method="asymp").statistic, abs=1e-5
        )
        moments = [
            value
            for sample in (marginal_values, slice_values)
            for value in (sample.mean(), sample.std(ddof=1), len(sample))
        ]
        assert welch_values[draw_index] == pytest.approx(
            1 - stats.ttest_ind_from_stats(*moments, equal_var=False).pvalue, abs=1e-6
        )


def test_slice_deviations_match_scipy_past_16_bit_ranks():
    points = make_points("continuous", 70_000)
    (ks_statistics,), _, (slices,) = compute_slice_deviations(
        rank_columns(points, 0), np.array([[0, 1]]), range(2), 0.1, 0, keep_slices=True
    )
    columns = [(points[:, draw_slice.max() - 1], draw_slice > 0) for draw_slice in slices]
    expected = [stats.ks_2samp(column, column[slice_mask], method="asymp").statistic for column, slice_mask in columns]
    assert ks_statistics == pytest.approx(expected, abs=1e-5)


def test_slice_of_a_pair_has_consecutive_ranks():
    points = make_points("continuous", 500)
    _, _, (slices,) = compute_slice_deviations(
        rank_columns(points, 0), np.array([[0, 1]]), range(40), 0.1, 0, keep_slices=True
    )
    rank_blocks = [np.sort(stats.rankdata(points[:, 2 - draw_slice.max()])[draw_slice > 0]) for draw_slice in slices]
    assert 10 < np.count_nonzero(slices.max(axis=1) == 1) < 30
    assert all(len(block) == 50 and block[-1] - block[0] == 49 for block in rank_blocks)
    assert len({block[0] for block in rank_blocks}) > 30


@pytest.mark.parametrize("subspace_size", [2, 3, 5])
def test_slice_size_and_null_contrast_are_independent_of_subspace_size(subspace_size):
    points = np.random.default_rng(subspace_size).random((1000, subspace_size))
    subspace = np.arange(subspace_size)[None]
    (ks_statistics,), _, (slices,) = compute_slice_deviations(
        rank_columns(points, 0), subspace, range(400), 0.1, 0, keep_slices=True
    )
    assert np.count_nonzero(slices, axis=1).mean() == pytest.approx(100, rel=0.08)
    assert ks_statistics.mean() == pytest.approx(compute_null_deviation(1000, 0.1), abs=0.012)


def test_contrast_of_identical_columns_matches_known_value():
    column = np.random.default_rng(0).random(1000)
    assert sl.contrast(np.column_stack([column, column]), [0, 1], iterations=400) == pytest.approx(0.67, abs=0.02)


@pytest.mark.parametrize("data_kind", ["binary", "zero-inflated"])
@pytest.mark.parametrize("row_order", ["as drawn", "sorted", "sorted by both"])
def test_contrast_is_not_inflated_by_ties(data_kind, row_order):
    rng = np.random.default_rng(1)
    continuous_points = rng.random((1000, 2))
    tied_points = (
        (continuous_points > 0.95) * 1.0
        if data_kind == "binary"
        else np.where(continuous_points > 0.7, continuous_points, 0)
    )
    row_orders = {
        "as drawn": slice(None),
        "sorted": np.argsort(tied_points[:, 0], kind="stable"),
        "sorted by both": np.lexsort(tied_points.T),
    }
    assert sl.contrast(tied_points[row_orders[row_order]], [0, 1], iterations=400) <= sl.contrast(
        continuous_points, [0, 1], iterations=400
    )


def test_contrast_is_not_inflated_by_missing_values():
    points = np.random.default_rng(0).random((2000, 2))
    incomplete_points = points.copy()
    incomplete_points[:1500, 0] = np.nan
    assert sl.contrast(incomplete_points, [0, 1], iterations=400) < sl.contrast(points, [0, 1], iterations=400) + 0.02


@pytest.mark.parametrize(
    ("column_names", "message"), [(["a"], "two or more"), (["a", "flat"], "vary"), (["a", "z"], "z")]
)
def test_contrast_rejects_unusable_columns(column_names, message):
    with pytest.raises(sl.InputError, match=message):
        sl.contrast(pd.DataFrame({"a": np.linspace(0, 1, 50) ** 2, "flat": 1.5}), column_names)


def test_slice_view_deviation_matches_scipy():
    frame = pd.DataFrame(make_points("continuous", 400)[:, :2], columns=["a", "b"])
    view = sl.slice_view(frame, "b", 1.0, alpha=0.25)
    assert set(frame.index[view.inside]) == set(frame["a"].nlargest(100).index)
    assert view.deviation == pytest.approx(stats.ks_2samp(frame["b"], frame["b"][view.inside]).statistic)
