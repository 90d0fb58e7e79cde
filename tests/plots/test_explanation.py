"""The plot of an explanation."""

import numpy as np

import subspace_lab as sl
import subspace_widgets as sw
from subspace_lab.plots.explanation import create_explanation_scene


def test_explanation_plot_shows_the_row_on_axes_with_units():
    data = sw.demos.sensors(days=7)
    explanation = sl.detect(data, columns=["sunlight", "solar_power"], time=False).explain(("2024-06-06 12:00", "park"))
    figure, row = explanation.plot(), data.sel(time="2024-06-06 12:00", station="park")
    axis_titles = [figure.select_one({"name": axis}).axis_label.text for axis in "xy"]
    point_data = figure.select_one({"name": "points3"}).data
    assert dict(zip(axis_titles, (*point_data["x"], *point_data["y"]), strict=True)) == {
        "sunlight (W/m²)": row.sunlight.item(),
        "solar_power (kW)": row.solar_power.item(),
    }


def test_explanation_scene_draws_each_row_once_and_selectable():
    result = sl.detect(sl.planted(300, 4), "hics")
    scene = create_explanation_scene(result.explain_at(int(result.ranking(1)[0])), selectable=True)
    positions_by_layer = [scene.properties[f"points{index}"]["data"]["position"] for index in range(4)]
    assert sorted(np.concatenate(positions_by_layer)) == list(range(300))
    assert len(positions_by_layer[2]) > 0
