import pytest

from subspace_lab.io.loading import load_table


@pytest.fixture
def load_content(tmp_path):
    """Return a function that writes bytes, a string or a list of lines to a file, and loads it."""

    def write_and_load(content, file_name="table.csv", reading=None, **load_options):
        if isinstance(content, list):
            content = "\n".join(content) + "\n"
        (tmp_path / file_name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_table(tmp_path / file_name, reading=reading, **load_options)

    return write_and_load
