"""Each series as a linear function of the few others whose changes go with its own.

The regression is fitted to changes, not levels, so that an offset that lasts a third of the record does not bend it,
and two unrelated trends do not count as a relation.
"""

from typing import NamedTuple

import numpy as np

from ..kernels.temporal.partners import predict_from_partners, select_partners
from .config import TEMPORAL_CONFIG
from .statistics import compute_deviations, fit_robust_covariances, sample_steps, solve_regressions

_CLIP_DEVIATIONS = 3
_SIGNIFICANT_SQUARE = 30  # a partner's gain, times the number of independent changes, must exceed this


class PartnerModel(NamedTuple):
    partners: np.ndarray  # by (column, rank); -1 for none
    weights: np.ndarray  # by (column, pattern of missing partners, rank)
    inflations: np.ndarray  # by (column, pattern): the residual's deviation, relative to that with all partners

    @classmethod
    def fit(cls, values: np.ndarray) -> PartnerModel:
        config, (column_count, step_count) = TEMPORAL_CONFIG, values.shape
        lags = [min(lag, max(step_count // 48, 1)) for lag in config.partner_lags]
        steps = sample_steps(step_count - lags[-1])
        parts = [
            values.take(steps[index :: len(lags)] + lag, axis=1) - values.take(steps[index :: len(lags)], axis=1)
            for index, lag in enumerate(lags)
        ]
        changes = np.hstack(parts)

        limits = _CLIP_DEVIATIONS * np.nan_to_num(compute_deviations(np.where(changes != 0, changes, np.nan)))
        clipped = np.nan_to_num(np.clip(changes, -limits, limits))
        clipped -= clipped.mean(axis=1, keepdims=True)
        clipped /= np.maximum(np.linalg.norm(clipped, axis=1, keepdims=True), 1e-20)
        min_gain = max(config.min_partner_gain, _SIGNIFICANT_SQUARE * max(lags[-1] / 8, 1) / step_count)
        partners = np.full((column_count, config.max_partner_count), -1)
        select_partners((clipped @ clipped.T).astype(np.float64), min_gain, partners)

        variables = np.column_stack([np.arange(column_count), partners])
        covariances = np.zeros((column_count, variables.shape[1], variables.shape[1]))
        has_partners = partners[:, 0] >= 0
        padded = np.vstack([changes, np.zeros_like(changes[:1])])  # index -1 is the row of zeros
        covariances[has_partners] = fit_robust_covariances(padded[variables[has_partners]])
        patterns = np.arange(2**config.max_partner_count)[:, None]
        is_present = (patterns << 1) >> np.arange(variables.shape[1]) & 1 == 0
        masked = covariances[:, None] * (is_present[:, :, None] & is_present[:, None, :])
        weights = solve_regressions(masked)
        variances = np.maximum(masked[..., 0, 0] - (weights * masked[..., 0, 1:]).sum(axis=-1), 1e-12)
        return cls(partners, weights.astype(np.float32), np.sqrt(variances / variances[:, :1]).astype(np.float32))

    def predict(self, values: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the predictions of `columns` and the inflations of their errors, by (column, step)."""
        predictions, inflations = np.empty((2, len(columns), values.shape[1]), np.float32)
        predict_from_partners(values, *(part[columns] for part in self), predictions, inflations)
        return predictions, inflations

    def find_related(self) -> np.ndarray:
        """By (column, column), whether they are the same, or a fault of one column can reach both residuals."""
        uses = np.eye(len(self.partners), len(self.partners) + 1, dtype=np.float32)
        np.put_along_axis(uses, self.partners, 1, axis=1)
        return uses[:, :-1] @ uses[:, :-1].T > 0
