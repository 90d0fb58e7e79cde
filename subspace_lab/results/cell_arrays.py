"""Cell scores, flags and predictions of a whole table. Large or chunked tables give lazy arrays."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
lazy import dask.array

from ..cells.diagnosis import CellDiagnosis, diagnose_cells
from ..cells.encoding import split_rows
from ..cells.model import CellModel
from ..data.missing_values import mask_missing_values
from ..data.table import Array
from ..execution.executor import Executor
from ..pipeline.fitting import get_cell_model
from ..pipeline.reference_groups import iterate_group_rows
from ..temporal.kinds import FaultKind
from .ranked_table import RankedTable, validate_data_unchanged
from .series_cells import CellOverlay, build_lazy_overlays, build_overlay
from .stream_cells import hide_in_rows, hide_in_table

type CellField = Literal["cell_scores", "is_suspect", "fault_kinds", "predicted_values", "lower_bounds", "upper_bounds"]

ATTRIBUTE_DIM = "attribute"
_MAX_EAGER_CELL_COUNT = 4_000_000  # also the size of a lazy array's chunks
_BOUND_FIELDS: tuple[CellField, ...] = ("lower_bounds", "upper_bounds")
_PREDICTION_FIELDS: tuple[CellField, ...] = ("predicted_values", *_BOUND_FIELDS)  # in the order of `CellPredictions`
_EMPTY_VALUES = {"cell_scores": np.float32(np.nan), "is_suspect": np.False_, "fault_kinds": np.int8(0)} | dict.fromkeys(
    _PREDICTION_FIELDS, np.float64(np.nan)
)


@dataclass(frozen=True)
class _BlockDiagnoser:
    """What a task needs to compute one field for a block of rows."""

    field: CellField
    sentinels: np.ndarray
    cell_models: dict[int, CellModel]
    reference_index_of_group: np.ndarray

    def __call__(
        self,
        values: np.ndarray,
        group_ids: np.ndarray | None,
        row_mask: np.ndarray | None,
        overlay: CellOverlay | None = None,
    ) -> np.ndarray:
        """Rows outside `row_mask` are not diagnosed."""
        values, output = mask_missing_values(values, self.sentinels), np.full(values.shape, _EMPTY_VALUES[self.field])
        is_suspect = np.zeros(values.shape, bool)
        reference_indices = self.reference_index_of_group[
            np.zeros(len(values), int) if group_ids is None else group_ids.ravel()
        ]
        selected_rows = np.arange(len(values)) if row_mask is None else np.flatnonzero(row_mask)
        groups = iterate_group_rows(reference_indices[selected_rows]) if len(selected_rows) else ()
        for reference_index, selected_indices in groups:
            model = self.cell_models[reference_index]
            for block in split_rows(selected_rows[selected_indices], values.shape[1]):
                cells = diagnose_cells(model, values[block], with_predictions=self.field in _PREDICTION_FIELDS)
                output[block], is_suspect[block] = self._get_field(cells), cells.is_suspect
        if overlay is None:
            return output
        if self.field == "fault_kinds":
            return np.where(
                overlay.is_faulty, overlay.kinds * ~np.isnan(values), overlay.select_row_suspects(is_suspect) * output
            )
        return overlay.merge(self.field, output, is_suspect, values)

    def _get_field(self, cells: CellDiagnosis) -> np.ndarray:
        if self.field == "fault_kinds":
            return cells.is_suspect * np.int8(FaultKind.SPIKE)
        if self.field in _PREDICTION_FIELDS:
            return cells.predictions[_PREDICTION_FIELDS.index(self.field)]
        return cells.scores if self.field == "cell_scores" else cells.is_suspect


def compute_cell_array(result: RankedTable, field: CellField, *, is_for_flagged_rows: bool = False) -> Array:
    """Compute one field of `RowDiagnosis` by (row, attribute). Rows that a loaded result does not hold are empty.

    With `is_for_flagged_rows`, the cells of all other rows are unspecified, which saves nearly all of the work.
    """
    if (evidence := result.stream_evidence) is not None:
        state, table = result.fitted_state, result.table
        uncharted = replace(
            result,
            stream_evidence=None,
            fitted_state=replace(state, sample=hide_in_rows(state.sample, evidence)),
            top_rows=hide_in_rows(result.top_rows, evidence),
            table=None if table is None else hide_in_table(table, state.sentinels, evidence.mask_bounds),
        )
        cells = compute_cell_array(uncharted, field, is_for_flagged_rows=is_for_flagged_rows)
        return result.alarm_overlay.merge_array(field, cells)
    row_count, column_count = len(result.row_scores), len(result.columns)
    chunk_row_count = max(_MAX_EAGER_CELL_COUNT // column_count, 1)
    stored, table = result.stored_diagnosis, result.table
    if stored is not None and field in stored.arrays and (table is None or len(stored.positions) == row_count):
        return _scatter_rows(stored.arrays[field], stored.positions, row_count, chunk_row_count, field)

    with Executor(client=False) as executor:
        indices = np.unique(result.reference_index_of_group).tolist()
        models = {index: get_cell_model(result.origin.fitted_state, index, executor) for index in indices}
    diagnose_block = _BlockDiagnoser(field, result.fitted_state.sentinels, models, result.reference_index_of_group)
    with_cells = field not in ("is_suspect", "fault_kinds")

    row_mask = result.row_scores > result.threshold if is_for_flagged_rows else None

    def diagnose_eagerly(values: np.ndarray, group_ids: Array | None, positions: np.ndarray) -> np.ndarray:
        return diagnose_block(
            values,
            None if group_ids is None else np.asarray(group_ids),
            None if row_mask is None else np.asarray(row_mask[positions]),
            None if result.episodes is None else build_overlay(result, positions, with_cells),
        )

    if table is None or result.holds_all_rows:
        rows = result.held_rows
        cells = diagnose_eagerly(rows.values, rows.groups, rows.positions)
        return _scatter_rows(cells, rows.positions, row_count, chunk_row_count, field)
    values = table.values
    if isinstance(values, np.ndarray):
        validate_data_unchanged(result)
        if row_count <= chunk_row_count:
            return diagnose_eagerly(values, table.groups, np.arange(row_count))
        values = dask.array.from_array(values, (chunk_row_count, -1), name=False)
    arrays = [values.rechunk({1: -1}), *(_align_with_rows(array, values) for array in (table.groups, row_mask))]
    if result.episodes is not None:
        overlays = build_lazy_overlays(result, values.chunks[0], with_cells)
        array_blocks = [[None] * len(overlays) if array is None else array.to_delayed().ravel() for array in arrays]
        blocks = zip(*array_blocks, overlays, strict=True)
        task, meta = dask.delayed(diagnose_block, traverse=False), np.full((0, 0), _EMPTY_VALUES[field])
        return dask.array.concatenate(
            [
                dask.array.from_delayed(task(*arguments), (size, column_count), meta=meta)
                for size, arguments in zip(values.chunks[0], blocks, strict=True)
            ]
        )
    return dask.array.map_blocks(
        diagnose_block, *arrays, chunks=arrays[0].chunks, meta=np.full((0, 0), _EMPTY_VALUES[field])
    )


def compute_cell_flags(result: RankedTable) -> Array:
    """Flag the suspect cells of the flagged rows."""
    is_suspect = compute_cell_array(result, "is_suspect", is_for_flagged_rows=True)
    return is_suspect & (result.row_scores > result.threshold)[:, None]


def wrap_cells(result: RankedTable, cells: Array, name: str) -> xr.DataArray:
    """Put an array by (row, attribute) on the input's dimensions and "attribute"."""
    layout = result.layout
    coords = layout.coords.to_dataset()
    if ATTRIBUTE_DIM in coords.variables or ATTRIBUTE_DIM in layout.dims:
        coords = coords.rename({ATTRIBUTE_DIM: f"{ATTRIBUTE_DIM} (label)"})
    dims = [f"{dim} (label)" if dim == ATTRIBUTE_DIM else dim for dim in layout.dims]
    coords = coords.assign_coords({ATTRIBUTE_DIM: pd.Index(result.columns, object, tupleize_cols=False)})
    return xr.DataArray(cells.reshape(*layout.shape, -1), coords.coords, (*dims, ATTRIBUTE_DIM), name)


def build_predicted_dataset(result: RankedTable) -> xr.Dataset:
    """Build one variable for each attribute, with a category's predictions as the names of its levels."""
    predicted, variables = compute_cell_array(result, "predicted_values"), {}
    for column_index, name in enumerate(result.columns):
        column = predicted[:, column_index]
        if name in result.categories:
            name_levels: Callable = _LevelNamer(np.array([*result.categories[name], None], object))
            column = (
                name_levels(column) if isinstance(column, np.ndarray) else column.map_blocks(name_levels, dtype=object)
            )
        attributes = {"units": result.units[name]} if name in result.units else {}
        variables[name] = (result.layout.dims, column.reshape(result.layout.shape), attributes)
    coords = result.layout.coords.to_dataset().drop_vars(list(variables), errors="ignore").coords
    return xr.Dataset(variables, coords)


def build_flag_variables(result: RankedTable) -> dict[str, xr.Variable]:
    """Build a CF flag variable for each attribute of a time series, which holds the kind of each cell's fault."""
    kinds = compute_cell_array(result, "fault_kinds", is_for_flagged_rows=True)
    kinds = kinds * (result.row_scores > result.threshold)[:, None]
    fault_kinds = [kind for kind in FaultKind if kind != FaultKind.EXTREME]
    attributes = {
        "standard_name": "quality_flag",
        "flag_values": np.array([0, *fault_kinds], np.int8),
        "flag_meanings": " ".join(["good", *(kind.name.lower() for kind in fault_kinds)]),
    }
    return {
        f"{name}_flag": xr.Variable(
            result.layout.dims,
            kinds[:, column_index].reshape(result.layout.shape),
            {"long_name": f"quality flag of {name}"} | attributes,
        )
        for column_index, name in enumerate(result.columns)
    }


def build_interval_array(result: RankedTable) -> xr.DataArray:
    """Build the predicted intervals, with the further dimension "bound"."""
    bounds = [wrap_cells(result, compute_cell_array(result, field), "predicted_interval") for field in _BOUND_FIELDS]
    return xr.concat(bounds, pd.Index(["lower", "upper"], name="bound")).transpose(..., "bound")


@dataclass(frozen=True)
class _LevelNamer:
    names: np.ndarray  # the last stands for a missing value

    def __call__(self, codes: np.ndarray) -> np.ndarray:
        return self.names[np.nan_to_num(codes, nan=-1).astype(int)]


def _align_with_rows(per_row: Array | None, values: Any) -> Any:
    """Convert one value for each row to a column with the row chunks of the Dask array `values`."""
    if per_row is None:
        return None
    return dask.array.asarray(per_row).rechunk(values.chunks[:1], method="tasks")[:, None]


def _scatter_rows(
    cells: np.ndarray, positions: np.ndarray, row_count: int, chunk_row_count: int, field: CellField
) -> Array:
    def build_chunk(start: int, stop: int) -> np.ndarray:
        chunk = np.full((stop - start, cells.shape[1]), _EMPTY_VALUES[field])
        is_inside = (positions >= start) & (positions < stop)
        chunk[positions[is_inside] - start] = cells[is_inside]
        return chunk

    if row_count <= chunk_row_count:
        return build_chunk(0, row_count)
    chunks = dask.array.core.normalize_chunks((chunk_row_count, -1), (row_count, cells.shape[1]))
    return dask.array.map_blocks(
        lambda block_info: build_chunk(*block_info[None]["array-location"][0]),
        chunks=chunks,
        dtype=_EMPTY_VALUES[field].dtype,
    )
