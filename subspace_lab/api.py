"""The two functions that start a run."""

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import fields
from functools import wraps
from inspect import signature
from typing import Any

from .errors import translate_resource_errors
from .execution.executor import Executor
from .execution.progress import Progress
from .execution.progress_bar import create_progress_listeners
from .execution.run import Run
from .models.base import Model
from .parameters import validate_keywords
from .pipeline.job import Job, Options
from .registry import resolve_method, resolve_model
from .results.result import Result
from .search.base import Method

_ACTION = "detecting outliers"


def _reject_unknown_keywords[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Raise an InputError with a suggestion, in place of Python's TypeError."""

    @wraps(function)
    def wrapper(*arguments: P.args, **keywords: P.kwargs) -> T:
        validate_keywords(function, keywords)
        return function(*arguments, **keywords)

    return wrapper


def _copy_parameters[**P](source: Callable[P, Result]) -> Callable[[Any], Callable[P, Run[Result]]]:
    """Give a function the parameters of `source`, with no progress bar by default."""

    def decorate(function: Any) -> Callable[P, Run[Result]]:
        parameters = dict(signature(source).parameters)
        parameters["progress"] = parameters["progress"].replace(default=False)
        function.__signature__ = signature(function).replace(parameters=list(parameters.values()))
        return _reject_unknown_keywords(function)

    return decorate


@_reject_unknown_keywords
def detect(
    data: Any,
    method: str | Method | type[Method] = "auto",
    *,
    model: str | Model | Any = None,
    columns: Hashable | Sequence[Hashable] | None = None,
    sample_dims: str | Sequence[str] | None = None,
    label: Hashable | Sequence[Hashable] | None = None,
    truth: Any = None,
    by: Hashable | Sequence[Hashable] | None = None,
    time: Hashable | Sequence[Hashable] = "auto",
    categories: Hashable | Sequence[Hashable] = "auto",
    circular: str | bool | Mapping[Hashable, float] = "auto",
    missing: float | str | Sequence[float | str] | Mapping[Hashable, Any] | None = None,
    reading: dict[str, Any] | None = None,
    scale: str | None = "default",
    seed: int = 0,
    share: float | None = None,
    false_alarm_rate: float | None = None,
    search_rows: int | None = None,
    reference_rows: int | None = None,
    checkpoint: str | os.PathLike | None = None,
    out: str | os.PathLike | None = None,
    client: Any = None,
    progress: bool | Callable[[Progress], None] | None = None,
) -> Result:
    """Score every row by how outlying it is in a few of its columns.

    Parameters
    ----------
    data : path, array, DataFrame or xarray object
        The rows. A path may be a glob or a list of paths. Arrays and xarray objects may be chunked.
    method : str or Method, default "auto"
        A method such as `HiCS(alpha=0.2)`, or a name from `methods()` for its defaults.
    model : str, Model or estimator, optional
        An outlier model such as `LOF(k=20)`, its name, or a PyOD or scikit-learn detector. By default, the method's.
    columns : name or list of names, optional
        The attributes. By default, every measured column.
    sample_dims : str or list of str, optional
        For xarray data, the dimensions whose cells are the rows.
    label : name or list of names, optional
        The columns that identify a row.
    truth : name, array or False, optional
        The known outliers. By default, a column with a conventional name.
    by : name or list of names, optional
        The columns that define groups. A row is compared only with its own group.
    time : name, list of names or False, default "auto"
        The column that holds the time, or the columns that hold its parts. False means that there is none.
    categories : name, list of names or False, default "auto"
        The columns that are categorical attributes. By default, text columns with few distinct values. Only for Auto.
    circular : dict or False, default "auto"
        Each angle's full circle by its name, such as `{"wind_dir": 360}`. By default, from units and names.
    missing : value, list or dict, optional
        The sentinels for a missing value, for all columns or by column. By default, conventional ones are recognised.
    reading : dict, optional
        Options for an ambiguous file; `READING` lists them.
    scale : {"default", "minmax", "robust", None}, default "default"
        The scaling of the attributes. "default" is the method's own, and None keeps the data's units.
    seed : int, default 0
        The same seed gives the same result, on any workers and for any chunking.
    share : float, optional
        The fraction of rows to flag. By default, the method chooses a threshold from the scores.
    false_alarm_rate : float, optional
        The fraction of ordinary rows that may be flagged. By default, at most 0.3%, and at most about 20 rows.
    search_rows, reference_rows : int, optional
        The sizes of the samples for the search and for scoring. By default, the method's own.
    checkpoint : path, optional
        A directory from which an interrupted run resumes.
    out : path, optional
        A Zarr store that receives the scores chunk by chunk.
    client : distributed.Client, str or False, optional
        A client, or a scheduler's address or file. By default, the active client, or else threads.
    progress : bool or callable, optional
        Whether to show a bar, or a function that receives each `Progress`. By default, long runs show a bar.

    Returns
    -------
    Result
        The scores, flags and subspaces.

    Raises
    ------
    InputError
        If the data or a keyword is invalid.
    ResourceError
        If the disk is full, the memory is exhausted or the cluster is lost.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> result = sl.detect(sl.planted(200, 4), share=0.05)
    >>> int(result.flags.sum())
    10
    """
    job, executor = _create_job(locals())
    with translate_resource_errors(_ACTION), executor:
        return Result(job.run(executor))


@_copy_parameters(detect)
def submit(*arguments: Any, **keywords: Any) -> Run[Result]:
    """Start `detect` in the background, and return at once.

    Parameters
    ----------
    data, method, **keywords
        As for `detect`, except that `progress` is False by default.

    Returns
    -------
    Run
        It has `progress`, `cancel()` and `result()`. `result()` raises any error of the run.

    Raises
    ------
    InputError
        If a keyword is invalid.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> run = sl.submit(sl.planted(200, 4), "fullspace")
    >>> run.result().scores.shape
    (200,)
    """
    bound_arguments = signature(submit).bind(*arguments, **keywords)
    bound_arguments.apply_defaults()
    job, executor = _create_job(bound_arguments.arguments)

    @translate_resource_errors(_ACTION)
    def run_job() -> Result:
        return Result(job.run(executor))

    return Run(executor, run_job)


def _create_job(arguments: Mapping[str, Any]) -> tuple[Job, Executor]:
    """Validate the arguments of `detect`, given by name."""
    method = resolve_method(arguments["method"])
    options = {item.name: arguments[item.name] for item in fields(Options)}
    job = Job(arguments["data"], method, resolve_model(arguments["model"], method), **options)
    return job, Executor(arguments["client"], create_progress_listeners(arguments["progress"]))
