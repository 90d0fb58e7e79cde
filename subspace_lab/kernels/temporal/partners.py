"""Predicting a series from the few others that move with it."""

import numpy as np

from ..compiler.jit import kernel


@kernel
def select_partners(correlations: np.ndarray, min_gain: float, partners: np.ndarray) -> None:
    """Select each column's partners greedily, into `partners` by (column, rank), which is filled with -1.

    A partner must explain `min_gain` of the variance that the earlier ones leave.
    """
    column_count, max_count = partners.shape
    factors, covariances, variances = (
        np.empty((max_count, column_count)),
        np.empty(column_count),
        np.empty(column_count),
    )
    for column in range(column_count):
        for other in range(column_count):
            covariances[other], variances[other] = correlations[column, other], 1
        for rank in range(max_count):
            best, best_gain = -1, min_gain * max(variances[column], 1e-3)
            for other in range(column_count):
                if other != column and variances[other] > 0.02:
                    gain = covariances[other] * covariances[other] / variances[other]
                    if gain > best_gain:
                        best, best_gain = other, gain
            if best < 0:
                break
            partners[column, rank] = best
            deviation = np.sqrt(variances[best])
            for other in range(column_count):
                factor = correlations[best, other]
                for earlier in range(rank):
                    factor -= factors[earlier, best] * factors[earlier, other]
                factors[rank, other] = factor / deviation
            for other in range(column_count):
                covariances[other] -= factors[rank, column] * factors[rank, other]
                variances[other] -= factors[rank, other] * factors[rank, other]


@kernel
def predict_from_partners(
    values: np.ndarray,
    partners: np.ndarray,  # by (target, rank); -1 for none
    weights: np.ndarray,  # by (target, pattern, rank); bit i of a pattern is set if partner i is missing
    inflations: np.ndarray,  # by (target, pattern)
    predictions: np.ndarray,  # output by (target, step)
    step_inflations: np.ndarray,  # output by (target, step)
) -> None:
    step_count = values.shape[1]
    for target in range(len(partners)):
        predicted, own_inflations, partner_count = predictions[target], step_inflations[target], 0
        for step in range(step_count):
            predicted[step], own_inflations[step] = 0, 1
        while partner_count < partners.shape[1] and partners[target, partner_count] >= 0:
            source, weight = values[partners[target, partner_count]], weights[target, 0, partner_count]
            for step in range(step_count):
                predicted[step] += weight * source[step]
            partner_count += 1
        for step in range(step_count):
            if np.isnan(predicted[step]):
                pattern, total = 0, np.float32(0)
                for rank in range(partner_count):
                    pattern |= np.isnan(values[partners[target, rank], step]) << rank
                for rank in range(partner_count):
                    if pattern & (1 << rank) == 0:
                        total += weights[target, pattern, rank] * values[partners[target, rank], step]
                predicted[step], own_inflations[step] = total, inflations[target, pattern]
