"""Scoring other data against a result's fitted reference."""

import os
import re
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data.missing_values import mask_missing_values
from ..data.table import Array, Table, is_lazy
from ..errors import InputError
from ..execution.executor import Executor
from ..execution.slices import split_by_size
from ..formatting import format_name_list
from ..io.loading import load_table_as_fitted
from ..models.ensemble import RowScores
from ..monitoring.alarms import Alarms, StreamEvidence
from ..monitoring.model import StreamModel
from ..monitoring.stream import Arrival, Stream
from ..monitoring.timeline import Timeline
from ..pipeline.fitted_state import FittedState
from ..pipeline.output import prepare_sink
from ..pipeline.refitting import format_refit_note
from ..pipeline.rows import Sample
from ..pipeline.scored_table import ScoredTable, build_export_dataset, format_truncation_notes
from ..pipeline.scoring import ScoreMap
from ..pipeline.sink import MemorySink, Sink
from ..pipeline.streaming import score_new_table
from .installed_scorer import InstalledScorer, prepare_scorer
from .ranked_table import RankedTable
from .stream_cells import hide_in_table
from .stream_fitting import get_stream_model, may_have_charts

_BLOCK_CELL_COUNT = 4_000_000
_SAMPLE_CELL_COUNT = 600_000
_ARRIVAL_NOTES = (  # by `Arrival`, from LATE on
    "Rows that are no later than one before them, and are judged by themselves",
    "Rows that repeat an earlier one, and keep its score",
    "Rows that have no time, and are judged by themselves",
)
_DEGREE_PATTERN = re.compile(r"(deg(rees?)?|°)[ _]?")


def load_fitted_columns(fitted: ScoredTable, data: Any, extra_columns: Iterable[Hashable] = ()) -> Table:
    """Load the result's attributes and any `extra_columns` from `data`, with the run's load options."""
    columns = [*fitted.columns, *extra_columns]
    return load_table_as_fitted(
        data,
        columns,
        fitted.load_options,
        fitted.layout,
        fitted.ignored,
        fitted.categories,
        fitted.fitted_state.periods,
    )


class NewRows(NamedTuple):
    source: Any
    table: Table
    table_with_constants: Table  # its attributes are followed by the fitted constants that the data has


def load_new_rows(fitted: ScoredTable, data: Any) -> NewRows:
    data = normalize_new_data(fitted, data)
    table = load_fitted_columns(fitted, data)
    _validate_units(fitted, table)
    constant_columns = [name for name in fitted.fitted_state.constants.columns if name in table.ignored]
    return NewRows(data, table, load_fitted_columns(fitted, data, constant_columns) if constant_columns else table)


def score_new_rows(
    fitted: ScoredTable, data: Any, executor: Executor, out: str | os.PathLike | None = None, *, with_cells: bool = True
) -> RankedTable:
    """Score `data` into a table that can be listed and exported. Without `with_cells`, only its scores are whole."""
    fitted = replace(fitted.origin, threshold=fitted.threshold, has_custom_threshold=fitted.has_custom_threshold)
    rows = load_new_rows(fitted, data)
    pending_sink = prepare_sink(rows.table, out, fitted.load_options, fitted.protected_files)
    model = get_stream_model(fitted) if may_have_charts(fitted) else StreamModel(Timeline(), len(fitted.columns))
    installed = prepare_scorer(fitted, executor)
    with pending_sink as sink:
        evidence, row_sink = None, MemorySink(len(rows.table.values)) if model.has_charts else sink
        notes = score_each_row(fitted, installed, model, rows, executor, row_sink)
        if model.has_charts:
            scores, best_subspaces = row_sink.get_arrays()
            evidence, chart_notes = _run_charts(fitted, model, rows.table, np.asarray(scores), with_cells)
            sink.write_block(slice(0, len(scores)), RowScores(np.asarray(scores), np.asarray(best_subspaces)))
            notes += chart_notes
        scored = build_new_table(
            fitted, installed.state, rows, *sink.get_arrays(), notes, evidence, holds_sample=with_cells
        )
        scored = replace(scored, store=sink.store)
        sink.write_summary(lambda: build_export_dataset(scored))
    return replace(scored, notes=(*scored.notes, *format_truncation_notes(scored)))


def score_each_row(
    fitted: ScoredTable,
    installed: InstalledScorer,
    model: StreamModel,
    rows: NewRows,
    executor: Executor | None,
    sink: Sink,
) -> list[str]:
    """Write the rows' own scores, in which time plays no part. Return notes."""
    state, scorer, score_map = installed
    table = rows.table_with_constants
    if model.has_charts:
        table, score_map = (
            hide_in_table(table, state.sentinels, model.mask_bounds),
            ScoreMap(0, 0, model.row_score_slope),
        )
    changed_constant_score = fitted.threshold + max(abs(fitted.threshold), 1)
    notes = score_new_table(state, scorer, table, executor, sink, changed_constant_score, score_map)
    if fitted.fitted_state.is_outdated:
        notes.append(format_refit_note(fitted.fitted_state))
    return notes


def build_new_table(
    fitted: ScoredTable,
    state: FittedState,
    rows: NewRows,
    row_scores: Array,
    best_subspaces: Array,
    notes: list[str],
    evidence: StreamEvidence | None,
    *,
    holds_sample: bool = True,
) -> RankedTable:
    """Assemble the result of new rows. It holds none of the fitted rows."""
    table, empty_sample = rows.table, state.sample.drop_rows()
    is_sampled = holds_sample and isinstance(table.values, np.ndarray)
    return RankedTable(
        fitted_state=replace(
            state,
            sample=draw_sample(state, table) if is_sampled else empty_sample,
            group_names=table.group_names,
            reference_index_of_group=state.map_group_names(table.group_names),
            categories=state.categories | table.categories,
        ),
        layout=table.layout,
        row_scores=row_scores,
        row_best=best_subspaces,
        top_rows=empty_sample,
        threshold=fitted.threshold,
        has_custom_threshold=fitted.has_custom_threshold,
        units=fitted.units,
        ignored=table.ignored,
        notes=(*table.notes, *notes),
        load_options=fitted.load_options,
        files=table.files,
        table=table,
        source=rows.source,
        fitted_table=fitted,
        stream_evidence=evidence,
    )


def draw_sample(state: FittedState, table: Table) -> Sample:
    """Copy a seeded sample of the rows, which is all of a small table."""
    row_count, column_count = table.values.shape
    sample_size = min(row_count, max(_SAMPLE_CELL_COUNT // column_count, 1))
    draws = np.random.default_rng(state.seed).choice(row_count, sample_size, replace=False)
    draw_order = np.argsort(draws)
    positions = draws[draw_order]
    values = mask_missing_values(np.asarray(table.values[positions]), state.sentinels)
    group_ids = np.zeros_like(positions) if table.groups is None else np.asarray(table.groups[positions], np.int64)
    return Sample(positions, values, group_ids, draw_order)


def format_stream_notes(model: StreamModel, arrival_counts: np.ndarray) -> list[str]:
    """`arrival_counts` is by `Arrival`."""
    counted = zip(arrival_counts[1:].tolist(), _ARRIVAL_NOTES, strict=True)
    return [*model.notes, *(f"{note}: {count:,}." for count, note in counted if count)]


def _run_charts(
    fitted: ScoredTable, model: StreamModel, table: Table, scores: np.ndarray, with_cells: bool
) -> tuple[StreamEvidence, list[str]]:
    """Pass all rows through new charts, in order of time. `scores` is modified."""
    row_times, stream = model.timeline.read_times(table.layout), Stream(model, fitted.threshold)
    series_order = np.argsort(row_times.series_ids, kind="stable")
    steps_back = (np.diff(row_times.times[series_order]) < 0) & (np.diff(row_times.series_ids[series_order]) == 0)
    time_order = np.argsort(row_times.times, kind="stable") if steps_back.any() else None
    masked_count = np.count_nonzero(model.mask_bounds < np.inf)
    masked_cells = np.empty((3, len(scores) if with_cells else 0, masked_count))
    alarms, arrival_counts = [], np.zeros(len(Arrival), int)
    for block in split_by_size(len(scores), max(_BLOCK_CELL_COUNT // len(table.columns), 1)):
        positions = np.arange(*block.indices(len(scores))) if time_order is None else time_order[block]
        values = np.asarray(table.values[block if time_order is None else positions])
        values = mask_missing_values(values, fitted.fitted_state.sentinels)
        output = stream.advance(values, row_times.take(positions), scores[positions])
        scores[positions] = output.scores
        arrival_counts += np.bincount(output.arrivals, minlength=len(Arrival))
        if with_cells:
            masked_cells[:, positions] = output.masked_cells
            alarms += [part.map_positions(positions) for part in output.alarms]
    evidence = StreamEvidence(Alarms.concatenate(alarms), model.base_score, model.mask_bounds, masked_cells)
    return evidence, format_stream_notes(model, arrival_counts)


def normalize_new_data(fitted: ScoredTable, data: Any) -> Any:
    """Treat a dict, or a Series of several attributes, as one row, and check an array's columns by position."""
    if isinstance(data, pd.Series) and len(fitted.columns) > 1:
        return data.to_frame().T.infer_objects()
    if isinstance(data, dict):
        return pd.DataFrame(data if any(map(np.ndim, data.values())) else [data])
    if isinstance(data, np.ndarray) or is_lazy(data):
        if not all(isinstance(name, int) for name in fitted.columns):
            raise InputError(
                "The result was fitted on named columns, and an array has none; "
                f"pass a DataFrame with {format_name_list(fitted.columns)}."
            )
        column_count = len(fitted.columns) + len(fitted.ignored)
        if data.ndim == 2 and data.shape[1] != column_count:
            raise InputError(f"The fitted data had {column_count} columns, and the new array has {data.shape[1]}.")
    return data


def _validate_units(fitted: ScoredTable, table: Table) -> None:
    changed_units = [
        f"{name!r} ({table.units[name]} instead of {unit})"
        for name, unit in fitted.units.items()
        if _DEGREE_PATTERN.sub("°", table.units.get(name, unit)) != _DEGREE_PATTERN.sub("°", unit)
    ]
    if changed_units:
        raise InputError(
            f"The new data has other units in {format_name_list(changed_units, 6, str)}. "
            "Convert the values; if only the spelling differs, change or remove the unit."
        )
