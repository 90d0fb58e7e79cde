"""Exact neighbour search, and the kernels of the outlier models that use it.

A *point* is a distinct row: equal rows are merged into one point with a count. A *block* is `LANES` consecutive points
in the kd-tree's order, and a leaf of the tree. The searches process sixteen queries at a time, one per SIMD lane.
"""
