"""The JSON encoding of names and parameters."""

import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import subspace_lab as sl
from subspace_lab.results.json_codec import decode_value, encode_value

TAGS = st.sampled_from(["time", "date", "tuple", "pairs", "configured", "estimator", "parameters"])
SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | TAGS | st.dates()
    | st.datetimes().map(pd.Timestamp) | st.builds(sl.LOF, k=st.integers(1, 1000))
)  # fmt: skip
NAMES = SCALARS | st.tuples(SCALARS, SCALARS)
VALUES = st.recursive(
    SCALARS,
    lambda children: (
        st.lists(children) | st.lists(children).map(tuple) | st.dictionaries(NAMES.filter(pd.notna), children)
    ),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(VALUES)
def test_decode_value_inverts_encode_value(value):
    # repr also compares types, NaN and the sign of zero.
    assert repr(decode_value(json.loads(json.dumps(encode_value(value))))) == repr(value)


def test_encode_value_rejects_functions():
    with pytest.raises(sl.InputError, match="cannot be stored"):
        encode_value({"metric": len})
