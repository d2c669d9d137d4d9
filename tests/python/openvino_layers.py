"""Holds one layer of OpenVINO's IR, as an `openvino::` operator, against the `openvino` package."""

import tempfile
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import openvino
from harness import assert_same, node_model, run_file, run_tenon

CORE = openvino.Core()
EXACT = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}


def attribute_text(value):
    if isinstance(value, list | tuple | np.ndarray):
        return ",".join(map(attribute_text, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


class Net:
    """An IR under construction. An operand is a pair of a layer's id and a port's."""

    def __init__(self):
        self.root = Element("net", name="test", version="11")
        self.layers, self.edges = SubElement(self.root, "layers"), SubElement(self.root, "edges")
        self.weights = bytearray()

    def layer(self, kind, opset, inputs, n_outputs=1, **attrs):
        """Add a layer and return its outputs. `opset` is a number, or the version's whole text."""
        index = str(len(self.layers))
        version = f"opset{opset}" if isinstance(opset, int) else opset
        layer = SubElement(self.layers, "layer", id=index, name=f"n{index}", type=kind)
        layer.set("version", version)
        SubElement(layer, "data", {key: attribute_text(value) for key, value in attrs.items()})
        ports = SubElement(layer, "input")
        for port, source in enumerate(inputs):
            SubElement(ports, "port", id=str(port))
            keys = ("from-layer", "from-port", "to-layer", "to-port")
            SubElement(
                self.edges, "edge", dict(zip(keys, (*source, index, str(port)), strict=True))
            )
        ports = SubElement(layer, "output")
        outputs = [(index, str(len(inputs) + i)) for i in range(n_outputs)]
        for _, port in outputs:
            SubElement(ports, "port", id=port, precision="UNSPECIFIED")
        return outputs

    def parameter(self, x, dynamic=False):
        shape = ["?"] * x.ndim if dynamic else x.shape
        kind = openvino.Type(x.dtype).get_type_name()
        return self.layer("Parameter", 1, [], element_type=kind, shape=shape)[0]

    def constant(self, x):
        place = {"offset": len(self.weights), "size": x.nbytes}
        self.weights += x.tobytes()
        kind = openvino.Type(x.dtype).get_type_name()
        return self.layer("Const", 1, [], element_type=kind, shape=x.shape, **place)[0]

    def results(self, outputs):
        for output in outputs:
            self.layer("Result", 1, [output], 0)

    def xml(self):
        return tostring(self.root)

    def run_openvino(self, feeds):
        model = CORE.read_model(self.xml(), bytes(self.weights))
        return list(CORE.compile_model(model, "CPU", EXACT)(list(feeds)).to_tuple())

    def save(self, folder):
        """Write the IR's two files, and return the path of its XML."""
        (Path(folder) / "model.bin").write_bytes(self.weights)
        (Path(folder) / "model.xml").write_bytes(self.xml())
        return Path(folder) / "model.xml"

    def run_tenon(self, feeds, *args):
        with tempfile.TemporaryDirectory() as folder:
            return run_file(self.save(folder), feeds, *args)


def layer_net(kind, opset, inputs, *, n_outputs=1, constants=(), dynamic=False, **attrs):
    """Return an IR of one layer, and its feeds. The arguments are those of `node_model`."""
    net, inputs = Net(), [np.asarray(x) for x in inputs]
    operands = [
        net.constant(x) if i in constants else net.parameter(x, dynamic)
        for i, x in enumerate(inputs)
    ]
    net.results(net.layer(kind, opset, operands, n_outputs, **attrs))
    return net, [x for i, x in enumerate(inputs) if i not in constants]


def openvino_layer(kind, opset, inputs, **arguments):
    """Return what OpenVINO's CPU plugin computes."""
    net, feeds = layer_net(kind, opset, inputs, **arguments)
    return net.run_openvino(feeds)


def tenon_layer(kind, opset, inputs, **arguments):
    """Return what Tenon computes."""
    return run_tenon(*node_model(f"openvino::{kind}", inputs, opset=opset, **arguments))


def check_layer(kind, opset, inputs, *, rtol=1e-4, atol=1e-5, **arguments):
    """Tenon must agree with OpenVINO."""
    expected = openvino_layer(kind, opset, inputs, **arguments)
    assert_same(tenon_layer(kind, opset, inputs, **arguments), expected, rtol, atol)
