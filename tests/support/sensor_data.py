"""Generated sensor records, and faults to inject into them."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

FAULT_KINDS = ("spike", "stuck", "offset", "drift", "decoupled", "noise", "pattern")


def generate_autoregression(rng, shape, coefficient=0.97):
    return lfilter([np.sqrt(1 - coefficient**2)], [1, -coefficient], rng.normal(size=shape), axis=0)


def generate_sensors(step_count=3000, column_count=6, seed=0, frequency="h"):
    """Sensors that are mixtures of two slow signals and a daily cycle, with a little noise of their own."""
    rng = np.random.default_rng(seed)
    times = pd.date_range("2024-01-01", periods=step_count, freq=frequency, name="time")
    cycle = np.sin(2 * np.pi * (times.hour + times.minute / 60).to_numpy() / 24)
    signals = np.column_stack([generate_autoregression(rng, (step_count, 2)), cycle])
    angles = np.linspace(0, 1.5, column_count)
    values = signals @ [np.cos(angles), np.sin(angles), np.full(column_count, 0.4)]
    values += 0.06 * rng.normal(size=values.shape)
    return pd.DataFrame(10 * values + 50, times, [f"s{index}" for index in range(column_count)])


def inject_fault(frame, name, kind, start, stop):
    """Return a copy in which the column has a fault of about one standard deviation or two."""
    values, length = frame[name].to_numpy(copy=True), stop - start
    deviation, original = np.nanstd(values), values[start:stop]
    values[start:stop] = {
        "spike": original + 2 * deviation,
        "stuck": original[0],
        "offset": original + 1.2 * deviation,
        "drift": original + 2 * deviation * np.linspace(0, 1, length),
        "decoupled": values[::-1][start:stop].copy(),
        "noise": original + 0.6 * deviation * np.random.default_rng(start).normal(size=length),
        "pattern": original + deviation * np.sin(np.arange(length) * 2 * np.pi / 10),
    }[kind]
    return frame.assign(**{name: values})


def generate_weather(step_count=24 * 365, seed=0):
    """An hourly station without faults: a cold front, dry spells, nights, fog, calms and a rain total."""
    rng, times = np.random.default_rng(seed), pd.date_range("2024-01-01", periods=step_count, freq="h", name="time")
    phases = 2 * np.pi * times.hour.to_numpy() / 24

    def draw(coefficient):
        return generate_autoregression(rng, step_count, coefficient)

    temperature = 10 - 8 * np.cos(2 * np.pi * np.arange(step_count) / 8760) - 4 * np.cos(phases) + 3 * draw(0.98)
    temperature[step_count // 2 : step_count // 2 + 60] -= 12
    rain, wind = np.where(draw(0.9) > 1.5, rng.exponential(1.5, step_count), 0).round(1), (5 + 3 * draw(0.95)).clip(0)
    columns = {
        "air": temperature + 0.2 * draw(0),
        "shelter": temperature + 0.2 * draw(0),
        "humidity": np.minimum(120 - 4 * temperature + 10 * draw(0.98) + draw(0), 100),
        "radiation": (-np.cos(phases)).clip(0) * 800 * np.clip(0.6 + 0.25 * draw(0.9), 0.1, 1),
        "rain": rain,
        "rain_total": rain.cumsum(),
        "wind_low": (wind + 0.2 * draw(0)) * (wind > 0.8),
        "wind_high": (1.2 * wind + 0.2 * draw(0)) * (wind > 0.8),
        "wind_direction": (200 + 100 * draw(0.98)) % 360,
    }
    return pd.DataFrame(columns, times).round(1)
