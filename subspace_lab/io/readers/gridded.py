"""Reads NetCDF files and Zarr stores. Large ones stay on disk."""

import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
lazy import dask.array
lazy import zarr

from ...data import blocks
from ...errors import InputError
from ...formatting import format_name_list
from ..adapters.validity import get_default_fill_value
from ..column_roles import ColumnRoles
from ..inference.variables import holds_times
from ..read_options import ReadOptions
from .netcdf import list_netcdf_groups, open_netcdf
from .netcdf_classic import is_truncated
lazy from .joining import join_datasets

_MAX_EXACT_FLOAT_INTEGER = 2**53
_INSPECTED_VALUE_COUNT = 10_000


def open_gridded(path: Path, **options: Any) -> xr.Dataset:
    """Open one file or store lazily. `options` are those of `xr.open_dataset`."""
    if path.is_dir():
        return xr.open_dataset(path, engine="zarr", consolidated=False, cache=False, **options)
    if is_truncated(path):
        raise InputError(f"{path.name!r} is shorter than its header declares, so it was cut off; fetch it again.")
    return open_netcdf(path, cache=False, **options)


def read_gridded(paths: list[Path], reading: ReadOptions, roles: ColumnRoles) -> tuple[xr.Dataset, list[str]]:
    """Read and join the files. Returns the Dataset and notes for the user."""
    notes: list[str] = []
    with ExitStack() as open_files:  # xarray reopens a file when lazy data in it is needed
        datasets = {}
        for path in paths:
            raw_dataset = open_files.enter_context(_open_undecoded(path, reading.group, is_chunked=len(paths) > 1))
            datasets[path] = _decode(raw_dataset, path, notes)
            _validate_has_variables(datasets[path], path)
        dataset = datasets[paths[0]] if len(paths) == 1 else join_datasets(datasets, roles, notes)
        if dataset.nbytes <= blocks.SMALL_BYTES:
            dataset = dataset.load(scheduler="sync")
    return dataset, list(dict.fromkeys(notes))


def _open_undecoded(path: Path, group: str | None, is_chunked: bool) -> xr.Dataset:
    if path.is_dir() and isinstance(zarr_node := zarr.open(path, mode="r"), zarr.Array):
        return _wrap_zarr_array(zarr_node)
    return open_gridded(path, group=group, decode_cf=False, chunks={} if is_chunked else None)


def _wrap_zarr_array(array: zarr.Array) -> xr.Dataset:
    """Make a Dataset of a store that is a single array, which xarray does not open."""
    attrs: dict[str, Any] = dict(array.attrs)
    dims = attrs.pop("_ARRAY_DIMENSIONS", None) or getattr(array.metadata, "dimension_names", None)
    if not dims or None in dims:
        dims = ("row", "column")[: array.ndim] if array.ndim <= 2 else [f"dim_{axis}" for axis in range(array.ndim)]
    attrs.pop("_FillValue", None)  # xarray's own encoding of `fill_value`
    encoding = {"fill_value": array.fill_value}
    return xr.Dataset({"values": xr.Variable(dims, dask.array.from_zarr(array), attrs, encoding)})


def _validate_has_variables(dataset: xr.Dataset, path: Path) -> None:
    if dataset.data_vars:
        return
    if path.is_dir():
        zarr_groups = xr.open_groups(path, engine="zarr", consolidated=False, decode_times=False)
        group_names = [name for name, group in zarr_groups.items() if group.data_vars]
    else:
        group_names = list_netcdf_groups(path)
    remedy = f" Name one of {format_name_list(group_names)} with the reading option group." if group_names else ""
    raise InputError(f"{path.name!r} has no variables at this level.{remedy}")


def _decode(raw_dataset: xr.Dataset, path: Path, notes: list[str]) -> xr.Dataset:
    if (path / ".zgroup").exists():
        _drop_zero_fill_values(raw_dataset, notes)
    for variable in raw_dataset.variables.values():
        if variable.dtype.kind not in "iuf":
            continue
        if holds_times(variable):
            if path.is_file() and "_FillValue" not in variable.attrs and "missing_value" not in variable.attrs:
                variable.attrs["_FillValue"] = get_default_fill_value(variable.dtype)  # it would overflow as a time
        elif "_FillValue" in variable.attrs and _has_long_integers(variable):
            # xarray masks by converting to float, which would round these. `read_validity` finds the value here.
            variable.encoding["fill_value"] = variable.attrs.pop("_FillValue")

    with warnings.catch_warnings(action="ignore", category=xr.SerializationWarning):
        try:
            return xr.decode_cf(raw_dataset, decode_timedelta=False)
        except ValueError:  # such as "months since 1960"
            notes.append("The times are kept as numbers, since their units name no calendar.")
            return xr.decode_cf(raw_dataset, decode_times=False, decode_timedelta=False)


def _drop_zero_fill_values(raw_dataset: xr.Dataset, notes: list[str]) -> None:
    """xarray masks the `fill_value` of Zarr format 2, although 0 is merely what zarr writes by default."""
    affected_names = []
    for name, variable in raw_dataset.variables.items():
        is_packed = "scale_factor" in variable.attrs or "add_offset" in variable.attrs
        if variable.dtype.kind in "biuf" and variable.attrs.get("_FillValue") == 0 and not is_packed:
            del variable.attrs["_FillValue"]
            if name in raw_dataset.data_vars and "missing_value" not in variable.attrs:
                affected_names.append(name)
    if affected_names:
        notes.append(
            f"Zeros in {format_name_list(sorted(affected_names, key=str))} are data, since fill_value=0 is Zarr's "
            "default. Pass missing=0 if they are missing values."
        )


def _has_long_integers(variable: xr.Variable) -> bool:
    if variable.dtype.kind == "f" or variable.dtype.itemsize < 8 or variable.ndim > 1:
        return False
    values = (variable[:_INSPECTED_VALUE_COUNT] if variable.ndim else variable).to_numpy()
    return bool((np.abs(values[values != variable.attrs["_FillValue"]]) > _MAX_EXACT_FLOAT_INTEGER).any())
