"""Scaling innovations, and summarising them in blocks of steps."""

import numpy as np

from ..compiler.jit import kernel

BLOCK_LENGTH = 4
_MAGNITUDE_FLOOR = 0.4  # keeps the logarithm of a small innovation from dominating its block
_MAX_MAGNITUDE = 1e6
_RESTART_VARIANCE = 6  # over the age, is added to the variance after a restart, when the means have seen few values
_RESTART_STEP_COUNT = 64


@kernel
def discount_innovations(
    innovations: np.ndarray,  # in place
    predictions: np.ndarray,
    inflations: np.ndarray,
    move_scales: np.ndarray,  # by column: a change of the prediction by this much doubles the error's variance
    is_resting: np.ndarray,
    ages: np.ndarray,
) -> None:
    """Shrink innovations after a restart and where partners are missing or move fast; NaN where the sensor rests."""
    for column in range(len(innovations)):
        # Shifted views keep the indices non-negative, so that the loop is vectorised.
        own, rests, age = innovations[column, 1:], is_resting[column, 1:], ages[column, 1:]
        predicted, previous_predicted = predictions[column, 1:], predictions[column]
        inflation, previous_inflation = inflations[column, 1:], inflations[column]
        inverse_scale = np.float32(1) / move_scales[column]
        for step in range(len(own)):
            move = (predicted[step] - previous_predicted[step]) * inverse_scale
            is_after_restart = (age[step] > 0) & (age[step] < _RESTART_STEP_COUNT)
            restart_variance = np.float32(_RESTART_VARIANCE) / np.float32(age[step])
            variance = np.float32(1) + move * move + (restart_variance if is_after_restart else np.float32(0))
            discounted = own[step] / (max(inflation[step], previous_inflation[step]) * np.sqrt(variance))
            own[step] = np.float32(np.nan) if rests[step] else discounted


@kernel
def multiply_block_magnitudes(innovations: np.ndarray, products: np.ndarray) -> None:
    """Write, by (innovations or their changes, column, block), the product of the magnitudes; NaN if one is missing."""
    floor, limit, half_root = np.float32(_MAGNITUDE_FLOOR), np.float32(_MAX_MAGNITUDE), np.float32(np.sqrt(0.5))
    for column in range(len(innovations)):
        own, previous = innovations[column], np.float32(0)
        for block in range(products.shape[2]):
            product = change_product = np.float32(1)
            for step in range(block * BLOCK_LENGTH, (block + 1) * BLOCK_LENGTH):
                magnitude, change = abs(own[step]), abs(own[step] - previous) * half_root
                product *= floor + (limit if magnitude > limit else magnitude)
                change_product *= floor + (limit if change > limit else change)
                previous = own[step]
            products[0, column, block], products[1, column, block] = product, change_product


@kernel
def multiply_blocks(values: np.ndarray, factors: np.ndarray) -> None:
    """Multiply `values` by (column, step) in place, by `factors` by (column, block)."""
    for column in range(len(values)):
        for block in range(factors.shape[1]):
            for step in range(block * BLOCK_LENGTH, (block + 1) * BLOCK_LENGTH):
                values[column, step] *= factors[column, block]
