"""The `cluster` function: coordinates, chunked input and validation."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import subspace_lab as sl
from tests.support.search_data import list_clusters, make_clustered_points


def test_cluster_returns_members_on_input_coordinates():
    points, _ = make_clustered_points()
    coords = {"time": pd.date_range("2020", periods=1000, freq="h"), "station": list("abc")}
    data = xr.Dataset(
        {f"v{index}": (("time", "station"), 50 * points[:, index].reshape(-1, 3)) for index in range(12)}, coords
    )
    clustering = sl.cluster(data, sample_dims=["time", "station"])
    assert clustering.members.dims == ("cluster", "time", "station")
    assert clustering.members.sum(["time", "station"]).values.tolist() == clustering.clusters["size"].tolist()
    assert ((clustering.labels == 0) == clustering.members.sel(cluster=0)).all()
    column_name, bounds = next(iter(clustering.clusters.bounds[1].items()))
    member_values = data[column_name].to_series()[clustering.rows(1)]
    assert bounds == (member_values.min(), member_values.max())


@pytest.mark.cluster
@pytest.mark.parametrize(("method", "subspaces"), [("clique", None), ("dbscan", [(4, 5), (0, 1, 2)])])
def test_cluster_assigns_all_rows_independently_of_chunks_and_workers(method, subspaces, two_processes):
    points, member_indices = make_clustered_points(45_000)
    method = sl.DBSCAN(0.02, 30) if method == "dbscan" else method
    options = {"subspaces": subspaces, "search_rows": 3000}
    expected = sl.cluster(points, method, **options)
    on_workers = sl.cluster(da.from_array(points, (7000, 5)), method, client=two_processes, **options)
    assert list_clusters(on_workers) == list_clusters(expected)
    assert np.isin(member_indices[1], dict(list_clusters(expected))[4, 5]).mean() > 0.8


@pytest.mark.parametrize(
    ("shape", "method", "options", "message"),
    [
        ((50, 3), "hics", {}, "clique, dbscan"),
        ((50, 3), "clique", {"subspaces": [(0, 1)]}, "own subspaces"),
        ((50, 3), "dbscan", {"subspaces": [(0, 7)]}, "has no 7"),
        ((50, 3), "dbscan", {"subspaces": [0, 1]}, "list of tuples"),
        ((50, 3), "dbscan", {"scale": "z"}, "scale must be"),
        ((50, 1500), "clique", {}, "10,000 attributes times bins"),
        ((20_000, 2), sl.DBSCAN(eps=1), {}, "Lower eps"),
    ],
)
def test_cluster_rejects_invalid_arguments(shape, method, options, message):
    with pytest.raises(sl.InputError, match=message):
        sl.cluster(np.random.default_rng(0).random(shape), method, **options)
