"""HiCS from table to scores, against ELKI, on the KIT files: 50 iterations, alpha 0.1, cutoff 100, k = 10.

ELKI's time is the one that it reports for the algorithm, without starting Java or reading the file.
Name files by their number of attributes to run only those: `python benchmarks/hics.py 50 100` takes under a minute.
"""

import sys

import numpy as np
from common import load_labelled_sets, measure_best_time, print_records, run_elki

import subspace_lab as sl

HICS = sl.HiCS(iterations=50, alpha=0.1, cutoff=100)


def count_candidates(values):
    """Return the number of subspaces whose contrast the search estimates."""
    totals_by_stage = {}
    sl.detect(values, HICS, progress=lambda progress: totals_by_stage.update({progress.stage: progress.total}))
    return sum(total for stage, total in totals_by_stage.items() if stage.startswith("subspaces of"))


def main():
    records = []
    for name, values, _ in load_labelled_sets("kit"):
        if sys.argv[1:] and str(values.shape[1]) not in sys.argv[1:]:
            continue
        draw_count = count_candidates(values) * HICS.iterations
        peer_seconds, _ = run_elki(
            values, "-algorithm", "outlier.meta.HiCS", "-lof.k", 10, "-resulthandler", "DiscardResultHandler"
        )
        our_seconds, _ = measure_best_time(lambda values=values: sl.detect(values, HICS, progress=False), 7)
        auto_seconds, _ = measure_best_time(lambda values=values: sl.detect(values, progress=False), 5)
        records.append(
            {
                "file": name,
                "ELKI s": peer_seconds,
                "HiCS s": our_seconds,
                "ratio": peer_seconds / our_seconds,
                "draws": draw_count,
            }
            | {
                "ns a draw": 1e9 * our_seconds / draw_count,
                "ELKI ns a draw": 1e9 * peer_seconds / draw_count,
                "Auto ratio": peer_seconds / auto_seconds,
            }
        )
    speed_ups = print_records(records)["ratio"]
    print(f"geometric mean: {np.exp(np.log(speed_ups).mean()):.0f}x")


if __name__ == "__main__":
    main()
