"""The plugin, the workbench and the report in real JupyterLab and Chromium, offline."""

import shutil
from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import subspace_lab as sl
from subspace_widgets import demos
from tests.support.clusters import wait_until
from tests.support.jupyterlab import (
    BROWSER_TEST_MARKS,
    CHROMIUM_PATH,
    EXPIRE_WIDGET_TIMEOUT_SCRIPT,
    click_button,
    click_run_and_wait,
    drag_lasso,
    drag_zoom_box,
    get_source_data,
    record_page_errors,
    start_jupyterlab,
    to_page_coordinates,
    wait_for_plot,
)

pytestmark = BROWSER_TEST_MARKS

IMPORTS = "import threading\nimport subspace_lab as sl\nfrom subspace_widgets import Workbench, demos\n"
INJECTION_TEXT = '<img src=x onerror="console.error(`ran`)"></script><!--$$\\x$$ @x'


@pytest.fixture(scope="module")
def lab_server(tmp_path_factory):
    assert CHROMIUM_PATH, "there is no Chromium on PATH"
    with start_jupyterlab(tmp_path_factory.mktemp("lab")) as driver:
        yield driver


@pytest.fixture
def lab(lab_server):
    yield lab_server
    lab_server.assert_no_errors()


def open_report(lab, path):
    page = lab.browser.new_page()
    record_page_errors(page, lab.errors, path.as_uri())
    page.goto(path.as_uri())
    page.wait_for_selector("body[data-drawn]")
    return page


@pytest.mark.benchmark_data
def test_context_menu_opens_a_workbench_that_explains_selects_and_reports(lab, shared_data):
    path = shutil.copy(shared_data / "wild" / "players_bundesliga_20-21.csv", lab.root_directory)
    player_frame = pd.read_csv(path, index_col="player_name")
    page = lab.open_page()
    page.locator(".jp-DirListing-item", has_text="players_bundesliga").click(button="right")
    page.get_by_role("menuitem", name="Open with Subspace Lab").click()
    workbench = page.locator(".sl-workbench")
    click_run_and_wait(workbench)

    workbench.get_by_label("Search rows").fill("thomas muller")
    expect(workbench.locator(".sl-rows tbody tr")).to_have_count(1)
    workbench.locator(".sl-rows tbody tr").click()
    expect(workbench.locator(".sl-why p")).to_have_text(str(sl.detect(path).explain("Thomas Müller")))
    workbench.get_by_label("Search rows").fill("")

    x_name, y_name = lab.evaluate_python("workbench.state.subspace[:2]")
    x_values, y_values = player_frame[x_name], player_frame[y_name]
    # The lasso's edges are far from any point, so that an error of one pixel does not change the selection.
    right, top = (values.max() - np.ptp(values) * 0.001 for values in (x_values, y_values))
    left = max(np.lib.stride_tricks.sliding_window_view(np.sort(x_values)[:-3], 2), key=np.ptp).mean()
    drag_lasso(
        workbench.locator(".sl-subspaces"),
        left,
        right + 0.03 * np.ptp(x_values),
        y_values.min(),
        top + 0.03 * np.ptp(y_values),
    )
    expected_labels = player_frame.index[x_values > left]
    expect(workbench.locator(".sl-rows")).to_contain_text(f"{len(expected_labels)} rows selected")
    assert sorted(lab.evaluate_python("list(workbench.selection.index)")) == sorted(expected_labels)

    click_button(workbench, "Export")
    click_button(workbench, "Save")
    expect(workbench.locator(".sl-export")).to_contain_text("Saved")
    with open_report(lab, lab.root_directory / "players_bundesliga_20-21-report.html") as report:
        expect(report.locator(".card h3").first).to_contain_text(
            lab.evaluate_python("workbench.result.top(1).index[0]")
        )
        assert report.locator(".card:has(canvas)").count() == report.locator(".card").count() == 12


def test_plugin_workbench_and_report_escape_file_column_and_row_names(lab):
    data = sl.planted(200, 4).drop(columns="outlier").rename(columns={"x0": INJECTION_TEXT})
    data.insert(0, "name", [f"{INJECTION_TEXT} {index}" for index in range(len(data))])
    file_name = '.it\'s "é" \\n $x$/a&b #1 <i>\'); 1+".csv'
    (lab.root_directory / file_name).parent.mkdir()
    data.to_csv(lab.root_directory / file_name, index=False)
    # An absolute path is what `subspace-lab lab` passes for a file in a dot directory.
    query = f"&subspace-lab={quote((lab.root_directory / file_name).as_posix())}"
    workbench = lab.open_page(query=query).locator(".sl-workbench")
    click_run_and_wait(workbench)
    assert "subspace-lab=" not in lab.page.url

    expect(workbench.locator(".sl-why h3")).to_contain_text(INJECTION_TEXT)
    expect(workbench.locator(".sl-rows tbody tr").first).to_contain_text(INJECTION_TEXT)
    explanation_panel = workbench.locator(".sl-explanation")
    point_data = get_source_data(explanation_panel, "points3")
    lab.page.mouse.move(*to_page_coordinates(explanation_panel, [(point_data["x"][0], point_data["y"][0])])[0])
    expect(lab.page.locator(".bk-tooltip-content").first).to_contain_text(point_data["label"][0])
    click_button(workbench, "Slice")
    wait_for_plot(workbench.locator(".sl-slice"))
    assert lab.page.locator(".sl-workbench img, .sl-workbench mjx-container").count() == 0

    lab.evaluate_python("0", "workbench.result.report('names.html')")
    with open_report(lab, lab.root_directory / "names.html") as report:
        expect(report.locator(".card h3").first).to_contain_text(INJECTION_TEXT)
        assert report.locator("img").count() == 0


def test_launcher_opens_a_workbench_with_linked_views_although_widgets_load_slowly(lab):
    page = lab.open_page(theme="dark", init_script=EXPIRE_WIDGET_TIMEOUT_SCRIPT)
    # The launcher takes the focus when it opens, which would close the palette.
    launcher_card = page.locator(".jp-LauncherCard", has_text="Subspace Lab")
    expect(launcher_card).to_be_visible()
    lab.execute_command("apputils:activate-command-palette")
    page.locator(".lm-CommandPalette-input").fill("subspace lab")
    expect(page.locator(".lm-CommandPalette-item").first).to_contain_text("New Subspace Lab Workbench")
    page.keyboard.press("Escape")
    launcher_card.click()
    workbench = page.locator(".sl-workbench")
    workbench.locator(".sl-data select").first.select_option("Demo: city sensors")
    click_run_and_wait(workbench)
    result = sl.detect(demos.sensors())

    workbench.locator(".sl-rows tbody tr").first.click()
    page.keyboard.press("ArrowDown")
    expect(workbench.locator(".sl-rows tbody tr").nth(1)).to_have_attribute("aria-selected", "true")

    wait_for_plot(workbench.locator(".sl-explanation"))  # its height moves the plots below it
    click_button(workbench, "Along time")
    harbour_scores = result.scores.sel(station="harbour")
    peak_time = harbour_scores.to_series().idxmax()
    peak_point = (peak_time.timestamp() * 1000, float(harbour_scores.max()))
    page.mouse.click(*to_page_coordinates(workbench.locator(".sl-field-view"), [peak_point])[0])
    expect(workbench.locator(".sl-why h3")).to_contain_text(f"{peak_time:%Y-%m-%d %H:%M} · harbour")
    expect(workbench.locator(".sl-why table")).to_contain_text("noise (dB)")

    click_button(workbench, "Slice")
    initial_data = get_source_data(workbench.locator(".sl-slice"), "inside")
    workbench.locator(".sl-slice .noUi-handle").first.press("End")
    wait_until(lambda: min(get_source_data(workbench.locator(".sl-slice"), "inside")["y"]) > max(initial_data["y"]))

    click_button(workbench, "Threshold")
    wait_for_plot(workbench.locator(".sl-threshold"))
    assert lab.evaluate_python("workbench.result.threshold") == result.threshold
    readout = workbench.locator(".sl-threshold .widget-readout")
    threshold = round(float(result.scores.where(result.flags).median()), 1)
    readout.fill(str(threshold))
    readout.press("Enter")
    expect(workbench.locator(".sl-summary")).to_contain_text(
        f"{int((result.scores > threshold).sum())} of 2,016 rows flagged"
    )

    click_button(workbench, "Events")
    workbench.locator(".sl-events tbody tr").first.click()
    traces_panel = workbench.locator(".sl-traces")
    wait_until(lambda: 0 < len(get_source_data(traces_panel, "points0")["x"]) < 24 * 28)
    assert get_source_data(traces_panel, "flagged0")["x"]
    traces_panel.locator(".bk-tool-icon-reset").first.click()
    wait_until(lambda: len(get_source_data(traces_panel, "points0")["x"]) == 24 * 28)

    for tab_label, panel_selector in (
        ("Patterns", ".sl-patterns tbody tr"),
        ("Monitor", ".sl-monitor"),
        ("Clusters", ".sl-clusters"),
        ("Export", ".sl-code"),
    ):
        click_button(workbench, tab_label)
        expect(workbench.locator(panel_selector).first).to_be_visible()
    assert workbench.evaluate("bench => bench.scrollWidth <= bench.clientWidth")


def test_run_panel_updates_live_survives_a_reload_and_cancels(lab):
    lab.run_cell(
        IMPORTS
        + """
plot_seen, may_finish = threading.Event(), threading.Event()

class BlockingHiCS(sl.HiCS):
    "Blocks after its first subspaces until `plot_seen` is set, and at its end until `may_finish` is set."
    def search(self, search):
        announce = search.executor.announce
        def announce_and_block(best_subspaces):
            announce(best_subspaces)
            if best_subspaces:
                plot_seen.wait()
        search.executor.announce = announce_and_block
        search_result = super().search(search)
        may_finish.wait()
        return search_result

threads = set(threading.enumerate())
data = sl.planted(500, 10)
first = Workbench(data, BlockingHiCS(cutoff=10))
second = Workbench(sl.planted(20_000, 40), sl.HiCS(iterations=100_000))
display(first, second)"""
    )
    blocked_workbench, cancelled_workbench = (lab.page.locator(".sl-workbench").nth(index) for index in (0, 1))
    click_button(blocked_workbench, "Run")
    initial_bars = get_source_data(blocked_workbench.locator(".sl-run"), "bars")
    blocked_seconds = lab.evaluate_python("first.state.progress.elapsed")
    wait_until(lambda: lab.evaluate_python("first.state.progress.elapsed") > blocked_seconds)
    lab.evaluate_python("0", "plot_seen.set()")
    wait_until(lambda: get_source_data(blocked_workbench.locator(".sl-run"), "bars") != initial_bars)
    assert lab.evaluate_python("first.result is None and first.state.busy"), "the kernel is free during the run"

    lab.execute_command("docmanager:save")
    lab.page.reload()
    wait_until(lambda: len(get_source_data(blocked_workbench.locator(".sl-run"), "bars")["name"]) == 10)

    click_button(cancelled_workbench, "Run")
    expect(cancelled_workbench.locator(".sl-meter")).to_contain_text("of 780")
    lab.evaluate_python(
        "0", "worker = second.state.cluster_monitor.connection_future.result().client.cluster.workers[0].state"
    )
    wait_until(lambda: lab.evaluate_python("worker.executing_count"))
    click_button(cancelled_workbench, "Cancel")
    expect(cancelled_workbench.locator(".sl-run")).to_contain_text("Cancelled.")
    wait_until(lambda: lab.evaluate_python("not worker.executing_count and not second.state.busy"))

    lab.evaluate_python("0", "may_finish.set()")
    expected = sl.detect(sl.planted(500, 10), sl.HiCS(cutoff=10))
    expect(blocked_workbench.locator(".sl-why p")).to_have_text(str(expected.explain_at(int(expected.ranking(1)[0]))))
    expect(cancelled_workbench.locator(".sl-why")).to_have_count(0)

    lab.evaluate_python("0", "first.close(); second.close()")
    expect(lab.page.locator(".sl-workbench")).to_have_count(0)
    leaked_threads_expression = (
        "[t.name for t in set(threading.enumerate()) - threads if t.name.startswith(('subspace', 'Dask-Default'))]"
    )
    assert lab.evaluate_python(leaked_threads_expression) == []
    assert lab.evaluate_python("worker.running") is False


def test_workbench_sends_only_a_subset_of_a_million_rows(lab):
    lab.run_cell(IMPORTS + "workbench = Workbench(sl.planted(1_000_000, 4), sl.HiCS(top=1))\nworkbench")
    workbench = lab.page.locator(".sl-workbench")
    click_run_and_wait(workbench)
    expect(workbench.locator(".sl-rows")).to_contain_text("The top 1,000 and a sample of 4,000, of 1,000,000 rows.")
    expect(workbench.locator(".sl-subspaces")).to_contain_text("The plot shows the top 1,000")
    assert (
        sum(len(get_source_data(workbench.locator(".sl-subspaces"), f"points{index}")["x"]) for index in range(2))
        <= 5000
    )

    unlisted_position = lab.evaluate_python(
        "next(i for i in range(765_000, 10**6) if i not in workbench.state.overview.positions)"
    )
    workbench.get_by_label("Search rows").fill(str(unlisted_position))
    workbench.locator(".sl-rows tbody tr", has_text=f"row {unlisted_position}").click()
    expect(workbench.locator(".sl-why h3")).to_contain_text(f"row {unlisted_position}")

    lab.execute_command("docmanager:save")
    assert "widget-view" in lab.notebook_path.read_text()
    assert lab.notebook_path.stat().st_size < 1_000_000


def test_live_plot_draws_an_explanation_the_refout_pool_and_the_4s_graph(lab):
    plot_code = "sl.detect(sl.planted(300, 10)).explain(0).plot()"
    lab.run_cell(IMPORTS + f"workbench = Workbench(sl.planted(300, 10), 'refout')\ndisplay(workbench)\n{plot_code}")
    assert len(get_source_data(lab.page.locator(".jp-OutputArea-output").last, "points3")["x"]) == 1
    workbench = lab.page.locator(".sl-workbench")
    click_run_and_wait(workbench)
    click_button(workbench, "Pool")
    workbench.locator(".sl-rows tbody tr").nth(2).click()
    expect(workbench.locator(".sl-pool")).to_contain_text(
        f"For row {lab.evaluate_python('int(workbench.result.ranking(3)[2])')}, the pool proposes"
    )
    wait_for_plot(workbench.locator(".sl-pool"))

    click_button(workbench, "Method")
    workbench.locator(".sl-method select").first.select_option("4S")
    click_button(workbench, "Run")
    click_button(workbench.locator(".sl-views"), "Graph")
    assert {"x0", "x1"} <= set(get_source_data(workbench.locator(".sl-graph"), "attributes")["name"])
    expect(workbench.get_by_role("button", name="Pool")).to_be_hidden()


def test_field_view_zooms_to_single_rows_and_its_lasso_selects_all_of_them(lab):
    lab.run_cell(
        IMPORTS
        + """import pandas as pd
data = sl.planted(9000, 4).set_axis(pd.date_range("2004-03-10", periods=9000, freq="h", name="time"))
workbench = Workbench(sl.detect(data, "fullspace", progress=False))
workbench"""
    )
    workbench = lab.page.locator(".sl-workbench")
    click_button(workbench, "Along time")
    panel = workbench.locator(".sl-field-view")
    expect(panel).to_contain_text("highest-scoring of several rows")
    scores = np.array(lab.evaluate_python("workbench.result.row_scores.tolist()"))
    times = pd.Timestamp("2004-03-10").timestamp() * 1000 + 3_600_000 * np.arange(9000)
    bottom, top = scores.min() - 0.03 * np.ptp(scores), scores.max() + 0.03 * np.ptp(scores)

    drag_lasso(panel, times[3000], times[4000], bottom, top)
    expect(workbench.locator(".sl-rows")).to_contain_text("rows selected")
    selection = lab.evaluate_python("workbench.state.selection")
    assert selection == list(range(selection[0], selection[-1] + 1))
    assert (selection[0], selection[-1]) == pytest.approx((3000, 4000), abs=25)  # a pixel is 12 rows wide

    drag_zoom_box(panel, times[6000], times[6500], bottom, top)
    expect(panel).not_to_contain_text("highest-scoring of several rows")
    wait_until(lambda: len(get_source_data(panel, "points0")["x"]) < 600)
    point_data = get_source_data(panel, "points0")
    first_position = int(point_data["position"][0])
    assert first_position == pytest.approx(6000, abs=25)
    assert point_data["y"] == scores[first_position : first_position + len(point_data["y"])].tolist()
    panel.locator(".bk-tool-icon-reset").click()
    expect(panel).to_contain_text("highest-scoring of several rows")


def test_workbench_announces_a_stopped_kernel_and_restores_its_state_in_a_new_one(lab):
    lab.run_cell(IMPORTS + "workbench = Workbench()\nworkbench")
    workbench = lab.page.locator(".sl-workbench")
    workbench.locator(".sl-data select").first.select_option("Demo: wines")
    workbench.locator(".sl-data tbody tr", has_text="alcohol").click()
    expect(workbench.locator(".sl-data")).to_contain_text("left out")
    click_button(workbench, "Method")
    workbench.locator(".sl-method select").first.select_option("FullSpace")
    click_run_and_wait(workbench)
    click_button(workbench, "Threshold")
    readout = workbench.locator(".sl-threshold .widget-readout")
    readout.fill("1.2")
    readout.press("Enter")
    wait_until(lambda: lab.evaluate_python("workbench.result.threshold") == 1.2)
    workbench.get_by_placeholder("Note").fill("cork")
    click_button(workbench, "Outlier")
    expect(workbench.locator(".sl-review")).to_contain_text("1 row reviewed")
    workbench.locator(".sl-rows .sl-grid-frame").press("k")
    expect(workbench.locator(".sl-review")).to_contain_text("2 rows reviewed, with 1 outlier")
    expected_call = lab.evaluate_python("workbench.call")

    lab.restart_kernel()
    read_notice_script = "(element) => getComputedStyle(element, '::before').content"
    wait_until(lambda: "The kernel has stopped" in workbench.evaluate(read_notice_script))
    lab.execute_command("docmanager:save")
    assert "FullSpace" in lab.notebook_path.read_text()
    lab.execute_command("notebook:run-all-cells")
    wait_until(lambda: lab.evaluate_python("workbench.call") == expected_call)
    expect(workbench.locator(".sl-why")).to_be_visible()
    assert workbench.evaluate(read_notice_script) == "none"
    expect(workbench.locator(".sl-review")).to_contain_text("2 rows reviewed, with 1 outlier")
    assert lab.evaluate_python("workbench.result.reviews['note'].dropna().tolist()") == ["cork"]
