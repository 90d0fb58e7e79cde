"""Trimmed stepwise least squares on terms whose cross-products are known."""

from typing import Any, NamedTuple

import numpy as np

from ..compiler.jit import inline_helper, kernel, leaf_helper
from ..compiler.numerics import add_reassociated, as_int64, as_unsigned, select_kth_smallest
from .stepwise import select_terms

_ZERO_FACTOR = 40  # a zero factor lowers the logarithm of a product by this much, which makes the product zero
_NORMAL_UPPER_QUARTILE = 1.15  # of the absolute value


class TermSelection(NamedTuple):
    """The part of a pool of terms that one regression uses."""

    matrix: np.ndarray  # the pool's centred terms, float64 by (term, row)
    products: np.ndarray  # of the matrix with itself
    row_indices: np.ndarray  # ascending; where the target and all terms are usable
    term_indices: np.ndarray
    term_candidates: np.ndarray  # for each of those terms, the candidate column that it is a function of
    zero_fractions: np.ndarray  # the mean of a term that indicates a zero, and follows a logarithm; else NaN


class FitSettings(NamedTuple):
    is_log: bool  # a response of 0 is then censored: any prediction below it is right
    min_scale: float
    tie_scale: float
    max_fit_count: int
    term_penalty: float
    min_column_gain: float
    trim_deviations: float
    rule_support: float


@kernel
def centre_terms(
    values: np.ndarray,  # float32 by (term, row)
    is_usable: np.ndarray,  # by (column, row)
    term_columns: np.ndarray,
    rows: np.ndarray,
    matrix: np.ndarray,  # float64 output by (term, index into `rows`), 0 where the term's column is not usable
    means: np.ndarray,  # output by term
) -> None:
    for term in range(len(values)):
        source, mask, target = values[term], is_usable[term_columns[term]], matrix[term]
        total, count = 0.0, 0
        for index in range(len(rows)):
            row = as_unsigned(rows[index])
            total = add_reassociated(total, source[row] if mask[row] else 0.0)
            count += mask[row]
        mean = means[term] = total / max(count, 1)
        for index in range(len(rows)):
            row = as_unsigned(rows[index])
            target[index] = source[row] - mean if mask[row] else 0.0


@kernel
def fit_terms(
    design: TermSelection,
    is_main: np.ndarray,  # see `select_terms`
    responses: np.ndarray,  # float64 by (response, index into `row_indices`); two are an angle's cosine and sine
    settings: FitSettings,
    weights: np.ndarray,  # output by (response, term), and the intercept last
    residuals: np.ndarray,  # output; of an angle in turns
) -> None:
    """Select and fit terms, leave out the rows with large residuals, and repeat."""
    term_count, (response_count, row_count) = len(design.term_indices), responses.shape
    size = term_count + response_count
    products, means = np.zeros((size, size)), np.empty(size)
    is_selected, is_kept = np.empty(term_count, np.bool_), np.empty(row_count, np.bool_)
    magnitudes, counts = np.empty(row_count), np.empty(row_count)
    min_response, uncensored_count = 0.0 if settings.is_log else -np.inf, as_int64(0)
    for row in range(row_count):
        is_kept[row] = responses[0, row] > min_response
        uncensored_count += is_kept[row]
    if uncensored_count < row_count:
        _exclude_zero_violations(design, responses[0], uncensored_count, settings.rule_support, is_kept)

    scale = np.inf
    for _ in range(settings.max_fit_count):
        kept_count = _compute_centred_products(design, responses, is_kept, products, means)
        term_gain = settings.term_penalty / kept_count
        column_gain = max(term_gain, settings.min_column_gain / response_count)
        residual_floor = kept_count * settings.min_scale**2
        select_terms(products, design.term_candidates, is_main, term_gain, column_gain, residual_floor, is_selected)
        _read_weights(design, products, means, is_selected, settings.is_log, weights)
        _compute_residuals(design, responses, weights, min_response, residuals)
        if settings.max_fit_count == 1:
            return

        for row in range(row_count):
            magnitudes[row] = abs(residuals[row]) if abs(residuals[row]) < np.inf else np.inf  # never NaN
            counts[row] = responses[0, row] > min_response
        upper_quartile = select_kth_smallest(magnitudes, counts, row_count, 3 * uncensored_count // 4 + 1.0)
        previous_scale, scale = scale, max(upper_quartile / _NORMAL_UPPER_QUARTILE, settings.min_scale)
        max_residual, has_changed = settings.trim_deviations * max(scale, settings.tie_scale), False
        for row in range(row_count):
            is_inside = (responses[0, row] > min_response) & (abs(residuals[row]) <= max_residual)
            has_changed |= is_inside != is_kept[row]
            is_kept[row] = is_inside
        if scale > 0.9 * previous_scale or not has_changed:
            return


@leaf_helper
def _exclude_zero_violations(
    design: TermSelection, logarithms: np.ndarray, positive_count: int, rule_support: float, is_kept: np.ndarray
) -> None:
    """Exclude the few rows where a factor is zero and the target is not. Their leverage would bend a product."""
    rows = design.row_indices
    for term in range(len(design.term_indices)):
        if design.zero_fractions[term] > 0:
            pool_term, zero_count, violation_count = design.term_indices[term], 0, 0
            for index in range(len(rows)):
                is_zero = design.matrix[pool_term, rows[index]] > 0
                zero_count += is_zero
                violation_count += is_zero & (logarithms[index] > 0)
            chance_count = zero_count * positive_count / len(rows)  # if the two were independent
            if violation_count < (1 - rule_support) * chance_count:
                for index in range(len(rows)):
                    is_kept[index] &= design.matrix[pool_term, rows[index]] <= 0


@inline_helper
def _compute_centred_products(
    design: TermSelection, responses: np.ndarray, is_kept: np.ndarray, products: np.ndarray, means: np.ndarray
) -> int:
    """Subtract the other rows from the pool's products, and append the responses. Returns the number of kept rows."""
    matrix, rows, terms = design.matrix, design.row_indices, design.term_indices
    term_count, pool_row_count = len(terms), matrix.shape[1]
    other_rows, other_count, index = np.empty(pool_row_count, np.int64), 0, 0
    for row in range(pool_row_count):
        is_complete = index < len(rows) and rows[index] == row
        other_rows[other_count] = row
        other_count += not (is_complete and is_kept[index])
        index += is_complete
    kept_count = max(pool_row_count - other_count, 1)

    others = np.empty((other_count, term_count))
    for term in range(term_count):
        total = 0.0
        for index in range(other_count):
            others[index, term] = matrix[terms[term], other_rows[index]]
            total += others[index, term]
        means[term] = -total / kept_count
    for term in range(term_count):
        pool_products, own_products = design.products[terms[term]], products[term]
        for other_term in range(term + 1):
            product = pool_products[as_unsigned(terms[other_term])]
            own_products[other_term] = product - kept_count * means[term] * means[other_term]
        for index in range(other_count):
            factor, values = others[index, term], others[index]
            for other_term in range(term + 1):
                own_products[other_term] -= factor * values[other_term]

    centred = np.empty((len(responses), pool_row_count))
    for response in range(len(responses)):
        term, values = term_count + response, responses[response]
        total = 0.0
        for index in range(len(rows)):
            total = add_reassociated(total, values[index] * is_kept[index])
        mean = means[term] = total / kept_count
        for row in range(pool_row_count):
            centred[response, row] = 0
        for index in range(len(rows)):
            centred[response, as_unsigned(rows[index])] = (values[index] - mean) * is_kept[index]
        for other_term in range(term + 1):
            other_values = matrix[terms[other_term]] if other_term < term_count else centred[other_term - term_count]
            total = 0.0
            for row in range(pool_row_count):
                total = add_reassociated(total, other_values[row] * centred[response, row])
            products[term, other_term] = total
    return kept_count


@leaf_helper
def _read_weights(
    design: TermSelection,
    swept_products: np.ndarray,
    means: np.ndarray,
    is_selected: np.ndarray,
    is_log: bool,
    weights: np.ndarray,
) -> None:
    term_count = len(is_selected)
    for response in range(len(weights)):
        intercept, previous_weight = means[term_count + response], 0.0
        for term in range(term_count):
            weight = swept_products[term_count + response, term] if is_selected[term] else 0.0
            intercept -= weight * means[term]
            # Where a factor is never zero unless the target is, a zero factor predicts zero.
            zero_fraction = design.zero_fractions[term]
            if is_log and previous_weight > 0 and weight == 0 and means[term] + zero_fraction < 1e-3:
                weight = -_ZERO_FACTOR
                intercept += weight * zero_fraction
            weights[response, term] = previous_weight = weight
        weights[response, term_count] = intercept


@inline_helper
def _compute_residuals(
    design: TermSelection, responses: np.ndarray, weights: np.ndarray, min_prediction: float, residuals: np.ndarray
) -> None:
    predictions = np.empty((len(responses), design.matrix.shape[1]))
    for response in range(len(responses)):
        target = predictions[response]
        for row in range(len(target)):
            target[row] = weights[response, len(design.term_indices)]
        for term in range(len(design.term_indices)):
            weight, source = weights[response, term], design.matrix[design.term_indices[term]]
            if weight != 0:
                for row in range(len(target)):
                    target[row] += weight * source[row]
    for index in range(len(residuals)):
        row = as_unsigned(design.row_indices[index])
        if len(responses) == 1:
            residuals[index] = responses[0, index] - max(predictions[0, row], min_prediction)
        else:
            angle = np.arctan2(responses[1, index], responses[0, index])
            turns = (angle - np.arctan2(predictions[1, row], predictions[0, row])) / (2 * np.pi)
            residuals[index] = turns - np.rint(turns)


@kernel
def summarize_errors(
    residuals: np.ndarray,
    target: np.ndarray,  # 0 at the column's median
    logarithms: np.ndarray,  # of the target, if the residuals are; else empty
    log_unit: float,  # the change of the target for a unit of its logarithm, where that is 0
    tolerance: float,  # the residual that an exact rule leaves ...
    rounding_error: float,  # ... and what rounding adds, in the target's units
    min_scale: float,
) -> tuple[Any, ...]:
    """Return the fields of `cells.regression._ErrorSummary`."""
    error_sum, deviation_sum, log_error_sum, error_product = 0.0, 0.0, 0.0, 1.0
    inexact_count = obeying_count = informative_count = informative_obeying_count = 0
    for row in range(len(residuals)):
        error, unit = abs(residuals[row]), 1.0
        if len(logarithms):
            unit = np.exp(logarithms[row]) * log_unit
            error = unit * abs(np.exp(-min(max(residuals[row], -50.0), 50.0)) - 1)
        error_sum, deviation_sum = error_sum + error, deviation_sum + abs(target[row])
        error_product *= error + min_scale
        if not 1e-100 < error_product < 1e100:
            log_error_sum, error_product = log_error_sum + np.log(error_product), 1.0
        is_obeying, is_informative = error <= tolerance * unit + rounding_error, target[row] != 0
        inexact_count += error > min_scale / 10
        obeying_count += is_obeying
        informative_count += is_informative
        informative_obeying_count += is_obeying & is_informative
    return (
        error_sum / deviation_sum,
        (log_error_sum + np.log(error_product)) / len(residuals),
        inexact_count / len(residuals),
        obeying_count / len(residuals),
        informative_count,
        informative_obeying_count,
    )
