"""What a model says of itself, its inputs and its outputs, as ONNX Runtime presents it."""

import dataclasses
import os
from typing import TypeAlias

from tenon import _native
from tenon._values import Value, type_name


@dataclasses.dataclass(frozen=True)
class NodeArg:
    """An open dim of `shape` is its name, or None. An unknown rank shows as [], like a scalar."""

    name: str
    type: str
    shape: list[int | str | None]
    quantization: tuple[float, int] | None = dataclasses.field(default=None, repr=False)
    """The scale and zero point, if the integer q stands for `scale * (q - zero_point)`."""


def node_arg(name: str, type_: Value, quantization: tuple[float, int] = (0, 0)) -> NodeArg:
    shape = list(type_[2] or ())
    return NodeArg(name, type_name(type_), shape, quantization if quantization[0] else None)


@dataclasses.dataclass(frozen=True)
class ModelMetadata:
    """What the model leaves out is empty, or 0."""

    producer_name: str
    producer_version: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


Description: TypeAlias = tuple[ModelMetadata, dict[str, NodeArg]]
"""The metadata, and the overridable initializers by name."""


def describe(graph: "_native.Graph") -> Description:
    entries, properties = _native.graph_entries(graph)
    metadata = ModelMetadata(
        producer_name=entries.get("producer", ""),
        producer_version=entries.get("producer_version", ""),
        graph_name=entries.get("name", ""),
        graph_description=entries.get("graph_description", ""),
        domain=entries.get("domain", ""),
        description=entries.get("description", ""),
        version=int(entries.get("version", 0)),
        custom_metadata_map=properties,
    )
    return metadata, {
        name: node_arg(name, type_)
        for name in entries.get("overridable", "").split("\n")
        if name and (type_ := _native.graph_operand_type(graph, os.fsencode(name)))
    }
