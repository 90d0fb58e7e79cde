"""Names the format of a file that is not a text table."""

import re
from pathlib import Path

from ...errors import InputError

_EXPORT_REMEDY = "Save the table as CSV or Parquet."
_SAMPLE_LENGTH = 2000
_MAX_CONTROL_CHARACTER_FRACTION = 0.04
# Supported formats under another extension: (signature, format, expected extension).
_MISNAMED_FORMATS = (
    (rb"PAR1\x15", "Parquet", ".parquet"),
    (rb"CDF[\x01\x02\x05]", "NetCDF", ".nc"),
    (rb"\x1f\x8b\x08", "gzip", ".gz"),
    (rb"BZh[1-9]1AY&SY", "bzip2", ".bz2"),
    (rb"\xfd7zXZ\0", "xz", ".xz"),
)
# Format: (signature, extensions). An extension only names binary content, as loggers write text to .dta or .mat.
_UNSUPPORTED_FORMATS = {
    "Stata": (rb"<stata_dta>", ".dta"),
    "SPSS": (rb"\$FL[23]@", ".sav .zsav .por"),
    "SAS": (rb"HEADER RECORD\*{7}", ".sas7bdat .xpt"),
    "R data": (rb"RD[XA][23]\n", ".rds .rda .rdata"),
    "MATLAB": (rb"MATLAB \d\.\d MAT-file", ".mat"),
    "HDF5": (rb"\x89HDF\r\n", ".h5 .hdf5"),
    "HDF4": (rb"\x0e\x03\x13\x01", ".hdf"),
    "Python pickle": (rb"\x80[\x02-\x05]", ".pkl .pickle .joblib"),
    "NumPy": (rb"\x93NUMPY", ".npy .npz"),
    "Arrow IPC (Feather)": (rb"ARROW1\0", ".feather .arrow"),
    "ORC": (None, ".orc"),
    "Avro": (rb"Obj\x01", ".avro"),
    "SQLite": (rb"SQLite format 3\0", ".sqlite"),
    "GRIB": (None, ".grib .grib2 .grb"),
    "FITS": (rb"SIMPLE  = +T", ".fits"),
    "image": (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*", ".png .jpg .jpeg .gif .tif .tiff .bmp .webp"),
    "PDF": (rb"%PDF-\d", ".pdf"),
    "office document": (None, ".doc .docx .odt .ppt .pptx .numbers"),
    "binary Excel": (None, ".xlsb"),
    "HTML or XML": (rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)", ""),
    "archive": (rb"7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[\0 ]", ".7z .rar .tar .tgz"),
    "Zstandard": (rb"\x28\xb5\x2f\xfd", ".zst"),
}


def create_unsupported_format_error(format_name: str, remedy: str = _EXPORT_REMEDY) -> InputError:
    return InputError(f"The {format_name} format is not supported. {remedy}")


def validate_text_signature(content: bytes, path: Path) -> None:
    """Refuse `content` that starts with the signature of another format."""
    content_start = content[:_SAMPLE_LENGTH]
    for format_name, (signature, _) in _UNSUPPORTED_FORMATS.items():
        if signature and re.match(signature, content_start):
            raise create_unsupported_format_error(format_name)
    for signature, format_name, extension in _MISNAMED_FORMATS:
        if re.match(signature, content_start):
            _validate_extension(path)
            raise InputError(f"It is a {format_name} file, not a text table. Give it the extension {extension}.")
    if content_start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        _validate_extension(path)
        raise InputError("It is a workbook or an archive, not a text table. Give it the extension .xlsx, .xls or .zip.")


def validate_printable_text(text: str, path: Path) -> None:
    """Refuse decoded binary data, which has many control characters."""
    text_start = text[:_SAMPLE_LENGTH]
    control_character_count = len(re.findall(r"[\0-\x08\x0e-\x1a]", text_start))
    if control_character_count > _MAX_CONTROL_CHARACTER_FRACTION * len(text_start):
        _validate_extension(path)
        raise InputError(
            f"It is not a text table, and its binary format is not supported. {_EXPORT_REMEDY} "
            "If it is text, set the reading option encoding, such as 'utf-16-le'."
        )


def _validate_extension(path: Path) -> None:
    for format_name, (_, extensions) in _UNSUPPORTED_FORMATS.items():
        if any(suffix.lower() in extensions.split() for suffix in path.suffixes[-2:]):
            raise create_unsupported_format_error(format_name)
