"""Trained models for the full suite: downloaded from Hugging Face, and exported to ONNX once.

Run it to fill the cache for the benchmark: python trained.py NAME...
"""

import functools
import os
import shutil
import sys
import tempfile
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "tenon/models"
RECIPES = {}

GPT2 = "distilbert/distilgpt2"
MINILM = "Xenova/all-MiniLM-L6-v2"
WHISPER = "openai/whisper-tiny"
PIPER_VOICE = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")


def recipe(function):
    RECIPES[function.__name__] = function
    return function


def recipe_for_both_exporters(function):
    """NAME goes through PyTorch's TorchScript exporter, and NAME_dynamo through torch.export."""
    RECIPES[f"{function.__name__}_dynamo"] = functools.partial(function, dynamo=True)
    return recipe(function)


def model_path(name):
    """Return the model's file, making it first if the cache lacks it."""
    folder = CACHE / name
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(suffix=".draft", dir=CACHE) as scratch:
            draft = Path(scratch) / name
            draft.mkdir()
            RECIPES[name](draft / "model.onnx")
            if not folder.exists():  # Another process may have made it meanwhile.
                draft.rename(folder)
    return folder / "model.onnx"


def export(module, inputs, outputs, path, *, forward=None, axes=None, dynamo=False):
    """Export `module`, or `forward(*inputs)`, which calls it.

    `inputs` maps names to examples, and `axes` maps names to the names of their open axes.
    """
    import torch

    class Wrapper(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.module = module

        def forward(self, *tensors):
            return (forward or self.module)(*tensors)

    options = {"input_names": list(inputs), "output_names": outputs, "opset_version": 18}
    if axes and dynamo:
        options["dynamic_shapes"] = (tuple(axes.get(name) for name in inputs),)
    elif axes:
        options["dynamic_axes"] = axes
    with torch.no_grad():
        torch.onnx.export(Wrapper().eval(), tuple(inputs.values()), path, dynamo=dynamo, **options)


def export_classifier(module, path, **options):
    import torch

    export(module, {"image": torch.zeros(1, 3, 224, 224)}, ["logits"], path, **options)


def download(repository, name, path):
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download(repository, name), path)


@recipe_for_both_exporters
def resnet18(path, **options):
    import timm

    export_classifier(timm.create_model("resnet18.a1_in1k", pretrained=True), path, **options)


@recipe
def resnet50(path):
    import timm

    export_classifier(timm.create_model("resnet50.a1_in1k", pretrained=True), path)


@recipe_for_both_exporters
def vit(path, **options):
    from transformers import ViTForImageClassification

    model = ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    export_classifier(model, path, forward=lambda image: model(image).logits, **options)


@recipe
def detr(path):
    import torch
    from transformers import DetrForObjectDetection

    model = DetrForObjectDetection.from_pretrained(
        "facebook/detr-resnet-50", use_pretrained_backbone=False
    )
    export(
        model,
        {"image": torch.zeros(1, 3, 320, 416)},
        ["logits", "boxes"],
        path,
        forward=lambda image: model(image, return_dict=False)[:2],
        axes={"image": {2: "height", 3: "width"}},
    )


@recipe
def minilm(path):
    download(MINILM, "onnx/model.onnx", path)


@recipe
def piper(path):
    download(*PIPER_VOICE, path)


def causal_bias(is_token, n_queries):
    """Return what the last `n_queries` tokens add to their scores for the keys in `is_token`.

    transformers would make this with vmap, which the TorchScript exporter cannot trace.
    """
    import torch

    keys = torch.arange(is_token.shape[1])
    queries = torch.arange(n_queries) + (is_token.shape[1] - n_queries)
    is_seen = (keys <= queries[:, None]) & is_token[:, None, None, :].bool()
    return torch.where(is_seen, 0.0, torch.finfo(torch.float32).min)


@recipe
def distilgpt2(path):
    """One step of generation: the logits of the new tokens, and the cache with them added."""
    import torch
    from transformers import DynamicCache, GPT2LMHeadModel

    model = GPT2LMHeadModel.from_pretrained(GPT2, attn_implementation="eager")
    config = model.config
    parts = [f"{layer}.{part}" for layer in range(config.n_layer) for part in ("key", "value")]
    past_shape = (2, config.n_head, 3, config.n_embd // config.n_head)

    def step(input_ids, attention_mask, position_ids, *past):
        cache = DynamicCache.from_legacy_cache(tuple(zip(past[::2], past[1::2], strict=True)))
        bias = causal_bias(attention_mask, input_ids.shape[1])
        logits = model(input_ids, cache, attention_mask=bias, position_ids=position_ids).logits
        return logits, *(part for layer in cache.to_legacy_cache() for part in layer)

    inputs = {
        "input_ids": torch.ones(2, 4, dtype=torch.int64),
        "attention_mask": torch.ones(2, 7, dtype=torch.int64),
        "position_ids": torch.arange(3, 7).repeat(2, 1),
        **{f"past.{part}": torch.zeros(past_shape) for part in parts},
    }
    axes = {
        "input_ids": {0: "batch", 1: "new"},
        "attention_mask": {0: "batch", 1: "total"},
        "position_ids": {0: "batch", 1: "new"},
        **{f"past.{part}": {0: "batch", 2: "past"} for part in parts},
    }
    outputs = ["logits", *(f"present.{part}" for part in parts)]
    export(model, inputs, outputs, path, forward=step, axes=axes)


def load_whisper():
    from transformers import WhisperForConditionalGeneration

    return WhisperForConditionalGeneration.from_pretrained(WHISPER)


@recipe_for_both_exporters
def whisper_encoder(path, **options):
    import torch

    encoder = load_whisper().get_encoder()
    inputs = {"features": torch.zeros(1, 80, 3000)}
    export(encoder, inputs, ["states"], path, forward=lambda x: encoder(x)[0], **options)


@recipe_for_both_exporters
def whisper_decoder(path, dynamo=False):
    import torch

    model = load_whisper()

    def decode(tokens, states):
        bias = None if dynamo else causal_bias(torch.ones_like(tokens), tokens.shape[1])
        options = {"decoder_attention_mask": bias, "use_cache": False}
        return model(decoder_input_ids=tokens, encoder_outputs=(states,), **options).logits

    inputs = {"tokens": torch.ones(1, 4, dtype=torch.int64), "states": torch.zeros(1, 1500, 384)}
    axes = {"tokens": {1: "length"}}
    export(model, inputs, ["logits"], path, forward=decode, axes=axes, dynamo=dynamo)


def fuse(name, kind, path):
    """Pass a model through onnxruntime.transformers, which brings in com.microsoft operators."""
    from onnxruntime.transformers import optimizer

    optimizer.optimize_model(str(model_path(name)), kind, opt_level=0).save_model_to_file(str(path))


@recipe
def minilm_fused(path):
    fuse("minilm", "bert", path)


@recipe
def distilgpt2_fused(path):
    fuse("distilgpt2", "gpt2", path)


# torchvision keeps its weights outside Hugging Face, so the networks below are untrained.


def untrained(name, **options):
    """Return a seeded network with batch statistics, so that its activations do not die out."""
    import torch
    import torchvision

    torch.manual_seed(0)
    module = torchvision.models.get_model(name, **options)
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        getattr(module, "backbone", module).train()(torch.randn(4, 3, 224, 224))
    return module


@recipe
def mobilenetv2(path):
    export_classifier(untrained("mobilenet_v2"), path)


@recipe
def squeezenet(path):
    export_classifier(untrained("squeezenet1_1"), path)


@recipe
def faster_rcnn(path):
    import torch

    model = untrained(
        "fasterrcnn_mobilenet_v3_large_320_fpn",
        weights_backbone=None,
        num_classes=5,
        box_detections_per_img=20,
    )

    def detect(image):
        (found,) = model([image])
        return found["boxes"], found["labels"], found["scores"]

    inputs = {"image": torch.rand(3, 240, 320)}
    axes = {"image": {1: "height", 2: "width"}}
    export(model, inputs, ["boxes", "labels", "scores"], path, forward=detect, axes=axes)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        print(model_path(argument))
