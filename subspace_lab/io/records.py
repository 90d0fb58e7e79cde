"""The intermediate form between a reader and a `Table`."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
lazy import pyarrow as pa

FOOTER_REASON = "as totals or footnotes (the reading option footer=false keeps them)"


@dataclass
class Records:
    """Named columns, which may still be text, and the metadata that reading has collected so far."""

    frame: pd.DataFrame
    lines: np.ndarray | None = None  # each row's line number in its file, for messages
    decimal: str | None = None  # the decimal mark that the format implies where the numbers are ambiguous
    units: dict[Hashable, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    ends_without_newline: bool = False  # the last row ends the file with no line terminator, so it may be truncated
    includes_last_line: bool = False  # the last row is the last line of a delimited file, with no footer below it
    evident_mark: str | None = None  # the decimal mark of the columns that the reader has already converted

    def describe_row(self, row_index: int) -> str:
        return f"row {self.frame.index[row_index]}" if self.lines is None else f"line {self.lines[row_index]}"


def create_text_frame(names: list[str], columns: list[pa.Array]) -> pd.DataFrame:
    """Wrap Arrow columns without copying them. `names` may have duplicates."""
    frame = pd.DataFrame(dict(enumerate(map(pd.arrays.ArrowExtensionArray, columns))), copy=False)
    frame.columns = pd.Index(names)
    return frame
