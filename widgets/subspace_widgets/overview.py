"""The subset of a result's rows that the panels display."""

from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

import subspace_lab as sl
from subspace_lab.plots.style import join_names

from .request import RunRequest
from .row_search import MAX_SEARCHED_ROWS, RowSearch, TextField

TOP_ROW_COUNT = 1000
SAMPLE_ROW_COUNT = 4000
_MAX_SCANNED_CELLS = 100_000_000  # a lasso or a search reads all rows of a table up to this size
_STORED_TOP_ROW_COUNT = 10_000  # see `sl.load`
_BLOCK_CELLS = 5_000_000


class Overview:
    """All rows of a small result, or the top rows and a seeded sample of a large one. More would slow the browser.

    Attributes
    ----------
    request, elapsed_seconds
        The settings and the duration of the run; None for a result that was passed in.
    initial_threshold : float
        The threshold that the run set, before the user moved it.
    positions : ndarray
        The positions of all displayed rows, in ascending order.
    sample_positions : ndarray
        Those of the sample alone, which is unbiased.
    sampling_note : str
        A sentence that describes the subset; empty if `has_all_rows`.
    """

    def __init__(self, result: sl.Result, request: RunRequest | None, elapsed_seconds: float | None) -> None:
        self._result = result
        self.request = request
        self.elapsed_seconds = elapsed_seconds
        self.source_title = request.source.title if request else ""
        self.initial_threshold = result.threshold
        row_count = result.sizes["rows"]
        self.has_all_rows = row_count <= TOP_ROW_COUNT + SAMPLE_ROW_COUNT and result.has_all_rows
        if self.has_all_rows:
            self.positions = self.sample_positions = np.arange(row_count)
            self.sampling_note = ""
        else:
            self.sample_positions = result.sample(SAMPLE_ROW_COUNT)
            self.positions = np.union1d(result.ranking(TOP_ROW_COUNT), self.sample_positions)
            self.sampling_note = (
                f"The top {min(TOP_ROW_COUNT, row_count):,} and a sample of {len(self.sample_positions):,}, "
                f"of {row_count:,} rows."
            )

    @cached_property
    def rows(self) -> pd.DataFrame:
        """`Result.rows` for `positions`."""
        return self._result.rows(self.positions)

    def get_rows(self, positions: np.ndarray) -> pd.DataFrame:
        """Return `Result.rows(positions)`, from `rows` if it has them all."""
        if np.isin(positions, self.positions).all():
            return self.rows.iloc[np.searchsorted(self.positions, positions)]
        return self._result.rows(positions)

    @cached_property
    def stored_positions(self) -> np.ndarray:
        """The positions of the rows whose values a saved result holds."""
        result = self._result
        return np.union1d(result.ranking(_STORED_TOP_ROW_COUNT), result.sample(result.sizes["rows"]))

    @property
    def can_read_all_values(self) -> bool:
        """Whether the values of all rows are available, and few enough to read after a user's action."""
        result = self._result
        return result.has_all_rows and result.sizes["rows"] * len(result.columns) <= _MAX_SCANNED_CELLS

    def can_lasso_all_rows(self, attributes: Sequence[Hashable]) -> bool:
        """Whether the scatter plot of `attributes` has no axis of levels, and all rows can be read."""
        has_levels = any(name in self._result.categories for name in attributes[:2])
        return self.can_read_all_values and bool(attributes) and not has_levels

    def read_all_values(self, attributes: Sequence[Hashable]) -> np.ndarray:
        """Return the values of all rows in `attributes`. It requires `can_read_all_values`."""
        result = self._result
        column_indices = [result.columns.index(name) for name in attributes]
        block_count = 1 + result.sizes["rows"] * len(result.columns) // _BLOCK_CELLS
        position_blocks = np.array_split(np.arange(result.sizes["rows"]), block_count)
        return np.vstack([result.read_values(positions)[:, column_indices] for positions in position_blocks])

    @cached_property
    def row_search(self) -> RowSearch | None:
        """A search of all rows; None if there are too many. Subspaces are searched only for the displayed rows."""
        result = self._result
        if result.sizes["rows"] > MAX_SEARCHED_ROWS:
            return None
        subspace_indices = np.full(result.sizes["rows"], -1)
        subspace_indices[self.positions], subspaces = pd.factorize(self.rows["attributes"])
        fields = [TextField.from_texts(map(join_names, subspaces), subspace_indices.reshape(result.scores.shape))]
        if result.categories and self.can_read_all_values:
            level_indices = np.nan_to_num(self.read_all_values(list(result.categories)), nan=-1).astype(np.int32)
            for levels, column in zip(result.categories.values(), level_indices.T, strict=True):
                fields.append(TextField.from_texts(levels, column.reshape(result.scores.shape)))
        return RowSearch(result, fields)

    @property
    def has_events(self) -> bool:
        """Whether the rows have a time coordinate that `Result.events` accepts."""
        return self._series_names is not None

    @cached_property
    def time_name(self) -> Hashable | None:
        """The part of the rows' labels along which events run; None if there is none."""
        if self._series_names is None:
            return None
        scores = self._result.scores
        label_names = [name for dim in scores.dims for name in scores.get_index(dim).names]
        time_names = [name for name in label_names if name in scores.coords and name not in self._series_names]
        return time_names[0] if len(time_names) == 1 else None

    @cached_property
    def _series_names(self) -> list[Hashable] | None:
        """The labels that tell the series of `Result.events` apart; None if the rows have no time."""
        try:
            events = self._result.with_threshold(np.inf).events()  # no row is flagged, so no data is read
        except sl.InputError:
            return None
        return events.columns[: events.columns.get_loc("start")].tolist()


def read_values(result: sl.Result, positions: np.ndarray, attributes: tuple) -> pd.DataFrame:
    """Return the values of the rows at `positions` in `attributes`, indexed by row label, with level names."""
    column_indices = [result.columns.index(name) for name in attributes]
    frame = pd.DataFrame(
        result.read_values(positions)[:, column_indices],
        index=result.get_labels(positions),
        columns=pd.Index(attributes, object, tupleize_cols=False),
    )
    for name in result.categories.keys() & attributes:
        frame[name] = pd.Categorical.from_codes(frame[name].fillna(-1).astype(int), result.categories[name])
    return frame
