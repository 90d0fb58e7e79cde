"""The spikes of a loose contact are faults however frequent they are, and natural bursts are not."""

import numpy as np
import pytest

import subspace_lab as sl
from subspace_lab.temporal.faults import find_faults
from subspace_lab.temporal.kinds import FaultKind
from tests.support.sensor_data import generate_autoregression, generate_sensors, inject_fault
from tests.temporal.test_faults import prepare_sensors

STEP_COUNT = 3000
SPIKE_SIZES = {
    "both signs": lambda rng: rng.choice([-1, 1], STEP_COUNT) * rng.uniform(60, 120, STEP_COUNT),
    "upward": lambda rng: rng.uniform(30, 200, STEP_COUNT),
    "downward": lambda rng: np.full(STEP_COUNT, -40.0),
}
BURSTS = {
    "lognormal": lambda rng: rng.lognormal(0, 2, STEP_COUNT),
    "student": lambda rng: 5 * rng.standard_t(2, STEP_COUNT),
    "exponential": lambda rng: (rng.random(STEP_COUNT) < 0.05) * rng.exponential(300, STEP_COUNT),
    "pareto": lambda rng: (rng.random(STEP_COUNT) < 0.05) * 100 * (1 + rng.pareto(1.5, STEP_COUNT)),
    "skewed": lambda rng: (rng.random(STEP_COUNT) < 0.05) * rng.lognormal(5, 0.4, STEP_COUNT),
    "on and off": lambda rng: 200 * (generate_autoregression(rng, STEP_COUNT, 0.8) > 1.6),
    "scheduled": lambda _: 200 * (np.arange(STEP_COUNT) % 24 == 0),
}


def draw_spikes(fraction, size_name="both signs"):
    rng = np.random.default_rng(0)
    return (rng.random(STEP_COUNT) < fraction) * SPIKE_SIZES[size_name](rng)


@pytest.mark.parametrize("names", [["s2"], ["s1", "s2", "s3"]])
@pytest.mark.parametrize("size_name", SPIKE_SIZES)
@pytest.mark.parametrize("fraction", [0.02, 0.05, 0.1])
def test_find_faults_finds_exactly_the_frequent_spikes(fraction, size_name, names):
    frame, spikes = generate_sensors()[names], draw_spikes(fraction, size_name)
    frame["s2"] += spikes
    faults = find_faults(prepare_sensors(frame))
    assert {(names[fault.column], fault.kind) for fault in faults} == {("s2", FaultKind.SPIKE)}
    assert [step for fault in faults for step in range(fault.start, fault.stop)] == np.flatnonzero(spikes).tolist()
    assert [fault.size for fault in faults] == pytest.approx([spikes[fault.start] for fault in faults], abs=15)


def test_find_faults_finds_an_offset_among_frequent_spikes():
    frame = inject_fault(generate_sensors(), "s2", "offset", 900, 1100)
    frame["s2"] += draw_spikes(0.05)
    (fault,) = (fault for fault in find_faults(prepare_sensors(frame)) if fault.kind != FaultKind.SPIKE)
    assert (fault.column, fault.kind) == (2, FaultKind.OFFSET)
    assert (fault.start, fault.stop) == pytest.approx((900, 1100), abs=3)


@pytest.mark.parametrize("burst_name", BURSTS)
def test_prepare_keeps_natural_bursts(burst_name):
    frame = generate_sensors()[["s2"]]
    frame["s2"] += BURSTS[burst_name](np.random.default_rng(0))
    assert prepare_sensors(frame).frequent_spikes == []


def test_prepare_keeps_isolated_showers():
    assert prepare_sensors(generate_sensors().assign(rain=draw_spikes(0.05, "upward"))).frequent_spikes == []


def test_prepare_keeps_spikes_that_two_sensors_share():
    frame = generate_sensors()
    frame[["s1", "s2"]] += draw_spikes(0.05)[:, None]
    assert prepare_sensors(frame).frequent_spikes == []


@pytest.mark.slow
def test_detect_flags_only_the_cells_of_frequent_spikes():
    clean, spikes = generate_sensors(), draw_spikes(0.05)
    result = sl.detect(clean.assign(s2=clean["s2"] + spikes))
    expected = np.outer(spikes != 0, clean.columns == "s2")
    np.testing.assert_array_equal(result.cell_flags, expected)
    assert result.cell_scores.to_numpy()[expected].min() > 5
