"""The first pass over a table: a seeded sample, each column's range, and the columns to exclude."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from ..data.missing_values import find_sentinels, format_infinity_notes, mask_missing_values
from ..data.scaling import compute_column_ranges
from ..data.table import Table
from ..errors import InputError
from ..execution.executor import Executor
from ..execution.local_threads import map_in_threads, take_matrix_rows
from .blocks import split_into_blocks
from .constants import Constants
from .rows import Sample, find_nonempty_rows

SAMPLE_ROWS = 20_000  # the minimum sample size, for missing-value sentinels, scales and plots
GROUPED_SAMPLE_ROWS = 200_000
_MAX_DRAWN_ROWS = 5_000_000


@dataclass(frozen=True)
class TableProfile:
    """What the first pass found."""

    table: Table  # without constant and empty columns
    sample: Sample
    sentinels: np.ndarray  # the missing-value sentinels; see `data.missing_values`
    limits: np.ndarray  # each attribute's minimum and maximum
    constants: Constants
    digest: str  # of every value, if requested


class _TableScan(NamedTuple):
    sample: Sample
    limits: np.ndarray
    infinity_counts: np.ndarray
    digest: str


def profile_table(
    table: Table,
    executor: Executor,
    *,
    rows: int = 0,
    missing: Any = None,
    seed: int = 0,
    digest: bool = False,
) -> TableProfile:
    """Read the table and draw at least `rows` rows. The sample does not depend on the chunks."""
    row_count = len(table.values)
    if row_count < 2:
        noun = "row" if row_count == 1 else "rows"
        raise InputError(f"The data has {row_count} {noun}; finding outliers takes at least two.")
    sample_size = max(rows, SAMPLE_ROWS if table.groups is None else GROUPED_SAMPLE_ROWS)
    scan = _scan_table(table, executor, seed, sample_size, digest)
    sentinels, notes = find_sentinels(scan.sample.values, table.columns, missing, scan.limits, table.categories)
    known_limits = None if scan.infinity_counts.any() else scan.limits
    sample = replace(scan.sample, values=mask_missing_values(scan.sample.values, sentinels, known_limits))
    if sample_size < row_count and (nonempty_count := int(find_nonempty_rows(sample.values).sum())) < rows / 2:
        # Most rows are empty, as on a masked grid: enlarge the sample in proportion.
        sample_size = min(rows * sample_size // max(nonempty_count, 10), max(_MAX_DRAWN_ROWS, sample_size))
        sample = _scan_table(table, executor, seed, sample_size, False, sentinels).sample
        sample = replace(sample, values=mask_missing_values(sample.values, sentinels))
    limits = mask_missing_values(scan.limits, sentinels)
    if limits is not scan.limits:
        limits = compute_column_ranges(np.vstack([limits, compute_column_ranges(sample.values)]))
    notes += format_infinity_notes(scan.infinity_counts, table.columns)
    is_number = np.array([name not in table.categories for name in table.columns])
    constants = Constants(table.columns, limits[0], sentinels).select_columns((limits[1] == limits[0]) & is_number)
    table = replace(table, notes=(*table.notes, *notes))
    return _drop_constant_columns(TableProfile(table, sample, sentinels, limits, constants, scan.digest))


def _drop_constant_columns(profile: TableProfile) -> TableProfile:
    table, (minima, maxima) = profile.table, profile.limits
    varying_mask = maxima > minima
    if not varying_mask.any():
        raise InputError("Every numeric column is constant or empty; outliers need a column that varies.")
    if varying_mask.all():
        return profile
    reasons = np.where(np.isnan(minima), "no values", "constant").tolist()
    reduced_table = replace(
        table,
        values=table.values[:, varying_mask],
        columns=tuple(compress(table.columns, varying_mask)),
        ignored=table.ignored | dict(compress(zip(table.columns, reasons, strict=True), ~varying_mask)),
    )
    return replace(
        profile,
        table=reduced_table,
        sample=replace(profile.sample, values=profile.sample.values[:, varying_mask]),
        sentinels=profile.sentinels[:, varying_mask],
        limits=profile.limits[:, varying_mask],
    )


def _scan_table(
    table: Table, executor: Executor, seed: int, sample_size: int, digest: bool, sentinels: np.ndarray | None = None
) -> _TableScan:
    """Read every block once. With `sentinels`, empty rows are excluded from the sample."""
    row_count = len(table.values)
    drawn_positions = np.random.default_rng(seed).choice(row_count, min(sample_size, row_count), replace=False)
    draw_order = np.argsort(drawn_positions)
    positions, blocks = drawn_positions[draw_order], split_into_blocks(table)
    # The sample of a table in memory is copied once, instead of from each block and again to join them.
    in_memory_values = table.values if isinstance(table.values, np.ndarray) else None
    returns_values = in_memory_values is None
    tasks = [
        (block.values, block.groups, block.select_offsets(positions), digest, sentinels, returns_values)
        for block in blocks
    ]
    block_scans: Iterable[tuple[Any, ...]]
    if returns_values:
        block_scans = executor.stream("reading", _scan_block, tasks, [block.size for block in blocks])
    else:
        block_scans = map_in_threads(lambda task: _scan_block(*task), tasks)
    keep_masks, values, group_ids, block_limits, infinity_counts, block_digests = zip(*block_scans, strict=True)
    keep_mask = np.concatenate(keep_masks)
    positions = positions[keep_mask]
    sample_values = (
        np.concatenate(values) if in_memory_values is None else take_matrix_rows(in_memory_values, positions)
    )
    return _TableScan(
        Sample(positions, sample_values, np.concatenate(group_ids), draw_order[keep_mask]),
        compute_column_ranges(np.vstack(block_limits)),
        np.sum(infinity_counts, axis=0),
        hashlib.sha256(b"".join(block_digests)).hexdigest(),
    )


def _scan_block(
    values: np.ndarray,
    group_ids: np.ndarray | None,
    offsets: np.ndarray,
    digest: bool,
    sentinels: np.ndarray | None,
    returns_values: bool,
) -> tuple[Any, ...]:
    group_ids = np.zeros(len(values), np.int64) if group_ids is None else np.asarray(group_ids, np.int64)
    limits, infinity_counts = compute_column_ranges(values), np.zeros(values.shape[1], np.int64)
    if np.isinf(limits).any():
        infinite_mask = np.isinf(values)
        limits = compute_column_ranges(np.where(infinite_mask, np.nan, values))
        infinity_counts = infinite_mask.sum(axis=0)
    checksum = hashlib.sha256()
    if digest:
        checksum.update(np.ascontiguousarray(values).data)
        checksum.update(np.ascontiguousarray(group_ids).data)
    keep_mask = np.ones(len(offsets), bool)
    if sentinels is not None:
        keep_mask = find_nonempty_rows(mask_missing_values(values[offsets], sentinels))
    offsets = offsets[keep_mask]
    sampled_values = values[offsets] if returns_values else None
    return keep_mask, sampled_values, group_ids[offsets], limits, infinity_counts, checksum.digest()
