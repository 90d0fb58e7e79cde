"""Joins the Datasets of several files into one, without dropping or mixing up a file or a variable."""

import os
import re
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...errors import InputError
from ...formatting import format_name_list
from ..adapters.ragged_arrays import expand_ragged_arrays
from ..adapters.validity import RANGE_ATTRIBUTES, get_default_fill_value, read_validity
from ..adapters.xarray_categories import list_category_candidates
from ..adapters.xarray_objects import OMITTED_VARIABLES_KEY, get_role_variable_names
from ..column_roles import NOT_CHOSEN, ColumnRoles
from ..inference.variables import (
    find_excluded_variables,
    holds_times,
    is_identifier_variable,
    is_time_dim,
    rank_dims,
    select_variables,
)
from .tiling import ConflictError, Tile, concatenate_tiles, find_overlapping_tiles

_SOURCE_NAME = re.compile(r"station|site|platform|buoy|sensor|instrument|member", re.I)
_VERTICAL_NAME = re.compile(r"height|depth|p?lev(el)?|z", re.I)
_ROW_COUNTER_NAME = re.compile(r"index|row|record|obs", re.I)
_UNIT_SPELLINGS = (
    (r"(?i)^(°|deg(rees?)?)?[ _]?celsius$|^(°|deg(rees?)?)[ _]?c$", "degC"),
    (r"(?i)^kelvins?$|^deg(rees?)?[ _]?k$", "K"),
    (r"(?i)^percent$", "%"),
    (r"(?i)^(mbar|millibars?)$", "hPa"),
    (r"(?i)\bmet(er|re)s?\b", "m"),
    (r"(?i)^degrees", "degree"),
    (r"\*\*|\^", ""),
    (r" ?/ ?([A-Za-z]+)(\d)", r" \1-\2"),
    (r" ?/ ?([A-Za-z]+)", r" \1-1"),
)
# Files that share few labels would give a grid that is almost all missing values.
_MAX_PADDING_FACTOR = 20
_MAX_UNCHECKED_CELL_COUNT = 1_000_000


def join_datasets(datasets: dict[Path, xr.Dataset], roles: ColumnRoles, notes: list[str]) -> xr.Dataset:
    """Join chunked Datasets by their coordinates, and append to `notes`. The result is lazy."""
    common_directory = os.path.commonpath([path.parent for path in datasets])
    tiles = [
        Tile(str(path.relative_to(common_directory)), expand_ragged_arrays(dataset, get_role_variable_names(roles)))
        for path, dataset in datasets.items()
    ]
    measured_names = [_list_measured_names(tile.dataset, roles) for tile in tiles]
    ranked_dims = rank_dims(zip((tile.dataset for tile in tiles), measured_names, strict=True))
    if not ranked_dims:
        return tiles[0].dataset  # the conversion to a table says what is lacking
    main_dim = next((dim for dim in ranked_dims if dim in roles.sample_dims), ranked_dims[0])
    used_dims = {
        dim
        for tile, names in zip(tiles, measured_names, strict=True)
        for name in names
        if main_dim in tile.dataset.variables[name].dims
        for dim in tile.dataset.variables[name].dims
    }
    dims = [main_dim, *(dim for dim in ranked_dims if dim in used_dims and dim != main_dim)]
    all_measured_names = {name for names in measured_names for name in names}

    _validate_dims(tiles, all_measured_names, main_dim)
    omitted_variables: dict[Hashable, str] = {}
    tiles = [_drop_unused_variables(tile, dims, all_measured_names, roles, omitted_variables) for tile in tiles]
    if empty_names := [tile.file_name for tile in tiles if tile.dataset.sizes.get(main_dim) == 0]:
        notes.append(f"{format_name_list(empty_names)} had no rows.")
        tiles = [tile for tile in tiles if tile.file_name not in empty_names] or tiles[:1]
    _validate_metadata(tiles)
    _mask_differing_declarations(tiles, all_measured_names)

    tiles = _drop_measurement_heights(tiles, all_measured_names)
    if not any(is_time_dim(tile.dataset, dim) for tile in tiles for dim in dims):
        time_names = [name for name, variable in tiles[0].dataset.coords.items() if holds_times(variable.variable)]
        tiles, dims = _promote_scalar(tiles, dims, time_names, [tiles])
    tiles = _drop_row_counters(tiles, dims[0])
    tiles, positional_dims = _assign_positional_indexes(tiles, dims, all_measured_names)
    source_names = _list_source_scalars(tiles, roles)
    sample_dim = dims[0]
    tiles, dims = _promote_scalar(tiles, dims, source_names, find_overlapping_tiles(tiles, dims))
    _check_padding(tiles, dims, notes)

    joined = _join_variables(tiles, dims, sample_dim, source_names).drop_vars(positional_dims)
    joined.encoding = {OMITTED_VARIABLES_KEY: omitted_variables}
    return joined


def _list_measured_names(dataset: xr.Dataset, roles: ColumnRoles) -> list[Hashable]:
    role_names = get_role_variable_names(roles)
    excluded_variables = find_excluded_variables(dataset)
    measured_names = [name for name in dataset.data_vars if name not in excluded_variables and name not in role_names]
    if roles.columns is None:
        return measured_names or list(list_category_candidates(dataset, roles, excluded_variables, role_names))
    selected_names = select_variables(dataset.variables, roles.columns)
    # For a table in one variable, `columns` names labels instead of variables.
    return selected_names or (measured_names if len(measured_names) == 1 else [])


def _validate_dims(tiles: list[Tile], measured_names: set[Hashable], main_dim: Hashable) -> None:
    """Refuse a measurement that runs along `main_dim` in only some of the files that have it."""
    row_variable_names = {
        name for _, dataset in tiles for name, variable in dataset.variables.items() if main_dim in variable.dims
    }
    for file_name, dataset in tiles:
        for name, variable in dataset.data_vars.variables.items():
            if name in measured_names and name in row_variable_names and main_dim not in variable.dims:
                raise InputError(
                    f"{file_name!r} has the dimensions {format_name_list(variable.dims) or 'of a scalar'} for "
                    f"{name!r}, without {main_dim!r} of the other files. Leave it out, or rename its dimensions."
                )


def _drop_unused_variables(
    tile: Tile,
    dims: list[Hashable],
    measured_names: set[Hashable],
    roles: ColumnRoles,
    omitted_variables: dict[Hashable, str],
) -> Tile:
    """Drop what cannot affect the result, so that it cannot conflict, and record the reasons."""
    dataset = tile.dataset
    excluded_variables = find_excluded_variables(dataset)
    required_names = {
        *get_role_variable_names(roles),
        *measured_names,
        *replace(roles, truth=None).find_truth_names(dataset),
    }
    dropped_names = []
    for name, variable in dataset.variables.items():
        has_unused_dim = not set(variable.dims) <= set(dims)
        is_measurement = name in dataset.data_vars and name not in excluded_variables
        is_unselected = is_measurement and name not in required_names
        if has_unused_dim or is_unselected:
            dropped_names.append(name)
            if name in dataset.data_vars:
                reason = f"does not vary along {dims[0]!r}" if dims[0] not in variable.dims else NOT_CHOSEN
                omitted_variables[name] = excluded_variables.get(name, reason)
    if not set(dims).intersection(dataset.dims):
        raise InputError(
            f"{tile.file_name!r} has the dimensions {format_name_list(dataset.dims)}, but the other files have "
            f"{format_name_list(dims)}. Leave it out, or rename its dimensions."
        )
    return Tile(tile.file_name, dataset.drop_vars(dropped_names))


def _normalize_units(units: str) -> str:
    for pattern, replacement in _UNIT_SPELLINGS:
        units = re.sub(pattern, replacement, units)
    return units


def _describe_type(variable: xr.Variable) -> str:
    if variable.dtype.kind == "M":
        return "times in the standard calendar"
    if variable.dtype.kind == "O" and holds_times(variable):
        return f"times in the calendar {variable.encoding.get('calendar')!r}"
    return "numbers" if variable.dtype.kind in "biufc" else "text"


def _validate_metadata(tiles: list[Tile]) -> None:
    """Refuse a variable whose type, dimensions or units differ between files."""
    first_declarations: dict[tuple[Hashable, str], tuple[str, str, str]] = {}
    for file_name, dataset in tiles:
        for name, variable in dataset.variables.items():
            if variable.ndim == 0 and name not in dataset.coords:
                continue
            declarations = {"type": _describe_type(variable), "dimensions": str(sorted(map(str, variable.dims)))}
            if units := str(variable.attrs.get("units", "")).strip():
                declarations["units"] = units
            for aspect, declared in declarations.items():
                normalized = _normalize_units(declared) if aspect == "units" else declared
                expected, first_declared, first_file_name = first_declarations.setdefault(
                    (name, aspect), (normalized, declared, file_name)
                )
                if normalized != expected:
                    raise InputError(
                        f"{name!r} has the {aspect} {first_declared} in {first_file_name!r}, but {declared} in "
                        f"{file_name!r}. Convert one of the files, or leave it out."
                    )


def _mask_differing_declarations(tiles: list[Tile], measured_names: set[Hashable]) -> None:
    """Mask in place where files declare different invalid values, since the joined variable has one declaration."""
    for name in measured_names:
        datasets = [tile.dataset for tile in tiles if name in tile.dataset.data_vars]
        validities = [read_validity(dataset.variables[name]) for dataset in datasets]
        if len(set(validities)) <= 1:
            continue
        for dataset, validity in zip(datasets, validities, strict=True):
            variable = dataset.variables[name]
            attrs = {key: value for key, value in variable.attrs.items() if key not in RANGE_ATTRIBUTES}
            encoding = {key: value for key, value in variable.encoding.items() if key != "dtype"}
            dataset[name] = xr.Variable(variable.dims, validity.mask_invalid(variable.data), attrs, encoding)


def _get_scalar(dataset: xr.Dataset, name: Hashable) -> str | None:
    """Return a scalar's value in a comparable form, or None if the Dataset has no such scalar."""
    variable = dataset.variables.get(name)
    return None if variable is None or variable.ndim else str(variable.load().to_numpy())


def _drop_measurement_heights(tiles: list[Tile], measured_names: set[Hashable]) -> list[Tile]:
    """Drop a scalar height that describes variables instead of rows, such as 2 m for temperature and 10 m for wind."""
    for height_name in {name for tile in tiles for name in tile.dataset.coords if _VERTICAL_NAME.fullmatch(str(name))}:
        heights = {
            (name, _get_scalar(tile.dataset, height_name))
            for tile in tiles
            for name in measured_names.intersection(tile.dataset.data_vars)
        }
        has_one_height_each = len(heights) == len({name for name, _ in heights})
        if has_one_height_each and len({height for _, height in heights} - {None}) > 1:
            tiles = [Tile(file_name, dataset.drop_vars([height_name], errors="ignore")) for file_name, dataset in tiles]
    return tiles


def _list_source_scalars(tiles: list[Tile], roles: ColumnRoles) -> list[Hashable]:
    """List the scalars that may tell where a file's rows come from, the most likely first."""
    role_names = get_role_variable_names(roles)
    priorities = {}
    for _, dataset in tiles:
        for name, variable in dataset.variables.items():
            is_source = is_identifier_variable(name, variable) or bool(_SOURCE_NAME.search(str(name)))
            if variable.ndim == 0 and (is_source or name in role_names or name in dataset.coords):
                priorities[name] = ("cf_role" in variable.attrs, variable.dtype.kind in "OSU", is_source)
    return sorted(priorities, key=priorities.__getitem__, reverse=True)


def _promote_scalar(
    tiles: list[Tile], dims: list[Hashable], scalar_names: list[Hashable], overlapping_groups: list[list[Tile]]
) -> tuple[list[Tile], list[Hashable]]:
    """Make a new dimension of each scalar that differs between tiles which would otherwise overlap."""
    for name in scalar_names:
        if any(_get_scalar(tile.dataset, name) is None for tile in tiles):
            continue
        if any(len({_get_scalar(tile.dataset, name) for tile in group}) > 1 for group in overlapping_groups):
            tiles = [Tile(file_name, _expand_along_scalar(dataset, name)) for file_name, dataset in tiles]
            dims = [name, *dims]
            overlapping_groups = find_overlapping_tiles(tiles, dims)
    return tiles, dims


def _expand_along_scalar(dataset: xr.Dataset, name: Hashable) -> xr.Dataset:
    expanded = dataset.set_coords(name).expand_dims(name)
    for variable_name, variable in dataset.variables.items():
        if variable_name == name:
            continue
        if variable.ndim == 0 and variable_name in dataset.data_vars:
            expanded[variable_name] = variable  # it would otherwise become a measurement
        expanded.variables[variable_name].encoding = variable.encoding
    return expanded


def _drop_row_counters(tiles: list[Tile], dim: Hashable) -> list[Tile]:
    """Drop an index that merely numbers the rows of each file, as pandas writes it."""
    indexes = [tile.dataset.get_index(dim) for tile in tiles if dim in tile.dataset.dims]
    if not _ROW_COUNTER_NAME.fullmatch(str(dim)) or not any(
        all(index.equals(pd.RangeIndex(len(index)) + start) for index in indexes) for start in (0, 1)
    ):
        return tiles
    return [Tile(file_name, dataset.drop_vars([dim], errors="ignore")) for file_name, dataset in tiles]


def _assign_positional_indexes(
    tiles: list[Tile], dims: list[Hashable], measured_names: set[Hashable]
) -> tuple[list[Tile], list[Hashable]]:
    """Give a temporary index to each dimension that has none. Along the first, files follow one another."""
    positional_dims = []
    for dim in dims:
        owners = [tile for tile in tiles if dim in tile.dataset.dims]
        unindexed_names = [tile.file_name for tile in owners if dim not in tile.dataset.xindexes]
        if not unindexed_names:
            continue
        if len(unindexed_names) < len(owners):
            raise InputError(f"{unindexed_names[0]!r} has no coordinate {dim!r}, as the other files do; add it.")
        positional_dims.append(dim)
        if dim == dims[0]:
            indexes = _build_row_indexes(owners, dim, measured_names)
        else:
            indexes = [np.arange(tile.dataset.sizes[dim]) for tile in owners]
        indexed_datasets = {
            file_name: dataset.assign_coords({dim: index})
            for (file_name, dataset), index in zip(owners, indexes, strict=True)
        }
        tiles = [Tile(file_name, indexed_datasets.get(file_name, dataset)) for file_name, dataset in tiles]
    return tiles, positional_dims


def _build_row_indexes(tiles: list[Tile], dim: Hashable, measured_names: set[Hashable]) -> list[Any]:
    """Index rows by their time, if that is their only coordinate, or else by position."""
    row_coordinates = [[array for array in tile.dataset.coords.values() if dim in array.dims] for tile in tiles]
    if all(len(arrays) == 1 and arrays[0].ndim == 1 and holds_times(arrays[0].variable) for arrays in row_coordinates):
        times = [arrays[0].to_numpy() for arrays in row_coordinates]
        if all(pd.Index(values).is_unique for values in times):
            return times

    row_counts = [tile.dataset.sizes[dim] for tile in tiles]
    name_sets = [measured_names.intersection(tile.dataset.data_vars) for tile in tiles]
    if set.intersection(*name_sets):
        return np.split(np.arange(sum(row_counts)), np.cumsum(row_counts)[:-1])
    if len(set(row_counts)) == 1 and sum(map(len, name_sets)) == len(set.union(*name_sets)):
        return [np.arange(row_count) for row_count in row_counts]  # each file holds other variables of the same rows
    raise InputError(f"The files have different variables, and no coordinate {dim!r} to match their rows by; add it.")


def _check_padding(tiles: list[Tile], dims: list[Hashable], notes: list[str]) -> None:
    grid_size = 1
    for dim in dims:
        indexes = [tile.dataset.get_index(dim) for tile in tiles if dim in tile.dataset.dims]
        grid_size *= indexes[0].append(indexes[1:]).nunique()
    cell_count = sum(prod(tile.dataset.sizes.get(dim, 1) for dim in dims) for tile in tiles)
    if grid_size > max(_MAX_PADDING_FACTOR * cell_count, _MAX_UNCHECKED_CELL_COUNT):
        raise InputError(
            f"The files share so few labels of {format_name_list(dims)} that {cell_count:,} cells would become "
            f"{grid_size:,}. Concatenate them along one dimension with xarray.concat, and pass the Dataset."
        )
    if grid_size > cell_count:
        notes.append(f"Combinations of {format_name_list(dims)} that no file has count as missing.")


def _join_variables(
    tiles: list[Tile], dims: list[Hashable], sample_dim: Hashable, source_names: list[Hashable]
) -> xr.Dataset:
    """Concatenate each variable over the files that have it, and align the results."""
    coordinate_names = {name for tile in tiles for name in tile.dataset.coords}
    tiles = [Tile(file_name, dataset.reset_coords()) for file_name, dataset in tiles]
    owner_ids: dict[Hashable, list[int]] = {}
    for tile_id, tile in enumerate(tiles):
        for name in tile.dataset.data_vars:
            owner_ids.setdefault(name, []).append(tile_id)
    templates = {name: tiles[tile_ids[0]].dataset.variables[name] for name, tile_ids in owner_ids.items()}
    fill_values = _choose_fill_values(templates, coordinate_names)

    joined_parts = []
    batches: dict[tuple, list[Hashable]] = {}  # variables with the same files and dimensions are concatenated at once
    for name, template in templates.items():
        if sample_dim in template.dims:
            batches.setdefault((tuple(owner_ids[name]), template.dims), []).append(name)
        elif template.ndim or name in coordinate_names or name in source_names:
            owners = [tiles[tile_id] for tile_id in owner_ids[name]]
            static_part = _join_static_variable(name, owners, dims, sample_dim, fill_values, len(owners) == len(tiles))
            if static_part[name].ndim > template.ndim:
                coordinate_names.add(name)  # it describes the rows, and must not become a measurement
            joined_parts.append(static_part)
        else:
            joined_parts.append(xr.Dataset({name: template}))
    for (tile_ids, _), names in batches.items():
        subsets = [Tile(tiles[tile_id].file_name, tiles[tile_id].dataset[names]) for tile_id in tile_ids]
        joined_parts.append(concatenate_tiles(subsets, dims, fill_values))

    try:
        joined = xr.merge(joined_parts, compat="override", join="outer", fill_value=fill_values)[list(templates)]
    except ValueError as error:
        raise InputError(
            f"The files have different variables and repeated labels of {format_name_list(dims)}, so their rows cannot "
            "be matched. Remove the repeats with Dataset.drop_duplicates."
        ) from error
    for name, template in templates.items():
        if template.dtype.kind == "b" and joined[name].dtype.kind == "O":  # padded with NaN
            joined[name] = joined[name].astype(np.float32)
        joined.variables[name].attrs = template.attrs
        joined.variables[name].encoding = template.encoding
    return joined.set_coords(coordinate_names.intersection(templates))


def _choose_fill_values(templates: dict[Hashable, xr.Variable], coordinate_names: set[Hashable]) -> dict[Hashable, Any]:
    """Choose the padding for text and long identifiers, whose type NaN would change."""
    fill_values: dict[Hashable, Any] = {}
    for name, variable in templates.items():
        is_identifier = name in coordinate_names or is_identifier_variable(name, variable)
        if _describe_type(variable) == "text":
            fill_values[name] = b"" if variable.dtype.kind == "S" else ""
        elif is_identifier and variable.dtype.kind in "iu" and variable.dtype.itemsize == 8:
            fill_values[name] = get_default_fill_value(variable.dtype)
    return fill_values


def _join_static_variable(
    name: Hashable,
    owners: list[Tile],
    dims: list[Hashable],
    sample_dim: Hashable,
    fill_values: dict[Hashable, Any],
    is_in_every_file: bool,
) -> xr.Dataset:
    """Join a variable that lacks `sample_dim`, on the fewest dimensions that keep each file's value with its rows."""
    is_scalar = owners[0].dataset.variables[name].ndim == 0
    added_dim_sets: list[list[Hashable]] = [[]] if is_in_every_file or not is_scalar else []
    added_dim_sets += [[dim] for dim in dict.fromkeys([dims[0], sample_dim])]
    for added_dims in added_dim_sets:
        with suppress(ConflictError):
            return concatenate_tiles(
                [_broadcast_variable(tile, name, added_dims) for tile in owners], dims, fill_values
            )
    return concatenate_tiles([_broadcast_variable(tile, name, dims) for tile in owners], dims, fill_values)


def _broadcast_variable(tile: Tile, name: Hashable, dims: list[Hashable]) -> Tile:
    array = tile.dataset[name]
    new_indexes = {dim: tile.dataset[dim] for dim in dims if dim in tile.dataset.dims and dim not in array.dims}
    return Tile(tile.file_name, array.expand_dims(new_indexes).to_dataset())
