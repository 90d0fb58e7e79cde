"""The numba decorators, and the SIMD, numeric and random primitives that kernels use."""
