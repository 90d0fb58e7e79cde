import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import subspace_lab as sl
from subspace_lab.monitoring.history import RowHistory

from ..support.rig import FITTED_ROW_COUNT, add_offset, simulate_rig


def feed_rows(monitor, rows, borders=()):
    return np.concatenate([monitor.update(rows[start:stop]).scores for start, stop in pairwise([0, *borders, None])])


def test_update_gives_the_same_scores_and_events_for_any_batching(fitted, faulty_rows):
    whole, split, batch = fitted.create_monitor(), fitted.create_monitor(), fitted.detect(faulty_rows)
    np.testing.assert_array_equal(feed_rows(whole, faulty_rows), batch.scores)
    np.testing.assert_array_equal(feed_rows(split, faulty_rows, [1, 2, 9, *range(195, 270)]), batch.scores)
    pd.testing.assert_frame_equal(split.events(), whole.events())
    expected = batch.events()
    assert split.events()[expected.columns].to_numpy().tolist() == expected.to_numpy().tolist()


def test_events_stay_open_and_name_what_moved_first(fitted, faulty_rows):
    faulty_rows.loc[faulty_rows.index[220] :, "level"] += 100
    monitor = fitted.create_monitor()
    monitor.update(faulty_rows[:240])
    event = monitor.events().iloc[-1]
    assert (event["open"], event["first"], "level" in event["variables"]) == (True, "flow", True)
    monitor.update(faulty_rows[240:])
    closed_event = monitor.events().loc[event.name]
    assert not closed_event["open"]
    assert closed_event["steps"] > event["steps"]


def test_update_counts_a_repeated_row_once(fitted, faulty_rows):
    monitor, expected = fitted.create_monitor(), fitted.create_monitor()
    expected_scores = feed_rows(expected, faulty_rows)
    monitor.update(faulty_rows[:230])
    replay = monitor.update(faulty_rows[210:])
    np.testing.assert_array_equal(replay.scores, expected_scores[210:])
    assert "Rows that repeat an earlier one, and keep its score: 20." in replay.notes
    assert monitor.row_count == len(faulty_rows)
    pd.testing.assert_frame_equal(monitor.events(), expected.events())


def test_update_judges_a_late_row_by_itself(fitted, ordinary_rows):
    late_row, others = ordinary_rows[10:11].assign(flow=90.0), ordinary_rows.drop(ordinary_rows.index[10])
    monitor = fitted.create_monitor()
    scores = feed_rows(monitor, pd.concat([others[:50], late_row, others[50:]]))
    np.testing.assert_array_equal(np.delete(scores, 50), fitted.score(others))
    assert monitor.events().query("late")["start"].tolist() == late_row.index.tolist()


def test_update_takes_series_dicts_and_a_time_column(fitted, faulty_rows):
    monitor, rows = fitted.create_monitor(), faulty_rows[:8]
    batches = [rows.iloc[0], rows.iloc[1], *rows[2:5].reset_index().to_dict("records")]
    batches += [rows[index : index + 1].reset_index() for index in (5, 6, 7)]
    assert [monitor.update(batch).scores.item() for batch in batches] == fitted.score(rows).values.tolist()


def test_update_leaves_the_monitor_unchanged_after_bad_input(fitted, faulty_rows):
    monitor = fitted.create_monitor()
    with pytest.raises(sl.InputError, match="flow"):
        monitor.update(faulty_rows.drop(columns="flow"))
    assert monitor.row_count == 0


def test_monitor_of_another_method_scores_each_row_by_itself():
    data = sl.planted(300, 4)
    data.loc[250:251, "x1"] = 40
    result = sl.detect(data[:200], "fullspace")
    monitor = result.create_monitor()
    np.testing.assert_allclose(feed_rows(monitor, data[200:], [1, 51]), result.score(data[200:]))
    assert monitor.events().loc[50, ["end", "first"]].tolist() == [51, "x1"]


def test_load_monitor_resumes_within_an_event(tmp_path):
    frame = simulate_rig().tz_localize("Europe/Berlin")
    result, rows = sl.detect(frame[:FITTED_ROW_COUNT]), add_offset(frame[FITTED_ROW_COUNT:])
    monitor = result.create_monitor()
    monitor.update(rows[:230])
    monitor.save(tmp_path / "rig.monitor")
    resumed = sl.load_monitor(tmp_path / "rig.monitor")
    np.testing.assert_array_equal(resumed.update(rows[220:]).scores[10:], monitor.update(rows[230:]).scores)
    pd.testing.assert_frame_equal(resumed.events(), monitor.events())
    resumed.save(tmp_path / "rig.monitor")
    assert sl.load_monitor(tmp_path / "rig.monitor").row_count == len(rows)


def test_save_and_load_monitor_reject_other_files(fitted, tmp_path):
    notes_path, path = tmp_path / "notes.txt", tmp_path / "rig.npz"
    notes_path.write_text("my notes")
    with pytest.raises(sl.InputError, match="other than a saved monitor"):
        fitted.create_monitor().save(notes_path)
    with pytest.raises(sl.InputError, match="not a saved monitor"):
        sl.load_monitor(notes_path)
    settings = json.dumps({"format_version": 99, "package_version": "9.0"})
    np.savez(path, monitor_settings=np.frombuffer(settings.encode(), np.uint8))
    with pytest.raises(sl.InputError, match="format 99"):
        sl.load_monitor(path)


def test_row_history_keeps_its_size_and_the_time_that_it_forgot():
    history = RowHistory(np.zeros(4, np.uint64), np.zeros((2, 4)))
    history.add_rows(np.arange(10, dtype=np.uint64), np.arange(10.0), np.zeros(10))
    assert (sorted(history.hashes.tolist()), history.forgotten_time) == ([6, 7, 8, 9], 5)
