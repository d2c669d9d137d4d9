"""Trained models, from Hugging Face and from the silero-vad package."""

import shutil
from importlib import metadata
from pathlib import Path
from typing import Any

import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from torch import Tensor

from tools.zoo.cache import model_path, recipe, recipe_for_both_exporters
from tools.zoo.export import export, export_on_images

GPT2 = "distilbert/distilgpt2"
MINILM = "Xenova/all-MiniLM-L6-v2"
WHISPER = "openai/whisper-tiny"
PIPER_VOICE = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")


def download(repository: str, name: str, path: Path) -> None:
    shutil.copyfile(hf_hub_download(repository, name), path)


@recipe_for_both_exporters
def resnet18(path: Path, **options: Any) -> None:
    export_on_images(timm.create_model("resnet18.a1_in1k", pretrained=True), path, **options)


@recipe
def resnet50(path: Path) -> None:
    export_on_images(timm.create_model("resnet50.a1_in1k", pretrained=True), path)


@recipe_for_both_exporters
def vit(path: Path, **options: Any) -> None:
    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    export_on_images(model, path, forward=lambda image: model(image).logits, **options)


@recipe
def detr(path: Path) -> None:
    model = transformers.DetrForObjectDetection.from_pretrained(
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
def minilm(path: Path) -> None:
    download(MINILM, "onnx/model.onnx", path)


@recipe
def piper(path: Path) -> None:
    download(*PIPER_VOICE, path)


@recipe
def silero_vad(path: Path) -> None:
    file = metadata.distribution("silero-vad").locate_file("silero_vad/data/silero_vad.onnx")
    shutil.copyfile(str(file), path)


def causal_bias(is_token: Tensor, n_queries: int) -> Tensor:
    """Return what the last `n_queries` tokens add to their scores for the keys in `is_token`.

    transformers would make this with vmap, which the TorchScript exporter cannot trace.
    """
    keys = torch.arange(is_token.shape[1])
    queries = torch.arange(n_queries) + (is_token.shape[1] - n_queries)
    is_seen = (keys <= queries[:, None]) & is_token[:, None, None, :].bool()
    return torch.where(is_seen, 0.0, torch.finfo(torch.float32).min)


@recipe
def distilgpt2(path: Path) -> None:
    """One step of generation: the logits of the new tokens, and the cache with them added."""
    model = transformers.GPT2LMHeadModel.from_pretrained(GPT2, attn_implementation="eager")
    config = model.config
    parts = [f"{layer}.{part}" for layer in range(config.n_layer) for part in ("key", "value")]
    past_shape = (2, config.n_head, 3, config.n_embd // config.n_head)

    def step(input_ids: Tensor, attention_mask: Tensor, position_ids: Tensor, *past: Tensor) -> Any:
        cache = transformers.DynamicCache.from_legacy_cache(
            tuple(zip(past[::2], past[1::2], strict=True))
        )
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


def load_whisper() -> Any:
    return transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER)


@recipe_for_both_exporters
def whisper_encoder(path: Path, **options: Any) -> None:
    encoder = load_whisper().get_encoder()
    inputs = {"features": torch.zeros(1, 80, 3000)}
    export(encoder, inputs, ["states"], path, forward=lambda x: encoder(x)[0], **options)


@recipe_for_both_exporters
def whisper_decoder(path: Path, dynamo: bool = False) -> None:
    model = load_whisper()

    def decode(tokens: Tensor, states: Tensor) -> Tensor:
        bias = None if dynamo else causal_bias(torch.ones_like(tokens), tokens.shape[1])
        options = {"decoder_attention_mask": bias, "use_cache": False}
        return model(decoder_input_ids=tokens, encoder_outputs=(states,), **options).logits

    inputs = {"tokens": torch.ones(1, 4, dtype=torch.int64), "states": torch.zeros(1, 1500, 384)}
    axes = {"tokens": {1: "length"}}
    export(model, inputs, ["logits"], path, forward=decode, axes=axes, dynamo=dynamo)


def fuse(name: str, kind: str, path: Path) -> None:
    """Pass a model through onnxruntime.transformers, which brings in com.microsoft operators."""
    from onnxruntime.transformers import optimizer

    optimizer.optimize_model(str(model_path(name)), kind, opt_level=0).save_model_to_file(str(path))


@recipe
def minilm_fused(path: Path) -> None:
    fuse("minilm", "bert", path)


@recipe
def distilgpt2_fused(path: Path) -> None:
    fuse("distilgpt2", "gpt2", path)
