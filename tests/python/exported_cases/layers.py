"""Convolution, pooling, resizing and recurrence."""

from __future__ import annotations

import numpy as np

from .case import Array, Case, Rng, build, case, f32, i32
from .oracles import conv_transpose, lstm_step, same_lower_windows


@case
def conv_asymmetric_pads(rng: Rng) -> Case:
    """Conv pads are all the starts and then all the ends, and may exceed the kernel's reach."""
    model = build(
        13,
        """
        (float[1,3,H,W] x) => (float[1,5,?,?] strided, float[1,5,?,?] lopsided) {
            strided = Conv<pads=[0,0,1,1], strides=[2,2]>(x, w, b)
            lopsided = Conv<pads=[3,0,1,2], strides=[1,2]>(x, w, b)
        }""",
        w=rng.floats(5, 3, 3, 3),
        b=rng.floats(5),
    )
    return Case(model, [(rng.floats(1, 3, 8, 8),), (rng.floats(1, 3, 5, 11),)])


@case
def conv_same_lower(rng: Rng) -> Case:
    """SAME_LOWER pads follow each input size, odd pad first, per the spec; the reference errs."""
    w = rng.floats(3, 2, 4, 3)
    model = build(
        13,
        """
        (float[1,2,H,W] x) => (float[1,3,?,?] y) {
            y = Conv<auto_pad="SAME_LOWER", strides=[2,2]>(x, w)
        }""",
        w=w,
    )

    def oracle(x: Array) -> list[Array]:
        return [np.einsum("nchwij,mcij->nmhw", same_lower_windows(x, (4, 3), 2, 0), w)]

    return Case(model, [(rng.floats(1, 2, 7, 8),), (rng.floats(1, 2, 6, 5),)], oracle)


@case
def conv1d_causal_dilated_grouped(rng: Rng) -> Case:
    """A grouped, dilated 1-D Conv padded on the left also takes inputs shorter than its reach."""
    model = build(
        13,
        """
        (float[N,6,T] x) => (float[N,4,T] y) {
            y = Conv<group=2, dilations=[4], pads=[8,0]>(x, w, b)
        }""",
        w=rng.floats(4, 3, 3),
        b=rng.floats(4),
    )
    return Case(model, [(rng.floats(2, 6, 19),), (rng.floats(1, 6, 2),)])


@case
def depthwise_conv_dilated(rng: Rng) -> Case:
    """A 3x3 depthwise Conv honours dilation, and a channel multiplier of 2, even on a 1x1 map."""
    model = build(
        13,
        """
        (float[1,5,H,W] x) => (float[1,5,H,W] dilated, float[1,10,?,?] doubled) {
            dilated = Conv<group=5, dilations=[2,2], pads=[2,2,2,2]>(x, w, b)
            doubled = Conv<group=5, strides=[2,2], pads=[1,1,1,1]>(x, w2)
        }""",
        w=rng.floats(5, 1, 3, 3),
        b=rng.floats(5),
        w2=rng.floats(10, 1, 3, 3),
    )
    return Case(model, [(rng.floats(1, 5, 7, 9),), (rng.floats(1, 5, 1, 1),)])


@case
def conv_transpose_everything_at_once(rng: Rng) -> Case:
    """ConvTranspose combines groups, strides, dilations, uneven pads and output_padding."""
    w, b = rng.floats(4, 3, 3, 2), rng.floats(6)
    model = build(
        13,
        """
        (float[1,4,H,W] x) => (float[1,6,?,?] y) {
            y = ConvTranspose<group=2, strides=[2,3], dilations=[2,1], pads=[1,0,2,1],
                              output_padding=[1,2]>(x, w, b)
        }""",
        w=w,
        b=b,
    )

    def oracle(x: Array) -> list[Array]:
        full = np.pad(conv_transpose(x, w, 2, (2, 3), (2, 1)), [(0, 0), (0, 0), (0, 1), (0, 2)])
        return [full[:, :, 1:-2, :-1] + b[:, None, None]]

    return Case(model, [(rng.floats(1, 4, 4, 3),), (rng.floats(1, 4, 1, 2),)], oracle)


@case
def average_pool_ceil_mode_divisor(rng: Rng) -> Case:
    """With ceil_mode, count_include_pad counts declared pads but not the overhang past them."""
    model = build(
        19,
        """
        (float[1,2,T] x) => (float[1,2,?] with_pads, float[1,2,?] without_pads) {
            with_pads = AveragePool<kernel_shape=[3], strides=[2], pads=[1,1], ceil_mode=1,
                                    count_include_pad=1>(x)
            without_pads = AveragePool<kernel_shape=[3], strides=[2], pads=[1,1], ceil_mode=1>(x)
        }""",
    )
    return Case(model, [(rng.floats(1, 2, t) + 2,) for t in (6, 7)])


@case
def resize_to_another_tensors_size(rng: Rng) -> Case:
    """Resize-11 takes computed sizes beside empty roi and scales tensors, in two linear modes."""
    model = build(
        11,
        """
        (float[1,2,3,4] x, float[1,2,H,W] like) => (float[1,2,H,W] half, float[1,2,H,W] corners) {
            sizes = Shape(like)
            half = Resize<mode="linear", coordinate_transformation_mode="pytorch_half_pixel">
                (x, empty, empty, sizes)
            corners = Resize<mode="linear", coordinate_transformation_mode="align_corners">
                (x, empty, empty, sizes)
        }""",
        empty=f32([]),
    )
    sizes = ((7, 9), (2, 3), (3, 4))
    return Case(model, [(rng.floats(1, 2, 3, 4) + 2, rng.floats(1, 2, *s)) for s in sizes])


@case
def resize_nearest_fractional_scale(rng: Rng) -> Case:
    """Resize maps coordinates with the given scale, not with the ratio of the rounded sizes."""
    model = build(
        13,
        """
        (float[1,1,H,W] x) => (float[1,1,?,?] y) {
            scales = Constant<value = float[4] {1, 1, 1.75, 0.5}>()
            y = Resize<mode="nearest", coordinate_transformation_mode="asymmetric",
                       nearest_mode="floor">(x, "", scales)
        }""",
    )
    return Case(model, [(rng.floats(1, 1, 3, 7),), (rng.floats(1, 1, 2, 9),)])


@case
def lstm_bidirectional_ragged(rng: Rng) -> Case:
    """The reverse pass starts at each row's own length, and steps past that length give zeros."""
    w, r, b = rng.floats(2, 16, 3), rng.floats(2, 16, 4), rng.floats(2, 32)
    model = build(
        14,
        """
        (float[T,N,3] x, int32[N] lengths) => (float[T,2,N,4] y, float[2,N,4] h, float[2,N,4] c) {
            y, h, c = LSTM<hidden_size=4, direction="bidirectional">(x, w, r, b, lengths)
        }""",
        w=w,
        r=r,
        b=b,
    )

    def oracle(x: Array, lengths: Array) -> list[Array]:
        y = np.zeros((len(x), 2, len(lengths), 4), np.float32)
        h, c = np.zeros((2, *y.shape[1:]), np.float32)
        for d, n in np.ndindex(2, len(lengths)):
            for t in range(lengths[n])[:: -1 if d else 1]:
                h[d, n], c[d, n] = lstm_step(x[t, n], h[d, n], c[d, n], w[d], r[d], b[d])
                y[t, d, n] = h[d, n]
        return [y, h, c]

    data_sets = [(rng.floats(5, 3, 3), i32([2, 5, 1])), (rng.floats(4, 2, 3), i32([3, 2]))]
    return Case(model, data_sets, oracle)
