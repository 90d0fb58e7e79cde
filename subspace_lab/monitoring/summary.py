"""What the alarms of one event add up to."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..temporal.candidates import MAX_SPIKE_LENGTH
from ..temporal.kinds import FaultKind
from .alarms import Alarms, Symptom


class Verdict(NamedTuple):
    kind: FaultKind
    symptom: Symptom
    size: float


@dataclass
class AlarmSummary:
    """It is the same however the alarms are split into batches."""

    columns: list[int] = field(default_factory=list)  # in the order in which they moved
    counts: np.ndarray = field(default_factory=lambda: np.zeros(len(Symptom)))  # of the first column, by symptom
    size_sums: np.ndarray = field(default_factory=lambda: np.zeros(len(Symptom)))

    def add_alarms(self, alarms: Alarms) -> None:
        self.columns = list(dict.fromkeys([*self.columns, *alarms.columns.tolist()]))
        if len(alarms.columns):
            is_first = alarms.columns == self.columns[0]
            np.add.at(self.counts, alarms.symptoms[is_first], 1)
            np.add.at(self.size_sums, alarms.symptoms[is_first], alarms.sizes[is_first])

    def classify(self, step_count: int) -> Verdict:
        """Judge by the most frequent symptom of the column that moved first."""
        if not self.columns:
            return Verdict(FaultKind.EXTREME, Symptom.ROW_ATTRIBUTE, 0)
        symptom = Symptom(int(self.counts.argmax()))
        kind = symptom.kind
        if step_count <= MAX_SPIKE_LENGTH and kind in (FaultKind.OFFSET, FaultKind.DECOUPLED):
            kind = FaultKind.SPIKE
        elif step_count > MAX_SPIKE_LENGTH and kind == FaultKind.SPIKE:
            kind = FaultKind.NOISE
        return Verdict(kind, symptom, float(self.size_sums[symptom] / self.counts[symptom]))
