"""Naive implementations of RefOut and the exhaustive search, step by step as published."""

from itertools import combinations

import numpy as np
from scipy import stats


def compute_z_scores(model, points, subspace):
    scores = model(points[:, list(subspace)])
    return (scores - scores.mean()) / scores.std(ddof=1)


def compute_log_p(candidate, pool, z_values):
    scores_inside = [
        value for pool_member, value in zip(pool, z_values, strict=True) if set(candidate) <= set(pool_member)
    ]
    scores_outside = [
        value for pool_member, value in zip(pool, z_values, strict=True) if not set(candidate) <= set(pool_member)
    ]
    if min(len(scores_inside), len(scores_outside)) < 3:
        return 0.0
    inside_variance = np.var(scores_inside, ddof=1) / len(scores_inside)
    outside_variance = np.var(scores_outside, ddof=1) / len(scores_outside)
    degrees_of_freedom = (inside_variance + outside_variance) ** 2 / (
        inside_variance**2 / (len(scores_inside) - 1) + outside_variance**2 / (len(scores_outside) - 1)
    )
    return float(
        stats.t.logsf(
            (np.mean(scores_inside) - np.mean(scores_outside)) / np.sqrt(inside_variance + outside_variance),
            degrees_of_freedom,
        )
    )


def refine_subspace(pool, z_values, column_indices, beam_width, subspace_size):
    """Return the refined subspace's columns in the order of selection, and the best candidate's log p."""
    marginal_log_p = {column_index: compute_log_p([column_index], pool, z_values) for column_index in column_indices}
    level = [(column_index,) for column_index in column_indices]
    all_entries = []
    for _ in range(subspace_size):
        beam_entries = sorted(
            (compute_log_p(candidate, pool, z_values), len(candidate), candidate) for candidate in level
        )[:beam_width]
        all_entries += beam_entries
        kept_subspaces = {candidate for *_, candidate in beam_entries}
        extensions = {
            tuple(sorted({*parent, added_column}))
            for parent in kept_subspaces
            for added_column in column_indices
            if added_column not in parent
        }
        level = [
            subspace
            for subspace in extensions
            if all(subset in kept_subspaces for subset in combinations(subspace, len(subspace) - 1))
        ]
    column_order = []
    for candidate in [subspace for quality, _, subspace in sorted(all_entries) if quality < 0] + [column_indices]:
        column_order += sorted(set(candidate) - set(column_order), key=marginal_log_p.get)
    return column_order[:subspace_size], min(all_entries)[0]


def find_peak_scores(model, points, subspaces):
    """Return each row's highest z-score, and the first subspace in which it occurs."""
    z_values = np.array([compute_z_scores(model, points, subspace) for subspace in subspaces])
    return z_values.max(axis=0), [subspaces[index] for index in z_values.argmax(axis=0)]


def run_refout(model, points, pool, selected_count, beam_width, subspace_size):
    """Return the refined subspaces, and each row's score."""
    z_values = np.array([compute_z_scores(model, points, pool_member) for pool_member in pool])
    selected_rows = np.argsort(-z_values.max(axis=0))[:selected_count]
    refined_subspaces = {
        tuple(
            sorted(refine_subspace(pool, z_values[:, row_index], range(points.shape[1]), beam_width, subspace_size)[0])
        )
        for row_index in selected_rows
    }
    return refined_subspaces, find_peak_scores(model, points, sorted(refined_subspaces))[0]


def run_exhaustive(model, points, max_size):
    column_count = points.shape[1]
    return find_peak_scores(
        model,
        points,
        [
            subspace
            for subspace_size in range(1, max_size + 1)
            for subspace in combinations(range(column_count), subspace_size)
        ],
    )
