"""The attributes, direction and sentence of a pattern, and the list of patterns for a terminal or a page."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd
from markupsafe import Markup

from ..formatting import format_column_name, format_label
from .pattern_evidence import EXTREME, RELATION, REPEATED, RULE, WINDOW, FlagEvidence
from .ranked_table import RankedTable

_MAJORITY_FRACTION = 0.8  # of a pattern's rows, for a statement about the whole pattern
_MAX_NAME_COUNT = 6
_MAX_DETAILED_COLUMN_COUNT = 2
_EXAMPLE_COUNT = 3
_ADJECTIVE_BY_DIRECTION = {1: "extremely high", -1: "extremely low", 0: "unusual"}
_PHRASE_BY_KIND = {
    "spike": "a spike",
    "stuck": "a stuck reading",
    "offset": "an offset",
    "drift": "a drift",
    "decoupled": "readings that do not follow the other sensors",
    "noise": "excess noise",
    "pattern": "an unfamiliar movement",
    WINDOW: "an unusual period",
}
_PAGE_LINE = Markup('<tr><td class="figure">{:,}</td><td>{}</td><td>{}</td></tr>\n')
_PAGE_SECTION = Markup(
    '<h2>Patterns</h2>\n<p class="soft">The flagged rows, grouped by what is odd about them.</p>\n'
    '<table class="list">\n<tr><th class="figure">rows</th><th>pattern</th><th>examples</th></tr>\n{}</table>'
)


def find_pattern_columns(pattern: FlagEvidence) -> np.ndarray:
    """Return the main columns of extreme or repeated values; otherwise the attributes of at least half of the rows."""
    kind, attribute_counts = _get_kind(pattern), pattern.is_attribute.sum(axis=0)
    if kind == REPEATED:
        return np.flatnonzero(attribute_counts)
    if kind not in (RULE, RELATION, WINDOW):
        return np.unique(pattern.main_columns)
    return np.flatnonzero(attribute_counts >= min(len(pattern.positions) / 2, attribute_counts.max()))


def name_direction(pattern: FlagEvidence) -> str:
    """Return "high" or "low" if most rows agree, "none" if no direction applies, and else "mixed"."""
    has_one_suspect = _get_kind(pattern) not in (RULE, RELATION) or _find_majority(pattern.main_columns) is not None
    direction = _find_majority(pattern.directions)
    if direction is None or (direction and not has_one_suspect):
        return "mixed"
    return {1: "high", -1: "low", 0: "none"}[direction]


def describe_pattern(result: RankedTable, pattern: FlagEvidence) -> str:
    """Write one sentence about the rows of `pattern`."""
    kind, column_indices = _get_kind(pattern), find_pattern_columns(pattern)
    if kind == REPEATED:
        predicate = _describe_repeated_value(result, pattern, column_indices)
    elif kind == EXTREME:
        predicate = _describe_extreme_values(result, pattern)
    elif kind in (RULE, RELATION):
        predicate = _describe_relation(result, pattern, column_indices)
    else:
        names = _join_columns(result, column_indices, "and" if kind == WINDOW else "or")
        predicate = f"{_PHRASE_BY_KIND.get(kind, 'a sensor fault')} in {names}"
        if (direction := name_direction(pattern)) in ("high", "low"):
            predicate += f", which reads too {direction}"
    return f"{_format_subject(len(pattern.positions))} {predicate}."


def describe_other_rows(row_count: int, undiagnosed_count: int, has_patterns: bool) -> str:
    """Write the sentence about the flagged rows that are in no pattern."""
    sentence = f"{_format_subject(row_count, 'other ' if has_patterns else '')} no common pattern"
    if undiagnosed_count:
        return f"{sentence}; the {undiagnosed_count:,} of them with the lowest scores were not examined."
    return f"{sentence}."


def format_patterns(patterns: pd.DataFrame) -> str:
    """Format the frame of `group_outliers` for a terminal. The caller removes control characters."""
    lines = [f"- {line.description} Rows: {_format_examples(line.rows)}" for line in patterns.itertuples()]
    return "\n".join(["", "Patterns:", *(line.replace("\n", " ") for line in lines)])


def render_patterns_html(patterns: pd.DataFrame) -> Markup:
    """Render the frame of `group_outliers` as a section of the report, with all text escaped."""
    lines = [
        _PAGE_LINE.format(len(line.rows), line.description, _format_examples(line.rows))
        for line in patterns.itertuples()
    ]
    return _PAGE_SECTION.format(Markup().join(lines)) if lines else Markup()


def _describe_repeated_value(result: RankedTable, pattern: FlagEvidence, column_indices: np.ndarray) -> str:
    value = pattern.values[0]
    quantity = "zero" if value == 0 else f"the value {value:.6g}"
    usual_range = _format_usual_range(result, pattern, int(pattern.is_attribute.sum(axis=0).argmax()))
    return f"{quantity} in {_join_columns(result, column_indices, 'or')}, where most rows have {usual_range}"


def _describe_extreme_values(result: RankedTable, pattern: FlagEvidence) -> str:
    column_indices = [column_index for column_index, _ in Counter(pattern.main_columns.tolist()).most_common()]
    names = _join_columns(result, column_indices, "or")
    details = []
    for column_index in column_indices[:_MAX_DETAILED_COLUMN_COUNT]:
        prefix = f"{_join_columns(result, [column_index])} is " if len(column_indices) > 1 else ""
        details.append(prefix + _list_extreme_values(result, pattern.take(pattern.main_columns == column_index)))
    if result.column_types.is_categorical[column_indices].all():
        return f"a rare {names}: {'; '.join(details)}"
    adjective = _ADJECTIVE_BY_DIRECTION[pattern.directions[0]] if np.ptp(pattern.directions) == 0 else "extreme"
    return f"an {adjective} {names}: {'; '.join(details)}"


def _list_extreme_values(result: RankedTable, pattern: FlagEvidence) -> str:
    """List the values of rows that share their main column."""
    column_index = int(pattern.main_columns[0])
    if (levels := result.column_types.levels[column_index]) is not None:
        return _join_words(
            [repr(levels[int(code)]) for code, _ in Counter(pattern.values.tolist()).most_common()], "or"
        )
    # One range over both tails would span the usual values.
    tails = [pattern.values[pattern.directions == direction] for direction in np.unique(pattern.directions)]
    ranges = " or ".join(_format_range(result, column_index, values) for values in tails)
    return (
        f"{ranges}, where most rows have {_format_range(result, column_index, pattern.usual.ranges[:, column_index])}"
    )


def _describe_relation(result: RankedTable, pattern: FlagEvidence, column_indices: np.ndarray) -> str:
    suspect, is_rule = _find_majority(pattern.main_columns), _get_kind(pattern) == RULE
    partner_indices = column_indices[column_indices != suspect]
    if suspect is None or suspect < 0 or len(partner_indices) == 0:
        names = _join_columns(result, column_indices)
        summary = f"values that break the rule between {names}" if is_rule else f"an odd combination of {names}"
        suspect_counts = Counter(pattern.main_columns[pattern.main_columns >= 0].tolist()).most_common()
        suspects = [f"{_join_columns(result, [index])} in {count:,}" for index, count in suspect_counts]
        return f"{summary}; the suspect is {_join_words(suspects)}" if suspects else summary
    direction, partners = name_direction(pattern), _join_columns(result, partner_indices)
    judgement = f"too {direction} for" if direction in ("high", "low") else "at odds with"
    predicate = f"a value of {_join_columns(result, [suspect])} that is {judgement} {partners}"
    if direction in ("high", "low"):
        predicate += _describe_deviation(result, pattern.take(pattern.main_columns == suspect), suspect)
    return f"{predicate}, which breaks a rule" if is_rule else predicate


def _describe_deviation(result: RankedTable, pattern: FlagEvidence, column_index: int) -> str:
    """State the median error: as a factor if that is large, since a wrong unit shows so, and else as a difference."""
    qualifier = "typically " if len(pattern.values) > 1 else ""
    if np.r_[pattern.values, pattern.predicted_values, pattern.usual.ranges[0, column_index]].min() > 0:
        factor = np.median(pattern.values / pattern.predicted_values)
        if not 2 / 3 < factor < 3 / 2:
            return f" ({qualifier}{float(f'{factor:.2g}'):g} times the predicted value)"
    difference = float(f"{np.median(np.abs(pattern.values - pattern.predicted_values)):.2g}")
    return f" ({qualifier}by {_format_range(result, column_index, np.array([difference]))})"


def _get_kind(pattern: FlagEvidence) -> str:
    return Counter(pattern.kinds.tolist()).most_common(1)[0][0]


def _find_majority(values: np.ndarray) -> int | None:
    value, count = Counter(values.tolist()).most_common(1)[0]
    return value if count >= _MAJORITY_FRACTION * len(values) else None


def _format_subject(row_count: int, adjective: str = "") -> str:
    return f"1 {adjective}row has" if row_count == 1 else f"{row_count:,} {adjective}rows have"


def _format_examples(labels: list) -> str:
    # A part of a label may be empty.
    examples = "; ".join(format_label(label).strip(", ") for label in labels[:_EXAMPLE_COUNT])
    return f"{examples}; ..." if len(labels) > _EXAMPLE_COUNT else examples


def _format_usual_range(result: RankedTable, pattern: FlagEvidence, column_index: int) -> str:
    usual_range = _format_range(result, column_index, pattern.usual.ranges[:, column_index])
    return f"{_join_columns(result, [column_index])} = {usual_range}"


def _format_range(result: RankedTable, column_index: int, values: np.ndarray) -> str:
    bounds = " to ".join(dict.fromkeys(f"{bound:.5g}" for bound in (values.min(), values.max())))
    unit = result.units.get(result.columns[column_index], "")
    return bounds if unit in ("", "1", "unitless") else f"{bounds} {unit}"


def _join_columns(result: RankedTable, column_indices: Iterable[int], conjunction: str = "and") -> str:
    return _join_words([format_column_name(name) for name in result.get_column_names(column_indices)], conjunction)


def _join_words(words: list[str], conjunction: str = "and") -> str:
    if len(words) > _MAX_NAME_COUNT:
        words = [*words[: _MAX_NAME_COUNT - 1], f"{len(words) - _MAX_NAME_COUNT + 1:,} more"]
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else "".join(words)
