"""Auto's distance and search kernels, against plain NumPy and known distributions."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist

import subspace_lab as sl
from subspace_lab.kernels.auto.bags import compute_bag_distances
from subspace_lab.kernels.auto.dependence import compute_cosine_basis, compute_dependence, find_biased_parities
from subspace_lab.kernels.search.ranks import rank_columns
from subspace_lab.models.bagged import PaddedColumns


@pytest.mark.parametrize("excludes_self", [False, True])
def test_compute_bag_distances_equals_numpy(excludes_self):
    rng = np.random.default_rng(0)
    points, subspace = rng.normal(size=(150, 5)), np.array([0, 2, 3])
    points[149, 2] = np.nan
    source_rows, projected = rng.permutation(149)[:128], points[:, subspace]
    columns, actual = PaddedColumns.from_points(points), np.empty((3, 160), np.float32)
    subsample = projected[source_rows].astype(np.float32)
    compute_bag_distances(
        columns.padded,
        subspace,
        subsample,
        source_rows if excludes_self else source_rows[:0],
        16,
        32,
        0,
        5,
        actual,
    )
    distances = cdist(projected, projected[source_rows])
    if excludes_self:
        distances[source_rows, np.arange(128)] = np.inf
    expected = [distances.reshape(150, -1, bag).min(axis=2).mean(axis=1) for bag in (4, 16, 32)]
    np.testing.assert_allclose(actual[:, :150], expected, rtol=1e-4)


def test_bagged_approaches_the_expected_nearest_distance():
    points = np.random.default_rng(0).normal(size=(3000, 2)) + 1e9
    sorted_distances = np.sort(cdist(points[:300], points), axis=1)[:, 1:]
    # The chance that the nearest of 16 is the j-th nearest of all.
    probabilities = -np.diff(stats.hypergeom.pmf(0, 2999, np.arange(3000), 16))
    np.testing.assert_allclose(sl.Bagged(16).fit(points).scores[:300], sorted_distances @ probabilities, rtol=0.08)


def test_compute_dependence_equals_a_naive_smooth_test():
    rng = np.random.default_rng(0)
    points = rng.random((203, 19))
    points[:, 18] += points[:, 3] * points[:, 7]
    ranks = rank_columns(points, 0)
    (actual,) = compute_dependence(ranks.order, compute_cosine_basis(ranks.rank), np.array([[3, 7]]))
    quantiles = (stats.rankdata(points, axis=0) - 0.5) / 203
    cosines = np.sqrt(2) * np.cos(np.pi * quantiles[..., None] * np.arange(1, 5))
    cells, expected = [np.arange(203)], []
    for attribute in (3, 7, 3, 7, 3):
        ordered = [cell[np.argsort(points[cell, attribute])] for cell in cells]
        cells = [half for cell in ordered for half in np.split(cell, [len(cell) // 2])]
        squares = sum(np.square(cosines[cell].sum(axis=0)).sum(axis=1) / len(cell) for cell in cells)
        expected.append(stats.norm.isf(stats.chi2.sf(squares, 4 * (len(cells) - 1))))
    others = np.delete(np.arange(19), [3, 7])
    np.testing.assert_allclose(actual[others], np.max(expected, axis=0)[others], atol=0.03, rtol=0.05)
    assert actual[others].argmax() == len(others) - 1


@pytest.mark.parametrize("size", [3, 4])
def test_find_biased_parities_equals_counting(size):
    rng = np.random.default_rng(size)
    indicators, excluded_pairs = rng.random((9, 128)) < 0.5, np.eye(9, dtype=bool)
    excluded_pairs[2, 5] = excluded_pairs[5, 2] = True
    biases, best_indices = np.zeros(9, np.int64), np.zeros((9, size), np.int64)
    find_biased_parities(
        np.packbits(indicators, axis=1).view(np.uint64).T.copy(), excluded_pairs, 0, 9, biases, best_indices
    )
    for first in range(4):
        sets = [
            members for members in combinations(range(9), size) if members[0] == first and not {2, 5} <= set(members)
        ]
        counted = {members: abs((indicators[list(members)].sum(axis=0) % 2).sum() - 64) for members in sets}
        assert biases[first] == max(counted.values()) == counted[tuple(best_indices[first])]


def test_compute_dependence_does_not_overflow_in_large_cells():
    points = np.repeat(np.random.default_rng(0).random((60_000, 1)), 2, axis=1)
    ranks = rank_columns(points, 0)
    (actual,) = compute_dependence(ranks.order, compute_cosine_basis(ranks.rank), np.array([[0]]))
    cosines = np.sqrt(2) * np.cos(np.pi * (np.arange(60_000)[:, None] + 0.5) / 60_000 * np.arange(1, 5))
    expected = []
    for cell_count in 2 ** np.arange(1, 8):
        chi_square = sum(np.square(cell.sum(axis=0)).sum() / len(cell) for cell in np.array_split(cosines, cell_count))
        degrees = 4 * (cell_count - 1)
        expected.append((np.cbrt(chi_square / degrees) - 1 + 2 / (9 * degrees)) / np.sqrt(2 / (9 * degrees)))
    np.testing.assert_allclose(actual[1], max(expected), rtol=2e-3)
