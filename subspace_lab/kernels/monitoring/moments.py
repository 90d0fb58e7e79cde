"""Means and covariances of many small sets of features, each over the rows that are complete for it."""

import numpy as np

from ..compiler.jit import kernel

_MIN_ROWS_PER_VARIABLE = 5


@kernel
def compute_complete_moments(
    features: np.ndarray,  # by (feature, row); centred, and 0 where missing
    is_present: np.ndarray,
    products: np.ndarray,  # of `features` over all rows
    sums: np.ndarray,
    variables: np.ndarray,  # by (set, rank), padded with -1; the last ones are dropped until enough rows are complete
    means: np.ndarray,  # output by (set, rank), filled with 0
    covariances: np.ndarray,  # output by (set, rank, rank), filled with 0
) -> None:
    """Subtract the incomplete rows from the totals if they are few, and else add up the complete ones."""
    row_count = features.shape[1]
    is_complete, values = np.empty(row_count, np.bool_), np.empty(variables.shape[1])
    for index in range(len(variables)):
        own, mean, covariance = variables[index], means[index], covariances[index]
        count, complete_count = len(own), 0
        while count:
            if own[count - 1] >= 0:
                for row in range(row_count):
                    is_complete[row] = True
                for rank in range(count):
                    presence, complete_count = is_present[own[rank]], 0
                    for row in range(row_count):
                        is_complete[row] &= presence[row]
                        complete_count += is_complete[row]
                if complete_count >= _MIN_ROWS_PER_VARIABLE * (count + 1):
                    break
            count -= 1
            own[count] = -1

        is_subtracted = 2 * complete_count > row_count
        for row in range(row_count if count else 0):
            if is_complete[row] != is_subtracted:
                for first in range(count):
                    values[first] = features[own[first], row]
                    mean[first] += values[first]
                    for second in range(first + 1):
                        covariance[first, second] += values[first] * values[second]
        for first in range(count):
            mean[first] = (sums[own[first]] - mean[first] if is_subtracted else mean[first]) / complete_count
            for second in range(first + 1):
                total = covariance[first, second]
                total = products[own[first], own[second]] - total if is_subtracted else total
                covariance[first, second] = total / complete_count - mean[first] * mean[second]
                covariance[second, first] = covariance[first, second]
