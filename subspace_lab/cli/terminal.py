"""Results and tables as text for a terminal."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Any

import pandas as pd

from ..formatting import format_name_list
from ..results.pattern_sentences import format_patterns
from ..results.patterns import group_outliers
from ..results.ranked_table import RankedTable

_MAX_NAMES = 8
_CONTROL_CHARACTERS = re.compile(r"[\0-\t\x0b-\x1f\x7f-\x9f]")


def print_result(result: RankedTable, top_count: int) -> None:
    """Print the summary, the excluded columns, the notes and the top rows."""
    print_text(
        f"{type(result.method).__name__}: {len(result.row_scores):,} rows, {len(result.columns):,} attributes, "
        f"{int(result.flags.sum()):,} flagged"
    )
    names_by_reason: dict[str, list[Hashable]] = defaultdict(list)
    for name, reason in result.ignored.items():
        names_by_reason[reason].append(name)
    for reason, names in names_by_reason.items():
        print_text(f"Not attributes ({reason}): {format_names(names)}")
    for note in result.notes:
        print_text(note)
    top_rows = result.tabulate_rows(result.rank_rows(top_count))
    if len(top_rows) == 0:
        return
    if len(patterns := group_outliers(result)):
        print_text(format_patterns(patterns))
    column_indices = {name: index for index, name in enumerate(result.columns)}
    descriptions = [
        format_names(f"{name}={_format_value(row_values[column_indices[name]])}" for name in names)
        for names, row_values in zip(top_rows["attributes"], top_rows.iloc[:, 2:].to_numpy(), strict=True)
    ]
    score_columns = pd.DataFrame({"score": top_rows["score"].to_numpy(), "attributes": descriptions})
    print_text("")
    _print_table(pd.concat([top_rows.index.to_frame(index=False), score_columns], axis=1))


def print_events(events: pd.DataFrame, top_count: int) -> None:
    """Print the highest-scoring events, in order of time."""
    top_events = events.loc[events["score"].nlargest(top_count).index.sort_values()]
    heading = f"\n{len(events):,} events"
    if len(top_events) < len(events):
        heading += f", of which the {len(top_events)} strongest"
    print_text(heading)
    if len(top_events):
        _print_table(top_events.drop(columns="description"))
        print_text("\n".join(["", *top_events["description"]]))


def print_text(text: str) -> None:
    print(remove_control_characters(text))


def format_names(names: Iterable[Any]) -> str:
    return format_name_list(names, _MAX_NAMES, str)


def remove_control_characters(text: str) -> str:
    """Text from a file must not send escape sequences to the terminal."""
    return _CONTROL_CHARACTERS.sub(" ", text)


def _format_value(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:.6g}"


def _print_table(frame: pd.DataFrame) -> None:
    columns = [_format_column(name, column) for name, column in frame.items()]
    for row_cells in zip(*columns, strict=True):
        print_text("  ".join(row_cells).rstrip())


def _format_column(name: Hashable, column: pd.Series) -> list[str]:
    """Format the header and the values as cells of equal width."""
    if name == "score" and column.dtype.kind == "f":
        values = [f"{value:.3f}" for value in column]
    elif column.dtype == object:
        values = [format_names(value) if isinstance(value, tuple) else value for value in column]
    else:
        values = list(column.astype(str))
    cells = [remove_control_characters(str(value)).replace("\n", " ") for value in (name, *values)]
    width, align = max(map(len, cells)), str.rjust if column.dtype.kind in "iuf" else str.ljust
    return [align(cell, width) for cell in cells]
