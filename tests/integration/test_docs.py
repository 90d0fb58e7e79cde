"""The manual's examples run, and its links work in the repository. `.ci/run` also builds the site."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT_DIRECTORY = Path(__file__).resolve().parents[2]
README_PATH = ROOT_DIRECTORY / "README.md"
MANUAL_PATHS = sorted((ROOT_DIRECTORY / "docs").rglob("*.md"))
PAGE_PATHS = [*sorted(ROOT_DIRECTORY.glob("*.md")), *MANUAL_PATHS]
# These only give the site its navigation, or include a file from the repository's root.
SITE_ONLY_PATHS = {ROOT_DIRECTORY / "docs" / name for name in ("index.md", "changelog.md", "contributing.md")}


def read_python_blocks(page_path):
    return re.findall(r"^```python\n(.*?)^```", page_path.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def read_link_targets(page_path):
    relative_targets = re.findall(r"\]\((?!http)([^)#]+)", page_path.read_text("utf-8"))
    return {(page_path.parent / target).resolve() for target in relative_targets}


def format_page_id(page_path):
    return page_path.relative_to(ROOT_DIRECTORY).as_posix()


@pytest.mark.slow
@pytest.mark.parametrize("page_path", list(filter(read_python_blocks, PAGE_PATHS)), ids=format_page_id)
def test_python_blocks_run_in_order(page_path, tmp_path):
    script = "\n".join(read_python_blocks(page_path))
    process = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


@pytest.mark.parametrize("page_path", PAGE_PATHS, ids=format_page_id)
def test_link_targets_exist(page_path):
    assert [target for target in read_link_targets(page_path) if not target.exists()] == []


def test_readme_links_to_every_page():
    assert set(MANUAL_PATHS) - SITE_ONLY_PATHS - read_link_targets(README_PATH) == set()
