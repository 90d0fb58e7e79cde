"""The correlation graph of 4S: attributes as nodes, the strongest pairs as edges, and the cliques that they form."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from bokeh.core.properties import field, value
from bokeh.models import ColumnDataSource, CustomJS, GlyphRenderer
from bokeh.plotting import figure

from ..errors import InputError
from .live import make_displayable
from .protocols import ResultLike
from .style import GREY, GROUP_COLOURS, add_hover_tool, create_figure, join_names, truncate_text

MAX_NODES = 250  # the attributes of the best subspaces are drawn first
MAX_EDGES = 3000
MAX_CLIQUES = 150
_LABEL_FONT_SIZE, _LABEL_FONT_FAMILY = "10px", "sans-serif"
_RING_MARGIN = 1.5  # in units of the distance between adjacent nodes


def plot(result: ResultLike) -> figure:
    """Draw the correlation graph of a `FourS` run.

    Each subspace is a ring of attributes in its own colour, the best one first. Cliques are shaded.

    Parameters
    ----------
    result : subspace_lab.Result
        The result of `detect` with the method `FourS`.

    Returns
    -------
    bokeh.plotting.figure
        A figure that displays itself at the end of a notebook cell.

    Raises
    ------
    InputError
        If `result` comes from another method, or has only one attribute.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> from subspace_lab.plots import graph
    >>> figure = graph.plot(sl.detect(sl.planted(300, 6), "fours", progress=False))
    """
    if "edges" not in result.details:
        raise InputError("result has no correlation graph; expected a FourS run on two or more attributes.")
    column_indices = {name: index for index, name in enumerate(result.columns)}
    subspaces = [tuple(column_indices[name] for name in names) for names in result.subspaces["attributes"]]
    attribute_names = [str(name) for name in result.columns]
    node_coordinates, ring_indices = _compute_ring_layout(subspaces, len(attribute_names))
    visible_mask = ring_indices >= 0
    title = (
        f"Attributes shown: {visible_mask.sum():,} of {len(attribute_names):,}. "
        f"Subspaces: {len(set(ring_indices[visible_mask])):,} of {len(subspaces):,}."
    )
    chart = create_figure("", "", height=440, title=title, zoom=True, match_aspect=True)
    chart.axis.visible = chart.grid.visible = False
    chart.x_range.range_padding, chart.y_range.range_padding = 0.4, 0.14  # room for the labels

    clique_renderer = _draw_cliques(chart, result.details, node_coordinates, visible_mask, attribute_names)
    _draw_edges(chart, result.details, node_coordinates, visible_mask)
    visible_names = [attribute_names[index] for index in np.flatnonzero(visible_mask)]
    node_renderer = _draw_nodes(chart, node_coordinates[visible_mask], ring_indices[visible_mask], visible_names)
    add_hover_tool(chart, [node_renderer], [("attribute", "@name"), ("subspace", "@subspace")])
    add_hover_tool(chart, [clique_renderer], [("clique", "@name")])
    return make_displayable(chart)


def _draw_cliques(
    chart: figure, details: Mapping[str, Any], coordinates: np.ndarray, visible_mask: np.ndarray, names: list[str]
) -> GlyphRenderer:
    """Shade the largest cliques of three or more visible nodes, in the colour of the group that merged them."""
    grouped_cliques = []
    for padded_clique, group_id in zip(details["cliques"], details["clique_group"], strict=True):
        clique = padded_clique[padded_clique >= 0]
        if len(clique) > 2 and group_id >= 0 and visible_mask[clique].all():
            grouped_cliques.append((clique, group_id))
    grouped_cliques = sorted(grouped_cliques, key=lambda pair: len(pair[0]), reverse=True)[:MAX_CLIQUES]
    polygons = [_sort_by_angle(coordinates[clique]) for clique, _ in grouped_cliques]
    group_ids = [group_id for _, group_id in grouped_cliques]
    clique_data = {
        "xs": [polygon[:, 0] for polygon in polygons],
        "ys": [polygon[:, 1] for polygon in polygons],
        "colour": [GROUP_COLOURS[group_id % len(GROUP_COLOURS)] for group_id in group_ids],
        "alpha": [max(0.25 / group_ids.count(group_id), 0.02) for group_id in group_ids],
        "name": [truncate_text(join_names(names[index] for index in clique), 120) for clique, _ in grouped_cliques],
    }
    clique_source = ColumnDataSource(clique_data, name="cliques")
    return chart.patches("xs", "ys", source=clique_source, fill_color="colour", fill_alpha="alpha", line_color=None)


def _draw_edges(chart: figure, details: Mapping[str, Any], coordinates: np.ndarray, visible_mask: np.ndarray) -> None:
    edge_indices = np.flatnonzero(visible_mask[details["edges"]].all(axis=1))[:MAX_EDGES]
    start_nodes, end_nodes = details["edges"][edge_indices].T
    relative_weights = details["weights"][edge_indices] / (details["weights"].max() or 1)
    edge_data = {
        "x0": coordinates[start_nodes, 0],
        "y0": coordinates[start_nodes, 1],
        "x1": coordinates[end_nodes, 0],
        "y1": coordinates[end_nodes, 1],
        "width": 0.4 + 1.4 * relative_weights,
        "alpha": 0.25 + 0.5 * relative_weights,
    }
    chart.segment(source=ColumnDataSource(edge_data, name="edges"), color=GREY, line_width="width", alpha="alpha")


def _draw_nodes(chart: figure, coordinates: np.ndarray, ring_indices: np.ndarray, names: list[str]) -> GlyphRenderer:
    xy_data: dict[str, Any] = {"x": coordinates[:, 0], "y": coordinates[:, 1]}
    node_colours = [GROUP_COLOURS[ring_index % len(GROUP_COLOURS)] for ring_index in ring_indices]
    node_data = xy_data | {"name": names, "subspace": ring_indices, "colour": node_colours}
    node_renderer = chart.scatter(source=ColumnDataSource(node_data, name="attributes"), color="colour", size=8)
    chart.x_range.renderers = chart.y_range.renderers = [node_renderer]
    _draw_labels(chart, coordinates, ring_indices, names)
    return node_renderer


def _draw_labels(chart: figure, coordinates: np.ndarray, ring_indices: np.ndarray, names: list[str]) -> None:
    """Add hidden labels, which graph_labels.js places and reveals, because only the browser knows the plot's size."""
    ring_centres = pd.DataFrame(coordinates).groupby(ring_indices).transform("mean").to_numpy()
    label_data = pd.DataFrame(
        np.hstack([coordinates, coordinates - ring_centres]), columns=["x", "y", "outward_x", "outward_y"]
    )
    label_data = label_data.assign(
        text=[truncate_text(name, 24) for name in names], x_offset=0.0, y_offset=0.0, alpha=0.0
    )
    label_source = ColumnDataSource(label_data.iloc[np.argsort(ring_indices, kind="stable")], name="labels")
    chart.text(
        source=label_source,
        anchor="center",
        x_offset=field("x_offset"),
        y_offset=field("y_offset"),
        padding=(3, 1),
        border_radius=3,
        text_font=value(_LABEL_FONT_FAMILY),
        text_font_size=_LABEL_FONT_SIZE,
        text_color="#102030",
        text_alpha="alpha",
        background_fill_color="#e8f2fad0",
        background_fill_alpha="alpha",
    )
    callback = CustomJS(
        args={"chart": chart, "source": label_source, "font": f"{_LABEL_FONT_SIZE} {_LABEL_FONT_FAMILY}"},
        code=Path(__file__).with_name("graph_labels.js").read_text(encoding="utf-8"),
    )
    for model, property_names in (
        (chart, ("inner_width", "inner_height")),
        (chart.x_range, ("start", "end")),
        (chart.y_range, ("start", "end")),
    ):
        for property_name in property_names:
            model.js_on_change(property_name, callback)


def _compute_ring_layout(subspaces: list[tuple[int, ...]], attribute_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each attribute's coordinates, and the index of the first subspace that has it (-1 if it is not drawn)."""
    ring_indices = np.full(attribute_count, -1)
    rings: list[tuple[list[int], float]] = []
    for subspace_index, subspace in enumerate(subspaces):
        new_nodes = [attribute for attribute in subspace if ring_indices[attribute] < 0]
        if rings and (ring_indices >= 0).sum() + len(new_nodes) > MAX_NODES:
            break
        if new_nodes:
            ring_indices[new_nodes] = subspace_index
            radius = max(len(new_nodes) / (2 * np.pi), 0.6) if len(new_nodes) > 1 else 0.0
            rings.append((new_nodes, radius))

    # Each ring gets a square cell. The cells fill lines from left to right.
    coordinates = np.zeros((attribute_count, 2))
    max_line_width = 1.4 * np.sqrt(sum((2 * radius + _RING_MARGIN) ** 2 for _, radius in rings))
    cell_left = line_top = line_height = 0.0
    for ring_nodes, radius in rings:
        cell_size = 2 * radius + _RING_MARGIN
        if cell_left > 0 and cell_left + cell_size > max_line_width:
            line_top -= line_height
            cell_left = line_height = 0.0
        node_angles = 2 * np.pi * (np.arange(len(ring_nodes)) + 0.25) / len(ring_nodes)
        ring_centre = [cell_left + cell_size / 2, line_top - cell_size / 2]
        coordinates[ring_nodes] = radius * np.column_stack([np.sin(node_angles), np.cos(node_angles)]) + ring_centre
        cell_left += cell_size
        line_height = max(line_height, cell_size)
    return coordinates, ring_indices


def _sort_by_angle(vertices: np.ndarray) -> np.ndarray:
    """Order `vertices` around their centroid, so that the polygon does not intersect itself."""
    x_offsets, y_offsets = (vertices - vertices.mean(axis=0)).T
    return vertices[np.argsort(np.arctan2(y_offsets, x_offsets))]
