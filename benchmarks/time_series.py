"""Auto on time series: ranking beside three peers, blame, events, injected faults, and speed.

    python benchmarks/time_series.py [ranking] [faults] [speed]

Average precision is by row, with no point adjustment and no training period.
"""

import json
import sys

import numpy as np
import pandas as pd
from common import DATA_DIRECTORY, measure_best_time, print_records, skip_benchmark
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import uniform_filter1d
from scipy.signal import lfilter
from sklearn.cluster import MiniBatchKMeans
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score
from sklearn.preprocessing import scale

import subspace_lab as sl

WINDOW_LENGTH = 40
KINDS = ("spike", "stuck", "offset", "drift", "decoupled", "noise", "pattern", "long offset")
# The sensors that get faults, and the range of the faults' lengths.
RECORDS = {
    "AirQualityUCI.csv": (
        ("PT08.S1(CO)", "PT08.S2(NMHC)", "PT08.S3(NOx)", "PT08.S4(NO2)", "PT08.S5(O3)", "T", "RH", "AH", "C6H6(GT)"),
        (48, 400),
    ),
    "sgpmetE13.b1.20190101.000000.cdf": (
        ("temp_mean", "rh_mean", "atmos_pressure", "vapor_pressure_mean", "wspd_arith_mean", "logger_temp"),
        (40, 200),
    ),
}


def score_windowed_k_means(values):
    """The mean, over a row's windows, of their distance to the nearest of 20 centres."""
    windows = sliding_window_view(scale(values).astype(np.float32), WINDOW_LENGTH, axis=0)
    sample = windows[:: max(len(windows) // 20_000, 1)]
    model = MiniBatchKMeans(20, random_state=0).fit(sample.reshape(len(sample), -1))
    blocks = np.array_split(windows, len(windows) // 5000 + 1)
    distances = np.concatenate([model.transform(block.reshape(len(block), -1)).min(axis=1) for block in blocks])
    padding = (WINDOW_LENGTH // 2, WINDOW_LENGTH // 2 - 1)
    return uniform_filter1d(np.pad(distances, padding, "edge"), WINDOW_LENGTH)


def score_pca(values):
    scaled = scale(values)
    model = PCA(0.9).fit(scaled)
    return np.square(scaled - model.inverse_transform(model.transform(scaled))).sum(axis=1)


PEERS = {
    "k-means": score_windowed_k_means,
    "PCA": score_pca,
    "IsolationForest": lambda values: -IsolationForest(random_state=0).fit(values).score_samples(values),
}


def compute_hit_rate(cell_scores, events):
    """The mean fraction of an event's k columns at fault that are among the top k by mean cell score."""
    rates = []
    for event in events:
        means = cell_scores.iloc[event["start_row"] : max(event["stop_row"], event["start_row"] + 1)].mean()
        rates.append(means.nlargest(len(event["columns"])).index.isin(event["columns"]).mean())
    return np.mean(rates)


def evaluate_ranking():
    records = []
    for name, pattern in (("asd", "*.test.parquet"), ("smd", "*.test.parquet"), ("nasa", "*.parquet")):
        for index, path in enumerate(sorted((DATA_DIRECTORY / "series" / name).glob(pattern))):
            frame = pd.read_parquet(path)
            truth = frame.pop("outlier").to_numpy()
            result, events_path = sl.detect(frame, progress=False), path.with_suffix("").with_suffix(".events.json")
            scores = {"Auto": result.row_scores} | {peer: score(frame.to_numpy(float)) for peer, score in PEERS.items()}
            record = {"set": name, "half": "odd" if index % 2 else "even"}
            record |= {detector: average_precision_score(truth, values) for detector, values in scores.items()}
            if events_path.exists():
                record["hit rate"] = compute_hit_rate(
                    result.cell_scores.to_pandas(), json.loads(events_path.read_text())
                )
            record |= {"events": len(result.events()), "true events": np.count_nonzero(np.diff(truth, prepend=0) > 0)}
            records.append(record | {"flagged": float(result.flags.mean())})
    for keys in (["set"], ["set", "half"]):
        print_records(pd.DataFrame(records).groupby(keys).mean(numeric_only=True).reset_index())


def inject_fault(values, kind, length_range, rng):
    """Change `values` in place by one to a few standard deviations, where they are mostly present. Return the rows."""
    step_count, deviation = len(values), np.nanstd(values) * rng.choice([-1, 1])
    length = {"spike": 1, "long offset": step_count // 3}.get(
        kind, rng.integers(*length_range) * (1 + (kind == "drift"))
    )
    while True:
        start, source = rng.integers(20, step_count - length - 20, 2)
        if kind in ("drift", "long offset") and rng.random() < 0.3:
            start = step_count - length
        rows, donor = slice(start, start + length), values[source : source + length].copy()
        is_present = np.isnan([values[rows], donor]).mean() < 0.05 and not np.isnan(values[[start - 1, start]]).any()
        if is_present and (kind != "decoupled" or abs(source - start) > length):
            break
    values[rows] = {
        "spike": values[rows] + deviation * rng.uniform(1.5, 4),
        "stuck": values[start],
        "offset": values[rows] + deviation * rng.uniform(1, 2),
        "drift": values[rows] + deviation * rng.uniform(1.5, 3) * np.linspace(0, 1, length),
        "decoupled": donor,
        "noise": values[rows] + deviation * rng.uniform(0.5, 1) * rng.normal(size=length),
        "pattern": values[rows] + deviation * rng.uniform(0.7, 1.5) * np.sin(np.arange(length) * rng.uniform(0.4, 1)),
    }[kind.removeprefix("long ")]
    return rows


def evaluate_faults():
    """A fault is found if half of its cells are flagged. Its kind is that of its sensor's event that overlaps most."""
    records, rng = [], np.random.default_rng(2027)
    for file_name, (names, length_range) in RECORDS.items():
        original = sl.detect(DATA_DIRECTORY / "wild" / file_name, progress=False)
        positions = np.arange(len(original.row_scores))
        clean = pd.DataFrame(original.read_values(positions), original.get_labels(positions), list(original.columns))
        for kind in KINDS:
            for name in names:
                values = clean[name].to_numpy(float, copy=True)
                rows = inject_fault(values, kind, length_range, rng)
                result = sl.detect(clean.assign(**{name: values}), progress=False)
                flags, events, times = result.cell_flags.to_pandas().copy(), result.events(), clean.index[rows]
                is_found = flags[name].iloc[rows][~np.isnan(values[rows])].mean() >= 0.5
                events = events[[variables[:1] == (name,) for variables in events["variables"]]]
                overlaps = events["end"].clip(upper=times[-1]) - events["start"].clip(lower=times[0])
                found_kind = events["kind"][overlaps.idxmax()] if is_found and len(events) else None
                flags.loc[times, name] = False
                record = {"file": file_name[:10], "kind": kind, "found": is_found}
                record["right kind"] = found_kind == kind.removeprefix("long ")
                records.append(record | {"other cells": flags.to_numpy().mean()})
    for keys in (["file", "kind"], ["file"]):
        print_records(pd.DataFrame(records).groupby(keys, sort=False).mean(numeric_only=True).reset_index())


def generate_record(step_count, column_count=50):
    rng, times = np.random.default_rng(0), pd.date_range("2020", periods=step_count, freq="min")
    signals = lfilter([0.2], [1, -0.98], rng.normal(size=(step_count, 5)), axis=0)
    signals += np.sin(np.arange(step_count) * 2 * np.pi / 1440)[:, None]
    values = signals @ rng.normal(size=(5, column_count)) + 0.3 * rng.normal(size=(step_count, column_count))
    for column, kind in enumerate(KINDS[:-1]):
        inject_fault(values[:, column], kind, (200, 2000), rng)
    return pd.DataFrame(values, times, [f"s{index}" for index in range(column_count)])


def evaluate_speed():
    records = []
    for step_count in (100_000, 1_000_000):
        frame = generate_record(step_count)
        runs = {
            "with time": lambda frame=frame: sl.detect(frame, progress=False),
            "time=False": lambda frame=frame: sl.detect(frame, time=False, progress=False),
        }
        record = {"rows": step_count} | {name: measure_best_time(run)[0] for name, run in runs.items()}
        record["k-means"] = measure_best_time(lambda frame=frame: score_windowed_k_means(frame.to_numpy()), 1)[0]
        records.append(record)
    print_records(records)


def main():
    parts = {"ranking": evaluate_ranking, "faults": evaluate_faults, "speed": evaluate_speed}
    names = sys.argv[1:] or list(parts)
    if names != ["speed"] and not (DATA_DIRECTORY / "series").is_dir():
        skip_benchmark(f"no benchmark data in {DATA_DIRECTORY / 'series'}; set SUBSPACE_LAB_DATA")
    for name in names:
        parts[name]()


if __name__ == "__main__":
    main()
