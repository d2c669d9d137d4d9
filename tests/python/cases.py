"""Cases in the layout of ONNX's backend tests: where they are, and how `tenon conform` fares."""

import os
import re
import runpy
import subprocess
from pathlib import Path

import onnx
from harness import EMULATOR, ROOT, TENON

PINNED = Path(onnx.__file__).parent / "backend/test/data"
DEBIAN = Path("/usr/share/libonnx-testdata/data")
FOLDERS = ("node", "simple", "pytorch-converted", "pytorch-operator")

FAILURE = re.compile(r"^FAIL (.+?): (.*)$", re.MULTILINE)

# The package's own, by its path, since not every build has the package.
write_case = runpy.run_path(ROOT / "python/tenon/cases.py")["write_case"]


def conform(*args, isa=None):
    """Return the number of cases run, and the message of each that fails by its folder's name."""
    done = subprocess.run(
        [*EMULATOR, TENON, "conform", *map(str, args)],
        capture_output=True,
        text=True,
        timeout=600,
        env={**os.environ, **({"TENON_ISA": isa} if isa else {})},
    )
    tally = re.search(r"^(\d+) passed, (\d+) failed\n\Z", done.stdout, re.MULTILINE)
    assert tally, f"exit {done.returncode}\n{done.stdout}{done.stderr}"
    n_passed, n_failed = map(int, tally.groups())
    failures = {Path(folder).name: message for folder, message in FAILURE.findall(done.stdout)}
    assert len(failures) == n_failed
    assert done.returncode == min(n_failed, 1), done.stderr
    return n_passed + n_failed, failures
