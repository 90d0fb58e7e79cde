"""Flags of new rows on SKAB and the Tennessee Eastman plant, and a monitor's speed. Needs SUBSPACE_LAB_DATA."""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd

import subspace_lab as sl

SKAB_REFERENCE_ROW_COUNT = 400
UNDETECTABLE_FAULTS = (3, 9, 15)


def flag_rows(result, frame):
    """Return the flags and the truth of new rows."""
    return result.detect(frame.drop(columns="outlier")).flags.to_numpy(), frame["outlier"].to_numpy(bool)


def measure_skab(directory):
    outcomes = []
    for path in sorted(directory.glob("*.parquet")):
        frame = pd.read_parquet(path)
        result = sl.detect(frame[:SKAB_REFERENCE_ROW_COUNT].drop(columns="outlier"))
        outcomes.append(flag_rows(result, frame[SKAB_REFERENCE_ROW_COUNT:]))
    for title, runs in (("odd runs", outcomes[::2]), ("even runs", outcomes[1::2]), ("all runs", outcomes)):
        flags, truth = map(np.concatenate, zip(*runs, strict=True))
        f1_score = 2 * (flags & truth).sum() / (flags.sum() + truth.sum())
        print(f"SKAB, {title}: F1 {f1_score:.3f}, false alarms {flags[~truth].mean():.1%}")


def measure_tep(directory):
    result = sl.detect(directory / "normal.train.parquet")
    paths = sorted(directory.glob("fault_*.parquet"))
    outcomes = {int(path.name[6:8]): flag_rows(result, pd.read_parquet(path)) for path in paths}
    rates = {fault: flags[truth].mean() for fault, (flags, truth) in outcomes.items() if truth.any()}
    false_alarms = np.concatenate([flags[~truth] for flags, truth in outcomes.values()])
    mean_rate = np.mean([rate for fault, rate in rates.items() if fault not in UNDETECTABLE_FAULTS])
    print(f"TEP: {mean_rate:.1%} of the fault rows, false alarms {false_alarms.mean():.2%}")
    print("  by fault:", ", ".join(f"{fault}: {rate:.1%}" for fault, rate in rates.items()))


def measure_speed():
    """Measure CPU time, which depends less on what else the machine runs."""
    rng, row_count = np.random.default_rng(0), 106_000
    sources = pd.DataFrame(rng.normal(size=(row_count, 10))).ewm(alpha=0.2).mean().to_numpy()
    values = sources @ rng.normal(size=(10, 50)) + 0.3 * rng.normal(size=(row_count, 50))
    index = pd.date_range("2024", periods=row_count, freq="s", name="time")
    frame = pd.DataFrame(values, index, [f"s{column}" for column in range(50)])
    monitor, durations = sl.detect(frame[:5000]).create_monitor(), []
    for row in (frame[start : start + 1] for start in range(5000, 6000)):
        start_time = time.process_time()
        monitor.update(row)
        durations.append(time.process_time() - start_time)
    start_time = time.process_time()
    for start in range(6000, row_count, 10_000):
        monitor.update(frame[start : start + 10_000])
    rate = (row_count - 6000) / (time.process_time() - start_time)
    print(f"One row of 50 columns: {1000 * np.median(durations):.2f} ms; batches: {rate:,.0f} rows a second")


if __name__ == "__main__":
    series_directory = Path(os.environ["SUBSPACE_LAB_DATA"], "series")
    measure_skab(series_directory / "skab")
    measure_tep(series_directory / "tep")
    measure_speed()
