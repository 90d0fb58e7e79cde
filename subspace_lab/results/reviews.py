"""The user's verdicts on rows: recording, undoing, storing, exporting and carrying them over to another run."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr

from ..data.layout import Layout
from ..errors import InputError
from ..pipeline.rows import Rows
from .ranked_table import RankedTable

VERDICTS = ("ok", "outlier")  # indexed by `Reviews.is_outlier`
REVIEW_COLUMNS = ("verdict", "note", "corrected", "position", "score")
_VALUE_TOLERANCE = 1e-6  # relative: a value that was written as float32 or as text is unchanged


class Omitted(Enum):
    """The default of an argument for which None has a meaning."""

    OMITTED = "omitted"

    def __repr__(self) -> str:
        return "<omitted>"


OMITTED = Omitted.OMITTED


@dataclass(frozen=True)
class Reviews:
    """Arrays by reviewed row, oldest review first."""

    rows: Rows  # the values are NaN for a row that a loaded result did not hold
    is_outlier: np.ndarray
    notes: np.ndarray  # objects: text or None
    is_corrected: np.ndarray  # the verdict was given on other values, so it says nothing about the current ones

    def take(self, indices: np.ndarray) -> Reviews:
        return Reviews(
            self.rows.take(indices), self.is_outlier[indices], self.notes[indices], self.is_corrected[indices]
        )

    def remove_rows(self, positions: np.ndarray) -> Reviews:
        return self.take(np.flatnonzero(~np.isin(self.rows.positions, positions)))

    def merge(self, newer: Reviews) -> Reviews:
        """Append `newer`. Each row keeps only its last review."""
        merged = Reviews(
            self.rows.concatenate(newer.rows),
            np.concatenate([self.is_outlier, newer.is_outlier]),
            np.concatenate([self.notes, newer.notes]),
            np.concatenate([self.is_corrected, newer.is_corrected]),
        )
        return merged.take(np.flatnonzero(~pd.Index(merged.rows.positions).duplicated("last")))

    @property
    def verdicts(self) -> np.ndarray:
        return np.array(VERDICTS, object)[self.is_outlier.astype(int)]


def get_reviews(result: RankedTable) -> Reviews:
    if result.reviews is not None:
        return result.reviews
    no_rows = Rows(np.empty(0, np.int64), np.empty((0, len(result.columns))), np.empty(0, np.int64))
    return Reviews(no_rows, np.empty(0, bool), np.empty(0, object), np.empty(0, bool))


def mark_labels(result: RankedTable, rows: Any, verdict: str | Omitted | None, note: str | None) -> RankedTable:
    """Record `verdict` for the rows with these labels; without a verdict, `rows` is a frame of reviews."""
    if verdict is not OMITTED:
        return mark_positions(result, _resolve_rows(result.layout, rows), verdict, note)
    if not isinstance(rows, pd.DataFrame) or "verdict" not in rows.columns:
        raise InputError("verdict is missing: pass 'ok', 'outlier' or None, or another result's reviews as rows.")
    if note is not None:
        raise InputError("note needs a verdict; a frame of reviews has its own column 'note'.")
    return _carry_over_reviews(result, rows)


def mark_positions(result: RankedTable, positions: Any, verdict: Any, note: Any) -> RankedTable:
    """Record `verdict` for the rows at `positions`, or remove their reviews if it is None."""
    positions, row_count = np.ravel(positions), len(result.row_scores)
    if len(positions) and (positions.dtype.kind not in "iu" or positions.min() < 0 or positions.max() >= row_count):
        raise InputError(f"positions must be integers from 0 to {row_count - 1}.")
    if note is not None and not isinstance(note, str):
        raise InputError(f"note={note!r}: expected text or None.")
    positions, reviews = positions.astype(np.int64), get_reviews(result)
    if verdict is None:
        if note:
            raise InputError("verdict=None removes a review, so it takes no note.")
        return _replace_reviews(result, reviews.remove_rows(positions))
    is_outlier = np.full(len(positions), _parse_verdict(verdict))
    notes = np.full(len(positions), note or None, object)
    if note is None:  # a changed verdict keeps its note
        previous_indices = reviews.rows.find_indices(positions)
        notes[previous_indices >= 0] = reviews.notes[previous_indices[previous_indices >= 0]]
    newer = Reviews(_read_available_rows(result, positions), is_outlier, notes, np.zeros(len(positions), bool))
    return _replace_reviews(result, reviews.merge(newer))


def tabulate_reviews(result: RankedTable) -> pd.DataFrame:
    """List the reviews by row label: `REVIEW_COLUMNS`, and then the row's values."""
    reviews = get_reviews(result)
    frame = _tabulate_values(result, reviews.rows)
    columns = (
        pd.array(reviews.verdicts, "str"),
        pd.array(reviews.notes, "str"),
        reviews.is_corrected,
        reviews.rows.positions,
        np.asarray(result.row_scores[reviews.rows.positions]),
    )
    for column_index, (name, column) in enumerate(zip(REVIEW_COLUMNS, columns, strict=True)):
        frame.insert(column_index, name, column)
    frame.attrs["row_count"] = len(result.row_scores)
    return frame


def encode_reviews(reviews: Reviews | None) -> dict[str, list] | None:
    """Convert reviews to JSON values. The keys are part of the saved format."""
    if reviews is None:
        return None
    return {
        "positions": reviews.rows.positions.tolist(),
        "values": reviews.rows.values.tolist(),
        "groups": reviews.rows.groups.tolist(),
        "is_outlier": reviews.is_outlier.tolist(),
        "notes": reviews.notes.tolist(),
        "is_corrected": reviews.is_corrected.tolist(),
    }


def decode_reviews(encoded: dict[str, list] | None) -> Reviews | None:
    """Invert `encode_reviews`."""
    if encoded is None:
        return None
    rows = Rows(np.array(encoded["positions"]), np.array(encoded["values"], float), np.array(encoded["groups"]))
    notes = np.array(encoded["notes"], object)
    return Reviews(rows, np.array(encoded["is_outlier"]), notes, np.array(encoded["is_corrected"]))


def build_review_columns(result: RankedTable, row_slice: slice) -> list[tuple[Hashable, pa.Array]]:
    """Build the columns "verdict" and "note" of a block of an exported table, if the result has reviews."""
    if (reviews := result.reviews) is None:
        return []
    review_indices = reviews.rows.find_indices(np.arange(row_slice.start, row_slice.stop))
    nullable_indices = pa.array(review_indices, mask=review_indices < 0)
    return [
        (name, pa.array(texts, pa.string()).take(nullable_indices))
        for name, texts in (("verdict", reviews.verdicts), ("note", reviews.notes))
    ]


def add_review_variables(dataset: xr.Dataset, result: RankedTable) -> xr.Dataset:
    """Add each row's verdict and the list of notes to an exported dataset, if the result has reviews."""
    if (reviews := result.reviews) is None:
        return dataset
    verdict_codes = np.zeros_like(result.row_scores, np.int8)
    verdict_codes[reviews.rows.positions] = reviews.is_outlier + 1
    flag_attributes = {"flag_values": np.arange(3, dtype=np.int8), "flag_meanings": "unreviewed ok outlier"}
    variables = {
        "verdict": result.layout.wrap(verdict_codes, "verdict").variable.copy(deep=False),
        "review_position": xr.Variable("review_index", reviews.rows.positions, {"comment": "row index in C order"}),
        "review_note": xr.Variable("review_index", [note or "" for note in reviews.notes]),
    }
    variables["verdict"].attrs = flag_attributes
    dataset = dataset.rename({name: f"{name} (label)" for name in variables if name in dataset.variables})
    # As coordinates, they are recorded as the export's own, so a later export may replace the file.
    return dataset.assign_coords(variables)


def _replace_reviews(result: RankedTable, reviews: Reviews) -> RankedTable:
    updated = replace(result, reviews=reviews if len(reviews.is_outlier) else None)
    vars(updated)["held_rows"] = result.held_rows  # the cached property does not depend on the reviews
    return updated


def _parse_verdict(verdict: Any) -> bool:
    if not isinstance(verdict, str) or verdict not in VERDICTS:
        raise InputError(f"verdict={verdict!r}: expected 'ok', 'outlier' or None.")
    return verdict == "outlier"


def _read_available_rows(result: RankedTable, positions: np.ndarray) -> Rows:
    """Read rows. Those that a loaded result does not hold get NaN."""
    if result.table is not None:
        return result.read_rows(positions)
    is_held = result.held_rows.find_indices(positions) >= 0
    held_rows = result.read_rows(positions[is_held])
    rows = Rows(positions, np.full((len(positions), len(result.columns)), np.nan), np.zeros_like(positions))
    rows.values[is_held], rows.groups[is_held] = held_rows.values, held_rows.groups
    return rows


def _resolve_rows(layout: Layout, rows: Any) -> np.ndarray:
    """Return the positions of one label, several labels, a frame's rows, or the rows that a mask selects."""
    if isinstance(rows, pd.DataFrame):
        rows = rows.index
    if isinstance(rows, str | bytes | tuple | Mapping) or not isinstance(rows, Iterable):
        rows = [rows]
    elif isinstance(rows, xr.DataArray | pd.Series | np.ndarray):
        if rows.dtype == bool:
            return _resolve_mask(layout, rows)
        rows = np.atleast_1d(rows)
    labels = rows if isinstance(rows, pd.Index) else list(rows)
    if any(isinstance(label, bool | np.bool_) for label in labels):
        return _resolve_mask(layout, np.asarray(labels))
    positions = _find_exact_positions(layout, labels)
    for label_index in np.flatnonzero(positions < 0):
        positions[label_index] = layout.get_position(labels[label_index])
    return positions


def _resolve_mask(layout: Layout, mask: xr.DataArray | pd.Series | np.ndarray) -> np.ndarray:
    if isinstance(mask, pd.Series):
        return _resolve_rows(layout, mask.index[mask])
    if isinstance(mask, xr.DataArray) and set(mask.dims) == set(layout.dims):
        mask = mask.transpose(*layout.dims)
    if mask.dtype != bool or mask.shape not in (layout.shape, (np.prod(layout.shape),)):
        raise InputError(f"rows: a mask must be boolean and have the shape {layout.shape}, not {mask.shape}.")
    return np.flatnonzero(np.asarray(mask))


def _find_exact_positions(layout: Layout, labels: pd.Index | list) -> np.ndarray:
    """Look up labels in bulk. Those that `Layout.get_position` must convert or reject get -1."""
    index = layout.get_index(layout.dims[0])
    unresolved = np.full(len(labels), -1, np.int64)
    if len(layout.dims) > 1 or not all(isinstance(label, Hashable) for label in labels):
        return unresolved
    target = labels if isinstance(labels, pd.Index) else pd.Index(labels)
    if target.nlevels != index.nlevels or (target.dtype != index.dtype and target.inferred_type != index.inferred_type):
        return unresolved
    if index.inferred_type == "string":  # scanning a million strings takes a tenth of the time of indexing them
        matches = np.flatnonzero(index.isin(target))
        return np.append(matches, -1)[index[matches].get_indexer(target)] if index[matches].is_unique else unresolved
    return index.get_indexer(target).astype(np.int64) if index.is_unique else unresolved


def _tabulate_values(result: RankedTable, rows: Rows) -> pd.DataFrame:
    frame = result.build_frame(rows.values, np.arange(len(result.columns)), result.layout.get_labels(rows.positions))
    return frame.rename(columns={name: f"{name} (value)" for name in REVIEW_COLUMNS})


def _carry_over_reviews(result: RankedTable, frame: pd.DataFrame) -> RankedTable:
    """Record the reviews of another run by label. Rows that no longer exist are counted in a note."""
    frame = frame[frame["verdict"].notna()]
    is_outlier = np.array([_parse_verdict(verdict) for verdict in frame["verdict"]], bool)
    positions = _find_carried_positions(result.layout, frame)
    is_present = positions >= 0
    frame, rows = frame[is_present], _read_available_rows(result, positions[is_present])
    is_changed = _compare_values(frame, _tabulate_values(result, rows))
    _validate_labels_unshifted(result, frame, is_changed)
    is_corrected = is_changed.any(axis=1) | np.asarray(frame.get("corrected", False), bool)
    is_corrected &= ~(np.asarray(result.row_scores[rows.positions]) > result.threshold)
    notes = [None if pd.isna(note) else str(note) or None for note in frame.get("note", [None] * len(frame))]
    newer = Reviews(rows, is_outlier[is_present], np.array(notes, object), is_corrected)
    if not is_present.all():
        absent_note = f"{np.count_nonzero(~is_present):,} of {len(positions):,} reviewed rows are not in this data."
        result = replace(result, notes=tuple(dict.fromkeys([*result.notes, absent_note])))
    return _replace_reviews(result, get_reviews(result).merge(newer))


def _find_carried_positions(layout: Layout, frame: pd.DataFrame) -> np.ndarray:
    """Return each label's position, or -1 if no row has it. The old position decides between equal labels."""
    positions = _find_exact_positions(layout, frame.index)
    for label_index in np.flatnonzero(positions < 0):
        label = frame.index[label_index]
        try:
            positions[label_index] = layout.get_position(label)
        except InputError:
            if len(layout.dims) > 1 or not layout.get_index(layout.dims[0]).isin([label]).any():
                continue
            if frame.attrs.get("row_count") != layout.shape[0] or "position" not in frame.columns:
                raise
            positions[label_index] = frame["position"].iloc[label_index]
            if layout.get_labels(positions[[label_index]])[0] != label:
                raise
    return positions


def _compare_values(old_frame: pd.DataFrame, new_frame: pd.DataFrame) -> np.ndarray:
    """Mark the values that differ, by (row, shared attribute). Either frame may have a single row."""
    shared_names = [name for name in new_frame.columns if name in old_frame.columns]
    row_count = np.broadcast_shapes(len(old_frame), len(new_frame))[0]
    is_changed = np.zeros((row_count, len(shared_names)), bool)
    for column_index, name in enumerate(shared_names):
        old_values, new_values = old_frame[name].to_numpy(), new_frame[name].to_numpy()
        if old_values.dtype.kind in "iuf" and new_values.dtype.kind in "iuf":
            is_equal = np.isclose(old_values, new_values, _VALUE_TOLERANCE, 0, equal_nan=True)
        else:
            is_equal = (old_values == new_values) | (pd.isna(old_values) & pd.isna(new_values))
        is_changed[:, column_index] = ~is_equal
    return is_changed


def _validate_labels_unshifted(result: RankedTable, frame: pd.DataFrame, is_changed: np.ndarray) -> None:
    """Row numbers are labels only while no row is deleted, inserted or moved."""
    layout = result.layout
    replaced_indices = np.flatnonzero(2 * is_changed.sum(axis=1) > is_changed.shape[1])
    if len(replaced_indices) == 0 or len(layout.dims) > 1:
        return
    index = layout.get_index(layout.dims[0])
    if index.dtype.kind not in "iu" or not index.equals(pd.RangeIndex(index[0], index[0] + len(index))):
        return
    first_row = frame.iloc[replaced_indices[:1]]
    is_moved = not _compare_values(first_row, _tabulate_values(result, result.held_rows)).any(axis=1).all()
    if is_moved or frame.attrs.get("row_count", len(index)) != len(index):
        raise InputError(
            f"Row {first_row.index[0]} is not the row that was reviewed: the labels are row numbers, and rows were "
            "deleted, inserted or moved. Keep the original index, or pass label= with an identifier in both runs."
        )
