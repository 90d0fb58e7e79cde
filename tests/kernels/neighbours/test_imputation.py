"""Imputation copies a near donor's value, unless that value is an outlier's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from subspace_lab.kernels.neighbours.imputation import impute_from_nearest


def impute_points(points, donor_points):
    points = np.array(points, np.float64)
    impute_from_nearest(points, np.ascontiguousarray(np.transpose(donor_points), np.float64))
    return points


def create_line():
    return np.arange(30.0)[:, None] * [1, 2]


def test_impute_from_nearest_copies_nearest_plausible_value():
    assert_array_equal(impute_points([[10.2, np.nan], [np.nan, 39.5]], create_line()), [[10.2, 20], [20, 39.5]])


@pytest.mark.parametrize(("outlier_indices", "expected_value"), [([10], 22), ([10, 11], 18), ([9, 10, 11], 24)])
def test_impute_from_nearest_skips_outlying_donors(outlier_indices, expected_value):
    donor_points = create_line()
    donor_points[outlier_indices, 1] = 500
    assert impute_points([[10.2, np.nan]], donor_points)[0, 1] == expected_value


def test_impute_from_nearest_skips_value_that_is_only_locally_outlying():
    donor_points = create_line()
    donor_points[3, 1] = 50
    assert impute_points([[3.2, np.nan]], donor_points)[0, 1] == 8


def test_impute_from_nearest_preserves_dependency_between_missing_columns():
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2 * np.pi, 300)
    donor_points = np.column_stack([rng.random(300), np.cos(angles), np.sin(angles)])
    imputed_points = impute_points(np.column_stack([rng.random(100), np.full((100, 2), np.nan)]), donor_points)
    assert_allclose(np.hypot(*imputed_points[:, 1:].T), 1)


def test_impute_from_nearest_handles_columns_with_one_value_or_none():
    donor_points = [[0, np.nan, np.nan], [9, 4, np.nan]]
    assert_array_equal(impute_points([[0, np.nan, np.nan]], donor_points), [[0, 4, 0]])
