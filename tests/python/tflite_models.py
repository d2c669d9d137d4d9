"""Builds TFLite and Circle files without TensorFlow, and holds Tenon against LiteRT on them.

    model = Model()
    x = model.input(rng.normal(size=(2, 3)).astype("f"))
    y = model.op("ADD", [x, np.float32([1, 2, 3])], fused_activation_function=RELU)
    check(model.returns(y))

An array among an operator's inputs becomes a constant, and None is an absent input. Options have
the schema's names. A result's shape may be left out: `check` has LiteRT fill it in.
"""

import dataclasses
import json
import tempfile
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from flatbuffers import flexbuffers
from harness import assert_same, tenon
from onnx import load_tensor, numpy_helper

SAME, VALID = 0, 1
NONE, RELU, RELU_N1_TO_1, RELU6, TANH, SIGN_BIT = range(6)
CIRCLE_TYPES = {"GGML_Q4_0": -2, "GGML_Q4_1": -3, "GGML_Q8_0": -4}

# Operator code, options tag, and the options in order with their types.
CIRCLE_OPERATORS = {
    "INSTANCE_NORM": (-2, 254, {"epsilon": "Float32", "fused_activation_function": "Int8"}),
    "BCQ_FULLY_CONNECTED": (
        -3,
        253,
        {"weights_hidden_size": "Int32", "fused_activation_function": "Int8"},
    ),
    "BCQ_GATHER": (-4, 252, {"input_hidden_size": "Int32", "axis": "Int32"}),
    "GRU": (
        -5,
        251,
        {"fused_activation_function": "Int8", "return_sequences": "Bool", "time_major": "Bool"},
    ),
    "RMS_NORM": (-6, 250, {"epsilon": "Float32"}),
    "ROPE": (-7, 249, {"mode": "Int32"}),
    "RUN_MODEL": (-8, 248, {}),
    "ATTENTION": (-9, 247, {}),
}

# The options tables that are not named after their operator.
OPTIONS_TABLES = {
    "Pool2D": "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D",
    "Reducer": "MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_ANY REDUCE_ALL",
    "L2Norm": "L2_NORMALIZATION",
    "SequenceRNN": "UNIDIRECTIONAL_SEQUENCE_RNN",
    "Conv3D": "CONV_3D_TRANSPOSE",
    "Random": "RANDOM_UNIFORM RANDOM_STANDARD_NORMAL MULTINOMIAL",
}


def type_code(dtype):
    """The schema's number for a NumPy type, or for a name such as "INT4" or "GGML_Q4_0"."""
    if isinstance(dtype, str) and dtype.isupper():
        return CIRCLE_TYPES.get(dtype) or getattr(schema.TensorType, dtype)
    dtype = np.dtype(dtype)
    return getattr(schema.TensorType, "STRING" if dtype.kind in "OSU" else dtype.name.upper())


def record(name, /, **fields):
    """An object for the schema's table `name`, with fields given in snake case."""
    table = getattr(schema, name + "T")()
    known = {key.lower(): key for key in vars(table)}
    for key, value in fields.items():
        setattr(table, known[key.replace("_", "")], value)
    return table


@dataclasses.dataclass
class CircleOptions:
    types: dict
    values: dict

    def Pack(self, builder):
        builder.StartObject(len(self.types))
        for slot, (name, kind) in enumerate(self.types.items()):
            getattr(builder, f"Prepend{kind}Slot")(slot, self.values.get(name, 0), 0)
        return builder.EndObject()


def _set_options(operator, name, options):
    stem = next((table for table, names in OPTIONS_TABLES.items() if name in names.split()), name)
    for union, suffix in ((schema.BuiltinOptions, ""), (schema.BuiltinOptions2, "2")):
        for table, tag in vars(union).items():
            if table.lower() == stem.replace("_", "").lower() + "options":
                setattr(operator, f"builtinOptions{suffix}Type", tag)
                setattr(operator, f"builtinOptions{suffix}", record(table, **options))
                return
    assert not options, f"{name} has no options"


def _encode(array):
    if array.dtype.kind not in "OSU":
        return np.frombuffer(array.tobytes(), np.uint8)
    texts = [text.encode() if isinstance(text, str) else text for text in array.ravel().tolist()]
    offsets = 4 * (len(texts) + 2) + np.cumsum([0, *map(len, texts)])
    return np.frombuffer(np.int32([len(texts), *offsets]).tobytes() + b"".join(texts), np.uint8)


class Subgraph:
    """Tensors are their indices. `quant` is (scale, zero point), or (scales, zero points, axis)."""

    def __init__(self, model):
        self.model, self.index = model, len(model.subgraphs)
        self.table = record("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        self.tensors = self.table.tensors
        self.feeds = []
        model.subgraphs.append(self)

    def tensor(self, dtype=np.float32, shape=None, quant=None, name=None, **fields):
        """Add a tensor for an operator to write."""
        index = len(self.tensors)
        tensor = record("Tensor", type=type_code(dtype), name=name or f"t{self.index}_{index}")
        if shape is not None:
            tensor.shape, tensor.hasRank = [int(dim) for dim in shape], True
        if quant is not None:
            scale, zero, *axis = quant
            tensor.quantization = record(
                "QuantizationParameters",
                scale=np.ravel(scale).astype(np.float32),
                zero_point=np.broadcast_to(zero, np.size(scale)).astype(np.int64),
                quantized_dimension=axis[0] if axis else 0,
            )
        vars(tensor).update({k: v for k, v in vars(record("Tensor", **fields)).items() if v})
        self.tensors.append(tensor)
        return index

    def input(self, array, quant=None, name=None, **fields):
        """Add an input of the type and shape of `array`, which `check` feeds to it."""
        array = np.asarray(array)
        self.table.inputs.append(self.tensor(array.dtype, array.shape, quant, name, **fields))
        self.feeds.append(array)
        return self.table.inputs[-1]

    def constant(self, array, quant=None, name=None, dtype=None, shape=None, **fields):
        """With `dtype` and `shape`, `array` holds the encoded bytes."""
        array = np.asarray(array)
        self.model.buffers.append(record("Buffer", data=_encode(array)))
        shape = array.shape if shape is None else shape
        buffer = len(self.model.buffers) - 1
        return self.tensor(dtype or array.dtype, shape, quant, name, buffer=buffer, **fields)

    def variable(self, dtype, shape, quant=None, name=None):
        return self.tensor(dtype, shape, quant, name, is_variable=True)

    def op(self, name, inputs, /, outputs=None, *, version=1, intermediates=None, **options):
        """Add a builtin, or a custom operator if `name` is none, and return its output(s).

        `outputs` is a tensor, an element type, or a list of those; by default it is one tensor of
        the first input's type and quantisation.
        """
        inputs = [-1 if x is None else x if type(x) is int else self.constant(x) for x in inputs]
        if outputs is None:
            outputs, first = self.tensor(), self.tensors[inputs[0]]
            self.tensors[outputs].type = first.type
            self.tensors[outputs].quantization = first.quantization
        listed = outputs if isinstance(outputs, list) else [outputs]
        listed = [y if type(y) is int else self.tensor(y) for y in listed]
        operator = record("Operator", inputs=inputs, outputs=listed, intermediates=intermediates)
        code = getattr(schema.BuiltinOperator, name, None)
        custom = None
        if self.model.is_circle and name in CIRCLE_OPERATORS:
            code, operator.builtinOptionsType, types = CIRCLE_OPERATORS[name]
            assert options.keys() <= types.keys()
            operator.builtinOptions = CircleOptions(types, options)
        elif code is None:
            code, custom = schema.BuiltinOperator.CUSTOM, name
            if options:
                operator.customOptions = np.frombuffer(flexbuffers.Dumps(options), np.uint8)
        else:
            _set_options(operator, name, options)
        operator.opcodeIndex = self.model.opcode(code, custom, version)
        self.table.operators.append(operator)
        return listed if isinstance(outputs, list) else listed[0]

    def returns(self, *outputs):
        self.table.outputs = [int(y) for y in np.hstack(outputs)] if outputs else []
        return self


class Model(Subgraph):
    """A file, and its first subgraph. `Subgraph(model)` adds another."""

    def __init__(self, circle=False):
        self.is_circle = circle
        self.subgraphs, self.buffers, self.codes, self.signatures = [], [record("Buffer")], [], []
        super().__init__(self)

    def opcode(self, code, custom, version):
        if (code, custom, version) not in self.codes:
            self.codes.append((code, custom, version))
        return self.codes.index((code, custom, version))

    def signature(self, key, subgraph, inputs, outputs):
        """`inputs` and `outputs` map names to tensors of `subgraph`."""
        ends = [
            [record("TensorMap", name=name, tensor_index=index) for name, index in end.items()]
            for end in (inputs, outputs)
        ]
        self.signatures.append(
            record(
                "SignatureDef",
                inputs=ends[0],
                outputs=ends[1],
                signature_key=key,
                subgraph_index=subgraph.index,
            )
        )

    def serialize(self):
        codes = [
            record(
                "OperatorCode",
                deprecated_builtin_code=min(code, 127),
                builtin_code=max(code, 0),
                custom_code=custom,
                version=version,
            )
            for code, custom, version in self.codes
        ]
        table = record(
            "Model",
            version=0 if self.is_circle else 3,
            operator_codes=codes,
            subgraphs=[subgraph.table for subgraph in self.subgraphs],
            buffers=self.buffers,
            signature_defs=self.signatures or None,
        )
        builder = flatbuffers.Builder()
        builder.Finish(table.Pack(builder), b"CIR0" if self.is_circle else b"TFL3")
        return bytes(builder.Output())

    def save(self, path):
        Path(path).write_bytes(self.serialize())
        return path

    def open_dims(self):
        """Make each dim dynamic in the tensors that are neither constants nor variables."""
        for subgraph in self.subgraphs:
            for tensor in subgraph.tensors:
                if not tensor.buffer and not tensor.isVariable and tensor.shape is not None:
                    tensor.shapeSignature = [-1] * len(tensor.shape)
        return self


def litert(model, reference=True):
    """LiteRT on `model`, with its reference kernels or else its ordinary ones, never XNNPACK."""
    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(
        model_content=model.serialize(),
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF if reference else resolver,
    )
    interpreter.allocate_tensors()
    return interpreter


def run_litert(model, reference=True):
    """Return the outputs for the model's feeds, and give shapes to its tensors that have none."""
    interpreter = litert(model, reference)
    for index, feed in zip(model.table.inputs, model.feeds, strict=True):
        interpreter.set_tensor(index, feed)
    interpreter.invoke()
    for subgraph in model.subgraphs:
        for details in interpreter.get_tensor_details(subgraph.index):
            index = details["index"]
            if index < len(subgraph.tensors) and subgraph.tensors[index].shape is None:
                subgraph.tensors[index].shape = details["shape"].tolist()
                subgraph.tensors[index].hasRank = True
    return [
        interpreter.get_tensor(end["index"])
        if end["shape"].all()
        else np.empty(end["shape"], end["dtype"])
        for end in interpreter.get_output_details()
    ]


def run_tenon(model, *args):
    """Return the outputs of one run of the `tenon` program, without those that are state."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = ["run", model.save(folder / "model.tflite"), "--save", folder, "--format", "pb"]
        for i, x in enumerate(model.feeds):
            (folder / f"input_{i}.pb").write_bytes(numpy_helper.from_array(x).SerializeToString())
            command += ["-i", folder / f"input_{i}.pb"]
        tenon(*command, *args)
        paths = [folder / f"output_{i}.pb" for i in range(len(model.table.outputs))]
        return [numpy_helper.to_array(load_tensor(path)) for path in paths]


def assert_close(actual, expected, steps=0, **tolerance):
    """As `assert_same`, but integers may be up to `steps` apart."""
    assert len(actual) == len(expected)
    for got, want in zip(actual, map(np.asarray, expected), strict=True):
        if steps and want.dtype.kind in "iu":
            assert (got.dtype, got.shape) == (want.dtype, want.shape)
            np.testing.assert_allclose(got.astype(np.int64), want.astype(np.int64), 0, steps)
        else:
            assert_same([got], [want], **tolerance)


def check(model, *args, reference=True, **tolerance):
    """Tenon must agree with LiteRT."""
    expected = run_litert(model, reference)
    assert_close(run_tenon(model, *args), expected, **tolerance)


def info(model, *args):
    """The report of `tenon info --json`."""
    with tempfile.TemporaryDirectory() as folder:
        path = model.save(Path(folder, "model.tflite"))
        return json.loads(tenon("info", path, "--json", *args).stdout)


def compiled_opcodes(model, *args):
    """Return the OpCodes of the graph as it runs."""
    return [node["opcode"] for node in info(model, "--compiled", *args)["nodes"]]
