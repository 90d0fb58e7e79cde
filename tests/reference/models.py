"""The outlier models in plain loops, straight from their definitions."""

from itertools import combinations

import numpy as np


def _compute_distances(points, new_points):
    """Compute the distance from each query to each row. A row is infinitely far from itself."""
    query_points = points if new_points is None else new_points
    distances = np.array([np.sqrt(np.square(points - query).sum(axis=1)) for query in query_points])
    if new_points is None:
        np.fill_diagonal(distances, np.inf)
    return distances


def _find_neighbourhood(distances, k):
    return np.flatnonzero(distances <= np.sort(distances)[k - 1] * (1 + 5e-11))


def _compute_radius(distances, k):
    """Compute the k-th distance; if it is 0, the k-th nonzero one, or a fraction of the largest."""
    if (kth_distance := np.sort(distances)[k - 1]) > 0:
        return kth_distance
    nonzero_distances = np.sort(distances[(distances > 0) & np.isfinite(distances)])[:k]
    return nonzero_distances[-1] * len(nonzero_distances) / k if len(nonzero_distances) else 1.0


def lof(points, k, new_points=None):
    reference_distances = _compute_distances(points, None)
    radii = np.array([_compute_radius(row, k) for row in reference_distances])

    def compute_density(row):
        neighbour_indices = _find_neighbourhood(row, k)
        return 1 / np.maximum(radii[neighbour_indices], row[neighbour_indices]).mean()

    densities = np.array([compute_density(row) for row in reference_distances])
    return np.array(
        [
            densities[_find_neighbourhood(row, k)].mean() / compute_density(row)
            for row in _compute_distances(points, new_points)
        ]
    )


def db(points, k, new_points=None):
    return np.sort(_compute_distances(points, new_points), axis=1)[:, :k].mean(axis=1)


def nearest(points, k, new_points=None):
    distances = _compute_distances(points, new_points)
    row_indices = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, row_indices, axis=1), row_indices


def fast_abod(points, k, new_points=None):
    unique_points = points[np.sort(np.unique(points, axis=0, return_index=True)[1])]
    scores = []
    for query in points if new_points is None else new_points:
        offset_vectors = sorted((row - query for row in unique_points if (row != query).any()), key=lambda u: u @ u)[:k]
        vector_pairs = list(combinations(offset_vectors, 2))
        angle_values = np.array([u @ v / (u @ u) / (v @ v) for u, v in vector_pairs])
        weights = np.array([1 / np.sqrt((u @ u) * (v @ v)) for u, v in vector_pairs])
        variance = np.average(np.square(angle_values - np.average(angle_values, weights=weights)), weights=weights)
        scores.append(-np.log(variance + 1e-12 / (offset_vectors[-1] @ offset_vectors[-1]) ** 2))
    return np.array(scores)
