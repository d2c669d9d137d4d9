"""ONNX's own backend suite, through `tenon.backend`."""

import re
import unittest

import onnx.backend.test
from harness import ROOT
from package import tenon  # noqa: F401

# isort: split
from tenon import backend


def test_only_the_cases_that_the_manual_lists_fail(tmp_path, monkeypatch):
    monkeypatch.setenv("ONNX_HOME", str(tmp_path))
    result = unittest.TestResult()
    onnx.backend.test.BackendTest(backend).test_suite.run(result)
    failures = {
        test.id().rpartition(".")[2].removesuffix("_cpu"): trace
        for test, trace in result.failures + result.errors
    }
    manual = (ROOT / "docs/conformance.md").read_text()
    listed = set(re.findall(r"^\| `(test_\w+)` \| (?:both|pinned) \|", manual, re.M))
    assert failures.keys() == listed, [failures[name] for name in failures.keys() - listed]

    n_run = result.testsRun - len(result.skipped)
    claim = f"passes {n_run - len(failures):,} of the {n_run:,} "
    assert claim in " ".join((ROOT / "docs/python.md").read_text().split())
