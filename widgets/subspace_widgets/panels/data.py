"""The Data tab."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import ipywidgets as widgets
import numpy as np
from markupsafe import Markup

import subspace_lab as sl
from subspace_lab.plots.advice import SETTING_LABELS, remove_keyword_advice
from subspace_lab.plots.style import format_axis_title, join_names, truncate_text

from ..column_types import ColumnTypeForm, describe_attribute
from ..components import (
    TextBlock,
    create_box,
    create_button,
    create_field,
    create_text_input,
    format_bullet_list,
    format_count,
    format_error,
    replace_children,
    set_visible,
)
from ..grid import Column, Grid
from ..panel import Panel
from ..previews import UNREADABLE_REASON
from ..sources import DataSource, list_data_sources
from ..state import State

_NOT_SELECTED_REASON = "not in columns="  # the library's reason for a column that was not selected
_DATE_PARTS = ("season", "month", "dayofweek", "hour")


class DataPanel(Panel):
    """Select the data, preview how it is read, and set the role of each column.

    Parameters
    ----------
    state : State
        The state to share with other panels.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> from subspace_widgets import DataPanel, State
    >>> state = State(sl.planted(200, 4), "fullspace")
    >>> panel = DataPanel(state)
    >>> state.close()
    """

    title = "Data"
    watches = ("source", "preview", "method", "model")

    @classmethod
    def get_tab_label(cls, state: State) -> str:
        return f"Data: {truncate_text(state.source.title, 30) if state.source else 'choose'}"

    def build(self) -> Sequence[widgets.Widget]:
        self._displayed_source: DataSource | None = None
        self._last_valid_preview: sl.Preview | None = None
        self._column_names: list[Hashable] = []
        self._used_columns: set[Hashable] = set()
        self.source_dropdown = self.observe_control(widgets.Dropdown(), self.state.open_data)
        self.path_input = widgets.Text(placeholder="such as data/*.nc", continuous_update=False)
        self.observe_control(self.path_input, self._on_path_entered)
        # Enter on an unchanged path changes no value, but must read the file again.
        self.path_input.on_msg(self.wrap_handler(lambda *_: self._on_path_entered(self.path_input.value)))
        self.summary_text = TextBlock()
        self.notes_text = TextBlock()
        self.grid = Grid("Search columns", self.wrap_handler, page_size=8)
        self.grid.on_row_click = self._toggle_column
        self.label_dropdown = self.observe_control(widgets.Dropdown(), lambda name: self.state.set_options(label=name))
        self.group_dropdown = self.observe_control(widgets.Dropdown(), lambda name: self.state.set_options(by=name))
        self.time_dropdown = self.observe_control(widgets.Dropdown(), lambda name: self.state.set_options(time=name))
        self.type_form = ColumnTypeForm(self)
        self.dim_checkboxes: dict[str, widgets.Checkbox] = {}
        self._dims_box = create_box("sl-line sl-checks")
        self._dims_field = create_field("One row for each", self._dims_box, "Other dimensions give several attributes.")
        self.use_all_button = self._create_use_button("Use all", is_used=True, tooltip="Use the columns listed")
        self.use_none_button = self._create_use_button("Use none", is_used=False, tooltip="Leave them out")
        self._roles_box = create_box(
            "sl-split sl-wide-left",
            create_box("sl-stack", self.grid, create_box("sl-line", self.use_all_button, self.use_none_button)),
            create_box(
                "sl-stack",
                create_field("Name rows by", self.label_dropdown),
                create_field("Time", self.time_dropdown),
                create_field(
                    "Compare within", self.group_dropdown, "A column of groups, to compare each row only with its own."
                ),
                self.type_form,
                self._dims_field,
            ),
        )
        self._read_options_box = create_box("sl-form")
        self.read_options_accordion = widgets.Accordion(
            [self._read_options_box], titles=["Missing-value codes and file spelling"]
        )
        self.observe_control(self.read_options_accordion, lambda _: self._draw_read_options(), "selected_index")
        refresh_button = create_button(
            "",
            self.wrap_handler(self._on_refresh_click),
            "sl-small",
            icon="refresh",
            tooltip="Read the data again, and list files and variables again",
        )
        source_box = create_box(
            "sl-line sl-choice",
            create_field("File, variable or demo", self.source_dropdown),
            refresh_button,
            create_field("Or a path", self.path_input),
        )
        return [source_box, self.summary_text, self.notes_text, self._roles_box, self.read_options_accordion]

    def draw(self, changed: set[str]) -> None:
        source, preview = self.state.source, self.state.preview
        if "source" in changed and (source is None or source is not self._displayed_source):
            self._displayed_source = source
            self._column_names = []
            self._last_valid_preview = None
            self._refresh_sources()
            self.grid.reset_sort_and_query()
            self.dim_checkboxes = {}
            self._draw_read_options()
        if isinstance(preview, Exception):
            self.summary_text.set_text(format_error(preview))
            # If the message suggests a read option, show the inputs for those options.
            if "reading" in str(preview) and self.read_options_accordion.selected_index is None:
                self.read_options_accordion.selected_index = 0
                self._draw_read_options()
            if self.state.partial_preview:
                self._last_valid_preview = self.state.partial_preview
                self._draw_roles(self.state.partial_preview)
        elif isinstance(preview, sl.Result):
            self.summary_text.set_text("This is a saved result. It is shown below.")
        elif preview is None:
            self.summary_text.set_text("Reading…" if source else "Choose the data to look for odd rows in.")
        else:
            self._last_valid_preview = preview
            self.summary_text.set_text(_format_summary(preview, self.state.uses_categories))
            self._draw_roles(preview)
        self.notes_text.set_text(format_bullet_list(preview.notes) if isinstance(preview, sl.Preview) else "")
        # After an invalid setting, the last valid preview stays visible, so that the user can undo the setting.
        set_visible(self._roles_box, self._last_valid_preview is not None)
        set_visible(self.read_options_accordion, source is not None)
        if self._last_valid_preview:
            self._draw_columns(self._last_valid_preview)

    def _create_use_button(self, label: str, is_used: bool, tooltip: str) -> widgets.Button:
        on_click = self.wrap_handler(lambda: self._set_columns_used(self.grid.matching_keys, is_used))
        return create_button(label, on_click, "sl-small", tooltip=tooltip)

    def _on_path_entered(self, path: str) -> None:
        if path.strip():
            self.state.open_data(path.strip())

    def _on_refresh_click(self) -> None:
        self._refresh_sources()
        self.state.reload_preview()

    def _toggle_column(self, row_key: int) -> None:
        self._set_columns_used([row_key], self._column_names[row_key] not in self._used_columns)

    def _refresh_sources(self) -> None:
        """List the available sources in the dropdown. The current one is also first, so it can be picked again."""
        current_source, sources_by_label = self.state.source, list_data_sources()
        current_label = current_source.title if current_source else "Choose…"
        with self.suppress_handlers():
            self.source_dropdown.options = [(current_label, current_source), *sources_by_label.items()]
            self.source_dropdown.index = 0

    def _draw_roles(self, preview: sl.Preview) -> None:
        current_names = dict.fromkeys([*preview.columns, *preview.ignored])
        # Columns keep their order in the grid when their role changes.
        retained_names = [name for name in self._column_names if name in current_names]
        self._column_names = list(dict.fromkeys([*retained_names, *current_names]))
        candidate_names = list(dict.fromkeys([*preview.ignored, *preview.coords, *preview.columns]))
        date_part_names = [f"{name}.{part}" for name in preview.dates for part in _DATE_PARTS]
        automatic_time = "(automatic)" if "time" in self.state.options else f"(automatic: {preview.time or 'none'})"
        _set_dropdown_options(
            self.time_dropdown, automatic_time, [False, *candidate_names], self.state.options.get("time")
        )
        self.type_form.set_preview(preview)
        _set_dropdown_options(self.label_dropdown, "(automatic)", candidate_names, self.state.options.get("label"))
        _set_dropdown_options(
            self.group_dropdown, "(all rows)", candidate_names + date_part_names, self.state.options.get("by")
        )
        self.dim_checkboxes = {
            dim: self.observe_control(
                widgets.Checkbox(dim in preview.dims, description=dim, indent=False), self._on_dims_changed
            )
            for dim in dict.fromkeys([*self.dim_checkboxes, *preview.dims])
        }
        replace_children(self._dims_box, self.dim_checkboxes.values())
        set_visible(self._dims_field, len(self.dim_checkboxes) > 1)

    def _draw_columns(self, preview: sl.Preview) -> None:
        selected_columns = self.state.options.get("columns")
        if selected_columns is None or preview is self.state.preview:
            unreadable_names = [name for name, reason in preview.ignored.items() if reason == UNREADABLE_REASON]
            selected_columns = [*preview.columns, *unreadable_names]
        self._used_columns = set(selected_columns)
        missing_percentages = np.array([100 * preview.gaps.get(name, np.nan) for name in self._column_names])
        role_texts = [
            remove_keyword_advice(preview.ignored[name])
            if name in preview.ignored
            else describe_attribute(preview, name, self.state.uses_categories)
            for name in self._column_names
        ]
        columns = [
            Column("use", [name in self._used_columns for name in self._column_names], "check", 0.1),
            Column("column", [format_axis_title(name, preview.units) for name in self._column_names], "text", 0.36),
            Column("gaps (%)", missing_percentages.round(1), "number", 0.17),
            Column("role", role_texts, "text", 0.37),
        ]
        self.grid.set_rows(np.arange(len(self._column_names)), columns, keep_page=True)

    def _set_columns_used(self, row_keys: Any, is_used: bool) -> None:
        assert self._last_valid_preview
        target_names = {self._column_names[row_key] for row_key in row_keys}
        if is_used and len(target_names) > 1:  # "Use all" skips the columns that the library ignored
            target_names = {
                name
                for name in target_names
                if self._last_valid_preview.ignored.get(name) in (None, _NOT_SELECTED_REASON)
            }
        used_columns = self._used_columns | target_names if is_used else self._used_columns - target_names
        self.state.set_options(columns=[name for name in self._column_names if name in used_columns])

    def _on_dims_changed(self, _: bool) -> None:
        checked_dims = [dim for dim, checkbox in self.dim_checkboxes.items() if checkbox.value]
        self.state.set_options(sample_dims=checked_dims or None, columns=None)

    def _draw_read_options(self) -> None:
        """Create the inputs for `missing` and `reading`, but only while their rarely used accordion is open."""
        replace_children(self._read_options_box, [])
        if self.read_options_accordion.selected_index is None:
            return
        sentinels = self.state.options.get("missing")
        sentinel_text = "" if sentinels is None else (" ".join(map(str, np.ravel(sentinels))) or "none")
        sentinel_input = self.observe_control(create_text_input(sentinel_text), self._set_missing_sentinels)
        form_fields = [
            create_field(
                SETTING_LABELS["missing"],
                sentinel_input,
                'Numbers that stand for a gap, separated by spaces, or "none".',
            )
        ]
        read_options = self.state.options.get("reading") or {}
        for option_name, help_text in sl.READING.items():
            option_input = create_text_input(read_options.get(option_name))
            self.observe_control(option_input, partial(self._set_read_option, option_name))
            form_fields.append(create_field(option_name, option_input, help_text))
        self._read_options_box.children = form_fields

    def _set_read_option(self, option_name: str, text: str) -> None:
        read_options = (self.state.options.get("reading") or {}) | {option_name: text}
        given_options = {name: value for name, value in read_options.items() if value != ""}
        self.state.set_options(reading=given_options or None)

    def _set_missing_sentinels(self, text: str) -> None:
        self.state.set_options(missing=_parse_sentinels(text))


def _parse_sentinels(text: str) -> list[float] | str | None:
    """Convert the text of the input to a value for `missing`. Empty text gives None, which detects the sentinels."""
    tokens = text.replace(", ", " ").split()
    if tokens in (["none"], ["[]"]):
        return []
    try:
        return [float(token) for token in tokens] or None
    except ValueError:
        return text  # the preview and the run both reject it, with the library's message


def _set_dropdown_options(
    dropdown: widgets.Dropdown, default_label: str, column_names: list[Hashable], selected_name: Any
) -> None:
    listed_names = (
        column_names if selected_name is None or selected_name in column_names else [selected_name, *column_names]
    )
    dropdown.options = [
        (default_label, None),
        *(("(none)" if name is False else str(name), name) for name in listed_names),
    ]
    # The types are compared too, because the column 0 equals False.
    typed_names = [(type(name) is bool, name) for name in listed_names]
    dropdown.index = 0 if selected_name is None else 1 + typed_names.index((type(selected_name) is bool, selected_name))


def _format_summary(preview: sl.Preview, uses_categories: bool) -> Markup:
    attribute_names = [name for name in preview.columns if uses_categories or name not in preview.categories]
    ignored_names = [*preview.ignored, *(name for name in preview.columns if name not in attribute_names)]
    missing_fraction = sum(preview.gaps[name] for name in attribute_names) / max(len(attribute_names), 1)
    summary_items = [
        format_count(len(attribute_names), "attribute"),
        f"{100 * missing_fraction:.2g}% gaps" if missing_fraction else "no gaps",
    ]
    if preview.group_names:
        summary_items.append(format_count(len(preview.group_names), "group"))
    if ignored_names:
        summary_items.append(f"{len(ignored_names):,} set aside: {truncate_text(join_names(ignored_names), 50)}")
    else:
        summary_items.append("nothing set aside")
    return Markup("<b>{}</b> · {}").format(format_count(preview.rows, "row"), " · ".join(summary_items))
