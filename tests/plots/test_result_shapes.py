"""Every view and the report, on results of every shape."""

import json
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import subspace_lab as sl
import subspace_widgets as sw
from subspace_widgets.workbench import find_tab_views

TABLE = sl.planted(240, 4).drop(columns="outlier")
HOURS = pd.date_range("2024-01-01", periods=240, freq="h")


def create_grid_dataset(**coords):
    shape = [len(values) for values in coords.values()]
    return xr.Dataset({name: (list(coords), TABLE[name].to_numpy().reshape(shape)) for name in TABLE}, coords)


RESULT_FACTORIES = {
    "array": lambda: sl.detect(TABLE.to_numpy()),
    "one attribute": lambda: sl.detect(TABLE[["x0"]]),
    "three rows": lambda: sl.detect(TABLE.head(3)),
    "equal scores": lambda: sl.detect(np.tile([[0.0, 1.0], [1.0, 0.0]], (30, 1)), "fullspace"),
    "noise": lambda: sl.detect(TABLE[["x2", "x3"]]),
    "wide subspace": lambda: sl.detect(sl.planted(60, 70, groups=[2]), "fullspace"),
    "missing values": lambda: sl.detect(TABLE.mask(np.random.default_rng(0).random(TABLE.shape) < 0.4)),
    "extreme value": lambda: sl.detect(TABLE.assign(x0=TABLE["x0"].mask(TABLE.index == 5, 1e30)), "hics"),
    "clashing names": lambda: sl.detect(TABLE.set_axis(["score", "attributes", "row", "label"], axis=1)),
    "repeated labels": lambda: sl.detect(TABLE.set_axis(["a", "b", None] * 80)),
    "two-level labels": lambda: sl.detect(TABLE.set_axis(pd.MultiIndex.from_product([HOURS[:80], list("abc")]))),
    "time zone": lambda: sl.detect(TABLE.set_axis(HOURS.tz_localize("Europe/Berlin"))),
    "missing times": lambda: sl.detect(TABLE.set_axis(HOURS.where(np.arange(240) % 9 > 0))),
    "model calendar": lambda: sl.detect(
        create_grid_dataset(time=xr.date_range("2000", periods=240, calendar="360_day"))
    ),
    "uneven map": lambda: sl.detect(
        create_grid_dataset(time=HOURS[:2], lat=np.arange(10.0)[::-1] ** 2, lon=np.arange(12))
    ),
    "many stations": lambda: sl.detect(create_grid_dataset(station=list("abcdefghijkl"), time=HOURS[:20])),
    "groups": lambda: sl.detect(TABLE.assign(side=["left", "right"] * 120), by="side"),
}


class ParsedPage(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.scripts = [], "", []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.cdata_elem == "script":
            self.scripts.append(data)
        else:
            self.text += data


def draw_every_view(result):
    workbench = sw.Workbench(result)
    try:
        scores = np.asarray(result.row_scores)
        for row_position in (np.nanargmin(scores), np.isnan(scores).argmax()):
            workbench.state.change(row=int(row_position))
            for view_class in (view for view in find_tab_views() if view.is_applicable(workbench.state)):
                workbench.view_tabs.open_tab(view_class)
            panels = [
                workbench.summary_panel,
                workbench.rows_panel,
                workbench.explanation_panel,
                *workbench.view_tabs.panels.values(),
            ]
            assert [panel.error_text.value for panel in panels if panel.error_text.value] == []
        json.dumps(workbench.rows_panel.grid.page, allow_nan=False)
    finally:
        workbench.close()


@pytest.mark.slow
@pytest.mark.parametrize("case_name", RESULT_FACTORIES)
def test_views_and_report_draw_every_shape_of_result(case_name, tmp_path, monkeypatch):
    monkeypatch.setattr("subspace_lab.results.report.EXPLAINED_ROW_COUNT", 2)
    result = RESULT_FACTORIES[case_name]()
    draw_every_view(result)
    result.report(tmp_path / "report.html")
    assert f"{int(result.flags.sum())} of {result.scores.size} rows" in ParsedPage(tmp_path / "report.html").text


@pytest.mark.slow
def test_views_draw_chunked_scores_and_loaded_results(tmp_path):
    data = xr.Dataset.from_dataframe(sl.planted(12_000, 4).set_axis(pd.date_range("2024", periods=12_000, name="time")))
    sample_sizes = {"search_rows": 500, "reference_rows": 500}
    result = sl.detect(data.chunk(time=5000), out=tmp_path / "scores.zarr", **sample_sizes)
    draw_every_view(result)
    result.save(tmp_path / "result.nc")
    loaded_workbench = sw.Workbench(sl.load(tmp_path / "result.nc"))
    assert loaded_workbench.rows_panel.error_text.value == loaded_workbench.explanation_panel.error_text.value == ""
    assert loaded_workbench.rows_panel.grid.page["keys"] == result.ranking(12).tolist()
    loaded_workbench.close()


@pytest.mark.slow
def test_report_is_self_contained_and_escapes_user_text(tmp_path):
    script_injection = "</script><script>alert(1)</script><!--"
    data = (
        TABLE.rename(columns={"x0": script_injection})
        .assign(same=1)
        .set_axis([f"{script_injection}{row_index}" for row_index in TABLE.index])
    )
    result = sl.detect(data)
    result.report(tmp_path / "report.html")
    page = ParsedPage(tmp_path / "report.html")

    for row_index in result.ranking(12):
        assert str(result.explain_at(int(row_index))) in page.text
    assert f"{script_injection}, x1" in page.text
    assert f"same{result.ignored['same']}" in page.text
    assert len(page.scripts) == 3
    assert "<" not in page.scripts[0]
    assert len(json.loads(page.scripts[0])["figures"]) == 13
    link_targets = [attributes[key] for _, attributes in page.tags for key in ("src", "href") if key in attributes]
    assert all(link.startswith(("#", "data:")) for link in link_targets)


def test_report_never_overwrites_the_input(tmp_path):
    TABLE.to_csv(path := tmp_path / "data.csv")
    original_bytes = path.read_bytes()
    with pytest.raises(sl.InputError):
        sl.detect(path).report(path)
    assert path.read_bytes() == original_bytes
