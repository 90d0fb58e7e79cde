"""Auto on tables too wide for a column-by-column matrix."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import subspace_lab as sl
from subspace_lab.search.auto import forward_search
from subspace_lab.search.auto.pair_scan import PairSummary, reduce_pair_block

WIDE_RUN = """
import resource
import numpy as np
import subspace_lab as sl

resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9, 2 * 10**9))
values = np.random.default_rng(0).normal(size=(50, 6000))
values[:, 5000] = 3 * values[:, 10] + 1
values[7, 4321] = 500
result = sl.detect(values, progress=False)
assert result.top(1).index[0] == 7
assert result.explain(7).attributes == (4321,)
assert result.explain(8).kind == "ordinary"
assert "5000 is a copy of" in " ".join(result.notes), result.notes
with open("/proc/self/status") as status:
    print(next(line.split()[1] for line in status if line.startswith("VmHWM")))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_auto_scores_and_explains_6000_columns_within_a_gigabyte():
    process = subprocess.run([sys.executable, "-c", WIDE_RUN], capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stderr
    peak_bytes = 1024 * int(process.stdout)
    assert peak_bytes < 10**9


@pytest.mark.slow
def test_auto_refuses_more_columns_than_its_limit():
    with pytest.raises(sl.InputError, match="Auto takes at most 50,000 attributes, not 50,001"):
        sl.detect(np.random.default_rng(0).normal(size=(5, 50_001)))


@pytest.mark.parametrize("block_count", [1, 7, 60])
def test_pair_summary_equals_the_dense_matrix(block_count):
    z_scores = np.random.default_rng(0).normal(size=(60, 60)).round(1).astype(np.float32)  # rounded, for ties
    summary = PairSummary(60, keep_adjacency=True)
    for source_columns in np.array_split(np.arange(60), block_count):
        summary.add_block(reduce_pair_block(source_columns, z_scores[source_columns], 2.25))
    expected = np.maximum(z_scores, z_scores.T)
    np.fill_diagonal(expected, -np.inf)
    np.testing.assert_array_equal(summary.best_partners, expected.argmax(axis=1))
    np.testing.assert_array_equal(summary.best_z, expected.max(axis=1))
    np.testing.assert_array_equal(summary.adjacency, expected > 2.25)


def test_forward_search_finds_the_same_cliques_without_the_adjacency_matrix(monkeypatch):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(500, 12))
    values[:, :4] += np.array([9, 9, 1.5, 1.5]) * rng.normal(size=(500, 1))
    expected = sl.detect(values)
    monkeypatch.setattr(forward_search, "_CONFIG", replace(forward_search._CONFIG, max_parity_set_count=0))
    actual = sl.detect(values)
    assert actual.subspaces["attributes"].tolist() == expected.subspaces["attributes"].tolist() == [(0, 1, 2, 3)]


@pytest.mark.slow
def test_auto_finds_sums_and_products_among_more_columns_than_rows():
    values = np.random.default_rng(0).uniform(1, 9, size=(200, 1000))
    values[:, 900] = values[:, [3, 400, 800]].sum(axis=1)
    values[:, 950] = values[:, 5] * values[:, 700]
    rules = sl.detect(values).rules[["attribute", "sources", "kind"]]
    assert rules.to_numpy().tolist() == [[900, (3, 400, 800), "sum"], [950, (5, 700), "product"]]
