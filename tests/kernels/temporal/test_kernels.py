"""The kernels against dense matrices and brute force."""

from itertools import groupby

import numpy as np
import pytest

from subspace_lab.kernels.temporal import scan
from subspace_lab.kernels.temporal.filters import MEMORY_LENGTH, compute_ages
from subspace_lab.kernels.temporal.partners import select_partners
from subspace_lab.kernels.temporal.runs import find_runs
from subspace_lab.kernels.temporal.windows import compute_window_means, find_neighbours
from subspace_lab.temporal.autoregression import Autoregression

WEIGHTS = np.array([[0.5, 0.2, 0.1, 0.1]], np.float32)


def build_innovation_matrix(step_count):
    """The map from a long series' values to its innovations, for the steps after many zeros."""
    lags = np.subtract.outer(np.arange(step_count), np.arange(step_count))
    rates = (1, 1 / 4, 1 / 20, 1 / MEMORY_LENGTH)
    past = sum(w * rate * (1 - rate) ** np.maximum(lags - 1, 0) for w, rate in zip(WEIGHTS[0], rates, strict=True))
    return np.eye(step_count) - np.where(lags > 0, past, 0)


def create_steady_model(step_count):
    return Autoregression(np.full((1, step_count), MEMORY_LENGTH, np.int16), WEIGHTS)


def accumulate_responses():
    return scan.accumulate_responses(*(part[0] for part in create_steady_model(1).compute_responses()))


def test_compute_innovations_matches_the_dense_matrix():
    values = np.random.default_rng(0).normal(size=(1, 300)).astype(np.float32)
    innovations = create_steady_model(300).compute_innovations(values)
    np.testing.assert_allclose(innovations[0], build_innovation_matrix(300) @ values[0], atol=1e-5)


def test_apply_transpose_is_the_adjoint_across_gaps_and_restarts():
    values, others = np.random.default_rng(1).normal(size=(2, 1, 400)).astype(np.float32)
    values[0, [20, 21, *range(200, 210)]] = np.nan
    ages = np.empty(values.shape, np.int16)
    compute_ages(values, np.isin(np.arange(400), (0, 100)), ages)
    model = Autoregression(ages, WEIGHTS)
    innovations = model.compute_innovations(values)
    assert np.flatnonzero(ages == 0).tolist() == [0, 100, 210]
    others[np.isnan(innovations)] = np.nan
    assert np.nansum(innovations * others) == pytest.approx(np.nansum(values * model.apply_transpose(others)), abs=1e-3)


@pytest.mark.parametrize("length", [1, 20, 300, 1700])
def test_compute_norm_matches_the_filtered_signal(length):
    model, responses = create_steady_model(length + 2000), accumulate_responses()
    shapes = {
        (scan.BOX, scan.OPEN_BOX): np.ones(length),
        (scan.RAMP, scan.OPEN_RAMP): np.arange(1, length + 1) / length,
    }
    for (closed_shape, open_shape), signal in shapes.items():
        squares = model.compute_innovations(np.pad(signal, (0, 2000))[None].astype(np.float32))[0] ** 2
        assert scan.compute_norm(responses, closed_shape, length) == pytest.approx(squares.sum(), rel=0.01)
        assert scan.compute_norm(responses, open_shape, length) == pytest.approx(squares[:length].sum(), rel=0.01)


@pytest.mark.parametrize(("start", "stop", "height"), [(100, 101, 15), (57, 90, -9), (130, 301, 9)])
def test_scan_intervals_finds_the_best_box_of_brute_force(start, stop, height):
    gradients = build_innovation_matrix(400).T @ np.random.default_rng(start).normal(size=400)
    gradients += height * (build_innovation_matrix(400).T @ build_innovation_matrix(400))[:, start:stop].sum(axis=1)
    responses, sums = accumulate_responses(), np.cumulative_sum(gradients, include_initial=True)
    expected = max(
        (np.abs(sums[length:] - sums[:-length]).max() / np.sqrt(scan.compute_norm(responses, scan.BOX, length)))
        for length in range(1, 400)
    )
    intervals = scan.scan_intervals(gradients.astype(np.float32), responses, np.array([0, 400]), 6.0, 0.0, True)
    best = intervals[intervals[:, scan.Z_SCORE].argmax()]
    assert best[[scan.START, scan.STOP, scan.IS_RAMP]].tolist() == [start, stop, 0]
    assert best[scan.Z_SCORE] == pytest.approx(expected, rel=1e-4)
    assert best[scan.SIZE] == pytest.approx(height, rel=0.2)


def test_scan_intervals_never_crosses_a_border():
    gradients = np.zeros(400, np.float32)
    gradients[150:250] = 3
    intervals = scan.scan_intervals(gradients, accumulate_responses(), np.array([0, 200, 400]), 6.0, 0.0, True)
    assert len(intervals)
    assert not ((intervals[:, scan.START] < 200) & (intervals[:, scan.STOP] > 200)).any()


def test_find_runs_matches_groupby():
    values = np.random.default_rng(0).integers(0, 2, 200).astype(np.float32)
    values[::17], is_start = np.nan, np.isin(np.arange(200), (0, 90))
    keys = [(step, (values[step], step >= 90)) for step in np.flatnonzero(~np.isnan(values))]
    groups = [[step for step, _ in group] for _, group in groupby(keys, lambda item: item[1])]
    assert find_runs(values, is_start).tolist() == [[run[0], run[-1] + 1, len(run)] for run in groups if len(run) > 1]


def test_select_partners_matches_forward_least_squares():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(500, 7)) @ rng.normal(size=(7, 7)) + rng.normal(size=(500, 7))
    values -= values.mean(axis=0)
    partners = np.full((7, 3), -1)
    select_partners(np.corrcoef(values.T), 0.0, partners)
    for column in range(7):
        expected = []
        for _ in range(3):
            others = [other for other in range(7) if other not in (column, *expected)]
            errors = [np.linalg.lstsq(values[:, [*expected, other]], values[:, column])[1][0] for other in others]
            expected.append(others[np.argmin(errors)])
        assert partners[column].tolist() == expected


def test_compute_window_means_skips_missing_values_and_changes_across_outages():
    values = np.random.default_rng(0).normal(size=(1, 32)).astype(np.float32)
    values[0, [3, *range(24, 32)]] = np.nan
    means = np.empty((2, 1, 3), np.float32)
    is_start = np.isin(np.arange(32), (0, 16))
    compute_window_means(values, np.arange(0, 33, 8), np.array([0, 2, 3]), np.array([2, 3, 4]), means, is_start)
    windows = (values[0, :16], values[0, 16:24])
    np.testing.assert_allclose(means[0, 0], [*map(np.nanmean, windows), np.nan], rtol=1e-5)
    np.testing.assert_allclose(means[1, 0, :2], [np.nanmean(np.abs(np.diff(part))) for part in windows], rtol=1e-5)


def test_find_neighbours_excludes_nearby_windows():
    distances, centres = np.random.default_rng(0).random((40, 40), np.float32), 8 * np.arange(40)
    expected = np.where(np.abs(centres[:, None] - centres) < 32, np.inf, distances).argsort(axis=1)[:, 2]
    np.testing.assert_array_equal(find_neighbours(distances, centres, centres, 32, 3), expected)
