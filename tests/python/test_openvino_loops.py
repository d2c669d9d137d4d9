"""OpenVINO's Loop and TensorIterator, from IR files, against the `openvino` package and NumPy."""

import json

import numpy as np
import openvino
import openvino.opset13 as ops
import pytest
from harness import TenonError, assert_same, run_tenon, tenon, text_model
from openvino_layers import CORE, EXACT
from test_openvino_recurrent import USUAL


@pytest.fixture
def run_ir(tmp_path):
    def run(model, feeds):
        openvino.save_model(model, tmp_path / "model.xml", compress_to_fp16=False)
        for i, x in enumerate(feeds):
            np.save(tmp_path / f"input_{i}.npy", x)
        inputs = [f"--input={tmp_path}/input_{i}.npy" for i in range(len(feeds))]
        tenon("run", tmp_path / "model.xml", *inputs, "--save", tmp_path)
        return [np.load(tmp_path / f"output_{i}.npy") for i in range(len(model.outputs))]

    return run


def run_openvino(model, feeds):
    return CORE.compile_model(model, "CPU", EXACT)(feeds).to_tuple()


def parameter(x, dynamic=False):
    return ops.parameter([-1] * x.ndim if dynamic else x.shape, x.dtype)


def running_sum(x, axis, rule, output_stride, dynamic=False, count=None):
    """Return a model and its feeds. It takes parts of `x` by `rule`: start, stride, size and end.

    Its outputs are the sums so far, concatenated; the last of them; and the last part, negated.
    With a trip `count` it is a Loop, and else a TensorIterator.
    """
    first = np.ones_like(x.take(range(rule[2]), axis))
    feeds = [x, first, np.array(0.5, x.dtype)]
    outer = [parameter(feed, dynamic) for feed in feeds]
    inner = part, total, decay = [parameter(feed, dynamic) for feed in (first, *feeds[1:])]
    new_total, negated = total * decay + part, ops.negative(part)
    if count is None:
        layer = ops.tensor_iterator()
        layer.set_body(openvino.Model([new_total, negated], inner))
    else:
        layer = ops.loop(ops.constant(np.int64(count)), ops.constant(True))
        layer.set_function(openvino.Model([new_total, negated, ops.constant(True)], inner))
        layer.set_special_body_ports([-1, 2])
    layer.set_sliced_input(part, outer[0].output(0), *rule, axis)
    layer.set_merged_input(total, outer[1].output(0), new_total.output(0))
    layer.set_invariant_input(decay, outer[2].output(0))
    start, end = (0, -1) if output_stride > 0 else (-1, 0)
    size = abs(output_stride)
    outputs = [
        layer.get_concatenated_slices(new_total.output(0), start, output_stride, size, end, axis),
        layer.get_iter_value(new_total.output(0), -1),
        layer.get_iter_value(negated.output(0), -1),
    ]
    return openvino.Model(outputs, outer), feeds


def sums_of(parts, axis):
    sums = [np.ones_like(parts[0])]
    for part in parts:
        sums.append(sums[-1] / 2 + part)
    return [np.concatenate(sums[1:], axis), sums[-1], -parts[-1]]


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(("input_sign", "output_sign"), [(1, 1), (-1, 1), (1, -1), (-1, -1)])
def test_a_tensor_iterator_is_openvinos(rng, run_ir, input_sign, output_sign, dynamic):
    shape, size = rng.integers(1, 5, rng.integers(1, 5)), int(rng.integers(1, 4))
    axis = int(rng.integers(len(shape)))
    shape[axis] *= size
    rule = (0, size, size, -1) if input_sign > 0 else (-1, -size, size, 0)
    x = rng.standard_normal(shape, np.float32)
    model, feeds = running_sum(x, axis, rule, output_sign * size, dynamic)
    assert_same(run_ir(model, feeds), run_openvino(model, feeds))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("rule", "firsts"),
    [
        ((2, 1, 1, 5), [2, 3, 4, 5]),
        ((-2, -2, 2, 1), [5, 3, 1]),
        ((0, 3, 1, -1), [0, 3, 6]),
        ((0, 2, 3, -1), [0, 2, 4]),
    ],
)
def test_parts_lie_from_start_to_end_a_stride_apart(rng, run_ir, rule, firsts, dynamic):
    """As the specification has it. The CPU plugin can only take the whole axis, in equal parts."""
    x = rng.standard_normal((2, 8, 3), np.float32)
    expected = sums_of([x[:, first : first + rule[2]] for first in firsts], 1)
    assert_same(run_ir(*running_sum(x, -2, rule, rule[2], dynamic)), expected)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(("count", "n_turns"), [(2, 2), (4, 4), (9, 4), (-1, 4)])
def test_a_loop_ends_with_its_count_or_its_slices(rng, run_ir, count, n_turns, dynamic):
    x = rng.standard_normal((3, 4, 2), np.float32)
    model, feeds = running_sum(x, 1, (0, 1, 1, -1), 1, dynamic, count)
    assert_same(run_ir(model, feeds), sums_of(np.split(x, 4, 1)[:n_turns], 1))


def growing_loop(turn_type):
    """Each turn appends its number to a list, and the loop goes on while that is under a limit."""
    outer = [ops.parameter([], np.int32), ops.parameter([], bool), ops.parameter([2], np.float32)]
    outer.append(ops.parameter([], np.float32))
    inner = [parameter(turn_type), ops.parameter([-1], np.float32), ops.parameter([], np.float32)]
    number = ops.reshape(ops.convert(inner[0], "f32"), [1], False)
    longer = ops.concat([inner[1], number], 0)
    layer = ops.loop(*outer[:2])
    layer.set_function(openvino.Model([ops.less(number, inner[2]), longer, number], inner))
    layer.set_special_body_ports([0, 0])
    layer.set_merged_input(inner[1], outer[2].output(0), longer.output(0))
    layer.set_invariant_input(inner[2], outer[3].output(0))
    outputs = [
        layer.get_iter_value(longer.output(0), -1),
        layer.get_concatenated_slices(number.output(0), 0, 1, 1, -1, 0),
    ]
    return openvino.Model(outputs, outer)


@pytest.mark.parametrize("turn_type", [np.int64(0), np.int32([0])])
@pytest.mark.parametrize(
    ("count", "condition", "n_turns"), [(3, True, 3), (-1, True, 6), (0, True, 0), (3, False, 0)]
)
def test_a_loop_counts_its_turns_and_grows_a_value(run_ir, count, condition, n_turns, turn_type):
    feeds = [np.int32(count), np.array(condition), np.float32([8, 9]), np.float32(5)]
    expected = [np.float32([8, 9, *range(n_turns)]), np.float32(range(n_turns))]
    assert_same(run_ir(growing_loop(turn_type), feeds), expected)
    if n_turns:
        assert_same(run_openvino(growing_loop(turn_type), feeds), expected)


@pytest.mark.parametrize(
    ("kind", "axis", "sign", "dynamic", "is_plain"),
    [
        ("lstm", 1, 1, False, True),
        ("lstm", 0, -1, True, True),
        ("gru", 1, -1, False, True),
        ("rnn", 0, 1, True, True),
        ("lstm", 1, 1, False, False),
    ],
)
def test_a_cell_that_is_only_stepped_becomes_one_layer(
    rng, run_ir, tmp_path, kind, axis, sign, dynamic, is_plain
):
    """Not where the states come back crossed."""
    n_sums, n_states = {"lstm": (20, 2), "gru": (15, 1), "rnn": (5, 1)}[kind]
    feeds = [rng.standard_normal(shape, np.float32) for shape in [(4, 4, 3), *[(4, 5)] * n_states]]
    weights = [
        rng.standard_normal(shape, np.float32) for shape in ((n_sums, 3), (n_sums, 5), n_sums)
    ]
    outer, inner = (
        [ops.parameter([-1 if dynamic and n == 4 else n for n in x.shape], np.float32) for x in xs]
        for xs in (feeds, [feeds[0].take([0], axis), *feeds[1:]])
    )
    states = getattr(ops, f"{kind}_cell")(
        ops.squeeze(inner[0], [axis]), *inner[1:], *weights, 5, USUAL[kind.upper()], [], []
    ).outputs()
    y, (start, end) = ops.unsqueeze(states[0], [axis]).output(0), (0, -1)[::sign]
    layer = ops.tensor_iterator()
    layer.set_body(openvino.Model([y, *states], inner))
    layer.set_sliced_input(inner[0], outer[0].output(0), start, sign, 1, end, axis)
    for i, state in enumerate(states if is_plain else states[::-1], 1):
        layer.set_merged_input(inner[i], outer[i].output(0), state)
    outputs = [
        layer.get_concatenated_slices(y, start, sign, 1, end, axis),
        layer.get_iter_value(states[-1], -1),
    ]
    model = openvino.Model(outputs, outer)
    expected = run_openvino(model, feeds) if is_plain else crossed_lstm(*feeds, *weights)
    assert_same(run_ir(model, feeds), expected)
    report = json.loads(tenon("info", tmp_path / "model.xml", "--compiled", "--json").stdout)
    assert ("Scan" not in [node["opcode"] for node in report["nodes"]]) == is_plain
    assert dynamic or report["outputs"][0]["type"] == "float32[4,4,5]"


def crossed_lstm(x, h, c, w, r, bias):
    ys = []
    for step in x.swapaxes(0, 1):
        sums = np.split(step @ w.T + h @ r.T + bias, 4, 1)
        f, i, _, o = 1 / (1 + np.exp(-np.array(sums)))
        h = f * c + i * np.tanh(sums[2])
        c = o * np.tanh(h)
        ys.append(c)
    return [np.stack(ys, 1), h]


SLICED, CARRIED, JOINED = [0, 0, 0, 0, -1, 1, 1], [1, 1, 0, 0, 0, 0, 0], [0, 0, 0, 0, -1, 1, 1]


def iterator(input_map=SLICED + CARRIED, output_map=JOINED, back_edges=(0, 1), body="Add(a, b)"):
    """A TensorIterator in an ONNX file, which adds up the elements of x."""
    text = f"""(float[N] x, float[1] first) => (float[M] y) {{
        y = openvino.TensorIterator(x, first) <
            input_map = {input_map}, output_map = {output_map}, back_edges = {list(back_edges)},
            body = g (a, b) => (c) {{ c = {body} }}> }}"""
    return text_model(text, domains={"openvino": 1})


X, FIRST = np.float32([1, 2, 3]), np.float32([10])


@pytest.mark.parametrize("n", [0, 3])
def test_an_iterator_takes_an_axis_of_any_length(n):
    assert_same(run_tenon(iterator(), [X[:n], FIRST]), [X[:n].cumsum() + 10])


def test_without_slices_an_output_gives_the_number_of_turns():
    model = iterator([0] * 7 + CARRIED, [0, 0, 0, 0, 4, 1, 1])
    assert_same(run_tenon(model, [X[:1], FIRST]), [np.float32([11, 12, 13, 14])])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"input_map": [*SLICED, 1]}, "7 integers for each entry"),
        ({"input_map": SLICED}, "has no first value"),
        ({"input_map": CARRIED}, "nothing feeds body input 0"),
        ({"input_map": SLICED * 2}, "feeds body input 0 twice"),
        ({"input_map": [2, *SLICED[1:]]}, "names input 2, but there are 2"),
        ({"input_map": [0, 0, 0, 0, -1, 0, 1]}, "cannot have axis 0, stride 0"),
        ({"input_map": [0, 0, 1, 0, -1, 1, 1, *CARRIED]}, "axis 1"),
        ({"output_map": [0, 5, *JOINED[2:]]}, "names body output 5"),
        ({"output_map": [-1, *JOINED[1:]]}, "leaves out output 0"),
        ({"output_map": [0, 0, 3, *JOINED[3:]]}, "axis 3"),
        ({"back_edges": [0, 0]}, "which is sliced"),
        ({"back_edges": [1, 1]}, "names body output 1"),
        ({"body": "Less(a, b)"}, "a back edge cannot carry bool"),
        ({"body": "Concat<axis = 0>(a, b)"}, "the body turns state 0"),
    ],
)
def test_a_bad_port_map_is_refused(change, message):
    with pytest.raises(TenonError, match=message):
        run_tenon(iterator(**change), [X, FIRST])
