"""Python's objects as Tenon's values, and back.

A tensor is a NumPy array, a sequence a list, a map a dict, and an optional its item or None.
"""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from tenon._errors import Status, error

Dims: TypeAlias = tuple[int | str | None, ...]
Value: TypeAlias = tuple[int, int, Dims | None, Any, "Value | None"]
"""A `TenonValue` as the extension takes and gives it: kind, dtype, dims, content and item type.

The content is a buffer of numbers, a list of bytes, a list of values, or None in a mere type.
"""

TENSOR, SEQUENCE, OPTIONAL, MAP = range(4)
STRING = 8

# In ONNX's numbering, from 1: ONNX's name, NumPy's type, and the bits of a packed element.
_ELEMENT_TYPES: list[tuple[str, Any, int | None]] = [
    ("float", np.float32, None),
    ("uint8", np.uint8, None),
    ("int8", np.int8, None),
    ("uint16", np.uint16, None),
    ("int16", np.int16, None),
    ("int32", np.int32, None),
    ("int64", np.int64, None),
    ("string", object, None),
    ("bool", np.bool_, None),
    ("float16", np.float16, None),
    ("double", np.float64, None),
    ("uint32", np.uint32, None),
    ("uint64", np.uint64, None),
    ("complex64", np.complex64, None),
    ("complex128", np.complex128, None),
    ("bfloat16", ml_dtypes.bfloat16, None),
    ("float8e4m3fn", ml_dtypes.float8_e4m3fn, None),
    ("float8e4m3fnuz", ml_dtypes.float8_e4m3fnuz, None),
    ("float8e5m2", ml_dtypes.float8_e5m2, None),
    ("float8e5m2fnuz", ml_dtypes.float8_e5m2fnuz, None),
    ("uint4", ml_dtypes.uint4, 4),
    ("int4", ml_dtypes.int4, 4),
    ("float4e2m1", ml_dtypes.float4_e2m1fn, 4),
    ("float8e8m0", ml_dtypes.float8_e8m0fnu, None),
    ("uint2", ml_dtypes.uint2, 2),
    ("int2", ml_dtypes.int2, 2),
]
_NAMES = {dtype: row[0] for dtype, row in enumerate(_ELEMENT_TYPES, 1)}
_PACKED_BITS = {dtype: row[2] for dtype, row in enumerate(_ELEMENT_TYPES, 1) if row[2]}
NUMPY_TYPES = {dtype: np.dtype(row[1]) for dtype, row in enumerate(_ELEMENT_TYPES, 1)}
_DTYPES = {numpy_type: dtype for dtype, numpy_type in NUMPY_TYPES.items()}

PLAIN = frozenset(_NAMES.keys() - _PACKED_BITS.keys() - {STRING})
"""The element types that NumPy lays out as Tenon does."""


def type_name(type_: Value) -> str:
    """Spell a type as ONNX does: "seq(tensor(float))"."""
    kind, dtype, _, _, item_type = type_
    element = _NAMES.get(dtype, "undefined")
    if item_type is None:
        return f"tensor({element})"
    start = {SEQUENCE: "seq(", OPTIONAL: "optional(", MAP: f"map({element},"}[kind]
    return f"{start}{type_name(item_type)})"


def dtype_of(array: NDArray[Any]) -> int:
    if array.dtype.kind in "SUT":
        return STRING
    dtype = _DTYPES.get(array.dtype) or _DTYPES.get(array.dtype.newbyteorder("="))
    if dtype is None:
        raise error(Status.TYPE_MISMATCH, f"Tenon has no element type {array.dtype}")
    return dtype


def _pack_bits(array: NDArray[Any], n_bits: int) -> NDArray[np.uint8]:
    codes = array.reshape(-1, 1).view(np.uint8)
    bits = np.unpackbits(codes, axis=1, count=n_bits, bitorder="little")
    return np.packbits(bits, bitorder="little")


def _unpack_bits(content: bytearray, n_elements: int, n_bits: int) -> NDArray[np.uint8]:
    packed = np.frombuffer(content, np.uint8)
    bits = np.unpackbits(packed, count=n_elements * n_bits, bitorder="little")
    return np.packbits(bits.reshape(-1, n_bits), axis=1, bitorder="little")


def _encode(element: object) -> bytes:
    if isinstance(element, str):
        return element.encode(errors="surrogateescape")
    if isinstance(element, bytes):
        return element
    raise error(Status.TYPE_MISMATCH, f"{element!r} is no string")


def _find_misfit(found: NDArray[Any], numpy_type: np.dtype[Any]) -> str | None:
    """Say why `numpy_type` would do more to `found` than round floats. NumPy's casts wrap."""
    is_whole = numpy_type.kind == "b" or "int" in numpy_type.name
    kinds = "biu" if is_whole else "biufcV" if numpy_type.kind == "c" else "biufV"
    if found.size == 0:
        return None
    if found.dtype.kind not in kinds:
        return f"it holds {found.dtype}"
    extremes = (found.min(), found.max()) if is_whole else ()
    return next((f"it holds {x}" for x in extremes if int(x.astype(numpy_type)) != int(x)), None)


def _as_array(thing: Any, dtype: int) -> NDArray[Any]:
    """What has an element type keeps it. Python's own numbers and lists are read as `dtype`."""
    if hasattr(thing, "__array__"):
        return np.asarray(thing)
    if dtype == STRING:
        return np.array(thing, object)
    numpy_type = NUMPY_TYPES[dtype]
    try:
        reason = _find_misfit(np.asarray(thing), numpy_type)
        if reason is None:
            return np.array(thing, numpy_type)
    except (OverflowError, TypeError, ValueError) as cause:
        reason = str(cause)
    what = type(thing).__name__
    raise error(Status.TYPE_MISMATCH, f"a {what} cannot be read as {numpy_type}: {reason}")


def _to_tensor(array: NDArray[Any]) -> Value:
    dtype = dtype_of(array)
    content: Any
    if dtype == STRING:
        content = [_encode(element) for element in array.ravel().tolist()]
    else:
        content = np.require(array, NUMPY_TYPES[dtype], ["C", "A"])
    if dtype in _PACKED_BITS:
        content = _pack_bits(content, _PACKED_BITS[dtype])
    return TENSOR, dtype, array.shape, content, None


def to_value(thing: Any, type_: Value) -> Value:
    """Read `thing` as a value of the kind of `type_`. A dense, aligned array is not copied."""
    kind, dtype, _, _, item_type = type_
    if item_type is None:
        return _to_tensor(_as_array(thing, dtype))
    if kind == OPTIONAL:
        items = [] if thing is None else [to_value(thing, item_type)]
    elif kind == SEQUENCE and isinstance(thing, list | tuple):
        items = [to_value(item, item_type) for item in thing]
    elif kind == MAP and isinstance(thing, Mapping):
        items = [
            _to_tensor(_as_array(list(thing), dtype)),
            to_value(list(thing.values()), item_type),
        ]
    else:
        raise error(Status.TYPE_MISMATCH, f"a {type(thing).__name__} is no {type_name(type_)}")
    return kind, dtype, None, items, item_type


def from_value(value: Value) -> Any:
    """Return what `value`, which came from the extension, stands for."""
    kind, dtype, dims, content, _ = value
    shape: Any = dims
    if kind == TENSOR:
        if dtype in PLAIN:
            return np.ndarray(shape, NUMPY_TYPES[dtype], content)
        if dtype == STRING:
            strings = [element.decode(errors="surrogateescape") for element in content]
            return np.array(strings, object).reshape(shape)
        codes = _unpack_bits(content, math.prod(shape), _PACKED_BITS[dtype])
        return codes.view(NUMPY_TYPES[dtype]).reshape(shape)
    items = [from_value(item) for item in content]
    if kind == MAP:
        return dict(zip(items[0].tolist(), items[1].tolist(), strict=True))
    if kind == OPTIONAL:
        return items[0] if items else None
    return items
