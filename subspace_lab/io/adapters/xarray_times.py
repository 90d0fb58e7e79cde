"""Turns the variables that hold a Dataset's time into a coordinate of its rows."""

import re
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import pandas as pd
import xarray as xr

from ...parameters import validate_column_names
from ..column_roles import ColumnRoles
from ..inference.column_types import infer_column_types
from ..inference.time_columns import TimeColumn, infer_time_columns, join_named_time
from ..inference.variables import holds_times
from ..read_options import ReadOptions
from ..records import Records

# Only variables with such names are read to infer a time, so that lazy measurements stay on disk.
_DATE_NAME = re.compile(
    r"(date|date_?time|time|time_?stamp|year|yr|yy[ymdh]*|doy|day_?of_?year|yday)(_(start|end|utc))?|.*_date", re.I
)
_FIELD_NAME = re.compile(r"month|mon?|day|dd|hour|hr|hh|hhmm(ss)?|minute|min|mn|mm|second|sec|ss", re.I)


class TimeAssignment(NamedTuple):
    dataset: xr.Dataset
    source_names: list[Hashable]  # the variables that make up a time, which are not attributes
    time_name: Hashable | None = None  # the coordinate that `time=` asks for


def assign_time_coordinates(dataset: xr.Dataset, roles: ColumnRoles) -> TimeAssignment:
    """Add the time that `roles.time` names or, if that is None, the times that numeric variables encode."""
    if not roles.time:
        return _assign_inferred_times(dataset, roles)
    validate_column_names(roles.time, [*dataset.variables, *dataset.dims], "time")
    first_array = dataset[roles.time[0]]
    if len(roles.time) == 1 and holds_times(first_array.variable):
        return TimeAssignment(dataset.set_coords(roles.time), list(roles.time), roles.time[0])

    arrays = xr.broadcast(*(dataset[name] for name in roles.time))
    frame = pd.DataFrame({name: array.to_numpy().ravel() for name, array in zip(roles.time, arrays, strict=True)})
    typed_columns = infer_column_types(Records(frame), ReadOptions(), set(), insist=False)
    dataset, time_name = _assign_coordinate(dataset, join_named_time(typed_columns, roles.time), arrays[0].dims)
    return TimeAssignment(dataset, list(roles.time), time_name)


def promote_time_variable(dataset: xr.Dataset, sample_dims: Sequence[Hashable]) -> xr.Dataset:
    """If the rows have no time coordinate, make one of the first data variable that holds their times."""
    if _has_time_coordinate(dataset, sample_dims):
        return dataset
    for name, variable in dataset.data_vars.variables.items():
        if variable.dtype.kind == "M" and variable.ndim == 1 and variable.dims[0] in sample_dims:
            return dataset.set_coords([name])
    return dataset


def _assign_inferred_times(dataset: xr.Dataset, roles: ColumnRoles) -> TimeAssignment:
    reserved_names = {*roles.label, *(roles.columns or ())}
    names_by_dim: dict[Hashable, list[Hashable]] = {}
    for name, variable in dataset.variables.items():
        has_time_name = _DATE_NAME.fullmatch(str(name)) or _FIELD_NAME.fullmatch(str(name))
        if not has_time_name or name in reserved_names or variable.ndim != 1 or variable.size == 0:
            continue
        if variable.dtype.kind == "M" or (variable.dtype.kind in "iuf" and not holds_times(variable)):
            names_by_dim.setdefault(variable.dims[0], []).append(name)

    source_names: list[Hashable] = []
    for dim, names in names_by_dim.items():
        has_time = _has_time_coordinate(dataset, [dim])
        if has_time:
            names = [name for name in names if dataset.variables[name].dtype.kind != "M"]
        if not any(_DATE_NAME.fullmatch(str(name)) for name in names):
            continue
        for time_column in infer_time_columns({name: pd.Series(dataset[name].to_numpy()) for name in names}, names):
            source_names += time_column.sources.values()
            # A group keeps the name that its key has in the data.
            if roles.time is None and not has_time and time_column.name not in roles.by:
                dataset, _ = _assign_coordinate(dataset, time_column, [dim])
    return TimeAssignment(dataset, source_names)


def _has_time_coordinate(dataset: xr.Dataset, dims: Sequence[Hashable]) -> bool:
    coordinates = dataset.coords.variables.values()
    return any(holds_times(variable) and variable.ndim and set(variable.dims) <= set(dims) for variable in coordinates)


def _assign_coordinate(
    dataset: xr.Dataset, time_column: TimeColumn, dims: Sequence[Hashable]
) -> tuple[xr.Dataset, Hashable]:
    name = time_column.name
    source_names = list(time_column.sources.values()) or [name]
    is_other_variable = name in dataset.variables and name not in source_names
    if is_other_variable or (name in dataset.dims and list(dims) != [name]):
        name = "-".join(map(str, source_names))
    times = time_column.values.to_numpy().reshape([dataset.sizes[dim] for dim in dims])
    return dataset.assign_coords({name: (tuple(dims), times)}), name
