"""A directory that the client and the workers fill together, and that then replaces a path or a URL as a whole."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..remote import RemotePath
from .atomic import remove_drafts, replace_atomically
from .output_paths import publish_remote_output, translate_write_errors, validate_output_path
from .remote_drafts import open_remote_draft
from .shared_directory import SharedDirectory, share_local_directory


@dataclass(frozen=True)
class Draft:
    """What is written to `local_path` and to `content` ends up in the same directory."""

    target: Path
    local_path: Path  # for the client's libraries; the subdirectories of `content` must be created here
    content: SharedDirectory
    scratch: SharedDirectory  # for temporary files


@contextmanager
def open_draft(target: Path) -> Iterator[Draft]:
    """Yield a draft that replaces the validated `target` if the block succeeds.

    An error of the block itself, such as in reading the input, is not reported as a write error.
    """
    open_context = _open_remote_draft if isinstance(target, RemotePath) else _open_local_draft
    with ExitStack() as stack:
        with translate_write_errors(target):
            draft = stack.enter_context(open_context(target))  # type: ignore[arg-type]
        try:
            yield draft
        except Exception as error:
            with translate_write_errors(target):
                stack.__exit__(type(error), error, error.__traceback__)
            raise
        with translate_write_errors(target):
            stack.close()


@contextmanager
def _open_local_draft(target: Path) -> Iterator[Draft]:
    remove_drafts(target)  # of killed runs, which can be large
    with (
        replace_atomically(target) as path,
        share_local_directory(path) as content,
        share_local_directory(path.with_name("scratch")) as scratch,
    ):
        yield Draft(target, path, content, scratch)
        validate_output_path(target)  # the user may have added to it during the run


@contextmanager
def _open_remote_draft(target: RemotePath) -> Iterator[Draft]:
    with open_remote_draft(target) as remote_draft, tempfile.TemporaryDirectory() as directory:
        (local_path := Path(directory, "new")).mkdir()
        yield Draft(target, local_path, remote_draft.share_content(), remote_draft.share_scratch())
        publish_remote_output(local_path, remote_draft)
