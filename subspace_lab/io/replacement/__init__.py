"""Replaces chosen cells in each kind of input, and leaves all others as they are."""
