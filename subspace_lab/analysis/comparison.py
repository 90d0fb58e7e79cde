"""Methods and models side by side, on data whose outliers are known."""

import time
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ..api import Options, detect
from ..datasets import planted
from ..errors import InputError, translate_resource_errors
from ..io.loading import LOAD_OPTION_NAMES, load_table
from ..parameters import Configured, ParameterSpec, validate_column_names, validate_keywords
from ..pipeline.job import Job
from ..registry import resolve_method, resolve_model
from ..results.result import Result
from ..search.auto import Auto
from .metrics import compute_attribution_jaccard, compute_ranking_metrics, compute_subspace_f1
lazy from ..plots.comparison import plot_comparison

MEASURES = ("roc_auc", "average_precision", "precision_at_n", "subspace_recovery", "attribution", "seconds")
_FORWARDED_KEYWORDS = [name for name in Options.__annotations__ if name not in ("checkpoint", "out", "model")]


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """The measures of several methods and models, as `compare` returns them.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each run: `data`, `method`, `model`, `seed`, the measures, and why it was `refused`.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> sl.compare(sl.planted(200, 4), "fullspace").table["method"].tolist()
    ['FullSpace']
    """

    table: pd.DataFrame

    @property
    def summary(self) -> pd.DataFrame:
        """Each method and model's means, the best ROC AUC first; NaN for one that refused any of the data."""
        means = self.table.groupby(["method", "model"], sort=False)[list(MEASURES)].mean()
        means[self.table.refused.ne("").groupby([self.table.method, self.table.model], sort=False).any()] = np.nan
        measured_names = [name for name in MEASURES if name == "roc_auc" or self.table[name].notna().any()]
        return means[measured_names].sort_values("roc_auc", ascending=False, kind="stable")

    def plot(self, *measures: str) -> Any:
        """Draw a chart for each measure, with a bar for the mean and a dot for each run.

        Parameters
        ----------
        *measures : str
            Columns of `summary`. By default, all.

        Returns
        -------
        bokeh.models.LayoutDOM

        Raises
        ------
        InputError
            If a measure is not in `summary`.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> figure = sl.compare(sl.planted(200, 4), "fullspace").plot("roc_auc")
        """
        validate_column_names(measures, list(self.summary), "plot")
        return plot_comparison(self, measures or list(self.summary))

    def __repr__(self) -> str:
        return "\n".join([self.summary.to_string(float_format="{:.3f}".format), *sorted({*self.table.refused} - {""})])


@translate_resource_errors("comparing methods")
def compare(
    data: Any,
    methods: Any = ("auto", "hics", "fours", "randomsubspaces", "fullspace"),
    models: Any = None,
    *,
    subspaces: Any = None,
    seeds: int | Iterable[int] | None = None,
    client: Any = None,
    progress: Any = None,
    **options: Any,
) -> Comparison:
    """Run each method with each model, and measure the results against the truth. Other keywords go to `detect`.

    Parameters
    ----------
    data
        Anything that `detect` takes, with a column `outlier` or with `truth=`; or a dict of such by name.
    methods, models
        One or a list, or a dict that names them. By default, each method uses its own model.
    subspaces
        The true subspaces: a list of tuples of attributes, or {outlier's position: its tuple, or a list of them}.
        By default, what `planted` notes in the data's `attrs`.
    seeds
        How many seeds to run, or which. By default, just `seed`.
    client, progress, **options
        As for `detect`, except `checkpoint`, `out` and `model`.

    Returns
    -------
    Comparison
        The measures of each run. A method's refusal of a data set is recorded there.

    Raises
    ------
    InputError
        If an argument is invalid, a data set has no truth, or every run is refused.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> comparison = sl.compare(sl.planted(200, 4), ["auto", "fullspace"], seeds=2)
    >>> len(comparison.table)
    4
    """
    validate_keywords(compare, options, _FORWARDED_KEYWORDS)
    datasets = dict(data) if type(data) is dict else {"data": data}
    seed = options.pop("seed", 0)
    if not isinstance(seeds, Iterable):
        seeds = [seed] if seeds is None else range(seed, seed + ParameterSpec("", int, low=1).validate("seeds", seeds))
    seeds = list(seeds)
    configurations = _resolve_configurations(methods, models)
    if not (datasets and configurations and seeds):
        raise InputError("compare needs at least one data set, method, model and seed.")
    for (method, model), seed in product(configurations.values(), seeds):
        Job(None, method, model, seed=seed, **options)  # a wrong value is an error, not one method's refusal
    ground_truths = {name: _load_ground_truth(name, dataset, subspaces, options) for name, dataset in datasets.items()}

    records = []
    for (method_name, model_name), (method, model) in configurations.items():
        with suppress(InputError):  # so that compiling and importing are not timed
            detect(planted(60, 4), method, model=model, client=client, progress=progress)
        for (name, dataset), seed in product(datasets.items(), seeds):
            record = {"data": name, "method": method_name, "model": model_name, "seed": seed, "refused": ""}
            start_time = time.perf_counter()
            try:
                result = detect(dataset, method, model=model, seed=seed, client=client, progress=progress, **options)
            except InputError as error:
                records.append(record | {"refused": str(error)})
            else:
                records.append(
                    record | {"seconds": time.perf_counter() - start_time} | ground_truths[name].evaluate(result)
                )
    if all(record["refused"] for record in records):
        raise InputError(records[0]["refused"])
    return Comparison(pd.DataFrame(records, columns=["data", "method", "model", "seed", *MEASURES, "refused"]))


@dataclass(frozen=True)
class _GroundTruth:
    outlier_mask: np.ndarray
    subspaces: list[tuple[Hashable, ...]]
    subspaces_by_row: dict[int, list[tuple[Hashable, ...]]]  # each outlier's subspaces, by its position

    def evaluate(self, result: Result) -> dict[str, float]:
        measures = compute_ranking_metrics(self.outlier_mask, np.asarray(result.row_scores))
        if self.subspaces:
            measures["subspace_recovery"] = compute_subspace_f1(result.subspaces.attributes, self.subspaces)
        if self.subspaces_by_row:
            outlier_positions = list(self.subspaces_by_row)
            # `rows` reports Auto's diagnosis for every method, so it would not compare the other methods.
            attributed_subspaces = (
                result.rows(outlier_positions).attributes
                if isinstance(result.method, Auto)
                else result.get_best_subspaces(outlier_positions)
            )
            measures["attribution"] = compute_attribution_jaccard(attributed_subspaces, self.subspaces_by_row.values())
        return measures


def _load_ground_truth(name: Hashable, data: Any, subspaces: Any, options: dict[str, Any]) -> _GroundTruth:
    table = load_table(data, **{key: options[key] for key in LOAD_OPTION_NAMES if key in options})
    if table.truth is None:
        raise InputError(f"compare needs the true outliers of {name}: pass truth= with a column's name or values.")
    outlier_mask = np.asarray(table.truth, bool)
    if outlier_mask.all() or not outlier_mask.any():
        raise InputError(f"The truth of {name} must mark some rows as outliers and some as ordinary.")
    if subspaces is None:
        data_attrs = data.attrs if isinstance(data, pd.DataFrame) else {}
        # `attrs` outlive sorting and filtering, so their rows are found by label.
        planted_rows = data_attrs.get("outliers", {}) if "subspaces" in data_attrs and data.index.is_unique else {}
        subspaces_by_row = {
            data.index.get_loc(label): [subspace] for label, subspace in planted_rows.items() if label in data.index
        }
        subspaces_by_row = subspaces_by_row if sorted(subspaces_by_row) == np.flatnonzero(outlier_mask).tolist() else {}
        return _GroundTruth(outlier_mask, list(data_attrs.get("subspaces", ())), subspaces_by_row)
    subspaces_by_row = {}
    if isinstance(subspaces, Mapping):
        position_spec = ParameterSpec("", int, low=0, high=len(outlier_mask) - 1)
        subspaces_by_row = {
            position_spec.validate("A key of subspaces", position): _normalize_subspaces(row_subspaces)
            for position, row_subspaces in subspaces.items()
        }
        subspaces = [subspace for row_subspaces in subspaces_by_row.values() for subspace in row_subspaces]
    unique_subspaces = list(dict.fromkeys(_normalize_subspaces(subspaces)))
    validate_column_names(
        [attribute for subspace in unique_subspaces for attribute in subspace], table.columns, "subspaces"
    )
    return _GroundTruth(outlier_mask, unique_subspaces, subspaces_by_row)


def _normalize_subspaces(subspaces: Any) -> list[tuple[Hashable, ...]]:
    """One subspace or several, as a list."""
    if not isinstance(subspaces, list | tuple) or not subspaces:
        raise InputError(f"subspaces takes tuples of attributes, such as [('a', 'b')], not {subspaces!r}.")
    is_nested = all(isinstance(item, list | tuple) for item in subspaces)
    return [tuple(subspace) for subspace in subspaces] if is_nested else [tuple(subspaces)]


def _resolve_configurations(methods: Any, models: Any) -> dict[tuple[str, str], tuple[Any, Any]]:
    configurations = {}
    for (method_name, choice), (model_name, model) in product(
        _list_named_choices(methods), _list_named_choices(models)
    ):
        method = resolve_method(choice)
        resolved_model = resolve_model(model, method)
        is_foreign = hasattr(model, "get_params")
        names = (
            method_name or _format_configured(method),
            model_name or (" ".join(repr(model).split()) if is_foreign else _format_configured(resolved_model)),
        )
        configurations[names] = (method, resolved_model)
    return configurations


def _list_named_choices(choices: Any) -> list[tuple[str, Any]]:
    if isinstance(choices, Mapping):
        return [(str(name), choice) for name, choice in choices.items()]
    return [("", choice) for choice in (choices if isinstance(choices, list | tuple) else [choices])]


def _format_configured(choice: Configured) -> str:
    """The class, with the parameters that differ from its defaults."""
    return f"{type(choice).__name__}({choice.format_arguments()})".removesuffix("()")
