"""Seeded random float32 graphs of the operators that rewrites and the planner rearrange."""

import numpy as np
from harness import finish
from onnx import TensorProto, helper, numpy_helper

CHANNELS = (1, 3, 5, 16, 18, 24, 32, 35)
MAX_ELEMENTS = 60_000


class Builder:
    """Grows a graph node by node. Its `images` are NCHW operands, which any step may read."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.nodes, self.constants, self.shapes = [], [], {}
        self.input_shape = (self.pick(1, 1, 2), self.pick(*CHANNELS), *self.ints(3, 14, 2))
        self.shapes["x"] = self.input_shape
        self.images = ["x"]

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def ints(self, low, high, n):
        return [int(value) for value in self.rng.integers(low, high + 1, n)]

    def constant(self, value, dtype=np.int64):
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def weights(self, *shape, fan_in=1):
        return self.constant(self.rng.standard_normal(shape) / fan_in**0.5, np.float32)

    def factors(self, *shape):
        return self.constant(self.rng.uniform(0.5, 1.5, shape), np.float32)

    def nodes_of(self, opcode, inputs, shapes, **attrs):
        names = [f"t{len(self.nodes)}_{i}" for i in range(len(shapes))]
        self.nodes.append(helper.make_node(opcode, inputs, names, **attrs))
        self.shapes.update(zip(names, map(tuple, shapes), strict=True))
        return names

    def node(self, opcode, *inputs, shape=None, **attrs):
        """Add a node whose output has `shape`, by default that of its first input."""
        return self.nodes_of(opcode, inputs, [shape or self.shapes[inputs[0]]], **attrs)[0]

    def reshape(self, x, *dims):
        """Reshape all but the batch axis, which may be open."""
        shape = (self.shapes[x][0], *dims)
        listed = self.constant([0, *dims])
        if self.pick(False, True):
            (batch,) = self.nodes_of("Shape", [self.pick(x, x, "x")], [(1,)], end=1)
            listed = self.node("Concat", batch, self.constant(dims), axis=0)
        return self.node("Reshape", x, listed, shape=shape)

    def transpose(self, x, *perm):
        return self.node("Transpose", x, perm=perm, shape=[self.shapes[x][axis] for axis in perm])

    def resized(self, x, axis, size):
        return [size if i == axis else dim for i, dim in enumerate(self.shapes[x])]

    def partners(self, x, axis=None):
        """Return the images that have the shape of `x`, but for `axis`."""
        return [y for y in self.images if self.resized(y, axis, 0) == self.resized(x, axis, 0)]

    def linear(self, x, width):
        *outer, depth = self.shapes[x]
        y = self.node("MatMul", x, self.weights(depth, width, fan_in=depth), shape=(*outer, width))
        return self.node("Add", y, self.weights(width)) if self.pick(False, True) else y


def convolution(b, x, keeps_size=False):
    n, c, h, w = b.shapes[x]
    group = b.pick(1, 1, 1, c, 2 if c % 2 == 0 else 1)
    width = c * b.pick(1, 1, 2) if group > 1 else b.pick(c, *CHANNELS)
    kernel = b.pick((1, 1), (1, 1), (3, 3), (3, 3), (5, 5), (1, 7), (3, 1))
    stride, dilation = 1 if keeps_size else b.pick(1, 1, 1, 2), b.pick(1, 1, 1, 2)
    weights = b.weights(width, c // group, *kernel, fan_in=c // group * np.prod(kernel))
    return b.node(
        "Conv",
        *[x, weights, b.weights(width)][: b.pick(2, 3)],
        shape=(n, width, -(-h // stride), -(-w // stride)),
        group=group,
        strides=[stride] * 2,
        dilations=[dilation] * 2,
        pads=[size // 2 * dilation for size in kernel] * 2,
    )


def transposed_convolution(b, x):
    n, c, h, w = b.shapes[x]
    width, (size, pad) = b.pick(*CHANNELS), b.pick((2, 0), (4, 1))
    weights = b.weights(c, width, size, size, fan_in=c * size)
    shape = (n, width, 2 * h, 2 * w)
    return b.node("ConvTranspose", x, weights, shape=shape, strides=[2, 2], pads=[pad] * 4)


def activation(b, x):
    kind = b.pick("Relu", "Relu", "Sigmoid", "Tanh", "HardSwish", "LeakyRelu", "Gelu", "Clip", "")
    if kind == "Clip":
        return b.node("Clip", x, b.constant(-0.5, np.float32), b.constant(2, np.float32))
    return b.node(kind, x) if kind else b.node("Mul", x, b.node("Sigmoid", x))


def arithmetic(b, x):
    if b.pick(False, True):
        operands = [x, b.pick(*b.partners(x))]
        return b.node(b.pick("Add", "Add", "Sub", "Max"), *operands[:: b.pick(1, -1)])
    _, c, _, w = b.shapes[x]
    return b.node(b.pick("Add", "Sub", "Mul", "Div"), x, b.factors(*b.pick((), (c, 1, 1), (w,))))


def residual(b, x):
    y = convolution(b, activation(b, convolution(b, x, True)), True)
    return activation(b, b.node("Add", y, b.pick(y, *b.partners(y), *b.partners(y))))


def normalization(b, x):
    _, c, h, w = b.shapes[x]
    kind = b.pick("Batch", "Batch", "Instance", "Group", "Layer")
    if kind == "Batch":
        lists = b.factors(c), b.weights(c), b.weights(c), b.factors(c)
        return b.node("BatchNormalization", x, *lists)
    # A large epsilon, since a flat patch would else magnify rounding errors.
    if kind == "Instance" and h * w > 1:
        return b.node("InstanceNormalization", x, b.factors(c), b.weights(c), epsilon=0.1)
    if kind == "Group" and h * w > 1:
        groups = b.pick(*(count for count in (1, 2, 3, 8) if c % count == 0))
        y = b.reshape(x, groups, c // groups * h * w)
        y = b.node("InstanceNormalization", y, b.factors(groups), b.weights(groups), epsilon=0.1)
        return b.node("Mul", b.reshape(y, c, h, w), b.factors(c, 1, 1))
    y = b.transpose(x, 0, 2, 3, 1)
    y = b.node("LayerNormalization", y, b.factors(c), b.weights(c), epsilon=0.1)
    return b.transpose(b.linear(y, b.pick(*CHANNELS)), 0, 3, 1, 2)


def join(b, parts, axis):
    size = sum(b.shapes[part][axis] for part in parts)
    return b.node("Concat", *parts, axis=axis, shape=b.resized(parts[0], axis, size))


def concat(b, x):
    axis = b.pick(1, 1, 1, 2, 3)
    parts = [x, *(b.pick(*b.partners(x, axis)) for _ in range(b.pick(1, 2)))]
    return join(b, list(b.rng.permutation(parts)), axis)


def cut(b, x, axis):
    size = b.shapes[x][axis]
    first = b.pick(size // 2, size // 2, *b.ints(0, size - 1, 1))
    if first == 0:
        return [x]
    shapes = [b.resized(x, axis, part) for part in (first, size - first)]
    return b.nodes_of("Split", [x, b.constant([first, size - first])], shapes, axis=axis)


def split(b, x):
    *others, last = b.rng.permutation(cut(b, x, b.pick(1, 1, 2, 3)))
    b.images += others
    return last


def growing_list(b, x):
    """Join ever more branches, as DenseNet and YOLO do."""
    parts = b.pick(lambda y: [y], lambda y: cut(b, y, 1))(convolution(b, x))
    y = parts[-1]
    for _ in range(b.pick(1, 2, 3)):
        b.images += parts[-2:]
        parts.append(b.pick(lambda z: convolution(b, z, True), lambda z: pooling(b, z, True))(y))
        y = join(b, parts, 1) if b.pick(False, True) else parts[-1]
        y = normalization(b, y) if b.pick(False, True) else y
    return join(b, parts, 1)


def slicing(b, x):
    axis, step = b.pick(1, 1, 2, 3), b.pick(1, 1, 1, 2)
    size = b.shapes[x][axis]
    start, end = b.ints(0, (size - 1) // 2, 1)[0], size - b.ints(0, size // 3, 1)[0]
    bounds = [b.constant([value]) for value in (start, end, axis, step)]
    return b.node("Slice", x, *bounds, shape=b.resized(x, axis, len(range(start, end, step))))


def shuffle(b, x):
    if b.pick(False, True):
        x = join(b, [x, b.pick(*b.partners(x))], 1)
    _, c, h, w = b.shapes[x]
    groups = b.pick(*(count for count in (2, 2, 3, 4, 5, 8, c) if c % count == 0))
    y = b.transpose(b.reshape(x, groups, c // groups, h, w), 0, 2, 1, 3, 4)
    return b.reshape(y, *b.pick((c, h, w), (c, h, w), (c, w, h)))


def flattened(b, x):
    """Join or cut images as rows of pixels, as a detector's head does."""
    c = b.shapes[x][1]
    images = [x, *(y for y in b.images[-3:] if b.shapes[y][1] == c)]
    y = join(b, [b.reshape(y, c, int(np.prod(b.shapes[y][2:]))) for y in images], 2)
    y = activation(b, b.pick(*cut(b, y, b.pick(1, 2))))
    _, c, length = b.shapes[y]
    height = b.pick(*(size for size in range(1, 12) if length % size == 0))
    return b.reshape(y, c, height, length // height)


def transposition(b, x):
    return b.transpose(x, 0, *map(int, b.rng.permutation([1, 2, 3])))


def pooling(b, x, keeps_size=False):
    n, c, h, w = b.shapes[x]
    size, stride = b.pick(3, 3, 5), 1 if keeps_size else b.pick(1, 2)
    opcode, attrs = b.pick(("MaxPool", {}), ("AveragePool", {"count_include_pad": b.pick(0, 1)}))
    attrs |= {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 2] * 4}
    return b.node(opcode, x, shape=(n, c, -(-h // stride), -(-w // stride)), **attrs)


def squeeze_excite(b, x):
    opcode = b.pick("GlobalAveragePool", "GlobalMaxPool")
    y = b.node(opcode, x, shape=(*b.shapes[x][:2], 1, 1))
    return b.node("Mul", x, b.node("Sigmoid", y))


def resize(b, x):
    scales = [1, 1, b.pick(1, 2), b.pick(1, 2, 3)]
    shape = [dim * scale for dim, scale in zip(b.shapes[x], scales, strict=True)]
    scales = b.constant(scales, np.float32)
    return b.node("Resize", x, "", scales, shape=shape, mode=b.pick("nearest", "linear"))


def padding(b, x):
    n, c, h, w = b.shapes[x]
    top, left, bottom, right = b.ints(0, 2, 4)
    pads, mode = b.constant([0, 0, top, left, 0, 0, bottom, right]), b.pick("constant", "edge")
    return b.node("Pad", x, pads, shape=(n, c, top + h + bottom, left + w + right), mode=mode)


def attention(b, x):
    n, c, h, w = b.shapes[x]
    length, n_heads, depth = h * w, b.pick(1, 2, 3), b.pick(4, 7, 16)
    if length > 200:
        return x
    tokens, width = b.transpose(b.reshape(x, c, length), 0, 2, 1), n_heads * depth
    if b.pick(False, True):
        projections = [b.linear(tokens, width) for _ in range(3)]
    else:
        shapes = [(n, length, width)] * 3
        projections = b.nodes_of(
            "Split", [b.linear(tokens, 3 * width)], shapes, axis=-1, num_outputs=3
        )
    q, k, v = (b.reshape(y, length, n_heads, depth) for y in projections)
    q, k, v = b.transpose(q, 0, 2, 1, 3), b.transpose(k, 0, 2, 3, 1), b.transpose(v, 0, 2, 1, 3)
    scores = b.node("MatMul", q, k, shape=(n, n_heads, length, length))
    scores = b.node("Div", scores, b.constant(depth, np.float32))
    if b.pick(False, True):
        scores = b.node("Add", scores, b.weights(b.pick(1, length), length))
    y = b.node("MatMul", b.node("Softmax", scores, axis=-1), v, shape=b.shapes[v])
    y = b.linear(b.reshape(b.transpose(y, 0, 2, 1, 3), length, width), c)
    return b.reshape(b.transpose(b.node("Add", y, tokens), 0, 2, 1), c, h, w)


STEPS = (
    *[convolution] * 5,
    *[activation, arithmetic, concat, growing_list] * 2,
    *(transposed_convolution, residual, normalization, split, slicing, shuffle, transposition),
    *(pooling, squeeze_excite, resize, padding, attention, flattened),
)


def random_graph(seed, n_steps=10):
    """Return a model and its feeds. Every loose end is an output, and so are a few others."""
    b = Builder(seed)
    for _ in range(n_steps):
        small = [y for y in b.images if np.prod(b.shapes[y]) <= MAX_ELEMENTS]
        y = b.pick(*STEPS)(b, b.pick(small[-1], small[-1], b.pick(*small)))
        b.images += [y] if y not in b.images else []

    read = {name for node in b.nodes for name in node.input}
    outputs = [y for y in b.shapes if y != "x" and (y not in read or b.rng.random() < 0.03)]
    n, c, h, w = b.input_shape
    dims = b.pick((n, c, h, w), (n, c, h, w), ("n", c, h, w), ("n", c, "h", "w"))
    graph = helper.make_graph(
        b.nodes,
        f"random_{seed}",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, dims)],
        [helper.make_empty_tensor_value_info(y) for y in outputs],
        b.constants,
    )
    x = b.rng.standard_normal(b.input_shape).astype(np.float32)
    return finish(helper.make_model(graph), 21, None), [x]
