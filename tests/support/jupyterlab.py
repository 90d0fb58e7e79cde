"""Real JupyterLab in headless Chromium, offline: for the browser tests, the benchmark and the screenshot."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import is_skipping_forbidden

CHROMIUM_PATH = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
JUPYTERLAB_COMMAND = (sys.executable, "-m", "jupyterlab")
TIMEOUT_MILLISECONDS = 300_000  # a first run compiles the kernels
expect.set_options(timeout=TIMEOUT_MILLISECONDS)

BROWSER_TEST_MARKS = [
    pytest.mark.browser,
    pytest.mark.slow,
    pytest.mark.cluster,
    pytest.mark.skipif(CHROMIUM_PATH is None and not is_skipping_forbidden(), reason="there is no Chromium on PATH"),
]
# As on an overloaded machine, every widget's module loads later than anywidget's timeout of 2,000 ms.
EXPIRE_WIDGET_TIMEOUT_SCRIPT = """{
    const createSignal = AbortSignal.timeout.bind(AbortSignal);
    AbortSignal.timeout = (milliseconds) => createSignal(milliseconds === 2000 ? 0 : milliseconds);
}"""
# anywidget logs this on a busy machine. The widgets recover from it; see _workarounds/anywidget_timeout.py.
_ANYWIDGET_TIMEOUT_MESSAGE = "[anywidget] Failed to initialize model."
# A JavaScript expression for the Bokeh view of the figure that is visible in `element`.
_FIND_BOKEH_VIEW = (
    "[...Bokeh.index].find((view) => element.contains(view.el) && view.el.checkVisibility({visibilityProperty: true}))"
)
TO_PAGE_COORDINATES_SCRIPT = f"""(element, points) => {{
    let view = {_FIND_BOKEH_VIEW};
    while (!view.frame) view = view.child_views[0];
    const {{ left, top }} = view.canvas_view.el.getBoundingClientRect();
    return points.map(([x, y]) => [left + view.frame.x_scale.compute(x), top + view.frame.y_scale.compute(y)]);
}}"""


@contextmanager
def start_jupyterlab(root_directory, command=JUPYTERLAB_COMMAND):
    """Run `command` in `root_directory`, on loopback with isolated settings, and yield a `JupyterLabDriver`."""
    with tempfile.TemporaryDirectory() as home_directory, sync_playwright() as playwright:
        directory_variables = ("JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")
        token = secrets.token_hex()
        environment = (
            os.environ
            | {variable_name: f"{home_directory}/{variable_name}" for variable_name in directory_variables}
            | {"JUPYTER_TOKEN": token}
        )
        environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
        server_options = [
            *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"),
            *("--LabApp.news_url=None", "--LabApp.extension_manager=readonly"),
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        ]
        settings_directory = Path(home_directory, "JUPYTER_CONFIG_DIR/lab/user-settings/@jupyterlab/apputils-extension")
        settings_directory.mkdir(parents=True)
        (settings_directory / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
        (settings_directory / "themes.jupyterlab-settings").write_text('{"adaptive-theme": true}')
        log_path = Path(home_directory, "log")
        with log_path.open("w") as log_file:
            server_process = subprocess.Popen(
                [*command, *server_options], cwd=root_directory, env=environment, stdout=log_file, stderr=log_file
            )
        try:
            browser = playwright.chromium.launch(executable_path=CHROMIUM_PATH)
            while not (url_match := re.search(r"http://127\.0\.0\.1:[1-9]\d*", log_path.read_text())):
                assert server_process.poll() is None, log_path.read_text()
                time.sleep(0.1)
            yield JupyterLabDriver(browser, url_match[0], token, Path(root_directory))
        finally:
            server_process.terminate()
            server_process.wait()


class JupyterLabDriver:
    """Operates one browser page at a time. `errors` collects its console errors and its external requests."""

    def __init__(self, browser, base_url, token, root_directory):
        self.browser = browser
        self.base_url = base_url
        self.token = token
        self.root_directory = root_directory
        self.page = None
        self.notebook_path = None
        self.errors = []

    def open_page(self, path="", query="", **page_options):
        """Open a new workspace, with the file `path` if it is given."""
        tree_path = f"/tree/{quote(path)}" if path else ""
        return self.open_url(
            f"/lab/workspaces/{secrets.token_hex(4)}{tree_path}?token={self.token}{query}", **page_options
        )

    def open_url(self, relative_url, theme="light", width=1280, height=900, init_script=""):
        self.close_page()
        self.page = page = self.browser.new_page(viewport={"width": width, "height": height}, color_scheme=theme)
        page.set_default_timeout(TIMEOUT_MILLISECONDS)
        page.add_init_script(init_script)
        record_page_errors(page, self.errors, self.base_url)
        page.goto(self.base_url + relative_url)
        page.wait_for_function("window.jupyterapp?.restored.then(() => true)")
        return page

    def close_page(self):
        """Close the page, and shut down its kernels."""
        if self.page:
            self.page.evaluate("jupyterapp.serviceManager.sessions.shutdownAll()")
            self.page.close()
            self.page = self.notebook_path = None

    def open_notebook(self, path, **page_options):
        page = self.open_page(path, **page_options)
        page.wait_for_function("jupyterapp.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'")
        return page

    def run_notebook(self, *cells, **page_options):
        """Open a new notebook with these cells, run them, and save it."""
        file_name = f"{secrets.token_hex(3)}.ipynb"
        metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)), metadata=metadata)
        nbformat.write(notebook, self.root_directory / file_name)
        self.open_notebook(file_name, **page_options)
        self.execute_command("notebook:run-all-cells")
        self.execute_command("docmanager:save")
        self.notebook_path = self.root_directory / file_name
        return self.notebook_path

    def run_cell(self, source):
        """Run `source` as the only cell of the open notebook, or of a new one. This reuses the page and kernel."""
        if self.notebook_path is None:
            self.run_notebook(source, height=1800)
            return
        close_workbenches = "[w.close() for w in list(_instances.values()) if type(w).__name__ == 'Workbench']"
        self.evaluate_python("0", f"from ipywidgets.widgets.widget import _instances\n{close_workbenches}")
        self.page.evaluate(
            """(source) => {
                const { content } = jupyterapp.shell.currentWidget;
                content.model.sharedModel.insertCell(0, { cell_type: "code", source, metadata: { trusted: true } });
                content.model.sharedModel.deleteCellRange(1, content.model.cells.length);
            }""",
            source,
        )
        self.execute_command("notebook:run-all-cells")

    def assert_no_errors(self):
        """Check the console since the last call, and the panels that are on the page."""
        errors = list(self.errors)
        self.errors.clear()
        panel_errors = self.page.locator(".sl-error").all_inner_texts() if self.page else []
        assert errors == []
        assert panel_errors == []

    def restart_kernel(self):
        self.page.evaluate("async () => { await jupyterapp.shell.currentWidget.sessionContext.restartKernel(); }")

    def execute_command(self, command_id):
        self.page.evaluate("async (name) => { await jupyterapp.commands.execute(name); }", command_id)

    def evaluate_python(self, expression, code=""):
        """Run code in the notebook's kernel, and return the value of an expression that JSON can hold."""
        reply = self.page.evaluate(
            """async ([code, value]) => (await jupyterapp.shell.currentWidget.sessionContext.session.kernel
                .requestExecute({ code, silent: true, user_expressions: { value } }).done).content""",
            [code, f"__import__('IPython').display.Pretty(__import__('json').dumps({expression}))"],
        )
        outcome = reply["user_expressions"]["value"] if reply["status"] == "ok" else reply
        assert outcome["status"] == "ok", "\n".join(outcome["traceback"])
        return json.loads(outcome["data"]["text/plain"])


def record_page_errors(page, errors, allowed_url):
    """Append the page's errors to `errors`. A request outside `allowed_url` is blocked, and is an error too."""

    def record_console_error(message):
        if message.type == "error":
            record_error(message.text)

    def record_error(text):
        if _ANYWIDGET_TIMEOUT_MESSAGE not in text:
            errors.append(text)

    def block_request(route):
        errors.append(f"external request: {route.request.url}")
        route.abort()

    page.on("console", record_console_error)
    page.on("pageerror", lambda error: record_error(str(error)))
    external_url_pattern = re.compile(f"^(?!{re.escape(allowed_url)}|data:|blob:)")
    page.route(external_url_pattern, block_request)


def click_button(container, label):
    container.locator("button:enabled").filter(has_text=re.compile(f"^\\s*{label}")).first.click()


def click_run_and_wait(workbench):
    expect(workbench.locator(".sl-data")).to_contain_text("set aside")
    click_button(workbench, "Run")
    expect(workbench.locator(".sl-why")).to_be_visible()


def wait_for_plot(panel):
    """Wait until the panel's figure is on screen, and return its element."""
    plot = panel.locator(".sl-plot")
    expect(plot).to_have_attribute("aria-busy", "false")
    expect(plot.locator("canvas").first).to_be_visible()
    return plot


def get_source_data(panel, source_name):
    """Return the browser's data of the source `source_name` in the panel's figure."""
    return wait_for_plot(panel).evaluate(
        f"""(element, name) => {{
            const {{ data }} = {_FIND_BOKEH_VIEW}.model.document.get_model_by_name(name);
            return Object.fromEntries(Object.entries(data).map(([column, values]) => [column, Array.from(values)]));
        }}""",
        source_name,
    )


def evaluate_on_charts(panel, function_source):
    """Call a JavaScript function with the Bokeh view of each visible chart in the panel's figure."""
    return wait_for_plot(panel).evaluate(
        f"""(element) => {{
            const findCharts = (view) => (view.frame ? [view] : view.child_views.flatMap(findCharts));
            return findCharts({_FIND_BOKEH_VIEW}).filter((view) => view.model.visible).map({function_source});
        }}"""
    )


def to_page_coordinates(panel, points):
    """Convert `points` from the data coordinates of the panel's first plot to page pixels."""
    plot = wait_for_plot(panel)
    plot.scroll_into_view_if_needed()
    return plot.evaluate(TO_PAGE_COORDINATES_SCRIPT, points)


def drag_lasso(panel, left, right, bottom, top):
    """Drag the mouse around a rectangle that is given in data coordinates."""
    drag_mouse(panel, [(left, bottom), (right, bottom), (right, top), (left, top), (left, bottom)])


def drag_zoom_box(panel, left, right, bottom, top):
    """Zoom to a rectangle that is given in data coordinates, and activate the lasso again."""
    wait_for_plot(panel).locator(".bk-tool-icon-box-zoom").first.click()
    drag_mouse(panel, [(left, bottom), (right, top)])
    panel.locator(".bk-tool-icon-lasso-select").first.click()


def drag_mouse(panel, points):
    mouse = panel.page.mouse
    start_point, *further_points = to_page_coordinates(panel, points)
    mouse.move(*start_point)
    mouse.down()
    for point in further_points:
        mouse.move(*point, steps=6)
    mouse.up()
