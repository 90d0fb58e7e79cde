"""The rows and candidate terms that each regression is fitted to."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..calibration.config import CONFIG
from ..kernels.cells.regression import TermSelection, centre_terms
from ..kernels.cells.terms import EQUALS, add_terms
from .encoding import FeatureEncoder
from .terms import FIRST_RESPONSE, OfferedTerms, join_terms

_MAX_SHARED_TERM_COUNT = 2000  # their products take 32 MB
_MIN_SHARED_ROW_FRACTION = 0.9  # with fewer complete rows, subtracting the others is slower than starting anew


class ColumnModel(NamedTuple):
    """One column's regression, as terms that add up to several outputs.

    The first two are the variance that missing or rounded predictors add, and how far predictors are out of range.
    The mean and the scale follow; for an angle the cosine, sine and scale; for a category the logits.
    """

    column: int
    predictors: np.ndarray  # the most important first
    effects: np.ndarray  # each predictor's standard deviation in the mean
    terms: np.ndarray
    intercepts: np.ndarray
    is_log: bool = False
    min_scale: float = 0.0
    rounding_error: float = 0.0  # half of the column's resolution, in units of the spread or of `log_floor`
    residual_scale: float = 0.0
    is_exact: bool = False
    is_linear: bool = False  # in the values, or with `is_log` in their logarithms


class Design(NamedTuple):
    """The candidate terms of one regression, on the rows where they and the target are usable."""

    rows: np.ndarray
    candidates: np.ndarray
    terms: np.ndarray
    selection: TermSelection

    def compute_covariance(self, terms: np.ndarray) -> np.ndarray:
        indices = self.selection.term_indices[terms]
        return self.selection.products[indices[:, None], indices] / self.selection.matrix.shape[1]


class _TermPool(NamedTuple):
    """All terms of some columns, and their cross-products."""

    terms: np.ndarray
    matrix: np.ndarray
    products: np.ndarray
    zero_fractions: np.ndarray


@dataclass
class TrainingSet:
    """Features by (feature, row), and which cells are neither missing nor wild."""

    encoder: FeatureEncoder
    features: np.ndarray
    is_usable: np.ndarray  # by (column, row)
    frequent_levels: dict[int, np.ndarray]  # of each categorical column
    offered: OfferedTerms
    shared_pool: _TermPool | None = None  # of all columns
    shared_indices: np.ndarray | None = None  # by (column, slot), into that pool

    def share_products(self, all_candidates: list[np.ndarray]) -> TrainingSet:
        """Multiply all columns' terms once, if that takes less than each regression multiplying its own."""
        is_offered, (column_count, row_count) = self.offered.is_offered, self.is_usable.shape
        term_counts = np.count_nonzero(is_offered, axis=1)
        if term_counts.sum() > _MAX_SHARED_TERM_COUNT:
            return self
        separate_cost = sum(term_counts[candidates].sum() ** 2 for candidates in all_candidates)
        if separate_cost < term_counts.sum() ** 2:
            return self
        pool = self._build_pool(np.arange(column_count), np.arange(row_count))
        return replace(self, shared_pool=pool, shared_indices=is_offered.cumsum().reshape(is_offered.shape) - 1)

    def build_design(self, target: int, candidates: np.ndarray) -> Design | None:
        """None if no regression is possible."""
        candidates, is_complete = self._admit_candidates(target, candidates)
        if not len(candidates):
            return None
        rows = is_complete.nonzero()[0]
        term_candidates, slots = np.nonzero(self.offered.is_offered[candidates])
        term_candidates = term_candidates.copy()  # contiguous, so that the kernel is compiled only once
        pool = self.shared_pool
        if pool is None or self.shared_indices is None or len(rows) < _MIN_SHARED_ROW_FRACTION * len(is_complete):
            pool, row_indices = self._build_pool(candidates, rows), np.arange(len(rows))
            term_indices = np.arange(len(slots))
        else:
            row_indices, term_indices = rows, self.shared_indices[candidates[term_candidates], slots]
        selection = TermSelection(
            pool.matrix, pool.products, row_indices, term_indices, term_candidates, pool.zero_fractions[term_indices]
        )
        return Design(rows, candidates, pool.terms.take(term_indices), selection)

    def assemble_model(self, column: int, design: Design, weights: np.ndarray, mean_count: int) -> ColumnModel:
        """Build a model from weights by (response, term), with the intercept last. `mean_count` responses are means."""
        responses, selected = np.nonzero(weights[:, :-1])
        terms = design.terms.take(selected)
        terms["output"], terms["weight"] = FIRST_RESPONSE + responses, weights[responses, selected]

        used = weights[:mean_count, :-1].any(axis=0).nonzero()[0]
        owners, mean_weights = design.selection.term_candidates[used], weights[:mean_count, used]
        own_products = (mean_weights.T @ mean_weights) * design.compute_covariance(used) * (owners[:, None] == owners)
        variances = np.bincount(owners, own_products.sum(axis=1), len(design.candidates)).clip(0) / mean_count
        order = (-variances).argsort(kind="stable")[: np.count_nonzero(variances)]
        guards = self.offered.guards.take(design.candidates[order], axis=0)
        guards["weight"][:, 0] = variances[order]
        guards = guards.take(np.flatnonzero(guards["weight"]))
        intercepts = np.zeros(FIRST_RESPONSE + len(weights), np.float32)
        intercepts[FIRST_RESPONSE:] = weights[:, -1]
        terms = join_terms([guards, terms])
        return ColumnModel(column, design.candidates[order], np.sqrt(variances[order]), terms, intercepts)

    def _admit_candidates(self, target: int, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Admit candidates in order, while enough rows stay complete. Also returns the mask of those rows."""
        config, usable_count = CONFIG.cells, np.count_nonzero(self.is_usable[target])
        min_row_count = max(config.min_complete_fraction * usable_count, config.min_row_count)
        candidates = candidates[: usable_count // 4]
        candidates = candidates[self.offered.is_offered[candidates].any(axis=1)]
        is_complete = self.is_usable[[target, *candidates.tolist()]].all(axis=0)
        if np.count_nonzero(is_complete) >= min_row_count:
            return candidates, is_complete
        is_complete, is_admitted = self.is_usable[target], np.zeros(len(candidates), bool)
        for index, candidate in enumerate(candidates.tolist()):
            narrowed = is_complete & self.is_usable[candidate]
            if np.count_nonzero(narrowed) >= min_row_count:
                is_complete, is_admitted[index] = narrowed, True
        return candidates[is_admitted], is_complete

    def _build_pool(self, columns: np.ndarray, rows: np.ndarray) -> _TermPool:
        owners, slots = np.nonzero(self.offered.is_offered[columns])
        term_columns = columns[owners]
        terms = self.offered.terms.take(term_columns * self.offered.terms.shape[1] + slots)
        terms["output"] = np.arange(len(terms))
        values = np.zeros((len(terms), self.features.shape[1]), np.float32)
        add_terms(self.features, terms, values)
        matrix, means = np.empty((len(terms), len(rows))), np.empty(len(terms))
        centre_terms(values, self.is_usable, term_columns, rows, matrix, means)
        terms["mean"] = means
        indicates_zero = (terms["kind"] == EQUALS) & (terms["feature"] >= self.encoder.column_count)
        return _TermPool(terms, matrix, matrix @ matrix.T, np.where(indicates_zero, means, np.nan))
