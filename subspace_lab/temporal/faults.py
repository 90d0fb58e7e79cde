"""Which sensor failed, how, and when: search, blame one sensor, mask it, and search again."""

import numpy as np

from ..kernels.temporal.filters import MAX_GAP_LENGTH, MEMORY_LENGTH
from .candidates import Candidate, find_candidates, refine_extent
from .config import TEMPORAL_CONFIG
from .cycles import compute_cycles
from .habits import select_faults
from .kinds import Fault, FaultKind, classify_fault
from .partners import PartnerModel
from .residuals import Residuals
from .sensors import SensorSeries
from .statistics import compute_root_mean_square
from .stuck import find_stuck_runs
from .wild_values import find_wild_values

_EDGE_MARGIN = 3
_MIN_SHARED_FRACTION = 0.25  # of a candidate's steps, for another sensor's fault to be a possible cause
_DECAY_LENGTH = 8 * MEMORY_LENGTH  # a strong fault disturbs the autoregressions for so many steps after it
_DECAY_Z_RATIO = 2.5
_MIN_REFIT_FRACTION = 0.02  # of the steps; a longer fault may have bent the partners' regressions


def find_faults(sensors: SensorSeries, wild_values: list[Fault] | None = None) -> list[Fault]:
    """Find the faults of a stretch of a record, ordered by column and start. Those of one column are disjoint.

    `wild_values` saves computing `find_wild_values(sensors)` again.
    """
    if not sensors.is_tested.any():
        return []
    return _FaultSearch(sensors, find_wild_values(sensors) if wild_values is None else wild_values).run()


def remove_cycles(sensors: SensorSeries, faults: list[Fault]) -> tuple[np.ndarray, np.ndarray]:
    """Return the series that are regressed, with NaN at `faults` and without their cycles, and those cycles."""
    values = mask_faults(sensors.values, faults)
    values[~sensors.is_regressed] = np.nan
    cycles = compute_cycles(values, sensors.clock)
    values -= cycles
    return values, cycles


def mask_faults(values: np.ndarray, faults: list[Fault]) -> np.ndarray:
    masked = values.copy()
    for fault in faults:
        masked[fault.column, fault.start : fault.stop] = np.nan
    return masked


class _FaultSearch:
    def __init__(self, sensors: SensorSeries, wild_values: list[Fault]) -> None:
        self.sensors, self.faults = sensors, list[Fault]()
        for column in np.flatnonzero(sensors.is_tested).tolist():
            for start, stop, z_score in find_stuck_runs(sensors.values[column], sensors.is_start):
                self.faults.append(Fault(column, start, stop, FaultKind.STUCK, z_score, np.nan))
        wild_values = [fault for fault in wild_values if _is_in_steady_series(fault, sensors)]
        # A value without a past has no innovation, and would make the following ones look shifted.
        self.faults += [fault for fault in wild_values if _is_at_restart(fault, sensors)]
        self.values, self.cycles = remove_cycles(sensors, self.faults)
        self.partner_model = PartnerModel.fit(self.values)
        self._mask_unpartnered_values(wild_values)

    def _mask_unpartnered_values(self, wild_values: list[Fault]) -> None:
        """Without partners, the autoregression is a sensor's only model, and `wild_values` would bias it."""
        for column in {fault.column for fault in wild_values if self.partner_model.partners[fault.column, 0] < 0}:
            series = self.values[column]
            own = [fault for fault in wild_values if fault.column == column and not np.isnan(series[fault.start])]
            series[[fault.start for fault in own]] = np.nan
            # Like the z-scores of the search, theirs are in units of the sensor's changes.
            unit = max(compute_root_mean_square(np.diff(series)), 1e-6) * self.sensors.deviations[column, 0]
            self.faults += [fault._replace(z_score=float(abs(fault.size) / unit)) for fault in own]

    def run(self) -> list[Fault]:
        columns = np.flatnonzero(self.sensors.is_regressed)
        if not len(columns):
            return self.faults
        residuals = first_residuals = Residuals.compute(self.values, self.sensors, self.partner_model, columns)
        for _ in range(TEMPORAL_CONFIG.max_round_count - 1):
            if not len(columns := self._search(residuals)):
                break
            residuals = Residuals.compute(self.values, self.sensors, self.partner_model, columns)
        else:
            self._search(residuals)
        faults = select_faults(self.faults, self.sensors, self.cycles, first_residuals)
        for column, steps, sizes, z_scores in self.sensors.frequent_spikes:
            for step, size, z_score in zip(steps.tolist(), sizes.tolist(), z_scores.tolist(), strict=True):
                faults.append(Fault(column, step, step + 1, FaultKind.SPIKE, z_score, size))
        return merge_faults(faults, self.sensors.is_start)

    def _search(self, residuals: Residuals) -> np.ndarray:
        """Record the faults that no other explains. Returns the columns whose residuals they change."""
        columns, candidates = residuals.columns, find_candidates(residuals, self.sensors.is_start)
        if not candidates:
            return columns[:0]
        candidates.sort(key=lambda candidate: -self._compute_blame(candidate, residuals))
        is_related, faults = self.partner_model.find_related(), list[Fault]()
        fault_columns, starts, stops = np.zeros((3, len(candidates)), int)
        z_scores = np.zeros(len(candidates))
        for candidate in candidates:
            column, start, stop, count = (
                int(columns[candidate.column_index]),
                candidate.start,
                candidate.stop,
                len(faults),
            )
            lows, highs = starts[:count] - _EDGE_MARGIN, stops[:count] + _EDGE_MARGIN
            shares_steps = np.minimum(highs, stop) - np.maximum(lows, start) > _MIN_SHARED_FRACTION * (stop - start)
            shares_edge = ((lows < start) & (start < highs)) | ((lows < stop) & (stop < highs))
            is_in_decay = (lows - MEMORY_LENGTH < stop) & (start < highs + _DECAY_LENGTH)
            is_in_decay &= z_scores[:count] > _DECAY_Z_RATIO * candidate.z_score
            if not (is_related[column, fault_columns[:count]] & (shares_steps | shares_edge | is_in_decay)).any():
                kind, size = classify_fault(candidate, residuals, self.values[column])
                if kind == FaultKind.DECOUPLED and candidate.is_ramp:
                    start = max(start, refine_extent(residuals, candidate.column_index, start, stop)[0])
                size *= float(self.sensors.deviations[column, 0])
                faults.append(Fault(column, start, stop, kind, candidate.z_score, size))
                fault_columns[count], starts[count], stops[count] = column, start, stop
                z_scores[count] = candidate.z_score
        for fault in faults:
            self.values[fault.column, fault.start : fault.stop] = np.nan
        self.faults += faults
        faulty_columns = fault_columns[: len(faults)]
        is_changed = np.isin(self.partner_model.partners, faulty_columns).any(axis=1)
        is_changed[[*faulty_columns, *columns[[candidate.column_index for candidate in candidates]]]] = True
        if (stops - starts).max() > _MIN_REFIT_FRACTION * self.values.shape[1]:
            self.partner_model = PartnerModel.fit(self.values)
        return np.flatnonzero(is_changed)

    def _compute_blame(self, candidate: Candidate, residuals: Residuals) -> float:
        """A fault shows in the residuals of the sensor's partners too, but only its own series jumps or is noisy."""
        own = self.values[residuals.columns[candidate.column_index]]
        start, stop, scale = candidate.start, candidate.stop, residuals.change_scales[candidate.column_index, 0]
        edges = (own[max(edge - _EDGE_MARGIN, 0) : edge + _EDGE_MARGIN] for edge in (start, stop))
        edge_energy = sum(np.fmax.reduce(np.abs(np.diff(edge)) / scale, initial=0.0) ** 2 for edge in edges)
        inner_energy = max((compute_root_mean_square(np.diff(own[start:stop])) / scale) ** 2 - 2, 0) * (stop - start)
        return candidate.z_score * (4 + edge_energy + inner_energy) ** 0.25


def _is_at_restart(fault: Fault, sensors: SensorSeries) -> bool:
    column, step = fault.column, fault.start
    is_after_gap = np.isnan(sensors.values[column, max(step - MAX_GAP_LENGTH - 1, 0) : step]).all()
    return bool(sensors.is_start[step] or is_after_gap)


def _is_in_steady_series(fault: Fault, sensors: SensorSeries) -> bool:
    is_intermittent = sensors.is_resting[fault.column, fault.start : fault.start + MEMORY_LENGTH].any()
    return bool(sensors.is_regressed[fault.column] and not is_intermittent)


def merge_faults(faults: list[Fault], is_start: np.ndarray) -> list[Fault]:
    """Join the faults of a column that overlap or touch, unless an outage parts them. The longest gives the kind."""
    groups: list[list[Fault]] = []
    stop = 0
    for fault in sorted(faults):
        is_joined = bool(groups) and groups[-1][0].column == fault.column and fault.start <= stop
        if is_joined and not (fault.start == stop and is_start[stop]):
            groups[-1].append(fault)
            stop = max(stop, fault.stop)
        else:
            groups.append([fault])
            stop = fault.stop
    return [
        max(group, key=lambda fault: fault.stop - fault.start)._replace(
            start=group[0].start, stop=max(fault.stop for fault in group), z_score=max(fault.z_score for fault in group)
        )
        for group in groups
    ]
