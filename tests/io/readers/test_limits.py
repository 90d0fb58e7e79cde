"""Size limits of the text and workbook readers, in a process with limited memory."""

import bz2
import gzip
import json
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and /proc")]

MAX_REFUSAL_CPU_SECONDS = 10
# The cap is relative, since the libraries reserve address space when they are imported and first used.
LOAD_UNDER_MEMORY_CAP = """
import json, pathlib, resource, sys, time
from subspace_lab import InputError
from subspace_lab.io.loading import load_table

warm_up_path, *paths = sys.argv[1:]
load_table(warm_up_path)
mapped_bytes = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (mapped_bytes + 2**30, mapped_bytes + 2**30))
for path in paths:
    start_time = time.process_time()
    try:
        outcome = str(load_table(path).values.shape)
    except InputError as error:
        outcome = str(error)
    print(json.dumps([outcome, time.process_time() - start_time]), flush=True)
"""


def load_under_memory_cap(directory, file_names):
    """Return the shape or the error message of each file, with the CPU seconds that it took."""
    (directory / "warm_up.csv").write_text("a,b\n1,2\n3,5\n")
    completed = subprocess.run(
        [sys.executable, "-c", LOAD_UNDER_MEMORY_CAP, *(directory / name for name in ["warm_up.csv", *file_names])],
        capture_output=True,
        text=True,
    )
    assert completed.returncode == 0, completed.stderr
    return dict(zip(file_names, map(json.loads, completed.stdout.splitlines()), strict=True))


def write_zip_bomb(path, member_name):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive, archive.open(member_name, "w") as member:
        for _ in range(260):
            member.write(b" " * 2**20)


def test_load_table_refuses_oversized_input_quickly(tmp_path):
    (tmp_path / "wide.csv").write_text(",".join(["0.1234"] * 200_000) + "\n")
    (tmp_path / "wide.txt").write_text(" ".join(["0.1234"] * 200_000) + "\n")
    (tmp_path / "long.csv").write_text("a,b\n1," + "2" * 2**25)
    (tmp_path / "blank.csv").write_text(",".join(["1"] * 5000) + "\n" * 1_000_000 + ",".join(["1"] * 5000))
    (tmp_path / "keys.jsonl").write_text("".join(f'{{"key{index}": 1}}\n' for index in range(50_000)))
    (tmp_path / "bomb.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 2**20) * 2000)
    (tmp_path / "bomb.csv.bz2").write_bytes(bz2.compress(b"0" * 2**22) * 2000)
    write_zip_bomb(tmp_path / "bomb.xlsx", "xl/sharedStrings.xml")
    (tmp_path / "bomb.zip").write_bytes((tmp_path / "bomb.xlsx").read_bytes())
    with xlsxwriter.Workbook(tmp_path / "stray.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_column(0, 0, ["a", 1, 2, 3])
        sheet.write("GS1048576", "x")
    pd.DataFrame({"a": [1, 2]}).to_excel(tmp_path / "small.ods", index=False, engine="odf")
    with zipfile.ZipFile(tmp_path / "small.ods") as source, zipfile.ZipFile(tmp_path / "repeat.ods", "w") as target:
        for name in source.namelist():
            repeated_row = b'<table:table-row table:number-rows-repeated="900000000"'
            target.writestr(name, source.read(name).replace(b"<table:table-row", repeated_row))

    expected_messages = {
        "wide.csv": "200,000 columns; the limit is 100,000",
        "wide.txt": "200,000 columns; the limit is 100,000",
        "long.csv": "longer than the limit of 16,777,216",
        "blank.csv": "Remove the empty lines",
        "keys.jsonl": "Use the same keys",
        "stray.xlsx": "reach to GS1048576",
        "repeat.ods": "Delete the stray cells",
    } | dict.fromkeys(["bomb.csv.gz", "bomb.csv.bz2", "bomb.xlsx", "bomb.zip"], "unpacks to more than 256 MiB")
    for file_name, (message, cpu_seconds) in load_under_memory_cap(tmp_path, list(expected_messages)).items():
        assert expected_messages[file_name] in message
        assert cpu_seconds < MAX_REFUSAL_CPU_SECONDS, file_name


def test_load_table_reads_50_rows_of_20000_columns_under_the_memory_cap(tmp_path):
    values = np.random.default_rng(0).normal(size=(50, 20_000))
    header = ",".join(f"gene{index}" for index in range(20_000))
    np.savetxt(tmp_path / "genes.csv", values, "%.4f", ",", header=header, comments="")
    shape, _ = load_under_memory_cap(tmp_path, ["genes.csv"])["genes.csv"]
    assert shape == "(50, 20000)"
