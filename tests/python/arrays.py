"""Small arrays for tests: random ones, and ones that are written out."""

import numpy as np
from onnx import TensorProto, helper


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def normal(rng, *shape, dtype=np.float32, scale=1.0):
    return np.asarray(scale * rng.standard_normal(shape)).astype(dtype)


def ints(*values):
    return np.array(values, np.int64)


def strings(*values):
    return np.array(values, object)


def dtype_of(name):
    """The NumPy type for one of ONNX's, such as "FLOAT8E5M2"."""
    return helper.tensor_dtype_to_np_dtype(TensorProto.DataType.Value(name))
