"""Write saved results of every method with the installed release: `python write_fixtures.py format_N`.

Fixtures are only ever added. Run this once for each released format version, on the commit that released it.
"""

import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import subspace_lab as sl


def make_table():
    """Two teams on a line, with a sum, a constant, a missing-value sentinel and one row off the line."""
    row_index = np.arange(80)
    x = row_index * 37 % 80 / 80
    table = pd.DataFrame(
        {
            "name": [f"Zoë {index}" for index in row_index],
            "team": ["red", "blue"] * 40,
            "a": x,
            "b": np.where(row_index == 7, 0.9, x + row_index % 3 / 100),
            "c": np.where(row_index == 3, -9999, row_index * 11 % 80),
            "d": row_index * 53 % 80 / 8,
            "year": 2020,
        }
    )
    return table.assign(total=table["a"] + table["d"])


def write_fixtures(output_directory):
    output_directory.mkdir()  # fails if this format already has fixtures
    expected = {}
    for method_name in sl.methods():
        for suffix, by in (("", None), ("_grouped", "team")):
            name = method_name.lower() + suffix
            result = sl.detect(make_table(), method_name, by=by, seed=5)
            result.save(output_directory / f"{name}.nc")
            with TemporaryDirectory() as temporary_directory:
                store = Path(temporary_directory) / f"{name}.zarr"
                result.save(store)
                shutil.make_archive(output_directory / store.name, "xztar", temporary_directory, owner="root")
            top_rows = result.top(5)
            expected[name] = {
                "scores": result.scores.to_numpy().tolist(),
                "flagged_rows": np.flatnonzero(result.flags).tolist(),
                "threshold": result.threshold,
                "top_labels": top_rows.index.tolist(),
                "top_attributes": top_rows["attributes"].tolist(),
                "columns": result.columns,
                "ignored": result.ignored,
                "notes": result.notes,
                "subspaces": result.subspaces["attributes"].tolist(),
            }
    (output_directory / "expected.json").write_text(json.dumps(expected) + "\n", encoding="utf-8")


if __name__ == "__main__":
    write_fixtures(Path(__file__).with_name(sys.argv[1]))
