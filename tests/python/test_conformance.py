"""ONNX's backend tests fare exactly as docs/conformance.md says, and our own cases all pass."""

import os
import re
from pathlib import Path

import make_cases
import pytest
from cases import DEBIAN, FOLDERS, PINNED, conform
from harness import ISAS, ROOT, check
from mutants import Case

PAGE = (ROOT / "docs/conformance.md").read_text()
SUITES = {"pinned": PINNED, "debian": DEBIAN}
SHARED = Path(os.environ.get("TENON_SHARED", ROOT.parent / "shared"))


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("suite", SUITES)
def test_official_cases_fail_only_where_the_docs_give_a_reason(suite, isa):
    if not SUITES[suite].is_dir():
        pytest.skip("libonnx-testdata is not installed")
    listed = re.findall(rf"^\| `(\w+)` \| (?:both|{suite}) \| \w.* \|$", PAGE, re.MULTILINE)
    (counts,) = re.findall(rf"^\| {suite} \|.*\| (\d+) \| (\d+) \|$", PAGE, re.MULTILINE)
    n_cases, failures = conform(*(SUITES[suite] / folder for folder in FOLDERS), isa=isa)
    # Ten draws without a seed now and then happen to be the ten that the case expects.
    failures = {name: "" for name in listed if re.match("test_bernoulli(?!_seed)", name)} | failures
    assert {name: failures[name] for name in failures.keys() - listed} == {}
    assert sorted(failures) == sorted(listed)
    assert (n_cases, n_cases - len(failures)) == tuple(map(int, counts))


def test_the_docs_open_with_the_counts_of_their_table():
    n_passed, n_cases = re.search(r"passes ([\d,]+) of the ([\d,]+) cases", PAGE).groups()
    assert f"| {n_cases} | {n_passed} |".replace(",", "") in PAGE


def test_the_official_unpooling_case_agrees_with_onnxruntime():
    check(*Case.read(PINNED / "node/test_maxunpool_export_with_output_shape").declared())


@pytest.fixture(scope="module")
def made_cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    for name in make_cases.CASES:
        make_cases.write_case(folder, name)
    return folder


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("rewrites", ["on", "off"])
def test_faults_that_users_of_other_runtimes_met_are_absent(made_cases, rewrites, isa):
    assert conform(made_cases, "--set", f"rewrites={rewrites}", isa=isa) == (47, {})


@pytest.mark.skipif(not SHARED.is_dir(), reason="TENON_SHARED names no folder")
@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("name", ["cases", "models/mnist", "models/ultraface", "models/silero_vad"])
def test_cases_from_outside_the_repository_pass(name, isa):
    n_models = len(list((SHARED / name).rglob("model.onnx")))
    assert conform(SHARED / name, isa=isa) == (n_models, {})
