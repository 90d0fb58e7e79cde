"""Compiled loops: arrays in, arrays out; serial, free of the GIL, and cached on disk."""
