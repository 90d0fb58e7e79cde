import numpy as np
import pandas as pd
import pytest

from subspace_lab.temporal.faults import find_faults
from subspace_lab.temporal.kinds import FaultKind
from subspace_lab.temporal.prediction import predict_cells
from subspace_lab.temporal.sensors import Clock, SensorSeries
from tests.support.sensor_data import (
    FAULT_KINDS,
    generate_autoregression,
    generate_sensors,
    generate_weather,
    inject_fault,
)


def prepare_sensors(frame):
    periods = np.where(frame.columns == "wind_direction", 360, np.nan)
    return SensorSeries.prepare(frame.to_numpy(), periods, Clock(3600.0 * np.arange(len(frame)), 3600.0, True))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", FAULT_KINDS)
def test_find_faults_names_the_sensor_the_kind_and_the_time(kind, seed):
    start, stop = 900, 901 if kind == "spike" else 1100
    (fault,) = find_faults(prepare_sensors(inject_fault(generate_sensors(seed=seed), "s2", kind, start, stop)))
    assert (fault.column, fault.kind) == (2, FaultKind[kind.upper()])
    assert (fault.start, fault.stop) == pytest.approx((start, stop), abs=0 if kind == "spike" else 20)


@pytest.mark.parametrize(("start", "stop"), [(0, 1000), (700, 1700), (2000, 3000)])
def test_find_faults_measures_an_offset_that_lasts_a_third_of_the_record(start, stop):
    frame = generate_sensors()
    frame.iloc[start:stop, 4] -= 9
    (fault,) = find_faults(prepare_sensors(frame))
    assert fault[:4] == (4, start, stop, FaultKind.OFFSET)
    assert fault.size == pytest.approx(-9, rel=0.15)


def test_find_faults_finds_an_offset_of_a_sensor_without_partners():
    frame = generate_sensors()[["s0"]]
    frame.iloc[500:600] += 40
    assert [fault[:4] for fault in find_faults(prepare_sensors(frame))] == [(0, 500, 600, FaultKind.OFFSET)]


def test_find_faults_finds_each_of_ten_spikes_in_one_sensor():
    frame, steps = generate_sensors(), list(range(100, 3000, 290))
    frame.iloc[steps, 1] += 12
    assert [(fault.column, fault.start) for fault in find_faults(prepare_sensors(frame))] == [
        (1, step) for step in steps
    ]


@pytest.mark.parametrize("seed", range(3))
def test_find_faults_accepts_weather_dry_spells_nights_fog_and_totals(seed):
    assert find_faults(prepare_sensors(generate_weather(seed=seed))) == []


def test_find_faults_accepts_saturation_although_noise_exceeds_it():
    frame = inject_fault(generate_weather(), "humidity", "noise", 7000, 7100)
    assert frame["humidity"].max() > 100
    assert [fault.kind for fault in find_faults(prepare_sensors(frame))] == [FaultKind.NOISE]


def test_find_faults_finds_a_dead_anemometer_among_calms():
    frame = generate_weather()
    frame.iloc[3000 : 3000 + 11 * 168, frame.columns.get_loc("wind_low")] = 0
    (fault,) = find_faults(prepare_sensors(frame))
    assert (frame.columns[fault.column], fault.kind) == ("wind_low", FaultKind.STUCK)
    assert (fault.start, fault.stop) == pytest.approx((3000, 3000 + 11 * 168), abs=24)


def test_find_faults_finds_a_sensor_that_dies_at_a_value_just_outside_its_range():
    frame = generate_sensors()[["s0"]].assign(s0=4 + 3 * np.tanh(np.random.default_rng(0).normal(size=3000)))
    frame.iloc[500:700] = 0
    assert [fault[:4] for fault in find_faults(prepare_sensors(frame))] == [(0, 500, 700, FaultKind.STUCK)]


def test_predict_cells_covers_ordinary_values_and_restores_a_stuck_sensor():
    clean = generate_sensors()
    sensors = prepare_sensors(inject_fault(clean, "s2", "stuck", 900, 1100))
    cells = predict_cells(sensors, find_faults(sensors))
    errors = np.abs(cells.values - clean.to_numpy().T)
    assert 0.9 < np.mean(errors < cells.half_widths) < 0.99
    assert errors[2, 900:1100].mean() < 0.15 * clean["s2"].std()


@pytest.mark.parametrize("wild_value", [1e12, -1e300, np.nan])
def test_find_faults_is_not_misled_by_a_wild_value_or_empty_columns(wild_value):
    frame = inject_fault(generate_sensors(), "s2", "offset", 900, 1100).assign(empty=np.nan, constant=1.0)
    frame.iloc[2000, 0] = wild_value
    expected = [(2, 900, 1100)] if np.isnan(wild_value) else [(0, 2000, 2001), (2, 900, 1100)]
    assert [fault[:3] for fault in find_faults(prepare_sensors(frame))] == expected


def generate_curved_sensors(curve):
    rng = np.random.default_rng(0)
    signal = generate_autoregression(rng, 8000, 0.95)
    values = np.column_stack([signal, signal, curve(signal), -signal])
    return pd.DataFrame(values + 0.1 * rng.normal(size=values.shape))


@pytest.mark.parametrize("curve", [lambda signal: np.exp(signal / 2), lambda signal: np.minimum(signal, 1.5)])
def test_find_faults_accepts_a_curved_relation_and_finds_an_offset_in_it(curve):
    frame = generate_curved_sensors(curve)
    frame.iloc[3000:3200, 2] -= 1.2
    faults = [fault for fault in find_faults(prepare_sensors(frame)) if fault.stop - fault.start > 10]
    assert [fault[:3] for fault in faults] == [(2, 3000, 3200)]
