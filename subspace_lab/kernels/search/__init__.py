"""Kernels of the published subspace searches."""
