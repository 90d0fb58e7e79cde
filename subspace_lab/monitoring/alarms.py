"""What the charts found in new rows."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ..temporal.kinds import FaultKind


class Symptom(IntEnum):
    """How a cell stands out. Saved files hold these numbers."""

    OFFSET = 0  # from its usual level
    PARTNER_OFFSET = 1  # from what its partners predict
    JUMP = 2  # from what the rows before it predict
    RATE = 3  # a wandering column changes too fast, or too slowly
    NOISE = 4
    STUCK = 5
    ROW_SUSPECT = 6  # the suspect of a row that is flagged by itself
    ROW_ATTRIBUTE = 7  # another attribute of such a row

    @property
    def kind(self) -> FaultKind:
        return _KINDS[self]


_KINDS = {
    Symptom.OFFSET: FaultKind.OFFSET,
    Symptom.PARTNER_OFFSET: FaultKind.OFFSET,
    Symptom.JUMP: FaultKind.SPIKE,
    Symptom.RATE: FaultKind.DRIFT,
    Symptom.NOISE: FaultKind.NOISE,
    Symptom.STUCK: FaultKind.STUCK,
    Symptom.ROW_SUSPECT: FaultKind.DECOUPLED,
    Symptom.ROW_ATTRIBUTE: FaultKind.EXTREME,
}


class Alarms(NamedTuple):
    """Arrays by cell that is beyond a limit, ordered by position and then by blame."""

    positions: np.ndarray
    columns: np.ndarray
    symptoms: np.ndarray
    ratios: np.ndarray  # of the statistic to its limit
    sizes: np.ndarray  # in the user's units; the value of a stuck sensor
    predictions: np.ndarray
    prediction_scales: np.ndarray  # the standard deviation of a prediction's error

    @classmethod
    def concatenate(cls, parts: list[Alarms]) -> Alarms:
        parts = [part for part in parts if len(part.positions)]
        if not parts:
            return NO_ALARMS
        alarms = cls(*map(np.concatenate, zip(*parts, strict=True)))
        return alarms.take(np.argsort(alarms.positions, kind="stable"))

    def take(self, selection: np.ndarray | slice) -> Alarms:
        return Alarms(*(part[selection] for part in self))

    def map_positions(self, positions: np.ndarray) -> Alarms:
        """Treat the present positions as indices into `positions`."""
        return self._replace(positions=positions[self.positions])

    def select_rows(self, positions: np.ndarray) -> Alarms:
        """Return the alarms of the rows at `positions`, with indices into `positions` as their positions."""
        starts = np.searchsorted(self.positions, positions)
        counts = np.searchsorted(self.positions, positions, side="right") - starts
        row_indices = np.repeat(np.arange(len(positions)), counts)
        offsets = np.arange(len(row_indices)) - np.repeat(np.cumsum(counts) - counts, counts)
        return self.take(starts[row_indices] + offsets)._replace(positions=row_indices)


NO_ALARMS = Alarms(*(np.empty(0, dtype) for dtype in (np.int64, np.int64, np.int8, float, float, float, float)))


class StreamEvidence(NamedTuple):
    """What a result of new rows keeps of the charts."""

    alarms: Alarms
    base_score: float  # of a statistic that is at its limit
    mask_bounds: np.ndarray  # by column: values above it are left out of the rows' own scores
    masked_cells: np.ndarray  # by (ratio, prediction or its scale; row; column with a bound); may have no rows

    @property
    def masked_columns(self) -> np.ndarray:
        return np.flatnonzero(self.mask_bounds < np.inf)


def convert_ratios(ratios: np.ndarray, base_score: float) -> np.ndarray:
    """Convert to the scale of Auto's scores: as a Gaussian surprisal up to the limit, and logarithmically beyond it."""
    return base_score * (np.minimum(ratios, 1) ** 2 + 2 * np.log(np.maximum(ratios, 1)))
