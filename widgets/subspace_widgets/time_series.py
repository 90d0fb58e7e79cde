"""The rows of one station or grid cell in order of time, with their cell scores and predictions."""

import os
from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

import subspace_lab as sl
from subspace_lab.plots.axes import PlotAxis
from subspace_lab.plots.style import LABEL_SEPARATOR

_MAX_PREDICTED_CELLS = 10_000_000  # their predictions stay in memory, at 24 bytes each
_THREAD_COUNT = max((os.process_cpu_count() or 1) // 2, 1)  # for predictions; the other cores answer zooms meanwhile
_BLOCK_ROW_COUNT = 100_000


class TimeSeries:
    """The series that holds the row at `position`: the rows whose labels differ from its label only in the time.

    Attributes
    ----------
    positions : ndarray
        The position of each step's row, in order of time.
    times : ndarray
        The plot coordinate of each step.
    name : str
        The other parts of the labels; empty if the result has a single series.
    max_predicted_steps : int
        The number of steps that `load_predictions` loads.
    """

    def __init__(self, result: sl.Result, time_name: Hashable, position: int) -> None:
        self._result = result
        scores = result.scores
        time_dim = scores[time_name].dims[0]
        time_index, axis_number = scores.get_index(time_dim), scores.get_axis_num(time_dim)
        dim_indices: list[Any] = list(np.unravel_index(position, scores.shape))
        step_mask = np.ones(len(time_index), bool)
        for level_name, level_codes in zip(time_index.names, getattr(time_index, "codes", ()), strict=False):
            if level_name != time_name:
                step_mask &= level_codes == level_codes[dim_indices[axis_number]]
        step_indices = np.flatnonzero(step_mask)
        time_labels = time_index.get_level_values(time_name)[step_indices]
        self.axis = PlotAxis(xr.DataArray(time_labels, name=time_name, dims=[time_name]), require_even_spacing=False)
        self.times = self.axis.coordinates[self.axis.order]
        dim_indices[axis_number] = step_indices[self.axis.order]
        self.positions = np.asarray(np.ravel_multi_index(dim_indices, scores.shape))
        row_label = result.get_labels(np.array([position])).to_frame(index=False).iloc[0]
        self.name = LABEL_SEPARATOR.join(map(str, row_label.drop(time_name)))
        self._values_by_column: dict[int, np.ndarray] = {}
        self.max_predicted_steps = max(_MAX_PREDICTED_CELLS // len(result.columns), 1)
        # The first loaded step and the predictions from there. One tuple, so that a thread replaces both at once.
        self._loaded_predictions = 0, np.empty((0, 0, 3))

    @cached_property
    def cell_scores(self) -> np.ndarray:
        """The cell scores, by step and attribute."""
        return self.select_steps(self._result.cell_scores)

    def find_step(self, position: int) -> int | None:
        """Return the index of the step at `position`, or None for a row of another series."""
        return next(iter(np.flatnonzero(self.positions == position).tolist()), None)

    def select_steps(self, array: xr.DataArray, steps: slice = slice(None), **compute_options: Any) -> np.ndarray:
        """Load the series' `steps` of an array whose first dimensions are those of the scores."""
        positions = self.positions[steps]
        flat_array = array.data.reshape(-1, *array.shape[self._result.scores.ndim :])
        is_contiguous = bool((np.diff(positions) == 1).all())  # a slice needs no copy, and Dask reads it faster
        selection = flat_array[slice(positions[0], positions[-1] + 1) if is_contiguous else positions]
        return selection if isinstance(selection, np.ndarray) else selection.compute(**compute_options)

    def read_values(self, column_indices: list[int]) -> list[np.ndarray]:
        """Return the values of all steps, for each of the attributes `column_indices`."""
        if not self._values_by_column.keys() >= set(column_indices):
            # Reading a row costs the same for any number of attributes, so a series that fits is read only once.
            is_small = len(self.positions) <= self.max_predicted_steps
            read_indices = list(range(len(self._result.columns))) if is_small else column_indices
            position_blocks = np.array_split(self.positions, 1 + len(self.positions) // _BLOCK_ROW_COUNT)
            values = np.vstack([self._result.read_values(block)[:, read_indices] for block in position_blocks])
            self._values_by_column = dict(zip(read_indices, values.T.copy(), strict=True))
        return [self._values_by_column[column_index] for column_index in column_indices]

    def get_predictions(self, steps: slice) -> np.ndarray | None:
        """Return (lower bound, predicted value, upper bound) by step and attribute; None if they are not loaded."""
        first_step, predictions = self._loaded_predictions
        if steps.start < first_step or steps.stop > first_step + len(predictions):
            return None
        return predictions[steps.start - first_step : steps.stop - first_step]

    def load_predictions(self, steps: slice) -> None:
        """Compute the predictions of `max_predicted_steps` steps around `steps`, which can take seconds."""
        margin = (self.max_predicted_steps - (steps.stop - steps.start)) // 2
        first_step = max(min(steps.start - margin, len(self.positions) - self.max_predicted_steps), 0)
        loaded_steps = slice(first_step, first_step + self.max_predicted_steps)
        self._loaded_predictions = first_step, self._compute_predictions(loaded_steps)

    def _compute_predictions(self, steps: slice) -> np.ndarray:
        result = self._result
        # One array for all attributes, so that a lazy chunk is computed once. A category has no trace.
        predicted_columns = [
            result.scores.variable * np.nan if name in result.categories else result.predicted_values.variables[name]
            for name in result.columns
        ]
        predicted_values = xr.DataArray(xr.Variable.concat(predicted_columns, "_column").transpose(..., "_column"))
        intervals = self.select_steps(result.predicted_intervals, steps, num_workers=_THREAD_COUNT)
        predictions = np.empty((*intervals.shape[:2], 3), order="F")  # a zoom reduces each trace's bounds
        predictions[:, :, ::2] = intervals
        predictions[:, :, 1] = self.select_steps(predicted_values, steps, num_workers=_THREAD_COUNT)
        return predictions
