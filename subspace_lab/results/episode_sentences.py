"""The sentence that says what happened to which sensor, and when."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..data.time_axis import TimeAxis, build_time_axis
from ..formatting import format_column_name, format_name_list
from ..pipeline.scored_table import ScoredTable
from ..temporal.kinds import FaultKind

_MAX_NAMED_COUNT = 4
DAY_SECONDS = 86_400
# For an episode that has ended, and for one that lasts to the end of its series.
_PHRASES = {
    FaultKind.SPIKE: ("spiked {size} too {direction}",) * 2,
    FaultKind.STUCK: ("was stuck at {value}", "has been stuck at {value}"),
    FaultKind.OFFSET: ("read {size} too {direction}", "has read {size} too {direction}"),
    FaultKind.DRIFT: ("drifted to {size} too {direction}", "has drifted to {size} too {direction}"),
    FaultKind.DECOUPLED: ("did not follow the other sensors", "has not followed the other sensors"),
    FaultKind.NOISE: ("was noisy, by about {size},", "has been noisy, by about {size},"),
    FaultKind.PATTERN: (
        "moved in a pattern that it has nowhere else",
        "has moved in a pattern that it has nowhere else",
    ),
}


class EpisodeWriter:
    def __init__(self, result: ScoredTable, axis: TimeAxis | None = None) -> None:
        self._result = result
        self._axis = build_time_axis(result.layout, result.layout.time_name) if axis is None else axis

    def describe_episode(self, episode: int) -> str:
        """Describe one of the result's episodes. An extreme one names all sensors of its window."""
        episodes, plan = self._result.episodes, self._result.time_plan
        assert episodes is not None
        first, last = episodes.first_positions[episode], episodes.last_positions[episode]
        if not episodes.is_fault[episode]:
            members = np.flatnonzero((episodes.first_positions == first) & ~episodes.is_fault)
            columns = episodes.columns[members[np.argsort(-episodes.z_scores[members], kind="stable")]]
            return self.describe_extreme(self._result.get_column_names(columns), first, last)
        kind, size = FaultKind(episodes.kinds[episode]), float(episodes.sizes[episode])
        name = self._result.columns[episodes.columns[episode]]
        record_index, station, step = (int(part[0]) for part in plan.locate(np.array([last])))
        is_ongoing = kind != FaultKind.SPIKE and (plan.records[record_index].positions[step + 1 :, station] < 0).all()
        phrase = format_fault_phrase(kind, size, self._result.units.get(name, ""), bool(is_ongoing))
        period = f"since {self._format_time(first)}" if is_ongoing else self.format_period(first, last)
        return f"{format_column_name(name)} {phrase} {period}."

    def describe_extreme(self, names: Sequence[Hashable], first: int, last: int) -> str:
        subject = format_name_list(names, _MAX_NAMED_COUNT, format_column_name) or "The row"
        verb = "were" if len(names) > 1 else "was"
        return f"{subject} {verb} unusual {self.format_period(first, last)}, but no sensor is at fault."

    def describe_suspect(self, name: Hashable, first: int, last: int) -> str:
        return f"{format_column_name(name)} did not fit the rest of its row {self.format_period(first, last)}."

    def format_period(self, first: int, last: int) -> str:
        return format_period(self._format_time(first), self._format_time(last))

    @cached_property
    def _is_daily(self) -> bool:
        return not np.nansum(self._axis.times[:1000] % DAY_SECONDS)

    def _format_time(self, position: int) -> str:
        layout, axis = self._result.layout, self._axis
        time = axis.labels[np.unravel_index(position, layout.shape)[layout.dims.index(axis.dim)]]
        return format_time(time, None if axis.is_dated else axis.name, self._is_daily)


def format_fault_phrase(kind: FaultKind, size: float, unit: str, is_ongoing: bool) -> str:
    return _PHRASES[kind][int(is_ongoing)].format(
        size=format_amount(abs(size), unit, 2),
        value=format_amount(size, unit, 6),
        direction="high" if size > 0 else "low",
    )


def format_amount(amount: float, unit: str, digit_count: int) -> str:
    number = f"{float(f'{amount:.{digit_count}g}'):g}"
    return number if unit in ("", "1", "unitless") else f"{number} {unit}"


def format_period(start: str, end: str) -> str:
    return f"at {start}" if start == end else f"from {start} to {end}"


def format_time(time: Any, numeric_name: Hashable | None, is_daily: bool) -> str:
    """Format a date, or a number after `numeric_name`. A daily series leaves midnight out."""
    if not hasattr(time, "hour") or isinstance(time, pd.Period) or time is pd.NaT:
        return str(time) if numeric_name is None else f"{numeric_name} {time}"
    clock = time.strftime(" %H:%M:%S" if time.second else " %H:%M")
    return f"{time.day} {time.strftime('%B %Y')}{'' if is_daily and clock == ' 00:00' else clock}"
