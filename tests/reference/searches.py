"""Naive implementations of Corr, total correlation, Apriori, RIS, OUTRES, LOCI and CLIQUE, from their definitions."""

from collections import Counter
from itertools import combinations, product
from math import gamma, log

import networkx as nx
import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import entropy, kstest


def scale_to_unit_interval(points):
    minima, maxima = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    return (points - minima) / (maxima - minima)


def select_complete_rows(points, subspace):
    projected = points[:, list(subspace)]
    return projected[~np.isnan(projected).any(axis=1)]


def compute_corr(x, y):
    """The integral of (F_XY - F_X F_Y)^2, rectangle by rectangle."""
    x, y = select_complete_rows(np.column_stack([x, y]), (0, 1)).T
    x_levels, y_levels = np.unique(x), np.unique(y)
    x_below = (x[:, None] <= x_levels[:-1]).astype(float)
    y_below = (y[:, None] <= y_levels[:-1]).astype(float)
    difference = x_below.T @ y_below / len(x) - np.outer(x_below.mean(axis=0), y_below.mean(axis=0))
    return np.diff(x_levels) @ difference**2 @ np.diff(y_levels)


def compute_bin_indices(points, bin_count):
    return np.minimum(np.floor(np.round(scale_to_unit_interval(points) * bin_count, 9)), bin_count - 1)


def compute_grid_entropy(bin_indices):
    return entropy(list(Counter(map(tuple, bin_indices)).values()), base=2)


def compute_total_correlation(bin_indices, subspace):
    complete_rows = select_complete_rows(bin_indices, subspace)
    return sum(compute_grid_entropy(column[:, None]) for column in complete_rows.T) - compute_grid_entropy(
        complete_rows
    )


def compute_ris_quality(points, subspace, eps, min_points):
    complete_rows = select_complete_rows(scale_to_unit_interval(points), subspace)
    neighbour_counts = (np.round(cdist(complete_rows, complete_rows, "chebyshev"), 9) <= eps).sum(axis=1)
    uniform_count = len(complete_rows) * (len(complete_rows) - 1) * (1 - (1 - eps) ** 2) ** len(subspace)
    return (neighbour_counts[neighbour_counts >= min_points] - 1).sum() / uniform_count or -np.inf


def run_apriori(column_count, compute_quality, cutoff, prune=True):
    """Return {subspace: quality} of the kept subspaces that no superset dominates."""
    kept_quality, subspace_size = {}, 2
    candidates = list(combinations(range(column_count), 2))
    while candidates:
        candidate_quality = {subspace: round(compute_quality(subspace), 11) for subspace in candidates}
        kept_quality |= {
            subspace: candidate_quality[subspace]
            for subspace in sorted(candidate_quality, key=lambda candidate: -candidate_quality[candidate])[:cutoff]
            if candidate_quality[subspace] > -np.inf
        }
        subspace_size += 1
        larger_subspaces = combinations(range(column_count), subspace_size)
        candidates = [
            subspace
            for subspace in larger_subspaces
            if all(subset in kept_quality for subset in combinations(subspace, subspace_size - 1))
        ]
    dominated = {
        subset
        for subspace in kept_quality
        for subset in combinations(subspace, len(subspace) - 1)
        if kept_quality.get(subset, np.inf) < kept_quality[subspace]
    }
    return {subspace: value for subspace, value in kept_quality.items() if not (prune and subspace in dominated)}


def compute_outres_scores(points, eps, max_size):
    points, scores = scale_to_unit_interval(points), np.zeros(len(points))

    def compute_bandwidth(subspace_size, row_count):
        constant = 8 * gamma(subspace_size / 2 + 1) * (subspace_size + 4) * 2**subspace_size
        return (constant / row_count) ** (1 / (subspace_size + 4))

    def visit_subspace(subspace, row_indices):
        complete_points = select_complete_rows(points, subspace)
        radius = (
            eps * compute_bandwidth(len(subspace), len(complete_points)) / compute_bandwidth(2, len(complete_points))
        )

        def compute_density(queries):
            return np.maximum(1 - (cdist(queries, complete_points) / radius) ** 2, 0).mean(axis=1)

        densities, relevant_rows = compute_density(complete_points), []
        for row_index in row_indices:
            point = points[row_index, list(subspace)]
            if np.isnan(point).any():
                continue
            neighbour_mask = cdist([point], complete_points)[0] <= radius + 1e-9
            lower_bounds = np.maximum(point - radius, 0)
            upper_bounds = np.minimum(point + radius, 1)
            scaled_neighbours = (complete_points[neighbour_mask] - lower_bounds) / (upper_bounds - lower_bounds)
            if all(
                kstest(column, "uniform", method="asymp").statistic > 1.63 / neighbour_mask.sum() ** 0.5
                for column in scaled_neighbours.T
            ):
                relevant_rows.append(row_index)
                row_density = compute_density([point])[0]
                standard_deviation = densities[neighbour_mask].std()
                if (
                    standard_deviation > 1e-9
                    and (deviation := (densities[neighbour_mask].mean() - row_density) / (2 * standard_deviation)) >= 1
                ):
                    scores[row_index] -= log(row_density / deviation)
        if len(subspace) < max_size:
            for column_index in range(subspace[-1] + 1, points.shape[1]):
                visit_subspace((*subspace, column_index), relevant_rows)

    for column_index in range(points.shape[1]):
        visit_subspace((column_index,), range(len(points)))
    return scores


def compute_loci_score(points, row_index, k, min_points, alpha):
    distances = cdist(points, points)
    max_radius = np.sort(distances[row_index])[k - 1] if k < len(points) else np.inf
    scores = []
    for radius in np.unique([distances[row_index], distances[row_index] / alpha]):
        neighbour_mask = distances[row_index] <= radius + 1e-11
        if radius <= max_radius + 1e-11 and neighbour_mask.sum() >= min_points:
            counts = (distances <= alpha * radius + 1e-11).sum(axis=1)
            standard_deviation = counts[neighbour_mask].std()
            scores.append(
                (counts[neighbour_mask].mean() - counts[row_index]) / standard_deviation if standard_deviation else 0
            )
    return max(scores, default=0)


def find_clique_clusters(points, bin_count, density):
    """Return the set of (subspace, row indices) of every cluster in every subspace."""
    bin_indices, clusters = compute_bin_indices(points, bin_count), set()
    for subspace_size in range(1, points.shape[1] + 1):
        for subspace in combinations(range(points.shape[1]), subspace_size):
            cell_counts = Counter(map(tuple, select_complete_rows(bin_indices, subspace)))
            graph = nx.empty_graph(cell for cell, count in cell_counts.items() if count >= density * len(points) - 1e-9)
            graph.add_edges_from(
                (first_cell, second_cell)
                for first_cell, second_cell in product(graph, graph)
                if np.abs(np.subtract(first_cell, second_cell)).sum() == 1
            )
            for component in nx.connected_components(graph):
                member_rows = [
                    row_index for row_index, cell in enumerate(bin_indices[:, subspace]) if tuple(cell) in component
                ]
                clusters.add((subspace, tuple(member_rows)))
    return clusters
