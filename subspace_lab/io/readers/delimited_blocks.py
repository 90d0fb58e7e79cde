"""Parses a long delimited file in blocks of lines, with the format that its first lines show.

Arrow converts the plain numbers of a block directly. A block with any irregular line is parsed as text instead.
"""

import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..column_roles import ColumnRoles
from ..inference.headers import find_header
from ..inference.numbers import NUMBER_PATTERN, match_pattern
from ..inference.plain_columns import (
    PlainColumns,
    convert_plain_cells,
    list_null_spellings,
    may_have_rounded_integers,
    select_plain_columns,
)
from ..inference.row_kinds import COMMENT_MARKER
from ..inference.table_body import RowFilter, TableHeading, extract_heading, extract_rows, name_column
from ..read_options import ReadOptions
from ..records import Records
from ..stacking import stack_columns
from .decoding import decode_file_start, decode_text
from .delimited import (
    Dialect,
    convert_spaces_to_tabs,
    count_line_terminators,
    detect_dialect,
    parse_dialect_grid,
)
from .json_lines import JSON_START
from .limits import MAX_LINE_LENGTH, validate_line_length

_SAMPLE_LINE_COUNT = 2000  # more than the inference of the separator, the header or the footer looks at
_MAX_PREAMBLE_LINE_COUNT = 100_000
_MAX_QUOTED_LINE_COUNT = 10_000  # past this, an unpaired quote is taken as text, such as 5" for inches
_ARROW_BLOCK_BYTES = 5 * 2**20  # holds a whole block of a file that is read into memory
_MAX_THREAD_COUNT = 8
_MAX_PREFETCHED_BYTES = 2**25
_NUMBER_START = re.compile(r"[-0-9]")
_PREAMBLE_LINE = re.compile(rf"(\xef\xbb\xbf)?\s*($|{COMMENT_MARKER})".encode())


class BlockRange(NamedTuple):
    """The position of a block of whole lines in its file."""

    start: int
    stop: int
    first_line: int
    is_last: bool


@dataclass
class Block:
    """The rows of one block. A column is an array of floats or, if it needs inference, of text."""

    byte_range: BlockRange
    columns: list[pa.ChunkedArray]
    line_numbers: np.ndarray
    line_count: int
    left_out: dict[str, np.ndarray] = field(default_factory=dict)  # line numbers, by reason
    encoding_notes: list[str] = field(default_factory=list)
    ends_without_newline: bool = False


@dataclass(frozen=True)
class DelimitedFile:
    """A file and its format, which suffice to parse any of its blocks."""

    path: Path
    options: ReadOptions
    dialect: Dialect
    heading: TableHeading
    plain: PlainColumns
    sample_bytes: int

    def iterate_blocks(self, block_bytes: int) -> Iterator[Block]:
        """Parse all blocks in order. Threads parse the next few while the caller handles one."""
        first_line, thread_count = 1, min(pa.cpu_count(), _MAX_THREAD_COUNT)
        max_pending_count = thread_count + min(_MAX_PREFETCHED_BYTES // block_bytes, 2 * _MAX_THREAD_COUNT)
        pending: deque[tuple[BlockRange, Future[Block | None]]] = deque()
        with ThreadPoolExecutor(thread_count) as pool:
            ranges = self._iterate_contents(block_bytes)
            while True:
                for byte_range, content in islice(ranges, max_pending_count - len(pending)):
                    pending.append((byte_range, pool.submit(self._parse_regular_block, content, byte_range)))
                if not pending:
                    return
                byte_range, future = pending.popleft()
                byte_range = byte_range._replace(first_line=first_line)
                if block := future.result():
                    block = replace(block, byte_range=byte_range, line_numbers=block.line_numbers + first_line)
                else:
                    block = self._parse_as_text(self._read_content(byte_range), byte_range)
                first_line += block.line_count
                yield block

    def read_block(self, byte_range: BlockRange) -> Block:
        content = self._read_content(byte_range)
        return self._parse_regular_block(content, byte_range) or self._parse_as_text(content, byte_range)

    def find_irregular_indices(self, block: Block) -> list[int]:
        """Return the columns that are plain numbers in the sample, but not in `block`."""
        return [index for index in sorted(self.plain.indices) if block.columns[index].type != pa.float64()]

    def create_records(self, columns: dict[int, pa.ChunkedArray], line_numbers: np.ndarray) -> Records:
        """Wrap `columns`, whose keys are their indices in the file."""
        float_chunks = {
            index: [chunk.to_numpy(zero_copy_only=False) for chunk in column.chunks]
            for index, column in columns.items()
            if column.type == pa.float64()
        }
        values = stack_columns(list(float_chunks.values()), np.float64) if float_chunks else np.empty((0, 0))
        if len(float_chunks) == len(columns):
            frame = pd.DataFrame(values, copy=False)  # one pandas block, which becomes the table without a copy
        else:
            float_columns = dict(zip(float_chunks, values.T, strict=True))
            arrays = {
                index: float_columns[index] if index in float_columns else pd.arrays.ArrowExtensionArray(column)
                for index, column in columns.items()
            }
            frame = pd.DataFrame(arrays, copy=False)
        frame.columns = pd.Index([name_column(self.heading, index) for index in columns])
        return Records(
            frame,
            line_numbers,
            self.dialect.implied_mark,
            dict(self.heading.units),
            evident_mark=self.plain.decimal_mark if self.plain.is_mark_evident else None,
        )

    def _iterate_contents(self, block_bytes: int) -> Iterator[tuple[BlockRange, bytes]]:
        """The first and the last block are short, since they are parsed as text to find a header and a footer."""
        file_size = self.path.stat().st_size
        tail_start, stop, is_last = file_size - self.sample_bytes // 2, self.sample_bytes, False
        with self.path.open("rb") as file:
            while not is_last:
                start, content = file.tell(), _read_whole_records(file, stop)
                is_last = file.tell() >= file_size or not content
                yield BlockRange(start, file.tell(), 0, is_last), content
                stop = min(file.tell() + block_bytes, tail_start) if file.tell() < tail_start else file_size

    def _read_content(self, byte_range: BlockRange) -> bytes:
        with self.path.open("rb") as file:
            file.seek(byte_range.start)
            return file.read(byte_range.stop - byte_range.start)

    def _parse_regular_block(self, content: bytes, byte_range: BlockRange) -> Block | None:
        """Return None unless each line is one record, with plain numbers where the sample has them."""
        if byte_range.start == 0 or byte_range.is_last:
            return None
        encoding_notes: list[str] = []
        if self.options.encoding or not content.isascii():
            text, encoding_notes = decode_text(content, self.options.encoding)
            content = text.encode()
        separator, names = self.dialect.separator, self.heading.names
        if separator == " ":
            content, separator = convert_spaces_to_tabs(content.decode()).encode(), "\t"
        if len(names) != self.dialect.column_count or not self._fails_on_repeated_names():
            return None
        if (table := self._convert_with_arrow(content, separator)) is None:
            return None
        if b'"' in content and table.num_rows != content.count(b"\n"):  # a quoted field spans lines
            return None
        if _may_have_blank_or_comment_rows(table) or any(map(_may_be_rounded, table.columns)):
            return None
        line_numbers = np.arange(table.num_rows) + byte_range.first_line
        return Block(byte_range, table.columns, line_numbers, table.num_rows, encoding_notes=encoding_notes)

    def _convert_with_arrow(self, content: bytes, separator: str) -> pa.Table | None:
        column_types = {
            str(index): pa.float64() if index in self.plain.indices else pa.large_string()
            for index in range(len(self.heading.names))
        }
        read_options = pyarrow.csv.ReadOptions(
            column_names=list(column_types),
            use_threads=False,
            block_size=max(_ARROW_BLOCK_BYTES, self.sample_bytes // 2),
        )
        parse_options = pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False)
        null_spellings = list_null_spellings(self.options)
        # Arrow looks up every cell among the spellings. Those that start like a number add an eighth to its time.
        usual_spellings = [
            word for word in null_spellings if word in self.options.na_values or not _NUMBER_START.match(word)
        ]
        for null_values in (usual_spellings, null_spellings):
            convert_options = pyarrow.csv.ConvertOptions(
                column_types=column_types,
                null_values=null_values,
                decimal_point=self.plain.decimal_mark,
                check_utf8=False,
            )
            with suppress(pa.ArrowInvalid):
                return pyarrow.csv.read_csv(pa.BufferReader(content), read_options, parse_options, convert_options)
        return None

    def _fails_on_repeated_names(self) -> bool:
        """Whether Arrow would refuse a repeat of the column names, which has to be left out."""
        if self.heading.repeated_row is None:
            return True
        null_spellings = list_null_spellings(self.options)
        plain_names = (self.heading.names[index] for index in self.plain.indices)
        return any(not NUMBER_PATTERN.match(name) and name not in null_spellings for name in plain_names)

    def _parse_as_text(self, content: bytes, byte_range: BlockRange) -> Block:
        text, encoding_notes = decode_text(content, self.options.encoding)
        validate_line_length(text)
        lacks_terminator = not text.endswith(("\n", "\r", "\x1a"))
        if byte_range.is_last:
            text = text.rstrip("\r\n\x1a") + "\n"
        grid = parse_dialect_grid(text, self.dialect, byte_range.first_line)
        row_filter = RowFilter(grid)
        options = replace(self.options, footer=self.options.footer and byte_range.is_last)
        text_columns = extract_rows(grid, self.heading, row_filter, options)
        columns = [pa.chunked_array([cells]) for cells in text_columns]
        for index in self.plain.indices:
            values = convert_plain_cells(text_columns[index], self.plain.decimal_mark, self.options)
            if values is not None and not may_have_rounded_integers(values):
                columns[index] = pa.chunked_array([values])
        return Block(
            byte_range,
            columns,
            grid.line_numbers[row_filter.keep_mask],
            count_line_terminators(text),
            row_filter.left_out,
            encoding_notes,
            ends_without_newline=lacks_terminator and bool(row_filter.keep_mask[-1]),
        )


def open_delimited_file(path: Path, roles: ColumnRoles, options: ReadOptions) -> DelimitedFile | None:
    """Infer the format from the first lines. Returns None for a short file, or one that cannot be split at LF bytes."""
    if not path.is_file():  # a pipe can be read only once
        return None
    with path.open("rb") as file:
        lines = iter(lambda: file.readline(MAX_LINE_LENGTH), b"")
        for line_number, line in enumerate(islice(lines, _MAX_PREAMBLE_LINE_COUNT), 1):
            if line_number >= (options.header or 0) and not _PREAMBLE_LINE.match(line):
                break
        for line in islice(lines, _SAMPLE_LINE_COUNT):
            if not line.endswith(b"\n"):
                return None
        sample_bytes = file.tell()
        if 2 * sample_bytes >= path.stat().st_size:
            return None
        file.seek(0)
        content = _read_whole_records(file, sample_bytes)
    if b"\0" in content:  # UTF-16 or UTF-32
        return None
    text, _ = decode_file_start(content, path, options.encoding)
    if JSON_START.match(text):
        return None
    dialect = detect_dialect(text, options)
    grid = parse_dialect_grid(text, dialect)
    if options.header and options.header > grid.line_numbers[-1]:
        return None
    heading = extract_heading(grid, find_header(grid, options))
    sample = extract_rows(grid, heading, RowFilter(grid), replace(options, footer=False))
    plain = PlainColumns(frozenset(), ".", False)
    with suppress(ValueError):  # an unknown name in `roles` is reported later, with the final names
        plain = select_plain_columns(heading.names, sample, dialect.implied_mark, roles, options)
    return DelimitedFile(path, options, dialect, heading, plain, len(content))


def _read_whole_records(file: BinaryIO, min_stop: int) -> bytes:
    """Read up to the first line end at or after `min_stop` that lies outside quotes."""
    start = file.tell()
    file.seek(min_stop - 1)
    byte_count = min_stop - 1 + len(file.readline()) - start
    file.seek(start)
    parts = [file.read(byte_count)]
    quote_count = parts[0].count(b'"') if b'"' in parts[0] else 0
    while quote_count % 2 and len(parts) <= _MAX_QUOTED_LINE_COUNT and (line := file.readline()):
        parts.append(line)
        quote_count += line.count(b'"')
    return b"".join(parts)


def _may_have_blank_or_comment_rows(table: pa.Table) -> bool:
    if table[0].type != pa.float64() and pc.any(pc.starts_with(table[0], "#")).as_py():
        return True
    for column in sorted(table.columns, key=lambda column: column.type != pa.float64()):
        if column.type == pa.float64() and column.null_count == 0:
            return False
    blank_mask = np.ones(table.num_rows, bool)
    for column in table.columns:
        blank_mask &= column.is_null().to_numpy() if column.type == pa.float64() else _find_blank_cells(column)
        if not blank_mask.any():
            return False
    return True


def _find_blank_cells(column: pa.ChunkedArray) -> np.ndarray:
    return pc.equal(pc.utf8_trim_whitespace(column), "").to_numpy()


def _may_be_rounded(column: pa.ChunkedArray) -> bool:
    chunks = column.chunks if column.type == pa.float64() else []
    return any(may_have_rounded_integers(chunk.to_numpy(zero_copy_only=False)) for chunk in chunks)


def list_used_indices(names: list[str], block: Block) -> set[int]:
    """Return the columns that have a name, or a value in `block`."""
    return {index for index, name in enumerate(names) if name or match_pattern(block.columns[index], r"\S").any()}
