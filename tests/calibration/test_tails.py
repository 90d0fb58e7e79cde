"""Fitted tails against SciPy's distributions."""

import numpy as np
import pytest
from scipy import stats

from subspace_lab.calibration.tails import TailModel

DISTRIBUTIONS = {"normal": stats.norm(3, 2), "Student": stats.t(3), "log-normal": stats.lognorm(1)}


def fit_samples(distribution, row_count=20_000, series_count=9):
    return TailModel.fit(distribution.rvs((series_count, row_count), random_state=np.random.default_rng(0)))


@pytest.mark.parametrize("name", DISTRIBUTIONS)
@pytest.mark.parametrize(("surprisal", "tolerance"), [(2, 0.25), (4, 0.5), (6, 1), (8, 2)])
def test_compute_two_sided_matches_the_true_upper_tail(name, surprisal, tolerance):
    distribution = DISTRIBUTIONS[name]
    true_quantiles = np.full((9, 1), distribution.isf(np.exp(-surprisal) / 2))
    actual = fit_samples(distribution).compute_two_sided(true_quantiles)
    assert np.median(actual) == pytest.approx(surprisal, abs=tolerance)


@pytest.mark.parametrize("name", DISTRIBUTIONS)
@pytest.mark.parametrize("row_count", [50, 500, 20_000])
def test_compute_bounds_leaves_at_most_twice_the_stated_probability_outside(name, row_count):
    distribution = DISTRIBUTIONS[name]
    lower_bounds, upper_bounds = fit_samples(distribution, row_count, 40).compute_bounds(-np.log(0.001))
    assert np.mean(distribution.cdf(lower_bounds) + distribution.sf(upper_bounds)) < 0.002 + 0.2 / row_count


@pytest.mark.parametrize("name", ["normal", "Student"])
def test_compute_bounds_matches_the_true_95_percent_interval(name):
    distribution = DISTRIBUTIONS[name]
    bounds = np.median(fit_samples(distribution).compute_bounds(-np.log(0.05)), axis=1)
    np.testing.assert_allclose(distribution.cdf(bounds), [0.025, 0.975], atol=0.008)


@pytest.mark.parametrize("surprisal", [0.3, 3, 12, 25])
def test_compute_bounds_inverts_compute_two_sided(surprisal):
    model = fit_samples(DISTRIBUTIONS["log-normal"], 2000)
    np.testing.assert_allclose(model.compute_two_sided(model.compute_bounds(surprisal).T), surprisal, rtol=1e-3)


def test_compute_upper_rises_with_the_value_and_is_one_sided():
    model = fit_samples(stats.norm(), series_count=1)
    assert (np.diff(model.compute_upper(np.linspace(-6, 6, 100)[None])) > 0).all()
    probabilities = np.array([[0.5, 0.05, 0.01]])
    np.testing.assert_allclose(model.compute_upper(stats.norm.isf(probabilities)), -np.log(probabilities), atol=0.4)


@pytest.mark.parametrize("clump_value", [12, 1e15, -1e15])
@pytest.mark.parametrize("clump_count", [1, 20, 200])
def test_fit_leaves_out_a_clump_beyond_a_gap(clump_count, clump_value):
    values = np.random.default_rng(1).normal(size=(1, 2000))
    values[0, :clump_count] += clump_value
    model, clean_model = TailModel.fit(values), TailModel.fit(values[:, clump_count:])
    queries = np.array([[-7, 7, clump_value]])
    assert (model.compute_two_sided(queries) > 0.8 * clean_model.compute_two_sided(queries)).all()


def test_fit_ignores_missing_values():
    values = np.random.default_rng(2).normal(size=(2, 500))
    padded = np.hstack([np.full((2, 300), np.nan), values])
    actual = TailModel.fit(padded).compute_two_sided(padded)
    assert np.isnan(actual[:, :300]).all()
    np.testing.assert_array_equal(actual[:, 300:], TailModel.fit(values).compute_two_sided(values))


def test_fit_is_no_narrower_than_a_normal_with_min_deviations():
    values = np.array([[3.0, 6.0]])
    actual = TailModel.fit(np.zeros((1, 1000)), 1.0).compute_two_sided(values)
    assert (actual < -np.log(2 * stats.norm.sf(values)) + np.log(1000)).all()
    assert actual[0, 0] < actual[0, 1]


def test_compute_two_sided_does_not_overstate_the_tail_of_counts():
    distribution, counts = stats.poisson(2), np.arange(4, 10)
    actual = fit_samples(distribution, series_count=1).compute_two_sided(counts[None])[0]
    assert (actual < -np.log(distribution.sf(counts - 1))).all()
    assert actual[-1] > 5
