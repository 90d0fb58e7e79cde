"""Seconds for every method and model on each kind of input. `inf` is a timeout, and `nan` a rejected input.

    python benchmarks/sweep.py methods --shapes wide --inputs plain missing --only auto hics

The features of a result are timed in features.py, and the panel in panel.py.
"""

import argparse
from functools import partial

import numpy as np
from sweep_inputs import INPUT_KINDS, SHAPES, generate_input, measure_case, parse_shape

import subspace_lab as sl

WARM_UP_SHAPE = (400, 8)
WARM_UP_TIMEOUT = 120
MAX_NEIGHBOUR_COUNT = 2500


def list_method_cases(row_count):
    return {name: {"method": name} for name in sl.methods()}


def list_model_cases(row_count):
    neighbour_counts = [k for k in sorted({5, 100, row_count // 2}) if k <= MAX_NEIGHBOUR_COUNT]
    models = {name: name for name in sl.outlier_models()} | {f"LOF-{k}": sl.LOF(k=k) for k in neighbour_counts}
    return {name: {"method": sl.HiCS(top=10), "model": model} for name, model in models.items()}


def time_detection(sweep_input, options, timeout):
    detect = partial(sl.detect, sweep_input.frame, progress=False, **sweep_input.options, **options)
    try:
        return measure_case(lambda: detect, timeout)
    except sl.InputError:
        return np.nan


def main():
    parts = {"methods": list_method_cases, "models": list_model_cases}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--shapes", nargs="+", default=SHAPES, help=f"{', '.join(SHAPES)} or ROWSxCOLUMNS")
    parser.add_argument("--inputs", nargs="+", choices=INPUT_KINDS, default=INPUT_KINDS)
    parser.add_argument("--only", nargs="+", type=str.lower, help="names of methods or models")
    parser.add_argument("--timeout", type=float, default=10, help="seconds for each case")
    arguments = parser.parse_args()
    for shape in map(parse_shape, arguments.shapes):
        inputs = {input_kind: generate_input(shape, input_kind) for input_kind in arguments.inputs}
        print(f"{f'{shape[0]:,} x {shape[1]}':<16}", *(f"{input_kind:>10}" for input_kind in inputs))
        for name, options in parts[arguments.part](shape[0]).items():
            if arguments.only and name.lower() not in arguments.only:
                continue
            time_detection(generate_input(WARM_UP_SHAPE, "missing"), options, WARM_UP_TIMEOUT)
            durations = [time_detection(sweep_input, options, arguments.timeout) for sweep_input in inputs.values()]
            print(f"{name:<16}", *(f"{seconds:10.3g}" for seconds in durations), flush=True)


if __name__ == "__main__":
    main()
