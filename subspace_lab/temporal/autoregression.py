"""Each series as a linear function of its own past, which turns it into nearly independent innovations."""

from typing import NamedTuple

import numpy as np

from ..kernels.temporal.filters import (
    MEAN_COUNT,
    MEMORY_LENGTH,
    apply_transpose,
    compute_ages,
    compute_innovations,
    sample_means,
)
from .statistics import fit_robust_covariances, sample_steps, solve_regressions

_MIN_SLOW_WEIGHT = -0.02
_RESPONSE_LENGTH = 12 * MEMORY_LENGTH  # an impulse has decayed by then


class Autoregression(NamedTuple):
    ages: np.ndarray  # by (column, step)
    weights: np.ndarray  # by (column, mean)

    @classmethod
    def fit(cls, values: np.ndarray, is_start: np.ndarray, max_levels: np.ndarray | float) -> Autoregression:
        """Fit to centred series. Nothing is predicted from before a step at which `is_start` is set.

        Steps whose recent level exceeds `max_levels` are left out, so that a long fault does not pass for persistence.
        """
        ages, steps = np.empty(values.shape, np.int16), sample_steps(values.shape[1])
        compute_ages(values, is_start, ages)
        means = np.empty((len(values), MEAN_COUNT, len(steps)), np.float32)
        sample_means(values, ages, steps, means)
        # Differences of successive means span the same space, and are far better conditioned in float32.
        samples = np.concatenate([values.take(steps, axis=1)[:, None], means], axis=1)
        samples[:, :-1] -= means
        samples[:, 0][np.abs(means[:, 1:]).max(axis=1) > max_levels] = np.nan
        coefficients = solve_regressions(fit_robust_covariances(samples))
        # A level does not grow by itself. The slowest mean varies little, so that noise could give it any weight.
        coefficients[:, -1] = np.minimum(np.maximum(coefficients[:, -1], coefficients[:, -2] + _MIN_SLOW_WEIGHT), 0)
        weights = np.diff(coefficients, axis=1, prepend=-1)
        return cls(ages, weights.astype(np.float32))

    def compute_innovations(self, values: np.ndarray) -> np.ndarray:
        innovations = np.empty_like(values)
        compute_innovations(values, *self, innovations)
        return innovations

    def apply_transpose(self, innovations: np.ndarray) -> np.ndarray:
        gradients = np.empty_like(innovations)
        apply_transpose(innovations, *self, gradients)
        return gradients

    def compute_responses(self) -> tuple[np.ndarray, np.ndarray]:
        """Compute, by (column, lag), the innovations of an impulse, and a row of a long series' precision matrix."""
        impulse = np.zeros((len(self.weights), 2 * _RESPONSE_LENGTH), np.float32)
        impulse[:, _RESPONSE_LENGTH] = 1
        steady = Autoregression(np.full(impulse.shape, MEMORY_LENGTH, np.int16), self.weights)
        response = steady.compute_innovations(impulse)
        row = steady.apply_transpose(response)
        return response[:, _RESPONSE_LENGTH:].copy(), row[:, _RESPONSE_LENGTH:0:-1].copy()
