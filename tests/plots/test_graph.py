"""The correlation graph of 4S."""

import numpy as np

import subspace_lab as sl
from subspace_lab.plots import graph


def test_graph_labels_name_their_nodes_and_point_away_from_the_ring_centre():
    rng = np.random.default_rng(0)
    values = rng.random((300, 1)) + 0.1 * rng.random((300, 12))
    chart = graph.plot(sl.detect(values, "fours"))
    node_data, label_data = (chart.select_one({"name": name}).data for name in ("attributes", "labels"))
    assert list(label_data["text"]) == node_data["name"]
    for axis in "xy":
        np.testing.assert_allclose(label_data[f"outward_{axis}"], node_data[axis] - node_data[axis].mean(), atol=1e-12)
