import numpy as np
import pandas as pd
import pytest

import subspace_lab as sl
from subspace_lab.cli import parser

WRONG_ROW = 17


@pytest.fixture
def orders():
    rng = np.random.default_rng(0)
    mass = rng.uniform(1, 9, 300)
    frame = pd.DataFrame({"mass": mass, "price": 3 * mass, "volume": 2 * mass}) + rng.normal(0, 0.05, (300, 3))
    frame.loc[WRONG_ROW, "price"] = 900
    return frame.assign(name=[f"order {index}" for index in range(300)])


def test_clean_data_removes_only_the_flagged_cells(orders):
    result = sl.detect(orders)
    cleaned = result.clean_data()
    assert np.isnan(cleaned.loc[WRONG_ROW, "price"])
    np.testing.assert_array_equal(cleaned[list(result.columns)].isna(), result.cell_flags)
    pd.testing.assert_frame_equal(cleaned.fillna(orders), orders)


def test_clean_data_rejects_an_unknown_fill(orders):
    with pytest.raises(sl.InputError, match="fill must be None or 'predicted', not 0"):
        sl.detect(orders).clean_data(0)


def test_clean_data_of_a_loaded_result_needs_the_input(orders, tmp_path):
    sl.detect(orders).save(tmp_path / "run.nc")
    with pytest.raises(sl.InputError, match="data="):
        sl.load(tmp_path / "run.nc").clean_data()
    assert np.isnan(sl.load(tmp_path / "run.nc", orders).clean_data().loc[WRONG_ROW, "price"])


@pytest.mark.parametrize("is_file", [False, True])
def test_clean_data_rejects_input_that_changed_after_the_run(orders, tmp_path, is_file):
    orders.to_csv(tmp_path / "orders.csv", index=False)
    result = sl.detect(tmp_path / "orders.csv" if is_file else orders)
    orders.loc[3, "mass"] += 1
    orders.to_csv(tmp_path / "orders.csv", index=False)
    with pytest.raises(sl.InputError, match="changed"):
        result.clean_data()


def test_clean_option_writes_the_predicted_values(orders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    orders.to_csv("orders.csv", index=False)
    assert parser.run(["detect", "orders.csv", "--clean", "clean.csv", "--fill", "predicted"]) == 0
    cleaned = pd.read_csv("clean.csv")
    assert cleaned.loc[WRONG_ROW, "price"] == pytest.approx(3 * orders.loc[WRONG_ROW, "mass"], abs=0.5)
    assert cleaned["name"].tolist() == orders["name"].tolist()
    assert parser.run(["detect", "orders.csv", "--clean", "orders.csv"]) == 2
    assert parser.run(["detect", "orders.csv", "--fill", "predicted"]) == 2
