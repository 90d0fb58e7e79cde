"""The Corr of all pairs of attributes, as a labelled matrix."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..data.missing_values import mask_missing_values
from ..errors import InputError, translate_resource_errors
from ..execution.executor import Executor
from ..execution.progress import Progress
from ..execution.progress_bar import create_progress_listeners
from ..io.loading import LOAD_OPTION_NAMES, load_table
from ..parameters import ParameterSpec, validate_keywords
from ..pipeline.profile import profile_table
from ..search.measures.corr import MAX_ROW_COUNT, ColumnBlocks, RankedColumns, rank_and_centre_columns

MAX_COLUMN_COUNT = 5000
MAX_PAIR_ROW_COUNT = 10**11  # pairs times rows: some twenty minutes of one core


@translate_resource_errors("computing Corr")
def corr(
    data: Any,
    *,
    normalised: bool = False,
    ranks: bool = False,
    rows: int | None = None,
    seed: int = 0,
    missing: Any = None,
    client: Any = None,
    progress: bool | Callable[[Progress], None] | None = None,
    **load_options: Any,
) -> pd.DataFrame:
    """The exact Corr of each pair of attributes: 0 for independence, and higher for dependence of any shape.

    Corr is the integral of (F_XY - F_X F_Y)^2, a quarter of the squared distance covariance. Each pair uses the
    rows that have both values, and is NaN if there are none. `attrs["ignored"]` has the columns left out, with
    the reasons.

    Parameters
    ----------
    data
        Anything that `detect` takes.
    normalised
        Divide by sqrt(Corr(X,X) Corr(Y,Y)), which gives 0 to 1 whatever the units.
    ranks
        Use mid-ranks in place of values. With `normalised`, these are the weights in the graph of `FourS`.
    rows
        Use a seeded sample of this many rows. By default, all.
    seed, missing, client, progress, **load_options
        As for `detect`.

    Returns
    -------
    pandas.DataFrame
        A symmetric matrix, labelled with the attributes.

    Raises
    ------
    InputError
        If the data cannot be read, or has more than 5,000 attributes or too many rows for its pairs.

    References
    ----------
    H. V. Nguyen, E. Müller and K. Böhm, "4S: Scalable Subspace Search Scheme Overcoming Traditional Apriori
    Processing", IEEE Big Data 2013.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> sl.corr(sl.planted(200, 4), normalised=True).shape
    (4, 4)
    """
    validate_keywords(corr, load_options, LOAD_OPTION_NAMES)
    normalised, ranks = (
        ParameterSpec("", bool).validate("normalised", normalised),
        ParameterSpec("", bool).validate("ranks", ranks),
    )
    seed = ParameterSpec("", int, low=0, high=2**32 - 1).validate("seed", seed)
    table = load_table(data, **load_options)
    row_count, column_count = table.values.shape
    used_row_count = row_count if rows is None else min(row_count, ParameterSpec("", int, low=2).validate("rows", rows))
    if (
        column_count > MAX_COLUMN_COUNT
        or used_row_count > MAX_ROW_COUNT
        or used_row_count * column_count * (column_count - 1) // 2 > MAX_PAIR_ROW_COUNT
    ):
        raise InputError(
            f"corr takes at most {MAX_COLUMN_COUNT:,} attributes, {MAX_ROW_COUNT:,} rows and "
            f"{MAX_PAIR_ROW_COUNT:.0e} pairs times rows, not {used_row_count:,} x {column_count:,}. "
            "Pass rows= or columns=, or let FourS find the best pairs."
        )
    with Executor(client, create_progress_listeners(progress)) as executor:
        profile = profile_table(
            table, executor, rows=used_row_count if used_row_count < row_count else 0, missing=missing, seed=seed
        )
        values, column_ranges = profile.table.values, np.ptp(profile.limits, axis=0)
        if not ranks and not 1e-100 < column_ranges.min() <= column_ranges.max() < 1e100:
            raise InputError("corr takes attributes that span 1e-100 to 1e100; change the units, or pass ranks=True.")
        if used_row_count < row_count or len(profile.sample.values) == row_count:
            values = profile.sample.values[profile.sample.select_first(used_row_count)]
        blocks = ColumnBlocks.create(
            executor,
            values.shape,
            lambda column_slice: (_prepare_columns, values[:, column_slice], profile.sentinels[:, column_slice], ranks),
        )
        first_indices, second_indices = np.triu_indices(values.shape[1])
        exact = blocks.compute_exact_corr("computing pairs", np.column_stack([first_indices, second_indices]))
    pair_values = np.where(exact.row_counts > 0, exact.normalise(exact.corr) if normalised else exact.corr, np.nan)
    # Profiling sets constant and empty columns aside.
    column_indices = {name: index for index, name in enumerate(table.columns)}
    varying_indices = np.array([column_indices[name] for name in profile.table.columns])
    empty_mask = np.array([profile.table.ignored.get(name) == "no values" for name in table.columns])
    matrix = np.where(empty_mask | empty_mask[:, None], np.nan, 0)
    matrix[varying_indices[first_indices], varying_indices[second_indices]] = matrix[
        varying_indices[second_indices], varying_indices[first_indices]
    ] = pair_values
    column_names = pd.Index(table.columns, tupleize_cols=False)
    frame = pd.DataFrame(matrix, column_names, column_names)
    frame.attrs = {"ignored": table.ignored, "notes": profile.table.notes}
    return frame


def _prepare_columns(values: np.ndarray, missing_sentinels: np.ndarray, ranks: bool) -> RankedColumns:
    return rank_and_centre_columns(mask_missing_values(values, missing_sentinels), ranks)
