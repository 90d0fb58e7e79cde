"""Isolated values far from their neighbours in time. Each would make all windows that hold it look unusual."""

import numpy as np

from .candidates import MAX_SPIKE_LENGTH
from .kinds import Fault, FaultKind
from .sensors import SensorSeries
from .statistics import compute_quantiles

_MIN_DISTANCE = 5  # in standard deviations of the sensor
_MIN_DISTANCE_RATIO = 4  # to the distances of the neighbours, but for the largest `MAX_SPIKE_LENGTH`
_REACH = 16  # steps on each side that are neighbours


def find_wild_values(sensors: SensorSeries) -> list[Fault]:
    """Return each as a spike of one step. Its z-score is relative to the farthest ordinary neighbour."""
    values, step_count = sensors.values, len(sensors.is_start)
    columns, steps = np.divmod(np.flatnonzero((values > _MIN_DISTANCE) | (values < -_MIN_DISTANCE)), step_count)
    neighbour_steps = steps[:, None] + np.arange(-_REACH, _REACH + 1)
    neighbours = values[columns[:, None], neighbour_steps.clip(0, step_count - 1)]
    neighbours[(neighbour_steps < 0) | (neighbour_steps >= step_count)] = np.nan
    errors = neighbours - compute_quantiles(neighbours, 0.5)[0]
    spreads = -np.sort(-np.abs(errors), axis=1)[:, MAX_SPIKE_LENGTH]
    sizes = errors[:, _REACH]
    is_wild = (np.abs(sizes) > np.maximum(_MIN_DISTANCE_RATIO * spreads, _MIN_DISTANCE)) & sensors.is_measured[columns]
    z_scores = np.abs(sizes) / np.maximum(spreads, 1)
    return [
        Fault(column, step, step + 1, FaultKind.SPIKE, z_score, size)
        for column, step, z_score, size in zip(
            *(part[is_wild].tolist() for part in (columns, steps, z_scores, sizes * sensors.deviations[columns, 0])),
            strict=True,
        )
    ]
