"""Converts DataFrames, and the text columns of files, to tables."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...data.layout import get_coordinate_name
from ...data.levels import count_levels, encode_levels
from ...data.table import Table
from ...errors import InputError
from ...formatting import format_name_list
from ...parameters import validate_column_names
from ..column_roles import (
    CATEGORICAL,
    CLASSES,
    DATE,
    GROUPS,
    LABEL,
    NOT_CHOSEN,
    QUALITY_FLAG,
    TEXT,
    TRUTH,
    ColumnRoles,
    parse_truth,
)
from ..groups import combine_groupings, factorize_groups, split_group_key
from ..inference.categories import (
    get_declared_levels,
    is_categorical_dtype,
    may_be_category,
    select_levels,
    sort_dictionary_levels,
)
from ..inference.column_types import infer_column_types
from ..inference.labels import get_exclusion_reason, select_labels
from ..inference.long_tables import find_parameter_column
from ..inference.numbers import remove_text_notes
from ..inference.time_columns import TimeColumn, build_times, infer_time_columns, join_named_time
from ..inference.variables import is_quality_flag_name
from ..read_options import ReadOptions
from ..records import FOOTER_REASON, Records
from ..stacking import stack_columns
from .frame_layout import build_layout, convert_to_numpy

type Columns = dict[Hashable, pd.Series]
type LevelCounter = Callable[[Hashable], Counter[str] | None]

_MAX_SUMMED_COLUMNS = 20


@dataclass(frozen=True)
class ColumnPlan:
    """The role of each column."""

    attributes: tuple[Hashable, ...]
    labels: tuple[Hashable, ...]
    keys: list[tuple[Hashable, str]]  # of the groups: a column and the part of a date
    truth_names: list[Hashable]
    described: list[Hashable]  # names, dates and identifiers, which become coordinates of the scores
    date_parts: list[Hashable]  # the columns that `time_columns` and `time_name` need
    ignored: dict[Hashable, str]
    time_columns: list[TimeColumn]
    time_name: Hashable | None
    categories: dict[Hashable, tuple[str, ...]]  # the levels of the attributes that are categories


def convert_records(records: Records, roles: ColumnRoles, reading: ReadOptions) -> Table:
    """Convert a frame in memory to a table."""
    reader_notes = list(records.notes)  # planning appends its own
    columns, plan = plan_columns(records, roles, reading)
    numeric_columns = [columns[name] for name in plan.attributes if name not in plan.categories]
    if records.lines is not None and reading.footer and ends_in_totals(numeric_columns):
        reader_notes.append(f"Left out {FOOTER_REASON}: line {records.lines[-1]}.")
        records = replace(records, frame=records.frame[:-1], lines=records.lines[:-1], notes=reader_notes)
        columns, plan = plan_columns(records, roles, reading)
    attributes = {name: columns[name] for name in plan.attributes}
    for name, levels in plan.categories.items():
        attributes[name] = pd.Series(encode_levels(_get_raw_column(records, name), levels), copy=False)
    dtype = np.float32 if all(column.dtype == np.float32 for column in attributes.values()) else np.float64
    column_indices = {name: index for index, name in enumerate(records.frame.columns)}
    attribute_frame = records.frame.iloc[:, [column_indices[name] for name in plan.attributes]]
    if not plan.categories and all(column_dtype == dtype for column_dtype in attribute_frame.dtypes):
        values = attribute_frame.to_numpy()  # often without a copy
    else:
        values = stack_columns([[column.to_numpy(dtype, na_value=np.nan)] for column in attributes.values()], dtype)
    return assemble_table(values, columns, plan, records, roles)


def convert_arrow_table(table: pa.Table) -> pd.DataFrame:
    """Convert an Arrow table to a frame. 64-bit integers with nulls stay exact, where Arrow's default is float64."""
    nullable_dtypes = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
    has_nulls = any(column.null_count and column.type in nullable_dtypes for column in table.columns)
    frame = table.to_pandas(date_as_object=False, types_mapper=nullable_dtypes.get if has_nulls else None)
    return sort_dictionary_levels(frame)


def plan_columns(
    records: Records, roles: ColumnRoles, reading: ReadOptions, count_all_levels: LevelCounter | None = None
) -> tuple[Columns, ColumnPlan]:
    """Return the columns with their inferred types, and their roles.

    If `records` holds only the first rows, `count_all_levels` counts a column's levels in all rows.
    """
    if len(records.frame) == 0:
        raise InputError("The data has no rows.")
    if roles.sample_dims:
        records.notes.append("sample_dims= has no effect on a table, whose rows are named by label=.")
    records.frame = records.frame.set_axis(deduplicate_names(records), axis=1)
    names, levels = list(records.frame.columns), get_index_levels(records.frame.index)
    validate_column_names(roles.columns or (), names, "columns")
    validate_column_names(roles.time or (), [*names, *levels], "time")
    validate_column_names(roles.categories, names, "categories")
    truth_names = roles.find_truth_names(names)
    if roles.truth is None:  # a column in columns= or categories= is an attribute, whatever its name
        truth_names = [name for name in truth_names if name not in (*(roles.columns or ()), *roles.categories)]
    assigned = {
        **dict.fromkeys((name for name in roles.time or () if name not in (roles.columns or ())), DATE),
        **dict.fromkeys(roles.by, GROUPS),
        **dict.fromkeys(roles.label, LABEL),
        **dict.fromkeys(truth_names, TRUTH),
    }
    candidates = [name for name in roles.columns or names if name not in assigned]
    declared = {} if roles.columns else _find_declared_exclusions(records.frame, candidates)
    required_categories = {name for name in candidates if name in roles.categories}
    if roles.columns and roles.infers_categories:
        dtypes = dict(zip(names, records.frame.dtypes, strict=True))
        required_categories |= {name for name in candidates if is_categorical_dtype(dtypes[name])}
    columns = levels | infer_column_types(
        records, reading, set(candidates) - set(declared) - required_categories, insist=roles.columns is not None
    )
    if roles.columns and roles.allows_categories:
        required_categories |= {name for name in candidates if columns[name].dtype.kind == "O"}

    if time_levels := {name: levels[name] for name in roles.time or () if name in levels and name not in names}:
        level_records = replace(records, frame=pd.DataFrame(time_levels))  # an index of text may spell dates
        columns |= infer_column_types(level_records, reading, set(), insist=False)

    time_columns = _plan_times(columns, names, roles, truth_names)
    converted = columns | {time_column.name: time_column.values for time_column in time_columns}
    time_parts = {name for time_column in time_columns for name in time_column.sources.values()}
    time_parts -= {time_column.name for time_column in time_columns}
    validate_column_names(roles.label, converted, "label")
    keys = [split_group_key(key, converted) for key in roles.by]

    reasons = _find_exclusion_reasons({name: converted[name] for name in converted if name not in levels}, declared)
    reasons |= {time_column.name: DATE for time_column in time_columns if time_column.name not in levels}
    for name in list(truth_names):
        if (roles.truth_is_values or name != roles.truth) and parse_truth(convert_to_numpy(columns[name])) is None:
            truth_names.remove(name)
            reasons[name] = assigned[name] = GROUPS if name in roles.by else CLASSES
    consumed = {*(candidates if roles.columns else ()), *required_categories, *time_parts, *truth_names}
    remaining = {name: column for name, column in converted.items() if name not in consumed}
    descriptive = {
        name: reason
        for name, reason in reasons.items()
        if name in remaining and reason != QUALITY_FLAG and converted[name].dtype.kind != "c"
    }
    named_time = time_columns[0].name if roles.time else None
    labels = roles.label or _select_default_labels(
        records.frame.index, converted, remaining, descriptive, named_time, levels
    )
    if roles.columns is None:
        candidates = [name for name in candidates if name in remaining and name not in reasons and name not in labels]
    candidates = [name for name in candidates if name not in required_categories]

    if roles.infers_groups and (parameter := _find_parameter(converted, candidates, descriptive, levels)) is not None:
        keys, assigned[parameter] = [(parameter, "")], GROUPS
        records.notes.append(f"This is a long table: rows are compared within {parameter!r}. by=[] compares all rows.")

    category_candidates = dict.fromkeys(required_categories, True)
    if roles.infers_categories and roles.columns is None:
        reserved_names = {*assigned, *labels, *levels, *(name for name, _ in keys)}
        category_candidates |= {
            name: False
            for name, reason in descriptive.items()
            if reason in (TEXT, CATEGORICAL) and declared.get(name) != QUALITY_FLAG and name not in reserved_names
        }
    categories = _plan_categories(records, category_candidates, reading, count_all_levels)
    attribute_names = {*candidates, *categories}
    attributes = tuple(name for name in roles.columns or names if name in attribute_names)
    _validate_attributes(attributes, categories, columns, names)
    descriptive = {name: reason for name, reason in descriptive.items() if name not in categories}
    described = _select_coordinates(descriptive, keys, levels, roles)
    time_name = named_time
    if not roles.time and (labels or not _has_date_level(records.frame.index)):
        time_name = _select_time(converted, descriptive, [*labels, *described])

    known_reasons = reasons | dict.fromkeys(time_parts, DATE) | dict.fromkeys(labels, LABEL) | assigned
    known_reasons |= {name: LABEL for name in labels if assigned.get(name) == DATE}
    ignored = {name: known_reasons.get(name, NOT_CHOSEN) for name in names if name not in attribute_names}
    date_parts = [name for time_column in time_columns for name in time_column.sources.values()]
    date_parts += [time_name] if time_name in names else []
    plan = ColumnPlan(
        attributes, labels, keys, truth_names, described, date_parts, ignored, time_columns, time_name, categories
    )
    return converted | columns, plan


def assemble_table(values: Any, columns: Columns, plan: ColumnPlan, records: Records, roles: ColumnRoles) -> Table:
    """Build the table from its attribute `values` and the other `columns`, which may have more rows than `plan` saw."""
    converted = columns | {
        time_column.name: _get_times(time_column, columns, len(values)) for time_column in plan.time_columns
    }
    groupings = []
    for name, part in plan.keys:
        # A column of stamps names its groups by its own values, unless a part of the date is asked for.
        key_column = converted[name] if part else columns.get(name, converted[name])
        groupings.append(factorize_groups(convert_to_numpy(key_column, local_time=bool(part)), name, part))
    groups = combine_groupings(groupings)
    layout = build_layout(converted, records.frame.index, plan.labels, plan.described, plan.time_name)
    roles = roles.align_truth(records.frame.index, layout.get_index(layout.dims[0]))
    return Table(
        values=values,
        columns=plan.attributes,
        layout=layout,
        units=records.units,
        ignored=plan.ignored,
        notes=tuple(records.notes),
        truth=roles.read_truth(plan.truth_names, lambda name: convert_to_numpy(columns[name]), len(values)),
        groups=groups.codes,
        group_names=groups.names,
        categories=plan.categories,
        possibly_truncated=records.ends_without_newline,
    )


def get_index_levels(index: pd.Index) -> Columns:
    """Return the named levels of an index, which `by=`, `label=` and `time=` accept like columns."""
    named_levels = ((name, level_index) for level_index, name in enumerate(index.names) if name is not None)
    return {name: pd.Series(index.get_level_values(level_index)) for name, level_index in named_levels}


def _get_raw_column(records: Records, name: Hashable) -> pd.Series:
    """Return a column before type inference, which would turn the level "007" into 7."""
    return records.frame.iloc[:, records.frame.columns.get_loc(name)]


def _plan_categories(
    records: Records, candidates: dict[Hashable, bool], reading: ReadOptions, count_all_levels: LevelCounter | None
) -> dict[Hashable, tuple[str, ...]]:
    """Return the levels of the `candidates` that are categories. Those that map to True must be."""
    categories = {}
    for name in records.frame.columns:
        if name not in candidates or not (candidates[name] or may_be_category(name)):
            continue
        column = _get_raw_column(records, name)
        levels = select_levels(
            name,
            count_all_levels(name) if count_all_levels else count_levels(column),
            is_required=candidates[name],
            declared_levels=get_declared_levels(column),
            na_values=reading.na_values,
        )
        if levels is not None:
            categories[name] = levels
    remove_text_notes(records, categories)
    return categories


def _find_declared_exclusions(frame: pd.DataFrame, names: list[Hashable]) -> dict[Hashable, str]:
    """Return the columns that their type or name rules out as attributes before any text is parsed."""
    dtypes, reasons = dict(zip(frame.columns, frame.dtypes, strict=True)), {}
    for name in names:
        if is_quality_flag_name(name, dtypes):
            reasons[name] = QUALITY_FLAG
        elif is_categorical_dtype(dtypes[name]):
            reasons[name] = CATEGORICAL
    return reasons


def _find_exclusion_reasons(columns: Columns, declared: dict[Hashable, str]) -> dict[Hashable, str]:
    reasons = {}
    for name, column in columns.items():
        reason = get_exclusion_reason(name, column)
        if name in declared and (reason is None or (declared[name] == QUALITY_FLAG and column.dtype.kind in "biuf")):
            reason = declared[name]
        if reason is not None:
            reasons[name] = reason
    return reasons


def _plan_times(
    columns: Columns, names: list[Hashable], roles: ColumnRoles, truth_names: list[Hashable]
) -> list[TimeColumn]:
    """Return the derived times. The one that `time=` names comes first."""
    named_times = [join_named_time(columns, roles.time)] if roles.time else []
    time_names = [*(roles.time or ()), *(time_column.name for time_column in named_times)]
    reserved = {*roles.label, *truth_names, *(roles.columns or ()), *roles.categories, *time_names}
    # Empty placeholders keep the named columns out of other times, and their names from being reused.
    other_columns = columns | dict.fromkeys(time_names, pd.Series(dtype=bool))
    candidate_names = [name for name in names if name not in reserved]
    time_columns = infer_time_columns(other_columns, candidate_names, roles.label)
    if roles.columns and roles.label:  # a label must not take its time of day from a column that was left out
        exportable = {*roles.label, *roles.retained_names}
        time_columns = [
            time_column
            for time_column in time_columns
            if time_column.name not in set(names) & set(roles.label) or set(time_column.sources.values()) <= exportable
        ]
        converted_names = {time_column.name for time_column in time_columns}
        time_columns += infer_time_columns(
            other_columns, [], [name for name in roles.label if name not in converted_names]
        )
    return [*named_times, *time_columns]


def _select_default_labels(
    index: pd.Index,
    columns: Columns,
    remaining: Columns,
    descriptive: dict[Hashable, str],
    named_time: Hashable | None,
    levels: Columns,
) -> tuple[Hashable, ...]:
    """Return the label columns, or () where the frame's own index labels the rows."""
    if named_time in levels and None not in index.names:
        return tuple(levels)  # the index, with its time level converted
    if index.nlevels > 1 or index.name is not None or index.dtype.kind not in "iu":
        return ()
    if named_time is not None:
        remaining = remaining | {named_time: columns[named_time]}
    return select_labels(remaining, descriptive, named_time)


def _validate_attributes(
    attribute_names: tuple[Hashable, ...], categories: Collection[Hashable], columns: Columns, all_names: list[Hashable]
) -> None:
    numeric_names = [name for name in attribute_names if name not in categories]
    if non_numeric := [name for name in numeric_names if columns[name].dtype.kind not in "biuf"]:
        raise InputError(
            f"columns: {format_name_list(non_numeric)} must hold numbers. Use label= or by= for names and dates."
        )
    if not attribute_names:
        raise InputError(
            f"The data has no column of measured numbers, only {format_name_list(all_names)}. "
            "Name the attributes with columns=, or check the reading options sep and header."
        )


def _find_parameter(
    columns: Columns, attribute_names: list[Hashable], descriptive: dict[Hashable, str], levels: Columns
) -> Hashable | None:
    key_names = [name for name, reason in descriptive.items() if reason != DATE]
    key_names += [name for name, level in levels.items() if level.dtype.kind == "O"]
    has_time = DATE in descriptive.values() or any(level.dtype.kind == "M" for level in levels.values())
    return find_parameter_column(columns, attribute_names, key_names, has_time)


def _select_coordinates(
    descriptive: dict[Hashable, str], keys: list[tuple[Hashable, str]], levels: Columns, roles: ColumnRoles
) -> list[Hashable]:
    """Return the columns that accompany the scores. With columns= and label=, only those that the user has named."""
    key_names = [name for name, _ in keys if name not in levels]
    if not (roles.columns and roles.label):
        return list(dict.fromkeys([*descriptive, *key_names]))
    retained = [name for name in descriptive if get_coordinate_name(name) in roles.retained_names]
    return list(dict.fromkeys([*retained, *(key_names if roles.by else ())]))


def _has_date_level(index: pd.Index) -> bool:
    levels = index.levels if isinstance(index, pd.MultiIndex) else [index]
    return any(level.dtype.kind in "mM" or isinstance(level, pd.PeriodIndex) for level in levels)


def _select_time(columns: Columns, descriptive: dict[Hashable, str], names: list[Hashable]) -> Hashable | None:
    """Return the first of `names` that holds dates, or else numeric times."""
    dated_names = [name for name in names if columns[name].dtype.kind in "mM"]
    return next(iter(dated_names + [name for name in names if descriptive.get(name) == DATE]), None)


def _get_times(time_column: TimeColumn, columns: Columns, row_count: int) -> pd.Series:
    if len(time_column.values) == row_count:
        return time_column.values
    times = build_times(columns, time_column.sources) if time_column.sources else columns[time_column.name]
    if times is None:
        raise InputError(
            f"{format_name_list(time_column.sources.values())} hold valid dates only in the first rows. "
            "Correct the later values."
        )
    return times


def ends_in_totals(columns: list[pd.Series]) -> bool:
    """Return whether the last row is the sum of the others, whatever its label."""
    total_count = 0
    for column in columns[:_MAX_SUMMED_COLUMNS]:
        values = column.to_numpy(float, na_value=np.nan)
        if 0 < values[-1] < np.inf and abs(_sum_present_values(values[:-1]) - values[-1]) < 1e-3 * values[-1]:
            total_count += bool(np.count_nonzero(values > 0) > 5)
    return bool(total_count >= max(2, min(len(columns), _MAX_SUMMED_COLUMNS) / 2))


def _sum_present_values(values: np.ndarray) -> float:
    """Like `np.nansum`, without its copy where no value is missing."""
    with np.errstate(invalid="ignore", over="ignore"):  # infinities
        total = values.sum()
        return np.nansum(values) if np.isnan(total) else total


def deduplicate_names(records: Records) -> pd.Index:
    names = list(records.frame.columns)
    repeated_names = [name for name, count in Counter(names).items() if count > 1]
    if repeated_names:
        records.notes.append(f"Repeated column names are numbered: {format_name_list(repeated_names)}.")
        used_names, occurrences = set(names), Counter[Hashable]()
        for column_index, name in enumerate(names):
            occurrences[name] += 1
            if occurrences[name] > 1:
                while f"{name} ({occurrences[name]})" in used_names:
                    occurrences[name] += 1
                names[column_index] = f"{name} ({occurrences[name]})"
                used_names.add(names[column_index])
    return pd.Index(names, dtype=object, tupleize_cols=False)
