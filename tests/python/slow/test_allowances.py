"""Small files that ask for much meet the allowances of docs/limits.md, and not the caps."""

import zipfile

import numpy as np
import pytest
from capped import X, capped, field, function_tower, model_around, refusal, saved, subgraph_tower
from harness import tenon, text_model
from nnpackage import chain, write_package, zip_package
from onnx import TensorProto, helper, numpy_helper
from openvino_layers import Net
from tflite_models import Model

MIB = 1 << 20


def doubling_functions(folder):
    """Too few nodes for their count to refuse."""
    return function_tower(20, 2)


def functions_with_long_names(folder):
    return function_tower(14, 2, f"{'v' * 100_000} = Neg(x) y = Neg({'v' * 100_000})")


def functions_with_long_attributes(folder):
    return function_tower(16, 2, f"y = t.Missing<a = [{'1,' * 50_000}1]>(x)")


def functions_with_many_attributes(folder):
    return function_tower(16, 2, f"y = t.Missing<{','.join(f'a{i} = 1' for i in range(200))}>(x)")


def functions_with_many_inputs(folder):
    return function_tower(16, 2, f"y = t.Missing({'x,' * 20_000}x)")


def shared_subgraphs(folder):
    return subgraph_tower(50, 2, 20)


def sparse_constants(folder):
    model = text_model("() => (float[] y) { y = Neg(w0) }")
    for i in range(100):
        parts = numpy_helper.from_array(X, f"w{i}"), numpy_helper.from_array(np.int64([0, 1]))
        model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [25 * MIB]))
    return model


def unaligned_constants_that_share_a_file(folder):
    (folder / "data").write_bytes(bytes(2 * MIB + 1))
    names = [f"w{i}" for i in range(2000)]
    model = text_model(f"(float x) => (float[] y) {{ y = Sum(x, {','.join(names)}) }}")
    for name in names:
        tensor = model.graph.initializer.add(name=name, data_type=TensorProto.FLOAT)
        tensor.dims.append(MIB // 2)
        tensor.data_location = TensorProto.EXTERNAL
        for key, value in {"location": "data", "offset": 1, "length": 2 * MIB}.items():
            tensor.external_data.add(key=key, value=str(value))
    return model


def flags_that_share_a_buffer(folder):
    model = Model()
    flags = [model.constant(np.ones(MIB // 8, bool))]
    flags += [model.tensor(bool, [MIB // 8], buffer=1) for _ in range(8000)]
    return model.returns(model.op("CONCATENATION", flags))


def bits_that_share_their_bytes(folder):
    net = Net()
    net.weights += bytes(MIB // 4)
    for _ in range(2000):
        net.layer("Const", 1, [], element_type="u1", shape=2 * MIB, offset=0, size=MIB // 4)
    return net


def packs_of_one_weight(folder):
    products = " ".join(f"v{i + 1} = Gemm<alpha = {i + 2}.0>(v{i}, w)" for i in range(5000))
    text = f"(float[1,512] v0) => (float[] v5000) {{ w = ConstantOfShape(square) {products} }}"
    return text_model(text, square=[512, 512])


def one_model_many_times(folder):
    model = text_model(f"(float[2] x) => (float[] y) {{ y = Sum({'x,' * 50_000}x) }}")
    return write_package(folder / "net", {"m": model}, {"models": ["m"] * 1000, **chain(1000)})


def zipped(folder, name, content):
    return zip_package(write_package(folder / "net", {name: content}))


def zipped_nodes(folder):
    return zipped(folder, "m.onnx", model_around(field(1, field(4, b"A")) * 10_000_000))


def zipped_inputs_of_a_node(folder):
    return zipped(folder, "m.onnx", model_around(field(1, field(1, b"") * 40_000_000)))


def zipped_xml(folder):
    return zipped(folder, "m.xml", b"<net>" + b"<a/>" * 20_000_000 + b"</net>")


def vast_plan(folder):
    text = '(float[2] x) => (float[] y) { y = Resize<mode = "cubic">(x, "", "", sizes) }'
    return text_model(text, sizes=[1 << 30])


@pytest.mark.parametrize(
    "build",
    [
        doubling_functions,
        functions_with_long_names,
        functions_with_long_attributes,
        functions_with_many_attributes,
        functions_with_many_inputs,
        shared_subgraphs,
        sparse_constants,
        unaligned_constants_that_share_a_file,
        flags_that_share_a_buffer,
        bits_that_share_their_bytes,
        packs_of_one_weight,
        one_model_many_times,
        zipped_nodes,
        zipped_inputs_of_a_node,
        zipped_xml,
        vast_plan,
    ],
)
def test_the_allowance_refuses(tmp_path, build):
    message = refusal(tmp_path, build(tmp_path))
    assert message.startswith("tenon: limit exceeded")
    assert "more than the limit of 512 MiB plus 500 times" in message


def deep_filter(folder, width):
    """Its 48 convolutions have few weights, and each a table of 8 bytes for a pixel."""
    body = steps(48, "Conv<pads = [0,1,0,1]>({v}, w)")
    text = f"(float[1,4,1000,{width}] v0) => (float[] v48) {{ {body} }}"
    w = np.zeros((4, 4, 1, 3), np.float32)
    w[..., 1] = np.eye(4)[..., None]
    return saved(folder, text_model(text, w=w))


def test_a_small_model_runs_on_the_large_input_that_it_declares(tmp_path):
    path = deep_filter(tmp_path, 1600)
    x = np.random.default_rng(0).random((1, 4, 1000, 1600), np.float32)
    np.save(tmp_path / "x.npy", x)
    assert "depends on the inputs" in capped("info", path)
    tenon("run", path, "-i", tmp_path / "x.npy", "--save", tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), x)


def test_a_max_shape_counts_only_if_the_host_has_stretched_it(tmp_path):
    option = "--set", "max_shape=v0=1x4x1000x1600"
    assert "bytes" in capped("info", deep_filter(tmp_path, "W"), *option).splitlines()[-1]
    assert "planning" in capped("info", deep_filter(tmp_path, 1600), *option, status=1)


def test_a_zip_of_zips_unpacks_to_no_more_than_the_limit(tmp_path):
    padded = text_model("(float[2] x) => (float[] y) { y = Neg(x) }", w=np.zeros(25 * MIB, "f"))
    inner = zipped(tmp_path, "m.onnx", padded)
    assert "y = Neg(x)" in capped("info", inner)
    outer = write_package(tmp_path / "outer", {f"{i}.zip": inner.read_bytes() for i in range(20)})
    message = refusal(tmp_path, zip_package(outer, compression=zipfile.ZIP_DEFLATED))
    assert "256 MiB more than 100 times its size" in message


def steps(n, step):
    return " ".join(f"v{i + 1} = " + step.format(v=f"v{i}", i=i) for i in range(n))


FOLDS = {
    "eightfold": (
        "Concat",
        steps(12, "Concat<axis = 0>({v},{v},{v},{v},{v},{v},{v},{v})") + " y = Neg(v12)",
    ),
    "many": (
        "Add",
        " ".join(
            f"c{i} = Constant<value_float = {i}.0>() a{i} = Add(v0, c{i})" for i in range(4000)
        )
        + f" y = Concat<axis = 0>({','.join(f'a{i}' for i in range(4000))})",
    ),
    "long": ("MatMul", steps(20_000, "MatMul({v}, v0)") + " y = Neg(v20000)"),
}


@pytest.mark.parametrize("name", FOLDS)
def test_folding_stops_and_leaves_the_rest_to_the_run(tmp_path, name):
    opcode, body = FOLDS[name]
    text = f"() => (float[] y) {{ v0 = ConstantOfShape(square) {body} }}"
    path = saved(tmp_path, text_model(text, square=[512, 512]))
    assert f"{opcode}(" in capped("info", path, "--compiled")


def test_strings_that_double_are_left_to_the_run(tmp_path):
    text = f"() => (string[] v60) {{ {steps(60, 'StringConcat({v}, {v})')} }}"
    path = saved(tmp_path, text_model(text, v0=np.array(["ab"], object)))
    assert "StringConcat(" in capped("info", path, "--compiled")
    assert "memory_limit" in capped("run", path, "--set", "memory_limit=100M", status=1)


def test_a_copy_of_a_large_file_does_not_count(tmp_path):
    path = saved(tmp_path, text_model("(float[2] x) => (float[] y) { y = Neg(x) }"))
    with path.open("ab") as file:
        file.write(b"\x7a\x80\x80\x80\x90\x02")  # An unknown field of 544 MiB, which is all zeros.
        file.truncate(file.tell() + 544 * MIB)
    assert "y = Neg(x)" in capped("info", path, "--set", "files=copy")


@pytest.mark.parametrize(
    ("dims", "node"),
    [
        ("1,1,512,512", "MaxPool<kernel_shape = [512,512], pads = [511,511,511,511]>(x)"),
        ("1,1000000,1,1", "LRN<size = 1000000>(x)"),
        ("8000,8000", "Det(x)"),
    ],
)
def test_a_timeout_stops_one_node_that_would_outlast_the_cap(tmp_path, dims, node):
    path = saved(tmp_path, text_model(f"(float[{dims}] x) => (float[] y) {{ y = {node} }}"))
    assert "timed out" in capped("bench", path, "--set", "timeout_ms=20", status=1)
