"""Outliers hide neither each other nor subtler ones."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import subspace_lab as sl


@pytest.mark.parametrize("fraction", [0.01, 0.02, 0.05, 0.1])
@pytest.mark.parametrize("draw", range(3))
def test_auto_ranks_rows_shifted_by_eight_deviations_first(fraction, draw):
    rng = np.random.default_rng(draw)
    values, is_shifted = rng.normal(size=(3000, 6)), rng.random(3000) < fraction
    values[is_shifted, 0] += 8
    assert roc_auc_score(is_shifted, sl.detect(values).scores) > 0.999


@pytest.mark.parametrize("wild_value", [2e3, 1e7, 1e15, -9.2e18])
@pytest.mark.parametrize("wild_count", [5, 20, 100])
def test_auto_flags_a_wild_clump_and_the_outlier_behind_it(wild_count, wild_value):
    values = np.random.default_rng(0).normal(500, 50, (1000, 2))
    values[:wild_count, 0], values[wild_count, 0] = wild_value, 900
    flags = sl.detect(values, missing=[]).flags.to_numpy()
    assert flags[: wild_count + 1].all()
    assert flags[wild_count + 1 :].sum() <= 3


@pytest.mark.parametrize("column_count", [1, 4])
@pytest.mark.parametrize("draw", range(3))
def test_auto_flags_one_wild_value_in_twelve_rows(column_count, draw):
    values = np.random.default_rng(draw).normal(20, 1, (12, column_count)).round(1)
    values[5, 0] *= 10
    result = sl.detect(values)
    assert np.flatnonzero(result.flags).tolist() == [5]
    assert result.explain(5).suspect == 0


@pytest.mark.slow
def test_auto_flags_the_errors_of_a_wide_table_in_which_a_fifth_of_the_rows_have_one():
    frame = sl.planted(3000, 300, outliers=10, seed=3)
    outlier_mask = frame.pop("outlier").to_numpy() > 0
    flag_mask = sl.detect(frame).flags.to_numpy()
    assert outlier_mask.mean() == 0.2
    assert flag_mask[outlier_mask].mean() > 0.9
    assert flag_mask[~outlier_mask].mean() < 0.01


@pytest.mark.parametrize("wild_value", [2e3, 1e15])
@pytest.mark.parametrize("wild_count", [250, 500, 700])
def test_auto_does_not_flag_ordinary_rows_with_a_large_clump(wild_count, wild_value):
    values = np.random.default_rng(1).normal(500, 50, (5000, 2))
    values[:wild_count, 0] = wild_value
    flags = sl.detect(values, missing=[]).flags.to_numpy()
    assert flags[:wild_count].all()
    assert flags[wild_count:].mean() <= 0.003


def test_auto_flags_a_clump_that_is_shifted_a_little_in_many_columns():
    values = np.random.default_rng(0).normal(size=(3000, 30))
    values[:240] = 2.5 + values[:240] / 10
    flags = sl.detect(values).flags.to_numpy()
    assert flags[:240].all()
    assert flags[240:].mean() <= 0.003
