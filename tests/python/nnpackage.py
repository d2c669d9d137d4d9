"""Writes packages, and runs them through the `tenon` program."""

import json
import re
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import onnx
from harness import tenon
from tflite_models import Model


def chain(n_models):
    """The MANIFEST's keys for models that each feed the next."""
    edges = [{"from": f"{i}:0:0", "to": [f"{i + 1}:0:0"]} for i in range(n_models - 1)]
    return {"pkg-inputs": ["0:0:0"], "pkg-outputs": [f"{n_models - 1}:0:0"], "model-connect": edges}


def write_package(folder, models, keys=None):
    """`models` maps paths to ONNX or TFLite models, to bytes, or to None for no file."""
    (folder / "metadata").mkdir(parents=True, exist_ok=True)
    for path, model in models.items():
        if model is None:
            continue
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(model, onnx.ModelProto):
            model = model.SerializeToString()
        (folder / path).write_bytes(model if isinstance(model, bytes) else model.serialize())
    manifest = {
        "major-version": "1",
        "minor-version": "3",
        "patch-version": "0",
        "models": list(models),
        "model-types": [Path(path).suffix[1:] for path in models],
        **(chain(len(models)) if len(models) > 1 else {}),
        **(keys or {}),
    }
    present = {key: value for key, value in manifest.items() if value is not None}
    (folder / "metadata/MANIFEST").write_text(json.dumps(present, indent=2))
    return folder


def zip_package(folder, path=None, rename=str, compression=zipfile.ZIP_DEFLATED):
    path = path or folder.with_suffix(".zip")
    with zipfile.ZipFile(path, "w", compression) as archive:
        for file in sorted(filter(Path.is_file, folder.rglob("*"))):
            archive.writestr(rename(str(file.relative_to(folder))), file.read_bytes())
    return path


def run(model, feeds, *args):
    """Return the outputs by name, in order. `feeds` is a list, or a dict by name."""
    with tempfile.TemporaryDirectory() as name:
        command = ["run", model, "--save", name, *args]
        for i, key in enumerate(feeds):
            prefix, x = (f"{key}=", feeds[key]) if isinstance(feeds, dict) else ("", key)
            np.save(f"{name}/{i}.npy", x)
            command += ["-i", f"{prefix}{name}/{i}.npy"]
        names = re.findall(r"^(\S+): \w+\[", tenon(*command).stdout, re.MULTILINE)
        return {key: np.load(f"{name}/output_{i}.npy") for i, key in enumerate(names)}


def ends(model, *args):
    """Return the names of the inputs, and those of the outputs."""
    report = json.loads(tenon("info", model, "--json", *args).stdout)
    return tuple([end["name"] for end in report[side]] for side in ("inputs", "outputs"))


def run_stages(model, feeds, stages, *args):
    """Return all that the stages yield in turn, each fed by name from `feeds` and the earlier."""
    values = dict(feeds)
    for stage in stages:
        options = [*args, "--transform", f"stage {stage}"]
        values |= run(model, {name: values[name] for name in ends(model, *options)[0]}, *options)
    return values


def refusal(model, *args):
    return tenon("info", model, *args, status=1).stderr


def quantized(x, dtype, scale, zero_point):
    """What an edge makes of floats. In float64 it is exact to add a half."""
    steps = np.float64(x / np.float32(scale))
    codes = np.trunc(steps + np.copysign(0.5, steps)) + zero_point
    return np.clip(codes, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def dequantized(codes, scale, zero_point):
    return np.float32(scale) * np.float32(np.int32(codes) - zero_point)


def passing(x, quant=None, circle=False):
    """A TFLite or Circle model whose "y" is its "x"."""
    model = Model(circle)
    inputs = [model.input(x, quant, "x"), np.int32(x.shape)]
    return model.returns(model.op("RESHAPE", inputs, model.tensor(x.dtype, x.shape, quant, "y")))


def dense_int8(rng, x_quant, y_quant):
    """A TFLite model from int8[8, 32] to int8[8, 16]."""
    model = Model()
    inputs = [
        model.input(np.zeros((8, 32), np.int8), x_quant, "x"),
        model.constant(rng.integers(-127, 128, (16, 32), np.int8), (0.01, 0)),
        model.constant(rng.integers(-999, 999, 16, np.int32), (0.01 * x_quant[0], 0)),
    ]
    y = model.tensor(np.int8, (8, 16), y_quant, "y")
    return model.returns(model.op("FULLY_CONNECTED", inputs, y))
