"""Trains digits.onnx, the demo's model: a 32x32 picture of a dark digit in, ten probabilities out.

The data is "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak (UCI Machine
Learning Repository, 1998, CC BY 4.0), as scikit-learn ships it: 1,797 bitmaps of 32x32, each
reduced to the ink in its 8x8 blocks. The model begins with the same reduction.

Needs torch, onnx and scikit-learn.
"""

from pathlib import Path

import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn

N_HELD_OUT = 297
N_STEPS = 1500
BATCH = 64


def convolution(n_inputs: int, n_outputs: int) -> nn.Module:
    layer = nn.Conv2d(n_inputs, n_outputs, 3, padding=1)
    return nn.Sequential(layer, nn.BatchNorm2d(n_outputs), nn.ReLU())


def jitter(ink: Tensor) -> Tensor:
    """Move, stretch, slant and fade each digit a little: people do not fill the frame alike."""
    n = len(ink)
    warp = torch.eye(2, 3) + 0.12 * torch.randn(n, 2, 3)
    grid = nn.functional.affine_grid(warp, list(ink.shape), align_corners=False)
    moved = nn.functional.grid_sample(ink, grid, align_corners=False)
    return moved * (0.5 + 0.7 * torch.rand(n, 1, 1, 1))


class Reader(nn.Module):
    """From pixels, 0 to 255, to probabilities."""

    def __init__(self, classifier: nn.Module) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, image: Tensor) -> Tensor:
        ink = nn.functional.avg_pool2d(1 - image / 255, 4)
        return torch.softmax(self.classifier(ink), dim=1)


def main() -> None:
    torch.manual_seed(0)
    digits = load_digits()
    ink = torch.tensor(digits.images / 16, dtype=torch.float32)[:, None]
    labels = torch.tensor(digits.target)
    classifier = nn.Sequential(
        convolution(1, 16), convolution(16, 16), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(256, 10)
    )

    optimiser = torch.optim.Adam(classifier.parameters(), 0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, N_STEPS)
    for _ in range(N_STEPS):
        batch = torch.randint(N_HELD_OUT, len(ink), (BATCH,))
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(classifier(jitter(ink[batch])), labels[batch])
        torch.autograd.backward(loss)
        optimiser.step()
        schedule.step()

    n_right = (classifier.eval()(ink[:N_HELD_OUT]).argmax(1) == labels[:N_HELD_OUT]).sum()
    print(f"{n_right} of {N_HELD_OUT} held-out digits are read correctly")
    torch.onnx.export(
        Reader(classifier).eval(),
        (torch.zeros(1, 1, 32, 32),),
        Path(__file__).with_name("digits.onnx"),
        input_names=["image"],
        output_names=["digit"],
        dynamo=False,
    )


if __name__ == "__main__":
    main()
