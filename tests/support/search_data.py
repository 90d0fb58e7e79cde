"""Synthetic data and helpers for the tests of search and clustering methods."""

import numpy as np

import subspace_lab as sl
from tests.reference import models as naive_models
from tests.reference import searches as naive

PLANTED_SUBSPACES = [(0, 1, 2), (4, 5), (5, 7, 8, 9)]
DATA_KINDS = ["continuous", "tied", "missing"]
NAIVE_MODELS = {sl.LOF: naive_models.lof, sl.DB: naive_models.db, sl.FastABOD: naive_models.fast_abod}


def make_clustered_points(row_count=3000, column_count=12, seed=0):
    """Return uniform noise with a fifth of the rows in a small box per planted subspace, and their indices."""
    rng = np.random.default_rng(seed)
    points, member_indices = rng.random((row_count, column_count)), np.split(rng.permutation(row_count), 5)[:3]
    for subspace, cluster_rows in zip(PLANTED_SUBSPACES, member_indices, strict=True):
        corner = rng.uniform(0.05, 0.85, len(subspace))
        points[np.ix_(cluster_rows, subspace)] = corner + rng.uniform(0, 0.08, (len(cluster_rows), len(subspace)))
    return points, member_indices


def list_clusters(clustering):
    return [
        (subspace, tuple(row_indices))
        for subspace, row_indices in zip(clustering.clusters.attributes, clustering.positions, strict=True)
    ]


def make_dependent_points(data_kind, row_count=150, column_count=5):
    rng = np.random.default_rng(DATA_KINDS.index(data_kind))
    points = rng.normal(size=(row_count, column_count))
    points[:, 1] += 2 * points[:, 0]
    points[:, 2] = points[:, 0] ** 2 + points[:, 2] / 2
    if data_kind == "tied":
        points = np.round(naive.scale_to_unit_interval(points) * 10) * 0.7
    if data_kind == "missing":
        points[rng.random(points.shape) < 0.08] = np.nan
    return points


def get_quality_by_subspace(result):
    return dict(zip(result.subspaces.attributes, result.subspaces.quality, strict=True))


def make_mixed_points(row_count, seed=0):
    """Return columns that are smooth, periodic, tied, binary, heavy-tailed and independent."""
    rng = np.random.default_rng(seed)
    x, noise = rng.random(row_count), rng.normal(size=(row_count, 4))
    shapes = [x, x**2 + noise[:, 0] / 9, np.sin(9 * x), np.sin(40 * x), np.sin(40 * x) + noise[:, 1], np.round(4 * x)]
    return np.column_stack([*shapes, x > 0.9, 1 / noise[:, 2], np.maximum(noise[:, 2], 0), noise[:, 3]])


def make_unit_points(row_count, column_count, seed=0):
    """Return values that min-max scaling leaves unchanged."""
    points = np.random.default_rng(seed).normal(size=(row_count, column_count))
    return (points - points.min(axis=0)) / np.ptp(points, axis=0)
