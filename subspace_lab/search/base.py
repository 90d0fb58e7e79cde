"""The interface of a subspace search method."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from ..data.scaling import Scaling
from ..execution.executor import Executor
from ..execution.local_threads import map_in_threads, split_by_cells
from ..models.base import Model
from ..models.ensemble import Combine, Ensemble, RowScores, Scorer, Subspace
from ..models.lof import LOF
from ..parameters import Configured
lazy from ..cells.model import CellModel
lazy from ..kernels.search.ranks import ColumnRanks, rank_columns

_ANNOUNCED_SUBSPACE_COUNT = 15
_PASSES_PER_SORT = 4  # its time, in passes of NumPy over the same cells


@dataclass(frozen=True)
class SearchContext:
    """The input of `Method.search`. The package creates it.

    Attributes
    ----------
    points : numpy.ndarray
        The search sample in the table's row order, as scaled float64 rows by attributes, NaN where missing.
    columns : tuple
        The names of the attributes.
    model : Model
        The outlier model that will score the rows.
    seed : int
        The seed for all random choices.
    executor : Executor
        Runs tasks on threads or on a cluster.
    values : numpy.ndarray or None
        The same rows as `points`, in the user's units.
    table_row_count : int
        The number of rows that will be scored.

    Examples
    --------
    >>> import numpy as np
    >>> import subspace_lab as sl
    >>> class NamedPair(sl.Method):
    ...     def search(self, context):
    ...         subspace = (context.columns.index("x1"), context.columns.index("x3"))
    ...         return sl.SearchResult([subspace], np.ones(1))
    >>> sl.detect(sl.planted(100, 4), NamedPair()).subspaces["attributes"].tolist()
    [('x1', 'x3')]
    """

    points: np.ndarray
    columns: tuple[Hashable, ...]
    model: Model
    seed: int
    executor: Executor
    values: np.ndarray | None = None
    table_row_count: int = 0
    cell_model_getter: Callable[[Executor], CellModel] | None = None

    @cached_property
    def shared_points(self) -> np.ndarray:
        """`points` as a task argument that is sent to each worker only once."""
        return self.executor.broadcast(np.asarray, self.points)

    @cached_property
    def shared_ranks(self) -> ColumnRanks:
        """The sort order of each column of `points`, as a task argument that is computed only once."""
        return self.executor.broadcast(rank_in_threads, self.shared_points, self.seed)

    def get_cell_model(self, executor: Executor | None = None) -> CellModel:
        """Return the model that predicts each cell from its row. It is fitted on first use.

        Parameters
        ----------
        executor : Executor, optional
            Runs the tasks of the fit. The default is the search's.

        Returns
        -------
        CellModel
        """
        assert self.cell_model_getter is not None
        return self.cell_model_getter(executor or self.executor)

    def announce(self, subspaces: Sequence[Subspace] | np.ndarray, quality: np.ndarray) -> None:
        """Show the best subspaces found so far in the run's progress.

        Parameters
        ----------
        subspaces : sequence of tuple of int
            The column indices of each subspace.
        quality : numpy.ndarray
            One number per subspace; higher is better.
        """
        best_indices = np.argsort(-quality, kind="stable")[:_ANNOUNCED_SUBSPACE_COUNT]
        self.executor.announce(
            (tuple(self.columns[column_index] for column_index in subspaces[index]), float(quality[index]))
            for index in best_indices
        )


@dataclass(frozen=True)
class SearchResult:
    """The output of `Method.search`.

    Parameters
    ----------
    subspaces : list of tuple of int
        The column indices of each subspace to score in, best first. There is at least one.
    quality : numpy.ndarray
        One number per subspace; higher is better.
    reported_count : int, optional
        `Result.subspaces` reports only this many subspaces. By default, it reports all.
    details : dict of numpy.ndarray, optional
        Numeric arrays for views and for `Method.create_scorer`. They are saved with the result.
    notes : tuple of str, optional
        Sentences for `Result.notes`.

    Examples
    --------
    Score the rows in two subspaces, and report only the first:

    >>> import numpy as np
    >>> import subspace_lab as sl
    >>> class TwoPairs(sl.Method):
    ...     def search(self, context):
    ...         return sl.SearchResult([(2, 3), (0, 1)], np.array([0.9, 0.4]), reported_count=1)
    >>> sl.detect(sl.planted(100, 4), TwoPairs()).subspaces["attributes"].tolist()
    [('x2', 'x3')]
    """

    subspaces: list[Subspace]
    quality: np.ndarray
    reported_count: int | None = None
    details: dict[str, np.ndarray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class GroupContext:
    """The input of `Method.create_row_scorer`, for one group of rows that are compared with each other."""

    reference: np.ndarray  # rows by attributes in the user's units
    scaling: Scaling
    search_result: SearchResult
    model: Model
    seed: int
    get_cell_model: Callable[[], CellModel]  # fitted on first use


@dataclass(frozen=True)
class ScalingScorer:
    """Lets a scorer of scaled rows take rows in the user's units."""

    scorer: Scorer
    scaling: Scaling

    def fit(self, executor: Executor) -> RowScores:
        return self.scorer.fit(executor)

    def score(self, values: np.ndarray) -> RowScores:
        return self.scorer.score(self.scaling(values))

    def compute_min_threshold(self) -> float:
        return self.scorer.compute_min_threshold() if isinstance(self.scorer, Ensemble) else -np.inf


@dataclass(frozen=True)
class Method(Configured, ABC):
    """Base class of the methods that choose subspaces. A subclass is a frozen dataclass that implements `search`.

    Attributes
    ----------
    search_rows, reference_rows : int
        The default sizes of the seeded samples for the search and for scoring.
    combine : {"mean", "peak"}
        Whether a row's score is its mean score over the subspaces, or its highest z-score.
    scale : {"minmax", "robust"}
        The default scaling of the attributes.
    sample_cell_count : int
        A narrow table's sample is enlarged to this many cells.
    search_cell_count : int
        A wide table's search sample is reduced to this many cells, but to no fewer than 1,024 rows.
    max_false_alarm_rate : float
        The default `false_alarm_rate` of a small table. A long one gets a lower rate.
    scoring_version : int
        Increase it whenever the scores, the threshold or the meaning of `SearchResult.details` change. A result
        that was saved with another version is then searched and fitted again before it scores or explains rows.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> import numpy as np
    >>> import subspace_lab as sl
    >>> @dataclass(frozen=True)
    ... class FirstPair(sl.Method):
    ...     def search(self, search):
    ...         return sl.SearchResult([(0, 1)], np.ones(1))
    >>> sl.detect(sl.planted(100, 4), FirstPair()).subspaces["attributes"].tolist()
    [('x0', 'x1')]
    """

    search_rows: ClassVar[int] = 20_000
    reference_rows: ClassVar[int] = 50_000
    combine: ClassVar[Combine] = "mean"
    scale: ClassVar[str] = "minmax"
    scoring_version: ClassVar[int] = 2
    sample_cell_count: ClassVar[int] = 0
    search_cell_count: ClassVar[int] = 2**62  # a wide table is searched on fewer than `search_rows` rows
    max_false_alarm_rate: ClassVar[float] = 0.001

    def validate_table_size(self, rows: int, attributes: int, model: Model) -> None:
        """Refuse a table that is too large for the method, before any values are read.

        Parameters
        ----------
        rows, attributes : int
            The shape of the table.
        model : Model
            The outlier model.

        Raises
        ------
        InputError
            If the run could not finish. By default, every table is accepted.
        """

    @abstractmethod
    def search(self, search: SearchContext) -> SearchResult:
        """Find the subspaces in which rows are scored.

        Parameters
        ----------
        search : SearchContext
            The sample and the settings. Heavy work should run as tasks on `search.executor`.

        Returns
        -------
        SearchResult
        """

    def create_scorer(
        self, reference: np.ndarray, search_result: SearchResult, model: Model, seed: int, scaling: Scaling
    ) -> Scorer:
        """Create the scorer for one reference group. This must be cheap: the work starts in `Scorer.fit`.

        Parameters
        ----------
        reference : numpy.ndarray
            The scaled reference rows.
        search_result : SearchResult
            The output of `search`.
        model : Model
            The outlier model.
        seed : int
            The seed for all random choices.
        scaling : Scaling
            The transformation from the user's units to `reference`.

        Returns
        -------
        Scorer
            By default, an ensemble of `model` in every subspace.
        """
        return Ensemble(reference, search_result.subspaces, model, self.combine, seed)

    def create_row_scorer(self, group: GroupContext) -> Scorer:
        """Create a scorer that takes rows in the user's units. Override it only if scaled rows do not suffice.

        Parameters
        ----------
        group : GroupContext
            The reference rows and the settings.

        Returns
        -------
        Scorer
            By default, that of `create_scorer`, applied to scaled rows.
        """
        points = group.scaling(group.reference)
        scorer = self.create_scorer(points, group.search_result, group.model, group.seed, group.scaling)
        return ScalingScorer(scorer, group.scaling)

    def handles_column_types(self, model: Model) -> bool:
        """Tell whether categories are attributes and angles wrap. By default, attributes are plain numbers.

        Parameters
        ----------
        model : Model
            The outlier model.

        Returns
        -------
        bool
        """
        return False

    def create_default_model(self) -> Model:
        """Return the outlier model that is used without `model=`.

        Returns
        -------
        Model
            By default, `LOF()`.
        """
        return LOF()

    def estimate_row_cost(self, reference_rows: int, search_result: SearchResult, model: Model) -> float:
        """Estimate the seconds needed to score one row. The estimate sets the size of tasks.

        Parameters
        ----------
        reference_rows : int
            The number of reference rows.
        search_result : SearchResult
            The output of `search`.
        model : Model
            The outlier model.

        Returns
        -------
        float
        """
        return (
            sum(model.estimate_cost(reference_rows, len(subspace)) for subspace in search_result.subspaces)
            / reference_rows
        )

    def compute_threshold(self, scores: np.ndarray, model: Model, false_alarm_rate: float) -> float:
        """Choose the score above which rows are flagged.

        Parameters
        ----------
        scores : numpy.ndarray
            A uniform sample of the scores, all finite.
        model : Model
            The outlier model.
        false_alarm_rate : float
            The fraction of ordinary rows that may be flagged.

        Returns
        -------
        float
            By default, that upper quantile of an exponential tail through the 75% and 90% quantiles.
        """
        upper_quartile, upper_decile = np.quantile(scores, [0.75, 0.9])
        excess = (upper_decile - upper_quartile) * np.log(0.1 / false_alarm_rate) / np.log(0.25 / 0.1)
        # Tied scores may differ by rounding.
        return float(upper_decile + excess + 1e-6 * abs(upper_decile))

    def trace(self, search: SearchContext, details: dict[str, np.ndarray], point: np.ndarray) -> dict[str, np.ndarray]:
        """Compute the method's intermediate values for one row, for `Result.trace`.

        Parameters
        ----------
        search : SearchContext
            The input of the search.
        details : dict of numpy.ndarray
            `SearchResult.details`.
        point : numpy.ndarray
            The scaled row.

        Returns
        -------
        dict of numpy.ndarray
            By default, empty.
        """
        return {}


def rank_in_threads(points: np.ndarray, seed: int) -> ColumnRanks:
    blocks = split_by_cells(points.shape[1], _PASSES_PER_SORT * len(points))
    parts = map_in_threads(lambda columns: rank_columns(points[:, columns], seed, columns.start), blocks)
    return ColumnRanks(*map(np.concatenate, zip(*parts, strict=True)))
