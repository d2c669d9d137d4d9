"""Each flaw in an ONNX file's tensors, types and nodes is refused with its cause."""

import numpy as np
import pytest
from harness import TenonError, run_tenon, text_model
from onnx import TensorProto, helper, numpy_helper


def tensor(**fields):
    return lambda model: model.graph.initializer.add(
        name="w", data_type=TensorProto.FLOAT, **fields
    )


def sparse(indices, dims=(4,)):
    parts = numpy_helper.from_array(np.float32([1, 2]), "w"), numpy_helper.from_array(indices)
    return lambda model: model.graph.sparse_initializer.append(
        helper.make_sparse_tensor(*parts, dims)
    )


def typed_input(proto):
    return lambda model: model.graph.input.add(name="w", type=proto)


FLAWS = {
    "cannot have -2 as dim 1": tensor(dims=[1, -2]),
    "has 2 values for 3 elements of float32": tensor(dims=[3], float_data=[1, 2]),
    "has no valid location": tensor(dims=[3], data_location=TensorProto.EXTERNAL),
    "has 2 values, but 3 indices": sparse(np.int64([0, 1, 2])),
    "index out of range for value 1": sparse(np.int64([0, 4])),
    "index out of range for value 0": sparse(np.int64([[0, 2], [1, 1]]), (2, 2)),
    "unsupported type": typed_input(helper.make_sparse_tensor_type_proto(TensorProto.FLOAT, [1])),
    "has no op_type": lambda model: model.graph.node[0].ClearField("op_type"),
    "imported at opset -1": lambda model: model.opset_import.add(domain="a", version=-1),
}


@pytest.mark.parametrize("words", FLAWS)
def test_a_flaw_is_named(words):
    model = text_model("() => (y) { y = Neg(w) }")
    FLAWS[words](model)
    with pytest.raises(TenonError, match=words):
        run_tenon(model, [])
