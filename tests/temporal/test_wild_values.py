"""A brief fault must not look like a long one."""

import numpy as np
import pytest

import subspace_lab as sl
from tests.support.sensor_data import generate_sensors, generate_weather

pytestmark = pytest.mark.slow

# The rows, the columns and the rows before them that are missing.
CASES = {
    "one reading": (slice(1234, 1235), ["air"], 0),
    "five readings": (slice(1234, 1239), ["air"], 0),
    "several sensors": (slice(1234, 1235), ["air", "humidity", "wind_low", "wind_high"], 0),
    "running total": (slice(1234, 1235), ["rain_total"], 0),
    "first reading": (slice(0, 1), ["air"], 0),
    "after a gap": (slice(1234, 1235), ["air"], 9),
}


@pytest.mark.parametrize("case", CASES)
def test_detect_confines_wild_values_to_their_own_steps(case):
    rows, names, missing_count = CASES[case]
    frame = generate_weather(3000)
    frame.loc[frame.index[rows], names] += 900
    frame.loc[frame.index[rows.start - missing_count : rows.start], names] = np.nan
    result = sl.detect(frame)

    nearby_steps = np.arange(max(rows.start - 24, 0), rows.stop + 24)
    is_wild = (nearby_steps >= rows.start) & (nearby_steps < rows.stop)
    np.testing.assert_array_equal(result.flags[nearby_steps], is_wild)
    cell_scores = result.cell_scores.sel(attribute=names[0]).to_numpy()[nearby_steps]
    assert np.nanmax(cell_scores[~is_wild]) < 5
    assert cell_scores[is_wild].min() > 20


def test_cell_scores_end_with_an_offset():
    frame = generate_sensors()
    frame.iloc[1000:1100, 2] += 80
    cell_scores = sl.detect(frame).cell_scores.to_numpy()[:, 2]
    assert cell_scores[1000:1100].min() > 10
    assert cell_scores[[*range(980, 1000), *range(1100, 1120)]].max() < 5
