"""Inputs and outputs with an empty name, and old opsets."""

from __future__ import annotations

import numpy as np

from .case import Array, Case, Rng, build, case, f32, i64
from .oracles import sigmoid, softmax


@case
def clip_bounds_omitted(rng: Rng) -> Case:
    """Clip with an empty name for min, for max or for both leaves that side open."""
    model = build(
        13,
        """
        (float[3,7] x, float bound) => (float[3,7] capped, float[3,7] raised, float[3,7] same) {
            capped = Clip(x, "", bound)
            raised = Clip(x, bound, "")
            same = Clip(x, "", "")
        }""",
    )
    return Case(model, [(rng.floats(3, 7) * 10, f32(bound)) for bound in (6, -2)])


@case
def gru_optional_slots_omitted(rng: Rng) -> Case:
    """GRU finds its initial state after two omitted inputs and skips its omitted output."""
    w, r = rng.floats(1, 12, 3), rng.floats(1, 12, 4)
    model = build(
        14,
        """
        (float[T,2,3] x, float[1,2,4] state) => (float[1,2,4] last) {
            "", last = GRU<hidden_size=4>(x, w, r, "", "", state)
        }""",
        w=w,
        r=r,
    )

    def oracle(x: Array, h: Array) -> list[Array]:
        for step in x:
            update, reset = np.split(sigmoid(step @ w[0, :8].T + h @ r[0, :8].T), 2, -1)
            candidate = np.tanh(step @ w[0, 8:].T + (reset * h) @ r[0, 8:].T)
            h = (1 - update) * candidate + update * h
        return [h]

    return Case(model, [(rng.floats(t, 2, 3), rng.floats(1, 2, 4)) for t in (4, 1)], oracle)


# Old opsets.


@case
def opset7_upsample(rng: Rng) -> Case:
    """Upsample-7 reads its scales from an attribute, with a different scale on each axis."""
    model = build(
        7,
        """
        (float[1,2,H,W] x) => (float[1,2,?,?] y) {
            y = Upsample<mode="nearest", scales=[1.0, 1.0, 2.0, 3.0]>(x)
        }""",
    )
    data_sets = [(rng.floats(1, 2, 3, 4),), (rng.floats(1, 2, 1, 2),)]
    return Case(model, data_sets, lambda x: [x.repeat(2, 2).repeat(3, 3)])


@case
def opset9_attribute_forms(rng: Rng) -> Case:
    """Pad, Clip, Slice, Unsqueeze and ReduceSum take attributes that later became inputs."""
    model = build(
        9,
        """
        (float[2,3,4] x) => (float[1,2,4] y) {
            padded = Pad<pads=[0,1,0,0,0,2], value=0.25>(x)
            clipped = Clip<min=-0.5, max=0.75>(padded)
            sliced = Slice<starts=[1], ends=[1000], axes=[2]>(clipped)
            wide = Unsqueeze<axes=[0]>(sliced)
            y = ReduceSum<axes=[3], keepdims=0>(wide)
        }""",
    )

    def oracle(x: Array) -> list[Array]:
        padded = np.pad(x, [(0, 0), (1, 0), (0, 2)], constant_values=0.25)
        return [padded.clip(-0.5, 0.75)[None, ..., 1:].sum(3)]

    return Case(model, [(rng.floats(2, 3, 4),)], oracle)


@case
def opset11_softmax_flattens(rng: Rng) -> Case:
    """Softmax-11 spans all axes from `axis` on, per the spec; the reference errs."""
    model = build(
        11,
        """
        (float[2,3,2,4] x) => (float[2,3,2,4] from_one, float[2,3,2,4] from_two) {
            from_one = Softmax(x)
            from_two = Softmax<axis=2>(x)
        }""",
    )
    data_sets = [(rng.floats(2, 3, 2, 4) * 3,)]
    return Case(model, data_sets, lambda x: [softmax(x, (1, 2, 3)), softmax(x, (2, 3))])


@case
def opset11_squeeze_without_axes(rng: Rng) -> Case:
    """Squeeze without axes drops whichever axes are 1 in this run, down to a scalar."""
    model = build(
        11,
        """
        (float[N,1,H,W] x) => (int64[R] shape, float[?] flat) {
            squeezed = Squeeze(x)
            shape = Shape(squeezed)
            flat = Reshape(squeezed, any)
        }""",
        any=i64([-1]),
    )
    return Case(model, [(rng.floats(*s),) for s in ((2, 1, 3, 4), (1, 1, 3, 1), (1, 1, 1, 1))])
