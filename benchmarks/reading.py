"""`sl.preview` of a CSV against `pandas.read_csv`, side by side. A ratio above 1 means that `preview` is faster."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import measure_best_time, print_records

import subspace_lab as sl

COLUMN_COUNT = 20


def create_numeric_frame(row_count):
    values = np.random.default_rng(0).normal(size=(row_count, COLUMN_COUNT)).round(5)
    return pd.DataFrame(values).add_prefix("x")


def create_mixed_frame(row_count):
    rng = np.random.default_rng(1)
    other_columns = {
        "time": pd.date_range("2020", periods=row_count, freq="min"),
        "site": rng.choice(["north", "south", "east"], row_count),
        "grade": rng.choice(list("abcde"), row_count),
        "count": rng.poisson(20, row_count),
    }
    return pd.DataFrame(other_columns).join(create_numeric_frame(row_count).iloc[:, len(other_columns) :])


def compare_with_pandas(frame, path, repeat_count, **csv_options):
    """pandas is told the separator and the decimal mark, and leaves dates as text."""
    frame.to_csv(path, index=False, **csv_options)
    pandas_seconds, _ = measure_best_time(lambda: pd.read_csv(path, **csv_options), repeat_count)
    our_seconds, preview = measure_best_time(lambda: sl.preview(path), repeat_count)
    assert preview.rows == len(frame) and set(preview.columns) == set(frame.columns) - {"time"}
    return {"ms": 1000 * our_seconds, "pandas ms": 1000 * pandas_seconds, "ratio": pandas_seconds / our_seconds}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=500_000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    cases = {
        "numeric": (create_numeric_frame, {}),
        "dates and categories": (create_mixed_frame, {}),
        "decimal commas": (create_numeric_frame, {"sep": ";", "decimal": ","}),
    }
    with tempfile.TemporaryDirectory() as directory:
        csv_path = Path(directory, "table.csv")
        print_records(
            [
                {"file": name} | compare_with_pandas(create_frame(options.rows), csv_path, options.repeats, **keywords)
                for name, (create_frame, keywords) in cases.items()
            ]
        )
