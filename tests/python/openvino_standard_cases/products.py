"""Reductions, windows and products."""

from dataclasses import replace

import numpy as np
from arrays import pick

from .case import (
    Case,
    dims,
    flags,
    floats,
    index_list,
    integers,
    layers,
    narrowed,
    numbers,
    some_axes,
    window,
)


@layers("ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum")
@layers("ReduceLogicalAnd ReduceLogicalOr")
def reduction(rng, kind):
    shape = dims(rng, most=3)
    is_exact = kind in ("ReduceMax", "ReduceMin", "ReduceSum", "ReduceL1")
    x = (flags if "Logical" in kind else numbers if is_exact else floats)(rng, shape)
    axes = some_axes(rng, len(shape), int(kind in ("ReduceL1", "ReduceL2")))
    if rng.random() < 0.3:
        x, axes = np.resize(x, [2, 3, 2, 2]), np.int64([-1, 2])
    return Case(kind, 4, [x, axes], {"keep_dims": pick(rng, True, False)}, lists=(1,), folds=True)


@layers("CumSum")
def cum_sum(rng, kind):
    shape = dims(rng)
    x, axis = floats(rng, shape), some_axes(rng, len(shape))[0]
    attrs = {"exclusive": pick(rng, True, False), "reverse": pick(rng, True, False)}
    case = Case(kind, 3, [x, axis], attrs, lists=(1,))
    return replace(case, inputs=[x], equal=case) if axis == 0 else case


@layers("AvgPool")
def avg_pool(rng, kind):
    n_axes, opset = rng.integers(1, 4), pick(rng, 1, 14, 16)
    kernel, attrs = window(rng, n_axes)
    rounding = pick(rng, "floor", "ceil", "ceil_torch" if opset > 1 else "ceil")
    attrs |= {"kernel": kernel, "exclude-pad": pick(rng, True, False), "rounding_type": rounding}
    attrs["strides"] = np.minimum(attrs["strides"], kernel)
    if rounding == "ceil" and attrs["exclude-pad"]:  # The mean of padding alone is undefined.
        attrs["pads_end"] *= 0
    if opset < 16:
        del attrs["dilations"]
    return Case(kind, opset, [floats(rng, [2, 3, *rng.integers(7, 10, n_axes)])], attrs)


@layers("Convolution GroupConvolution ConvolutionBackpropData GroupConvolutionBackpropData")
def convolution(rng, kind):
    n_axes, n_in, n_out = rng.integers(1, 4, 3)
    groups = [rng.integers(1, 4)] if kind.startswith("Group") else []
    kernel, attrs = window(rng, n_axes)
    sizes = rng.integers(5, 8, n_axes)
    x = floats(rng, [2, n_in * np.prod(groups, dtype=int), *sizes], -1, 1)
    if "Backprop" not in kind:
        return Case(kind, 1, [x, floats(rng, [*groups, n_out, n_in, *kernel])], attrs, lists=(1,))

    inputs = [x, floats(rng, [*groups, n_in, n_out, *kernel])]
    attrs["output_padding"] = rng.integers(0, attrs["strides"])
    if rng.random() < 0.5:
        whole = (sizes - 1) * attrs["strides"] + (kernel - 1) * attrs["dilations"] + 1
        inputs.append(index_list(rng, whole - rng.integers(0, 3, n_axes)))
    case = Case(kind, 1, inputs, attrs, lists=(1, 2))
    if groups:
        w = np.einsum("gh,gio...->giho...", np.eye(groups[0], dtype=np.float32), inputs[1])
        dense = [x, w.reshape(x.shape[1], -1, *kernel), *inputs[2:]]
        case.equal = replace(case, kind="ConvolutionBackpropData", inputs=dense)
    return case


@layers("MatMul")
def matmul(rng, kind):
    batch, (m, k, n) = dims(rng, 0, 2, 3), rng.integers(1, 9, 3)
    flips = pick(rng, True, False), pick(rng, True, False)
    a = [*narrowed(rng, batch), *([k, m] if flips[0] else [m, k])]
    b = [*narrowed(rng, batch), *([n, k] if flips[1] else [k, n])]
    make = pick(rng, floats, floats, integers)
    inputs = [make(rng, pick(rng, a, a, [k])), make(rng, pick(rng, b, b, [k]))]
    attrs = {"transpose_a": flips[0], "transpose_b": flips[1]}
    return Case(kind, 1, inputs, attrs, lists=(1,), folds=True)


@layers("GroupedMatMul")
def grouped_matmul(rng, kind):
    n_groups, m, k, n = rng.integers(1, 6, 4)
    b = floats(rng, [n_groups, n, k])
    if rng.random() < 0.5:
        a = floats(rng, [n_groups, m, k])
        return Case(kind, 17, [a, b], expected=[a @ b.mT])
    ends = np.cumsum(rng.integers(0, 3, n_groups), dtype=np.int32) + 1
    a = floats(rng, [ends[-1], k])
    y = np.concatenate([rows @ w.T for rows, w in zip(np.split(a, ends[:-1]), b, strict=True)])
    return Case(kind, 17, [a, b, ends], expected=[y])


@layers("Einsum")
def einsum(rng, kind):
    equation = pick(rng, "ab,bc->ac", "abc,adc->abd", "aab->ba", "ab,b", "ab,ab,bc->c")
    sizes = dict(zip("abcd", rng.integers(1, 5, 4), strict=True))
    terms = equation.partition("->")[0].replace(" ", "").split(",")
    inputs = [floats(rng, [sizes[letter] for letter in term]) for term in terms]
    return Case(kind, 7, inputs, {"equation": equation})


@layers("Inverse")
def inverse(rng, kind):
    n = rng.integers(1, 6)
    x = floats(rng, [*dims(rng, 0, 2, 3), n, n], -1, 1) + 4 * rng.permutation(np.eye(n, dtype="f4"))
    return Case(kind, 14, [x], {"adjoint": pick(rng, True, False)})


@layers("ScaledDotProductAttention")
def attention(rng, kind):
    batch, (n_queries, n_keys, size, width) = dims(rng, 1, 3, 3), rng.integers(1, 7, 4)
    shapes = [n_queries, size], [n_keys, size], [n_keys, width]
    inputs = [floats(rng, [*batch, *shape], -1, 1) for shape in shapes]
    scores = [*narrowed(rng, batch), pick(rng, n_queries, 1), n_keys]
    inputs.append(pick(rng, floats(rng, scores), flags(rng, scores) | (np.arange(n_keys) == 0)))
    inputs += [floats(rng, [], 0.1, 1), floats(rng, [*batch, 1, 1])]
    attrs = {"causal": pick(rng, True, False, False)}
    return Case(kind, 13, inputs[: rng.integers(3, 7)], attrs, lists=(4,), folds=True)
