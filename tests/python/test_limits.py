"""The limits of docs/limits.md: just under each a model works, and beyond it is refused by name.

Those that take a second to reach are in slow/test_allowances.py.
"""

import zipfile
from xml.etree.ElementTree import SubElement

import numpy as np
import onnx
import pytest
from capped import (
    X,
    capped,
    field,
    function_tower,
    model_around,
    refusal,
    result,
    saved,
    subgraph_tower,
)
from harness import text_model
from nnpackage import write_package, zip_package
from onnx import TensorProto, helper, numpy_helper
from openvino_layers import Net
from tflite_models import Model, Subgraph

NEGATED = [-1, -2]
ALLOWANCE = "more than the limit of 512 MiB plus 500 times"


def negation(form, x):
    if form == "ONNX":
        dims = ",".join(map(str, x.shape))
        return text_model(f"(float[{dims}] x) => (float[] y) {{ y = Neg(x) }}")
    if form == "TFLite":
        model = Model()
        return model.returns(model.op("NEG", [model.input(x)]))
    net = Net()
    net.results(net.layer("Negative", 1, [net.parameter(x)]))
    return net


@pytest.mark.parametrize("form", ["ONNX", "TFLite", "IR"])
def test_a_tensor_has_up_to_16_axes(tmp_path, form):
    x = X.reshape([1] * 15 + [2])
    assert result(tmp_path, negation(form, x), x) == (-x).tolist()
    message = refusal(tmp_path, negation(form, x[None]))
    assert "limit exceeded" in message
    assert "16" in message


def without(message, *fields):
    copy = type(message)()
    copy.CopyFrom(message)
    for name in fields:
        copy.ClearField(name)
    return copy.SerializeToString()


def onnx_nest(depth, text):
    """Nests the graph `text` in the last attribute of its own last node. Protobuf would not."""
    graph = onnx.parser.parse_graph(text)
    node, attribute = graph.node[-1], graph.node[-1].attribute[-1]
    inner = attribute.g.SerializeToString()
    rest = b"".join(field(5, other.SerializeToString()) for other in node.attribute[:-1])
    top = "main (bool c, float[2] x) => (float[2] y) { one = Constant<value_int = 1>() }"
    for level in range(depth):
        holder = without(attribute, "g") + field(6, inner)
        around = graph if level < depth - 1 else onnx.parser.parse_graph(top)
        inner = without(graph, "node") if around is graph else around.SerializeToString()
        inner += field(1, without(node, "attribute") + rest + field(5, holder))
    return model_around(inner)


def onnx_ifs(depth):
    branches = "else_branch = no () => (float[2] y) { y = Abs(x) }, "
    branches += "then_branch = yes () => (float[2] y) { y = Neg(x) }"
    return onnx_nest(depth, f"level () => (float[2] y) {{ y = If(c) <{branches}> }}")


def onnx_loops(depth):
    ends = "(int64 i, bool c, float[N] x) => (bool c, float[] y)"
    body = f"body = last {ends} {{ y = Neg(x) }}"
    return onnx_nest(depth, f"level {ends} {{ y = Loop(one, c, x) <{body}> }}")


def tflite_ifs(depth):
    model = Model()
    levels = [model, *(Subgraph(model) for _ in range(depth + 1))]
    for level in levels:
        c, x = level.input(np.array(True)), level.input(X)
        if level.index < depth:
            branches = {"then_subgraph_index": level.index + 1, "else_subgraph_index": depth + 1}
            level.returns(level.op("IF", [c, c, x], level.tensor(X.dtype, [2]), **branches))
        else:
            level.returns(level.op("NEG" if level.index == depth else "ABS", [x]))
    return model


def ir_ifs(depth):
    def net_of(operator):
        net = Net()
        c, x = net.parameter(np.array(True)), net.parameter(X)
        net.results(net.layer(operator, 8, [c, x] if operator == "If" else [x]))
        return net

    inner = net_of("Negative")
    for _ in range(depth):
        outer = net_of("If")
        for side, body in ("then", inner), ("else", net_of("Abs")):
            ports = SubElement(outer.layers[2], f"{side}_port_map")
            for kind, external, internal in ("input", 0, 0), ("input", 1, 1), ("output", 0, 3):
                SubElement(
                    ports, kind, external_port_id=str(external), internal_layer_id=str(internal)
                )
            SubElement(outer.layers[2], f"{side}_body").extend(body.root)
        inner = outer
    return inner


@pytest.mark.parametrize(
    ("nest", "limit", "far"),
    [(onnx_ifs, 64, 3000), (onnx_loops, 64, 200), (tflite_ifs, 60, 500), (ir_ifs, 64, 200)],
)
def test_subgraphs_nest_up_to_the_limit_on_a_small_stack(tmp_path, nest, limit, far):
    path = saved(tmp_path, nest(limit))
    assert result(tmp_path, path, True, X) == NEGATED
    capped("compile", path, "-o", tmp_path / "model.tenon")
    assert result(tmp_path, tmp_path / "model.tenon", True, X) == NEGATED
    assert capped("info", path).count("Neg") == 1
    assert f"nest deeper than {limit}" in refusal(tmp_path, nest(limit + 1))
    assert "limit exceeded" in refusal(tmp_path, nest(far))


def test_functions_nest_up_to_128_deep(tmp_path):
    assert result(tmp_path, function_tower(127, 1), X) == NEGATED
    for height in 128, 2000:
        assert "nest deeper than 128" in refusal(tmp_path, function_tower(height, 1))


def test_recursion_is_refused(tmp_path):
    twice = "v = t.F1(x) y = t.F1(v)"
    assert "is one recursive?" in refusal(tmp_path, function_tower(1, 2, twice))
    model = Model()
    model.returns(model.op("CALL", [model.input(X)], subgraph=0))
    assert "call itself?" in refusal(tmp_path, model)


def test_functions_that_double_are_counted_before_they_are_expanded(tmp_path):
    assert result(
        tmp_path, function_tower(10, 2, "one = Constant<value_float = 1.0>() y = Add(x, one)"), X
    ) == [1025, 1026]
    assert "expands to more than 4000000 nodes" in refusal(tmp_path, function_tower(100, 2))


def test_types_nest_up_to_16_deep(tmp_path):
    def passing(depth):
        kind = helper.make_tensor_type_proto(TensorProto.FLOAT, [2]).SerializeToString()
        for _ in range(depth - 1):
            kind = field(4, field(1, kind))
        end = field(1, b"x") + field(2, kind)
        return model_around(field(11, end) + field(12, end))

    assert "float32" in capped("info", saved(tmp_path, passing(16)))
    for depth in 17, 5000:
        assert "deeper than 16" in refusal(tmp_path, passing(depth))


def test_a_node_has_up_to_1024_attributes(tmp_path):
    def with_attributes(n):
        model = function_tower(0, 1)
        model.graph.node[0].attribute.extend(helper.make_attribute(f"a{i}", i) for i in range(n))
        return model

    assert result(tmp_path, with_attributes(1024), X) == NEGATED
    assert "more than 1024 attributes" in refusal(tmp_path, with_attributes(1025))


def test_a_custom_operator_has_up_to_1024_options_8_deep(tmp_path):
    def custom(n_options, depth):
        options = {f"a{i}": i for i in range(n_options)}
        for _ in range(depth - 1):
            options = {"inner": options}
        model = Model()
        return model.returns(model.op("Mine", [model.input(X)], **options))

    for model in custom(1024, 1), custom(1, 8):
        assert "no plugin serves tflite::Mine" in capped("info", saved(tmp_path, model))
    assert "1024" in refusal(tmp_path, custom(1025, 1))
    assert "8 deep" in refusal(tmp_path, custom(1, 100))


def test_a_graph_has_up_to_16384_states(tmp_path):
    model = Model()
    model.returns(model.op("ADD_N", [model.variable(X.dtype, [2]) for _ in range(16385)]))
    assert "more than 16384 states" in refusal(tmp_path, model)


def test_called_subgraphs_may_double(tmp_path):
    assert result(tmp_path, subgraph_tower(10, 2), X) == X.tolist()


def test_a_sparse_constant_must_fit_the_allowance(tmp_path):
    def first_two_of(n_elements):
        model = text_model("() => (float[] y) { y = Gather(w, at) }", at=[0, 1])
        parts = numpy_helper.from_array(X, "w"), numpy_helper.from_array(np.int64([0, 1]))
        model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [n_elements]))
        return model

    assert result(tmp_path, first_two_of(1 << 20)) == X.tolist()
    assert ALLOWANCE in refusal(tmp_path, first_two_of(1 << 30))


def test_entities_in_an_ir_are_refused(tmp_path):
    laughs = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(20))
    text = f'<!DOCTYPE net [<!ENTITY e0 "ha">{laughs}]><net name="&e20;" version="11"/>'
    (tmp_path / "model.xml").write_text(text)
    assert "declares the entity 'e0'" in refusal(tmp_path, tmp_path / "model.xml")


def test_packages_nest_16_deep_on_a_small_stack(tmp_path):
    content = onnx_ifs(64)
    for depth in range(17):
        folder = write_package(tmp_path / f"p{depth}", {"inner": content})
        content = zip_package(folder, compression=zipfile.ZIP_STORED).read_bytes()
    assert result(tmp_path, tmp_path / "p15.zip", True, X) == NEGATED
    assert "nest deeper than 16" in refusal(tmp_path, tmp_path / "p16.zip")


def test_a_manifest_has_up_to_4_mib(tmp_path):
    manifest = write_package(tmp_path, {"m.onnx": negation("ONNX", X)}) / "metadata/MANIFEST"
    manifest.write_text(manifest.read_text().ljust(4 << 20))
    assert result(tmp_path, tmp_path, X) == NEGATED
    manifest.write_text(manifest.read_text() + " ")
    assert "the limit is 4 MiB" in refusal(tmp_path, tmp_path)


ONES = "ConstantOfShape<value = float[1] {1}>"
SLOW_CONSTANTS = {
    "Loop": """n = Constant<value_int = 1152921504606846976>()
        y = Loop(n, "", one) <body = turn (int64 i, bool c, float a) => (bool c, float b)
            { b = Cos(a) }>""",
    "Conv": f"""a = {ONES}(image) y = Conv<pads = [255, 255, 255, 255]>(a, a)""",
    "MaxPool": f"""a = {ONES}(image)
        y = MaxPool<kernel_shape = [512, 512], pads = [255, 255, 255, 255]>(a)""",
    "LRN": f"a = {ONES}(channels) y = LRN<size = 262143>(a)",
    "MaxRoiPool": f"""a = {ONES}(image) rois = Expand(whole, many)
        y = MaxRoiPool<pooled_shape = [1, 1]>(a, rois)""",
    "MatMul": f"a = {ONES}(vast) y = MatMul(a, a)",
    "Einsum": f"""a = {ONES}(square) y = Einsum<equation = "ab,cd,ac,bd->">(a, a, a, a)""",
}


@pytest.mark.parametrize("opcode", SLOW_CONSTANTS)
def test_a_constant_that_takes_long_is_left_to_the_run(tmp_path, opcode):
    shapes = {"image": [1, 1, 512, 512], "square": [512, 512], "vast": [1 << 15, 1 << 15]}
    shapes |= {"channels": [1, 1 << 18, 1, 1], "many": [50_000, 5]}
    shapes["whole"] = np.float32([0, 0, 0, 511, 511])
    text = f"() => (float[] y) {{ {SLOW_CONSTANTS[opcode]} }}"
    path = saved(tmp_path, text_model(text, one=np.float32(1), **shapes))
    assert opcode.replace("Einsum", "MatMul") in capped("info", path, "--compiled")


def test_the_host_may_set_the_allowance(tmp_path):
    model = text_model("() => (float[] y) { y = Neg(w) }")
    parts = onnx.numpy_helper.from_array(X, "w"), onnx.numpy_helper.from_array(np.int64([0, 1]))
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(*parts, [1 << 20]))
    path = saved(tmp_path, model)
    assert "the limit of 2 MiB" in capped("info", path, "--set", "allowance=2M", status=1)
    assert "y = Neg(w)" in capped("info", path, "--set", "allowance=8M")
    assert "y = Neg(w)" in capped("info", path, "--set", f"allowance={1 << 26}G")
