"""Small values in any type that a schema can name, such as "optional(seq(tensor(int4)))".

An example states a value once, as numbers or text. A sequence is made of its rows, and a map of
its elements under the keys 1, 2, ...
"""

import functools

import numpy as np
from onnx import TensorProto, helper, numpy_helper


@functools.cache
def parse(type_name):
    """Return the containers, outermost first, and the element types: one, or a map's two."""
    *containers, elements = type_name.rstrip(")").split("(")
    codes = (getattr(TensorProto, name.strip().upper()) for name in elements.split(","))
    return tuple(containers), tuple(codes)


def element(type_name):
    """Return ONNX's number for the type of the innermost values."""
    return parse(type_name)[1][-1]


@functools.cache
def type_proto(type_name):
    """Return the type, with its shapes left open."""
    containers, codes = parse(type_name)
    proto = helper.make_tensor_type_proto(codes[-1], None)
    for container in reversed(containers):
        if container == "map":
            proto = helper.make_map_type_proto(codes[0], proto)
        elif container == "seq":
            proto = helper.make_sequence_type_proto(proto)
        elif container == "optional":
            proto = helper.make_optional_type_proto(proto)
    return proto


def is_text(array):
    return array.dtype.kind in "OU"


def tensor(numbers, code):
    """Return `numbers` in an element type. Integers are cut towards zero and wrap around."""
    numbers = np.asarray(numbers)
    dtype = helper.tensor_dtype_to_np_dtype(code)
    if is_text(numbers):
        return numbers.astype(object)
    if numbers.dtype == dtype:
        return numbers
    if code == TensorProto.STRING:
        return np.array([f"{x:g}" for x in numbers.flat], object).reshape(numbers.shape)
    if code == TensorProto.BOOL:
        return np.asarray(numbers % 2 != 0)
    if dtype.kind == "c":
        return np.asarray(numbers * (1 + 2j), dtype)
    return (numbers.astype(np.int64) if "int" in dtype.name else numbers).astype(dtype)


def held(numbers, type_name):
    """Return what is left of `numbers` in the type, as float64."""
    numbers, code = np.asarray(numbers), element(type_name)
    if is_text(numbers):
        return numbers
    if code not in (TensorProto.STRING, TensorProto.COMPLEX64, TensorProto.COMPLEX128):
        numbers = tensor(numbers, code)
    return numbers.astype(np.float64)


def typed(value, type_name):
    """Return `value` as the oracles take it: an array, a list or a dict."""
    containers, codes = parse(type_name)

    def build(item, depth):
        if containers[depth] == "optional":
            return build(item, depth + 1)
        if containers[depth] == "seq":
            return [build(row, depth + 1) for row in item]
        if containers[depth] == "map":
            keys = tensor(np.arange(len(item)) + 1, codes[0])
            return dict(zip(keys.tolist(), tensor(item, codes[1]), strict=True))
        return tensor(item, codes[0])

    return build(value, 0)


def serialize(value, type_name):
    """Return the content of a .pb file that holds `value`."""
    containers, codes = parse(type_name)

    def build(item, depth):
        if containers[depth] == "tensor":
            return numpy_helper.from_array(tensor(item, codes[0]))
        kinds = {"tensor": 1, "seq": 3, "map": 4}
        if containers[depth] == "map":
            keys = tensor(np.arange(len(item)) + 1, codes[0]).tolist()
            values = [numpy_helper.from_array(tensor(x, codes[1])) for x in item]
            keys = [key.encode() if isinstance(key, str) else key for key in keys]
            return helper.make_map("", codes[0], keys, helper.make_sequence("", 1, values))
        kind = kinds[containers[depth + 1]]
        if containers[depth] == "seq":
            return helper.make_sequence("", kind, [build(row, depth + 1) for row in item])
        return helper.make_optional("", kind, build(item, depth + 1))

    return build(value, 0).SerializeToString()
