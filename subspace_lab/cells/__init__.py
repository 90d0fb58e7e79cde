"""A predicted value and a surprisal for every cell, from a few other columns of its row."""
