"""Finds and encodes the variables of a Dataset that are categories: text, categoricals and NetCDF enumerations."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from math import prod
from typing import Any, NamedTuple

import xarray as xr

from ..._workarounds.xarray_memory import is_in_memory
from ...data import blocks
from ...data.levels import count_levels, encode_levels, format_level
from ..column_roles import CATEGORICAL, TEXT, ColumnRoles
from ..inference.categories import get_declared_levels, may_be_category, select_levels
from ..inference.variables import get_enumeration, holds_times, select_variables

_CHUNK_SIZE = 1_000_000  # values; the size of text in bytes is unknown before it is read


class EncodedVariable(NamedTuple):
    variable: xr.Variable  # level indices
    levels: tuple[str, ...]


def list_category_candidates(
    dataset: xr.Dataset, roles: ColumnRoles, reasons: Mapping[Hashable, str], reserved_names: Collection[Hashable]
) -> dict[Hashable, bool]:
    """Map each variable that may be a category to whether it must be one. `reasons` are those for exclusion."""
    if not roles.allows_categories:
        return {}
    named_variables = select_variables(dataset.variables, roles.categories)
    selected_variables = select_variables(dataset.variables, roles.columns or ())
    if roles.columns and not selected_variables and len(dataset.data_vars) == 1:
        selected_variables = list(dataset.data_vars)  # a table in one variable, whose labels `columns` names
    candidates = {}
    for name, variable in dataset.variables.items():
        if name in reserved_names or (roles.columns and name not in selected_variables):
            continue
        is_text = variable.dtype.kind in "OSUT" and not holds_times(variable)
        if name in named_variables and (is_text or get_enumeration(variable) or name in roles.categories):
            candidates[name] = True
        elif roles.columns:
            if is_text or (roles.infers_categories and reasons.get(name) == CATEGORICAL):
                candidates[name] = True
        elif roles.infers_categories and reasons.get(name) in (TEXT, CATEGORICAL) and may_be_category(name):
            candidates[name] = False
    return candidates


def encode_variables(dataset: xr.Dataset, candidates: Mapping[Hashable, bool]) -> dict[Hashable, EncodedVariable]:
    """Encode the candidates that are categories. Plain numeric codes are left to be encoded after their masking."""
    encoded_variables = {}
    for name, is_required in candidates.items():
        variable = dataset.variables[name]
        enumeration = get_enumeration(variable)
        if variable.dtype.kind in "biuf" and not enumeration:
            continue
        values = _read_values(variable)
        counts, declared_levels = count_levels(values), get_declared_levels(variable)
        codes = {
            format_level(label): format_level(enumeration[label])
            for label in sorted(enumeration, key=enumeration.__getitem__)
        }
        if codes and counts is not None:
            counts = Counter({level: counts[code] for level, code in codes.items() if code in counts})
            declared_levels = list(codes)
        levels = select_levels(name, counts, is_required=is_required, declared_levels=declared_levels)
        if levels is not None:
            level_indices = encode_levels(values, [codes.get(level, level) for level in levels])
            encoded_variables[name] = EncodedVariable(xr.Variable(variable.dims, level_indices), levels)
    return encoded_variables


def _read_values(variable: xr.Variable) -> Any:
    """Return a Dask array for a variable that is chunked, or large and still on disk."""
    if not variable.chunks and not is_in_memory(variable) and variable.nbytes > blocks.SMALL_BYTES:
        chunk_sizes = {variable.dims[0]: max(_CHUNK_SIZE // prod(variable.shape[1:]), 1)}
        variable = xr.Dataset({"values": variable.to_base_variable()}).chunk(chunk_sizes).variables["values"]
    return variable.data if variable.chunks else variable.to_numpy()
