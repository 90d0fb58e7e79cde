"""The table of what was found in time, and its assembly from the pages' findings."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .config import TEMPORAL_CONFIG
from .faults import merge_faults
from .kinds import Fault, FaultKind, decode_faults
from .pages import Page, Record, TimePlan

_SHIFT_KINDS = (FaultKind.OFFSET, FaultKind.DRIFT)


class Episodes(NamedTuple):
    """Arrays by episode: a stretch of one column of one station. All but the extreme ones are faults of that sensor."""

    columns: np.ndarray
    first_positions: np.ndarray  # of rows in the table
    last_positions: np.ndarray
    kinds: np.ndarray
    z_scores: np.ndarray
    sizes: np.ndarray  # as in `Fault`

    @classmethod
    def from_rows(cls, rows: list[tuple]) -> Episodes:
        dtypes = (np.int32, np.int64, np.int64, np.int8, np.float64, np.float64)
        return cls(*(np.array([row[index] for row in rows], dtype) for index, dtype in enumerate(dtypes)))

    @property
    def is_fault(self) -> np.ndarray:
        return self.kinds != FaultKind.EXTREME

    def find_rows(self, plan: TimePlan, positions: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each episode that covers any of `positions`, with their indices in order of time; the weakest first."""
        slots = plan.row_slots[positions]
        order = np.argsort(slots, kind="stable")
        starts = np.searchsorted(slots[order], plan.row_slots[self.first_positions])
        stops = np.searchsorted(slots[order], plan.row_slots[self.last_positions], side="right")
        for episode in np.lexsort([self.z_scores, self.is_fault]).tolist():
            if starts[episode] < stops[episode]:
                yield episode, order[starts[episode] : stops[episode]]

    def select_page_faults(self, plan: TimePlan, page: Page, columns: np.ndarray) -> list[Fault]:
        """List the faults in the steps and series of `page`. `columns` are the table's numeric ones."""
        record_indices, stations, starts = plan.locate(self.first_positions)
        starts, stops = starts - page.first_step, plan.locate(self.last_positions)[2] + 1 - page.first_step
        series, step_count = stations * len(columns) + np.searchsorted(columns, self.columns), len(page.positions)
        is_inside = self.is_fault & (record_indices == page.record_index) & (starts < step_count) & (stops > 0)
        return decode_faults(np.column_stack([series, starts, stops, self.kinds, self.z_scores, self.sizes])[is_inside])


def clip_to_core(faults: list[Fault], page: Page, record: Record) -> list[Fault]:
    """Keep the parts in the page's core, and count their steps from the start of the record.

    Of a shift that reaches a neighbouring page's far side, this page cannot tell which side is the wrong one.
    """
    open_start = 0 if page.first_step else -1
    open_stop = len(page.positions) if page.first_step + len(page.positions) < len(record.positions) else -1
    clipped = []
    for fault in faults:
        start, stop = max(fault.start, page.core.start), min(fault.stop, page.core.stop)
        if start < stop and not (fault.kind in _SHIFT_KINDS and (fault.start == open_start or fault.stop == open_stop)):
            clipped.append(fault._replace(start=page.first_step + start, stop=page.first_step + stop))
    return clipped


def list_edges(faults: list[Fault], page: Page) -> list[tuple[int, int]]:
    """List the (column, step of the record) at which the faults start or stop within the page."""
    return [
        (fault.column, page.first_step + step)
        for fault in faults
        for step in (fault.start, fault.stop)
        if 0 < step < len(page.positions) and fault.kind != FaultKind.SPIKE
    ]


def expand_thinned(faults: list[Fault], stride: int, step_count: int, edges: list[tuple[int, int]]) -> list[Fault]:
    """Convert the faults of every `stride`-th step of a record. The pages have judged the short ones better.

    A fault is extended to any of the pages' `edges` among the steps that were skipped beside it.
    """
    expanded = []
    for fault in faults:
        if (fault.stop - fault.start) * stride < TEMPORAL_CONFIG.halo_step_count or fault.kind == FaultKind.SPIKE:
            continue
        steps = [step for column, step in edges if column == fault.column]
        start, stop = fault.start * stride, (fault.stop - 1) * stride + 1
        start = min((step for step in steps if start - stride < step < start), default=start)
        stop = max((step for step in steps if stop < step < stop + stride), default=stop)
        expanded.append(fault._replace(start=start, stop=step_count if fault.stop * stride >= step_count else stop))
    return expanded


def add_long_faults(faults: list[Fault], long_faults: list[Fault], stride: int) -> list[Fault]:
    """Combine both. A page that lies mostly in a long fault takes the sound steps beside its edge for a shift."""

    def is_beside_edge(fault: Fault) -> bool:
        return fault.kind in _SHIFT_KINDS and any(
            other.column == fault.column and min(abs(fault.stop - other.start), abs(fault.start - other.stop)) <= stride
            for other in long_faults
        )

    return [*(fault for fault in faults if not is_beside_edge(fault)), *long_faults]


def list_episodes(faults: list[Fault], record: Record, columns: np.ndarray) -> Iterator[tuple]:
    """Yield the rows of `Episodes`: faults are joined across pages, and split at their station's outages."""
    max_duration = TEMPORAL_CONFIG.outage_ratio * record.clock.usual_step
    for fault in merge_faults(faults, record.clock.find_starts()) if faults else ():
        station, column_index = divmod(fault.column, len(columns))
        steps = fault.start + np.flatnonzero(record.positions[fault.start : fault.stop, station] >= 0)
        for part in np.split(steps, np.flatnonzero(np.diff(record.clock.times[steps]) > max_duration) + 1):
            if len(part):
                yield columns[column_index], *record.positions[part[[0, -1]], station], *fault[3:]
