"""Special values and quantisation."""

from __future__ import annotations

import numpy as np

from .case import Case, Rng, build, case, f32, i64


@case
def softmax_masked_and_large(rng: Rng) -> Case:
    """Softmax gives 0 for -inf, and finite values for logits far outside the range of exp."""
    model = build(
        13,
        """
        (float[4,19] x, bool[4,19] keep) => (float[4,19] y) {
            masked = Where(keep, x, minus_infinity)
            y = Softmax(masked)
        }""",
        minus_infinity=f32(-np.inf),
    )
    x = rng.floats(4, 19) * 4 + f32([[0], [120], [-300], [20000]])
    keep = np.arange(19) >= i64([[18], [3], [16], [0]])
    return Case(model, [(x, keep)])


@case
def min_max_propagate_nan(rng: Rng) -> Case:
    """Min and Max return NaN from either side, for a scalar too, unlike C's fmin and fmax."""
    model = build(
        13,
        """
        (float[19] x, float bound) => (float[19] low, float[19] high) {
            low = Min(x, bound)
            high = Max(bound, x)
        }""",
    )
    x = rng.floats(19)
    x[[0, 5, 9, 12, 18]] = np.nan, np.inf, np.nan, -np.inf, np.nan
    return Case(model, [(x, f32(0.25)), (x, f32(np.nan))])


@case
def qdq_conv_per_channel(rng: Rng) -> Case:
    """A QDQ Conv has per-channel weight and int32 bias scales, and pads with the zero point."""
    w_scale = f32([1 / 64, 1 / 256, 1 / 128])
    model = build(
        19,
        """
        (float[1,3,5,5] x) => (uint8[1,3,5,5] y) {
            xq = QuantizeLinear(x, x_scale, x_zero)
            xd = DequantizeLinear(xq, x_scale, x_zero)
            w = DequantizeLinear<axis=0>(wq, w_scale, w_zero)
            b = DequantizeLinear<axis=0>(bq, b_scale)
            conv = Conv<pads=[1,1,1,1]>(xd, w, b)
            y = QuantizeLinear(conv, y_scale, y_zero)
        }""",
        x_scale=f32(1 / 32),
        x_zero=np.array(100, np.uint8),
        w_scale=w_scale,
        wq=rng.ints(-127, 127, 3, 3, 3, 3, dtype=np.int8),
        w_zero=np.zeros(3, np.int8),
        bq=rng.ints(-4000, 4000, 3, dtype=np.int32),
        b_scale=w_scale / 32,
        y_scale=f32(1 / 8),
        y_zero=np.array(120, np.uint8),
    )
    return Case(model, [(rng.floats(1, 3, 5, 5) * 5,)])
