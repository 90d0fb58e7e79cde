"""Run every method and model once, so that the image contains their compiled kernels."""

import numpy as np

import subspace_lab as sl

data = sl.planted(200, 6)
data_with_missing_values = data.assign(x0=data["x0"].mask(data.index % 9 == 0))
gaussian_values = np.random.default_rng(0).normal(size=(200, 6)).cumsum(axis=1)

for method in sl.methods():
    sl.detect(data, method).explain(0)
for model in sl.outlier_models():
    sl.detect(data, "refout", model=model).trace(0)
sl.detect(data_with_missing_values, reference_rows=100).explain(1)
sl.detect(gaussian_values)
sl.slice_view(data[["x0", "x1"]], "x0", 0.5)
sl.cluster(data)
