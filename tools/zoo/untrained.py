"""Networks with seeded weights, where trained ones are not on Hugging Face or would add nothing."""

from pathlib import Path
from typing import Any

import torch
import torchvision
import transformers
from torch import Tensor, nn

from tools.zoo.cache import RECIPES, recipe
from tools.zoo.export import export, export_on_images
from tools.zoo.yolo import Detector


def calibrate(module: nn.Module) -> nn.Module:
    """Give a network batch statistics, so that its activations do not die out."""
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        module.train()(torch.randn(4, 3, 224, 224))
    return module


def from_torchvision(name: str, **options: Any) -> nn.Module:
    torch.manual_seed(0)
    return torchvision.models.get_model(name, **options)


def add_classifier(name: str, architecture: str, *shape: int, **options: Any) -> None:
    def make(path: Path) -> None:
        export_on_images(calibrate(from_torchvision(architecture, **options)), path, shape)

    RECIPES[name] = make


add_classifier("mobilenetv2", "mobilenet_v2", 1, 3, 224, 224)
add_classifier("squeezenet", "squeezenet1_1", 1, 3, 224, 224)
add_classifier("efficientnet_b0", "efficientnet_b0", 1, 3, 224, 224)
add_classifier("resnext50", "resnext50_32x4d", 1, 3, 224, 224)
add_classifier("densenet121", "densenet121", 1, 3, 224, 224)
add_classifier("inception_v3", "inception_v3", 1, 3, 299, 299, aux_logits=False, init_weights=False)
add_classifier("mobilenetv3", "mobilenet_v3_large", 8, 3, 224, 224)
add_classifier("regnet_y", "regnet_y_800mf", 1, 3, 199, 267)
add_classifier("convnext_tiny", "convnext_tiny", 1, 3, 224, 224)
add_classifier("shufflenet_v2", "shufflenet_v2_x1_0", 8, 3, 224, 224)


@recipe
def deeplabv3(path: Path) -> None:
    model = calibrate(from_torchvision("deeplabv3_mobilenet_v3_large", weights_backbone=None))
    export_on_images(model, path, (1, 3, 321, 321), forward=lambda image: model(image)["out"])


@recipe
def faster_rcnn(path: Path) -> None:
    model = from_torchvision(
        "fasterrcnn_mobilenet_v3_large_320_fpn",
        weights_backbone=None,
        num_classes=5,
        box_detections_per_img=20,
    )
    calibrate(model.backbone)

    def detect(image: Tensor) -> tuple[Tensor, ...]:
        (found,) = model([image])
        return found["boxes"], found["labels"], found["scores"]

    inputs = {"image": torch.rand(3, 240, 320)}
    axes = {"image": {1: "height", 2: "width"}}
    export(model, inputs, ["boxes", "labels", "scores"], path, forward=detect, axes=axes)


@recipe
def yolo(path: Path) -> None:
    torch.manual_seed(0)
    export_on_images(calibrate(Detector()), path, (1, 3, 640, 640))


@recipe
def lstm(path: Path) -> None:
    torch.manual_seed(0)
    model = nn.LSTM(80, 256, num_layers=2, bidirectional=True)
    export(model, {"x": torch.zeros(200, 1, 80)}, ["y"], path, forward=lambda x: model(x)[0])


@recipe
def mlp(path: Path) -> None:
    torch.manual_seed(0)
    layers = [layer for _ in range(6) for layer in (nn.Linear(64, 64), nn.ReLU())]
    export(nn.Sequential(*layers[:-1]), {"x": torch.zeros(1, 64)}, ["y"], path)


def add_encoder(name: str, architecture: str, example: Tensor, **config: Any) -> None:
    def make(path: Path) -> None:
        torch.manual_seed(0)
        kind = getattr(transformers, architecture)
        model = kind(kind.config_class(**config))
        export(model, {"x": example}, ["states"], path, forward=lambda x: model(x)[0])

    RECIPES[name] = make


add_encoder("distilbert", "DistilBertModel", torch.ones(1, 77, dtype=torch.int64))
add_encoder("t5_encoder", "T5EncoderModel", torch.ones(8, 33, dtype=torch.int64))
add_encoder("wav2vec2", "Wav2Vec2Model", torch.zeros(1, 37000))
add_encoder(
    "dinov2_small",
    "Dinov2Model",
    torch.zeros(1, 3, 224, 224),
    hidden_size=384,
    num_attention_heads=6,
)
