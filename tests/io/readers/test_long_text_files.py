"""A long file that is parsed in blocks must give the table that inference on all of its text gives."""

import numpy as np
import pandas as pd
import pytest

import subspace_lab as sl
from subspace_lab.data import blocks
from subspace_lab.data.table import is_lazy
from subspace_lab.io.loading import load_table
from subspace_lab.io.readers import delimited_blocks, text_files

ROW_COUNT = 5000
LATE_INDEX = 3000


def create_lines():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "time": pd.date_range("2024", periods=ROW_COUNT, freq="h"),
            "depth": rng.uniform(1, 9, ROW_COUNT).round(2),
            "site": rng.choice(["north", "south"], ROW_COUNT),
            "count": rng.integers(1, 500, ROW_COUNT),
            "speed": rng.uniform(1, 9, ROW_COUNT).round(4),
        }
    )
    return frame.to_csv(index=False).splitlines()


LINES = create_lines()


def insert_line(line):
    return [*LINES[:LATE_INDEX], line, *LINES[LATE_INDEX:]]


def convert_to_decimal_commas(lines):
    return [line.replace(",", ";").replace(".", ",") for line in lines]


def format_totals():
    sums = np.loadtxt(LINES[1:], delimiter=",", usecols=(1, 3, 4)).sum(axis=0)
    return f",{sums[0]:.2f},,{sums[1]:.0f},{sums[2]:.4f}"


FILES = {
    "plain": LINES,
    "no header": LINES[1:],
    "crlf": [f"{line}\r" for line in LINES],
    "trailing separator": [f"{line}," for line in LINES],
    "title and units": ["\ufeff# Survey", "", LINES[0], ",m,,,m/s", *LINES[1:]],
    "labelled totals": [*LINES, "Total,1,,2,3", "", "Source: survey"],
    "unlabelled totals": [*LINES, format_totals()],
    "spaces": [line.replace(" ", "T").replace(",", "  ") for line in LINES],
    "decimal commas": convert_to_decimal_commas(LINES),
    "late thousands": convert_to_decimal_commas(insert_line("2025-01-01 00:00:00,1.5,north,1_234,2_000.5")),
    "late blank line": insert_line(""),
    "late blank cells": insert_line(",, ,,"),
    "late comment": insert_line("# restarted"),
    "late comment with all fields": insert_line("# restarted,,,,"),
    "late header": insert_line(LINES[0]),
    "late missing words": insert_line("2025-01-01 00:00:00,NA,north,,n/A"),
    "late dashes": insert_line("2025-01-01 00:00:00,-,north,--,-nan"),
    "late spreadsheet error": insert_line("2025-01-01 00:00:00,#DIV/0!,north,1,2"),
    "late grouped number": insert_line('2025-01-01 00:00:00,1.5,north,"1,234",2'),
    "late level": insert_line("2025-01-01 00:00:00,1.5,Åre,1,2"),
    "late line break": insert_line('2025-01-01 00:00:00,1.5,"far\nnorth",1,2'),
    "late stray quote": insert_line('2025-01-01 00:00:00,1.5,5" pipe,1,2'),
}
FILES["late thousands"] = [line.replace("_", ".") for line in FILES["late thousands"]]


@pytest.fixture(name="is_large", params=[False, True], ids=["in memory", "on disk"])
def select_storage_mode(request, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 30_000)
    if request.param:
        monkeypatch.setattr(blocks, "SMALL_BYTES", 10)
    return request.param


@pytest.mark.parametrize("case", FILES)
def test_load_table_in_blocks_equals_inference_on_all_text(load_content, monkeypatch, is_large, case):
    table = load_content(FILES[case], categories="auto")
    values = np.asarray(table.values)
    monkeypatch.setattr(text_files, "open_delimited_file", lambda *_: None)
    expected = load_content(FILES[case], categories="auto")
    assert is_lazy(table.values) == is_large
    np.testing.assert_array_equal(values, expected.values)
    for name in ("columns", "notes", "units", "ignored", "categories", "possibly_truncated"):
        assert getattr(table, name) == getattr(expected, name)
    assert table.layout.coords.identical(expected.layout.coords)


def test_load_table_parses_only_the_ends_of_a_regular_file_as_text(load_content, monkeypatch, tmp_path):
    text_lengths, parse_grid = [], delimited_blocks.parse_dialect_grid

    def record_length(text, *arguments):
        text_lengths.append(len(text))
        return parse_grid(text, *arguments)

    monkeypatch.setattr(delimited_blocks, "parse_dialect_grid", record_length)
    monkeypatch.delattr(text_files, "read_whole_text")
    table = load_content(LINES + 9 * LINES[1:])
    np.testing.assert_array_equal(table.values, pd.read_csv(tmp_path / "table.csv")[list(table.columns)])
    assert sum(text_lengths) < (tmp_path / "table.csv").stat().st_size / 5


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("2025-01-01 00:00:00,broken,north,1,2", "'depth' holds numbers, but line 3001 has 'broken'"),
        ("2025-01-01 00:00:00,1.5,north", "Line 3001 has 3 fields instead of 5"),
        ('2025-01-01 00:00:00,1.5,"north,1,2', "in line 3001 is not closed"),
    ],
)
def test_load_table_names_a_late_invalid_line(load_content, is_large, line, message):
    with pytest.raises(sl.InputError, match=message):
        load_content(insert_line(line))


def test_load_table_masks_a_late_padded_numeric_missing_word(load_content, is_large):
    table = load_content(insert_line("2025-01-01 00:00:00, -1,north,1,2"), reading={"na_values": "-1"})
    assert np.argwhere(np.isnan(np.asarray(table.values))).tolist() == [[LATE_INDEX - 1, 0]]


def test_load_table_keeps_a_last_row_whose_category_is_named_total(load_content):
    lines = [f"{'total' if row_index < 10 else 'part'},{row_index % 7}.5,1.25" for row_index in range(ROW_COUNT)]
    assert len(load_content(["kind,a,b", *lines, lines[0]]).values) == ROW_COUNT + 1


@pytest.mark.slow
def test_detect_scores_a_csv_on_disk_as_in_memory(tmp_path, monkeypatch):
    path = tmp_path / "table.csv"
    path.write_text("\n".join(LINES))
    expected = sl.detect(path, by="site")
    monkeypatch.setattr(blocks, "SMALL_BYTES", 10)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 30_000)
    assert is_lazy(load_table(path).values)
    result = sl.detect(path, by="site")
    np.testing.assert_array_equal(result.scores, expected.scores)
    pd.testing.assert_frame_equal(result.clean_data(), expected.clean_data())
