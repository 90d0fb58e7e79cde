"""Kernels of the cell model and of the tail calibration."""
