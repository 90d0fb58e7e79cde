"""Auto against IsolationForest and the distance to the 50th neighbour, all on every core.

`python benchmarks/auto_speed.py [ROWSxCOLUMNS ...]`
"""

import resource
import sys
from functools import partial

import numpy as np
from common import measure_best_time, print_records
from joblib import parallel_config
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

import subspace_lab as sl

DEFAULT_SHAPES = "200x10", "1000x100", "10000x50", "5000x300", "20000x120", "10000x1000", "300000x20", "1000000x50"
MAX_NEIGHBOUR_ROW_COUNT = 50_000  # their time is quadratic


def generate_planted(row_count, column_count):
    frame = sl.planted(row_count, column_count, outliers=3 if row_count < 5000 else 10)
    outlier_mask = frame.pop("outlier")
    return np.ascontiguousarray(frame), outlier_mask


def generate_factor_model(row_count, column_count):
    """Every column depends on every other, which maximizes the number of regressions and subspaces."""
    rng = np.random.default_rng(0)
    values = rng.normal(0, 0.5, (row_count, column_count))
    values += rng.normal(size=(row_count, 5)) @ rng.normal(size=(5, column_count))
    return values, None


def score_with_isolation_forest(values):
    # Scoring ignores the estimator's own n_jobs, and threads slow it down on a small table.
    with parallel_config("threading", n_jobs=-1 if len(values) > 20_000 else 1):
        return -IsolationForest(random_state=0).fit(values).score_samples(values)


def score_with_neighbours(values):
    return NearestNeighbors(n_neighbors=50, n_jobs=-1).fit(values).kneighbors()[0][:, -1]


def compare_with_peers(values, outlier_mask):
    detectors = {
        "Auto": lambda values: sl.detect(values, progress=False).row_scores,
        "forest": score_with_isolation_forest,
    }
    if len(values) <= MAX_NEIGHBOUR_ROW_COUNT:
        detectors["neighbours"] = score_with_neighbours
    record = {}
    for name, compute_scores in detectors.items():
        seconds, scores = measure_best_time(partial(compute_scores, values), 2 if values.size > 2e6 else 5)
        record |= {"Auto s": seconds} if name == "Auto" else {f"{name} ratio": seconds / record["Auto s"]}
        record[f"{name} AUC"] = np.nan if outlier_mask is None else roc_auc_score(outlier_mask, scores)
    return record | {"peak GB so far": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20}


def main():
    sl.detect(sl.planted(), progress=False)  # compiles
    records = []
    for shape_text in sys.argv[1:] or DEFAULT_SHAPES:
        for data_name, generate_data in (("planted", generate_planted), ("dense", generate_factor_model)):
            data = generate_data(*map(int, shape_text.split("x")))
            records.append({"data": data_name, "shape": shape_text} | compare_with_peers(*data))
    print_records(records)


if __name__ == "__main__":
    main()
