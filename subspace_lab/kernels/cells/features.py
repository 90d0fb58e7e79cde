"""From rows in the user's units to float32 features, and from the outputs of regressions to z-scores."""

import numpy as np

from ..compiler.jit import kernel
from .logarithm import compute_log

MAX_MAGNITUDE = 1e15  # its square still fits a float32
_BLOCK_ROW_COUNT = 32  # rows that are transposed together


@kernel
def encode_values(
    values: np.ndarray,  # float64 by (row, column)
    centres: np.ndarray,
    spreads: np.ndarray,
    noise_offsets: np.ndarray,  # float32 by column: adding and subtracting it rounds floating-point noise to zero
    log_floors: np.ndarray,
    log_features: np.ndarray,  # by column: the feature for its signed logarithm, or -1
    first_row: int,
    features: np.ndarray,  # float32 output by (feature, row), from `first_row` on
) -> None:
    column_values = np.empty(_BLOCK_ROW_COUNT)
    for start in range(0, len(values), _BLOCK_ROW_COUNT):
        row_count, block = min(_BLOCK_ROW_COUNT, len(values) - start), values[start:]
        for column in range(values.shape[1]):
            for row in range(row_count):
                column_values[row] = block[row, column]
            centre, spread, offset = centres[column], spreads[column], noise_offsets[column]
            target = features[column, first_row + start :]
            for row in range(row_count):
                value = (column_values[row] - centre) / spread
                value = MAX_MAGNITUDE if value > MAX_MAGNITUDE else -MAX_MAGNITUDE if value < -MAX_MAGNITUDE else value
                target[row] = np.float32(value) + offset - offset
            if log_features[column] >= 0:
                log_floor, target = log_floors[column], features[log_features[column], first_row + start :]
                for row in range(row_count):
                    ratio = np.float32(column_values[row] / log_floor)
                    magnitude = abs(ratio) if abs(ratio) < MAX_MAGNITUDE**2 else np.float32(MAX_MAGNITUDE**2)
                    logarithm = compute_log(magnitude if magnitude > 1 else np.float32(1))
                    target[row] = logarithm if ratio >= 0 else -logarithm if ratio < 0 else ratio


@kernel
def standardize_residuals(
    features: np.ndarray,
    target_features: np.ndarray,  # by regression
    output_indices: np.ndarray,  # by regression: of the added variance, the extrapolation, the mean and the scale
    scale_floors: np.ndarray,  # float32 by regression: the least scale, and the rounding error
    outputs: np.ndarray,  # float32 by (output, row); each scale is replaced by the final one
    z_scores: np.ndarray,  # float32 output by (regression, row)
) -> None:
    one, max_scale = np.float32(1), np.float32(MAX_MAGNITUDE)
    for regression in range(len(target_features)):
        indices = output_indices[regression]
        target, own_z_scores = features[target_features[regression]], z_scores[regression]
        variances, extrapolations = outputs[indices[0]], outputs[indices[1]]
        means, scales = outputs[indices[2]], outputs[indices[3]]
        min_scale, rounding_error = scale_floors[regression, 0], scale_floors[regression, 1]
        for row in range(len(target)):
            scale = min_scale if scales[row] < min_scale else max_scale if scales[row] > max_scale else scales[row]
            variance = variances[row] + scale * scale + rounding_error * rounding_error
            scales[row] = np.sqrt(variance) * (extrapolations[row] + one)
        for row in range(len(target)):
            own_z_scores[row] = (target[row] - means[row]) / scales[row]
