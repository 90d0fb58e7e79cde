"""Enumeration and merging of maximal cliques."""

from itertools import combinations

import networkx as nx
import numpy as np
import pytest

from subspace_lab.search.fours.cliques import build_adjacency, find_maximal_cliques
from subspace_lab.search.fours.merging import merge_cliques


def find_merged_groups(pairs, column_count):
    pairs = np.array(list(pairs))
    cliques, _ = find_maximal_cliques(pairs, column_count)
    groups, group_indices = merge_cliques(cliques, build_adjacency(pairs, column_count))
    assert all(set(clique) <= set(groups[index]) for clique, index in zip(cliques, group_indices, strict=True))
    return sorted(groups), cliques


@pytest.mark.parametrize("edge_probability", [0.05, 0.3, 0.6])
def test_find_maximal_cliques_matches_networkx(edge_probability):
    nx_graph = nx.gnp_random_graph(35, edge_probability, seed=1)
    expected = sorted(tuple(sorted(clique)) for clique in nx.find_cliques(nx_graph) if len(clique) > 1)
    assert find_maximal_cliques(np.array(nx_graph.edges), 35) == (expected, True)


def test_find_maximal_cliques_covers_all_edges_past_its_budget():
    nx_graph = nx.complete_multipartite_graph(*[3] * 25)  # 3^25 maximal cliques
    cliques, is_complete = find_maximal_cliques(np.array(nx_graph.edges), 75)
    assert not is_complete
    assert {len(clique) for clique in cliques} == {25}
    assert {pair for clique in cliques for pair in combinations(clique, 2)} == set(nx_graph.edges)


@pytest.mark.parametrize("missing_edge_fraction", [0.05, 0.15, 0.3])
def test_merge_cliques_joins_split_groups_but_not_bridged_groups(missing_edge_fraction):
    rng = np.random.default_rng(0)
    planted_groups = [
        tuple(range(start, start + subspace_size)) for start, subspace_size in [(0, 20), (20, 20), (40, 12), (52, 8)]
    ]
    pairs = [
        pair for group in planted_groups for pair in combinations(group, 2) if rng.random() > missing_edge_fraction
    ]
    groups, cliques = find_merged_groups([*pairs, (0, 20), (21, 40)], 1000)
    assert len(cliques) > 20
    assert groups == sorted([*planted_groups, (0, 20), (21, 40)])


def test_merge_cliques_does_not_join_by_one_shared_column_or_a_chain():
    overlapping_edges = [*combinations(range(6), 2), *combinations(range(5, 11), 2)]
    assert find_merged_groups(overlapping_edges, 1000)[0] == [tuple(range(6)), tuple(range(5, 11))]
    band_edges = [(first, second) for first, second in combinations(range(100), 2) if second - first < 5]
    assert max(map(len, find_merged_groups(band_edges, 1000)[0])) < 16
