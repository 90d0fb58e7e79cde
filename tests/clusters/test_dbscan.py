"""DBSCAN, compared with scikit-learn and on planted clusters."""

import numpy as np
import pytest
from bokeh.models import Legend
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

import subspace_lab as sl


@pytest.mark.parametrize("decimal_count", [1, 9])
def test_dbscan_matches_scikit_learn_labels(decimal_count):
    points = np.round(np.random.default_rng(0).normal(size=(600, 2)), decimal_count)
    expected = DBSCAN(eps=0.16, min_samples=5).fit_predict(points)
    assert expected.max() > 3
    assert np.array_equal(sl.cluster(points, sl.DBSCAN(0.16, 5), scale=None).labels, expected)


def test_dbscan_defaults_find_blobs_in_subspaces_of_a_result():
    data = sl.planted(1500, 20, groups=[("clusters", 3)])
    blob_labels = np.round((data.x0 - 0.2) / 0.3)
    data.loc[:9, "x1"] = np.nan
    clustering = sl.cluster(data, "dbscan", subspaces=sl.detect(data, "fours"))
    assert list(clustering.clusters.attributes) == [("x0", "x1", "x2")] * 3
    assert (clustering.labels[:10] == -1).all()
    assert adjusted_rand_score(blob_labels, clustering.labels) > 0.9
    legend_items = clustering.plot(1).select_one({"type": Legend}).items
    legend_labels = [item.label["value"] for item in legend_items if item.visible]
    assert sorted(legend_labels) == ["cluster 0", "cluster 1", "cluster 2", "other rows"]
