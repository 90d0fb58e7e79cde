"""Predicting several missing numbers of a row together."""

from statistics import NormalDist

import numpy as np

from .model import CellModel, CellPredictions

_STEP_COUNT = 10
_INTERVAL_Z_SCORE = NormalDist().inv_cdf(0.975)


def predict_missing_values(model: CellModel, values: np.ndarray) -> CellPredictions:
    """Predict the NaN cells of `values`, by (row, column), with 95% intervals. The other cells' results are undefined.

    Regressions converge slowly where the missing cells are each other's best predictors. So a table that is narrow
    enough to have a covariance matrix uses the conditional normal distribution instead.
    """
    if model.whitening_matrix is None:
        return _iterate_regressions(model, values)
    encoder, medians, columns = model.encoder, model.marginal_tails.medians, np.arange(values.shape[1])
    precision = model.whitening_matrix.T @ model.whitening_matrix
    means, margins = encoder.encode(values)[encoder.symmetric_features].T - medians, np.zeros(values.shape)
    for row_means, row_margins, is_missing in zip(means, margins, np.isnan(means), strict=True):
        covariance = np.linalg.inv(precision[np.ix_(is_missing, is_missing)])
        row_means[is_missing] = -covariance @ precision[np.ix_(is_missing, ~is_missing)] @ row_means[~is_missing]
        row_margins[is_missing] = _INTERVAL_Z_SCORE * np.sqrt(covariance.diagonal())
    estimates = (medians + means + sign * margins for sign in (0, -1, 1))
    decoded = (encoder.decode(estimate.T, columns, encoder.prefers_log) for estimate in estimates)
    return CellPredictions(*(np.maximum(part, encoder.floors) for part in decoded))


def _iterate_regressions(model: CellModel, values: np.ndarray) -> CellPredictions:
    """The intervals are as wide as those of the first step, which allows for the missing predictors."""
    predicted, lower_bounds, upper_bounds = model.predict(model.encoder.encode(values))
    margins = (upper_bounds - lower_bounds) / 2
    for _ in range(_STEP_COUNT):
        predicted = model.predict(model.encoder.encode(np.where(np.isnan(values), predicted.T, values))).values
    return CellPredictions(predicted, np.maximum(predicted - margins, model.encoder.floors), predicted + margins)
