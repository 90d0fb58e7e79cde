"""The sentences about alarms, and about the events that they make up."""

from typing import Any

import numpy as np

from ..formatting import format_column_name, format_name_list
from ..monitoring.alarms import Symptom
from ..monitoring.summary import AlarmSummary, Verdict
from ..pipeline.scored_table import ScoredTable
from ..temporal.kinds import FaultKind
from .episode_sentences import format_amount, format_fault_phrase

_MAX_NAMED_COUNT = 4


def describe_event(result: ScoredTable, summary: AlarmSummary, step_count: int, period: str) -> str:
    """Say what the column that moved first did, and which others followed."""
    if not summary.columns:
        return f"A column that was constant when fitted differed {period}."
    sentence = f"{_describe_column(result, summary.columns[0], summary.classify(step_count))} {period}."
    if followers := result.get_column_names(summary.columns[1:]):
        sentence += f" {format_name_list(followers, _MAX_NAMED_COUNT, format_column_name)} moved with it or later."
    return sentence


def describe_alarms(result: ScoredTable, positions: np.ndarray) -> np.ndarray:
    """Return the sentence about each row's strongest alarm, or None."""
    assert result.stream_evidence is not None
    alarms, sentences = result.stream_evidence.alarms.select_rows(positions), np.full(len(positions), None, object)
    for row, index in zip(*np.unique(alarms.positions, return_index=True), strict=True):
        symptom = Symptom(alarms.symptoms[index])
        verdict = Verdict(symptom.kind, symptom, float(alarms.sizes[index]))
        sentences[row] = f"{_describe_column(result, int(alarms.columns[index]), verdict)}."
    return sentences


def _describe_column(result: ScoredTable, column: int, verdict: Verdict) -> str:
    name: Any = result.columns[column]
    unit, (kind, symptom, size) = result.units.get(name, ""), verdict
    if symptom == Symptom.ROW_ATTRIBUTE:
        phrase = "was unusual"
    elif symptom == Symptom.ROW_SUSPECT:
        phrase = "did not fit the rest of its row"
    elif symptom == Symptom.RATE:
        phrase = f"changed by {format_amount(abs(size), unit, 2)} a step {'more' if size > 0 else 'less'} than usual"
    elif symptom == Symptom.JUMP and kind == FaultKind.NOISE:
        phrase = "kept jumping"
    else:
        phrase = format_fault_phrase(kind, size, unit, is_ongoing=False).rstrip(",")
        phrase += " for its partners" if symptom == Symptom.PARTNER_OFFSET else ""
    return f"{format_column_name(name)} {phrase}"
