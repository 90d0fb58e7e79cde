"""Detects truncated files in the classic NetCDF formats, where the NetCDF library reads zeros past the end.

No library reports the offsets of variables in all three formats (CDF-1, CDF-2 and CDF-5), so the header is parsed
here, following the NetCDF Classic Format Specification.
"""

from math import prod
from pathlib import Path
from typing import BinaryIO

_SIGNATURES = (b"CDF\x01", b"CDF\x02", b"CDF\x05")
_ITEM_SIZES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 4, 6: 8, 7: 1, 8: 2, 9: 4, 10: 8, 11: 8}  # bytes for each nc_type
_TAG_BYTES = 4
_ALIGNMENT = 4


def is_truncated(path: Path) -> bool:
    """Return whether `path` is a classic NetCDF file that is shorter than its header declares."""
    with path.open("rb") as file:
        signature = file.read(4)
        if signature not in _SIGNATURES:
            return False
        try:
            return _HeaderReader(file, version=signature[3]).read_required_size() > path.stat().st_size
        except EOFError:
            return True


def _align(byte_count: int) -> int:
    return byte_count + (-byte_count % _ALIGNMENT)


class _HeaderReader:
    def __init__(self, file: BinaryIO, version: int) -> None:
        self._file = file
        self._count_bytes = 8 if version == 5 else 4
        self._offset_bytes = 4 if version == 1 else 8

    def read_required_size(self) -> int:
        """Return the offset at which the last value ends."""
        record_count = self._read_count()
        dimension_sizes = []
        for _ in range(self._read_list_length()):
            self._skip_name()
            dimension_sizes.append(self._read_count())
        self._skip_attributes()

        end_offsets = [0]
        record_variables = []
        for _ in range(self._read_list_length()):
            self._skip_name()
            shape = [dimension_sizes[self._read_count()] for _ in range(self._read_count())]
            self._skip_attributes()
            item_size = _ITEM_SIZES[self._read_integer(_TAG_BYTES)]
            self._read_count()  # vsize, which overflows for large variables
            start_offset = self._read_integer(self._offset_bytes)
            if shape and shape[0] == 0:  # the record dimension
                record_variables.append((start_offset, prod(shape[1:]) * item_size))
            else:
                end_offsets.append(start_offset + prod(shape) * item_size)

        is_streaming = record_count == 256**self._count_bytes - 1  # the header declares no record count
        if record_count and not is_streaming:
            slab_sizes = [slab_size for _, slab_size in record_variables]
            record_size = slab_sizes[0] if len(slab_sizes) == 1 else sum(map(_align, slab_sizes))
            for start_offset, slab_size in record_variables:
                end_offsets.append(start_offset + (record_count - 1) * record_size + slab_size)
        return max(end_offsets)

    def _read_integer(self, byte_count: int) -> int:
        encoded_value = self._file.read(byte_count)
        if len(encoded_value) < byte_count:
            raise EOFError
        return int.from_bytes(encoded_value, "big")

    def _read_count(self) -> int:
        return self._read_integer(self._count_bytes)

    def _read_list_length(self) -> int:
        self._read_integer(_TAG_BYTES)
        return self._read_count()

    def _skip_name(self) -> None:
        self._file.seek(_align(self._read_count()), 1)

    def _skip_attributes(self) -> None:
        for _ in range(self._read_list_length()):
            self._skip_name()
            item_size = _ITEM_SIZES[self._read_integer(_TAG_BYTES)]
            self._file.seek(_align(item_size * self._read_count()), 1)
