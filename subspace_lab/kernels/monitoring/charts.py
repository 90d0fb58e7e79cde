"""Control charts on regression residuals, one row at a time, so that any batching gives the same result.

The features of a row are by (part, column): its levels, its signals, and the signals of the rows before it. A signal
is the level of a stationary column, and the change of a wandering one. Regressions are by (family, column).
"""

import numpy as np

from ..compiler.jit import kernel, leaf_helper

LAG_COUNT = 2
PART_COUNT = 2 + LAG_COUNT
LEVEL, PARTNERS, INNOVATION = FAMILIES = (0, 1, 2)
SINGLE, FAST_MEAN, SLOW_MEAN, SPREAD = STATISTICS = (0, 1, 2, 3)
STATISTIC_COUNT = len(STATISTICS)
STUCK_CHART = len(FAMILIES) * STATISTIC_COUNT  # the other charts are family * STATISTIC_COUNT + statistic
CONTINUES, SKIPS_STEPS, RESTARTS = 0, 1, 2  # how a row follows the one before it
# The rows of the state `memory`, which is by (row, column).
_PREVIOUS, _BEFORE_JUMP, _RUN_LENGTH, _FIRST_LAG = 0, 1, 2, 3
MEMORY_ROW_COUNT = _FIRST_LAG + LAG_COUNT

_MAX_INFLATION = 1.3  # of a residual's variance by missing partners; beyond it, the limits of the means do not apply
_MIN_REPORTED_RATIO = 0.5  # below it, no chart is named
_MIN_PIVOT = 1e-10


@kernel
def run_charts(
    levels: np.ndarray,  # standardised, by (row, column)
    breaks: np.ndarray,  # by row
    is_wandering: np.ndarray,
    variables: np.ndarray,  # by (regression, rank): the target's feature, then its partners', then -1
    centres: np.ndarray,  # by (regression, rank)
    weights: np.ndarray,  # by (regression, rank); the target's is 1
    covariances: np.ndarray,  # by (regression, rank, rank)
    limits: np.ndarray,  # by (regression, statistic)
    clip_bounds: np.ndarray,  # by (regression, statistic): the largest residual that enters a running statistic
    max_run_lengths: np.ndarray,  # by column
    rates: np.ndarray,  # by statistic
    settling: tuple[float, float, float],  # as in `MonitoringConfig.settling`
    memory: np.ndarray,  # state
    excursions: np.ndarray,  # state, by (regression, the mean residual or its recent peak)
    averages: np.ndarray,  # state, by (regression, statistic)
    ratios: np.ndarray,  # output by (row, family, column): the highest statistic, relative to its limit
    charts: np.ndarray,  # output by (row, column): the chart with the highest ratio
    deviations: np.ndarray,  # output by (row, column): that chart's residual
    innovations: np.ndarray,  # output by (row, column): the error of the best prediction
    blames: np.ndarray,  # output by (row, column): a fault of one column makes its own the highest
    is_settling: np.ndarray,  # output by row: whether only the settling band keeps a chart within its limit
    statistics: np.ndarray,  # output by (row, regression, statistic), unless it is empty
) -> None:
    column_count, rank_count = levels.shape[1], variables.shape[1]
    features, matrix = np.empty(PART_COUNT * column_count), np.empty((rank_count, rank_count))
    residuals, is_recording = np.empty(rank_count), len(statistics) > 0
    settling_fraction, max_limit_count, decay_length = settling
    excursion_bound, peak_decay = max_limit_count / settling_fraction, 1 - 1 / decay_length
    for row in range(len(levels)):
        if breaks[row] == RESTARTS:
            for regression in range(len(averages)):
                excursions[regression, 0], excursions[regression, 1] = 0.0, 0.0
                for statistic in range(STATISTIC_COUNT):
                    averages[regression, statistic] = 0.0
        is_settling[row] = False
        _build_features(levels[row], breaks[row], is_wandering, memory, features)
        for column in range(column_count):
            highest_ratio, blame, has_jumped = _MIN_REPORTED_RATIO, 0.0, False
            charts[row, column], deviations[row, column], innovations[row, column] = 0, 0.0, np.nan
            for family in range(len(FAMILIES)):
                regression = family * column_count + column
                target = variables[regression, 0]
                ratios[row, family, column] = 0.0
                if target < 0:
                    continue
                if np.isnan(features[target]):
                    for statistic in range(1, STATISTIC_COUNT):
                        averages[regression, statistic] *= 1 - rates[statistic]
                    continue
                residual, inflation = 0.0, 1.0
                for rank in range(rank_count):
                    feature = variables[regression, rank]
                    if feature < 0:
                        break
                    residual += weights[regression, rank] * (features[feature] - centres[regression, rank])
                if np.isnan(residual):
                    residual, inflation = _regress_on_present(
                        features, regression, variables, centres, covariances, matrix, residuals
                    )
                innovations[row, column] = residual  # the last family's stays
                is_comparable = inflation <= _MAX_INFLATION
                # After a large and lasting excursion, a residual within a small fraction of it has recovered.
                bound = excursion_bound * limits[regression, SINGLE]
                value = min(max(residual, -bound), bound) if is_comparable else 0.0
                excursions[regression, 0] += rates[SLOW_MEAN] * (value - excursions[regression, 0])
                excursions[regression, 1] = max(excursions[regression, 1] * peak_decay, abs(excursions[regression, 0]))
                band, family_ratio = settling_fraction * excursions[regression, 1], 0.0
                single = residual if inflation == 1 else residual / np.sqrt(inflation)
                blame = max(blame, (abs(single) + abs(excursions[regression, 0])) / limits[regression, SINGLE])
                for statistic in range(STATISTIC_COUNT if family == INNOVATION else SPREAD):
                    value, bound, limit = single, clip_bounds[regression, statistic], limits[regression, statistic]
                    if statistic != SINGLE:
                        value = min(max(residual, -bound), bound) if is_comparable else 0.0
                        value = value * value if statistic == SPREAD else value
                        value = averages[regression, statistic] + rates[statistic] * (
                            value - averages[regression, statistic]
                        )
                        averages[regression, statistic] = value
                        value = np.sqrt(value) if statistic == SPREAD else value
                    if is_recording and is_comparable:
                        statistics[row, regression, statistic] = value
                    ratio = abs(value) / max(limit, band)
                    family_ratio = max(family_ratio, ratio)
                    if abs(value) > limit:  # rare, so that the branch is predicted
                        is_settling[row] |= abs(value) <= band
                        has_jumped |= family == INNOVATION and statistic == SINGLE and ratio > 1
                    if ratio > highest_ratio:
                        highest_ratio, charts[row, column] = ratio, family * STATISTIC_COUNT + statistic
                        is_clipped = statistic == SINGLE or (statistic != SPREAD and abs(residual) > bound)
                        deviations[row, column] = residual if is_clipped else value
                ratios[row, family, column] = min(family_ratio, 1e30)
            level, blames[row, column] = levels[row, column], blame
            is_same = level == memory[_PREVIOUS, column]
            memory[_RUN_LENGTH, column] = memory[_RUN_LENGTH, column] + 1 if is_same else 1
            stuck_ratio = memory[_RUN_LENGTH, column] / max_run_lengths[column]
            if stuck_ratio > 1:
                ratios[row, LEVEL, column] = max(ratios[row, LEVEL, column], stuck_ratio)
                charts[row, column] = STUCK_CHART
            # A jump predicts nothing, so that a spike does not also flag the rows after it.
            for lag in range(LAG_COUNT):
                memory[_FIRST_LAG + lag, column] = features[(1 + lag) * column_count + column]
            if has_jumped:
                memory[_FIRST_LAG, column] = np.nan
            memory[_BEFORE_JUMP, column] = memory[_PREVIOUS, column] if has_jumped else np.nan
            memory[_PREVIOUS, column] = level


@leaf_helper
def _build_features(
    levels: np.ndarray, row_break: int, is_wandering: np.ndarray, memory: np.ndarray, features: np.ndarray
) -> None:
    column_count = len(levels)
    for column in range(column_count):
        if row_break != CONTINUES:
            for memory_row in range(MEMORY_ROW_COUNT):
                memory[memory_row, column] = np.nan
        signal = levels[column]
        if is_wandering[column]:
            signal -= memory[_PREVIOUS, column]
            if abs(levels[column] - memory[_BEFORE_JUMP, column]) < abs(signal) / 2:  # the return from a spike
                signal = np.nan
        features[column], features[column_count + column] = levels[column], signal
        for lag in range(LAG_COUNT):
            features[(2 + lag) * column_count + column] = memory[_FIRST_LAG + lag, column]


@leaf_helper
def _regress_on_present(
    features: np.ndarray,
    regression: int,
    variables: np.ndarray,
    centres: np.ndarray,
    covariances: np.ndarray,
    matrix: np.ndarray,  # scratch
    residuals: np.ndarray,  # scratch
) -> tuple[float, float]:
    """Return the residual given the partners that have values, and its variance relative to that given all."""
    count = 0
    while count < variables.shape[1] and variables[regression, count] >= 0:
        residuals[count] = features[variables[regression, count]] - centres[regression, count]
        count += 1
    for first in range(count):
        for second in range(count):
            matrix[first, second] = covariances[regression, first, second]
    residual, variance = 0.0, 0.0
    for eliminates_missing in (False, True):
        residual, variance = residuals[0], matrix[0, 0]
        for pivot in range(1, count):
            is_missing = np.isnan(features[variables[regression, pivot]])
            if (
                is_missing != eliminates_missing
                or matrix[pivot, pivot] <= _MIN_PIVOT * covariances[regression, pivot, pivot]
            ):
                continue
            for first in range(count):
                if first != pivot:
                    factor = matrix[first, pivot] / matrix[pivot, pivot]
                    residuals[first] -= factor * residuals[pivot]
                    for second in range(count):
                        matrix[first, second] -= factor * matrix[pivot, second]
    return residual, max(variance / max(matrix[0, 0], _MIN_PIVOT * covariances[regression, 0, 0]), 1.0)
