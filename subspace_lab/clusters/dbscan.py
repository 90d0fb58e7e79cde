"""scikit-learn's DBSCAN, run separately in each subspace."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
lazy from scipy.spatial.distance import cdist
lazy from sklearn.cluster import dbscan

from ..errors import InputError
from ..execution.executor import Executor
from ..execution.slices import create_subsample_slice
from ..models.ensemble import Subspace
from ..models.neighbours import Neighbours
from ..parameters import parameter
from .base import Clusterer, Partition

MAX_NEIGHBOUR_PAIRS = 100_000_000  # scikit-learn holds every row's neighbourhood at once
_PROBE_ROW_COUNT = 200  # rows sampled to estimate the number of neighbour pairs


@dataclass(frozen=True)
class DBSCAN(Clusterer):
    """Rows that are linked through dense neighbourhoods, in the full space or in given subspaces.

    The labels of the sample equal those of scikit-learn's DBSCAN. Any other row joins the cluster of its nearest core
    row, if that is within `eps`. An `eps` that gives over 100 million pairs of neighbours raises an `InputError`.

    References
    ----------
    M. Ester, H.-P. Kriegel, J. Sander and X. Xu, "A Density-Based Algorithm for Discovering Clusters in Large Spatial
    Databases with Noise", KDD 1996.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> data = sl.planted(600, 8, groups=[("clusters", 3)])
    >>> clustering = sl.cluster(data, sl.DBSCAN(eps=0.1), subspaces=[("x0", "x1", "x2")])
    >>> len(clustering.clusters)
    3
    """

    search_rows: ClassVar[int] = 20_000

    eps: float | None = parameter(
        None,
        "A neighbourhood's radius, on the scaled attributes. By default, the knee of the neighbours' distances.",
        kind=float,
        low=0,
        exclusive=True,
    )
    min_points: int = parameter(10, "Rows in the neighbourhood of a core row, itself included.", low=2, high=1000)

    def find_partitions(
        self, points: np.ndarray, subspaces: list[Subspace], executor: Executor
    ) -> tuple[list[Partition], list[str]]:
        shared_points = executor.broadcast(np.asarray, points)
        subspace_results = executor.stream(
            "clustering", _cluster_subspace, [(shared_points, subspace, self) for subspace in subspaces]
        )
        partitions, radii = [], []
        for subspace_index, (subspace, (labels, core_indices, eps)) in enumerate(
            zip(subspaces, subspace_results, strict=True)
        ):
            radii.append(eps)
            if len(core_indices):
                assign_labels = partial(_assign_labels, points[core_indices][:, subspace], labels[core_indices], eps)
                partitions.append(Partition(subspace, np.full(labels.max() + 1, subspace_index), assign_labels, labels))
        notes = []
        if self.eps is None:
            min_eps, max_eps = f"{min(radii):.3g}", f"{max(radii):.3g}"
            eps_range = min_eps if min_eps == max_eps else f"{min_eps} to {max_eps}"
            notes.append(f"eps is {eps_range}, from the knee of the neighbours' distances.")
        return partitions, notes


def _cluster_subspace(points: np.ndarray, subspace: Subspace, method: DBSCAN) -> tuple[np.ndarray, np.ndarray, float]:
    """Return each row's label, the indices of the core rows, and the `eps` that was used."""
    labels = np.full(len(points), -1)
    complete_indices = np.flatnonzero(~np.isnan(points[:, subspace]).any(axis=1))
    if len(complete_indices) < method.min_points:
        return labels, complete_indices[:0], method.eps or 0.0
    points = points[complete_indices][:, subspace]
    eps = method.eps or _find_knee(Neighbours(points).find_nearest(method.min_points - 1)[0][:, -1])
    # Duplicates are passed once, with a weight, in order of first appearance, which preserves scikit-learn's labels.
    _, first_indices, inverse_indices, duplicate_counts = np.unique(
        points, axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    appearance_order = np.argsort(first_indices)
    distinct_points = points[first_indices[appearance_order]]
    probe_points = distinct_points[create_subsample_slice(len(distinct_points), _PROBE_ROW_COUNT)]
    pair_count = (cdist(probe_points, distinct_points) <= eps).mean() * len(distinct_points) ** 2
    if pair_count > MAX_NEIGHBOUR_PAIRS:
        raise InputError(
            f"DBSCAN takes at most {MAX_NEIGHBOUR_PAIRS:,} pairs of neighbours, and eps={eps:.3g} gives about "
            f"{pair_count:,.0f}. Lower eps or search_rows, or use Clique."
        )
    core_indices, distinct_labels = dbscan(
        distinct_points, eps, min_samples=method.min_points, sample_weight=duplicate_counts[appearance_order]
    )
    labels[complete_indices] = distinct_labels[np.argsort(appearance_order)[inverse_indices]]
    return labels, complete_indices[first_indices[appearance_order[core_indices]]], eps


def _find_knee(distances: np.ndarray) -> float:
    """Return the sorted distance that lies farthest below the chord, enlarged slightly so that it is within eps."""
    sorted_distances = np.sort(distances)
    knee_index = np.argmax(
        np.linspace(sorted_distances[0], sorted_distances[-1], len(sorted_distances)) - sorted_distances
    )
    return float(sorted_distances[knee_index]) * 1.001 or 1e-6


def _assign_labels(core_points: np.ndarray, core_labels: np.ndarray, eps: float, points: np.ndarray) -> np.ndarray:
    distances, nearest_indices = Neighbours(core_points).find_nearest(1, points)
    return np.where(distances[:, 0] <= eps, core_labels[nearest_indices[:, 0]], -1)
