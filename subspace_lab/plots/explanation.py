"""The explanation of one row, as a figure and as HTML."""

from collections.abc import Hashable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from bokeh.models import Column, UIElement
from markupsafe import Markup
from pandas.util import hash_pandas_object

from .counts import create_count_plot, get_count_properties
from .levels import is_categorical
from .live import make_displayable
from .projection import Layer, Prediction, create_projection_scene, is_parallel_model
from .protocols import ExplanationLike
from .scene import Scene
from .style import (
    BLUE,
    GREEN,
    GREY,
    RED,
    format_axis_title,
    format_cell,
    format_number,
    format_row_labels,
    join_names,
    truncate_text,
)

SIMILAR_ROW_FRACTION = 0.08


def plot_explanation(explanation: ExplanationLike) -> UIElement:
    """Draw the explained row among the background rows, in the attributes of its explanation."""
    if not explanation.attributes:
        return make_displayable(Column())
    return make_displayable(create_explanation_scene(explanation).create_figure())


def create_explanation_scene(explanation: ExplanationLike, selectable: bool = False) -> Scene:
    """Return the figure of `plot` as a `Scene`. `explanation.attributes` must not be empty.

    With more than two attributes, an outlier can look ordinary in every pair. The scatter plot therefore highlights
    the rows that are similar to it in the remaining attributes, because it deviates from those rows.
    Categories alone give a count plot.
    """
    attributes = order_attributes(explanation)
    remaining_attributes = attributes[2:]
    background = explanation.background[attributes]
    similar_mask = _find_similar_rows(background[remaining_attributes], explanation.values[remaining_attributes])

    # The neighbours are background rows. Labels can repeat, so the values identify them too.
    neighbour_mask = (
        hash_pandas_object(background).isin(hash_pandas_object(explanation.neighbours[attributes])).to_numpy()
    )

    def create_background_layer(name: str, row_mask: np.ndarray, colour: str, **style: Any) -> Layer:
        positions = explanation.background_positions[row_mask] if selectable else None
        return Layer(name, background[row_mask], colour, positions=positions, **style)

    explained_row = pd.DataFrame(
        [explanation.values[attributes].to_numpy()], columns=attributes, index=[_format_label(explanation)]
    )
    similar_name = f"alike in {truncate_text(join_names(remaining_attributes), 18)}"
    row_positions = np.array([explanation.position]) if selectable else None
    layers = [
        create_background_layer("other rows", ~similar_mask & ~neighbour_mask, GREY, size=4, alpha=0.45),
        create_background_layer(similar_name, similar_mask & ~neighbour_mask, BLUE, size=5, alpha=0.8),
        create_background_layer("nearest ordinary", neighbour_mask, GREEN, size=7, alpha=0.9, marker="square"),
        Layer("this row", explained_row, RED, size=16, alpha=1, marker="diamond", positions=row_positions),
    ]
    prediction = _get_prediction(explanation)
    scene = create_projection_scene(layers, attributes, explanation.units, prediction, zoom_to_row=True)
    if all(is_categorical(background[name]) for name in attributes):
        return _replace_scatter_with_counts(scene, explanation, attributes, prediction)
    return scene


def _get_prediction(explanation: ExplanationLike) -> Prediction | None:
    if explanation.suspect not in explanation.attributes or pd.isna(explanation.predicted):
        return None
    return Prediction(explanation.suspect, explanation.predicted, explanation.predicted_interval)


def order_attributes(explanation: ExplanationLike) -> list[Hashable]:
    """Put the attributes of the main chart first: the suspect, and a number if there is one."""
    attributes = list(explanation.attributes)
    numeric_names = [name for name in attributes if not is_categorical(explanation.background[name])]
    if explanation.suspect in attributes[2 if numeric_names else 1 :]:
        attributes.sort(key=lambda name: name != explanation.suspect)
    if numeric_names and not set(numeric_names).intersection(attributes[:2]):
        category_name = explanation.suspect if explanation.suspect in attributes else attributes[0]
        return list(dict.fromkeys([category_name, numeric_names[0], *attributes]))
    return attributes


def _replace_scatter_with_counts(
    scene: Scene, explanation: ExplanationLike, attributes: list[Hashable], prediction: Prediction | None
) -> Scene:
    """Count the first attribute's levels among the rows that share the row's other levels, or else among all."""
    name, *other_names = attributes
    background, row_values = explanation.background, explanation.values
    matching_mask = _match_levels(background[other_names], row_values)
    count_title = "other sampled rows"
    if other_names and matching_mask.any():
        conditions = ", ".join(f"{other_name} = {row_values[other_name]}" for other_name in other_names)
        background, count_title = background[matching_mask], truncate_text(f"other sampled rows with {conditions}", 60)
    predicted_level = prediction.value if prediction else None
    properties = get_count_properties(name, background[name], row_values[name], predicted_level, count_title)

    def create_template() -> UIElement:
        parallel_coordinates = scene.create_template().select_one({"name": "parallel"})
        return Column(create_count_plot(), parallel_coordinates, sizing_mode="stretch_width")

    properties |= {name: values for name, values in scene.properties.items() if is_parallel_model(name)}
    return Scene(("counts", scene.template_key), create_template, properties)


def render_explanation_html(explanation: ExplanationLike, is_flagged: bool) -> Markup:
    """Return a heading, the explanation's sentence and a table of its values, as HTML for theme.css."""
    score_text = format_number(explanation.score, 3, zeros=True)
    if is_flagged:
        score_badge = Markup('<span class="sl-flagged">score {} · flagged</span>').format(score_text)
    else:
        score_badge = Markup("<span>score {}</span>").format(score_text)
    row_label = _format_label(explanation)
    # The sentence itself writes an integer label as "row 7".
    sentence = str(explanation if isinstance(explanation.label, Integral) else replace(explanation, label=row_label))
    return Markup('<div class="sl-why"><h3>{} {}</h3><p>{}</p>{}</div>').format(
        row_label, score_badge, sentence, _render_value_table(explanation)
    )


def _render_value_table(explanation: ExplanationLike) -> Markup:
    if not explanation.attributes:
        return Markup()
    prediction = _get_prediction(explanation)
    titles = ["attribute", "this row", *(["predicted"] if prediction else []), "nearest ordinary"]
    table_rows = [Markup().join(Markup("<th>{}</th>").format(title) for title in titles)]
    for name, value, expected in zip(explanation.attributes, explanation.values, explanation.expected, strict=True):
        is_suspect = prediction is not None and name == prediction.name
        value_markup = Markup('<b class="sl-suspect" title="most likely wrong">{}</b>' if is_suspect else "<b>{}</b>")
        cells = [format_axis_title(name, explanation.units), value_markup.format(format_cell(value))]
        if prediction:
            cells.append(_format_prediction(prediction) if is_suspect else "")
        cells.append(format_cell(expected))
        table_rows.append(Markup().join(Markup("<td>{}</td>").format(cell) for cell in cells))
    return Markup("<table>{}</table>").format(Markup().join(Markup("<tr>{}</tr>").format(row) for row in table_rows))


def _format_prediction(prediction: Prediction) -> str:
    value, interval = prediction.value, list(prediction.interval or ())
    if interval and (width := abs(interval[1] - interval[0])) > 0 and np.isfinite(width):
        # Digits far below the interval's width are noise, as in "8.2e-09 (0 to 0.015)".
        decimal_count = max(3 - int(np.floor(np.log10(width))), 0)
        value, *interval = (round(number, decimal_count) + 0.0 for number in (value, *interval))  # + 0.0 drops a "-0"
    limits = dict.fromkeys(map(format_number, interval))
    return format_cell(value) + (f" ({' to '.join(limits)})" if len(limits) > 1 else "")


def _format_label(explanation: ExplanationLike) -> str:
    """Format the explained row's label together with about 20 others, which determine its precision and levels."""
    background_labels = explanation.background.index
    if background_labels.nlevels > 1:
        row_label = pd.MultiIndex.from_tuples([explanation.label], names=background_labels.names)
    else:
        row_label = pd.Index([explanation.label], name=background_labels.names[0])
    stride = max(len(background_labels) // 20, 1)
    return format_row_labels(row_label.append(background_labels[::stride]))[0]


def _match_levels(background: pd.DataFrame, row_values: pd.Series) -> np.ndarray:
    """Return a mask of the rows that have the level of `row_values` in every column."""
    matching_mask = np.ones(len(background), bool)
    for name, column in background.items():
        matching_mask &= (column == row_values[name]).to_numpy(bool)
    return matching_mask


def _find_similar_rows(background: pd.DataFrame, row_values: pd.Series) -> np.ndarray:
    """Return a mask of the `background` rows nearest to `row_values`, by Chebyshev distance between ranks.

    Only rows with the same levels in all categories count.
    """
    if background.empty:
        return np.zeros(len(background), bool)
    category_names = [name for name, column in background.items() if is_categorical(column)]
    same_level_mask = _match_levels(background[category_names], row_values)
    background, row_values = background.drop(columns=category_names), row_values.drop(category_names).astype(float)
    if background.empty:
        return same_level_mask
    row_ranks = ((background < row_values).sum() + (background <= row_values).sum()) / (2 * background.count())
    rank_distances = (background.rank(pct=True) - row_ranks).abs().max(axis=1, skipna=False).where(same_level_mask)
    return (rank_distances <= rank_distances.quantile(SIMILAR_ROW_FRACTION)).to_numpy()
