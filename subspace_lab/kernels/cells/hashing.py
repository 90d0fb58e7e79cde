"""A 64-bit hash of each row's values."""

import numpy as np

from ..compiler.jit import kernel
from ..compiler.numerics import bitcast_to_int

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@kernel
def hash_rows(values: np.ndarray, hashes: np.ndarray) -> None:
    """Fill the uint64 `hashes` from float64 rows. All NaNs are equal, and so are 0 and -0."""
    for row in range(len(values)):
        total = np.uint64(0)
        for column in range(values.shape[1]):
            value = values[row, column]
            bits = np.uint64(1) if np.isnan(value) else np.uint64(bitcast_to_int(value + 0.0))
            mixed = (bits ^ (bits >> np.uint64(32))) * _MULTIPLIER + np.uint64(column)
            mixed = (mixed ^ (mixed >> np.uint64(29))) * _MULTIPLIER
            total += (mixed ^ (mixed >> np.uint64(32))) * np.uint64(2 * column + 1)
        hashes[row] = total
