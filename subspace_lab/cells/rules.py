"""The exact relations among the regressions, and the columns that each regression depends on."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ..calibration.config import CONFIG
from ..formatting import format_column_name
from .design import ColumnModel

_WORDING = {
    "copy": "is a copy of {}, perhaps in other units",
    "sum": "is a sum, difference or weighted sum of {}",
    "power": "is a power of {}",
    "product": "is a product or ratio of {}",
    "function": "is a function of {}",
}


class Rule(NamedTuple):
    """A column that follows from others in nearly every row."""

    column: int
    sources: tuple[int, ...]
    kind: str

    @property
    def subspace(self) -> tuple[int, ...]:
        return tuple(sorted((self.column, *self.sources)))

    def describe(self, names: Sequence[Hashable]) -> str:
        sources = ", ".join(format_column_name(names[source]) for source in self.sources)
        return f"{format_column_name(names[self.column])} {_WORDING[self.kind].format(sources)}"


def find_rules(regressions: list[ColumnModel]) -> list[Rule]:
    """Find one rule for each minimal set of columns. Of its members, the last is taken for the derived one."""
    candidates = []
    for model in regressions:
        sources = tuple(sorted(list_main_predictors(model)))
        if model.is_exact and sources:
            kinds = ("power", "product") if model.is_log else ("copy", "sum")
            candidates.append(Rule(model.column, sources, kinds[len(sources) > 1] if model.is_linear else "function"))
    rules: list[Rule] = []
    subspaces_by_column: dict[int, list[set[int]]] = {}
    for rule in sorted(candidates, key=lambda rule: (len(rule.sources), -rule.column)):
        members = set(rule.subspace)
        if not any(known <= members for column in members for known in subspaces_by_column.get(column, ())):
            rules.append(rule)
            subspaces_by_column.setdefault(rule.column, []).append(members)
    return sorted(rules)


def list_main_predictors(model: ColumnModel) -> list[int]:
    """List the predictors whose effect stands out from the residuals, the most important first."""
    min_effect = model.residual_scale * (CONFIG.cells.min_rule_effect if model.is_exact else CONFIG.cells.min_effect)
    return model.predictors[: max(np.count_nonzero(model.effects > min_effect), 1)].tolist()


def list_tight_subspaces(regressions: list[ColumnModel]) -> list[tuple[int, ...]]:
    """List the columns of each regression in which every predictor's effect dwarfs the residuals, as in a noisy sum."""
    tight_models = (
        model for model in regressions if (model.effects > CONFIG.cells.min_tight_effect * model.residual_scale).all()
    )
    return sorted({tuple(sorted((model.column, *model.predictors.tolist()))) for model in tight_models})
