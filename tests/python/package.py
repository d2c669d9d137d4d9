"""The Python package, from the build folder. Tests that import this are skipped if it is not there.

A build has it if Python's headers are installed, unless it is sanitized or for another machine.
"""

import importlib
import os
import subprocess
import sys

import pytest
from harness import BUILD, ROOT, text_model

if not (BUILD / "python/tenon/_native.abi3.so").exists():
    pytest.skip("this build has no Python extension", allow_module_level=True)
sys.path.insert(0, str(BUILD / "python"))
tenon = importlib.import_module("tenon")

DIGITS = ROOT / "docs/examples/digits.onnx"
SNAKE = BUILD / "plugins/custom_example.so"
DOMAINS = {"com.example": 1, "ai.onnx.ml": 3}

# It counts to n.
COUNTER = """(int64 n, int64 start) => (int64 y) {
    y = Loop(n, , start) <body = g (int64 i, bool go, int64 a) => (bool on, int64 b) {
        on = Identity(go)  one = Constant<value = int64 {1}>()  b = Add(a, one) }> }"""
FOR_EVER = {"n": 1 << 60, "start": 0}


def session_of(text, constants=None, opset=21, **options):
    model = text_model(text, opset, DOMAINS, **(constants or {}))
    return tenon.InferenceSession(model.SerializeToString(), tenon.SessionOptions(**options))


def environment():
    """That of a child process that imports the same package."""
    paths = [BUILD / "python", os.environ.get("PYTHONPATH")]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, filter(None, paths)))}


def python(*args, cwd=None, env=None):
    """Run another Python, and return what it prints."""
    done = subprocess.run(
        [sys.executable, *map(str, args)],
        env={**environment(), **(env or {})},
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
