"""Builds a row's explanation from its diagnosis, and from a sample of the rows that it was compared with."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..calibration.config import CONFIG
from ..data.scaling import fit_robust_scaling
from ..pipeline.rows import Rows
from .attribution import Cause, RowDiagnosis
from .episode_sentences import EpisodeWriter
from .explanation import Explanation, Kind
from .ranked_table import RankedTable
from .sentences import Finding
from .stream_sentences import describe_alarms

_CONFIG = CONFIG.wording


@dataclass(frozen=True)
class _Background:
    """A sample of one reference group."""

    positions: np.ndarray
    values: np.ndarray
    labels: pd.Index
    scores: np.ndarray
    spreads: np.ndarray


class Explainer:
    def __init__(self, result: RankedTable) -> None:
        self._result = result
        self._backgrounds: dict[int, _Background] = {}

    def explain(self, position: int) -> Explanation:
        result = self._result
        row = result.read_rows(np.array([position]))
        diagnosis, score = result.diagnose_rows(row), float(result.row_scores[position])
        (finding,) = self.build_findings(row, diagnosis)
        background = self._get_background(int(result.reference_index_of_group[row.groups[0]]))
        columns = np.flatnonzero(diagnosis.is_attribute[0])
        other_rows = np.flatnonzero((background.positions != position) | (result.origin is not result))
        is_flagged = background.scores[other_rows] > result.threshold
        other_values = background.values[np.ix_(other_rows, columns)]
        other_frame = result.build_frame(other_values, columns, background.labels[other_rows])
        differences = (other_values - row.values[0, columns]) / background.spreads[columns]
        is_categorical = result.column_types.is_categorical[columns]
        differences[:, is_categorical] = np.sign(np.abs(differences[:, is_categorical]))
        neighbours = other_frame.iloc[_find_neighbours(differences, ~is_flagged)]
        kind: Kind = "ordinary" if score <= result.threshold else "extreme" if len(columns) == 1 else "combination"
        return Explanation(
            label=result.layout.get_labels(row.positions).tolist()[0],
            position=position,
            attributes=tuple(other_frame.columns),
            score=score,
            rank=float(np.mean(background.scores < score)),
            kind="unscored" if np.isnan(score) else kind,
            suspect=finding.suspect,
            predicted=finding.predicted,
            predicted_interval=finding.interval,
            values=_create_series(list(finding.values.values()), other_frame.columns),
            expected=_create_series([_summarize(column) for _, column in neighbours.items()], other_frame.columns),
            neighbours=neighbours,
            background=other_frame,
            background_flags=is_flagged,
            background_positions=background.positions[other_rows],
            units={name: result.units[name] for name in other_frame.columns if name in result.units},
            demanded=self._predict_derived_value(row, diagnosis),
            group=finding.group,
            _finding=finding,
        )

    def build_findings(self, rows: Rows, diagnosis: RowDiagnosis) -> list[Finding]:
        """Collect what the sentence of each row needs."""
        result, findings = self._result, []
        state, scores = result.origin.fitted_state, np.asarray(result.row_scores[rows.positions])
        episode_sentences = self._describe_episodes(rows, diagnosis)
        for index, (values, group_id) in enumerate(zip(rows.values, rows.groups.tolist(), strict=True)):
            reference_index = int(result.reference_index_of_group[group_id])
            background, suspect = self._get_background(reference_index), int(diagnosis.suspects[index])
            columns = np.flatnonzero(diagnosis.is_attribute[index]).tolist()
            is_usual = background.scores <= result.threshold
            interval = diagnosis.intervals[index]
            predicted = diagnosis.predicted_values[index]
            level_count, is_misspelled = None, False
            if suspect >= 0 and result.column_types.is_categorical[suspect]:
                level_model = result.diagnoser.get_attributor(reference_index).cell_model.level_models[suspect]
                level = level_model.get_indices(values[suspect])
                level_count = int(level_model.counts[level]) if result.holds_all_rows else None
                is_misspelled = bool(level_model.corrections[level] >= 0)
            is_pooled = state.reference_groups[reference_index].is_pooled
            finding = Finding(
                cause=Cause(diagnosis.causes[index]),
                is_flagged=bool(scores[index] > result.threshold),
                rank=float(np.mean(background.scores < scores[index])),
                values={result.columns[column]: self._decode(values, column) for column in columns},
                usual_values=background.values[:, columns][is_usual | ~is_usual.any()],
                units=result.units,
                group=None if is_pooled else result.group_names[group_id],
                suspect=result.columns[suspect] if suspect >= 0 else None,
                predicted=self._decode(predicted, suspect) if suspect >= 0 else None,
                interval=None if np.isnan(interval).any() or suspect < 0 else (float(interval[0]), float(interval[1])),
                other_suspects={
                    result.columns[column]: self._decode(predicted, column)
                    for column in columns
                    if diagnosis.is_suspect[index, column] and column != suspect
                },
                level_count=level_count,
                is_misspelled=is_misspelled,
                episode=episode_sentences[index],
            )
            findings.append(finding)
        return findings

    def _describe_episodes(self, rows: Rows, diagnosis: RowDiagnosis) -> np.ndarray:
        """Return, for each row whose cause lies in time, the sentence of its strongest episode."""
        result, sentences = self._result, np.full(len(rows.positions), None, object)
        if result.stream_evidence is not None:
            return describe_alarms(result, rows.positions)
        if result.episodes is not None:
            writer = EpisodeWriter(result)
            for episode, indices in result.episodes.find_rows(result.time_plan, rows.positions):
                is_about_suspect = np.isin(diagnosis.suspects[indices], (-1, result.episodes.columns[episode]))
                sentences[indices[is_about_suspect]] = writer.describe_episode(episode)
        sentences[~np.isin(diagnosis.causes, (Cause.SENSOR_FAULT, Cause.UNUSUAL_WINDOW))] = None
        return sentences

    def _decode(self, values: np.ndarray, column: int) -> float | str:
        levels = self._result.column_types.levels[column]
        return float(values[column]) if levels is None else levels[int(values[column])]

    def _predict_derived_value(self, row: Rows, diagnosis: RowDiagnosis) -> float | None:
        """Predict the last attribute of a broken rule from the row as it is."""
        if diagnosis.causes[0] != Cause.BROKEN_RULE:
            return None
        result = self._result
        model = result.diagnoser.get_attributor(int(result.reference_index_of_group[row.groups[0]])).cell_model
        return float(model.predict(model.encoder.encode(row.values)).values[diagnosis.is_attribute[0], 0][-1])

    def _get_background(self, reference_index: int) -> _Background:
        if reference_index not in self._backgrounds:
            origin = self._result.origin
            sample, group = origin.fitted_state.sample, origin.fitted_state.reference_groups[reference_index]
            rows = sample.take(sample.limit(group.reference, _CONFIG.reference_row_count))
            self._backgrounds[reference_index] = _Background(
                rows.positions,
                rows.values.astype(np.float64),
                origin.layout.get_labels(rows.positions),
                np.asarray(origin.row_scores[rows.positions]),
                fit_robust_scaling(rows.values).spread,
            )
        return self._backgrounds[reference_index]


def _find_neighbours(differences: np.ndarray, is_eligible: np.ndarray) -> np.ndarray:
    """Find a compact set of near rows: rows on opposite sides would average out to the row itself."""
    differences = differences.clip(-1e15, 1e15)
    distances = np.square(differences).sum(axis=1)
    eligible_rows = np.flatnonzero(is_eligible & ~np.isnan(distances) & bool(differences.shape[1]))
    nearest_rows = eligible_rows[np.argsort(distances[eligible_rows], kind="stable")[: 3 * _CONFIG.neighbour_count]]
    distances_to_nearest = np.square(differences[nearest_rows] - differences[nearest_rows[:1]]).sum(axis=1)
    return nearest_rows[np.sort(np.argsort(distances_to_nearest, kind="stable")[: _CONFIG.neighbour_count])]


def _summarize(column: pd.Series) -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.mode().iloc[0] if len(column) else None
    return column.median()


def _create_series(values: list[Any], names: pd.Index) -> pd.Series:
    return pd.Series(values, names, float if all(isinstance(value, float) for value in values) else object)
