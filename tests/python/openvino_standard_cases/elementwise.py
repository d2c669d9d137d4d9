"""Functions, activations, normalisations, arithmetic and conversions."""

import numpy as np
from arrays import pick

from .case import Case, dims, flags, floats, integers, layers, narrowed, numbers

DOMAINS = {"Acosh": (1, 9), "Log": (0.1, 9), "Sqrt": (0, 9), "Tan": (-1.4, 1.4)}
DOMAINS |= dict.fromkeys(["Acos", "Asin", "Atanh", "ErfInv"], (-0.99, 0.99))


@layers("Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Exp Log Sigmoid Sin Sinh Sqrt Tan Tanh")
def function(rng, kind):
    low, high = DOMAINS.get(kind, (-3, 3))
    if high >= 1 and rng.random() < 0.3:
        return Case(kind, 4, [integers(rng, dims(rng), np.ceil(low), int(high))], folds=True)
    return Case(kind, 4, [floats(rng, dims(rng, 0), low, high)])


@layers("HSigmoid HSwish Mish SoftPlus SoftSign ErfInv")
def float_function(rng, kind):
    x = floats(rng, dims(rng), *DOMAINS.get(kind, (-5, 5)))
    return Case(kind, 17 if kind == "ErfInv" else 9, [x])


@layers("Abs Negative Sign Ceiling Floor ReLU Identity")
def exact_function(rng, kind):
    return Case(kind, 16, [numbers(rng, dims(rng))])


@layers("IsFinite IsInf IsNaN")
def classification(rng, kind):
    x = rng.choice(np.float32([0, 1, np.inf, -np.inf, np.nan]), dims(rng))
    signs = {"detect_negative": pick(rng, True, False), "detect_positive": pick(rng, True, False)}
    return Case(kind, 10, [x], signs)


@layers("LogicalNot BitwiseNot")
def negation(rng, kind):
    return Case(kind, 13, [pick(rng, flags, flags if kind == "LogicalNot" else integers)(rng, [7])])


@layers("Elu Gelu Clamp")
def activation_with_attributes(rng, kind):
    attrs = {"alpha": rng.random(), "approximation_mode": pick(rng, "ERF", "tanh")}
    attrs |= {"min": rng.uniform(-3, -1), "max": pick(rng, rng.uniform(1, 3), "3.4e38")}
    return Case(kind, 7, [(numbers if kind == "Clamp" else floats)(rng, dims(rng))], attrs)


@layers("HardSigmoid Selu Swish")
def activation_with_inputs(rng, kind):
    n = rng.integers(2) if kind == "Swish" else 2
    extras = [floats(rng, [1] if kind == "Selu" else [], 0.1, 2) for _ in range(n)]
    return Case(kind, 4, [floats(rng, dims(rng)), *extras], lists=(1, 2))


@layers("PReLU")
def prelu(rng, kind):
    shape = dims(rng, 2)
    slope = floats(rng, pick(rng, [1], shape[1:2], shape[-1:], narrowed(rng, shape) or [1]))
    return Case(kind, 1, [floats(rng, shape), slope], constants=pick(rng, (), (1,)), folds=True)


@layers("SoftMax LogSoftmax")
def softmax(rng, kind):
    shape = dims(rng)
    return Case(kind, 8, [floats(rng, shape)], {"axis": rng.integers(-len(shape), len(shape))})


@layers("BatchNormInference")
def batch_norm(rng, kind):
    x = floats(rng, dims(rng, 2))
    gamma, beta, mean, variance = floats(rng, [4, x.shape[1]], 0.1, 2)
    opset, first = pick(rng, (1, [gamma, beta, x]), (5, [x, gamma, beta]))
    return Case(kind, opset, [*first, mean, variance], {"epsilon": 0.01})


@layers("GroupNormalization")
def group_norm(rng, kind):
    n_groups = rng.integers(1, 4)
    x = floats(rng, [2, 2 * n_groups, *dims(rng, 1, 3)])
    inputs = [x, *floats(rng, [2, x.shape[1]])]
    return Case(kind, 12, inputs, {"num_groups": n_groups, "epsilon": 0.01}, lists=(1, 2))


def broadcasting(rng, kind):
    """Two shapes, and the attributes under which they fit. OpenVINO has pdpd for few layers."""
    shape = dims(rng)
    axis = rng.integers(len(shape))
    if kind in ("Add", "Subtract", "Multiply") and rng.random() < 0.5:
        attrs = {"auto_broadcast": "pdpd", "auto_broadcast.auto_broadcast_axis": axis}
        return shape, shape[axis : rng.integers(axis, len(shape)) + 1], attrs
    return pick(
        rng,
        (narrowed(rng, shape), narrowed(rng, shape), {}),
        (shape, narrowed(rng, shape), {"auto_broadcast": "NUMPY"}),
        (shape, shape, {"auto_broadcast": "none"}),
    )


@layers("Add Subtract Multiply Maximum Minimum SquaredDifference Mod")
def arithmetic(rng, kind):
    a, b, attrs = broadcasting(rng, kind)
    make = pick(rng, floats, integers)
    a, b = make(rng, a), make(rng, b)
    return Case(kind, 1, [a, np.where(b == 0, 3, b)], attrs, folds=True)


@layers("Power")
def power(rng, kind):
    shape = dims(rng)
    exponent = pick(rng, floats(rng, narrowed(rng, shape)), *np.float32([2, -1, 0.5, -0.5]))
    return Case(kind, 1, [floats(rng, shape, 0.1, 3), exponent], lists=(1,))


@layers("Equal NotEqual Greater GreaterEqual Less LessEqual")
def comparison(rng, kind):
    *shapes, attrs = broadcasting(rng, kind)
    dtype = pick(rng, np.float32, np.int32, np.int64, bool)
    return Case(kind, 1, [integers(rng, shape, -1, 1, dtype) for shape in shapes], attrs)


@layers("LogicalAnd LogicalOr LogicalXor Xor BitwiseAnd BitwiseOr BitwiseXor")
def logic(rng, kind):
    *shapes, attrs = broadcasting(rng, kind)
    make = pick(rng, flags, integers) if kind.startswith("Bit") else flags
    return Case(kind, 1 if kind == "Xor" else 13, [make(rng, s) for s in shapes], attrs, folds=True)


@layers("BitwiseLeftShift BitwiseRightShift")
def shift(rng, kind):
    shape, dtype = dims(rng), pick(rng, np.int8, np.uint8, np.int32, np.int64)
    x = integers(rng, shape, -100, 100, np.int64).astype(dtype)
    return Case(kind, 15, [x, integers(rng, narrowed(rng, shape), 0, 6, dtype)], folds=True)


@layers("Select")
def select(rng, kind):
    shape, make = dims(rng), pick(rng, floats, integers)
    condition = flags(rng, narrowed(rng, shape))
    return Case(kind, 1, [condition, make(rng, shape), make(rng, narrowed(rng, shape))])


TYPES = {"f32": "f4", "f16": "f2", "i32": "i4", "I64": "i8", "u8": "u1", "i8": "i1", "boolean": "?"}


@layers("Convert ConvertLike")
def convert(rng, kind):
    name = pick(rng, *TYPES)
    x = floats(rng, dims(rng), 0, 100).astype(pick(rng, *TYPES.values()))
    if kind == "Convert":
        return Case(kind, 1, [x], {"destination_type": name}, folds=True)
    return Case(kind, 1, [x, np.zeros(2, TYPES[name])], folds=True)


@layers("ConvertPromoteTypes")
def promote(rng, kind):
    types = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]
    inputs = [np.ones(pick(rng, [], [2]), pick(rng, *types)) for _ in range(2)]
    attrs = {"promote_unsafe": True, "pytorch_scalar_promotion": pick(rng, True, False)}
    return Case(kind, 14, inputs, attrs, n_outputs=2, folds=True)


@layers("FakeConvert")
def fake_convert(rng, kind):
    shape = dims(rng)
    scale, shift = floats(rng, [2, *narrowed(rng, shape)], 0.5, 300)
    inputs = [floats(rng, shape), scale, shift][: rng.integers(2, 4)]
    return Case(kind, 13, inputs, {"destination_type": pick(rng, "f8e4m3", "f8e5m2")}, folds=True)


@layers("FakeQuantize")
def fake_quantize(rng, kind):
    shape = dims(rng)
    inner, outer = narrowed(rng, shape), narrowed(rng, shape)
    low, high = floats(rng, inner, -2, 0), floats(rng, inner, 0.1, 2)
    ranges = [*pick(rng, (low, high), (low, high), (high, low), (low, low))]
    ranges += [floats(rng, outer), floats(rng, outer)]
    attrs = {"levels": pick(rng, 2, 5, 16, 255, 256)}
    return Case(kind, 1, [floats(rng, shape), *ranges], attrs, lists=(1, 2, 3, 4), folds=True)
