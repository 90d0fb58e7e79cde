"""The `reading=` options, which resolve what is ambiguous in a file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from ..errors import InputError

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_BOOLEAN_WORDS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def _parse_separator(value: Any) -> str:
    character = _SEPARATOR_NAMES.get(value, str(value))
    if len(character) != 1 or not character.isascii() or character in '\0\r\n"':
        raise ValueError
    return character


def _parse_decimal_mark(value: Any) -> str:
    return {".": ".", ",": ","}[value]


def _parse_line_number(value: Any) -> int:
    if not str(value).isdecimal():
        raise ValueError
    return int(value)


def _parse_boolean(value: Any) -> bool:
    return _BOOLEAN_WORDS[str(value).lower()]


def _parse_encoding(value: Any) -> str:
    "".encode(value)  # raises LookupError for an unknown codec
    return value


def _parse_word_list(value: Any) -> tuple[str, ...]:
    words = value if isinstance(value, list | tuple | set) else str(value).split(",")
    return tuple(str(word).strip() for word in words)


def _declare_option(help_text: str, convert: Callable[[Any], Any], default: Any = None) -> Any:
    return field(default=default, metadata={"help": help_text, "convert": convert})


@dataclass(frozen=True)
class ReadOptions:
    """Validated `reading=` options. None means that the value is inferred from the file."""

    sep: str | None = _declare_option("The field separator: one character, 'tab' or 'space'.", _parse_separator)
    decimal: str | None = _declare_option(
        "The decimal mark, '.' or ','; the other one groups thousands.", _parse_decimal_mark
    )
    header: int | None = _declare_option(
        "The line of the column names, counted from 1; 0 if there is none.", _parse_line_number
    )
    footer: bool = _declare_option("False keeps last lines that look like totals or footnotes.", _parse_boolean, True)
    pad: bool = _declare_option("True takes lines with too few fields to end in missing values.", _parse_boolean, False)
    na_values: tuple[str, ...] = _declare_option(
        "Words that mark a missing value, such as 'n.d.,broken'.", _parse_word_list, ()
    )
    dayfirst: bool | None = _declare_option("True if 01/02/2024 is in February, false if in January.", _parse_boolean)
    encoding: str | None = _declare_option("The text encoding, such as 'cp1251'.", _parse_encoding)
    sheet: str | None = _declare_option("A workbook's sheet: its name, or its number counted from 1.", str)
    group: str | None = _declare_option("The group within a NetCDF or Zarr file.", str)


READING: dict[str, str] = {option_field.name: option_field.metadata["help"] for option_field in fields(ReadOptions)}


def validate_read_options(options: Mapping[str, Any] | None) -> ReadOptions:
    """Validate and convert `options`. Each value may be a string, as typed on the command line."""
    if options is None:
        return ReadOptions()
    if not isinstance(options, Mapping) or not set(options) <= set(READING):
        raise InputError(f"reading takes a dictionary of {', '.join(READING)}, not {options!r}.")
    parsed_options = {}
    for option_field in fields(ReadOptions):
        if (value := options.get(option_field.name)) is not None:
            try:
                parsed_options[option_field.name] = option_field.metadata["convert"](value)
            except LookupError, TypeError, ValueError:
                raise InputError(
                    f"The reading option {option_field.name} cannot be {value!r}. {READING[option_field.name]}"
                ) from None
    return ReadOptions(**parsed_options)
