"""Small, seeded changes that turn a valid case into one that may make no sense."""

import contextlib
import copy
import math
from dataclasses import dataclass

import numpy as np
import onnx
from harness import input_names
from onnx import AttributeProto, helper, numpy_helper

INTS = (0, 0, -1, -1, 1, 2, 3, 5, -2, -7, 17, 100, 2**31 - 1, 2**31, -(2**31), 2**32, 2**40, 2**62)
INTS += (2**63 - 1, -(2**63))
FLOATS = (0.0, -1.0, 0.5, 3.0, 1e-30, 3e9, 1e19, 3e38, -3e38, math.inf, -math.inf, math.nan)
DTYPES = ("float16", "float32", "float64", "int8", "uint8", "int32", "int64", "uint64", "bool")


@dataclass
class Case:
    """A model and its inputs by name: arrays, or the encoded bytes of other kinds of value."""

    name: str
    model: onnx.ModelProto
    feeds: dict

    @classmethod
    def read(cls, folder):
        model = onnx.load(folder / "model.onnx")
        types = {value.name: value.type for value in model.graph.input}
        feeds = {}
        for i, name in enumerate(input_names(model)):
            feeds[name] = (folder / f"test_data_set_0/input_{i}.pb").read_bytes()
            if types[name].HasField("tensor_type"):
                feeds[name] = numpy_helper.to_array(onnx.load_tensor_from_string(feeds[name]))
        feeds |= {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
        del model.graph.initializer[:]
        del model.graph.value_info[:]
        for output in model.graph.output:
            output.ClearField("type")
        return cls(folder.name, model, feeds)

    @property
    def tensors(self):
        return {name: x for name, x in self.feeds.items() if isinstance(x, np.ndarray)}

    def declared(self, constants=(), dynamic=False):
        """Return the model with inputs that fit the feeds, and the feeds that are no constants."""
        model = copy.deepcopy(self.model)
        declarations = {value.name: value for value in self.model.graph.input}
        del model.graph.input[:]
        for name, x in self.feeds.items():
            if isinstance(x, bytes):
                model.graph.input.append(declarations[name])
            elif name in constants:
                model.graph.initializer.append(numpy_helper.from_array(x, name))
            else:
                dtype = helper.np_dtype_to_tensor_dtype(x.dtype)
                dims = [None] * x.ndim if dynamic else x.shape
                model.graph.input.append(helper.make_tensor_value_info(name, dtype, dims))
        return model, [x for name, x in self.feeds.items() if name not in constants]


def all_nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g)


def refit(x, shape):
    """Return the elements of `x`, cut or repeated to fill `shape` unless that is huge."""
    if math.prod(shape) > max(x.size, 2**20):
        return x
    if x.size == 0:
        return np.full(shape, "" if x.dtype == object else 0, x.dtype)
    return np.resize(x, shape)


def with_size_changed(case, old, new):
    """Return `case` with every dim of `old` made `new`, so that its inputs still fit together."""
    changed = {
        name: refit(x, [new if dim == old else dim for dim in x.shape])
        for name, x in case.tensors.items()
    }
    return Case(case.name, case.model, case.feeds | changed)


def spoil_array(x, rng):
    x = x.copy()
    where = rng.randrange(x.size) if x.size and rng.random() < 0.7 else slice(None)
    if x.dtype == object:
        x.reshape(-1)[where] = rng.choice(("", " ", "-", "1e999", "9" * 30))
    else:
        value = np.array(rng.choice(INTS if x.dtype.kind in "iu" else FLOATS))
        with np.errstate(all="ignore"):
            x.reshape(-1)[where] = value.astype(x.dtype)
    return x


def spoil_list(values, choices, rng):
    action = rng.random()
    if action < 0.15:
        del values[rng.randrange(len(values) + 1) :]
    elif action < 0.3 or not values:
        values.extend(rng.choices(choices, k=rng.choice((1, 2, 2, 4, 40))))
    elif action < 0.45:
        values[:] = [rng.choice(choices)] * len(values)
    else:
        values[rng.randrange(len(values))] = rng.choice(choices)


def change_attribute(case, node, rng):
    """Spoil an attribute, which may be one that the node has left to its default."""
    kinds = {attribute.name: attribute.type for attribute in node.attribute}
    opsets = {entry.domain: entry.version for entry in case.model.opset_import}
    with contextlib.suppress(onnx.defs.SchemaError):
        schema = onnx.defs.get_schema(node.op_type, opsets.get(node.domain, 1), node.domain)
        kinds |= {name: int(entry.type) for name, entry in schema.attributes.items()}
    if not kinds:
        return
    name = rng.choice(sorted(kinds))
    attribute = next((entry for entry in node.attribute if entry.name == name), None)
    attribute = attribute or node.attribute.add(name=name, type=kinds[name])
    match attribute.type:
        case AttributeProto.INT:
            attribute.i = rng.choice(INTS)
        case AttributeProto.FLOAT:
            attribute.f = rng.choice(FLOATS)
        case AttributeProto.STRING:
            attribute.s = attribute.s[: rng.randrange(len(attribute.s) + 1)]
        case AttributeProto.INTS:
            spoil_list(attribute.ints, INTS, rng)
        case AttributeProto.FLOATS:
            spoil_list(attribute.floats, FLOATS, rng)
        case AttributeProto.STRINGS:
            spoil_list(attribute.strings, (b"", b"\xff", *attribute.strings), rng)
        case AttributeProto.TENSOR if attribute.t.data_type:
            spoil = rng.choice((spoil_array, reshape_array))
            x = spoil(numpy_helper.to_array(attribute.t), rng)
            attribute.t.CopyFrom(numpy_helper.from_array(x))


def reshape_array(x, rng):
    shape = list(x.shape)
    axis = rng.randrange(x.ndim + 1)
    shape[axis : axis + rng.choice((0, 1, 1, 1))] = rng.choice(([], [0], [0], [1], [2], [7]))
    return refit(x, rng.choice((shape,) * 6 + ([], [x.size], [1] * (16 - x.ndim) + list(x.shape))))


def change_elements(case, node, rng):
    """Spoil an input's elements; mostly integers, which tend to be indices, axes or shapes."""
    if tensors := case.tensors:
        weights = [4 if x.dtype.kind == "i" else 1 for x in tensors.values()]
        (name,) = rng.choices(list(tensors), weights)
        case.feeds[name] = spoil_array(tensors[name], rng)


def change_shape(case, node, rng):
    if tensors := case.tensors:
        name = rng.choice(list(tensors))
        case.feeds[name] = reshape_array(tensors[name], rng)


def change_size(case, node, rng):
    if sizes := [dim for x in case.tensors.values() for dim in x.shape]:
        case.feeds = with_size_changed(case, rng.choice(sizes), rng.choice((0, 0, 1, 3))).feeds


def change_type(case, node, rng):
    if tensors := [x for x in case.tensors.values() if x.dtype != object]:
        old, new = rng.choice(tensors).dtype, rng.choice(DTYPES)
        with np.errstate(all="ignore"):
            case.feeds |= {
                name: x.astype(new) for name, x in case.tensors.items() if x.dtype == old
            }


def drop_something(case, node, rng):
    """Leave out an input, an output or an attribute."""
    entries = rng.choice((node.input, node.input, node.output, node.attribute))
    if not entries:
        return
    index = rng.randrange(len(entries))
    if entries is node.attribute or rng.random() < 0.5:
        del entries[index]
    else:
        entries[index] = ""
    made = {name for other in case.model.graph.node for name in other.output}
    kept = [output for output in case.model.graph.output if output.name in made]
    del case.model.graph.output[:]
    case.model.graph.output.extend(kept)


def change_opset(case, node, rng):
    entry = rng.choice(case.model.opset_import)
    entry.version = rng.randint(1, max(entry.version, 1))


CHANGES = {
    change_attribute: 6,
    change_elements: 5,
    change_shape: 4,
    change_size: 2,
    change_type: 1,
    drop_something: 2,
    change_opset: 1,
}


def mutate(original, rng):
    """Return the model and the feeds of a mutant. `rng` is a `random.Random`."""
    case = Case(original.name, copy.deepcopy(original.model), dict(original.feeds))
    nodes = list(all_nodes(case.model.graph))
    node, changes = rng.choice(nodes), CHANGES
    if any(other.op_type == "Loop" for other in nodes):
        # A Loop that is told to make 2^62 trips, or is told no end, is right to take for ever.
        changes = dict.fromkeys((change_shape, change_size, change_type, change_opset), 1)
    for change in rng.choices(list(changes), list(changes.values()), k=rng.choice((1, 1, 2, 3))):
        change(case, node, rng)
    share = rng.choice((0, 0, 0.5, 1))
    constants = [name for name in case.tensors if rng.random() < share]
    return case.declared(constants, dynamic=rng.random() < 0.3)
