"""Encodes a task's result without pickle, as a ZIP archive of one JSON tree and one .npy file per array."""

import io
import json
import sys
import zipfile
from typing import IO, Any

import numpy as np

_TREE_MEMBER_NAME = "outline.json"
_CONTAINER_TYPES = {"tuple": tuple, "list": list, "dict": dict}


class UnsupportedValueError(TypeError):
    """The value contains an object that only pickle could store."""


def write_value(value: Any, file: IO[bytes]) -> None:
    """Write `value` to `file`, or raise `UnsupportedValueError` before writing anything."""
    arrays: list[np.ndarray] = []
    encoded_tree = _encode_node(value, arrays)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_TREE_MEMBER_NAME, json.dumps(encoded_tree))
        for array_index, array in enumerate(arrays):
            with archive.open(f"{array_index}.npy", "w", force_zip64=True) as member_file:
                np.save(member_file, array, allow_pickle=False)


def read_value(file: IO[bytes]) -> Any:
    """Read what `write_value` wrote. Raises ValueError if `file` is corrupt."""
    try:
        with zipfile.ZipFile(file) as archive:
            return _decode_node(json.loads(archive.read(_TREE_MEMBER_NAME)), archive)
    except MemoryError:
        raise
    except Exception as error:  # a corrupt ZIP header selects any decompressor, and each has its own error type
        raise ValueError(f"The checkpoint file is corrupt: {error}") from error


def _encode_node(value: Any, arrays: list[np.ndarray]) -> list:
    """Encode `value` as [tag, content], and append its arrays to `arrays`."""
    value_type = type(value)
    if (value_type is np.ndarray or isinstance(value, np.generic)) and not value.dtype.hasobject:
        arrays.append(value)
        return ["array" if value_type is np.ndarray else "scalar", len(arrays) - 1]
    if value is None or value_type in (bool, int, float, str):
        return ["plain", value]
    if value_type in _CONTAINER_TYPES.values():
        items = value.items() if value_type is dict else value
        return [value_type.__name__, [_encode_node(item, arrays) for item in items]]
    qualified_name = f"{value_type.__module__}:{value_type.__name__}"
    if _find_named_tuple_class(qualified_name) is value_type:
        return [qualified_name, [_encode_node(item, arrays) for item in value]]
    raise UnsupportedValueError(qualified_name)


def _decode_node(node: list, archive: zipfile.ZipFile) -> Any:
    type_tag, content = node
    if type_tag == "plain":
        return content
    if type_tag in ("array", "scalar"):
        # Reading the whole member verifies its checksum before NumPy allocates the shape in its header.
        array = np.lib.format.read_array(io.BytesIO(archive.read(f"{content}.npy")), allow_pickle=False)
        return array if type_tag == "array" else array[()]
    items = [_decode_node(child_node, archive) for child_node in content]
    if type_tag in _CONTAINER_TYPES:
        return _CONTAINER_TYPES[type_tag](items)
    if named_tuple_class := _find_named_tuple_class(type_tag):
        return named_tuple_class._make(items)
    raise ValueError(f"unknown type {type_tag!r}")


def _find_named_tuple_class(qualified_name: str) -> Any:
    """Find the named tuple class `module:Name`, or None. A file never causes an import or any other call."""
    module_name, _, class_name = qualified_name.partition(":")
    candidate = vars(sys.modules[module_name]).get(class_name) if module_name in sys.modules else None
    is_named_tuple = isinstance(candidate, type) and issubclass(candidate, tuple) and hasattr(candidate, "_make")
    return candidate if is_named_tuple else None
