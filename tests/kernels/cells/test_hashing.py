"""Row hashes are equal exactly for equal rows."""

from itertools import product

import numpy as np

from subspace_lab.kernels.cells.hashing import hash_rows


def compute_hashes(rows):
    hashes = np.empty(len(rows), np.uint64)
    hash_rows(np.array(rows, np.float64), hashes)
    return hashes


def test_hash_rows_separates_permutations_signs_and_adjacent_floats():
    rows = list(product([0, 1, -1, 2, 0.5, np.nextafter(1, 2), np.nan], repeat=5))
    assert len(np.unique(compute_hashes(rows))) == len(rows)


def test_hash_rows_ignores_the_sign_of_zero_and_of_nan():
    positive_hash, negative_hash = compute_hashes([[0.0, np.nan], [-0.0, -np.nan]])
    assert positive_hash == negative_hash
