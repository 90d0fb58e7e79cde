"""What a run returns."""

import os
from collections.abc import Hashable, Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from ..data.table import Array
from ..errors import translate_resource_errors
from ..execution.executor import Executor
from ..models.base import Model
from ..parameters import ParameterSpec
from ..pipeline.fitting import create_search_context
from ..pipeline.scored_table import ScoredTable
from ..search.base import Method
from .installed_scorer import get_installed_state
from .new_rows import score_new_rows
from .ranked_table import COUNT_SPEC, RankedTable
from .reviews import OMITTED, Omitted, mark_labels, mark_positions, tabulate_reviews
lazy from .cell_arrays import (
    build_interval_array,
    build_predicted_dataset,
    compute_cell_array,
    compute_cell_flags,
    wrap_cells,
)
lazy from .cleaning import build_clean_data, export_clean_data
lazy from .events import find_events
lazy from .explainer import Explainer
lazy from .explanation import Explanation
lazy from .export import build_public_dataset
lazy from .monitor import Monitor
lazy from .monitor_state import MonitorState
lazy from .patterns import group_outliers
lazy from .report import write_report
lazy from .review_ranking import rank_unreviewed_rows
lazy from .rules import tabulate_rules
lazy from .storage import save_result
lazy from .zarr_export import export_with_executor


class Result:
    """The scores of all rows and their subspaces, with methods to explain, reuse and share them.

    `detect` and `load` create it, and `Result.detect` and `Monitor.update` create one for new rows.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> result = sl.detect(sl.planted(100, 4), "fullspace")
    >>> result.columns
    ('x0', 'x1', 'x2', 'x3')
    """

    def __init__(self, data: ScoredTable) -> None:
        self._data = data if isinstance(data, RankedTable) else RankedTable.from_scored_table(data)

    @property
    def scores(self) -> xr.DataArray:
        """Each row's score, on the input's coordinates. Higher is more outlying; NaN for a row without values."""
        return self._data.scores

    @property
    def flags(self) -> xr.DataArray:
        """Whether each row's score is above `threshold`."""
        return self._data.flags

    @cached_property
    def cell_scores(self) -> xr.DataArray:
        """Each value's surprisal given its row, on the input's dimensions and "attribute". Lazy for large data."""
        return wrap_cells(self._data, compute_cell_array(self._data, "cell_scores"), "cell_score")

    @cached_property
    def cell_flags(self) -> xr.DataArray:
        """Whether each value is a suspect of a flagged row, in the form of `cell_scores`."""
        return wrap_cells(self._data, compute_cell_flags(self._data), "cell_flag")

    @cached_property
    def predicted_values(self) -> xr.Dataset:
        """What the rest of its row predicts for each cell, with one variable for each attribute."""
        return build_predicted_dataset(self._data)

    @cached_property
    def predicted_intervals(self) -> xr.DataArray:
        """The range of 95% of ordinary values for each cell, on the dimensions of `cell_scores` and "bound"."""
        return build_interval_array(self._data)

    @cached_property
    def rules(self) -> pd.DataFrame:
        """The exact relations: the `attribute`, its `sources`, the `kind`, `tolerance` and number of `violations`."""
        return tabulate_rules(self._data)

    @property
    def reviews(self) -> pd.DataFrame:
        """The rows that `mark_rows` recorded, by label: `verdict`, `note`, `corrected`, `position`, `score`, values."""
        return tabulate_reviews(self._data)

    @property
    def categories(self) -> dict[Hashable, tuple[str, ...]]:
        """The levels of each categorical attribute."""
        return self._data.categories

    @property
    def threshold(self) -> float:
        """The score above which rows are flagged."""
        return self._data.threshold

    @property
    def truth(self) -> xr.DataArray | None:
        """The ground truth, if the data had one."""
        return self._data.truth

    @property
    def row_scores(self) -> Array:
        """`scores` as a flat NumPy or Dask array, indexed by position."""
        return self._data.row_scores

    @property
    def subspaces(self) -> pd.DataFrame:
        """The `attributes` and `quality` of the subspaces that the search found, best first."""
        return self._data.subspaces

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The names of the attributes."""
        return self._data.columns

    @property
    def units(self) -> dict[Hashable, str]:
        """The unit of each attribute that has one."""
        return self._data.units

    @property
    def ignored(self) -> dict[Hashable, str]:
        """Each column that is no attribute, with the reason."""
        return self._data.ignored

    @property
    def notes(self) -> tuple[str, ...]:
        """What was adjusted or noticed, as sentences."""
        return self._data.notes

    @property
    def method(self) -> Method:
        """The method that chose the subspaces."""
        return self._data.method

    @property
    def model(self) -> Model:
        """The outlier model, with any parameter adjusted to the number of rows."""
        return self._data.model

    @property
    def seed(self) -> int:
        """The random seed of the run."""
        return self._data.seed

    @property
    def details(self) -> dict[str, np.ndarray]:
        """Intermediate results of the search, such as RefOut's pool or the graph of 4S."""
        return self._data.details

    @property
    def sizes(self) -> dict[str, int]:
        """The numbers of scored rows, of search rows and of reference rows."""
        return self._data.sizes

    @property
    def files(self) -> tuple[Path, ...]:
        """The input files."""
        return self._data.files

    @property
    def has_all_rows(self) -> bool:
        """Whether every row's values are available. A large result that is loaded without `data=` lacks some."""
        return self._data.table is not None or self._data.holds_all_rows

    def top(self, n: int = 10, *, reviewed: bool = True) -> pd.DataFrame:
        """List the most outlying rows.

        Parameters
        ----------
        n : int, default 10
            The number of rows.
        reviewed : bool, default True
            False leaves out the rows in `reviews`, and reorders the others by their likeness to those.

        Returns
        -------
        pandas.DataFrame
            Indexed by row label: the `score`, the `attributes` in which it is highest, and the row's values.

        Raises
        ------
        InputError
            If `n` is negative, or a loaded result does not hold that many rows.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> sl.detect(sl.planted(100, 4), "fullspace").top(3).columns[:3].tolist()
        ['score', 'attributes', 'x0']
        """
        return self.rows(self.ranking(n, reviewed=reviewed))

    def ranking(self, n: int, *, reviewed: bool = True) -> np.ndarray:
        """Find the positions of the highest scores.

        Parameters
        ----------
        n : int
            The number of rows.
        reviewed : bool, default True
            As for `top`.

        Returns
        -------
        numpy.ndarray
            The positions, highest score first.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> sl.detect(sl.planted(100, 4), "fullspace").ranking(3).shape
        (3,)
        """
        row_count = COUNT_SPEC.validate("n", n)
        if ParameterSpec("", bool).validate("reviewed", reviewed):
            return self._data.rank_rows(row_count)
        return rank_unreviewed_rows(self._data, row_count)

    def sample(self, n: int) -> np.ndarray:
        """Find the positions of a seeded random sample of the rows.

        Parameters
        ----------
        n : int
            The most rows to return.

        Returns
        -------
        numpy.ndarray
            The positions, ascending.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> sl.detect(sl.planted(100, 4), "fullspace").sample(3).shape
        (3,)
        """
        return self._data.select_sample(n)

    def rows(self, positions: Any) -> pd.DataFrame:
        """List any rows in the format of `top`.

        Parameters
        ----------
        positions : array of int
            Row indices in the input, from 0.

        Returns
        -------
        pandas.DataFrame
            An attribute that is named "score" becomes "score (value)".

        Examples
        --------
        >>> import subspace_lab as sl
        >>> sl.detect(sl.planted(100, 4), "fullspace").rows([7]).index.tolist()
        [7]
        """
        return self._data.tabulate_rows(positions)

    def read_values(self, positions: Any) -> np.ndarray:
        """Read the attributes' values as numbers.

        Parameters
        ----------
        positions : array of int
            Row indices in the input, from 0.

        Returns
        -------
        numpy.ndarray
            Rows by `columns`, NaN where missing.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> sl.detect(sl.planted(100, 4), "fullspace").read_values([7]).shape
        (1, 4)
        """
        return self._data.read_rows(np.asarray(positions, np.int64)).values

    def names(self, subspace: Iterable[int]) -> tuple[Hashable, ...]:
        """Look up the names of attributes.

        Parameters
        ----------
        subspace : iterable of int
            Indices into `columns`.

        Returns
        -------
        tuple

        Examples
        --------
        >>> import subspace_lab as sl
        >>> sl.detect(sl.planted(100, 4), "fullspace").names([0, 2])
        ('x0', 'x2')
        """
        return self._data.get_column_names(subspace)

    def get_best_subspaces(self, positions: Any) -> list[tuple[Hashable, ...]]:
        """Look up the subspace in which the method itself scored each row highest. `top` names what explains a row.

        Parameters
        ----------
        positions : array of int
            Row indices in the input, from 0.

        Returns
        -------
        list of tuple
            The names of each subspace's attributes.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> sl.detect(sl.planted(100, 4), "fullspace").get_best_subspaces([7])
        [('x0', 'x1', 'x2', 'x3')]
        """
        subspaces = self._data.fitted_state.search_result.subspaces
        indices = np.asarray(self._data.row_best[np.asarray(positions, np.int64)]).tolist()
        return [self.names(subspaces[index] if index >= 0 else ()) for index in indices]

    def get_labels(self, positions: Any) -> pd.Index:
        """Look up the labels of rows.

        Parameters
        ----------
        positions : array of int
            Row indices in the input, from 0.

        Returns
        -------
        pandas.Index
            A MultiIndex if the rows have several labels.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> sl.detect(sl.planted(100, 4), "fullspace").get_labels([7]).tolist()
        [7]
        """
        return self._data.layout.get_labels(np.asarray(positions))

    def get_position(self, row: Any) -> int:
        """Look up the position of a row. An unknown or repeated label raises `InputError`.

        Parameters
        ----------
        row : label
            The row's label. Several dimensions take a tuple or a dict.

        Returns
        -------
        int

        Examples
        --------
        >>> import subspace_lab as sl
        >>> sl.detect(sl.planted(100, 4), "fullspace").get_position(7)
        7
        """
        return self._data.layout.get_position(row)

    def to_dataset(self) -> xr.Dataset:
        """Collect the scores and their provenance in one dataset.

        Returns
        -------
        xarray.Dataset
            `score`, `flag`, `cell_score`, `cell_flag`, `best_subspace` and any `truth` on the input's coordinates, and
            `subspace_attributes` and `subspace_quality`. The attributes record the settings and the threshold.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> sl.detect(sl.planted(100, 4), "fullspace").to_dataset()["score"].shape
        (100,)
        """
        return build_public_dataset(self._data)

    def with_threshold(self, threshold: float) -> Result:
        """Flag rows by another threshold.

        Parameters
        ----------
        threshold : float
            The score above which rows are flagged.

        Returns
        -------
        Result
            A new result with the same scores.

        Raises
        ------
        InputError
            If `threshold` is no number.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> int(sl.detect(sl.planted(100, 4), "fullspace").with_threshold(0).flags.sum())
        100
        """
        validated_threshold = ParameterSpec("", float).validate("threshold", threshold)
        return Result(replace(self._data, threshold=validated_threshold, has_custom_threshold=True))

    def group_outliers(self, max_patterns: int = 8) -> pd.DataFrame:
        """Summarise the flagged rows as a few patterns.

        Parameters
        ----------
        max_patterns : int, default 8
            The most patterns to list. One further line holds the flagged rows that fit none.

        Returns
        -------
        pandas.DataFrame
            One line per pattern, largest first: `count`, `attributes`, `direction` ("high", "low", "mixed" or "none"),
            `description`, and the labels and positions of its `rows` and `positions`, highest score first.

        Raises
        ------
        InputError
            If `max_patterns` is not a positive integer.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> result = sl.detect(sl.planted(100, 4), "fullspace")
        >>> bool(result.group_outliers()["count"].sum() == result.flags.sum())
        True
        """
        return group_outliers(self._data, max_patterns)

    def mark_rows(self, rows: Any, verdict: str | Omitted | None = OMITTED, note: str | None = None) -> Result:
        """Record a verdict on rows, which reorders `top(reviewed=False)`.

        Parameters
        ----------
        rows : label, list of labels, boolean mask or pandas.DataFrame
            The rows. A frame stands for its index. Without `verdict`, it is another result's `reviews`,
            which are carried over by label.
        verdict : {"ok", "outlier", None}
            None removes the rows' reviews.
        note : str, optional
            Any text. By default, a row keeps its earlier note.

        Returns
        -------
        Result
            A new result with the same scores and flags.

        Raises
        ------
        InputError
            If `verdict` is invalid, a label is unknown or repeated, or carried-over row numbers have shifted.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> sl.detect(sl.planted(100, 4), "fullspace").mark_rows(7, "ok", "checked").reviews["verdict"].to_dict()
        {7: 'ok'}
        """
        return Result(mark_labels(self._data, rows, verdict, note))

    def mark_rows_at(self, positions: Any, verdict: str | None, note: str | None = None) -> Result:
        """Record a verdict on the rows at some positions, as `mark_rows` does for labels.

        Parameters
        ----------
        positions : int or array of int
            Row indices in the input, from 0.
        verdict : {"ok", "outlier", None}
            None removes the rows' reviews.
        note : str, optional
            Any text. By default, a row keeps its earlier note.

        Returns
        -------
        Result
            A new result with the same scores and flags.

        Raises
        ------
        InputError
            If `verdict` is invalid, or there is no such row.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> sl.detect(sl.planted(100, 4), "fullspace").mark_rows_at([7], "ok").reviews["position"].tolist()
        [7]
        """
        return Result(mark_positions(self._data, positions, verdict, note))

    def explain(self, row: Any) -> Explanation:
        """Explain why a row is outlying, or that it is not.

        Parameters
        ----------
        row : label
            The row's label. Several dimensions take a tuple or a dict.

        Returns
        -------
        Explanation
            `str()` gives a sentence, and `plot()` a figure.

        Raises
        ------
        InputError
            If no row, or more than one, has this label.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> sl.detect(sl.planted(100, 4), "fullspace").explain(7).label
        7
        """
        return self.explain_at(self.get_position(row))

    @translate_resource_errors("explaining a row")
    def explain_at(self, position: int) -> Explanation:
        """Explain the row at a position, as `explain` does for a label.

        Parameters
        ----------
        position : int
            The row's index in the input, from 0.

        Returns
        -------
        Explanation

        Raises
        ------
        InputError
            If there is no such row, or a loaded result does not hold it.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> sl.detect(sl.planted(100, 4), "fullspace").explain_at(7).position
        7
        """
        validated_position = COUNT_SPEC.validate("position", position)
        return self._explainer.explain(validated_position)

    @translate_resource_errors("tracing a row")
    def trace(self, position: int) -> dict[str, np.ndarray]:
        """Compute the method's intermediate values for one row, such as its scores in RefOut's pool.

        Parameters
        ----------
        position : int
            The row's index in the input, from 0.

        Returns
        -------
        dict of numpy.ndarray
            Empty for most methods.

        Raises
        ------
        InputError
            If there is no such row, or a loaded result does not hold it.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> sl.detect(sl.planted(100, 4), "fullspace").trace(0)
        {}
        """
        row = self._data.read_rows(np.array([position]))
        with Executor(client=False) as executor:
            state = get_installed_state(self._data.origin, executor)
            reference_group = state.reference_groups[self._data.reference_index_of_group[row.groups[0]]]
            point = reference_group.scaling(row.values[0])
            return self.method.trace(create_search_context(state, executor), state.search_result.details, point)

    @translate_resource_errors("scoring new rows")
    def score(self, new_data: Any, *, client: Any = None, out: str | os.PathLike | None = None) -> xr.DataArray:
        """Score new rows against the fitted reference and, in a time series, against the new rows before them.

        Parameters
        ----------
        new_data : path, array, DataFrame, Series or xarray object
            The new rows. Columns are matched by name.
        client : distributed.Client, str or False, optional
            As for `detect`.
        out : path, optional
            A Zarr store that receives the scores and flags chunk by chunk.

        Returns
        -------
        xarray.DataArray
            The scores; `scores > result.threshold` gives the flags. `attrs["notes"]` says what reading decided,
            what counted as missing, and which constant columns changed.

        Raises
        ------
        InputError
            If an attribute is absent, or has another unit.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> data = sl.planted(100, 4)
        >>> sl.detect(data[:80], "fullspace").score(data[80:]).shape
        (20,)
        """
        with Executor(client) as executor:
            scored = score_new_rows(self._data, new_data, executor, out, with_cells=False)
        return scored.scores.assign_attrs(notes=scored.notes)

    @translate_resource_errors("scoring new rows")
    def detect(self, new_data: Any, *, client: Any = None, out: str | os.PathLike | None = None) -> Result:
        """Score new rows as `score` does, and return a whole result for them.

        Parameters
        ----------
        new_data : path, array, DataFrame, Series or xarray object
            The new rows. Columns are matched by name.
        client : distributed.Client, str or False, optional
            As for `subspace_lab.detect`.
        out : path, optional
            A Zarr store that receives the scores and flags.

        Returns
        -------
        Result
            Its rows, explanations, cells, events and exports are those of `new_data`.

        Raises
        ------
        InputError
            If an attribute is absent, or has another unit.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> data = sl.planted(300, 4)
        >>> data.loc[250, "x2"] = 50
        >>> sl.detect(data[:200]).detect(data[200:]).explain(250).suspect
        'x2'
        """
        with Executor(client) as executor:
            return Result(score_new_rows(self._data, new_data, executor, out))

    @translate_resource_errors("creating a monitor")
    def create_monitor(self, *, gap: int = 0) -> Monitor[Result]:
        """Create a monitor, which judges new rows as they arrive.

        Parameters
        ----------
        gap : int, default 0
            The number of unflagged steps that an event may span.

        Returns
        -------
        Monitor
            It has this result's threshold, and has seen no rows yet.

        Raises
        ------
        InputError
            If `gap` is negative.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> data = sl.planted(300, 4)
        >>> sl.detect(data[:200]).create_monitor().update(data[200:210]).scores.shape
        (10,)
        """
        return Monitor(MonitorState.create(self._data, COUNT_SPEC.validate("gap", gap)), Result)

    @translate_resource_errors("finding events")
    def events(self, **options: Any) -> pd.DataFrame:
        """Merge neighbouring flagged steps of a time series into events.

        Parameters
        ----------
        **options
            `gap`, the number of unflagged steps that an event may span (default 0), and `along`, the name of the
            time or of any numeric label. `min_steps` (default 1) leaves out events with fewer flagged steps.

        Returns
        -------
        pandas.DataFrame
            One row per event: its other labels, `start`, `end`, `steps`, `peak`, `score`, `variables` by blame,
            `kind`, and a sentence, `description`.

        Raises
        ------
        InputError
            If the rows have no time.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> sl.detect(sl.planted(100, 4), "fullspace").events(along="row").columns[:3].tolist()
        ['start', 'end', 'steps']
        """
        return find_events(self._data, **options)

    @translate_resource_errors("cleaning the data")
    def clean_data(self, fill: Literal["predicted"] | None = None) -> Any:
        """Copy the input without the cells in `cell_flags`.

        Parameters
        ----------
        fill : {None, "predicted"}, default None
            None makes those cells missing, and "predicted" gives them their `predicted_values`.

        Returns
        -------
        array, DataFrame or xarray object
            It has the input's type and all of its columns. A file gives a DataFrame or a Dataset.

        Raises
        ------
        InputError
            If the result was loaded without `data=`, or the input has changed since the run.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> frame = sl.planted(200, 4)
        >>> frame.loc[7, "x2"] = 50
        >>> float(sl.detect(frame).clean_data().loc[7, "x2"])
        nan
        """
        return build_clean_data(self._data, fill)

    @translate_resource_errors("cleaning the data")
    def export_clean_data(
        self, path: str | os.PathLike, fill: Literal["predicted"] | None = None, *, client: Any = None
    ) -> None:
        """Write `clean_data` to a file.

        The workers write chunked arrays to .zarr, and chunked tables to .parquet, which is then a directory of parts.

        Parameters
        ----------
        path : path
            Its extension chooses the format: .csv, .tsv, .xlsx, .parquet, .nc or .zarr.
        fill : {None, "predicted"}, default None
            As for `clean_data`.
        client : distributed.Client, str or False, optional
            As for `detect`.

        Raises
        ------
        InputError
            If `path` is not writable or is the input, or as for `clean_data`.

        Examples
        --------
        >>> import tempfile
        >>> import subspace_lab as sl
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     sl.detect(sl.planted(100, 4), "fullspace").export_clean_data(f"{directory}/cleaned.csv")
        """
        with Executor(client) as executor:
            export_clean_data(self._data, path, fill, executor)

    def save(self, path: str | os.PathLike) -> None:
        """Store the whole result, for `load`. The file holds the values of the sampled and top rows.

        Parameters
        ----------
        path : path
            A NetCDF file (.nc) or a Zarr store (.zarr).

        Raises
        ------
        InputError
            If `path` is not writable, or holds anything but an earlier result.
        DiskFullError
            If there is no space. An earlier file is kept.

        Examples
        --------
        >>> import tempfile
        >>> import subspace_lab as sl
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     sl.detect(sl.planted(100, 4), "fullspace").save(f"{directory}/run.nc")
        """
        save_result(self._data, path)

    @translate_resource_errors("exporting the result")
    def export(self, path: str | os.PathLike, *, client: Any = None) -> None:
        """Write each row's score and flag, with its labels, for other programs.

        Parameters
        ----------
        path : path
            Its extension chooses the format: .csv, .tsv, .xlsx, .parquet, .nc or .zarr.
        client : distributed.Client, str or False, optional
            As for `detect`. The workers write a Zarr store if the data is chunked.

        Raises
        ------
        InputError
            If `path` is not writable, or is the input, a saved result, or a workbook or dataset of your own.
        DiskFullError
            If there is no space. An earlier file is kept.

        Examples
        --------
        >>> import tempfile
        >>> import subspace_lab as sl
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     sl.detect(sl.planted(100, 4), "fullspace").export(f"{directory}/scores.csv")
        """
        with Executor(client) as executor:
            export_with_executor(self._data, path, executor)

    def report(self, path: str | os.PathLike) -> None:
        """Write one HTML page that explains the top rows and works offline.

        Parameters
        ----------
        path : path
            It must end in .html or .htm.

        Raises
        ------
        InputError
            If `path` is not writable, or has another extension.
        DiskFullError
            If there is no space. An earlier file is kept.

        Examples
        --------
        >>> import tempfile
        >>> import subspace_lab as sl
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     sl.detect(sl.planted(100, 4), "fullspace").report(f"{directory}/report.html")
        """
        write_report(self._data, self.explain_at, path)

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self._data)

    def __repr__(self) -> str:
        summary = (
            f"{type(self.method).__name__}: {int(self.flags.sum()):,} of {len(self.row_scores):,} rows flagged, "
            f"in {len(self.columns):,} attributes ({len(self.ignored)} columns ignored)"
        )
        return "\n".join([summary, *self.notes, self.top(5)[["score", "attributes"]].to_string()])
