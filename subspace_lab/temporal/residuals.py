"""What is left of each sensor once its cycles, its partners and its own past have been taken into account."""

from typing import NamedTuple

import numpy as np

from ..kernels.temporal.innovations import (
    BLOCK_LENGTH,
    discount_innovations,
    multiply_block_magnitudes,
    multiply_blocks,
)
from .autoregression import Autoregression
from .partners import PartnerModel
from .sensors import SensorSeries
from .statistics import compute_deviations, compute_quantiles, sample_steps, take_changes, take_sample

_MAX_ANCHORED_RATIO = 0.5  # partners that leave less of a sensor's deviation fix its level
_MAX_LEVEL_RATIO = 4.5  # to the median absolute residual; higher levels are left out of the autoregression
_MOVE_RATIO = 2  # partners that move this many times their usual step double the variance of the prediction
_MAX_INFLATION = 2.5
_MIN_SCALE = 1e-4
_USUAL_LOG_MAGNITUDE = 0.1  # innovations are shrunk where the local noise is larger


class Residuals(NamedTuple):
    """Arrays by (column among `columns`, step), in standard deviations of the sensor."""

    columns: np.ndarray
    predictions: np.ndarray  # from the partners
    levels: np.ndarray  # the values minus `predictions`, centred
    spreads: np.ndarray  # by (column, 1): the median of the absolute `levels`
    inflations: np.ndarray  # of the error of `predictions`, where partners are missing
    autoregression: Autoregression
    innovations: np.ndarray  # of `levels`, in `scales`, and shrunk where their neighbours are large too
    scales: np.ndarray  # by (column, 1)
    change_scales: np.ndarray  # by (column, 1): of the sensor's own changes from step to step
    log_magnitudes: np.ndarray  # by (column, block of steps): the log of the innovations' size over the usual one

    @classmethod
    def compute(cls, values: np.ndarray, sensors: SensorSeries, model: PartnerModel, columns: np.ndarray) -> Residuals:
        """Compute those of `columns`. `values` are those of `sensors` without cycles and known faults."""
        predictions, inflations = model.predict(values, columns)
        levels = values[columns]
        steps = sample_steps(levels.shape[1] - 1)
        own_spreads = compute_quantiles(np.abs(take_sample(levels)), 0.5)[0]
        is_resting = sensors.is_resting[columns]
        changes = np.where(is_resting.take(steps + 1, axis=1), np.nan, take_changes(levels, steps))
        levels -= predictions
        # Without its main partner, a residual has another scale and another memory than the ones that are fitted.
        if inflations.max() > _MAX_INFLATION:
            levels[inflations > _MAX_INFLATION] = np.nan
        sample = take_sample(levels)
        medians = compute_quantiles(sample, 0.5)[0]
        levels -= medians
        spreads = compute_quantiles(np.abs(sample - medians), 0.5)[0]
        max_levels = np.where(spreads < _MAX_ANCHORED_RATIO * own_spreads, _MAX_LEVEL_RATIO * spreads, np.inf)
        autoregression = Autoregression.fit(levels, sensors.is_start, max_levels)

        innovations = autoregression.compute_innovations(levels)
        move_scales = _MOVE_RATIO * np.fmax(compute_deviations(take_changes(predictions, steps))[:, 0], _MIN_SCALE)
        discount_innovations(innovations, predictions, inflations, move_scales, is_resting, autoregression.ages)
        floors = sensors.resolutions[columns] + np.float32(_MIN_SCALE)
        sample = take_sample(innovations)
        # The median bounds the scale where a fault fills more than a fifth of the record.
        scales = np.fmax(np.minimum(compute_deviations(sample), 2 * compute_quantiles(np.abs(sample), 0.5)[0]), floors)
        innovations /= scales

        magnitudes = np.empty((2, len(columns), levels.shape[1] // BLOCK_LENGTH), np.float32)
        multiply_block_magnitudes(innovations, magnitudes)
        np.log(magnitudes, out=magnitudes)
        magnitudes -= compute_quantiles(take_sample(magnitudes), 0.4)[0]
        magnitudes /= BLOCK_LENGTH
        # Changes of the innovations measure the local noise: unlike the innovations, they stay small after a jump.
        factors = compute_local_means(magnitudes[1])
        np.subtract(_USUAL_LOG_MAGNITUDE, factors, out=factors)
        multiply_blocks(innovations, np.exp(np.minimum(factors, 0, out=factors), out=factors))
        change_scales = np.fmax(compute_deviations(changes), floors)
        return cls(
            columns,
            predictions,
            levels,
            spreads,
            inflations,
            autoregression,
            innovations,
            scales,
            change_scales,
            magnitudes[0],
        )


def compute_local_means(values: np.ndarray) -> np.ndarray:
    """Average each nine blocks of `values` by (column, block). NaN counts as 0, and the ends are mirrored."""
    sums = np.pad(values, ((0, 0), (4, 4)), "symmetric")
    sums[np.isnan(sums)] = 0
    for stride in (1, 3):
        sums = sums[:, : -2 * stride] + sums[:, stride:-stride] + sums[:, 2 * stride :]
    return sums / 9
