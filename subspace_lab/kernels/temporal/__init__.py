"""Kernels on series of float32 by (column, step), with NaN for a missing value."""
