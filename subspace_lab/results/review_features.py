"""The space in which reviewed rows are compared with the others. It does not depend on the attributes' units."""

import numpy as np

from ..data.scaling import compute_quantiles
from ..pipeline.reference_groups import iterate_group_rows
from ..pipeline.rows import Rows
from .ranked_table import RankedTable

_SCALING_ROW_COUNT = 2000
_MAX_LEVEL_DIMENSIONS = 8
_MAX_WHITENED_DIMENSIONS = 200
_RIDGE_FRACTION = 0.01  # of the mean eigenvalue
_MAX_DEVIATION = 1e30  # fits float32


def encode_rows(result: RankedTable, rows: Rows) -> np.ndarray:
    """Return centred float32 features by (row, feature). A missing value counts as the median."""
    column_types, state = result.column_types, result.origin.fitted_state
    numeric_indices = np.flatnonzero(column_types.is_numeric)
    numbers = rows.values.take(numeric_indices, axis=1).astype(float, copy=False)
    for reference_index, row_indices in iterate_group_rows(result.reference_index_of_group[rows.groups]):
        sample_indices = state.sample.limit(state.reference_groups[reference_index].reference, _SCALING_ROW_COUNT)
        selection = slice(None) if len(row_indices) == len(numbers) else row_indices
        numbers[selection] = _standardize(numbers[selection], state.sample.values[sample_indices][:, numeric_indices])
    parts = [np.arcsinh(numbers.clip(-_MAX_DEVIATION, _MAX_DEVIATION).astype(np.float32))]
    for column_index in np.flatnonzero(column_types.is_circular).tolist():
        angles = 2 * np.pi * rows.values[:, column_index] / column_types.periods[column_index]
        parts.append(np.column_stack([np.cos(angles), np.sin(angles)]))
    for column_index, levels in enumerate(column_types.levels):
        if levels is not None:
            level_indices = np.nan_to_num(rows.values[:, column_index], nan=len(levels)).astype(int)
            parts.append(_embed_levels(len(levels) + 1)[level_indices])
    features = np.concatenate(parts, axis=1, dtype=np.float32)
    features[np.isnan(features)] = 0
    features -= features.mean(axis=0)
    return features


def whiten_features(features: np.ndarray) -> np.ndarray:
    """Decorrelate centred features. Very many are first reduced by a fixed random projection."""
    if features.shape[1] > _MAX_WHITENED_DIMENSIONS:
        shape = (features.shape[1], _MAX_WHITENED_DIMENSIONS)
        features = features @ np.random.default_rng(0).standard_normal(shape, np.float32)
    eigenvalues, eigenvectors = np.linalg.eigh((features.T @ features).astype(float))
    ridge = max(_RIDGE_FRACTION * eigenvalues.mean(), 1e-12)
    return features @ (eigenvectors / np.sqrt(eigenvalues.clip(0) + ridge)).astype(np.float32)


def compute_distances(features: np.ndarray, target_count: int) -> np.ndarray:
    """Compute the distances of all rows to the first `target_count`, in units of the root mean square distance."""
    squared_norms = np.einsum("ij,ij->i", features, features)
    scale = 1 / max(2 * float(squared_norms.mean()), 1e-12)
    squared_distances = features @ (-2 * scale * features[:target_count].T)
    squared_distances += scale * squared_norms[:, None]
    squared_distances += scale * squared_norms[:target_count]
    np.maximum(squared_distances, 0, out=squared_distances)
    return np.sqrt(squared_distances, out=squared_distances)


def _standardize(values: np.ndarray, reference_values: np.ndarray) -> np.ndarray:
    """Scale by the mean absolute deviation, which sparse columns have too. A few wild values must not inflate it."""
    (medians,) = np.nan_to_num(compute_quantiles(reference_values, [0.5]))
    deviations = np.abs(reference_values - medians)
    (limits,) = compute_quantiles(deviations, [0.98])
    deviations = np.minimum(deviations, np.where(limits > 0, 10 * limits, np.inf))
    spreads = np.nansum(deviations, axis=0) / np.maximum(np.count_nonzero(~np.isnan(deviations), axis=0), 1)
    with np.errstate(over="ignore"):
        return (values - medians) / np.where(spreads > 0, spreads, 1)


def _embed_levels(level_count: int) -> np.ndarray:
    """Return a unit vector for each level: one-hot for few levels, and else random but fixed."""
    if level_count <= _MAX_LEVEL_DIMENSIONS:
        return np.eye(level_count)
    vectors = np.random.default_rng(0).standard_normal((level_count, _MAX_LEVEL_DIMENSIONS))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
