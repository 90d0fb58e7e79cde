"""An autoregression on exponentially weighted means of the past: its design, its innovations, and its transpose."""

from typing import Any

import numpy as np

from ..compiler.jit import kernel, leaf_helper

MEAN_COUNT = 4
MEMORY_LENGTH = 128  # of the slowest mean, in steps
_TINY = np.float32(1e-20)  # keeps decaying means from becoming subnormal, which is slow
MAX_GAP_LENGTH = 3  # after more missing values, the means restart


@leaf_helper
def _get_rates(age: int) -> tuple[Any, Any, Any]:
    """The rates of all means but the first, which is the last value. A young mean weights its values equally."""
    if age == MEMORY_LENGTH:
        return np.float32(1 / 4), np.float32(1 / 20), np.float32(1 / MEMORY_LENGTH)
    equal_rate = np.float32(1) / np.float32(age + 1)
    return (
        max(equal_rate, np.float32(1 / 4)),
        max(equal_rate, np.float32(1 / 20)),
        max(equal_rate, np.float32(1 / MEMORY_LENGTH)),
    )


@leaf_helper
def _update_means(fast: Any, medium: Any, slow: Any, value: Any, age: int) -> tuple[Any, Any, Any]:
    one, rates, value = np.float32(1), _get_rates(age), value + _TINY
    return (
        (one - rates[0]) * fast + rates[0] * value,
        (one - rates[1]) * medium + rates[1] * value,
        (one - rates[2]) * slow + rates[2] * value,
    )


@kernel
def compute_ages(values: np.ndarray, is_start: np.ndarray, ages: np.ndarray) -> None:
    """Count the values since the last restart, up to `MEMORY_LENGTH`; -1 for a missing value."""
    for column in range(len(values)):
        age = gap_length = 0
        for step in range(values.shape[1]):
            if is_start[step] or gap_length > MAX_GAP_LENGTH:
                age = 0
            if np.isnan(values[column, step]):
                ages[column, step] = -1
                gap_length += 1
            else:
                ages[column, step] = age
                age, gap_length = min(age + 1, MEMORY_LENGTH), 0


@kernel
def sample_means(values: np.ndarray, ages: np.ndarray, steps: np.ndarray, means: np.ndarray) -> None:
    """Write the means before each of the ascending `steps`, by (column, mean, sampled step); NaN at a restart."""
    for column in range(len(values)):
        last = fast = medium = slow = np.float32(0)
        start = 0
        for index in range(len(steps)):
            for step in range(np.uint64(start), np.uint64(steps[index])):
                if ages[column, step] >= 0:
                    last = values[column, step]
                    fast, medium, slow = _update_means(fast, medium, slow, last, ages[column, step])
            start = steps[index]
            means[column, 0, index] = last if ages[column, start] > 0 else np.nan
            means[column, 1, index], means[column, 2, index], means[column, 3, index] = fast, medium, slow


@kernel
def compute_innovations(values: np.ndarray, ages: np.ndarray, weights: np.ndarray, innovations: np.ndarray) -> None:
    """Subtract the weighted means of its past from each value; NaN for a missing value and at a restart."""
    for column in range(len(values)):
        last = fast = medium = slow = np.float32(0)
        last_weight, fast_weight, medium_weight, slow_weight = weights[column]
        for step in range(values.shape[1]):
            value, age = values[column, step], ages[column, step]
            predicted = last_weight * last + fast_weight * fast + medium_weight * medium + slow_weight * slow
            innovations[column, step] = value - predicted if age > 0 else np.nan
            if age >= 0:
                last = value
                fast, medium, slow = _update_means(fast, medium, slow, last, age)


@kernel
def apply_transpose(innovations: np.ndarray, ages: np.ndarray, weights: np.ndarray, gradients: np.ndarray) -> None:
    """Multiply by the transpose of the linear map of `compute_innovations`. NaN counts as zero."""
    zero = np.float32(0)
    for column in range(len(innovations)):
        last = fast = medium = slow = zero
        last_weight, fast_weight, medium_weight, slow_weight = weights[column]
        for step in range(innovations.shape[1] - 1, -1, -1):
            innovation, age = innovations[column, step], ages[column, step]
            if age < 0:
                gradients[column, step] = 0
                continue
            innovation, rates = _TINY if np.isnan(innovation) else innovation + _TINY, _get_rates(age)
            gradients[column, step] = innovation - (last + rates[0] * fast + rates[1] * medium + rates[2] * slow)
            last = last_weight * innovation
            fast = (np.float32(1) - rates[0]) * fast + fast_weight * innovation
            medium = (np.float32(1) - rates[1]) * medium + medium_weight * innovation
            slow = (np.float32(1) - rates[2]) * slow + slow_weight * innovation
