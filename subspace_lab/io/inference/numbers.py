"""Parses numbers in locale and display formats, such as 1.234,5 and (12) and 63 % and $5."""

import re
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError
from ...formatting import format_name_list
from ..read_options import ReadOptions
from ..records import Records

_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#nv", "#wert!")
_PRINTF_NANS = ("-nan", "+nan", "nan(ind)", "-nan(ind)", "1.#qnan", "-1.#qnan", "1.#ind", "-1.#ind")
# Compared in lower case.
MISSING_VALUE_WORDS = frozenset({
    "", "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "none", "missing", "nodata", "no data", "\\n",
    "?", ".", "..", "...", "-", "--", "---", "----", "-.-", "--.-", "\N{EN DASH}", "\N{EM DASH}",
    *_SPREADSHEET_ERRORS, *_PRINTF_NANS,
})  # fmt: skip
# Compared as written, since mm is a unit. Loggers fill a field with slashes, and Fortran with asterisks.
LOGGER_MISSING_WORDS = frozenset(
    {"MM", *("/" * length for length in range(3, 13)), *("*" * length for length in range(4, 13))}
)

_CURRENCY = "[$€£¥₹₩₽]"
# Valid for both Python's `re` and Arrow's RE2.
NUMBER_PATTERN = re.compile(
    rf"^(?P<before>[-+(]?) ?(?P<currency>{_CURRENCY}?) ?(?P<sign>[-+(]?)"
    r"(?P<digits>(?:[0-9]+(?:[ '][0-9]{3})*(?:[.,][0-9]+)*\.?|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?|(?i:inf(?:inity)?))"
    rf"(?P<after>[-)]?) ?(?P<unit>(?:[%‰°]|{_CURRENCY}|[A-Za-zμ°][A-Za-zμ/°]{{0,7}}[23]?)?)(?P<close>\)?)$"
)
_ASCII_REPLACEMENTS = {"[\N{MINUS SIGN}\N{EN DASH}]": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'", "∞": "inf"}
_GROUPING_MARK = {".": ",", ",": "."}  # by decimal mark
_DIGITS_PATTERN = {
    mark: rf"(?i)^(([0-9]*|[1-9][0-9]{{0,2}}(\{group}[0-9]{{2}})*(\{group}[0-9]{{3}})+)(\{mark}[0-9]*)?(e.*)?|inf.*)$"
    for mark, group in _GROUPING_MARK.items()
}
_INTEGER_OR_GROUPED = r"^[-+]?([0-9]+|[1-9][0-9]{0,2}\.[0-9]{3})$"
EVIDENT_DECIMAL_COMMA = r"^-?[0-9]+,([0-9]{1,2}|[0-9]{4,})$"
PADDING_CHARACTERS = " \t\r\n\0\N{NO-BREAK SPACE}"
_SAMPLE_SIZE = 50  # cells that are tried before a whole column is
_MIN_GROUPED_CELLS = 10
_TEXT_NOTE = " is left out as text"
# Arrow's conversion of a Python scalar costs more than a kernel call on a short column.
_NULL_TEXT = pa.scalar(None, pa.large_string())
_ZERO_LENGTH = pa.scalar(0, pa.int64())
_FALSE = pa.scalar(False)


@dataclass
class _FormattedColumn:
    """A column's cells, split into sign, digits and unit. A cell such as 1.234 is valid under both decimal marks."""

    cells: pa.Array
    digits: pa.Array  # null in missing and invalid cells
    negative_mask: np.ndarray
    valid_masks: dict[str, np.ndarray]  # by decimal mark
    invalid_mask: np.ndarray  # cells that are neither numbers nor missing
    unit: str

    @property
    def evident_marks(self) -> set[str]:
        """The decimal marks that at least one cell requires."""
        return {
            mark for mark, other in _GROUPING_MARK.items() if (self.valid_masks[mark] & ~self.valid_masks[other]).any()
        }

    @property
    def ambiguous_mask(self) -> np.ndarray:
        return self.valid_masks["."] & self.valid_masks[","] & match_pattern(self.digits, "[.,]")

    def compute_values(self, decimal_mark: str) -> np.ndarray:
        decimal_comma_mask = self.valid_masks[","] & (~self.valid_masks["."] | (decimal_mark == ","))
        plain_digits = pc.if_else(
            decimal_comma_mask,
            pc.replace_substring(pc.replace_substring(self.digits, ".", ""), ",", "."),
            pc.replace_substring(self.digits, ",", ""),
        )
        magnitudes = plain_digits.cast(pa.float64()).to_numpy(zero_copy_only=False)
        return np.where(self.negative_mask, -magnitudes, magnitudes)


def parse_numbers(
    text_columns: dict[Hashable, pa.Array], records: Records, options: ReadOptions, attribute_names: set[Hashable]
) -> dict[Hashable, np.ndarray]:
    """Return the values of the text columns that hold numbers. A word among an attribute's numbers is an error."""
    plain_values: dict[Hashable, np.ndarray] = {}
    parsed_values: dict[Hashable, np.ndarray] = {}
    formatted_columns: dict[Hashable, _FormattedColumn] = {}
    evident_marks = {","} if records.evident_mark == "," else set()
    for name, cells in text_columns.items():
        if (values := parse_plain_numbers(cells, options)) is not None:
            plain_values[name] = values
        elif (values := _parse_decimal_commas(cells, options)) is not None:
            parsed_values[name] = values
            evident_marks.add(",")
        elif (column := _split_cells(cells, options)) is None:
            continue
        elif not column.invalid_mask.any():
            formatted_columns[name] = column
            evident_marks |= column.evident_marks
        elif name in attribute_names:
            _report_invalid_cells(name, column, records)

    if (options.decimal or records.decimal) != "." or "," in evident_marks:
        evident_marks.update(records.evident_mark or "")
        for name, values in plain_values.items():
            if may_group_thousands(text_columns[name], values) and (
                column := _split_cells(text_columns[name], options)
            ):
                formatted_columns[name] = column
            elif (np.floor(values) < values).any():
                evident_marks.add(".")
    for name, column in formatted_columns.items():
        decimal_mark = options.decimal or _infer_decimal_mark(column, evident_marks or set(records.decimal or ""))
        if decimal_mark is None and name in attribute_names:
            row_index = int(column.ambiguous_mask.argmax())
            raise InputError(
                f"In column {name!r}, {records.describe_row(row_index)}, the mark in "
                f"{column.cells[row_index].as_py()!r} may start decimals or group thousands. "
                "Name the decimal mark with the reading option decimal, as '.' or ','."
            )
        parsed_values[name] = column.compute_values(decimal_mark or ".")
        if column.unit:
            records.units[name] = column.unit
    names_with_errors = [
        name for name in formatted_columns if name in attribute_names and match_pattern(text_columns[name], "^#").any()
    ]
    if names_with_errors:
        records.notes.append(f"Spreadsheet errors count as missing in {format_name_list(names_with_errors)}.")
    return plain_values | parsed_values


def match_pattern(cells: pa.Array, pattern: str) -> np.ndarray:
    """Return a mask of the cells in which the regular expression `pattern` occurs. Null cells are False."""
    return _convert_to_mask(pc.match_substring_regex(cells, pattern))


def mask_missing_words(cells: pa.Array, options: ReadOptions) -> pa.Array:
    """Return the trimmed cells, with null wherever a word marks a missing value."""
    cells = pc.utf8_trim(cells, PADDING_CHARACTERS)
    lowercase_words, logger_words = _build_missing_word_sets(options.na_values)
    missing_mask = pc.or_(pc.is_in(pc.utf8_lower(cells), lowercase_words), pc.is_in(cells, logger_words))
    return pc.if_else(missing_mask, _NULL_TEXT, cells)


@lru_cache(maxsize=8)
def _build_missing_word_sets(na_values: tuple[str, ...]) -> tuple[pa.Array, pa.Array]:
    lowercase_words = [*MISSING_VALUE_WORDS, *(word.lower() for word in na_values)]
    return pa.array(lowercase_words, pa.large_string()), pa.array(LOGGER_MISSING_WORDS, pa.large_string())


def _convert_to_mask(flags: pa.Array) -> np.ndarray:
    return (flags.fill_null(_FALSE) if flags.null_count else flags).to_numpy(zero_copy_only=False)


def parse_plain_numbers(cells: pa.Array, options: ReadOptions) -> np.ndarray | None:
    """The fast path, for numbers as programs write them."""
    if not options.na_values and (values := _cast_to_float(_mask_empty_cells(cells))) is not None:
        return values
    if _cast_to_float(mask_missing_words(cells[:_SAMPLE_SIZE], options)) is None:
        return None
    if pc.any(pc.starts_with(cells, "#")).as_py():  # spreadsheet errors get a note on the slow path
        return None
    return _cast_to_float(mask_missing_words(cells, options))


def _mask_empty_cells(cells: pa.Array) -> pa.Array:
    empty_mask = pc.equal(pc.binary_length(cells), _ZERO_LENGTH)
    return pc.if_else(empty_mask, _NULL_TEXT, cells) if empty_mask.true_count else cells


def _parse_decimal_commas(cells: pa.Array, options: ReadOptions) -> np.ndarray | None:
    """The fast path for a column whose commas cannot be thousands separators."""
    if options.decimal == "." or options.na_values:
        return None
    if not match_pattern(cells[:_SAMPLE_SIZE], EVIDENT_DECIMAL_COMMA).any() or match_pattern(cells, r"\.").any():
        return None
    return parse_plain_numbers(pc.replace_substring(cells, ",", "."), options)


def _cast_to_float(cells: pa.Array) -> np.ndarray | None:
    with suppress(pa.ArrowInvalid):
        if len(cells) > _SAMPLE_SIZE:
            cells[:_SAMPLE_SIZE].cast(pa.float64())  # most text fails here, without a pass over the column
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return None


def may_group_thousands(cells: pa.Array, values: np.ndarray) -> bool:
    """Whether every point in the cells may be a thousands separator, as in 1.234 beside 987."""
    if ((np.abs(values) < 1) & (values != 0)).any():
        return False
    for checked_cells in (cells[:_SAMPLE_SIZE], cells):
        present_cells = mask_missing_words(checked_cells, ReadOptions()).drop_null()
        if not match_pattern(present_cells, _INTEGER_OR_GROUPED).all():
            return False
    return bool(match_pattern(present_cells, r"\.").any())


def _split_cells(cells: pa.Array, options: ReadOptions) -> _FormattedColumn | None:
    """Return None for a column that has text but no number."""
    cells = mask_missing_words(cells, options)
    normalized_cells = cells
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        normalized_cells = pc.utf8_normalize(cells, "NFKC")
        for pattern, replacement in _ASCII_REPLACEMENTS.items():
            normalized_cells = pc.replace_substring_regex(normalized_cells, pattern, replacement)
    if cells.null_count < len(cells) and not match_pattern(normalized_cells, NUMBER_PATTERN.pattern).any():
        return None
    groups = dict(
        zip(
            NUMBER_PATTERN.groupindex, pc.extract_regex(normalized_cells, NUMBER_PATTERN.pattern).flatten(), strict=True
        )
    )

    def join_groups(*group_names: str) -> pa.Array:
        return pc.binary_join_element_wise(*(groups[name] for name in group_names), pa.scalar("", cells.type))

    digits = pc.replace_substring_regex(groups["digits"], "[ ']", "")
    signs = join_groups("before", "sign", "after", "close")
    unit, same_unit_mask = _find_common_unit(join_groups("currency", "unit"))
    same_unit_mask = same_unit_mask | match_pattern(normalized_cells, "^0$")  # 0 needs no unit
    digit_masks = {mark: match_pattern(digits, pattern) for mark, pattern in _DIGITS_PATTERN.items()}
    valid_mask = (digit_masks["."] | digit_masks[","]) & same_unit_mask & match_pattern(signs, r"^([-+]?|\(\))$")
    return _FormattedColumn(
        cells=cells,
        digits=pc.if_else(valid_mask, digits, _NULL_TEXT),
        negative_mask=match_pattern(signs, "[-(]"),
        valid_masks={mark: digit_mask & valid_mask for mark, digit_mask in digit_masks.items()},
        invalid_mask=~valid_mask & _convert_to_mask(cells.is_valid()),
        unit=unit,
    )


def _find_common_unit(units: pa.Array) -> tuple[str, np.ndarray]:
    """Return the most frequent unit, and a mask of the cells on its scale."""
    unit_counts = pc.value_counts(units.drop_null()).to_pylist()
    common_unit = max(unit_counts, key=lambda entry: entry["counts"])["values"] if unit_counts else ""
    same_unit_mask = _convert_to_mask(pc.equal(units, common_unit))
    # 900 beside 1.2k, or 0.63 beside 63%, is on another scale. A bare 5 beside $7 is not.
    if re.fullmatch(f"{_CURRENCY}?", common_unit):
        accepts_currency = not common_unit and len(unit_counts) <= 2
        same_unit_mask = same_unit_mask | match_pattern(units, f"^{_CURRENCY}?$" if accepts_currency else "^$")
    return common_unit, same_unit_mask


def _report_invalid_cells(name: Hashable, column: _FormattedColumn, records: Records) -> None:
    """Raise if the column is mostly numeric, and add a note if a considerable part of it is."""
    invalid_count = int(column.invalid_mask.sum())
    number_count = len(column.digits) - column.digits.null_count
    if number_count == 0:
        return
    invalid_words = pc.unique(column.cells.filter(column.invalid_mask))
    first_word = invalid_words[0].as_py()
    location = f"{records.describe_row(int(column.invalid_mask.argmax()))} has {first_word[:40]!r}"
    cause, remedy = _diagnose_invalid_cell(first_word, column.unit)
    if number_count >= 9 * invalid_count or (number_count >= invalid_count and len(invalid_words) <= 3):
        other_cells = f" ({invalid_count - 1:,} more cells do not fit)" if invalid_count > 1 else ""
        raise InputError(
            f"Column {name!r} holds numbers, but {location}{cause}{other_cells}. {remedy}, or choose other columns.",
            unreadable_column=name,
        )
    if number_count >= len(invalid_words) or 4 * number_count >= invalid_count:
        records.notes.append(
            f"{name!r}{_TEXT_NOTE}, although {number_count:,} of its cells are numbers: {location}{cause}."
        )


def remove_text_notes(records: Records, names: Iterable[Hashable]) -> None:
    """Remove the notes that `names` are left out as text, once they have become categories."""
    prefixes = tuple(f"{name!r}{_TEXT_NOTE}" for name in names)
    records.notes[:] = [note for note in records.notes if not note.startswith(prefixes)]


def _diagnose_invalid_cell(cell: str, common_unit: str) -> tuple[str, str]:
    """Return the cause, as the end of a sentence, and the remedy."""
    if re.match(r"[<>≤≥]=? ?[-+]?[.,]?[0-9]", cell):
        return ", which is a limit and not a value", "Replace it with a number, such as the limit or half of it"
    if (match := NUMBER_PATTERN.match(cell)) and match["currency"] + match["unit"] != common_unit:
        description = f"are in {common_unit}" if common_unit else "have none"
        return f", so its units are mixed: most cells {description}", "Write every cell in one unit"
    return "", "Correct it, declare it as missing with the reading option na_values"


def _infer_decimal_mark(column: _FormattedColumn, other_columns_marks: set[str]) -> str | None:
    """Return the mark that the column's cells require, else that of the other columns, or None if ambiguous."""
    if not column.ambiguous_mask.any():
        return "."
    candidate_marks = column.evident_marks or other_columns_marks
    if not candidate_marks:  # programs write three decimals in every cell; thousands would rarely be so uniform
        return "." if match_pattern(column.digits.drop_null(), r"\.").all() else None
    if len(candidate_marks) > 1:
        return None
    (mark,) = candidate_marks
    # Many cells like 1,360 beside 955, and none like 1,36, suggest thousands despite the other columns.
    marked_count = match_pattern(column.digits, re.escape(mark)).sum()
    looks_grouped = marked_count >= _MIN_GROUPED_CELLS and match_pattern(column.digits, "^[0-9]{3}$").any()
    return None if looks_grouped and not column.evident_marks else mark
