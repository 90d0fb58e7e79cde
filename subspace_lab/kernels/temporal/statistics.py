"""Quantiles and robust second moments of sampled steps."""

import numpy as np

from ..compiler.jit import kernel, leaf_helper
from ..compiler.numerics import hash_to_index
from ..compiler.simd import (
    LANES,
    count_bits,
    find_lowest_bit,
    less_than_mask,
    load,
    maximum,
    minimum,
    select_less_than,
    splat,
    splat_like,
    store,
)

_MAX_LEVERAGE = np.float32(1e8)
_MAX_RESIDUAL_RATIO = np.float32(1e4)


@kernel
def select_quantiles(values: np.ndarray, fractions: np.ndarray, padded: np.ndarray, quantiles: np.ndarray) -> None:
    """Write the nearest-rank quantiles of each row, by (fraction, row). NaN and infinity are left out.

    `padded` is a buffer of NaN that holds a row, whose length is a positive multiple of `LANES`.
    """
    for row_index in range(len(values)):
        row = values[row_index]
        for index in range(len(row)):
            padded[index] = row[index]
        count = _count_below(padded, np.float64(np.inf))
        for index in range(len(fractions)):
            rank = np.rint(fractions[index] * (count - 1))
            quantiles[index, row_index] = _select_rank(padded, rank) if count else np.nan


@leaf_helper
def _select_rank(values: np.ndarray, rank: float) -> float:
    """Bisect at random values. Counting in vectors is faster than the partitioning of quickselect."""
    low, high, vector_count = -np.inf, np.inf, len(values) // LANES
    iteration = misses = vector_index = 0
    while misses < vector_count:
        vector = load(values, vector_index * LANES)
        candidates = less_than_mask(splat_like(vector, low), vector) & less_than_mask(vector, splat_like(vector, high))
        if candidates:
            pivot = values[vector_index * LANES + find_lowest_bit(candidates)]
            if _count_below(values, np.float64(pivot)) <= rank:
                low = pivot
            else:
                high = pivot
            iteration, misses = iteration + 1, 0
            vector_index = hash_to_index(iteration, vector_count)
        else:
            misses += 1
            vector_index = vector_index + 1 if vector_index + 1 < vector_count else 0
    return low


@leaf_helper
def _count_below(values: np.ndarray, limit: float) -> int:
    count, limits = 0, splat_like(load(values, 0), limit)
    for start in range(0, len(values), LANES):
        count += count_bits(less_than_mask(load(values, start), limits))
    return count


@kernel
def weight_leverages(samples: np.ndarray, limits: np.ndarray, weights: np.ndarray) -> None:
    """Weight each step by the inverse fourth power of its largest ratio to `limits`, if that exceeds 1.

    `samples` is by (regression, variable, step), with a multiple of `LANES` steps. `weights` holds the initial weights.
    """
    regression_count, variable_count, step_count = samples.shape
    for regression in range(regression_count):
        for start in range(0, step_count, LANES):
            squares = splat(1)
            for variable in range(variable_count):
                ratios = load(samples[regression, variable], start) * splat(1 / limits[regression, variable])
                squares = maximum(ratios * ratios, squares)
            squares = minimum(squares, splat(_MAX_LEVERAGE**2))
            store(weights[regression], start, load(weights[regression], start) / (squares * squares))


@kernel
def compute_weighted_moments(samples: np.ndarray, weights: np.ndarray, moments: np.ndarray) -> None:
    """Write the weighted sums of the variables' products, by (regression, variable, variable, lane)."""
    regression_count, variable_count, step_count = samples.shape
    for regression in range(regression_count):
        for first in range(variable_count):
            for second in range(first + 1):
                row, other_row, totals = samples[regression, first], samples[regression, second], splat(0)
                for start in range(0, step_count, LANES):
                    totals = totals + load(row, start) * load(weights[regression], start) * load(other_row, start)
                store(moments[regression, first, second], 0, totals)
                store(moments[regression, second, first], 0, totals)


@kernel
def compute_residual_sizes(samples: np.ndarray, coefficients: np.ndarray, sizes: np.ndarray) -> None:
    """Write the absolute residuals of the first variable, by (regression, step); NaN for a residual of zero."""
    regression_count, variable_count, step_count = samples.shape
    for regression in range(regression_count):
        for start in range(0, step_count, LANES):
            residuals = load(samples[regression, 0], start)
            for variable in range(1, variable_count):
                coefficient = splat(coefficients[regression, variable - 1])
                residuals = residuals - coefficient * load(samples[regression, variable], start)
            residuals = maximum(residuals, splat(0) - residuals)
            store(sizes[regression], start, select_less_than(splat(0), residuals, residuals, splat(np.nan)))


@kernel
def weight_residuals(sizes: np.ndarray, limits: np.ndarray, leverage_weights: np.ndarray) -> None:
    """Replace `sizes` by weights, which fall with the fourth power beyond each regression's limit."""
    for regression in range(len(sizes)):
        for start in range(0, sizes.shape[1], LANES):
            ratios = maximum(load(sizes[regression], start), splat(0)) / splat(limits[regression])
            ratios = minimum(ratios, splat(_MAX_RESIDUAL_RATIO))
            squares = ratios * ratios
            store(sizes[regression], start, load(leverage_weights[regression], start) / (splat(1) + squares * squares))
