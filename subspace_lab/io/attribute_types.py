"""Applies `categories=` and `circular=` to a loaded table, whatever its source."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np

from ..data.levels import count_levels, decode_levels, encode_levels
from ..data.table import Table, is_lazy
from ..errors import InputError
from ..formatting import format_name_list
from ..parameters import validate_column_names
from .column_roles import NOT_CHOSEN
from .inference.angles import infer_periods
from .inference.categories import select_levels

type ColumnFunctions = dict[int, Callable[[np.ndarray], np.ndarray]]  # by column index


def encode_numeric_categories(table: Table, names: Sequence[Hashable], na_values: Sequence[str]) -> Table:
    """Make categories of those named attributes that still hold numeric codes."""
    categories = dict(table.categories)
    encoders: ColumnFunctions = {}
    for name in _resolve_attributes(table, names, "categories"):
        if name not in categories:
            column_index = table.columns.index(name)
            counts = count_levels(table.values[:, column_index])
            categories[name] = select_levels(name, counts, is_required=True, na_values=na_values) or ()
            encoders[column_index] = partial(encode_levels, levels=categories[name])
    categories = {name: categories[name] for name in table.columns if name in categories}
    return replace(table, values=map_columns(table.values, encoders), categories=categories)


def align_levels(table: Table, fitted_levels: Mapping[Hashable, Sequence[str]]) -> Table:
    """Give the fitted levels their fitted indices, and append the unseen levels."""
    if text_names := [name for name in table.categories if name not in fitted_levels]:
        raise InputError(f"{format_name_list(text_names)} must hold numbers, as in the fitted data.")
    categories = {}
    converters: ColumnFunctions = {}
    for name, levels in table.categories.items():
        categories[name] = tuple(dict.fromkeys([*fitted_levels[name], *levels]))
        if categories[name][: len(levels)] != levels:
            new_indices = np.array([categories[name].index(level) for level in levels], float)
            converters[table.columns.index(name)] = partial(decode_levels, level_values=new_indices)
    return replace(table, values=map_columns(table.values, converters), categories=categories)


def assign_periods(table: Table, circular: Any) -> Table:
    """Set `Table.periods` from `circular`, which `validate_circular` has checked."""
    if not isinstance(circular, Mapping):
        return replace(table, periods=infer_periods(table)) if circular else table
    periods = {
        name: float(period)
        for given_name, period in circular.items()
        for name in _resolve_attributes(table, [given_name], "circular")
    }
    if category_names := [name for name in periods if name in table.categories]:
        raise InputError(f"circular: {format_name_list(category_names)} cannot be both a category and an angle.")
    return replace(table, periods=periods)


def validate_circular(circular: Any) -> None:
    """Raise an InputError unless `circular` is "auto", a boolean, or a mapping to positive periods."""
    if not isinstance(circular, Mapping):
        if not (isinstance(circular, bool) or (isinstance(circular, str) and circular == "auto")):
            raise InputError(f"circular takes 'auto', False or periods such as {{'wind_dir': 360}}, not {circular!r}.")
        return
    for name, period in circular.items():
        if isinstance(period, bool) or not isinstance(period, Real) or not isfinite(period) or period <= 0:
            raise InputError(f"circular: the period of {name!r} must be a positive number, not {period!r}.")


def _resolve_attributes(table: Table, names: Sequence[Hashable], keyword: str) -> list[Hashable]:
    """List the attributes that `names` refer to. A variable stands for attributes such as "wind[height=10]"."""
    attribute_names: list[Hashable] = []
    for name in names:
        if name in table.columns:
            attribute_names.append(name)
        elif expanded_names := [column for column in table.columns if str(column).startswith(f"{name}[")]:
            attribute_names += expanded_names
        else:
            validate_column_names([name], [*table.columns, *table.ignored], keyword)
            if table.ignored[name] != NOT_CHOSEN:
                raise InputError(f"{keyword}: {name!r} is no attribute ({table.ignored[name]}); leave it out.")
    return attribute_names


def map_columns(values: Any, functions: ColumnFunctions) -> Any:
    """Return a copy of `values` in which each function has replaced its column. A Dask array stays lazy."""
    if not functions:
        return values
    if is_lazy(values):
        return values.map_blocks(partial(map_columns, functions=functions), meta=np.empty((0, 0), values.dtype))
    mapped_values = values.copy(order="K")
    for column_index, function in functions.items():
        mapped_values[:, column_index] = function(values[:, column_index])
    return mapped_values
