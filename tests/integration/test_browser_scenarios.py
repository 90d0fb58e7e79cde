"""Steps in real JupyterLab that once gave a false, blank or unreadable display. They share a server and a kernel."""

import os
import re
import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from selenium.webdriver import ActionChains
from selenium.webdriver.support.select import Select

import subspace_lab as sl
from subspace_widgets import demos
from tests.conftest import is_skipping_forbidden
from tests.support.clusters import wait_until
from tests.support.firefox import FIREFOX_PATH, GECKODRIVER_PATH, drag_through_points, start_firefox, wait_for_element
from tests.support.jupyterlab import (
    BROWSER_TEST_MARKS,
    CHROMIUM_PATH,
    EXPIRE_WIDGET_TIMEOUT_SCRIPT,
    click_button,
    click_run_and_wait,
    drag_lasso,
    drag_mouse,
    drag_zoom_box,
    evaluate_on_charts,
    get_source_data,
    start_jupyterlab,
    to_page_coordinates,
    wait_for_plot,
)

pytestmark = BROWSER_TEST_MARKS

IMPORTS = "import pandas as pd\nimport subspace_lab as sl\nfrom subspace_widgets import Workbench\n"
HOUR_MILLISECONDS = 3_600_000
PLAYERS_PATH = "wild/players_bundesliga_20-21.csv"
# The text of each element that is larger than its box, or that leaves the workbench.
FIND_CLIPPED_TEXT_SCRIPT = """(panel) => {
    const { right } = panel.closest(".sl-workbench").getBoundingClientRect();
    const isClipped = (element) => element.scrollWidth > element.clientWidth + 1
        || element.scrollHeight > element.clientHeight + 2 || element.getBoundingClientRect().right > right;
    return [...panel.querySelectorAll("th, td > *, button, label, .widget-html-content")]
        .filter((element) => element.checkVisibility() && isClipped(element)).map((element) => element.innerText);
}"""
# For each legend entry of a chart, its text and whether it lies inside both the legend and the chart.
CHECK_LEGEND_SCRIPT = """(view) => [...view.computed_renderer_views].filter(({ model }) => model.type === "Legend")
    .flatMap((legend) => [...legend.shadow_el.querySelectorAll(".bk-label")].map((label) => {
        const { left, right } = label.getBoundingClientRect();
        const boxes = [view.el, legend.el].map((element) => element.getBoundingClientRect());
        return [label.innerText, boxes.every((box) => box.left <= left + 1 && right <= box.right + 1)];
    }))"""
# The frame's size, and (left, right, top, bottom) of each label that is drawn.
MEASURE_GRAPH_LABELS_SCRIPT = """({ model, frame }) => {
    const { x, y, text, x_offset, y_offset, alpha } = model.document.get_model_by_name("labels").data;
    const context = Object.assign(document.createElement("canvas").getContext("2d"), { font: "10px sans-serif" });
    const boxes = [...x.keys()].filter((index) => alpha[index]).map((index) => {
        const centreX = frame.x_scale.compute(x[index]) + x_offset[index] - frame.bbox.left;
        const centreY = frame.y_scale.compute(y[index]) + y_offset[index] - frame.bbox.top;
        const halfWidth = context.measureText(text[index]).width / 2;
        return [centreX - halfWidth, centreX + halfWidth, centreY - 6, centreY + 6];
    });
    return [frame.bbox.width, frame.bbox.height, boxes];
}"""


@pytest.fixture(scope="module")
def lab_server(tmp_path_factory):
    """The server of `subspace-lab lab`, on a file in a read-only dot directory."""
    assert CHROMIUM_PATH, "there is no Chromium on PATH"
    root_directory = tmp_path_factory.mktemp("my lab")
    data_path = root_directory / ".old runs" / "run 1.csv"
    data_path.parent.mkdir()
    sl.planted(123, 4).to_csv(data_path, index=False)
    data_path.parent.chmod(0o555)
    command = [Path(sys.executable).with_name("subspace-lab"), "lab", data_path]
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # without this capability, permission bits bind root too
        command = ["setpriv", "--bounding-set", "-dac_override", *command]
    with start_jupyterlab(root_directory, command) as driver:
        yield driver


@pytest.fixture
def lab(lab_server):
    yield lab_server
    lab_server.assert_no_errors()


def open_workbench(lab, arguments="", setup_code=""):
    lab.run_cell(f"{IMPORTS}{setup_code}\nworkbench = Workbench({arguments})\nworkbench")
    return lab.page.locator(".sl-workbench")


def run_workbench(lab, data_path, method="auto"):
    workbench = open_workbench(lab, f"{str(data_path)!r}, {method!r}")
    click_run_and_wait(workbench)
    return workbench


def get_field(workbench, label):
    return workbench.locator(".sl-field:visible", has=workbench.page.get_by_text(label, exact=True))


def click_column(workbench, column_name):
    workbench.locator(".sl-data tbody tr", has=workbench.page.get_by_text(column_name, exact=True)).first.click()


def search_rows(workbench, query, expected_count):
    """Search, wait for `expected_count` rows, and return the table's rows."""
    search_input, rows_panel = workbench.get_by_label("Search rows"), workbench.locator(".sl-rows")
    search_input.fill("")
    expect(rows_panel).not_to_contain_text("found.")
    search_input.fill(query)
    expect(rows_panel.locator(".sl-help")).to_have_text(
        "1 row found." if expected_count == 1 else f"{expected_count} rows found."
    )
    return rows_panel.locator("tbody tr")


def wait_for_selection(lab, expected_positions):
    expect(lab.page.locator(".sl-rows .sl-help")).to_contain_text("selected.")
    assert lab.evaluate_python("workbench.state.selection") == list(expected_positions)


def assert_tooltip_contains(panel, point, expected_text):
    panel.page.mouse.move(*to_page_coordinates(panel, [point])[0])
    expect(panel.page.locator(".bk-tooltip-content:visible").first).to_contain_text(expected_text)


def test_lab_command_opens_a_file_in_a_read_only_dot_directory(lab):
    page = lab.open_url(f"/?token={lab.token}")
    expect(page.locator(".sl-data")).to_contain_text("123 rows")
    notebook_path = page.evaluate("jupyterapp.shell.currentWidget.context.path")
    assert (lab.root_directory / notebook_path).parent == lab.root_directory


def test_context_menu_opens_a_saved_result_in_a_read_only_directory(lab):
    result, directory = sl.detect(sl.planted(200, 4)), lab.root_directory / "archive"
    directory.mkdir()
    result.save(directory / "run.nc")
    directory.chmod(0o555)
    page = lab.open_page("archive", height=1800)
    page.locator(".jp-DirListing-item", has_text="run.nc").click(button="right")
    page.get_by_role("menuitem", name="Open with Subspace Lab").click()
    expect(page.locator(".sl-why p")).to_have_text(str(result.explain_at(int(result.ranking(1)[0]))))
    assert [path.name for path in directory.iterdir()] == ["run.nc"]
    lab.errors[:] = [text for text in lab.errors if "403 (Forbidden)" not in text]  # the attempt to write there
    lab.notebook_path = lab.root_directory / page.evaluate("jupyterapp.shell.currentWidget.context.path")
    assert lab.notebook_path.parent == lab.root_directory


def test_along_time_shows_every_hour_and_flag_of_a_day_and_the_search_finds_it(lab, shared_data):
    workbench = run_workbench(lab, shared_data / "wild/AirQualityUCI.csv")
    scores = np.array(lab.evaluate_python("workbench.result.row_scores.tolist()"))
    is_flagged = scores > lab.evaluate_python("workbench.result.threshold")
    times = pd.Timestamp("2004-03-10 18:00").timestamp() * 1000 + HOUR_MILLISECONDS * np.arange(len(scores))
    day_start = pd.Timestamp("2004-11-22").timestamp() * 1000
    day_positions = np.flatnonzero((times >= day_start) & (times < day_start + 24 * HOUR_MILLISECONDS))
    bottom, top = np.nanmin(scores) - 0.1, np.nanmax(scores) + 0.1

    wait_for_plot(workbench.locator(".sl-explanation"))  # its height moves the plots below it
    click_button(workbench, "Along time")
    panel = workbench.locator(".sl-field-view")
    assert get_source_data(panel, "flagged")["position"] == np.flatnonzero(is_flagged).tolist()
    for margin_hours in (300, 6):  # at first, a day is two pixels wide
        left, right = day_start + HOUR_MILLISECONDS * np.array([-margin_hours, 24 + margin_hours])
        drag_zoom_box(panel, left, right, bottom, top)
        wait_until(lambda limit=3 * margin_hours + 24: len(get_source_data(panel, "points0")["x"]) < limit)
    point_data, flagged_data = get_source_data(panel, "points0"), get_source_data(panel, "flagged")
    scores_by_time = dict(zip(point_data["x"], point_data["y"], strict=True))
    assert [scores_by_time[time] for time in times[day_positions]] == scores[day_positions].tolist()
    flagged_positions = day_positions[is_flagged[day_positions]]
    assert len(flagged_positions) > 0
    assert np.intersect1d(flagged_data["position"], day_positions).tolist() == flagged_positions.tolist()
    assert_tooltip_contains(panel, (times[day_positions[10]], scores[day_positions[10]]), "2004-11-22 10:00")

    drag_lasso(panel, *day_start + HOUR_MILLISECONDS * np.array([5.5, 13.5]), bottom, top)
    wait_for_selection(lab, day_positions[6:14])
    click_button(workbench, "Show all")
    expect(search_rows(workbench, "2004-11-22", 24).first).to_contain_text("2004-11-22")


def test_traces_zoom_to_single_rows_and_rescale_for_the_sensor_of_each_event(lab):
    frame = demos.sensors(days=60).sel(station="park", drop=True).to_dataframe()
    spike_values = {"noise": (300, 150.0), "wind": (1000, 999.0)}
    for name, (position, value) in spike_values.items():
        frame.loc[frame.index[position], name] = value
    frame.to_parquet(lab.root_directory / "park.parquet")
    workbench = run_workbench(lab, lab.root_directory / "park.parquet")
    wait_for_plot(workbench.locator(".sl-explanation"))
    click_button(workbench, "Events")
    panel, times = workbench.locator(".sl-traces"), frame.index.as_unit("ms").astype("int64").to_numpy()
    assert get_source_data(panel, "points0")["x"] == []
    for name, (position, value) in spike_values.items():
        workbench.get_by_label("Search events").fill(f"{frame.index[position]:%Y-%m-%d %H:%M}")
        expect(workbench.locator(".sl-events tbody tr")).to_have_count(1)
        workbench.locator(".sl-events tbody tr", has_text=name).click()
        wait_until(lambda value=value: value in get_source_data(panel, "flagged0")["y"])
        wait_until(lambda: get_source_data(panel, "band0")["top"])
        charts = evaluate_on_charts(panel, "({ model }) => [model.title.text.text, model.y_range.end]")
        assert charts[1][0] == name
        assert value < charts[1][1] < 1.2 * value

        drag_mouse(panel, [(int(times[position + 5]), 0), (int(times[position + 15]), 1)])
        wait_until(lambda: len(get_source_data(panel, "points0")["x"]) < 15)
        point_data = get_source_data(panel, "points0")
        assert point_data["y"] == frame[name].iloc[np.searchsorted(times, point_data["x"])].tolist()
        wait_until(lambda value=value: evaluate_on_charts(panel, "({ model }) => model.y_range.end")[1] < value)


@pytest.mark.parametrize(("row_count", "selected_count"), [(400, 4), (8000, 24)])
def test_explanation_lasso_selects_the_explained_row_and_the_rows_that_are_not_drawn(lab, row_count, selected_count):
    rng = np.random.default_rng(0)
    diagonal = rng.random((row_count, 1)) + rng.choice([0, 2], (row_count, 1))
    diagonal[:selected_count] = rng.uniform(1.45, 1.55, (selected_count, 1))
    values = diagonal + rng.normal(0, 0.01, (row_count, 2))
    values[0] = 1.25, 1.75
    data_path = lab.root_directory / f"diagonal{row_count}.csv"
    pd.DataFrame(values, columns=["length", "width"]).to_csv(data_path, index=False)
    workbench = run_workbench(lab, data_path, "fullspace")
    lab.evaluate_python("0", "workbench.row = 0")
    panel = workbench.locator(".sl-explanation")
    wait_until(lambda: get_source_data(panel, "points3")["position"] == [0])
    drawn_positions = np.concatenate([get_source_data(panel, f"points{index}")["position"] for index in range(4)])
    is_sampled = not np.isin(range(selected_count), drawn_positions).all()
    assert is_sampled == (row_count == 8000) == ("The lasso also selects the others" in panel.inner_text())
    drag_lasso(panel, 1.15, 1.85, 1.15, 1.85)
    wait_for_selection(lab, range(selected_count))


def test_search_finds_players_and_the_explanation_draws_each_once_and_clickable(lab, shared_data):
    workbench = run_workbench(lab, shared_data / PLAYERS_PATH)
    player_frame = pd.read_csv(shared_data / PLAYERS_PATH)
    expect(search_rows(workbench, "sorloth", 1)).to_contain_text("Sørloth")
    search_rows(workbench, "Bayern", player_frame["team_title"].str.contains("Bayern").sum())
    search_rows(workbench, "Lewandowski", 1).click()
    panel = workbench.locator(".sl-explanation")
    wait_until(lambda: get_source_data(panel, "points3")["label"] == ["Robert Lewandowski"])
    layers = pd.concat({index: pd.DataFrame(get_source_data(panel, f"points{index}")) for index in range(4)})
    assert sorted(layers["position"]) == list(range(len(player_frame)))

    # Of the squares that mark the nearest rows, click the one that is furthest from any other point.
    pixels = np.array(to_page_coordinates(panel, layers[["x", "y"]].to_numpy(float).tolist()))
    square_pixels = pixels[layers.index.get_level_values(0) == 2]
    square_index = np.sort(np.linalg.norm(square_pixels[:, None] - pixels, axis=2))[:, 1].argmax()
    lab.page.mouse.click(*square_pixels[square_index].tolist())
    expect(panel.locator("h3")).to_contain_text(layers.loc[2, "label"].iloc[square_index])


def test_search_finds_one_grid_cell_by_its_label_and_the_map_names_its_location(lab, shared_data):
    workbench = run_workbench(lab, shared_data / "wild/reduced.nc", "fullspace")
    label = workbench.locator(".sl-rows tbody td > div").first.inner_text()
    expect(search_rows(workbench, label, 1)).to_contain_text(label)
    wait_for_plot(workbench.locator(".sl-explanation"))
    click_button(workbench, "Map")
    assert_tooltip_contains(workbench.locator(".sl-field-view"), (200, -21), re.compile(r"lon 20\d.*lat -2\d", re.S))


def test_data_panel_lists_the_columns_of_a_file_with_mixed_units(lab):
    weights = [f"{row_index / 3:.2f} kg" for row_index in range(58)] + ["10.84 lb"] * 2
    sl.planted(60, 4).assign(weight=weights).to_csv(lab.root_directory / "parcels.csv", index=False)
    workbench = open_workbench(lab, "'parcels.csv'")
    expect(workbench.locator(".sl-data .sl-error")).to_contain_text("10.84 lb")
    click_column(workbench, "weight")
    click_run_and_wait(workbench)
    assert lab.evaluate_python("workbench.result.columns") == ["x0", "x1", "x2", "x3"]


def test_data_panel_reads_a_corrected_file_and_a_changed_frame_when_they_are_picked_again(lab):
    data_path = lab.root_directory / "corrected.csv"
    data_path.write_text("")
    workbench = open_workbench(lab, setup_code="frame = sl.planted(90, 4)")
    data_panel, source_select = workbench.locator(".sl-data"), workbench.locator(".sl-data select").first
    source_select.select_option("File: corrected.csv")
    expect(data_panel.locator(".sl-error")).to_be_visible()
    sl.planted(70, 4).to_csv(data_path, index=False)
    source_select.select_option("File: corrected.csv")
    expect(data_panel).to_contain_text("70 rows · 4 attributes")

    source_select.select_option("Variable: frame")
    expect(data_panel).to_contain_text("90 rows · 4 attributes")
    lab.evaluate_python("0", "frame['x4'] = frame['x0'] * frame['x1']")
    source_select.select_option("Variable: frame")
    expect(data_panel).to_contain_text("90 rows · 5 attributes")


def test_data_panel_uses_a_column_again_after_it_was_the_group(lab, shared_data):
    workbench = open_workbench(lab, f"{str(shared_data / PLAYERS_PATH)!r}, 'fullspace'")
    data_panel, group_select = workbench.locator(".sl-data"), get_field(workbench, "Compare within").locator("select")
    expect(data_panel).to_contain_text("14 attributes")
    group_select.select_option("red_cards")
    expect(data_panel).to_contain_text("13 attributes")
    click_column(workbench, "games")
    expect(data_panel).to_contain_text("12 attributes")
    group_select.select_option("(all rows)")
    expect(data_panel).to_contain_text("13 attributes")
    click_run_and_wait(workbench)
    column_names = lab.evaluate_python("workbench.result.columns")
    assert (len(column_names), "red_cards" in column_names, "games" in column_names) == (13, True, False)


def test_compute_and_method_panels_ask_for_what_is_missing_or_invalid(lab):
    workbench = open_workbench(lab, "sl.planted(100, 4)")
    click_button(workbench, "Method")
    refine_field = get_field(workbench, "refine")
    for text, expected_error_count in (("many", 1), ("5", 0)):
        refine_field.locator("input").fill(text)
        refine_field.locator("input").press("Enter")
        expect(refine_field.locator(".sl-error")).to_have_count(expected_error_count)

    click_button(workbench, "Compute")
    compute_panel = workbench.locator(".sl-compute")
    expect(compute_panel).to_contain_text("1 worker connected")
    compute_panel.locator("select").select_option("A scheduler")
    expect(compute_panel).to_contain_text("Enter the scheduler's address")
    click_button(workbench, "Run")
    expect(workbench.locator(".sl-run")).to_contain_text("Enter the scheduler's address")
    expect(compute_panel).not_to_contain_text("connected")
    assert lab.evaluate_python("workbench.result is None")

    click_button(workbench, "Compute")
    compute_panel.locator("select").select_option("The embedded cluster")
    expect(workbench.locator(".sl-error")).to_have_count(0)


def test_export_panel_refuses_a_report_named_xlsx_and_withdraws_saved(lab):
    workbench = open_workbench(lab, "sl.detect(sl.planted(100, 4), progress=False)")
    click_button(workbench, "Export")
    export_panel, name_input = workbench.locator(".sl-export"), get_field(workbench, "File").locator("input")
    name_input.fill("flags.xlsx")
    click_button(export_panel, "Save")
    expect(export_panel.locator(".sl-error")).to_contain_text("must end in .html")
    assert not (lab.root_directory / "flags.xlsx").exists()

    export_panel.locator("select").select_option("Scores (Excel)")
    expect(name_input).to_have_value("outliers-scores.xlsx")
    click_button(export_panel, "Save")
    expect(export_panel).to_contain_text("Saved")
    assert len(pd.read_excel(lab.root_directory / "outliers-scores.xlsx", engine="openpyxl")) == 100
    click_button(workbench, "Outlier")
    expect(export_panel).not_to_contain_text("Saved")


def test_rows_explanation_and_pool_give_one_reason_after_refout(lab, shared_data):
    workbench = run_workbench(lab, shared_data / "real/ann_thyroid.csv", "refout")
    listed_names = workbench.locator(".sl-rows tbody small").first.inner_text()
    assert workbench.locator(".sl-why td:first-child").all_inner_texts() == listed_names.split(", ")
    click_button(workbench, "Pool")
    expect(workbench.locator(".sl-pool")).to_contain_text(f"it is explained by {listed_names}.")


@pytest.mark.parametrize(
    ("method", "tab_labels"), [("auto", ["Slice", "Events", "Compare"]), ("refout", ["Pool"]), ("fours", ["Graph"])]
)
def test_views_clip_no_text_in_a_narrow_window_with_the_sidebar(lab, method, tab_labels):
    setup_code = """
frame = sl.planted(300, 14).set_axis(pd.date_range("2024", periods=300, freq="h", name="time"))
frame = frame.rename(columns=lambda name: name.replace("x", "inlet_pressure_"))"""
    workbench = open_workbench(lab, f"frame, {method!r}, share=0.03", setup_code)
    previous_size = lab.page.viewport_size
    lab.page.set_viewport_size(previous_size | {"width": 900})
    try:
        click_run_and_wait(workbench)
        assert workbench.bounding_box()["width"] < 500
        for tab_label in tab_labels:
            click_button(workbench.locator(".sl-views"), tab_label)
            panel = workbench.locator(f".sl-views > .sl-{tab_label.lower()}")
            if tab_label == "Compare":
                click_button(panel, "Compare methods")
            wait_for_plot(panel)
            assert panel.evaluate(FIND_CLIPPED_TEXT_SCRIPT) == []
            legend_entries = [entry for entries in evaluate_on_charts(panel, CHECK_LEGEND_SCRIPT) for entry in entries]
            assert bool(legend_entries) == (tab_label not in ("Compare", "Graph"))
            assert [text for text, is_inside in legend_entries if not is_inside] == []
            if tab_label == "Graph":
                assert_graph_labels_are_readable(panel)
    finally:
        lab.page.set_viewport_size(previous_size)


def assert_graph_labels_are_readable(panel):
    wait_until(lambda: any(get_source_data(panel, "labels")["alpha"]))
    [(frame_width, frame_height, boxes)] = evaluate_on_charts(panel, MEASURE_GRAPH_LABELS_SCRIPT)
    left, right, top, bottom = np.array(boxes).T
    assert len(boxes) > len(get_source_data(panel, "attributes")["name"]) / 2
    assert ((left >= 0) & (right <= frame_width) & (top >= 0) & (bottom <= frame_height)).all()
    overlaps = (left[:, None] < right) & (left < right[:, None]) & (top[:, None] < bottom) & (top < bottom[:, None])
    np.testing.assert_array_equal(overlaps, np.eye(len(boxes)))


def test_quick_start_draws_every_plot_and_table_on_a_fresh_slow_page(lab):
    shutil.copy(Path(__file__).parents[2] / "notebooks/quickstart.ipynb", lab.root_directory)
    page = lab.open_notebook("quickstart.ipynb", height=4000, init_script=EXPIRE_WIDGET_TIMEOUT_SCRIPT)
    lab.execute_command("notebook:run-all-cells")
    for panel_selector in (".sl-rows", ".sl-subspaces"):
        expect(page.locator(f"{panel_selector} tbody tr").first).to_be_visible()
    cell_plot = page.locator(".jp-OutputArea-output:has(.sl-plot):not(:has(.sl-workbench))")
    for panel in (page.locator(".sl-explanation"), page.locator(".sl-subspaces"), cell_plot):
        assert len(get_source_data(panel, "points0")["x"]) > 100


@pytest.mark.skipif(
    not ((FIREFOX_PATH and GECKODRIVER_PATH) or is_skipping_forbidden()), reason="Firefox or geckodriver is not on PATH"
)
def test_firefox_goes_from_a_file_to_reviews_and_cleaned_data(lab):
    assert FIREFOX_PATH and GECKODRIVER_PATH, "Firefox or geckodriver is not on PATH"
    lab.close_page()
    data_path = lab.root_directory / "firefox.csv"
    frame = sl.planted(300, 4).drop(columns="outlier")
    frame.to_csv(data_path, index=False)
    expected = sl.detect(data_path)
    with start_firefox() as (driver, errors):
        wait_for = partial(wait_for_element, driver)
        driver.get(f"{lab.base_url}/lab/workspaces/firefox?token={lab.token}&subspace-lab={data_path.name}")
        wait_for(".sl-data", "300 rows")
        wait_for(".sl-actions button:enabled", "Run").click()
        wait_for(".sl-subspaces .sl-plot[aria-busy=false]")
        wait_for(".sl-rows tbody tr:nth-child(2)").click()
        wait_for(".sl-why p", str(expected.explain_at(int(expected.ranking(2)[1]))))
        ActionChains(driver).send_keys("o").perform()
        wait_for(".sl-review", "1 row reviewed, with 1 outlier")
        wait_for(".sl-why p", str(expected.explain_at(int(expected.ranking(1)[0]))))

        wait_for(".sl-explanation .sl-plot[aria-busy=false]")
        x_values, y_values = (frame[name] for name in expected.subspaces["attributes"][0][:2])
        left = max(np.lib.stride_tricks.sliding_window_view(np.sort(x_values), 2), key=np.ptp).mean()
        right, y_margin = x_values.max() + 0.03 * np.ptp(x_values), 0.03 * np.ptp(y_values)
        bottom, top = y_values.min() - y_margin, y_values.max() + y_margin
        corners = [(left, bottom), (right, bottom), (right, top), (left, top), (left, bottom)]
        drag_through_points(driver, wait_for(".sl-subspaces .sl-plot[aria-busy=false]"), corners)
        assert wait_for(".sl-rows .sl-help", "selected.").text.split()[0] == str((x_values > left).sum())

        wait_for(".sl-tab", "Export").click()
        Select(wait_for(".sl-export select")).select_by_visible_text("Cleaned data, flagged cells empty")
        wait_until(lambda: wait_for(".sl-export input").get_property("value") == "firefox-cleaned.csv")
        wait_for(".sl-export button", "Save").click()
        wait_for(".sl-export", "Saved")
        assert [text for text in errors if "[anywidget] Failed to initialize" not in text] == []
    cleaned_frame = pd.read_csv(lab.root_directory / "firefox-cleaned.csv")
    np.testing.assert_allclose(cleaned_frame[frame.columns], frame.mask(expected.cell_flags.to_numpy()))
