"""Joins the blocks of a long delimited file in memory, or leaves those of a large one on disk."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from ...data import blocks
from ...data.levels import count_levels, encode_levels, merge_level_counts
from ...data.table import Array, Table
from ...errors import InputError
from ..adapters.chunked_frames import HEAD_ROW_COUNT, ChunkedFrame, build_block_array, convert_chunked_frame
from ..adapters.frames import ColumnPlan, deduplicate_names, ends_in_totals
from ..column_roles import ColumnRoles
from ..inference.column_types import infer_column_types
from ..inference.footers import TOTAL_LABEL
from ..inference.numbers import match_pattern
from ..inference.table_body import format_left_out_notes
from ..records import FOOTER_REASON, Records
from .delimited_blocks import Block, BlockRange, DelimitedFile, list_used_indices

_EAGER_BLOCK_BYTES = 2**22  # small enough that the threads share the work evenly


@dataclass
class _BlockSummary:
    """What the blocks of a file add up to, apart from their values."""

    file: DelimitedFile
    left_out: dict[str, list[np.ndarray]] = field(default_factory=dict)
    encoding_notes: dict[str, None] = field(default_factory=dict)
    used_indices: set[int] = field(default_factory=set)
    ends_without_newline: bool = False

    def add_block(self, block: Block) -> None:
        for reason, line_numbers in block.left_out.items():
            self.left_out.setdefault(reason, []).append(line_numbers)
        self.encoding_notes |= dict.fromkeys(block.encoding_notes)
        self.used_indices |= list_used_indices(self.file.heading.names, block)
        self.ends_without_newline = block.ends_without_newline

    def create_records(self, parsed_blocks: list[Block]) -> Records:
        """Join `parsed_blocks`, which must have the same column types."""
        columns = {
            index: pa.chunked_array([chunk for block in parsed_blocks for chunk in block.columns[index].chunks])
            for index in sorted(self.used_indices)
        }
        records = self.file.create_records(columns, np.concatenate([block.line_numbers for block in parsed_blocks]))
        left_out = {reason: np.concatenate(line_numbers) for reason, line_numbers in self.left_out.items()}
        records.notes = [*self.encoding_notes, *format_left_out_notes(left_out, self.file.heading)]
        records.ends_without_newline = self.ends_without_newline
        return records


def read_blocks_into_memory(file: DelimitedFile) -> Records | None:
    """Return None if a late cell contradicts the sample, so that the types must be inferred from all the text."""
    summary, parsed_blocks = _BlockSummary(file), []
    for block in file.iterate_blocks(min(_EAGER_BLOCK_BYTES, blocks.BLOCK_BYTES)):
        if file.find_irregular_indices(block):
            return None
        summary.add_block(block)
        parsed_blocks.append(block)
    if not any(len(block.line_numbers) for block in parsed_blocks):
        return None
    if FOOTER_REASON in summary.left_out and any(map(_has_total_labels, parsed_blocks)):
        return None  # the last row may belong to a category of that name
    return summary.create_records(parsed_blocks)


def _has_total_labels(block: Block) -> bool:
    return any(match_pattern(column, TOTAL_LABEL).any() for column in block.columns if column.type != pa.float64())


def read_blocks_lazily(file: DelimitedFile, roles: ColumnRoles) -> Table:
    """Check and count all rows in one pass, and return a table whose values stay in the file."""
    return convert_chunked_frame(_DelimitedFrame(file), roles, file.options)


def list_block_readers(
    file: DelimitedFile, number_names: list[Hashable]
) -> tuple[list[Callable[[], pa.Table]], list[int]]:
    """Return each block's reader and row count. Plain numbers and `number_names` become floats; the rest is text."""
    return _DelimitedFrame(file).list_block_readers(number_names)


class _DelimitedFrame(ChunkedFrame):
    def __init__(self, file: DelimitedFile) -> None:
        self._file = file
        self._row_counts: dict[BlockRange, int] = {}
        self._level_counts: dict[int, Counter[str] | None] = {}
        summary, head_blocks = _BlockSummary(file), []
        conversion_notes: list[str] = []
        block_sums: list[list[float]] = []
        for block in file.iterate_blocks(blocks.BLOCK_BYTES):
            summary.add_block(block)
            if len(block.line_numbers) == 0:
                continue
            conversion_notes += _convert_irregular_columns(file, block)
            if sum(self._row_counts.values()) < HEAD_ROW_COUNT:
                head_blocks.append(block)
            self._row_counts[block.byte_range] = len(block.line_numbers)
            self._count_text_levels(block)
            with np.errstate(invalid="ignore"):  # infinities of both signs
                block_sums.append([np.nansum(block.columns[index].to_numpy()) for index in sorted(file.plain.indices)])
            last_block = block
        if not head_blocks:
            raise InputError("It has column names but no rows.")
        head = summary.create_records(head_blocks)
        head.notes += dict.fromkeys(conversion_notes)
        if file.options.footer and self._ends_in_totals(head_blocks[0], np.sum(block_sums, axis=0), last_block):
            head.notes.append(f"Left out {FOOTER_REASON}: line {last_block.line_numbers[-1]}.")
            head.ends_without_newline = False
            self._row_counts[last_block.byte_range] -= 1
        self.row_count = sum(self._row_counts.values())
        head_row_count = min(HEAD_ROW_COUNT, self.row_count)
        head.frame = head.frame.set_axis(deduplicate_names(head), axis=1)[:head_row_count]
        self.head = replace(head, lines=None if head.lines is None else head.lines[:head_row_count])
        self._indices: dict[Hashable, int] = dict(zip(head.frame.columns, sorted(summary.used_indices), strict=True))

    def count_levels(self, name: Hashable) -> Counter[str] | None:
        if self._indices[name] in self._level_counts:
            return self._level_counts[self._indices[name]]
        return merge_level_counts(count_levels(records.frame[name]) for records in self._iterate_records([name]))

    def read_columns(self, names: list[Hashable]) -> Records:
        if not names:
            return replace(self.head, frame=pd.DataFrame(index=pd.RangeIndex(self.row_count)), lines=None)
        parts = list(self._iterate_records(names))
        frame = pd.concat([records.frame for records in parts], ignore_index=True)
        line_numbers = np.concatenate([records.lines for records in parts if records.lines is not None])
        return replace(self.head, frame=frame, lines=line_numbers, notes=[])

    def build_values(self, plan: ColumnPlan) -> Array:
        indices = {name: self._indices[name] for name in plan.attributes}
        block_readers = [
            partial(_read_values, self._file, byte_range, row_count, indices, plan.categories, self.head.units)
            for byte_range, row_count in self._row_counts.items()
        ]
        return build_block_array(block_readers, list(self._row_counts.values()), len(indices), np.dtype(np.float64))

    def list_block_readers(self, number_names: list[Hashable]) -> tuple[list[Callable[[], pa.Table]], list[int]]:
        readers: list[Callable[[], pa.Table]] = [
            partial(_read_all_columns, self._file, byte_range, row_count, self._indices, number_names, self.head.units)
            for byte_range, row_count in self._row_counts.items()
            if row_count
        ]
        return readers, list(filter(None, self._row_counts.values()))

    def _iterate_records(self, names: list[Hashable]) -> Iterable[Records]:
        indices = {name: self._indices[name] for name in names}
        return (_read_records(self._file, *block_size, indices) for block_size in self._row_counts.items())

    def _count_text_levels(self, block: Block) -> None:
        for index, column in enumerate(block.columns):
            counts = self._level_counts.get(index, Counter())
            if index not in self._file.plain.indices and counts is not None:
                block_counts = count_levels(pd.Series(pd.arrays.ArrowExtensionArray(column)))
                self._level_counts[index] = merge_level_counts([counts, block_counts])

    def _ends_in_totals(self, first_block: Block, column_sums: np.ndarray, last_block: Block) -> bool:
        """One value stands for all the rows between the first block and the last row."""
        columns = []
        for index, column_sum in zip(sorted(self._file.plain.indices), column_sums, strict=True):
            first_values, last_value = first_block.columns[index].to_numpy(), last_block.columns[index].to_numpy()[-1]
            with np.errstate(invalid="ignore"):  # infinities
                middle_sum = column_sum - np.nansum(first_values) - last_value
            columns.append(pd.Series(np.append(first_values, [middle_sum, last_value])))
        return ends_in_totals(columns)


def _convert_irregular_columns(file: DelimitedFile, block: Block) -> list[str]:
    """Convert, in place, the columns of numbers that `block` holds as text. Returns notes."""
    notes = []
    for index in file.find_irregular_indices(block):
        records = file.create_records({index: block.columns[index]}, block.line_numbers)
        block.columns[index] = pa.chunked_array([_convert_to_floats(records, file, file.heading.units)[0]])
        notes += records.notes
    return notes


def _convert_to_floats(records: Records, file: DelimitedFile, expected_units: dict[Hashable, str]) -> list[np.ndarray]:
    """Convert columns that hold numbers in the first rows. A block must not differ from those in type or unit."""
    records.units = dict(expected_units)
    columns = infer_column_types(records, file.options, set(records.frame.columns), insist=True)
    for name, column in columns.items():
        if column.dtype.kind not in "biuf" or records.units.get(name) != expected_units.get(name):
            raise InputError(
                f"Column {name!r} holds numbers in its first rows, but text or another unit after "
                f"{records.describe_row(0)}. Correct it, or choose other columns.",
                unreadable_column=name,
            )
    return [column.to_numpy(float, na_value=np.nan) for column in columns.values()]


def _read_records(file: DelimitedFile, byte_range: BlockRange, row_count: int, indices: dict[Hashable, int]) -> Records:
    block = file.read_block(byte_range)
    if len(block.line_numbers) - row_count not in (0, byte_range.is_last):  # the last row may hold totals
        raise InputError(f"{file.path.name} has changed since it was opened; run the detection again.")
    _convert_irregular_columns(file, block)
    columns = {index: block.columns[index][:row_count] for index in indices.values()}
    records = file.create_records(columns, block.line_numbers[:row_count])
    records.frame.columns = pd.Index(list(indices), dtype=object)
    return records


def _read_all_columns(
    file: DelimitedFile,
    byte_range: BlockRange,
    row_count: int,
    indices: dict[Hashable, int],
    number_names: list[Hashable],
    units: dict[Hashable, str],
) -> pa.Table:
    records = _read_records(file, byte_range, row_count, indices)
    numbers = _convert_to_floats(replace(records, frame=records.frame[number_names]), file, units)
    columns = dict(records.frame.items()) | dict(zip(number_names, numbers, strict=True))
    return pa.table({str(name): pa.array(column, from_pandas=True) for name, column in columns.items()})


def _read_values(
    file: DelimitedFile,
    byte_range: BlockRange,
    row_count: int,
    indices: dict[Hashable, int],
    categories: dict[Hashable, tuple[str, ...]],
    units: dict[Hashable, str],
) -> np.ndarray:
    records = _read_records(file, byte_range, row_count, indices)
    numeric_records = replace(records, frame=records.frame.drop(columns=list(categories)))
    numeric_columns = iter(_convert_to_floats(numeric_records, file, units))
    columns = [
        encode_levels(records.frame[name], categories[name]) if name in categories else next(numeric_columns)
        for name in indices
    ]
    return np.stack(columns, dtype=np.float64).T
