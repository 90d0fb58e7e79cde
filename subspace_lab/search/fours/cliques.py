"""Maximal clique enumeration within a budget. A set of vertices (columns) is an integer used as a bitset."""

from collections.abc import Iterator

import numpy as np
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from ...models.ensemble import Subspace

# The budget of a connected component, in vertices summed over all its cliques.
_BASE_VERTEX_BUDGET = 10_000
_VERTEX_BUDGET_PER_EDGE = 5
_VISITS_PER_BUDGETED_VERTEX = 30  # bounds the work of choosing pivots


def build_adjacency(pairs: np.ndarray, column_count: int) -> list[int]:
    """Return the bitset of each column's neighbours in the graph whose edges are `pairs`."""
    neighbour_sets = [0] * column_count
    for first_vertex, second_vertex in pairs.tolist():
        neighbour_sets[first_vertex] |= 1 << second_vertex
        neighbour_sets[second_vertex] |= 1 << first_vertex
    return neighbour_sets


def find_maximal_cliques(pairs: np.ndarray, column_count: int) -> tuple[list[Subspace], bool]:
    """Return the sorted maximal cliques of the graph whose edges are `pairs`, and whether the list is complete.

    For a connected component that exceeds its budget, the list has only enough cliques to cover every edge.
    """
    neighbour_sets = build_adjacency(pairs, column_count)
    clique_sets: list[int] = []
    is_complete = True
    for component in _find_components(pairs, column_count):
        edge_count = sum(neighbour_sets[vertex].bit_count() for vertex in _iterate_vertices(component)) // 2
        vertex_budget = _BASE_VERTEX_BUDGET + _VERTEX_BUDGET_PER_EDGE * edge_count
        component_cliques = _run_bron_kerbosch(neighbour_sets, component, vertex_budget)
        if component_cliques is None:
            is_complete = False
            component_cliques = _cover_edges(neighbour_sets, component)
        clique_sets += component_cliques
    return sorted(tuple(_iterate_vertices(clique_set)) for clique_set in clique_sets), is_complete


def _iterate_vertices(vertex_set: int) -> Iterator[int]:
    while vertex_set:
        lowest_bit = vertex_set & -vertex_set
        yield lowest_bit.bit_length() - 1
        vertex_set ^= lowest_bit


def _find_components(pairs: np.ndarray, column_count: int) -> list[int]:
    """Return the bitset of each connected component that has an edge."""
    graph = coo_array((np.ones(len(pairs)), pairs.T), (column_count, column_count))
    component_count, component_labels = connected_components(graph, directed=False)
    components = [0] * component_count
    for vertex in np.unique(pairs).tolist():
        components[component_labels[vertex]] |= 1 << vertex
    return [component for component in components if component]


def _select_max_degree_vertex(neighbour_sets: list[int], candidate_set: int, subgraph_set: int) -> int:
    return max(_iterate_vertices(candidate_set), key=lambda vertex: (neighbour_sets[vertex] & subgraph_set).bit_count())


def _run_bron_kerbosch(neighbour_sets: list[int], component: int, vertex_budget: int) -> list[int] | None:
    """Run Bron-Kerbosch with pivoting, low-degree vertices first. Return None if the budget is exhausted."""
    stack, visited_set = [], 0
    cliques: list[int] = []
    for vertex in sorted(_iterate_vertices(component), key=lambda vertex: neighbour_sets[vertex].bit_count()):
        stack.append((1 << vertex, neighbour_sets[vertex] & ~visited_set, neighbour_sets[vertex] & visited_set))
        visited_set |= 1 << vertex
    visit_budget = vertex_budget * _VISITS_PER_BUDGETED_VERTEX
    while stack and vertex_budget > 0 and visit_budget > 0:
        clique_set, candidate_set, excluded_set = stack.pop()
        visit_budget -= 1 + (candidate_set | excluded_set).bit_count()
        if candidate_set:
            pivot = _select_max_degree_vertex(neighbour_sets, candidate_set | excluded_set, candidate_set)
            for vertex in _iterate_vertices(candidate_set & ~neighbour_sets[pivot]):
                stack.append(
                    (
                        clique_set | 1 << vertex,
                        candidate_set & neighbour_sets[vertex],
                        excluded_set & neighbour_sets[vertex],
                    )
                )
                candidate_set ^= 1 << vertex
                excluded_set |= 1 << vertex
        elif not excluded_set:
            cliques.append(clique_set)
            vertex_budget -= clique_set.bit_count()
    return None if stack else cliques


def _cover_edges(neighbour_sets: list[int], component: int) -> list[int]:
    """Greedily extend each uncovered edge to a maximal clique, preferring vertices that cover further edges."""
    uncovered_sets, cliques = list(neighbour_sets), []
    for start_vertex in _iterate_vertices(component):
        while uncovered_sets[start_vertex]:
            clique_set = 1 << start_vertex
            candidate_set = neighbour_sets[start_vertex]
            uncovered_neighbours = uncovered_sets[start_vertex]
            while candidate_set:
                preferred_set = candidate_set & uncovered_neighbours
                vertex = _select_max_degree_vertex(neighbour_sets, preferred_set or candidate_set, candidate_set)
                clique_set |= 1 << vertex
                candidate_set &= neighbour_sets[vertex]
                uncovered_neighbours |= uncovered_sets[vertex]
            cliques.append(clique_set)
            for vertex in _iterate_vertices(clique_set):
                uncovered_sets[vertex] &= ~clique_set
    return cliques
