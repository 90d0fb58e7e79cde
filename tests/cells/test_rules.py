"""Exact relations: finding them, and flagging the rows that break them."""

import numpy as np
import pandas as pd
import pytest

import subspace_lab as sl


def make_orders(row_count=3000):
    rng = np.random.default_rng(0)
    return pd.DataFrame({"count": rng.geometric(0.3, row_count), "price": rng.lognormal(3, 0.8, row_count).round(2)})


@pytest.mark.parametrize("seed", range(3))
def test_rules_lists_the_same_relations_for_every_seed(seed):
    frame = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (12_000, 9)), columns=list("abcdefghi"))
    frame = frame.eval("total = a + b - 2 * c\nratio = d / e\narea = f * g\ninches = h / 2.54")
    frame.loc[:2, "total"] += 1
    frame.loc[3:4, "area"] *= 1.2
    rules = sl.detect(frame, seed=seed).rules
    assert rules[["attribute", "sources", "kind", "violations"]].to_numpy().tolist() == [
        ["total", ("a", "b", "c"), "sum", 3],
        ["ratio", ("d", "e"), "product", 0],
        ["area", ("f", "g"), "product", 2],
        ["inches", ("h",), "copy", 0],
    ]
    assert rules["tolerance"].between(0, 0.5, inclusive="neither").all()


def test_rules_tolerate_rounding():
    rng = np.random.default_rng(0)
    height, weight = rng.normal(1.72, 0.09, 2000).round(2), rng.normal(72, 10, 2000).round()
    result = sl.detect(pd.DataFrame({"height": height, "weight": weight, "bmi": (weight / height**2).round(1)}))
    assert result.rules[["attribute", "kind", "violations"]].to_numpy().tolist() == [["bmi", "product", 0]]
    assert 0.05 <= result.rules["tolerance"][0] < 0.5


def test_product_rule_checks_rows_with_a_zero_or_negative_member():
    frame = make_orders().eval("total = count * price").round(2)
    wrong_rows = [[3, 19.99, 79.96], [3, 19.99, 119.94], [3, 19.99, 0], [1, 8, 0], [1, 8, -8], [0, 19.99, 19.99]]
    frame.loc[:5] = wrong_rows
    result = sl.detect(frame)
    assert result.rules[["attribute", "kind", "violations"]].to_numpy().tolist() == [["total", "product", 6]]
    assert result.flags[:6].all()
    assert set(result.top(6).index) == set(range(6))


def test_product_rule_checks_rows_without_a_discount():
    frame = make_orders().assign(discount=np.random.default_rng(1).choice([0, 0.1, 0.2], 3000, p=[0.8, 0.15, 0.05]))
    frame = frame.eval("total = count * price * (1 - discount)").round(2)
    frame.loc[:2] = [[3, 19.99, 0, 79.96], [3, 19.99, 0, 119.94], [3, 19.99, 0.1, 107.95]]
    result = sl.detect(frame)
    assert result.rules["attributes"].tolist() == [("count", "price", "discount", "total")]
    assert result.flags[:3].all()
    assert set(result.top(3).index) == {0, 1, 2}


def test_product_rule_accepts_a_zero_factor_with_a_zero_product():
    frame = make_orders().eval("count = count - 1").eval("total = count * price").round(2)
    frame.loc[:1] = [[0, 19.99, 39.98], [2, 19.99, 0]]
    result = sl.detect(frame)
    assert result.rules[["attribute", "kind", "violations"]].to_numpy().tolist() == [["total", "product", 2]]
    assert result.flags[:2].all()
    assert result.flags[2:].mean() <= 0.003
