"""Running totals in a table without a time, where only the order of the rows tells their increments."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from .alarms import Alarms, Symptom
from .config import MONITORING_CONFIG

_MAX_RATE_RATIO = 2.0  # between the blocks; the gaps of a column that the table is merely sorted by vary more
_MIN_RISING_FRACTION = 0.5
_LIMIT_RATIO = 3.0  # to the reference's largest deviation of an increment


class RunningTotals(NamedTuple):
    """Arrays by total. Only values beyond the fitted range are judged by their increments."""

    columns: np.ndarray
    maxima: np.ndarray
    centres: np.ndarray  # of the increments
    scales: np.ndarray
    limits: np.ndarray

    @classmethod
    def fit(cls, columns: np.ndarray, maxima: np.ndarray, increments: np.ndarray) -> RunningTotals:
        centres = np.nanmean(increments, axis=0)
        deviations = np.nanquantile(np.abs(increments - centres), MONITORING_CONFIG.limit_quantile, axis=0)
        limits = _LIMIT_RATIO * np.maximum(deviations, 1e-6 * np.abs(maxima))
        return cls(columns, maxima.astype(np.float64), centres, np.nanstd(increments, axis=0), limits)

    def create_state(self) -> np.ndarray:
        """Return each total's last value, and the number of rows since then."""
        return np.array([self.maxima, np.zeros(len(self.maxima))])

    def run(self, values: np.ndarray, state: np.ndarray) -> np.ndarray:
        """Advance `state`. Return ratios, predictions and scales by (row, total); NaN within the fitted range."""
        totals, rows = np.vstack([state[0], values[:, self.columns]]), np.arange(len(values) + 1.0)[:, None]
        value_rows = np.where(np.isnan(totals), np.nan, rows)
        value_rows[0] = -state[1]
        last_values, last_rows = (pd.DataFrame(part).ffill().to_numpy() for part in (totals, value_rows))
        state[:] = last_values[-1], len(values) - last_rows[-1]
        step_counts = rows[1:] - last_rows[:-1]
        predictions = np.maximum(last_values[:-1], self.maxima) + step_counts * self.centres
        ratios = np.abs(totals[1:] - predictions) / (self.limits * np.sqrt(step_counts))
        is_judged = (totals[1:] > self.maxima) | (last_values[:-1] > self.maxima)
        return np.where(is_judged, [ratios, predictions, self.scales * np.sqrt(step_counts)], np.nan)

    def find_alarms(self, values: np.ndarray, cells: np.ndarray, min_ratio: float) -> Alarms:
        """`cells` is the output of `run`."""
        rows, indices = np.nonzero(cells[0] > min_ratio)
        columns, (ratios, predictions, scales) = self.columns[indices], cells[:, rows, indices]
        symptoms = np.full(len(rows), Symptom.JUMP, np.int8)
        return Alarms(rows, columns, symptoms, ratios, values[rows, columns] - predictions, predictions, scales)


def is_running_total(values: np.ndarray, positions: np.ndarray) -> bool:
    """Whether a column, sampled at ascending `positions`, never falls, mostly rises, and does so at a steady rate."""
    config, is_present = MONITORING_CONFIG, ~np.isnan(values)
    values, positions = values[is_present], positions[is_present]
    increments = np.diff(values)
    if len(values) < config.min_step_count or (increments < 0).any() or np.mean(increments > 0) < _MIN_RISING_FRACTION:
        return False
    borders = np.linspace(0, len(values) - 1, config.block_count + 1).astype(int)
    rates = np.diff(values[borders]) / np.diff(positions[borders])
    return bool(rates.max() < _MAX_RATE_RATIO * rates.min())
