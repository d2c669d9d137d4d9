"""OpenVINO's recurrent cells and sequences, against the `openvino` package and NumPy."""

import numpy as np
import pytest
from harness import TenonError, assert_same, compiled_opcodes, node_model
from openvino_layers import check_layer, openvino_layer, tenon_layer

N_GATES = {"RNN": 1, "GRU": 3, "AUGRU": 3, "LSTM": 4}
USUAL = {"RNN": ["tanh"], "GRU": ["sigmoid", "tanh"], "LSTM": ["sigmoid", "tanh", "tanh"]}
USUAL["AUGRU"] = USUAL["GRU"]


def layer(rng, kind, is_sequence, direction="forward", *, is_ragged=False, **attrs):
    """Return the inputs of a random layer by name, and its other arguments."""
    batch, n_steps, n_features, hidden = (int(n) for n in rng.integers(1, [5, 6, 20, 20]))
    ways = (1 + (direction == "bidirectional"),) * is_sequence
    steps, n_sums = (n_steps,) * is_sequence, N_GATES[kind] * hidden

    def normal(*shape):
        return rng.standard_normal(shape, np.float32) / 2

    inputs = {"x": normal(batch, *steps, n_features), "h": normal(batch, *ways, hidden)}
    if kind == "LSTM":
        inputs["c"] = normal(batch, *ways, hidden)
    if is_sequence:
        inputs["lengths"] = rng.integers(0 if is_ragged else n_steps, n_steps + 1, batch, np.int32)
        attrs["direction"] = direction
    inputs["w"], inputs["r"] = normal(*ways, n_sums, n_features), normal(*ways, n_sums, hidden)
    inputs["b"] = normal(*ways, n_sums + hidden * attrs.get("linear_before_reset", 0))
    weights = range(len(inputs) - 3, len(inputs))
    if kind == "AUGRU":
        inputs["a"] = rng.random((batch, *steps, 1), np.float32)
    arguments = {"n_outputs": 1 + (kind == "LSTM") + is_sequence, "constants": weights}
    return inputs, {**arguments, "hidden_size": hidden, "activations": USUAL[kind], **attrs}


def random_attributes(rng, kind):
    attrs = {"clip": float(rng.choice([0, 0.7]))}
    if rng.random() < 0.5:
        attrs["activations"] = rng.choice(["relu", "sigmoid", "tanh"], len(USUAL[kind])).tolist()
    if kind == "GRU":
        attrs["linear_before_reset"] = int(rng.integers(2))
    return attrs


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(("kind", "opset"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_cells_are_openvinos(rng, kind, opset, dynamic):
    for _ in range(2):
        inputs, arguments = layer(rng, kind, False, **random_attributes(rng, kind))
        expected = openvino_layer(f"{kind}Cell", opset, inputs.values(), **arguments)
        inputs = list(inputs.values())
        assert_same(
            tenon_layer(f"{kind}Cell", opset, inputs, dynamic=dynamic, **arguments), expected
        )


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
def test_sequences_are_openvinos(rng, kind, direction):
    inputs, arguments = layer(rng, kind, True, direction, **random_attributes(rng, kind))
    inputs["lengths"] = rng.integers(1, inputs["x"].shape[1] + 1, len(inputs["x"]), np.int32)
    inputs = list(inputs.values())
    expected = openvino_layer(f"{kind}Sequence", 5, inputs, **arguments)
    assert_same(tenon_layer(f"{kind}Sequence", 5, inputs, **arguments), expected)
    arguments.update(constants=(), dynamic=True)
    assert_same(tenon_layer(f"{kind}Sequence", 5, inputs, **arguments), expected)


@pytest.mark.parametrize("is_sequence", [False, True])
def test_attention_is_openvinos(rng, is_sequence):
    inputs, arguments = layer(rng, "AUGRU", is_sequence)
    name, inputs = "AUGRUSequence" if is_sequence else "AUGRUCell", list(inputs.values())
    if is_sequence:
        arguments["constants"] = [2, *arguments["constants"]]
    expected = openvino_layer(name, "ie_internal_opset", inputs, **arguments)
    assert_same(tenon_layer(name, 1, inputs, **arguments), expected)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def sweep(inputs, states, step):
    """Run `step(direction, entry, time, states)` both ways, over each entry's own length."""
    batch, n_steps, _ = inputs["x"].shape
    states = [np.array(state) for state in states]
    y = np.zeros((batch, 2, n_steps, states[0].shape[-1]), states[0].dtype)
    for entry, way in np.ndindex(batch, 2):
        for t in range(inputs["lengths"][entry])[:: 1 - 2 * way]:
            new = step(way, entry, t, *(state[entry, way] for state in states))
            for state, value in zip(states, new, strict=True):
                state[entry, way] = value
            y[entry, way, t] = new[0]
    for state in states:
        state[inputs["lengths"] == 0] = 0
    return [y, *states]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_attention_scales_the_update_gate_in_ragged_sequences(rng, dtype):
    inputs, arguments = layer(rng, "AUGRU", True, "bidirectional", is_ragged=True)
    inputs = {key: x if key == "lengths" else x.astype(dtype) for key, x in inputs.items()}

    def step(way, entry, t, h):
        xz, xr, xh = np.split(inputs["w"][way] @ inputs["x"][entry, t] + inputs["b"][way], 3)
        rz, rr, rh = np.split(inputs["r"][way], 3)
        z = sigmoid(xz + rz @ h) * (1 - inputs["a"][entry, t])
        return [(1 - z) * np.tanh(xh + rh @ (sigmoid(xr + rr @ h) * h)) + z * h]

    actual = tenon_layer("AUGRUSequence", 1, list(inputs.values()), **arguments)
    assert_same(actual, sweep(inputs, [inputs["h"]], step))


@pytest.mark.parametrize(
    ("order", "input_forget", "gate"),
    [
        ("fico", 1, "sigmoid"),
        ("icof", 1, "hardsigmoid"),
        ("ifco", 0, "sigmoid"),
        ("ifoc", 0, "hardsigmoid"),
        ("iofc", 0, "sigmoid"),
    ],
)
def test_the_first_lstm_has_peepholes_a_coupled_gate_and_any_order(rng, order, input_forget, gate):
    inputs, arguments = layer(rng, "LSTM", True, "bidirectional", is_ragged=True)
    arguments.update(weights_format=order, input_forget=input_forget)
    arguments.update(activations=[gate, "tanh", "tanh"], activations_alpha=[0.3])
    inputs["p"] = rng.standard_normal((2, 3 * arguments["hidden_size"]), np.float32)
    squash = sigmoid if gate == "sigmoid" else lambda x: np.clip(0.3 * x + 0.5, 0, 1)

    def step(way, entry, t, h, c):
        sums = inputs["w"][way] @ inputs["x"][entry, t] + inputs["r"][way] @ h + inputs["b"][way]
        sums = dict(zip(order, np.split(sums, 4), strict=True))
        peep = dict(zip("fio", np.split(inputs["p"][way], 3), strict=True))
        f = squash(sums["f"] + peep["f"] * c)
        i = 1 - f if input_forget else squash(sums["i"] + peep["i"] * c)
        c = f * c + i * np.tanh(sums["c"])
        return squash(sums["o"] + peep["o"] * c) * np.tanh(c), c

    actual = tenon_layer("LSTMSequence", 1, list(inputs.values()), **arguments)
    assert_same(actual, sweep(inputs, [inputs["h"], inputs["c"]], step))

    del arguments["direction"], inputs["lengths"]
    cell = [x[:, 0] if key in "xhc" else x[0] for key, x in inputs.items()]
    expected = [step(0, entry, 0, cell[1][entry], cell[2][entry]) for entry in range(len(cell[0]))]
    arguments.update(n_outputs=2, constants=())
    assert_same(tenon_layer("LSTMCell", 1, cell, **arguments), np.float32(expected).swapaxes(0, 1))


def test_an_entry_of_no_steps_ends_as_in_openvino(rng):
    inputs, arguments = layer(rng, "LSTM", True)
    inputs["lengths"][0] = 0
    inputs = {key: x if key in "wrb" else np.concatenate([x, x]) for key, x in inputs.items()}
    inputs["lengths"][-1] = 1
    check_layer("LSTMSequence", 5, list(inputs.values()), **arguments)


def test_constant_weights_are_rearranged_on_load(rng):
    inputs, arguments = layer(rng, "LSTM", True, "bidirectional")
    model, _ = node_model("openvino::LSTMSequence", list(inputs.values()), opset=5, **arguments)
    assert set(compiled_opcodes(model)) <= {"Cast", "LSTM", "Transpose", "Reshape"}


def test_an_empty_batch_gives_empty_outputs(rng):
    inputs, arguments = layer(rng, "GRU", True)
    inputs = [x if key in "wrb" else x[:0] for key, x in inputs.items()]
    y, h = tenon_layer("GRUSequence", 5, inputs, **arguments)
    assert y.shape == (0, 1, inputs[0].shape[1], arguments["hidden_size"])
    assert h.shape == inputs[1].shape


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"hidden_size": 0}, "hidden_size cannot be 0"),
        ({"hidden_size": 99}, r"H \(input 1\) must have shape"),
        ({"clip": -1.0}, "clip must be positive"),
        ({"activations": ["tanh"]}, "activations must have 2 entries"),
        ({"activations": ["tanh", "gelu"]}, "activation 'gelu'"),
        ({"linear_before_reset": 1}, r"B \(input 5\) must have shape"),
        ({"direction": "bidirectional"}, "must have shape"),
        ({"lengths": 99}, "must be from 0 to"),
    ],
)
def test_a_bad_layer_is_refused(rng, change, message):
    inputs, arguments = layer(rng, "GRU", True)
    inputs["lengths"][0] = change.get("lengths", 1)
    arguments.update((key, value) for key, value in change.items() if key != "lengths")
    with pytest.raises(TenonError, match=message):
        tenon_layer("GRUSequence", 5, list(inputs.values()), **arguments)
