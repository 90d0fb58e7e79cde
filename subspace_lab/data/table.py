"""The common form of every input."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
lazy import dask.array

from .layout import Layout

type Array = np.ndarray | dask.array.Array


@dataclass(frozen=True)
class Table:
    """Rows by attributes in the user's units. Chunked input stays lazy."""

    values: Array  # float32 or float64, NaN where missing; infinities and sentinels are not yet masked
    columns: tuple[Hashable, ...]
    layout: Layout
    units: dict[Hashable, str] = field(default_factory=dict)
    ignored: dict[Hashable, str] = field(default_factory=dict)  # every excluded column, with the reason
    notes: tuple[str, ...] = ()  # the reader's decisions, as sentences for the user
    truth: Array | None = None  # one boolean per row
    groups: Array | None = None  # one index into `group_names` per row
    group_names: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()  # the input files, which must never be overwritten
    categories: dict[Hashable, tuple[str, ...]] = field(default_factory=dict)  # levels; `values` holds their indices
    periods: dict[Hashable, float] = field(default_factory=dict)  # the full circle of each angle
    possibly_truncated: bool = False  # the last line of the file has no line end
    descriptions: dict[Hashable, str] = field(default_factory=dict)  # each attribute's CF standard name or long name
    # These lead from a cell back to the input.
    sample_dims: tuple[Hashable, ...] = ()  # of an xarray object, by their original names
    variable_columns: dict[Hashable, list[Hashable]] = field(default_factory=dict)  # each variable's, in C order
    file_options: Any = None  # the local copies of `files`, and the roles and read options with which they were read


def is_lazy(values: Any) -> bool:
    """Return whether `values` is a Dask array, without importing Dask."""
    return hasattr(values, "dask") and hasattr(values, "numblocks")


def fill_masked_values(values: Any) -> Any:
    """Return a plain NumPy or Dask array with NaN in the masked cells. Unmasked input keeps its dtype."""
    if is_lazy(values):
        if not np.ma.isMaskedArray(dask.array.utils.meta_from_array(values)):
            return values
        return dask.array.ma.filled(values.astype(_get_nullable_dtype(values.dtype)), np.nan)
    if np.ma.is_masked(values):
        return values.astype(_get_nullable_dtype(values.dtype)).filled(np.nan)
    return np.asarray(values)


def _get_nullable_dtype(dtype: np.dtype) -> np.dtype:
    return np.result_type(np.float32, dtype) if dtype.kind in "biuf" else np.dtype(object)
