"""ROC AUC when 5% of the cells are missing, and whether missing values bias the scores of inliers."""

import json

import numpy as np
from common import DATA_DIRECTORY, load_labelled_sets, print_records
from sklearn.metrics import roc_auc_score

import subspace_lab as sl


def main():
    records = []
    for name, values, outlier_mask in load_labelled_sets("kit"):
        subspaces_by_outlier = json.loads((DATA_DIRECTORY / "kit" / f"{name}.truth.json").read_text())["outliers"]
        missing_mask = np.random.default_rng(0).random(values.shape) < 0.05
        scores = sl.detect(np.where(missing_mask, np.nan, values)).scores.to_numpy()
        evaluated_mask = ~outlier_mask
        for row_key, true_subspaces in subspaces_by_outlier.items():
            # An outlier is detectable only if one of its subspaces has no missing value.
            if any(not missing_mask[int(row_key), subspace].any() for subspace in true_subspaces):
                evaluated_mask[int(row_key)] = True
        missing_counts = missing_mask[~outlier_mask].sum(axis=1)
        records.append(
            {
                "data": name,
                "AUC, subspace complete": roc_auc_score(outlier_mask[evaluated_mask], scores[evaluated_mask]),
                "AUC of more gaps (0.5: no effect)": roc_auc_score(
                    missing_counts > np.median(missing_counts), scores[~outlier_mask]
                ),
            }
        )
    print_records(records)


if __name__ == "__main__":
    main()
