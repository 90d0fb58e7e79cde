"""Kernels of the default method."""
