"""Sums of 8-bit integers in sixteen 16-bit lanes, which read a quarter of the memory that float32 sums do."""

from typing import Any

from llvmlite import ir
from numba import types

from .simd import FLOAT32_LANES, LANES, LanesType, emit_vector_pointer, intrinsic

MAX_BYTE, MAX_TERM_COUNT = 127, 256  # no sum of that many such terms overflows
_INT16_LANES, _INT16_VECTOR = LanesType(types.int16), ir.VectorType(ir.IntType(16), LANES)


@intrinsic
def create_short_zeros(_: Any) -> Any:
    return _INT16_LANES(), lambda *_: ir.Constant(_INT16_VECTOR, None)


@intrinsic
def add_bytes(_: Any, sums: Any, array: Any, index: Any) -> Any:
    """Add the vector that starts at flat element `index` of a C-contiguous int8 array."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        byte_vector = ir.VectorType(ir.IntType(8), LANES)
        pointer = emit_vector_pointer(context, builder, array, values[1], values[2], byte_vector)
        return builder.add(values[0], builder.sext(builder.load(pointer, align=1), _INT16_VECTOR))

    is_valid = array.dtype == types.int8 and array.layout == "C"
    return (_INT16_LANES(_INT16_LANES, array, types.intp), generate_code) if is_valid else None


@intrinsic
def convert_to_floats(_: Any, sums: Any) -> Any:
    float_vector = ir.VectorType(ir.FloatType(), LANES)
    return FLOAT32_LANES(_INT16_LANES), lambda _c, builder, _s, values: builder.sitofp(values[0], float_vector)
