"""Passing rows through the charts in their order of arrival."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ..kernels.monitoring.charts import RESTARTS
from .alarms import Alarms, convert_ratios
from .baseline import Baseline, ChartState
from .config import MONITORING_CONFIG
from .history import RowHistory, compute_row_hashes
from .model import StreamModel
from .timeline import RowTimes

_BLOCK_CELL_COUNT = 2**17


class Arrival(IntEnum):
    IN_ORDER = 0
    LATE = 1  # a row of its series with a later time has come before it
    REPEATED = 2
    UNDATED = 3


class StreamOutput(NamedTuple):
    scores: np.ndarray
    arrivals: np.ndarray
    series_indices: np.ndarray  # into `Stream.series_keys`
    alarms: list[Alarms]
    masked_cells: np.ndarray  # as in `StreamEvidence`


@dataclass
class Stream:
    """The state of all series. A row that is not in order is judged by itself, and leaves the state as it was."""

    model: StreamModel
    threshold: float
    series_keys: dict[tuple, int] = field(default_factory=dict)
    last_times: list[float] = field(default_factory=list)
    chart_states: list[ChartState] = field(default_factory=list)  # by series, if the model has baselines
    totals_state: np.ndarray | None = None
    history: RowHistory = field(default_factory=RowHistory)

    def advance(self, values: np.ndarray, row_times: RowTimes, row_scores: np.ndarray) -> StreamOutput:
        """Combine the rows' own scores with those of the charts. `values` has NaN for what is missing."""
        times, row_count = row_times.times, len(values)
        series_indices = np.array(list(map(self._get_series_index, row_times.series_keys)))[row_times.series_ids]
        masked_cells = np.full((3, row_count, np.count_nonzero(self.model.mask_bounds < np.inf)), np.nan)
        output = StreamOutput(row_scores.copy(), np.zeros(row_count, np.int8), series_indices, [], masked_cells)
        if self.model.timeline.time_name is None:
            self._run_totals(values, output)
            return output

        series_rows, latest_times = list(split_series(row_times.series_ids)), np.empty(row_count)
        for rows in series_rows:
            index = series_indices[rows[0]]
            running_times = np.fmax.accumulate(np.concatenate([[self.last_times[index]], times[rows]]))
            latest_times[rows], self.last_times[index] = running_times[:-1], float(running_times[-1])
        hashes, is_behind = compute_row_hashes(values, times, series_indices), times <= latest_times
        output.arrivals[times < latest_times if self.model.timeline.has_ties else is_behind] = Arrival.LATE
        output.arrivals[np.isnan(times)] = Arrival.UNDATED
        if is_behind.any():
            repeats, originals, known_scores = self.history.find_repeats(hashes, is_behind, row_scores)
            output.arrivals[repeats] = Arrival.REPEATED
            # Whether these are new can no longer be told, and no row may count twice.
            output.arrivals[is_behind & (times <= self.history.forgotten_time)] = Arrival.REPEATED

        breaks = self.model.timeline.classify_intervals(times - latest_times)
        for rows in series_rows if self.model.baselines else ():
            baseline = self.model.get_baseline(row_times.series_keys[row_times.series_ids[rows[0]]])
            assert baseline is not None
            is_in_order = output.arrivals[rows] == Arrival.IN_ORDER
            state = self.chart_states[series_indices[rows[0]]]
            self._run_charts(baseline, state, values, rows[is_in_order], breaks, output)
            if not is_in_order.all():
                breaks[rows[~is_in_order]] = RESTARTS
                self._run_charts(
                    baseline, ChartState.create(values.shape[1]), values, rows[~is_in_order], breaks, output
                )
        if is_behind.any():
            output.scores[repeats] = np.where(originals < 0, known_scores, output.scores[originals])
        is_new = output.arrivals <= Arrival.LATE
        self.history.add_rows(hashes[is_new], times[is_new], output.scores[is_new])
        return output

    @property
    def _min_ratio(self) -> float:
        """The ratio from which a cell is an alarm. A low threshold needs reasons for its flags too."""
        return float(np.sqrt(np.clip(self.threshold / self.model.base_score, 0.25, 1)))

    def _get_series_index(self, series_key: tuple) -> int:
        if series_key not in self.series_keys:
            self.series_keys[series_key] = len(self.series_keys)
            self.last_times.append(-np.inf)
            if self.model.baselines:
                self.chart_states.append(ChartState.create(self.model.column_count))
        return self.series_keys[series_key]

    def _run_charts(
        self,
        baseline: Baseline,
        state: ChartState,
        values: np.ndarray,
        series_rows: np.ndarray,
        breaks: np.ndarray,
        output: StreamOutput,
    ) -> None:
        block_size, masked = max(_BLOCK_CELL_COUNT // values.shape[1], 1), self.model.mask_bounds < np.inf
        for start in range(0, len(series_rows), block_size):
            rows = series_rows[start : start + block_size]
            block = values[rows]
            charts = baseline.run(block, breaks[rows], state)
            ratios = charts.ratios.max(axis=(1, 2)).astype(np.float64)
            ratios[np.isnan(block).all(axis=1)] = np.nan
            own_scores = output.scores[rows] * np.where(charts.is_settling, MONITORING_CONFIG.settling_weight, 1)
            output.scores[rows] = np.fmax(own_scores, convert_ratios(ratios, self.model.base_score))
            if len(alarm_rows := np.flatnonzero(ratios > self._min_ratio)):
                output.alarms.append(
                    baseline.find_alarms(block, charts, alarm_rows, self._min_ratio).map_positions(rows)
                )
            if masked.any():
                predictions = block[:, masked] - charts.innovations[:, masked] * baseline.level_scales[masked]
                output.masked_cells[0, rows] = charts.ratios[:, :, masked].max(axis=1)
                output.masked_cells[1, rows] = predictions
                output.masked_cells[2, rows] = baseline.innovation_scales[masked]

    def _run_totals(self, values: np.ndarray, output: StreamOutput) -> None:
        if (totals := self.model.totals) is not None:
            if self.totals_state is None:
                self.totals_state = totals.create_state()
            output.masked_cells[:] = totals.run(values, self.totals_state)
            ratios = np.fmax.reduce(output.masked_cells[0], axis=1)
            np.fmax(output.scores, convert_ratios(ratios, self.model.base_score), out=output.scores)
            output.alarms.append(totals.find_alarms(values, output.masked_cells, self._min_ratio))


def split_series(series_ids: np.ndarray) -> Iterator[np.ndarray]:
    order = np.argsort(series_ids, kind="stable")
    yield from np.split(order, np.flatnonzero(np.diff(series_ids[order])) + 1) if series_ids.any() else [order]
