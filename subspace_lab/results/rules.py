"""The exact relations of a result, with their tolerance and how many rows break each."""

import numpy as np
import pandas as pd

from ..cells.diagnosis import compute_suspect_threshold
from ..cells.encoding import split_rows
from ..execution.executor import Executor
from ..pipeline.fitting import get_cell_model
from .ranked_table import RankedTable

_COLUMNS = ["attribute", "sources", "attributes", "kind", "tolerance", "violations", "description"]
_TOLERANCE_ROW_COUNT = 1000


def tabulate_rules(result: RankedTable) -> pd.DataFrame:
    """List the rules of all rows together. A loaded result that lacks rows gives its stored counts."""
    if result.stored_rules is not None:
        return pd.DataFrame(result.stored_rules, columns=_COLUMNS)
    state = result.origin.fitted_state
    with Executor(client=False) as executor:
        model = get_cell_model(state, state.pooled_index, executor)
    columns = [rule.column for rule in model.rules]
    if not columns:
        return pd.DataFrame(columns=_COLUMNS)
    threshold = compute_suspect_threshold(len(result.columns))
    rule_model = model.select_regressions(model.find_regressions(tuple(columns)))
    violation_counts = np.zeros(len(columns), int)
    for rows in result.iterate_available_rows():
        for block in split_rows(rows.values):
            violation_counts += (rule_model.compute_residual_surprisals(model.encoder.encode(block)) > threshold).sum(
                axis=1
            )
    sample_values = state.sample.values[state.sample.select_first(_TOLERANCE_ROW_COUNT)]
    _, lower_bounds, upper_bounds = rule_model.predict(model.encoder.encode(sample_values), threshold)
    tolerances = np.median(upper_bounds[columns] - lower_bounds[columns], axis=1) / 2
    records = [
        (
            result.columns[rule.column],
            result.get_column_names(rule.sources),
            result.get_column_names(rule.subspace),
            rule.kind,
            tolerance,
            violation_count,
            rule.describe(result.columns),
        )
        for rule, tolerance, violation_count in zip(
            model.rules, tolerances.tolist(), violation_counts.tolist(), strict=True
        )
    ]
    return pd.DataFrame(records, columns=_COLUMNS)
