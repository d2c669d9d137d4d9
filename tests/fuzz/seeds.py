"""Makes a folder of seeds for each fuzz target, from the runs that the tests have kept.

Usage: seeds.py TENON_PROGRAM SEEDS_FOLDER
"""

import io
import json
import random
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np

PROGRAM, SEEDS = sys.argv[1], Path(sys.argv[2])
RUNS = sorted((SEEDS / "runs").iterdir())
rng = random.Random(0)


def models(*suffixes):
    return [run / f"model{run.suffix}" for run in RUNS if run.suffix in suffixes]


def onnx():
    return map(Path.read_bytes, models(".onnx"))


def tflite():
    return map(Path.read_bytes, models(".tflite", ".circle"))


def openvino():
    for xml in models(".xml"):
        weights = xml.with_suffix(".bin")
        yield xml.read_bytes() + b"\0" + (weights.read_bytes() if weights.exists() else b"")


def engine():
    path = SEEDS / "latest.tenon"
    for model in rng.sample(models(".onnx", ".tflite", ".xml"), 400):
        subprocess.run([PROGRAM, "compile", model, "-o", path], capture_output=True)
        if path.exists() and path.stat().st_size < 30_000:
            yield path.read_bytes()
        path.unlink(missing_ok=True)


def npy():
    for dtype in ["<f4", ">f8", "<f2", "u1", ">i2", "<i8", "?", "<c8", "<U3", ">U2", "S4"]:
        for shape in [(), (0,), (5,), (2, 3), (2, 1, 3)]:
            x = np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype)
            for version, array in [((1, 0), x), ((2, 0), x.T), ((3, 0), x)]:
                file = io.BytesIO()
                np.lib.format.write_array(file, array, version)
                yield file.getvalue()


def chain_manifest(names):
    return {
        "major-version": "1",
        "minor-version": "3",
        "patch-version": "0",
        "models": names,
        "model-types": [Path(name).suffix[1:] for name in names],
        "pkg-inputs": ["0:0:0"],
        "pkg-outputs": [f"{len(names) - 1}:0:0"],
        "model-connect": [
            {"from": f"{i}:0:0", "to": [f"{i + 1}:0:0"]} for i in range(len(names) - 1)
        ],
    }


def has_one_input(model):
    return [path.name for path in model.parent.glob("input_*")] == ["input_0.pb"]


def nnpackage():
    folder = SEEDS / "package_models"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for suffix in (".onnx", ".tflite"):
        for i, model in enumerate(rng.sample(list(filter(has_one_input, models(suffix))), 5)):
            shutil.copy(model, folder / f"{i}{suffix}")
    for _ in range(100):
        choices = sorted(path.name for path in folder.iterdir())
        names = rng.choices(choices, k=rng.choice([1, 1, 2, 3]))
        manifest = json.dumps(chain_manifest(names))
        file, top = io.BytesIO(), rng.choice(["", "top/"])
        with zipfile.ZipFile(file, "w", rng.choice([0, zipfile.ZIP_DEFLATED])) as archive:
            archive.writestr(f"{top}metadata/MANIFEST", manifest)
            for name in sorted(set(names)):
                archive.write(folder / name, top + name)
        yield from (manifest.encode(), file.getvalue())


def operators():
    for i in range(len(RUNS)):
        yield i.to_bytes(2, "little") + rng.randbytes(rng.choice([4, 6, 12]))


for make in (onnx, tflite, openvino, engine, npy, nnpackage, operators):
    target = SEEDS / make.__name__
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir()
    for number, seed in enumerate(make()):
        (target / f"{number:05}").write_bytes(seed)
