"""CLIQUE, LOCI and OUTRES against ELKI's, on the same data with the same parameters. The target is 5 times.

python benchmarks/baselines.py [clique] [loci] [outres]

Our times run from the array to the result; ELKI's are its own figure for the algorithm alone.
"""

import sys
from functools import partial

import numpy as np
from common import measure_best_time, print_records, run_elki

import subspace_lab as sl

NO_OUTPUT_ARGUMENTS = ("-evaluator", "NoAutomaticEvaluation", "-resulthandler", "DiscardResultHandler")


def generate_scaled_values(row_count, column_count):
    values = sl.planted(row_count, column_count).drop(columns="outlier").to_numpy()
    return (values - values.min(axis=0)) / np.ptp(values, axis=0)


def compare_with_elki(job_name, values, function, *elki_arguments):
    our_seconds, _ = measure_best_time(function)
    peer_seconds, _ = run_elki(values, "-algorithm", *elki_arguments, *NO_OUTPUT_ARGUMENTS)
    return {
        "job": job_name,
        "data": "{} x {}".format(*values.shape),
        "ours s": our_seconds,
        "ELKI s": peer_seconds,
        "ratio": peer_seconds / our_seconds,
    }


def benchmark_clique():
    for row_count, column_count in ((2000, 10), (5000, 20), (20_000, 20)):
        values = generate_scaled_values(row_count, column_count)
        method = sl.Clique(bins=10, density=0.02, redundant=True, top=10**6)
        elki_arguments = ("clustering.subspace.CLIQUE", "-clique.xsi", 10, "-clique.tau", 0.02)
        yield compare_with_elki("CLIQUE", values, partial(sl.cluster, values, method), *elki_arguments)


def benchmark_loci():
    for row_count in (300, 500):
        values = generate_scaled_values(row_count, 4)
        elki_arguments = ("outlier.lof.LOCI", "-loci.rmax", 100, "-loci.nmin", 20, "-loci.alpha", 0.5)
        model = sl.LOCI(k=row_count)
        yield compare_with_elki(
            "LOCI, all radii", values, partial(sl.detect, values, "fullspace", model=model), *elki_arguments
        )
    # ELKI limits the radius, and sl.LOCI the neighbour count. ELKI gets the median of our radii, which favours it.
    values = generate_scaled_values(5000, 4)
    median_radius = np.median([np.sort(np.linalg.norm(values - row, axis=1))[99] for row in values[:200]])
    index_arguments = ("-db.index", "tree.spatial.kd.SmallMemoryKDTree")
    elki_arguments = (
        "outlier.lof.LOCI",
        "-loci.rmax",
        median_radius,
        "-loci.nmin",
        20,
        "-loci.alpha",
        0.5,
        *index_arguments,
    )
    yield compare_with_elki(
        "LOCI, 100 neighbours", values, lambda: sl.detect(values, "fullspace", model="loci"), *elki_arguments
    )


def benchmark_outres():
    for row_count, column_count in ((200, 4), (300, 5)):
        values, method = generate_scaled_values(row_count, column_count), sl.Outres(max_size=column_count)
        elki_arguments = ("outlier.subspace.OUTRES", "-outres.epsilon", 0.5)
        yield compare_with_elki("OUTRES", values, partial(sl.detect, values, method), *elki_arguments)


if __name__ == "__main__":
    parts = {"clique": benchmark_clique, "loci": benchmark_loci, "outres": benchmark_outres}
    print_records([row for name in sys.argv[1:] or parts for row in parts[name]()])
