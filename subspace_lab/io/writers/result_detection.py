"""Distinguishing files that hold only this package's output from files with the user's own data."""

import json
import re
from pathlib import Path
from typing import Any
lazy from xml.etree import ElementTree
lazy from zipfile import BadZipFile, ZipFile

lazy from ..readers.netcdf import read_netcdf_metadata

COORDINATES_RECORD = "subspace_lab_coordinates"  # the attribute that records how coordinates were encoded
DETECTOR_GROUP = "detector"
HAS_TRUTH = "has_truth"  # the attribute that distinguishes the result's `truth` from one that the user added
PARTS_MARKER_NAME = "_subspace_lab"  # an empty file, which Parquet readers skip for its underscore
SHEET_NAME = "outliers"
_RESULT_VARIABLES = {
    "score",
    "flag",
    "cell_score",
    "cell_flag",
    "best_subspace",
    "subspace_attributes",
    "subspace_quality",
}


def is_result_file(path: Path) -> bool:
    """Whether a NetCDF file or Zarr store holds a result and nothing else.

    The attributes alone prove nothing, because xarray copies them to every derived dataset.
    """
    try:
        attributes, member_names = _read_metadata(path)
        record = json.loads(attributes[COORDINATES_RECORD])
        recorded_names = [*record["names"], *record.get("variables", ())]  # format 1 did not record the variables
    except OSError, RuntimeError, ValueError, KeyError:
        return False
    allowed_names = {*_RESULT_VARIABLES, *recorded_names, DETECTOR_GROUP}
    if HAS_TRUTH in attributes:
        allowed_names.add("truth")
    return "score" in member_names and member_names <= allowed_names


def is_saved_result(path: Path) -> bool:
    """Whether a result file was written by `Result.save`."""
    try:
        return DETECTOR_GROUP in _read_metadata(path)[1]
    except FileNotFoundError:  # a concurrent run is replacing it
        return False


def format_part_name(part_index: int) -> str:
    """The zeros make alphabetical order the order of the rows."""
    return f"part-{part_index:07}.parquet"


def is_part_directory(path: Path) -> bool:
    """Whether a directory holds Parquet parts that this package wrote, and nothing else."""
    other_names = {member.name for member in path.iterdir() if not re.fullmatch(r"part-\d{7}\.parquet", member.name)}
    return other_names == {PARTS_MARKER_NAME}


def is_exported_workbook(path: Path) -> bool:
    """Whether an .xlsx file has no sheet but the one that an export writes. Hidden and chart sheets count."""
    try:
        with ZipFile(path) as archive:
            workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    except OSError, BadZipFile, KeyError, ElementTree.ParseError:  # an encrypted workbook is no ZIP archive
        return False
    return [sheet.get("name") for sheet in workbook.iterfind(".//{*}sheet")] == [SHEET_NAME]


def read_zarr_attributes(store: Path) -> dict[str, Any]:
    """Read the root attributes of a store in Zarr format 2, which is the format that this package writes."""
    return json.loads((store / ".zattrs").read_bytes())


def _read_metadata(path: Path) -> tuple[dict[str, Any], set[str]]:
    """Read the attributes, and the names of the variables, groups and any other files in a store."""
    if not path.is_dir():
        return read_netcdf_metadata(path)
    member_names = {member.name for member in path.iterdir() if member.is_dir() or not member.name.startswith(".")}
    return read_zarr_attributes(path), member_names
