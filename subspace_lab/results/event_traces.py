"""Collects the readings and predictions around an event, for the report."""

from collections.abc import Hashable, Sequence

import numpy as np

from ..data.time_axis import build_time_axis
from ..plots.traces import Trace
from .ranked_table import RankedTable
from .series_cells import build_overlay

MAX_TRACE_STEP_COUNT = 600
_MIN_CONTEXT_LENGTH = 48  # steps shown on each side of an event; a long one gets half of its length


def collect_traces(result: RankedTable, first: int, last: int, names: Sequence[Hashable]) -> list[Trace]:
    """Collect the traces of the numeric ones of `names`, around the rows from position `first` to `last`.

    There are none if the result did not use time for these rows, or does not have their neighbours.
    """
    if result.episodes is None or (result.table is None and not result.holds_all_rows):
        return []
    plan, bounds = result.time_plan, np.array([first, last])
    if (plan.row_slots[bounds] < 0).any():
        return []
    (record_index, _), (station, _), (start, end) = plan.locate(bounds)
    station_positions = plan.records[record_index].positions[:, station]
    context_length = max((end - start) // 2, _MIN_CONTEXT_LENGTH)
    low, high = max(start - context_length, 0), min(end + context_length, len(station_positions) - 1)
    steps = np.union1d(np.linspace(low, high, MAX_TRACE_STEP_COUNT).round().astype(int), [start, end])
    steps = steps[station_positions[steps] >= 0]
    positions, is_in_event = station_positions[steps], (steps >= start) & (steps <= end)

    layout, axis = result.layout, build_time_axis(result.layout, result.layout.time_name)
    times = axis.labels[np.unravel_index(positions, layout.shape)[layout.dims.index(axis.dim)]]
    values, cells = result.read_rows(positions).values, build_overlay(result, positions).cells
    assert cells is not None
    lower_bounds, upper_bounds = cells.values - cells.half_widths, cells.values + cells.half_widths
    return [
        Trace(
            result.columns[column],
            times,
            values[:, column],
            lower_bounds[:, column],
            upper_bounds[:, column],
            is_in_event,
        )
        for column in map(result.columns.index, names)
        if not result.column_types.is_categorical[column]
    ]
