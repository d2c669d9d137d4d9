"""The layout and fusion rewrites: what they leave of a graph, and that its results stay."""

import numpy as np
import pytest
from arrays import ints, normal
from harness import (
    ISAS,
    assert_same,
    check,
    compiled_opcodes,
    finish,
    run_onnxruntime,
    run_tenon,
    text_model,
)
from onnx import TensorProto, helper, numpy_helper

CONV, MATMUL = "tenon::Conv", "tenon::MatMul"


def small_model(rng, body, inputs="float[2,4,6,5] x", outputs="y", opset=21):
    """Return a model of `body`, which may use any of the constants below."""
    constants = {
        "w": normal(rng, 4, 4, 1, 1),
        "v": normal(rng, 4, 4, 3, 3),
        "dense": normal(rng, 5, 7),
        "row": normal(rng, 7),
        "vector": normal(rng, 4),
        "variance": normal(rng, 4) ** 2 + 0.1,
        "channel": normal(rng, 4, 1, 1),
        "column": normal(rng, 5),
        "half": np.float32(0.5),
        "six": np.float32(6),
        "spatial": ints(-1, 2),
        "padding": ints(0, 0, 1, 2, 0, 0, 3, 0),
        "scales": np.array([1, 1, 2, 3], np.float32),
        "starts": ints(1, 0),
        "ends": ints(4, 3),
    }
    declared = ", ".join(f"float[] {name}" for name in outputs.split())
    return text_model(f"({inputs}) => ({declared}) {{ {body} }}", opset, **constants)


def check_leaves(model, feeds, opcodes):
    assert compiled_opcodes(model) == opcodes
    check(model, feeds, atol=1e-4)


@pytest.mark.parametrize(
    "tail",
    [
        "y = BatchNormalization(c, vector, vector, vector, variance)",
        "a = Mul(channel, c) b = Sub(a, half) d = Div(b, channel) y = Add(d, channel)",
        "a = Add(c, channel) y = Relu(a)",
        "y = Clip(c, half, six)",
        "y = Clip(c, , half)",
        "a = Relu(c) b = Mul(a, half) d = Tanh(b) y = Clip(d, half)",
        "a = LeakyRelu<alpha = 0.3>(c) y = Add(a, six)",
    ],
)
def test_what_follows_a_conv_folds_into_it(rng, tail):
    model = small_model(rng, f"c = Conv(x, v, vector) {tail}")
    check_leaves(model, [normal(rng, 2, 4, 6, 5)], ["Transpose", CONV, "Transpose"])


def test_a_residual_block_is_only_its_convolutions(rng):
    body = """a = Conv(x, w) b = Relu(a) c = Conv<pads = [1,1,1,1]>(b, v)
              d = BatchNormalization(c, vector, vector, vector, variance)
              e = Add(b, d) y = Relu(e)"""
    opcodes = ["Transpose", CONV, CONV, "Transpose"]
    check_leaves(small_model(rng, body), [normal(rng, 2, 4, 6, 5)], opcodes)


def test_a_matmul_takes_in_bias_residual_and_activation(rng):
    body = "a = MatMul(x, dense) b = Add(row, a) c = Add(r, b) y = Sigmoid(c)"
    model = small_model(rng, body, "float[N,3,5] x, float[N,3,7] r")
    check_leaves(model, [normal(rng, 2, 3, 5), normal(rng, 2, 3, 7)], [MATMUL])


def test_a_gemm_is_one_node(rng):
    body = "a = Gemm<alpha = 0.5, beta = 2.0>(x, dense, row) y = Relu(a)"
    check_leaves(small_model(rng, body, "float[N,5] x"), [normal(rng, 3, 5)], [MATMUL])


def test_a_matmul_reads_its_operands_through_transposes(rng):
    body = "a = Transpose<perm = [0,2,1,3]>(q) b = Transpose<perm = [0,2,3,1]>(k) y = MatMul(a, b)"
    model = small_model(rng, body, "float[N,S,3,20] q, float[1,T,3,20] k")
    check_leaves(model, [normal(rng, 2, 9, 3, 20), normal(rng, 1, 37, 3, 20)], [MATMUL])


@pytest.mark.parametrize(
    ("middle", "opset"),
    [
        ("b = Mul(a, column)", 21),
        ("b = PRelu(a, channel)", 21),
        ("c = Sigmoid(a) d = Tanh(a) b = Sub(c, d)", 21),
        ("c = Greater(a, half) b = Where(c, a, column)", 21),
        ("b = Concat<axis = -2>(a, a)", 21),
        ("c, d = Split<axis = 1, num_outputs = 2>(a) b = Concat<axis = 1>(d, c)", 21),
        ("b = Slice(a, starts, ends, spatial)", 21),
        ('b = Pad<mode = "reflect">(a, padding)', 21),
        ("b = Pad<pads = [0,0,1,2,0,0,3,0]>(a)", 10),
        ('b = Resize<mode = "linear">(a, , scales)', 21),
        ("b = Resize(a, scales)", 10),
        ("c = ReduceMean(a, spatial) b = Mul(a, c)", 21),
        ("b = ReduceMax<axes = [2]>(a)", 13),
        ("b = MaxPool<kernel_shape = [2,2]>(a)", 21),
        ("c = GlobalAveragePool(a) d = Conv(c, w) e = Sigmoid(d) b = Mul(a, e)", 21),
    ],
)
def test_no_transpose_stays_between_two_convolutions(rng, middle, opset):
    model = small_model(rng, f"a = Conv(x, w) {middle} y = Conv(b, w)", opset=opset)
    assert compiled_opcodes(model).count("Transpose") == 2
    check(model, [normal(rng, 2, 4, 6, 5)], atol=1e-4)


@pytest.mark.parametrize(
    "tail",
    [
        "y = ReduceMean<keepdims = 0>(a, spatial)",
        "b = GlobalAveragePool(a) y = Flatten(b)",
        "b = Shape<start = -3>(a) y = Cast<to = 1>(b)",
    ],
)
def test_no_transpose_stays_where_it_would_move_nothing(rng, tail):
    model = small_model(rng, f"a = Conv(x, w) {tail}", "float[N,4,H,W] x")
    assert compiled_opcodes(model).count("Transpose") <= 1
    check(model, [normal(rng, 2, 4, 6, 5)])


def test_an_operand_that_the_host_asks_for_is_not_swallowed(rng):
    model = small_model(rng, "a = Conv(x, w) b = Add(a, channel) y = Relu(b)", outputs="a b y")
    check(model, [normal(rng, 2, 4, 6, 5)])


@pytest.mark.parametrize(
    ("x", "r"), [((2, 6, 5), (2, 6, 5)), ((2, 6, 5), (1, 6, 1)), ((1, 1, 5), (2, 6, 1))]
)
def test_a_fused_residual_broadcasts_whatever_its_dims_are_called(rng, x, r):
    body = "a = Conv(x, w) b = Add(a, r) c = Relu(b) y = Tanh(c)"
    model = small_model(rng, body, "float[N,4,H,W] x, float[N,4,H,W] r")
    assert "Add" not in compiled_opcodes(model)
    check(model, [normal(rng, shape[0], 4, *shape[1:]) for shape in (x, r)])


def test_a_residual_may_be_the_input_itself(rng):
    model = text_model(
        "(float[20,200] x) => (float[] y) { a = Neg(x) b = MatMul(a, w) c = Add(b, a) y = Neg(c) }",
        w=normal(rng, 200, 200),
    )
    check(model, [normal(rng, 20, 200)], atol=1e-4)


def test_a_fused_clamp_keeps_nan(rng):
    x = normal(rng, 2, 4, 6, 5)
    x[0, 0, 0, 0] = np.nan
    (y,) = run_tenon(small_model(rng, "a = Conv(x, w) y = Relu(a)"), [x])
    assert np.argwhere(np.isnan(y)).tolist() == [[0, channel, 0, 0] for channel in range(4)]


class RandomGraph:
    """Grows a convolutional graph whose nodes read any earlier operand."""

    def __init__(self, rng):
        self.rng = rng
        self.nodes, self.constants = [], []
        self.image = rng.integers(3, 14, rng.choice([1, 2, 2, 2])).tolist()
        self.channels = {"x": int(rng.integers(1, 20))}

    def constant(self, value):
        self.constants.append(numpy_helper.from_array(value, f"k{len(self.constants)}"))
        return self.constants[-1].name

    def add(self, opcode, inputs, n_channels, **attrs):
        name = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(opcode, inputs, [name], **attrs))
        self.channels[name] = n_channels
        return name

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def conv(self, x, n):
        size, n_axes = self.pick([1, 3]), len(self.image)
        groups, n_out = self.pick([(1, n), (n, n), (1, int(self.rng.integers(1, 70)))])
        opcode = self.pick(["Conv", "Conv", "Conv", "ConvTranspose"])
        dims = (n_out, n // groups) if opcode == "Conv" else (n, n_out // groups)
        w = normal(self.rng, *dims, *[size] * n_axes) / np.float32(n // groups * size**2) ** 0.5
        inputs = [x, self.constant(w), *self.pick([[], [self.constant(normal(self.rng, n_out))]])]
        self.add(opcode, inputs, n_out, group=groups, pads=[size // 2] * 2 * n_axes)

    def batch_norm(self, x, n):
        parameters = [self.constant(self.rng.uniform(0.5, 1.5, n).astype("f")) for _ in range(4)]
        self.add("BatchNormalization", [x, *parameters], n)

    def activation(self, x, n):
        opcode = self.pick(["Relu", "Clip", "Sigmoid", "LeakyRelu", "HardSwish"])
        bounds = [self.constant(np.float32(b)) for b in (-0.5, 1)] if opcode == "Clip" else []
        self.add(opcode, [x, *bounds], n)

    def with_constant(self, x, n):
        shape = self.pick(
            [(), (1,), (n, *[1] * len(self.image)), self.image[-1:], (n, *self.image)]
        )
        k = self.constant(np.asarray(self.rng.uniform(0.5, 1.5, shape), np.float32))
        opcode = self.pick(["Add", "Sub", "Mul", "Div"])
        self.add(opcode, [x, k] if opcode == "Div" else self.pick([[x, k], [k, x]]), n)

    def with_earlier(self, x, n):
        other = self.pick([name for name, m in self.channels.items() if m in (1, n)])
        if self.rng.random() < 0.3:
            other = self.add("GlobalAveragePool", [other], None)
        self.add(self.pick(["Add", "Add", "Sub", "Max"]), self.pick([[x, other], [other, x]]), n)

    def concat(self, x, n):
        other = self.pick([name for name, m in self.channels.items() if m])
        self.add("Concat", [x, other], n + self.channels[other], axis=1)

    def softmax(self, x, n):
        self.add("Softmax", [x], n, axis=self.pick([1, -1]))

    def build(self):
        steps = [self.conv, self.activation, self.with_constant, self.with_earlier] * 3
        steps += [self.conv, self.batch_norm, self.batch_norm, self.concat, self.softmax]
        for _ in range(30):
            names = [name for name, n in self.channels.items() if n]
            x = names[-1] if self.rng.random() < 0.85 else self.pick(names)
            self.pick(steps)(x, self.channels[x])
        read = {name for node in self.nodes for name in node.input}
        outputs = [t for t in list(self.channels)[1:] if t not in read or self.rng.random() < 0.05]
        shape = [self.pick([1, 2]), self.channels["x"], *self.image]
        declared = self.pick([shape, [None, shape[1], *[None] * len(self.image)]])
        graph = helper.make_graph(
            self.nodes,
            "random",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, declared)],
            [helper.make_empty_tensor_value_info(name) for name in outputs],
            self.constants,
        )
        return finish(helper.make_model(graph), 21, None), [normal(self.rng, *shape)]


@pytest.mark.parametrize("seed", range(30))
def test_random_graphs_give_the_same_results_however_they_run(seed):
    model, feeds = RandomGraph(np.random.default_rng(seed)).build()
    expected, isa = run_onnxruntime(model, feeds), ISAS[seed % len(ISAS)]
    rewritten = run_tenon(model, feeds, "--threads", 1, isa=isa)
    assert_same(rewritten, expected, atol=2e-4)
    assert_same(run_tenon(model, feeds, "--threads", 3, isa=isa), rewritten, rtol=0, atol=0)
    assert_same(run_tenon(model, feeds, "--set", "rewrites=off", isa=isa), expected, atol=2e-4)


@pytest.mark.parametrize(
    "body",
    [
        "y = Transpose<perm = [0, 1]>(x)",
        "t = Transpose<perm = [1, 0]>(x) y = Transpose<perm = [1, 0]>(t)",
    ],
)
def test_one_idle_transpose_stays_to_check_an_unknown_rank(rng, body):
    model = text_model(f"(float[] x) => (float[] y) {{ {body} }}")
    x = normal(rng, 2, 3)
    assert compiled_opcodes(model) == ["Transpose"]
    assert_same(run_tenon(model, [x]), [x])


def test_a_long_chain_of_activations_folds_only_in_part(rng):
    steps = "  ".join(f"v{i + 1} = Tanh(v{i})" for i in range(3000))
    text = f"(float[2, 8] x) => (float[2, 8] v3000) {{ v0 = MatMul(x, w)  {steps} }}"
    x, w = rng.standard_normal((2, 2, 8), np.float32)
    model = text_model(text, w=np.tile(w, (4, 1)))
    assert compiled_opcodes(model).count("Tanh") == 3000 - 16
    check(model, [x], rtol=1e-3)
