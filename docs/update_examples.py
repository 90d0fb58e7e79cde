"""Renew the tutorial's output and the manual's pictures from generated data. It needs Chromium on PATH.

The `python` blocks of tutorial.md run in order. A `text` block that directly follows one receives what it printed. An
image that directly follows one receives the Bokeh figure of its last expression.
"""

import argparse
import ast
import io
import re
import shutil
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import fill
from typing import Any

import pandas as pd
from bokeh.embed import file_html
from bokeh.resources import INLINE
from playwright.sync_api import sync_playwright

DOCS_DIRECTORY = Path(__file__).resolve().parent
sys.path.insert(0, str(DOCS_DIRECTORY.parent))
from tests.support.jupyterlab import start_jupyterlab, wait_for_plot  # noqa: E402

OUTPUT_WIDTH = 88  # characters that fit the site's column
EXAMPLE_PATTERN = re.compile(
    r"^```python\n(?P<source>.*?)^```\n(?:\n```text\n(?P<output>.*?)^```\n|\n!\[[^\]]*\]\((?P<image>[^)]+)\))?",
    re.MULTILINE | re.DOTALL,
)
WORKBENCH_CELL = """from subspace_widgets import Workbench, demos

sensors = demos.sensors()
Workbench(sensors)"""


def run_cell(source: str, namespace: dict[str, Any]) -> tuple[str, Any]:
    """Run `source` as a notebook would, and return its standard output and the value of its last expression."""
    module = ast.parse(source)
    last_statement = module.body[-1]
    last_expression = ast.Constant(None, lineno=1, col_offset=0)
    if isinstance(last_statement, ast.Expr):
        last_expression = last_statement.value
        module.body.pop()
    with redirect_stdout(io.StringIO()) as output:
        exec(compile(module, "tutorial.md", "exec"), namespace)
        value = eval(compile(ast.Expression(last_expression), "tutorial.md", "eval"), namespace)
    return output.getvalue(), value


def save_figure(figure: Any, image_path: Path) -> None:
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        page = browser.new_page(viewport={"width": 720, "height": 900}, device_scale_factor=2)
        page.set_content(file_html(figure, INLINE))
        page.wait_for_function("window.Bokeh?.documents[0]?.is_idle")
        page.locator("[data-root-id] > div").first.screenshot(path=image_path)


def update_tutorial() -> None:
    tutorial_path = DOCS_DIRECTORY / "tutorial.md"
    namespace: dict[str, Any] = {}

    def update_example(match: re.Match[str]) -> str:
        output, value = run_cell(match["source"], namespace)
        if match["image"]:
            save_figure(value, DOCS_DIRECTORY / match["image"])
        if match["output"] is None:
            return match[0]
        wrapped_output = "\n".join(fill(line, OUTPUT_WIDTH) for line in output.splitlines())
        return f"```python\n{match['source']}```\n\n```text\n{wrapped_output}\n```\n"

    display_options = {"display.width": OUTPUT_WIDTH, "display.max_columns": None}
    with TemporaryDirectory() as working_directory, chdir(working_directory), pd.option_context(display_options):
        tutorial_text = EXAMPLE_PATTERN.sub(update_example, tutorial_path.read_text("utf-8"))
    tutorial_path.write_text(tutorial_text, "utf-8")


def update_workbench_screenshot() -> None:
    with TemporaryDirectory() as root_directory, start_jupyterlab(root_directory) as lab:
        lab.run_notebook(WORKBENCH_CELL, height=1400)
        workbench = lab.page.locator(".sl-workbench")
        for _ in range(2):  # the first run's time may include compiling
            workbench.locator(".sl-actions .sl-primary:enabled").click()
            workbench.locator(".sl-meter").wait_for()
            workbench.locator(".sl-meter").wait_for(state="hidden")
        workbench.get_by_role("button", name="Along time").click()
        wait_for_plot(workbench.locator(".sl-explanation"))
        wait_for_plot(workbench.locator(".sl-field-view"))
        lab.page.mouse.move(0, 0)
        workbench.screenshot(path=DOCS_DIRECTORY / "images" / "workbench.png")


if __name__ == "__main__":
    update_functions = {"tutorial": update_tutorial, "workbench": update_workbench_screenshot}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=update_functions, help="what to renew; by default, everything")
    for part_name in parser.parse_args().parts or update_functions:
        update_functions[part_name]()
