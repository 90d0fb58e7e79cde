"""Groups the flagged rows into a few patterns, by their cause, attributes and direction."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..errors import translate_resource_errors
from ..parameters import ParameterSpec
from .pattern_evidence import EXTREME, RELATION, REPEATED, RULE, WINDOW, FlagEvidence, collect_evidence
from .pattern_sentences import describe_other_rows, describe_pattern, find_pattern_columns, name_direction
from .ranked_table import RankedTable

DEFAULT_PATTERN_COUNT = 8
_COLUMNS = ["count", "attributes", "direction", "description", "rows", "positions"]
_MAX_DIAGNOSED_CELL_COUNT = 5_000_000
_QUICK_ROW_COUNT = 300
_QUICK_CELL_COUNT = 5000
_MIN_SEPARATE_ROW_COUNT = 5  # a smaller group joins a similar one
_MIN_SEPARATE_FRACTION = 0.02  # of the flagged rows; likewise
_MIN_SIMILARITY = 0.5
_SAME_ATTRIBUTES_SIMILARITY = 0.8
_OPPOSITE_DIRECTION_FACTOR = 0.6  # on the similarity of two groups
_MAX_ERROR_RATIO = 4  # of extreme values to the broken relation that they join
_SUSPECT_WEIGHT = 2  # in a group's profile, on top of 1 for each attribute


@dataclass
class _Groups:
    """Arrays by group. A group that was merged into another, or left over, is inactive."""

    members: list[np.ndarray]  # indices into the flagged rows
    kinds: np.ndarray
    directions: np.ndarray
    errors: np.ndarray  # the median distance of the main value from its prediction
    profiles: np.ndarray  # by (group, column): the members' summed attribute weights
    importances: np.ndarray
    is_active: np.ndarray

    def merge(self, source_index: int, target_index: int) -> None:
        self.members[target_index] = np.union1d(self.members[target_index], self.members[source_index])
        self.profiles[target_index] += self.profiles[source_index]
        self.importances[target_index] += self.importances[source_index]
        self.is_active[source_index] = False


@translate_resource_errors("grouping the flagged rows")
def group_outliers(result: RankedTable, max_patterns: int = DEFAULT_PATTERN_COUNT) -> pd.DataFrame:
    """Return one line per pattern, largest first, and a last line for the flagged rows that fit none."""
    max_patterns = ParameterSpec("", int, low=1).validate("max_patterns", max_patterns)
    flagged_positions = result.rank_rows(int((result.row_scores > result.threshold).sum()))
    is_diagnosed = result.held_rows.find_indices(flagged_positions) >= 0
    if result.table is not None:
        is_diagnosed[: _MAX_DIAGNOSED_CELL_COUNT // len(result.columns)] = True
    records, is_other = [], np.ones(len(flagged_positions), bool)
    if is_diagnosed.any():
        evidence = collect_evidence(result, result.read_rows(flagged_positions[is_diagnosed]))
        for members in _find_patterns(evidence, max_patterns):
            pattern = evidence.take(members)
            is_other[np.flatnonzero(is_diagnosed)[members]] = False
            attributes = result.get_column_names(find_pattern_columns(pattern))
            records.append((attributes, name_direction(pattern), describe_pattern(result, pattern), pattern.positions))
    if is_other.any():
        description = describe_other_rows(int(is_other.sum()), int((~is_diagnosed).sum()), bool(records))
        records.append(((), "none", description, flagged_positions[is_other]))
    lines = [
        (len(positions), *summary, result.layout.get_labels(positions).tolist(), positions.tolist())
        for *summary, positions in records
    ]
    return pd.DataFrame(lines, columns=_COLUMNS).astype({"count": int}).rename_axis("pattern")


def find_pattern_ids(result: RankedTable, positions: np.ndarray) -> np.ndarray:
    """Return the pattern of each row that is among the highest flagged ones, and -1 for the others.

    Only those few are diagnosed, and only once, so that this can follow a click.
    """
    top_positions = result.rank_rows(min(_QUICK_ROW_COUNT, _QUICK_CELL_COUNT // len(result.columns)))
    top_rows = result.read_rows(top_positions[np.asarray(result.row_scores[top_positions]) > result.threshold])
    cache = result.scorer_cache
    if cache.top_patterns is None or cache.top_patterns[0] != result.threshold:
        pattern_ids = np.full(len(top_rows.positions) + 1, -1)  # the last is for the index -1
        if len(top_rows.positions):
            evidence = collect_evidence(result, top_rows, with_cells=False)
            for pattern_id, members in enumerate(_find_patterns(evidence, len(top_rows.positions))):
                pattern_ids[members] = pattern_id
        cache.top_patterns = result.threshold, pattern_ids
    return cache.top_patterns[1][top_rows.find_indices(positions)]


def _find_patterns(evidence: FlagEvidence, max_patterns: int) -> list[np.ndarray]:
    """Merge or drop the least important group until few remain. Returns each pattern's members, ascending."""
    groups, row_count = _create_groups(evidence), len(evidence.positions)
    min_row_count = max(_MIN_SEPARATE_ROW_COUNT, _MIN_SEPARATE_FRACTION * row_count)
    for group_index in np.argsort(groups.importances, kind="stable").tolist():
        target_index, similarity = _find_most_similar(groups, group_index, evidence)
        kind = groups.kinds[group_index]
        is_by_attributes = kind in (RULE, WINDOW) and kind == groups.kinds[target_index]
        if (is_by_attributes and similarity >= _SAME_ATTRIBUTES_SIMILARITY) or (
            len(groups.members[group_index]) < min_row_count and similarity >= _MIN_SIMILARITY
        ):
            groups.merge(group_index, target_index)
    is_single = groups.is_active & (np.array([len(members) for members in groups.members]) == 1)
    if is_single.sum() > 1 and row_count > max_patterns:
        groups.is_active &= ~is_single
    while groups.is_active.sum() > max_patterns:
        group_index = int(np.where(groups.is_active, groups.importances, np.inf).argmin())
        target_index, similarity = _find_most_similar(groups, group_index, evidence)
        if similarity >= _MIN_SIMILARITY:
            groups.merge(group_index, target_index)
        groups.is_active[group_index] = False
    patterns = [groups.members[group_index] for group_index in np.flatnonzero(groups.is_active)]
    return sorted(patterns, key=lambda members: (-len(members), members[0]))


def _create_groups(evidence: FlagEvidence) -> _Groups:
    """Group the rows that agree in their kind and either in their main column and direction, or in all attributes."""
    is_by_column = (evidence.main_columns >= 0) & ~np.isin(evidence.kinds, (RULE, REPEATED, WINDOW))
    members_by_key: dict[tuple, list[int]] = {}
    for row_index in np.flatnonzero(evidence.is_attribute.any(axis=1)).tolist():
        kind = evidence.kinds[row_index]
        if is_by_column[row_index]:
            key = (kind, evidence.directions[row_index], evidence.main_columns[row_index])
        else:
            key = (
                kind,
                0,
                evidence.repeat_ids[row_index] if kind == REPEATED else evidence.is_attribute[row_index].tobytes(),
            )
        members_by_key.setdefault(key, []).append(row_index)
    members = [np.array(row_indices) for row_indices in members_by_key.values()]
    row_profiles = evidence.is_attribute.astype(np.float32)
    row_profiles[is_by_column, evidence.main_columns[is_by_column]] += _SUSPECT_WEIGHT
    # A few rows at the top of the ranking matter as much as many near the threshold.
    row_importances = 1 / np.sqrt(np.arange(1, len(row_profiles) + 1))
    row_errors = np.abs(evidence.values - evidence.predicted_values)
    return _Groups(
        members,
        np.array([key[0] for key in members_by_key], object),
        np.array([key[1] for key in members_by_key], int),
        np.array([np.median(row_errors[row_indices]) for row_indices in members]),
        np.array([row_profiles[row_indices].sum(axis=0) for row_indices in members]),
        np.array([row_importances[row_indices].sum() for row_indices in members]),
        np.ones(len(members), bool),
    )


def _find_most_similar(groups: _Groups, group_index: int, evidence: FlagEvidence) -> tuple[int, float]:
    """Return the active group of a compatible kind whose profile has the highest cosine, and that similarity."""
    kind, profile = groups.kinds[group_index], groups.profiles[group_index]
    compatible_kinds = {RULE: (RULE, RELATION), RELATION: (RULE, RELATION), REPEATED: ()}.get(kind, (kind,))
    is_candidate = groups.is_active & np.isin(groups.kinds, compatible_kinds)
    if kind == EXTREME:
        # A fault that breaks a relation in most rows carries a few of them beyond the column's range.
        is_candidate |= (
            groups.is_active
            & (groups.kinds == RELATION)
            & (groups.profiles.argmax(axis=1) == profile.argmax())
            & (groups.directions * groups.directions[group_index] > 0)
            & (_MAX_ERROR_RATIO * groups.errors > groups.errors[group_index])
        )
    is_candidate[group_index] = False
    candidate_indices = np.flatnonzero(is_candidate)
    if len(candidate_indices) == 0:
        return -1, 0.0
    profiles = groups.profiles[candidate_indices]
    similarities = profiles @ profile / (np.linalg.norm(profiles, axis=1) * np.linalg.norm(profile))
    is_opposite = groups.directions[candidate_indices] * groups.directions[group_index] < 0
    if kind == EXTREME:
        # Extreme values of columns that measure nearly the same, such as a length and a width, are one pattern.
        correlations = evidence.usual.correlate_columns(int(profile.argmax()), profiles.argmax(axis=1))
        similarities = np.maximum(similarities, correlations.clip(0) ** 4)
    similarities = np.where(is_opposite & (kind == EXTREME), _OPPOSITE_DIRECTION_FACTOR * similarities, similarities)
    return int(candidate_indices[similarities.argmax()]), float(similarities.max())
