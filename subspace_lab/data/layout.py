"""Maps between row positions and the input's own dimensions and labels."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral
from typing import Any
lazy from difflib import get_close_matches

import numpy as np
import pandas as pd
import xarray as xr

from ..errors import InputError
from .timestamps import decode_compact_stamps

_RESULT_NAMES = ("score", "flag", "truth", "subspace", "best_subspace", "subspace_attributes", "subspace_quality")
_MAX_LISTED_POSITIONS = 5
_MAX_SEARCHED_LABELS = 20_000


def get_coordinate_name(name: Hashable) -> str:
    """Return a coordinate name that does not collide with a result's own variables."""
    return f"{name} (value)" if name in _RESULT_NAMES else str(name)


@dataclass(frozen=True)
class Layout:
    """The sample dimensions and their coordinates. Rows are the cells of these dimensions, in C order."""

    dims: tuple[str, ...]
    shape: tuple[int, ...]
    coords: xr.Coordinates
    time_name: Hashable | None = None  # the coordinate or index level that holds each row's time

    def wrap(self, per_row: Any, name: str) -> xr.DataArray:
        """Put one value per row (NumPy or Dask) on the input's dimensions and coordinates."""
        return xr.DataArray(per_row.reshape(self.shape), dims=self.dims, coords=self.coords, name=name)

    def get_index(self, dim: str) -> pd.Index:
        """Return the labels along `dim`, or positions if it has none."""
        if dim in self.coords.xindexes:
            return self.coords.xindexes[dim].to_pandas_index()
        return pd.RangeIndex(self.shape[self.dims.index(dim)], name=dim)

    def get_labels(self, positions: np.ndarray) -> pd.Index:
        """Return the labels of the rows at `positions`, as a MultiIndex if there are several dimensions."""
        dim_indices = np.unravel_index(np.asarray(positions, dtype=np.intp), self.shape)
        dim_labels = [self.get_index(dim)[indices] for dim, indices in zip(self.dims, dim_indices, strict=True)]
        if len(dim_labels) == 1:
            return dim_labels[0]
        return pd.MultiIndex.from_arrays(
            [labels.get_level_values(level_index) for labels in dim_labels for level_index in range(labels.nlevels)]
        )

    def get_position(self, label: Any) -> int:
        """Return the position of the one row with this `label`.

        Several dimensions take a tuple or a dict, in which those of length one may be omitted.
        """
        label, dim_indices = _convert_numpy_scalars(label), dict.fromkeys(self.dims, 0)
        for dim, dim_label in self._split_label(label).items():
            matches = _find_label(self.get_index(dim), dim_label)
            if len(matches) == 0:
                suggestion = _suggest_label(self.get_index(dim), dim_label)
                raise InputError(f"No row is labelled {label!r}: {dim} has no {dim_label!r}. {suggestion}")
            if len(matches) > 1:
                listed_positions = ", ".join(map(str, matches[:_MAX_LISTED_POSITIONS]))
                if len(matches) > _MAX_LISTED_POSITIONS:
                    listed_positions += ", ..."
                raise InputError(
                    f"{dim_label!r} is repeated in {dim}, at positions {listed_positions}. Choose a row with "
                    "explain_at(position), or pass label= with columns that tell the rows apart."
                )
            dim_indices[dim] = int(matches[0])
        return int(np.ravel_multi_index(tuple(dim_indices.values()), self.shape))

    def _split_label(self, label: Any) -> Mapping[str, Any]:
        required_dims = [dim for dim, size in zip(self.dims, self.shape, strict=True) if size > 1]
        if isinstance(label, Mapping):
            if set(required_dims) <= set(label) <= set(self.dims):
                return label
        elif len(self.dims) == 1:
            return {self.dims[0]: label}
        else:
            parts = list(label) if isinstance(label, tuple | list) else [label]
            for dims in (self.dims, required_dims):
                level_counts = [self.get_index(dim).nlevels for dim in dims]
                if len(parts) == sum(level_counts):
                    return {
                        dim: parts[stop - 1] if level_count == 1 else tuple(parts[stop - level_count : stop])
                        for dim, level_count, stop in zip(dims, level_counts, np.cumsum(level_counts), strict=True)
                    }
        raise InputError(f"A row is labelled by ({', '.join(self.dims)}), not by {label!r}.")


def _convert_numpy_scalars(label: Any) -> Any:
    """Replace NumPy's numbers and strings, whose repr is unreadable in a message, with Python's."""
    if isinstance(label, tuple):
        return tuple(map(_convert_numpy_scalars, label))
    return label.item() if isinstance(label, np.generic) and label.dtype.kind in "biufU" else label


def _coerce_label(index: pd.Index, label: Any) -> Any:
    """Convert `label` to the type of `index`: text to a number or date, and an integer to a date or digit string."""
    if isinstance(index, pd.MultiIndex) and isinstance(label, tuple):
        return (*map(_coerce_label, index.levels, label, strict=False), *label[index.nlevels :])
    if index.dtype.kind == "f" or (index.dtype.kind in "iu" and isinstance(label, str)):
        return index.dtype.type(label)
    if isinstance(index, pd.DatetimeIndex):
        if str(label).isdecimal() and (timestamps := decode_compact_stamps(np.array([float(label)]))) is not None:
            return pd.Timestamp(timestamps[0])
        if isinstance(label, str) and pd.Timestamp(label) in index:
            return pd.Timestamp(label)  # as text, it would select the whole day or hour
    return str(label) if isinstance(label, int) and index.inferred_type == "string" else label


def _find_label(index: pd.Index, label: Any) -> np.ndarray | range:
    """Return the positions of `label` in `index`."""
    with suppress(KeyError, TypeError, ValueError, OverflowError, pd.errors.InvalidIndexError):
        label = _coerce_label(index, label)
        if isinstance(index, pd.MultiIndex) and not index.is_monotonic_increasing:
            sorted_index, sort_order = index.sortlevel()
            return np.sort(sort_order[sorted_index.get_loc(label)], axis=None)
        location = index.get_loc(label)
        if isinstance(location, slice):
            return range(len(index))[location]
        if isinstance(location, Integral):
            return np.array([location])
        return np.flatnonzero(location) if location.dtype == bool else location
    return range(0)


def _suggest_label(index: pd.Index, label: Any) -> str:
    if isinstance(label, str) and index.inferred_type == "string":
        for close_match in get_close_matches(label, index[:_MAX_SEARCHED_LABELS].dropna(), n=1):
            return f"Did you mean {close_match!r}?"
    return f"Its labels run from {index[0]} to {index[-1]}."
