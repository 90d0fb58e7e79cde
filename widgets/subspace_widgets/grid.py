"""A table that can be sorted, searched and clicked. Only the current page is sent to the front end (grid.js)."""

import unicodedata
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import anywidget
import numpy as np
import pandas as pd
import traitlets

from subspace_lab.plots.live import read_widget_script
from subspace_lab.plots.style import format_number

# Unicode does not decompose these letters into a base letter and an accent.
_LETTER_SPELLINGS = str.maketrans(
    {"ø": "o", "đ": "d", "ð": "d", "ł": "l", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"}  # noqa: RUF001
)


@dataclass(frozen=True)
class Column:
    """One column of a `Grid`. The search covers the kind "text"; the kind "bar" draws each number to scale."""

    title: str
    values: Any
    kind: Literal["text", "number", "bar", "check"] = "number"
    width: float | str | None = None  # a fraction of the table's width, or a CSS length; None takes the remainder
    sort_keys: Any = None  # None sorts by `values`
    subtitles: Sequence[str] = ()  # a second line of text for each row


class _SortOrder(NamedTuple):
    column_index: int
    ascending: bool


class Grid(anywidget.AnyWidget):
    """A paged table whose rows have integer keys.

    Set `on_row_click` to receive the key of each clicked row. `wrap_handler` is `Panel.wrap_handler`, and is applied
    to the handlers of all user actions. With `filters_rows` off, `on_query_change` must set the matching rows.
    """

    _esm = read_widget_script(Path(__file__).with_name("grid.js"))
    placeholder = traitlets.Unicode().tag(sync=True)
    shortcut_keys = traitlets.List(traitlets.Unicode()).tag(sync=True)
    page = traitlets.Dict().tag(sync=True)
    query = traitlets.Unicode().tag(sync=True)

    def __init__(self, placeholder: str, wrap_handler: Callable[[Callable], Callable], page_size: int = 12) -> None:
        super().__init__(placeholder=placeholder, layout={"width": "100%"})
        self.on_row_click: Callable[[int], object] = lambda key: None
        self.on_query_change: Callable[[], object] = self.sort_and_filter
        self.on_key: Callable[[str], object] = lambda key: None  # for the keys in `shortcut_keys`
        self.filters_rows = True
        self._page_size = page_size
        self._page_start = 0
        self._sort_order: _SortOrder | None = None
        self._current_key: int | None = None
        self._marked_keys: Collection[int] = ()
        self.set_rows(np.arange(0), [])
        self.on_msg(wrap_handler(lambda _widget, message, _buffers: self._handle_action(**message)))
        self.observe(wrap_handler(lambda _: self.on_query_change()), "query")

    @property
    def matching_keys(self) -> np.ndarray:
        """The keys of the rows that match the query, in display order."""
        return self._row_keys[self._display_order]

    def set_rows(self, row_keys: np.ndarray, columns: Sequence[Column], keep_page: bool = False) -> None:
        """Replace the rows."""
        self._row_keys = row_keys
        self._columns = columns
        self._search_texts: list[str] | None = None
        if self._sort_order and self._sort_order.column_index >= len(columns):
            self._sort_order = None
        self.sort_and_filter(self._page_start if keep_page else 0)

    def reset_sort_and_query(self) -> None:
        self._sort_order = None
        self.query = ""

    def highlight_rows(self, current_key: int | None, marked_keys: Collection[int] = ()) -> None:
        """Highlight the row `current_key`, go to its page if it changed, and put a dot on the rows `marked_keys`."""
        display_indices = np.flatnonzero(self.matching_keys == current_key)
        if len(display_indices) and current_key != self._current_key:
            page_index = int(display_indices[0]) // self._page_size
            self._page_start = page_index * self._page_size
        self._current_key = current_key
        self._marked_keys = marked_keys
        self._send_page()

    def sort_and_filter(self, page_start: int = 0) -> None:
        """Apply the sort order and the query, and show the page that begins at row `page_start`."""
        row_order = self._compute_sorted_indices()
        if self.filters_rows and (query_words := normalize_text(self.query).split()):
            match_mask = np.array(
                [all(word in text for word in query_words) for text in self._get_search_texts()], bool
            )
            row_order = row_order[match_mask[row_order]]
        self._display_order = row_order
        self._page_start = page_start if page_start < len(row_order) else 0
        self._send_page()

    def _compute_sorted_indices(self) -> np.ndarray:
        if self._sort_order is None:
            return np.arange(len(self._row_keys))
        column = self._columns[self._sort_order.column_index]
        if column.sort_keys is not None:
            sort_keys = pd.Series(column.sort_keys)
        elif column.kind == "text":
            sort_keys = pd.Series(column.values).map(normalize_text)
        else:
            sort_keys = pd.Series(column.values)
        return sort_keys.sort_values(ascending=self._sort_order.ascending, kind="stable").index.to_numpy()

    def _get_search_texts(self) -> list[str]:
        """Return the normalized text of each row. It is computed at the first search."""
        if self._search_texts is None:
            text_columns = [column for column in self._columns if column.kind == "text"]
            text_lists = [texts for column in text_columns for texts in (column.values, column.subtitles) if len(texts)]
            self._search_texts = [normalize_text(" ".join(row_texts)) for row_texts in zip(*text_lists, strict=True)]
        return self._search_texts

    def _handle_action(self, action: str, value: Any) -> None:
        match action:
            case "click_row":
                self.on_row_click(value)
            case "key":
                self.on_key(value)
            case "sort":
                self._toggle_sort_order(value)
            case "move_page":
                self._move_page(value)
            case "move_row":
                self._move_row(value)

    def _toggle_sort_order(self, column_index: int) -> None:
        """Sort text in ascending and numbers in descending order first. A second click reverses the order."""
        ascending = self._columns[column_index].kind == "text"
        if self._sort_order == (column_index, ascending):
            ascending = not ascending
        self._sort_order = _SortOrder(column_index, ascending)
        self.sort_and_filter()

    def _move_page(self, page_offset: int) -> None:
        page_start = self._page_start + page_offset * self._page_size
        if 0 <= page_start < len(self._display_order):
            self._page_start = page_start
            self._send_page()

    def _move_row(self, row_offset: int) -> None:
        matching_keys = self.matching_keys
        if len(matching_keys) == 0:
            return
        current_indices = np.flatnonzero(matching_keys == self._current_key)
        target_index = current_indices[0] + row_offset if len(current_indices) else self._page_start
        self.on_row_click(int(matching_keys[np.clip(target_index, 0, len(matching_keys) - 1)]))

    def _send_page(self) -> None:
        row_indices = self._display_order[self._page_start : self._page_start + self._page_size]
        page_keys = self._row_keys[row_indices].tolist()
        self.page = {
            "columns": [_serialize_column(column, row_indices) for column in self._columns],
            "keys": page_keys,
            "marked": [key in self._marked_keys for key in page_keys],
            "current_key": self._current_key,
            "sort_order": tuple(self._sort_order) if self._sort_order else None,
            "start": self._page_start,
            "row_count": len(self._display_order),
        }


def _serialize_column(column: Column, row_indices: np.ndarray) -> dict[str, Any]:
    page_values = [column.values[row_index] for row_index in row_indices]
    column_data: dict[str, Any] = {"title": column.title, "kind": column.kind, "width": column.width}
    if column.subtitles:
        column_data["subtitles"] = [column.subtitles[row_index] for row_index in row_indices]
    if column.kind == "bar":
        max_value = np.max(column.values, initial=0, where=np.isfinite(column.values)) or 1
        column_data["bar_fractions"] = np.nan_to_num(np.array(page_values) / max_value).clip(0, 1).round(3).tolist()
    if column.kind in ("text", "check"):
        column_data["cells"] = page_values
    elif column.kind == "bar" and column.values.dtype.kind == "f":
        column_data["cells"] = [format_number(value, 3, zeros=True) for value in page_values]
    else:
        column_data["cells"] = [format_number(value) for value in page_values]
    return column_data


def normalize_text(text: str) -> str:
    """Remove case and accents, so that "muller" matches "Müller"."""
    if text.isascii():
        return text.lower()
    return "".join(
        char
        for char in unicodedata.normalize("NFKD", text.casefold().translate(_LETTER_SPELLINGS))
        if not unicodedata.combining(char)
    )
