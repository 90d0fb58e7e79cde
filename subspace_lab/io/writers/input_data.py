"""Writing any supported input in memory as a table or as a Dataset."""

from collections import Counter
from collections.abc import Callable, Hashable
from contextlib import suppress
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr

from ...data.table import fill_masked_values
from ...errors import InputError
from ..adapters.frames import convert_arrow_table, deduplicate_names
from ..adapters.xarray_objects import MAX_ATTRIBUTE_COUNT, name_extra_columns
from ..records import Records
from .dataset_encoding import encode_dataset, write_dataset
from .tables import build_table, convert_column, write_tables

# The encoding that gives the stored values their meaning. The rest is specific to the format that was read.
_CF_ENCODING_KEYS = {
    "dtype", "_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned", "units", "calendar",
    "coordinates", "bounds", "grid_mapping",
}  # fmt: skip


def write_as_table(data: Any, path: Path) -> None:
    """Write CSV, TSV, Excel or Parquet. An index that labels the rows gives the first columns."""
    table = convert_to_typed_table(data) if path.suffix == ".parquet" else _convert_to_table(data, convert_column)
    write_tables(iter([table]), table.num_rows, path)


def convert_to_typed_table(data: Any) -> pa.Table:
    """Convert to the table that `write_as_table` writes as Parquet."""
    return _convert_to_table(data, _convert_typed_column)


def write_as_dataset(data: Any, path: Path) -> None:
    """Write NetCDF or Zarr."""
    write_dataset(convert_to_storable_dataset(data), path)


def convert_to_storable_dataset(data: Any) -> xr.Dataset:
    """An xarray object keeps its names, attributes and packing. Lazy data stays lazy."""
    if isinstance(data, xr.Dataset | xr.DataArray):
        dataset = _convert_to_dataset(data)
        dataset = dataset.reset_index([dim for dim in dataset.dims if dataset.get_index(dim).nlevels > 1])
        variables = {name: _encode_variable(variable) for name, variable in dataset.variables.items()}
        return xr.Dataset(variables, attrs=dataset.attrs).set_coords(list(dataset.coords))
    if isinstance(data, pd.DataFrame | pd.Series | pa.Table):
        frame = _convert_to_frame(data)
        frame = frame.set_axis(deduplicate_names(Records(frame.rename(columns=str))), axis=1)
        dim = "row" if "row" not in frame.columns else "rows"
        # As coordinates, the columns get names and types that both formats accept.
        coordinates = xr.Coordinates({name: (dim, _get_values(column)) for name, column in frame.items()}, indexes={})
        dataset = encode_dataset(xr.Dataset(coords=coordinates)).reset_coords()
        for name, title in zip(dataset.data_vars, frame.columns, strict=True):
            if name != title:
                dataset[name].attrs["long_name"] = title
        return dataset.drop_attrs(deep=False)
    return xr.Dataset({"values": (("row", "column")[: data.ndim], fill_masked_values(data))})


def _convert_to_table(data: Any, convert: Callable[[pd.Series], pa.Array]) -> pa.Table:
    return build_table([(name, convert(column)) for name, column in _convert_to_frame(data).items()])


def _convert_to_dataset(data: xr.Dataset | xr.DataArray) -> xr.Dataset:
    if isinstance(data, xr.Dataset):
        return data
    return data.to_dataset(name="values" if data.name is None or data.name in data.coords else data.name)


def _convert_to_frame(data: Any) -> pd.DataFrame:
    if isinstance(data, xr.Dataset | xr.DataArray):
        frame = _flatten_dataset(_convert_to_dataset(data))
    elif isinstance(data, pa.Table):
        frame = convert_arrow_table(data)
    else:
        frame = pd.DataFrame(
            data if isinstance(data, pd.DataFrame | pd.Series) else np.asarray(fill_masked_values(data))
        )
    has_labels = frame.index.names != [None] or frame.index.dtype.kind not in "iu"
    return frame.reset_index(drop=not has_labels, allow_duplicates=True)


def _flatten_dataset(dataset: xr.Dataset) -> pd.DataFrame:
    """A row is a cell of the most common dimensions. A variable with other dimensions gives several columns."""
    dims_counts = Counter(variable.dims for variable in dataset.data_vars.variables.values() if variable.ndim)
    row_dims = max(dims_counts, key=lambda dims: (dims_counts[dims], prod(dataset.sizes[dim] for dim in dims)))
    row_sizes = {dim: dataset.sizes[dim] for dim in row_dims}
    row_dataset = dataset.drop_dims([dim for dim in dataset.dims if dim not in row_dims])
    frame = row_dataset.to_dataframe(row_dims)
    frame = frame.drop(columns=[name for name in frame.index.names if name in frame.columns])
    extra_frames = []
    for name, variable in dataset.data_vars.variables.items():
        extra_sizes: dict[Hashable, int] = {dim: size for dim, size in variable.sizes.items() if dim not in row_dims}
        if prod(extra_sizes.values()) > MAX_ATTRIBUTE_COUNT:
            raise InputError(f"{name!r} would give more than {MAX_ATTRIBUTE_COUNT:,} columns; write .nc or .zarr.")
        if extra_sizes:
            values = variable.set_dims(row_sizes | extra_sizes).to_numpy().reshape(len(frame), -1)
            extra_frames.append(pd.DataFrame(values, frame.index, name_extra_columns(dataset, name, list(extra_sizes))))
    return pd.concat([frame, *extra_frames], axis=1)


def _convert_typed_column(column: pd.Series) -> pa.Array:
    with suppress(pa.ArrowException, TypeError):  # such as text mixed with numbers
        return pa.array(column, from_pandas=True)
    return convert_column(column)


def _get_values(column: pd.Series) -> Any:
    return column.array if isinstance(column.dtype, pd.DatetimeTZDtype) else column.to_numpy()


def _encode_variable(variable: xr.Variable) -> xr.Variable:
    values = variable.data if isinstance(variable.dtype, np.dtype) else variable.to_numpy()
    encoding = {key: value for key, value in variable.encoding.items() if key in _CF_ENCODING_KEYS}
    if values.dtype.kind in "OSUT" and "calendar" not in encoding:
        encoding = {}
    if values.dtype == object and "calendar" not in encoding:
        values = np.asarray(values)
        values = np.where(pd.isna(values), "", values)  # neither format has missing text
    if encoding.get("_FillValue") is not None:
        encoding.pop("missing_value", None)  # xarray refuses to write two different markers
    return xr.Variable(variable.dims, values, variable.attrs, encoding)
