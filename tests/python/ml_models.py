"""Models of one node of ai.onnx.ml, and running those that take or give maps."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
from harness import (
    node_model,
    tenon,
)
from onnx import TensorProto, helper, numpy_helper

FEATURE_TYPES = [np.float32, np.float64, np.int32, np.int64]
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]


def ml_model(name, *inputs, opset=1, **attrs):
    """Return a model of one node and its feeds. Attributes set to None are left out."""
    n_outputs = 2 if name.endswith("Classifier") else 1
    return node_model(f"ai.onnx.ml::{name}", inputs, opset=opset, n_outputs=n_outputs, **attrs)


def map_model(name, mapping, **attrs):
    """Like `ml_model`, for a node whose input is a map of Python's ints, floats or strings."""
    codes = {int: TensorProto.INT64, float: TensorProto.FLOAT, str: TensorProto.STRING}
    key, value = next(iter(mapping.items()))
    model, _ = ml_model(name, floats(0), **attrs)
    value_type = helper.make_tensor_type_proto(codes[type(value)], [])
    model.graph.input[0].type.CopyFrom(helper.make_map_type_proto(codes[type(key)], value_type))
    return model, [mapping]


def encode_map(mapping):
    def element(value):
        return np.array(value, {float: np.float32, str: object}.get(type(value)))

    proto = onnx.MapProto(values=numpy_helper.from_list(list(map(element, mapping.values()))))
    if all(isinstance(key, str) for key in mapping):
        proto.key_type = TensorProto.STRING
        proto.string_keys.extend(key.encode() for key in mapping)
    else:
        proto.key_type = TensorProto.INT64
        proto.keys.extend(mapping)
    return proto


def decode_map(proto):
    keys = [key.decode() for key in proto.string_keys] or proto.keys
    return dict(zip(keys, (x.item() for x in numpy_helper.to_list(proto.values)), strict=True))


def run_with_maps(model, feeds):
    """Like `run_tenon`, but a feed may be a dict, and a ZipMap's output is a list of dicts."""
    zipped = {node.output[0] for node in model.graph.node if node.op_type == "ZipMap"}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        onnx.save(model, folder / "model.onnx")
        command = ["run", folder / "model.onnx", "--save", folder, "--format", "pb"]
        for i, x in enumerate(feeds):
            proto = encode_map(x) if isinstance(x, dict) else numpy_helper.from_array(x)
            (folder / f"input_{i}.pb").write_bytes(proto.SerializeToString())
            command += ["-i", folder / f"input_{i}.pb"]
        tenon(*command)
        saved = [(folder / f"output_{i}.pb").read_bytes() for i in range(len(model.graph.output))]
    return [
        [decode_map(item) for item in onnx.SequenceProto.FromString(data).map_values]
        if output.name in zipped or output.type.HasField("sequence_type")
        else numpy_helper.to_array(TensorProto.FromString(data))
        for output, data in zip(model.graph.output, saved, strict=True)
    ]


def floats(*values):
    return np.array(values, np.float32)


def tensor(values, dtype):
    return numpy_helper.from_array(np.array(values, dtype))


def labels(kind, n, ints_name="classlabels_ints"):
    if kind is str:
        return {"classlabels_strings": [f"class {n - i}" for i in range(n)]}
    return {ints_name: [10 - 3 * i for i in range(n)]}


def chain(n, **changes):
    """Attributes of a TreeEnsemble of depth `n` that gives the first i with x[0] <= i, or `n`."""
    attrs = {"tree_roots": [0], "n_targets": 1, "nodes_featureids": [0] * n}
    attrs |= {"nodes_modes": tensor([0] * n, np.uint8), "nodes_splits": tensor(range(n), "f")}
    attrs |= {"nodes_truenodeids": range(n), "nodes_trueleafs": [1] * n}
    attrs |= {"nodes_falsenodeids": range(1, n + 1), "nodes_falseleafs": [0] * (n - 1) + [1]}
    attrs |= {"leaf_targetids": [0] * (n + 1), "leaf_weights": tensor(range(n + 1), "f")}
    return attrs | {"opset": 5} | changes


def stump(prefix="target", **changes):
    """Attributes for one tree: x[0] <= 0.5 ? 0.25 : 0.75."""
    attrs = {"nodes_treeids": [0] * 3, "nodes_nodeids": [0, 1, 2], "nodes_featureids": [0] * 3}
    attrs |= {"nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"], "nodes_values": [0.5, 0, 0]}
    attrs |= {"nodes_truenodeids": [1, 0, 0], "nodes_falsenodeids": [2, 0, 0]}
    weights = {"treeids": [0, 0], "nodeids": [1, 2], "ids": [0, 0], "weights": [0.25, 0.75]}
    attrs |= {f"{prefix}_{name}": values for name, values in weights.items()}
    attrs |= {"n_targets": 1} if prefix == "target" else {"classlabels_int64s": [5, 7]}
    return attrs | changes
