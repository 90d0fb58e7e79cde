"""Overlays the diagnosis and the cells of new rows with the alarms of the charts."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..data.missing_values import mask_missing_values
from ..data.table import Array, Table
from ..monitoring.alarms import StreamEvidence, convert_ratios
from ..pipeline.rows import Rows
from .attribution import Cause, RowDiagnosis

_INTERVAL_DEVIATIONS = {"predicted_values": 0.0, "lower_bounds": -1.96, "upper_bounds": 1.96}


def hide_charted_values(values: np.ndarray, sentinels: np.ndarray, mask_bounds: np.ndarray) -> np.ndarray:
    """Make the cells that only the charts judge missing. Sentinels stay, so that they are still counted."""
    if not (mask_bounds < np.inf).any():
        return values
    hidden, attribute_count = values.copy(), len(mask_bounds)
    hidden[:, :attribute_count][mask_missing_values(values[:, :attribute_count], sentinels) > mask_bounds] = np.nan
    return hidden


def hide_in_table(table: Table, sentinels: np.ndarray, mask_bounds: np.ndarray) -> Table:
    if isinstance(table.values, np.ndarray):
        return replace(table, values=hide_charted_values(table.values, sentinels, mask_bounds))
    values = table.values.rechunk({1: -1})
    hide = _BlockHider(sentinels, mask_bounds)
    return replace(table, values=values.map_blocks(hide, dtype=values.dtype, meta=np.empty((0, 0), values.dtype)))


def hide_in_rows[R: Rows](rows: R, evidence: StreamEvidence) -> R:
    return replace(rows, values=np.where(rows.values > evidence.mask_bounds, np.nan, rows.values))


@dataclass(frozen=True)
class _BlockHider:
    sentinels: np.ndarray
    mask_bounds: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return hide_charted_values(values, self.sentinels, self.mask_bounds)


@dataclass(frozen=True)
class AlarmOverlay:
    evidence: StreamEvidence
    is_charted: np.ndarray  # by column; categories and angles are not

    def merge_diagnosis(self, positions: np.ndarray, diagnosis: RowDiagnosis) -> RowDiagnosis:
        alarms = self.evidence.alarms.select_rows(positions)
        rows, first_alarms = np.unique(alarms.positions, return_index=True)
        fields = ("cell_scores", "is_suspect", "predicted_values")
        merged = RowDiagnosis(*(part.copy() for part in diagnosis))._replace(
            **{field: self.merge_cells(field, positions, getattr(diagnosis, field)) for field in fields}
        )
        merged.causes[rows], merged.suspects[rows] = Cause.SENSOR_FAULT, alarms.columns[first_alarms]
        merged.is_attribute[rows] = merged.is_suspect[rows]
        deviations = [_INTERVAL_DEVIATIONS["lower_bounds"], _INTERVAL_DEVIATIONS["upper_bounds"]]
        intervals = alarms.predictions[:, None] + alarms.prediction_scales[:, None] * deviations
        merged.intervals[rows] = intervals[first_alarms]
        return merged

    def merge_cells(self, field: str, positions: np.ndarray, cells: np.ndarray) -> np.ndarray:
        evidence, cells = self.evidence, cells.copy()
        alarms = evidence.alarms.select_rows(positions)
        if field == "is_suspect":
            cells[alarms.positions] &= ~self.is_charted
            cells[alarms.positions, alarms.columns] = True
            return cells
        if evidence.masked_cells.size:
            chart_cells = self._select_field(field, *evidence.masked_cells[:, positions])
            columns = evidence.masked_columns
            cells[:, columns] = np.where(np.isnan(chart_cells), cells[:, columns], chart_cells)
        alarm_cells = self._select_field(field, alarms.ratios, alarms.predictions, alarms.prediction_scales)
        if field == "cell_scores":
            alarm_cells = np.fmax(alarm_cells, cells[alarms.positions, alarms.columns])
        cells[alarms.positions, alarms.columns] = alarm_cells
        return cells

    def merge_array(self, field: str, cells: Array) -> Array:
        """Merge the cells of a whole table."""
        if isinstance(cells, np.ndarray):
            return self.merge_cells(field, np.arange(len(cells)), cells)

        def merge_block(block: np.ndarray, block_info: Any) -> np.ndarray:
            return self.merge_cells(field, np.arange(*block_info[0]["array-location"][0]), block)

        return cells.map_blocks(merge_block, dtype=cells.dtype, meta=np.empty((0, 0), cells.dtype))

    def _select_field(self, field: str, ratios: np.ndarray, predictions: np.ndarray, scales: np.ndarray) -> np.ndarray:
        if field == "cell_scores":
            return convert_ratios(ratios, self.evidence.base_score)
        return predictions + _INTERVAL_DEVIATIONS[field] * scales
