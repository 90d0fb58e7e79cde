"""Auto's score: the strongest of a row's cell, subspace and whole-row evidence, each corrected for its many tests."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...calibration.config import CONFIG
from ...cells.encoding import split_row_indices, split_rows
from ...cells.model import CellModel
from ...execution.background import run_in_background
from ...execution.blas import limit_blas_threads
from ...execution.executor import Executor
from ...execution.local_threads import map_in_threads
from ...execution.tasks import raise_if_cancelled
from ...kernels.auto.maxima import update_maxima
from ...models.bagged import BagSampler
from ...models.ensemble import RowScores
from .row_evidence import RowEvidence
from .state import AutoState
from .subspace_evidence import SubspaceEvidence

# The families of evidence, in the order of the tuples in `ScoringConfig`.
CONDITIONAL, MARGINAL, SUBSPACES, WHOLE_ROW = FAMILIES = range(4)


class _Maxima(NamedTuple):
    """Each family's highest surprisal and where it occurs, by (family, row)."""

    surprisals: np.ndarray  # -inf where the family has nothing to test
    subspace_indices: np.ndarray
    magnitudes: np.ndarray  # by row: how many spreads its most surprising value lies from the median


@dataclass
class AutoScorer:
    """Scores rows in the user's units."""

    reference: np.ndarray
    cell_model: CellModel
    state: AutoState
    row_evidence: RowEvidence
    sampler: BagSampler

    @limit_blas_threads()
    def fit(self, executor: Executor) -> RowScores:
        features = self.cell_model.encoder.encode(self.reference)

        def fit_row_evidence(_: Executor) -> np.ndarray:
            return self.row_evidence.fit(self.cell_model, features)

        with run_in_background(fit_row_evidence, executor) as wait_for_row_surprisals:
            self.subspace_evidence, subspace_surprisals = SubspaceEvidence.fit(
                self.cell_model, features, self.state.reported_subspaces, self.sampler, executor
            )
            row_surprisals = wait_for_row_surprisals()

        def find_block_maxima(rows: slice) -> _Maxima:
            arrays = features, subspace_surprisals, row_surprisals
            return self._find_maxima(*(np.ascontiguousarray(array[..., rows]) for array in arrays))

        block_maxima = map_in_threads(find_block_maxima, split_row_indices(*self.reference.shape))
        maxima = _Maxima(*map(np.hstack, zip(*block_maxima, strict=True)))

        # The highest of m surprisals is exponential beyond about log(m); dependent tests count as fewer. Evidence
        # that very many rows have is a property of the table, and is scaled down.
        self._offsets, self._slopes = np.zeros((len(FAMILIES), 1)), np.ones((len(FAMILIES), 1))
        test_counts = (self.state.column_count, self.state.column_count, len(subspace_surprisals))
        for family, (test_count, fraction) in enumerate(zip(test_counts, CONFIG.scoring.max_fractions, strict=True)):
            if len(tested := maxima.surprisals[family][maxima.surprisals[family] > -np.inf]):
                # The more cells a row has, the more rows can hold an error.
                fraction = min(max(fraction, CONFIG.scoring.max_cell_error_rate * test_count), 0.45)
                median, high = np.quantile(tested, [0.5, 1 - fraction])
                self._offsets[family] = max(median - np.log(2), np.log(test_count) - 1)
                self._slopes[family] = max((high - median) / (1 - np.log(2 * fraction)), 1)
        return self._combine(maxima)

    def score(self, values: np.ndarray) -> RowScores:
        parts = []
        for block in split_rows(values):
            raise_if_cancelled()
            features = self.cell_model.encoder.encode(block)
            subspace_surprisals = self.subspace_evidence.compute_surprisals(features)
            maxima = self._find_maxima(features, subspace_surprisals, self.row_evidence.compute_surprisals(features))
            parts.append(self._combine(maxima))
        return RowScores(*map(np.concatenate, zip(*parts, strict=True)))

    def reduce_subspace(self, row: np.ndarray, subspace_index: int) -> tuple[int, ...] | None:
        """Find the columns of a measured subspace that one row needs to stand out."""
        return self.subspace_evidence.reduce_subspace(self.cell_model.encoder.encode(row[None]), subspace_index)

    def _find_maxima(
        self, features: np.ndarray, subspace_surprisals: np.ndarray, row_surprisals: np.ndarray
    ) -> _Maxima:
        cells, shape = self.cell_model.compute_surprisals(features), (len(FAMILIES), features.shape[1])
        highest, best_subspaces = np.full(shape, -np.inf, np.float32), np.full(shape, -1, np.int32)
        for family, surprisals, subspace_indices in (
            (CONDITIONAL, cells.conditional, self.state.column_subspace_indices),
            (MARGINAL, cells.marginal, self.state.column_subspace_indices),
            (SUBSPACES, subspace_surprisals, self.subspace_evidence.subspace_indices),
            (WHOLE_ROW, row_surprisals[None], [self.state.full_space_index]),
        ):
            labels = np.array(subspace_indices, np.int32)
            update_maxima(surprisals, labels, highest[family], best_subspaces[family])
        columns = np.maximum(best_subspaces[MARGINAL] - self.state.column_subspace_indices[0], 0)
        is_categorical = self.cell_model.encoder.types.is_categorical[columns]
        magnitudes = np.abs(features[columns, np.arange(len(columns))]) * ~is_categorical
        return _Maxima(highest, best_subspaces, magnitudes)

    def _combine(self, maxima: _Maxima) -> RowScores:
        config = CONFIG.scoring
        evidence = (maxima.surprisals - self._offsets) / self._slopes
        # The families share the false alarms. Far below a flag, the whole row has them all.
        evidence -= np.array(config.penalties)[:, None] * np.clip(evidence / config.decisive_surprisal, 0, 1)
        # Attributes are named by local evidence wherever there is some, and best by a subspace.
        is_notable = evidence > config.notable_surprisal
        local_family = np.where(is_notable[SUBSPACES], SUBSPACES, evidence[:WHOLE_ROW].argmax(axis=0))
        family = np.where(is_notable[WHOLE_ROW] & ~is_notable[:WHOLE_ROW].any(axis=0), WHOLE_ROW, local_family)
        best_subspaces = np.take_along_axis(maxima.subspace_indices, family[None], axis=0)[0]
        # Weak local evidence is mostly noise, so the whole row ranks the rows that are not near a flag.
        evidence[WHOLE_ROW] = np.maximum(evidence[WHOLE_ROW], evidence[WHOLE_ROW] / 10)
        evidence -= np.array(config.discounts)[:, None] * np.clip(config.decisive_surprisal - evidence, 0, 100)
        # Beyond a clear flag, scores grow slowly, and those of rarity slowest: it must not crowd out broken relations.
        scores = _compress(evidence, np.array(config.compression_onsets)[:, None], config.compression_scale).max(axis=0)
        is_wild = np.clip(evidence[MARGINAL] - config.decisive_surprisal, 0, 1)
        scores += is_wild * config.magnitude_weight * np.log(np.fmax(maxima.magnitudes, 1))
        is_empty = maxima.surprisals[MARGINAL] == -np.inf
        return RowScores(np.where(is_empty, np.nan, scores), np.where(is_empty, np.int32(-1), best_subspaces))


def select_subsample_size(column_count: int, subspaces: list[tuple[int, ...]], row_count: int) -> int:
    """Select how many reference rows each row is measured to: fewer in a long or wide table."""
    config = CONFIG.scoring
    term_budget = max(config.term_budget_per_row, config.term_budget_per_table / max(row_count, 1))
    multiple = term_budget / (column_count + sum(map(len, subspaces))) // config.min_subsample_size
    return int(np.clip(multiple * config.min_subsample_size, config.min_subsample_size, config.max_subsample_size))


def _compress(values: np.ndarray, onset: np.ndarray, scale: float) -> np.ndarray:
    """Let values grow logarithmically beyond `onset`."""
    return np.minimum(values, onset) + scale * np.log1p(np.maximum(values - onset, 0) / scale)
