"""Atomic writing, and the encoding of NetCDF and Zarr output."""
