"""LOF against scikit-learn's, on one core and on all. It takes under a minute, and many with --large."""

import argparse

import numpy as np
from common import measure_best_time, print_records
from sklearn.neighbors import LocalOutlierFactor
from threadpoolctl import threadpool_limits

import subspace_lab as sl
from subspace_lab.execution.executor import Executor

# Rows, attributes, k. scikit-learn needs over 30 bytes a neighbour, which keeps k = N/2 to small tables.
SHAPES = [
    *((row_count, column_count, k) for row_count in (1000, 10_000) for column_count in (2, 3, 5) for k in (5, 10, 100)),
    *((100_000, column_count, k) for column_count, k in ((2, 5), (2, 20), (3, 10), (5, 10))),
    *((1000, column_count, k) for column_count in (10, 20, 100, 300, 1000) for k in (10, 500)),
    *((1000, 2, 500), (1000, 5, 500), (4000, 3, 2000), (4000, 50, 2000)),
    *((10_000, 16, 10), (10_000, 40, 10), (10_000, 100, 100), (5000, 300, 10)),
]
LARGE_SHAPES = [(100_000, 3, 200), (100_000, 10, 10), (100_000, 20, 10), (50_000, 100, 10), (3000, 3000, 10)]
QUICK_SHAPES = [
    *((row_count, column_count, k) for row_count in (1000, 10_000) for column_count in (2, 5) for k in (5, 10, 100)),
    *((100_000, 2, 5), (100_000, 3, 10), (1000, 20, 10), (1000, 100, 10), (1000, 300, 10), (5000, 300, 10)),
    *((1000, 1000, 10), (1000, 1000, 100), (1000, 1000, 500)),
]
GENERATORS = {
    "uniform": lambda rng, shape: rng.random(shape),
    "skewed": lambda rng, shape: rng.lognormal(size=shape),
    "tied": lambda rng, shape: rng.normal(size=shape).round(1),
}


def score_in_parallel(points, k):
    with Executor(client=False) as executor:
        return sl.LOF(k).fit_in_parts(points, executor).scores


def compare_with_sklearn(points, k):
    workload = points.size * k
    if workload < 1e5:
        repeat_count = 15
    elif workload < 2e6:
        repeat_count = 3
    else:
        repeat_count = 1
    with threadpool_limits(1):
        our_seconds, scores = measure_best_time(lambda: sl.LOF(k).fit(points).scores, max(repeat_count, 2))
        peer_seconds, peer_model = measure_best_time(lambda: LocalOutlierFactor(k).fit(points), repeat_count)
    our_parallel_seconds = measure_best_time(lambda: score_in_parallel(points, k), max(repeat_count, 3))[0]
    peer_parallel_seconds = measure_best_time(lambda: LocalOutlierFactor(k, n_jobs=-1).fit(points), repeat_count)[0]
    return {
        "ms": 1000 * our_seconds,
        "scikit-learn ms": 1000 * peer_seconds,
        "ratio, one core": peer_seconds / our_seconds,
        "ratio, all cores": min(peer_seconds, peer_parallel_seconds) / our_parallel_seconds,
        "largest difference": np.abs(scores / -peer_model.negative_outlier_factor_ - 1).max(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.set_defaults(shapes=SHAPES)
    parser.add_argument("--large", action="store_const", dest="shapes", const=LARGE_SHAPES)
    parser.add_argument("--quick", action="store_const", dest="shapes", const=QUICK_SHAPES)
    parser.add_argument("--kind", choices=GENERATORS, default="uniform", help="on tied data the definitions differ")
    options = parser.parse_args()
    generate_points = GENERATORS[options.kind]
    print_records(
        [
            {"rows": row_count, "attributes": column_count, "k": k}
            | compare_with_sklearn(generate_points(np.random.default_rng(0), (row_count, column_count)), k)
            for row_count, column_count, k in options.shapes
        ]
    )
