"""The default method: no parameter needs tuning, and it finds hidden outliers as well as plain ones."""

import math
from dataclasses import dataclass
from itertools import groupby
from typing import ClassVar, TypeIs

import numpy as np

from ...calibration.config import CONFIG
from ...cells.rules import Rule, list_tight_subspaces
from ...errors import InputError
from ...execution.background import run_in_background
from ...models.bagged import Bagged, BagSampler
from ...models.base import Model
from ...models.ensemble import Combine, Scorer
from ...models.projection import Subspace
from ...parameters import parameter
from ..base import GroupContext, Method, SearchContext, SearchResult
from ..measures.contrast import ContrastMeasure
from .forward_search import ForwardSearch
from .row_evidence import RowEvidence
from .scoring import AutoScorer, select_subsample_size
from .state import AutoState


@dataclass(frozen=True)
class Auto(Method):
    """Predicts each cell from its row, looks in the dependent subspaces, and at the whole row.

    It takes at most 50,000 attributes, and raises `InputError` for a wider table.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> result = sl.detect(sl.planted(500, 6, groups=[2]), sl.Auto(max_size=4))
    >>> result.subspaces["attributes"].tolist()
    [('x0', 'x1')]
    """

    max_size: int = parameter(6, "The most attributes in a subspace that is searched for.", low=2, high=10)
    refine: int = parameter(
        10, "Top rows whose own subspaces are reduced to the attributes they need.", low=0, high=1000
    )

    search_rows: ClassVar[int] = CONFIG.search.row_count
    reference_rows: ClassVar[int] = CONFIG.scoring.reference_row_count
    combine: ClassVar[Combine] = "peak"
    scale: ClassVar[str] = "robust"
    sample_cell_count: ClassVar[int] = CONFIG.scoring.sample_cell_count
    search_cell_count: ClassVar[int] = CONFIG.search.cell_count
    max_false_alarm_rate: ClassVar[float] = CONFIG.scoring.max_false_alarm_rate

    def validate_table_size(self, rows: int, attributes: int, model: Model) -> None:
        if attributes > CONFIG.limits.max_column_count:
            raise InputError(
                f"Auto takes at most {CONFIG.limits.max_column_count:,} attributes, not {attributes:,}, since it tests "
                "every pair. Pass columns=, or method='fullspace'."
            )

    def search(self, search: SearchContext) -> SearchResult:
        column_count, chains_and_cliques = len(search.columns), None
        contrasts: dict[Subspace, float] = {}
        if column_count > CONFIG.limits.max_concurrent_column_count or search.executor.has_checkpoint:
            cell_model = search.get_cell_model()
        else:  # copied columns are rare, so the search starts before the cell model shows them
            with run_in_background(search.get_cell_model, search.executor) as wait_for_cell_model:
                chains_and_cliques = self._search_columns(search, np.arange(column_count), contrasts)
                cell_model = wait_for_cell_model()
        # A copy would be its source's best partner, and displace a real one.
        copied_columns = [rule.column for rule in cell_model.rules if len(rule.sources) == 1]
        if chains_and_cliques is None or copied_columns:
            chains_and_cliques = self._search_columns(
                search, np.setdiff1d(range(column_count), copied_columns), contrasts
            )
        chains, cliques = chains_and_cliques
        # Rules and sums of many terms are beyond the reach of a search that adds one column at a time.
        regression_chains = [[rule.subspace] for rule in cell_model.rules if len(rule.sources) > 1]
        regression_chains += [
            [subspace] for subspace in list_tight_subspaces(cell_model.regressions) if len(subspace) > self.max_size
        ]
        _add_contrasts(search, regression_chains, contrasts)
        reportable_chains = [chain[-1:] if chain[-1] in cliques else chain for chain in chains]
        reported = _select_reported_subspaces(reportable_chains + regression_chains, contrasts)
        search.announce(reported, np.array([contrasts[subspace] for subspace in reported]))

        found_subspaces = {subspace for nested in chains + regression_chains for subspace in nested}
        other_subspaces = sorted({*found_subspaces, *(rule.subspace for rule in cell_model.rules)}.difference(reported))
        subsample_size = select_subsample_size(column_count, reported, search.table_row_count)
        state = AutoState(reported, other_subspaces, column_count, subsample_size)
        return state.to_search_result(contrasts, _describe_rules(cell_model.rules, search))

    def create_default_model(self) -> Model:
        return Bagged()

    def has_own_scorer(self, model: Model) -> TypeIs[Bagged]:
        """Tell whether Auto's own evidence scores the rows. Any other model scores its subspaces by peak z-score.

        Parameters
        ----------
        model : Model
            The outlier model.

        Returns
        -------
        bool
            True if `model` is a `Bagged`.
        """
        return isinstance(model, Bagged)

    def handles_column_types(self, model: Model) -> bool:
        return self.has_own_scorer(model)

    def create_row_scorer(self, group: GroupContext) -> Scorer:
        if not self.has_own_scorer(group.model):
            return super().create_row_scorer(group)
        state, row_count = AutoState.from_search_result(group.search_result), len(group.reference)
        sampler = BagSampler(row_count, group.model.size, group.seed, self._get_subsample_size(row_count, state))
        row_evidence = RowEvidence(None if group.scaling.is_identity else group.scaling.spread, sampler)
        return AutoScorer(group.reference, group.get_cell_model(), state, row_evidence, sampler)

    def estimate_row_cost(self, reference_rows: int, search_result: SearchResult, model: Model) -> float:
        if not self.has_own_scorer(model):
            return super().estimate_row_cost(reference_rows, search_result, model)
        state, costs = AutoState.from_search_result(search_result), CONFIG.costs
        coordinate_count = state.column_count + sum(map(len, state.reported_subspaces))
        term_count = coordinate_count * self._get_subsample_size(reference_rows, state)
        return costs.scoring_per_cell * state.column_count + costs.scoring_per_term * term_count

    def compute_threshold(self, scores: np.ndarray, model: Model, false_alarm_rate: float) -> float:
        if not self.has_own_scorer(model):
            return super().compute_threshold(scores, model, false_alarm_rate)
        return -math.log(false_alarm_rate)

    def _search_columns(
        self, search: SearchContext, column_indices: np.ndarray, contrasts: dict[Subspace, float]
    ) -> tuple[list[list[Subspace]], set[Subspace]]:
        """Return chains of nested subspaces, and those of their last members that are cliques. Adds their contrasts."""
        forward_search = ForwardSearch(search, column_indices, self.max_size)
        chains = forward_search.find_nested_subspaces()
        _add_contrasts(search, chains, contrasts)
        return chains, forward_search.select_closed_cliques({chain[-1] for chain in chains})

    def _get_subsample_size(self, reference_row_count: int, state: AutoState) -> int:
        """A reference that the user has enlarged is used whole."""
        return reference_row_count if reference_row_count > self.reference_rows else state.subsample_size


def _add_contrasts(search: SearchContext, chains: list[list[Subspace]], contrasts: dict[Subspace, float]) -> None:
    measure_contrast = ContrastMeasure(search)
    subspaces = {subspace for chain in chains for subspace in chain}.difference(contrasts)
    for subspace_size, group in groupby(sorted(sorted(subspaces), key=len), key=len):
        candidates = list(group)
        values = measure_contrast(f"contrast of {subspace_size} attributes", np.array(candidates)).clip(0)
        contrasts |= dict(zip(candidates, values.tolist(), strict=True))


def _select_reported_subspaces(chains: list[list[Subspace]], contrasts: dict[Subspace, float]) -> list[Subspace]:
    """Select one subspace for each dependency, best first. Any two share at most half of the smaller one."""
    retention = CONFIG.search.contrast_retention
    candidates = set()
    for chain in chains:
        min_contrast = retention * max(contrasts[subspace] for subspace in chain)
        candidates.add(max((subspace for subspace in chain if contrasts[subspace] >= min_contrast), key=len))

    def compute_priority(subspace: Subspace) -> float:
        # Each further column earns the same allowance, so that a subset does not displace its superset.
        return -contrasts[subspace] / retention ** len(subspace)

    reported: list[Subspace] = []
    reported_by_column: dict[int, list[set[int]]] = {}
    for subspace in sorted(sorted(candidates), key=compute_priority):
        overlapping = (other for column_index in subspace for other in reported_by_column.get(column_index, ()))
        if all(2 * len(other.intersection(subspace)) <= min(len(other), len(subspace)) for other in overlapping):
            reported.append(subspace)
            for column_index in subspace:
                reported_by_column.setdefault(column_index, []).append(set(subspace))
    return sorted(reported, key=lambda subspace: -contrasts[subspace])


def _describe_rules(rules: list[Rule], search: SearchContext) -> tuple[str, ...]:
    max_count = CONFIG.wording.max_noted_rule_count
    clauses = [rule.describe(search.columns) for rule in rules[:max_count]]
    if len(rules) > max_count:
        clauses.append(f"and {len(rules) - max_count} more")
    return (f"Derived columns, kept as attributes: {'; '.join(clauses)}.",) if rules else ()
