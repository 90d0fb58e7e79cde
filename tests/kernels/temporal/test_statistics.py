import numpy as np
import pytest
from scipy.ndimage import uniform_filter1d

from subspace_lab.kernels.temporal.cycles import add_profiles
from subspace_lab.temporal.residuals import compute_local_means
from subspace_lab.temporal.statistics import compute_quantiles, fit_robust_covariances, solve_regressions


@pytest.mark.parametrize("length", [1, 15, 16, 17, 700])
def test_compute_quantiles_matches_numpy_with_ties_and_missing_values(length):
    rng, fractions = np.random.default_rng(length), (0.0, 0.01, 0.5, 0.8, 1.0)
    values = rng.normal(size=(4, length)).astype(np.float32)
    values[1], values[2] = values[1].round(), np.sort(values[2])
    values[3, 1::3] = np.nan
    expected = np.nanquantile(values, fractions, axis=1, method="nearest", keepdims=True)
    np.testing.assert_array_equal(compute_quantiles(values, *fractions), expected)


@pytest.mark.parametrize("length", [0, 20])
def test_compute_quantiles_is_nan_without_values(length):
    assert np.isnan(compute_quantiles(np.full((2, length), np.nan, np.float32), 0.5)).all()


def test_fit_robust_covariances_recovers_coefficients_despite_wild_and_missing_values():
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(1, 3, 1001)).astype(np.float32)
    samples[0, 0] = 2 * samples[0, 1] - samples[0, 2] + 0.05 * samples[0, 0]
    samples[0, 0, ::20], samples[0, 1, 7::50], samples[0, 2, 3::9] = 30, 1e5, np.nan
    np.testing.assert_allclose(solve_regressions(fit_robust_covariances(samples))[0], [2, -1], atol=0.01)


def test_compute_local_means_matches_scipy():
    values = np.random.default_rng(0).normal(size=(2, 50)).astype(np.float32)
    values[0, 7] = np.nan
    np.testing.assert_allclose(
        compute_local_means(values), uniform_filter1d(np.nan_to_num(values), 9, axis=1), atol=1e-6
    )


def test_add_profiles_matches_periodic_interpolation():
    profiles, positions = np.random.default_rng(0).normal(size=(2, 6)).astype(np.float32), np.linspace(0, 20, 70)
    cycles = np.zeros((2, 70), np.float32)
    add_profiles(profiles, np.array([1]), positions, cycles)
    np.testing.assert_allclose(cycles[1], np.interp(positions, np.arange(6), profiles[1], period=6), atol=1e-6)
    assert not cycles[0].any()
