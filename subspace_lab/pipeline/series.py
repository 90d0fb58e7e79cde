"""The pass over a table in order of time, and how its evidence changes the rows' scores."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..data.layout import Layout
from ..data.table import Array, Table
from ..data.time_axis import build_time_axis, compute_row_times
from ..execution.chunks import LazyRows
from ..execution.executor import Executor
from ..models.ensemble import RowScores
from ..search.auto import Auto
from ..search.base import Method
from ..temporal.config import TEMPORAL_CONFIG
from ..temporal.episodes import Episodes, add_long_faults, clip_to_core, expand_thinned, list_edges, list_episodes
from ..temporal.kinds import Fault, decode_faults
from ..temporal.pages import Page, Record, TimePlan, plan_records
from ..temporal.precompilation import precompile_kernels
from ..temporal.tasks import PageAnalyser, PageEvidence, PageRows
from .fitted_state import FittedState

_PROBED_PAGE_COUNT = 3
_PROBED_STEP_COUNT = 4096
_MAX_READ_RATIO = 2  # a page reads a range of rows if that is at most this many times its own rows
_SOFTNESS = 2.0  # the width, in surprisal, over which scores bend away from the threshold
_MIN_MARGIN = 1e-3


@dataclass(frozen=True)
class SeriesEvidence:
    """What the order in time says about each row."""

    plan: TimePlan
    episodes: Episodes
    novelty: np.ndarray  # by row; NaN for a row outside all records
    z_scores: np.ndarray  # by row: that of its strongest episode, or NaN
    threshold: float
    habitual_subspaces: tuple[int, ...] = ()  # in which a row's own score does not flag it

    def learn_habits(self, state: FittedState, positions: np.ndarray, reference_scores: RowScores) -> SeriesEvidence:
        """Find the subspaces of numbers in which rows stand out all the time, as bursts and regimes make them do."""
        config, subspaces = TEMPORAL_CONFIG, state.search_result.subspaces
        is_flagged = reference_scores.scores > self.threshold + config.row_score_margin
        is_flagged &= np.isnan(self.z_scores[positions]) & (reference_scores.best >= 0)
        is_numeric = np.array([not state.column_types.is_categorical[list(subspace)].any() for subspace in subspaces])
        counts = np.bincount(reference_scores.best[is_flagged], minlength=len(subspaces)) * is_numeric
        is_habitual = counts > config.max_row_flag_count
        if counts[~is_habitual].sum() > config.max_row_flag_count or is_habitual.sum() > 1:
            is_habitual = is_numeric  # the model of single rows does not fit this record
        return replace(self, habitual_subspaces=tuple(np.flatnonzero(is_habitual).tolist()))

    def combine(self, row_scores: RowScores) -> RowScores:
        """Rank rows by their novelty and their own scores, with those in episodes above the threshold."""
        config, threshold = TEMPORAL_CONFIG, self.threshold
        own_scores, novelty, z_scores = row_scores.scores, self.novelty, self.z_scores
        is_flagged = own_scores > threshold + config.row_score_margin
        is_flagged = (is_flagged & ~np.isin(row_scores.best, self.habitual_subspaces)) | ~np.isnan(z_scores)
        evidence = novelty + config.row_score_weight * np.log1p(np.fmax(own_scores, 0))
        evidence += config.z_score_weight * np.log1p(np.nan_to_num(z_scores))
        signs = np.where(is_flagged, 1, -1)
        margins = _MIN_MARGIN + _SOFTNESS * np.logaddexp(0, np.nan_to_num(signs * (evidence - threshold) / _SOFTNESS))
        is_unchanged = np.isnan(novelty) | np.isnan(own_scores)
        return RowScores(np.where(is_unchanged, own_scores, threshold + signs * margins), row_scores.best)


class SeriesOutcome(NamedTuple):
    evidence: SeriesEvidence | None
    notes: tuple[str, ...]


def can_use_time(state: FittedState, layout: Layout) -> bool:
    """Only Auto's own scores are surprisals, to which evidence from time can be added."""
    has_numbers = not state.column_types.is_categorical.all()
    is_auto = isinstance(state.method, Auto) and state.method.has_own_scorer(state.model)
    return is_auto and has_numbers and layout.time_name is not None


def precompile_series_kernels(layout: Layout, method: Method) -> AbstractContextManager[None]:
    """Return a context for a run. If that run may use time and has to compile, a second core shares the work."""
    return precompile_kernels() if layout.time_name is not None and isinstance(method, Auto) else nullcontext()


def build_time_plan(state: FittedState, layout: Layout) -> TimePlan:
    row_times = compute_row_times(layout)
    assert row_times is not None
    column_count = int(np.count_nonzero(~state.column_types.is_categorical))
    records = plan_records(*row_times, column_count, build_time_axis(layout, layout.time_name).is_dated)
    return TimePlan(records, len(row_times[0]), column_count)


def create_page_analyser(state: FittedState) -> PageAnalyser:
    columns = np.flatnonzero(~state.column_types.is_categorical)
    return PageAnalyser(state.sentinels, columns, state.column_types.periods[columns])


def select_page_rows(values: Array, page: Page) -> tuple[slice | np.ndarray, PageRows]:
    """Return the rows of `values` that the page needs, and how to arrange them."""
    positions = page.positions.ravel()
    present = positions[positions >= 0]
    first, last = int(present.min()), int(present.max())
    if len(present) == len(positions) and (np.diff(positions) == 1).all():
        return slice(first, last + 1), PageRows(None, page.clock)
    if isinstance(values, np.ndarray) or last - first < _MAX_READ_RATIO * len(present):
        return slice(first, last + 1), PageRows(np.maximum(page.positions - first, -1), page.clock)
    present.sort()
    return present, PageRows(np.where(page.positions < 0, -1, np.searchsorted(present, page.positions)), page.clock)


def analyse_series(state: FittedState, table: Table, executor: Executor, threshold: float) -> SeriesOutcome:
    """Find the faults and unusual windows, if the table's rows follow one another in time."""
    if not can_use_time(state, table.layout):
        return SeriesOutcome(None, ())
    plan, analyser = build_time_plan(state, table.layout), create_page_analyser(state)
    name = table.layout.time_name
    if not plan.records:
        return SeriesOutcome(None, ())
    if not _has_serial_dependence(plan, analyser, table.values, executor):
        return SeriesOutcome(
            None, (f"Rows do not depend on their neighbours in {name!r}, so each is scored by itself.",)
        )

    novelty, z_scores = np.full((2, plan.row_count + 1), np.nan, np.float32)  # the last element takes position -1
    pages, rows = plan.pages, []
    page_counts = np.bincount([page.record_index for page in pages]).tolist()
    strides = [record.select_stride(page_count) for record, page_count in zip(plan.records, page_counts, strict=True)]
    tasks = _PageTasks(
        analyser, table.values, pages, lambda page: (threshold, _select_thinned_steps(page, strides[page.record_index]))
    )
    results = executor.stream("following series", PageAnalyser.analyse, tasks, [page.positions.size for page in pages])
    record_results = [_RecordResults([], [], [], []) for _ in plan.records]
    for page, result in zip(pages, results, strict=True):
        evidence, record = PageEvidence(*result), plan.records[page.record_index]
        novelty[page.positions[page.core]] = evidence.novelty[page.core]
        faults, windows, edges, thinned_values = record_results[page.record_index]
        page_faults = decode_faults(evidence.faults)
        faults += clip_to_core(page_faults, page, record)
        edges += list_edges(page_faults, page)
        windows += clip_to_core(decode_faults(evidence.windows), page, record)
        thinned_values.append(evidence.thinned_values)
    for record, stride, (faults, windows, edges, thinned_values) in zip(
        plan.records, strides, record_results, strict=True
    ):
        if stride > 1:
            long_faults = _find_long_faults(analyser, record, np.vstack(thinned_values), stride, edges)
            faults = add_long_faults(faults, long_faults, stride)
        rows += [*list_episodes(faults, record, analyser.columns), *list_episodes(windows, record, analyser.columns)]

    episodes = Episodes.from_rows(rows)
    for first, last, z_score in zip(episodes.first_positions, episodes.last_positions, episodes.z_scores, strict=True):
        positions = plan.slot_positions[plan.row_slots[first] : plan.row_slots[last] + 1]
        z_scores[positions] = np.fmax(z_scores[positions], z_score)
    series_count = sum(record.positions.shape[1] for record in plan.records)
    subject = "a time series" if series_count == 1 else f"{series_count:,} time series"
    note = f"The rows are scored as {subject} along {name!r}; time=False scores each row by itself."
    return SeriesOutcome(SeriesEvidence(plan, episodes, novelty[:-1], z_scores[:-1], threshold), (note,))


class _RecordResults(NamedTuple):
    faults: list[Fault]
    windows: list[Fault]
    edges: list[tuple[int, int]]
    thinned_values: list[np.ndarray]


@dataclass(frozen=True)
class _PageTasks(Sequence):
    """Creates each page's task when it is submitted, so that only a few pages' indices are held at once."""

    analyser: PageAnalyser
    values: Array
    pages: list[Page]
    build_arguments: Callable[[Page], tuple]

    def __len__(self) -> int:
        return len(self.pages)

    def __getitem__(self, index: Any) -> Any:
        page = self.pages[index]
        selection, rows = select_page_rows(self.values, page)
        is_lazy_range = isinstance(selection, slice) and not isinstance(self.values, np.ndarray)
        values: Any = LazyRows(self.values, selection) if is_lazy_range else self.values[selection]  # type: ignore[arg-type]
        if isinstance(values, np.ndarray) and rows.offsets is not None and len(values) > rows.offsets.size:
            # A task for a cluster must not carry the rows of other pages.
            indices = np.arange(rows.offsets.size).reshape(rows.offsets.shape)
            values, rows = values[rows.offsets.ravel()], rows._replace(offsets=np.where(rows.offsets < 0, -1, indices))
        return self.analyser, values, rows, *self.build_arguments(page)


def _has_serial_dependence(plan: TimePlan, analyser: PageAnalyser, values: Array, executor: Executor) -> bool:
    """Test the middle of a few pages."""
    probes = []
    for index in np.unique(np.linspace(0, len(plan.pages) - 1, _PROBED_PAGE_COUNT).astype(int)):
        page = plan.pages[index]
        start = max(len(page.positions) - _PROBED_STEP_COUNT, 0) // 2
        steps = slice(start, start + _PROBED_STEP_COUNT)
        probes.append(
            page._replace(positions=page.positions[steps], clock=page.clock._replace(times=page.clock.times[steps]))
        )
    tasks = _PageTasks(analyser, values, probes, lambda _: ())
    return bool(np.any(list(executor.stream("testing for time series", PageAnalyser.has_serial_dependence, tasks))))


def _select_thinned_steps(page: Page, stride: int) -> np.ndarray:
    """Select the steps of the page's core that are multiples of `stride` in its record; none for a single page."""
    first_step = math.ceil((page.first_step + page.core.start) / stride) * stride - page.first_step
    return np.arange(first_step, page.core.stop if stride > 1 else 0, stride)


def _find_long_faults(
    analyser: PageAnalyser, record: Record, thinned_values: np.ndarray, stride: int, edges: list[tuple[int, int]]
) -> list[Fault]:
    clock = record.clock._replace(times=record.clock.times[::stride], usual_step=record.clock.usual_step * stride)
    faults = decode_faults(analyser.find_long_faults(thinned_values, clock))
    return expand_thinned(faults, stride, len(record.positions), edges)
