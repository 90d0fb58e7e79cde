"""The fitted charts of one series, their running state, and the alarms that they raise."""

from typing import NamedTuple

import numpy as np

from ..kernels.monitoring.charts import FAMILIES, LEVEL, MEMORY_ROW_COUNT, STATISTIC_COUNT, STUCK_CHART, run_charts
from .alarms import Alarms, Symptom
from .config import MONITORING_CONFIG

_RATES = 1 / np.array([1, *MONITORING_CONFIG.mean_lengths, MONITORING_CONFIG.spread_length])
_NO_STATISTICS = np.empty((0, 0, 0))
# By (whether the column wanders, chart).
_SYMPTOMS = np.array(
    [
        [*[level] * 4, *[Symptom.PARTNER_OFFSET] * 4, Symptom.JUMP, level, level, Symptom.NOISE, Symptom.STUCK]
        for level in (Symptom.OFFSET, Symptom.RATE)
    ],
    np.int8,
)
_SYMPTOMS[1, 0] = Symptom.JUMP


class ChartState(NamedTuple):
    """What the charts remember of a series' past. The kernel modifies it."""

    memory: np.ndarray
    excursions: np.ndarray
    averages: np.ndarray

    @classmethod
    def create(cls, column_count: int) -> ChartState:
        memory = np.full((MEMORY_ROW_COUNT, column_count), np.nan)
        regression_count = len(FAMILIES) * column_count
        return cls(memory, np.zeros((regression_count, 2)), np.zeros((regression_count, STATISTIC_COUNT)))


class ChartOutput(NamedTuple):
    ratios: np.ndarray  # by (row, family, column)
    charts: np.ndarray  # by (row, column)
    deviations: np.ndarray
    innovations: np.ndarray
    blames: np.ndarray
    is_settling: np.ndarray  # by row


class Baseline(NamedTuple):
    """The arrays are described in `run_charts`. Their names are part of the saved format."""

    level_centres: np.ndarray
    level_scales: np.ndarray  # NaN for a column that has no charts
    innovation_scales: np.ndarray  # in the user's units
    is_wandering: np.ndarray
    variables: np.ndarray
    centres: np.ndarray
    weights: np.ndarray
    covariances: np.ndarray
    limits: np.ndarray
    clip_bounds: np.ndarray
    max_run_lengths: np.ndarray

    def standardize(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.ascontiguousarray(((values - self.level_centres) / self.level_scales).clip(-1e30, 1e30))

    def run(
        self, values: np.ndarray, breaks: np.ndarray, state: ChartState, statistics: np.ndarray = _NO_STATISTICS
    ) -> ChartOutput:
        """Advance `state` through consecutive rows of one series."""
        row_count, column_count = values.shape
        output = ChartOutput(
            np.empty((row_count, len(FAMILIES), column_count), np.float32),
            np.empty(values.shape, np.int8),
            np.empty(values.shape),
            np.empty(values.shape),
            np.empty(values.shape),
            np.empty(row_count, bool),
        )
        settings = _RATES, MONITORING_CONFIG.settling
        run_charts(self.standardize(values), breaks, *self[3:], *settings, *state, *output, statistics)
        return output

    def find_alarms(self, values: np.ndarray, output: ChartOutput, rows: np.ndarray, min_ratio: float) -> Alarms:
        """List the cells of `rows` that are above `min_ratio`, without those that a faulty partner explains."""
        parts = []
        ratios = output.ratios[rows]
        highest_ratios, is_own = ratios.max(axis=1), ratios[:, LEVEL] > min_ratio
        blames = np.where(highest_ratios > min_ratio, output.blames[rows] + 1e-9, 0)
        blames[output.charts[rows] == STUCK_CHART] = np.inf
        is_partner_of = self._find_dependants()
        for _ in range(MONITORING_CONFIG.max_alarm_count):
            indices = np.flatnonzero(blames.any(axis=1))
            if not len(indices):
                break
            columns = blames[indices].argmax(axis=1)
            cells, scales = (rows[indices], columns), self.level_scales[columns]
            symptoms = _SYMPTOMS[self.is_wandering[columns].astype(int), output.charts[cells]]
            sizes = np.where(symptoms == Symptom.STUCK, values[cells], output.deviations[cells] * scales)
            is_offset = (symptoms == Symptom.OFFSET) | (symptoms == Symptom.PARTNER_OFFSET)
            predictions = values[cells] - np.where(is_offset, sizes, np.nan_to_num(output.innovations[cells]) * scales)
            alarm_ratios = highest_ratios[indices, columns].astype(np.float64)
            parts.append(Alarms(*cells, symptoms, alarm_ratios, sizes, predictions, self.innovation_scales[columns]))
            blames[indices] = np.where(is_own[indices] | ~is_partner_of[columns], blames[indices], 0)
            blames[indices, columns] = 0
        return Alarms.concatenate(parts)

    def _find_dependants(self) -> np.ndarray:
        """By (column, column), whether a regression of the second uses the first."""
        column_count = len(self.is_wandering)
        regressions, ranks = np.nonzero(self.variables >= 0)
        is_used = np.zeros((column_count, column_count), bool)
        is_used[self.variables[regressions, ranks] % column_count, regressions % column_count] = True
        return is_used
