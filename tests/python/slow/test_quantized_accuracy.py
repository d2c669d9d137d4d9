"""Trained models, quantised by Tenon, are no further from their float outputs than by ONNX Runtime.

Run with -s for the figures of docs/quantization.md.
"""

import functools
import re

import numpy as np
import onnx
import onnxruntime
import pytest
from harness import tenon
from huggingface_hub import hf_hub_download
from onnxruntime import quantization
from PIL import Image
from sklearn import datasets
from tokenizers import Tokenizer

from tools.zoo.cache import model_path

N_CALIBRATION, N_HELD_OUT, N_TOKENS = 16, 16, 24
THEIR_METHODS = {
    "minmax": (quantization.CalibrationMethod.MinMax, {}),
    "minmax-ema": (quantization.CalibrationMethod.MinMax, {"CalibMovingAverage": True}),
    "percentile": (quantization.CalibrationMethod.Percentile, {}),
    "entropy": (quantization.CalibrationMethod.Entropy, {}),
}


def photo_crops():
    photos, random = datasets.load_sample_images().images, np.random.default_rng(0)
    for i in range(N_CALIBRATION + N_HELD_OUT):
        photo, side = photos[i % 2], random.integers(160, 420)
        top, left = (random.integers(size - side) for size in photo.shape[:2])
        crop = Image.fromarray(photo[top : top + side, left : left + side]).resize((224, 224))
        pixels = (np.asarray(crop) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        yield {"image": np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)}


def sentences():
    """From the texts of scikit-learn's data sets. ONNX Runtime's histograms need one length."""
    loaders = "digits", "wine", "iris", "breast_cancer", "diabetes", "linnerud"
    text = " ".join(getattr(datasets, f"load_{name}")().DESCR for name in loaders)
    found = re.findall(r"[A-Z][a-z]+ [a-z][\w ,()'-]{30,}\.", " ".join(text.split()))
    tokenizer = Tokenizer.from_file(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"))
    tokenizer.enable_padding(length=N_TOKENS)
    tokenizer.enable_truncation(N_TOKENS)
    for tokens in tokenizer.encode_batch(np.random.default_rng(0).permutation(found).tolist()):
        yield {
            "input_ids": np.int64([tokens.ids]),
            "attention_mask": np.int64([tokens.attention_mask]),
            "token_type_ids": np.int64([tokens.type_ids]),
        }


@functools.cache
def samples_of(name):
    samples = list({"resnet18": photo_crops, "minilm": sentences}[name]())
    held_out = samples[N_CALIBRATION:][:N_HELD_OUT]
    assert len(held_out) >= 8
    return samples[:N_CALIBRATION], held_out


def meaningful(output, sample):
    """Nobody reads the states of padding."""
    return output[sample["attention_mask"] > 0] if "attention_mask" in sample else output


def outputs_of(path, name, optimises=False):
    """Unoptimised, ONNX Runtime computes just what a file says; its AVX2 integer sums saturate."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    if not optimises:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    return np.concatenate([meaningful(session.run(None, x)[0], x) for x in samples_of(name)[1]])


@functools.cache
def float_outputs(name):
    return outputs_of(model_path(name), name)


def error_of(path, name, **options):
    exact = float_outputs(name)
    return np.linalg.norm(outputs_of(path, name, **options) - exact) / np.linalg.norm(exact)


def quantize_by_tenon(name, folder, *args):
    for i, sample in enumerate(samples_of(name)[0]):
        (folder / f"samples/{i}").mkdir(parents=True)
        for input_name, value in sample.items():
            np.save(folder / f"samples/{i}/{input_name}.npy", value)
    path = folder / "ours.onnx"
    samples = "--calibration", folder / "samples", "--report-samples", 0
    tenon("quantize", model_path(name), *samples, "-o", path, *args)
    return path


def quantize_by_onnxruntime(name, folder, method):
    """At its best: with a scale for each channel and, in MiniLM, only the products with weights."""
    model, samples = onnx.load(model_path(name)), iter(samples_of(name)[0])
    products = None
    if name == "minilm":
        model = onnx.version_converter.convert_version(model, 13)
        weights = {tensor.name for tensor in model.graph.initializer}
        products = [
            n.name for n in model.graph.node if n.op_type == "MatMul" and n.input[1] in weights
        ]

    class Reader(quantization.CalibrationDataReader):
        def get_next(self):
            return next(samples, None)

    kind, extras = THEIR_METHODS[method]
    quantization.quantize_static(
        model,
        folder / "theirs.onnx",
        Reader(),
        op_types_to_quantize=products and ["MatMul"],
        nodes_to_quantize=products,
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        calibrate_method=kind,
        extra_options=extras,
    )
    return folder / "theirs.onnx"


@pytest.mark.parametrize("method", THEIR_METHODS)
@pytest.mark.parametrize("name", ["resnet18", "minilm"])
def test_a_trained_model_loses_no_more_than_by_onnx_runtimes_quantiser(name, method, tmp_path):
    ours = error_of(quantize_by_tenon(name, tmp_path, "--method", method), name)
    theirs = error_of(quantize_by_onnxruntime(name, tmp_path, method), name)
    print(f"\n{name} {method}: Tenon {ours:.2%}, ONNX Runtime {theirs:.2%}")
    assert ours <= theirs


@pytest.mark.parametrize("name", ["resnet18", "minilm"])
def test_onnx_runtimes_integer_kernels_compute_what_the_file_says(name, tmp_path):
    path = quantize_by_tenon(name, tmp_path, "--reduce-range")
    onnx.checker.check_model(path, full_check=True)
    assert error_of(path, name, optimises=True) == pytest.approx(error_of(path, name), rel=0.2)


@pytest.mark.parametrize("name", ["resnet18", "minilm"])
def test_mixed_fp16_halves_a_trained_model_and_stays_within_a_percent(name, tmp_path):
    tenon("save", model_path(name), "--precision", "mixed-fp16", "-o", tmp_path / "half.onnx")
    assert (tmp_path / "half.onnx").stat().st_size < 0.51 * model_path(name).stat().st_size
    assert 0 < error_of(tmp_path / "half.onnx", name) < 0.01
