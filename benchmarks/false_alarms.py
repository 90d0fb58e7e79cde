"""How many rows of clean data Auto flags, and whether a shifted clump masks itself."""

import runpy
from pathlib import Path

import numpy as np
from common import print_records, run_selected_parts
from sklearn.metrics import roc_auc_score

import subspace_lab as sl

CLEAN_FAMILIES = runpy.run_path(Path(__file__).parents[1] / "tests" / "support" / "clean_tables.py")["CLEAN_FAMILIES"]
DRAW_COUNT_BY_ROW_COUNT = {100: 40, 500: 20, 5000: 3}


def compute_flagged_percentage(family, shape, draw_count):
    tables = (CLEAN_FAMILIES[family](np.random.default_rng(draw), shape) for draw in range(draw_count))
    return 100 * np.mean([sl.detect(values, progress=False).flags for values in tables])


def report_clean_families():
    records = []
    for family in CLEAN_FAMILIES:
        percentages = {
            f"% of {row_count} rows": compute_flagged_percentage(family, (row_count, 10), draw_count)
            for row_count, draw_count in DRAW_COUNT_BY_ROW_COUNT.items()
        }
        records.append({"family": family} | percentages)
    print_records(records)


def report_large_tables():
    for shape in ((50, 2000), (500_000, 10)):
        flag_count = round(compute_flagged_percentage("normal", shape, 1) * shape[0] / 100)
        print(f"{shape[0]:,} x {shape[1]:,} normal values: {flag_count} rows flagged")


def evaluate_shifted_clump(fraction, draw):
    """Shift a fraction of the rows by 8 deviations in one column. Return the ROC AUC, and their flagged fraction."""
    rng = np.random.default_rng(draw)
    values, is_shifted = rng.normal(size=(3000, 6)), rng.random(3000) < fraction
    values[is_shifted, 0] += 8
    result = sl.detect(values, progress=False)
    return roc_auc_score(is_shifted, result.row_scores), float(result.flags[is_shifted].mean())


def report_shifted_clumps():
    records = []
    for fraction in (0.01, 0.02, 0.05, 0.1):
        min_auc, min_recall = np.min([evaluate_shifted_clump(fraction, draw) for draw in range(12)], axis=0)
        records.append({"shifted": fraction, "lowest AUC of 12 draws": min_auc, "lowest recall": min_recall})
    print_records(records)


if __name__ == "__main__":
    parts = {"clean": report_clean_families, "large": report_large_tables, "clumps": report_shifted_clumps}
    run_selected_parts(parts, __doc__)
