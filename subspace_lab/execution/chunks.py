"""Converts a task's rows of a Dask array into a read that its worker performs by itself.

Each task carries only the subgraph that produces its own rows. The scheduler therefore sees one task per block,
no chunk is transferred between workers, and a worker holds one block per thread.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from .tasks import Call
lazy from .graphs import ArrayGraph, RowRead  # in-memory data needs none of Dask's graph modules


@dataclass(frozen=True)
class LazyRows:
    """`array[rows]` as a task's argument. Slicing the array itself would take time for each of its chunks."""

    array: Any
    rows: slice


class ChunkReader:
    """Creates one run's calls."""

    def __init__(self) -> None:
        self._graphs_by_name: dict[str, ArrayGraph] = {}
        self._shared_calls: dict[Hashable, Call] = {}

    def create_call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Call:
        """Create a call of `function` that receives Dask arrays and `LazyRows` as NumPy arrays."""
        reads_by_position: dict[int, RowRead] = {}
        dependencies: dict[Hashable, Call] = {}
        eager_arguments = list(arguments)
        for position, argument in enumerate(arguments):
            if hasattr(type(argument), "__dask_layers__"):
                argument = LazyRows(argument, slice(0, len(argument)))
            if isinstance(argument, LazyRows):
                reads_by_position[position] = self._get_graph(argument.array).plan_read(argument.rows, dependencies)
                eager_arguments[position] = None
        if not reads_by_position:
            return Call(function, arguments)
        return Call(
            _read_and_call, (function, reads_by_position, list(dependencies), *dependencies.values(), *eager_arguments)
        )

    def _get_graph(self, array: Any) -> ArrayGraph:
        if array.name not in self._graphs_by_name:
            self._graphs_by_name[array.name] = ArrayGraph(array, self._shared_calls)
        return self._graphs_by_name[array.name]


def _read_and_call(
    function: Callable[..., Any], reads_by_position: dict[int, RowRead], dependency_keys: list[Hashable], *values: Any
) -> Any:
    """`values` holds the values of `dependency_keys`, followed by the arguments of `function`."""
    dependency_values = dict(zip(dependency_keys, values, strict=False))
    arguments = list(values[len(dependency_keys) :])
    for position, row_read in reads_by_position.items():
        arguments[position] = row_read.execute(dependency_values)
    return function(*arguments)
