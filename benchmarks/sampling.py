"""What sampling costs: ROC AUC with the default samples, and with every row searched and in the reference.

python benchmarks/sampling.py [auto] [hics]
"""

import sys
from functools import partial

import numpy as np
from common import load_labelled_sets, measure_best_time, print_records
from sklearn.metrics import roc_auc_score

import subspace_lab as sl

ROW_COUNT = 50_000


def load_large_sets():
    frame = sl.planted(ROW_COUNT, 20, outliers=50)
    yield "planted", frame.drop(columns="outlier").to_numpy(), frame.outlier.to_numpy()
    for name, values, outlier_mask in load_labelled_sets("adbench", "cover.csv*"):
        rows = np.random.default_rng(0).choice(len(values), ROW_COUNT, replace=False)
        yield name, values[rows], outlier_mask[rows]


def main():
    for method in sys.argv[1:] or ["auto"]:
        for name, values, outlier_mask in load_large_sets():
            detect = partial(sl.detect, values, method, progress=False)
            sampled_aucs = [roc_auc_score(outlier_mask, detect(seed=seed).scores) for seed in range(3)]
            exact_seconds, exact_result = measure_best_time(
                partial(detect, search_rows=len(values), reference_rows=len(values)), 1
            )
            record = {
                "method": method,
                "data": name,
                "sampled": np.mean(sampled_aucs),
                "worst of 3 seeds": min(sampled_aucs),
            }
            print_records(
                [record | {"exact": roc_auc_score(outlier_mask, exact_result.scores), "exact s": exact_seconds}]
            )


if __name__ == "__main__":
    main()
