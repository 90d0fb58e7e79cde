"""What a sheet's markup declares beyond the values of its cells."""

from dataclasses import dataclass, field

from ....errors import InputError
from ..limits import MAX_SHEET_CELL_COUNT, validate_column_count, validate_density

type CellPosition = tuple[int, int]  # row index, column index


@dataclass
class SheetAnnotations:
    replacements: dict[CellPosition, object] = field(default_factory=dict)  # values that calamine would alter
    percent_cells: list[CellPosition] = field(default_factory=list)
    uncalculated_cells: list[CellPosition] = field(default_factory=list)
    merged_ranges: list[tuple[CellPosition, CellPosition]] = field(default_factory=list)


def format_cell_reference(row_index: int, column_index: int) -> str:
    """Return a reference such as AB12."""
    letters = ""
    column_number = column_index + 1
    while column_number:
        column_number, letter_index = divmod(column_number - 1, 26)
        letters = chr(ord("A") + letter_index) + letters
    return f"{letters}{row_index + 1}"


def validate_sheet_extent(row_count: int, column_count: int, value_count: int) -> None:
    """Check the extent before calamine allocates it as one dense array; a failed allocation aborts the process."""
    validate_column_count(column_count)
    last_reference = format_cell_reference(row_count - 1, column_count - 1)
    validate_density(row_count, column_count, value_count, f"Delete the stray cells, which reach to {last_reference}.")
    if max(row_count * column_count, value_count) > MAX_SHEET_CELL_COUNT:
        raise InputError(f"The sheet has more than {MAX_SHEET_CELL_COUNT:,} cells. Save it as CSV or Parquet.")
