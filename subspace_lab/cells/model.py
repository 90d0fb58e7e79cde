"""All columns' regressions together: from rows to each cell's prediction and surprisal."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..calibration.tails import TailModel
from ..kernels.cells.features import standardize_residuals
from ..kernels.cells.terms import add_terms
from .classification import compute_softmax
from .design import ColumnModel
from .encoding import FeatureEncoder, add_series, wrap_turns
from .levels import LevelModel
from .rules import Rule, find_rules
from .terms import ADDED_VARIANCE, EXTRAPOLATION, FIRST_RESPONSE, join_terms

_INTERVAL_SURPRISAL = -np.log(0.05)  # 95% of ordinary values lie inside


class CellSurprisals(NamedTuple):
    """Float32 arrays by (column, row), NaN for a missing value."""

    marginal: np.ndarray  # of the value by itself
    conditional: np.ndarray  # given its predictors; the marginal one for a column that has none


class CellPredictions(NamedTuple):
    """Arrays by (column, row), in the user's units. A category has its most probable level, and no interval."""

    values: np.ndarray
    lower_bounds: np.ndarray
    upper_bounds: np.ndarray


class _RegressionArrays(NamedTuple):
    """The arguments of `standardize_residuals` that describe the regressions."""

    target_features: np.ndarray
    output_indices: np.ndarray
    scale_floors: np.ndarray


@dataclass
class CellModel:
    """A row's results depend on its own values alone."""

    encoder: FeatureEncoder
    marginal_tails: TailModel
    level_models: dict[int, LevelModel]
    regressions: list[ColumnModel]
    classifications: list[ColumnModel]
    whitening_matrix: np.ndarray | None = None  # decorrelates the centred symmetric features; None for a wide table
    residual_tails: TailModel | None = None  # fitted last, to the z-scores of the rest

    @cached_property
    def column_models(self) -> dict[int, ColumnModel]:
        return {model.column: model for model in (*self.regressions, *self.classifications)}

    @cached_property
    def rules(self) -> list[Rule]:
        return find_rules(self.regressions)

    def compute_surprisals(self, features: np.ndarray) -> CellSurprisals:
        marginal = self.marginal_tails.compute_two_sided(features[self.encoder.symmetric_features])
        for column, level_model in self.level_models.items():
            marginal[column] = level_model.surprisals[level_model.get_indices(features[column])] + 0 * features[column]
        if not self.column_models:
            return CellSurprisals(marginal, marginal)
        assert self.residual_tails is not None
        conditional, outputs = marginal.copy(), self._compute_outputs(features)
        z_scores = self._standardize_residuals(features, outputs)
        conditional[self._regression_columns] = self.residual_tails.compute_two_sided(z_scores)
        for column, probabilities in self._compute_probabilities(outputs).items():
            is_level = features[column] == self.level_models[column].frequent_levels[:, None]
            own_probability = (probabilities[:-1] * is_level).max(axis=0)
            # As for a number, the surprisal is that of all outcomes that are at most as probable.
            surprisal = -np.log(np.maximum(add_series(probabilities * (probabilities <= own_probability)), 1e-12))
            conditional[column] = np.where(is_level.any(axis=0), np.maximum(surprisal, 0), marginal[column])
        return CellSurprisals(marginal, conditional)

    def find_regressions(self, columns: tuple[int, ...]) -> list[int]:
        """Return the indices of these columns' regressions."""
        return sorted(self._regression_indices[column] for column in columns if column in self._regression_indices)

    def select_regressions(self, indices: list[int]) -> CellModel:
        """Return a model with only these regressions."""
        assert self.residual_tails is not None
        regressions = [self.regressions[index] for index in indices]
        residual_tails = TailModel(*(part[indices] for part in self.residual_tails))
        return replace(self, regressions=regressions, classifications=[], residual_tails=residual_tails)

    def list_used_features(self) -> np.ndarray:
        """List the features that the regressions read, as predictors or targets."""
        features = {*self._linear_map[0]["feature"].tolist(), *self._regression_arrays.target_features.tolist()}
        return np.array(sorted(features), int)

    def compute_residual_surprisals(self, features: np.ndarray) -> np.ndarray:
        """Compute the regressions' surprisals, by (regression, row)."""
        assert self.residual_tails is not None
        return self.residual_tails.compute_two_sided(self.compute_z_scores(features))

    def compute_z_scores(self, features: np.ndarray) -> np.ndarray:
        """Compute the regressions' standardised residuals, by (regression, row)."""
        return self._standardize_residuals(features, self._compute_outputs(features))

    def predict(self, features: np.ndarray, surprisal: float = _INTERVAL_SURPRISAL) -> CellPredictions:
        """Predict every cell from the others of its row, with bounds that have this two-sided `surprisal`.

        A column without predictors gets its median or mode.
        """
        assert self.residual_tails is not None
        encoder = self.encoder
        columns, outputs = np.arange(encoder.column_count), self._compute_outputs(features)
        marginal = np.vstack([self.marginal_tails.medians, self.marginal_tails.compute_bounds(surprisal)]).T
        marginal = encoder.decode(marginal, columns, encoder.prefers_log)
        predictions = CellPredictions(*np.repeat(marginal.T[:, :, None], features.shape[1], axis=2))

        self._standardize_residuals(features, outputs)
        means, scales = outputs[self._regression_arrays.output_indices[:, FIRST_RESPONSE:].T]
        z_scores = np.vstack([self.residual_tails.medians, self.residual_tails.compute_bounds(surprisal)])
        for predicted, z_score in zip(predictions, z_scores, strict=True):
            feature_values = means + scales * z_score[:, None]
            predicted[self._regression_columns] = encoder.decode(feature_values, self._regression_columns, self._is_log)

        for predicted in predictions:
            np.maximum(predicted, encoder.floors, out=predicted)

        probabilities = self._compute_probabilities(outputs)
        for column, level_model in self.level_models.items():
            levels = level_model.counts.argmax(keepdims=True)
            if column in probabilities:
                levels = level_model.frequent_levels[probabilities[column][:-1].argmax(axis=0)]
            corrections = level_model.corrections[level_model.get_indices(features[column])]
            predictions.values[column] = np.where(corrections >= 0, corrections, levels)
            predictions.lower_bounds[column] = predictions.upper_bounds[column] = np.nan
        return predictions

    @cached_property
    def _regression_indices(self) -> dict[int, int]:
        return {model.column: index for index, model in enumerate(self.regressions)}

    @cached_property
    def _regression_columns(self) -> np.ndarray:
        return np.array([model.column for model in self.regressions], int)

    @cached_property
    def _is_log(self) -> np.ndarray:
        return np.array([model.is_log for model in self.regressions], bool)

    @cached_property
    def _first_outputs(self) -> np.ndarray:
        """Where each of `column_models` starts among all outputs, and where the last ends."""
        return np.cumsum([0, *(len(model.intercepts) for model in self.column_models.values())])

    @cached_property
    def _linear_map(self) -> tuple[np.ndarray, np.ndarray]:
        models = self.column_models.values()
        terms = join_terms([model.terms for model in models])
        terms["output"] += np.repeat(self._first_outputs[:-1], [len(model.terms) for model in models]).astype(np.int32)
        return terms, np.concatenate([np.empty(0, np.float32), *(model.intercepts for model in models)])[:, None]

    @cached_property
    def _regression_arrays(self) -> _RegressionArrays:
        columns, bounds = self._regression_columns, self._first_outputs[: len(self.regressions) + 1, None]
        # The rounding error of a logarithm depends on its value.
        floors = [(model.min_scale, 0 if model.is_log else model.rounding_error) for model in self.regressions]
        return _RegressionArrays(
            np.where(self._is_log, self.encoder.log_features[columns], columns),
            np.hstack([bounds[:-1] + np.array([ADDED_VARIANCE, EXTRAPOLATION, FIRST_RESPONSE]), bounds[1:] - 1]),
            np.array(floors, np.float32).reshape(-1, 2),
        )

    @cached_property
    def _log_rounding_errors(self) -> np.ndarray:
        return np.array([model.rounding_error for model in self.regressions if model.is_log], np.float32)[:, None]

    def _compute_outputs(self, features: np.ndarray) -> np.ndarray:
        terms, intercepts = self._linear_map
        outputs = np.repeat(intercepts, features.shape[1], axis=1)
        add_terms(features, terms, outputs)
        return outputs

    def _standardize_residuals(self, features: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Return z-scores by (regression, row), and make the regressions' means and scales in `outputs` final."""
        arrays, is_circular = self._regression_arrays, self.encoder.types.is_circular[self._regression_columns]
        variance_indices, _, mean_indices, scale_indices = arrays.output_indices.T
        if len(self._log_rounding_errors):
            means = outputs[mean_indices[self._is_log]] = np.maximum(outputs[mean_indices[self._is_log]], 0)
            rounding_errors = self._log_rounding_errors * np.exp(-np.minimum(means, 30))
            outputs[variance_indices[self._is_log]] += np.square(rounding_errors)
        z_scores = np.empty((len(self.regressions), features.shape[1]), np.float32)
        standardize_residuals(features, *arrays, outputs, z_scores)
        if is_circular.any():
            cosine_indices = mean_indices[is_circular]
            means = np.arctan2(outputs[cosine_indices + 1], outputs[cosine_indices]) / (2 * np.pi)
            residuals = wrap_turns(features[arrays.target_features[is_circular]] - means)
            outputs[cosine_indices], z_scores[is_circular] = means, residuals / outputs[scale_indices[is_circular]]
        return z_scores

    def _compute_probabilities(self, outputs: np.ndarray) -> dict[int, np.ndarray]:
        """Compute each classified column's probabilities by (class, row). Uncertain predictors flatten them."""
        probabilities = {}
        for index, model in enumerate(self.classifications, len(self.regressions)):
            own_outputs = outputs[self._first_outputs[index] : self._first_outputs[index + 1]]
            temperature = np.sqrt(1 + own_outputs[ADDED_VARIANCE]) * (1 + own_outputs[EXTRAPOLATION])
            probabilities[model.column] = compute_softmax(own_outputs[FIRST_RESPONSE:] / temperature)
        return probabilities
