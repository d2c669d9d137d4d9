"""Seeded random cases of OpenVINO's ordinary layers, and a check of many of them in one IR."""

from dataclasses import dataclass, field, replace

import numpy as np
from harness import assert_same
from openvino_layers import Net

MAKERS = {}


@dataclass
class Case:
    """Inputs in `constants` must be constants, and those in `lists` keep their shape declared."""

    kind: str
    opset: int
    inputs: list
    attrs: dict = field(default_factory=dict)
    constants: tuple = ()
    lists: tuple = ()
    n_outputs: int = 1
    expected: list | None = None  # where OpenVINO's CPU plugin is no oracle
    equal: "Case | None" = None  # or takes only another form of this case
    folds: bool = False  # the oracle is OpenVINO's constant folding

    def add_to(self, net, feeds, constants, dynamic):
        operands = []
        for i, x in enumerate(map(np.asarray, self.inputs)):
            if i in constants:
                operands.append(net.constant(x))
            else:
                operands.append(net.parameter(x, dynamic and i not in self.lists))
                feeds.append(x)
        net.results(net.layer(self.kind, self.opset, operands, self.n_outputs, **self.attrs))

    def __str__(self):
        inputs = [x.tolist() if x.size < 9 else x.shape for x in map(np.asarray, self.inputs)]
        return f"{self.kind}-{self.opset} {inputs} {self.attrs}"


def check_cases(cases):
    """Tenon must agree on each case with fixed dims and constant lists, and with neither."""
    ours, theirs, our_feeds, their_feeds = Net(), Net(), [], []
    for case in cases:
        fixed = (*case.constants, *case.lists)
        case.add_to(ours, our_feeds, fixed, dynamic=False)
        case.add_to(ours, our_feeds, case.constants, dynamic=True)
        if case.expected is None:
            asked = case.equal or case
            asked.add_to(theirs, their_feeds, range(9) if case.folds else fixed, dynamic=False)
    actual = iter(ours.run_tenon(our_feeds))
    oracle = iter(theirs.run_openvino(their_feeds) if len(theirs.layers) else [])
    for case in cases:
        expected = case.expected or [next(oracle) for _ in range(case.n_outputs)]
        for form in ("fixed", "open"):
            try:
                assert_same([next(actual) for _ in expected], expected, rtol=2e-4, atol=2e-5)
            except AssertionError as error:
                raise AssertionError(f"{case}, with {form} dims") from error


def layers(kinds):
    """Register a function of a generator and a layer's type, for each of these types."""

    def register(function):
        MAKERS.update({kind: function for kind in kinds.split()})
        return function

    return register


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def dims(rng, least_rank=1, most_rank=4, most=5):
    return [int(n) for n in rng.integers(1, most + 1, rng.integers(least_rank, most_rank + 1))]


def floats(rng, shape, low=-3, high=3):
    return np.asarray(rng.uniform(low, high, shape), np.float32)


def integers(rng, shape, low=-9, high=9, dtype=np.int32):
    return np.asarray(rng.integers(low, high + 1, shape), dtype)


def flags(rng, shape):
    return np.asarray(rng.random(shape) < 0.5)


def numbers(rng, shape):
    return pick(rng, floats, integers)(rng, shape)


def index_list(rng, values):
    return np.asarray(values, pick(rng, np.int32, np.int64))


def some_axes(rng, rank, least=1):
    axes = rng.permutation(rank)[: rng.integers(least, rank + 1)]
    return index_list(rng, axes - rank * rng.integers(2, size=len(axes)))


def narrowed(rng, shape):
    """A shape that broadcasts to `shape`."""
    return [pick(rng, n, n, 1) for n in shape[rng.integers(len(shape) + 1) :]]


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


def window(rng, n_axes):
    """A kernel's shape, and the attributes of a window that fits 5 places."""
    kernel = rng.integers(1, 4, n_axes)
    return kernel, {
        "strides": rng.integers(1, 4, n_axes),
        "dilations": rng.integers(1, 3, n_axes),
        "pads_begin": rng.integers(0, kernel),
        "pads_end": rng.integers(0, kernel),
        "auto_pad": pick(rng, "explicit", "explicit", "valid", "same_upper", "SAME_LOWER"),
    }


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


@layers("ShapeOf NonZero")
def typed_indices(rng, kind):
    x = integers(rng, dims(rng, int(kind == "ShapeOf")), -1, 1)
    return Case(kind, 3, [x], {"output_type": pick(rng, "i32", "i64")})


@layers("Range")
def range_(rng, kind):
    step = pick(rng, -1, 1) * rng.uniform(1, 3)
    start = rng.uniform(-5, 5)
    bounds = np.float32([start, start + step * rng.uniform(1, 9), step])
    bounds = bounds.astype(pick(rng, np.float32, np.int32))
    attrs = {"output_type": pick(rng, "f32", "i32", "i64")}
    return Case(kind, pick(rng, 1, 4), [*bounds], attrs, lists=(0, 1, 2), folds=True)


@layers("Reshape")
def reshape(rng, kind):
    shape, copies = dims(rng), pick(rng, True, False)
    target = [0 if copies else shape[0], *rng.permutation(shape[1:]), 1]
    target[rng.integers(1, len(target))] = -1
    target = np.asarray(target, np.int64)
    if rng.random() < 0.2:
        shape, target, copies = [2, 0], np.uint64([0, 3]), False
    return Case(kind, 1, [floats(rng, shape), target], {"special_zero": copies}, lists=(1,))


@layers("Squeeze")
def squeeze(rng, kind):
    shape = dims(rng, most=2)
    inputs = [floats(rng, shape), some_axes(rng, len(shape), 0)][: rng.integers(1, 3)]
    return Case(kind, 15, inputs, {"allow_axis_skip": True}, pick(rng, (), (1,)), lists=(1,))


@layers("Unsqueeze")
def unsqueeze(rng, kind):
    shape = dims(rng, 0, 3)
    axes = index_list(rng, rng.permutation(len(shape) + 2)[:2])
    return Case(kind, 1, [floats(rng, shape), pick(rng, axes, np.int64(-1))], lists=(1,))


@layers("Broadcast")
def broadcast(rng, kind):
    shape, mode = dims(rng), pick(rng, "numpy", "bidirectional", "explicit", "pdpd")
    mapping = np.sort(rng.permutation(len(shape))[: rng.integers(1, len(shape) + 1)])
    own = {"explicit": np.take(shape, mapping), "pdpd": shape[: len(mapping)]}
    x = floats(rng, own.get(mode, narrowed(rng, shape)))
    target = index_list(rng, (narrowed(rng, shape) or [1]) if mode == "bidirectional" else shape)
    inputs = [x, target, mapping][: 2 + (mode == "explicit")]
    case = Case(kind, 3, inputs, {"mode": mode}, lists=(1, 2), folds=True)
    if mode == "pdpd":
        case.expected = [np.broadcast_to(x.T, shape[::-1]).T]
    return case


@layers("Tile")
def tile(rng, kind):
    inputs = [floats(rng, dims(rng)), index_list(rng, dims(rng, most=3))]
    return Case(kind, 1, inputs, lists=(1,), folds=True)


@layers("Transpose")
def transpose(rng, kind):
    shape = dims(rng)
    order = index_list(rng, pick(rng, rng.permutation(len(shape)), rng.permutation(len(shape)), []))
    return Case(kind, 1, [numbers(rng, shape), order], lists=(1,))


@layers("Concat Split VariadicSplit")
def parts(rng, kind):
    shape, lengths = dims(rng), dims(rng)
    axis = rng.integers(-len(shape), len(shape))
    if kind == "Split":
        lengths = lengths[:1] * len(lengths)
    shape[axis] = sum(lengths)
    x, n = floats(rng, shape), len(lengths)
    if kind == "Concat":
        return Case(kind, 1, np.split(x, np.cumsum(lengths)[:-1], axis), {"axis": axis})
    lengths[rng.integers(n)] = -1
    inputs = [x, axis, index_list(rng, lengths)][: 2 + (kind != "Split")]
    return Case(kind, 1, inputs, {"num_splits": n}, constants=(1,), lists=(2,), n_outputs=n)


@layers("Reverse")
def reverse(rng, kind):
    shape = dims(rng)
    indices = some_axes(rng, len(shape)) % len(shape)
    mode, axes = pick(rng, ("index", indices), ("mask", flags(rng, len(shape))))
    return Case(kind, 1, [floats(rng, shape), axes], {"mode": mode}, lists=(1,), folds=True)


@layers("ReverseSequence")
def reverse_sequence(rng, kind):
    shape = dims(rng, 2)
    batch, time = rng.permutation(len(shape))[:2]
    inputs = [floats(rng, shape), integers(rng, shape[batch], 1, shape[time])]
    return Case(kind, 1, inputs, {"batch_axis": batch, "seq_axis": time - len(shape)})


@layers("BatchToSpace SpaceToBatch")
def blocks(rng, kind):
    rank = rng.integers(2, 6)
    block = np.int64([1, *rng.integers(1, 4, rank - 1)])
    begin, end = rng.integers(0, 2, (2, rank)) * (np.arange(rank) > 0)
    shape = rng.integers(3, 5, rank)
    if kind == "BatchToSpace":
        shape[0] *= np.prod(block)
    else:
        shape = shape * block - begin - end
    return Case(kind, 2, [floats(rng, shape), block, begin, end], lists=(1, 2, 3), folds=True)


@layers("Col2Im")
def col2im(rng, kind):
    kernel, attrs = window(rng, 2)
    size = rng.integers(7, 10, 2)
    room = size + attrs["pads_begin"] + attrs["pads_end"] - attrs["dilations"] * (kernel - 1) - 1
    shape = [*pick(rng, [], [2]), 2 * np.prod(kernel), np.prod(room // attrs["strides"] + 1)]
    del attrs["auto_pad"]
    return Case(kind, 15, [floats(rng, shape), size, kernel], attrs, lists=(1, 2))


@layers("Slice SliceScatter")
def slices(rng, kind):
    x = floats(rng, dims(rng, most=7))
    axes = some_axes(rng, x.ndim).astype(np.int64)
    has_axes = rng.random() < 0.7
    axes = axes if has_axes else np.arange(len(axes))
    steps = rng.choice([-2, -1, 1, 1, 2], len(axes))
    starts = rng.integers(-np.take(x.shape, axes), np.take(x.shape, axes))
    stops = np.where(rng.random(len(axes)) < 0.7, np.sign(steps) * (2**31 - 1), starts + steps)
    bounds = [starts, stops, steps, axes][: 3 + has_axes]
    if kind == "Slice":
        return Case(kind, 8, [x, *bounds], lists=(1, 2, 3, 4))
    where = [slice(None)] * x.ndim
    for axis, *entry in zip(axes, starts, stops, steps, strict=True):
        where[axis] = slice(*entry)
    updates = floats(rng, x[tuple(where)].shape)
    return Case(kind, 15, [x, updates, *bounds], lists=(2, 3, 4, 5), folds=True)


@layers("GatherElements")
def gather_elements(rng, kind):
    x = floats(rng, dims(rng))
    axis, shape = rng.integers(-x.ndim, x.ndim), [*x.shape]
    shape[axis] = 3
    return Case(kind, 6, [x, integers(rng, shape, 0, x.shape[axis] - 1)], {"axis": axis})


@layers("GatherND")
def gather_nd(rng, kind):
    batch, indexed = dims(rng, 0, 2, 3), dims(rng, 1, 2)
    x = floats(rng, [*batch, *indexed, *dims(rng, 0, 1)])
    indices = rng.integers(0, indexed, [*batch, *dims(rng, 1, 2, 3), len(indexed)])
    return Case(kind, pick(rng, 5, 8), [x, indices], {"batch_dims": len(batch)}, lists=(1,))


@layers("ScatterNDUpdate")
def scatter_nd(rng, kind):
    indexed, rest = dims(rng, 1, 2), dims(rng, 0, 2)
    places = rng.permutation(np.prod(indexed))[:3]
    indices = np.stack(np.unravel_index(places, indexed), -1)
    inputs = [floats(rng, [*indexed, *rest]), indices, floats(rng, [len(places), *rest])]
    reduction = pick(rng, "none", "sum", "sub", "prod", "min", "max")
    return Case(kind, 15, inputs, {"reduction": reduction}, lists=(1,))


@layers("SegmentMax")
def segment_max(rng, kind):
    x = floats(rng, dims(rng))
    inputs = [x, np.sort(integers(rng, len(x), 0, 4)), np.int32(rng.integers(1, 8))]
    attrs = {"fill_mode": pick(rng, "zero", "lowest")}
    return Case(kind, 16, inputs[: rng.integers(2, 4)], attrs, lists=(1, 2))


@layers("GridSample")
def grid_sample(rng, kind):
    inputs = [floats(rng, [2, 3, *rng.integers(2, 7, 2)]), floats(rng, [2, 3, 4, 2], -1.3, 1.3)]
    attrs = {"mode": pick(rng, "bilinear", "bicubic", "nearest")}
    attrs |= {"padding_mode": pick(rng, "zeros", "border", "reflection")}
    return Case(kind, 9, inputs, attrs | {"align_corners": pick(rng, True, False)})


@layers("Unique")
def unique(rng, kind):
    x = integers(rng, dims(rng, 1, 2), 0, 2)
    inputs = [x, np.int64(rng.integers(-x.ndim, x.ndim))][: rng.integers(1, 3)]
    attrs = {"sorted": pick(rng, True, False), "index_element_type": pick(rng, "i32", "i64")}
    attrs |= {"count_element_type": pick(rng, "i32", "i64")}
    return Case(kind, 10, inputs, attrs, constants=(1,), n_outputs=4)


@layers("SearchSorted")
def search_sorted(rng, kind):
    batch, dtype = dims(rng, 0, 2), pick(rng, np.float32, np.int64)
    rows = np.sort(integers(rng, [*pick(rng, batch, []), 7], -4, 4, dtype))
    inputs = [rows, integers(rng, [*batch, 5], -5, 5, dtype)]
    return Case(kind, 15, inputs, {"right_mode": pick(rng, True, False)})


@layers("Histc")
def histc(rng, kind):
    low, high = pick(rng, (0, 0), (-1.5, 2))
    attrs = {"bins": rng.integers(1, 9), "min": low, "max": high}
    attrs |= {"preserve_input_type": pick(rng, True, False)}
    return Case(kind, 17, [floats(rng, dims(rng))], attrs)


@layers("SparseFillEmptyRows")
def fill_empty_rows(rng, kind):
    shape = rng.integers(2, 6, 2)
    indices = rng.permutation(np.argwhere(np.ones(shape)))[: rng.integers(1, 5)]
    inputs = [floats(rng, len(indices)), shape, indices, floats(rng, [])]
    return Case(kind, 16, inputs, lists=(1, 3), n_outputs=3)
