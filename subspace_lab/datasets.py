"""Synthetic data with outliers planted in known subspaces, for demos, tests and benchmarks."""

from collections.abc import Callable, Sequence
from itertools import accumulate, cycle, islice

import numpy as np
import pandas as pd

from .errors import InputError, translate_resource_errors
from .parameters import ParameterSpec

# Draws points in about the unit cube, from (rng, row_count, column_count).
type ShapeSampler = Callable[[np.random.Generator, int, int], np.ndarray]


def _sample_clusters(rng: np.random.Generator, row_count: int, column_count: int) -> np.ndarray:
    """Sample clusters on a Latin square's cells: each attribute has three modes, and few combinations occur."""
    mode_indices = rng.integers(3, size=(row_count, 1)) + rng.integers(3, size=column_count)
    return 0.2 + 0.3 * (mode_indices % 3) + rng.normal(0, 0.035, (row_count, column_count))


def _sample_curve(rng: np.random.Generator, row_count: int, column_count: int) -> np.ndarray:
    curve_positions = rng.random((row_count, 1))
    frequencies, phases = rng.uniform(3, 7, column_count - 1), rng.uniform(0, 6.3, column_count - 1)
    points = np.hstack([curve_positions, 0.5 + 0.4 * np.sin(curve_positions * frequencies + phases)])
    return points + rng.normal(0, 0.015, points.shape) * np.ptp(points, axis=0)


def _sample_ring(rng: np.random.Generator, row_count: int, column_count: int) -> np.ndarray:
    directions = rng.normal(size=(row_count, column_count))
    unit_directions = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    return 0.5 + unit_directions * rng.normal(0.42, 0.012, (row_count, 1))


def _sample_sum(rng: np.random.Generator, row_count: int, column_count: int) -> np.ndarray:
    terms = rng.random((row_count, column_count - 1))
    return np.column_stack([terms, (terms.sum(axis=1) + rng.normal(0, 0.015, row_count)) / (column_count - 1)])


def _sample_xor(rng: np.random.Generator, row_count: int, column_count: int) -> np.ndarray:
    """Sample clusters on the corners of even parity: every proper subset of the attributes is independent."""
    bits = rng.integers(2, size=(row_count, column_count))
    bits[:, -1] = bits[:, :-1].sum(axis=1) % 2
    return 0.25 + 0.5 * bits + rng.normal(0, 0.05, (row_count, column_count))


SHAPES: dict[str, ShapeSampler] = {
    "curve": _sample_curve,
    "clusters": _sample_clusters,
    "ring": _sample_ring,
    "sum": _sample_sum,
    "xor": _sample_xor,
}
_DEFAULT_GROUPS = (("curve", 2), ("clusters", 3), ("ring", 2), ("sum", 3))
_REFERENCE_ROW_COUNT = 1000  # rows that a candidate outlier's distance is measured to
_CANDIDATE_COUNT = 300


@translate_resource_errors("generating data")
def planted(
    rows: int = 1000,
    attributes: int = 20,
    *,
    groups: Sequence[int | tuple[str, int]] | None = None,
    outliers: int = 5,
    seed: int = 0,
) -> pd.DataFrame:
    """Generate a table whose outliers are ordinary in every single column, and visible only in a subspace.

    Parameters
    ----------
    rows : int, default 1000
        The number of rows, at least 10.
    attributes : int, default 20
        The number of attributes, at least 2. They are named x0, x1 and so on.
    groups : sequence of int or (str, int), optional
        The groups of dependent columns, each a size or a (shape, size). The shapes are "curve", "clusters",
        "ring", "sum" and "xor". By default, groups fill half of the columns. The other columns are uniform noise.
    outliers : int, default 5
        The number of outliers in each group, at most 75.
    seed : int, default 0
        The seed of the random number generator.

    Returns
    -------
    DataFrame
        The attributes, and the truth (0 or 1) in the column "outlier". `attrs["subspaces"]` lists each group's
        columns, and `attrs["outliers"]` maps each outlier's row to its group's columns.

    Raises
    ------
    InputError
        If a parameter is out of range, or the groups do not fit in the table.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> frame = sl.planted(100, 4, groups=[("ring", 2)], outliers=3)
    >>> frame.attrs["subspaces"], int(frame["outlier"].sum())
    ([('x0', 'x1')], 3)
    """
    row_count = ParameterSpec("", int, low=10).validate("rows", rows)
    column_count = ParameterSpec("", int, low=2).validate("attributes", attributes)
    outlier_count = ParameterSpec("", int, low=0, high=_CANDIDATE_COUNT // 4).validate("outliers", outliers)
    group_specs = _resolve_groups(groups, column_count)
    if sum(size for _, size in group_specs) > column_count or len(group_specs) * outlier_count > row_count // 2:
        raise InputError("The groups need more columns, or their outliers more rows, than the table has.")
    rng = np.random.default_rng(seed)
    values = rng.random((column_count, row_count)).T
    column_names = [f"x{column_index}" for column_index in range(column_count)]
    outlier_rows = rng.choice(row_count, (len(group_specs), outlier_count), replace=False)
    subspace_by_row: dict[int, tuple[str, ...]] = {}
    subspaces, first_column = [], 0
    for (shape, size), group_outlier_rows in zip(group_specs, outlier_rows, strict=True):
        points = SHAPES[shape](rng, row_count, size)
        points[group_outlier_rows] = _sample_hidden_outliers(points, outlier_count, rng)
        values[:, first_column : first_column + size] = points
        subspaces.append(tuple(column_names[first_column : first_column + size]))
        subspace_by_row |= dict.fromkeys(group_outlier_rows.tolist(), subspaces[-1])
        first_column += size
    frame = pd.DataFrame(values, columns=column_names, copy=False)
    frame["outlier"] = np.isin(np.arange(row_count), outlier_rows).astype(int)
    frame.attrs = {"subspaces": subspaces, "outliers": dict(sorted(subspace_by_row.items()))}
    return frame


def _resolve_groups(groups: Sequence[int | tuple[str, int]] | None, column_count: int) -> list[tuple[str, int]]:
    """Return the shape and the size of each group."""
    if groups is None:
        group_specs = list(islice(cycle(_DEFAULT_GROUPS), column_count))
        stops = accumulate(size for _, size in group_specs)
        return [spec for spec, stop in zip(group_specs, stops, strict=True) if stop <= max(column_count / 2, 2)]
    default_shapes = cycle(["curve", "clusters"])
    group_specs = [group if isinstance(group, tuple) else (next(default_shapes), group) for group in groups]
    shape_spec, size_spec = ParameterSpec("", str, choices=tuple(SHAPES)), ParameterSpec("", int, low=2)
    return [
        (shape_spec.validate("A shape", shape), size_spec.validate("A group's size", size))
        for shape, size in group_specs
    ]


def _sample_hidden_outliers(points: np.ndarray, outlier_count: int, rng: np.random.Generator) -> np.ndarray:
    """Sample rows from the product of the marginal distributions that lie far from every row of `points`."""
    reference_points = points[:_REFERENCE_ROW_COUNT]
    lower_bounds, upper_bounds = np.quantile(reference_points, [0.05, 0.95], axis=0)
    candidates = np.clip(rng.permuted(reference_points, axis=0)[:_CANDIDATE_COUNT], lower_bounds, upper_bounds)
    differences = (candidates[:, None] - reference_points) / (upper_bounds - lower_bounds)
    nearest_distances = np.square(differences).sum(axis=2).min(axis=1)
    farthest_indices = np.argsort(-nearest_distances)[: max(outlier_count, len(candidates) // 8)]
    return candidates[rng.choice(farthest_indices, outlier_count, replace=False)]
