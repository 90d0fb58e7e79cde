import numpy as np
import pandas as pd
import pytest

import subspace_lab as sl
from subspace_lab.results import monitor as monitor_module


@pytest.mark.slow
def test_update_loads_known_levels_without_inference_and_scores_as_a_batch(monkeypatch):
    frame = sl.planted(400, 4).drop(columns="outlier")
    frame["grade"] = pd.cut(frame["x0"], 3, labels=["low", "mid", "high"]).astype(str)
    result, new_rows = sl.detect(frame[:380]), frame[380:].copy()
    new_rows.loc[[385, 390, 395], "grade"] = [None, "unseen", " mid "]
    loaded_labels, load_new_rows = [], monitor_module.load_new_rows

    def record_load(fitted, rows):
        loaded_labels.extend(rows.index)
        return load_new_rows(fitted, rows)

    monkeypatch.setattr(monitor_module, "load_new_rows", record_load)
    monitor = result.create_monitor()
    scores = [monitor.update(new_rows[start : start + 1]).scores.item() for start in range(len(new_rows))]
    np.testing.assert_allclose(scores, result.score(new_rows))
    assert loaded_labels == [380, 390, 391, 395, 396]
