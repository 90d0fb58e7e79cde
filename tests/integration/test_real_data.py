"""Files as they were published, and missing values and groups, through the public interface with the default method."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.metrics import roc_auc_score

import subspace_lab as sl
from subspace_lab.pipeline import profile


@pytest.mark.slow
@pytest.mark.benchmark_data
def test_detect_treats_minus_200_as_missing_in_air_quality(shared_data):
    path = shared_data / "wild" / "AirQualityUCI.csv"
    result = sl.detect(path)
    raw_frame = pd.read_csv(path, sep=";", decimal=",").dropna(how="all").iloc[:, 2:15]
    assert result.scores.shape == (9357,)
    assert result.columns == tuple(raw_frame.columns)
    assert str(result._data.layout.get_labels([0])[0]) == "2004-03-10 18:00:00"
    for position, attributes in zip(result.ranking(300), result.top(300)["attributes"], strict=True):
        assert (raw_frame.iloc[position][list(attributes)] != -200).all()
    np.testing.assert_array_equal(result.scores.isnull(), (raw_frame == -200).all(axis=1))


@pytest.mark.slow
@pytest.mark.benchmark_data
def test_explain_avoids_values_that_many_rows_share(shared_data):
    path = shared_data / "wild" / "players_bundesliga_20-21.csv"
    result, raw_frame = sl.detect(path, "fours"), pd.read_csv(path)
    assert result.flags.sum() > 5
    for position in np.flatnonzero(result.flags):
        values = raw_frame[list(result.explain_at(int(position)).attributes)]
        assert (values == values.iloc[position]).all(axis=1).sum() < 5


@pytest.mark.slow
@pytest.mark.benchmark_data
def test_detect_groups_players_by_position(shared_data):
    result = sl.detect(shared_data / "wild" / "players_bundesliga_20-21.csv", by="position")
    assert result.explain("André Silva").position == 1
    assert result.ignored["id"] == "identifier"
    assert result.scores.notnull().all()
    assert any("GK S" in note for note in result.notes)


@pytest.mark.slow
@pytest.mark.benchmark_data
def test_detect_ignores_quality_flags_of_a_weather_station(shared_data):
    result = sl.detect(shared_data / "wild" / "sgpmetE13.b1.20190101.000000.cdf")
    assert result.scores.sizes == {"time": 1440}
    assert "temp_mean" in result.columns
    assert not [name for name in result.columns if name.startswith(("qc_", "time"))]
    assert result.events()["steps"].sum() == result.flags.sum()


@pytest.mark.slow
@pytest.mark.benchmark_data
def test_detect_leaves_land_cells_unscored(shared_data):
    path = shared_data / "wild" / "reduced.nc"
    land_mask = xr.load_dataset(path).to_dataarray().isnull().all("variable")
    xr.testing.assert_equal(sl.detect(path).scores.isnull(), land_mask)


@pytest.mark.benchmark_data
def test_detect_gives_equal_results_for_arff_and_csv(shared_data):
    csv, arff = (
        sl.detect(shared_data / "kit" / f"synth_multidim_010_000.{extension}") for extension in ("csv", "arff")
    )
    xr.testing.assert_identical(csv.scores, arff.scores)
    xr.testing.assert_identical(csv.truth, arff.truth)


def test_detect_is_not_biased_by_missing_values():
    frame = sl.planted(2000, 20, outliers=10)
    truth = frame.pop("outlier").to_numpy() > 0
    missing_mask = pd.DataFrame(np.random.default_rng(0).random(frame.shape) < 0.05, columns=frame.columns)
    scores = sl.detect(frame.mask(missing_mask)).scores.to_numpy()
    evaluated_mask = ~truth
    evaluated_mask[
        [row for row, names in frame.attrs["outliers"].items() if not missing_mask.loc[row, list(names)].any()]
    ] = True
    assert roc_auc_score(truth[evaluated_mask], scores[evaluated_mask]) > 0.97
    assert abs(roc_auc_score(missing_mask.any(axis=1)[~truth], scores[~truth]) - 0.5) < 0.1


def test_detect_masks_a_sentinel_beyond_the_sample_and_in_new_rows(monkeypatch):
    monkeypatch.setattr(profile, "SAMPLE_ROWS", 200)
    frame, options = sl.planted(1000, 4), {"search_rows": 200, "reference_rows": 200}
    clean_result = sl.detect(frame, "hics", **options)
    row = np.setdiff1d(frame.index, clean_result.sample(200))[0]
    with_sentinel, with_nan = frame.copy(), frame.copy()
    with_sentinel.loc[row, "x1"], with_nan.loc[row, "x1"] = -9999, np.nan
    result = sl.detect(with_sentinel, "hics", **options)
    assert float(result.scores[row]) == pytest.approx(
        float(sl.detect(with_nan, "hics", **options).scores[row]), rel=0.1
    )
    assert "-9999 counts as missing in 'x1'" in " ".join(result.notes)
    xr.testing.assert_equal(clean_result.score(with_sentinel), clean_result.score(with_nan))


def test_detect_flags_a_stuck_sensor_and_masks_infinity():
    frame = sl.planted(1000, 6, outliers=0)
    frame.loc[100:114, "x5"] = 7.5
    frame.loc[200, "x4"] = np.inf
    result = sl.detect(frame)
    assert set(result.top(15).index) == set(range(100, 115))
    assert np.isfinite(result.scores[200])
    assert "x4 (1)" in " ".join(result.notes)


@pytest.mark.parametrize("method", ["auto", "hics"])
def test_detect_scores_groups_separately_on_one_scale(method):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1200, 4)), columns=list("abcd")).assign(site="plain")
    frame.loc[1000:, list("abcd")] = frame.loc[1000:, list("abcd")] * 10 + 100
    frame.loc[1000:, "site"] = "peak"
    scores = sl.detect(frame, method, by="site").scores
    assert abs(roc_auc_score(frame["site"] == "peak", scores) - 0.5) < 0.1
    frame.loc[5, list("abcd")] = 100.0  # usual at the other site
    assert sl.detect(frame, method, by="site").top(1).index[0] == 5
