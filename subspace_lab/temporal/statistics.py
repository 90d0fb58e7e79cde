"""Robust statistics of series by (column, step), from a fixed sample of the steps."""

import math
from functools import lru_cache

import numpy as np

from ..kernels.compiler.simd import LANES
from ..kernels.temporal.statistics import (
    compute_residual_sizes,
    compute_weighted_moments,
    select_quantiles,
    weight_leverages,
    weight_residuals,
)
from .config import TEMPORAL_CONFIG

_GOLDEN_FRACTION = (np.sqrt(5) - 1) / 2
_NORMAL_ABSOLUTE_QUANTILE = (0.8, 1.2816)
_REWEIGHTING_COUNT = 2
_LEVERAGE_SAMPLE_COUNT = 512


@lru_cache(maxsize=32)
def sample_steps(step_count: int, sample_count: int = TEMPORAL_CONFIG.sample_step_count) -> np.ndarray:
    """Select ascending steps evenly, but not periodically: a fixed stride could always hit the same phase.

    The array is shared between callers, which must not change it.
    """
    if step_count <= 2 * sample_count:
        return np.arange(step_count)
    strata = np.arange(sample_count)
    return ((strata + strata * _GOLDEN_FRACTION % 1) * (step_count / sample_count)).astype(np.int64)


def take_sample(values: np.ndarray) -> np.ndarray:
    return values.take(sample_steps(values.shape[-1]), axis=-1)


def take_changes(values: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Return the difference from each of `steps` to the next step, by (column, index into `steps`)."""
    return values.take(steps + 1, axis=1) - values.take(steps, axis=1)


def compute_quantiles(values: np.ndarray, *fractions: float) -> np.ndarray:
    """Compute float32 quantiles along the last axis, without NaN, by (fraction, ..., 1); NaN where all values are."""
    rows = np.ascontiguousarray(values, np.float32).reshape(math.prod(values.shape[:-1]), values.shape[-1])
    quantiles = np.empty((len(fractions), len(rows)), np.float32)
    padded = np.full((rows.shape[1] // LANES + 1) * LANES, np.nan, np.float32)
    select_quantiles(rows, np.array(fractions, float), padded, quantiles)
    return quantiles.reshape(len(fractions), *values.shape[:-1], 1)


def compute_deviations(values: np.ndarray) -> np.ndarray:
    """Estimate the standard deviation about zero along the last axis, unaffected by the largest fifth of the values."""
    fraction, normal_quantile = _NORMAL_ABSOLUTE_QUANTILE
    return compute_quantiles(np.abs(values), fraction)[0] / np.float32(normal_quantile)


def compute_means(values: np.ndarray) -> np.ndarray:
    """Average along the last axis, which is kept, without NaN. The mean is NaN where all values are."""
    sums = values.sum(axis=-1, keepdims=True)
    if values.size and not np.isnan(sums).any():
        return sums / values.shape[-1]
    is_present = ~np.isnan(values)
    counts = np.count_nonzero(is_present, axis=-1, keepdims=True).astype(values.dtype)
    return np.where(is_present, values, 0).sum(axis=-1, keepdims=True) / np.where(counts > 0, counts, np.nan)


def standardize(
    values: np.ndarray, sample_count: int = TEMPORAL_CONFIG.sample_step_count
) -> tuple[np.ndarray, np.ndarray]:
    """Return each series' median, and its standard deviation once the outer 1% on each side is clipped."""
    sample = values.take(sample_steps(values.shape[1], sample_count), axis=1)
    low, medians, high = compute_quantiles(sample, 0.01, 0.5, 0.99)
    clipped = np.clip(sample, low, high).astype(np.float64)
    deviations = np.sqrt(compute_means(np.square(clipped - compute_means(clipped))))
    if (is_flat := ~(deviations[:, 0] > 0)).any():
        deviations[is_flat] = np.sqrt(compute_means(np.square(values[is_flat] - medians[is_flat], dtype=np.float64)))
    return np.nan_to_num(medians).astype(np.float32), np.where(deviations > 1e-30, deviations, 1).astype(np.float32)


def fit_robust_covariances(samples: np.ndarray) -> np.ndarray:
    """Compute second moments of samples by (regression, variable, step), whose first variable is the target.

    Steps with a missing value are left out, and those with a large residual get little weight.
    """
    regression_count, variable_count, step_count = samples.shape
    is_complete = ~np.isnan(samples).any(axis=1)
    padded = np.zeros((regression_count, variable_count, math.ceil(step_count / LANES) * LANES), np.float32)
    np.copyto(padded[:, :, :step_count], samples, where=is_complete[:, None])
    leverage_weights = np.zeros((regression_count, padded.shape[2]), np.float32)
    leverage_weights[:, :step_count] = is_complete

    def compute_covariances(weights: np.ndarray) -> np.ndarray:
        moments = np.empty((regression_count, variable_count, variable_count, LANES), np.float32)
        compute_weighted_moments(padded, weights, moments)
        return moments.sum(axis=-1, dtype=np.float64) / np.maximum(weights.sum(axis=1), 1)[:, None, None]

    # Bounding the leverage keeps one wild predictor from deciding the first fit.
    thinned = padded[:, :, :: max(step_count // _LEVERAGE_SAMPLE_COUNT, 1)].copy()
    thinned[thinned == 0] = np.nan
    weight_leverages(padded, np.fmax(3 * compute_deviations(thinned)[:, :, 0], 1e-9), leverage_weights)
    covariances, weights = compute_covariances(leverage_weights), np.empty_like(leverage_weights)
    for _ in range(_REWEIGHTING_COUNT):
        compute_residual_sizes(padded, solve_regressions(covariances).astype(np.float32), weights)
        weight_residuals(weights, 3 * compute_deviations(weights)[:, 0], leverage_weights)
        covariances = compute_covariances(weights)
    return covariances


def solve_regressions(covariances: np.ndarray) -> np.ndarray:
    """Regress the first variable on the others. A variable with zero variance gets a zero coefficient."""
    gram = covariances[..., 1:, 1:]
    gram = gram + np.eye(gram.shape[-1]) * (1e-6 * gram + 1e-20)
    return np.linalg.solve(gram, covariances[..., 1:, :1])[..., 0]


def compute_root_mean_square(values: np.ndarray) -> float:
    """Compute it without NaN; 0 if there is no value."""
    present = values[~np.isnan(values)]
    return float(np.sqrt(present @ present / max(len(present), 1)))
