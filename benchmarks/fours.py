"""4S against dcor on all pairs, and its growth with rows and attributes.

python benchmarks/fours.py [headline] [rows] [attributes]
"""

import resource
import sys
import time

import dask.array as da
import numpy as np
from common import measure_best_time, print_records

import subspace_lab as sl

GROUP_SIZE = 20
CHUNK_ROWS = 10_000


def generate_chunk(row_count, column_count, seed):
    """Half of the columns form groups that depend on a common factor, with varying strength; the rest are noise."""
    rng = np.random.default_rng(seed)
    values = rng.standard_normal((row_count, column_count))
    link_functions = (
        lambda factor_values: factor_values,
        np.abs,
        lambda factor_values: np.sin(2 * factor_values),
        np.tanh,
    )
    strengths = np.random.default_rng(0).uniform(0.1, 1.5, column_count)
    for group_start in range(0, column_count // 2, GROUP_SIZE):
        common_factor = rng.standard_normal(row_count)
        for column_index in range(group_start, group_start + GROUP_SIZE):
            link_function = link_functions[column_index % len(link_functions)]
            values[:, column_index] += strengths[column_index] * link_function(common_factor)
    return values


def generate_table(row_count, column_count):
    """Return a Dask array whose chunks are generated when they are read."""
    chunks = da.empty((row_count, column_count), chunks=(CHUNK_ROWS, -1))
    return chunks.map_blocks(lambda block, block_id: generate_chunk(*block.shape, block_id[0]), meta=np.empty((0, 0)))


def time_detection(data, method, **options):
    """Return the result, the total seconds, and the seconds until the search ended."""
    search_seconds = []

    def record_search_end(progress):
        if progress.best and not search_seconds:
            search_seconds.append(progress.elapsed)

    total_seconds, result = measure_best_time(
        lambda: sl.detect(data, method, progress=record_search_end, **options), repeat_count=1
    )
    return result, total_seconds, search_seconds[0]


def get_edges(result):
    return set(map(tuple, result.details["edges"].tolist()))


def benchmark_against_dcor(row_count=50_000, column_count=1000, edge_count=2000):
    data = generate_table(row_count, column_count)
    runs = {
        "all rows": time_detection(data, sl.FourS(edges=edge_count), search_rows=row_count),
        "default sample": time_detection(data, sl.FourS(edges=edge_count)),
    }
    peak_gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20

    # The exact best pairs. Those within a group are all computed; a sample shows that no others come near.
    values = data.compute()
    weights = np.zeros((column_count, column_count))
    for start in range(0, column_count // 2, GROUP_SIZE):
        group_slice = slice(start, start + GROUP_SIZE)
        weights[group_slice, group_slice] = sl.corr(values[:, group_slice], normalised=True, ranks=True)
    top_indices = np.argsort(-np.triu(weights, 1), axis=None)[:edge_count]
    best_pairs = set(zip(*np.unravel_index(top_indices, weights.shape), strict=True))
    max_unrelated_weight = np.triu(sl.corr(values[:, ::GROUP_SIZE], normalised=True, ranks=True), 1).max()
    print(
        f"weakest of the best {edge_count:,} pairs: {weights.flat[top_indices[-1]]:.2g}; "
        f"strongest unrelated: {max_unrelated_weight:.2g}"
    )

    import dcor

    columns = values[:, :11].T.copy()
    seconds_by_algorithm = {}
    for algorithm in ("avl", "mergesort"):
        dcor.distance_covariance_sqr(columns[0], columns[1], method=algorithm)
        start = time.perf_counter()
        for other_column in columns[1:]:
            dcor.distance_covariance_sqr(columns[0], other_column, method=algorithm)
        seconds_by_algorithm[algorithm] = (time.perf_counter() - start) / 10
    peer_seconds = min(seconds_by_algorithm.values()) * column_count * (column_count - 1) / 2
    our_seconds = measure_best_time(lambda: sl.corr(values[:, :30]), repeat_count=1)[0] / (30 * 31 / 2)
    print(f"one exact pair: dcor {1e3 * min(seconds_by_algorithm.values()):.1f} ms, sl.corr {1e3 * our_seconds:.2f} ms")
    print(
        f"{row_count:,} x {column_count:,}; dcor on all pairs, extrapolated: {peer_seconds:,.0f} s; "
        f"peak memory {peak_gigabytes:.1f} GB"
    )
    print_records(
        [
            {
                "search on": name,
                "s to the graph": search_seconds,
                "s with scoring": total_seconds,
                "times dcor": round(peer_seconds / total_seconds),
                "best pairs kept": len(get_edges(result) & best_pairs) / edge_count,
            }
            for name, (result, total_seconds, search_seconds) in runs.items()
        ]
    )
    print("targets: 100 times dcor, 0.95 of the best pairs, 4 GB")


def benchmark_scaling(shapes):
    records = []
    for shape in shapes:
        _, total_seconds, search_seconds = time_detection(
            generate_table(*shape).compute(), sl.FourS(), search_rows=shape[0]
        )
        records.append(
            {"rows": shape[0], "attributes": shape[1], "s to the graph": search_seconds, "s in all": total_seconds}
        )
    print_records(records)


PARTS = {
    "headline": benchmark_against_dcor,
    "rows": lambda: benchmark_scaling((row_count, 200) for row_count in (25_000, 50_000, 100_000, 200_000)),
    "attributes": lambda: benchmark_scaling((5000, column_count) for column_count in (500, 1000, 2000, 5000)),
}

if __name__ == "__main__":
    sl.detect(generate_table(500, 40), "fours", search_rows=100, reference_rows=100)  # compiles
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
