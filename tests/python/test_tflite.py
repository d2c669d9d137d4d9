"""The TFLite and Circle loader: ends, encodings, state, subgraphs, plugins and bad files."""

import importlib
import math
import os
import pickle
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from ai_edge_litert.interpreter import Interpreter
from harness import ROOT, TenonError, assert_same
from harness import tenon as cli
from onnx import numpy_helper
from tflite_cases import Draw
from tflite_models import (
    RELU,
    RELU6,
    SAME,
    VALID,
    Model,
    Subgraph,
    assert_close,
    check,
    compiled_opcodes,
    info,
    litert,
    record,
    run_litert,
    run_tenon,
)

MODELS = Path(os.environ.get("TENON_SHARED", ROOT.parent / "shared")) / "models"
F, I32 = np.float32, np.int32


@pytest.fixture
def normal(rng):
    return lambda *shape: rng.normal(size=shape).astype(F)


def python():
    """The Python package. A build without it skips only the tests that come here."""
    return importlib.import_module("package").tenon


def session_of(model, *settings, **options):
    options = python().SessionOptions(settings=settings, intra_op_num_threads=1, **options)
    return python().InferenceSession(model.serialize(), options)


def network(rng, dtype):
    """An inverted residual block between a convolution and a classifier."""
    d = Draw(rng, dtype, False)
    steps = {"padding": SAME, "stride_w": 1, "stride_h": 1}

    def layer(name, x, shape, axis, **options):
        return d.op(name, [x, *d.layer(shape, axis, x)], d.result(), **options)

    x = d.op("PAD", [d.data([1, 12, 12, 3]), I32([[0, 0], [0, 1], [0, 1], [0, 0]])])
    x = layer("CONV_2D", x, [16, 3, 3, 3], 0, padding=VALID, stride_w=2, stride_h=2)
    y = layer("CONV_2D", x, [32, 1, 1, 16], 0, **steps, fused_activation_function=RELU6)
    y = layer("DEPTHWISE_CONV_2D", y, [1, 3, 3, 32], 3, **steps, depth_multiplier=1)
    y = layer("CONV_2D", y, [16, 1, 1, 32], 0, **steps)
    y = d.op("ADD", [x, y], d.result(), fused_activation_function=RELU)
    y = d.op("MAX_POOL_2D", [y], **steps, filter_width=2, filter_height=2)
    y = d.op("CONCATENATION", [y, y], axis=3)
    y = d.op("AVERAGE_POOL_2D", [y], **steps, filter_width=3, filter_height=3)
    y = d.op("MEAN", [y, I32([1, 2])], d.result())
    run_litert(d.returns(layer("FULLY_CONNECTED", y, [10, 32], 0)))
    return d


# What models become


def test_a_float_network_runs_without_transposes(rng):
    model = network(rng, F)
    assert "Transpose" not in compiled_opcodes(model)
    check(model)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_a_quantised_network_runs_on_bytes_alone(rng, dtype):
    model = network(rng, dtype)
    opcodes = compiled_opcodes(model)
    assert not {"Transpose", "DequantizeLinear", "QuantizeLinear"} & set(opcodes)
    assert opcodes.count("tenon::IntegerConv") == 4
    check(model, steps=2)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize(("padding", "size"), [(SAME, 7), (SAME, 8), (VALID, 9), (VALID, 10)])
def test_a_quantised_transposed_convolution_runs_on_bytes_alone(rng, dtype, padding, size):
    d = Draw(rng, dtype, False)
    x = d.data([2, 4, 4, 8])
    w, b = d.layer([5, 3, 3, 8], 0, x)
    steps = {"padding": padding, "stride_w": 2, "stride_h": 2}
    d.returns(d.op("TRANSPOSE_CONV", [I32([2, size, size, 5]), w, x, b], d.result(), **steps))
    run_litert(d)
    assert compiled_opcodes(d) == ["tenon::IntegerConv", "tenon::SpreadPhases"]
    check(d, steps=1)


@pytest.mark.parametrize("adj_y", [False, True])
def test_a_quantised_product_of_two_activations_is_one_node(rng, adj_y):
    d = Draw(rng, np.int8, False)
    factors = [d.data([2, 17, 12]), d.data([2, 12, 12])]
    run_litert(d.returns(d.op("BATCH_MATMUL", factors, d.result(20), adj_y=adj_y)))
    assert compiled_opcodes(d) == ["tenon::IntegerBatchMatMul"]
    check(d, steps=1)


@pytest.mark.parametrize(("padding", "size"), [(SAME, 5), (SAME, 6), (VALID, 7), (VALID, 8)])
def test_a_transposed_convolution_stays_one_node_with_an_open_batch(normal, padding, size):
    model = Model()
    x = model.input(normal(2, 3, 3, 4), shape_signature=[-1, 3, 3, 4])
    y = model.tensor(F, [2, size, size, 5], shape_signature=[-1, size, size, 5])
    inputs = [model.input(I32([2, size, size, 5])), normal(5, 3, 3, 4), x, normal(5)]
    options = {"stride_w": 2, "stride_h": 2, "fused_activation_function": RELU}
    check(model.returns(model.op("TRANSPOSE_CONV", inputs, y, padding=padding, **options)))
    assert compiled_opcodes(model) == ["tenon::ConvTranspose"]


def test_blocks_move_as_bytes_with_an_open_batch(rng):
    model, block, margins = Model(), I32([2, 2]), I32([[1, 1], [0, 2]])
    x = rng.integers(-128, 128, (2, 4, 4, 3), np.int8)
    y = model.input(x, (0.5, 3), shape_signature=[-1, 4, 4, 3])
    parts = model.op("SPACE_TO_BATCH_ND", [y, block, margins])
    check(model.returns(parts, model.op("BATCH_TO_SPACE_ND", [parts, block, margins])))
    assert "DequantizeLinear" not in compiled_opcodes(model)


def test_a_model_saved_as_onnx_gives_the_same(rng, tmp_path):
    model = network(rng, F)
    cli("save", model.save(tmp_path / "model.tflite"), "-o", tmp_path / "model.onnx")
    session = python().InferenceSession(tmp_path / "model.onnx")
    assert_same(session.run(None, {"t0_0": model.feeds[0]}), run_litert(model))


def test_an_engine_keeps_scales_and_takes_new_weights(rng):
    model = network(rng, np.int8)
    engine = python().InferenceSession(session_of(model).serialize_engine())
    details = litert(model).get_input_details()[0], litert(model).get_output_details()[0]
    ends = engine.get_inputs()[0], engine.get_outputs()[0]
    assert [end.quantization for end in ends] == [end["quantization"] for end in details]

    weights = model.tensors[model.table.operators[-1].inputs[1]]
    new = rng.integers(-127, 128, weights.shape, np.int8)
    model.buffers[weights.buffer].data = new.view(np.uint8).ravel()
    results = engine.refit({weights.name: new}).run(None, {"t0_0": model.feeds[0]})
    assert_close(results, run_litert(model), steps=2)


def test_an_ellipsis_may_stand_for_no_axis(normal):
    model, x = Model(), normal(3, 4)
    inputs = [model.input(x), I32([-2, 0, 3]), I32([0, 0, 0]), I32([1, 1, -2])]
    y = model.op("STRIDED_SLICE", inputs, ellipsis_mask=2, shrink_axis_mask=1)
    assert_same(run_tenon(model.returns(y)), [x[-2, ..., 3:0:-2]])


# Ends


def test_info_shows_scales_and_float_ends_applies_them():
    model = Model()
    x = model.input(np.int8([-128, 0, 7, 127]), (0.5, 3), "x")
    model.returns(model.op("ABS", [x], model.tensor(np.int8, [4], (0.25, -100), "y")))
    for form in ([], ["--compiled"]):
        report = info(model, *form)
        assert report["inputs"][0]["quantization"] == {"scale": 0.5, "zero_point": 3}
        assert report["outputs"][0]["quantization"] == {"scale": 0.25, "zero_point": -100}

    session = session_of(model, transforms=["float_ends"])
    assert session.get_inputs()[0].quantization is None
    assert_same(session.run(["y"], {"x": F([-1.1, 0.2, 3, 90])}), [F([1, 0, 3, 56.75])])
    session = session_of(model, transforms=["float_ends output=y"])
    assert_same(session.run(["y"], {"x": np.int8([3, 4, 5, 1])}), [F([0, 0.5, 1, 1])])


def two_signatures():
    model = Model()
    other = Subgraph(model)
    for subgraph, key, name in ((model, "negate", "NEG"), (other, "square", "SQUARE")):
        x = subgraph.input(F([1, 2]), name=f"{key}_x:0", shape_signature=[-1])
        y = subgraph.op(name, [x], subgraph.tensor(F, [2], name=f"{key}_y:0"))
        model.signature(key, subgraph.returns(y), {"x": x}, {"y": y})
    return model


def test_a_signature_chooses_the_subgraph_and_names_its_ends():
    model, x = two_signatures(), F([1, 2, 3])
    peer = Interpreter(model_content=model.serialize())
    for key, settings in (("negate", []), ("square", ["signature=square"])):
        session = session_of(model, *settings)
        expected = [peer.get_signature_runner(key)(x=x)["y"]]
        assert_same(session.run(["y"], {"x": x}), expected)
        assert_same(pickle.loads(pickle.dumps(session)).run(["y"], {"x": x}), expected)
        assert_same(
            python().InferenceSession(session.serialize_engine()).run(None, {"x": x}), expected
        )
    assert info(model)["metadata"]["signatures"] == "negate\nsquare"
    assert info(model, "--set", "signature=")["inputs"][0]["name"] == "negate_x:0"
    assert info(model, "--output", "negate_y:0")["outputs"][0]["name"] == "negate_y:0"
    with pytest.raises(TenonError, match="no signature 'cube'; it has: negate square"):
        info(model, "--set", "signature=cube")


def test_a_format_without_signatures_refuses_the_option():
    with pytest.raises(TenonError, match="has no signatures"):
        cli("info", ROOT / "docs/examples/digits.onnx", "--set", "signature=a")


def test_ends_may_share_names_and_be_inputs_or_constants():
    model = Model()
    a, b = model.input(F([1]), name="same"), model.input(F([2]), name="same")
    total = model.op("ADD", [a, b])
    check(model.returns(total, a, total, model.constant(F([5]))))


# Encodings


def dense_layer(model, x, w, **options):
    return model.returns(model.op("FULLY_CONNECTED", [model.input(x), w, None], F, **options))


def test_float16_weights_are_widened_once(normal):
    model = Model()
    w = model.op("DEQUANTIZE", [normal(4, 8).astype(np.float16)], F)
    check(dense_layer(model, normal(2, 8), w))
    assert compiled_opcodes(model) == ["tenon::MatMul"]


@pytest.mark.parametrize("label", [np.int8, np.uint8])
def test_hybrid_weights_are_signed_whatever_their_label(rng, normal, label):
    model, codes, x = Model(), rng.integers(-127, 128, (4, 32), np.int8), normal(2, 32)
    dense_layer(model, x, model.constant(codes.view(label), (0.01, 0)))
    check(model, atol=0.15)
    assert_same(run_tenon(model), [x @ codes.T.astype(F) * F(0.01)])


@pytest.mark.parametrize(("name", "axis"), [("CONV_2D", 0), ("DEPTHWISE_CONV_2D", 3)])
def test_a_hybrid_convolution_is_within_the_rounding_of_litert(rng, normal, name, axis):
    model, shape = Model(), [4 if axis == 0 else 1, 3, 3, 4]
    w = model.constant(rng.integers(-127, 128, shape, np.int8), ([1e-3, 2e-3, 3e-3, 4e-3], 0, axis))
    inputs = [model.input(normal(1, 6, 6, 4)), w, normal(4)]
    check(model.returns(model.op(name, inputs, stride_w=1, stride_h=2)), atol=0.06)


def nibbles(codes):
    flat = codes.ravel().astype(np.uint8) & 15
    return flat[::2] | flat[1::2] << 4


def test_int4_weights_serve_integer_products_and_lookups(rng):
    model, codes = Model(), rng.integers(-7, 8, (6, 8))
    quant = rng.uniform(0.1, 0.2, 6), 0, 0
    w = model.constant(nibbles(codes), quant, dtype="INT4", shape=codes.shape)
    x = model.input(rng.integers(-128, 128, (3, 8), np.int8), (0.02, 5))
    y = model.op("FULLY_CONNECTED", [x, w, None], model.tensor(np.int8, quant=(0.1, -3)))
    rows = model.op("EMBEDDING_LOOKUP", [model.input(I32([5, 0])), w], F)
    check(model.returns(y, rows), steps=1)
    assert "tenon::IntegerMatMul" in compiled_opcodes(model)


def test_blocks_of_int4_stay_packed(rng, normal):
    model, codes, x = Model(), rng.integers(-8, 8, (16, 64)), normal(2, 64)
    scales = rng.uniform(0.1, 0.2, (16, 2)).astype(np.float16)
    details = record(
        "BlockwiseQuantization", scales=model.constant(scales), zero_points=-1, block_size=32
    )
    quantization = record("QuantizationParameters", details_type=2, details=details)
    w = model.constant(nibbles(codes), dtype="INT4", shape=codes.shape, quantization=quantization)
    expected = x @ (codes * scales.astype(F).repeat(32, 1)).T.astype(F)
    assert_same(run_tenon(dense_layer(model, x, w)), [expected], atol=1e-4)
    assert "tenon::BlockMatMul" in compiled_opcodes(model)


def test_only_integers_have_blocks():
    model = Model()
    details = record("BlockwiseQuantization", scales=model.constant(F([1])), block_size=32)
    quantization = record("QuantizationParameters", details_type=2, details=details)
    y = model.tensor(np.complex128, [32], quantization=quantization)
    with pytest.raises(TenonError, match="holds no narrow integers"):
        run_tenon(model.returns(model.op("ZEROS_LIKE", [model.input(np.ones(32, F))], y)))


def ggml_model(rng, kind):
    """A product and a lookup that share weights, and the real numbers that those stand for."""
    scales = rng.uniform(0.01, 0.02, (16, 2, 1)).astype(np.float16)
    codes = rng.integers(-8, 8, (16, 2, 32), np.int8)
    payload = codes.view(np.uint8)
    if kind == "GGML_Q4_0":
        payload = (codes[..., :16] + 8).view(np.uint8) | (codes[..., 16:] + 8).view(np.uint8) << 4
    model = Model(circle=True)
    w = model.constant(np.dstack([scales.view(np.uint8), payload]), dtype=kind, shape=[16, 64])
    x, ids = model.input(rng.normal(size=(2, 64)).astype(F)), model.input(I32([3, 15, 0]))
    y = model.op("FULLY_CONNECTED", [x, w, None], model.tensor(F, [2, 16]))
    model.returns(y, model.op("GATHER", [w, ids], model.tensor(F, [3, 64])))
    return model, (codes * scales.astype(F)).reshape(16, 64)


@pytest.mark.parametrize("kind", ["GGML_Q4_0", "GGML_Q8_0"])
def test_ggml_blocks_stay_packed(rng, kind):
    model, w = ggml_model(rng, kind)
    assert_same(run_tenon(model), [model.feeds[0] @ w.T, w[model.feeds[1]]])
    assert sorted(compiled_opcodes(model)) == ["tenon::BlockGather", "tenon::BlockMatMul"]


def test_shuffled_float_weights_are_put_in_order(normal):
    model, x, w = Model(circle=True), normal(2, 5), normal(32, 5)
    stored = w.reshape(2, 16, 5).transpose(0, 2, 1).reshape(32, 5)
    assert_same(run_tenon(dense_layer(model, x, stored, weights_format=127)), [x @ w.T])


def test_shuffled_byte_weights_are_put_in_order(rng):
    model = Model()
    x = model.input(rng.integers(0, 256, (4, 32), np.uint8), (1 / 128, 128))
    w = model.constant(rng.integers(1, 256, (8, 32), np.uint8) ^ 128, (1 / 256, 128))
    bias = model.constant(rng.integers(-999, 999, 8, I32), (1 / 32768, 0))
    outputs = [model.tensor(np.int16, quant=(1 / 4096, 0)), model.tensor(np.uint8, [4, 32])]
    y, _ = model.op("FULLY_CONNECTED", [x, w, bias], outputs, version=2, weights_format=1)
    check(model.returns(y), steps=1)


def sparse_constant(model, dense, block, index_type=1):
    """`dense` with its second axis compressed, in blocks of the shape `block`."""
    (m, n), (p, q) = dense.shape, block
    tiles = dense.reshape(m // p, p, n // q, q).transpose(0, 2, 1, 3)
    is_kept = tiles.any((2, 3))
    table = ["Int32Vector", "Uint16Vector", "Uint8Vector"][index_type - 1]
    compressed = record(
        "DimensionMetadata",
        format=1,
        array_segments_type=index_type,
        array_segments=record(table, values=np.cumsum([0, *is_kept.sum(1)]).tolist()),
        array_indices_type=index_type,
        array_indices=record(table, values=np.nonzero(is_kept)[1].tolist()),
    )
    axes = [0, 1] if p > 1 else [1] if q > 1 else []
    sizes = [m // p, *(block[axis] for axis in axes)]
    levels = [record("DimensionMetadata", dense_size=size) for size in sizes]
    levels.insert(1, compressed)
    sparsity = record(
        "SparsityParameters",
        traversal_order=list(range(len(levels))),
        block_map=axes or None,
        dim_metadata=levels,
    )
    return model.constant(tiles[is_kept], shape=dense.shape, sparsity=sparsity)


@pytest.mark.parametrize(
    ("block", "index_type"), [((1, 1), 1), ((1, 4), 2), ((16, 1), 3), ((2, 2), 2)]
)
def test_sparse_weights_are_expanded(rng, normal, block, index_type):
    model, x, w = Model(), normal(2, 8), normal(32, 8) * (rng.random((32, 8)) < 0.1)
    stored = sparse_constant(model, w, block, index_type)
    dense_layer(model, x, stored).table.outputs.append(model.op("DENSIFY", [stored]))
    assert_same(run_tenon(model), [x @ w.T, w])


def test_data_may_lie_beyond_4_gb(tmp_path):
    model, far = Model(), 5 << 30
    y = model.op("ADD", [model.input(F([1, 2]), name="x"), F([0, 0])])
    model.buffers[1] = record("Buffer", offset=far + 1, size=8)
    with model.returns(y).save(tmp_path / "model.tflite").open("r+b") as file:
        file.seek(far + 1)
        file.write(F([10, 20]).tobytes())
    session = python().InferenceSession(tmp_path / "model.tflite")
    assert_same(session.run(None, {"x": F([1, 2])}), [F([11, 22])])
    (tmp_path / "model.tflite").unlink()


# Subgraphs and state


def handle(subgraph, name="total"):
    return subgraph.op("VAR_HANDLE", [], "RESOURCE", shared_name=name)


def add_to_variable(subgraph, resource, x):
    old = subgraph.op("READ_VARIABLE", [resource], subgraph.tensor(F, [2]))
    new = subgraph.op("ADD", [old, x], subgraph.tensor(F, [2]))
    subgraph.op("ASSIGN_VARIABLE", [resource, new], [])
    return new


def with_variable(initial=lambda start: F([100, 200])):
    model = Model()
    start = Subgraph(model)
    start.op("ASSIGN_VARIABLE", [handle(start), initial(start)], [])
    model.op("CALL_ONCE", [], [], init_subgraph_index=start.index)
    return model


def check_runs(model, *runs):
    """Each of `runs` has the feeds for one run of the same stream."""
    check(model)
    peer, session = litert(model), session_of(model)
    stream = session.stream()
    for at, feeds in enumerate(runs):
        for index, value in zip(model.table.inputs, feeds, strict=True):
            peer.set_tensor(index, value)
        peer.invoke()
        expected = [peer.get_tensor(index) for index in model.table.outputs]
        feed = dict(zip((end.name for end in session.get_inputs()), feeds, strict=False))
        assert_same(stream.run(None, feed), expected)
        for _ in range(2 * (at == 0)):
            assert_same(session.run(None, feed)[: len(expected)], expected)
    return stream


@pytest.mark.parametrize("is_computed", [False, True])
def test_a_resource_variable_is_state(is_computed):
    model = with_variable(lambda start: start.op("NEG", [F([1, 2])]) if is_computed else F([1, 2]))
    model.returns(add_to_variable(model, handle(model), model.input(F([0, 0]))))
    stream = check_runs(model, [F([1, 1])], [F([2, 3])], [F([4, 4])])
    assert stream.get_state("total").tolist() == ([6, 6] if is_computed else [8, 10])


def test_a_variable_that_is_only_read_is_a_constant():
    model = with_variable()
    value = model.op("READ_VARIABLE", [handle(model)], F)
    check(model.returns(model.op("MUL", [value, model.input(F([2, 3]))])))
    assert len(info(model)["inputs"]) == 1


def test_a_variable_tensor_is_state(normal):
    model = Model()
    inputs = [model.input(normal(2, 3)), normal(4, 3), normal(4, 4), normal(4)]
    y = model.op("RNN", [*inputs, model.variable(F, [2, 4])], fused_activation_function=RELU)
    check_runs(model.returns(y), *([normal(2, 3)] for _ in range(3)))


def test_if_runs_one_branch_and_its_assignments():
    model = with_variable()
    yes, no = Subgraph(model), Subgraph(model)
    yes.returns(add_to_variable(yes, handle(yes), yes.input(F([0, 0]))))
    no.returns(no.input(F([0, 0])))
    inputs = [model.input(np.array([True])), model.input(F([0, 0]))]
    y = model.op("IF", inputs, model.tensor(F, [2]), then_subgraph_index=2, else_subgraph_index=3)
    model.returns(y, model.op("READ_VARIABLE", [handle(model)], model.tensor(F, [2])))
    check_runs(model, *([np.array([flag]), F([1, 2])] for flag in (True, False, True)))


def count_down(model, others, step):
    """A WHILE of as many turns as input 0 says. `step(body, others)` yields the next `others`."""
    inputs = [model.input(I32(0)), *others]
    condition, body = Subgraph(model), Subgraph(model)

    def twins(subgraph):
        subgraph.table.inputs = [subgraph.tensor() for _ in inputs]
        for twin, index in zip(subgraph.tensors[-len(inputs) :], inputs, strict=True):
            twin.type, twin.shape = model.tensors[index].type, model.tensors[index].shape
        return subgraph.table.inputs

    condition.returns(condition.op("GREATER", [twins(condition)[0], I32(0)], bool))
    n, *carried = twins(body)
    body.returns(body.op("SUB", [n, I32(1)]), *step(body, carried))
    outputs = [model.tensor() for _ in inputs]
    for output, index in zip(outputs, inputs, strict=True):
        model.tensors[output].type = model.tensors[index].type
    options = {"cond_subgraph_index": condition.index, "body_subgraph_index": body.index}
    return model.op("WHILE", inputs, outputs, **options)[1:]


def test_while_may_grow_its_values_or_never_run(normal):
    def step(body, carried):
        x, w = carried
        y = body.op("FULLY_CONNECTED", [x, w, None])
        return body.op("CONCATENATION", [x, y], axis=0), w

    model = Model()
    model.returns(
        count_down(model, [model.constant(normal(1, 3)), model.constant(normal(3, 3))], step)
    )
    check_runs(model, [I32(3)], [I32(0)], [I32(1)])


def test_while_carries_the_variables_that_it_assigns():
    def step(body, carried):
        add_to_variable(body, carried[0], F([1, 2]))
        return carried

    model = with_variable()
    (resource,) = count_down(model, [handle(model)], step)
    model.returns(model.op("READ_VARIABLE", [resource], model.tensor(F, [2])))
    stream = session_of(model).stream()
    name = model.tensors[model.table.inputs[0]].name
    results = [stream.run(None, {name: I32(n)})[0].tolist() for n in (3, 0, 1)]
    assert results == [[103, 206], [103, 206], [104, 208]]


@pytest.mark.parametrize(
    ("name", "key"), [("CALL", "subgraph"), ("STABLEHLO_COMPOSITE", "decomposition_subgraph_index")]
)
def test_a_called_subgraph_is_inlined(name, key):
    model = Model()
    square = Subgraph(model)
    square.returns(square.op("SQUARE", [square.input(F([0, 0]))]))
    y = model.op(name, [model.op(name, [model.input(F([2, 3]))], **{key: 1})], **{key: 1})
    assert_same(run_tenon(model.returns(y)), [F([16, 81])])


def test_a_hash_table_maps_its_keys():
    model = Model()
    start = Subgraph(model)
    options = {"table_id": 7, "key_dtype": 5, "value_dtype": 4}
    table = start.op("HASHTABLE", [], "RESOURCE", **options)
    start.op("HASHTABLE_IMPORT", [table, np.array(["cat", "", "dog"]), np.int64([4, 5, 6])], [])
    model.op("CALL_ONCE", [], [], init_subgraph_index=1)
    table, words = (
        model.op("HASHTABLE", [], "RESOURCE", **options),
        np.array(["dog", "emu"], object),
    )
    found = model.op("HASHTABLE_FIND", [table, model.input(words), np.int64(-1)], np.int64)
    model.returns(found, model.op("HASHTABLE_SIZE", [table], np.int64))
    assert_same(run_tenon(model), [np.int64([6, -1]), np.int64([3])])


def test_random_operators_draw_from_their_distributions():
    model, shape = Model(), I32([100, 100])
    model.input(F([0]))
    names = "RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"
    draws = [model.op(name, [shape], F, seed=1, seed2=2) for name in names]
    picks = model.op("MULTINOMIAL", [np.log(F([[1, 3]])), I32(9999)], np.int64, seed=1)
    uniform, gaussian, picked = run_tenon(model.returns(*draws, picks))
    moments = [uniform.mean(), uniform.var(), gaussian.mean(), gaussian.var(), picked.mean()]
    np.testing.assert_allclose(moments, [1 / 2, 1 / 12, 0, 1, 3 / 4], atol=0.05)


# Circle, and the custom operators that onert builds in


def onert_cases(rng):
    """Yield a name, a model of one operator, and its result by NumPy."""
    x, (gamma, beta) = rng.normal(size=(2, 3, 4, 6)).astype(F), rng.normal(size=(2, 6)).astype(F)

    def standard(axes, epsilon):
        return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)

    erf = np.vectorize(math.erf)(x).astype(F)
    turned = np.concatenate([-x[:1, ..., 3:], x[:1, ..., :3]], -1)
    sin, cos = np.sin(x[:1, :1, :1]), np.cos(x[:1, :1, :1])
    norm = {"epsilon": 0.01, "data_format": "NHWC"}
    for name, inputs, options, expected in [
        ("INSTANCE_NORM", [x, gamma, beta], {}, standard((1, 2), 1e-5) * gamma + beta),
        (
            "RMS_NORM",
            [x, gamma],
            {"epsilon": 0.5},
            x / np.sqrt((x * x).mean(3, keepdims=True) + 0.5) * gamma,
        ),
        ("ROPE", [x[:1], sin, cos], {}, x[:1] * cos + turned * sin),
        ("AddV2", [x, gamma], {}, x + gamma),
        ("All", [x > -2, I32([1, 3])], {"keep_dims": True}, (x > -2).all((1, 3), keepdims=True)),
        ("BatchMatMulV2", [x, x], {"adj_x": False, "adj_y": True}, x @ x.swapaxes(2, 3)),
        ("BroadcastTo", [gamma, I32([2, 6])], {}, np.stack([gamma, gamma])),
        ("Einsum", [x, x], {"equation": "abcd,abed->abce"}, x @ x.swapaxes(2, 3)),
        ("Erf", [x], {}, erf),
        ("FlexErf", [x], {}, erf),
        ("MatrixBandPart", [x, I32(1), I32(-1)], {}, np.triu(x, -1)),
        (
            "FusedBatchNormV3",
            [x, gamma, beta, beta, gamma],
            {**norm, "is_training": True},
            standard((0, 1, 2), 0.01) * gamma + beta,
        ),
        (
            "FusedBatchNormV3",
            [x, gamma, beta, beta, gamma**2],
            {**norm, "is_training": False},
            (x - beta) / np.sqrt(gamma**2 + 0.01) * gamma + beta,
        ),
    ]:
        model = Model(circle=True)
        y = model.tensor(expected.dtype, expected.shape)
        model.returns(model.op(name, [model.input(inputs[0]), *inputs[1:]], y, **options))
        yield name, model, expected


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


def probe_model():
    model = Model()
    options = {"gain": 3, "sizes": [1, -70000], "weights": [1, 0.5], "inner": {"flag": True}}
    x = model.input(np.int8([4, 0, 0, 0]), (0.5, 0))
    return model.returns(model.op("Probe", [x], F, **options, mode="b", words=["", "a,b"], T=0))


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


# Bad files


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


# Real models


def tensors_in(folder, stem):
    return [numpy_helper.to_array(onnx.load_tensor(p)) for p in sorted(folder.glob(f"{stem}_*"))]


@pytest.mark.parametrize("path", sorted(MODELS.glob("*/model.tflite")), ids=lambda p: p.parent.name)
def test_a_real_model_gives_its_expected_outputs(path):
    session = python().InferenceSession(path)
    assert "Transpose" not in cli("info", path, "--compiled", "--text").stdout
    for folder in sorted(path.parent.glob("test_data_set_*")):
        names = [end.name for end in session.get_inputs()]
        expected = tensors_in(folder, "output")
        feed = dict(zip(names, tensors_in(folder, "input"), strict=False))
        results = session.run(None, feed)[: len(expected)]
        if "ssd" in path.parent.name:
            for got, want in zip(results[:3], expected, strict=False):
                np.testing.assert_allclose(got[0, :2], want[0, :2], atol=0.03)
            continue
        assert results[0].argmax() == expected[0].argmax()
        margin = 1e-4 if "float" in path.parent.name else 0.02
        # One step of a logit moves a probability by up to 8.
        assert_close(results, expected, steps=8, atol=margin * np.abs(expected[0]).max())


@pytest.mark.skipif(not MODELS.exists(), reason="needs the shared models")
def test_conform_lets_a_case_leave_out_the_state():
    assert "1 passed" in cli("conform", MODELS / "digits_lstm_float").stdout
