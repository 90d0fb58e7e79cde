import numpy as np

from subspace_lab.kernels.cells.ranking import rank_partners


def test_rank_partners_equals_a_naive_ranking():
    rng = np.random.default_rng(0)
    function_columns = np.repeat(np.arange(12), rng.integers(1, 4, 12))
    correlations = rng.uniform(-1, 1, (len(function_columns), len(function_columns))).astype(np.float32)
    partners, first_function = np.empty((12, 6), np.int64), np.searchsorted(function_columns, 5)
    rank_partners(correlations[:first_function], function_columns, 0, 0.7, partners)
    rank_partners(correlations[first_function:], function_columns, first_function, 0.7, partners)
    for column in range(12):
        squares = np.square(correlations[function_columns == column])
        strengths = {other: squares[:, function_columns == other].max() for other in range(12) if other != column}
        expected = sorted((other for other in strengths if strengths[other] > 0.7), key=strengths.get, reverse=True)
        assert partners[column].tolist() == (expected + [-1] * 6)[:6]
    assert (partners[:, -1] == -1).any()
    assert (partners[:, -1] >= 0).any()
