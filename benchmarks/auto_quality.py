"""Auto's ranking quality on the labelled data sets, beside published figures and peers."""

import json

import numpy as np
import pandas as pd
from common import get_data_path, load_labelled_frames, load_labelled_sets, print_records, run_selected_parts
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.preprocessing import minmax_scale
lazy from pyod.models.ecod import ECOD

import subspace_lab as sl

PEERS = {
    "50th neighbour": lambda values: NearestNeighbors(n_neighbors=50).fit(values).kneighbors()[0][:, -1],
    "IsolationForest": lambda values: -IsolationForest(random_state=0).fit(values).score_samples(values),
    "ECOD": lambda values: ECOD().fit(values).decision_scores_,
    "LOF": lambda values: -LocalOutlierFactor().fit(values).negative_outlier_factor_,
}


def compute_split_auc(values, outlier_mask, seed, max_row_count=10_000):
    """Fit to 70% of a stratified sample with its outliers, and score the other 30%, as the published figures do."""
    rows = np.arange(len(values))
    if len(rows) > max_row_count:
        rows = train_test_split(rows, train_size=max_row_count, stratify=outlier_mask, random_state=seed)[0]
    fitted_rows, scored_rows = train_test_split(rows, test_size=0.3, stratify=outlier_mask[rows], random_state=seed)
    result = sl.detect(values[fitted_rows], seed=seed, progress=False)
    return roc_auc_score(outlier_mask[scored_rows], result.score(values[scored_rows]))


def report_adbench():
    published = pd.read_csv(get_data_path("published/adbench_47_auc.csv"), index_col=0)
    published.index = [name.split("_", 1)[1].lower().replace(".", "_") for name in published.index]
    aucs = {
        name: np.mean([compute_split_auc(frame.to_numpy(float), outlier_mask, seed) for seed in range(5)])
        for name, frame, outlier_mask in load_labelled_frames("adbench", "adbench_extra")
    }
    table = published.loc[list(aucs)].assign(Auto=aucs.values())
    means = table.mean().sort_values(ascending=False)
    print(table[list(dict.fromkeys(["Auto", *means.index[:4], "IForest"]))].round(3).to_string())
    print(f"mean ROC AUC of {len(table)} sets\n{means.round(3).to_string()}")


def report_beside_peers(directory):
    """Fit to and score all rows. The peers get scaled numbers with median imputation, and one-hot categories."""
    aucs = {}
    for name, frame, outlier_mask in load_labelled_frames(directory):
        encoded = pd.get_dummies(frame).astype(float)
        values = minmax_scale(encoded.fillna(encoded.median()).fillna(0))
        scores = {"Auto": sl.detect(frame, progress=False).row_scores}
        scores |= {peer_name: compute_scores(values) for peer_name, compute_scores in PEERS.items()}
        aucs[name] = {detector: roc_auc_score(outlier_mask, row_scores) for detector, row_scores in scores.items()}
    table = pd.DataFrame(aucs).T
    table.loc["mean ROC AUC"] = table.mean()
    print(table.round(3).to_string())


def evaluate_kit(pattern="*.csv"):
    for name, values, outlier_mask in load_labelled_sets("kit", pattern):
        result = sl.detect(values, progress=False)
        true_subspaces = json.loads(get_data_path(f"kit/{name}.truth.json").read_text())["outliers"]
        named_columns = result.rows(list(map(int, true_subspaces)))["attributes"]
        jaccard_indices = [
            max(len({*columns} & {*subspace}) / len({*columns, *subspace}) for subspace in subspaces)
            for columns, subspaces in zip(named_columns, true_subspaces.values(), strict=True)
        ]
        flag_mask = result.flags.to_numpy()
        yield {
            "set": name,
            "AUC": roc_auc_score(outlier_mask, result.row_scores),
            "AP": average_precision_score(outlier_mask, result.row_scores),
            "Jaccard": np.mean(jaccard_indices),
            "recall": flag_mask[outlier_mask].mean(),
            "precision": outlier_mask[flag_mask].sum() / max(flag_mask.sum(), 1),
        }


def report_kit():
    print(print_records(list(evaluate_kit())).mean(numeric_only=True).round(3).to_string())


if __name__ == "__main__":
    parts = {
        "kit": report_kit,
        "mixed": lambda: report_beside_peers("mixed"),
        "real": lambda: report_beside_peers("real"),
        "adbench": report_adbench,
    }
    run_selected_parts(parts, __doc__)
