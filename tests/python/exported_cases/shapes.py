"""Empty tensors, slicing, indexing and broadcasting."""

from __future__ import annotations

import numpy as np

from .case import INT64_MAX, INT64_MIN, Array, Case, Rng, build, case, f32, i32, i64
from .oracles import softmax, suppress


@case
def nms_keeps_nothing(rng: Rng) -> Case:
    """Box decoding after NonMaxSuppression works with some, no, then some boxes again."""
    model = build(
        13,
        """
        (float[1,B,4] boxes, float[1,2,B] scores) => (float[K,5] found, int64 count) {
            kept = NonMaxSuppression(boxes, scores, limit, overlap, floor)
            index = Gather<axis=1>(kept, two)
            label = Gather<axis=1>(kept, one)
            rows = Squeeze(boxes, first)
            picked = Gather(rows, index)
            scaled = Mul(picked, image_scale)
            label_float = Cast<to=1>(label)
            found = Concat<axis=1>(scaled, label_float)
            count = Size(index)
        }""",
        limit=i64([3]),
        overlap=f32([0.3]),
        floor=f32([0.5]),
        two=i64(2),
        one=i64([1]),
        first=i64([0]),
        image_scale=f32([[2, 3, 2, 3]]),
    )
    boxes = f32([[[0, 0, 4, 4], [0, 1, 4, 5], [8, 8, 9, 9], [5, 0, 7, 2]]])
    scores = f32([[[0.9, 0.8, 0.7, 0.1], [0.2, 0.6, 0.3, 0.95]]])

    def oracle(boxes: Array, scores: Array) -> list[Array]:
        kept = [(i, label) for label in (0, 1) for i in suppress(boxes[0], scores[0, label])]
        rows = [[*boxes[0, i] * f32([2, 3, 2, 3]), label] for i, label in kept]
        return [f32(rows).reshape(-1, 5), i64(len(kept))]

    data_sets = [(boxes, scores), (boxes, scores / 4), (boxes[:, 1:], scores[..., 1:])]
    return Case(model, data_sets, oracle)


@case
def nonzero_finds_nothing(rng: Rng) -> Case:
    """Zero rows picked by NonZero pass through Gemm and Softmax, and sum to zeros."""
    w, b = rng.floats(4, 3), rng.floats(3)
    model = build(
        13,
        """
        (float[N,4] x, bool[N] mask) => (float[K,3] p, float[3] total) {
            where = NonZero(mask)
            index = Transpose(where)
            rows = GatherND(x, index)
            logits = Gemm(rows, w, b)
            p = Softmax(logits)
            total = ReduceSum<keepdims=0>(p, first)
        }""",
        w=w,
        b=b,
        first=i64([0]),
    )

    def oracle(x: Array, mask: Array) -> list[Array]:
        p = softmax(x[mask] @ w + b, (1,))
        return [p, p.sum(0)]

    masks = ([0, 0, 0], [1, 0, 1, 1, 0], [0, 0])
    return Case(model, [(rng.floats(len(m), 4), np.array(m, bool)) for m in masks], oracle)


@case
def cache_starts_empty(rng: Rng) -> Case:
    """An attention cache fed with length 0 on the first step grows on later steps."""
    model = build(
        14,
        """
        (float[1,2,P,4] past, float[1,2,S,4] x) => (float[1,2,T,4] cache, float[1,2,S,4] y) {
            cache = Concat<axis=2>(past, x)
            keys = Transpose<perm=[0,1,3,2]>(cache)
            scores = MatMul(x, keys)
            weights = Softmax(scores)
            y = MatMul(weights, cache)
        }""",
    )
    steps = ((0, 3), (3, 1), (4, 1))
    return Case(model, [(rng.floats(1, 2, p, 4), rng.floats(1, 2, s, 4)) for p, s in steps])


# Slicing, indexing and broadcasting.


@case
def slice_int64_extremes(rng: Rng) -> Case:
    """INT64_MAX and INT64_MIN as Slice bounds clamp to the axis, forwards and backwards."""
    model = build(
        13,
        """
        (float[H,W] x) => (float[?,?] flipped, float[?,?] whole, float[?,?] nothing) {
            flipped = Slice(x, back_starts, back_ends, axes, back_steps)
            whole = Slice(x, lowest, highest)
            nothing = Slice(x, highest, highest, last)
        }""",
        back_starts=i64([-1, INT64_MAX]),
        back_ends=i64([-INT64_MAX, INT64_MIN]),
        axes=i64([0, 1]),
        back_steps=i64([-1, -2]),
        lowest=i64([INT64_MIN]),
        highest=i64([INT64_MAX]),
        last=i64([-1]),
    )
    return Case(model, [(rng.floats(*shape),) for shape in ((4, 7), (1, 1), (3, 6))])


@case
def slice_step_two_to_the_end(rng: Rng) -> Case:
    """Step-2 slices that end at INT64_MAX count their elements without overflow."""
    model = build(
        11,
        """
        (float[1,3,H,W] x) => (float[1,3,?,?] even, float[1,3,?,?] odd) {
            even = Slice(x, zeros, ends, axes, steps)
            odd = Slice(x, ones, ends, axes, steps)
        }""",
        zeros=i64([0, 0]),
        ones=i64([1, 1]),
        ends=i64([INT64_MAX] * 2),
        axes=i64([2, 3]),
        steps=i64([2, 2]),
    )
    return Case(model, [(rng.floats(1, 3, 6, 8),), (rng.floats(1, 3, 5, 7),)])


@case
def gather_negative_indices(rng: Rng) -> Case:
    """Negative scalar and matrix indices count from the end of an axis that changes size."""
    model = build(
        13,
        """
        (float[2,T,3] x, int32[2,2] index) => (float[2,3] last, float[2,2,2,3] some, int64 t) {
            last = Gather<axis=1>(x, minus_one)
            some = Gather<axis=-2>(x, index)
            shape = Shape(x)
            t = Gather(shape, minus_two)
        }""",
        minus_one=i64(-1),
        minus_two=i64(-2),
    )
    return Case(model, [(rng.floats(2, t, 3), i32([[-1, 0], [-t, 1]])) for t in (5, 2)])


@case
def rank_seven_broadcast(rng: Rng) -> Case:
    """Softmax, two-way broadcasting, ReduceSum and Transpose work at ranks 7 and 6."""
    model = build(
        13,
        """
        (float[N,1,3,2,2,3,4] mask, float[N,2,3,1,1,3,4] flow) => (float[N,2,3,2,4,2] y) {
            weights = Softmax<axis=2>(mask)
            mixed = Mul(weights, flow)
            summed = ReduceSum<keepdims=0>(mixed, taps)
            y = Transpose<perm=[0,1,4,2,5,3]>(summed)
        }""",
        taps=i64([2]),
    )
    return Case(
        model,
        [(rng.floats(n, 1, 3, 2, 2, 3, 4), rng.floats(n, 2, 3, 1, 1, 3, 4) + 2) for n in (1, 2)],
    )


@case
def gemm_bias_forms(rng: Rng) -> Case:
    """With square operands, a 1-D Gemm bias runs along rows and an (M, 1) bias down columns."""
    model = build(
        13,
        """
        (float[4,4] x) => (float[4,4] by_row, float[4,4] by_column) {
            by_row = Gemm<transB=1>(x, w, row)
            by_column = Gemm<transA=1, alpha=0.5, beta=-2.0>(x, w, column)
        }""",
        w=rng.floats(4, 4),
        row=rng.floats(4),
        column=rng.floats(4, 1),
    )
    return Case(model, [(rng.floats(4, 4),)])
