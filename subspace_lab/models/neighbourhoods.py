"""The common part of LOF and DB: sums over each row's neighbourhood, in bounded memory and in parallel tasks."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain, starmap
from typing import ClassVar

import numpy as np

from ..execution.executor import Executor, split_into_batches
from ..execution.local_threads import map_in_threads
from ..execution.slices import split_evenly
from ..kernels.neighbours.neighbour_lists import allocate_lists, sum_over_lists
from ..kernels.neighbours.subspace_batches import score_subspaces
from .base import Fitted, NeighbourModel
from .neighbour_strategy import MAX_CACHED_ENTRIES, MIN_SWEEP_K, estimate_search_cost, prefers_matrix_product
from .neighbours import MAX_BATCH_ENTRIES, NeighbourBatch, Neighbours, Queries, convert_to_kernel_array
from .product_search import find_neighbourhoods_by_product

type SumFunction = Callable[[np.ndarray, float], np.ndarray]  # has the signature of `NeighbourhoodSet.compute_sums`

_MIN_PARALLEL_ENTRIES = 400_000  # summing fewer takes less time than starting threads
_MIN_PARALLEL_SECONDS = 0.0025  # a fit with a lower estimated cost runs on the calling thread


class NeighbourhoodSet:
    """The neighbourhood of each location of an index."""

    def __init__(self, index: Neighbours, k: int, executor: Executor | None) -> None:
        self.index, self.k, self._executor = index, k, executor
        location_count, column_count = index.tree.points.shape
        self._shared_index, self._location_slices = index, [slice(0, location_count)]
        uses_product = prefers_matrix_product(location_count, column_count, k)
        batches = find_neighbourhoods_by_product(index.tree, k, executor) if uses_product else None
        self._batches_by_task = [batches] if batches else self._search_tree()
        self.extents = np.concatenate([batch.extents for batch in chain(*self._batches_by_task)])

    def _search_tree(self) -> list[list[NeighbourBatch]]:
        location_count, column_count = self.index.tree.points.shape
        if self._executor:
            self._shared_index = self._executor.broadcast(copy, self.index)
            search_seconds = estimate_search_cost(location_count, column_count, self.k)
            self._location_slices = _split_locations(location_count, search_seconds)
        can_cache_lists = location_count * min(self.k, location_count) <= MAX_CACHED_ENTRIES
        max_entries_per_location = MAX_CACHED_ENTRIES / location_count if can_cache_lists else 0
        return list(self._run_tasks(_find_neighbourhoods, [(max_entries_per_location,)] * len(self._location_slices)))

    def compute_sums(self, values: np.ndarray, distance_weight: float) -> np.ndarray:
        """For each location, sum max(value, distance_weight * distance) over its neighbours."""
        all_lists = [batch.lists for batch in chain(*self._batches_by_task)]
        if all(all_lists):
            is_parallel = self._executor and len(values) * self.k >= _MIN_PARALLEL_ENTRIES
            map_lists = map_in_threads if is_parallel else map
            return np.concatenate([*map_lists(lambda lists: sum_over_lists(lists, values, distance_weight), all_lists)])
        task_arguments = [(batches, values, distance_weight) for batches in self._batches_by_task]
        return np.concatenate(list(self._run_tasks(_compute_location_sums, task_arguments)))

    def _run_tasks(self, function: Callable, task_arguments: list[tuple]) -> Iterator:
        tasks = [
            (location_slice, self.k, *arguments)
            for location_slice, arguments in zip(self._location_slices, task_arguments, strict=True)
        ]
        if self._executor is None:
            return starmap(partial(function, self.index), tasks)
        task_sizes = [location_slice.stop - location_slice.start for location_slice in self._location_slices]
        remote_tasks = [(self._shared_index, *task) for task in tasks]
        return self._executor.stream("comparing neighbours", function, remote_tasks, task_sizes)


def _split_locations(location_count: int, total_seconds: float) -> list[slice]:
    """Each task quantizes the leaves that it visits, which for a wide table costs as much as a hundred queries."""
    max_task_count = 2 * max(location_count // 2000, 1)
    task_count = len(split_into_batches(location_count, total_seconds / location_count))
    even_task_count = task_count + task_count % 2  # of a few tasks, an odd one would leave a core idle
    return split_evenly(location_count, min(even_task_count, max_task_count, location_count))


def _find_neighbourhoods(
    index: Neighbours, location_slice: slice, k: int, max_entries_per_location: float
) -> list[NeighbourBatch]:
    """Find the neighbourhoods of some locations, and discard lists that exceed `max_entries_per_location`."""
    batches = []
    for batch in index.iterate_batches(index.get_location_queries(location_slice), k):
        keeps_lists = batch.lists and batch.lists.starts[-1] <= max_entries_per_location * len(batch.extents)
        batches.append(batch if keeps_lists else replace(batch, lists=None))
    return batches


def _compute_location_sums(
    index: Neighbours,
    location_slice: slice,
    k: int,
    batches: list[NeighbourBatch],
    values: np.ndarray,
    distance_weight: float,
) -> np.ndarray:
    query_batches = _pair_with_queries(index.get_location_queries(location_slice), batches)
    return np.concatenate(
        [index.compute_sums(queries, batch, k, values, distance_weight) for queries, batch in query_batches]
    )


def _pair_with_queries(queries: Queries, batches: Iterable[NeighbourBatch]) -> Iterator[tuple[Queries, NeighbourBatch]]:
    batch_start = 0
    for batch in batches:
        batch_stop = batch_start + len(batch.extents)
        yield queries[batch_start:batch_stop], batch
        batch_start = batch_stop


def score_new_rows(
    index: Neighbours, k: int, points: np.ndarray, compute_scores: Callable[[np.ndarray, SumFunction], np.ndarray]
) -> np.ndarray:
    """Score rows that are not in `index`, by a function of their extents and their neighbourhood sums."""
    queries, inverse_order = index.create_queries(points)
    score_batches = [
        compute_scores(batch.extents, partial(index.compute_sums, batch_queries, batch, k))
        for batch_queries, batch in _pair_with_queries(queries, index.iterate_batches(queries, k))
    ]
    return np.concatenate([np.empty(0), *score_batches])[inverse_order]


@dataclass(frozen=True)
class NeighbourhoodModel(NeighbourModel):
    """A model that needs only sums over neighbourhoods, and therefore accepts any k."""

    local: ClassVar[bool]  # whether the `score_subspaces` kernel computes LOF, as opposed to DB

    @abstractmethod
    def fit_to(self, neighbourhoods: NeighbourhoodSet) -> Fitted:
        """Fit the model to precomputed neighbourhoods.

        Parameters
        ----------
        neighbourhoods : NeighbourhoodSet
            The k nearest neighbours of each distinct reference row.

        Returns
        -------
        Fitted
            As for `fit`.
        """

    def fit(self, points: np.ndarray, seed: int = 0) -> Fitted:
        return self.fit_to(NeighbourhoodSet(Neighbours(points), self.adjust_to_row_count(len(points)).k, None))

    def fit_in_parts(self, points: np.ndarray, executor: Executor, seed: int = 0) -> Fitted:
        parallel_executor = executor if self.estimate_cost(*points.shape) > _MIN_PARALLEL_SECONDS else None
        return self.fit_to(
            NeighbourhoodSet(Neighbours(points), self.adjust_to_row_count(len(points)).k, parallel_executor)
        )

    def score_subspaces(self, table: np.ndarray, subspaces: Sequence[Sequence[int]], seed: int = 0) -> np.ndarray:
        row_count, k = len(table), self.adjust_to_row_count(len(table)).k
        if row_count * k > MAX_BATCH_ENTRIES or k >= MIN_SWEEP_K:  # the kernel has only the screened strategy
            return super().score_subspaces(table, subspaces, seed)
        subspace_offsets = np.fromiter(accumulate(map(len, subspaces), initial=0), np.int64)
        column_indices = np.fromiter(chain.from_iterable(subspaces), np.int64)
        lists = allocate_lists(row_count, row_count, k, MAX_BATCH_ENTRIES)
        scores = score_subspaces(convert_to_kernel_array(table), column_indices, subspace_offsets, k, self.local, lists)
        # The kernel returns NaN for a subspace whose ties overflow its neighbour lists.
        for subspace_index in np.flatnonzero(np.isnan(scores[:, 0])).tolist():
            scores[subspace_index] = self.fit(table[:, subspaces[subspace_index]]).scores
        return scores

    def estimate_cost(self, row_count: int, column_count: int) -> float:
        return estimate_search_cost(row_count, column_count, self.k)
