"""Everything that a monitor remembers, and how a batch of rows advances it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..data.missing_values import mask_missing_values
from ..execution.executor import Executor
from ..monitoring.alarms import Alarms, StreamEvidence
from ..monitoring.events import EventTracker, StreamEvent
from ..monitoring.following import FileCursor
from ..monitoring.stream import Arrival, Stream
from ..pipeline.scored_table import ScoredTable
from ..pipeline.sink import MemorySink
from .episode_sentences import DAY_SECONDS, format_period, format_time
from .events import EVENT_COLUMNS
from .installed_scorer import InstalledScorer, prepare_scorer
from .new_rows import NewRows, build_new_table, format_stream_notes, score_each_row
from .ranked_table import RankedTable
from .stream_alarms import collect_alarms
from .stream_fitting import get_stream_model
from .stream_sentences import describe_event

_MONITOR_EVENT_COLUMNS = (*EVENT_COLUMNS, "open", "late")


@dataclass
class MonitorState:
    fitted: ScoredTable
    stream: Stream
    tracker: EventTracker
    cursors: dict[str, FileCursor] = field(default_factory=dict)  # by path, of the files that were followed
    events_offset: int = 0  # the size of the command's file of events
    encoded_fitted: np.ndarray | None = None  # as saved, so that it is encoded only once
    changed_events: list[StreamEvent] = field(default_factory=list)  # by the last batch

    @classmethod
    def create(cls, result: ScoredTable, gap: int) -> MonitorState:
        fitted = replace(result.origin, threshold=result.threshold, has_custom_threshold=result.has_custom_threshold)
        model = get_stream_model(fitted)
        return cls(fitted, Stream(model, fitted.threshold), EventTracker(gap, model.timeline.long_interval))

    @cached_property
    def installed_scorer(self) -> InstalledScorer:
        with Executor(client=False) as executor:
            return prepare_scorer(self.fitted, executor)

    def advance(self, rows: NewRows) -> RankedTable:
        """Score a batch. Whatever can reject the input comes before the first change of the state."""
        fitted, model = self.fitted, self.stream.model
        row_times, sink = model.timeline.read_times(rows.table.layout), MemorySink(len(rows.table.values))
        state = self.installed_scorer.state
        notes = score_each_row(fitted, self.installed_scorer, model, rows, None, sink)
        own_scores, best_subspaces = sink.get_arrays()
        values = mask_missing_values(np.asarray(rows.table.values), state.sentinels)
        output = self.stream.advance(values, row_times, np.asarray(own_scores))
        alarms = Alarms.concatenate(output.alarms)
        evidence = StreamEvidence(alarms, model.base_score, model.mask_bounds, output.masked_cells)
        notes += format_stream_notes(model, np.bincount(output.arrivals, minlength=len(Arrival)))
        result = build_new_table(
            fitted, state, rows, output.scores, best_subspaces, notes, evidence if model.has_charts else None
        )
        flags = output.scores > fitted.threshold
        if flags.any():
            alarms = collect_alarms(result, np.flatnonzero(flags))
        self.changed_events = self.tracker.advance(output, row_times, flags, alarms)
        return result

    def tabulate_events(self, events: list[StreamEvent]) -> pd.DataFrame:
        series_keys, series_names = list(self.stream.series_keys), self.stream.model.timeline.series_names
        records = [(*series_keys[event.series_index], *self._describe_event(event)) for event in events]
        label_names = [f"{name} (label)" if name in _MONITOR_EVENT_COLUMNS else name for name in series_names]
        index = pd.Index([event.number for event in events], np.int64, name="event")
        table = pd.DataFrame(records, index, [*label_names, *_MONITOR_EVENT_COLUMNS])
        return table.astype({"steps": np.int64, "score": float, "first": object, "open": bool, "late": bool})

    def _describe_event(self, event: StreamEvent) -> tuple[Any, ...]:
        timeline, summary = self.stream.model.timeline, event.summary
        numeric_name = None if timeline.is_dated else timeline.time_name or "row"
        is_daily = timeline.long_interval >= DAY_SECONDS
        start, end = (format_time(time, numeric_name, is_daily) for time in (event.start, event.end))
        names = self.fitted.get_column_names(summary.columns)
        return (
            event.start,
            event.end,
            event.step_count,
            event.peak,
            event.score,
            names,
            summary.classify(event.step_count).kind.name.lower(),
            describe_event(self.fitted, summary, event.step_count, format_period(start, end)),
            names[0] if names else None,
            event.is_open,
            event.is_late,
        )
