"""Empty tensors flow through every operator.

Each oracle is often wrong about them, so an answer counts where the two agree.
"""

import faulthandler
import multiprocessing
import os
from collections import Counter

import pytest
from cases import PINNED, conform, write_case
from harness import assert_same, run_onnxruntime, run_reference
from mutants import Case, with_size_changed

N_CASES_AN_OPERATOR = 3

# Nonsense to which both oracles give an answer.
REFUSALS = ("the weights' window cannot be", "needs the rank, batch and channels")


def emptied_cases():
    n_seen = Counter()
    for folder in sorted((PINNED / "node").iterdir()):
        case = Case.read(folder)
        (node, *others) = case.model.graph.node
        if others or case.tensors.keys() != case.feeds.keys():
            continue
        n_seen[node.op_type] += 1
        if n_seen[node.op_type] <= N_CASES_AN_OPERATOR:
            for size in sorted({dim for x in case.tensors.values() for dim in x.shape}):
                yield f"{case.name}-{size}", with_size_changed(case, size, 0)


def write_agreed_cases(folder, cases, n_begun):
    faulthandler.disable()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    for name, case in cases[n_begun.value :]:
        n_begun.value += 1
        model, feeds = case.declared()
        try:
            expected = run_reference(model, feeds)
            assert_same(run_onnxruntime(model, feeds), expected)
        except Exception:
            continue
        write_case(folder / name, model, [(feeds, expected)])


@pytest.mark.filterwarnings("ignore")
def test_an_official_case_with_a_dim_of_zero_agrees_with_both_oracles(tmp_path):
    # ONNX Runtime aborts on some, so a child process asks it, and another takes over from there.
    context = multiprocessing.get_context("fork")
    cases, n_begun = list(emptied_cases()), context.RawValue("i", 0)
    while n_begun.value < len(cases):
        child = context.Process(target=write_agreed_cases, args=(tmp_path, cases, n_begun))
        child.start()
        child.join()
    for rewrites in ("on", "off"):
        n_cases, failures = conform(tmp_path, "--set", f"rewrites={rewrites}")
        assert n_cases > len(cases) / 2
        assert [f for f in failures.items() if not any(text in f[1] for text in REFUSALS)] == []
