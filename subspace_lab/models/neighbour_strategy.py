"""The three strategies of the neighbour search, and their costs.

The selection depends only on the table's shape, so that no result depends on how its rows are split.
"""

from functools import lru_cache
from typing import Literal

type Strategy = Literal[
    "screened",  # neighbour lists, from the candidates that pass a low-precision filter
    "swept",  # neighbour lists, from all nearby rows at full precision
    "unlisted",  # no lists: distances are recomputed in each pass
]

MAX_CACHED_ENTRIES = 12_000_000  # longer neighbour lists are recomputed in each pass
MIN_SWEEP_K = 64  # a smaller k would save less time than compiling the sweep kernels takes
_MIN_PRODUCT_COLUMNS = 256  # with fewer, selecting among all the products costs more than they save
_MAX_PRODUCT_ROWS = 7000  # one triangle of products takes 200 MB


@lru_cache(maxsize=1024)
def select_strategy(row_count: int, column_count: int, k: int) -> tuple[Strategy, float]:
    """Select the fastest strategy for LOF. Also returns its nanoseconds per row on uniform data, the worst case."""
    k = min(k, row_count)
    candidate_count = min(row_count, 2 * (k + 16) * 1.7 ** min(column_count, 40))  # rows compared with each query
    listing_count = 1 if row_count * k <= MAX_CACHED_ENTRIES else 3
    read_cost = 0.13 if row_count * column_count < 2e6 else 0.3  # per value, from the CPU cache or from memory
    filter_cost = candidate_count * (0.4 + 0.015 * column_count)
    screening_cost = 50 + 4 * column_count + k * (11 + read_cost * column_count) + filter_cost
    costs_by_strategy: dict[Strategy, float] = {"screened": listing_count * screening_cost}
    if k >= MIN_SWEEP_K:
        costs_by_strategy["swept"] = listing_count * (8 * k + candidate_count * (2 + 0.12 * column_count))
        costs_by_strategy["unlisted"] = candidate_count * (1 + 0.45 * column_count)
    return min(costs_by_strategy.items(), key=lambda item: item[1])


def prefers_matrix_product(row_count: int, column_count: int, k: int) -> bool:
    """Return whether a matrix product finds the rows' own neighbourhoods faster than any strategy."""
    is_faster = column_count >= _MIN_PRODUCT_COLUMNS and MIN_SWEEP_K <= k < row_count <= 12 * k
    return is_faster and row_count <= _MAX_PRODUCT_ROWS and row_count * k <= MAX_CACHED_ENTRIES


def estimate_search_cost(row_count: int, column_count: int, k: int) -> float:
    """Estimate the seconds to find every row's neighbours and to sum over them."""
    return 1e-5 + row_count * select_strategy(row_count, column_count, k)[1] * 1e-9
