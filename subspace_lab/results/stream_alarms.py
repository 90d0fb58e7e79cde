"""The reasons of flagged new rows, in the form of alarms."""

import numpy as np

from ..monitoring.alarms import NO_ALARMS, Alarms, Symptom
from .ranked_table import RankedTable


def collect_alarms(result: RankedTable, positions: np.ndarray) -> Alarms:
    """Return the alarms of the flagged rows at `positions`. One that no chart flags names its own attributes."""
    chart_alarms = NO_ALARMS if result.stream_evidence is None else result.stream_evidence.alarms
    positions = positions[~np.isin(positions, chart_alarms.positions)]
    if not len(positions):
        return chart_alarms
    is_attribute, suspects = result.find_attributes(positions)
    rows, columns = np.nonzero(is_attribute)
    symptoms = np.where(columns == suspects[rows], Symptom.ROW_SUSPECT, Symptom.ROW_ATTRIBUTE).astype(np.int8)
    row_alarms = Alarms(positions[rows], columns, symptoms, *np.zeros((4, len(rows))))
    return Alarms.concatenate([chart_alarms, row_alarms.take(np.argsort(symptoms, kind="stable"))])
