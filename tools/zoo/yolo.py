"""A one-stage detector with the layers and sizes of the small YOLO models: cross-stage blocks with
SiLU, spatial pyramid pooling, a two-way feature pyramid, and box sides as distributions."""

import torch
from torch import Tensor, nn

N_BINS = 16
N_CLASSES = 80


def conv(n_in: int, n_out: int, kernel: int = 3, stride: int = 1) -> nn.Module:
    layer = nn.Conv2d(n_in, n_out, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(n_out), nn.SiLU())


class CrossStage(nn.Module):
    def __init__(self, n_in: int, n_out: int, depth: int = 1, residual: bool = False) -> None:
        super().__init__()
        half = n_out // 2
        self.residual = residual
        self.enter = conv(n_in, n_out, 1)
        self.steps = nn.ModuleList(
            nn.Sequential(conv(half, half), conv(half, half)) for _ in range(depth)
        )
        self.leave = conv((2 + depth) * half, n_out, 1)

    def forward(self, x: Tensor) -> Tensor:
        entered = self.enter(x)
        parts = list(entered.split(entered.shape[1] // 2, 1))
        for step in self.steps:
            parts.append(step(parts[-1]) + parts[-1] if self.residual else step(parts[-1]))
        return self.leave(torch.cat(parts, 1))


class PyramidPool(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.enter = conv(width, width // 2, 1)
        self.leave = conv(2 * width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        parts = [self.enter(x)]
        for _ in range(3):
            parts.append(nn.functional.max_pool2d(parts[-1], 5, 1, 2))
        return self.leave(torch.cat(parts, 1))


def stage(n_in: int, depth: int) -> nn.Module:
    return nn.Sequential(conv(n_in, 2 * n_in, 3, 2), CrossStage(2 * n_in, 2 * n_in, depth, True))


def head(n_in: int, n_out: int) -> nn.Module:
    return nn.Sequential(conv(n_in, n_out), conv(n_out, n_out), nn.Conv2d(n_out, n_out, 1))


def join_upsampled(coarse: Tensor, fine: Tensor) -> Tensor:
    return torch.cat([nn.functional.interpolate(coarse, scale_factor=2.0), fine], 1)


class Detector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(conv(3, 16, 3, 2), stage(16, 1), stage(32, 2))
        self.middle = stage(64, 2)
        self.coarse = nn.Sequential(stage(128, 1), PyramidPool(256))
        self.up = nn.ModuleList([CrossStage(384, 128), CrossStage(192, 64)])
        self.shrink = nn.ModuleList([conv(64, 64, 3, 2), conv(128, 128, 3, 2)])
        self.down = nn.ModuleList([CrossStage(192, 128), CrossStage(384, 256)])
        self.sides = nn.ModuleList(head(n, 4 * N_BINS) for n in (64, 128, 256))
        self.classes = nn.ModuleList(head(n, N_CLASSES) for n in (64, 128, 256))

    def forward(self, image: Tensor) -> Tensor:
        fine = self.fine(image)
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        middle = self.up[0](join_upsampled(coarse, middle))
        levels = [self.up[1](join_upsampled(middle, fine))]
        for shrink, down, lateral in zip(self.shrink, self.down, (middle, coarse), strict=True):
            levels.append(down(torch.cat([shrink(levels[-1]), lateral], 1)))

        found = [
            torch.cat([sides(x), classes(x)], 1).flatten(2)
            for x, sides, classes in zip(levels, self.sides, self.classes, strict=True)
        ]
        bins, scores = torch.cat(found, 2).split([4 * N_BINS, N_CLASSES], 1)
        shares = bins.view(len(image), 4, N_BINS, -1).softmax(2)
        before, after = (shares * torch.arange(N_BINS)[:, None]).sum(2).split(2, 1)
        return torch.cat([(after - before) / 2, after + before, scores.sigmoid()], 1)
