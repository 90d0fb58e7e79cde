"""Missing-value sentinels: masks and counts them in any block of rows.

`sentinels` is always an array of (sentinel count, column count), with NaN where a sentinel is data in that column.
"""

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import InputError
from ..formatting import format_name_list
from ..parameters import validate_column_names
from .sentinel_inference import add_float32_roundings, infer_sentinels


def find_sentinels(
    sample: np.ndarray,
    columns: Sequence[Hashable],
    missing: Any,
    limits: np.ndarray | None = None,
    categories: Collection[Hashable] = (),
) -> tuple[np.ndarray, list[str]]:
    """Return the sentinels, and notes on those that occur.

    `missing` is a sentinel, a list of them or {column: sentinels}. None infers conventional sentinels from `sample`.
    `limits` are the whole table's extremes, which may contain a sentinel that the sample lacks.
    The columns in `categories` hold level indices, which are never sentinels nor evidence of any.
    """
    category_mask = np.array([name in categories for name in columns], bool)
    if missing is None:
        sentinels = infer_sentinels(np.where(category_mask, np.nan, sample) if category_mask.any() else sample)
    else:
        sentinels = _build_given_sentinels(columns, missing)
    sentinels[:, category_mask] = np.nan
    occurrence_mask = count_sentinels(sample, sentinels, limits) > 0
    if limits is not None:
        occurrence_mask |= count_sentinels(limits, sentinels) > 0
    remedy = " Pass missing=[] if it is a measurement." if missing is None else ""
    return sentinels, [note + remedy for note in format_sentinel_notes(sentinels, occurrence_mask, columns)]


def count_sentinels(block: np.ndarray, sentinels: np.ndarray, limits: np.ndarray | None = None) -> np.ndarray:
    """Count each sentinel in each column of `block`, in the shape of `sentinels`. Known `limits` save a pass."""
    sentinels, in_range_mask, _ = _match_block_range(block, sentinels, limits)
    counts = np.zeros(sentinels.shape, np.int64)
    for sentinel_index in np.flatnonzero(in_range_mask):
        counts[sentinel_index] = (block == sentinels[sentinel_index]).sum(axis=0)
    return counts


def format_sentinel_notes(sentinels: np.ndarray, counts: np.ndarray, columns: Sequence[Hashable]) -> list[str]:
    """Return one sentence for each sentinel with a nonzero count."""
    columns_by_sentinel: dict[str, list[Hashable]] = {}
    for sentinel_index, column_index in zip(*np.nonzero(counts), strict=True):
        sentinel_text = f"{sentinels[sentinel_index, column_index]:.7g}"
        columns_by_sentinel.setdefault(sentinel_text, []).append(columns[column_index])
    return [
        f"{sentinel_text} counts as missing in {format_name_list(dict.fromkeys(names))}."
        for sentinel_text, names in columns_by_sentinel.items()
    ]


def format_infinity_notes(counts: np.ndarray, columns: Sequence[Hashable]) -> list[str]:
    """Return one sentence if any column has infinities."""
    column_counts = [f"{name} ({count})" for name, count in zip(columns, counts, strict=True) if count]
    return [f"Infinite values count as missing: {format_name_list(column_counts, 20, str)}."] if column_counts else []


def mask_missing_values(block: np.ndarray, sentinels: np.ndarray, limits: np.ndarray | None = None) -> np.ndarray:
    """Return `block` with NaN in place of its sentinels and infinities. `block` itself is never modified.

    Known `limits` of its values, infinities included, save a pass.
    """
    sentinels, in_range_mask, has_infinity = _match_block_range(block, sentinels, limits)
    if not in_range_mask.any() and not has_infinity:
        return block
    missing_mask = np.isinf(block)
    for sentinel_row in sentinels[in_range_mask]:
        missing_mask |= block == sentinel_row
    return np.where(missing_mask, block.dtype.type(np.nan), block) if missing_mask.any() else block


def _match_block_range(
    block: np.ndarray, sentinels: np.ndarray, limits: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Return the sentinels in the block's dtype, a mask of those within its range, and whether it has infinities."""
    values = block if limits is None else limits
    minimum, maximum = np.fmin.reduce(values, None, initial=np.inf), np.fmax.reduce(values, None, initial=-np.inf)
    with np.errstate(over="ignore"):
        sentinels = sentinels.astype(block.dtype)
    in_range_mask = ((sentinels >= minimum) & (sentinels <= maximum)).any(axis=1)
    return sentinels, in_range_mask, bool(minimum == -np.inf or maximum == np.inf)


def _build_given_sentinels(columns: Sequence[Hashable], missing: Any) -> np.ndarray:
    if isinstance(missing, Mapping):
        validate_column_names(missing, columns, "missing")
        sentinels_by_column = {name: _validate_sentinels(values) for name, values in missing.items()}
    else:
        sentinels_by_column = dict.fromkeys(columns, _validate_sentinels(missing))
    sentinels = np.full((max(map(len, sentinels_by_column.values()), default=0), len(columns)), np.nan)
    for column_index, name in enumerate(columns):
        column_sentinels = sentinels_by_column.get(name, ())
        sentinels[: len(column_sentinels), column_index] = column_sentinels
    return sentinels


def _validate_sentinels(values: Any) -> np.ndarray:
    if isinstance(values, bool | np.bool_):
        raise InputError(
            f"missing takes codes, not {values}. Leave it out for the conventional ones, or pass [] for none."
        )
    try:
        return add_float32_roundings(np.asarray(values, dtype=float).ravel())
    except TypeError, ValueError:
        raise InputError(
            f"missing takes numbers, not {values!r}. For text that marks a missing value, use the reading option "
            "na_values."
        ) from None
