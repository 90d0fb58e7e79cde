"""Example data sets that need no network."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
lazy from sklearn.datasets import load_wine

import subspace_lab as sl

_UNITS = {
    "temperature": "°C",
    "humidity": "%",
    "sunlight": "W/m²",
    "solar_power": "kW",
    "traffic": "cars/h",
    "noise": "dB",
    "no2": "µg/m³",
    "wind": "m/s",
    "pressure": "hPa",
}
# (station, variable, start day as a fraction of the period, start hour, duration in hours)
_FAULTS = (("harbour", "noise", 0.2, 2, 3), ("park", "solar_power", 0.5, 11, 3), ("centre", "humidity", 0.8, 14, 2))


def sensors(days: int = 28, seed: int = 0) -> xr.Dataset:
    """Generate hourly readings of nine sensors at three stations, with three short faults.

    In each fault, one sensor repeats its values from 12 hours earlier. Each faulty value is in the normal range, and is
    an outlier only in combination with the other readings of its hour.

    Parameters
    ----------
    days : int, default 28
        The length of the series.
    seed : int, default 0
        The seed of the random number generator.

    Returns
    -------
    xarray.Dataset
        One variable for each sensor, with the dimensions `time` and `station`. ``attrs["faults"]`` lists the faults.

    Examples
    --------
    >>> from subspace_widgets import demos
    >>> dict(demos.sensors(days=7).sizes)
    {'time': 168, 'station': 3}
    """
    rng = np.random.default_rng(seed)
    timestamps = pd.date_range("2024-06-03", periods=24 * days, freq="h")
    station_names = ["centre", "harbour", "park"]
    shape, hour_of_day = (len(timestamps), len(station_names)), timestamps.hour.to_numpy()[:, None]

    def draw_noise(standard_deviation: float) -> np.ndarray:
        return rng.normal(0, standard_deviation, shape)

    def draw_drift(window_hours: int) -> np.ndarray:
        white_noise = rng.normal(size=(shape[0] + window_hours - 1, shape[1]))
        return (
            np.lib.stride_tricks.sliding_window_view(white_noise, window_hours, axis=0).sum(axis=-1) / window_hours**0.5
        )

    daylight = np.clip(np.sin((hour_of_day - 5) / 16 * np.pi), 0, None)
    sunlight = daylight * (640 + 180 * np.tanh(draw_drift(5))) + np.abs(draw_noise(8))
    temperature = 18 + 6 * np.sin((hour_of_day - 9) / 12 * np.pi) + 2 * np.tanh(draw_drift(12)) + draw_noise(0.5)
    traffic = (520 - 420 * np.cos((hour_of_day - 3) / 12 * np.pi)) * rng.uniform(0.75, 1.25, shape)
    readings = {
        "temperature": temperature,
        "humidity": 64 - 3.1 * (temperature - 18) + draw_noise(2.2),
        "sunlight": sunlight,
        "solar_power": 0.0052 * sunlight * (1 + draw_noise(0.04)) + np.abs(draw_noise(0.03)),
        "traffic": traffic,
        "noise": 10 * np.log10(traffic) + 38 + draw_noise(0.45),
        "no2": 9 + 0.034 * traffic + draw_noise(2.0),
        "wind": 4 + 3 * np.tanh(draw_drift(4)) + draw_noise(0.2),
        "pressure": 1014 + 9 * np.tanh(draw_drift(8)) + draw_noise(0.5),
    }
    fault_descriptions = []
    for station, variable, start_fraction, first_hour, duration_hours in _FAULTS:
        fault_indices = 24 * int(start_fraction * days) + first_hour + np.arange(duration_hours)
        series = readings[variable][:, station_names.index(station)]
        series[fault_indices] = series[fault_indices - 12]
        fault_descriptions.append(
            f"{station}: {variable} from {timestamps[fault_indices[0]]:%Y-%m-%d %H:%M} for {duration_hours} h"
        )
    return xr.Dataset(
        {name: (("time", "station"), values.round(2), {"units": _UNITS[name]}) for name, values in readings.items()},
        coords={"time": timestamps, "station": station_names},
        attrs={"faults": "; ".join(fault_descriptions)},
    )


def planted() -> pd.DataFrame:
    """Generate 1,000 rows in 20 columns, with outliers planted in four small subspaces.

    Returns
    -------
    pandas.DataFrame
        The table of `subspace_lab.planted` with its defaults. The further column `outlier` marks the outliers.

    Examples
    --------
    >>> from subspace_widgets import demos
    >>> demos.planted().shape
    (1000, 21)
    """
    return sl.planted()


def wines() -> pd.DataFrame:
    """Load the chemical analyses of 178 Italian wines from scikit-learn.

    Returns
    -------
    pandas.DataFrame
        13 measurements, and the column `cultivar` with the values "A", "B" and "C".

    References
    ----------
    Forina et al., "Wine", UCI Machine Learning Repository.

    Examples
    --------
    >>> from subspace_widgets import demos
    >>> demos.wines().shape
    (178, 14)
    """
    wine_data = load_wine(as_frame=True)
    return wine_data.data.assign(cultivar=np.array(["A", "B", "C"])[wine_data.target]).rename_axis("wine")


DEMOS: dict[str, Callable[[], Any]] = {"city sensors": sensors, "planted outliers": planted, "wines": wines}
