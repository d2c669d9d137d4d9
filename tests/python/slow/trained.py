"""Trained models for the full suite: downloaded from Hugging Face, and exported to ONNX once.

Run it to fill the cache for the benchmark: python trained.py NAME...
"""

import os
import sys
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "tenon/models"
RECIPES = {}


def recipe(function):
    RECIPES[function.__name__] = function
    return function


def model_path(name):
    """Return the model's file, making it first if the cache lacks it."""
    folder = CACHE / name
    if not folder.exists():
        draft = CACHE / f"{name}.draft"
        draft.mkdir(parents=True, exist_ok=True)
        RECIPES[name](draft / "model.onnx")
        draft.rename(folder)
    return folder / "model.onnx"


def export(module, inputs, path, *, dynamo=False, **options):
    import torch

    with torch.no_grad():
        torch.onnx.export(module.eval(), inputs, path, dynamo=dynamo, opset_version=18, **options)


def export_classifier(module, path, **options):
    import torch

    export(module, (torch.zeros(1, 3, 224, 224),), path, input_names=["image"], **options)


def download(repository, name, path):
    from huggingface_hub import hf_hub_download

    path.write_bytes(Path(hf_hub_download(repository, name)).read_bytes())


@recipe
def resnet18(path):
    import timm

    export_classifier(timm.create_model("resnet18.a1_in1k", pretrained=True), path)


@recipe
def resnet50(path):
    import timm

    export_classifier(timm.create_model("resnet50.a1_in1k", pretrained=True), path)


@recipe
def minilm(path):
    download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", path)


def calibrated(module):
    """Give an untrained network batch statistics, so that its activations do not die out."""
    import torch

    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        module.train()(torch.randn(4, 3, 224, 224))
    return module


def export_untrained(name, path):
    import torch
    import torchvision

    torch.manual_seed(0)
    export_classifier(calibrated(torchvision.models.get_model(name)), path)


@recipe
def mobilenetv2(path):
    export_untrained("mobilenet_v2", path)


@recipe
def squeezenet(path):
    export_untrained("squeezenet1_1", path)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        print(model_path(argument))
