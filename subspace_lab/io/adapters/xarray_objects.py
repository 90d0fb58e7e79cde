"""Converts xarray objects to tables."""

from collections.abc import Hashable
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...data.layout import Layout, get_coordinate_name
from ...data.table import Table
from ...errors import InputError
from ...formatting import format_name_list
from ...parameters import validate_column_names
from ..column_roles import CLASSES, DATE, GROUPS, LABEL, NOT_CHOSEN, TRUTH, ColumnRoles
from ..groups import combine_groupings, split_group_key
from ..inference.variables import find_excluded_variables, infer_attribute_dim, infer_sample_dims, select_variables
from ..ordering import get_natural_sort_key
from .flattening import Flattener
from .ragged_arrays import expand_ragged_arrays
from .validity import has_unverifiable_range
from .xarray_categories import encode_variables, list_category_candidates
from .xarray_times import assign_time_coordinates, promote_time_variable

MAX_ATTRIBUTE_COUNT = 20_000
# In a Dataset's encoding: the variables that were left out when its files were joined, with the reasons.
OMITTED_VARIABLES_KEY = "subspace_lab_omitted_variables"
_PACKING_ATTRIBUTES = {"_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned"}


def convert_xarray(data: xr.Dataset | xr.DataArray, roles: ColumnRoles) -> Table:
    dataset = expand_ragged_arrays(convert_to_dataset(data), get_role_variable_names(roles))
    data_variable_names = set(dataset.data_vars)
    dataset, time_sources, time_name = assign_time_coordinates(dataset, roles)
    group_keys = [split_group_key(key, [*dataset.variables, *dataset.dims]) for key in roles.by]
    validate_column_names(roles.label, dataset.variables, "label")
    truth_names = roles.find_truth_names(dataset.variables)
    if roles.truth is None:
        truth_names = [name for name in truth_names if name not in roles.categories]
    assigned_roles = {
        **{name: DATE for name in time_sources if name not in (roles.columns or ())},
        **dict.fromkeys(roles.label, LABEL),
        **{name: GROUPS for name, date_part in group_keys if not date_part},
        **dict.fromkeys(truth_names, TRUTH),
    }
    ignored = data.encoding.get(OMITTED_VARIABLES_KEY, {}) | find_excluded_variables(dataset)
    ignored |= {name: role for name, role in assigned_roles.items() if name in data_variable_names}
    measured_names = [name for name in dataset.data_vars if name not in ignored]
    sole_name = measured_names[0] if len(measured_names) == 1 else None
    category_candidates = list_category_candidates(dataset, roles, ignored, assigned_roles)
    encoded_variables = encode_variables(dataset, category_candidates)
    category_names = [
        name for name, is_required in category_candidates.items() if is_required or name in encoded_variables
    ]
    if roles.columns is not None:
        selected_names = select_variables(dataset.variables, roles.columns)
        selected_names = [name for name in selected_names if name not in assigned_roles and name not in category_names]
        has_only_categories = all(select_variables(category_names, [column]) for column in roles.columns)
        measured_names = selected_names or ([] if has_only_categories else measured_names)
    if list(dataset.data_vars) == category_names[:1]:
        sole_name = next(iter(category_names), None)
    measured_names = measured_names or category_names  # the numbers, if there are any, decide what a row is
    if not measured_names:
        raise InputError(f"The data has no measured variable, only {format_name_list(ignored) or 'coordinates'}.")

    sample_dims = _choose_sample_dims(dataset, measured_names, roles, sole_name, isinstance(data, xr.DataArray))
    attribute_variable_names = {*measured_names, *category_names}
    variables = {
        name: encoded_variables[name].variable if name in encoded_variables else variable
        for name, variable in dataset.variables.items()
        if name in attribute_variable_names
    }
    measured_names = _keep_varying_variables(dataset, variables, sample_dims, roles, ignored)
    variables = {name: variables[name] for name in measured_names}
    attribute_names = _name_attributes(dataset, measured_names, sample_dims, sole_name)
    all_columns = [column for columns in attribute_names.values() for column in columns]
    column_indices = {column: index for index, column in enumerate(all_columns)}
    flattener = Flattener.plan(dataset, list(variables.values()), sample_dims, len(all_columns))
    values, masked_names = flattener.build_matrix(variables)

    def read_column(name: Hashable) -> Any:
        return values[:, column_indices[name]] if name in column_indices else flattener.build_column(dataset[name])

    if sole_name is not None and not truth_names:  # a table held as one variable may have a column of truth
        truth_names = roles.find_truth_names(all_columns)
        assigned_roles |= dict.fromkeys(truth_names, TRUTH)
    columns = _select_columns(attribute_names, roles, assigned_roles)
    unselected_columns = sorted(set(all_columns) - set(columns), key=str)
    ignored |= {name: assigned_roles.get(name, NOT_CHOSEN) for name in unselected_columns}
    grouping = combine_groupings([flattener.build_grouping(dataset[name], date_part) for name, date_part in group_keys])
    if time_name is not None:
        flattener.validate_dims(dataset[time_name])
    elif roles.time is None and not roles.label:
        dataset = promote_time_variable(dataset, sample_dims)
    layout = _build_layout(dataset, sample_dims, roles.label, time_name)
    if isinstance(roles.truth, pd.Series):
        roles = roles.align_truth(layout.get_labels(np.arange(len(values))), pd.RangeIndex(len(values)))
    truth = roles.read_truth(truth_names, read_column, len(values))
    if truth is None:
        ignored |= {name: CLASSES for name in truth_names if name in ignored}

    notes = _describe_masking(dataset, measured_names, masked_names)
    expanded_names = [name for name, own in attribute_names.items() if len(own) > 1 and name != sole_name]
    if expanded_names and not roles.sample_dims:
        notes.append(
            f"A row is one {' and '.join(map(str, sample_dims))}, so {format_name_list(expanded_names)} gave several "
            "attributes each. sample_dims= changes that."
        )
    return Table(
        values=values if columns == all_columns else values[:, [column_indices[name] for name in columns]],
        columns=tuple(columns),
        layout=layout,
        units=_collect_units(dataset, attribute_names),
        ignored=ignored,
        notes=(*notes, *flattener.notes),
        truth=truth,
        groups=grouping.codes,
        group_names=grouping.names,
        files=_list_source_files(data),
        categories={
            column: encoded.levels
            for name, encoded in encoded_variables.items()
            for column in attribute_names.get(name, ())
            if column not in unselected_columns
        },
        sample_dims=sample_dims,
        variable_columns=attribute_names,
        descriptions=_collect_descriptions(dataset, attribute_names),
    )


def get_role_variable_names(roles: ColumnRoles) -> set[Hashable]:
    """Return the names that `label=`, `by=`, `time=` and `truth=` may refer to."""
    dated_keys = [key.rpartition(".")[0] for key in roles.by if isinstance(key, str)]
    truth_names = [roles.truth] if isinstance(roles.truth, str) else []
    return {*roles.label, *roles.by, *dated_keys, *(roles.time or ()), *truth_names}


def convert_to_dataset(data: xr.Dataset | xr.DataArray) -> xr.Dataset:
    if isinstance(data, xr.DataArray):
        data = data.to_dataset(name="values" if data.name is None or data.name in data.coords else data.name)
    variables = dict(data.data_vars.variables)
    if all("chunks" in variable.encoding for variable in variables.values()):
        # Zarr stores no order of variables, and lists them in a different one each time.
        data = data[sorted(variables, key=get_natural_sort_key)].assign_coords(data.coords)
    if packed_names := [name for name, variable in variables.items() if _PACKING_ATTRIBUTES & variable.attrs.keys()]:
        packed_dataset = xr.Dataset({name: variables[name] for name in packed_names})
        decoded_dataset = xr.decode_cf(packed_dataset, decode_times=False, decode_timedelta=False, decode_coords=False)
        data = data.assign(decoded_dataset.variables)
    auxiliary_names = {
        name for variable in variables.values() for name in str(variable.attrs.get("coordinates", "")).split()
    }
    return data.set_coords(auxiliary_names & variables.keys())


def _list_source_files(data: xr.Dataset | xr.DataArray) -> tuple[Path, ...]:
    """List the files that xarray records having read `data` from."""
    owners: list[Any] = [data, *data.variables.values()] if isinstance(data, xr.Dataset) else [data]
    return tuple(map(Path, dict.fromkeys(source for owner in owners if (source := owner.encoding.get("source")))))


def _choose_sample_dims(
    dataset: xr.Dataset,
    measured_names: list[Hashable],
    roles: ColumnRoles,
    sole_name: Hashable | None,
    is_data_array: bool,
) -> tuple[Hashable, ...]:
    validate_column_names(roles.sample_dims, dataset.dims, "sample_dims")
    sample_dims = roles.sample_dims
    if not sample_dims and any(dataset.variables[name].ndim for name in measured_names):
        attribute_dim = None
        if measured_names == [sole_name]:
            selects_labels = roles.columns is not None and sole_name not in roles.columns
            attribute_dim = infer_attribute_dim(dataset, sole_name, is_data_array, selects_labels)
        column_text = "".join(map(str, roles.columns or ()))
        sample_dims = tuple(
            dim
            for dim in infer_sample_dims(dataset, measured_names)
            if dim != attribute_dim and f"[{dim}=" not in column_text and f", {dim}=" not in column_text
        )
    if not sample_dims or not all(dataset.sizes[dim] for dim in sample_dims):
        raise InputError("The data has no rows. Check the selection that made it, and sample_dims=.")
    return sample_dims


def _keep_varying_variables(
    dataset: xr.Dataset,
    variables: dict[Hashable, xr.Variable],
    sample_dims: tuple[Hashable, ...],
    roles: ColumnRoles,
    ignored: dict[Hashable, str],
) -> list[Hashable]:
    """Return the variables that vary along `sample_dims`, and record all others in `ignored`."""
    varying_names = []
    for name, variable in variables.items():
        absent_dims = [dim for dim in sample_dims if dim not in variable.dims]
        if absent_dims and (roles.columns is None or len(absent_dims) == len(sample_dims)):
            ignored[name] = f"does not vary along {format_name_list(absent_dims)}"
        elif variable.dtype.kind not in "biuf":
            raise InputError(f"columns: {name!r} does not hold numbers; leave it out.")
        else:
            ignored.pop(name, None)
            varying_names.append(name)
    if not varying_names:
        raise InputError(f"No measured variable has all of {format_name_list(sample_dims)}; change sample_dims=.")
    explained_names = {*ignored, *varying_names}
    ignored.update({name: NOT_CHOSEN for name in dataset.data_vars if name not in explained_names})
    return varying_names


def _name_attributes(
    dataset: xr.Dataset, measured_names: list[Hashable], sample_dims: tuple[Hashable, ...], sole_name: Hashable | None
) -> dict[Hashable, list[Hashable]]:
    """Name each variable's attributes: its own name, or names such as "wind[height=10]"."""
    dim_sizes = dict(dataset.sizes)
    extra_dims_by_name = {
        name: [dim for dim in dataset.variables[name].dims if dim not in sample_dims] for name in measured_names
    }
    attribute_count = sum(prod(dim_sizes[dim] for dim in extra_dims) for extra_dims in extra_dims_by_name.values())
    if attribute_count > MAX_ATTRIBUTE_COUNT:
        raise InputError(
            f"With one row for each {format_name_list(sample_dims)} there are {attribute_count:,} attributes; the "
            f"limit is {MAX_ATTRIBUTE_COUNT:,}. Name more dimensions in sample_dims=, or fewer variables in columns=."
        )
    attribute_names: dict[Hashable, list[Hashable]] = {}
    for name, extra_dims in extra_dims_by_name.items():
        if not extra_dims:
            attribute_names[name] = [name]
        elif name == sole_name and len(extra_dims) == 1:
            labels = dataset.get_index(extra_dims[0])
            attribute_names[name] = (labels if labels.dtype.kind in "iu" else labels.map(_format_label)).tolist()
        else:
            attribute_names[name] = name_extra_columns(dataset, name, extra_dims)
        if len(set(attribute_names[name])) < len(attribute_names[name]):
            raise InputError(f"The labels of {format_name_list(extra_dims)} repeat, so they cannot name attributes.")
    return attribute_names


def name_extra_columns(dataset: xr.Dataset, name: Hashable, extra_dims: list[Hashable]) -> list[Hashable]:
    """Name one column for each cell of a variable's `extra_dims`, in C order."""
    selectors = [[f"{dim}={_format_label(label)}" for label in dataset.get_index(dim)] for dim in extra_dims]
    return [f"{name}[{', '.join(selection)}]" for selection in product(*selectors)]


def _format_label(label: Any) -> str:
    if isinstance(label, bytes):
        return label.decode(errors="replace")
    return f"{label:.7g}" if isinstance(label, float | np.floating) else str(label)


def _select_columns(
    attribute_names: dict[Hashable, list[Hashable]], roles: ColumnRoles, assigned_roles: dict[Hashable, str]
) -> list[Hashable]:
    all_columns = [column for columns in attribute_names.values() for column in columns]
    known_names = dict.fromkeys([*attribute_names, *all_columns, *assigned_roles])
    validate_column_names(roles.columns or (), known_names, "columns")
    selected_columns = (column for name in roles.columns or all_columns for column in attribute_names.get(name, [name]))
    return [column for column in dict.fromkeys(selected_columns) if column not in assigned_roles]


def _collect_units(dataset: xr.Dataset, attribute_names: dict[Hashable, list[Hashable]]) -> dict[Hashable, str]:
    return {
        column: units
        for name, columns in attribute_names.items()
        if (units := str(dataset.variables[name].attrs.get("units", ""))) not in ("", "1", "unitless")
        for column in columns
    }


def _collect_descriptions(dataset: xr.Dataset, attribute_names: dict[Hashable, list[Hashable]]) -> dict[Hashable, str]:
    descriptions: dict[Hashable, str] = {}
    for name, columns in attribute_names.items():
        attrs = dataset.variables[name].attrs
        if description := attrs.get("standard_name") or attrs.get("long_name"):
            descriptions |= dict.fromkeys(columns, str(description))
    return descriptions


def _describe_masking(dataset: xr.Dataset, measured_names: list[Hashable], masked_names: list[Hashable]) -> list[str]:
    notes = []
    if masked_names:
        notes.append(f"Fill values and values outside the valid range are missing in {format_name_list(masked_names)}.")
    if unverifiable_names := [name for name in measured_names if has_unverifiable_range(dataset.variables[name])]:
        notes.append(
            f"The valid range of {format_name_list(unverifiable_names)} is not applied, since the values were computed "
            "and may have other units. Mask invalid values with Dataset.where."
        )
    return notes


def _build_layout(
    dataset: xr.Dataset,
    sample_dims: tuple[Hashable, ...],
    label_names: tuple[Hashable, ...],
    time_name: Hashable | None,
) -> Layout:
    coordinates = dataset.set_coords(label_names).coords.to_dataset()
    coordinates = coordinates.drop_dims([dim for dim in coordinates.dims if dim not in sample_dims])
    layout_dims = {dim: dim for dim in sample_dims}
    for name in label_names:
        if name not in coordinates or coordinates[name].ndim != 1:
            raise InputError(f"label: {name!r} must run along exactly one of {format_name_list(sample_dims)}.")
        layout_dims[dataset[name].dims[0]] = name
        coordinates = coordinates.swap_dims({coordinates[name].dims[0]: name})
    coordinates = coordinates.rename(
        {name: safe_name for name in coordinates.coords if (safe_name := get_coordinate_name(name)) != name}
    )
    shape = tuple(dataset.sizes[dim] for dim in sample_dims)
    return Layout(
        tuple(map(get_coordinate_name, layout_dims.values())),
        shape,
        coordinates.coords,
        None if time_name is None else get_coordinate_name(time_name),
    )
