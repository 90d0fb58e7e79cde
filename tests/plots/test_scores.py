"""The histogram of the scores."""

import numpy as np

from subspace_lab.plots.scores import ScoreHistogram


def test_distribution_counts_every_score_and_clips_an_extreme_one():
    scores = np.r_[np.random.default_rng(0).random(999), 1e9, np.nan]
    distribution = ScoreHistogram(scores, threshold=0.9)
    assert distribution.bin_counts.sum() == 1000
    assert (distribution.bin_counts > 0).sum() > 10
    source_data = distribution.get_source_data(0.5)
    assert source_data["ordinary"]["right"].max() == source_data["flagged"]["left"].min() == 0.5
