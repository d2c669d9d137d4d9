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
    conformance, manual = ((ROOT / f"docs/{x}.md").read_text() for x in ("conformance", "python"))
    listed = re.findall(r"^\| `(test_\w+)` \| (?!debian)", conformance + manual, re.M)
    assert sorted(failures) == sorted(listed), [failures[x] for x in failures.keys() - listed]

    n_run = result.testsRun - len(result.skipped)
    assert f"passes {n_run - len(failures):,} of the {n_run:,} " in manual
