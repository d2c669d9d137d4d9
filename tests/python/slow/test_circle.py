"""Circle files against onert, which runs in a process of its own since it may abort."""

import importlib.util
import pickle
import subprocess
import sys

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from harness import assert_same
from package import tenon
from tflite_models import Model, record, run_tenon
from tflite_support import MODELS, F, dense_layer, ggml_model, onert_cases, sparse_constant

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("onert"), reason="needs onert")

# Its `infer` method cannot take a scalar.
ONERT = """import pickle, sys
from onert import infer
from onert.native.libnnfw_api_pybind import prepare_config
session, feeds = infer.session(sys.argv[1]).session, pickle.load(sys.stdin.buffer)
session.set_prepare_config(prepare_config.ENABLE_INTERNAL_OUTPUT_ALLOC)
session.prepare()
for index, feed in enumerate(feeds):
    session.set_input(index, feed)
session.run()
results = [session.get_output(index).copy() for index in range(session.output_size())]
open(sys.argv[2], "wb").write(pickle.dumps(results))"""


def run_onert(path, feeds, folder):
    command = [sys.executable, "-c", ONERT, path, folder / "results"]
    subprocess.run(command, input=pickle.dumps(feeds), check=True, timeout=600)
    return pickle.loads((folder / "results").read_bytes())


def check(model, folder, **tolerance):
    expected = run_onert(model.save(folder / "model.circle"), model.feeds, folder)
    assert_same(run_tenon(model), expected, **tolerance)


def with_builtin_products(path, folder):
    """A copy of the file in which BatchMatMulV2, on which onert crashes, is BATCH_MATMUL."""
    table = schema.ModelT.InitFromPackedBuf(path.read_bytes())
    for index, code in enumerate(table.operatorCodes):
        if code.customCode != b"BatchMatMulV2":
            continue
        code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.BATCH_MATMUL
        for operator in (each for subgraph in table.subgraphs for each in subgraph.operators):
            if operator.opcodeIndex == index:
                options = flexbuffers.Loads(bytes(operator.customOptions))
                operator.builtinOptionsType = schema.BuiltinOptions.BatchMatMulOptions
                operator.builtinOptions = record(
                    "BatchMatMulOptions", adj_x=options["adj_x"], adj_y=options["adj_y"]
                )
    builder = flatbuffers.Builder()
    builder.Finish(table.Pack(builder), b"CIR0")
    (folder / path.name).write_bytes(builder.Output())
    return folder / path.name


@pytest.mark.parametrize("path", sorted(MODELS.glob("*/*.circle")), ids=lambda path: path.stem)
def test_a_sample_agrees_with_onert(rng, path, tmp_path):
    session = tenon.InferenceSession(path)
    copy = with_builtin_products(path, tmp_path)
    for count in (2, 10):
        feed = {
            end.name: rng.uniform(0, 3, end.shape).astype(F) if end.shape else np.array(count, "i")
            for end in session.get_inputs()
        }
        expected = run_onert(copy, list(feed.values()), tmp_path)
        for got, want in zip(session.run(None, feed), expected, strict=True):
            assert_same([got.ravel()], [want.ravel()], atol=1e-4 * np.abs(want).max())


# The package lacks a kernel for INSTANCE_NORM, and crashes on the other custom operators.
@pytest.mark.parametrize("name", ["RMS_NORM", "ROPE", "Erf", "FusedBatchNormV3"])
def test_an_operator_agrees_with_onert(rng, name, tmp_path):
    check(next(model for each, model, _ in onert_cases(rng) if each == name), tmp_path)


@pytest.mark.parametrize("kind", ["GGML_Q4_0", "GGML_Q8_0"])
def test_ggml_blocks_agree_with_onert(rng, kind, tmp_path):
    model, _ = ggml_model(rng, kind)
    if kind == "GGML_Q8_0":  # which onert cannot gather from
        del model.table.operators[1], model.table.outputs[1]
    # onert rounds the activations to 8 bits.
    check(model, tmp_path, atol=0.02)


def test_sparse_weights_agree_with_onert(rng, tmp_path):
    model, x = Model(circle=True), rng.normal(size=(1, 8)).astype(F)
    w = (rng.normal(size=(32, 8)) * (rng.random((32, 8)) < 0.1)).astype(F)
    dense_layer(model, x, sparse_constant(model, w, (16, 1), 2))
    model.tensors[-1].shape = [1, 32]
    check(model, tmp_path)
