"""Whole processes: importing, --help, a small file, and the first run after installation.

python benchmarks/startup.py [--repeats N] [--skip-first-run]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import print_records

import subspace_lab as sl

PEER_SCRIPT = """
import sys, pandas
from pyod.models.iforest import IForest
frame = pandas.read_csv(sys.argv[1], index_col="name")
print(frame.assign(score=IForest().fit(frame.to_numpy()).decision_scores_).nlargest(10, "score"))
"""
COMMAND = Path(sys.executable).with_name("subspace-lab")


def time_command(command, **environment):
    """Wall seconds, processor seconds, and what the process wrote to stderr."""
    start_time, initial_times = time.perf_counter(), os.times()
    process = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if process.returncode:
        sys.exit(process.stderr)
    return time.perf_counter() - start_time, sum(os.times()[2:4]) - sum(initial_times[2:4]), process.stderr


def compare_commands(job_name, our_command, peer_name, peer_command, repeat_count):
    """Alternate the two commands, so that both see the same machine load. The first round only fills the caches."""
    measurements = [(*time_command(our_command)[:2], *time_command(peer_command)[:2]) for _ in range(repeat_count + 1)][
        1:
    ]
    our_seconds, our_cpu_seconds, peer_seconds, peer_cpu_seconds = map(min, zip(*measurements, strict=True))
    return {
        "work": job_name,
        "seconds": our_seconds,
        "peer": peer_name,
        "peer's seconds": peer_seconds,
        "speed-up": peer_seconds / our_seconds,
        "in processor time": peer_cpu_seconds / our_cpu_seconds,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--skip-first-run", action="store_true")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as directory:
        csv_path = Path(directory, "table.csv")
        frame = sl.planted(500, 20).drop(columns="outlier")
        frame.set_axis([f"row {row_index}" for row_index in frame.index]).to_csv(csv_path, index_label="name")
        # An installed package has its bytecode; here the first turn writes it.
        os.environ |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(Path(directory, "bytecode"))}
        python_command, detect_command = [sys.executable, "-c"], [COMMAND, "detect", csv_path]
        print_records(
            compare_commands(*case, options.repeats)
            for case in (
                (
                    "import subspace_lab",
                    [*python_command, "import subspace_lab"],
                    "import xarray",
                    [*python_command, "import xarray"],
                ),
                ("subspace-lab --help", [COMMAND, "--help"], "import xarray", [*python_command, "import xarray"]),
                (
                    "subspace-lab detect, 500 x 20",
                    detect_command,
                    "pandas and PyOD's IForest",
                    [*python_command, PEER_SCRIPT, csv_path],
                ),
            )
        )
        if not options.skip_first_run:
            seconds, cpu_seconds, stderr_text = time_command(
                detect_command, NUMBA_CACHE_DIR=str(Path(directory, "empty cache"))
            )
            print(f"\nThe first run, with no compiled kernels: {seconds:.1f} s ({cpu_seconds:.1f} s of processor time)")
            print(f"The compiling was announced: {'compiling' in stderr_text}")


if __name__ == "__main__":
    main()
