"""Models over 2 GB load, run, and are saved. Their sources are sparse files, and so cost little."""

import numpy as np
import onnx
import pytest
from harness import assert_same, run_file, tenon, text_model
from scaling import put, put_outside

N_ELEMENTS = (1 << 31) + 4096
PLACES = np.int64([0, 1 << 30, (1 << 31) - 1, 1 << 31, N_ELEMENTS - 1])
MARKS = np.uint8([1, 2, 3, 4, 5])


@pytest.fixture
def folder(tmp_path):
    yield tmp_path
    for path in tmp_path.iterdir():
        path.unlink()


def gathering():
    """A model that picks from the tensor "w", and that tensor without its data."""
    model = text_model("(int64[5] at) => (uint8[5] y) { y = Gather(w, at) }")
    return model, onnx.TensorProto(name="w", data_type=onnx.TensorProto.UINT8, dims=[N_ELEMENTS])


def append_table(path):
    start = path.stat().st_size
    with path.open("r+b") as file:
        for place, mark in zip(PLACES, MARKS, strict=True):
            file.seek(start + place)
            file.write(mark.tobytes())
    return path


def field_start(number, start, n_further_bytes):
    """The start of a protobuf field that holds `start`, and then so many further bytes."""
    n_bytes = len(start) + n_further_bytes
    groups = [n_bytes >> shift & 127 | 128 for shift in range(0, 35, 7)]
    return bytes([number << 3 | 2, *groups[:-1], groups[-1] & 127]) + start


def assert_gathers(path):
    assert_same(run_file(path, [PLACES]), [MARKS])


def test_one_onnx_file_may_exceed_2_gb(folder):
    model, table = gathering()
    graph = model.graph.SerializeToString()
    model.ClearField("graph")
    tensor = table.SerializeToString() + field_start(9, b"", N_ELEMENTS)
    start = field_start(7, graph + field_start(5, tensor, N_ELEMENTS), N_ELEMENTS)
    assert_gathers(append_table(put(folder / "m.onnx", model.SerializeToString() + start)))


@pytest.mark.parametrize("command", ["save -o out.onnx", "compile -o out.tenon"])
def test_a_tensor_over_2_gb_is_saved_and_reopened(folder, command):
    model, table = gathering()
    put_outside(table, location="m.data")
    model.graph.initializer.append(table)
    append_table(put(folder / "m.data", b""))
    assert_gathers(put(folder / "m.onnx", model.SerializeToString()))
    tenon(*command.split(), "m.onnx", cwd=folder)
    (folder / "m.data").unlink()
    assert_gathers(folder / command.split()[-1])


def test_an_ir_may_have_a_tensor_over_2_gb(folder):
    from openvino_layers import Net

    net = Net()
    axis = net.constant(np.array(0))
    place = {"offset": len(net.weights), "size": N_ELEMENTS}
    table = net.layer("Const", 1, [], element_type="u8", shape=[N_ELEMENTS], **place)[0]
    net.results(net.layer("Gather", 8, [table, net.parameter(PLACES), axis]))
    path = net.save(folder)
    append_table(path.with_suffix(".bin"))
    assert_gathers(path)
