"""Ways to store a tensor."""

from __future__ import annotations

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from .case import Case, Rng, build, case, f32, i64


@case
def external_data_offsets(rng: Rng) -> Case:
    """Three initializers share one external file, out of order and at unaligned offsets."""
    w, b = rng.floats(5, 6), rng.floats(6)
    model = build(
        17,
        """
        (float[2,5] x) => (float[2,6] y) {
            product = Gemm(x, w, b)
            y = Mul(product, gain)
        }""",
        w=w,
        b=b,
        gain=f32(3),
    )
    blob = b""
    for tensor in reversed(model.graph.initializer):
        blob += b"\xff" * 3
        offset, payload = len(blob), tensor.raw_data
        onnx.external_data_helper.set_external_data(tensor, "weights.bin", offset, len(payload))
        tensor.ClearField("raw_data")
        blob += payload
    return Case(model, [(rng.floats(2, 5),)], lambda x: [(x @ w + b) * 3], {"weights.bin": blob})


@case
def sparse_initializer(rng: Rng) -> Case:
    """A pruned weight stored as a sparse initializer with flat indices acts as a dense one."""
    index, values = i64([0, 4, 7, 8, 19]), rng.floats(5)
    model = build(13, "(float[2,4] x) => (float[2,5] y) { y = MatMul(x, w) }")
    model.graph.sparse_initializer.append(
        helper.make_sparse_tensor(
            numpy_helper.from_array(values, "w"), numpy_helper.from_array(index), [4, 5]
        )
    )
    dense = np.zeros((4, 5), np.float32)
    dense.flat[index] = values
    return Case(model, [(rng.floats(2, 4),)], lambda x: [x @ dense])


@case
def weights_in_typed_fields(rng: Rng) -> Case:
    """Initializers use float_data, int64_data, and int32_data holding float16 bit patterns."""
    model = build(
        13,
        """
        (float[2,3] x) => (float[4,2] y) {
            w = Cast<to=1>(half)
            product = Gemm(x, w, b)
            y = Reshape(product, shape)
        }""",
    )
    model.graph.initializer.extend(
        [
            helper.make_tensor(
                "half", TensorProto.FLOAT16, [3, 4], rng.floats(12).astype(np.float16)
            ),
            helper.make_tensor("b", TensorProto.FLOAT, [4], rng.floats(4)),
            helper.make_tensor("shape", TensorProto.INT64, [2], [-1, 2]),
        ]
    )
    return Case(model, [(rng.floats(2, 3),)])
