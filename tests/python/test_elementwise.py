"""The elementwise operators, and the rules that recognise activations."""

import itertools
import math

import numpy as np
import pytest
from harness import (
    ISAS,
    TenonError,
    assert_same,
    check,
    compiled_opcodes,
    node_model,
    run_reference,
    run_tenon,
    text_model,
)
from onnx import TensorProto, helper

BFLOAT16 = helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16)
SIGNED = [np.int8, np.int16, np.int32, np.int64]
UNSIGNED = [np.uint8, np.uint16, np.uint32, np.uint64]
FLOATS = [np.float16, BFLOAT16, np.float32, np.float64]
TOLERANCE = {"float16": 1e-3, "bfloat16": 8e-3, "float32": 1e-5, "float64": 1e-12}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def numbers(shape, dtype=np.float32, seed=0):
    """Floats around zero, or integers from the type's whole range."""
    rng = np.random.default_rng(seed)
    if dtype in SIGNED + UNSIGNED:
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    values = np.asarray(3 * rng.standard_normal(shape))
    return np.asarray(values > 0) if dtype is bool else values.astype(dtype)


def side_by_side(nodes, feeds, opset=24):
    """One model that applies each (opcode, attributes) to all of `feeds`."""
    model, feeds = node_model("Identity", feeds, opset=opset, n_outputs=len(nodes))
    names = model.graph.node.pop().input
    for (opcode, attrs), output in zip(nodes, model.graph.output, strict=True):
        model.graph.node.append(helper.make_node(opcode, names, [output.name], **attrs))
    return model, feeds


def check_formulas(table, feeds):
    """Each (opcode, attributes, formula) must agree with its formula, worked in float64."""
    dtype = feeds[0].dtype
    exact = [x.astype(np.float64) if dtype in FLOATS else x for x in feeds]
    wanted = [np.asarray(formula(*exact)) for _, _, formula in table]
    wanted = [y if y.dtype == bool else y.astype(dtype) for y in wanted]
    tolerance = TOLERANCE.get(dtype.name, 0)
    actual = run_tenon(*side_by_side([row[:2] for row in table], feeds))
    assert_same(actual, wanted, rtol=tolerance, atol=tolerance)


erf = np.vectorize(math.erf)


def gelu_tanh(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def shrink(x):
    return np.where(x < -1.5, x + 1.0, np.where(x > 1.5, x - 1.0, 0))


MATHS = "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Exp Floor Log Reciprocal Round Sign"
UNARY = [
    *[
        (opcode, {}, getattr(np, opcode.lower()))
        for opcode in [*MATHS.split(), "Sin", "Sinh", "Sqrt", "Tan", "Tanh"]
    ],
    ("Celu", {"alpha": 2.0}, lambda x: np.maximum(x, 0) + np.minimum(0, 2 * np.expm1(x / 2))),
    ("Elu", {"alpha": 0.5}, lambda x: np.where(x < 0, np.expm1(x) / 2, x)),
    ("Erf", {}, erf),
    ("Gelu", {}, lambda x: x / 2 * (1 + erf(x / np.sqrt(2)))),
    ("Gelu", {"approximate": "tanh"}, gelu_tanh),
    ("HardSigmoid", {"alpha": 0.25, "beta": 0.75}, lambda x: np.clip(x / 4 + 0.75, 0, 1)),
    ("HardSwish", {}, lambda x: x * np.clip(x / 6 + 0.5, 0, 1)),
    ("IsInf", {}, np.isinf),
    ("IsInf", {"detect_negative": 0}, np.isposinf),
    ("IsInf", {"detect_positive": 0}, np.isneginf),
    ("IsInf", {"detect_positive": 0, "detect_negative": 0}, lambda x: np.zeros(x.shape, bool)),
    ("IsNaN", {}, np.isnan),
    ("LeakyRelu", {"alpha": 0.125}, lambda x: np.where(x < 0, x / 8, x)),
    ("Mish", {}, lambda x: x * np.tanh(np.logaddexp(x, 0))),
    ("Neg", {}, np.negative),
    ("Relu", {}, lambda x: np.maximum(x, 0)),
    ("Selu", {"alpha": 2.0, "gamma": 3.0}, lambda x: 3 * np.where(x < 0, 2 * np.expm1(x), x)),
    ("Shrink", {"lambd": 1.5, "bias": 1.0}, shrink),
    ("Sigmoid", {}, lambda x: 1 / (1 + np.exp(-x))),
    ("Softplus", {}, lambda x: np.logaddexp(x, 0)),
    ("Softsign", {}, lambda x: x / (1 + abs(x))),
    ("Swish", {"alpha": 1.5}, lambda x: x / (1 + np.exp(-1.5 * x))),
    ("ThresholdedRelu", {"alpha": 0.5}, lambda x: np.where(x > 0.5, x, 0)),
]
BINARY = [
    ("Add", {}, np.add),
    ("Sub", {}, np.subtract),
    ("Mul", {}, np.multiply),
    ("Mod", {"fmod": 1}, np.fmod),
    ("Max", {}, np.maximum),
    ("Min", {}, np.minimum),
    ("PRelu", {}, lambda a, b: np.where(a < 0, a * b, a)),
    ("Equal", {}, np.equal),
    ("Less", {}, np.less),
    ("LessOrEqual", {}, np.less_equal),
    ("Greater", {}, np.greater),
    ("GreaterOrEqual", {}, np.greater_equal),
]
SPECIALS = [0, 1, -1, 0.5, 1.5, 2.5, -2.5, np.inf, -np.inf, np.nan]


@pytest.mark.parametrize("dtype", FLOATS)
def test_functions_of_one_float_follow_their_formulas(dtype):
    check_formulas(UNARY, [np.append(numbers(500), SPECIALS).astype(dtype)])


@pytest.mark.parametrize("isa", ISAS)
def test_default_attributes_are_onnxruntimes_on_each_instruction_set(isa):
    opcodes = sorted({row[0] for row in UNARY} - {"Swish"})
    check(*side_by_side([(opcode, {}) for opcode in opcodes], [numbers((3, 37))], 21), isa=isa)


@pytest.mark.parametrize("dtype", SIGNED + UNSIGNED)
def test_functions_of_one_integer_are_exact_over_the_whole_range(dtype):
    x = np.append(numbers(50, dtype), np.array([0, 1, np.iinfo(dtype).min], dtype))
    table = [row for row in UNARY if row[0] in ("Abs", "Neg", "Relu", "Sign")]
    check_formulas([*table, ("BitwiseNot", {}, np.invert)], [x])
    check_formulas([row for row in UNARY if row[0] in ("Erf", "Shrink")], [x % 5])


@pytest.mark.parametrize("dtype", FLOATS)
def test_functions_of_two_floats_follow_numpy(dtype):
    values = np.append(numbers(20), SPECIALS).astype(dtype)
    table = [*BINARY, ("Div", {}, np.divide), ("Pow", {}, np.power)]
    check_formulas(table, [values[:, None], values])


@pytest.mark.parametrize("dtype", SIGNED + UNSIGNED)
def test_functions_of_two_integers_follow_numpy_and_wrap(dtype):
    ends = np.array([1, 3, -1]).astype(dtype), np.array([np.iinfo(dtype).min], dtype)
    a = np.concatenate([numbers(20, dtype), *ends])
    table = [
        *BINARY,
        ("Div", {}, lambda a, b: (a - np.fmod(a, b)) // b),
        ("Mod", {}, np.mod),
        ("BitwiseAnd", {}, np.bitwise_and),
        ("BitwiseOr", {}, np.bitwise_or),
        ("BitwiseXor", {}, np.bitwise_xor),
    ]
    check_formulas(table, [a[:, None], a[a != 0]])


@pytest.mark.parametrize("dtype", UNSIGNED)
def test_shifts_beyond_the_width_leave_zero(dtype):
    table = [
        ("BitShift", {"direction": "LEFT"}, np.left_shift),
        ("BitShift", {"direction": "RIGHT"}, np.right_shift),
    ]
    check_formulas(table, [numbers((5, 1), dtype), np.arange(70, dtype=dtype)])


def test_logic_and_equality_of_bools_and_strings_match_onnxruntime():
    feeds = [numbers((3, 41), bool), numbers(41, bool, 1)]
    check(*side_by_side([(name, {}) for name in ("And", "Or", "Xor", "Equal")], feeds, 21))
    check(*node_model("Not", feeds[:1]))
    words = np.array(["", "a", "ab", "é"], object)
    check(*node_model("Equal", [words[:, None], words]))


@pytest.mark.parametrize(
    "shapes",
    [
        ((), ()),
        ((), (70,)),
        ((2, 3, 19), ()),
        ((2, 1, 5, 1), (3, 1, 17)),
        ((2, 7, 5, 5), (7, 1, 1)),
        ((3, 211, 97), (211, 1)),
        ((3, 211, 97), (3, 1, 97)),
        ((2, 0, 3), (1, 3)),
    ],
)
@pytest.mark.parametrize("dynamic", [False, True])
def test_broadcasting_matches_onnxruntime(shapes, dynamic):
    inputs = [numbers(shape, seed=i) for i, shape in enumerate(shapes)]
    check(*node_model("Sub", inputs, dynamic=dynamic), "--threads", 2, rtol=0, atol=0)


@pytest.mark.parametrize("opcode", ["Max", "Min", "Sum", "Mean"])
@pytest.mark.parametrize("n_inputs", [1, 2, 4])
def test_any_number_of_inputs_broadcast_together(opcode, n_inputs):
    shapes = [(2, 3, 5), (5,), (), (3, 1)][:n_inputs]
    check(*node_model(opcode, [numbers(shape, seed=i) for i, shape in enumerate(shapes)]))


@pytest.mark.parametrize("exponent", [2, 3, 0.5, -0.5, -1, 1.7])
def test_pow_with_a_constant_exponent_matches_onnxruntime(exponent):
    check(*node_model("Pow", [numbers(99), np.float32(exponent)], constants=[1]))


def test_pow_keeps_the_type_of_its_base():
    for base, exponent in itertools.product([np.int32, np.int64, np.float32, np.float64], repeat=2):
        inputs = [np.array([[-3], [-1], [1], [7]], base), np.array([-2, -1, 0, 1, 5], exponent)]
        check(*node_model("Pow", inputs))


def test_pow_of_integers_is_exact_beyond_a_double():
    assert run_tenon(*node_model("Pow", [np.int64(3), np.uint8(39)]))[0] == 3**39


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.float64, np.int8, np.uint64])
@pytest.mark.parametrize("constants", [(), (1, 2)])
def test_clip_takes_either_bound_or_both_in_any_order(dtype, constants):
    x = np.append(numbers(40, dtype), np.array([2], dtype))
    for bounds in [(1, 3), (3, 1), (None, 3), (1, None), (None, None)]:
        inputs = [x, *[None if bound is None else dtype(bound) for bound in bounds]]
        check(*node_model("Clip", inputs, constants=constants), oracle=run_reference)


def test_clip_before_opset_11_reads_attributes():
    check(*node_model("Clip", [numbers(40)], opset=10, min=-1.0, max=2.0))
    check(*node_model("Clip", [numbers(40, np.float64)], opset=6, max=2.0), oracle=run_reference)


@pytest.mark.parametrize("dtype", [bool, np.float16, np.float32, np.int32, np.int64, np.complex128])
def test_where_picks_from_broadcast_inputs(dtype):
    for shapes in [((3, 21), (2, 1, 21), ()), ((3, 1), (), (3, 21))]:
        inputs = [numbers(shapes[0], bool), numbers(shapes[1], dtype), numbers(shapes[2], dtype, 1)]
        assert_same(run_tenon(*node_model("Where", inputs)), [np.where(*inputs)], rtol=0, atol=0)


def test_where_picks_strings():
    words = np.array(["", "one", "three"], object)
    check(*node_model("Where", [numbers((4, 3), bool), words, np.array("other", object)]))


@pytest.mark.parametrize(
    ("shape", "attrs", "aligned"),
    [
        ((3, 4), {"axis": 1}, (3, 4, 1)),
        ((2,), {"axis": 0}, (2, 1, 1, 1)),
        ((4, 5), {}, (4, 5)),
        ((1, 1), {"axis": 3}, ()),
    ],
)
@pytest.mark.parametrize("dynamic", [False, True])
def test_old_broadcasting_starts_at_the_axis(shape, attrs, aligned, dynamic):
    a, b = numbers((2, 3, 4, 5)), numbers(shape, seed=1)
    for opcode, formula in [("Sub", np.subtract), ("Less", np.less)]:
        model, feeds = node_model(opcode, [a, b], opset=6, dynamic=dynamic, broadcast=1, **attrs)
        assert_same(run_tenon(model, feeds), [formula(a, b.reshape(aligned))])


def test_old_prelu_has_a_slope_for_each_channel():
    x, slope = numbers((2, 3, 3)), numbers(3, seed=1)
    actual = run_tenon(*node_model("PRelu", [x, slope], opset=6))
    assert_same(actual, [np.where(x < 0, x * slope[:, None], x)])


@pytest.mark.parametrize(
    ("opcode", "inputs", "attrs", "message"),
    [
        ("Add", [numbers((2, 3)), numbers(4)], {}, r"\[4\].*does not broadcast.*\[2,3\]"),
        ("Div", [np.int32([6, 7]), np.int32([1, 0])], {}, "by zero at element 1.* 7 and 0"),
        ("Mod", [np.uint8([9]), np.uint8(0)], {}, "by zero.* 9 and 0"),
        ("Pow", [np.int64(0), np.int64(-2)], {}, "by zero.* 0 and -2"),
        ("Mod", [numbers(2), numbers(2)], {}, "fmod is 0, but float32 needs 1"),
        ("Clip", [numbers(4), numbers(2)], {}, r"min .*one element.*\[2\]"),
        ("BitShift", [np.uint8(1), np.uint8(1)], {"direction": "UP"}, "UP"),
        (
            "Mul",
            [numbers((2, 3)), numbers(3)],
            {"opset": 6, "broadcast": 1, "axis": 0},
            r"\[3\] does not broadcast at axis 0 of \[2,3\]",
        ),
    ],
)
def test_bad_nodes_and_data_are_reported_with_their_values(opcode, inputs, attrs, message):
    with pytest.raises(TenonError, match=message):
        run_tenon(*node_model(opcode, inputs, **attrs))


CONSTANTS = {
    "zero": 0,
    "half": 0.5,
    "one": 1,
    "three": 3,
    "six": 6,
    "quick": 1.702,
    "root2": 1.4142135,
    "root_half": 0.70710677,
    "k": 0.044715,
    "s": 0.7978846,
}
ERF = "d = Div(x, root2) e = Erf(d) g = Add(e, one)"
TANH = "t = Tanh(u) g = Add(one, t) h = Mul(x, half) y = Mul(h, g)"


def spelled_out(body, **constants):
    scalars = {name: np.float32(value) for name, value in {**CONSTANTS, **constants}.items()}
    return text_model(f"(float[N, 9] x) => (y) {{ {body} }}", **scalars)


@pytest.mark.parametrize(
    ("opcode", "body"),
    [
        ("Swish", "g = Sigmoid(x) y = Mul(g, x)"),
        ("Swish", "u = Mul(quick, x) g = Sigmoid(u) y = Mul(x, g)"),
        ("HardSwish", "g = HardSigmoid<alpha = 0.16666667>(x) y = Mul(x, g)"),
        ("HardSwish", "u = Add(x, three) g = Clip(u, zero, six) h = Mul(x, g) y = Div(h, six)"),
        ("Gelu", f"{ERF} h = Mul(x, g) y = Mul(h, half)"),
        ("Gelu", f"{ERF} h = Mul(half, g) y = Mul(x, h)"),
        ("Gelu", "d = Mul(x, root_half) e = Erf(d) g = Add(one, e) h = Mul(x, half) y = Mul(h, g)"),
        ("Gelu", f"c = Pow(x, three) a = Mul(c, k) b = Add(x, a) u = Mul(b, s) {TANH}"),
        (
            "Gelu",
            f"a = Mul(k, x) b = Mul(a, x) c = Add(b, one) d = Mul(x, s) u = Mul(d, c) {TANH}",
        ),
    ],
)
def test_spelled_out_activations_become_one_node(opcode, body):
    model = spelled_out(body)
    assert compiled_opcodes(model) == [opcode]
    check(model, [numbers((5, 9))])


@pytest.mark.parametrize(
    ("gate", "model"),
    [
        ("HardSigmoid", spelled_out("g = HardSigmoid(x) y = Mul(x, g)")),
        ("Sigmoid", spelled_out("u = Add(x, one) g = Sigmoid(u) y = Mul(x, g)")),
        ("Sigmoid", spelled_out("u = Neg(x) g = Sigmoid(u) y = Mul(x, g)")),
        ("Sigmoid", spelled_out("u = Mul(x, k) g = Sigmoid(u) y = Mul(x, g)", k=[[[2]]])),
        ("Erf", spelled_out(f"{ERF} h = Mul(x, g) y = Mul(h, half)", root2=1.42)),
        ("Erf", spelled_out(f"{ERF} h = Mul(x, g) m = Mul(h, half) y = Add(m, e)")),
    ],
)
def test_near_misses_are_left_as_they_are(gate, model):
    assert gate in compiled_opcodes(model)
    check(model, [numbers((5, 9))])
