import json
import shutil
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

from subspace_lab.cli import parser


def read_scores(monitor, path):
    return [score for batch in monitor.follow(path, once=True) for score in batch.scores.values.tolist()]


def append_text(path, text):
    with path.open("a") as file:
        file.write(text)


def read_events(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def wait_until(condition, timeout=90):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def lines(faulty_rows):
    return faulty_rows.to_csv().splitlines(keepends=True)


def test_follow_waits_for_a_half_written_line(fitted, faulty_rows, lines, tmp_path):
    monitor, path, text, scores = fitted.create_monitor(), tmp_path / "log.csv", "".join(lines), []
    first_cut = len("".join(lines[:2])) + 30
    for part in (text[:first_cut], text[first_cut:9001], text[9001:-4], text[-4:]):
        append_text(path, part)
        scores += read_scores(monitor, path)
    np.testing.assert_allclose(scores, fitted.score(faulty_rows))


@pytest.mark.parametrize("rotation", ["rename", "copy"])
@pytest.mark.parametrize("is_directory", [False, True])
def test_follow_reads_the_rest_of_a_rotated_file(fitted, faulty_rows, lines, tmp_path, rotation, is_directory):
    monitor, path = fitted.create_monitor(), tmp_path / "log.csv"
    path.write_text("".join(lines[:100]))
    scores = read_scores(monitor, tmp_path if is_directory else path)
    append_text(path, "".join(lines[100:150]))
    (shutil.move if rotation == "rename" else shutil.copy)(path, tmp_path / "log.csv.1")
    path.write_text("".join([lines[0], *lines[150:]]))
    scores += read_scores(monitor, tmp_path if is_directory else path)
    np.testing.assert_allclose(scores, fitted.score(faulty_rows))


def test_follow_leaves_out_a_damaged_line(fitted, lines, tmp_path, caplog):
    monitor, path = fitted.create_monitor(), tmp_path / "log.csv"
    path.write_text("".join([*lines[:350], "1,2,3,4,5,6,7,8,9\n", *lines[350:]]))
    assert len(read_scores(monitor, path)) == len(lines) - 1
    assert "1,2,3,4" in caplog.text


def test_follow_waits_for_a_half_written_file(fitted, faulty_rows, tmp_path):
    monitor, content = fitted.create_monitor(), faulty_rows[100:].to_parquet()
    faulty_rows[:100].to_parquet(tmp_path / "part9.parquet")
    (tmp_path / "part10.parquet").write_bytes(content[:2000])
    scores = read_scores(monitor, tmp_path)
    assert len(scores) == 100
    (tmp_path / "part10.parquet").write_bytes(content)
    np.testing.assert_array_equal(scores + read_scores(monitor, tmp_path), fitted.score(faulty_rows))


@pytest.mark.slow
def test_monitor_command_writes_no_event_twice_from_an_older_state(fitted, lines, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fitted.save("run.nc")
    log_path, command = tmp_path / "log.csv", ["monitor", "run.nc", "log.csv", "--once", "--events", "events.jsonl"]
    log_path.write_text("".join(lines[:100]))
    assert parser.run(command) == 0
    shutil.copy("events.jsonl.monitor", "older.monitor")
    for part in (lines[100:230], lines[230:]):
        append_text(log_path, "".join(part))
        assert parser.run(command) == 0
    events = read_events(tmp_path / "events.jsonl")
    assert [(event["first"], event["open"]) for event in events if event["steps"] > 20] == [
        ("flow", True),
        ("flow", False),
    ]
    shutil.copy("older.monitor", "events.jsonl.monitor")
    append_text(tmp_path / "events.jsonl", '{"event": 9')
    assert parser.run(command) == 0
    assert read_events(tmp_path / "events.jsonl") == events


@pytest.mark.slow
def test_monitor_command_resumes_after_a_kill(fitted, faulty_rows, lines, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fitted.save("run.nc")
    log_path, events_path = tmp_path / "log.csv", tmp_path / "events.jsonl"
    arguments = ["monitor", "run.nc", "log.csv", "--events", "events.jsonl"]
    with subprocess.Popen(
        [sys.executable, "-c", "from subspace_lab.cli.parser import main; main()", *arguments]
    ) as process:
        try:
            wait_until((tmp_path / "events.jsonl.monitor").exists)
            log_path.write_text("".join(lines[:230]))
            wait_until(lambda: events_path.exists() and '"open": true' in events_path.read_text())
        finally:
            process.kill()
    append_text(log_path, "".join(lines[230:]))
    assert parser.run([*arguments, "--once"]) == 0
    closed_events = pd.DataFrame(read_events(events_path)).query("not open")
    assert closed_events["steps"].tolist() == fitted.detect(faulty_rows).events()["steps"].tolist()


@pytest.mark.slow
def test_score_command_takes_the_output_options(fitted, faulty_rows, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fitted.save("run.nc")
    faulty_rows.to_csv("new.csv")
    options = [
        "--events",
        "events.csv",
        "--save",
        "new.nc",
        "--clean",
        "clean.csv",
        "--explain",
        str(faulty_rows.index[230]),
    ]
    assert parser.run(["score", "run.nc", "new.csv", *options]) == 0
    assert "lies in a sensor fault: flow" in capsys.readouterr().out
    assert "flow" in pd.read_csv("events.csv")["first"].tolist()
    assert pd.read_csv("clean.csv")["flow"].isna().sum() > 50
    assert parser.run(["show", "new.nc"]) == 0
