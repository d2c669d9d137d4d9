"""Reading OpenVINO's IR: constants, names, bodies, variables, plugins and damaged files."""

import json
import pickle
import re

import numpy as np
import openvino
import openvino.opset13 as ops
import pytest
from cases import conform
from harness import BUILD, ISAS, TenonError, assert_same, run_file, tenon
from openvino_layers import CORE, EXACT, Net
from test_conformance import SHARED

X = np.float32([[1, -2, 3], [-4, 5, -6]])


def affine():
    """ReLU(2 x + 1)"""
    net = Net()
    y = net.layer("Multiply", 1, [net.parameter(X), net.constant(np.float32([2, 2, 2]))])
    y = net.layer("Add", 1, [*y, net.constant(np.float32(1))])
    net.results(net.layer("ReLU", 1, y))
    return net


AFFINE = [np.maximum(2 * X + 1, 0)]


def info(path, *args):
    return json.loads(tenon("info", path, "--json", *args).stdout)


def check_model(model, folder, *runs, half=False):
    """Save an openvino.Model. Tenon must agree with OpenVINO on the file, for all the feeds."""
    openvino.save_model(model, folder / "model.xml", compress_to_fp16=half)
    compiled = CORE.compile_model(folder / "model.xml", "CPU", EXACT)
    for feeds in runs:
        assert_same(run_file(folder / "model.xml", feeds), compiled(feeds).to_tuple())


@pytest.mark.skipif(not SHARED.is_dir(), reason="TENON_SHARED names no folder")
@pytest.mark.parametrize("isa", ISAS)
def test_real_models_give_their_expected_outputs(isa):
    folders = SHARED / "models/face_ssd_ir", SHARED / "models/landmarks_int8_ir"
    assert conform(*folders, isa=isa) == (2, {})


def test_constants_of_every_type_are_read_at_any_offset(rng):
    net = Net()
    net.weights += bytes(rng.integers(0, 56, 99, np.uint8) | np.uint8([0, 128, 0] * 33))
    kinds = "u1 u2 u3 u4 u6 i4 nf4 f4e2m1 f8e4m3 f8e5m2 u8 i8 u16 i16 f16 bf16 f32 i32 boolean"
    for offset, kind in enumerate(kinds.split()):
        codes = net.layer("Const", 1, [], element_type=kind, shape=[3, 5], offset=offset, size=60)
        net.results(net.layer("Convert", 1, codes, destination_type="f32"))
    *expected, flags = net.run_openvino([])
    assert_same(net.run_tenon([]), [*expected, np.float32(flags != 0)], rtol=1e-6, atol=0)


def test_strings_and_empty_constants_load(tmp_path):
    words, nothing = np.array(["a", "", "ünï"]), np.zeros((0, 2), np.float32)
    openvino.save_model(
        openvino.Model([ops.constant(words), ops.constant(nothing)], []), tmp_path / "m.xml"
    )
    assert_same(run_file(tmp_path / "m.xml", []), [words, nothing])


def test_half_precision_weights_compute_in_float32(tmp_path, rng):
    x = ops.parameter([2, 3], np.float32)
    y = ops.matmul(x, rng.standard_normal((40, 3), np.float32), False, True)
    check_model(openvino.Model([y], [x]), tmp_path, [X * 1.0001], half=True)
    assert 'element_type="f16"' in (tmp_path / "model.xml").read_text()


def test_version_10_has_the_ends_that_openvino_gives_it():
    net, half = Net(), X.astype(np.float16)
    net.root.set("version", "10")
    y = net.layer("Multiply", 1, [net.parameter(half), net.constant(half / 7)])
    again = net.layer("Convert", 1, y, destination_type="f16")
    net.results([*again, *net.layer("ShapeOf", 1, y), *net.layer("Less", 1, [*y, *again])])
    for kind, precision in {"Convert": "FP16", "ShapeOf": "I64", "Less": "BOOL"}.items():
        net.layers.find(f"layer[@type='{kind}']/output/port").set("precision", precision)
    outputs = net.run_tenon([X / 3])
    assert [y.dtype for y in outputs] == [y.dtype for y in net.run_openvino([X / 3])]
    assert_same(outputs, [X / 3 * (half / 7), np.int32([2, 3]), 0 * X], rtol=1e-6)


@pytest.mark.parametrize("version", ["10", "11"])
def test_ends_have_the_names_that_openvino_reports(version, tmp_path):
    net = Net()
    net.root.set("version", version)
    parts = net.layer("Split", 1, [net.parameter(X), net.constant(np.int64(1))], 3, num_splits=3)
    net.results(parts)
    net.layers[0].find("output/port").set("names", r"x,b\,a,y")
    for port, names in zip(net.layers[2].find("output"), ["q,p", "a", "z"], strict=True):
        port.set("names", names)
    if version == "11":
        net.layers[4].set("output_names", "own")
    model, report = CORE.read_model(net.save(tmp_path)), info(tmp_path / "model.xml")
    names = [end["name"] for end in report["inputs"] + report["outputs"]]
    assert names == [end.any_name for end in model.inputs + model.outputs]


@pytest.mark.parametrize("shape", ["?,3", "-1, 3", "1..8,3..3", "[..4,2..]", "..."])
def test_open_dims_and_ranges_take_any_size(shape):
    net = affine()
    net.layers[0].find("data").set("shape", shape)
    assert_same(net.run_tenon([X[:1]]), [AFFINE[0][:1]])


def test_layers_come_in_any_order_and_spelling_with_attributes_to_spare():
    net = affine()
    net.layers[:] = net.layers[::-1]
    for layer in net.layers:
        layer.set("type", layer.get("type").upper())
        layer.find("data").set("originalLayersNames", "a,b")
    assert_same(net.run_tenon([X]), AFFINE)


def branching(condition, x, y, then, otherwise):
    node = ops.if_op(condition.output(0))
    bodies = []
    for function in (then, otherwise):
        inner = [ops.parameter([-1, 3], np.float32) for _ in range(2)]
        bodies.append(openvino.Model([ops.result(z) for z in function(*inner)], inner[::-1]))
    node.set_then_body(bodies[0])
    node.set_else_body(bodies[1])
    for i, outer in enumerate((y, x)):
        node.set_input(outer.output(0), *(body.get_parameters()[i] for body in bodies))
    return [node.set_output(*(body.get_results()[i] for body in bodies)) for i in (1, 0)]


def test_if_binds_its_branches_by_their_port_maps(tmp_path):
    def nested(a, b):
        is_large = ops.greater(ops.reduce_sum(a, [0, 1]), np.float32(0))
        return branching(is_large, a, b, lambda p, q: [p * q, p], lambda p, q: [q, p - q])

    flag, x, y = ops.parameter([], bool), *(ops.parameter([-1, 3], np.float32) for _ in range(2))
    outputs = branching(flag, x, y, nested, lambda a, b: [a + b, ops.constant(X[:1])])
    runs = [[np.array(on), sign * X, X + 1] for on, sign in ((True, 1), (True, -1), (False, 1))]
    check_model(openvino.Model(outputs, [flag, x, y]), tmp_path, *runs)


@pytest.mark.parametrize(
    ("kind", "stride"), [("Loop", 1), ("TensorIterator", 1), ("TensorIterator", -1)]
)
def test_a_loop_slices_carries_and_joins(kind, stride, tmp_path):
    x, first, gain = (ops.parameter(shape, np.float32) for shape in ([2, 3], [2, 1], [1]))
    piece, total, factor = (ops.parameter(shape, np.float32) for shape in ([2, 1], [2, 1], [1]))
    turn = ops.parameter([], np.int64)
    following = total * factor + piece
    if kind == "Loop":
        node = ops.loop(ops.constant(np.int64(3)), ops.constant(True))
        results = [following + ops.convert(turn, "f32"), following, ops.constant(True)]
        node.set_function(openvino.Model(results, [factor, turn, total, piece]))
        node.set_special_body_ports([1, 2])
    else:
        node, results = ops.tensor_iterator(), [ops.negative(following), following]
        node.set_function(openvino.Model(results, [factor, total, piece]))
    start, end = (0, -1)[::stride]
    node.set_sliced_input(piece, x.output(0), start, stride, 1, end, 1)
    node.set_merged_input(total, first.output(0), following.output(0))
    node.set_invariant_input(factor, gain.output(0))
    last = node.get_iter_value(following.output(0), -1)
    joined = node.get_concatenated_slices(results[0].output(0), start, stride, 1, end, 1)
    model = openvino.Model([joined, last], [x, first, gain])
    check_model(model, tmp_path, [X, X[:, :1].copy(), np.float32([0.5])])


def accumulator(start):
    """A variable that adds up its inputs, or for an "empty" start lists them."""
    net = Net()
    x = net.parameter(X)
    first = {
        "zeros": lambda: [],
        "constant": lambda: [net.constant(X * 10)],
        "computed": lambda: net.layer("Abs", 1, [x]),
        "empty": lambda: [net.constant(X[:0])],
    }[start]()
    shape = "?,3" if start == "empty" else "2,3"
    variable = {"variable_id": "sum", "variable_type": "f32", "variable_shape": shape}
    past = net.layer("ReadValue", 6, first, **variable)
    y = net.layer("Concat" if start == "empty" else "Add", 1, [*past, x], axis=0)
    net.layer("Assign", 6, y, variable_id="sum")
    net.results(y)
    return net


@pytest.mark.parametrize("start", ["zeros", "constant", "computed", "empty"])
def test_a_variable_is_state_from_run_to_run(start, tmp_path):
    from package import tenon as package

    path = accumulator(start).save(tmp_path)
    request = CORE.compile_model(path, "CPU", EXACT).create_infer_request()
    session = package.InferenceSession(path)
    streams = [
        each.stream({}) for each in (session, package.InferenceSession(session.serialize_engine()))
    ]
    for step in range(5):
        if step == 3:
            for each in (request, *streams):
                each.reset_state()
        (expected,) = request.infer([X + step]).to_tuple()
        for stream in streams:
            assert_same(stream.run(None, {"n0": X + step})[:1], [expected])
            assert_same([stream.get_state("sum")], [expected])
    streams[0].set_state("sum", X)
    expected = np.concatenate([X, X]) if start == "empty" else 2 * X
    assert_same(streams[0].run(None, {"n0": X})[:1], [expected])


@pytest.mark.parametrize("version", ["extension", "acme_opset", 1])
def test_an_unknown_layer_is_a_users_operator_of_that_name(version):
    net = Net()
    net.results(net.layer("Snake", version, [net.parameter(X)], alpha=0.5))
    with pytest.raises(TenonError, match="no plugin serves openvino::Snake"):
        net.run_tenon([X])
    outputs = net.run_tenon([X], "--plugin", BUILD / "plugins/custom_example.so")
    assert_same(outputs, [X + 2 * np.sin(X / 2) ** 2])


def test_a_layer_of_a_users_own_set_may_be_named_like_one_of_openvinos(tmp_path):
    from package import tenon as package

    net = Net()
    x = net.parameter(X)
    net.results([*net.layer("Abs", "extension", [x], by="1, 2,3"), *net.layer("Abs", 1, [x])])
    own = package.Operator("com.acme::Abs", lambda x, by: x * np.float32(by), attributes="by: ints")
    session = package.InferenceSession(net.save(tmp_path), package.SessionOptions(operators=[own]))
    assert_same(session.run(None, {"n0": X}), [X * np.float32([1, 2, 3]), abs(X)])


def test_an_engine_stands_alone(tmp_path):
    tenon("compile", affine().save(tmp_path), "-o", tmp_path / "e.tenon")
    (tmp_path / "model.bin").unlink()
    assert_same(run_file(tmp_path / "e.tenon", [X]), AFFINE)


def test_python_refits_pickles_and_describes_an_ir(tmp_path):
    from package import tenon as package

    net = affine()
    info = '<rt_info><model_info><labels value="a &amp; b"/></model_info></rt_info></net>'
    net.save(tmp_path).write_text(net.xml().decode().replace("</net>", info))
    session = package.InferenceSession(tmp_path / "model.xml")
    assert session.get_modelmeta().custom_metadata_map == {"model_info/labels": "a & b"}
    pickled = pickle.dumps(session.refit({"n3": np.float32(-1)}))
    (tmp_path / "model.bin").unlink()
    assert_same(pickle.loads(pickled).run(None, {"n0": X}), [np.maximum(2 * X - 1, 0)])
    with pytest.raises(package.Error, match="from memory has no name: load it from a path"):
        package.InferenceSession(net.xml())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_a_file_as_windows_saves_it_gives_the_same(encoding, tmp_path):
    net, path = affine(), tmp_path / "my model é.v2.xml"
    declared = encoding.removesuffix("-sig").replace("latin-1", "ISO-8859-1")
    text = f'<?xml version="1.0" encoding="{declared}"?><!-- é -->{net.xml().decode()}'
    path.write_bytes(text.replace("><", ">\r\n<").encode(encoding))
    path.with_suffix(".bin").write_bytes(net.weights)
    assert_same(run_file(path, [X]), AFFINE)


@pytest.mark.parametrize("n_blanks", [0, 50, 1000, 2500, 5000])
def test_text_that_does_not_decode_is_malformed(n_blanks, tmp_path):
    """libxml2 reports this while it moves its buffer, which ASan would see read."""
    text = f"{' ' * n_blanks}\ud800 {' ' * 2000}{affine().xml().decode()}"
    (tmp_path / "m.xml").write_bytes(text.encode("utf-16", "surrogatepass"))
    with pytest.raises(TenonError, match="the XML is malformed"):
        run_file(tmp_path / "m.xml", [X])


ENTITY = '<!DOCTYPE net [<!ENTITY e SYSTEM "model.bin">]><net'


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        ('version="11"', 'version="7"', "IR version 7, an older format"),
        ('version="11"', 'version="12"', "IR version 12, and Tenon reads 10 and 11"),
        ("<edges>.*", "<edges>", "truncated model.*line 1: the XML is cut short"),
        ("</layers>", "</layer>", "malformed model.*line 1: the XML is malformed: .*mismatch"),
        ("<net", ENTITY, "declares the entity 'e'"),
        ('name="n0"', 'name="&e;"', "Entity 'e' not defined"),
        ("(?s).*", "<svg/>", "no model in a known format"),
        ("<layers>.*</layers>", "", "<net> has no <layers>"),
        ('layer id="1"', 'layer id="0"', "an earlier layer has the id 0"),
        ('layer id="1"', 'layer id="one"', "the id of <layer> is 'one'"),
        ('from-layer="1"', 'from-layer="77"', "an edge comes from layer 77, but no layer"),
        ('to-port="1"', 'to-port="9"', "leads to input port 9 of layer 2, but 'n2' has no such"),
        ('to-port="1"', 'to-port="0"', "a second edge leads to input 0 of 'n2'"),
        ('<edge from-layer="1".*?>', "", r"layer 'n2' \(Multiply\): no edge leads to input 1"),
        ('from-layer="0" from-port="0"', 'from-layer="4" from-port="2"', "cycle"),
        ('offset="12"', 'offset="13"', "end at byte 17 of model.bin, which has only 16"),
        ('offset="12"', 'offset="-1"', "4 bytes at offset -1"),
        ('size="12"', 'size="11"', r"11 bytes at offset 0 cannot hold f32 of shape \[3\]"),
        ('shape="3"', f'shape="{2**62},4"', "cannot hold f32"),
        ('shape="3"', 'shape="?"', "a constant cannot have the open shape"),
        ('shape="2,3"', 'shape="2,x"', "'x' is no dim"),
        ('shape="2,3"', f'shape="{"1," * 16}1"', "more than 16 axes"),
        ('"f32"', '"f33"', "no element type 'f33'"),
        ('"Add" version="opset1"><data', '"Add"><data auto_broadcast="x"', "'n4'.*must be numpy"),
        ('"ReLU"', '"Assign"', "no ReadValue has the variable ''"),
        ('"ReLU"', '"If"', "it has no <then_body>"),
    ],
)
def test_a_damaged_file_gets_a_message_that_names_the_cause(
    pattern, replacement, message, tmp_path
):
    path = affine().save(tmp_path)
    path.write_text(re.sub(pattern, replacement, path.read_text(), count=1))
    with pytest.raises(TenonError, match=message) as caught:
        run_file(path, [X])
    assert str(caught.value).strip().count("\n") == 0


def test_missing_weights_are_named(tmp_path):
    path = affine().save(tmp_path)
    (tmp_path / "model.bin").unlink()
    with pytest.raises(TenonError, match=r"model\.bin: No such file"):
        run_file(path, [X])
