"""The file in which a scoring task leaves its block's scores. This code runs on workers.

A part has the format of a checkpoint's file, so the parts of a run with `checkpoint=` are its checkpoint.
"""

import io
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..execution.checkpoint_codec import read_value, write_value
from ..io.writers.shared_directory import Files, SharedDirectory
from ..models.ensemble import RowScores


class ScorePart(NamedTuple):
    rows: slice
    directory: SharedDirectory
    file_name: str

    def read_content(self) -> tuple[RowScores, Any]:
        """Return the scores and the summary. Raises ValueError if the file is corrupt."""
        return read_value(io.BytesIO(self.directory.read_file(self.file_name)))


def encode_part(row_scores: RowScores, summary: Any) -> bytes:
    buffer = io.BytesIO()
    write_value((row_scores, summary), buffer)
    return buffer.getvalue()


def score_into_part[T](
    part: ScorePart, function: Callable[..., tuple[RowScores, T]], *arguments: Any
) -> tuple[T, Files]:
    """Run a scoring task. Return its summary, and its part if this worker cannot write it."""
    row_scores, summary = function(*arguments)
    return summary, part.directory.write_or_return({part.file_name: encode_part(row_scores, summary)})


def read_summary(part: ScorePart) -> Any:
    """Return the summary in a part that an earlier run wrote, or None if the part is corrupt."""
    try:
        return part.read_content()[1]
    except ValueError:
        return None


def read_row_scores(parts: Sequence[ScorePart], rows: slice) -> RowScores:
    """Read `rows` from the consecutive `parts` that overlap them."""
    scores, best_subspaces = [], []
    for part in parts:
        try:
            row_scores = part.read_content()[0]
        except InputError:
            raise
        except ValueError as error:
            raise OSError(f"the temporary file {part.file_name} is corrupt") from error
        offsets = slice(max(rows.start - part.rows.start, 0), rows.stop - part.rows.start)
        scores.append(row_scores.scores[offsets])
        best_subspaces.append(row_scores.best[offsets])
    return RowScores(np.concatenate(scores), np.concatenate(best_subspaces))


def apply_to_scores[T](parts: Sequence[ScorePart], rows: slice, function: Callable[..., T], *arguments: Any) -> T:
    return function(read_row_scores(parts, rows).scores, *arguments)
