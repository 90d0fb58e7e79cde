"""Loading a small DataFrame without inference, as an earlier one with the same columns and dtypes was loaded."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.table import Table
from ..io.adapters.frame_layout import build_layout

_MAX_CATEGORY_ROW_COUNT = 500  # for more rows, the vectorised loader is faster


@dataclass(frozen=True)
class FrameShortcut:
    schema: tuple
    template: Table  # without rows
    column_indices: np.ndarray
    label_names: list[Any]
    coordinate_names: list[Any]
    level_codes: dict[int, dict[str, int]]  # by index among the attributes

    @classmethod
    def learn(
        cls, frame: pd.DataFrame, table: Table, fitted_levels: Mapping[Hashable, tuple[str, ...]]
    ) -> FrameShortcut | None:
        """Return a shortcut if it reproduces `table`, and nothing in it depends on the frame's values."""
        if table.groups is not None or table.notes or not frame.columns.is_unique:
            return None
        if any(name not in frame or levels != fitted_levels.get(name) for name, levels in table.categories.items()):
            return None
        dtypes, layout = frame.dtypes.to_dict(), table.layout
        number_names = [name for name in table.columns if name not in table.categories]
        if not all(isinstance(dtypes.get(name), np.dtype) and dtypes[name].kind in "iuf" for name in number_names):
            return None
        time_dtypes = {**dtypes, **frame.index[:0].to_frame().dtypes.to_dict()}
        if layout.time_name in time_dtypes and time_dtypes[layout.time_name].kind not in "mMiuf":
            return None
        label_names = [name for name in layout.get_index(layout.dims[0]).names if name in dtypes]
        coordinate_names = [name for name in layout.coords if name in dtypes and name not in label_names]
        column_indices = frame.columns.get_indexer(pd.Index(table.columns, tupleize_cols=False))
        template = replace(table, values=np.empty((0, 0), table.values.dtype))
        level_codes = {
            table.columns.index(name): {level: code for code, level in enumerate(levels)}
            for name, levels in table.categories.items()
        }
        shortcut = cls(_get_schema(frame), template, column_indices, label_names, coordinate_names, level_codes)
        if layout.time_name is not None and layout.time_name not in (*dtypes, *frame.index.names, "row"):
            return None
        copy = shortcut.load(frame)
        if copy is None:
            return None
        is_same = np.array_equal(copy.values, table.values, equal_nan=True) and copy.layout.coords.equals(layout.coords)
        return shortcut if is_same else None

    def load(self, frame: pd.DataFrame) -> Table | None:
        """Return None for a frame of another schema, or with a category's cell that is not exactly a fitted level."""
        if not len(frame) or _get_schema(frame) != self.schema:
            return None
        if (values := self._read_values(frame)) is None:
            return None
        template, time_name = self.template, self.template.layout.time_name
        columns = {name: frame[name] for name in (*self.label_names, *self.coordinate_names)}
        time_column = time_name if time_name in columns else None
        layout = build_layout(columns, frame.index, self.label_names, self.coordinate_names, time_column)
        return replace(template, values=values, layout=replace(layout, time_name=time_name))

    def _read_values(self, frame: pd.DataFrame) -> np.ndarray | None:
        if not self.level_codes:
            return frame.take(self.column_indices, axis=1).to_numpy(self.template.values.dtype)
        if len(frame) > _MAX_CATEGORY_ROW_COUNT:
            return None
        cells = frame.to_numpy(object)[:, self.column_indices]
        for index, codes in self.level_codes.items():
            try:
                cells[:, index] = [np.nan if pd.isna(cell) else codes[str(cell)] for cell in cells[:, index]]
            except KeyError:
                return None
        return cells.astype(self.template.values.dtype)


def _get_schema(frame: pd.DataFrame) -> tuple:
    return frame.columns.tolist(), frame.dtypes.tolist(), list(frame.index.names), frame.index.dtype
