"""Sixteen float32 or float64 lanes as one value inside kernels.

These are LLVM's portable vectors: in float32 one register with AVX-512, two with AVX2, four with SSE or NEON.
`load` and `store` take a C-contiguous array and a flat index, and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import models, overload, register_model

LANES = 16
# The number of float32 accumulator vectors that fit in registers beside a loop's operands.
ACCUMULATOR_COUNT = 8 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 4
EXPONENT_BIAS, EXPONENT_UNIT = 127, 2**23  # of float32's bit pattern

intrinsic: Any = extending.intrinsic  # typed as Any, as callers omit the typing-context parameter


class LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype})")


FLOAT32_LANES = LanesType(types.float32)


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, ir.VectorType(manager[numba_type.dtype].get_value_type(), LANES))


def emit_vector_pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any, vector_type: Any) -> Any:
    """Emit the address of an array's flat element `index`, typed as a pointer to a vector."""
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), vector_type.as_pointer())


def emit_broadcast(builder: Any, value: Any, lane_count: int) -> Any:
    """Emit a vector of `lane_count` copies of a scalar."""
    undefined_vector = ir.Constant(ir.VectorType(value.type, lane_count), ir.Undefined)
    first_lane = builder.insert_element(undefined_vector, value, ir.IntType(32)(0))
    return builder.shuffle_vector(
        first_lane, undefined_vector, ir.Constant(ir.VectorType(ir.IntType(32), lane_count), None)
    )


def _emit_llvm_call(builder: Any, name: str, *arguments: Any) -> Any:
    vector_type = arguments[0].type
    signature = ir.FunctionType(vector_type, [vector_type] * len(arguments))
    suffix = vector_type.element.intrinsic_name
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}{suffix}")
    return builder.call(function, arguments)


def _is_contiguous_float_array(array: Any) -> bool:
    return isinstance(array, types.Array) and isinstance(array.dtype, types.Float) and array.layout == "C"


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Load the vector that starts at flat element `index`."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector_type = context.get_value_type(signature.return_type)
        return builder.load(emit_vector_pointer(context, builder, array, values[0], values[1], vector_type), align=4)

    return (LanesType(array.dtype)(array, types.intp), generate_code) if _is_contiguous_float_array(array) else None


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Store a vector from flat element `index` on."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], emit_vector_pointer(context, builder, array, values[0], values[1], values[2].type), 4)

    return (
        (types.void(array, types.intp, LanesType(array.dtype)), generate_code)
        if _is_contiguous_float_array(array)
        else None
    )


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """Return a float32 vector with `value` in every lane."""
    return FLOAT32_LANES(types.float32), lambda _c, builder, _s, values: emit_broadcast(builder, values[0], LANES)


@intrinsic
def splat_like(_: Any, prototype: Any, value: Any) -> Any:
    """Return a vector with `value` in every lane, with the precision of the vector `prototype`."""
    return prototype(prototype, prototype.dtype), lambda _c, builder, _s, values: emit_broadcast(
        builder, values[1], LANES
    )


@intrinsic
def sqrt(_: Any, value: Any) -> Any:
    return value(value), lambda _c, builder, _s, values: _emit_llvm_call(builder, "sqrt", *values)


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """left * right + addend, fused where the processor can."""
    return left(left, left, left), lambda _c, builder, _s, values: _emit_llvm_call(builder, "fmuladd", *values)


@intrinsic
def less_than_mask(_: Any, left: Any, right: Any) -> Any:
    """Return an integer whose bit i is set where left < right in lane i."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *values), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(left, left), generate_code


@intrinsic
def select_less_than(_: Any, left: Any, right: Any, if_true: Any, if_false: Any) -> Any:
    """Select `if_true` in the lanes where left < right, and `if_false` elsewhere, including at NaN."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values[:2]), *values[2:])

    return if_true(left, left, if_true, if_true), generate_code


@intrinsic
def select_by_bit(_: Any, words: Any, bit: Any, if_true: Any, if_false: Any) -> Any:
    """Select `if_true` in the lanes where `bit` of `words`, read as 32-bit integers, is set."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        integer_type = ir.VectorType(ir.IntType(32), LANES)
        bit_mask = emit_broadcast(builder, builder.shl(ir.IntType(32)(1), values[1]), LANES)
        masked_words = builder.and_(builder.bitcast(values[0], integer_type), bit_mask)
        return builder.select(builder.icmp_unsigned("!=", masked_words, ir.Constant(integer_type, None)), *values[2:])

    return FLOAT32_LANES(FLOAT32_LANES, types.uint32, FLOAT32_LANES, FLOAT32_LANES), generate_code


@intrinsic
def pop_lowest_bits(_: Any, words: Any) -> Any:
    """Clear the lowest set bit of each lane of `words`, read as 32-bit integers.

    Returns the remaining words, the bit patterns of 2.0**position converted to floats (NaN in a lane without a set
    bit), and whether any bit remains. A pattern is `(position + EXPONENT_BIAS) * EXPONENT_UNIT`.
    """

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        float_type, integer_type = values[0].type, ir.VectorType(ir.IntType(32), LANES)
        zero = ir.Constant(integer_type, None)
        bits = builder.bitcast(values[0], integer_type)
        remaining_bits = builder.and_(bits, builder.add(bits, ir.Constant(integer_type, [-1] * LANES)))
        lowest_bits = builder.xor(bits, remaining_bits)
        # The exponent of a power of two is the bit's position. Few processors count trailing zeros in vectors.
        float_bits = builder.bitcast(builder.sitofp(lowest_bits, float_type), integer_type)
        positions = builder.sitofp(builder.and_(float_bits, ir.Constant(integer_type, [2**31 - 1] * LANES)), float_type)
        nan_bits = builder.sext(builder.icmp_unsigned("==", bits, zero), integer_type)
        positions = builder.bitcast(builder.or_(builder.bitcast(positions, integer_type), nan_bits), float_type)
        wide_type = ir.IntType(32 * LANES)
        has_bits = builder.icmp_unsigned("!=", builder.bitcast(remaining_bits, wide_type), wide_type(0))
        results = builder.bitcast(remaining_bits, float_type), positions, has_bits
        return context.make_tuple(builder, signature.return_type, results)

    return types.Tuple((FLOAT32_LANES, FLOAT32_LANES, types.boolean))(FLOAT32_LANES), generate_code


@intrinsic
def count_lane_bits(_: Any, words: Any) -> Any:
    """Return the number of set bits in each lane of `words`, read as 32-bit integers."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        integer_type = ir.VectorType(ir.IntType(32), LANES)
        function_type = ir.FunctionType(integer_type, [integer_type])
        function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.ctpop.v{LANES}i32")
        return builder.sitofp(builder.call(function, [builder.bitcast(values[0], integer_type)]), values[0].type)

    return FLOAT32_LANES(FLOAT32_LANES), generate_code


@intrinsic
def in_range_mask(_: Any, array: Any, index: Any, start: Any, width: Any) -> Any:
    """Return a 64-bit mask of where start <= array.flat[index + i] < start + width, for an unsigned array."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector_type = ir.VectorType(values[2].type, 64)
        loaded = builder.load(emit_vector_pointer(context, builder, array, values[0], values[1], vector_type), align=2)
        # Values below the start wrap around, so one comparison tests both ends. It is shifted into the signed range,
        # because most processors compare only signed vectors.
        sign_bit = values[2].type(-(1 << (values[2].type.width - 1)))
        start, width = (emit_broadcast(builder, builder.add(value, sign_bit), 64) for value in values[2:])
        in_range_bits = builder.icmp_signed("<", builder.sub(loaded, start), width)
        return builder.bitcast(in_range_bits, ir.IntType(64))

    return types.uint64(array, types.intp, array.dtype, array.dtype), generate_code


def _define_binary_intrinsic(emit_instruction: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def operation(_: Any, left: Any, right: Any) -> Any:
        return left(left, left), lambda _c, builder, _s, values: emit_instruction(builder, *values)

    return operation


# Where either operand is NaN, both return the right operand.
minimum = _define_binary_intrinsic(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
maximum = _define_binary_intrinsic(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


def _define_operator(symbol: Any, instruction: str) -> None:
    operation = _define_binary_intrinsic(lambda builder, a, b: getattr(builder, instruction)(a, b))

    @overload(symbol)
    def _(left: Any, right: Any) -> Any:
        def apply_operator(left: Any, right: Any) -> Any:
            return operation(left, right)

        return apply_operator if isinstance(left, LanesType) and right == left else None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    """Return the number of set bits in a 64-bit word."""
    return types.int64(types.uint64), lambda _c, builder, _s, values: builder.ctpop(values[0])


@intrinsic
def find_lowest_bit(_: Any, word: Any) -> Any:
    """Return the position of the lowest set bit of a non-zero word."""
    return types.int64(types.uint64), lambda _c, builder, _s, values: builder.cttz(*values, cgutils.true_bit)
