"""How many rows of clean data Auto flags."""

import numpy as np
import pytest

import subspace_lab as sl
from tests.support.clean_tables import CLEAN_FAMILIES


@pytest.mark.parametrize("family", CLEAN_FAMILIES)
@pytest.mark.parametrize(("row_count", "draw_count"), [pytest.param(500, 20, marks=pytest.mark.slow), (5000, 1)])
def test_auto_flags_at_most_three_in_a_thousand_clean_rows(family, row_count, draw_count):
    tables = (CLEAN_FAMILIES[family](np.random.default_rng(draw), (row_count, 10)) for draw in range(draw_count))
    assert np.mean([sl.detect(values).flags for values in tables]) <= 0.003


@pytest.mark.slow
def test_auto_flags_no_row_of_wide_noise():
    assert not sl.detect(np.random.default_rng(0).normal(size=(50, 2000))).flags.any()


@pytest.mark.slow
def test_auto_flags_at_most_50_of_500_000_normal_rows():
    assert sl.detect(np.random.default_rng(0).normal(size=(500_000, 10))).flags.sum() <= 50


@pytest.mark.parametrize("step", [0.1, 0.5, 1, 2])
@pytest.mark.parametrize("row_count", [100, 3000])
def test_auto_does_not_flag_the_steps_of_a_rounded_single_column(step, row_count):
    values = np.round(np.random.default_rng(0).normal(20, 1, (row_count, 1)) / step) * step
    assert sl.detect(values).flags.mean() <= 0.003


def test_auto_does_not_flag_a_regular_price_tier():
    values = CLEAN_FAMILIES["price tiers"](np.random.default_rng(0), (5000, 3))
    assert sl.detect(values).flags[values[:, 1] == 199].mean() < 0.05


@pytest.mark.parametrize("false_alarm_rate", [0.002, 0.02, 0.1])
def test_false_alarm_rate_bounds_the_flagged_fraction_of_fitted_and_new_rows(false_alarm_rate):
    fitted_rows, new_rows = np.random.default_rng(0).normal(size=(2, 6000, 6))
    result = sl.detect(fitted_rows, false_alarm_rate=false_alarm_rate)
    for scores in (result.scores, result.score(new_rows)):
        assert 0 < (scores > result.threshold).mean() < 1.25 * false_alarm_rate


@pytest.mark.parametrize(
    "options", [{"false_alarm_rate": 0}, {"false_alarm_rate": 5}, {"false_alarm_rate": 0.01, "share": 0.01}]
)
def test_detect_refuses_an_invalid_false_alarm_rate(options):
    with pytest.raises(sl.InputError, match="false_alarm_rate"):
        sl.detect(np.eye(30), **options)


@pytest.mark.parametrize("reference_rows", [None, 200])
def test_auto_gives_equal_rows_equal_scores(reference_rows):
    distinct_rows = np.random.default_rng(0).standard_t(3, (400, 5))
    distinct_rows[::7, 1] = np.nan
    result = sl.detect(np.tile(distinct_rows, (3, 1)), reference_rows=reference_rows)
    first_scores, *repeated_scores = result.row_scores.reshape(3, -1)
    np.testing.assert_array_equal([*repeated_scores, result.score(distinct_rows)], [first_scores] * 3)


def test_auto_does_not_impute_the_value_of_an_outlier():
    values = np.random.default_rng(0).normal(size=(200, 5))
    values[0, 0] = 500
    values[1:4] = np.nan, *values[0, 1:]
    assert sl.detect(values).flags[:4].to_numpy().tolist() == [True, False, False, False]


def make_redundant_sensors(rng, row_count, sensor_count):
    return rng.normal(size=(row_count, 1)) + rng.normal(0, 0.02, (row_count, sensor_count))


def make_sensors_with_missing_values(rng, row_count):
    values = make_redundant_sensors(rng, row_count, 5)
    return np.where(rng.random(values.shape) < 0.2, np.nan, values)


def make_parabola(rng, row_count):
    values = rng.normal(size=row_count)
    return np.c_[values, values**2 + rng.normal(0, 0.02, row_count)]


DEPENDENT_FAMILIES = {
    "two sensors": lambda rng, row_count: make_redundant_sensors(rng, row_count, 2),
    "eight sensors": lambda rng, row_count: make_redundant_sensors(rng, row_count, 8),
    "sensors with missing values": make_sensors_with_missing_values,
    "two units": lambda rng, row_count: rng.normal(size=(row_count, 1)) * [1, 1.8] + [0, 32],
    "parabola": make_parabola,
}


@pytest.mark.parametrize("family", DEPENDENT_FAMILIES)
def test_auto_does_not_flag_the_extremes_of_nearly_dependent_columns(family):
    tables = [DEPENDENT_FAMILIES[family](np.random.default_rng(draw), 3000) for draw in range(3)]
    assert np.mean([sl.detect(values).flags.mean() for values in tables]) <= 0.003


@pytest.mark.parametrize("draw", range(3))
def test_auto_does_not_take_the_wet_days_of_a_rain_gauge_for_a_clump(draw):
    rng = np.random.default_rng(draw)
    is_wet = rng.random(6000) < 0.25
    values = np.c_[is_wet * rng.gamma(0.7, 5, 6000), (60 + 25 * is_wet + rng.normal(0, 12, 6000)).clip(0, 100).round()]
    assert sl.detect(values).flags.mean() <= 0.003


@pytest.mark.slow
def test_auto_does_not_flag_the_heavy_tails_of_short_tables():
    tables = (np.random.default_rng(draw).standard_t(3, (100, 10)) for draw in range(40))
    assert np.mean([sl.detect(values).flags.mean() for values in tables]) <= 0.004
