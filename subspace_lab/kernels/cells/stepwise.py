"""Stepwise least squares on a cross-product matrix, by the sweep operator (Goodnight, 1979)."""

import numpy as np

from ..compiler.jit import kernel, leaf_helper
from ..compiler.numerics import as_int64

_MIN_PIVOT = 1e-7  # of a term's own sum of squares: below it, the selected terms already span the term
_MAX_STEP_COUNT = 200


@kernel
def select_terms(
    products: np.ndarray,  # centred cross-products of the terms, then the responses; the lower triangle is swept
    term_columns: np.ndarray,  # which column each term is a function of
    is_main: np.ndarray,  # terms that are also tried all at once, since some only help together
    term_gain: float,  # the fraction of the residual sum of squares that a term must remove
    column_gain: float,  # the same for a column's first term
    residual_floor: float,  # added to that sum, so that an exact fit gains nothing from further terms
    is_selected: np.ndarray,  # output by term; the coefficients are then products[response, term]
) -> None:
    term_count, column_count = len(term_columns), 0
    for column in term_columns:
        column_count = max(column_count, column + 1)
    min_pivots, column_term_counts = np.empty(term_count), np.empty(column_count, np.int64)
    for term in range(term_count):
        min_pivots[term] = _MIN_PIVOT * products[term, term] + 1e-12
        column_term_counts[term_columns[term]], is_selected[term] = 0, False
    pivot_row = np.empty(len(products))
    forced_count = -1  # how many terms have been considered for the joint trial; -1 before it starts
    for _ in range(_MAX_STEP_COUNT):
        chosen_term = -1
        while chosen_term < 0 and 0 <= forced_count < term_count:
            term, forced_count = forced_count, forced_count + 1
            if is_main[term] and not is_selected[term] and products[term, term] > min_pivots[term]:
                chosen_term = term
        if chosen_term < 0:
            residual = residual_floor
            for response in range(term_count, len(products)):
                residual += products[response, response]
            # Ratios to the required gain. Removal has a margin, so that no term goes in and out forever.
            weakest_term, weakest_ratio, strongest_ratio = -1, 0.9, 1.0
            for term in range(term_count):
                pivot = abs(products[term, term])
                if is_selected[term] or pivot > min_pivots[term]:
                    change = 0.0
                    for response in range(term_count, len(products)):
                        change += products[response, term] ** 2 / pivot
                    is_alone = column_term_counts[term_columns[term]] == is_selected[term]
                    remainder = residual if is_selected[term] else max(residual - change, residual_floor)
                    ratio = change / remainder / (column_gain if is_alone else term_gain)
                    if is_selected[term] and ratio < weakest_ratio:
                        weakest_term, weakest_ratio = term, ratio
                    elif not is_selected[term] and ratio > strongest_ratio:
                        chosen_term, strongest_ratio = term, 1.001 * ratio  # of equal terms, the first wins
            chosen_term = weakest_term if weakest_term >= 0 else chosen_term
        if chosen_term >= 0:
            _sweep(products, as_int64(chosen_term), is_selected[chosen_term], pivot_row)
            is_selected[chosen_term] = not is_selected[chosen_term]
            column_term_counts[term_columns[chosen_term]] += 1 if is_selected[chosen_term] else -1
        elif forced_count < 0:
            forced_count = 0
        else:
            return


@leaf_helper
def _sweep(products: np.ndarray, pivot_index: int, is_reverse: bool, pivot_row: np.ndarray) -> None:
    size, pivot = len(products), products[pivot_index, pivot_index]
    for index in range(size):
        pivot_row[index] = products[max(index, pivot_index), min(index, pivot_index)]
    for row in range(size):
        factor, values = pivot_row[row] / pivot, products[row]
        for column in range(min((row | 15) + 1, size)):  # whole vectors, which may reach into the upper triangle
            values[column] -= factor * pivot_row[column]
    factor = (-1 if is_reverse else 1) / pivot
    for index in range(size):
        products[max(index, pivot_index), min(index, pivot_index)] = factor * pivot_row[index]
    products[pivot_index, pivot_index] = -1 / pivot
