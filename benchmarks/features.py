"""Seconds for every feature of a result, by function, command and two-process cluster, beside a peer's.

    python benchmarks/features.py function --shapes long --inputs time --only detect events

One interface, shape and input take about a minute. Each feature is timed on a new result, so no cache is filled. A
feature without a peer is compared with the plain run. `inf` is a timeout.
"""

import argparse
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import IterativeImputer
from sweep_inputs import INPUT_KINDS, SHAPES, TIME_KINDS, SweepInput, generate_input, measure_case, parse_shape
from time_series import score_windowed_k_means
from workers import start_process_cluster

import subspace_lab as sl

WARM_UP_SHAPE = (800, 8)
WARM_UP_TIMEOUT = 120
MAX_WORKBOOK_CELL_COUNT = 500_000  # pandas writes about 100,000 cells a second
SINGLE_UPDATE_COUNT = 100
PEER_SCRIPT = """
import sys, pandas, sklearn.ensemble
values = pandas.read_csv(sys.argv[1]).select_dtypes("number")
sklearn.ensemble.IsolationForest(n_jobs=-1).fit(values).score_samples(values)
"""


class Case(NamedTuple):
    """Each function does the untimed preparation, and returns the call to time."""

    create_call: Callable
    peer_name: str = "plain run"
    create_peer_call: Callable | None = None


@dataclass
class Workload:
    """One input, and what its cases need."""

    data: SweepInput
    has_time: bool
    directory: Path
    client: object

    def detect(self, **options):
        options = {"client": self.client, "progress": False} | self.data.options | options
        return sl.detect(self.data.frame, **options)

    def on_result(self, function):
        return lambda: partial(function, self.detect())

    @cached_property
    def peer_values(self):
        """The attributes, with categories as integer codes."""
        frame = self.data.frame.filter(regex=r"^x\d+$")
        codes = {name: frame[name].factorize()[0] for name in frame.select_dtypes("str")}
        return frame.assign(**codes).to_numpy(float)

    def fit_forest(self):
        return IsolationForest(n_jobs=-1, random_state=0).fit(self.peer_values)

    def create_detector_peer(self):
        if self.has_time:
            return "k-means", lambda: partial(score_windowed_k_means, self.peer_values)
        return "IsolationForest", lambda: lambda: self.fit_forest().score_samples(self.peer_values)

    def create_scorer_peer(self, row_count=None, call_count=1):
        def score_rows(forest):
            for _ in range(call_count):
                forest.score_samples(self.peer_values[:row_count])

        return "IsolationForest", lambda: partial(score_rows, self.fit_forest())

    def create_imputer_peer(self):
        """One round of regressions, which fills one cell in each column."""
        values = self.peer_values.copy()
        np.fill_diagonal(values, np.nan)
        imputer = IterativeImputer(max_iter=1, n_nearest_features=20, random_state=0)
        return "IterativeImputer", lambda: partial(imputer.fit_transform, values)

    def create_export_case(self, extension, pandas_method_name):
        """pandas writes the same table, which is read from our Parquet export."""
        path = self.directory / f"export{extension}"

        def create_peer_call():
            self.detect().export(self.directory / "table.parquet")
            write_frame = getattr(pd.read_parquet(self.directory / "table.parquet"), pandas_method_name)
            return partial(write_frame, self.directory / f"peer{extension}", index=False)

        return Case(self.on_result(lambda result: result.export(path)), pandas_method_name, create_peer_call)


def review_top_row(result):
    return result.mark_rows_at(result.ranking(1), "outlier").top(20, reviewed=False)


def list_function_cases(workload):
    on_result, directory, new_rows = workload.on_result, workload.directory, workload.data.new_rows

    def update_row_by_row(monitor, rows):
        for row in rows:
            monitor.update(row)

    def create_update_call():
        rows = [new_rows[start : start + 1] for start in range(SINGLE_UPDATE_COUNT)]
        return partial(update_row_by_row, workload.detect().create_monitor(), rows)

    def create_load_call():
        workload.detect().save(directory / "saved.nc")
        return partial(sl.load, directory / "saved.nc")

    cases = {
        "detect": Case(lambda: workload.detect, *workload.create_detector_peer()),
        "top": Case(on_result(lambda result: result.top(100))),
        "explain": Case(on_result(lambda result: str(result.explain_at(int(result.ranking(1)[0]))))),
        "patterns": Case(on_result(lambda result: result.group_outliers())),
        "review": Case(on_result(review_top_row)),
        "cell-scores": Case(on_result(lambda result: result.cell_scores.to_numpy())),
        "predictions": Case(on_result(lambda result: result.predicted_values.load()), *workload.create_imputer_peer()),
        "clean": Case(on_result(lambda result: result.clean_data())),
        "fill": Case(on_result(lambda result: result.clean_data("predicted")), *workload.create_imputer_peer()),
        "score": Case(on_result(lambda result: result.score(new_rows)), *workload.create_scorer_peer()),
        "monitor": Case(on_result(lambda result: result.create_monitor().update(new_rows))),
        "updates": Case(create_update_call, *workload.create_scorer_peer(1, SINGLE_UPDATE_COUNT)),
        "csv": workload.create_export_case(".csv", "to_csv"),
        "parquet": workload.create_export_case(".parquet", "to_parquet"),
        "netcdf": Case(on_result(lambda result: result.export(directory / "export.nc"))),
        "report": Case(on_result(lambda result: result.report(directory / "report.html"))),
        "save": Case(on_result(lambda result: result.save(directory / "saved.nc"))),
        "load": Case(create_load_call),
    }
    if workload.data.frame.size <= MAX_WORKBOOK_CELL_COUNT:
        cases["xlsx"] = workload.create_export_case(".xlsx", "to_excel")
    if workload.has_time:
        cases["events"] = Case(on_result(lambda result: result.events()))
        cases["no-time"] = Case(lambda: partial(workload.detect, time=False))
    return cases


def list_cluster_cases(workload):
    """The features that use a cluster, each beside the same call on this process's threads."""
    new_rows, store_path = workload.data.new_rows, workload.directory / "scores.zarr"

    def compute_cell_scores(result, client):
        return result.cell_scores.compute(scheduler=client or "threads")

    def compare_clients(create_call):
        return Case(partial(create_call, workload.client), "threads", partial(create_call, False))

    return {
        "detect": compare_clients(lambda client: partial(workload.detect, client=client)),
        "store": compare_clients(lambda client: partial(workload.detect, client=client, out=store_path)),
        "score": compare_clients(lambda client: partial(workload.detect().score, new_rows, client=client)),
        "cell-scores": compare_clients(lambda client: partial(compute_cell_scores, workload.detect(), client)),
    }


def list_command_cases(workload):
    """Each time includes starting Python and reading a CSV file."""
    directory, program = workload.directory, [Path(sys.executable).with_name("subspace-lab")]
    workload.data.frame.to_csv(directory / "data.csv", index=False)
    workload.data.new_rows.to_csv(directory / "new.csv", index=False)
    detect = [*program, "detect", "data.csv", *(f"--{key}={value}" for key, value in workload.data.options.items())]

    def create_call(*command):
        return partial(subprocess.run, command, cwd=directory, stdout=subprocess.DEVNULL, check=True)

    def create_saved_call(*arguments):
        if not (directory / "saved.nc").exists():
            create_call(*detect, "--save=saved.nc")()
        return create_call(*program, *arguments)

    options_by_name = {
        "clean": ["--clean=clean.csv"],
        "fill": ["--clean=clean.csv", "--fill=predicted"],
        "csv": ["--out=export.csv"],
        "parquet": ["--out=export.parquet"],
        "report": ["--report=report.html"],
        "save": ["--save=saved.nc"],
    }
    if workload.has_time:
        options_by_name["events"] = ["--events"]
    create_peer_call = partial(create_call, sys.executable, "-c", PEER_SCRIPT, "data.csv")
    return {
        "detect": Case(partial(create_call, *detect), "IsolationForest", create_peer_call),
        **{name: Case(partial(create_call, *detect, *options)) for name, options in options_by_name.items()},
        "score": Case(partial(create_saved_call, "score", "saved.nc", "new.csv")),
        "monitor": Case(partial(create_saved_call, "monitor", "saved.nc", "new.csv", "--once")),
    }


INTERFACES = {"function": list_function_cases, "command": list_command_cases, "cluster": list_cluster_cases}


def measure_cases(arguments, shape, input_kind, client, is_warm_up=False):
    """Yield each case's name, its seconds, its peer's name and the peer's seconds."""
    with tempfile.TemporaryDirectory() as directory:
        workload = Workload(generate_input(shape, input_kind), input_kind in TIME_KINDS, Path(directory), client)
        timeout, plain_seconds = WARM_UP_TIMEOUT if is_warm_up else arguments.timeout, np.nan
        for name, case in INTERFACES[arguments.interface](workload).items():
            if name != "detect" and arguments.only and name not in arguments.only:
                continue
            seconds = measure_case(case.create_call, timeout)
            if name == "detect":
                plain_seconds = seconds
            if case.create_peer_call is None or arguments.no_peers or is_warm_up:
                yield name, seconds, "plain run", plain_seconds
            else:
                yield name, seconds, case.peer_name, measure_case(case.create_peer_call, timeout)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("interface", choices=INTERFACES)
    parser.add_argument("--shapes", nargs="+", default=SHAPES, help=f"{', '.join(SHAPES)} or ROWSxCOLUMNS")
    parser.add_argument("--inputs", nargs="+", choices=INPUT_KINDS, default=INPUT_KINDS)
    parser.add_argument("--only", nargs="+", help="names of features")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--timeout", type=float, default=15, help="seconds for each case")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", category=ConvergenceWarning)
    with start_process_cluster(2) if arguments.interface == "cluster" else nullcontext(False) as client:
        if arguments.interface != "command":  # imports modules and loads kernels, which each command does anew
            list(measure_cases(arguments, WARM_UP_SHAPE, arguments.inputs[-1], client, is_warm_up=True))
        for shape in map(parse_shape, arguments.shapes):
            for input_kind in arguments.inputs:
                print(f"\n{shape[0]:,} x {shape[1]}, {input_kind}: seconds, the peer's seconds, and our time over its")
                for name, seconds, peer_name, peer_seconds in measure_cases(arguments, shape, input_kind, client):
                    ratio = seconds / peer_seconds
                    print(f"{name:<12}{seconds:8.3f}{peer_seconds:8.3f}{ratio:8.2f}  {peer_name}", flush=True)


if __name__ == "__main__":
    main()
