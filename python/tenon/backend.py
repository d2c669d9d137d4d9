"""Tenon as an `onnx.backend`. It needs the `onnx` package."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from tenon._session import InferenceSession
from tenon._values import dtype_of

__all__ = [
    "Backend",
    "BackendRep",
    "is_compatible",
    "prepare",
    "run",
    "run_model",
    "run_node",
    "supports_device",
]


class BackendRep(base.BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        names = [output.name for output in session.get_outputs()]
        self._outputs = base.namedtupledict("Outputs", names)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Run on a dict by name, a list in the graph's order, or a sole array."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            names = [x.name for x in self._session.get_inputs()]
            if len(values) != len(names):
                raise ValueError(f"the model has the inputs {names}, but {len(values)} are given")
            inputs = dict(zip(names, values, strict=True))
        return self._outputs(*self._session.run(None, inputs, **kwargs))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: Any, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """Load a ModelProto, a path or bytes, under the `sess_options` among `kwargs`."""
        if not cls.supports_device(device):
            raise ValueError(f"Tenon runs on the CPU, and not on {device}")
        source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
        return BackendRep(InferenceSession(source, kwargs.get("sess_options")))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[Any] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Run `node` on a list of arrays, at the `opset_version` among `kwargs` or the newest."""
        feed = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        graph = helper.make_graph(
            [node],
            node.op_type,
            [helper.make_tensor_value_info(k, dtype_of(x), x.shape) for k, x in feed.items()],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        _, newest = onnx.defs.C.schema_version_map().get(node.domain, (1, 1))
        opset = helper.make_opsetid(node.domain, kwargs.get("opset_version", newest))
        model = helper.make_model(graph, opset_imports=[opset])
        return cls.run_model(model, feed, device, **kwargs)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run = run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
