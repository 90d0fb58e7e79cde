"""Stepwise selection against an exhaustive least-squares search."""

from itertools import combinations

import numpy as np
import pytest

from subspace_lab.kernels.cells.stepwise import select_terms

ROW_COUNT, TERM_COUNT, MIN_GAIN = 400, 7, 0.05


def run_selection(terms, responses, tries_all_terms=False, column_gain=MIN_GAIN, term_columns=None):
    centred = np.column_stack([terms, responses])
    centred -= centred.mean(axis=0)
    products, term_count = centred.T @ centred, terms.shape[1]
    term_columns = np.arange(term_count) if term_columns is None else np.array(term_columns)
    is_selected = np.empty(term_count, bool)
    select_terms(products, term_columns, np.full(term_count, tries_all_terms), MIN_GAIN, column_gain, 1e-6, is_selected)
    return np.flatnonzero(is_selected).tolist(), products[term_count:, :term_count].T[is_selected]


def fit_least_squares(terms, responses):
    design = np.column_stack([terms, np.ones(len(terms))])
    weights = np.linalg.lstsq(design, responses)[0]
    return weights[:-1], np.square(responses - design @ weights).sum()


def find_best_subset(terms, responses):
    def compute_cost(subset):
        return np.log(fit_least_squares(terms[:, subset], responses)[1]) + len(subset) * np.log1p(MIN_GAIN)

    subsets = (list(subset) for size in range(TERM_COUNT + 1) for subset in combinations(range(TERM_COUNT), size))
    return min(subsets, key=compute_cost)


@pytest.mark.parametrize("response_count", [1, 3])
@pytest.mark.parametrize("seed", range(4))
def test_select_terms_equals_the_exhaustive_search(seed, response_count):
    rng = np.random.default_rng(seed)
    terms = rng.normal(size=(ROW_COUNT, TERM_COUNT)) + rng.normal(size=(ROW_COUNT, 1))
    responses = terms[:, rng.permutation(TERM_COUNT)[:seed]] @ rng.uniform(0.5, 2, (seed, response_count))
    responses += rng.normal(size=responses.shape)
    selected, weights = run_selection(terms, responses)
    assert selected == find_best_subset(terms, responses)
    assert len(selected) == seed
    np.testing.assert_allclose(weights, fit_least_squares(terms[:, selected], responses)[0], rtol=1e-8)


def test_select_terms_removes_a_proxy_once_its_sources_are_selected():
    rng = np.random.default_rng(0)
    terms = rng.normal(size=(ROW_COUNT, 3))
    terms[:, 0] = terms[:, 1] + terms[:, 2] + 0.5 * terms[:, 0]
    assert run_selection(terms, terms[:, 1] + terms[:, 2] + rng.normal(0, 0.05, ROW_COUNT))[0] == [1, 2]


def test_select_terms_finds_main_terms_that_help_only_together():
    rng = np.random.default_rng(0)
    terms = rng.normal(size=(ROW_COUNT, 3)) + [30, 30, 0] * rng.normal(size=(ROW_COUNT, 1))
    difference = terms[:, 0] - terms[:, 1]
    assert run_selection(terms, difference)[0] == []
    selected, weights = run_selection(terms, difference, tries_all_terms=True)
    assert selected == [0, 1]
    np.testing.assert_allclose(weights[:, 0], [1, -1])


def test_select_terms_skips_duplicate_and_constant_terms():
    values = np.random.default_rng(0).normal(size=ROW_COUNT)
    terms = np.column_stack([np.ones(ROW_COUNT), values, values])
    assert run_selection(terms, 2 * values, tries_all_terms=True)[0] == [1]


def test_select_terms_applies_column_gain_only_to_the_first_term_of_a_column():
    rng = np.random.default_rng(0)
    terms = rng.normal(size=(ROW_COUNT, 3))
    response = terms @ [5, 0.5, 0.5] + rng.normal(size=ROW_COUNT)
    assert run_selection(terms, response, column_gain=1.0, term_columns=[0, 0, 1])[0] == [0, 1]
