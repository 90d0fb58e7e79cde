"""What each part of Auto gains: switch it off by a patch, and print the change in a compact set of measures."""

import argparse
from contextlib import contextmanager
from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd
from auto_quality import compute_split_auc, evaluate_kit
from cell_errors import evaluate_air_quality, evaluate_diamonds
from common import load_labelled_frames
from false_alarms import CLEAN_FAMILIES, compute_flagged_percentage, evaluate_shifted_clump
from sklearn.metrics import roc_auc_score

import subspace_lab as sl
from subspace_lab.calibration import tails
from subspace_lab.calibration.config import CONFIG
from subspace_lab.cells import regression
from subspace_lab.search.auto import probes, scoring

MAX_ROW_COUNT, MAX_COLUMN_COUNT = 2500, 70


@contextmanager
def override_config(section, **values):
    """Replace fields of a frozen section of CONFIG."""
    assert values.keys() <= vars(section).keys()
    with patch.dict(vars(section), values):
        yield


def disable_family(family):
    find_maxima = scoring.AutoScorer._find_maxima

    def find_other_maxima(*arguments):
        maxima = find_maxima(*arguments)
        maxima.surprisals[family] = np.minimum(maxima.surprisals[family], -1000)  # -inf would mark an empty row
        return maxima

    return patch.object(scoring.AutoScorer, "_find_maxima", find_other_maxima)


def disable_whole_row_weight(index):
    weights = list(CONFIG.scoring.whole_row_weights)
    weights[index] = 0
    return override_config(CONFIG.scoring, whole_row_weights=tuple(weights))


def disable_scale_model():
    fit_scale = regression._fit_scale

    def fit_constant_scale(*arguments):
        weights, mean_scale, _ = fit_scale(*arguments)
        return np.append(0 * weights[:-1], mean_scale), mean_scale, mean_scale

    return patch.object(regression, "_fit_scale", fit_constant_scale)


def disable_clump_trimming():
    fit_tails = tails.fit_tails

    def fit_untrimmed_tails(values, min_deviations, steps, config, *outputs):
        fit_tails(values, min_deviations, steps, config._replace(max_clump_fraction=0.0), *outputs)

    return patch.object(tails, "fit_tails", fit_untrimmed_tails)


PATCHES = {
    "conditional": lambda: disable_family(scoring.CONDITIONAL),
    "marginal": lambda: disable_family(scoring.MARGINAL),
    "subspaces": lambda: disable_family(scoring.SUBSPACES),
    "whole-row": lambda: disable_family(scoring.WHOLE_ROW),
    "cloud-skew": lambda: disable_whole_row_weight(2),
    "column-skew": lambda: disable_whole_row_weight(3),
    "core-trimming": lambda: override_config(CONFIG.scoring, max_core_surprisal=np.inf),
    "probe-pruning": lambda: patch.object(probes.Probes, "adds_power", lambda *_: True),
    "logarithms": lambda: override_config(CONFIG.cells, log_margins=(np.inf, np.inf)),
    "scale-model": disable_scale_model,
    "clump-trimming": disable_clump_trimming,
    "discounts": lambda: override_config(CONFIG.scoring, discounts=(0, 0, 0, 0)),
    "compression": lambda: override_config(CONFIG.scoring, compression_onsets=(1e30,) * 4),
    "category-bonus": lambda: override_config(CONFIG.cells, category_bonus=0.0),
    "derived-bonus": lambda: override_config(CONFIG.cells, derived_bonus=0.0),
}


@cache
def load_narrow_sets(*directories):
    return [
        (frame, mask) for _, frame, mask in load_labelled_frames(*directories) if frame.shape[1] <= MAX_COLUMN_COUNT
    ]


def measure_quality():
    """Return percentages. Higher is better, except for the false alarms."""
    adbench_aucs = [
        compute_split_auc(frame.to_numpy(float), outlier_mask, 0, MAX_ROW_COUNT)
        for frame, outlier_mask in load_narrow_sets("adbench", "adbench_extra")
        if outlier_mask.mean() * MAX_ROW_COUNT >= 20
    ]
    mixed_aucs = [
        roc_auc_score(outlier_mask, sl.detect(frame, progress=False).row_scores)
        for frame, outlier_mask in load_narrow_sets("mixed")
        if len(frame) <= MAX_ROW_COUNT
    ]
    kit, diamonds = pd.DataFrame(evaluate_kit("*_0[23]0_*.csv")), evaluate_diamonds(0)[1]
    air_quality = evaluate_air_quality(1)
    fractions = {
        "ADBench AUC": np.mean(adbench_aucs),
        "mixed AUC": np.mean(mixed_aucs),
        "KIT AP": kit["AP"].mean(),
        "diamonds found": diamonds["found"].mean(),
        "diamonds blamed": diamonds["blamed"].mean(),
        "air flagged": air_quality["flagged of 10"] / 10,
        "air blamed": air_quality["T is the suspect"] / 10,
        "clump recall": evaluate_shifted_clump(0.05, 0)[1],
        "false alarms": np.mean([compute_flagged_percentage(name, (2000, 10), 1) for name in CLEAN_FAMILIES]) / 100,
    }
    return 100 * pd.Series(fractions)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=list(PATCHES))
    part_names, baseline = parser.parse_args().parts or PATCHES, measure_quality()
    print(f"{'in %':20}" + "".join(f"{name:>16}" for name in baseline.index))
    print(f"{'all parts':20}" + "".join(f"{value:16.2f}" for value in baseline), flush=True)
    for name in part_names:
        with PATCHES[name]():
            changes = measure_quality() - baseline
        print(f"{'no ' + name:20}" + "".join(f"{change:+16.2f}" for change in changes), flush=True)


if __name__ == "__main__":
    main()
