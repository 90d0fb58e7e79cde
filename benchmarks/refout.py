"""RefOut, RandomSubspaces and Exhaustive: speed against peers, and the quality tables of docs/published.md."""

import argparse
import time
from functools import partial
from itertools import combinations

import numpy as np
from common import load_labelled_sets, measure_best_time, print_records
from scipy.stats import zscore
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor

import subspace_lab as sl

MODELS = [sl.LOF(), sl.DB(), sl.FastABOD()]
PUBLISHED_PEAKS = {"LOF": "36/67/52/29/14", "DB": "58/81/44/15/0", "FastABOD": "0/139/40/16/3"}
PUBLISHED_BAGGING = {"ann_thyroid": 93.32, "arrhythmia": 63.52, "breast_diagnostic": 87.07, "diabetes": 71.70,
                     "glass": 78.48, "ionosphere": 79.02, "pendigits": 93.22}  # fmt: skip

detect = partial(sl.detect, progress=False)


def load_values(directory, name):
    return next(load_labelled_sets(directory, name + ".csv"))[1]


def time_sklearn_lof(values, subspaces):
    """scikit-learn's LOF in each subspace, with or without n_jobs, whichever is quicker."""

    def time_subspaces(timed_subspaces, job_count):
        start_time = time.perf_counter()
        for subspace in timed_subspaces:
            LocalOutlierFactor(10, n_jobs=job_count).fit(values[:, list(subspace)])
        return time.perf_counter() - start_time

    trial_subspaces = subspaces[:: len(subspaces) // 20]
    best_job_count = min((None, -1), key=partial(time_subspaces, trial_subspaces))
    return time_subspaces(subspaces, best_job_count)


def benchmark_speed():
    from pyod.models.feature_bagging import FeatureBagging
    from pyod.models.lof import LOF

    breast_values, kit_values = load_values("refout", "breast"), load_values("kit", "synth_multidim_100_000")
    detect(breast_values, "refout")  # compiles
    our_seconds, result = measure_best_time(lambda: detect(breast_values, sl.Exhaustive(5)), 1)
    all_subspaces = result._data.fitted_state.search_result.subspaces
    records = [
        (
            "Exhaustive(5), Breast (the peer on 1 subspace in 100)",
            our_seconds,
            100 * time_sklearn_lof(breast_values, all_subspaces[::100]),
        )
    ]
    our_seconds, result = measure_best_time(lambda: detect(kit_values, "refout"))
    scored_subspaces = [*map(np.flatnonzero, result.details["pool"]), *result.subspaces.attributes]
    records.append(
        ("RefOut, KIT 100 (the peer only scores)", our_seconds, time_sklearn_lof(kit_values, scored_subspaces))
    )
    for name, values in (("KIT 100", kit_values), ("Pendigits", load_values("real", "pendigits")[:2000])):
        peer_model = FeatureBagging(LOF(n_neighbors=10, n_jobs=None), n_estimators=100, n_jobs=-1, random_state=0)
        our_seconds = measure_best_time(partial(detect, values, "randomsubspaces"))[0]
        records.append(
            (
                f"RandomSubspaces, {name} (FeatureBagging)",
                our_seconds,
                measure_best_time(partial(peer_model.fit, values), 1)[0],
            )
        )
    print_records(
        [
            {"work": job_name, "seconds": our_seconds, "peer": peer_time, "ratio": peer_time / our_seconds}
            for job_name, our_seconds, peer_time in records
        ]
    )


def format_peak_sizes(result):
    sizes = list(map(len, result.get_best_subspaces(range(len(result.scores)))))
    return "/".join(map(str, np.bincount(sizes, minlength=6)[1:]))


def benchmark_truth():
    """Each model's true outliers are the tenth of the rows with the highest peaks."""
    breast_values, peak_records, auc_records = load_values("refout", "breast"), [], []
    for model in MODELS:
        name, exhaustive = type(model).__name__, detect(breast_values, sl.Exhaustive(5), model=model)
        peak_records.append(
            {"model": name, "peaks by size": format_peak_sizes(exhaustive), "published": PUBLISHED_PEAKS[name]}
        )
        outlier_mask = np.isin(np.arange(len(breast_values)), exhaustive.ranking(20))
        methods = {name: name for name in ("FullSpace", "RandomSubspaces", "HiCS", "RefOut")}
        methods["RefOut(shrink=True)"] = sl.RefOut(shrink=True)
        auc_records.append({"model": name})
        for label, method in methods.items():
            scores_by_seed = (detect(breast_values, method, model=model, seed=seed).scores for seed in range(5))
            auc_records[-1][label] = np.mean([roc_auc_score(outlier_mask, scores) for scores in scores_by_seed])
    print_records(peak_records)
    print_records(auc_records)


def benchmark_angles():
    """Other readings of the published ABOD row, over subspaces of up to 4 attributes."""
    breast_values, records = load_values("refout", "breast"), []
    scales = {
        "-log ABOF": lambda scores: scores,
        "ABOF^(-1/4)": lambda scores: np.exp(scores / 4),
        "-ABOF": lambda scores: -np.exp(-scores),
    }
    for k in (10, 40):
        scores_by_size = [
            sl.FastABOD(k).score_subspaces(breast_values, list(combinations(range(31), subspace_size)))
            for subspace_size in range(1, 5)
        ]
        for name, scale in scales.items():
            peaks = np.array([zscore(scale(scores), axis=1, ddof=1).max(axis=0) for scores in scores_by_size])
            records.append({"k": k, "score": name})
            for min_size in (1, 2):
                size_counts = np.bincount(peaks[min_size - 1 :].argmax(axis=0) + min_size - 1, minlength=4)
                records[-1][f"from size {min_size}"] = "/".join(map(str, size_counts))
    print_records(records)


def benchmark_width():
    records = []
    for _, values, outlier_mask in load_labelled_sets("kit"):
        methods = {"FullSpace": sl.FullSpace(), "RefOut": sl.RefOut(), "refined_size=5": sl.RefOut(refined_size=5),
                   "shrink=True": sl.RefOut(shrink=True), "Auto": sl.Auto()}  # fmt: skip
        aucs = {label: roc_auc_score(outlier_mask, detect(values, method).scores) for label, method in methods.items()}
        records.append({"attributes": values.shape[1]} | aucs)
    print_records(records)


def benchmark_bagging():
    records = []
    for name, values, outlier_mask in load_labelled_sets("real"):
        if name in PUBLISHED_BAGGING:
            scores = detect(values, "randomsubspaces", model=sl.LOF(len(values) // 2)).scores
            records.append(
                {"set": name, "AUC": 100 * roc_auc_score(outlier_mask, scores), "published": PUBLISHED_BAGGING[name]}
            )
    print(print_records(records).mean(numeric_only=True).to_string())


if __name__ == "__main__":
    parts = {
        "speed": benchmark_speed,
        "truth": benchmark_truth,
        "angles": benchmark_angles,
        "width": benchmark_width,
        "bagging": benchmark_bagging,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default speed")
    for name in parser.parse_args().parts or ["speed"]:
        parts[name]()
