"""RefOut's refinement of one row, drawn from `Result.trace`."""

import math
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
from bokeh.models import Column, ColumnDataSource, LinearColorMapper, Row
from bokeh.plotting import figure

from .live import make_displayable
from .style import BLUE, GREY, ORANGE, add_hover_tool, add_legend, create_figure, set_tick_labels

type Trace = Mapping[str, np.ndarray]

MAX_TICK_LABELS = 36  # attribute names on the membership matrix
_MIN_HIGHLIGHTED_MEMBERS = 3  # fewer scores do not show a distribution


def get_highlight_masks(trace: Trace) -> tuple[np.ndarray, np.ndarray]:
    """Return a mask of the attributes to highlight, and a mask of the pool members that contain them all.

    The attributes are the refined subspace or, if too few members contain it, its best subset (the core).
    """
    if trace["contains"].sum() >= _MIN_HIGHLIGHTED_MEMBERS:
        return trace["refined"], trace["contains"]
    return trace["core"], trace["contains_core"]


def plot_pool(trace: Trace, column_names: Sequence[Hashable]) -> Column:
    """Draw the pool ranked by the row's score, the two score distributions, and the score against subspace size."""
    attribute_mask, member_mask = get_highlight_masks(trace)
    lower_charts = [_plot_score_histograms(trace["z"], member_mask), _plot_score_by_size(trace, column_names)]
    lower_row = Row(children=lower_charts, sizing_mode="stretch_width")
    matrix_chart = _plot_membership_matrix(trace, column_names, attribute_mask, member_mask)
    return make_displayable(Column(children=[matrix_chart, lower_row], spacing=10, sizing_mode="stretch_width"))


def _plot_membership_matrix(
    trace: Trace, column_names: Sequence[Hashable], attribute_mask: np.ndarray, member_mask: np.ndarray
) -> figure:
    member_count, attribute_count = trace["pool"].shape
    member_order = np.argsort(-trace["z"], kind="stable")
    attribute_order = np.lexsort((~trace["refined"], ~attribute_mask))
    chart = create_figure(
        "pool members, by the row's score (highest first)",
        "attribute",
        height=90 + 13 * min(max(attribute_count, 6), MAX_TICK_LABELS),
        x_range=(0.5, member_count + 0.5),
        y_range=(-0.5, attribute_count - 0.5),
    )
    chart.grid.visible = False

    # 0: the member lacks the attribute; 1: it has it; 2: in a highlighted member; 3: also a highlighted attribute.
    palette = ["#00000000", GREY + "66", BLUE + "aa", ORANGE]
    palette_indices = np.select([trace["pool"] == 0, ~member_mask[:, None], ~attribute_mask[None, :]], [0, 1, 2], 3)
    image = palette_indices[member_order][:, attribute_order[::-1]].T.astype(np.uint8)
    colour_mapper = LinearColorMapper(palette=palette, low=-0.5, high=3.5)
    chart.image(image=[image], x=0.5, y=-0.5, dw=member_count, dh=attribute_count, color_mapper=colour_mapper)

    labelled_ranks = range(0, attribute_count, math.ceil(attribute_count / MAX_TICK_LABELS))
    tick_labels = {attribute_count - 1 - rank: str(column_names[attribute_order[rank]]) for rank in labelled_ranks}
    set_tick_labels(chart.yaxis, tick_labels)
    # An image has no legend entries, so each colour gets an invisible point.
    legend_entries = [
        (name, chart.scatter([np.nan], [np.nan], marker="square", color=colour))
        for name, colour in (("proposed", ORANGE), ("members with them", BLUE), ("others", GREY))
    ]
    add_legend(chart, legend_entries)
    chart.legend.ncols = len(legend_entries)
    return chart


def _plot_score_histograms(z_scores: np.ndarray, member_mask: np.ndarray) -> figure:
    chart = create_figure("the row's z-score", "pool members", height=220)
    chart.y_range.start = 0
    chart.yaxis.ticker.min_interval = 1
    finite_mask = np.isfinite(z_scores)
    bin_edges = np.histogram_bin_edges(z_scores[finite_mask], 20)
    legend_entries = []
    for name, mask, colour in (("without", ~member_mask, GREY), ("with them", member_mask, BLUE)):
        bin_counts, _ = np.histogram(z_scores[mask & finite_mask], bin_edges)
        bars = chart.quad(
            left=bin_edges[:-1], right=bin_edges[1:], top=bin_counts, bottom=0, color=colour, fill_alpha=0.5
        )
        legend_entries.append((name, bars))
    add_legend(chart, reversed(legend_entries))
    return chart


def _plot_score_by_size(trace: Trace, column_names: Sequence[Hashable]) -> figure:
    added_names = [str(column_names[column_index]) for column_index in trace["order"]]
    source = ColumnDataSource({"size": trace["sizes"], "z": trace["z_by_size"], "added": added_names})
    chart = create_figure("attributes in the subspace", "the row's z-score", height=220)
    chart.xaxis.ticker.min_interval = 1
    chart.line("size", "z", source=source, color=ORANGE, line_width=2)
    point_renderer = chart.scatter("size", "z", source=source, color=ORANGE, size=8)
    add_hover_tool(chart, [point_renderer], [("adds", "@added"), ("z-score", "@z")])
    return chart
