"""Subspace clusters: groups of rows that lie close together in a few attributes."""
