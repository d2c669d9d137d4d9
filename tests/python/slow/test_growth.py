"""Large graphs and long Loops give the right result within the caps, as nothing quadratic would."""

import numpy as np
import pytest
from capped import capped, result, saved

from tools.bench import growth_models

ROW = np.arange(8, dtype=np.float32).reshape(1, 8)


@pytest.mark.parametrize("executor", ["linear", "dataflow"])
def test_branches_that_leave_holes_in_the_arena(tmp_path, executor):
    """With this many, gaps are given up and steps stand for others."""
    n = 2000
    branches = ROW.astype(np.float64) + np.arange(1, n + 1)[:, None]
    total = branches[::2].sum(0)
    expected = (total + branches[1::2]).sum(0) + total * np.arange(1, n + 1, 2).sum()
    np.save(tmp_path / "x.npy", ROW)
    options = "--set", f"executor={executor}", "--set", "reuse=any", "--save", tmp_path
    path = saved(tmp_path, growth_models.holes(2 * n))
    capped("run", path, "-i", tmp_path / "x.npy", *options, n_threads=4)
    np.testing.assert_allclose(np.load(tmp_path / "output_0.npy"), [expected] * 4, rtol=1e-4)


def test_a_wide_graph_of_100_000_nodes(tmp_path):
    expected = ROW + np.arange(1, 100_001)[:, None]
    assert result(tmp_path, growth_models.wide(100_000), ROW) == expected.tolist()


def test_a_sequence_that_grows_for_a_million_turns(tmp_path):
    assert result(tmp_path, growth_models.sequence(1_000_000), ROW) == ROW.tolist() * 1_000_000
