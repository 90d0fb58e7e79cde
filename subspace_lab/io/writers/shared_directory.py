"""A directory in which any process of a run reads and writes whole files."""

import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ...errors import InputError
from .atomic import remove_directory

type Files = Mapping[str, bytes]  # contents by relative path

ACCESS_ERRORS = (OSError, InputError)  # of a local and of a remote directory


class SharedDirectory(ABC):
    """Each file appears in one step, so a duplicate or killed task is harmless. Writes fail after the run has ended."""

    @abstractmethod
    def read_file(self, name: str) -> bytes:
        """Return the content of the file with the relative path `name`."""

    @abstractmethod
    def write_files(self, files: Files) -> None:
        """Create or replace `files`."""

    def write_or_return(self, files: Files) -> Files:
        """On a worker, write `files` or else return them. The client then writes them, or reports why it cannot."""
        try:
            self.write_files(files)
        except ACCESS_ERRORS:
            return files
        return {}


@dataclass(frozen=True)
class LocalDirectory(SharedDirectory):
    """It creates no directory, and `temporary_directory` is unique, so writes fail on a host that has other disks."""

    path: Path
    temporary_directory: Path

    def read_file(self, name: str) -> bytes:
        return (self.path / name).read_bytes()

    def write_files(self, files: Files) -> None:
        for name, content in files.items():
            temporary_path = self.temporary_directory / uuid.uuid4().hex
            try:
                temporary_path.write_bytes(content)
                temporary_path.replace(self.path / name)
            finally:
                temporary_path.unlink(missing_ok=True)


@contextmanager
def share_local_directory(path: Path) -> Iterator[SharedDirectory]:
    """Create the directory `path` if needed, and accept writes to it until the block ends."""
    path.mkdir(exist_ok=True)
    temporary_directory = path.with_name(f"{path.name}.incomplete-{uuid.uuid4().hex}")
    temporary_directory.mkdir()
    try:
        yield LocalDirectory(path, temporary_directory)
    finally:
        remove_directory(temporary_directory)
