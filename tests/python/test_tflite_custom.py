"""Custom operators in TFLite and Circle files: onert's, and a user's."""

import subprocess

import numpy as np
import pytest
from harness import ROOT, TenonError, assert_same
from tflite_models import (
    Model,
    run_tenon,
)
from tflite_support import F, onert_cases, probe_model

# Circle, and the custom operators that onert builds in


def test_onerts_operators_agree_with_numpy(rng):
    for _, model, expected in onert_cases(rng):
        assert_same(run_tenon(model), [expected])


def test_operators_may_come_in_any_order():
    model = Model(circle=True)
    model.returns(model.op("SQUARE", [model.op("NEG", [model.input(F([2, 3]))])]))
    model.table.operators.reverse()
    assert_same(run_tenon(model), [F([4, 9])])


# Plugins

PLUGIN = """#include <tenon/plugin.h>
static TenonStatus run(TenonCall *call)
{
    float *y = call->outputs[0]->data;

    y[0] = *(float *)call->inputs[0]->data * tenon_attr(call, "gain")->f;
    y[1] = tenon_attr(call, "sizes")->ints[1] + tenon_attr(call, "inner_flag")->i;
    y[2] = tenon_attr(call, "weights")->floats[1] + tenon_attr(call, "mode")->i;
    y[3] = tenon_attr(call, "words")->strings[1].n_bytes;
    return TENON_OK;
}
static const TenonOp op = {TENON_OP_INIT, .domain = "com.acme", .name = "Probe",
    .attributes = "gain: float, sizes: ints, weights: floats, mode: a|b, inner_flag: int, "
                  "words: strings",
    .infer = tenon_infer_like_input, .run = run};
TENON_PLUGIN("acme", &op)"""


def test_a_custom_operator_gets_its_options_as_attributes(tmp_path):
    command = [
        "cc",
        "-shared",
        "-fPIC",
        f"-I{ROOT}/core/include",
        "-xc",
        "-",
        "-o",
        tmp_path / "acme.so",
    ]
    subprocess.run(command, input=PLUGIN, text=True, check=True)
    assert_same(
        run_tenon(probe_model(), "--plugin", tmp_path / "acme.so"), [F([6, -69999, 1.5, 3])]
    )


def test_missing_operators_are_listed_at_once():
    model = Model(circle=True)
    y = model.input(F([1]))
    names = [
        "ATTENTION",
        "BCQ_FULLY_CONNECTED",
        "BCQ_GATHER",
        "GRU",
        "SKIP_GRAM",
        "Mine",
        "FlexRoll",
    ]
    for name in names:
        y = model.op("NEG", [model.op(name, [y])])
    with pytest.raises(TenonError, match="FlexRoll is a Flex operator") as failure:
        run_tenon(model.returns(y))
    assert ", ".join(f"tflite::{name}" for name in names) in str(failure.value)


def test_the_basic_lstm_is_refused_by_name():
    model = Model()
    hidden, cell = model.variable(F, [1, 2]), model.variable(F, [1, 2])
    inputs = [model.input(F([[1, 2]])), hidden, np.ones((8, 4), F), np.ones(8, F), cell]
    with pytest.raises(TenonError, match=r"\(LSTM\).*BASIC kernel_type is not supported"):
        run_tenon(model.returns(model.op("LSTM", inputs, [F] * 4, kernel_type=1)[0]))


def test_a_custom_operator_is_not_the_builtin_of_its_name():
    model = Model()
    model.returns(model.op("Custom", [model.input(F([1]))]))
    model.codes[0] = (model.codes[0][0], "NEG", 1)
    with pytest.raises(TenonError, match="no plugin serves tflite::NEG"):
        run_tenon(model)
