import numpy as np
import pytest

from subspace_lab.kernels.cells.regression import FitSettings, TermSelection, fit_terms

ROW_COUNT = 400


def fit_selection(matrix, row_indices, term_indices, response, max_fit_count):
    term_count = len(term_indices)
    selection = TermSelection(
        matrix, matrix @ matrix.T, row_indices, term_indices, np.arange(term_count), np.full(term_count, np.nan)
    )
    weights, residuals = np.empty((1, term_count + 1)), np.empty(len(row_indices))
    settings = FitSettings(False, 1e-4, 0.0, max_fit_count, 12.0, 0.02, 3.5, 0.96)
    fit_terms(selection, np.ones(term_count, bool), response[None, row_indices].copy(), settings, weights, residuals)
    return weights[0], residuals


def solve_least_squares(predictors, response):
    return np.linalg.lstsq(np.vstack([predictors, np.ones(len(response))]).T, response)[0]


@pytest.fixture
def matrix():
    values = np.random.default_rng(0).normal(size=(7, ROW_COUNT))
    return values - values.mean(axis=1, keepdims=True)


@pytest.mark.parametrize("row_step", [1, 3])
def test_fit_terms_equals_least_squares_on_a_part_of_the_pool(matrix, row_step):
    response = 3 + 2 * matrix[5] - matrix[1] + np.random.default_rng(1).normal(0, 0.1, ROW_COUNT)
    rows = np.arange(0, ROW_COUNT, row_step)
    weights, residuals = fit_selection(matrix, rows, np.array([5, 0, 1, 3]), response, 1)
    expected = solve_least_squares(matrix[[5, 1]][:, rows], response[rows])
    np.testing.assert_allclose(weights, [expected[0], 0, expected[1], 0, expected[2]], atol=1e-10)
    np.testing.assert_allclose(residuals, (response - expected[:2] @ matrix[[5, 1]] - expected[2])[rows], atol=1e-10)


def test_fit_terms_trims_outliers_and_still_returns_their_residuals(matrix):
    response = 2 * matrix[0] + np.random.default_rng(1).uniform(-0.1, 0.1, ROW_COUNT)
    response[:20] += 10
    weights, residuals = fit_selection(matrix, np.arange(ROW_COUNT), np.array([0]), response, 5)
    np.testing.assert_allclose(weights, solve_least_squares(matrix[0, 20:], response[20:]), atol=1e-10)
    np.testing.assert_allclose(residuals[:20], 10, atol=0.12)
