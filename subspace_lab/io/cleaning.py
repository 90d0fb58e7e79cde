"""A copy of a run's input in which chosen cells are missing or replaced, and its export."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
lazy import pyarrow as pa

from ..data.table import Array, Table, is_lazy
from .extensions import EXPORTS, TABLE_EXTENSIONS
from .loading import coerce_to_array, is_dask_frame, is_path_input
from .readers.paths import read_whole_files
from .replacement.arrays import replace_array_cells
from .replacement.frames import replace_arrow_cells, replace_frame_cells
from .replacement.variables import replace_xarray_cells
from .writers.input_data import write_as_dataset, write_as_table
from .writers.output_paths import write_output


def replace_cells(data: Any, table: Table, cell_mask: Array, replacements: Array | None) -> Any:
    """Return a copy of `data`, from which `table` was loaded, with the cells in `cell_mask` replaced.

    `cell_mask` and `replacements` have the shape of `table.values`. A category's replacements are level indices.
    A cell becomes missing if `replacements` is None, or NaN in that cell. Paths give a DataFrame or a Dataset.
    """
    if is_path_input(data):
        data = read_whole_files(table)
    elif is_dask_frame(data):
        data = data.compute()
    if not is_lazy(table.values) or isinstance(data, pd.DataFrame):
        cell_mask = np.asarray(cell_mask)
        replacements = None if replacements is None else np.asarray(replacements)
    if isinstance(data, xr.Dataset | xr.DataArray):
        return replace_xarray_cells(data, table, cell_mask, replacements)
    if isinstance(data, pd.Series):
        return replace_frame_cells(data.to_frame(), table, cell_mask, replacements).iloc[:, 0].rename(data.name)
    if isinstance(data, pd.DataFrame):
        return replace_frame_cells(data, table, cell_mask, replacements)
    if hasattr(data, "__arrow_c_stream__"):
        return replace_arrow_cells(pa.table(data), table, cell_mask, replacements)
    return replace_array_cells(coerce_to_array(data), table, cell_mask, replacements)


def write_cleaned(cleaned: Any, path: str | os.PathLike, protected_files: Iterable[Path] = ()) -> None:
    """Write what `replace_cells` returned, atomically, in the format of the extension of `path`."""
    with write_output(path, protected_files, EXPORTS) as temporary_path:
        write_data = write_as_table if temporary_path.suffix in TABLE_EXTENSIONS else write_as_dataset
        write_data(cleaned, temporary_path)
