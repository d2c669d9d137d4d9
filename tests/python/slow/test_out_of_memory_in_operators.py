"""Each operator in ONNX's tests survives the refusal of any allocation through the core."""

import re

import make_cases
import pytest
from cases import PINNED
from harness import ROOT
from sweeping import sweep_case

FAILING = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/conformance.md").read_text(), re.MULTILINE)


def test_official_cases(tmp_path):
    for case in sorted((PINNED / "node").iterdir()):
        if case.name not in FAILING and not re.search(
            "_expanded|bernoulli|training_dropout", case.name
        ):
            assert sweep_case(case, tmp_path / case.name)["encode"] > 0


@pytest.mark.parametrize("name", make_cases.CASES)
def test_our_own_cases(tmp_path, name):
    make_cases.write_case(tmp_path, name)
    assert sweep_case(tmp_path / name, tmp_path / "copy")["encode"] > 0
