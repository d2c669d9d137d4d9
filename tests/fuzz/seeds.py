"""Makes a folder of seeds for each fuzz target, from the runs that the tests have kept.

Usage: seeds.py TENON_PROGRAM SEEDS_FOLDER
"""

import hashlib
import io
import json
import random
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx as onnx_package
from onnx import helper, numpy_helper
from PIL import Image

PROGRAM, SEEDS = sys.argv[1], Path(sys.argv[2])
rng = random.Random(0)


def add_official_cases():
    """The tests run these through `tenon conform`, which keeps no seeds."""
    for model in Path(onnx_package.__file__).parent.glob("backend/test/data/*/*/model.onnx"):
        files = [model, *model.parent.glob("test_data_set_0/input_*.pb")]
        if "expanded" in model.parent.name or any(path.stat().st_size > 20_000 for path in files):
            continue
        folder = SEEDS / "runs" / f"{hashlib.sha1(model.read_bytes()).hexdigest()[:12]}.onnx"
        folder.mkdir(exist_ok=True)
        for path in files:
            shutil.copyfile(path, folder / path.name)


add_official_cases()
RUNS = sorted((SEEDS / "runs").iterdir())


def models(*suffixes):
    return [run / f"model{run.suffix}" for run in RUNS if run.suffix in suffixes]


def onnx():
    (SEEDS / "external").mkdir(exist_ok=True)
    (SEEDS / "external/weights").write_bytes(rng.randbytes(20_000))
    for number, path in enumerate(models(".onnx")):
        yield path.read_bytes()
        if number % 20 == 0:
            model = onnx_package.load(path, load_external_data=False)
            for tensor in model.graph.initializer[:1]:
                entries = {"location": "weights", "offset": 64, "length": len(tensor.raw_data)}
                for key, value in entries.items():
                    tensor.external_data.add(key=key, value=str(value))
                tensor.ClearField("raw_data")
                tensor.data_location = tensor.EXTERNAL
                yield model.SerializeToString()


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


def key_of(run):
    return bytes.fromhex(run.name[:6])


def operators():
    for run in RUNS:
        yield key_of(run) + rng.randbytes(14)


OPTIONS = [
    "shape=X=1x?x?x?\n\nreuse=equal",
    "max_shape=X=4x3x16x16",
    "type=X=float16\n\nrewrites=off\n\ncheck=nan",
    "output=X\n\ninput=Y\n\nmax_threads=2",
    "state=X=Y\n\nexecutor=dataflow",
    "transform=image pixels=bgr fit=letterbox fill=114 scale=1/255 mean=1,2,3 placement=p",
    "transform=image pixels=nv12 planes=separate size=8x6 fit=crop crop_ratio=224/256",
    "transform=image pixels=i420 channels=gray antialias=off\n\nshape=X=1x9x4",
    "transform=layout host=nchw input=X output=Y",
    "transform=float_ends input=X",
    "transform=stage nodes=op:Conv except=^a.*",
    "transform=join from=Y to=X output=Y",
    "transform=precision to=mixed-fp16 fp32=op:Add",
    "transform=precision to=fp16 bf16=Y",
    "transform=quantize activations=int8 symmetric=on per_channel=off ranges=R",
    "transform=quantize activations=uint16 reduce_range=on power_of_two=all ranges=R",
    "transform=quantize int16=op:Conv method=minmax ranges=R",
]


def image_models():
    """Those with a Conv and one float input that has four axes, as graphs by their runs."""
    for path in filter(has_one_input, models(".onnx")):
        graph = onnx_package.load(path, load_external_data=False).graph
        tensor = graph.input[0].type.tensor_type
        is_image = tensor.elem_type == onnx_package.TensorProto.FLOAT and len(tensor.shape.dim) == 4
        if is_image and any(node.op_type == "Conv" for node in graph.node):
            yield path.parent, graph


def calibrated_ranges(run):
    samples, cache = SEEDS / "samples", SEEDS / "ranges"
    samples.mkdir(exist_ok=True)
    cache.unlink(missing_ok=True)
    shutil.copy(run / "input_0.pb", samples)
    command = [PROGRAM, "quantize", run / "model.onnx", "--calibration", samples, "--cache", cache]
    subprocess.run(command, capture_output=True)
    return cache.read_text() if cache.exists() else ""


def tries(text, candidates):
    """For some of the models: whether it takes the options, and the seed that gives them."""
    for run, graph in rng.sample(candidates, min(len(candidates), 20)):
        ranges = shlex.quote(calibrated_ranges(run)) if "=R" in text else ""
        names = {"X": graph.input[0].name, "Y": graph.output[0].name, "R": ranges}
        filled = text.translate(str.maketrans(names))
        settings = [f"--set={option}" for option in filled.split("\n\n")]
        done = subprocess.run([PROGRAM, "info", run / "model.onnx", *settings], capture_output=True)
        yield done.returncode == 0, key_of(run) + filled.encode()


def options():
    candidates = list(image_models())
    for text in OPTIONS:
        seeds = sorted(tries(text, candidates), reverse=True)
        yield from (seed for i, (is_taken, seed) in enumerate(seeds[:8]) if is_taken or i == 0)


def images():
    pixels = Image.fromarray(np.arange(216, dtype=np.uint8).reshape(8, 9, 3))
    exif = Image.Exif()
    exif[0x0112] = 6
    for kind in ["PNG", "BMP", "PPM", "JPEG", "TIFF", "WEBP", "JPEG2000"]:
        for mode in ["RGB", "L"] + ["1"] * (kind in ("PNG", "BMP", "PPM", "TIFF")):
            file = io.BytesIO()
            pixels.convert(mode).save(file, kind, exif=exif)
            yield file.getvalue()
    yield from (b"P1 2 1 0 1", b"P2 # grey\n2 1 300 7 299", b"P3 1 1 9 1 2 3")


def values():
    x = np.ones((2, 3), np.float32)
    numbers = {np.int64(1): x[0, 0], np.int64(2): x[0, 1]}
    # In the order of the types in values.c.
    protos = [
        helper.make_tensor("x", onnx_package.TensorProto.FLOAT, x.shape, x),
        numpy_helper.from_list([x, x]),
        numpy_helper.from_optional(x),
        numpy_helper.from_dict(numbers),
        numpy_helper.from_optional([x]),
        numpy_helper.from_list([numbers]),
    ]
    for number, proto in enumerate(protos):
        yield bytes([number]) + proto.SerializeToString()
    for image in images():
        yield bytes([len(protos)]) + image
    for path in rng.sample(sorted(SEEDS.glob("runs/*/input_0.pb")), 60):
        yield b"\0" + path.read_bytes()


for make in (onnx, tflite, openvino, engine, npy, nnpackage, operators, options, values):
    target = SEEDS / make.__name__
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir()
    for number, seed in enumerate(make()):
        (target / f"{number:05}").write_bytes(seed)
