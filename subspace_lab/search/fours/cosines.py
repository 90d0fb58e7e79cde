"""Estimates of the normalised Corr of all column pairs from one matrix product, each with an error bound.

On ranks u and v in [0, 1], Corr is proportional to the sum over j, k >= 1 of cov(cos(j pi u) / j, cos(k pi v) / k)
squared. The first few terms give a low-rank approximation of a column's centred matrix. Normalised Corr is the
cosine of the angle between two such matrices, so by the triangle inequality the error of the estimated angle is at
most the sum of the angles between each matrix and its approximation.
"""

from typing import NamedTuple

import numpy as np

from ...execution.slices import split_by_size
from ..measures.corr import RankedColumns

_ROWS_PER_PRODUCT = 2048
_ANGLE_TOLERANCE = 1e-3  # added to each angle, to cover float32 rounding


class CosineExpansion(NamedTuple):
    """The truncated cosine series of each column in a block."""

    valid_counts: np.ndarray
    means: np.ndarray  # shape (terms, columns)
    norms: np.ndarray
    angles: np.ndarray  # between the column's matrix and its approximation


class CorrEstimates(NamedTuple):
    """Estimates for two blocks, each of shape (columns of the first, columns of the second)."""

    weights: np.ndarray
    upper_bounds: np.ndarray  # on the exact weights
    row_counts: np.ndarray  # rows in which both columns are present


def expand_in_cosines(columns: RankedColumns, term_count: int) -> CosineExpansion:
    """Approximate each column by `term_count` cosines, and measure the approximation error."""
    valid_counts = np.count_nonzero(~np.isnan(columns.values), axis=1)
    cache: dict[bytes, np.ndarray] = {}  # all columns without ties have the same sorted ranks
    measurements = []
    for column_ranks, valid_count in zip(columns.values, valid_counts, strict=True):
        sorted_ranks = np.sort(column_ranks)[:valid_count]
        cache_key = sorted_ranks.tobytes()
        if cache_key not in cache:
            cache[cache_key] = _measure_approximation(sorted_ranks.astype(np.float64), term_count)
        measurements.append(cache[cache_key])
    norms, angles, *means = np.transpose(measurements)
    # With missing values, each pair uses its own subset of rows, for which the angles give no bound.
    angles = np.where(valid_counts == columns.values.shape[1], angles + _ANGLE_TOLERANCE, np.pi)
    return CosineExpansion(valid_counts, np.array(means, np.float32), norms, angles)


def _measure_approximation(sorted_ranks: np.ndarray, term_count: int) -> np.ndarray:
    """Return the approximation's norm, its angle to the exact matrix, and the mean of each cosine."""
    row_count = len(sorted_ranks)
    frequencies = np.arange(1, term_count + 1)[:, None]
    if row_count == 0 or sorted_ranks[0] == sorted_ranks[-1]:
        return np.array([np.inf, 0, *np.zeros(term_count)])
    cosines = np.cos(frequencies * np.pi * (sorted_ranks / row_count + 0.5))
    means = cosines.mean(axis=1)
    features = (cosines - means[:, None]) / frequencies
    approximation_norm = np.linalg.norm(features @ features.T) / row_count
    rank_steps = np.diff(sorted_ranks)
    cumulative_fractions = np.arange(1, row_count) / row_count
    inner_product = np.square(np.cumsum(features, axis=1)[:, :-1] / row_count).sum(axis=0) @ rank_steps
    lower_terms = rank_steps * cumulative_fractions**2
    exact_norm = np.sqrt((rank_steps * (1 - cumulative_fractions) ** 2) @ (2 * np.cumsum(lower_terms) - lower_terms))
    return np.array([approximation_norm, np.arccos(min(inner_product / (approximation_norm * exact_norm), 1)), *means])


def estimate_corr(
    first_block: RankedColumns,
    first_expansion: CosineExpansion,
    second_block: RankedColumns,
    second_expansion: CosineExpansion,
) -> CorrEstimates:
    """Estimate the normalised Corr of each column of the first block with each column of the second."""
    term_count, column_count = first_expansion.means.shape
    row_count = first_block.values.shape[1]
    products = np.zeros((first_expansion.means.size, second_expansion.means.size), np.float32)
    for row_slice in split_by_size(row_count, _ROWS_PER_PRODUCT):
        first_features = _compute_cosine_features(first_block.values[:, row_slice], first_expansion)
        if second_block is first_block:
            second_features = first_features
        else:
            second_features = _compute_cosine_features(second_block.values[:, row_slice], second_expansion)
        products += first_features @ second_features.T
    row_counts = np.minimum.outer(first_expansion.valid_counts, second_expansion.valid_counts).astype(np.float32)
    if (first_expansion.valid_counts < row_count).any() and (second_expansion.valid_counts < row_count).any():
        first_valid = ~np.isnan(first_block.values)
        second_valid = ~np.isnan(second_block.values)
        row_counts = first_valid.astype(np.float32) @ second_valid.T.astype(np.float32)
    damping = 1 / np.arange(1, term_count + 1, dtype=np.float32) ** 2
    squared_covariances = damping @ np.tensordot(
        damping, np.square(products).reshape(term_count, column_count, term_count, -1), 1
    )
    weights = np.minimum(
        squared_covariances / np.maximum(row_counts, 1) ** 2 / np.outer(first_expansion.norms, second_expansion.norms),
        1,
    )
    angles = np.arccos(weights) - np.add.outer(first_expansion.angles, second_expansion.angles)
    return CorrEstimates(weights, np.cos(np.maximum(angles, 0)), row_counts)


def _compute_cosine_features(ranks: np.ndarray, expansion: CosineExpansion) -> np.ndarray:
    phases = ranks * (np.pi / np.maximum(expansion.valid_counts, 1)).astype(np.float32)[:, None] + np.float32(np.pi / 2)
    features = np.arange(1, len(expansion.means) + 1, dtype=np.float32)[:, None, None] * phases
    np.cos(features, out=features)
    features -= expansion.means[:, :, None]
    missing_mask = np.isnan(ranks)
    if missing_mask.any():
        np.copyto(features, 0, where=missing_mask)
    return features.reshape(-1, ranks.shape[1])
