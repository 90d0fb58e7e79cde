"""A simulated rig for the tests of monitoring."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

FITTED_ROW_COUNT = 600
FAULT_ROWS = slice(200, 260)  # of the new rows


def simulate_rig(row_count=1000, seed=0):
    """Three sensors follow one load; `level` is a random walk, and `energy` a running total."""
    rng = np.random.default_rng(seed)
    load = lfilter([0.6], [1, -0.8], rng.normal(size=row_count))
    noise = rng.normal(0, 0.1, (3, row_count))
    columns = {
        "flow": 20 + load + noise[0],
        "pressure": 5 + 2 * load + noise[1],
        "current": 9 - load + noise[2],
        "level": rng.normal(size=row_count).cumsum(),
        "energy": rng.uniform(1, 2, row_count).cumsum(),
    }
    return pd.DataFrame(columns, pd.date_range("2024-03-01", periods=row_count, freq="min", name="time"))


def add_offset(frame, name="flow", size=1.0):
    faulty = frame.copy()
    faulty.loc[faulty.index[FAULT_ROWS], name] += size
    return faulty
