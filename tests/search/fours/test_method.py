"""4S, end to end."""

import dask.array as da
import numpy as np
import pytest

import subspace_lab as sl
from subspace_lab.analysis.metrics import compute_subspace_f1
from subspace_lab.plots import graph


@pytest.mark.slow
def test_fours_recovers_planted_groups_among_1000_columns():
    data = sl.planted(1000, 1000, groups=[20, 20, 15, 12, 10, 8, 5, 4, 3, 2])
    result = sl.detect(data, "fours")
    assert compute_subspace_f1(result.subspaces.attributes, data.attrs["subspaces"]) >= 0.95
    assert data.outlier[result.top(50).index].mean() > 0.9


@pytest.mark.slow
def test_fours_recovers_weak_groups_with_missing_edges():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(1000, 1000))
    planted_groups = [tuple(range(index, index + 20)) for index in range(0, 100, 20)]
    for group in planted_groups:
        points[:, group] += 0.53 * rng.normal(size=(1000, 1))
    result = sl.detect(points, "fours")
    assert len(result.details["cliques"]) > 100
    assert compute_subspace_f1(result.subspaces.attributes, planted_groups) >= 0.9
    assert (
        compute_subspace_f1(sl.detect(points, sl.FourS(merge=False, top=50)).subspaces.attributes, planted_groups) < 0.8
    )


def test_fours_notes_that_columns_are_independent():
    rng = np.random.default_rng(0)
    points = np.hstack([rng.normal(size=(400, 50)), rng.poisson(1, (400, 50))])
    points[rng.random(points.shape) < 0.2] = np.nan
    assert "beyond chance" in " ".join(sl.detect(points, "fours").notes)


@pytest.mark.cluster
def test_fours_graph_is_invariant_to_chunks_workers_and_monotone_transforms(two_processes):
    points = sl.planted(600, 40).drop(columns="outlier").to_numpy()
    expected = sl.detect(points, "fours").details
    actual = sl.detect(da.from_array(np.exp(5 * points), (170, 13)), "fours", client=two_processes).details
    assert all(np.array_equal(actual[key], expected[key]) for key in expected)


def test_graph_plot_shows_edges_and_cliques():
    result = sl.detect(sl.planted(500, 30, groups=[5, 4, 2]), "fours")
    chart = graph.plot(result)
    node_data, edge_data, cliques = (
        chart.select_one({"name": name}).data for name in ("attributes", "edges", "cliques")
    )
    assert node_data["name"] == [f"x{index}" for index in range(11)]
    assert len(set(node_data["colour"])) == 3
    assert len(edge_data["x0"]) == 10 + 6 + 1
    assert cliques["name"] == ["x0, x1, x2, x3, x4", "x5, x6, x7, x8"]
    with pytest.raises(sl.InputError, match="FourS"):
        graph.plot(sl.detect(sl.planted(100, 4), "fullspace"))
