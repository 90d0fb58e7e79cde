"""Overlays the cells of a result that used time with its faults, and with the predictions from neighbours in time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
lazy import dask.array

from ..data.table import Array
from ..execution.executor import Executor
from ..pipeline.scored_table import ScoredTable
from ..pipeline.series import create_page_analyser, select_page_rows
from ..temporal.episodes import Episodes
from ..temporal.kinds import Fault, FaultKind
from ..temporal.pages import TimePlan
from ..temporal.prediction import SeriesCells
from ..temporal.tasks import PageAnalyser, PageRows

_CACHED_PAGE_COUNT = 2
_FAULT_SCORE_SLOPE = 3  # a faulty cell scores at least this times log(1 + z)


class _PageCells(NamedTuple):
    positions: np.ndarray
    columns: np.ndarray
    cells: SeriesCells  # by (row, index into `columns`)


class CellOverlay(NamedTuple):
    """Arrays by (row, attribute)."""

    kinds: np.ndarray  # of the cell's episode, or 0
    z_scores: np.ndarray  # of the cell's episode
    cells: SeriesCells | None  # NaN where time says nothing
    is_flagged: np.ndarray  # by row
    is_categorical: np.ndarray  # by attribute

    @property
    def is_faulty(self) -> np.ndarray:
        return (self.kinds > 0) & (self.kinds != FaultKind.EXTREME)

    def select_row_suspects(self, is_suspect: np.ndarray) -> np.ndarray:
        """Select those that count. In an episode, time has judged the numbers: a fault makes partners look wrong."""
        is_judged = self.kinds.any(axis=1, keepdims=True) & ~self.is_categorical
        return is_suspect & self.is_flagged[:, None] & ~is_judged

    def merge(self, field: str, row_values: np.ndarray, is_suspect: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Merge into a field of `cell_arrays.CellField`, given the suspects that each row has by itself."""
        is_kept = self.select_row_suspects(is_suspect)
        if field == "is_suspect":
            return is_kept | (self.is_faulty & ~np.isnan(values))
        if self.cells is None:
            return row_values
        if field == "cell_scores":
            scores, is_faulty = self.cells.scores.copy(), self.is_faulty
            scores[is_faulty] = np.maximum(scores[is_faulty], _FAULT_SCORE_SLOPE * np.log1p(self.z_scores[is_faulty]))
            np.fmax(row_values, scores, out=scores, where=is_kept | np.isnan(scores))
            scores[np.isnan(values)] = np.nan
            return scores
        sign = {"lower_bounds": -1, "predicted_values": 0, "upper_bounds": 1}[field]
        predicted = self.cells.values + sign * self.cells.half_widths
        return np.where(is_kept | np.isnan(predicted), row_values, predicted)


def build_overlay(result: ScoredTable, positions: np.ndarray, with_cells: bool = True) -> CellOverlay:
    """Build the overlay of any rows. Cells need the data, and take a pass over each page with one of the rows."""
    assert result.episodes is not None
    plan, values = result.time_plan, _get_values(result)
    marks = _mark_episodes(result.episodes, plan, positions, len(result.columns))
    context = np.asarray(result.row_scores[positions]) > result.threshold, result.column_types.is_categorical
    if not with_cells or values is None:
        return CellOverlay(*marks, None, *context)
    cells = _gather_cells(positions, len(result.columns), _iterate_pages(result, values, plan.find_pages(positions)))
    return CellOverlay(*marks, cells, *context)


def _iterate_pages(result: ScoredTable, values: Array, indices: list[int]) -> Iterator[_PageCells]:
    """Predict the pages in threads, in any order. The latest ones are cached."""
    cached_pages: dict[int, _PageCells] = result.series_cache.pages
    yield from (cached_pages[index] for index in indices if index in cached_pages)
    new_indices = [index for index in indices if index not in cached_pages]
    if not new_indices:
        return

    def predict(index: int) -> _PageCells:
        page_values, *arguments = _list_page_arguments(result, values, index)
        return _predict_page(np.asarray(page_values), *arguments)

    with Executor(client=False) as executor:
        pages = executor.stream("predicting series", predict, [(index,) for index in new_indices])
        for index, page in zip(new_indices, pages, strict=True):
            cached_pages = dict([*cached_pages.items(), (index, page)][-_CACHED_PAGE_COUNT:])
            result.series_cache.pages = cached_pages
            yield page


def build_lazy_overlays(result: ScoredTable, chunk_sizes: tuple[int, ...], with_cells: bool) -> list[Any]:
    """Build a delayed overlay for each chunk of rows."""
    assert result.episodes is not None
    plan, values = result.time_plan, _get_values(result)
    pages: dict[int, Any] = {}
    overlays = []
    for stop, size in zip(np.cumsum(chunk_sizes).tolist(), chunk_sizes, strict=True):
        positions = np.arange(stop - size, stop)
        indices = plan.find_pages(positions) if with_cells and values is not None else []
        for index in set(indices).difference(pages):
            page_values, *arguments = _list_page_arguments(result, values, index)
            pages[index] = dask.delayed(_predict_page)(page_values, *map(_quote, arguments))
        marks = [
            (
                rows.astype(np.int32),
                *(part[episode] for part in (result.episodes.columns, result.episodes.kinds, result.episodes.z_scores)),
            )
            for episode, rows in result.episodes.find_rows(plan, positions)
        ]
        builder = _ChunkOverlayBuilder(range(stop - size, stop), result.column_types.is_categorical, marks)
        is_flagged = result.row_scores[stop - size : stop] > result.threshold
        overlays.append(dask.delayed(builder, traverse=False)(is_flagged, *(pages[index] for index in indices)))
    return overlays


@dataclass(frozen=True)
class _ChunkOverlayBuilder:
    positions: range
    is_categorical: np.ndarray
    marks: list[tuple]

    def __call__(self, is_flagged: np.ndarray, *pages: _PageCells) -> CellOverlay:
        positions = np.arange(self.positions.start, self.positions.stop)
        cells = _gather_cells(positions, len(self.is_categorical), pages) if pages else None
        return CellOverlay(
            *_fill_marks(self.marks, (len(positions), len(self.is_categorical))), cells, is_flagged, self.is_categorical
        )


def _quote(value: Any) -> Any:
    """Keep Dask from taking a tuple or a list apart."""
    return dask.delayed(value, traverse=False)


def _get_values(result: ScoredTable) -> Any:
    if result.holds_all_rows:
        return result.fitted_state.sample.values
    return None if result.table is None else result.table.values


def _mark_episodes(
    episodes: Episodes, plan: TimePlan, positions: np.ndarray, column_count: int
) -> tuple[np.ndarray, np.ndarray]:
    marks = [
        (rows, episodes.columns[episode], episodes.kinds[episode], episodes.z_scores[episode])
        for episode, rows in episodes.find_rows(plan, positions)
    ]
    return _fill_marks(marks, (len(positions), column_count))


def _fill_marks(marks: list[tuple], shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    kinds, z_scores = np.zeros(shape, np.int8), np.zeros(shape, np.float32)
    for rows, column, kind, z_score in marks:
        kinds[rows, column], z_scores[rows, column] = kind, z_score
    return kinds, z_scores


def _list_page_arguments(result: ScoredTable, values: Array, index: int) -> tuple:
    assert result.episodes is not None
    plan, analyser = result.time_plan, create_page_analyser(result.fitted_state)
    page = plan.pages[index]
    selection, rows = select_page_rows(values, page)
    faults = result.episodes.select_page_faults(plan, page, analyser.columns)
    return values[selection], analyser, rows, faults, page.core, page.positions[page.core].ravel()


def _predict_page(
    values: np.ndarray, analyser: PageAnalyser, rows: PageRows, faults: list[Fault], core: slice, positions: np.ndarray
) -> _PageCells:
    cells = (part[:, core].T.reshape(len(positions), -1) for part in analyser.predict(values, rows, faults))
    return _PageCells(positions, analyser.columns, SeriesCells(*cells))


def _gather_cells(positions: np.ndarray, column_count: int, pages: Iterable[_PageCells]) -> SeriesCells:
    is_ascending = (positions[1:] > positions[:-1]).all()
    distinct_positions = positions if is_ascending else np.unique(positions)
    shape = (len(distinct_positions), column_count)
    gathered = SeriesCells(*(np.full(shape, np.nan, dtype) for dtype in (np.float32, np.float64, np.float32)))
    for page in pages:
        indices = np.searchsorted(distinct_positions, page.positions).clip(None, len(distinct_positions) - 1)
        is_requested = distinct_positions[indices] == page.positions
        source_rows, target_rows = slice(None) if is_requested.all() else is_requested, indices[is_requested]
        # Copying whole rows is several times faster.
        target_cells = target_rows if len(page.columns) == column_count else np.ix_(target_rows, page.columns)
        for target, source in zip(gathered, page.cells, strict=True):
            target[target_cells] = source[source_rows]
    if is_ascending:
        return gathered
    return SeriesCells(*(part[np.searchsorted(distinct_positions, positions)] for part in gathered))
