"""Counter-based random numbers: a pure function of their key, so that task scheduling cannot change them."""

import numpy as np

from .jit import inline_helper


@inline_helper
def mix_state(state: np.uint64, value: int) -> np.uint64:
    """Combine `value` with `state` by one step of the SplitMix64 generator."""
    mixed = np.uint64(state) + (np.uint64(value) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


@inline_helper
def draw_integer(state: np.uint64, count: int) -> np.int64:
    """Map `state` to an integer in `range(count)`, for a `count` below 2**32."""
    return np.int64(((state >> np.uint64(32)) * np.uint64(count)) >> np.uint64(32))
