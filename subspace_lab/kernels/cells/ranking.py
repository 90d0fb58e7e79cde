"""Each column's most strongly correlated others."""

import numpy as np

from ..compiler.jit import kernel
from ..compiler.numerics import as_unsigned

_MAX_SQUARE = 1 - 1e-6  # stronger correlations count as equal, and the first column wins


@kernel
def rank_partners(
    correlations: np.ndarray,  # float32 by (function of a column in the block, function of any column)
    function_columns: np.ndarray,  # ascending
    first_function: int,  # the block's; it holds all functions of its columns
    min_square: float,
    partners: np.ndarray,  # output by (column, rank), for the block's columns; -1 after the last
) -> None:
    """A pair's strength is the highest squared correlation of its functions."""
    strengths, best_strengths = np.empty(len(partners), np.float32), np.empty(partners.shape[1], np.float32)
    squares, index = np.empty(len(function_columns), np.float32), 0
    while index < len(correlations):
        column = function_columns[first_function + index]
        for function in range(len(squares)):
            squares[function] = 0
        while index < len(correlations) and function_columns[first_function + index] == column:
            for function in range(len(squares)):
                squares[function] = max(squares[function], correlations[index, function] ** 2)
            index += 1
        for other in range(len(strengths)):
            strengths[other] = 0
        for function in range(len(squares)):
            other = as_unsigned(function_columns[function])
            strengths[other] = max(strengths[other], squares[function])

        ranked, last_rank = partners[column], partners.shape[1] - 1
        for rank in range(last_rank + 1):
            ranked[rank], best_strengths[rank] = -1, min_square
        for other in range(len(strengths)):
            strength, rank = min(strengths[other], np.float32(_MAX_SQUARE)), last_rank
            if strength > best_strengths[last_rank] and other != column:
                while rank and strength > best_strengths[rank - 1]:
                    ranked[rank], best_strengths[rank] = ranked[rank - 1], best_strengths[rank - 1]
                    rank -= 1
                ranked[rank], best_strengths[rank] = other, strength
