"""Kernels that follow a time series row by row."""
