"""What the workbench adds to the plain calls, in real JupyterLab in headless Chromium. Kernels are compiled first.

Times run from the click to the frame in which the text, or all plots, are on screen.
Arguments such as 5000x30 replace the sizes of the generated tables. The argument "traces" selects the zoom in Traces,
on a time series of 1,000,000 rows.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from common import print_records, skip_benchmark

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.jupyterlab import CHROMIUM_PATH, click_button, start_jupyterlab, wait_for_plot

PARTS = sys.argv[1:] or ("1000x20", "10000x50", "1000000x20", "traces")
SIZES = [tuple(map(int, part.split("x"))) for part in PARTS if part != "traces"]
SETUP_CELL = """
import timeit
import subspace_lab as sl
from subspace_widgets import Workbench

data = sl.planted({row_count}, {column_count})
result = sl.detect(data, progress=False)
result.explain_at(0)
workbench = Workbench(data)
workbench
"""
TRACES_CELL = """
import time
import numpy as np
import pandas as pd
import subspace_lab as sl
from subspace_widgets import EventsPanel, Workbench

rng, steps = np.random.default_rng(0), np.arange(1_000_000)
values = np.sin(steps[:, None] / [229, 3001]) @ rng.normal(size=(2, 8)) + rng.normal(0, 0.1, (len(steps), 8))
values[600_000:600_020, 2] += 3
frame = pd.DataFrame(values, pd.date_range("2024", periods=len(steps), freq="min", name="time")).add_prefix("sensor")
workbench = Workbench(sl.detect(frame, progress=False))

def get_traces_panel():
    return workbench.view_tabs.panels[EventsPanel].traces_panel

def time_kernel_zoom(viewport):
    start_time = time.perf_counter()
    get_traces_panel().plot.viewport = viewport
    return time.perf_counter() - start_time

workbench
"""
ZOOM_ROW_COUNTS = (900_000, 100_000, 10_000, 500, 20)
# It sets the range as the zoom tool does on release, and waits until the map of that range is painted.
TIME_ZOOM_SCRIPT = """async (element, [start, end]) => {
    const { model } = [...Bokeh.index].find((view) => element.contains(view.el));
    const startTime = performance.now();
    model.document.get_model_by_name("x_viewport").setv({ start, end });
    const map = model.document.get_model_by_name("map");
    const isDrawn = () => map.data.x[0] === start && map.data.dw[0] === end - start && element.ariaBusy === "false";
    while (!isDrawn()) await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    return (performance.now() - startTime) / 1000;
}"""
TIME_CLICK_SCRIPT = """async (element) => {
    const waitForFrame = () => new Promise((resolve, reject) =>
        performance.now() - start < 60000 ? requestAnimationFrame(resolve) : reject(new Error("nothing was drawn")));
    const getExplanation = () => document.querySelector(".sl-why");
    const getMainPlot = () => document.querySelector(".sl-explanation .sl-plot");
    const previousExplanation = getExplanation(), start = performance.now();
    let hasPlotUpdated = false;
    new MutationObserver(() => (hasPlotUpdated = true)).observe(getMainPlot(), { attributeFilter: ["aria-busy"] });
    element.click();
    while (getExplanation() === previousExplanation) await waitForFrame();
    const textTime = performance.now();
    const getPlots = () => [getMainPlot(), document.querySelector(".sl-views .sl-plot")];
    while (!hasPlotUpdated || getPlots().some((plot) => plot?.ariaBusy !== "false")) await waitForFrame();
    await waitForFrame();
    return [(textTime - start) / 1000, (performance.now() - start) / 1000];
}"""
TIME_CANCEL_SCRIPT = """async (element) => {
    const start = performance.now();
    element.click();
    const getStatusText = () => document.querySelector(".sl-run").innerText;
    while (!getStatusText().includes("Cancelled.")) await new Promise(requestAnimationFrame);
    return (performance.now() - start) / 1000;
}"""


def measure_cancellation(lab):
    """Return the seconds from a click on Cancel, in a long search, until "Cancelled." is displayed."""
    lab.evaluate_python("0", "workbench.state.change(method=sl.HiCS(iterations=100_000)); workbench.run()")
    while not lab.evaluate_python("bool(workbench.state.progress.best)"):
        lab.page.wait_for_timeout(100)
    return lab.page.locator(".sl-actions button:enabled", has_text="Cancel").evaluate(TIME_CANCEL_SCRIPT)


def measure_workbench(lab, row_count, column_count):
    lab.run_notebook(SETUP_CELL.format(row_count=row_count, column_count=column_count), height=1300)
    page, repeat_count = lab.page, 3 if row_count < 100_000 else 1
    page.get_by_text("set aside").first.wait_for()
    run_seconds, click_seconds = [], []
    for _ in range(repeat_count + 1):
        run_seconds.append(page.locator(".sl-actions .sl-primary:enabled").evaluate(TIME_CLICK_SCRIPT)[1])
        click_seconds += [
            page.locator(".sl-rows tbody tr").nth(row_index).evaluate(TIME_CLICK_SCRIPT) for row_index in range(1, 6)
        ]
    detect_expression = f"timeit.repeat(lambda: sl.detect(data, progress=False), number=1, repeat={repeat_count})"
    explain_expression = "[timeit.timeit(lambda: result.explain_at(int(i)), number=1) for i in result.ranking(6)[1:]]"
    assert not lab.errors, lab.errors
    return {
        "data": f"{row_count:,} x {column_count}",
        "sl.detect (s)": statistics.median(lab.evaluate_python(detect_expression)),
        "first Run": run_seconds[0],
        "later Runs": statistics.median(run_seconds[1:]),
        "explain (s)": statistics.median(lab.evaluate_python(explain_expression)),
        "click to text": statistics.median(text_seconds for text_seconds, _ in click_seconds),
        "click to plots": statistics.median(plot_seconds for _, plot_seconds in click_seconds),
        "Cancel": measure_cancellation(lab),
    }


def measure_traces(lab):
    """Zoom to ranges of several lengths: once while the predicted band is being computed, and five times after."""
    lab.run_notebook(TRACES_CELL, height=2000)
    wait_for_plot(lab.page.locator(".sl-explanation"))
    start_time = time.perf_counter()
    click_button(lab.page, "Events")
    traces_panel = lab.page.locator(".sl-traces")
    plot = wait_for_plot(traces_panel)
    print(f"Opening Events: {time.perf_counter() - start_time:.2f} s")
    first_time = lab.evaluate_python("get_traces_panel().series.times[0]")

    def get_viewport(first_row, row_count):
        return [first_time + 60_000 * first_row, first_time + 60_000 * (first_row + row_count)]

    early_seconds = [plot.evaluate(TIME_ZOOM_SCRIPT, get_viewport(5, row_count)) for row_count in ZOOM_ROW_COUNTS]
    traces_panel.get_by_text("Computing the predicted band").wait_for(state="hidden")
    print(f"Until the predicted band: {time.perf_counter() - start_time:.2f} s")
    records = []
    for row_count, first_seconds in zip(ZOOM_ROW_COUNTS, early_seconds, strict=True):
        viewports = [get_viewport((1_000_000 - row_count) * fifth // 5, row_count) for fifth in range(5)]
        browser_seconds = [plot.evaluate(TIME_ZOOM_SCRIPT, viewport) for viewport in viewports]
        kernel_seconds = lab.evaluate_python(f"list(map(time_kernel_zoom, {viewports}))")
        wait_for_plot(traces_panel)
        records.append(
            {
                "visible rows": f"{row_count:,}",
                "kernel (s)": statistics.median(kernel_seconds),
                "on screen": statistics.median(browser_seconds),
                "slowest": max(browser_seconds),
                "while the band loads": first_seconds,
            }
        )
    assert not lab.errors, lab.errors
    return records


if __name__ == "__main__":
    if CHROMIUM_PATH is None:
        skip_benchmark("Chromium is missing")
    with tempfile.TemporaryDirectory() as directory, start_jupyterlab(directory) as lab:
        if SIZES:
            print_records([measure_workbench(lab, *size) for size in SIZES])
        if "traces" in PARTS:
            print_records(measure_traces(lab))
