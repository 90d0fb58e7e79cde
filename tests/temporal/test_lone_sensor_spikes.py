import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import subspace_lab as sl

STEP_COUNT = 5000


@pytest.mark.parametrize("has_unrelated_sensor", [False, True])
@pytest.mark.parametrize("seed", [0, 1, 3])
def test_detect_flags_only_the_spikes_of_a_smooth_lone_sensor(seed, has_unrelated_sensor):
    rng = np.random.default_rng(seed)
    wander = lfilter([1], [1, -0.99], rng.normal(size=STEP_COUNT))
    values = wander / wander.std() + np.sin(2 * np.pi * np.arange(STEP_COUNT) / 24)
    is_spike = rng.random(STEP_COUNT) < 0.005
    values[is_spike] += rng.choice([-1, 1], is_spike.sum()) * rng.uniform(8, 15, is_spike.sum())
    frame = pd.DataFrame({"level": values}, pd.date_range("2020", periods=STEP_COUNT, freq="h"))
    if has_unrelated_sensor:
        frame["other"] = lfilter([1], [1, -0.95], rng.normal(size=STEP_COUNT))
    np.testing.assert_array_equal(sl.detect(frame).cell_flags.to_numpy()[:, 0], is_spike)
