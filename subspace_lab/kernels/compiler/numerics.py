"""Arithmetic primitives for kernels that numba does not provide."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from .jit import inline_helper, leaf_helper
from .simd import LANES, intrinsic


@intrinsic
def add_reassociated(_: Any, total: Any, term: Any) -> Any:
    """Return total + term and allow reassociation, so that LLVM can vectorise a reduction loop."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fadd(*values, flags=("reassoc", "nsz", "contract"))

    return types.float64(types.float64, types.float64), generate_code


@intrinsic
def bitcast_to_int(_: Any, value: Any) -> Any:
    """Reinterpret the bits of a float64 as an int64."""
    return types.int64(types.float64), lambda _c, builder, _s, values: builder.bitcast(*values, ir.IntType(64))


@intrinsic
def as_unsigned(_: Any, index: Any) -> Any:
    """Cast a non-negative index to uint64, which removes numba's check for negative indices."""
    return types.uint64(types.int64), lambda _c, _b, _s, values: values[0]


@intrinsic
def as_int64(_: Any, number: Any) -> Any:
    """Cast an integer literal to int64. numba would otherwise compile callees again for the literal's type."""
    return types.int64(types.int64), lambda _c, _b, _s, values: values[0]


@leaf_helper
def hash_to_index(iteration: int, count: int) -> int:
    """Hash `iteration` to an index below `count`, for pivots that sorted input cannot make degenerate."""
    return ((iteration * 2654435761) & 0xFFFFFFFF) * count >> 32


@inline_helper
def allocate_vectors(vector_count: int, dtype: Any) -> np.ndarray:
    """Allocate `vector_count` SIMD vectors, aligned to the vector size so that no load is split needlessly."""
    buffer = np.empty((vector_count + 1) * LANES, dtype)
    misalignment = -(np.int64(buffer.ctypes.data) // buffer.itemsize) & (LANES - 1)
    return buffer[misalignment:]


@leaf_helper
def select_kth_smallest(values: np.ndarray, counts: np.ndarray, value_count: int, k: float) -> float:
    """Return the k-th smallest of `values[:value_count]`, weighted by `counts`. Quickselect overwrites both arrays."""
    iteration = 0
    while True:
        iteration += 1
        pivot = values[hash_to_index(iteration, value_count)]
        count_below = count_up_to = 0.0
        for i in range(value_count):
            count_below = add_reassociated(count_below, counts[i] * (values[i] < pivot))
            count_up_to = add_reassociated(count_up_to, counts[i] * (values[i] <= pivot))
        if count_below < k <= count_up_to:
            return pivot
        direction = 1.0 if k <= count_below else -1.0
        k -= count_up_to * (direction < 0)
        kept_count = 0
        for i in range(value_count):
            value = values[i]
            values[as_unsigned(kept_count)] = value
            counts[as_unsigned(kept_count)] = counts[i]
            kept_count += direction * value < direction * pivot
        value_count = kept_count
