"""Categories as attributes of Auto."""

import numpy as np
import pandas as pd
import pytest

import subspace_lab as sl
from subspace_lab.cells.encoding import FeatureEncoder
from subspace_lab.data.column_types import ColumnTypes
from tests.support.measurements import make_measurements


@pytest.fixture(scope="module")
def result():
    frame = make_measurements()
    frame.loc[2, "species"], frame.loc[3, "species"], frame.loc[4, "species"] = "Adelie", "Adelei", None
    return sl.detect(frame)


def test_explain_corrects_a_mislabelled_row(result):
    explanation = result.explain(2)
    assert result.flags[2]
    assert (explanation.suspect, explanation.predicted, explanation.predicted_interval) == ("species", "Gentoo", None)
    assert "species is Adelie, but rows with " in str(explanation)
    assert str(explanation).endswith("are Gentoo.")


def test_explain_corrects_a_misspelled_level(result):
    assert result.flags[3]
    assert "'Adelei' occurs once; did you mean 'Adelie'?" in str(result.explain(3))


def test_predicted_values_name_the_true_levels(result):
    assert not result.flags[4]
    assert (result.predicted_values["species"].to_numpy() == make_measurements()["species"]).mean() > 0.99
    assert result.predicted_values["species"][2:5].to_numpy().tolist() == ["Gentoo", "Adelie", "Chinstrap"]


def test_score_matches_levels_by_name_and_flags_an_unseen_one(result):
    new_rows = make_measurements(12, seed=1).query("species == 'Gentoo'")
    new_rows["species"] = ["Gentoo", "Emperor", "Adelie", None]
    assert (result.score(new_rows) > result.threshold).to_numpy().tolist() == [False, True, True, False]


def test_score_requires_the_categorical_attribute(result):
    with pytest.raises(sl.InputError, match="species"):
        result.score(make_measurements(12).drop(columns="species"))


def test_detect_finds_a_contradiction_in_a_table_of_categories_alone():
    rng = np.random.default_rng(0)
    countries = {"Lyon": "France", "Paris": "France", "Bonn": "Germany", "Kiel": "Germany", "Rome": "Italy"}
    frame = pd.DataFrame({"city": rng.choice(list(countries), 1000), "plan": rng.choice(["free", "paid"], 1000)})
    frame["country"] = frame["city"].map(countries)
    frame["language"] = frame["country"].map({"France": "French", "Germany": "German", "Italy": "Italian"})
    frame.loc[0] = ["Lyon", "free", "Italy", "French"]
    result = sl.detect(frame)
    assert np.flatnonzero(result.flags).tolist() == [0]
    assert (result.explain(0).suspect, result.explain(0).predicted) == ("country", "France")


def test_detect_does_not_flag_the_many_rare_levels_of_a_long_tailed_category():
    rng = np.random.default_rng(0)
    products = pd.Categorical([f"P{index}" for index in rng.zipf(1.7, 3000)])
    result = sl.detect(pd.DataFrame({"product": products, "weight": rng.normal(size=3000)}), categories=["product"])
    assert len(result.categories["product"]) > 100
    assert result.flags.mean() <= 0.003


def test_encode_keeps_a_thousand_level_codes_exact():
    codes = np.arange(1000.0)[:, None]
    types = ColumnTypes.from_names(["code"], {"code": tuple(map(str, range(1000)))}, {})
    np.testing.assert_array_equal(FeatureEncoder.fit(codes, types).encode(codes), codes.T)
