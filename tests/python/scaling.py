"""One small model, y = x * WEIGHTS, in each format, for the tests of how files are handled."""

import numpy as np
import onnx
from harness import assert_same, run_file, tenon, text_model
from tflite_models import Model

WEIGHTS = np.float32([0.5, -2, 3])
X = np.float32([1, 2, 4])
Y = np.float32([0.5, -4, 12])

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 12\n" % (b"a" * 64)

IR = """<?xml version="1.0"?>
<net name="scaling" version="11">
<layers>
<layer id="0" name="x" type="Parameter" version="opset1"><data shape="3" element_type="f32"/>
<output><port id="0" names="x"/></output></layer>
<layer id="1" name="w" type="Const" version="opset1">
<data shape="3" element_type="f32" offset="{offset}" size="12"/>
<output><port id="0"/></output></layer>
<layer id="2" name="product" type="Multiply" version="opset1">
<input><port id="0"/><port id="1"/></input><output><port id="2"/></output></layer>
<layer id="3" name="y" type="Clamp" version="opset1"><data min="-4.5" max="12.5"/>
<input><port id="0"/></input><output><port id="1" names="y"/></output></layer>
<layer id="4" name="result" type="Result" version="opset1"><input><port id="0"/></input></layer>
</layers>
<edges>
<edge from-layer="0" from-port="0" to-layer="2" to-port="0"/>
<edge from-layer="1" from-port="0" to-layer="2" to-port="1"/>
<edge from-layer="2" from-port="2" to-layer="3" to-port="0"/>
<edge from-layer="3" from-port="1" to-layer="4" to-port="0"/>
</edges>
</net>"""


def put_outside(tensor, **entries):
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))


def onnx_bytes(**external_data):
    model = text_model("(float[3] x) => (float[3] y) { y = Mul(x, w) }", w=WEIGHTS)
    if external_data:
        put_outside(model.graph.initializer[0], **external_data)
    return model.SerializeToString()


def ir_bytes(offset=0):
    return IR.format(offset=offset).encode()


def tflite_bytes():
    model = Model()
    return model.returns(model.op("MUL", [model.input(X, name="x"), WEIGHTS])).serialize()


# A model's name and bytes, and the name of its weights file.
PAIRS = {
    "onnx": ("model.onnx", onnx_bytes(location="model.onnx_data"), "model.onnx_data"),
    "ir": ("model.xml", ir_bytes(), "model.bin"),
}


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def assert_scales(path, *args):
    assert_same(run_file(path, [X], *args), [Y])


def refusal(path, *args):
    return tenon("info", path, *args, status=1).stderr
