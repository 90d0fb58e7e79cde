"""Encoding coordinates in a form that NetCDF and Zarr can hold, and decoding them."""

import json
import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any, Final

import numpy as np
import pandas as pd
import xarray as xr

from ...formatting import format_label
from .result_detection import COORDINATES_RECORD

ZARR_FORMAT: Final = 2  # the version that other programs read
_MAX_NAME_LENGTH = 60
# xarray interprets these attributes when it reads a file.
_CF_ATTRIBUTES = {"bounds", "climatology", "coordinates", "_FillValue", "missing_value", "scale_factor", "add_offset"}


def encode_dataset(dataset: xr.Dataset) -> xr.Dataset:
    """Remove MultiIndexes, time zones, mixed labels, and the names and attributes that the formats reject."""
    index_levels = {
        dim: list(index.names) for dim, index in dataset.indexes.items() if index.nlevels > 1 and dim in dataset.dims
    }
    dataset = dataset.reset_index(list(index_levels))
    stored_names = _choose_stored_names([*dataset.dims, *dataset.coords], set(dataset.data_vars))
    variables, time_types = {}, {}
    for name, variable in dataset.variables.items():
        values, time_type = _encode_coordinate(variable) if name in dataset.coords else (variable.data, None)
        attributes = {
            key: value.item() if isinstance(value, np.generic) else value
            for key, value in variable.attrs.items()
            if _is_storable_attribute(key, value) and not (time_type and key in ("units", "calendar"))
        }
        if time_type:
            time_types[stored_names[name]] = time_type
        stored_dims = [stored_names[dim] for dim in variable.dims]
        variables[stored_names.get(name, name)] = xr.Variable(stored_dims, values, attributes)
    original_names = {stored_name: str(name) for name, stored_name in stored_names.items()}
    record: dict[str, Any] = {"levels": index_levels, "types": time_types, "names": original_names}
    record["variables"] = list(map(str, dataset.data_vars))
    encoded_dataset = xr.Dataset(variables, attrs=dataset.attrs | {COORDINATES_RECORD: json.dumps(record)})
    return encoded_dataset.set_coords([stored_names[name] for name in dataset.coords])


def decode_dataset(encoded_dataset: xr.Dataset) -> xr.Dataset:
    """Invert `encode_dataset`, for a file that was opened with `decode_times=False`."""
    record, variables = json.loads(encoded_dataset.attrs[COORDINATES_RECORD]), encoded_dataset.variables
    # The record has the coordinates' order, which Zarr does not keep.
    coordinates = {name: variables[name] for name in record["names"] if name in encoded_dataset.coords}
    for name, time_type in record["types"].items():
        coordinates[name] = _decode_times(variables[name].to_base_variable(), time_type)
    data_variables = {name: variables[name] for name in encoded_dataset.data_vars}
    dataset = xr.Dataset(data_variables, coordinates, encoded_dataset.attrs)
    dataset = dataset.rename({stored: original for stored, original in record["names"].items() if stored != original})
    return dataset.set_index(record["levels"]) if record["levels"] else dataset


def write_dataset(dataset: xr.Dataset, path: Path, group: str | None = None) -> None:
    """Write an encoded dataset as Zarr or NetCDF, by the extension. A `group` is appended to the existing file."""
    lazy_names = [name for name, variable in dataset.variables.items() if variable.chunks]
    options: dict[str, Any] = {"group": group, "mode": "a" if group else "w", "compute": not lazy_names}
    if path.suffix == ".zarr":
        delayed_write = make_chunks_regular(dataset).to_zarr(path, zarr_format=ZARR_FORMAT, **options)
    else:
        delayed_write = dataset.to_netcdf(path, engine="netcdf4", **options)
    if lazy_names:
        delayed_write.compute(scheduler="sync")  # an active cluster's workers may not see this directory


def make_chunks_regular(dataset: xr.Dataset) -> xr.Dataset:
    """Give all lazy variables one chunk size along each dimension, as Zarr requires."""
    chunk_sizes = {dim: max(sizes) for dim, sizes in dataset.unify_chunks().chunks.items()}
    return dataset.assign(
        {
            name: variable.chunk({dim: chunk_sizes[dim] for dim in variable.dims})
            for name, variable in dataset.variables.items()
            if variable.chunks
        }
    )


def _choose_stored_names(names: list[Hashable], used_names: set[Hashable]) -> dict[Hashable, str]:
    stored_names: dict[Hashable, str] = {}
    for name in dict.fromkeys(names):
        stored_name = re.sub(r"\W", "_", str(name))[:_MAX_NAME_LENGTH].lstrip("_") or "label"
        while stored_name in used_names or (stored_name != name and stored_name in names):
            stored_name += "_"
        stored_names[name] = stored_name
        used_names.add(stored_name)
    return stored_names


def _encode_coordinate(variable: xr.Variable) -> tuple[np.ndarray, str | None]:
    """Return a coordinate's values and, for times, the name of their type."""
    if isinstance(variable.dtype, pd.DatetimeTZDtype):
        times = pd.DatetimeIndex(variable.to_index_variable().to_index())
        return times.tz_convert(None).to_numpy(), str(variable.dtype)
    if pd.api.types.is_extension_array_dtype(variable.dtype) and variable.ndim == 1:
        values = variable.to_index_variable().to_index().astype(object).to_numpy()  # NumPy would round to floats
        if pd.api.types.infer_dtype(values) != "integer":
            values = np.asarray(variable.values)
    else:
        values = np.asarray(variable.values)
    if values.dtype.kind in "mM":
        return values, str(values.dtype)
    if values.dtype.kind in "biuf":
        return values, None
    if hasattr(values.flat[0], "calendar"):
        return values, "cftime"
    return _encode_labels(pd.Series(values.ravel(), dtype=object)).reshape(values.shape), None


def _encode_labels(labels: pd.Series) -> np.ndarray:
    """Convert objects to numbers where that is exact, and otherwise to text."""
    missing_mask = labels.isna()
    numbers = labels.mask(missing_mask, np.nan).infer_objects()
    may_be_rounded = numbers.dtype.kind == "f" and (numbers.abs() >= 2**53).any()
    if numbers.dtype.kind in "biuf" and not may_be_rounded:
        return numbers.to_numpy()
    return np.array([format_label(label) for label in labels.mask(missing_mask, "")], object)


def _decode_times(variable: xr.Variable, time_type: str) -> xr.Variable:
    if time_type == "cftime":
        return xr.coders.CFDatetimeCoder(use_cftime=True).decode(variable)
    if time_type.startswith("timedelta"):
        return xr.coders.CFTimedeltaCoder(time_unit="us").decode(variable).astype(time_type)
    dtype = pd.api.types.pandas_dtype(time_type)
    time_unit: Any = getattr(dtype, "unit", None) or np.datetime_data(dtype)[0]
    variable = xr.coders.CFDatetimeCoder(time_unit=time_unit).decode(variable)
    if isinstance(dtype, pd.DatetimeTZDtype):
        local_times = pd.DatetimeIndex(variable.values, tz="UTC").tz_convert(dtype.tz)
        return xr.Variable(variable.dims, local_times, variable.attrs)
    return variable


def _is_storable_attribute(key: Hashable, value: Any) -> bool:
    is_scalar = isinstance(value, str | int | float | np.number) and not isinstance(value, bool)
    is_valid_key = isinstance(key, str) and key.isidentifier() and not key.startswith("_")
    is_flag_list = key == "flag_values" and isinstance(value, np.ndarray) and value.dtype.kind in "iu"
    return is_flag_list or (is_scalar and is_valid_key and key not in _CF_ATTRIBUTES)
