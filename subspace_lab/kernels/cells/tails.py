"""Generalised Pareto tails of squared deviations from the median: fitting them, and turning values into surprisals."""

from typing import Any

import numpy as np

from ..compiler.jit import kernel, leaf_helper
from ..compiler.numerics import as_int64, as_unsigned
from .logarithm import compute_log

# The parameters of one side. Beyond the anchor, surprisal = anchor_surprisal + log1p(shape * excess / scale) / shape.
ANCHOR_SQUARE, ANCHOR_SURPRISAL, SCALE, SHAPE = range(4)
PARAMETER_COUNT = 4

_MIN_SHAPE = 0.02
_MIN_INTERVAL_COUNT = 3
_RANK_MARGIN = 3.0  # standard errors of an order statistic's surprisal
_MIN_CERTAIN_CLUMP_COUNT = 12  # a heavy tail leaves fewer values beyond a gap by chance
_CLUMP_SURPRISAL_MARGIN = 2.0  # over that of the highest of the ordinary values
_MIN_STEP_COUNT = 10  # from the median to the anchor, for values to count as continuous
_MAX_INTERVAL_WEIGHT = 150  # the far intervals tell more about the extrapolation than their counts say


@kernel
def fit_tails(
    sorted_values: np.ndarray,  # float32 by (series, row), ascending, with +inf for missing values
    min_deviations: np.ndarray,  # by series: no tail is narrower than that of a normal with this deviation
    steps: np.ndarray,  # by series: the width of a gap that discrete values leave, which sets no clump apart
    config: Any,
    medians: np.ndarray,  # output by series
    parameters: np.ndarray,  # output by (series, lower or upper side, parameter)
) -> None:
    deviations, clump_counts = np.empty(sorted_values.shape[1] + 1, np.float64), np.empty(2, np.int64)
    for series in range(len(sorted_values)):
        values, value_count = sorted_values[series], sorted_values.shape[1]
        while value_count and values[value_count - 1] == np.inf:
            value_count -= 1
        min_deviation, min_gap = min_deviations[series], max(min_deviations[series], steps[series])
        max_clump_count = int(config.max_clump_fraction * value_count) + 1
        clump_counts[0] = clump_counts[1] = 0
        # A large clump shifts the median and the ranks of the other values, so the fit starts anew without it.
        has_new_clump = True
        while has_new_clump:
            start, stop, has_new_clump = clump_counts[0], value_count - clump_counts[1], False
            median = medians[series] = np.float64(values[(start + stop) // 2]) if value_count else np.nan
            for side in range(2):
                sign, first_index = (1, stop - 1) if side else (-1, start)
                side_count, clump_count = as_int64(0), clump_counts[side]
                for rank in range((stop - start + side) // 2):
                    deviations[rank] = sign * (values[as_unsigned(first_index - sign * rank)] - median)
                    side_count += deviations[rank] > 0
                _spread_ties(deviations, side_count)
                max_count = min(max_clump_count, (side_count + clump_count) // 3) - clump_count
                new_count = _count_clump(deviations[:side_count], max_count, min_gap, config)
                clump_counts[side] += new_count
                has_new_clump |= new_count >= _MIN_CERTAIN_CLUMP_COUNT
                remainder, side_parameters = deviations[new_count:side_count], parameters[series, side]
                _fit_side(remainder, max(stop - start - new_count, 1), min_deviation, config, side_parameters)
                if clump_count >= _MIN_CERTAIN_CLUMP_COUNT:
                    edge = values[first_index + sign] - median
                    _reduce_tail_shape(edge, np.log(value_count) + _CLUMP_SURPRISAL_MARGIN, min_gap, side_parameters)


@leaf_helper
def _spread_ties(deviations: np.ndarray, count: int) -> None:
    """Spread equal values outwards by one step, so that P(X >= value) of a discrete column is that of a smooth tail."""
    start = 0
    while start < count - 1:
        stop, value = start + 1, deviations[as_unsigned(start)]
        if deviations[as_unsigned(stop)] != value:
            start = stop
            continue
        while stop < count and deviations[stop] == value:
            stop += 1
        step = value - (deviations[stop] if stop < count else 0.0)
        if start:
            step = min(step, deviations[start - 1] - value)
        for index in range(start, stop):
            deviations[index] = value + step * (stop - 1 - index) / (stop - start)
        start = stop


@leaf_helper
def _count_clump(deviations: np.ndarray, max_count: int, min_deviation: float, config: Any) -> int:
    """Count the outermost values that a gap separates from the rest. `deviations` descend."""
    window_start = window_stop = 0
    for rank in range(1, max_count + 1):
        # A window instead of one spacing, so that a few values inside the gap do not bridge it.
        outer_rank, inner_rank = rank - (rank >> 3), rank + 1 + (rank >> 3)
        outer = deviations[as_unsigned(outer_rank - 1)]
        inner = max(deviations[as_unsigned(inner_rank - 1)], min_deviation)
        if outer <= config.clump_ratio * inner:
            continue
        ratio = config.clump_ratio * (1 + 1 / rank)
        if outer > ratio * inner:
            # A heavy tail, as the values further in show it, crosses wide gaps by itself.
            base_rank = min(2 * inner_rank, len(deviations))
            base = max(deviations[base_rank - 1], min_deviation)
            exponent = np.log(inner / base) / np.log(base_rank / inner_rank)
            if not outer < ratio * inner * (inner_rank / outer_rank) ** max(2 * exponent - 1, 0):
                window_start, window_stop = outer_rank, inner_rank
    # The window may lie beyond the gap, and ordinary values must not be left out of the tail with the clump.
    clump_count, max_ratio = 0, 0.0
    for rank in range(max(window_start // 2, min(window_start, _MIN_CERTAIN_CLUMP_COUNT)), window_stop):
        ratio = deviations[rank - 1] / max(deviations[rank], min_deviation)
        if ratio > max_ratio:
            clump_count, max_ratio = rank, ratio
    # Values below `min_deviation` show no tail, so a steep but smooth rise from there could pass for a gap.
    is_tail_known = not clump_count or deviations[min(2 * window_stop, len(deviations)) - 1] > min_deviation
    return clump_count if is_tail_known or max_ratio**2 > config.clump_ratio else 0


@leaf_helper
def _fit_side(
    deviations: np.ndarray, value_count: int, min_deviation: float, config: Any, parameters: np.ndarray
) -> None:
    """Regress the log widths of intervals that each hold half of the remaining tail on their number."""
    count = len(deviations)
    tail_count = max(int(config.anchor_fraction * count + 0.5), 1)
    anchor = max(deviations[tail_count - 1] if count else 0.0, min_deviation)

    total = sum_x = sum_y = sum_xx = sum_xy = 0.0
    inner_rank, x = tail_count, 0.0
    min_rank = max(_MIN_INTERVAL_COUNT, config.ignored_fraction * value_count)
    while inner_rank // 2 >= min_rank:
        outer_rank = inner_rank // 2
        width = deviations[outer_rank - 1] ** 2 - deviations[inner_rank - 1] ** 2
        step = np.log(inner_rank / outer_rank)
        weight, y = min(outer_rank, _MAX_INTERVAL_WEIGHT), np.log(max(width / step, anchor**2 / 4))
        middle = x + step / 2
        total, sum_x, sum_y = total + weight, sum_x + weight * middle, sum_y + weight * y
        sum_xx, sum_xy = sum_xx + weight * middle**2, sum_xy + weight * middle * y
        inner_rank, x = outer_rank, x + step

    prior_precision = config.prior_shape_deviation**-2
    mean_x, mean_y = sum_x / max(total, 1.0), sum_y / max(total, 1.0)
    precision = sum_xx - sum_x * mean_x + prior_precision
    shape = (sum_xy - sum_x * mean_y + prior_precision * config.prior_shape) / precision
    # A scale that is estimated from few values widens the tail, as in Student's t.
    shape = max(shape, 0.0) + config.shape_margin * (1 / np.sqrt(precision) + 1 / max(count, 1))
    shape = min(max(shape, _MIN_SHAPE), config.max_shape)
    scale = np.exp(mean_y - shape * mean_x) if total else 0.0
    # Where the intervals do not widen steadily, as between two modes, the tail must still reach the observed values.
    rank = tail_count // 2
    while rank >= min_rank:
        plausible_surprisal = np.log(tail_count / rank) + _RANK_MARGIN / np.sqrt(rank)
        scale = max(scale, (deviations[rank - 1] ** 2 - anchor**2) * shape / np.expm1(shape * plausible_surprisal))
        rank //= 2
    parameters[ANCHOR_SQUARE] = anchor**2
    parameters[ANCHOR_SURPRISAL] = max(np.log(value_count / (2 * tail_count)), 0.0)
    parameters[SCALE] = max(scale, anchor**2)  # no lighter than a normal tail through the anchor
    parameters[SHAPE] = shape


@leaf_helper
def _reduce_tail_shape(deviation: float, min_surprisal: float, min_gap: float, parameters: np.ndarray) -> None:
    """A gap shows that the tail ends. Lower its cautious shape until the clump's nearest `deviation` is surprising."""
    if (_MIN_STEP_COUNT * min_gap) ** 2 > parameters[ANCHOR_SQUARE]:  # discrete values leave gaps by themselves
        return
    excess, shape = (deviation**2 - parameters[ANCHOR_SQUARE]) / parameters[SCALE], parameters[SHAPE]
    while shape > _MIN_SHAPE and parameters[ANCHOR_SURPRISAL] + np.log1p(shape * excess) / shape < min_surprisal:
        shape *= 0.9
    parameters[SHAPE] = shape


@kernel
def compute_surprisals(
    values: np.ndarray,  # float32 by (series, row)
    medians: np.ndarray,
    parameters: np.ndarray,
    lower_sign: float,  # 1 makes both tails surprising; -1 makes the result rise with the value
    surprisals: np.ndarray,  # float32 output by (series, row); NaN where the value is
) -> None:
    one, largest = np.float32(1), np.float32(1e30)
    for series in range(len(values)):
        median, sign = np.float32(medians[series]), np.float32(lower_sign)
        lower, upper = _unpack_side(parameters[series, 0]), _unpack_side(parameters[series, 1])
        source, target = values[series], surprisals[series]
        for row in range(len(source)):
            deviation = source[row] - median
            is_upper = deviation > 0
            anchor_square = upper[0] if is_upper else lower[0]
            inner_slope = upper[1] if is_upper else lower[1]
            outer_slope = upper[2] if is_upper else lower[2]
            inverse_shape = upper[3] if is_upper else lower[3]
            square = deviation * deviation
            inner_square = anchor_square if square > anchor_square else square
            argument = one + (square - inner_square) * outer_slope
            logarithm = compute_log(argument if argument < largest else largest)
            surprisal = inner_square * inner_slope + logarithm * inverse_shape
            target[row] = surprisal if is_upper else sign * surprisal


@leaf_helper
def _unpack_side(side: np.ndarray) -> tuple[Any, Any, Any, Any]:
    return (
        np.float32(side[ANCHOR_SQUARE]),
        np.float32(side[ANCHOR_SURPRISAL] / side[ANCHOR_SQUARE]),
        np.float32(side[SHAPE] / side[SCALE]),
        np.float32(1 / side[SHAPE]),
    )
