"""Extracts the subgraph that produces a range of rows of a Dask array, and evaluates it on one thread."""

import sys
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from dask.array.optimization import optimize
from dask.core import flatten
from dask.local import get_sync
from dask.sizeof import sizeof
from dask.task_spec import DataNode

from .._workarounds.dask_graphs import convert_to_graph_nodes, has_shuffle
from ..errors import InputError
from .tasks import Call, fetch_persisted_chunk, raise_if_cancelled

_MIN_SHARED_BYTES = 2**16  # larger data in the graph is sent once if several blocks need it
# A value that derives from this many chunks, and that this many blocks span, is computed once: a mean over time, say.
_MIN_SHARED_SOURCE_COUNT = 8
_MIN_SHARED_BLOCK_SPAN = 4


class _ChunkSlice(NamedTuple):
    key: Hashable
    declared_row_count: int
    rows: slice


@dataclass(frozen=True)
class RowRead:
    """A subgraph, and the rows to take from each of its output chunks."""

    nodes: dict[Hashable, Any]
    chunk_slices: list[_ChunkSlice]

    def execute(self, dependency_values: dict[Hashable, Any]) -> np.ndarray:
        chunk_keys = [chunk_slice.key for chunk_slice in self.chunk_slices]
        # Without the other blocks, Dask can fuse a slice of a tall chunk into the read from its file.
        optimized_graph = optimize(self.nodes | _create_data_nodes(dependency_values.items()), chunk_keys)
        row_blocks = []
        for chunk, chunk_slice in zip(_evaluate_graph(optimized_graph, chunk_keys), self.chunk_slices, strict=True):
            if len(chunk) != chunk_slice.declared_row_count:
                raise InputError(
                    f"A chunk of the Dask array has {len(chunk):,} rows, but its .chunks declares "
                    f"{chunk_slice.declared_row_count:,}; pass array.persist().compute_chunk_sizes()."
                )
            row_blocks.append(np.ma.filled(chunk[chunk_slice.rows], np.nan))
        return row_blocks[0] if len(row_blocks) == 1 else np.concatenate(row_blocks)


def _compute_key(nodes: dict[Hashable, Any], key: Hashable, dependency_keys: list[Hashable], *values: Any) -> Any:
    return _evaluate_graph(nodes | _create_data_nodes(zip(dependency_keys, values, strict=True)), [key])[0]


def _create_data_nodes(items: Iterable[tuple[Any, Any]]) -> dict[Hashable, Any]:
    return {key: DataNode(key, value) for key, value in items}


def _evaluate_graph(graph: Any, keys: list[Any]) -> Any:
    # An explicit cache and callbacks exclude the user's global ones, such as a progress bar, from the tasks.
    pretask_callback = (None, None, lambda *_: raise_if_cancelled(), None, None)
    return get_sync(graph, keys, cache={}, callbacks=[pretask_callback])


class ArrayGraph:
    """An array's graph. Planning a read takes time that depends only on the number of rows read."""

    def __init__(self, array: Any, shared_calls: dict[Hashable, Call]) -> None:
        """Values that several blocks need are added to `shared_calls`, which all arrays of a run have in common."""
        array = array.rechunk(dict.fromkeys(range(1, array.ndim), -1), method="tasks")
        self._chunk_keys = list(flatten(array.__dask_keys__()))
        self._chunk_offsets = np.cumsum([0, *array.chunks[0]])
        self._nodes = convert_to_graph_nodes(array.__dask_optimize__(array.dask, self._chunk_keys))
        # A shuffle's tasks run only all together, and may order the rows differently in each pass over the data.
        if has_shuffle(self._nodes):
            raise InputError(
                "The data comes from a Dask shuffle (sort_values, set_index, merge, or rechunking by the p2p method), "
                "which cannot be read block by block; call .persist() on it first, or save it and pass the files."
            )
        self._shared_calls = shared_calls
        if "distributed" in sys.modules:
            for future in sys.modules["distributed"].futures_of(array):
                shared_calls[future.key] = Call(fetch_persisted_chunk, (future,))
        for key in self._select_shared_keys():
            if key not in shared_calls:
                dependencies: dict[Hashable, Call] = {}
                subgraph = self._extract_subgraph([key], dependencies)
                shared_calls[key] = Call(_compute_key, (subgraph, key, list(dependencies), *dependencies.values()))

    def plan_read(self, rows: slice, dependencies: dict[Hashable, Call]) -> RowRead:
        """Plan the read of `rows`, and add the shared values that it needs to `dependencies`."""
        first_chunk_index = np.searchsorted(self._chunk_offsets, rows.start, side="right") - 1
        chunk_slices = []
        for chunk_index in range(first_chunk_index, np.searchsorted(self._chunk_offsets, rows.stop)):
            chunk_start, chunk_stop = self._chunk_offsets[chunk_index : chunk_index + 2].tolist()
            local_rows = slice(max(rows.start - chunk_start, 0), rows.stop - chunk_start)
            chunk_slices.append(_ChunkSlice(self._chunk_keys[chunk_index], chunk_stop - chunk_start, local_rows))
        subgraph = self._extract_subgraph([chunk_slice.key for chunk_slice in chunk_slices], dependencies)
        return RowRead(subgraph, chunk_slices)

    def _extract_subgraph(self, keys: Iterable[Hashable], dependencies: dict[Hashable, Call]) -> dict[Hashable, Any]:
        subgraph, pending_keys = {}, list(keys)
        while pending_keys:
            key = pending_keys.pop()
            if key in self._shared_calls:
                dependencies[key] = self._shared_calls[key]
            elif key not in subgraph:
                subgraph[key] = self._nodes[key]
                pending_keys += subgraph[key].dependencies
        return subgraph

    def _count_sources(self) -> dict[Hashable, int]:
        """Count the leaves that each key derives from, up to `_MIN_SHARED_SOURCE_COUNT`, in topological order."""
        source_counts: dict[Hashable, int] = {}
        pending_keys = list(self._chunk_keys)
        while pending_keys:
            input_keys = self._nodes[pending_keys[-1]].dependencies if pending_keys[-1] in self._nodes else ()
            if unvisited_keys := [key for key in input_keys if key not in source_counts]:
                pending_keys += unvisited_keys
            else:
                source_count = sum(source_counts[key] for key in input_keys) or 1
                source_counts[pending_keys.pop()] = min(source_count, _MIN_SHARED_SOURCE_COUNT)
        return source_counts

    def _select_shared_keys(self) -> list[Hashable]:
        """Select the values that every block would otherwise recompute or receive again, in topological order."""
        source_counts = self._count_sources()
        # The first and the last block that depend on each key.
        block_spans = {key: (chunk_index, chunk_index) for chunk_index, key in enumerate(self._chunk_keys)}
        shared_keys = []
        for key in reversed(source_counts):
            if key not in block_spans or key not in self._nodes:
                continue
            node = self._nodes[key]
            first_block, last_block = block_spans[key]
            block_count = last_block - first_block + 1
            is_large_data = isinstance(node, DataNode) and block_count > 1 and sizeof(node.value) > _MIN_SHARED_BYTES
            is_reduction = source_counts[key] == _MIN_SHARED_SOURCE_COUNT and block_count >= _MIN_SHARED_BLOCK_SPAN
            if is_large_data or is_reduction:
                shared_keys.append(key)
                continue
            for input_key in node.dependencies:
                input_first, input_last = block_spans.get(input_key, (first_block, last_block))
                block_spans[input_key] = min(input_first, first_block), max(input_last, last_block)
        return shared_keys[::-1]
