"""The file extensions that are read and written. This module has no imports, so that the CLI starts quickly."""

_TEXT_EXTENSIONS = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson")
_COMPRESSION_EXTENSIONS = ("", ".gz", ".bz2", ".xz", ".zip")
WORKBOOK_EXTENSIONS = (".xlsx", ".xlsm", ".xls", ".ods")
NETCDF_EXTENSIONS = (".nc", ".nc4", ".cdf")
GRIDDED_EXTENSIONS = (*NETCDF_EXTENSIONS, ".zarr")

ENDINGS = (
    *(extension + compression for extension in _TEXT_EXTENSIONS for compression in _COMPRESSION_EXTENSIONS),
    *WORKBOOK_EXTENSIONS,
    ".parquet",
    ".arff",
    *GRIDDED_EXTENSIONS,
)
TABLE_EXTENSIONS = (".csv", ".tsv", ".xlsx", ".parquet")
EXPORTS = (*TABLE_EXTENSIONS, ".nc", ".zarr")
