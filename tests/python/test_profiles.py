"""Cutting a graph, and what is known of it before a run."""

import json
import subprocess

import numpy as np
import onnx
import pytest
from harness import (
    BUILD,
    ROOT,
    TenonError,
    assert_same,
    run_onnxruntime,
    run_tenon,
    tenon,
    text_model,
)


def info(model, folder, *options):
    onnx.save(model, folder / "model.onnx")
    return json.loads(tenon("info", folder / "model.onnx", "--json", *options).stdout)


def types(ends):
    return {end["name"]: end["type"] for end in ends}


def test_a_cut_takes_the_inferred_type_and_drops_the_inputs_before_it(tmp_path):
    model = text_model("""(float[N,4] x, int64[1] k) => (int64[N,2] y) {
        c = Cast<to = 7>(x) a, b = Split<axis = 1, num_outputs = 2>(c) y = Mul(b, k) }""")
    report = info(model, tmp_path, "--cut", "b", "--shape", "x=3x4")
    assert types(report["inputs"]) == {"k": "int64[1]", "b": "int64[3,2]"}
    assert [node["opcode"] for node in report["nodes"]] == ["Mul"]
    k, b = np.int64([3]), np.int64([[1, 2, 3]])
    assert_same(run_tenon(model, [k, b], "--cut", "b", "--shape", "b=1x3"), [3 * b])


def test_a_node_that_is_cut_at_one_output_still_makes_the_other():
    model = text_model("""(float[4] x) => (float[2] y) {
        a, b = Split<num_outputs = 2>(x) y = Sub(a, b) }""")
    feeds = [np.float32([1, 2, 3, 4]), np.float32([10, 20])]
    assert_same(run_tenon(model, feeds, "--cut", "b"), [np.float32([-9, -18])])


def test_what_is_cut_off_needs_no_plugin_but_a_type():
    text = "(float[2] x) => (float[2] y) { a = acme.Before(x) b = Neg(a) y = acme.After(b) }"
    model, a = text_model(text, domains={"acme": 1}), np.float64([1, 2, 3])
    cut = ("--cut", "a", "--output", "b")
    assert_same(run_tenon(model, [a], *cut, "--type", "a=float64"), [-a])
    for options, message in [
        (cut, "type=a=float32"),
        ((*cut, "--type", "a=real"), "'real' is no element type"),
        ((*cut, "--set", "type=a"), "not like NAME=float32"),
        (("--cut", "z"), "no operand 'z'"),
    ]:
        with pytest.raises(TenonError, match=message):
            run_tenon(model, [a], *options)


@pytest.mark.parametrize("shapes", [(), ("--shape", "x=5x6")])
def test_shapes_that_depend_on_data_are_told_from_those_that_follow_the_inputs(tmp_path, shapes):
    text = """(float[N,M] x, int64[2] wish) => (float y) {
        flat = Reshape(x, minus_one)
        shape = Shape(x)
        halves = Div(shape, two)
        zeros = ConstantOfShape(halves)
        places = NonZero(flat)
        twos = Add(zeros, zeros)
        after = Cast<to = 1>(places)
        count = Shape(after)
        like = ConstantOfShape(count)
        wished = Reshape(x, wish)
        a = ReduceSum<keepdims = 0>(like)
        b = ReduceSum<keepdims = 0>(wished)
        c = Size(twos)
        d = Cast<to = 1>(c)
        y = Sum(a, b, d) }"""
    report = info(text_model(text, minus_one=[-1], two=[2]), tmp_path, *shapes)
    marked = {operand["name"] for operand in report["operands"] if operand["depends_on_data"]}
    assert marked == {"places", "after", "like", "wished"}
    lines = tenon("info", tmp_path / "model.onnx", *shapes).stdout.splitlines()
    assert "  places: int64[1,?], depends on data" in lines


def test_metadata_is_shown_and_survives_saving(tmp_path):
    model = text_model("(float[1] x) => (float[1] y) { y = Neg(x) }")
    model.producer_name, model.producer_version, model.domain = "lathe", "2.1", "org.example"
    model.model_version, model.doc_string, model.graph.doc_string = 7, "Negates.", "One node."
    onnx.helper.set_model_props(model, {"producer": "größe", "empty": ""})
    report = info(model, tmp_path)
    assert report["properties"] == {"producer": "größe", "empty": ""}
    assert report["metadata"] == {
        "name": "main",
        "description": "Negates.",
        "graph_description": "One node.",
        "version": "7",
        "domain": "org.example",
        "producer": "lathe",
        "producer_version": "2.1",
    }
    assert "  producer: lathe" in tenon("info", tmp_path / "model.onnx").stdout
    tenon("save", tmp_path / "model.onnx", "-o", tmp_path / "saved.onnx")
    saved = onnx.load(tmp_path / "saved.onnx")
    fields = ["producer_name", "producer_version", "domain", "model_version", "doc_string"]
    for field in [*fields, "metadata_props"]:
        assert getattr(saved, field) == getattr(model, field)
    assert (saved.graph.name, saved.graph.doc_string) == ("main", "One node.")


def test_the_guides_graph_prints_as_the_guide_shows_and_runs_elsewhere(tmp_path):
    text = subprocess.check_output([BUILD / "tests/build_graph", tmp_path / "a.onnx"], text=True)
    assert f"```\n{text}```" in (ROOT / "docs/graphs.md").read_text()
    outputs = run_onnxruntime(onnx.load(tmp_path / "a.onnx"), [np.float32([[1, 1]])])
    assert_same(outputs, [np.float32([[5, -3.5, 9]])])
