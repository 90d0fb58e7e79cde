"""Writing and reading a result as one NetCDF file or Zarr store, without pickle.

The root group holds `result.to_dataset()`, for any reader. The group "detector" holds the rest: see `stored_format`.
"""

import json
import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import xarray as xr

from .._version import __version__
from ..data import blocks
from ..errors import InputError
from ..io.extensions import GRIDDED_EXTENSIONS
from ..io.readers.gridded import open_gridded
from ..io.readers.paths import resolve_input_paths, translate_read_errors
from ..io.remote import fetch_paths
from ..io.writers.dataset_encoding import decode_dataset, encode_dataset, write_dataset
from ..io.writers.output_paths import write_output
from ..io.writers.result_detection import DETECTOR_GROUP
from ..pipeline.rows import TOP_ROW_COUNT
from ..pipeline.scored_table import ScoredTable, StoredDiagnosis
from .migrations import migrate_to_current_format
from .new_rows import draw_sample
from .ranked_table import RankedTable
from .stored_format import FORMAT_VERSION, StoredResult, build_scored_table, build_stored_result
from .stream_fitting import get_stream_model, may_have_charts
from .stream_format import decode_evidence, decode_stream_model, encode_evidence, encode_stream_model
lazy from .rules import tabulate_rules

_FITTED_RESULT_NAME = "fitted_result"  # in a result of new rows
_STREAM_MODEL_NAME = "stream_model"


def save_result(result: RankedTable, path: str | os.PathLike) -> None:
    """Store everything that explaining rows and scoring new data need."""
    with write_output(path, result.protected_files, GRIDDED_EXTENSIONS, is_save=True) as temporary_path:
        _write_result(result, temporary_path)


def encode_result(result: ScoredTable) -> np.ndarray:
    """Return the bytes of the saved result, for a file that embeds it."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "result.nc")
        _write_result(RankedTable.from_scored_table(result), path)
        return np.fromfile(path, np.uint8)


def decode_result(content: np.ndarray) -> ScoredTable:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "result.nc")
        content.astype(np.uint8).tofile(path)
        return read_result(path, allows_lazy=False)


def _write_result(result: RankedTable, path: Path) -> None:
    if result.fitted_table is not None:
        result = _hold_top_rows(result)
    stored = build_stored_result(_add_diagnosis(result))
    if result.fitted_table is not None:
        stored.arrays[_FITTED_RESULT_NAME] = encode_result(result.fitted_table)
        stored.arrays.update(encode_evidence(result.stream_evidence))
    elif result.scorer_cache.stream_model is not None or (may_have_charts(result) and not result.holds_all_rows):
        # The charts are fitted to consecutive rows, which the sample of a large result does not have.
        stored.settings[_STREAM_MODEL_NAME] = encode_stream_model(get_stream_model(result), stored.arrays)
    root_dataset = stored.dataset.assign_attrs(format_version=FORMAT_VERSION, package_version=__version__)
    write_dataset(encode_dataset(root_dataset), path)
    variables = {
        name: ([f"{name}_{axis}" for axis in range(values.ndim)], values) for name, values in stored.arrays.items()
    }
    write_dataset(xr.Dataset(variables, attrs={"settings": json.dumps(stored.settings)}), path, DETECTOR_GROUP)


def _hold_top_rows(result: RankedTable) -> RankedTable:
    """A result of new rows reads its top rows from the table, which a file does not have."""
    if result.holds_all_rows or result.table is None:
        return result
    state = replace(result.fitted_state, sample=draw_sample(result.fitted_state, result.table))
    return replace(result, fitted_state=state, top_rows=result.read_rows(result.rank_rows(TOP_ROW_COUNT)))


def _add_diagnosis(result: RankedTable) -> ScoredTable:
    """A loaded result gives what was stored, even if a later version would diagnose its rows differently."""
    diagnosis = StoredDiagnosis(result.held_rows.positions, result.diagnose_rows(result.held_rows)._asdict())
    return replace(
        result, stored_diagnosis=diagnosis, stored_rules=list(tabulate_rules(result).itertuples(index=False, name=None))
    )


def read_result(path: str | os.PathLike, *, allows_lazy: bool = True) -> ScoredTable:
    """Read a file of the current or an older format. Large scores stay on disk."""
    file_path, *other_paths = fetch_paths(resolve_input_paths(path))
    with (
        translate_read_errors(file_path.name, "a saved result"),
        open_gridded(file_path, decode_times=False, decode_timedelta=False) as root_dataset,
    ):
        format_version, package_version = map(root_dataset.attrs.get, ("format_version", "package_version"))
        if format_version is None or package_version is None or other_paths:
            raise InputError("It is not a saved result; those are written by result.save, or by --save.")
        if format_version > FORMAT_VERSION:
            raise InputError(
                f"It has format {format_version}, from subspace_lab {package_version}; upgrade to read it."
            )
        is_lazy = allows_lazy and root_dataset["score"].nbytes > blocks.SMALL_BYTES
        with open_gridded(file_path, group=DETECTOR_GROUP, decode_times=False, decode_timedelta=False) as group:
            arrays = {str(name): variable.values for name, variable in group.variables.items()}
            settings = json.loads(group.attrs["settings"])
        dataset = decode_dataset(root_dataset if is_lazy else root_dataset.load())
        stored = migrate_to_current_format(StoredResult(dataset, settings, arrays, is_lazy), int(format_version))
        scored = build_scored_table(stored)
        if _STREAM_MODEL_NAME in settings and not scored.fitted_state.is_outdated:
            scored.scorer_cache.stream_model = decode_stream_model(settings[_STREAM_MODEL_NAME], arrays)
        if _FITTED_RESULT_NAME in arrays:
            fitted = decode_result(arrays[_FITTED_RESULT_NAME])
            scored = replace(scored, fitted_table=fitted, stream_evidence=decode_evidence(arrays))
    return replace(scored, store=file_path) if is_lazy else scored
