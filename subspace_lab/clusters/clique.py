"""The CLIQUE subspace clustering method."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
lazy from scipy.special import pdtrc, pdtrik

from ..data.scaling import Scaling
from ..errors import InputError
from ..execution.executor import Executor
from ..models.ensemble import Subspace
from ..parameters import parameter
from ..search.measures.binning import BOUNDARY_TOLERANCE, compute_bin_indices, fit_unit_scaling
from .base import Clusterer, Partition
from .units import (
    MAX_UNIT_COUNT,
    DenseUnits,
    build_interval_bitsets,
    find_next_level,
    hash_intervals,
    label_components,
    prune_by_coverage,
)

MAX_INTERVAL_COUNT = 10_000  # attributes times bins
_MIN_LIFT = 1.5  # an informative unit holds at least this multiple of the rows expected from its projections
_SIGNIFICANCE_LEVEL = 0.01  # family-wise, for a dense unit in uniform data and for an informative cluster


@dataclass(frozen=True)
class Clique(Clusterer):
    """Connected dense cells of a grid, in whichever subspaces have any.

    CLIQUE cuts each attribute into intervals of equal width and finds the dense cells bottom-up. Adjacent dense cells
    of a subspace form a cluster. More than 10,000 attributes times bins raise an `InputError`.

    References
    ----------
    R. Agrawal, J. Gehrke, D. Gunopulos and P. Raghavan, "Automatic Subspace Clustering of High Dimensional Data for
    Data Mining Applications", SIGMOD 1998.

    Examples
    --------
    >>> import numpy as np
    >>> import subspace_lab as sl
    >>> points = np.random.default_rng(0).random((1000, 6))
    >>> points[:300, [1, 4]] *= 0.08
    >>> sl.cluster(points, sl.Clique(bins=10)).clusters["attributes"].tolist()
    [(1, 4)]
    """

    search_rows: ClassVar[int] = 100_000

    bins: int = parameter(10, "Intervals of equal width that each attribute is cut into.", low=2, high=100)
    density: float | None = parameter(
        None,
        "The share of all rows that makes a cell dense. By default, more than uniform pairs of attributes reach.",
        kind=float,
        low=1e-9,
        high=1,
    )
    max_size: int | None = parameter(None, "The most attributes of a cluster.", kind=int, low=1)
    prune: bool = parameter(False, "Drop the subspaces that cover few rows, by minimum description length.")
    redundant: bool = parameter(False, "List clusters that are projections or paddings of others too.")
    top: int = parameter(1000, "The most clusters listed.", low=1)

    def validate_table_size(self, column_count: int, subspaces_given: bool) -> None:
        if subspaces_given:
            raise InputError("Clique finds its own subspaces; restrict it with columns=, or pass subspaces= to DBSCAN.")
        if column_count * self.bins > MAX_INTERVAL_COUNT:
            raise InputError(
                f"Clique takes at most {MAX_INTERVAL_COUNT:,} attributes times bins, "
                f"not {column_count:,} x {self.bins}. Use DBSCAN in the subspaces that FourS finds."
            )

    def find_partitions(
        self, points: np.ndarray, subspaces: list[Subspace], executor: Executor
    ) -> tuple[list[Partition], list[str]]:
        row_count, column_count = points.shape
        scaling = fit_unit_scaling(points)
        bin_indices = compute_bin_indices(scaling(points), self.bins)
        marginal_counts = np.array(
            [np.bincount(column_bins, minlength=self.bins)[: self.bins] for column_bins in bin_indices]
        )
        min_count = self._compute_min_count(row_count, column_count)
        levels, notes = self._find_dense_units(bin_indices, marginal_counts.ravel(), min_count, executor)
        if self.density is None:
            notes.insert(
                0, f"A cell is dense from {min_count:,} of {row_count:,} rows on (density={min_count / row_count:.3g})."
            )
        # In each column, a unit must exceed both the uniform and the column's marginal distribution.
        marginal_fractions = marginal_counts / np.maximum(marginal_counts.sum(axis=1, keepdims=True), 1)
        expected_fractions = np.maximum(marginal_fractions, 1 / self.bins).ravel()
        if self.redundant:
            clusters = self._find_all_clusters(levels)
        else:
            clusters = self._find_informative_clusters(levels, expected_fractions, row_count)

        # Clusters are ranked by their number of rows times their number of columns.
        level_weights = [np.bincount(labels, level.counts) * level.units.shape[1] for level, labels in clusters]
        all_weights = np.concatenate([[], *level_weights])
        if len(all_weights) > self.top:
            notes.append(f"Of {len(all_weights):,} clusters, the first {self.top:,} are listed; top= sets that.")
        all_ranks = np.argsort(np.argsort(-all_weights, kind="stable"))
        level_ranks = np.split(all_ranks, np.cumsum([len(weights) for weights in level_weights]))
        partitions = []
        for (level, labels), ranks in zip(clusters, level_ranks, strict=False):
            partitions += self._build_partitions(level, labels, ranks, scaling)
        return partitions, notes

    def _compute_min_count(self, row_count: int, column_count: int) -> int:
        """Return the number of rows from which a unit is dense."""
        if self.density is not None:
            return max(int(np.ceil(self.density * row_count - BOUNDARY_TOLERANCE)), 1)
        uniform_count = row_count / self.bins**2
        cell_count = self.bins**2 * max(column_count * (column_count - 1) / 2, 1)
        return int(np.ceil(max(2 * uniform_count, pdtrik(1 - _SIGNIFICANCE_LEVEL / cell_count, uniform_count) + 1)))

    def _find_dense_units(
        self, bin_indices: np.ndarray, marginal_counts: np.ndarray, min_count: int, executor: Executor
    ) -> tuple[list[DenseUnits], list[str]]:
        """Return the dense units of each size from one column up, and a note if the search stopped at a limit."""
        interval_bitsets = executor.broadcast(build_interval_bitsets, bin_indices, self.bins)
        levels: list[DenseUnits] = []
        intervals = DenseUnits(np.arange(len(marginal_counts))[:, None], marginal_counts)
        level: DenseUnits | None = intervals.select_units(marginal_counts >= min_count)
        while level is not None and len(level.units):
            levels.append(prune_by_coverage(level, self.bins) if self.prune and levels else level)
            if len(levels) == self.max_size:
                break
            level = find_next_level(levels[-1], interval_bitsets, bin_indices.shape[1], self.bins, min_count, executor)
        notes = []
        if level is None:
            notes.append(
                f"The search stopped at clusters of {len(levels)} attributes: larger ones would take over "
                f"{MAX_UNIT_COUNT:,} dense cells, or too long. Raise density, or pass prune=True."
            )
        return levels, notes

    def _find_all_clusters(self, levels: list[DenseUnits]) -> list[tuple[DenseUnits, np.ndarray]]:
        return [(level, label_components(level.find_adjacent_pairs(self.bins), level.counts > 0)) for level in levels]

    def _find_informative_clusters(
        self, levels: list[DenseUnits], expected_fractions: np.ndarray, row_count: int
    ) -> list[tuple[DenseUnits, np.ndarray]]:
        """Return the clusters that are denser than all their projections predict, and not projections of others."""
        # `covered_indices` are the units of the current level that are projections of larger informative units.
        clusters, covered_indices = [], np.empty(0, np.int64)
        for subspace_size in range(len(levels), 0, -1):
            level = levels[subspace_size - 1]
            adjacent_pairs = level.find_adjacent_pairs(self.bins)
            if subspace_size == 1:
                projection_indices = level.units
                uniform_counts = expected_counts = np.full(len(level.units), row_count / self.bins)
            else:
                projection_indices = level.find_projections(levels[subspace_size - 2])
                projection_counts = levels[subspace_size - 2].counts[projection_indices]
                uniform_counts = projection_counts.max(axis=1) / self.bins
                expected_counts = (projection_counts * expected_fractions[level.units]).max(axis=1)
            informative_mask = level.counts >= _MIN_LIFT * expected_counts
            component_labels = label_components(adjacent_pairs, informative_mask)
            observed_totals = np.bincount(component_labels, level.counts[informative_mask])
            expected_totals = np.bincount(component_labels, expected_counts[informative_mask])
            test_count = len(expected_fractions) * (len(levels[subspace_size - 2].units) if subspace_size > 1 else 1)
            p_values = pdtrc(observed_totals - 1, expected_totals)  # Poisson upper tail
            informative_mask[informative_mask] = (p_values < _SIGNIFICANCE_LEVEL / test_count)[component_labels]
            # Another cluster in the same interval raises `expected_counts`; that must not remove boundary units.
            lower_units, upper_units = adjacent_pairs.T
            boundary_indices = np.concatenate(
                [upper_units[informative_mask[lower_units]], lower_units[informative_mask[upper_units]]]
            )
            informative_mask[boundary_indices] |= (
                level.counts[boundary_indices] >= _MIN_LIFT * uniform_counts[boundary_indices]
            )

            component_labels = label_components(adjacent_pairs, informative_mask)
            informative_indices = np.flatnonzero(informative_mask)
            # Keep a cluster if at least half of its rows lie in units that are not covered.
            signed_counts = (
                np.where(np.isin(informative_indices, covered_indices), -1, 1) * level.counts[informative_indices]
            )
            keep_mask = (np.bincount(component_labels, signed_counts) >= 0)[component_labels]
            _, kept_labels = np.unique(component_labels[keep_mask], return_inverse=True)
            clusters.append((level.select_units(informative_indices[keep_mask]), kept_labels))
            covered_indices = projection_indices[np.union1d(covered_indices, informative_indices)].ravel()
        return clusters

    def _build_partitions(
        self, level: DenseUnits, component_labels: np.ndarray, ranks: np.ndarray, scaling: Scaling
    ) -> list[Partition]:
        units_by_subspace: dict[Subspace, list[int]] = defaultdict(list)
        listed_indices = np.flatnonzero(ranks[component_labels] < self.top)
        unit_subspaces = (level.units[listed_indices] // self.bins).tolist()
        for unit_index, subspace in zip(listed_indices.tolist(), unit_subspaces, strict=True):
            units_by_subspace[tuple(subspace)].append(unit_index)
        partitions = []
        for subspace, unit_indices in units_by_subspace.items():
            component_ids, labels = np.unique(component_labels[unit_indices], return_inverse=True)
            subspace_scaling = Scaling(scaling.centre[list(subspace)], scaling.spread[list(subspace)])
            local_units = DenseUnits(
                level.units[unit_indices] % self.bins + np.arange(len(subspace)) * self.bins, level.counts[unit_indices]
            )
            assign_labels = partial(_assign_labels, local_units, labels, subspace_scaling, self.bins)
            partitions.append(Partition(subspace, ranks[component_ids], assign_labels))
        return partitions


def _assign_labels(
    dense_units: DenseUnits, labels: np.ndarray, scaling: Scaling, bin_count: int, points: np.ndarray
) -> np.ndarray:
    """Return the label of the dense unit that contains each point, or -1."""
    intervals = compute_bin_indices(scaling(points), bin_count) + np.arange(points.shape[1])[:, None] * bin_count
    return np.append(labels, -1)[dense_units.find_units(hash_intervals(intervals).sum(axis=0))]
