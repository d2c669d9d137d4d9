"""The models and helpers that the tests of the TFLite loader share."""

import importlib
import math
import os
from pathlib import Path

import numpy as np
from harness import ROOT
from tflite_cases import Draw
from tflite_models import (
    RELU,
    RELU6,
    SAME,
    VALID,
    Model,
    Subgraph,
    record,
    run_litert,
)

MODELS = Path(os.environ.get("TENON_SHARED", ROOT.parent / "shared")) / "models"
F, I32 = np.float32, np.int32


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


def two_signatures():
    model = Model()
    other = Subgraph(model)
    for subgraph, key, name in ((model, "negate", "NEG"), (other, "square", "SQUARE")):
        x = subgraph.input(F([1, 2]), name=f"{key}_x:0", shape_signature=[-1])
        y = subgraph.op(name, [x], subgraph.tensor(F, [2], name=f"{key}_y:0"))
        model.signature(key, subgraph.returns(y), {"x": x}, {"y": y})
    return model


def dense_layer(model, x, w, **options):
    return model.returns(model.op("FULLY_CONNECTED", [model.input(x), w, None], F, **options))


def nibbles(codes):
    flat = codes.ravel().astype(np.uint8) & 15
    return flat[::2] | flat[1::2] << 4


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


def probe_model():
    model = Model()
    options = {"gain": 3, "sizes": [1, -70000], "weights": [1, 0.5], "inner": {"flag": True}}
    x = model.input(np.int8([4, 0, 0, 0]), (0.5, 0))
    return model.returns(model.op("Probe", [x], F, **options, mode="b", words=["", "a,b"], T=0))
