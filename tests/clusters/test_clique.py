"""CLIQUE, compared with its definition and on planted clusters."""

from collections import Counter

import numpy as np
import pytest

import subspace_lab as sl
from subspace_lab.clusters.units import DenseUnits, prune_by_coverage
from tests.reference import searches as naive
from tests.support.search_data import (
    PLANTED_SUBSPACES,
    list_clusters,
    make_clustered_points,
)


@pytest.mark.parametrize("seed", range(4))
def test_clique_matches_naive_implementation(seed):
    rng = np.random.default_rng(seed)
    points = rng.beta(0.7, 1.5, (200, 5))
    points[:, 1] = np.round(points[:, 0] + points[:, 1] / 3, 1)
    points[rng.random(points.shape) < 0.05 * (seed % 2)] = np.nan
    actual = list_clusters(sl.cluster(points, sl.Clique(bins=5, density=0.02, redundant=True)))
    assert sorted(actual) == sorted(naive.find_clique_clusters(points, 5, 0.02))
    assert max(len(subspace) for subspace, _ in actual) >= 3


@pytest.mark.parametrize("seed", range(6))
def test_clique_recovers_only_planted_clusters(seed):
    points, member_indices = make_clustered_points(seed=seed)
    actual = dict(list_clusters(clustering := sl.cluster(points)))
    assert sorted(clustering.clusters.attributes) == PLANTED_SUBSPACES
    for subspace, cluster_rows in zip(PLANTED_SUBSPACES, member_indices, strict=True):
        assert np.isin(actual[subspace], cluster_rows).mean() > 0.8
        # The grid loses a cluster's corners: exactly the cells that are not dense.
        row_cells = [tuple(cell) for cell in naive.compute_bin_indices(points, 10)[:, subspace]]
        cell_counts = Counter(row_cells)
        cluster_counts = Counter(row_cells[row_index] for row_index in cluster_rows)
        assert np.isin(
            [row_index for row_index in cluster_rows if cluster_counts[row_cells[row_index]] >= 100], actual[subspace]
        ).all()
        assert all(cell_counts[row_cells[row_index]] >= 60 for row_index in actual[subspace])
    low_density_clusters = dict(list_clusters(sl.cluster(points, sl.Clique(density=0.003))))
    assert sorted(low_density_clusters) == PLANTED_SUBSPACES
    assert all(set(low_density_clusters[subspace]) >= set(actual[subspace]) for subspace in PLANTED_SUBSPACES)


def test_clique_finds_no_clusters_in_uniform_data():
    clustering = sl.cluster(np.random.default_rng(0).random((1000, 20)))
    assert clustering.clusters.empty
    assert (clustering.labels == -1).all()
    assert clustering.members.shape == (0, 1000)
    assert "0 clusters" in repr(clustering)
    with pytest.raises(sl.InputError, match="No cluster"):
        clustering.plot()


def test_prune_by_coverage_splits_at_the_drop_in_coverage():
    units = np.array([[0, 10], [0, 20], [1, 21], [0, 30], [10, 20], [10, 30], [20, 30]])
    kept_units = prune_by_coverage(DenseUnits(units, np.array([900, 450, 452, 31, 30, 901, 32])), 10)
    assert kept_units.units.tolist() == [[0, 10], [0, 20], [1, 21], [10, 30]]


def test_clique_prune_and_max_size_only_remove_clusters():
    points, _ = make_clustered_points()
    all_clusters = set(list_clusters(sl.cluster(points, sl.Clique(redundant=True))))
    assert set(list_clusters(sl.cluster(points, sl.Clique(redundant=True, prune=True)))) < all_clusters
    small_clusters = set(list_clusters(sl.cluster(points, sl.Clique(redundant=True, max_size=2))))
    assert small_clusters == {cluster for cluster in all_clusters if len(cluster[0]) <= 2}


def test_clique_stops_with_a_note_past_the_unit_limit():
    clustering = sl.cluster(np.random.default_rng(0).random((300, 1)) * np.arange(1, 41), sl.Clique(top=5))
    assert "search stopped" in " ".join(clustering.notes)
    assert len(clustering.clusters) == 5
