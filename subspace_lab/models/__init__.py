"""Outlier models: a score for each row in one subspace."""
