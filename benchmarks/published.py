"""The published experiments, rebuilt. All of them take about five minutes.

python benchmarks/published.py [real] [dimensions] [robustness] [refout] [--sets PATTERN]
"""

import argparse
import json

import numpy as np
import pandas as pd
from common import DATA_DIRECTORY, load_labelled_sets, print_records

import subspace_lab as sl
from subspace_lab.analysis.metrics import compute_ranking_metrics

# ROC AUC in %, from Böhm's talk "Subspace Cluster and Outlier Detection in Big Data".
SETS = ["ann_thyroid", "arrhythmia", "breast", "breast_diagnostic", "diabetes", "glass", "ionosphere", "pendigits"]
PUBLISHED = pd.DataFrame(
    {
        "LOF": [86.16, 62.92, 56.42, 86.94, 70.98, 76.86, 77.97, 93.54],
        "HiCS": [95.11, 62.29, 59.31, 94.23, 72.47, 80.05, 82.34, 95.04],
        "Enclus": [94.32, 62.11, 59.55, 94.19, 71.15, 79.73, 82.37, 94.29],
        "RIS": [95.16, 63.61, np.nan, 90.77, 71.63, 80.65, 80.93, 90.74],
        "RandSubs": [93.32, 63.52, 56.98, 87.07, 71.70, 78.48, 79.02, 93.22],
    },
    SETS,
)
METHODS = {"LOF": "fullspace", "HiCS": "hics", "Enclus": "enclus", "RIS": "ris", "RandSubs": "randomsubspaces"}


def pivot_measure(table, measure, index="data", columns="method"):
    return table.pivot_table(measure, index, columns, sort=False)


def print_table(title, frame):
    print(f"\n{title}")
    print_records(frame.reset_index().to_dict("records"))


def benchmark_real_sets(name_pattern):
    """Eight real sets, with LOF at k = N/2, which is what reproduces the published LOF column."""
    table = pd.concat(
        sl.compare({name: values}, METHODS, sl.LOF(k=len(values) // 2), truth=outlier_mask).table
        for name, values, outlier_mask in load_labelled_sets("real", f"{name_pattern}.csv")
    )
    our_aucs = 100 * pivot_measure(table, "roc_auc")
    published_aucs = PUBLISHED.loc[our_aucs.index]
    for frame in (our_aucs, published_aucs):
        frame.loc["mean without breast"] = frame.drop("breast", errors="ignore").mean()
    print_table(
        "ROC AUC in %: ours (published)", our_aucs.map("{:.1f}".format) + published_aucs.map(" ({:.1f})".format)
    )
    print_table("Seconds, search and scoring together", pivot_measure(table, "seconds"))
    worst_difference = (our_aucs - published_aucs).iloc[-1][["Enclus", "RIS", "RandSubs"]].min()
    print(
        "target, each mean at most 2 below the published one: "
        f"{'met' if worst_difference >= -2 else 'MISSED'} ({worst_difference:+.1f})"
    )


def compare_on_kit(name_pattern, methods, **options):
    tables = []
    for name, values, outlier_mask in load_labelled_sets("kit", f"{name_pattern}.csv"):
        subspaces_by_key = json.loads((DATA_DIRECTORY / "kit" / f"{name}.truth.json").read_text())["outliers"]
        true_subspaces = {int(row_key): subspaces for row_key, subspaces in subspaces_by_key.items()}
        data_sets = {values.shape[1]: values}
        comparison = sl.compare(data_sets, methods, truth=outlier_mask, subspaces=true_subspaces, **options)
        tables.append(comparison.table)
    return pd.concat(tables).rename(columns={"data": "attributes"})


def benchmark_dimensions(name_pattern):
    """Quality against the number of attributes, on the synthetic sets published with HiCS."""
    table = compare_on_kit(
        name_pattern, METHODS | {"4S": "fours", "RefOut": "refout", "Outres": "outres", "Auto": "auto"}
    )
    for measure in ("roc_auc", "subspace_recovery", "attribution", "seconds"):
        print_table(measure, pivot_measure(table, measure, "attributes"))


def benchmark_robustness(name_pattern):
    """HiCS's mean ROC AUC over the synthetic sets and three seeds, as one parameter varies."""
    for name, values in (("iterations", (5, 10, 25, 50, 100, 500)), ("alpha", (0.02, 0.05, 0.1, 0.2, 0.3, 0.5))):
        for test in ("ks", "welch"):
            methods = {value: sl.HiCS(test=test, **{name: value}) for value in values}
            seed_count = 3 if test == "ks" else 1
            mean_values = (
                compare_on_kit(name_pattern, methods, seeds=seed_count)
                .groupby("method", sort=False)[["roc_auc", "seconds"]]
                .mean()
            )
            print_table(f"HiCS with {test} against {name}", mean_values.rename_axis(name))


def benchmark_refout(name_pattern):
    """ROC AUC against each model's own truth: the tenth of the rows that peak highest in any small subspace."""
    data_sets = [(*data_set, 5) for data_set in load_labelled_sets("refout", f"{name_pattern}.csv")]
    data_sets += [
        (*data_set, 4)
        for data_set in load_labelled_sets("real", "breast_diagnostic.csv")
        if name_pattern in ("*", data_set[0])
    ]
    methods = {"RefOut": "refout", "HiCS": "hics", "RandSubs": "randomsubspaces", "full space": "fullspace"}
    auc_records, peak_records = [], []
    for name, values, published_mask, max_size in data_sets:
        for model in ("LOF", "DB", "FastABOD"):
            exhaustive = sl.detect(values, sl.Exhaustive(max_size=max_size), model=model)
            ranked_rows = exhaustive.top(len(values))
            outlier_mask = np.isin(np.arange(len(values)), ranked_rows.index[: round(len(values) / 10)])
            size_counts = np.bincount(ranked_rows.attributes.map(len), minlength=max_size + 1)[1:]
            peak_records.append(
                {"data": name, "model": model, "rows peaking at each size": "/".join(map(str, size_counts))}
            )
            if (name, model) == ("breast", "LOF"):
                agreement = compute_ranking_metrics(published_mask, exhaustive.scores.values)["precision_at_n"]
                print(f"\nOf the published outliers of breast, {agreement:.0%} are the exhaustive search's too.")
            comparison = sl.compare(values, methods, model, truth=outlier_mask, seeds=3)
            mean_values = comparison.summary["roc_auc"].droplevel("model")
            auc_records.append({"data": name, "model": model, **mean_values[list(methods)]})
    print_records(peak_records)
    print_records(auc_records)


if __name__ == "__main__":
    parts = {
        "real": benchmark_real_sets,
        "dimensions": benchmark_dimensions,
        "robustness": benchmark_robustness,
        "refout": benchmark_refout,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default, all")
    parser.add_argument("--sets", default="*", help="only the data sets whose names match this pattern")
    arguments = parser.parse_args()
    if unknown_parts := set(arguments.parts) - set(parts):
        parser.error(f"unknown part: {', '.join(unknown_parts)}")
    for part_name in arguments.parts or parts:
        parts[part_name](arguments.sets)
