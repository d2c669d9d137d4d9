"""Patterns that tempt an optimiser into a wrong rewrite."""

from __future__ import annotations

from .case import BN_EPSILON, Case, Rng, build, case, i64


@case
def conv_bn_relu_intermediates_are_outputs(rng: Rng) -> Case:
    """Fusing Conv, BatchNormalization and Relu must keep the intermediates that are outputs."""
    model = build(
        15,
        f"""
        (float[1,3,6,6] x) => (float[1,4,4,4] y, float[1,4,4,4] conv, float[1,4,4,4] normal) {{
            conv = Conv(x, w)
            normal = BatchNormalization<epsilon={BN_EPSILON}>
                (conv, bn_scale, bn_bias, bn_mean, bn_var)
            y = Relu(normal)
        }}""",
        w=rng.floats(4, 3, 3, 3),
        **rng.batch_norm("bn", 4),
    )
    return Case(model, [(rng.floats(1, 3, 6, 6),)])


@case
def convs_share_weights(rng: Rng) -> Case:
    """Folding a different BatchNormalization into each Conv must not alter shared weights."""
    model = build(
        15,
        f"""
        (float[1,3,6,6] x, float[1,3,4,5] z) => (float[1,4,4,4] p, float[1,4,2,3] q) {{
            xc = Conv(x, w, b)
            p = BatchNormalization<epsilon={BN_EPSILON}>(xc, p_scale, p_bias, p_mean, p_var)
            zc = Conv(z, w, b)
            q = BatchNormalization<epsilon={BN_EPSILON}>(zc, q_scale, q_bias, q_mean, q_var)
        }}""",
        w=rng.floats(4, 3, 3, 3),
        b=rng.floats(4),
        **rng.batch_norm("p", 4),
        **rng.batch_norm("q", 4),
    )
    return Case(model, [(rng.floats(1, 3, 6, 6), rng.floats(1, 3, 4, 5))])


@case
def conv_relu_then_bn(rng: Rng) -> Case:
    """A BatchNormalization after Relu must not be folded into the Conv before the Relu."""
    model = build(
        15,
        f"""
        (float[1,3,5,5] x) => (float[1,4,3,3] y) {{
            conv = Conv(x, w)
            active = Relu(conv)
            y = BatchNormalization<epsilon={BN_EPSILON}>
                (active, bn_scale, bn_bias, bn_mean, bn_var)
        }}""",
        w=rng.floats(4, 3, 3, 3),
        **rng.batch_norm("bn", 4),
    )
    return Case(model, [(rng.floats(1, 3, 5, 5),)])


@case
def conv_residual_broadcasts(rng: Rng) -> Case:
    """A residual added to a grouped Conv is the same size, smaller or larger, run by run."""
    model = build(
        13,
        """
        (float[1,4,4,4] x, float[N,4,H,W] skip) => (float[N,4,4,4] y) {
            conv = Conv<group=2>(x, w, b)
            sum = Add(conv, skip)
            y = Relu(sum)
        }""",
        w=rng.floats(4, 2, 1, 1),
        b=rng.floats(4),
    )
    shapes = ((1, 4, 4, 4), (1, 4, 1, 1), (3, 4, 4, 1))
    return Case(model, [(rng.floats(1, 4, 4, 4), rng.floats(*shape)) for shape in shapes])


@case
def pad_then_average_pool(rng: Rng) -> Case:
    """Zeros from a Pad node count in the average, while the pool's own pads do not."""
    model = build(
        19,
        """
        (float[1,2,4,5] x) => (float[1,2,6,7] y) {
            padded = Pad(x, pads)
            y = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(padded)
        }""",
        pads=i64([0, 0, 1, 1, 0, 0, 1, 1]),
    )
    return Case(model, [(rng.floats(1, 2, 4, 5) + 2,)])


@case
def operands_read_again_later(rng: Rng) -> Case:
    """Element-wise nodes must not overwrite an input, weight or value that is needed later."""
    model = build(
        14,
        """
        (float[3,8] x) => (float[3,8] y) {
            shifted = Add(bias, x)
            active = Relu(shifted)
            square = Mul(active, active)
            mixed = Sub(square, shifted)
            y = Sum(mixed, x, active, mixed)
        }""",
        bias=rng.floats(3, 8),
    )
    return Case(model, [(rng.floats(3, 8),), (rng.floats(3, 8),)])
