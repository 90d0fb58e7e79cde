"""Stores finished tasks' results on disk, so that an interrupted run can resume."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from ..errors import InputError, ResourceError, translate_resource_errors
from ..io.writers.atomic import replace_atomically
from .checkpoint_codec import UnsupportedValueError, read_value, write_value

_SUBDIRECTORY_NAME = "subspace-lab-checkpoint"
_FINGERPRINT_FILE_NAME = "fingerprint.json"


def validate_checkpoint_directory(directory: str | os.PathLike, fingerprint: dict[str, str]) -> Path:
    """Return the checkpoint's subdirectory, if it is writable and matches these entries of a fingerprint."""
    if not isinstance(directory, str | os.PathLike):
        raise InputError(f"checkpoint must be the path of a directory, not {directory!r}.")
    subdirectory = Path(directory).expanduser().absolute() / _SUBDIRECTORY_NAME
    try:
        stored_fingerprint = dict(json.loads((subdirectory / _FINGERPRINT_FILE_NAME).read_bytes()))
    except OSError, TypeError, ValueError:
        stored_fingerprint = fingerprint  # safe, because each result's path also derives from the fingerprint
    if differing_keys := [key for key in fingerprint if stored_fingerprint.get(key) != fingerprint[key]]:
        raise InputError(
            f"The checkpoint in {directory} is from another run: it differs in {' and '.join(differing_keys)}. "
            f"Choose another directory, or delete {subdirectory}."
        )
    with _open_for_writing(subdirectory / "writable"):
        return subdirectory


class Checkpoint:
    """One run's results, in a subdirectory, so that no other file in `directory` is modified."""

    def __init__(self, directory: str | os.PathLike, fingerprint: dict[str, str]) -> None:
        self._directory = validate_checkpoint_directory(directory, fingerprint)
        self._fingerprint_json = json.dumps(fingerprint, sort_keys=True)
        self._stage_count = 0
        with _open_for_writing(self._directory / _FINGERPRINT_FILE_NAME) as file:
            file.write(self._fingerprint_json.encode())

    def open_next_stage(self, stage: str, task_sizes: Sequence[int]) -> StageCheckpoint:
        """Open the next stage's results. A run's stages always occur in the same order."""
        self._stage_count += 1
        stage_identity = (self._fingerprint_json, stage, [int(size) for size in task_sizes])
        stage_digest = hashlib.sha256(repr(stage_identity).encode()).hexdigest()
        return StageCheckpoint(self._directory / f"{self._stage_count:03}-{stage_digest[:16]}")


def get_result_file_name(task_index: int) -> str:
    return f"{task_index}.zip"


class StageCheckpoint:
    """One stage's results, in one file per task."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def load_result(self, task_index: int) -> Any:
        """Load a task's result. Raises KeyError if its file is missing or corrupt."""
        try:
            with (self.directory / get_result_file_name(task_index)).open("rb") as file:
                return read_value(file)
        except (OSError, ValueError) as error:
            raise KeyError(task_index) from error

    def save_result(self, task_index: int, result: Any) -> None:
        """Save a task's result. One that only pickle could store is skipped, and recomputed on resuming."""
        path = self.directory / get_result_file_name(task_index)
        with suppress(UnsupportedValueError), _open_for_writing(path) as file:
            write_value(result, file)


@contextmanager
def _open_for_writing(path: Path) -> Iterator[IO[bytes]]:
    """Open a temporary file that replaces `path` once it is complete."""
    try:
        with translate_resource_errors(f"writing the checkpoint in {path.parent}"):
            path.parent.mkdir(parents=True, exist_ok=True)
            with replace_atomically(path) as temporary_path, temporary_path.open("wb") as file:
                yield file
    except ResourceError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot write the checkpoint in {path.parent}: {error.strerror}. Choose a writable directory."
        ) from error
