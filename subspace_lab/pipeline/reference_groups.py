"""The rows that a row is compared with: those of its group, or all rows where the group is too small."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from ..calibration.config import CONFIG
from ..data.scaling import Scaling, compute_column_ranges, compute_quantiles, fit_scaling
from ..formatting import format_name_list
from .profile import TableProfile

MIN_GROUP_SIZE = 25
_MIN_ISOLATED_SIZE = 3  # fewer rows at a level of their own are outliers
_FENCE_WIDTH = 1.5  # in interquartile ranges
_MAX_OVERLAP = 0.003  # the fraction of all rows that may lie within an isolated group's fences


@dataclass(frozen=True)
class ReferenceGroup:
    """Reference rows and their scaling."""

    reference: np.ndarray  # indices into the sample
    scaling: Scaling
    is_pooled: bool = False  # drawn from all rows; exactly one reference group of a run is


class ReferenceAssignment(NamedTuple):
    """The reference groups of a run, and which of them each of the table's groups uses."""

    reference_groups: list[ReferenceGroup]
    reference_index_of_group: np.ndarray
    notes: tuple[str, ...]


def build_reference_groups(profile: TableProfile, scale: str | None, max_rows: int) -> ReferenceAssignment:
    """Build a reference of up to `max_rows` rows for each large or isolated group, and a pooled one for the rest."""
    sample, group_names = profile.sample, profile.table.group_names
    pooled_scaling = fit_scaling(scale, sample.values, profile.limits, profile.limits[1] - profile.limits[0])
    pooled_group = ReferenceGroup(sample.select_first(max_rows), pooled_scaling, is_pooled=True)
    if not group_names:
        return ReferenceAssignment([pooled_group], np.zeros(1, np.int64), ())

    usable_indices = sample.select_first(len(sample.values))
    sorted_indices = usable_indices[np.lexsort([sample.draw_order[usable_indices], sample.groups[usable_indices]])]
    group_sizes = np.bincount(sample.groups[usable_indices], minlength=len(group_names))
    members_by_group = np.split(sorted_indices, np.cumsum(group_sizes)[:-1])
    own_mask = (group_sizes >= MIN_GROUP_SIZE) | _find_isolated_groups(sample.values, members_by_group)
    own_groups = []
    for member_indices in compress(members_by_group, own_mask):
        member_values = sample.values[member_indices]
        scaling = fit_scaling(scale, member_values, compute_column_ranges(member_values), pooled_scaling.spread)
        own_groups.append(ReferenceGroup(np.sort(member_indices[:max_rows]), scaling))
    return ReferenceAssignment(
        [*own_groups, pooled_group],
        np.where(own_mask, np.cumsum(own_mask) - 1, len(own_groups)),
        _format_small_group_notes([group_names[group_id] for group_id in np.flatnonzero(~own_mask)]),
    )


def iterate_group_rows(reference_indices: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each distinct value of `reference_indices` (at least -1), with the indices of its rows."""
    sort_order = np.argsort(reference_indices, kind="stable")
    run_starts = np.flatnonzero(np.diff(reference_indices[sort_order], prepend=-2))
    return zip(reference_indices[sort_order[run_starts]].tolist(), np.split(sort_order, run_starts[1:]), strict=False)


def _find_isolated_groups(values: np.ndarray, members_by_group: list[np.ndarray]) -> np.ndarray:
    """Find the small groups that lie at a level of their own. Among all rows, each would be flagged as a whole."""
    group_sizes = np.array([len(member_indices) for member_indices in members_by_group])
    isolated_mask = np.zeros(len(group_sizes), bool)
    small_groups = np.flatnonzero((group_sizes >= _MIN_ISOLATED_SIZE) & (group_sizes < MIN_GROUP_SIZE))
    if not len(small_groups):
        return isolated_mask
    small_members = np.full((MIN_GROUP_SIZE, len(small_groups)), -1)
    for index, group_id in enumerate(small_groups.tolist()):
        small_members[: group_sizes[group_id], index] = members_by_group[group_id]
    for column in values.T:
        members, ascending = np.where(small_members >= 0, column[small_members], np.nan), np.sort(column)
        low, high = compute_quantiles(members, [0.25, 0.75])
        low, high = low - _FENCE_WIDTH * (high - low), high + _FENCE_WIDTH * (high - low)
        own_counts = np.count_nonzero((members >= low) & (members <= high), axis=0)
        other_counts = ascending.searchsorted(high, "right") - ascending.searchsorted(low) - own_counts
        is_alone = (own_counts >= _MIN_ISOLATED_SIZE) & (other_counts <= _MAX_OVERLAP * len(values))
        # Where many groups have a level of their own, as with a station's altitude, none stands out by it.
        if group_sizes[small_groups[is_alone]].sum() <= CONFIG.tail.max_clump_fraction * len(values):
            isolated_mask[small_groups[is_alone]] = True
    return isolated_mask


def _format_small_group_notes(group_names: list[str]) -> tuple[str, ...]:
    if not group_names:
        return ()
    return (
        f"Groups of fewer than {MIN_GROUP_SIZE} sampled rows are compared with all rows: "
        f"{format_name_list(group_names, 12, str)}.",
    )
