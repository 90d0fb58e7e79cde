"""How far a row lies from the others in each dependent subspace: evidence for relations that are not functions."""

from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ...calibration.config import CONFIG
from ...calibration.tails import TailModel
from ...cells.model import CellModel
from ...execution.executor import Executor, split_into_batches
from ...execution.local_threads import take_columns
from ...execution.tasks import raise_if_cancelled
from ...models.bagged import MEDIUM_BAG, BagSampler, PaddedColumns
from ...models.projection import Subspace
from .probes import Probes
from .views import View, fit_quantile_view

_MIN_DEVIATION, _MIN_DEVIATION_PER_TIE = 0.002, 0.3  # on the quantile scale; the latter if all rows tied


class _Candidate(NamedTuple):
    subspace_index: int
    columns: Subspace  # the continuous ones


class _MeasuredSubspace(NamedTuple):
    subspace_index: int
    coordinates: np.ndarray
    tails: TailModel

    def compute_surprisals(self, sampler: BagSampler, reference: PaddedColumns, queries: PaddedColumns) -> np.ndarray:
        return _convert_distances(sampler.compute_distances(reference, self.coordinates, queries), self.tails)


@dataclass
class SubspaceEvidence:
    view: View
    reference: PaddedColumns
    sampler: BagSampler
    measured: list[_MeasuredSubspace]

    @classmethod
    def fit(
        cls,
        cell_model: CellModel,
        features: np.ndarray,
        subspaces: list[Subspace],
        sampler: BagSampler,
        executor: Executor,
    ) -> tuple[SubspaceEvidence, np.ndarray]:
        """Fit to the reference rows' features. Also returns their own surprisals, by (measured subspace, row)."""
        is_continuous = cell_model.encoder.statistics.tie_probability <= CONFIG.scoring.max_tie_probability
        is_continuous &= ~cell_model.encoder.types.is_categorical
        candidates: dict[Subspace, _Candidate] = {}
        for index, subspace in enumerate(subspaces):
            if len(columns := tuple(column for column in subspace if is_continuous[column])) > 1:
                candidates.setdefault(columns, _Candidate(index, columns))
        view = fit_quantile_view(cell_model, features, np.array(sorted(set().union(*candidates)), int))
        fitter = _SubspaceFitter(cell_model, view, view.project(features), sampler)

        measured, surprisals = [], [np.empty((0, features.shape[1]), np.float32)]
        if candidates:
            term_count = features.shape[1] * sampler.subsample_size * sum(map(len, candidates)) / len(candidates)
            batches = split_into_batches(len(candidates), term_count * CONFIG.costs.scoring_per_term)
            evaluator = executor.broadcast(copy, _CandidateEvaluator.prepare(fitter, features))
            candidate_list = list(candidates.values())
            tasks = [(evaluator, candidate_list[batch]) for batch in batches]
            sizes = [len(task[1]) for task in tasks]
            for batch_results in executor.stream("scoring subspaces", _CandidateEvaluator.fit_batch, tasks, sizes):
                for measured_subspace, own_surprisals in batch_results:
                    measured.append(measured_subspace)
                    surprisals.append(own_surprisals)
        used_coordinates = [coordinate for subspace in measured for coordinate in subspace.coordinates.tolist()]
        return cls(view.restrict(used_coordinates), fitter.reference, sampler, measured), np.vstack(surprisals)

    @property
    def subspace_indices(self) -> list[int]:
        return [subspace.subspace_index for subspace in self.measured]

    def reduce_subspace(self, features: np.ndarray, subspace_index: int) -> Subspace | None:
        """Drop columns while one row stays about as surprising. None if the subspace is not measured."""
        measured = next((subspace for subspace in self.measured if subspace.subspace_index == subspace_index), None)
        if measured is None:
            return None
        query = self.view.project(features)

        def compute_surprisal(columns: Subspace) -> float:
            coordinates = self.view.get_coordinates(columns)
            tails = _fit_tails(self.sampler.compute_distances(self.reference, coordinates), _MIN_DEVIATION)
            return _convert_distances(self.sampler.compute_distances(self.reference, coordinates, query), tails).item()

        columns = tuple(np.unique(self.view.columns[measured.coordinates]).tolist())
        min_surprisal = CONFIG.wording.surprisal_retention * compute_surprisal(columns)
        while len(columns) > 2:
            surprisal, subset = max(
                (compute_surprisal(subset), subset) for subset in combinations(columns, len(columns) - 1)
            )
            if not surprisal >= max(min_surprisal, CONFIG.scoring.found_probe_surprisal):
                break
            columns = subset
        return columns

    def compute_surprisals(self, features: np.ndarray) -> np.ndarray:
        """Compute surprisals by (measured subspace, row), for rows outside the reference. NaN for a missing value."""
        queries, surprisals = self.view.project(features), np.empty((len(self.measured), features.shape[1]), np.float32)
        for index, subspace in enumerate(self.measured):
            raise_if_cancelled()
            surprisals[index] = subspace.compute_surprisals(self.sampler, self.reference, queries)
        return surprisals


@dataclass
class _SubspaceFitter:
    cell_model: CellModel
    view: View
    reference: PaddedColumns
    sampler: BagSampler

    def fit(self, candidate: _Candidate) -> tuple[_MeasuredSubspace, np.ndarray]:
        """Also returns the reference rows' distances."""
        coordinates = self.view.get_coordinates(candidate.columns)
        distances = self.sampler.compute_distances(self.reference, coordinates)
        tie_probability = self.cell_model.encoder.statistics.tie_probability[list(candidate.columns)].max()
        tails = _fit_tails(distances, _MIN_DEVIATION + _MIN_DEVIATION_PER_TIE * tie_probability)
        return _MeasuredSubspace(candidate.subspace_index, coordinates, tails), distances


class _CandidateEvaluator(NamedTuple):
    fitter: _SubspaceFitter
    trial_fitter: _SubspaceFitter
    probes: Probes

    @classmethod
    def prepare(cls, fitter: _SubspaceFitter, features: np.ndarray) -> _CandidateEvaluator:
        """Most candidates are dropped, so a long table tries them on fewer rows."""
        row_count, sampler, trial_fitter = CONFIG.scoring.probe_count, fitter.sampler, fitter
        if fitter.reference.row_count >= 2 * row_count:
            rows = np.random.default_rng(sampler.seed).permutation(fitter.reference.row_count)[:row_count]
            features = take_columns(features, rows)
            trial_fitter = replace(
                fitter,
                reference=PaddedColumns(take_columns(fitter.reference.padded, rows), row_count),
                sampler=replace(sampler, row_count=row_count, subsample_size=min(sampler.subsample_size, row_count)),
            )
        probes = Probes(fitter.cell_model, fitter.view, features, trial_fitter.reference, sampler.seed)
        return cls(fitter, trial_fitter, probes)

    def fit_batch(self, candidates: list[_Candidate]) -> list[tuple[_MeasuredSubspace, np.ndarray]]:
        """Fit the candidates that add to the cell model, and return each with the reference rows' surprisals."""
        results, buffers = [], self.probes.create_buffers()
        for candidate in candidates:
            raise_if_cancelled()
            subspace, distances = self.trial_fitter.fit(candidate)
            compute_surprisals = partial(
                subspace.compute_surprisals, self.trial_fitter.sampler, self.trial_fitter.reference
            )
            if self.probes.adds_power(candidate.columns, compute_surprisals, buffers):
                if self.trial_fitter is not self.fitter:
                    subspace, distances = self.fitter.fit(candidate)
                results.append((subspace, _convert_distances(distances, subspace.tails)))
        return results


def _fit_tails(distances: np.ndarray, min_deviation: float) -> TailModel:
    """Few rows cannot show that a cloud has a sharp edge, so their tail is assumed to be heavier."""
    config = CONFIG.subspace_tail
    row_count = distances.shape[1]
    prior_shape = config.prior_shape * max(CONFIG.scoring.sharp_edge_row_count / row_count, 1)
    return TailModel.fit(distances[MEDIUM_BAG:], min_deviation, config._replace(prior_shape=prior_shape))


def _convert_distances(distances: np.ndarray, tails: TailModel) -> np.ndarray:
    """Take the higher surprisal of the medium bags, which see a small clump, and the large ones, which see a hole."""
    return np.maximum(*tails.compute_upper(distances[MEDIUM_BAG:]))
