"""Angles wrap around."""

import numpy as np
import pandas as pd
import pytest

import subspace_lab as sl


def compute_angle_distance(first, second, period=360):
    return np.abs((first - second + period / 2) % period - period / 2)


@pytest.mark.parametrize("period", [360, 24])
def test_detect_flags_the_opposite_of_a_direction_that_straddles_zero(period):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"phase": rng.normal(0, period / 36, 1000) % period, "speed": rng.normal(size=1000)})
    frame.loc[:2, "phase"] = period / 2, 0, period
    result = sl.detect(frame, circular={"phase": period})
    assert result.top(1).index[0] == 0
    assert result.flags[:3].to_numpy().tolist() == [True, False, False]
    assert compute_angle_distance(result.explain(0).predicted, 0, period) < period / 100


def test_detect_predicts_one_angle_from_another_across_zero():
    rng = np.random.default_rng(0)
    lower_vane = np.r_[340, rng.uniform(0, 360, 1499)]
    frame = pd.DataFrame(
        {name: lower_vane + rng.normal(offset, 3, 1500) for name, offset in {"a": 0, "b": 30, "c": 70}.items()}
    )
    frame.loc[0, "b"] += 60
    result = sl.detect(frame % 360, circular=dict.fromkeys(frame, 360))
    assert result.top(1).index[0] == 0
    assert result.flags[1:].mean() <= 0.003
    assert result.explain(0).suspect == "b"
    assert compute_angle_distance(result.predicted_values["b"].to_numpy(), lower_vane + 30).max() < 12


def test_detect_gives_the_same_scores_after_whole_turns():
    rng = np.random.default_rng(0)
    angles = rng.normal(0, 40, 1000)
    frame = pd.DataFrame({"angle": angles, "load": np.sin(np.radians(angles)) + rng.normal(0, 0.05, 1000)})
    signed, unsigned = (
        sl.detect(table, circular={"angle": 360}) for table in (frame, frame.assign(angle=angles % 360))
    )
    np.testing.assert_allclose(signed.scores, unsigned.scores, atol=0.1)
