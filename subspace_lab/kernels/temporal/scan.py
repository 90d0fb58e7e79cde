"""The search over all intervals for a level shift or a ramp, by a generalised likelihood ratio.

With Q the precision matrix of a series r, a signal f has the z-score f'Qr / sqrt(f'Qf). `gradients` is Qr, so the
numerator is a difference of cumulative sums. The norm f'Qf depends only on the signal's shape and length.
"""

from typing import Any

import numpy as np

from ..compiler.jit import kernel, leaf_helper
from ..compiler.numerics import as_int64, as_unsigned
from ..compiler.simd import LANES, find_lowest_bit, less_than_mask, load, splat_like

START, STOP, IS_RAMP, Z_SCORE, SIZE = range(5)
FIELD_COUNT = 5
# An open signal reaches an end of its segment, and so lacks an edge. numba would compile a callee for each Python int.
BOX, RAMP, OPEN_BOX, OPEN_RAMP = np.arange(4)
MIN_RAMP_LENGTH = 16
_TOTAL, _FIRST_MOMENT, _THIRD_MOMENT, _STEP, _RAMP, _STEP_ENERGY, _RAMP_ENERGY = range(7)
_MAX_BLOCK_DISTANCE = 4
_CELL_LENGTH = 8  # one interval is kept for each so many steps in which it can stop
_RAMP_SCREEN_RATIO = 0.9
_MIN_NORM = 1e-6
_MAX_LEVEL_COUNT = 64


@kernel
def accumulate_responses(impulse_response: np.ndarray, precision_row: np.ndarray) -> np.ndarray:
    """Compute the running sums that `compute_norm` needs, by (length - 1, sum).

    The arguments are the innovations of an impulse, and a row of Q from its diagonal on.
    """
    sums = np.empty((len(precision_row), 7))
    total = first_moment = third_moment = step = ramp = step_energy = ramp_energy = 0.0
    for lag in range(len(precision_row)):
        entry = np.float64(precision_row[lag]) * (2 if lag else 1)
        total, first_moment, third_moment = (
            total + entry,
            first_moment + entry * lag,
            third_moment + entry * lag * lag * lag,
        )
        step += impulse_response[lag]
        ramp, step_energy = ramp + step, step_energy + step * step
        ramp_energy += ramp * ramp
        sums[lag, _TOTAL], sums[lag, _FIRST_MOMENT], sums[lag, _THIRD_MOMENT] = total, first_moment, third_moment
        sums[lag, _STEP], sums[lag, _RAMP] = step, ramp
        sums[lag, _STEP_ENERGY], sums[lag, _RAMP_ENERGY] = step_energy, ramp_energy
    return sums


@kernel
def compute_norm(responses: np.ndarray, shape: int, length: int) -> float:
    """Compute f'Qf of a signal of height 1. Beyond the lengths of `responses`, the impulse has decayed."""
    row = as_unsigned(min(length, len(responses)) - 1)
    excess, step, ramp = float(max(length - len(responses), 0)), responses[row, _STEP], responses[row, _RAMP]
    total, first_moment = step * step if excess else responses[row, _TOTAL], responses[row, _FIRST_MOMENT]
    if shape == BOX:
        norm = length * total - first_moment
    elif shape == RAMP:
        norm = total * (length + 1) * (2 * length + 1) - first_moment * (3 * length + 3 + 1 / length)
        norm = (norm + responses[row, _THIRD_MOMENT] / length) / (6 * length)
    elif shape == OPEN_BOX:
        norm = responses[row, _STEP_ENERGY] + excess * step * step
    else:
        tail = excess * (ramp * ramp + ramp * step * (excess + 1) + step * step * (excess + 1) * (2 * excess + 1) / 6)
        norm = (responses[row, _RAMP_ENERGY] + tail) / (length * length)
    return max(norm, _MIN_NORM)


@kernel
def scan_intervals(
    gradients: np.ndarray,
    responses: np.ndarray,
    borders: np.ndarray,  # of the segments, which no interval crosses
    threshold: float,  # of the z-score
    length_penalty: float,  # times the log of the length, is subtracted from the squared z-score
    allows_negative: bool,  # and allows ramps
) -> np.ndarray:
    """Return the best interval that stops in each few steps, by (interval, field), if it passes `threshold`."""
    step_count = len(gradients)
    # Both start with the sums. Then follow the extremes of blocks of 2, 4, 8... sums, each level from its offset on.
    size = 2 * step_count + _MAX_LEVEL_COUNT + LANES
    lows, highs, offsets = np.empty(size), np.empty(size), np.empty(_MAX_LEVEL_COUNT, np.int64)
    double_sums, means = np.empty(step_count + 2), np.empty(step_count // 2 + LANES)
    lows[0] = highs[0] = double_sums[0] = double_sums[1] = total = double_total = 0.0
    for step in range(step_count):
        total += gradients[step]
        double_total += total
        lows[step + 1], highs[step + 1], double_sums[step + 2] = total, total, double_total
    best = np.empty((step_count // _CELL_LENGTH + 1, FIELD_COUNT))
    for cell in range(len(best)):
        best[cell, Z_SCORE] = 0
    search = (lows, double_sums, responses, threshold * threshold, length_penalty, allows_negative, best)
    pyramid = (lows, highs, offsets)

    for segment in range(len(borders) - 1):
        first, last = borders[segment], borders[segment + 1]
        offsets[0], offsets[1], block_count, level = first, step_count + 1, last + 1 - first, as_int64(0)
        while block_count > 1:
            # An interval between adjacent blocks is found at a lower level.
            for distance in range(2 if level else 1, min(_MAX_BLOCK_DISTANCE + 1, block_count)):
                _search_boxes(search, pyramid, level, block_count, distance)
                if allows_negative and distance << level >= MIN_RAMP_LENGTH:
                    _search_ramps(search, pyramid, level, block_count, distance, means)
            if 4 << level >= MIN_RAMP_LENGTH:
                _search_open(search, first, last, block_count, 1 << level)
            start, next_start = offsets[level], offsets[level + 1]
            for extremes, sign in ((lows, 1.0), (highs, -1.0)):
                _downsample_extremes(extremes[start : start + block_count], extremes[next_start:], sign)
            block_count, level = (block_count + 1) // 2, level + 1
            offsets[level + 1] = next_start + block_count

    found_count = 0
    for cell in range(len(best)):
        if best[cell, Z_SCORE] > 0:
            for field in range(FIELD_COUNT):
                best[found_count, field] = best[cell, field]
            found_count += 1
    return best[:found_count]


@leaf_helper
def _downsample_extremes(extremes: np.ndarray, halved: np.ndarray, sign: float) -> None:
    """Write the lower of each pair, or the higher one if `sign` is -1."""
    halved[len(extremes) // 2] = extremes[len(extremes) - 1]
    for block in range(len(extremes) // 2):
        left, right = extremes[as_unsigned(2 * block)], extremes[as_unsigned(2 * block + 1)]
        halved[block] = right if sign * right < sign * left else left


@leaf_helper
def _locate_extreme(extremes: np.ndarray, offsets: np.ndarray, level: int, block: int) -> int:
    """Descend to the first step of a block at which the sum takes its value in `extremes`."""
    value = extremes[offsets[level] + block]
    for lower_level in range(level - 1, -1, -1):
        block = 2 * block + (extremes[offsets[lower_level] + 2 * block] != value)
    return offsets[0] + block


@leaf_helper
def _mark_differences(lows: Any, highs: Any, other_lows: Any, other_highs: Any, limit: float, count: int) -> int:
    """Return a bit for each of the first `count` lanes whose two ranges hold values more than `limit` apart."""
    limits = splat_like(lows, limit)
    bits = less_than_mask(limits, other_highs - lows) | less_than_mask(limits, highs - other_lows)
    return bits & ((1 << min(count, LANES)) - 1)


@leaf_helper
def _search_boxes(search: tuple, pyramid: tuple, level: int, block_count: int, distance: int) -> None:
    """Try the best rise and the best fall from each block to a later one. They run between the blocks' extremes."""
    (lows, highs, offsets), responses = pyramid, search[2]
    shortest, longest = max(distance - 1, 1) << level, (distance + 1) << level
    min_norm = min(compute_norm(responses, BOX, shortest), compute_norm(responses, BOX, longest))
    min_rise, pair_count = np.sqrt(search[3] * min_norm), block_count - distance
    for first_block in range(0, pair_count, LANES):
        index = offsets[level] + first_block
        later_lows, later_highs = load(lows, index + distance), load(highs, index + distance)
        bits = _mark_differences(
            load(lows, index), load(highs, index), later_lows, later_highs, min_rise, pair_count - first_block
        )
        while bits:
            block, bits = first_block + find_lowest_bit(bits), bits & (bits - 1)
            for at_start, at_stop in ((lows, highs), (highs, lows)):
                start = _locate_extreme(at_start, offsets, level, block)
                _offer(search, BOX, start, _locate_extreme(at_stop, offsets, level, block + distance))


@leaf_helper
def _search_ramps(
    search: tuple, pyramid: tuple, level: int, block_count: int, distance: int, means: np.ndarray
) -> None:
    """Try the ramps that start in a block and stop `distance` blocks later, where an estimate comes near passing."""
    (lows, highs, offsets), double_sums, responses = pyramid, search[1], search[2]
    length, block_length, first, pair_count = distance << level, 1 << level, offsets[0], block_count - distance
    min_product = _RAMP_SCREEN_RATIO * np.sqrt(search[3] * compute_norm(responses, RAMP, length))
    for block in range(pair_count):
        start = first + (block << level)
        means[block] = (double_sums[as_unsigned(start + length)] - double_sums[as_unsigned(start)]) * (1 / length)
    for first_block in range(0, pair_count, LANES):
        index, mean = offsets[level] + first_block + distance, load(means, first_block)
        bits = _mark_differences(
            load(lows, index), load(highs, index), mean, mean, min_product, pair_count - first_block
        )
        while bits:
            block, bits = first_block + find_lowest_bit(bits), bits & (bits - 1)
            block_start = first + (block << level)
            for extremes in (lows, highs):
                stop = _locate_extreme(extremes, offsets, level, block + distance)
                for start in range(block_start, block_start + block_length, block_length // 4):
                    _offer(search, RAMP, start, stop)


@leaf_helper
def _locate_extremes(sums: np.ndarray, start: int, stop: int) -> tuple[int, int]:
    lowest = highest = start
    low = high = sums[start]
    for step in range(start + 1, stop):
        value = sums[as_unsigned(step)]
        if value < low:
            lowest, low = step, value
        if value > high:
            highest, high = step, value
    return lowest, highest


@leaf_helper
def _search_open(search: tuple, first: int, last: int, block_count: int, block_length: int) -> None:
    """Try the intervals of a few blocks that reach an end of the segment. The larger part of it counts as sound."""
    sums, max_length = search[0], (last - first) // 2
    for distance in range(2, min(_MAX_BLOCK_DISTANCE, block_count)):
        near, far = distance * block_length, min((distance + 1) * block_length, max_length)
        if near < far and far > MIN_RAMP_LENGTH:
            for stop in _locate_extremes(sums, first + near, first + far):
                _offer(search, OPEN_BOX, first, stop)
            for start in _locate_extremes(sums, last - far + 1, last - near + 1):
                _offer(search, OPEN_BOX, start, last)
            for length in range(near, far, max(block_length // 8, 1)):
                _offer(search, OPEN_RAMP, last - length, last)


@kernel
def _offer(search: tuple, shape: int, start: int, stop: int) -> None:
    sums, double_sums, responses, min_square, length_penalty, allows_negative, best = search
    is_ramp, length = (shape == RAMP) | (shape == OPEN_RAMP), stop - start
    if is_ramp and (length < MIN_RAMP_LENGTH or not allows_negative):
        return
    product = sums[stop] - ((double_sums[stop] - double_sums[start]) / length if is_ramp else sums[start])
    norm, cell = compute_norm(responses, shape, length), stop // _CELL_LENGTH
    min_square = max(min_square, best[cell, Z_SCORE] * best[cell, Z_SCORE])
    if (product > 0 or allows_negative) and product * product > min_square * norm:
        square = product * product / norm - length_penalty * np.log(length)
        if square > min_square:
            best[cell, START], best[cell, STOP], best[cell, IS_RAMP] = start, stop, is_ramp
            best[cell, Z_SCORE], best[cell, SIZE] = np.sqrt(square), product / norm
