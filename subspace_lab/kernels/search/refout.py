"""RefOut's beam search for the columns whose presence in a pool subspace raises one row's score."""

import math

import numpy as np

from ..compiler.jit import kernel, leaf_helper
from ..compiler.numerics import add_reassociated, select_kth_smallest

BEST_LOG_P, CANDIDATE_ID, MARGINAL_LOG_P, MEAN_DIFFERENCE = range(4)
_MIN_GROUP_SIZE = 3  # on each side of Welch's test; otherwise log p is 0


@kernel
def compute_column_statistics(
    membership_matrix: np.ndarray, scores: np.ndarray, usable_mask: np.ndarray, beam_width: int, max_size: int
) -> np.ndarray:
    """Search candidate sets of up to `max_size` columns for one row, and return an array of shape (4, columns).

    For each column, BEST_LOG_P is the lowest log p among the kept candidates that contain it, CANDIDATE_ID identifies
    that candidate, MARGINAL_LOG_P is the log p of the column alone, and MEAN_DIFFERENCE is the difference between the
    mean scores with and without it. `membership_matrix[column, subspace]` is 0 or 1, and `scores` are the row's scores
    in the pool's subspaces, or NaN.
    """
    column_count, pool_size = membership_matrix.shape
    out = np.empty((4, column_count), np.float64)
    is_valid = np.empty(pool_size)
    centred_scores = np.empty(pool_size)
    contains_parent = np.empty(pool_size)
    valid_count = score_sum = total_squares = 0.0
    for i in range(pool_size):
        is_valid[i] = not math.isnan(scores[i])
        valid_count += is_valid[i]
        score_sum += scores[i] if is_valid[i] else 0.0
    for i in range(pool_size):
        centred_scores[i] = scores[i] - score_sum / valid_count if is_valid[i] else 0.0
        total_squares += centred_scores[i] ** 2

    # Both lists stay in lexicographic order. `candidate_sets` is truncated to the beam whenever it is full.
    parent_sets = np.empty((2 * beam_width, max_size), np.int64)
    candidate_sets = np.empty((2 * beam_width, max_size), np.int64)
    log_p = np.empty(2 * beam_width)
    scratch_values = np.empty(2 * beam_width)
    scratch_weights = np.empty(2 * beam_width)
    parent_count, candidate_id = 1, 0
    for subspace_size in range(1, max_size + 1):
        candidate_count, threshold = 0, np.inf
        for parent in range(parent_count):
            for i in range(pool_size):
                contains_parent[i] = is_valid[i]
            for position in range(subspace_size - 1):
                for i in range(pool_size):
                    contains_parent[i] *= membership_matrix[parent_sets[parent, position], i]
            # Single columns extend the empty set. Larger sets join a parent with a later sibling of equal prefix.
            first_sibling = 0 if subspace_size == 1 else parent + 1
            sibling_stop = column_count if subspace_size == 1 else parent_count
            for sibling in range(first_sibling, sibling_stop):
                added_column = sibling if subspace_size == 1 else parent_sets[sibling, subspace_size - 2]
                if subspace_size > 1 and _compare_sets(
                    parent_sets, parent, parent_sets, sibling, subspace_size - 2, subspace_size
                ):
                    break
                for position in range(subspace_size - 1):
                    candidate_sets[candidate_count, position] = parent_sets[parent, position]
                candidate_sets[candidate_count, subspace_size - 1] = added_column
                if not _has_all_subsets(parent_sets, parent_count, candidate_sets, candidate_count, subspace_size):
                    continue
                group_size = group_sum = group_squares = 0.0
                for i in range(pool_size):
                    contains_candidate = contains_parent[i] * membership_matrix[added_column, i]
                    group_size = add_reassociated(group_size, contains_candidate)
                    group_sum = add_reassociated(group_sum, contains_candidate * centred_scores[i])
                    group_squares = add_reassociated(
                        group_squares, contains_candidate * centred_scores[i] * centred_scores[i]
                    )
                log_p[candidate_count] = _compute_welch_log_p(
                    group_size,
                    group_sum,
                    group_squares,
                    valid_count - group_size,
                    total_squares - group_squares,
                    threshold if subspace_size > 1 else np.inf,
                )
                if subspace_size == 1:
                    out[BEST_LOG_P, added_column] = 0.0
                    out[CANDIDATE_ID, added_column] = -1.0
                    out[MARGINAL_LOG_P, added_column] = log_p[candidate_count]
                    out[MEAN_DIFFERENCE, added_column] = (
                        group_sum / group_size + group_sum / (valid_count - group_size)
                        if 0 < group_size < valid_count
                        else 0.0
                    )
                candidate_count += usable_mask[added_column] and log_p[candidate_count] < threshold
                if candidate_count == 2 * beam_width:
                    candidate_count, threshold = _truncate_to_beam(
                        candidate_sets, log_p, candidate_count, beam_width, scratch_values, scratch_weights
                    )
        if candidate_count > beam_width:
            candidate_count, _ = _truncate_to_beam(
                candidate_sets, log_p, candidate_count, beam_width, scratch_values, scratch_weights
            )
        parent_count = candidate_count
        parent_sets, candidate_sets = candidate_sets, parent_sets
        for candidate in range(parent_count):
            for position in range(subspace_size):
                if log_p[candidate] < out[BEST_LOG_P, parent_sets[candidate, position]]:
                    out[BEST_LOG_P, parent_sets[candidate, position]] = log_p[candidate]
                    out[CANDIDATE_ID, parent_sets[candidate, position]] = candidate_id
            candidate_id += 1
    return out


@leaf_helper
def _compare_sets(
    first_sets: np.ndarray,
    first_index: int,
    second_sets: np.ndarray,
    second_index: int,
    prefix_length: int,
    skipped_position: int,
) -> int:
    """Compare two sets by their first `prefix_length` columns, omitting `skipped_position` from the second."""
    for position in range(prefix_length):
        difference = (
            first_sets[first_index, position] - second_sets[second_index, position + (position >= skipped_position)]
        )
        if difference:
            return difference
    return 0


@leaf_helper
def _has_all_subsets(
    parent_sets: np.ndarray, count: int, candidate_sets: np.ndarray, candidate: int, subspace_size: int
) -> bool:
    """Return whether all subsets of the candidate are parents. The two that were joined need no check."""
    for skipped_position in range(subspace_size - 2):
        low, high, comparison = 0, count, 1
        while comparison and low < high:
            middle = (low + high) >> 1
            comparison = _compare_sets(
                parent_sets, middle, candidate_sets, candidate, subspace_size - 1, skipped_position
            )
            low, high = (middle + 1, high) if comparison < 0 else (low, middle)
        if comparison:
            return False
    return True


@leaf_helper
def _truncate_to_beam(
    sets: np.ndarray,
    log_p: np.ndarray,
    count: int,
    beam_width: int,
    scratch_values: np.ndarray,
    scratch_weights: np.ndarray,
) -> tuple[int, float]:
    """Keep the best `beam_width` sets, stably. Return their count and the highest log p among them."""
    for i in range(count):
        scratch_values[i], scratch_weights[i] = log_p[i], 1.0
    threshold = select_kth_smallest(scratch_values, scratch_weights, count, beam_width)
    tie_slots = beam_width
    for i in range(count):
        tie_slots -= log_p[i] < threshold
    kept_count = 0
    for i in range(count):
        tie_slots -= log_p[i] == threshold
        if log_p[i] < threshold or (log_p[i] == threshold and tie_slots >= 0):
            log_p[kept_count] = log_p[i]
            for position in range(sets.shape[1]):
                sets[kept_count, position] = sets[i, position]
            kept_count += 1
    return kept_count, threshold


@leaf_helper
def _compute_welch_log_p(
    group_size: float, group_sum: float, group_squares: float, rest_size: float, rest_squares: float, threshold: float
) -> float:
    """Return log p of Welch's one-sided test, for scores that sum to 0. Above `threshold` it may return 0."""
    if group_size < _MIN_GROUP_SIZE or rest_size < _MIN_GROUP_SIZE or group_squares + rest_squares == 0:
        return 0.0
    min_squares = 1e-12 * (group_squares + rest_squares)  # for groups without variance
    group_variance = max(group_squares - group_sum * group_sum / group_size, min_squares) / (
        group_size * (group_size - 1)
    )
    rest_variance = max(rest_squares - group_sum * group_sum / rest_size, min_squares) / (rest_size * (rest_size - 1))
    t = (group_sum / group_size + group_sum / rest_size) / math.sqrt(group_variance + rest_variance)
    # An early exit from a lower bound: Student's tail > the normal tail > the normal density / (t + 1).
    if threshold < -1 and (t <= 0 or -0.5 * t * t - math.log(2.51 * (t + 1)) > threshold):
        return 0.0
    group_term = group_variance * group_variance / (group_size - 1)
    rest_term = rest_variance * rest_variance / (rest_size - 1)
    degrees_of_freedom = (group_variance + rest_variance) ** 2 / (group_term + rest_term)  # Welch-Satterthwaite
    return compute_log_student_tail(t, degrees_of_freedom)


@leaf_helper
def compute_log_student_tail(t: float, degrees_of_freedom: float) -> float:
    """Return log P(T > t) without underflow, by the continued fraction of the incomplete beta function."""
    a = degrees_of_freedom / 2
    b = 0.5
    x = degrees_of_freedom / (degrees_of_freedom + t * t)
    y = t * t / (degrees_of_freedom + t * t)
    log_prefactor = math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b) + a * math.log(x) + b * math.log(y)
    mirrored = x > (a + 1) / (a + b + 2)
    if mirrored:
        a, b, x = b, a, y
    c, d = 1.0, 1 / (1 - (a + b) * x / (a + 1))
    fraction = d
    for step in range(2, 2000):  # Lentz's method
        m = step >> 1
        term = (-(a + m) * (a + b + m) if step & 1 else m * (b - m)) * x / ((a + step - 1) * (a + step))
        c, d = 1 + term / c, 1 / (1 + term * d)
        fraction *= c * d
        if step & 1 and abs(c * d - 1) < 1e-13:
            break
    log_two_sided = log_prefactor + math.log(fraction / a)
    log_one_sided = (math.log1p(-math.exp(log_two_sided)) if mirrored else log_two_sided) - math.log(2.0)
    return log_one_sided if t > 0 else math.log1p(-math.exp(log_one_sided))
