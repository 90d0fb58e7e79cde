"""The terms that each column offers as a predictor."""

from typing import NamedTuple

import numpy as np

from ..calibration.config import CONFIG
from ..kernels.cells.terms import CLIPPED, EQUALS, IS_MISSING, TERM_DTYPE
from .encoding import FeatureEncoder

ADDED_VARIANCE, EXTRAPOLATION, FIRST_RESPONSE = range(3)  # the outputs of a `ColumnModel`


class OfferedTerms(NamedTuple):
    """Arrays by (column, slot).

    A number offers itself, its logarithm, an indicator of zero, and hinges. A category offers indicators, and an
    angle its cosine and sine with a hinge each.
    """

    terms: np.ndarray
    is_offered: np.ndarray
    guards: np.ndarray  # whether the column is missing, and how far it lies above and below its usable range

    @classmethod
    def build(
        cls,
        encoder: FeatureEncoder,
        features: np.ndarray,
        is_usable: np.ndarray,
        frequent_levels: dict[int, np.ndarray],
    ) -> OfferedTerms:
        columns, symmetric_features = np.arange(encoder.column_count), encoder.symmetric_features
        ascending = np.where(is_usable, features[symmetric_features], np.float32(np.inf))
        ascending.sort(axis=1)
        counts = np.count_nonzero(is_usable, axis=1)
        lowest, highest = ascending[:, 0], ascending[columns, np.maximum(counts - 1, 0)]
        is_number = encoder.types.is_numeric & (lowest < highest)
        knots, is_knot = _select_knots(ascending, counts)

        slot_count = max([3 + knots.shape[1], *map(len, frequent_levels.values())])
        terms, is_offered = np.zeros((len(columns), slot_count), TERM_DTYPE), np.zeros((len(columns), slot_count), bool)
        terms["kind"], terms["low"], terms["high"], terms["weight"] = CLIPPED, -np.inf, np.inf, 1
        terms["feature"][:, 0], is_offered[:, 0] = columns, True
        terms["feature"][:, 1:3], is_offered[:, 1:3] = encoder.log_features[:, None], encoder.log_features[:, None] >= 0
        terms["kind"][:, 2], terms["low"][:, 2] = EQUALS, 0
        hinges = np.s_[:, 3 : 3 + knots.shape[1]]
        terms["feature"][hinges], terms["low"][hinges], is_offered[hinges] = symmetric_features[:, None], knots, is_knot
        is_offered[~is_number] = False

        specifications = {
            column: [(column, EQUALS, level) for level in levels] for column, levels in frequent_levels.items()
        }
        for column in encoder.circular_columns.tolist():
            cosine_feature = encoder.cosine_features[column]
            specifications[column] = [(cosine_feature + side, CLIPPED, low) for low in (-np.inf, 0) for side in (0, 1)]
        for column, own_specifications in specifications.items():
            for slot, specification in enumerate(own_specifications):
                terms[column, slot], is_offered[column, slot] = (0, *specification, np.inf, 0, 1), True
        guards = _build_guards(symmetric_features, np.where(is_number, lowest, 0), np.where(is_number, highest, np.inf))
        return cls(terms, is_offered, guards)


def join_terms(parts: list[np.ndarray]) -> np.ndarray:
    """Concatenate as bytes, since NumPy is slow to compare structured types."""
    return np.frombuffer(bytearray().join(part.tobytes() for part in parts), TERM_DTYPE)


def _select_knots(ascending: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Select quantiles, or every step of a column with few. Returns them by (column, knot), and which are valid."""
    quantiles, columns = np.array(CONFIG.cells.knot_quantiles), np.arange(len(ascending))[:, None]
    knots = np.full((len(ascending), len(quantiles) + 1), np.inf, np.float32)
    knots[:, :-1] = ascending[columns, (quantiles * counts[:, None]).astype(int)]
    is_step = (ascending[:, 1:] > ascending[:, :-1]) & (ascending[:, 1:] < np.inf)
    for column in np.flatnonzero(np.count_nonzero(is_step, axis=1) <= knots.shape[1]).tolist():
        steps = ascending[column, 1:][is_step[column]]
        knots[column, : len(steps)], knots[column, len(steps) :] = steps, np.inf
    # Each segment needs enough rows, or one outlier would bend it towards itself.
    last_indices = np.maximum(counts - 1, 0)[:, None]
    margins = np.minimum(2 * CONFIG.cells.min_level_row_count, last_indices)
    is_valid = (knots > ascending[columns, margins]) & (knots < ascending[columns, last_indices - margins])
    is_valid[:, 1:] &= knots[:, 1:] > knots[:, :-1]
    return knots, is_valid


def _build_guards(features: np.ndarray, lowest: np.ndarray, highest: np.ndarray) -> np.ndarray:
    """The first guard's weight is left for the regression to set. An infinite range gives the others no weight."""
    guards = np.zeros((len(features), 3), TERM_DTYPE)
    missing, above, below = guards.T
    missing["output"], missing["feature"], missing["kind"] = ADDED_VARIANCE, np.arange(len(features)), IS_MISSING
    for guard, edge, sign in ((above, highest, 1), (below, lowest, -1)):
        guard["output"], guard["feature"], guard["kind"] = EXTRAPOLATION, features, CLIPPED
        guard["mean"], guard["weight"] = edge, sign * CONFIG.cells.extrapolation_weight / (highest - lowest)
    above["low"], above["high"], below["low"], below["high"] = highest, np.inf, -np.inf, lowest
    return guards
