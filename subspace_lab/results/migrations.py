"""Upgrading the content of older saved results, one format version at a time. Files are never modified."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..data.time_axis import infer_time_name
from .json_codec import encode_value
from .stored_format import FORMAT_VERSION, StoredResult


def migrate_to_current_format(stored: StoredResult, format_version: int) -> StoredResult:
    for version in range(format_version, FORMAT_VERSION):
        stored = _MIGRATIONS[version](stored)
    return stored


def _migrate_format_1(stored: StoredResult) -> StoredResult:
    new_settings = {
        "scoring_version": 1,
        "categories": encode_value({}),
        "periods": encode_value({}),
        "rules": None,
        "reviews": None,
        "names_stored_subspaces": True,
        "pooled_group_index": len(stored.arrays["reference_sizes"]) - 1,
        "has_custom_threshold": _has_custom_threshold_in_format_1(stored),
        "time_name": encode_value(infer_time_name(stored.build_layout(None))),
    }
    return replace(stored, settings=stored.settings | new_settings)


def _has_custom_threshold_in_format_1(stored: StoredResult) -> bool:
    """Format 1 did not record `share=` or `with_threshold`, so compare with the two default rules of version 0.1."""
    sample_scores = np.asarray(stored.flatten_variable("score")[stored.arrays["sample_positions"]])
    sample_scores = sample_scores[np.isfinite(sample_scores)]
    if len(sample_scores) == 0:
        return False
    group_count = max(len(stored.arrays["reference_sizes"]) - 1, 1)
    upper_quartile, upper_decile = np.quantile(sample_scores, [0.75, 0.9])
    default_thresholds = (
        4.3 + 150 * (group_count + 1) / len(sample_scores),
        upper_decile + (upper_decile - upper_quartile) * math.log(100) / math.log(2.5),
    )
    return not any(math.isclose(stored.settings["threshold"], threshold) for threshold in default_thresholds)


_MIGRATIONS: dict[int, Callable[[StoredResult], StoredResult]] = {1: _migrate_format_1}
