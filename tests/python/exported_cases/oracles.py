"""Numpy oracles, for what the reference evaluator lacks or gets wrong."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .case import Array


def sigmoid(x: Array) -> Array:
    """Return the logistic function of x."""
    return 0.5 + 0.5 * np.tanh(x / 2)


def softmax(x: Array, axes: tuple[int, ...]) -> Array:
    """Return the softmax of x, normalised over all the given axes together."""
    powers = np.exp(x - x.max(axes, keepdims=True))
    return powers / powers.sum(axes, keepdims=True)


def suppress(boxes: Array, scores: Array, floor: float = 0.5, overlap: float = 0.3) -> list[int]:
    """Return the indices of the corner-form boxes that greedy suppression keeps, best first."""
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    kept: list[int] = []
    for i in np.argsort(-scores):
        low = np.maximum(boxes[kept, :2], boxes[i, :2])
        high = np.minimum(boxes[kept, 2:], boxes[i, 2:])
        common = (high - low).clip(0).prod(1)
        if scores[i] > floor and all(common / (areas[kept] + areas[i] - common) <= overlap):
            kept.append(int(i))
    return kept


def same_lower_windows(x: Array, kernel: Sequence[int], stride: int, fill: float) -> Array:
    """Return the 2-D windows of x, as (N, C, H, W, KH, KW), under SAME_LOWER padding."""
    pads = [(0, 0), (0, 0)]
    for size, extent in zip(x.shape[2:], kernel, strict=True):
        total = max(0, (-(-size // stride) - 1) * stride + extent - size)
        pads.append((total - total // 2, total // 2))
    padded = np.pad(x, pads, constant_values=fill)
    windows = np.lib.stride_tricks.sliding_window_view(padded, kernel, (2, 3))
    return windows[:, :, ::stride, ::stride]


def conv_transpose(
    x: Array, w: Array, group: int, strides: Sequence[int], dilations: Sequence[int]
) -> Array:
    """Return the full transposed convolution of x, before any padding is cut off."""
    reach = [(n - 1) * s + 1 for n, s in zip(x.shape[2:], strides, strict=True)]
    sizes = [r + (k - 1) * d for r, k, d in zip(reach, w.shape[2:], dilations, strict=True)]
    y = np.zeros((len(x), group * w.shape[1], *sizes), np.float32)
    for source, offset, *tap in np.ndindex(w.shape):
        target = source // (len(w) // group) * w.shape[1] + offset
        where = [
            slice(t * d, t * d + r, s)
            for t, d, r, s in zip(tap, dilations, reach, strides, strict=True)
        ]
        y[(slice(None), target, *where)] += x[:, source] * w[(source, offset, *tap)]
    return y


def lstm_step(x: Array, h: Array, c: Array, w: Array, r: Array, b: Array) -> tuple[Array, Array]:
    """Return the next hidden and cell state of an LSTM."""
    in_gate, out_gate, forget, cell = np.split(w @ x + r @ h + b.reshape(2, -1).sum(0), 4)
    c = sigmoid(forget) * c + sigmoid(in_gate) * np.tanh(cell)
    return sigmoid(out_gate) * np.tanh(c), c
