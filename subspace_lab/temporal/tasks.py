"""What a worker does with one page. Results are tuples of arrays, which a checkpoint can store."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from ..data.missing_values import mask_missing_values
from ..execution.tasks import raise_if_cancelled
from .config import TEMPORAL_CONFIG
from .faults import find_faults, mask_faults
from .kinds import Fault, FaultKind, encode_faults
from .novelty import compute_cell_novelty, compute_novelty
from .prediction import SeriesCells, predict_cells
from .sensors import Clock, SensorSeries
from .wild_values import find_wild_values

_MIN_BLAME_FRACTION = 0.25  # of the highest cell novelty in an unusual window, for a further sensor to be named


class PageRows(NamedTuple):
    """How to arrange the rows that a task receives."""

    offsets: np.ndarray | None  # into those rows, by (step, station), or -1; None if they are in this order already
    clock: Clock


class PageEvidence(NamedTuple):
    novelty: np.ndarray  # by (step, station)
    faults: np.ndarray  # by (fault, field of `Fault`)
    windows: np.ndarray  # the same, for each sensor that stands out in an unusual window
    thinned_values: np.ndarray  # some steps' rows, from which faults that outlast a page are found


@dataclass(frozen=True)
class PageAnalyser:
    """A page's series are numbered by station, and then by their index in `columns`."""

    sentinels: np.ndarray
    columns: np.ndarray  # the table's numeric columns
    periods: np.ndarray  # for each of them

    def has_serial_dependence(self, values: np.ndarray, rows: PageRows) -> np.ndarray:
        return np.array([self._prepare(self._arrange(values, rows), rows.clock).has_serial_dependence()])

    def analyse(self, values: np.ndarray, rows: PageRows, threshold: float, thinned_steps: np.ndarray) -> tuple:
        """Return the fields of `PageEvidence`. A window is unusual if its novelty exceeds `threshold`."""
        arranged = self._arrange(values, rows)
        sensors = self._prepare(arranged, rows.clock)
        wild_values = find_wild_values(sensors)
        faults = _add_stuck_values(find_faults(sensors, wild_values), arranged)
        raise_if_cancelled()
        novelty, windows = self._compute_novelty(sensors, sensors.values), list[Fault]()
        if (novelty > threshold).any():
            windows = self._explain_novelty(sensors, novelty, threshold, faults, wild_values)
        return novelty.T, encode_faults(faults), encode_faults(windows), arranged[thinned_steps]

    def find_long_faults(self, thinned_values: np.ndarray, clock: Clock) -> np.ndarray:
        return encode_faults(_add_stuck_values(find_faults(self._prepare(thinned_values, clock)), thinned_values))

    def predict(self, values: np.ndarray, rows: PageRows, faults: list[Fault]) -> SeriesCells:
        return predict_cells(self._prepare(self._arrange(values, rows), rows.clock), faults)

    def _arrange(self, values: np.ndarray, rows: PageRows) -> np.ndarray:
        """Return the values by (step, series), with NaN where they are missing."""
        values = mask_missing_values(values if rows.offsets is None else values[rows.offsets.ravel()], self.sentinels)
        if rows.offsets is not None:
            values[rows.offsets.ravel() < 0] = np.nan
        if len(self.columns) < values.shape[1]:
            values = values[:, self.columns]
        return values.reshape(len(rows.clock.times), -1)

    def _prepare(self, arranged: np.ndarray, clock: Clock) -> SensorSeries:
        return SensorSeries.prepare(arranged, np.resize(self.periods, arranged.shape[1]), clock)

    def _explain_novelty(
        self,
        sensors: SensorSeries,
        novelty: np.ndarray,
        threshold: float,
        faults: list[Fault],
        wild_values: list[Fault],
    ) -> list[Fault]:
        """List the unusual windows that `faults` do not explain."""
        config, sound_values = TEMPORAL_CONFIG, mask_faults(sensors.values, faults)
        # A wild value that is no fault, as in several sensors at once, is an unusual window of its own step.
        windows = [
            wild._replace(kind=FaultKind.EXTREME, size=np.nan)
            for wild in wild_values
            if not np.isnan(sound_values[wild.column, wild.start])
            and novelty[wild.column // len(self.columns), wild.start] > threshold
        ]
        unexplained = novelty
        if faults or windows:
            sound_values = mask_faults(sound_values, windows) if windows else sound_values
            unexplained = np.minimum(novelty, self._compute_novelty(sensors, sound_values))
        is_raised = unexplained > config.pattern_extent_ratio * threshold
        is_peak = is_raised & (novelty > threshold)
        # A long fault may be part of a larger disturbance, but spikes say nothing about the steps around them.
        spikes = wild_values + [fault for fault in faults if fault.kind == FaultKind.SPIKE]
        if spikes and is_peak.any():
            is_peak &= self._compute_novelty(sensors, mask_faults(sensors.values, spikes)) > threshold
        return windows + self._find_windows(sensors, sound_values, is_peak, is_raised)

    def _compute_novelty(self, sensors: SensorSeries, values: np.ndarray) -> np.ndarray:
        stations, station_count = (
            np.flatnonzero(sensors.is_measured) // len(self.columns),
            len(values) // len(self.columns),
        )
        measured = values if sensors.is_measured.all() else values[sensors.is_measured]
        return compute_novelty(measured, sensors.is_start, stations, station_count)

    def _find_windows(
        self, sensors: SensorSeries, values: np.ndarray, is_peak: np.ndarray, is_raised: np.ndarray
    ) -> list[Fault]:
        """List the sensors that stand out in each unusual window. One that does so alone is at fault.

        A window is a run of steps, by (station, step), that are raised even without the faults and hold a peak.
        """
        config, windows, column_count = TEMPORAL_CONFIG, [], len(self.columns)
        for station in np.flatnonzero(is_peak.any(axis=1)).tolist():
            own = slice(station * column_count, (station + 1) * column_count)
            cell_novelty = compute_cell_novelty(values[own], np.zeros((1, 1), np.float32), sensors.is_start)
            cell_novelty *= sensors.is_measured[own, None]
            is_near = maximum_filter1d(is_raised[station], config.window_lengths[0] + 1)  # bridges short dips
            for near_start, near_stop in np.flatnonzero(np.diff(is_near, prepend=False, append=False)).reshape(-1, 2):
                if not is_peak[station, near_start:near_stop].any():
                    continue
                start, last = (near_start + np.flatnonzero(is_raised[station, near_start:near_stop])[[0, -1]]).tolist()
                blames = cell_novelty[:, start : last + 1].mean(axis=1)
                top = int(blames.argmax())
                is_alone = np.count_nonzero(config.min_dominance * blames > blames[top]) <= 1
                is_alone &= sensors.is_tested[own][top]
                is_alone &= sensors.is_resting[own][top].mean() < config.max_resting_fraction
                kind = FaultKind.PATTERN if is_alone else FaultKind.EXTREME
                named = (
                    [top] if is_alone else np.union1d(np.flatnonzero(blames > _MIN_BLAME_FRACTION * blames[top]), top)
                )
                windows += [
                    Fault(own.start + int(column), start, last + 1, kind, float(np.sqrt(2 * blames[column])), np.nan)
                    for column in named
                ]
        return windows


def _add_stuck_values(faults: list[Fault], arranged: np.ndarray) -> list[Fault]:
    """Give each stuck sensor its reading, which the standardised series do not hold exactly."""
    return [
        fault._replace(size=float(arranged[fault.start, fault.column])) if fault.kind == FaultKind.STUCK else fault
        for fault in faults
    ]
