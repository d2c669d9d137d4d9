"""What tenon_graph_save() writes is the same model to ONNX's checker, ONNX Runtime and Tenon."""

import resource
import shutil
import signal
import subprocess

import numpy as np
import onnx
from cases import PINNED, conform
from harness import BUILD, EMULATOR, assert_same, run_onnxruntime, run_tenon, text_model
from mutants import Case
from onnx import helper, numpy_helper

CONTROL = "if loop scan sequence optional identity strnorm string tfidf constant ai_onnx_ml"


def resave(source, copy, *options, status=0, **how):
    command = [*EMULATOR, BUILD / "tests/resave", source, copy, *options]
    done = subprocess.run(command, capture_output=True, text=True, **how)
    assert done.returncode == status, done.stderr
    return done.stderr


def round_trip(model, folder, *options):
    onnx.save(model, folder / "in.onnx")
    resave(folder / "in.onnx", folder / "out.onnx", *options)
    onnx.checker.check_model(folder / "out.onnx")
    return onnx.load(folder / "out.onnx")


def test_official_cases_keep_their_meaning(tmp_path):
    cases = sorted((PINNED / "node").iterdir())
    stems = tuple(f"test_{stem}" for stem in CONTROL.split())
    n_compared = 0
    for case in {*cases[::12], *(case for case in cases if case.name.startswith(stems))}:
        if conform(case)[1]:
            continue
        copy = shutil.copytree(case, tmp_path / case.name) / "model.onnx"
        resave(copy, copy)
        onnx.checker.check_model(copy)
        assert onnx.load(copy).ir_version <= max(4, onnx.IR_VERSION)
        try:
            model, feeds = Case.read(case).declared()
            expected = run_onnxruntime(model, feeds)
        except Exception:  # ONNX Runtime lacks the operator, or the values are not tensors.
            continue
        if all(isinstance(y, np.ndarray) for y in expected) and "bernoulli" not in case.name:
            assert_same(run_onnxruntime(onnx.load(copy), feeds), expected, rtol=0, atol=0)
            n_compared += 1
    n_cases, failures = conform(tmp_path)
    assert failures == {}
    assert n_cases > 180
    assert n_compared > 100


def test_functions_subgraphs_and_named_dims_survive(tmp_path):
    text = """(float[N] x, bool c) => (float[N] y, float[N] z) {
        a = acme.Leaky<slope = 0.5>(x)
        y, z = If(c) <
            then_branch = t () => (float[N] r, float[N] s) { r = acme.Leaky(a) s = Neg(a) },
            else_branch = e () => (float[N] r, float[N] s) <float k = {2}> {
                r = Mul(a, k)
                s = Abs(x)
            }>
    }
    <domain: "acme", opset_import: ["": 21]>
    Leaky <slope: float = 0.25> (p) => (q) { q = LeakyRelu<alpha: float = @slope>(p) }"""
    saved = round_trip(text_model(text, domains={"acme": 1}), tmp_path)
    assert saved.graph.input[0].type.tensor_type.shape.dim[0].dim_param == "N"
    x = np.float32([-8, 3])
    for run in run_onnxruntime, run_tenon:
        assert_same(run(saved, [x, np.array(True)]), np.float32([[-1, 3], [4, -3]]))
        assert_same(run(saved, [x, np.array(False)]), np.float32([[-8, 6], [8, 3]]))


def test_a_branch_that_yields_an_outer_value_or_a_constant_gets_a_node_for_it(tmp_path):
    text = """(float[1] x, bool c) => (float[1] y) {
        y = If(c) <then_branch = t () => (float[1] x) {},
                   else_branch = e () => (float[1] k) <float[1] k = {2}> {}>
    }"""
    saved = round_trip(text_model(text), tmp_path)
    for c, y in (True, 7), (False, 2):
        assert run_onnxruntime(saved, [np.float32([7]), np.array(c)]) == [y]


def test_every_kind_of_attribute_and_every_element_type_survives(tmp_path):
    tensors = {
        f"t{dtype}": numpy_helper.from_array(
            np.array([1, 0, 1]).astype(helper.tensor_dtype_to_np_dtype(dtype)), f"t{dtype}"
        )
        for dtype in range(1, 27)
        if dtype != onnx.TensorProto.STRING
    }
    tensors["t8"] = helper.make_tensor("t8", onnx.TensorProto.STRING, [2], [b"", b"text"])
    item = helper.make_map_type_proto(7, helper.make_tensor_type_proto(1, None))
    kind = helper.make_optional_type_proto(helper.make_sequence_type_proto(item))
    attrs = {"i": -1, "f": 0.0, "s": b"a\0b", "ns": [1, -2], "fs": [0.5], "ss": [b"", b"z"]}
    model = text_model("(float[1] x) => (float[1] y) { y = acme.Foo(x) }", domains={"acme": 3})
    model.graph.node[0].CopyFrom(
        helper.make_node("Foo", ["x"], ["y"], "n", domain="acme", tp=kind, **attrs, **tensors)
    )
    saved = round_trip(model, tmp_path)
    assert saved.graph.node[0] == model.graph.node[0]
    assert saved.ir_version == 13
    assert helper.make_opsetid("acme", 3) in saved.opset_import


def test_external_data_is_read_by_onnx_and_may_replace_the_file_that_it_came_from(tmp_path, rng):
    a, b = rng.normal(size=(2, 300)).astype(np.float32)
    model = text_model("(float[300] x) => (float[300] y) { t = Mul(x, a) y = Add(t, b) }", a=a, b=b)
    round_trip(model, tmp_path, "external_data=on")
    resave(tmp_path / "out.onnx", tmp_path / "out.onnx", "external_data=on")
    assert (tmp_path / "out.onnx").stat().st_size < 1000
    assert_same(run_onnxruntime(onnx.load(tmp_path / "out.onnx"), [a]), [a * a + b])


def test_a_failure_names_its_cause_and_leaves_the_old_file(tmp_path):
    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    source, old = tmp_path / "in.onnx", tmp_path / "old.onnx"
    text = "(float[999] x) => (float[999] y) { y = Add(x, w) }"
    onnx.save(text_model(text, w=np.ones(999, np.float32)), source)
    old.write_text("mine")
    assert "File too large" in resave(source, old, status=1, preexec_fn=fill_the_disk)
    assert "external_data|opset" in resave(source, old, "level=9", status=1)
    assert "must be like 21" in resave(source, old, "opset=new", status=1)
    assert "they write: .onnx" in resave(source, tmp_path / "out.txt", status=1)
    assert "No such file" in resave(source, tmp_path / "no/out.onnx", status=1)
    assert old.read_text() == "mine"
    assert sorted(tmp_path.iterdir()) == [source, old]
