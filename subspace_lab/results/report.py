"""A result as one HTML page that needs no network and no Python."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, StrictUndefined, Template
from markupsafe import Markup

from .._version import __version__
from ..errors import InputError
from ..formatting import format_name_list
from ..io.column_roles import NOT_CHOSEN
from ..io.writers.output_paths import REPORT_EXTENSIONS, write_output
from ..plots import explanation as explanation_plots
from ..plots.advice import remove_keyword_advice
from ..plots.embedding import THEME_CSS, read_bokeh_script
from ..plots.field import ScoreField, select_plot_dims
from ..plots.scores import ScoreHistogram
from ..plots.style import LABEL_SEPARATOR, format_method_name, format_number, format_row_labels, join_names
from ..plots.traces import create_trace_scene
from .event_traces import collect_traces
from .events import locate_events
from .explanation import Explanation
from .pattern_sentences import render_patterns_html
from .patterns import group_outliers
from .ranked_table import RankedTable
from .report_figures import ReportFigures

EXPLAINED_ROW_COUNT = 12
MAX_LISTED_ROWS = 100
MAX_EVENTS = 20
MAX_TRACES_PER_EVENT = 2
MAX_SUBSPACES = 20


def write_report(result: RankedTable, explain_at: Callable[[int], Explanation], path: str | os.PathLike) -> None:
    """Write the top rows with their explanations, the scores, the subspaces and the excluded columns."""
    with write_output(path, result.protected_files, REPORT_EXTENSIONS) as temporary_path:
        temporary_path.write_text(_render_page(result, explain_at), encoding="utf-8")


def _render_page(result: RankedTable, explain_at: Callable[[int], Explanation]) -> str:
    figures = ReportFigures()
    threshold, flagged_count = result.threshold, int(result.flags.sum())
    positions = result.rank_rows(int(np.clip(flagged_count, EXPLAINED_ROW_COUNT, MAX_LISTED_ROWS)))
    top_rows = result.tabulate_rows(positions)
    # In order of position, the rows of a time series share the pages that are predicted for them.
    explanations = {position: explain_at(position) for position in sorted(positions[:EXPLAINED_ROW_COUNT].tolist())}
    cards = [
        _build_row_card(explanations[position], threshold, figures) for position in positions[:EXPLAINED_ROW_COUNT]
    ]
    distribution = figures.embed_figure(ScoreHistogram(result.row_scores, threshold).plot(threshold, live=False))
    field = None
    if select_plot_dims(result.scores):
        field = figures.embed_figure(ScoreField(result.scores).plot(threshold, live=False))
    events, event_bounds = _select_events(result)
    return _load_template().render(
        result=result,
        source=format_name_list((file.name for file in result.files), 1, str),
        flagged_count=flagged_count,
        rows=list(zip(format_row_labels(top_rows.index), top_rows["score"], top_rows["attributes"], strict=True)),
        patterns=render_patterns_html(group_outliers(result)),
        cards=cards,
        distribution=distribution,
        field=field,
        events=_format_events(events),
        event_cards=_build_event_cards(result, events, event_bounds, figures),
        subspaces=list(result.subspaces.head(MAX_SUBSPACES).itertuples()),
        # Even the names of columns that the user left out may be confidential.
        ignored={name: reason for name, reason in result.ignored.items() if reason != NOT_CHOSEN},
        figure_data={"documents": figures.documents, "figures": figures.figures},
        theme=Markup(THEME_CSS),
        bokeh=Markup(read_bokeh_script()),
        version=__version__,
    )


def _build_row_card(explanation: Explanation, threshold: float, figures: ReportFigures) -> tuple[str, str]:
    """Build the description and the plot of a row."""
    description = explanation_plots.render_explanation_html(explanation, bool(explanation.score > threshold))
    if not explanation.attributes:
        return description, ""
    return description, figures.embed_scene(explanation_plots.create_explanation_scene(explanation))


def _load_template() -> Template:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {}  # sorted keys would put a reference before its definition
    environment.filters |= {
        "advice": remove_keyword_advice,
        "method": _format_method,
        "number": format_number,
        "joined": join_names,
        "count": "{:,}".format,
    }
    return environment.from_string(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))


def _format_method(method: Any) -> str:
    """Return the name that `method` has in prose, followed by the parameters in its repr."""
    return format_method_name(method) + repr(method).removeprefix(type(method).__name__)


def _select_events(result: RankedTable) -> tuple[pd.DataFrame, np.ndarray]:
    """Select the highest-scoring events in order of time, with their first and last rows; none without a time."""
    try:
        events, bounds = locate_events(result)
    except InputError:
        return pd.DataFrame(), np.empty((0, 2), int)
    events = events.nlargest(MAX_EVENTS, "score").sort_index()
    return events, bounds[events.index]


def _format_events(events: pd.DataFrame) -> pd.DataFrame:
    if events.empty:
        return events
    return events.drop(columns=["peak", "description"]).assign(
        score=events["score"].map(lambda score: format_number(score, 3)), variables=events["variables"].map(join_names)
    )


def _build_event_cards(
    result: RankedTable, events: pd.DataFrame, bounds: np.ndarray, figures: ReportFigures
) -> list[tuple[str, str, list[Markup]]]:
    """Build the heading, the sentence and the traces of each event of a time series."""
    cards = []
    for (_, event), (first, last) in zip(events.iterrows(), bounds, strict=True):
        if traces := collect_traces(result, first, last, event["variables"][:MAX_TRACES_PER_EVENT]):
            heading = LABEL_SEPARATOR.join(map(str, [*event[: events.columns.get_loc("start")], event["kind"]]))
            plots = [figures.embed_scene(create_trace_scene(trace, result.units)) for trace in traces]
            cards.append((heading, event["description"], plots))
    return cards
