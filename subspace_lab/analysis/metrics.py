"""How well scores and subspaces agree with the truth."""

from collections.abc import Collection, Hashable, Iterable

import numpy as np
lazy from sklearn.metrics import average_precision_score, roc_auc_score

Attributes = Collection[Hashable]


def compute_ranking_metrics(truth: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    """ROC AUC, average precision, and precision among as many rows as there are outliers. NaN ranks last."""
    ranks = np.unique(np.where(np.isnan(scores), -np.inf, scores), return_inverse=True)[1]
    outlier_count = int(truth.sum())
    cutoff_rank = np.partition(ranks, -outlier_count)[-outlier_count]
    # Rows that tie at the cutoff count fractionally, so that row order decides nothing.
    hit_count = truth[ranks > cutoff_rank].sum() + truth[ranks == cutoff_rank].mean() * (
        outlier_count - (ranks > cutoff_rank).sum()
    )
    return {
        "roc_auc": float(roc_auc_score(truth, ranks)),
        "average_precision": float(average_precision_score(truth, ranks)),
        "precision_at_n": float(hit_count / outlier_count),
    }


def compute_subspace_f1(found_subspaces: Iterable[Attributes], true_subspaces: Iterable[Attributes]) -> float:
    """The F1 of two lists of subspaces, where each subspace counts with the F1 of its best match in the other list."""
    true_sets = [set(subspace) for subspace in true_subspaces]
    f1_matrix = np.array(
        [
            [2 * len(expected.intersection(actual)) / (len(actual) + len(expected)) for expected in true_sets]
            for actual in found_subspaces
        ]
    )
    if not f1_matrix.any():
        return 0.0
    precision, recall = f1_matrix.max(axis=1).mean(), f1_matrix.max(axis=0).mean()
    return float(2 * precision * recall / (precision + recall))


def compute_attribution_jaccard(
    attributed_subspaces: Iterable[Attributes], true_subspaces: Iterable[Iterable[Attributes]]
) -> float:
    """The mean Jaccard index of the subspace named for each outlier and the closest of its true ones."""
    jaccard_indices = [
        max(len({*actual} & {*expected}) / len({*actual, *expected}) for expected in choices)
        for actual, choices in zip(attributed_subspaces, true_subspaces, strict=True)
    ]
    return float(np.mean(jaccard_indices))
