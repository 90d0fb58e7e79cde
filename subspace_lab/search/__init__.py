"""Subspace search methods: each selects subspaces and defines how their outlier scores are combined."""
