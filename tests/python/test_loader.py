"""Loading ONNX files, sound and unsound."""

import subprocess

import numpy as np
import onnx
import pytest
from google.protobuf import descriptor_pb2
from harness import ROOT, TENON, tenon, text_model
from onnx import TensorProto

Field = descriptor_pb2.FieldDescriptorProto
WEIGHTS = np.arange(6, dtype=np.float32)


def weighted_model():
    return text_model("() => (float[6] y) { y = Neg(w) }", w=WEIGHTS)


def failure(path, content=None):
    if content is not None:
        path.write_bytes(content)
    return tenon("run", path, status=1).stderr


def test_each_kind_of_bad_file_has_its_own_status(tmp_path):
    path = tmp_path / "model.onnx"
    whole = weighted_model().SerializeToString()
    assert failure(path).startswith(f"tenon: file not found: {path}")
    assert "a folder, not a file" in failure(tmp_path)
    assert failure(path, b"").startswith("tenon: empty file:")
    assert failure(path, whole[:40]).startswith("tenon: truncated model:")
    assert failure(path, b"Dear reader").startswith("tenon: unknown format:")
    assert '"Dear reader' in failure(path)


def test_a_model_is_read_from_a_pipe_to_its_end(tmp_path):
    weights = np.arange(1 << 20, dtype=np.float32)
    model = text_model("() => (float[1] y) { y = ReduceMax(w) }", w=weights)
    onnx.save(model, tmp_path / "model.onnx")
    for command in (["run", "--save", tmp_path], ["compare", "--against", tmp_path / "model.onnx"]):
        subprocess.run([TENON, *command, "/dev/stdin"], input=model.SerializeToString(), check=True)
    assert np.load(tmp_path / "output_0.npy").tolist() == [weights[-1]]
    assert (
        b"empty"
        in subprocess.run([TENON, "run", "/dev/stdin"], input=b"", capture_output=True).stderr
    )
    assert "not a regular file" in failure("/dev/null")


@pytest.mark.parametrize(
    ("nodes", "status", "words"),
    [
        ("a = Neg(y) y = Neg(a)", "graph cycle", "'a'"),
        ("y = Neg(ghost)", "undefined operand", "'ghost'"),
        ("y = Neg(w) y = Abs(w)", "invalid graph", "'y'"),
        ("a = Foo(w) y = Bar(a)", "unsupported operator", "Foo, Bar"),
    ],
)
def test_each_kind_of_bad_graph_has_its_own_status(tmp_path, nodes, status, words):
    model = text_model(f"() => (float[6] y) {{ {nodes} }}", w=WEIGHTS)
    message = failure(tmp_path / "model.onnx", model.SerializeToString())
    assert message.startswith(f"tenon: {status}:")
    assert words in message


def test_a_model_cut_anywhere_is_truncated(tmp_path):
    whole = weighted_model().SerializeToString()
    for n_bytes in range(2, len(whole)):
        assert "cut short" in failure(tmp_path / "model.onnx", whole[:n_bytes]), n_bytes


def test_a_model_with_damaged_bytes_runs_or_is_refused(tmp_path, rng):
    whole = np.fromfile(ROOT / "docs/examples/digits.onnx", np.uint8)
    for i in range(300):
        damaged = whole.copy()
        damaged[rng.integers(2500, size=2)] = rng.integers(256, size=2)
        (tmp_path / f"{i}/test_data_set_0").mkdir(parents=True)
        damaged.tofile(tmp_path / f"{i}/model.onnx")
    assert tenon("conform", tmp_path, status=1).stdout.endswith("0 passed, 300 failed\n")


def test_a_tensor_with_too_little_data_is_malformed(tmp_path):
    model = weighted_model()
    model.graph.initializer[0].dims[0] = 1 << 40
    assert "has 24 bytes of data" in failure(tmp_path / "model.onnx", model.SerializeToString())


def test_an_element_type_from_the_future_is_unsupported(tmp_path):
    model = weighted_model()
    model.graph.initializer[0].data_type = max(TensorProto.DataType.values()) + 1
    assert "unsupported type" in failure(tmp_path / "model.onnx", model.SerializeToString())


def test_running_onnx_maps_no_image_library():
    command = [TENON, "info", ROOT / "docs/examples/digits.onnx"]
    trace = subprocess.run(
        command, env={"LD_DEBUG": "files"}, capture_output=True, text=True
    ).stderr
    assert "std_ops.so" in trace
    assert "image_ops.so" not in trace


def fields_of(message, official):
    for ours in message.field:
        yield ours, official.fields_by_name[ours.name]
    for nested in message.nested_type:
        yield from fields_of(nested, official.nested_types_by_name[nested.name])


def test_our_schema_agrees_with_the_official_one(tmp_path):
    command = ["protoc-c", f"-I{ROOT}/loaders/onnx", f"-o{tmp_path}/schema", "onnx.proto"]
    subprocess.run(command, check=True)
    (schema,) = descriptor_pb2.FileDescriptorSet.FromString((tmp_path / "schema").read_bytes()).file
    same_on_the_wire = {Field.TYPE_MESSAGE: Field.TYPE_BYTES, Field.TYPE_ENUM: Field.TYPE_INT32}
    assert len(schema.message_type) > 10
    for message in schema.message_type:
        for ours, theirs in fields_of(message, getattr(onnx, message.name).DESCRIPTOR):
            assert ours.number == theirs.number, theirs.full_name
            assert (ours.label == Field.LABEL_REPEATED) == theirs.is_repeated, theirs.full_name
            assert ours.type in (theirs.type, same_on_the_wire.get(theirs.type)), theirs.full_name
