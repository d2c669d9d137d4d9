"""RNN, GRU and LSTM, against ONNX Runtime and, where it lacks a form, onnx's reference."""

import locale
import shutil
import subprocess

import numpy as np
import pytest
from harness import (
    ISAS,
    TenonError,
    assert_same,
    check,
    node_model,
    run_onnxruntime,
    run_reference,
    run_tenon,
)

N_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
X, W, R, BIAS, LENGTHS, HIDDEN, MEMORY, PEEPHOLES = range(8)

every_layer = pytest.mark.parametrize("opcode", N_GATES)
every_direction = pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])


def operands(rng, opcode, direction="forward", steps=5, batch=3, width=7, hidden=19, lengths=None):
    """Return all inputs of a layer, the optional ones included."""
    ways, sums = 1 + (direction == "bidirectional"), N_GATES[opcode] * hidden
    state = (ways, batch, hidden)
    shapes = [(steps, batch, width), (ways, sums, width), (ways, sums, hidden), (ways, 2 * sums)]
    shapes += [batch, state] + [state, (ways, 3 * hidden)] * (opcode == "LSTM")
    inputs = [rng.uniform(-1, 1, shape).astype(np.float32) for shape in shapes]
    inputs[R] /= np.float32(hidden**0.5)
    inputs[LENGTHS] = None if lengths is None else np.array(lengths, np.int32)
    return inputs


def layer(opcode, inputs, **options):
    options.setdefault("hidden_size", inputs[R].shape[-1])
    return node_model(opcode, inputs, n_outputs=2 + (opcode == "LSTM"), **options)


@every_layer
@every_direction
@pytest.mark.parametrize("constants", [(), (W, R, BIAS), (R,)])
def test_ragged_batches_match_onnxruntime(rng, opcode, direction, constants):
    inputs = operands(rng, opcode, direction, batch=4, lengths=[5, 1, 3, 0])
    check(*layer(opcode, inputs, direction=direction, constants=constants, dynamic=bool(constants)))


@every_layer
@pytest.mark.parametrize("isa", ISAS)
def test_every_instruction_set_matches_onnxruntime(rng, opcode, isa):
    inputs = operands(rng, opcode, "bidirectional", batch=9, hidden=70)
    check(*layer(opcode, inputs, direction="bidirectional", constants=(W, R)), isa=isa)


@pytest.mark.parametrize("missing", [BIAS, HIDDEN, MEMORY, PEEPHOLES])
def test_each_optional_input_may_be_left_out(rng, missing):
    inputs = operands(rng, "LSTM")
    inputs[missing] = None
    check(*layer("LSTM", inputs))


@pytest.mark.parametrize("kept", range(3))
def test_each_output_may_stand_alone(rng, kept):
    model, feeds = layer("LSTM", operands(rng, "LSTM"))
    expected = run_onnxruntime(model, feeds)[kept]
    for i in reversed(range(3)):
        if i != kept:
            model.graph.node[0].output[i] = ""
            del model.graph.output[i]
    assert_same(run_tenon(model, feeds), [expected])


@pytest.mark.parametrize(
    ("opcode", "attrs"),
    [
        ("RNN", {"clip": 0.4}),
        ("GRU", {"clip": 0.4}),
        ("LSTM", {"clip": 0.4}),
        ("LSTM", {"input_forget": 1}),
        ("GRU", {"linear_before_reset": 1}),
        ("GRU", {"linear_before_reset": 1, "activations": ["Sigmoid", "Softsign"] * 2}),
        ("RNN", {"activations": ["Relu", "Tanh"]}),
        (
            "GRU",
            {
                "activations": ["HardSigmoid", "Elu", "Sigmoid", "ThresholdedRelu"],
                "activation_alpha": [0.3, 0.7, 0.1],
                "activation_beta": [0.4],
            },
        ),
        (
            "LSTM",
            {
                "activations": ["Sigmoid", "LeakyRelu", "ScaledTanh", "Sigmoid", "Tanh", "Affine"],
                "activation_alpha": [0.2, 1.5, 0.5],
                "activation_beta": [0.6, 0.1],
            },
        ),
        ("LSTM", {"activations": ["HardSigmoid", "LeakyRelu", "Softplus"] * 2}),
    ],
)
def test_attributes_match_onnxruntime(rng, opcode, attrs):
    inputs = operands(rng, opcode, "bidirectional")
    check(*layer(opcode, inputs, direction="bidirectional", **attrs))


@pytest.fixture
def turkish_locale(tmp_path, monkeypatch):
    """Make the process one in which I is not the capital of i."""
    command = ["localedef", "-i", "tr_TR", "-f", "ISO-8859-9", tmp_path / "tr_TR"]
    if not shutil.which("localedef") or subprocess.run(command, check=False).returncode:
        pytest.skip("the C library's locale sources are not installed")
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    before = locale.setlocale(locale.LC_CTYPE)
    locale.setlocale(locale.LC_CTYPE, "tr_TR")
    yield
    locale.setlocale(locale.LC_CTYPE, before)


def test_activations_are_named_in_any_case_whatever_the_locale(rng, turkish_locale):
    inputs = operands(rng, "RNN")
    expected = run_onnxruntime(*layer("RNN", inputs, activations=["Sigmoid"]))
    assert_same(run_tenon(*layer("RNN", inputs, activations=["SIGMOID"])), expected)


@every_layer
def test_batch_first_layout_is_a_transpose_of_the_usual(rng, opcode):
    inputs = operands(rng, opcode, "bidirectional", lengths=[2, 5, 4])
    y, *states = run_onnxruntime(*layer(opcode, inputs, direction="bidirectional"))
    swapped = [x.swapaxes(0, 1) if i in (X, HIDDEN, MEMORY) else x for i, x in enumerate(inputs)]
    actual = run_tenon(*layer(opcode, swapped, direction="bidirectional", layout=1))
    assert_same(actual, [y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)])


@every_layer
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float16, 1e-3)])
@pytest.mark.parametrize("constants", [(), (W, R)])
def test_other_floats_match_the_reference_in_float64(rng, opcode, dtype, tolerance, constants):
    inputs = [x if x is None else x.astype(dtype) for x in operands(rng, opcode)]
    wide = [x if x is None else x.astype(np.float64) for x in inputs]
    expected = run_reference(*node_model(opcode, wide, n_outputs=2, hidden_size=19))
    actual = run_tenon(*layer(opcode, inputs, constants=constants))
    assert_same(actual[:2], [y.astype(dtype) for y in expected], tolerance, tolerance)


@every_layer
def test_opset_1_and_a_missing_hidden_size_mean_the_same(rng, opcode):
    inputs = operands(rng, opcode)
    old = layer(opcode, inputs, opset=1, output_sequence=1, hidden_size=None)
    assert_same(run_tenon(*old), run_onnxruntime(*layer(opcode, inputs)))


@every_layer
@pytest.mark.parametrize("batch", [1, 13])
def test_results_do_not_depend_on_the_thread_count(rng, opcode, batch):
    model, feeds = layer(opcode, operands(rng, opcode, batch=batch, hidden=300))
    one, three = (run_tenon(model, feeds, "--threads", n) for n in (1, 3))
    assert_same(one, three, rtol=0, atol=0)


def test_no_steps_give_an_empty_history_and_zero_states(rng):
    zeros = np.zeros((1, 3, 19), np.float32)
    actual = run_tenon(*layer("LSTM", operands(rng, "LSTM", steps=0)))
    assert_same(actual, [np.zeros((0, 1, 3, 19), np.float32), zeros, zeros])


def test_no_features_act_as_features_of_zero(rng):
    inputs = operands(rng, "GRU")
    inputs[X][:] = 0
    empty = [inputs[X][..., :0], inputs[W][..., :0], *inputs[R:]]
    assert_same(run_tenon(*layer("GRU", empty)), run_onnxruntime(*layer("GRU", inputs)))


@pytest.mark.parametrize(
    ("changes", "attrs", "message"),
    [
        ({LENGTHS: np.int32([1, 6, 2])}, {}, r"sequence_lens\[1\] must be from 0 to 5, but is 6"),
        ({LENGTHS: np.int32([1, 2, -1])}, {}, "but is -1"),
        ({LENGTHS: np.int32([1])}, {}, r"sequence_lens .* must have shape \[3\]"),
        ({X: np.zeros((5, 7), np.float32)}, {}, "X .* must have rank 3"),
        ({X: np.zeros((5, 3, 8), np.float32)}, {}, r"W .* must have shape \[1,76,8\]"),
        ({BIAS: np.zeros((1, 76), np.float32)}, {}, r"B .* must have shape \[1,152\]"),
        ({MEMORY: np.zeros((1, 2, 19), np.float32)}, {}, r"initial_c .* shape \[1,3,19\]"),
        ({PEEPHOLES: np.zeros((1, 19), np.float32)}, {}, r"P .* must have shape \[1,57\]"),
        ({}, {"direction": "bidirectional"}, r"W .* must have shape \[2,76,7\]"),
        ({}, {"hidden_size": 2**62}, f"hidden_size cannot be {2**62}"),
        ({}, {"activations": ["Tanh"]}, "activations must have 3 entries, but has 1"),
        ({}, {"activations": ["Tanh", "Tanh", "Gelu"]}, "no activation 'Gelu'"),
        ({}, {"clip": -1.0}, "clip must be positive, but is -1"),
        ({}, {"layout": 2}, "layout must be 0 or 1, but is 2"),
    ],
)
def test_a_bad_layer_is_an_error_with_its_values(rng, changes, attrs, message):
    inputs = [changes.get(i, x) for i, x in enumerate(operands(rng, "LSTM"))]
    with pytest.raises(TenonError, match=message):
        run_tenon(*layer("LSTM", inputs, **attrs))
