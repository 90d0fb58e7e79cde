"""Row counts of CLIQUE's candidate units, from a bitset of rows per interval."""

import numpy as np

from ..compiler.jit import kernel
from ..compiler.simd import count_bits


@kernel
def count_joined_units(
    interval_bitsets: np.ndarray, units: np.ndarray, first_unit: int, partner_ranges: np.ndarray, counts: np.ndarray
) -> None:
    """Count the rows that each unit from `first_unit` on shares with each unit in its `partner_ranges` entry.

    A unit is a row of interval ids, and its partners differ from it only in the last interval.
    """
    unit_bitset = np.empty(interval_bitsets.shape[1], np.uint64)
    output_index = 0
    for unit_offset in range(len(partner_ranges)):
        for word_index in range(len(unit_bitset)):
            unit_bitset[word_index] = ~np.uint64(0)
        for interval in units[first_unit + unit_offset]:
            for word_index in range(len(unit_bitset)):
                unit_bitset[word_index] &= interval_bitsets[interval, word_index]
        for partner_index in range(partner_ranges[unit_offset, 0], partner_ranges[unit_offset, 1]):
            partner_bitset = interval_bitsets[units[partner_index, -1]]
            row_count = 0
            for word_index in range(len(unit_bitset)):
                row_count += count_bits(unit_bitset[word_index] & partner_bitset[word_index])
            counts[output_index], output_index = row_count, output_index + 1
