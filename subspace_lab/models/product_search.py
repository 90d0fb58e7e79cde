"""The neighbourhoods of a wide table's own rows, from one symmetric matrix product that is computed in tiles."""

import math
from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np

from ..execution.blas import limit_blas_threads
from ..execution.executor import Executor
from ..execution.slices import create_subsample_slice, split_evenly
from ..execution.tasks import raise_if_cancelled
from ..kernels.neighbours.inner_products import list_neighbours_from_products
from ..kernels.neighbours.kdtree import KDTree
from ..kernels.neighbours.neighbour_lists import allocate_lists
from .neighbour_strategy import MAX_CACHED_ENTRIES
from .neighbours import NeighbourBatch

_MAX_TILE_ROWS = 768
_CENTRE_SAMPLE_SIZE = 15


def find_neighbourhoods_by_product(tree: KDTree, k: int, executor: Executor | None) -> list[NeighbourBatch] | None:
    """Return the neighbourhoods of the tree's points, or None if ties make their lists too long."""
    point_count = len(tree.points)
    centre = np.median(tree.points[create_subsample_slice(point_count, _CENTRE_SAMPLE_SIZE)], axis=0)
    row_slices = split_evenly(point_count, 2 * math.ceil(point_count / (2 * _MAX_TILE_ROWS)))
    block_indices = range(len(row_slices))
    shared_tree = executor.broadcast(KDTree, *tree) if executor else tree
    centring_tasks = [(shared_tree, row_slice, centre) for row_slice in row_slices]
    blocks = [executor.broadcast(_centre_rows, *task) if executor else _centre_rows(*task) for task in centring_tasks]

    # Diagonal tiles cost half as much as the others, so they run last.
    tile_keys = sorted(combinations_with_replacement(block_indices, 2), key=lambda key: key[0] == key[1])
    product_tasks = [(blocks[first], blocks[second]) for first, second in tile_keys]
    tiles = dict(zip(tile_keys, _run_tasks(executor, "multiplying rows", _multiply_blocks, product_tasks), strict=True))
    squared_norms = np.concatenate([tiles[index, index].diagonal() for index in block_indices])
    tiles |= {(second, first): tile.T for (first, second), tile in tiles.items() if first != second}
    search_tasks = [
        (shared_tree, squared_norms, row_slice.start, k, *(tiles[index, other] for other in block_indices))
        for index, row_slice in enumerate(row_slices)
    ]
    batches = _run_tasks(executor, "comparing neighbours", _search_tiles, search_tasks)
    return batches if sum(len(batch.extents) for batch in batches) == point_count else None


def _run_tasks[T](executor: Executor | None, stage: str, function: Callable[..., T], tasks: list[tuple]) -> list[T]:
    if executor:
        return list(executor.stream(stage, function, tasks))
    with limit_blas_threads():  # as in tasks, because the number of threads can change a product's rounding
        return [function(*task) for task in tasks]


def _centre_rows(tree: KDTree, row_slice: slice, centre: np.ndarray) -> np.ndarray:
    return tree.points[row_slice] - centre


def _multiply_blocks(first_block: np.ndarray, second_block: np.ndarray) -> np.ndarray:
    raise_if_cancelled()
    return first_block @ second_block.T  # NumPy computes only one triangle if both are the same array


def _search_tiles(
    tree: KDTree, squared_norms: np.ndarray, first_query: int, k: int, *tiles: np.ndarray
) -> NeighbourBatch:
    raise_if_cancelled()
    products = np.concatenate(tiles, axis=1, out=np.empty((len(tiles[0]), len(squared_norms))))
    max_entries = MAX_CACHED_ENTRIES * len(products) // len(squared_norms)
    lists = allocate_lists(*products.shape, k, max_entries)
    return NeighbourBatch(*list_neighbours_from_products(tree, products, squared_norms, first_query, k, lists))
