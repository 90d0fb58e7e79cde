"""Arranging rows into pages: consecutive steps of one or several stations, which are analysed together.

Pages depend only on the rows' times and series, never on chunks, so that any chunking gives the same result.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .config import TEMPORAL_CONFIG
from .cycles import CYCLE_SECONDS
from .sensors import Clock

_MAX_UNION_RATIO = 2  # stations share a page if all their times together are at most this many times their mean count
_MIN_DISTINCT_FRACTION = 1 / 3  # of a series' rows must have distinct times; else their order is not one in time
_MIN_PAGE_HALO_RATIO = 6
_MAX_CHEAP_STRIDE = 16  # a fault that outlasts the halo keeps 64 steps
_MIN_THINNED_STEP_COUNT = 8192
_MIN_THINNED_STEPS_PER_DAY = 12  # so that the daily cycle can be subtracted


class Page(NamedTuple):
    positions: np.ndarray  # of the rows in the table, by (step, station); -1 where a station has no row
    clock: Clock
    first_step: int  # in its record
    core: slice  # the steps that this page reports on; the others belong to its neighbours
    record_index: int


@dataclass(frozen=True)
class Record:
    """Stations on a common axis of time."""

    positions: np.ndarray  # as in `Page`
    clock: Clock

    def select_stride(self, page_count: int) -> int:
        """Select how far to thin the record for the faults that outlast a page. The copy is at most a page large."""
        if page_count == 1:
            return 1
        stride = min(len(self.positions) // _MIN_THINNED_STEP_COUNT, _MAX_CHEAP_STRIDE)
        if self.clock.is_dated:
            stride = min(stride, int(CYCLE_SECONDS[0] / self.clock.usual_step) // _MIN_THINNED_STEPS_PER_DAY)
        return max(stride, page_count)

    def split(self, column_count: int, record_index: int) -> list[Page]:
        config, step_count = TEMPORAL_CONFIG, len(self.positions)
        halo = config.halo_step_count
        length = max(config.page_cell_count // (column_count * self.positions.shape[1]), _MIN_PAGE_HALO_RATIO * halo)
        page_count, pages = math.ceil(step_count / length), []
        for start, stop in pairwise(step_count * index // page_count for index in range(page_count + 1)):
            steps = slice(max(start - halo, 0), stop + halo)
            clock = self.clock._replace(times=self.clock.times[steps])
            pages.append(
                Page(
                    self.positions[steps],
                    clock,
                    steps.start,
                    slice(start - steps.start, stop - steps.start),
                    record_index,
                )
            )
        return pages


@dataclass(frozen=True)
class TimePlan:
    """All records of a table. Slots number the steps of all stations, so that a stretch of one is a range of slots."""

    records: list[Record]
    row_count: int
    column_count: int

    @cached_property
    def pages(self) -> list[Page]:
        return [page for index, record in enumerate(self.records) for page in record.split(self.column_count, index)]

    @cached_property
    def first_slots(self) -> np.ndarray:
        """The first slot of each record, and the slot count."""
        return np.cumsum([0, *(record.positions.size for record in self.records)])

    @cached_property
    def slot_positions(self) -> np.ndarray:
        """The row in each slot, or -1."""
        return np.concatenate([record.positions.T.ravel() for record in self.records])

    @cached_property
    def row_slots(self) -> np.ndarray:
        """The slot of each row, or -1."""
        slots = np.full(self.row_count + 1, -1)
        slots[self.slot_positions] = np.arange(len(self.slot_positions))
        return slots[:-1]

    def locate(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the record, the station in it and the step of rows, which must have slots."""
        slots = self.row_slots[positions]
        record_indices = np.searchsorted(self.first_slots, slots, side="right") - 1
        step_counts = np.array([len(record.positions) for record in self.records])[record_indices]
        return record_indices, *np.divmod(slots - self.first_slots[record_indices], step_counts)

    def find_pages(self, positions: np.ndarray) -> list[int]:
        """List the pages that report on any of these rows."""
        record_indices, _, steps = self.locate(positions[self.row_slots[positions] >= 0])
        page_slots = [self.first_slots[page.record_index] + page.first_step + page.core.start for page in self.pages]
        indices = np.searchsorted(page_slots, self.first_slots[record_indices] + steps, side="right") - 1
        return np.flatnonzero(np.bincount(indices)).tolist()


def plan_records(times: np.ndarray, series_ids: np.ndarray, column_count: int, is_dated: bool) -> list[Record]:
    """Arrange the rows in time. Rows without a time, and series that are too short, are in no record."""
    config, order = TEMPORAL_CONFIG, np.flatnonzero(np.isfinite(times))
    if len(order) < len(times) or series_ids.any() or (times[1:] < times[:-1]).any():
        order = order[np.lexsort([times[order], series_ids[order]])]
        times, series_ids = times[order], series_ids[order]
    borders = [0, *(np.flatnonzero(series_ids[1:] != series_ids[:-1]) + 1).tolist(), len(order)]
    series = []
    for start, stop in pairwise(borders):
        if stop - start >= config.min_step_count:
            distinct_count = np.count_nonzero(times[start + 1 : stop] != times[start : stop - 1]) + 1
            if distinct_count >= max(config.min_step_count, _MIN_DISTINCT_FRACTION * (stop - start)):
                series.append(_Series(order[start:stop], times[start:stop]))
    group_count = math.ceil(len(series) / max(config.max_page_column_count // column_count, 1))
    group_borders = (len(series) * index // max(group_count, 1) for index in range(group_count + 1))
    return [record for start, stop in pairwise(group_borders) for record in _align(series[start:stop], is_dated)]


class _Series(NamedTuple):
    positions: np.ndarray
    times: np.ndarray


def _align(group: list[_Series], is_dated: bool) -> Iterator[Record]:
    """Put the series on the union of their times, or split the group if they share too few."""
    times = group[0].times
    if len(group) == 1:
        positions = group[0].positions[:, None]
    elif all(np.array_equal(series.times, times) for series in group):
        positions = np.column_stack([series.positions for series in group])
    else:
        # Complex numbers sort by time, and then by the count of earlier rows with that time.
        keys = [own + 1j * (np.arange(len(own)) - np.searchsorted(own, own)) for _, own in group]
        union = np.unique(np.concatenate(keys))
        if len(union) * len(group) > _MAX_UNION_RATIO * sum(map(len, keys)):
            yield from _align(group[: len(group) // 2], is_dated)
            yield from _align(group[len(group) // 2 :], is_dated)
            return
        times, positions = union.real.copy(), np.full((len(union), len(group)), -1)
        for station, (series, key) in enumerate(zip(group, keys, strict=True)):
            positions[np.searchsorted(union, key), station] = series.positions
    durations = np.diff(times)
    clock = Clock(times, float(np.median(durations[durations > 0])), is_dated)
    yield Record(positions, clock)
