"""Joining models on the command line and in C, and running parts of a graph as stages."""

import re
import subprocess

import numpy as np
import onnx
import pytest
from harness import BUILD, EMULATOR, ROOT, assert_same, run_onnxruntime, tenon, text_model
from nnpackage import ends, refusal, run, run_stages, write_package

X = np.float32([1, -2, 3, -4])
DOUBLE = text_model("(float[4] x) => (float[4] y) { y = Add(x, x) }")
SQUARE = text_model("(float[n] x) => (float[n] y) { y = Mul(x, x) }")
BRANCHES = text_model(
    """(float[4] x, bool c) => (float[4] y, float[4] early) {
        k = Constant<value = float {2}>()  kk = Mul(k, k)
        a1 = Mul(x, kk)  early = Sin(a1)  a2 = Neg(x)
        b1 = If(c) <then_branch = t () => (float[4] p) { p = Add(a2, kk) },
                    else_branch = e () => (float[4] q) { q = Identity(x) }>
        b2 = Add(b1, early)
        y = Sub(b2, a1)  unused = Cos(b2) }"""
)


@pytest.fixture
def branches(tmp_path):
    onnx.save(BRANCHES, tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


def test_the_program_joins_models_and_compiles_them_into_an_engine(tmp_path):
    write_package(tmp_path, {"a.onnx": DOUBLE, "b.onnx": SQUARE})
    options = ["--import", f"b={tmp_path}/b.onnx", "--transform", "join from=y to=b/x"]
    tenon("compile", tmp_path / "a.onnx", *options, "-o", tmp_path / "whole.tenon")
    shared = [*options[:-1], "join from=x to=b/x"]
    assert [y.tolist() for y in run(tmp_path / "a.onnx", [X], *shared).values()] == [
        [2, -4, 6, -8],
        [1, 4, 9, 16],
    ]
    (tmp_path / "b.onnx").unlink()
    assert run(tmp_path / "whole.tenon", [X])["b/y"].tolist() == [4, 16, 36, 64]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("from=z to=b/x", "no output 'z'"),
        ("from=y to=b/z", "no input 'b/z'"),
        ("to=b/x", "has no `from`"),
        ("from=y", "leads to nothing"),
        ("from=x to=x", "cycle: 'x' -> 'x'"),
        ("from=y to=b/x output=z", "no output 'z'"),
    ],
)
def test_a_faulty_join_is_refused_by_name(tmp_path, options, words):
    onnx.save(DOUBLE, path := tmp_path / "a.onnx")
    assert words in refusal(path, "--import", f"b={path}", "--transform", f"join {options}")


def test_the_models_of_a_package_run_in_turn_as_stages(tmp_path):
    passing = text_model("(float[4] x) => (float[4] x) {}")
    package = write_package(tmp_path, {"a.onnx": DOUBLE, "ab.onnx": passing, "c.onnx": SQUARE})
    assert ends(package, "--transform", "stage model=a") == (["a/x"], ["a/y"])
    assert ends(package, "--transform", "stage model=ab model=c") == (["a/y"], ["c/y"])
    values = run_stages(package, {"a/x": X}, ["model=a", "model=ab", "model=c"])
    assert values["c/y"].tolist() == [4, 16, 36, 64]
    assert "they need: a, ab, c" in refusal(package, "--transform", "stage model=b")


def test_a_groups_ends_are_what_crosses_its_border_but_for_constants(branches):
    def ends_of(options):
        return tuple(map(sorted, ends(branches, "--transform", f"stage {options}")))

    assert ends_of("nodes=^[ak] nodes=op:Sin") == (["x"], ["a1", "a2", "early"])
    assert ends_of("nodes=^b") == (["a2", "c", "early", "x"], ["b2"])
    assert ends_of("except=^[abe]") == (["a1", "b2"], ["y"])


@pytest.mark.parametrize("condition", [True, False])
@pytest.mark.parametrize(
    "stages",
    [
        ["nodes=^[ak] nodes=early", "nodes=^b", "nodes=y"],
        ["nodes=a2 nodes=b1", "except=a2 except=b1"],
        [f"nodes={name}" for name in ("a1", "a2", "b1", "early", "b2", "y")],
    ],
)
def test_groups_run_in_turn_equal_the_whole(branches, stages, condition):
    feeds = {"x": X, "c": np.array(condition)}
    values = run_stages(branches, feeds, stages)
    assert_same([values["y"], values["early"]], run_onnxruntime(BRANCHES, feeds.values()))


def test_a_random_node_runs_in_one_stage_alone(tmp_path):
    text = "(float[4] x) => (float[4] y) { r = RandomNormal<shape = [4]>()  y = Add(x, r) }"
    onnx.save(text_model(text), tmp_path / "m.onnx")
    assert ends(tmp_path / "m.onnx", "--transform", "stage nodes=y") == (["x", "r"], ["y"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("nodes=a1 nodes=b2", "node 'b2' is in the stage and needs node 'early', which is not"),
        ("nodes=unused", "'nodes=unused' matches no node"),
        ("nodes=(", "nor a regular expression"),
        ("nodes=kk", "computes only constants"),
        ("", "give a model, or nodes"),
    ],
)
def test_a_group_that_cannot_be_a_stage_is_refused(branches, options, words):
    assert words in refusal(branches, "--transform", f"stage {options}")


def test_the_example_prints_the_same_for_the_whole_and_for_its_stages(tmp_path):
    write_package(tmp_path, {"a.onnx": DOUBLE, "b.onnx": SQUARE})
    command = [*EMULATOR, BUILD / "tests/join_and_stage", "a.onnx", "b.onnx"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "0 4 16 36 \n" * 2


def test_the_guides_code_is_the_examples():
    example = "".join((ROOT / "docs/examples/join_and_stage.c").read_text().split())
    blocks = re.findall(r"```c\n(.*?)```", (ROOT / "docs/packages.md").read_text(), re.DOTALL)
    assert blocks
    for line in "".join(blocks).splitlines():
        assert "".join(line.split()) in example
