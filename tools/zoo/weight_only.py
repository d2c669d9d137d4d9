"""A language model with 4-bit weights, as ONNX Runtime's MatMulNBitsQuantizer writes it."""

from pathlib import Path

import onnx
from onnx import helper
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

from tools.zoo.cache import model_path, recipe


def split_gemms(graph: onnx.GraphProto) -> None:
    """Turn each Gemm into a MatMul and an Add, since the quantiser passes over a Gemm."""
    nodes = []
    for node in graph.node:
        if node.op_type != "Gemm":
            nodes.append(node)
            continue
        for attribute in node.attribute:
            neutral = 1 if attribute.name in ("alpha", "beta") else 0
            if helper.get_attribute_value(attribute) != neutral:
                raise ValueError(f"{node.name} is no plain product: see its {attribute.name}")
        product = f"{node.output[0]}_product"
        nodes.append(helper.make_node("MatMul", node.input[:2], [product], node.name))
        nodes.append(helper.make_node("Add", [product, node.input[2]], node.output))
    graph.CopyFrom(
        helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer)
    )


def quantize(name: str, path: Path, accuracy_level: int | None) -> None:
    """All products get blocks of 32 with zero points; the embeddings stay float."""
    model = onnx.load(model_path(name))
    split_gemms(model.graph)
    quantizer = MatMulNBitsQuantizer(model, block_size=32, accuracy_level=accuracy_level)
    quantizer.process()
    model = quantizer.model.model
    constants = {tensor.name for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type == "MatMul" and node.input[1] in constants:
            raise ValueError(f"{node.name} was left in float")
    onnx.save(model, path)


@recipe
def distilgpt2_int4(path: Path) -> None:
    quantize("distilgpt2", path, None)


@recipe
def distilgpt2_int4_level4(path: Path) -> None:
    """It lets a runtime round the activations to int8."""
    quantize("distilgpt2", path, 4)
