"""Helpers that the benchmarks share: data loading, timing, tables and ELKI."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

DATA_DIRECTORY = Path(os.environ.get("SUBSPACE_LAB_DATA", Path(__file__).parents[2] / "shared" / "data"))
ELKI_JAR = Path("/usr/share/java/elki.jar")


def skip_benchmark(reason):
    print(f"skipped: {reason}")
    sys.exit(0)


def load_labelled_sets(directory, pattern="*.csv*"):
    """Yield (name, values, outlier mask) for each table in a subdirectory of the benchmark data."""
    if not (DATA_DIRECTORY / directory).is_dir():
        skip_benchmark(f"no benchmark data in {DATA_DIRECTORY / directory}; set SUBSPACE_LAB_DATA")
    for data_path in sorted((DATA_DIRECTORY / directory).glob(pattern)):
        frame = pd.read_csv(data_path)
        outlier_mask = frame.pop("outlier").to_numpy() > 0
        yield data_path.name.split(".")[0], frame.to_numpy(float), outlier_mask


def measure_best_time(function, repeat_count=3):
    """Call `function` `repeat_count` times, and return its shortest wall time in seconds and its result."""
    durations = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        result = function()
        durations.append(time.perf_counter() - start_time)
    return min(durations), result


def print_records(records):
    """Print a list of dictionaries as a table, and return it as a frame."""
    frame = pd.DataFrame(records)
    print(frame.to_string(index=False, float_format=lambda value: f"{value:.4g}"), flush=True)
    return frame


def run_elki(values, *elki_arguments):
    """Run Debian's ELKI, and return the seconds that it reports for the algorithm alone, and its output."""
    if not ELKI_JAR.exists():
        skip_benchmark("ELKI is missing; install Debian's elki package")
    with tempfile.TemporaryDirectory() as directory:
        data_path = Path(directory) / "data.txt"
        np.savetxt(data_path, values, fmt="%.10f")
        main_class = "de.lmu.ifi.dbs.elki.application.KDDCLIApplication"
        command = ["java", "-cp", ELKI_JAR, main_class, "-dbc.in", data_path, "-time", *map(str, elki_arguments)]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return int(re.findall(r"algorithm\S*\.runtime: (\d+) ms", output)[-1]) / 1000, output


def get_data_path(relative_path):
    """Return a path in the benchmark data, or skip the benchmark if it is absent."""
    if not (DATA_DIRECTORY / relative_path).exists():
        skip_benchmark(f"no benchmark data in {DATA_DIRECTORY / relative_path}; set SUBSPACE_LAB_DATA")
    return DATA_DIRECTORY / relative_path


def load_labelled_frames(*directories):
    """Yield (name, frame, outlier mask) for each CSV or Parquet table in subdirectories of the benchmark data."""
    for directory in map(get_data_path, directories):
        for data_path in sorted([*directory.glob("*.csv*"), *directory.glob("*.parquet")]):
            frame = pd.read_parquet(data_path) if data_path.suffix == ".parquet" else pd.read_csv(data_path)
            yield data_path.name.split(".")[0], frame.drop(columns="outlier"), frame["outlier"].to_numpy() > 0


def run_selected_parts(parts, description):
    """Call the functions in `parts` that the command line names, or all of them."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", choices=list(parts))
    for name in parser.parse_args().parts or parts:
        print(f"\n{name}", flush=True)
        parts[name]()
