"""Passes over the coordinates of whole rows, which are float32 by (coordinate, row)."""

import numpy as np

from ..compiler.jit import kernel


@kernel
def compress_coordinates(coordinates: np.ndarray, inverse_units: np.ndarray) -> None:
    """Scale in place, and compress values beyond about one unit like a square root."""
    half, quarter = np.float32(0.5), np.float32(0.25)
    for index in range(len(coordinates)):
        values, inverse_unit = coordinates[index], inverse_units[index]
        for row in range(len(values)):
            value = values[row] * inverse_unit
            values[row] = value / (half + np.sqrt(quarter + half * abs(value)))


@kernel
def add_weighted_coordinates(coordinates: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    """Add to `sums` by row. Unlike a matrix product, this rounds a row the same way in any batch."""
    for index in range(len(coordinates)):
        values, weight = coordinates[index], weights[index]
        for row in range(len(sums)):
            sums[row] += values[row] * weight
