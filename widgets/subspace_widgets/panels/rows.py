"""The table of rows."""

from collections.abc import Sequence
from contextlib import suppress

import ipywidgets as widgets
import numpy as np

import subspace_lab as sl
from subspace_lab.plots.style import format_axis_title, format_number, format_row_labels, join_names, truncate_text

from ..components import TextBlock, create_box, create_button, format_count, set_visible
from ..grid import Column, Grid
from ..panel import View

MAX_LISTED_ROWS = 5000  # of a larger selection or search result, the highest-scoring rows are listed
_VERDICT_KEYS = {"k": "ok", "o": "outlier"}
_UNDO_KEY = "u"


class RowsPanel(View):
    """List the rows by descending score, in a table that can be searched and sorted. A click explains a row.

    Parameters
    ----------
    state : State or subspace_lab.Result
        The state to share with other panels, or a result to display alone.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> from subspace_widgets import RowsPanel
    >>> panel = RowsPanel(sl.detect(sl.planted(200, 4), "fullspace", progress=False))
    """

    title = "Rows"
    tab_order = None
    watches = ("overview", "result", "row", "selection")

    def build(self) -> Sequence[widgets.Widget]:
        self.grid = Grid("Search rows", self.wrap_handler)
        self.grid.on_row_click = lambda position: self.state.change(row=position)
        self.grid.on_query_change = self._on_query_change
        self.grid.filters_rows = False
        self.grid.shortcut_keys = [*_VERDICT_KEYS, _UNDO_KEY]
        self.grid.on_key = self._on_key
        self._verdicts: dict[int, str] = {}
        self.help_text = TextBlock(css_classes="sl-help")
        self.show_all_button = create_button(
            "Show all", self.wrap_handler(lambda: self.state.select_rows(())), "sl-small"
        )
        self.attribute_dropdown = self.observe_control(
            widgets.Dropdown(tooltip="Values to list"), lambda _: self._update_rows()
        )
        return [
            self.grid,
            create_box(
                "sl-line",
                self.help_text,
                self.show_all_button,
                create_box("sl-field sl-narrow", self.attribute_dropdown),
            ),
        ]

    def draw(self, changed: set[str]) -> None:
        selection = self.state.selection
        previous_verdicts = self._verdicts
        if "result" in changed:
            reviews = self.result.reviews
            self._verdicts = dict(zip(reviews["position"].tolist(), reviews["verdict"], strict=True))
        if changed & {"overview", "selection"}:
            if "overview" in changed:
                self.grid.reset_sort_and_query()
                attribute_options = [
                    (format_axis_title(name, self.result.units), column_index)
                    for column_index, name in enumerate(self.result.columns)
                ]
                self.attribute_dropdown.options = [("Add values…", None), *attribute_options]
                self.attribute_dropdown.index = 0
            self._update_rows()
            set_visible(self.show_all_button, bool(selection))
        elif self._verdicts != previous_verdicts:
            self._update_columns(keep_page=True)
        self._highlight_rows()

    def _on_key(self, key: str) -> None:
        if key == _UNDO_KEY:
            self.state.undo_review()
        else:
            self.state.review_row(_VERDICT_KEYS[key])

    def _highlight_rows(self) -> None:
        flagged_positions = self._positions[self._scores > self.result.threshold]
        self.grid.highlight_rows(self.state.row, set(flagged_positions.tolist()))

    def _on_query_change(self) -> None:
        with self.grid.hold_sync():
            self._update_rows()
            self._highlight_rows()

    def _search_rows(self, query: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of the rows that match `query`, and of those whose label equals it."""
        match_positions = exact_positions = np.arange(0)
        if self.overview.row_search:
            match_positions, exact_positions = self.overview.row_search.find_rows(query)
        if len(exact_positions) == 0:
            # A label without the names of its parts, such as "10.5, 20".
            label_parts = [part.strip() for part in query.replace("·", ",").split(",")]
            with suppress(sl.InputError):
                exact_positions = np.array(
                    [self.result.get_position(label_parts if self.result.scores.ndim > 1 else query)]
                )
        return np.union1d(match_positions, exact_positions), exact_positions

    def _select_positions(self) -> np.ndarray:
        """Return the positions of the rows to list, in order, and describe them in `help_text`."""
        overview, selection, query = self.overview, self.state.selection, self.grid.query.strip()
        positions, exact_positions = overview.positions, np.arange(0)
        descriptions = []
        if selection:
            positions = np.array(selection)
            descriptions.append(f"{format_count(len(selection), 'row')} selected.")
        if query:
            match_positions, exact_positions = self._search_rows(query)
            positions = np.intersect1d(positions, match_positions) if selection else match_positions
            descriptions.append(f"{format_count(len(positions), 'row')} found.")
            if overview.row_search is None:
                descriptions.append("With this many rows, only a whole label is found.")
        row_scores = np.asarray(self.result.row_scores[positions])
        positions = positions[np.lexsort([-row_scores, ~np.isin(positions, exact_positions)])]
        if descriptions and len(positions) > MAX_LISTED_ROWS:
            positions = positions[:MAX_LISTED_ROWS]
            descriptions.append(f"The top {MAX_LISTED_ROWS:,} are listed.")
        if descriptions and not self.result.has_all_rows:
            stored_positions = positions[np.isin(positions, overview.stored_positions)]
            if len(stored_positions) < len(positions):
                descriptions.append(f"The saved result holds {len(stored_positions):,} of those.")
            positions = stored_positions
        self.help_text.set_text(" ".join(descriptions) or overview.sampling_note or "Click a row for its explanation.")
        return positions

    def _update_rows(self) -> None:
        self._positions = self._select_positions()
        row_frame = self.overview.get_rows(self._positions)
        self._scores = row_frame["score"].to_numpy()
        names_by_subspace = {
            subspace: truncate_text(join_names(subspace), 300) for subspace in set(row_frame["attributes"])
        }
        subspace_names = [names_by_subspace[subspace] for subspace in row_frame["attributes"]]
        sort_keys = None if row_frame.index.inferred_type == "string" else self._positions
        columns = [
            Column(
                "row, and what explains it",
                format_row_labels(row_frame.index),
                "text",
                sort_keys=sort_keys,
                subtitles=subspace_names,
            ),
            Column("score", self._scores, "bar", 0.18),
        ]
        column_index = self.attribute_dropdown.value
        if column_index is not None:
            # The values follow "score" and "attributes". They are read by index, because names may repeat.
            attribute_values, title = row_frame.iloc[:, 2 + column_index], self.attribute_dropdown.label
            if self.result.columns[column_index] in self.result.categories:
                level_names = attribute_values.astype(object).fillna(format_number(np.nan))
                columns.append(Column(title, list(map(str, level_names)), "text", 0.3))
            else:
                columns.append(Column(title, attribute_values.to_numpy(), "number", 0.25))
        self._row_columns = columns
        self._update_columns(keep_page=False)

    def _update_columns(self, keep_page: bool) -> None:
        columns = list(self._row_columns)
        if self._verdicts:
            verdict_texts = [self._verdicts.get(position, "") for position in self._positions.tolist()]
            columns.append(Column("review", verdict_texts, "text", "60px"))
        self.grid.set_rows(self._positions, columns, keep_page)
