"""Reductions and ranking."""

import numpy as np

from .draw import BYTES, I32, I64, F, case


@case("MEAN SUM", F, I32, *BYTES)
@case("REDUCE_MAX REDUCE_MIN", F, I32, np.int8)
@case("REDUCE_PROD")
@case("REDUCE_ANY REDUCE_ALL", bool)
def reduce(d, name):
    shape = d.shape()
    axes = [d.axis(len(shape)) for _ in range(d.int(1, 3))]
    if d.is_quantized and d.flag():
        shape, axes = d.shape(4, 4), [1, 2]
    y = d.result(30 if name == "SUM" else 3) if name in ("MEAN", "SUM") else None
    return d.op(name, [d.data(shape), d.argument(axes)], y, keep_dims=d.flag())


@case("ARG_MAX ARG_MIN", F, np.int8)
def find_extreme(d, name):
    shape, is_wide = d.shape(), d.flag()
    inputs = [d.data(shape), d.argument(d.axis(len(shape)))]
    d.tolerance = {}
    return d.op(name, inputs, I64 if is_wide else I32, output_type=4 if is_wide else 2)


@case("TOPK_V2", F, I32)
def top_k(d, name):
    shape = d.shape()
    return d.op(name, [d.data(shape), d.argument(d.int(1, shape[-1]))], [d.dtype, I32])


@case("CUMSUM", F, I32)
def cumsum(d, name):
    shape = d.shape()
    inputs = [d.data(shape), d.argument(d.axis(len(shape)))]
    return d.op(name, inputs, exclusive=d.flag(), reverse=d.flag())
