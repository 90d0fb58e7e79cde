"""Looking at data before, or without, a run."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ..errors import InputError, translate_resource_errors
from ..execution.executor import Executor
from ..io.loading import LOAD_OPTION_NAMES, load_table
from ..kernels.search.ranks import rank_columns
from ..models.lof import LOF
from ..parameters import ParameterSpec, validate_keywords
from ..pipeline.profile import profile_table
from ..search.base import SearchContext
from ..search.levelwise.hics import HiCS
from ..search.measures.contrast import ContrastMeasure

_MAX_PREVIEW_CELL_COUNT = 5_000_000


@dataclass(frozen=True)
class Preview:
    """What a run would make of the data, as `preview` returns it.

    Attributes
    ----------
    rows : int
        The number of rows.
    columns : tuple
        The attributes that would be scored.
    ignored : dict
        The other columns, each with the reason.
    gaps : dict
        Each attribute's fraction of missing values.
    notes : tuple of str
        Remarks on how the data was read.
    dims, coords : tuple
        The dimensions of the rows, and the names that `by=` may take besides the columns.
    group_names : tuple of str
        The groups that `by=` gives.
    units : dict
        The units of those attributes that have one.
    categories : dict
        The levels of each attribute that is a category.
    circular : dict
        The full circle of each attribute that is an angle.
    time : name or None
        The column or coordinate that holds each row's time.
    dates : tuple
        The names whose parts `by=` may take, as in "time.month".

    Examples
    --------
    >>> import subspace_lab as sl
    >>> sl.preview(sl.planted(200, 4)).rows
    200
    """

    rows: int
    columns: tuple[Hashable, ...]
    ignored: dict[Hashable, str]
    gaps: dict[Hashable, float]
    notes: tuple[str, ...]
    dims: tuple[str, ...]
    coords: tuple[Hashable, ...]
    group_names: tuple[str, ...]
    units: dict[Hashable, str]
    categories: dict[Hashable, tuple[str, ...]] = field(default_factory=dict)
    circular: dict[Hashable, float] = field(default_factory=dict)
    time: Hashable | None = None
    dates: tuple[Hashable, ...] = ()


@translate_resource_errors("previewing the data")
def preview(
    data: Any, *, missing: Any = None, categories: Any = "auto", circular: Any = "auto", **load_options: Any
) -> Preview:
    """Open data without scoring it. Of a large chunked table, only the first rows and the categories are read.

    Parameters
    ----------
    data
        Anything that `detect` takes.
    missing, categories, circular, **load_options
        As for `detect`.

    Returns
    -------
    Preview

    Raises
    ------
    InputError
        If the data cannot be read, or a keyword is invalid.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> sl.preview(sl.planted(200, 4)).columns
    ('x0', 'x1', 'x2', 'x3')
    """
    validate_keywords(preview, load_options, LOAD_OPTION_NAMES)
    table = load_table(data, categories=categories, circular=circular, **load_options)
    row_count, column_count = table.values.shape
    head_row_count = max(_MAX_PREVIEW_CELL_COUNT // column_count, 2)
    is_partial = row_count > head_row_count and not isinstance(table.values, np.ndarray)
    if is_partial:
        table = replace(table, values=table.values[:head_row_count], groups=None)
    with Executor(client=False) as executor:
        profile = profile_table(table, executor, missing=missing)
    table = profile.table
    missing_fractions = dict(zip(table.columns, np.isnan(profile.sample.values).mean(axis=0).tolist(), strict=True))
    notes = table.notes
    if is_partial:
        notes += (f"Gaps and constant columns are judged by the first {head_row_count:,} rows.",)
    layout = table.layout
    return Preview(
        row_count,
        table.columns,
        table.ignored,
        missing_fractions,
        notes,
        layout.dims,
        tuple(layout.coords),
        table.group_names,
        table.units,
        {name: table.categories[name] for name in table.columns if name in table.categories},
        {name: table.periods[name] for name in table.columns if name in table.periods},
        layout.time_name,
        tuple(name for name, coordinate in layout.coords.items() if _holds_dates(coordinate)),
    )


def _holds_dates(coordinate: xr.DataArray) -> bool:
    return coordinate.dtype.kind == "M" or isinstance(coordinate.indexes.get(coordinate.name), xr.CFTimeIndex)


@translate_resource_errors("computing the contrast")
def contrast(
    data: Any,
    attributes: Sequence[Hashable],
    *,
    iterations: int = HiCS.iterations,
    alpha: float = HiCS.alpha,
    test: str = HiCS.test,
    seed: int = 0,
    search_rows: int = HiCS.search_rows,
    missing: Any = None,
    client: Any = None,
    **load_options: Any,
) -> float:
    """Measure how much attributes depend on each other, as the mean deviation of HiCS's random slices.

    Parameters
    ----------
    data
        Anything that `detect` takes.
    attributes
        The names of two or more columns.
    iterations, alpha, test
        As for `HiCS`.
    seed, search_rows, missing, client, **load_options
        As for `detect`, except `columns`.

    Returns
    -------
    float
        The contrast, which is higher for stronger dependence.

    Raises
    ------
    InputError
        If fewer than two attributes are given, one is constant, or too few rows are complete.

    References
    ----------
    F. Keller, E. Müller and K. Böhm, "HiCS: High contrast subspaces for density-based outlier ranking", ICDE 2012.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> frame = sl.planted(500, 4, groups=[2])
    >>> sl.contrast(frame, ["x0", "x1"]) > sl.contrast(frame, ["x2", "x3"])
    True
    """
    validate_keywords(contrast, load_options, (name for name in LOAD_OPTION_NAMES if name != "columns"))
    method = HiCS(iterations=iterations, alpha=alpha, test=test)
    seed = ParameterSpec("", int, low=0, high=2**32 - 1).validate("seed", seed)
    table = load_table(data, columns=attributes, **load_options)
    with Executor(client) as executor:
        profile = profile_table(table, executor, rows=search_rows, missing=missing, seed=seed)
        if len(table.columns) < 2 or profile.table.columns != table.columns:
            raise InputError(f"Contrast takes two or more attributes that all vary, not {attributes!r}.")
        points = profile.sample.values[profile.sample.select_first(search_rows)].astype(np.float64)
        measure_contrast = ContrastMeasure(
            SearchContext(points, table.columns, LOF(), seed, executor), method.iterations, method.alpha, test
        )
        (value,) = measure_contrast("drawing slices", np.arange(len(table.columns))[None])
    if value == -np.inf:
        raise InputError(f"Too few rows have values in all of {attributes!r} to draw a slice; raise alpha.")
    return float(value)


class SliceView(NamedTuple):
    inside: np.ndarray  # a boolean a row
    deviation: float  # the Kolmogorov-Smirnov statistic; NaN for an empty slice


@translate_resource_errors("computing the slice")
def slice_view(frame: Any, reference: Hashable, start: float | Sequence[float], alpha: float = 0.1) -> SliceView:
    """One HiCS slice of a DataFrame's complete rows, placed by hand.

    Parameters
    ----------
    frame : pandas.DataFrame
        The columns of the subspace.
    reference
        The column whose distribution in the slice is compared with that in all rows.
    start
        Where the block of every other column begins, from 0 to 1: one number, or one for each.
    alpha
        The fraction of rows that the slice is expected to hold.

    Returns
    -------
    SliceView
        `inside` marks the slice's rows, and `deviation` is the Kolmogorov-Smirnov statistic (NaN if there are none).

    Raises
    ------
    InputError
        If `frame` lacks `reference` or has no other column.

    References
    ----------
    F. Keller, E. Müller and K. Böhm, "HiCS: High contrast subspaces for density-based outlier ranking", ICDE 2012.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> int(sl.slice_view(sl.planted(200, 4)[["x0", "x1"]], "x0", start=0.5).inside.sum())
    20
    """
    alpha, points = HiCS(alpha=alpha).alpha, frame.to_numpy(float)
    if reference not in frame.columns or points.shape[1] < 2:
        raise InputError(f"A slice takes the column {reference!r} and at least one more.")
    complete_mask, reference_index = ~np.isnan(points).any(axis=1), frame.columns.get_loc(reference)
    points, inside = points[complete_mask], np.zeros(len(frame), bool)
    ranks = np.delete(rank_columns(points, 0).rank, reference_index, axis=0)
    block_size = round(len(points) * alpha ** (1 / len(ranks)))
    block_starts = np.rint(np.clip(np.reshape(start, (-1, 1)), 0, 1) * (len(points) - block_size))
    inside[complete_mask] = ((ranks >= block_starts) & (ranks < block_starts + block_size)).all(axis=0)
    if not inside.any():
        return SliceView(inside, np.nan)
    all_values, slice_values = (
        np.sort(points[:, reference_index]),
        np.sort(points[inside[complete_mask], reference_index]),
    )
    cdfs = [np.searchsorted(values, all_values, side="right") / len(values) for values in (all_values, slice_values)]
    return SliceView(inside, float(np.abs(cdfs[0] - cdfs[1]).max()))
