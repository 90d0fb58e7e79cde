"""Size limits for text files and workbooks, checked before memory is allocated for the cells."""

from ...errors import InputError

MAX_COLUMN_COUNT = 100_000
MAX_LINE_LENGTH = 2**24  # characters
MAX_UNPACKED_BYTES = 2**32
MAX_COMPRESSION_RATIO = 200
MAX_BYTES_AT_ANY_RATIO = 2**28
MAX_CELLS_PER_VALUE = 100
MAX_CELLS_AT_ANY_DENSITY = 10_000_000
MAX_SHEET_CELL_COUNT = 100_000_000


def validate_column_count(column_count: int) -> None:
    if column_count > MAX_COLUMN_COUNT:
        raise InputError(
            f"It has {column_count:,} columns; the limit is {MAX_COLUMN_COUNT:,}. Write one observation per line."
        )


def validate_line_length(text: str) -> None:
    line_start = 0
    while len(text) - line_start > MAX_LINE_LENGTH:
        window_end = line_start + MAX_LINE_LENGTH + 1
        last_terminator = max(text.rfind(terminator, line_start, window_end) for terminator in "\r\n")
        if last_terminator < 0:
            raise InputError(
                f"A line is longer than the limit of {MAX_LINE_LENGTH:,} characters. Write one observation per line."
            )
        line_start = last_terminator + 1


def validate_unpacked_size(unpacked_bytes: int, packed_bytes: int) -> None:
    byte_limit = min(max(MAX_BYTES_AT_ANY_RATIO, MAX_COMPRESSION_RATIO * packed_bytes), MAX_UNPACKED_BYTES)
    if unpacked_bytes > byte_limit:
        raise InputError(
            f"It unpacks to more than {byte_limit // 2**20:,} MiB, the limit for its compressed size. "
            "Save the table as uncompressed CSV or as Parquet."
        )


def validate_density(row_count: int, column_count: int, value_count: int, remedy: str) -> None:
    """Refuse a large grid that is almost empty, since empty cells take memory too."""
    if row_count * column_count > max(MAX_CELLS_AT_ANY_DENSITY, MAX_CELLS_PER_VALUE * value_count):
        raise InputError(
            f"It spans {row_count:,} rows and {column_count:,} columns, but fewer than 1 in {MAX_CELLS_PER_VALUE} "
            f"of these cells holds a value. {remedy}"
        )
