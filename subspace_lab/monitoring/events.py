"""Events that stay open from one batch to the next."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .alarms import Alarms
from .config import MONITORING_CONFIG
from .stream import Arrival, StreamOutput, split_series
from .summary import AlarmSummary
from .timeline import RowTimes


@dataclass
class StreamEvent:
    """The names are part of the saved format."""

    number: int  # how many rows the monitor had counted before the event's first
    series_index: int
    start: Any
    is_late: bool = False
    is_open: bool = True
    end: Any = None
    peak: Any = None
    score: float = -np.inf
    step_count: int = 0
    last_step: int = 0  # in its series
    last_time: float = np.nan
    summary: AlarmSummary = field(default_factory=AlarmSummary)


@dataclass
class EventTracker:
    """Up to `gap` unflagged steps may lie within an event. A flagged row that is out of order is an event by itself."""

    gap: int
    long_interval: float
    row_count: int = 0  # without the repeated rows
    step_counts: dict[int, int] = field(default_factory=dict)  # by series
    open_events: dict[int, StreamEvent] = field(default_factory=dict)  # by series
    closed_events: deque[StreamEvent] = field(default_factory=lambda: deque(maxlen=MONITORING_CONFIG.max_event_count))

    def advance(
        self, output: StreamOutput, row_times: RowTimes, flags: np.ndarray, alarms: Alarms
    ) -> list[StreamEvent]:
        """Take the next batch, and return the events that it opens, extends or closes, in the order of their starts."""
        is_counted = output.arrivals != Arrival.REPEATED
        batch = _Batch(output, row_times, alarms, self.row_count + np.cumsum(is_counted) - 1)
        self.row_count += int(np.count_nonzero(is_counted))
        changed_events: list[StreamEvent] = []
        for rows in split_series(row_times.series_ids):
            rows = rows[output.arrivals[rows] == Arrival.IN_ORDER]
            if len(rows):
                changed_events += self._advance_series(batch, rows, flags[rows])
        for row in np.flatnonzero(flags & is_counted & (output.arrivals != Arrival.IN_ORDER)).tolist():
            event = batch.create_event(row)
            batch.extend_event(event, np.array([row]))
            event.is_late, event.is_open = True, False
            changed_events.append(event)
        changed_events.sort(key=lambda event: event.number)
        self.closed_events.extend(event for event in changed_events if not event.is_open)
        return changed_events

    def _advance_series(self, batch: _Batch, rows: np.ndarray, flags: np.ndarray) -> list[StreamEvent]:
        series_index, times = int(batch.output.series_indices[rows[0]]), batch.row_times.times
        first_step = self.step_counts.get(series_index, 0)
        self.step_counts[series_index] = first_step + len(rows)
        event = self.open_events.pop(series_index, None)
        events, offsets = [] if event is None else [event], np.flatnonzero(flags)
        if len(offsets):
            ends_run = self._is_beyond(np.diff(offsets), np.diff(times[rows[offsets]]))
            for run in np.split(offsets, np.flatnonzero(ends_run) + 1):
                first_row = rows[run[0]]
                if event is None or self._is_beyond(
                    first_step + run[0] - event.last_step, times[first_row] - event.last_time
                ):
                    events.append(event := batch.create_event(first_row))
                batch.extend_event(event, rows[run])
                event.last_step = first_step + int(run[-1])
        for earlier_event in events[:-1]:
            earlier_event.is_open = False
        if event is not None:
            next_step = first_step + len(rows)
            event.is_open = not self._is_beyond(next_step - event.last_step, times[rows[-1]] - event.last_time)
            if event.is_open:
                self.open_events[series_index] = event
        return events

    def _is_beyond(self, step_counts: Any, intervals: Any) -> Any:
        """An outage ends an event too."""
        return (step_counts > self.gap + 1) | (intervals > (self.gap + 1.5) * self.long_interval)


@dataclass(frozen=True)
class _Batch:
    output: StreamOutput
    row_times: RowTimes
    alarms: Alarms
    row_numbers: np.ndarray

    def create_event(self, row: int) -> StreamEvent:
        return StreamEvent(int(self.row_numbers[row]), int(self.output.series_indices[row]), self._get_label(row))

    def extend_event(self, event: StreamEvent, rows: np.ndarray) -> None:
        peak_row = rows[self.output.scores[rows].argmax()]
        if self.output.scores[peak_row] > event.score:
            event.peak, event.score = self._get_label(peak_row), float(self.output.scores[peak_row])
        event.end, event.last_time = self._get_label(rows[-1]), float(self.row_times.times[rows[-1]])
        event.step_count += len(rows)
        event.summary.add_alarms(self.alarms.select_rows(rows))

    def _get_label(self, row: int) -> Any:
        """Without a time, a row is labelled by its number."""
        if self.output.arrivals[row] == Arrival.IN_ORDER and np.isnan(self.row_times.times[row]):
            return int(self.row_numbers[row])
        return self.row_times.labels[self.row_times.label_indices[row]]
