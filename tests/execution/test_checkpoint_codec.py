"""The checkpoint codec restores every supported value exactly, and detects every corruption."""

import io
import json
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_strategies

from subspace_lab.execution.checkpoint_codec import UnsupportedValueError, read_value, write_value
from subspace_lab.models.ensemble import RowScores

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=60)
ARRAYS = numpy_strategies.arrays(
    numpy_strategies.scalar_dtypes(), numpy_strategies.array_shapes(min_dims=0, min_side=0, max_side=3)
)
PLAIN_VALUES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)
NUMPY_SCALARS = st.sampled_from(["f4", "f8", "i2", "u8", "?"]).map(np.dtype).flatmap(numpy_strategies.from_dtype)
VALUES = st.recursive(
    PLAIN_VALUES | NUMPY_SCALARS | ARRAYS | ARRAYS.map(np.transpose),
    lambda children: (
        st.lists(children, max_size=3)
        | st.lists(children, max_size=3).map(tuple)
        | st.dictionaries(st.text(max_size=3) | st.tuples(st.integers()), children, max_size=3)
        | st.builds(RowScores, children, children)
    ),
    max_leaves=5,
)


def encode_to_bytes(value):
    buffer = io.BytesIO()
    write_value(value, buffer)
    return buffer.getvalue()


def describe_exactly(value):
    """Convert to a structure whose equality also compares types, NaN and signed zeros."""
    if isinstance(value, np.ndarray | np.generic):
        return type(value), value.dtype, value.shape, value.tobytes()
    if isinstance(value, list | tuple | dict):
        return type(value), [describe_exactly(item) for item in (value.items() if isinstance(value, dict) else value)]
    return type(value), repr(value)


@SEEDED
@given(VALUES)
def test_read_value_inverts_write_value(value):
    assert describe_exactly(read_value(io.BytesIO(encode_to_bytes(value)))) == describe_exactly(value)


@SEEDED
@given(VALUES, st.data())
def test_read_value_rejects_truncated_file(value, data):
    file_bytes = encode_to_bytes(value)
    with pytest.raises(ValueError, match="corrupt"):
        read_value(io.BytesIO(file_bytes[: data.draw(st.integers(0, len(file_bytes) - 1))]))


@settings(SEEDED, max_examples=3)
@given(st.integers(1, 255))
def test_read_value_rejects_or_ignores_change_of_any_byte(xor_mask):
    value = RowScores(np.arange(3.0), {"text": 1.5})
    file_bytes = encode_to_bytes(value)
    for byte_index in range(len(file_bytes)):
        corrupt_bytes = bytearray(file_bytes)
        corrupt_bytes[byte_index] ^= xor_mask
        try:
            decoded_value = read_value(io.BytesIO(corrupt_bytes))
        except ValueError:
            continue
        assert describe_exactly(decoded_value) == describe_exactly(value)  # the byte was metadata, such as a timestamp


@pytest.mark.parametrize("value", [{1}, b"bytes", np.array([None]), np.ma.masked_all(2), [(object(),)]], ids=type)
def test_write_value_rejects_values_that_need_pickle(value):
    with pytest.raises(UnsupportedValueError):
        encode_to_bytes(value)


@pytest.mark.parametrize("type_tag", ["builtins:print", "this:anything"])
def test_read_value_neither_imports_nor_calls_named_object(type_tag, capsys):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("outline.json", json.dumps([type_tag, [["plain", 1]]]))
    with pytest.raises(ValueError, match="unknown type"):
        read_value(buffer)
    assert "this" not in sys.modules and capsys.readouterr().out == ""
