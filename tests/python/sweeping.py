"""Runs the program in tests/sweep, which refuses each allocation in turn."""

import shutil
import subprocess
from collections import Counter

import onnx
from harness import BUILD, EMULATOR
from onnx import numpy_helper

CARELESS = f"plugin={BUILD}/tests/sweep/careless.so"
USE = "compile decode open bind run encode"


def write_feeds(folder, feeds):
    for i, x in enumerate(feeds):
        encode = {list: numpy_helper.from_list, dict: numpy_helper.from_dict}
        proto = encode.get(type(x), numpy_helper.from_array)(x)
        (folder / f"input_{i}.pb").write_bytes(proto.SerializeToString())


def save(folder, model, feeds, **options):
    write_feeds(folder, feeds)
    onnx.save(model, folder / "model.onnx", **options)
    return folder / "model.onnx"


def sweep(model, words):
    """Return how often each step ran out of memory. The inputs lie beside `model`."""
    done = subprocess.run(
        [*EMULATOR, BUILD / "tests/sweep/sweep", model, "threads=1", *words.split()],
        capture_output=True,
        text=True,
        timeout=600,
        cwd=model.parent,
    )
    assert done.returncode == 0, f"{model}: exit {done.returncode}: {done.stderr}"
    return Counter(line.partition(":")[0] for line in done.stdout.splitlines())


def sweep_case(case, folder):
    """Sweep a case in the layout of ONNX's backend tests, with small allocations refused too."""
    shutil.copytree(case, folder)
    for path in (case / "test_data_set_0").glob("input_*.pb"):
        shutil.copy(path, folder)
    return sweep(folder / "model.onnx", f"--small load {USE}")
