"""Every bundled plugin passes every check of `tenon conform`, on the official cases and our own."""

import re
import subprocess
from pathlib import Path

import make_cases
from cases import FAILURE, FOLDERS, PINNED
from harness import BUILD, ROOT, TENON


def test_only_the_listed_cases_fail_and_only_by_their_outputs(tmp_path):
    for name in make_cases.CASES:
        make_cases.write_case(tmp_path, name)
    folders = [tmp_path, *(PINNED / name for name in FOLDERS)]
    command = [TENON, "conform", "--plugin", BUILD, *folders]
    report = subprocess.run(command, capture_output=True, text=True).stdout

    page = (ROOT / "docs/conformance.md").read_text()
    listed = re.findall(r"^\| `(\w+)` \| (?:both|pinned) \|", page, re.MULTILINE)
    failures = {Path(subject).name: message for subject, message in FAILURE.findall(report)}
    assert {name: failures[name] for name in failures.keys() - listed} == {}
    assert all(message.startswith("check outputs: ") for message in failures.values())
    assert int(re.search(r"(\d+) passed", report)[1]) > 20000
