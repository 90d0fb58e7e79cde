"""The 4S method."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
lazy from scipy.sparse import csr_array

from ...errors import InputError
from ...models.base import Model
from ...models.ensemble import Subspace
from ...parameters import parameter
from ..base import Method, SearchContext, SearchResult
from ..measures.corr import ColumnBlocks
from .cliques import build_adjacency, find_maximal_cliques
from .edges import Edges, EdgeSearch
from .merging import merge_cliques

MAX_COLUMN_COUNT = 50_000


@dataclass(frozen=True)
class FourS(Method):
    """For very wide data: the mean score over groups of attributes that depend on each other in pairs.

    4S builds a graph of the attribute pairs with the highest Corr, enumerates its maximal cliques, and merges
    overlapping cliques into subspaces. It misses dependence that no pair of attributes shows. More than 50,000
    attributes raise an `InputError`.

    References
    ----------
    H. V. Nguyen, E. Müller and K. Böhm, "4S: Scalable Subspace Search Scheme Overcoming Traditional Apriori
    Processing", IEEE Big Data 2013.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> result = sl.detect(sl.planted(500, 30, groups=[4]), sl.FourS())
    >>> result.subspaces["attributes"][0]
    ('x0', 'x1', 'x2', 'x3')
    """

    reference_rows: ClassVar[int] = 10_000  # neighbour search is slow in subspaces this large

    edges: int | None = parameter(
        None, "The most pairs in the graph. By default, attributes times log2(rows).", kind=int, low=1, high=1_000_000
    )
    level: float = parameter(
        0.05, "The chance that any independent pair enters the graph; 1 turns the test off.", low=1e-100, high=1
    )
    terms: int = parameter(
        4, "Cosine terms per attribute that estimate Corr; more are slower and closer.", low=1, high=16
    )
    exact: bool = parameter(False, "Compute every pair that the bounds cannot rule out, however long it takes.")
    merge: bool = parameter(True, "Join overlapping cliques where that describes them in fewer bits.")
    top: int = parameter(500, "Subspaces that rows are scored in.", low=1)

    def validate_table_size(self, row_count: int, column_count: int, model: Model) -> None:
        if column_count > MAX_COLUMN_COUNT:
            raise InputError(
                f"FourS takes at most {MAX_COLUMN_COUNT:,} attributes, and the data has {column_count:,}. "
                "Choose some with columns=, or use RandomSubspaces."
            )

    def search(self, context: SearchContext) -> SearchResult:
        row_count, column_count = context.points.shape
        if column_count == 1:
            return SearchResult([(0,)], np.zeros(1))
        edge_search = EdgeSearch(ColumnBlocks.from_ranks(context.executor, context.points), self.terms, self.level)
        edges = edge_search.find_strongest(self.edges or round(column_count * np.log2(row_count)), self.exact)
        context.announce(edges.pairs, edges.weights)

        cliques, is_complete = find_maximal_cliques(edges.pairs, column_count)
        if self.merge:
            groups, group_indices = merge_cliques(cliques, build_adjacency(edges.pairs, column_count))
        else:
            groups, group_indices = cliques, np.arange(len(cliques))
        quality = _compute_group_quality(groups, edges, column_count)
        quality_order = np.argsort(-quality, kind="stable")
        group_ranks = np.argsort(quality_order)[group_indices]
        context.announce(groups, quality)

        max_clique_size = max(map(len, cliques))
        padded_cliques = [clique + (-1,) * (max_clique_size - len(clique)) for clique in cliques]
        details = {
            "edges": edges.pairs,
            "weights": edges.weights,
            "cliques": np.array(padded_cliques, np.int32),
            "clique_group": np.where(group_ranks < self.top, group_ranks, -1),
            "bound": np.array([edges.weight_bound]),
        }
        notes = []
        if not edges.is_significant:
            notes.append("No two attributes depend on each other beyond chance; the strongest pairs are used instead.")
        if not is_complete:
            notes.append("The graph has too many cliques to list; a subset that covers its edges is used instead.")
        if len(groups) > self.top:
            notes.append(f"Of {len(groups):,} subspaces, the best {self.top:,} are used; top= sets that.")
        top_indices = quality_order[: self.top]
        top_groups = [groups[group_index] for group_index in top_indices]
        return SearchResult(top_groups, quality[top_indices], details=details, notes=tuple(notes))


def _compute_group_quality(groups: list[Subspace], edges: Edges, column_count: int) -> np.ndarray:
    """Return the total weight of each group's edges, divided by the group's size minus one."""
    group_sizes = np.array([len(group) for group in groups])
    membership_matrix = csr_array(
        (np.ones(group_sizes.sum()), np.concatenate(groups), np.cumsum([0, *group_sizes])), (len(groups), column_count)
    )
    weight_matrix = csr_array((edges.weights, edges.pairs.T), (column_count, column_count))
    return ((membership_matrix @ weight_matrix) * membership_matrix).sum(axis=1) / (group_sizes - 1)
