"""A logarithm that the compiler can vectorise, unlike the C library's."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from ..compiler.jit import leaf_helper
from ..compiler.simd import intrinsic

_LOG_TWO = np.log(2.0)


@leaf_helper
def compute_log(value: Any) -> Any:
    """The logarithm of a float32 of at least 1, to 1e-6."""
    bits = _float_to_bits(value)
    mantissa = _bits_to_float(np.int32((bits & 0x7FFFFF) | 0x3F800000))
    ratio = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    square = ratio * ratio
    series = np.float32(2 / 7) + square * np.float32(0.244)  # the last coefficient stands for all further terms
    series = np.float32(2) + square * (np.float32(2 / 3) + square * (np.float32(2 / 5) + square * series))
    return np.float32(np.int32((bits >> 23) - 127)) * np.float32(_LOG_TWO) + ratio * series


@intrinsic
def _float_to_bits(_: Any, value: Any) -> Any:
    return types.int32(types.float32), lambda _c, builder, _s, values: builder.bitcast(*values, ir.IntType(32))


@intrinsic
def _bits_to_float(_: Any, bits: Any) -> Any:
    return types.float32(types.int32), lambda _c, builder, _s, values: builder.bitcast(*values, ir.FloatType())
