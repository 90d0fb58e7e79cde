"""Groups the flagged steps of a time series into events."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data.layout import Layout
from ..data.time_axis import TimeAxis, build_time_axis, factorize_rows, get_time_candidates, infer_time_name
from ..errors import InputError
from ..formatting import format_name_list
from ..monitoring.summary import AlarmSummary
from ..parameters import ParameterSpec
from ..temporal.candidates import MAX_SPIKE_LENGTH
from ..temporal.kinds import FaultKind
from .episode_sentences import EpisodeWriter
from .ranked_table import RankedTable
from .stream_alarms import collect_alarms
from .stream_sentences import describe_event

EVENT_COLUMNS = ("start", "end", "steps", "peak", "score", "variables", "kind", "description", "first")
_LONG_INTERVAL_QUANTILE = 0.85  # high enough for the weekends of a series of working days
_MAX_BRIEF_LENGTH = 32  # events up to this length are one if they touch
_MIN_SHARED_FRACTION = 0.7  # of the longer of two sensors' faults, for them to be one event


@dataclass
class Event:
    """A range of the flagged rows, which are in order of series and time."""

    start: int
    stop: int
    kind: FaultKind
    columns: list[int]  # by blame, descending
    episode: int | None = None  # that gives the sentence; None for rows that are flagged by themselves
    summary: AlarmSummary | None = None  # that gives the sentence for new rows

    @property
    def length(self) -> int:
        return self.stop - self.start

    def absorb(self, other: Event) -> None:
        self.start, self.stop = min(self.start, other.start), max(self.stop, other.stop)
        self.columns = list(dict.fromkeys([*self.columns, *other.columns]))


class _FlaggedRows(NamedTuple):
    positions: np.ndarray
    step_indices: np.ndarray  # along the time's dimension
    series_labels: pd.DataFrame
    run_ids: np.ndarray  # rows of one run are neighbours, but for the permitted gap


def find_events(
    result: RankedTable, *, gap: int = 0, along: Hashable | None = None, min_steps: int = 1
) -> pd.DataFrame:
    """Return one row per event, in order of time: its series' labels, and the columns in `EVENT_COLUMNS`.

    Up to `gap` consecutive unflagged steps may lie within an event. `along` names the time coordinate. Events of
    fewer than `min_steps` flagged steps are left out.
    """
    return locate_events(result, gap, along, min_steps)[0]


def locate_events(
    result: RankedTable, gap: int = 0, along: Hashable | None = None, min_steps: int = 1
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the table of `find_events`, and the positions of each event's first and last row."""
    gap = ParameterSpec("", int, low=0).validate("gap", gap)
    min_steps = ParameterSpec("", int, low=1).validate("min_steps", min_steps)
    axis = build_time_axis(result.layout, _select_time_name(result.layout, along))
    flagged = _order_flagged_rows(result, axis, gap)
    scores = np.asarray(result.row_scores[flagged.positions])
    uses_episodes = result.episodes is not None and axis.name == result.layout.time_name
    events = _list_episode_events(result, flagged) if uses_episodes else []
    is_charted = result.stream_evidence is not None
    events = _list_alarm_events(result, flagged) if is_charted else _add_row_events(events, result, flagged, scores)
    events = [event for event in events if event.length >= min_steps]
    events.sort(key=lambda event: event.start)

    writer = EpisodeWriter(result, axis)
    starts, lasts = np.array([(event.start, event.stop - 1) for event in events], int).reshape(-1, 2).T
    peaks = np.array([event.start + scores[event.start : event.stop].argmax() for event in events], int)
    steps, variables = flagged.step_indices, (result.get_column_names(event.columns) for event in events)
    table = (
        flagged.series_labels.iloc[starts]
        .rename(columns={name: f"{name} (label)" for name in EVENT_COLUMNS})
        .assign(
            start=axis.labels[steps[starts]],
            end=axis.labels[steps[lasts]],
            steps=lasts + 1 - starts,
            peak=axis.labels[steps[peaks]],
            score=scores[peaks],
            variables=np.fromiter(variables, object, len(events)),
            kind=pd.array([event.kind.name.lower() for event in events], "str"),
            description=pd.array([_describe(event, result, writer, flagged.positions) for event in events], "str"),
        )
    )
    if is_charted:
        table["first"] = pd.array([names[0] if names else None for names in table["variables"]], object)
    time_order = np.argsort(axis.times[steps[starts]], kind="stable")
    bounds = flagged.positions[np.column_stack([starts, lasts])]
    return table.iloc[time_order].reset_index(drop=True).rename_axis("event"), bounds[time_order]


def _order_flagged_rows(result: RankedTable, axis: TimeAxis, gap: int) -> _FlaggedRows:
    layout = result.layout
    positions = np.asarray(np.flatnonzero(result.row_scores > result.threshold))
    step_indices = np.unravel_index(positions, layout.shape)[layout.dims.index(axis.dim)]
    step_ranks, long_interval = _rank_steps(axis)

    series_labels = layout.get_labels(positions).to_frame(index=False)
    non_series_names = [name for name in layout.get_index(axis.dim).names if name not in axis.series_labels]
    series_labels = series_labels.drop(columns=non_series_names)
    series_ids = factorize_rows(series_labels)
    order = np.lexsort([step_ranks[step_indices], series_ids])
    positions, step_indices, series_labels = positions[order], step_indices[order], series_labels.iloc[order]
    # An outage ends an event, although the rows on its two sides are adjacent in the table.
    continues_run = (
        (np.diff(series_ids[order]) == 0)
        & (np.diff(step_ranks[step_indices]) <= gap + 1)
        & (np.diff(axis.times[step_indices]) <= (gap + 1.5) * long_interval)
    )
    run_ids = np.cumulative_sum(~continues_run, include_initial=True)[: len(positions)]
    return _FlaggedRows(positions, step_indices, series_labels, run_ids)


def _list_alarm_events(result: RankedTable, flagged: _FlaggedRows) -> list[Event]:
    """Make an event of each run of flagged new rows, as a monitor does."""
    alarms, events = collect_alarms(result, flagged.positions), []
    starts = np.flatnonzero(np.diff(flagged.run_ids, prepend=-1)).tolist()
    for start, stop in pairwise([*starts, len(flagged.positions)]):
        summary = AlarmSummary()
        summary.add_alarms(alarms.select_rows(flagged.positions[start:stop]))
        events.append(Event(start, stop, summary.classify(stop - start).kind, summary.columns, summary=summary))
    return events


def _list_episode_events(result: RankedTable, flagged: _FlaggedRows) -> list[Event]:
    """Make an event of each fault and each unusual window. Sensors that fail together share one."""
    episodes = result.episodes
    assert episodes is not None
    strongest_first = [
        Event(
            int(rows.min()),
            int(rows.max()) + 1,
            FaultKind(episodes.kinds[index]),
            [int(episodes.columns[index])],
            index,
        )
        for index, rows in episodes.find_rows(result.time_plan, flagged.positions)
    ][::-1]
    ranks = {event.episode: rank for rank, event in enumerate(strongest_first)}
    events: list[Event] = []
    open_events: list[Event] = []
    for event in sorted(strongest_first, key=lambda event: (event.start, -event.stop)):
        open_events = [
            other
            for other in open_events
            if flagged.run_ids[other.stop - 1] == flagged.run_ids[event.start] or other.stop > event.start
        ]
        same = next((other for other in open_events if _are_one_event(other, event)), None)
        if same is None:
            events.append(event)
            open_events.append(event)
        elif ranks[event.episode] < ranks[same.episode] and 2 * event.length > same.length:
            event.absorb(same)
            vars(same).update(vars(event))
        else:
            same.absorb(event)
    return events


def _are_one_event(earlier: Event, later: Event) -> bool:
    """Decide for two events in one run of flagged rows, or that overlap."""
    shared_count = min(earlier.stop, later.stop) - later.start
    if shared_count >= _MIN_SHARED_FRACTION * max(earlier.length, later.length):
        return True
    is_same_subject = earlier.columns[0] == later.columns[0] or earlier.kind == later.kind == FaultKind.EXTREME
    is_brief = max(earlier.length, later.length) <= _MAX_BRIEF_LENGTH
    return shared_count >= 0 and (is_same_subject or is_brief)


def _add_row_events(events: list[Event], result: RankedTable, flagged: _FlaggedRows, scores: np.ndarray) -> list[Event]:
    """Add the runs of the other flagged rows. One that continues an episode only extends it."""
    is_other = np.ones(len(scores), bool)
    for event in events:
        is_other[event.start : event.stop] = False
    others = np.flatnonzero(is_other)
    if not len(others):
        return events
    is_attribute, suspects = result.find_attributes(flagged.positions[others])
    by_start, by_stop = {event.start: event for event in events}, {event.stop: event for event in events}
    breaks = np.flatnonzero((np.diff(others) > 1) | (np.diff(flagged.run_ids[others]) > 0)) + 1
    row_events = []
    for members in np.split(np.arange(len(others)), breaks):
        start, stop = int(others[members[0]]), int(others[members[-1]]) + 1
        members = members[np.argsort(-scores[start:stop], kind="stable")]
        named = suspects[members][suspects[members] >= 0]
        # Suspects come first, then the attributes of most rows, then those of the highest row.
        counts = is_attribute[members].sum(axis=0)
        order = np.lexsort([is_attribute[members].argmax(axis=0), -counts, -np.bincount(named, minlength=len(counts))])
        kind = FaultKind.EXTREME
        if 2 * len(named) >= len(members):
            kind = FaultKind.SPIKE if len(members) <= MAX_SPIKE_LENGTH else FaultKind.DECOUPLED
        event = Event(start, stop, kind, order[counts[order] > 0].tolist())
        neighbours = (
            other
            for other, row in ((by_stop.get(start), start - 1), (by_start.get(stop), stop))
            if other is not None and flagged.run_ids[row] == flagged.run_ids[start]
        )
        if (neighbour := next(neighbours, None)) is None:
            row_events.append(event)
        else:
            neighbour.absorb(event)
    return [*events, *row_events]


def _describe(event: Event, result: RankedTable, writer: EpisodeWriter, positions: np.ndarray) -> str:
    first, last, names = positions[event.start], positions[event.stop - 1], result.get_column_names(event.columns)
    if event.summary is not None:
        return describe_event(result, event.summary, event.length, writer.format_period(first, last))
    if event.kind == FaultKind.EXTREME:
        return writer.describe_extreme(names, first, last)
    return (
        writer.describe_suspect(names[0], first, last)
        if event.episode is None
        else writer.describe_episode(event.episode)
    )


def _select_time_name(layout: Layout, along: Hashable | None) -> Hashable:
    candidates = get_time_candidates(layout)
    if along is None:
        along = infer_time_name(layout) if layout.time_name is None else layout.time_name
        if along is None:
            along = infer_time_name(layout, min_length=1)
        if along is not None and layout.shape[layout.dims.index(candidates[along])] == 1:
            raise InputError(f"Events need several time steps, and {along!r} has one.")
    if along not in candidates:
        label_names = dict.fromkeys(
            [*(name for dim in layout.dims for name in layout.get_index(dim).names), *layout.coords]
        )
        remedy = "name the columns of the time with time="
        if candidates:
            remedy += f", or name one of {format_name_list(candidates)} as along= (in the command, --along)"
        raise InputError(f"Events need a time, and the rows have {format_name_list(label_names)}; {remedy}.")
    return along


def _rank_steps(axis: TimeAxis) -> tuple[np.ndarray, float]:
    """Return each step's dense rank by series and time, and a long but regular interval, such as a weekend."""
    order = np.lexsort([axis.times, axis.series_ids])
    intervals = np.diff(axis.times[order])
    step_ranks = np.empty(len(order), int)
    step_ranks[order] = np.r_[0, np.cumsum(intervals != 0)]
    intervals = intervals[(np.diff(axis.series_ids[order]) == 0) & (intervals > 0)]
    if len(intervals) == 0:
        return step_ranks, 0.0
    return step_ranks, float(np.quantile(intervals, _LONG_INTERVAL_QUANTILE, method="lower"))
