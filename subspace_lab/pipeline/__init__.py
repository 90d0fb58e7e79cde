"""The path of a run: survey the table, search a sample, fit a reference, score every row."""
