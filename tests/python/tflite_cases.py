"""For each TFLite builtin, a recipe that draws a model of random shapes and options."""

import numpy as np
from tflite_models import NONE, RELU, RELU6, RELU_N1_TO_1, Model, check, run_litert

CASES = {}
F, I32, I64 = np.float32, np.int32, np.int64


def case(names, *variants):
    """Register a recipe for these operators, once for each variant."""

    def register(recipe):
        for name in names.split():
            for variant in variants or [F]:
                label = getattr(variant, "__name__", variant)
                CASES[f"{name}-{label}"] = recipe, name, variant
        return recipe

    return register


class Draw(Model):
    """A model under construction. If `is_open`, arguments are fed and dims are dynamic.

    A `dtype` of int8, uint8 or int16 stands for quantised numbers.
    """

    def __init__(self, rng, dtype, is_open):
        super().__init__()
        self.rng, self.dtype, self.is_open = rng, dtype, is_open
        self.is_quantized = dtype in (np.int8, np.uint8, np.int16)
        self.tolerance = {"steps": int(self.is_quantized)}
        self.closed = []  # the tensors whose dims a converter never leaves open

    def int(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def flag(self):
        return self.int(0, 1) == 1

    def shape(self, least=1, most=4):
        return [self.int(1, 5) for _ in range(self.int(least, most))]

    def image(self, channels=None, n_axes=2):
        sizes = [self.int(7, 11) for _ in range(n_axes)]
        return [self.int(1, 2), *sizes, channels or self.int(1, 6)]

    def axis(self, rank):
        return self.int(-rank, rank - 1)

    def activation(self):
        choices = [NONE, RELU, RELU6, RELU_N1_TO_1]
        return {"fused_activation_function": choices[self.int(0, 3)]}

    def quant(self, reach=4):
        """A scale and a zero point for numbers up to about `reach`."""
        if not self.is_quantized:
            return None
        zero = {np.int8: 0, np.uint8: 128}.get(self.dtype)
        scale = reach * self.rng.uniform(1, 1.3) / (2 ** (np.iinfo(self.dtype).bits - 1))
        return scale, 0 if zero is None else zero + self.int(-20, 20)

    def array(self, shape, low=-3, high=3, quant=None):
        real = self.rng.uniform(low, high, shape)
        if quant:
            return np.round(real / quant[0] + quant[1]).astype(self.dtype)
        if self.dtype is bool:
            return real > 0
        return (real if self.dtype is F else np.round(real * 5)).astype(self.dtype)

    def data(self, shape=None, low=-3, high=3, quant=None):
        quant = quant or self.quant()
        return self.input(
            self.array(self.shape() if shape is None else shape, low, high, quant), quant
        )

    def pair(self, low=-3, quant=None):
        shape = self.shape()
        other = [dim if self.flag() else 1 for dim in shape[self.int(0, len(shape) - 1) :]]
        return [self.data(shape, low, quant=quant), self.data(other, low, quant=quant)]

    def argument(self, value, dtype=I32):
        return (self.input if self.is_open else self.constant)(np.asarray(value, dtype))

    def result(self, reach=8, quant=None):
        return self.tensor(self.dtype, quant=quant or self.quant(reach))

    def layer(self, shape, axis, x):
        """Weights with their output channels along `axis`, and a bias, for the input `x`."""
        real = self.rng.uniform(-1, 1, shape) / np.sqrt(np.prod(shape) / shape[axis])
        bias = self.rng.normal(size=shape[axis])
        if not self.is_quantized:
            return self.constant(real.astype(F)), self.constant(bias.astype(F))
        scale = np.abs(real).max() / 100
        if self.dtype is np.uint8:
            w = self.constant(np.round(real / scale + 120).astype(np.uint8), (scale, 120))
        else:
            scale *= self.rng.uniform(0.8, 1.2, shape[axis])
            w = self.constant(self.rng.integers(-127, 128, shape, np.int8), (scale, 0, axis))
        scale = F(scale) * self.tensors[x].quantization.scale
        wide = I64 if self.dtype is np.int16 else I32
        return w, self.constant(np.round(bias / scale).astype(wide), (scale, 0))

    def window(self, *axes, dilates=True):
        options = {"padding": self.int(0, 1)}
        for axis in axes:
            options[f"stride_{axis}"] = self.int(1, 3)
            if dilates:
                options[f"dilation_{axis}_factor"] = self.int(1, 2)
        return options


def check_case(label, rng, is_open):
    recipe, name, variant = CASES[label]
    d = Draw(rng, variant, is_open)
    d.returns(recipe(d, name))
    run_litert(d)
    if is_open:
        d.open_dims()
        for index in d.closed:
            d.tensors[index].shapeSignature = None
    check(d, **d.tolerance)


BYTES = np.int8, np.uint8


@case("ABS CEIL COS ELU EXP FLOOR HARD_SWISH NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND")
@case("SIGN SIN SQUARE ZEROS_LIKE LOGISTIC TANH LOG_SOFTMAX L2_NORMALIZATION")
@case("ABS NEG SIGN ZEROS_LIKE", I32)
@case("LOGICAL_NOT", bool)
def unary(d, name):
    options = {"fused_activation_function": NONE} if name == "L2_NORMALIZATION" else {}
    return d.op(name, [d.data(low=-7, high=7)], **options)


@case("LOG SQRT RSQRT")
def positive(d, name):
    return d.op(name, [d.data(low=0.1)])


@case("ABS RELU RELU6 HARD_SWISH", np.int8)
def unary_rescaled(d, name):
    return d.op(name, [d.data()], d.result(4))


@case("LOGISTIC TANH", *BYTES)
@case("SOFTMAX", F, *BYTES)
def bounded(d, name):
    zero = 128 * (d.dtype is np.uint8)
    quant = (1 / 128, zero) if name == "TANH" else (1 / 256, zero - 128)
    options = {"beta": d.rng.uniform(0.5, 2)} if name == "SOFTMAX" else {}
    return d.op(name, [d.data()], d.result(quant=quant if d.is_quantized else None), **options)


@case("GELU LEAKY_RELU", F, np.int8)
def with_option(d, name):
    options = {"approximate": d.flag()} if name == "GELU" else {"alpha": d.rng.uniform(0, 2)}
    return d.op(name, [d.data()], d.result(), **options)


@case("ADD SUB MUL", F, I32, *BYTES, np.int16)
@case("DIV", F, I32)
def arithmetic(d, name):
    inputs = d.pair(0.5 if name == "DIV" else -3)
    return d.op(name, inputs, d.result(10), **d.activation())


@case("MAXIMUM MINIMUM", F, I32, np.int8)
@case("SQUARED_DIFFERENCE", F, I32)
@case("LOGICAL_AND LOGICAL_OR", bool)
@case("BITWISE_XOR RIGHT_SHIFT", I32)
def binary(d, name):
    return d.op(name, d.pair(quant=d.quant()))


@case("POW")
def power(d, name):
    return d.op(name, d.pair(0.1))


@case("ADD_N STABLEHLO_ADD STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_MINIMUM", F, I32)
def same_shapes(d, name):
    shape = d.shape()
    return d.op(name, [d.data(shape) for _ in range(3 if name == "ADD_N" else 2)])


@case("FLOOR_MOD FLOOR_DIV", F, I32)
def remainder(d, name):
    divisors = d.rng.choice([-3, -2, 2, 5], 4).astype(d.dtype)
    return d.op(name, [d.data([3, 4], -9, 9), d.input(divisors)])


@case("PRELU", F, np.int8)
def prelu(d, name):
    shape = d.image()
    return d.op(name, [d.data(shape), d.data([1, 1, shape[3]], -1, 1)], d.result())


@case("EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL", F, I32, np.int8)
def compare(d, name):
    return d.op(name, d.pair(2.5, d.quant()), bool)


@case("SELECT SELECT_V2", F, np.int8)
def select(d, name):
    shape, quant = d.shape(2), d.quant()
    some = shape[:1] if name == "SELECT" else shape[1:]
    condition = d.input(d.rng.random(some if d.flag() else shape) < 0.5)
    y = d.result(quant=quant)
    return d.op(name, [condition, d.data(shape, quant=quant), d.data(shape, quant=quant)], y)


@case("BUCKETIZE", F, I32)
def bucketize(d, name):
    return d.op(name, [d.data()], I32, boundaries=[-2.0, 0.0, 0.5, 3.0])


@case("FAKE_QUANT")
def fake_quant(d, name):
    return d.op(name, [d.data()], min=-d.rng.uniform(0, 2), max=2.5, num_bits=d.int(4, 8))


@case("CAST", F, I32, bool)
def cast(d, name):
    x = d.data()
    return [d.op(name, [x], dtype) for dtype in (F, I32, I64, bool, np.complex64)]


@case("BITCAST", I32)
def bitcast(d, name):
    halves = d.op(name, [d.data(high=1e8)], np.uint16)
    return [halves, d.op(name, [halves], np.uint32)]


@case("QUANTIZE", *BYTES, np.int16)
def quantize(d, name):
    codes = d.op(name, [d.input(d.rng.normal(size=d.shape()).astype(F))], d.result(2))
    return [codes, d.op(name, [codes], d.result(3)), d.op("DEQUANTIZE", [codes], F)]


@case("RFFT2D")
def rfft2d(d, name):
    lengths = d.argument([2 ** d.int(0, 3), 2 ** d.int(1, 4)])
    y = d.op(name, [d.data(d.image()), lengths], np.complex64)
    d.tolerance = {"atol": 1e-4}
    return [d.op(part, [y], F) for part in ("REAL", "IMAG", "COMPLEX_ABS", "CAST")]


@case("CONV_2D", F, *BYTES, np.int16)
def conv_2d(d, name):
    n_groups, n_in = d.int(1, 2), d.int(1, 5)
    x = d.data(d.image(n_groups * n_in))
    w, b = d.layer([n_groups * d.int(1, 5), d.int(1, 3), d.int(1, 3), n_in], 0, x)
    d.closed = [x] * (n_groups > 1)
    return d.op(name, [x, w, b], d.result(), **d.window("h", "w"), **d.activation())


@case("DEPTHWISE_CONV_2D", F, *BYTES, np.int16)
def depthwise_conv_2d(d, name):
    n_in, multiplier = d.int(1, 9), d.int(1, 2)
    x = d.data(d.image(n_in))
    w, b = d.layer([1, d.int(1, 3), d.int(1, 3), n_in * multiplier], 3, x)
    options = {"depth_multiplier": multiplier, **d.window("h", "w"), **d.activation()}
    return d.op(name, [x, w, b], d.result(), **options)


@case("CONV_3D")
def conv_3d(d, name):
    x = d.data(d.image(2, 3))
    w, b = d.layer([d.int(1, 3), d.int(1, 3), d.int(1, 3), 2, 3], 4, x)
    return d.op(name, [x, w, b], **d.window("d", "h", "w"), **d.activation())


@case("TRANSPOSE_CONV", F, *BYTES)
@case("CONV_3D_TRANSPOSE")
def transpose_conv(d, name):
    axes = "hw" if name == "TRANSPOSE_CONV" else "dhw"
    options = d.window(*axes, dilates=axes == "dhw")
    shape, kernel = d.image(3, len(axes)), [d.int(1, 4) for _ in axes]
    sizes = []
    for axis, size, length in zip(axes, shape[1:], kernel, strict=False):
        reach = (length - 1) * options.get(f"dilation_{axis}_factor", 1) * options["padding"]
        sizes.append(-(-(size - reach) // options[f"stride_{axis}"]))
    x = d.data([shape[0], *sizes, 2])
    w, b = d.layer([3, *kernel, 2], 0, x) if axes == "hw" else d.layer([*kernel, 3, 2], 3, x)
    return d.op(name, [d.argument(shape), w, x, b], d.result(), **options)


@case("AVERAGE_POOL_2D MAX_POOL_2D", F, *BYTES, np.int16)
@case("L2_POOL_2D")
def pool(d, name):
    sizes = {"filter_height": d.int(1, 4), "filter_width": d.int(1, 4)}
    options = {**d.window("h", "w", dilates=False), **sizes, **d.activation()}
    return d.op(name, [d.data(d.image())], **options)


@case("FULLY_CONNECTED", F, *BYTES, np.int16)
def fully_connected(d, name):
    shape = d.shape()
    x = d.data(shape)
    w, b = d.layer([d.int(1, 20), shape[-1]], 0, x)
    options = {"keep_num_dims": d.flag(), **d.activation()}
    return d.op(name, [x, w, b if d.flag() else None], d.result(), **options)


@case("BATCH_MATMUL", F, np.int8)
def batch_matmul(d, name):
    (m, n, k), batch, adj_x, adj_y = d.shape(3, 3), d.shape(0, 2), d.flag(), d.flag()
    a = d.data(batch + ([k, m] if adj_x else [m, k]))
    b = d.data(batch[1:] + ([n, k] if adj_y else [k, n]))
    return d.op(name, [a, b], d.result(20), adj_x=adj_x, adj_y=adj_y)


@case("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(d, name):
    d.tolerance = {"reference": False}  # whose window ends one channel early
    return d.op(name, [d.data(d.image())], radius=d.int(0, 3), bias=1.5, alpha=0.3, beta=0.6)


@case("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", F, np.uint8)
def resize(d, name):
    mode, size = d.int(0, 2), d.argument([d.int(1, 20), d.int(1, 20)])
    options = {"align_corners": mode == 1, "half_pixel_centers": mode == 2}
    return d.op(name, [d.data(d.image()), size], **options)


@case("SPACE_TO_DEPTH DEPTH_TO_SPACE", F, np.int8)
def move_blocks(d, name):
    size, (n, h, w, c) = d.int(1, 3), d.shape(4, 4)
    shape = [n, h * size, w * size, c] if name == "SPACE_TO_DEPTH" else [n, h, w, c * size * size]
    return d.op(name, [d.data(shape)], block_size=size)


@case("NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5")
def non_max_suppression(d, name):
    corners = d.rng.uniform(0, 1, (20, 2))
    boxes = np.hstack([corners, corners + d.rng.uniform(0.2, 0.6, (20, 2))]).astype(F)
    inputs = [d.input(boxes), d.data([20], 0, 1), d.argument(d.int(1, 25)), F(0.3), F(0.2)]
    if name.endswith("4"):
        return d.op(name, inputs, [I32, I32])
    return d.op(name, [*inputs, F(0)], [I32, F, I32])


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


@case("SHAPE RANK")
def shape(d, name):
    return d.op(name, [d.data(d.shape(0))], I32, **({"out_type": 2} if name == "SHAPE" else {}))


@case("RESHAPE", F, np.int8)
def reshape(d, name):
    shape = d.shape()
    new = [-1, *d.rng.permutation(shape)[1:].tolist()]
    if d.flag():
        return d.op(name, [d.data(shape)], new_shape=new)
    return d.op(name, [d.data(shape), d.argument(new)])


@case("SQUEEZE")
def squeeze(d, name):
    return d.op(name, [d.data([1, 3, 1, 2, 1])], squeeze_dims=[0, -1, 2][: d.int(0, 3)])


@case("EXPAND_DIMS")
def expand_dims(d, name):
    shape = d.shape()
    return d.op(name, [d.data(shape), d.argument(d.axis(len(shape) + 1))])


@case("TRANSPOSE", F, np.int8)
def transpose(d, name):
    shape = d.shape()
    perm = d.rng.permutation(len(shape)) - len(shape) * d.flag()
    return d.op(name, [d.data(shape), d.argument(perm)])


@case("TILE", F, bool)
def tile(d, name):
    shape = d.shape()
    return d.op(name, [d.data(shape), d.argument([d.int(1, 3) for _ in shape])])


@case("BROADCAST_TO BROADCAST_ARGS", I32)
def broadcast(d, name):
    shape = d.shape()
    less = [dim if d.flag() else 1 for dim in shape[d.flag() :]] or [1]
    x = d.data(less) if name == "BROADCAST_TO" else d.input(I32(less))
    return d.op(name, [x, d.argument(shape)], version=1 + (name == "BROADCAST_TO"))


@case("FILL", F, I64)
def fill(d, name):
    return d.op(name, [d.argument(d.shape()), d.data([])], d.dtype)


@case("RANGE", F, I32)
def range_(d, name):
    bounds = (2, 11, d.int(1, 3)) if d.flag() else (5, -4, -2)
    return d.op(name, [d.argument(bound, d.dtype) for bound in bounds])


@case("CONCATENATION PACK", F, *BYTES)
def join(d, name):
    shape, quant = d.shape(1, 3), d.quant()
    rescales = name == "CONCATENATION" and d.dtype is np.uint8
    parts = [d.data(shape, quant=None if rescales else quant) for _ in range(d.int(1, 3))]
    options = {"values_count": len(parts)} if name == "PACK" else {}
    return d.op(name, parts, axis=d.axis(len(shape) + (name == "PACK")), **options)


@case("PAD PADV2 MIRROR_PAD", F, *BYTES)
def pad(d, name):
    shape, quant, mode = d.shape(), d.quant(), d.int(0, 1)
    pads = [[d.int(0, dim - 1 + mode) for _ in range(2)] for dim in shape]
    inputs = [d.data(shape, quant=quant), d.argument(pads)]
    if name == "PADV2":
        inputs.append(d.data([1], quant=quant))
    return d.op(name, inputs, **({"mode": mode} if name == "MIRROR_PAD" else {}))


@case("SLICE", F, np.int8)
def slice_(d, name):
    shape = d.shape()
    begins = [d.int(0, dim - 1) for dim in shape]
    sizes = [d.int(0, dim - begin) or -1 for dim, begin in zip(shape, begins, strict=True)]
    return d.op(name, [d.data(shape), d.argument(begins), d.argument(sizes)])


@case("STRIDED_SLICE", F, I32, np.int8)
def strided_slice(d, name):
    shape = d.shape(2, 4)
    masks = dict.fromkeys(["begin", "end", "ellipsis", "new_axis", "shrink_axis"], 0)
    entries, dims = [], list(shape)
    while dims and (not entries or d.int(0, 5)):
        bit, kind = 1 << len(entries), d.int(0, 6)
        if kind == 0 and not masks["ellipsis"]:
            masks["ellipsis"] = bit
            entries.append((0, 0, 1))
            dims = dims[d.int(1, len(dims)) :]  # LiteRT misreads one that stands for no axis
        elif kind == 1 and not masks["new_axis"]:
            masks["new_axis"] = bit
            entries.append((0, 0, 1))
        elif kind == 2:
            masks["shrink_axis"] |= bit
            entries.append((d.axis(dims.pop(0)), 0, 1))
        else:
            masks["begin"] |= bit * d.flag()
            masks["end"] |= bit * d.flag()
            entries.append((d.int(-7, 7), d.int(-7, 7), d.rng.choice([-2, -1, 1, 1, 2])))
            dims.pop(0)
    for _ in dims if masks["ellipsis"] else ():
        entries.append((0, 9, 1))
    d.closed = [d.argument(column) for column in zip(*entries, strict=True)]
    return d.op(name, [d.data(shape), *d.closed], **{f"{k}_mask": v for k, v in masks.items()})


@case("SPLIT SPLIT_V UNPACK", F, np.int8)
def split(d, name):
    shape, quant, n = d.shape(), d.quant(), d.int(1, 3)
    axis = d.axis(len(shape))
    shape[axis] = n * (1 if name == "UNPACK" else 2)
    x, outputs = d.data(shape, quant=quant), [d.result(quant=quant) for _ in range(n)]
    if name == "UNPACK":
        return d.op(name, [x], outputs, num=n, axis=axis)
    if name == "SPLIT":
        return d.op(name, [d.argument(axis), x], outputs, num_splits=n)
    sizes = d.rng.permutation([1] * (n - 1) + [-1 if d.flag() else n + 1])
    return d.op(name, [x, d.argument(sizes), d.argument(axis)], outputs, num_splits=n)


@case("REVERSE_V2", F, np.int8)
def reverse(d, name):
    shape = d.shape()
    return d.op(name, [d.data(shape), d.argument([d.axis(len(shape))])])


@case("REVERSE_SEQUENCE")
def reverse_sequence(d, name):
    shape = d.shape(2)
    time, batch = d.rng.permutation(len(shape))[:2].tolist()
    lengths = d.argument(d.rng.integers(0, shape[time] + 1, shape[batch]))
    return d.op(name, [d.data(shape), lengths], seq_dim=time, batch_dim=batch)


@case("GATHER", F, I64, np.int8)
def gather(d, name):
    shape = d.shape()
    axis = d.int(0, len(shape) - 1)
    batch_dims = d.int(0, axis)
    indices = d.rng.integers(0, shape[axis], shape[:batch_dims] + d.shape(0, 2))
    inputs = [d.data(shape), d.argument(indices, I64 if d.flag() else I32)]
    return d.op(name, inputs, axis=axis - len(shape) * d.flag(), batch_dims=batch_dims)


@case("EMBEDDING_LOOKUP")
def embedding_lookup(d, name):
    return d.op(name, [d.argument(d.rng.integers(0, 5, 7)), d.data([5, *d.shape(1, 2)])], F)


@case("GATHER_ND SCATTER_ND", F, I32)
def by_tuples(d, name):
    shape, outer = d.shape(), d.shape(1, 2)
    depth = d.int(1, len(shape))
    indices = d.argument(d.rng.integers(0, shape[:depth], [*outer, depth]))
    if name == "GATHER_ND":
        return d.op(name, [d.data(shape), indices])
    return d.op(name, [indices, d.data(outer + shape[depth:]), d.argument(shape)], d.dtype)


@case("SPARSE_TO_DENSE")
def sparse_to_dense(d, name):
    shape = d.shape()
    indices = np.unique(d.rng.integers(0, shape, (4, len(shape))), axis=0)
    values = d.data([len(indices)] if d.flag() else [])
    inputs = [d.argument(indices), d.argument(shape), values, d.data([])]
    return d.op(name, inputs, F, validate_indices=False)


@case("ONE_HOT", F, I32, bool)
def one_hot(d, name):
    shape = d.shape(0, 3)
    inputs = [d.input(d.rng.integers(-2, 7, shape, I32)), d.argument(5), d.data([]), d.data([])]
    return d.op(name, inputs, d.dtype, axis=d.int(-1, len(shape)))


@case("SEGMENT_SUM UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD", F, I32)
@case("UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN", F, I32)
def segments(d, name):
    shape = d.shape()
    if name == "SEGMENT_SUM":
        ids = np.cumsum([0, *d.rng.integers(0, 2, shape[0] - 1)])
        return d.op(name, [d.data(shape), d.argument(ids)])
    ids = d.rng.integers(-1, 4, shape[: d.int(1, min(len(shape), 2))])
    return d.op(name, [d.data(shape, -1, 1), d.argument(ids), d.argument(4)])


@case("WHERE", bool, F)
def where(d, name):
    return d.op(name, [d.data()], I64)


@case("UNIQUE", I32)
def unique(d, name):
    return d.op(name, [d.data([20], 0, 2)], [I32, I32], idx_out_type=2)


@case("MATRIX_DIAG MATRIX_SET_DIAG", F, I32)
def diagonal(d, name):
    shape = d.shape(2)
    values = d.data([*shape[:-2], min(shape[-2:])])
    return d.op(name, [values] if name == "MATRIX_DIAG" else [d.data(shape), values])


@case("BIDIRECTIONAL_SEQUENCE_RNN")
def bidirectional_rnn(d, name):
    time_major, merges = d.flag(), d.flag()
    inputs = [d.data([4, 2, 3] if time_major else [2, 4, 3])]
    for _ in range(2):
        inputs += [d.array(shape, -1, 1) for shape in ([5, 3], [5, 5], [5])]
        inputs.append(d.variable(F, [2, 5]))
    options = {"time_major": time_major, "merge_outputs": merges, **d.activation()}
    return d.op(name, [*inputs, None, None, None], [F] * (2 - merges), **options)
