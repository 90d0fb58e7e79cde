"""OUTRES's sums over tiles against sums over all rows, and its reuse of the search's scores."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

import subspace_lab as sl
from subspace_lab.kernels.search.outres import evaluate_subspace
from subspace_lab.kernels.search.tiles import sort_columns
from subspace_lab.search import outres


def evaluate_all_rows(points, new_points, eps, has_supersets):
    """Return the positive penalties by row index, in the subspace of all columns."""
    reference = sort_columns(points)
    table = reference if new_points is None else sort_columns(new_points)
    subspace, row_indices = np.arange(points.shape[1]), np.arange(table.values.shape[1], dtype=np.uint32)
    row_indices, penalties = evaluate_subspace(
        reference, table, new_points is not None, subspace, row_indices, eps, has_supersets
    )
    return dict(sorted(zip(row_indices[penalties > 0].tolist(), penalties[penalties > 0], strict=True)))


@pytest.mark.parametrize(("decimals", "radius"), [(3, 0.3), (3, 0.5), (1, 0.45)])
@pytest.mark.parametrize("uses_new_rows", [False, True])
@pytest.mark.slow
def test_evaluate_subspace_matches_sums_over_all_rows(decimals, radius, uses_new_rows):
    radius = np.sqrt(radius**2 - 5e-7)  # between the grid's distances, so that rounding decides no neighbour
    points, new_points = np.random.default_rng(0).beta(5, 6, (2, 1000, 2)).round(decimals).astype(np.float32)
    densities = np.maximum(1 - (cdist(points, points) / radius) ** 2, 0).sum(axis=1)
    expected_penalties = {}
    for row_index, distances in enumerate(cdist(new_points if uses_new_rows else points, points)):
        density = np.maximum(1 - (distances / radius) ** 2, 0).sum() + uses_new_rows
        neighbour_densities = np.append(densities[distances < radius], [density] * uses_new_rows)
        deviation = (neighbour_densities.mean() - density) / (2 * neighbour_densities.std())
        if deviation >= 1:  # the neighbourhoods of a bell's outer rows are far from uniform
            expected_penalties[row_index] = np.log(deviation * (1000 + uses_new_rows) / density)
    penalties = evaluate_all_rows(points, new_points if uses_new_rows else None, radius / (1 + 1e-6), False)
    assert len(penalties) > 10
    assert penalties == pytest.approx(expected_penalties, abs=1e-4)


@pytest.mark.parametrize("column_count", [1, 2, 3, 5])
@pytest.mark.parametrize("power", [1, 3, 7])
@pytest.mark.parametrize("uses_new_rows", [False, True])
@pytest.mark.slow
def test_evaluate_subspace_screening_keeps_every_deviating_row(column_count, power, uses_new_rows):
    values = np.random.default_rng(0).normal(size=(2, 1500, column_count)).round(2) ** power
    points, new_points = (values - values.min()) / np.ptp(values)
    new_points = new_points if uses_new_rows else None
    unscreened_penalties = evaluate_all_rows(points, new_points, 0.5, has_supersets=True)
    assert unscreened_penalties
    assert evaluate_all_rows(points, new_points, 0.5, has_supersets=False) == unscreened_penalties


@pytest.mark.slow
def test_outres_reuses_search_scores_without_changing_result(monkeypatch):
    points = np.random.default_rng(0).normal(size=(300, 4))
    stages = set()
    reused = sl.detect(points, "outres", progress=lambda progress: stages.add(progress.stage))
    assert "scoring subspaces" not in stages
    rng = np.random.default_rng(0)
    monkeypatch.setattr(outres, "_compute_digest", lambda _: rng.random(4))
    recomputed = sl.detect(points, "outres", progress=lambda progress: stages.add(progress.stage))
    assert "scoring subspaces" in stages
    assert_array_equal(reused.scores, recomputed.scores)
    assert_array_equal(reused._data.row_best, recomputed._data.row_best)
