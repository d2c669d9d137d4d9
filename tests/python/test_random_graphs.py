"""Rewrites, memory reuse, threads, executors and instruction sets change no random graph's answer.

TENON_N_GRAPHS sets how many are tried.
"""

import json
import os

import numpy as np
import pytest
from harness import ISAS, assert_same, run_onnxruntime, run_tenon, tenon
from random_graphs import random_graph

N_GRAPHS = int(os.environ.get("TENON_N_GRAPHS", 60))


def assert_close(actual, expected):
    """Each output must be right to within 1e-4 of its largest magnitude, or of 1."""
    for got, want in zip(actual, expected, strict=True):
        assert_same([got], [want], rtol=0, atol=1e-4 * max(1, np.abs(want).max()))


def assert_identical(actual, expected):
    assert [y.tobytes() for y in actual] == [y.tobytes() for y in expected]


@pytest.mark.parametrize("seed", range(N_GRAPHS))
def test_a_random_graph_gives_one_answer_however_it_is_run(seed):
    model, feeds = random_graph(seed)
    expected = run_onnxruntime(model, feeds)
    assert_close(run_tenon(model, feeds, "--set", "rewrites=off"), expected)
    for isa in ISAS:
        alone = run_tenon(model, feeds, "--threads", 1, isa=isa)
        assert_close(alone, expected)
        assert_identical(run_tenon(model, feeds, "--threads", 3, isa=isa), alone)
    dataflow = ["--threads", 3, "--set", "executor=dataflow", "--set", "reuse=any"]
    assert_identical(run_tenon(model, feeds, *dataflow, isa=ISAS[-1]), alone)
    assert_close(run_tenon(model, feeds, "--set", "reuse=none"), expected)


def test_each_listed_rewrite_can_be_switched_off_by_name():
    plugins = json.loads(tenon("plugins", "--json").stdout)["plugins"]
    names = [name for plugin in plugins for name in plugin["rewrites"]]
    assert len(set(names)) == len(names) > 20
    for seed, name in enumerate(names):
        model, feeds = random_graph(seed)
        actual = run_tenon(model, feeds, "--set", f"disable={name}")
        assert_close(actual, run_onnxruntime(model, feeds))
