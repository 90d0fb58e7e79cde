"""Each cell's predicted value, from its cycles, its partners and its neighbours in time."""

from typing import NamedTuple

import numpy as np

from .config import TEMPORAL_CONFIG
from .faults import mask_faults, merge_faults, remove_cycles
from .kinds import Fault, FaultKind
from .novelty import compute_cell_novelty
from .partners import PartnerModel
from .residuals import Residuals
from .sensors import SensorSeries
from .statistics import compute_deviations, take_sample
from .wild_values import find_wild_values

_INTERVAL_DEVIATIONS = 1.96


class SeriesCells(NamedTuple):
    """Arrays by (column, step). Predictions are in the user's units, and NaN for a column that is not regressed."""

    scores: np.ndarray
    values: np.ndarray
    half_widths: np.ndarray  # of the 95% interval


def predict_cells(sensors: SensorSeries, faults: list[Fault]) -> SeriesCells:
    """Predict every cell without its own value, and without any value that lies in one of `faults`."""
    values, cycles = remove_cycles(sensors, faults)
    scores = _score_cells(sensors, cycles, faults)
    predicted, deviations = np.full((2, *values.shape), np.nan, np.float32)
    if len(columns := np.flatnonzero(sensors.is_regressed)):
        residuals = Residuals.compute(values, sensors, PartnerModel.fit(values), columns)
        autoregression, levels = residuals.autoregression, residuals.levels
        precisions = autoregression.compute_responses()[1][:, :1]
        errors = autoregression.apply_transpose(autoregression.compute_innovations(levels)) / precisions
        predicted[columns], deviations[columns] = values[columns] - errors, residuals.scales / np.sqrt(precisions)
        spreads = np.fmax(compute_deviations(take_sample(levels)), residuals.scales)
        for index, column in enumerate(columns.tolist()):
            gaps, known = np.flatnonzero(np.isnan(levels[index])), np.flatnonzero(~np.isnan(levels[index]))
            if len(gaps) and len(known):
                distances = _compute_distances(gaps, known)
                deviations[column, gaps] = np.minimum(residuals.scales[index] * np.sqrt(distances), spreads[index])
                deviations[column, gaps] *= residuals.inflations[index, gaps]
                bridged = np.interp(gaps, known, (predicted[column] - residuals.predictions[index])[known])
                predicted[column, gaps] = bridged + residuals.predictions[index, gaps]
    predicted += cycles
    predicted *= sensors.deviations
    predicted = predicted + sensors.centres  # in float64

    # A shifted sensor still follows the signal, so the best estimate is its reading without the shift.
    for column, start, stop, kind, _, size in faults:
        if kind in (FaultKind.OFFSET, FaultKind.DRIFT):
            shifts = size * (np.linspace(0, 1, stop - start) if kind == FaultKind.DRIFT else 1)
            readings = sensors.values[column, start:stop] * sensors.deviations[column] + sensors.centres[column]
            own = predicted[column, start:stop]
            own[:] = np.where(np.isnan(readings), own, readings - shifts)
    return SeriesCells(scores, predicted, _INTERVAL_DEVIATIONS * deviations * sensors.deviations)


def _score_cells(sensors: SensorSeries, cycles: np.ndarray, faults: list[Fault]) -> np.ndarray:
    """Score each cell by its windows. Faults and wild values count only for their own cells.

    They raise the windows of one window length of other cells, and that evidence is added to their own.
    """
    scores = compute_cell_novelty(sensors.values, cycles, sensors.is_start)
    if faults := [*faults, *find_wild_values(sensors)]:
        columns = np.unique([fault.column for fault in faults])
        sound_values = mask_faults(sensors.values, faults)[columns]
        sound_scores = compute_cell_novelty(sound_values, cycles[columns], sensors.is_start)
        weights = np.zeros(sound_values.shape, np.float32)
        for fault in merge_faults(faults, sensors.is_start):
            weight = 1 + TEMPORAL_CONFIG.window_lengths[0] / (fault.stop - fault.start)
            weights[np.searchsorted(columns, fault.column), fault.start : fault.stop] = weight
        scores[columns] = np.where(weights > 0, weights * scores[columns], sound_scores)
    return scores * sensors.is_measured[:, None]


def _compute_distances(steps: np.ndarray, known_steps: np.ndarray) -> np.ndarray:
    """Count the steps to the nearest of the ascending `known_steps`."""
    following = np.searchsorted(known_steps, steps)
    neighbours = known_steps[np.clip([following - 1, following], 0, len(known_steps) - 1)]
    return np.abs(neighbours - steps).min(axis=0)
