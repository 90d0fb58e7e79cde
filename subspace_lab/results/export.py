"""Exporting scores on the original rows, in formats that other programs read."""

import os
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr

from ..data.layout import Layout
from ..formatting import format_label
from ..io.extensions import EXPORTS, TABLE_EXTENSIONS
from ..io.writers.dataset_encoding import encode_dataset, write_dataset
from ..io.writers.output_paths import write_output
from ..io.writers.tables import build_table, convert_column, write_tables
from ..pipeline.output import select_label_coordinates
from ..pipeline.rows import Rows
from .cell_arrays import ATTRIBUTE_DIM, build_flag_variables, compute_cell_array, compute_cell_flags, wrap_cells
from .diagnoser import mark_subspaces
from .explainer import Explainer
from .ranked_table import RankedTable
from .reviews import add_review_variables, build_review_columns


def export_result(result: RankedTable, path: str | os.PathLike) -> None:
    """Write one line per input row, in order; or, for NetCDF and Zarr, arrays on the input's coordinates."""
    with write_output(path, result.protected_files, EXPORTS) as temporary_path:
        if temporary_path.suffix in TABLE_EXTENSIONS:
            write_tables(_iterate_tables(result), len(result.row_scores), temporary_path)
        else:
            write_dataset(build_export_dataset(result), temporary_path)


def build_export_dataset(result: RankedTable) -> xr.Dataset:
    """Build the public dataset with only the label coordinates, encoded for NetCDF and Zarr."""
    label_layout = select_label_coordinates(result.layout, result.ignored, result.load_options)
    return encode_dataset(build_public_dataset(replace(result, layout=label_layout)))


def export_frame(frame: pd.DataFrame, path: str | os.PathLike, inputs: Iterable[Path] = ()) -> None:
    """Write a DataFrame's columns as `Result.export` does: atomically, and with text kept as text.

    Parameters
    ----------
    frame : pandas.DataFrame
        The table, such as `result.events()`. Its index is not written.
    path : path
        Its extension chooses the format: .csv, .tsv, .xlsx or .parquet.
    inputs : iterable of Path, optional
        Files that must not be replaced.

    Raises
    ------
    InputError
        If `path` is not writable, is one of `inputs`, or is a workbook with other sheets.
    DiskFullError
        If there is no space. An earlier file is kept.

    Examples
    --------
    >>> import tempfile
    >>> import subspace_lab as sl
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     sl.export_frame(sl.planted(100, 4), f"{directory}/table.xlsx")
    """
    with write_output(path, inputs, TABLE_EXTENSIONS) as temporary_path:
        table = build_table([(name, convert_column(column)) for name, column in frame.items()])
        write_tables(iter([table]), len(frame), temporary_path)


def build_public_dataset(result: RankedTable) -> xr.Dataset:
    """Add the cells to the scores. The rows that the result holds get the subspaces that `top` names."""
    search_result, held_rows = result.fitted_state.search_result, result.held_rows
    index_by_names = {
        result.get_column_names(subspace): index for index, subspace in enumerate(search_result.subspaces)
    } | {(): -1}
    name_tuples, tuple_indices = result.name_attributes(result.diagnose_rows(held_rows, with_cells=False).is_attribute)
    new_tuples = [names for names in name_tuples if names not in index_by_names]
    index_by_names |= {names: index for index, names in enumerate(new_tuples, len(search_result.subspaces))}
    best_subspaces = result.row_best.copy()
    if len(held_rows.positions):
        best_subspaces[held_rows.positions] = np.array([index_by_names[names] for names in name_tuples])[tuple_indices]
    dataset = replace(result, row_best=best_subspaces).to_dataset()
    subspace_names = [*dataset["subspace_attributes"].values.tolist(), *map(format_label, new_tuples)]
    cell_scores = wrap_cells(result, compute_cell_array(result, "cell_scores"), "cell_score")
    dataset = dataset.drop_dims("subspace").assign(
        subspace_attributes=("subspace", subspace_names),
        subspace_quality=("subspace", np.append(search_result.quality, np.full(len(new_tuples), np.nan))),
    )
    dataset = add_review_variables(dataset, result)
    if ATTRIBUTE_DIM in dataset.variables or ATTRIBUTE_DIM in dataset.dims:
        dataset = dataset.rename({ATTRIBUTE_DIM: f"{ATTRIBUTE_DIM} (label)"})
    if result.episodes is not None:
        dataset = dataset.assign(
            {name: flags for name, flags in build_flag_variables(result).items() if name not in dataset}
        )
    cell_flags = wrap_cells(result, compute_cell_flags(result), "cell_flag")
    # Assigning a DataArray would replace the coordinates, which xarray deprecates for a MultiIndex.
    dataset = dataset.assign(cell_score=cell_scores.variable, cell_flag=cell_flags.variable)
    return dataset.assign_coords({ATTRIBUTE_DIM: cell_scores[ATTRIBUTE_DIM].variable})


def _iterate_tables(result: RankedTable) -> Iterator[pa.Table]:
    layout, explainer = result.layout, Explainer(result)
    coordinates = [
        (name, array, convert_column(array.values.ravel() if array.ndim > 1 else array.to_index()))
        for name, array in _list_coordinates(layout)
    ]
    has_values = result.holds_all_rows or result.table is not None
    blocks = (
        result.iterate_available_rows() if has_values else map(partial(_select_held_rows, result), result.split_rows())
    )
    for row_slice, rows in zip(
        [slice(0, len(result.row_scores))] if result.holds_all_rows else result.split_rows(), blocks, strict=True
    ):
        axis_indices = np.unravel_index(np.arange(row_slice.start, row_slice.stop), layout.shape)
        indices_by_dim: dict[Hashable, np.ndarray] = dict(zip(layout.dims, axis_indices, strict=True))
        label_columns = [
            (name, cells.take(np.ravel_multi_index([indices_by_dim[dim] for dim in array.dims], array.shape)))
            for name, array, cells in coordinates
        ]
        score_columns = _build_score_columns(result, explainer, row_slice, rows)
        columns = [*label_columns, *score_columns]
        if has_values:
            columns += zip(
                result.columns,
                map(_convert_values, rows.values.T, result.column_types.levels, strict=True),
                strict=True,
            )
        yield build_table(columns, range(len(label_columns), len(label_columns) + len(score_columns)))


def _select_held_rows(result: RankedTable, row_slice: slice) -> Rows:
    positions = result.held_rows.positions
    return result.held_rows.take((positions >= row_slice.start) & (positions < row_slice.stop))


def _build_score_columns(
    result: RankedTable, explainer: Explainer, row_slice: slice, rows: Rows
) -> list[tuple[Hashable, pa.Array]]:
    """Build the result's own columns for a block, of which `rows` are those whose values are available."""
    scores, offsets = np.asarray(result.row_scores[row_slice]), rows.positions - row_slice.start
    diagnosis = result.diagnose_rows(rows, with_cells=False)
    is_attribute = mark_subspaces(result, np.asarray(result.row_best[row_slice]))
    is_attribute[offsets] = diagnosis.is_attribute
    name_tuples, tuple_indices = result.name_attributes(is_attribute)
    flagged = np.flatnonzero(scores[offsets] > result.threshold)
    flagged_rows = rows.take(flagged)
    # Only the flagged rows' sentences need the predictions from time.
    diagnosis = diagnosis.take(flagged) if result.episodes is None else result.diagnose_rows(flagged_rows)
    findings = explainer.build_findings(flagged_rows, diagnosis)
    suspects, predictions, sentences = np.full((3, len(scores)), None, object)
    labels = result.layout.get_labels(rows.positions[flagged]).tolist()
    for offset, label, finding in zip(offsets[flagged], labels, findings, strict=True):
        sentences[offset] = finding.describe(label)
        if finding.suspect is not None:
            suspects[offset] = str(finding.suspect)
            predictions[offset] = finding.predicted
    # One column holds numbers, and another the levels of categories, so that each has one type.
    is_level = np.array([isinstance(value, str) for value in predictions[offsets[flagged]]], bool)
    predicted_levels = np.full(len(scores), None, object)
    level_offsets = offsets[flagged][is_level]
    predicted_levels[level_offsets], predictions[level_offsets] = predictions[level_offsets], None
    columns: list[tuple[Hashable, pa.Array]] = [
        ("score", pa.array(scores, from_pandas=True)),
        ("flag", pa.array(scores > result.threshold)),
        (
            "attributes",
            pa.array([format_label(names) or None for names in name_tuples], pa.string()).take(tuple_indices),
        ),
        ("suspect", pa.array(suspects, pa.string())),
        ("predicted", pa.array(predictions, pa.float64())),
        *([("predicted_level", pa.array(predicted_levels, pa.string()))] if result.categories else []),
        ("explanation", pa.array(sentences, pa.string())),
        *build_review_columns(result, row_slice),
    ]
    if result.row_truth is not None:
        columns.append(("truth", pa.array(np.asarray(result.row_truth[row_slice]))))
    return columns


def _convert_values(values: np.ndarray, levels: tuple[str, ...] | None) -> pa.Array:
    cells = pa.array(values, from_pandas=True)
    return cells if levels is None else pa.array(levels, pa.string()).take(cells.cast(pa.int64()))


def _list_coordinates(layout: Layout) -> list[tuple[Hashable, xr.DataArray]]:
    """List the row labels first, and then the other coordinates."""
    label_names = [name for dim in layout.dims for name in layout.get_index(dim).names]
    default_labels = {
        dim: np.arange(size) for dim, size in zip(layout.dims, layout.shape, strict=True) if dim not in layout.coords
    }
    dataset = layout.coords.to_dataset().assign_coords(default_labels)
    other_names = [name for name in dataset.coords if name not in (*label_names, *layout.dims) and dataset[name].ndim]
    flat_dataset = dataset.reset_index([dim for dim in layout.dims if layout.get_index(dim).nlevels > 1])
    return [(name, flat_dataset[name]) for name in (*label_names, *other_names)]
