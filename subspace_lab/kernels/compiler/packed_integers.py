"""Two 16-bit integers packed in each float32 lane. Processors multiply and add them twice as fast as floats."""

from typing import Any

from llvmlite import ir

from .simd import FLOAT32_LANES, LANES, intrinsic

# Within these limits on a coordinate's magnitude and on a point's Euclidean norm, nothing overflows.
MAX_COORDINATE, MAX_NORM = 16_000, 32_000

_INT32_VECTOR = ir.VectorType(ir.IntType(32), LANES)
_INT16_VECTOR = ir.VectorType(ir.IntType(16), 2 * LANES)


@intrinsic
def pack_int16_pairs(_: Any, first: Any, second: Any) -> Any:
    """Round two vectors to 16-bit integers, with an error of at most 0.51, and pair them lane by lane."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # Truncation rounds down only where values are positive. The offset cancels in every difference.
        offset = ir.Constant(values[0].type, [MAX_COORDINATE + 1.5] * LANES)
        low_halves, high_halves = (builder.fptosi(builder.fadd(value, offset), _INT32_VECTOR) for value in values)
        packed_words = builder.or_(low_halves, builder.shl(high_halves, ir.Constant(_INT32_VECTOR, [16] * LANES)))
        return builder.bitcast(packed_words, values[0].type)

    return FLOAT32_LANES(FLOAT32_LANES, FLOAT32_LANES), generate_code


@intrinsic
def add_inner_products(_: Any, total: Any, left: Any, right: Any) -> Any:
    """Add the inner products of packed pairs to `total`, whose lanes hold integers modulo 2**32."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wide_type = ir.VectorType(ir.IntType(32), 2 * LANES)
        products = builder.mul(
            *(builder.sext(builder.bitcast(value, _INT16_VECTOR), wide_type) for value in values[1:])
        )
        even_products, odd_products = (
            builder.shuffle_vector(products, products, ir.Constant(_INT32_VECTOR, list(range(first, 2 * LANES, 2))))
            for first in (0, 1)
        )
        packed_words = builder.add(builder.bitcast(values[0], _INT32_VECTOR), builder.add(even_products, odd_products))
        return builder.bitcast(packed_words, values[0].type)

    return FLOAT32_LANES(FLOAT32_LANES, FLOAT32_LANES, FLOAT32_LANES), generate_code


@intrinsic
def convert_to_squared_distances(_: Any, inner_products: Any, left_norms: Any, right_norms: Any) -> Any:
    """Return |x|^2 + |y|^2 - 2 <x, y> as float32. The integer terms may wrap around, as the result is below 2**32."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        products, left_squares, right_squares = (builder.bitcast(value, _INT32_VECTOR) for value in values)
        squared_distances = builder.sub(builder.add(left_squares, right_squares), builder.add(products, products))
        return builder.uitofp(squared_distances, values[0].type)

    return FLOAT32_LANES(FLOAT32_LANES, FLOAT32_LANES, FLOAT32_LANES), generate_code
