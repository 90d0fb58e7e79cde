"""The generated tables of sweep.py and features.py, and a timer with a timeout."""

import signal
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import measure_best_time
from scipy.signal import lfilter

SHAPES = {"small": (1000, 10), "long": (200_000, 20), "wide": (5000, 300)}
INPUT_KINDS = ("plain", "tied", "skewed", "missing", "categories", "groups", "time", "stations")
TIME_KINDS = ("time", "stations")
_COLUMNS_PER_FACTOR = 4
_ERROR_ROW_FRACTION = 0.003
_MISSING_FRACTION = 0.05
_GROUP_COUNT = 8
_MAX_REPEATED_SECONDS = 0.3  # a shorter case is timed again, and its best time counts


class SweepInput(NamedTuple):
    frame: pd.DataFrame
    new_rows: pd.DataFrame  # as many again, from the same process
    options: dict  # for `sl.detect`


def parse_shape(text):
    """Parse a key of `SHAPES`, or ROWSxCOLUMNS."""
    return SHAPES[text] if text in SHAPES else tuple(map(int, text.split("x")))


def generate_input(shape, input_kind):
    """Generate columns that follow a few factors, linearly or along a curve, with one wrong cell in some rows."""
    rng, row_count, column_count = np.random.default_rng(18), 2 * shape[0], shape[1]
    group_count = _GROUP_COUNT if input_kind in ("groups", "stations") else 1
    group_ids = np.arange(row_count) % group_count
    factors = rng.normal(size=(row_count, column_count // _COLUMNS_PER_FACTOR + 1))
    if input_kind in TIME_KINDS:
        factors = lfilter([0.3], [1, -0.95], factors.reshape(row_count // group_count, -1), axis=0)
    values = factors.reshape(row_count, -1)[:, np.arange(column_count) // _COLUMNS_PER_FACTOR]
    values[:, 1::_COLUMNS_PER_FACTOR] = 2 * np.tanh(values[:, 1::_COLUMNS_PER_FACTOR])
    values += 0.15 * rng.normal(size=values.shape) + rng.normal(size=(group_count, column_count))[group_ids]
    error_rows = np.flatnonzero(rng.random(row_count) < _ERROR_ROW_FRACTION)
    values[error_rows, rng.integers(column_count, size=len(error_rows))] += 2.5

    frame = pd.DataFrame(values, columns=[f"x{index}" for index in range(column_count)])
    if input_kind == "skewed":
        frame = np.exp(frame)
    frame = frame.round(0 if input_kind == "tied" else 5)
    if input_kind == "missing":
        frame = frame.mask(rng.random(frame.shape) < _MISSING_FRACTION)
    if input_kind == "categories":
        for name in frame.columns[::5]:
            frame[name] = pd.qcut(frame[name], 6, list("abcdef")).astype(str)
    if group_count > 1:
        frame["site"] = np.array([f"site {index}" for index in range(group_count)])[group_ids]
    if input_kind in TIME_KINDS:
        frame["time"] = pd.date_range("2020", periods=row_count // group_count, freq="10min").repeat(group_count)
    options = {"by": "site"} if input_kind == "groups" else {}
    return SweepInput(frame[: shape[0]].copy(), frame[shape[0] :].copy(), options)


class CaseTimeout(BaseException):
    """Not an `Exception`, so that the timed code handles it as it does Ctrl-C."""


def _raise_timeout(signal_number, stack_frame):
    raise CaseTimeout


def measure_case(create_call, timeout):
    """Return the seconds that the function from `create_call()` takes, or infinity if they exceed `timeout`."""
    signal.signal(signal.SIGALRM, _raise_timeout)
    durations = []
    while len(durations) < 2 and sum(durations) < _MAX_REPEATED_SECONDS:
        call = create_call()
        signal.setitimer(signal.ITIMER_REAL, timeout)
        try:
            durations.append(measure_best_time(call, 1)[0])
        except CaseTimeout:
            return np.inf
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    return min(durations)
