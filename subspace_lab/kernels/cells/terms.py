"""Evaluate sparse additive models: each output is an intercept plus a few weighted functions of single features."""

import numpy as np

from ..compiler.jit import kernel, leaf_helper
from ..compiler.simd import LANES, load, maximum, minimum, multiply_add, splat, store

# What a term takes of its feature: the value clipped to [low, high], whether it equals low, or whether it is missing.
CLIPPED, EQUALS, IS_MISSING = range(3)
TERM_DTYPE = np.dtype(
    [
        ("output", np.int32),
        ("feature", np.int32),
        ("kind", np.int32),
        ("low", np.float32),
        ("high", np.float32),
        ("mean", np.float32),  # subtracted from the term, so that a missing feature adds nothing
        ("weight", np.float32),
    ]
)
_BLOCK_ROW_COUNT = 512  # an output's block stays in the first-level cache
_IS_KNOWN, _LOWEST, _HIGHEST, _HAS_MISSING = range(4)


@kernel
def add_terms(features: np.ndarray, terms: np.ndarray, outputs: np.ndarray) -> None:
    """Add the terms to `outputs`. Both arrays are float32 by (feature or output, row)."""
    zero, one = np.float32(0), np.float32(1)
    ranges, lanes = np.empty((len(features), 4), np.float32), np.empty(3 * LANES, np.float32)
    for start in range(0, features.shape[1], _BLOCK_ROW_COUNT):
        for feature in range(len(features)):
            ranges[feature, _IS_KNOWN] = False
        for term in terms:
            source = features[term.feature, start : start + _BLOCK_ROW_COUNT]
            low, high, mean, weight = term.low, term.high, term.mean, term.weight
            # Most terms guard against missing or extreme values, and add nothing to a block that has none.
            if len(source) >= LANES and (term.kind == IS_MISSING or (term.kind == CLIPPED and mean in (low, high))):
                own_range = ranges[term.feature]
                if not own_range[_IS_KNOWN]:
                    _measure_range(source, lanes, own_range)
                if term.kind == IS_MISSING:
                    if not own_range[_HAS_MISSING]:
                        continue
                elif own_range[_HIGHEST] <= low == mean or own_range[_LOWEST] >= high == mean:
                    continue
            target = outputs[term.output, start : start + _BLOCK_ROW_COUNT]
            if term.kind == CLIPPED:
                for row in range(len(source)):
                    value = source[row]
                    clipped = low if value < low else high if value > high else value
                    target[row] += zero if np.isnan(value) else (clipped - mean) * weight
            elif term.kind == EQUALS:
                for row in range(len(source)):
                    value = source[row]
                    target[row] += zero if np.isnan(value) else ((one if value == low else zero) - mean) * weight
            else:
                for row in range(len(source)):
                    target[row] += weight if np.isnan(source[row]) else zero


@leaf_helper
def _measure_range(values: np.ndarray, lanes: np.ndarray, value_range: np.ndarray) -> None:
    lowest, highest, missing_marker = splat(np.inf), splat(-np.inf), splat(0)
    for start in range(0, len(values), LANES):
        vector = load(values, min(start, len(values) - LANES))
        lowest, highest = minimum(vector, lowest), maximum(vector, highest)
        missing_marker = multiply_add(vector, splat(0), missing_marker)
    store(lanes, 0, lowest)
    store(lanes, LANES, highest)
    store(lanes, 2 * LANES, missing_marker)
    low, high, marker = lanes[0], lanes[LANES], lanes[2 * LANES]
    for lane in range(1, LANES):
        low, high, marker = min(low, lanes[lane]), max(high, lanes[LANES + lane]), marker + lanes[2 * LANES + lane]
    value_range[_IS_KNOWN], value_range[_HAS_MISSING] = True, np.isnan(marker)
    value_range[_LOWEST], value_range[_HIGHEST] = low, high
