"""Outliers found in 100 reviews, five at a time: the plain ranking, `mark_rows`, and coniferest's PineForest.

Usage: python benchmarks/review.py [--no-peer] [quality] [speed]
"""

import argparse
import time
import warnings
from importlib.util import find_spec

import numpy as np
import pandas as pd
from common import DATA_DIRECTORY, load_labelled_sets, print_records

import subspace_lab as sl

REVIEW_COUNT = 100
BATCH_SIZE = 5
# The defaults were chosen on these sets, and the others were held out.
DEVELOPMENT_SETS = {"aloi", "cover", "landsat", "smtp", "stamps", "waveform", "yeast"}


def load_adbench_sets():
    yield from load_labelled_sets("adbench")
    for data_path in sorted((DATA_DIRECTORY / "adbench_extra").glob("*.parquet")):
        frame = pd.read_parquet(data_path)
        outlier_mask = frame.pop("outlier").to_numpy() > 0
        yield data_path.stem, frame.to_numpy(float), outlier_mask


def count_found_with_feedback(result, outlier_mask):
    for _ in range(REVIEW_COUNT // BATCH_SIZE):
        rows = result.top(BATCH_SIZE, reviewed=False).index
        result = result.mark_rows(rows[outlier_mask[rows]], "outlier").mark_rows(rows[~outlier_mask[rows]], "ok")
    return int((result.reviews["verdict"] == "outlier").sum())


def count_found_by_pine_forest(values, outlier_mask):
    from coniferest.label import Label
    from coniferest.pineforest import PineForest

    forest, reviewed_rows = PineForest(random_seed=0).fit(values), np.empty(0, int)
    for _ in range(REVIEW_COUNT // BATCH_SIZE):
        ranking = np.argsort(forest.score_samples(values), kind="stable")
        reviewed_rows = np.concatenate([reviewed_rows, ranking[~np.isin(ranking, reviewed_rows)][:BATCH_SIZE]])
        labels = np.where(outlier_mask[reviewed_rows], Label.ANOMALY, Label.REGULAR)
        forest.fit_known(values, values[reviewed_rows], labels)
    return int(outlier_mask[reviewed_rows].sum())


def measure_quality(with_peer):
    records = []
    for name, values, outlier_mask in load_adbench_sets():
        result = sl.detect(values, progress=False)
        plain_count = int(outlier_mask[result.ranking(REVIEW_COUNT)].sum())
        if 3 * plain_count >= REVIEW_COUNT:
            continue
        record = {
            "set": name,
            "role": "development" if name in DEVELOPMENT_SETS else "validation",
            "attainable": min(int(outlier_mask.sum()), REVIEW_COUNT),
            "plain": plain_count,
            "mark_rows": count_found_with_feedback(result, outlier_mask),
        }
        if with_peer:
            record["PineForest"] = count_found_by_pine_forest(values, outlier_mask)
        records.append(record)
    totals = print_records(records).drop(columns="set").groupby("role").sum()
    totals.loc["all"] = totals.sum()
    print(totals.assign(gain=totals["mark_rows"] / totals["plain"]).round(2).to_string())


def measure_speed():
    """Time `mark_rows` and the following `top` in seconds, from the first click to the 200th."""
    records = []
    for column_count in (10, 50):
        result, durations = sl.detect(sl.planted(1_000_000, column_count), progress=False), []
        next_rows = result.top(20).index
        for click_index in range(200):
            start_time = time.perf_counter()
            result = result.mark_rows(next_rows[0], "ok" if click_index % 2 else "outlier")
            next_rows = result.top(20, reviewed=False).index
            durations.append(time.perf_counter() - start_time)
        records.append(
            {"columns": column_count, "first": durations[0], "median": np.median(durations), "max": max(durations)}
        )
    print_records(records)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=["quality", "speed"])
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "population should be greater")  # PineForest, on sets under 256 rows
    has_peer = find_spec("coniferest") is not None
    if not has_peer:
        print("PineForest is left out; install coniferest to compare with it.")
    if "quality" in options.parts or not options.parts:
        measure_quality(has_peer and not options.no_peer)
    if "speed" in options.parts or not options.parts:
        measure_speed()
