"""Flattens xarray variables into rows. Chunked variables, and large ones still on disk, stay lazy."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import product
from math import ceil, prod
from typing import Any

import numpy as np
import xarray as xr

from ..._workarounds.xarray_memory import is_in_memory
from ...data import blocks
from ...data.table import is_lazy
from ...errors import InputError
from ...formatting import format_name_list
from ..groups import Grouping, factorize_groups
from .validity import read_validity

_MAX_READS_WITHOUT_NOTE = 16
_MAX_BYTES_READ = 2e12


@dataclass(frozen=True)
class Flattener:
    """Flattens variables into rows, all with the same chunks."""

    sizes: dict[Hashable, int]
    chunks: dict[Hashable, tuple[int, ...]] | None  # None for a table in memory
    dtype: np.dtype
    notes: tuple[str, ...] = ()

    @classmethod
    def plan(
        cls, dataset: xr.Dataset, variables: list[xr.Variable], sample_dims: tuple[Hashable, ...], column_count: int
    ) -> Flattener:
        dim_sizes = {dim: dataset.sizes[dim] for dim in sample_dims}
        dtype = np.result_type(np.float32, *{variable.dtype for variable in variables})
        chunked_variables = [variable for variable in variables if variable.chunks]
        unloaded_variables = [variable for variable in variables if not is_in_memory(variable)]
        if not chunked_variables and sum(variable.nbytes for variable in unloaded_variables) <= blocks.SMALL_BYTES:
            return cls(dim_sizes, None, dtype)

        largest_variable = max(chunked_variables or unloaded_variables, key=lambda variable: variable.size)
        existing_chunks = [
            largest_variable.chunksizes.get(dim) or _get_stored_chunks(largest_variable, dim, size)
            for dim, size in dim_sizes.items()
        ]
        row_bytes = column_count * dtype.itemsize
        row_chunks = blocks.compute_row_chunks(
            list(dim_sizes.values()), row_bytes, existing_chunks, merge=not chunked_variables
        )
        planned_chunks = dict(zip(sample_dims, row_chunks, strict=True))
        notes = _check_repeated_reads(largest_variable, planned_chunks, prod(dim_sizes.values()) * row_bytes)
        return cls(dim_sizes, planned_chunks, dtype, notes)

    def build_matrix(self, variables: dict[Hashable, xr.Variable]) -> tuple[Any, list[Hashable]]:
        """Return rows by attributes with NaN for invalid values, and the names of the variables to report as masked."""
        column_blocks = []
        masked_names = []
        for name, variable in variables.items():
            validity = read_validity(variable)
            raw_values = self._flatten(variable)
            valid_values = validity.mask_invalid(raw_values)
            if valid_values is not raw_values and (validity.has_range or not is_lazy(raw_values)):
                masked_names.append(name)
            column_blocks.append(valid_values.astype(self.dtype, copy=False))
        if len(column_blocks) == 1:
            return column_blocks[0], masked_names
        matrix: Any = np.concatenate(column_blocks, axis=1)
        return matrix.rechunk({1: -1}, method="tasks") if is_lazy(matrix) else matrix, masked_names

    def build_column(self, array: xr.DataArray) -> Any:
        self.validate_dims(array)
        return read_validity(array.variable).mask_invalid(self._flatten(array.variable)[:, 0])

    def build_grouping(self, key_array: xr.DataArray, date_part: str) -> Grouping:
        self.validate_dims(key_array)
        stays_lazy = self.chunks is not None and not is_in_memory(key_array.variable) and key_array.dtype.kind in "biuf"
        key_values = self._chunk(key_array.variable).data if stays_lazy else key_array.to_numpy()
        grouping = factorize_groups(key_values, key_array.name, date_part)
        return Grouping(self._flatten(xr.Variable(key_array.dims, grouping.codes))[:, 0], grouping.names)

    def validate_dims(self, array: xr.DataArray) -> None:
        """Refuse an array that has several values for one row."""
        if extra_dims := [dim for dim in array.dims if dim not in self.sizes]:
            raise InputError(
                f"{array.name!r} varies along {format_name_list(extra_dims)}, within a row. Add that to sample_dims=."
            )

    def _chunk(self, variable: xr.Variable) -> xr.Variable:
        assert self.chunks is not None
        target_chunks = {dim: self.chunks.get(dim, -1) for dim in variable.dims}
        if variable.chunks:
            # Under a cluster, Dask would choose a method whose chunks cannot be read one by one.
            return xr.Variable(variable.dims, variable.data.rechunk(tuple(target_chunks.values()), method="tasks"))
        # Through a Dataset, since xarray then names the chunks by their file instead of reading them.
        return xr.Dataset({"values": variable.to_base_variable()}).chunk(target_chunks).variables["values"]

    def _flatten(self, variable: xr.Variable) -> Any:
        extra_sizes = {dim: size for dim, size in variable.sizes.items() if dim not in self.sizes}
        if self.chunks is not None:
            variable = self._chunk(variable)
        data = variable.set_dims(self.sizes | extra_sizes).data
        flat_shape = (prod(self.sizes.values()), prod(extra_sizes.values()))
        if self.chunks is None:
            return np.asarray(data).reshape(flat_shape)
        data = data.rechunk((*self.chunks.values(), *extra_sizes.values()), method="tasks")
        block_row_counts = tuple(map(prod, product(*self.chunks.values())))
        return data.reshape(flat_shape).rechunk((block_row_counts, -1), method="tasks")


def _check_repeated_reads(
    variable: xr.Variable, planned_chunks: dict[Hashable, tuple[int, ...]], table_bytes: int
) -> tuple[str, ...]:
    """Return a note, or refuse, if stored chunks are decompressed many times: once for each block that they touch."""
    stored_chunks = variable.encoding.get("preferred_chunks", {})
    read_count = 1
    for dim, chunk_sizes in planned_chunks.items():
        if dim in stored_chunks:
            stored_size = min(int(np.max(stored_chunks[dim])), sum(chunk_sizes))
            read_count *= ceil(stored_size / max(chunk_sizes))
    if read_count <= _MAX_READS_WITHOUT_NOTE:
        return ()
    advised_chunks = ", ".join(f"{dim}={max(chunk_sizes):,}" for dim, chunk_sizes in planned_chunks.items())
    message = (
        f"The stored chunks run across the rows, so each is read {read_count:,} times a pass. Store the data in chunks "
        f"of about {advised_chunks}, or put the finely chunked dimension first in sample_dims=."
    )
    if read_count * table_bytes > _MAX_BYTES_READ:
        raise InputError(message)
    return (message,)


def _get_stored_chunks(variable: xr.Variable, dim: Hashable, dim_size: int) -> tuple[int, ...]:
    chunk_size = variable.encoding.get("preferred_chunks", {}).get(dim, dim_size)
    if not isinstance(chunk_size, int):
        return tuple(chunk_size)
    full_chunk_count, remainder = divmod(dim_size, chunk_size)
    return (chunk_size,) * full_chunk_count + (remainder,)
