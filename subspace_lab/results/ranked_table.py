"""Ranking a scored table's rows, and reading their values."""

from collections.abc import Hashable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ..data.missing_values import mask_missing_values
from ..data.table import Table
from ..errors import CHANGED_DATA_MESSAGE, InputError, translate_resource_errors
from ..parameters import ParameterSpec
from ..pipeline.fitted_state import FittedState
from ..pipeline.rows import Rows
from ..pipeline.scored_table import ScoredTable
lazy from .attribution import RowDiagnosis
lazy from .diagnoser import Diagnoser, mark_subspaces
lazy from .stream_cells import AlarmOverlay, hide_in_rows

COUNT_SPEC = ParameterSpec("", int, low=0)
_COMPARED_LAZY_ROWS = 200
_BLOCK_CELL_COUNT = 4_000_000


class RankedTable(ScoredTable):
    """A scored table with access to its rows. Exports, reports, events and explanations are built on it."""

    @cached_property
    def subspaces(self) -> pd.DataFrame:
        search_result = self.fitted_state.search_result
        names = [
            self.get_column_names(subspace) for subspace in search_result.subspaces[: search_result.reported_count]
        ]
        quality = search_result.quality[: len(names)]
        return pd.DataFrame({"attributes": pd.Series(names, dtype=object), "quality": quality})

    def select_sample(self, n: int) -> np.ndarray:
        """Return the ascending positions of up to `n` rows of the seeded sample."""
        return self.fitted_state.sample.positions[self.fitted_state.sample.select_first(COUNT_SPEC.validate("n", n))]

    @translate_resource_errors("reading rows")
    def tabulate_rows(self, positions: Any) -> pd.DataFrame:
        """List the rows at `positions` in the format of `top`. An attribute named "score" becomes "score (value)"."""
        positions = np.asarray(positions, dtype=np.int64)
        rows = self.read_rows(positions)
        frame = self.build_frame(rows.values, np.arange(len(self.columns)), self.layout.get_labels(positions))
        frame = frame.rename(columns={name: f"{name} (value)" for name in ("score", "attributes")})
        name_tuples, tuple_indices = self.name_attributes(self.diagnose_rows(rows, with_cells=False).is_attribute)
        frame.insert(0, "attributes", np.fromiter(name_tuples, object, len(name_tuples))[tuple_indices])
        frame.insert(0, "score", np.asarray(self.row_scores[positions]))
        return frame

    def build_frame(self, values: np.ndarray, column_indices: np.ndarray, labels: pd.Index) -> pd.DataFrame:
        """Label some attributes' values, and give categories the names of their levels."""
        frame = pd.DataFrame(
            values, labels, pd.Index(self.get_column_names(column_indices), object, tupleize_cols=False)
        )
        for index in np.flatnonzero(self.column_types.is_categorical[column_indices]):
            codes = np.nan_to_num(values[:, index], nan=-1).astype(int)
            frame.isetitem(index, pd.Categorical.from_codes(codes, self.column_types.levels[column_indices[index]]))
        return frame

    @property
    def diagnoser(self) -> Diagnoser:
        cache = self.origin.scorer_cache
        if cache.diagnoser is None:
            cache.diagnoser = Diagnoser(self.origin)
        return cache.diagnoser

    def diagnose_rows(self, rows: Rows, with_cells: bool = True) -> RowDiagnosis:
        if self.stream_evidence is None:
            return self.diagnoser.diagnose(self, rows, with_cells)
        diagnosis = self.diagnoser.diagnose(self, hide_in_rows(rows, self.stream_evidence), with_cells)
        return self.alarm_overlay.merge_diagnosis(rows.positions, diagnosis)

    @property
    def alarm_overlay(self) -> AlarmOverlay:
        assert self.stream_evidence is not None
        return AlarmOverlay(self.stream_evidence, self.column_types.is_numeric)

    def find_attributes(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Mark each row's attributes, and return its suspect or -1.

        A row that a loaded result does not hold has the attributes of its best subspace.
        """
        is_available = (self.held_rows.find_indices(positions) >= 0) | (self.table is not None)
        is_attribute = np.empty((len(positions), len(self.columns)), bool)
        diagnosis, suspects = (
            self.diagnose_rows(self.read_rows(positions[is_available]), False),
            np.full(len(positions), -1),
        )
        is_attribute[is_available], suspects[is_available] = diagnosis.is_attribute, diagnosis.suspects
        is_attribute[~is_available] = mark_subspaces(self, np.asarray(self.row_best[positions[~is_available]]))
        return is_attribute, suspects

    def name_attributes(self, is_attribute: np.ndarray) -> tuple[list[tuple[Hashable, ...]], np.ndarray]:
        """Return the distinct tuples of names that a mask by (row, attribute) marks, and each row's index into them."""
        # One byte string per row makes np.unique much faster than axis=0.
        key_bytes = np.ascontiguousarray(np.packbits(is_attribute, axis=1))
        row_keys = key_bytes.view(f"V{key_bytes.shape[1]}").ravel()
        _, first_rows, tuple_indices = np.unique(row_keys, return_index=True, return_inverse=True)
        return [self.get_column_names(np.flatnonzero(is_attribute[row])) for row in first_rows], tuple_indices

    def iterate_available_rows(self) -> Iterator[Rows]:
        """Yield all rows block by block; of a large loaded result without its data, those that it holds."""
        if self.holds_all_rows or self.table is None:
            yield self.held_rows
            return
        validate_data_unchanged(self)
        table = self.table
        for row_slice in self.split_rows():
            values = mask_missing_values(np.asarray(table.values[row_slice]), self.fitted_state.sentinels)
            group_ids = np.zeros(len(values), np.int64) if table.groups is None else np.asarray(table.groups[row_slice])
            yield Rows(np.arange(row_slice.start, row_slice.stop), values, group_ids)

    def split_rows(self) -> list[slice]:
        """Split the table into blocks. Chunked data is split at its own boundaries, so that each chunk is read once."""
        row_count = len(self.row_scores)
        if self.table is not None and not isinstance(self.table.values, np.ndarray):
            boundaries = np.cumsum([0, *self.table.values.chunks[0]]).tolist()
        else:
            boundaries = [*range(0, row_count, max(_BLOCK_CELL_COUNT // len(self.columns), 1)), row_count]
        return [slice(start, stop) for start, stop in pairwise(boundaries)]

    def read_rows(self, positions: np.ndarray) -> Rows:
        """Return the rows at `positions`. Only those outside the sample and the top rows are read from the table."""
        row_count = len(self.row_scores)
        if ((positions < 0) | (positions >= row_count)).any():
            raise InputError(f"Row positions run from 0 to {row_count - 1}.")
        held_rows = self.held_rows
        unread_positions = np.unique(positions[held_rows.find_indices(positions) < 0])
        if len(unread_positions):
            held_rows = held_rows.concatenate(self._read_table_rows(unread_positions))
        return held_rows.take(held_rows.find_indices(positions))

    @cached_property
    def held_rows(self) -> Rows:
        """The sampled and the top rows, in the table's order."""
        rows = self.fitted_state.sample.concatenate(self.top_rows)
        return rows.take(np.unique(rows.positions, return_index=True)[1])

    def _read_table_rows(self, positions: np.ndarray) -> Rows:
        table = self.table
        if table is None:
            raise InputError("This stored result holds only its top and sampled rows; load it with data=.")
        if isinstance(table.values, np.ndarray):  # checking chunked data would read further chunks
            validate_data_unchanged(self)
        group_ids = np.zeros_like(positions) if table.groups is None else np.asarray(table.groups[positions])
        return Rows(
            positions, mask_missing_values(np.asarray(table.values[positions]), self.fitted_state.sentinels), group_ids
        )


def matches_sample(state: FittedState, table: Table) -> bool:
    """Whether the table has the sample's values at the sample's positions."""
    # Comparing the whole sample would read every chunk of a lazy table.
    compared_rows = slice(None) if isinstance(table.values, np.ndarray) else slice(_COMPARED_LAZY_ROWS)
    table_values = mask_missing_values(np.asarray(table.values[state.sample.positions[compared_rows]]), state.sentinels)
    return np.array_equal(table_values, state.sample.values[compared_rows], equal_nan=True)


def validate_data_unchanged(scored: ScoredTable) -> None:
    """The table shares its memory with the caller's array, which the caller can modify after the run."""
    if scored.table is not None and not matches_sample(scored.fitted_state, scored.table):
        raise InputError(CHANGED_DATA_MESSAGE)
