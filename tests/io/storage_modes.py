"""A fixture that runs a test on files read at once, and on files that stay on disk."""

import pytest

from subspace_lab.data import blocks


@pytest.fixture(name="is_large", params=[False, True], ids=["small", "large"])
def select_storage_mode(request, monkeypatch):
    if request.param:
        monkeypatch.setattr(blocks, "SMALL_BYTES", 10)
        monkeypatch.setattr(blocks, "BLOCK_BYTES", 2000)
    return request.param
