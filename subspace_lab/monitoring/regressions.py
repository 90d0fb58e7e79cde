"""Sparse linear regressions of each column on its partners and on the recent past."""

from typing import NamedTuple

import numpy as np

from ..kernels.monitoring.charts import CONTINUES, FAMILIES, INNOVATION, LAG_COUNT, LEVEL, PARTNERS
from ..kernels.monitoring.moments import compute_complete_moments
from .config import MONITORING_CONFIG

_MAX_REQUIRED_GAIN = 0.8  # of the variance: a partner that explains this much counts, however few the independent rows
_MIN_PIVOT = 1e-6  # of a candidate's variance; with less left, the chosen partners already span it
_TARGET_BATCH_SIZE = 128


class Regressions(NamedTuple):
    """Arrays by regression, as `run_charts` takes them."""

    variables: np.ndarray
    centres: np.ndarray
    weights: np.ndarray
    covariances: np.ndarray


def build_features(levels: np.ndarray, breaks: np.ndarray, is_wandering: np.ndarray) -> np.ndarray:
    """Build the features of `run_charts` by (feature, row)."""
    parts = [levels, np.where(is_wandering, levels - shift_rows(levels, breaks), levels)]
    for _ in range(LAG_COUNT):
        parts.append(shift_rows(parts[-1], breaks))
    return np.ascontiguousarray(np.hstack(parts).T)


def shift_rows(values: np.ndarray, breaks: np.ndarray) -> np.ndarray:
    """Return each row's predecessor, or NaN after a break. The first row must have one."""
    return np.where((breaks == CONTINUES)[:, None], np.roll(values, 1, axis=0), np.nan)


def fit_regressions(features: np.ndarray, correlation_times: np.ndarray) -> Regressions:
    """Fit the three families. `correlation_times` are the columns' numbers of rows per independent level."""
    config, column_count, row_count = MONITORING_CONFIG, len(correlation_times), features.shape[1]
    columns, rank_count = np.arange(column_count), 1 + config.max_partner_count
    is_present = ~np.isnan(features)
    centred = np.where(is_present, features, 0)
    means = centred.sum(axis=1) / np.maximum(is_present.sum(axis=1), 1)
    np.subtract(centred, means[:, None], out=centred, where=is_present)
    products = centred @ centred.T
    norms = np.maximum(np.sqrt(products.diagonal()), 1e-9)
    correlations = products / norms / norms[:, None]

    variables: np.ndarray = np.full((len(FAMILIES), column_count, rank_count), -1)
    variables[PARTNERS, :, 0] = columns
    variables[[LEVEL, INNOVATION], :, 0] = column_count + columns
    min_gains = np.full(column_count, config.partner_penalty / row_count)
    level_gains = np.minimum(min_gains * correlation_times, _MAX_REQUIRED_GAIN)
    variables[PARTNERS, :, 1:] = _select_partners(correlations[:column_count, :column_count], level_gains)
    signal_partners = _select_partners(correlations[column_count:, column_count:], min_gains)
    variables[INNOVATION, :, 1:] = np.where(signal_partners < 0, -1, column_count + signal_partners)

    variables = variables.reshape(-1, rank_count)
    offsets, covariances = np.zeros(variables.shape), np.zeros((*variables.shape, rank_count))
    compute_complete_moments(centred, is_present, products, centred.sum(axis=1), variables, offsets, covariances)
    is_used = variables >= 0
    weights = np.ones(variables.shape)
    inverses = np.linalg.pinv(covariances[:, 1:, 1:], hermitian=True)
    weights[:, 1:] = -np.matvec(inverses, covariances[:, 1:, 0])
    return Regressions(variables, (means[variables] + offsets) * is_used, weights * is_used, covariances)


def _select_partners(correlations: np.ndarray, min_gains: np.ndarray) -> np.ndarray:
    """Select partners for the first `len(min_gains)` variables, by forward selection. -1 pads the result."""
    partners = np.full((len(min_gains), MONITORING_CONFIG.max_partner_count), -1)
    for start in range(0, len(min_gains), _TARGET_BATCH_SIZE):
        targets = np.arange(start, min(start + _TARGET_BATCH_SIZE, len(min_gains)))
        indices, is_growing = np.arange(len(targets)), np.ones(len(targets), bool)
        # The covariances with the target, and the variances, that remain given the chosen partners.
        covariances, variances = correlations[targets], np.tile(correlations.diagonal(), (len(targets), 1))
        factors: list[np.ndarray] = []
        for rank in range(partners.shape[1]):
            gains = np.where(variances > _MIN_PIVOT, covariances**2 / np.maximum(variances, _MIN_PIVOT), 0)
            gains[indices, targets] = 0
            best = gains.argmax(axis=1)
            is_growing &= gains[indices, best] > min_gains[targets] * np.maximum(variances[indices, targets], 1e-9)
            partners[targets[is_growing], rank] = best[is_growing]
            factor = correlations[best] - sum(earlier * earlier[indices, best, None] for earlier in factors)
            factor *= (is_growing / np.sqrt(np.maximum(variances[indices, best], _MIN_PIVOT)))[:, None]
            factors.append(factor)
            covariances -= factor * factor[indices, targets, None]
            variances -= factor**2
    return partners
