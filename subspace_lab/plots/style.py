"""The colours, Bokeh tools and text formatting that all figures share."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from bokeh.models import (
    Axis,
    ColorBar,
    ColorMapper,
    FixedTicker,
    GlyphRenderer,
    HoverTool,
    LassoSelectTool,
    Legend,
    LegendItem,
    PlainText,
    TapTool,
    Title,
)
from bokeh.plotting import figure

# Based on the Okabe-Ito palette: colour-blind safe, and visible on light and dark backgrounds.
GREY = "#8d99a6"
BLUE = "#2f8fce"
ORANGE = "#e69f00"
RED = "#e0560b"
GREEN = "#009e73"
PURPLE = "#7b61c9"
GROUP_COLOURS = (BLUE, ORANGE, GREEN, "#cc79a7", RED, "#56d0e9", "#c9bb1c", PURPLE)

LABEL_SEPARATOR = " · "

_COLOUR_BAR_TEXT_COLOUR = "#7d858e"  # theme.css does not apply to a colour bar; this grey suits both themes
# The variables are defined in theme.css.
_LEGEND_CSS = ".bk-label { color: var(--sl-ink, #444) !important; font-family: var(--sl-font, sans-serif) !important; }"
_TEXT_STYLE = {"text_font_size": "12px", "text_font_style": "normal"}


def create_figure(
    x_title: str, y_title: str, *, height: int, title: str = "", zoom: bool = False, **figure_options: Any
) -> figure:
    """Return an empty, transparent figure with axis titles, as wide as its container."""
    chart = figure(
        height=height,
        sizing_mode="stretch_width",
        tools="box_zoom,reset" if zoom else "",
        toolbar_location="right" if zoom else None,
        background_fill_color=None,
        border_fill_color=None,
        outline_line_color=None,
        min_border_right=16,
        # A plain string would be searched for TeX delimiters.
        title=Title(text=PlainText(title), **_TEXT_STYLE) if title else None,
        **figure_options,
    )
    chart.toolbar.logo = None
    for axis, axis_title in ((chart.xaxis, x_title), (chart.yaxis, y_title)):
        axis.update(
            axis_label=PlainText(axis_title) if axis_title else None,
            minor_tick_line_color=None,
            major_tick_in=0,
            major_tick_out=4,
            **{f"axis_label_{key}": value for key, value in _TEXT_STYLE.items()},
        )
    return chart


def set_tick_labels(axis: Axis, tick_labels: Mapping[int, str], max_length: int = 22) -> None:
    """Replace the ticks of `axis` with `tick_labels`, which maps coordinates to text."""
    axis.ticker = FixedTicker(ticks=list(tick_labels))
    axis.major_label_overrides = {
        tick: PlainText(truncate_text(label, max_length)) for tick, label in tick_labels.items()
    }


def add_legend(chart: figure, legend_entries: Iterable[tuple[str, GlyphRenderer]]) -> None:
    """Add a legend of (name, renderer) pairs above `chart`, where it covers no point."""
    legend_items = [LegendItem(label={"value": name}, renderers=[renderer]) for name, renderer in legend_entries]
    legend = Legend(
        items=legend_items,
        orientation="horizontal",
        ncols=count_legend_columns([item.label["value"] for item in legend_items]),
        location="top_left",
        background_fill_color=None,
        border_line_color=None,
        label_text_font_size="11px",
        glyph_height=14,
        glyph_width=14,
        label_height=14,
        margin=0,
        padding=(3, 2),
        spacing=4,
        stylesheets=[_LEGEND_CSS],
    )
    chart.add_layout(legend, "above")


def add_colour_bar(chart: figure, colour_mapper: ColorMapper, title: str) -> None:
    """Add the scale of `colour_mapper` to the right of `chart`."""
    colour_bar = ColorBar(
        color_mapper=colour_mapper,
        title=title,
        width=10,
        background_fill_color=None,
        title_text_font_style="normal",
        title_text_color=_COLOUR_BAR_TEXT_COLOUR,
        major_label_text_color=_COLOUR_BAR_TEXT_COLOUR,
    )
    chart.add_layout(colour_bar, "right")


def count_legend_columns(entry_names: Sequence[str]) -> int:
    """Return the number of legend columns that fit in half the width of the workbench."""
    return 3 if sum(map(len, entry_names)) < 46 and len(entry_names) != 4 else 2


def add_hover_tool(chart: figure, renderers: Sequence[GlyphRenderer], tooltips: Sequence[tuple[str, str]]) -> None:
    """Add `tooltips` of (caption, "@column") pairs. Never put user text after "@", where Bokeh parses it."""
    chart.add_tools(HoverTool(renderers=list(renderers), tooltips=list(tooltips), visible=False, limit=3))


def add_selection_tools(chart: figure, renderers: Sequence[GlyphRenderer], *, lasso: bool = True) -> None:
    """Add the tools through which a `LivePlot` reports clicked and selected glyphs, by their `position` column."""
    chart.add_tools(TapTool(renderers=list(renderers), behavior="inspect", visible=False))
    if lasso:
        lasso_tool = LassoSelectTool(renderers=list(renderers), continuous=False)
        chart.add_tools(lasso_tool)
        chart.toolbar.active_drag = lasso_tool


def downcast_coordinates(values: np.ndarray) -> np.ndarray:
    """Convert `values` to float32 to halve their size, unless their offset or magnitude requires float64."""
    finite_values = values[np.isfinite(values)]
    if len(finite_values) == 0:
        return values.astype(np.float64)
    max_magnitude = np.abs(finite_values).max()
    fits_float32 = 1e-30 < max_magnitude < min(100 * np.ptp(finite_values), 1e30)
    return values.astype(np.float32 if fits_float32 else np.float64)


def truncate_text(text: str, max_length: int) -> str:
    """Limit `text` to `max_length` characters, of which the last is then an ellipsis."""
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def format_axis_title(name: Hashable, units: Mapping[Any, str]) -> str:
    """Return an attribute's name with its unit, such as "pressure (kPa)"."""
    unit = units.get(name, "")
    return truncate_text(str(name), 40) + (f" ({unit})" if unit not in ("", "1", "unitless") else "")


def format_method_name(method: Any) -> str:
    """Return the name that a method or model has in prose. `method` is an instance or the name of its class."""
    class_name = method if isinstance(method, str) else type(method).__name__
    return "4S" if class_name == "FourS" else class_name


def join_names(attributes: Iterable[Hashable]) -> str:
    """Join attribute names with commas."""
    return ", ".join(map(str, attributes))


def format_number(value: float, digits: int = 4, zeros: bool = False) -> str:
    """Format `value` with `digits` significant digits, but with its whole integer part. NaN becomes a dash.

    With `zeros`, trailing zeros are kept.
    """
    if math.isnan(value):
        return "–"  # noqa: RUF001
    if 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:#.{digits}g}" if zeros else f"{value:.{digits}g}"


def format_cell(value: Any) -> str:
    """Format a number, a level or a missing value."""
    return value if isinstance(value, str) else format_number(math.nan if pd.isna(value) else value)


def format_row_labels(labels: pd.Index) -> list[str]:
    """Format row labels as text. A numeric level is prefixed with its name, as in "row 7"."""
    texts_by_level = []
    for level_index in range(labels.nlevels):
        level_values = labels.get_level_values(level_index)
        # A constant level does not distinguish the rows.
        if isinstance(labels, pd.MultiIndex) and len(labels) > 1 and (level_values == level_values[0]).all():
            continue
        level_texts = list(map(str, level_values.astype(str).tolist()))
        if pd.api.types.is_numeric_dtype(level_values):
            level_texts = [f"{level_values.name or 'row'} {text}" for text in level_texts]
        elif isinstance(level_values, pd.DatetimeIndex) and not level_values.second.any():
            level_texts = [text[: len("YYYY-MM-DD hh:mm")] for text in level_texts]
        texts_by_level.append(level_texts)
    if not texts_by_level:
        return list(map(str, labels))
    return [LABEL_SEPARATOR.join(filter(None, label_parts)) for label_parts in zip(*texts_by_level, strict=True)]
