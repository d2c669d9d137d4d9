"""Bad TFLite files get a message."""

import numpy as np
import pytest
from harness import TenonError
from harness import tenon as cli
from tflite_models import (
    Model,
    run_tenon,
)
from tflite_support import (
    F,
    count_down,
    dense_layer,
    ggml_model,
    network,
    probe_model,
    sparse_constant,
    two_signatures,
    with_variable,
)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda m: m.table.operators[0].inputs.append(99), "3 tensors, and none numbered 99"),
        (lambda m: m.table.operators[0].inputs.pop(), r"\(ADD\) of subgraph 0: input 1 is absent"),
        (lambda m: m.tensors[1].shape.append(5), r"float32\[2,5\], which its 8 bytes do not hold"),
        (lambda m: m.tensors[1].shape.extend([2**31 - 1] * 3), "is too large"),
        (lambda m: setattr(m.tensors[1], "type", 14), "type 14, which is not supported"),
        (lambda m: setattr(m.tensors[1], "externalBuffer", 1), "in an external buffer"),
        (lambda m: setattr(m.tensors[1], "buffer", 0), "t0_1"),
        (lambda m: setattr(m.tensors[0], "shape", [3]), r"node 'ADD_0/"),
        (lambda m: m.op("CALL", [0], subgraph=0), "does subgraph 0 call itself"),
        (lambda m: m.op("NEG", [m.constant(np.int8([1]), (1, 300))]), "zero point 300"),
        (lambda m: m.op("NEG", [m.constant(np.int8([1]), (np.nan, 0))]), "scale nan"),
        (lambda m: m.op("READ_VARIABLE", [0]), "which resource 't0_0' stands for"),
    ],
)
def test_a_flaw_is_named(spoil, message):
    model = Model()
    model.returns(model.op("ADD", [model.input(F([1, 2])), F([3, 4])]))
    spoil(model)
    with pytest.raises(TenonError, match=message):
        run_tenon(model)


def test_a_file_that_is_cut_short_says_so(rng, tmp_path):
    content = network(rng, np.int8).serialize()
    for length in range(8, len(content) - 8, 397):
        (tmp_path / "model").write_bytes(content[:length])
        assert "cut short" in cli("info", tmp_path / "model", status=1).stderr


def damaged_models(rng):
    sparse, looping = Model(), with_variable()
    dense_layer(sparse, np.ones((1, 4), F), sparse_constant(sparse, np.eye(4, dtype=F), (2, 2)))
    looping.returns(count_down(looping, [looping.constant(F([1]))], lambda body, carried: carried))
    return [sparse, looping, probe_model(), two_signatures(), ggml_model(rng, "GGML_Q4_0")[0]]


def test_damaged_files_load_or_get_a_message(rng, tmp_path):
    n_refused = 0
    for content in [model.serialize() for model in damaged_models(rng)] * 20:
        damaged = bytearray(content)
        for at in rng.integers(0, len(content), rng.integers(1, 4)):
            damaged[at] = rng.choice([0, 1, 2, 127, 255, rng.integers(256)])
        (tmp_path / "model").write_bytes(damaged)
        try:
            cli("info", tmp_path / "model")
        except TenonError as error:
            assert "tenon: " in str(error)
            n_refused += 1
    assert n_refused > 20
