"""Each builtin that the loader lowers, against LiteRT. slow/test_tflite_sweep.py draws more."""

import re

import pytest
from harness import ROOT
from tflite_cases import CASES, check_case


@pytest.mark.parametrize("label", CASES)
def test_builtin_agrees_with_litert(rng, label):
    check_case(label, rng, is_open=rng.random() < 0.4)


def test_each_lowering_has_a_test():
    sources = "".join(path.read_text() for path in ROOT.glob("loaders/tflite/operators/*.c"))
    paths = [*ROOT.glob("tests/python/*tflite*.py"), *ROOT.glob("tests/python/tflite_cases/*.py")]
    tests = "".join(path.read_text() for path in paths)
    names = re.findall(r'^    \{"(\w+)", \d', sources, re.MULTILINE)
    assert len(names) > 150
    assert set(names) <= set(re.findall(r"\w+", tests))
