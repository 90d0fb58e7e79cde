"""Reviews as JSON for the notebook. They hold labels and notes, and of the rows' values only a checksum."""

import zlib
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

import subspace_lab as sl

type StoredReview = dict[str, Any]


def encode_reviews(result: sl.Result) -> list[StoredReview]:
    """Return one object for each review of `result`."""
    reviews = result.reviews
    positions = reviews["position"].to_numpy()
    notes = reviews["note"].fillna("")
    return [
        {"label": label, "position": position, "checksum": checksum, "verdict": verdict, "note": note}
        for (label, checksum), position, verdict, note in zip(
            _identify_rows(result, positions), positions.tolist(), reviews["verdict"], notes, strict=True
        )
    ]


def apply_reviews(result: sl.Result, stored_reviews: list[StoredReview]) -> tuple[sl.Result, list[StoredReview]]:
    """Return `result` with the reviews whose rows it has, and the other reviews."""
    positions_by_judgement: dict[tuple[str, str], list[int]] = {}
    unmatched_reviews = []
    for review in stored_reviews:
        position = _find_row(result, review)
        if position is None:
            unmatched_reviews.append(review)
        else:
            positions_by_judgement.setdefault((review["verdict"], review["note"]), []).append(position)
    for (verdict, note), positions in positions_by_judgement.items():
        result = result.mark_rows_at(positions, verdict, note)
    return result, unmatched_reviews


def _find_row(result: sl.Result, review: StoredReview) -> int | None:
    label, stored_position = review["label"], review["position"]
    with suppress(sl.InputError):
        # A row number names another row after an insertion, so the values must agree too.
        is_row_number = pd.api.types.is_integer_dtype(result.get_labels(np.arange(0)))
        if 0 <= stored_position < result.sizes["rows"]:
            row_label, checksum = _identify_rows(result, np.array([stored_position]))[0]
            if row_label == label and (checksum == review["checksum"] or not is_row_number):
                return stored_position
        position = result.get_position(label[0] if len(label) == 1 else tuple(label))
        if not is_row_number or _identify_rows(result, np.array([position]))[0][1] == review["checksum"]:
            return position
    return None


def _identify_rows(result: sl.Result, positions: np.ndarray) -> list[tuple[list[str], int]]:
    """Return the parts of each row's label as text, and a checksum of its values."""
    labels = result.get_labels(positions).to_frame(index=False).astype(object).to_numpy()
    # Level indices depend on the other rows, so they are left out.
    numeric_mask = [name not in result.categories for name in result.columns]
    values = result.read_values(positions)[:, numeric_mask].astype(np.float32)
    return [
        (list(map(str, label)), zlib.crc32(np.where(np.isnan(row), np.inf, row).tobytes()))
        for label, row in zip(labels, values, strict=True)
    ]
