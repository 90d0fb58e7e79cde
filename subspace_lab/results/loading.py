"""Loading a saved result."""

import os
from dataclasses import replace
from typing import Any

from ..errors import InputError, translate_resource_errors
from ..pipeline.scored_table import ScoredTable
from ..registry import resolve_model
from .new_rows import load_fitted_columns
from .ranked_table import matches_sample
from .result import Result
from .storage import read_result
lazy from .monitor import Monitor
lazy from .monitor_format import read_monitor_state


@translate_resource_errors("loading a result")
def load(path: str | os.PathLike, data: Any = None, *, model: Any = None) -> Result:
    """Read a result that `Result.save` wrote, with this version or an earlier one.

    Parameters
    ----------
    path : path
        The NetCDF file or Zarr store.
    data : path, array, DataFrame or xarray object, optional
        The original input. It is needed only for rows outside the sample and the top 10,000.
    model : estimator, optional
        The detector of the run. It is needed only if the file could not hold it.

    Returns
    -------
    Result
        It has the stored scores, flags and top rows.

    Raises
    ------
    InputError
        If the file is no saved result, has a newer format, or was not made from `data`.

    Examples
    --------
    >>> import tempfile
    >>> import subspace_lab as sl
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     sl.detect(sl.planted(100, 4), "fullspace").save(f"{directory}/run.nc")
    ...     sl.load(f"{directory}/run.nc").scores.shape
    (100,)
    """
    result = _replace_model(read_result(path), model)
    if data is None:
        return Result(result)
    table = load_fitted_columns(result, data)
    if len(table.values) != len(result.row_scores) or not matches_sample(result.fitted_state, table):
        raise InputError("data is not what this result was made from. For other rows, use result.detect(data).")
    return Result(replace(result, table=table, source=data, files=(*result.files, *table.files)))


@translate_resource_errors("loading a monitor")
def load_monitor(path: str | os.PathLike, *, model: Any = None) -> Monitor[Result]:
    """Resume a monitor that `Monitor.save` wrote. The file holds the fitted result too.

    Parameters
    ----------
    path : path
        The saved monitor.
    model : estimator, optional
        The detector of the run. It is needed only if the file could not hold it.

    Returns
    -------
    Monitor
        It continues exactly where the saved one stood.

    Raises
    ------
    InputError
        If the file is no saved monitor, or has a newer format.

    Examples
    --------
    >>> import tempfile
    >>> import subspace_lab as sl
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     sl.detect(sl.planted(200, 4)).create_monitor().save(f"{directory}/rig.monitor")
    ...     sl.load_monitor(f"{directory}/rig.monitor").row_count
    0
    """
    state = read_monitor_state(path)
    state.fitted = _replace_model(state.fitted, model)
    return Monitor(state, Result)


def _replace_model(result: ScoredTable, model: Any) -> ScoredTable:
    if model is None:
        return result
    state = replace(result.fitted_state, model=resolve_model(model, result.method))
    fitted = None if result.fitted_table is None else _replace_model(result.fitted_table, model)
    return replace(result, fitted_state=state, fitted_table=fitted)
