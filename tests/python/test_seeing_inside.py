"""Dumps, traces and `tenon compare`."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import ROOT, tenon, text_model
from onnx import numpy_helper

DIGITS = ROOT / "docs/examples/digits.onnx"
X = np.float32([-2, 1, 4])
CHAIN = """(float[3] x) => (float[3] y) {{
    a = Neg(x) k = Abs(w) b = {}(a, k) c = Relu(b) y = Sqrt(c) }}"""


@pytest.fixture(autouse=True)
def in_a_folder_with_an_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)


def save(text, path="model.onnx", **options):
    onnx.save(text_model(text, **options), path)
    return path


def chain(opcode):
    return save(CHAIN.format(opcode), f"{opcode}.onnx", w=np.float32([-5]))


def read_index(folder="dump"):
    return json.loads(Path(folder, "index.json").read_text())


def dumped(folder="dump"):
    return {name: np.load(f"{folder}/{file}").tolist() for name, file in read_index(folder).items()}


def compare(*arguments, status):
    return json.loads(tenon("compare", *arguments, "--json", status=status).stdout)


def test_a_dump_has_what_would_be_folded_fused_or_merged():
    text = """(float[3] x) => (float[3] y) {
        k = Abs(w) a = Mul(x, k) twin = Mul(x, k) same = Identity(twin) s = Shape(a)
        r = Reshape(a, s) y = Add(r, same) }"""
    done = tenon("run", save(text, w=np.float32([-2])), "-i", "x.npy", "--dump", "dump")
    twice = (2 * X).tolist()
    assert dumped() == {"x": X.tolist(), "k": [2], "s": [3], "y": (4 * X).tolist()} | dict.fromkeys(
        ["a", "twin", "same", "r"], twice
    )
    assert done.stdout == tenon("run", "model.onnx", "-i", "x.npy").stdout


def test_any_name_gets_a_file_of_its_own_inside_the_folder():
    names = ["../up", "___up", "A/b", "a:B", "index", "n" * 300, "n" * 301, "größe"]
    model = text_model("(float[3] x) => (float[3] y) { y = Neg(x) }", one=np.float32(1))
    del model.graph.node[:]
    for source, name in zip(["x", *names], [*names, "y"], strict=True):
        model.graph.node.append(onnx.helper.make_node("Add", [source, "one"], [name]))
    onnx.save(model, "model.onnx")
    tenon("run", "model.onnx", "-i", "x.npy", "--dump", "dump")
    assert [dumped()[name][0] for name in names] == list(range(-1, len(names) - 1))
    files = {file.lower() for file in read_index().values()}
    assert len(files) == len(names) + 2 == len(list(Path("dump").glob("*.npy")))


def test_a_failed_run_leaves_what_came_before_and_numpy_lacks_go_as_pb():
    text = """(float[3] x) => (float[3] y) {
        half = Cast<to = 16>(x) i = Cast<to = 7>(half) y = Gather(x, i) }"""
    assert "Gather" in tenon("run", save(text), "-i", "x.npy", "--dump", "dump", status=1).stderr
    assert read_index() == {"x": "x.npy", "half": "half.pb", "i": "i.npy"}
    assert numpy_helper.to_array(onnx.load_tensor("dump/half.pb")).tolist() == X.tolist()


LOOP = """(float[3] x) => (float[3] y) {{
    step = Abs(x)
    y = Loop(n, , x) <body = body (int64 i, bool go, float[3] v) => (bool on, float[3] w) {{
        on = Identity(go) inner = {}(v, step) w = Sign(inner) }}> }}"""


def test_a_dump_has_a_loops_last_values():
    model = save(LOOP.format("Add"), n=np.int64(2))
    tenon("run", model, "-i", "x.npy", "--dump", "dump")
    assert dumped()["inner"] == [2, 2, 5]


@pytest.mark.parametrize("command", [("run",), ("bench", "--seconds", 0)])
def test_a_trace_nests_a_loops_nodes_inside_it(command):
    tenon(*command, save(LOOP.format("Add"), n=np.int64(3)), "-i", "x.npy", "--trace", "t.json")
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    (loop,) = (event for event in events if event["name"] == "Loop")
    adds = [event for event in events if event["name"] == "Add"]
    assert (loop["ph"], loop["args"]["output"], len(adds)) == ("X", "float32[3]", 3)
    for add in adds:
        assert 0 <= loop["ts"] <= add["ts"] <= add["ts"] + add["dur"] <= loop["ts"] + loop["dur"]


def test_a_model_agrees_with_onnxruntimes_dumps_until_one_is_changed(rng):
    np.save("image.npy", 255 * rng.random((1, 1, 32, 32), np.float32))
    script = ROOT / "docs/examples/dump_onnxruntime.py"
    subprocess.run([sys.executable, script, DIGITS, "dump", "image=image.npy"], check=True)
    rows = compare(DIGITS, "--against", "dump", status=0)["operands"]
    assert {row["name"] for row in rows} == read_index().keys() - {"image"}
    assert rows[-1]["fused"]

    name = [row["name"] for row in rows if row["opcode"] == "Conv"][1]
    path = Path("dump", read_index()[name])
    wrong = np.load(path)
    wrong.flat[5] += 1000
    np.save(path, wrong)
    report = compare(DIGITS, "--against", "dump", "--save-case", "case", status=1)
    (row,) = (row for row in report["operands"] if not row["agrees"])
    assert (report["first_divergence"], row["n_off"]) == (name, 1)
    assert row["max_error"] == pytest.approx(1000)
    assert [node.op_type for node in onnx.load("case/model.onnx").graph.node] == ["Conv"]
    assert "element 5" in tenon("conform", "case", status=1).stdout


def test_the_first_node_to_diverge_from_another_model_becomes_a_case():
    arguments = (chain("Add"), "--against", chain("Mul"), "-i", "x.npy", "--save-case", "case")
    done = tenon("compare", *arguments, status=1)
    assert "'b' (Add) is the first operand to diverge" in done.stderr
    assert [line.split()[0] for line in done.stdout.splitlines()[1:5]] == ["ok", "ok", "OFF", "OFF"]
    assert "element 0 is 7, not 10" in tenon("conform", "case", status=1).stdout

    case = onnx.load("case/model.onnx")
    assert [end.name for end in (*case.graph.input, *case.graph.initializer)] == ["a", "k"]
    case.graph.node[0].op_type = "Mul"
    onnx.save(case, "case/model.onnx")
    assert tenon("conform", "case").stdout.endswith("1 passed, 0 failed\n")
    assert "has files" in tenon("compare", *arguments, status=2).stderr


def test_a_case_takes_what_a_subgraph_reads_from_outside():
    ours, theirs = (save(LOOP.format(op), f"{op}.onnx", n=np.int64(1)) for op in ("Add", "Sub"))
    tenon("compare", ours, "--against", theirs, "-i", "x.npy", "--save-case", "case", status=1)
    assert [end.name for end in onnx.load("case/model.onnx").graph.input] == ["x", "step"]
    assert "element 0 is 0, not -1" in tenon("conform", "case", status=1).stdout


def test_files_named_as_onnxruntime_names_them_need_no_index():
    model = text_model("(float[3] x) => (float[3] y) { y = Neg(x) }")
    model.graph.node[0].output[0] = model.graph.output[0].name = "/net/y:0"
    onnx.save(model, "model.onnx")
    Path("dump").mkdir()
    arguments = ("model.onnx", "--against", "dump", "-i", "x.npy")
    assert "no operand with the name" in tenon("compare", *arguments, status=1).stderr
    for expected, status, words in [
        (-X, 0, "All agree"),
        (np.float32([2, np.nan, -4]), 1, "element 1 is -1, not nan"),
        (-X[None], 1, "float32[3], not float32[1,3]"),
    ]:
        onnx.save_tensor(numpy_helper.from_array(expected), "dump/_net_y_0.tensorproto")
        done = tenon("compare", *arguments, status=status)
        assert words in done.stdout + done.stderr


def test_a_model_of_another_precision_is_held_to_the_tolerance_given():
    text = "({0}[3] x) => ({0}[3] y) {{ y = Exp(x) }}"
    ours, theirs = (save(text.format(name), f"{name}.onnx") for name in ("float", "float16"))
    compare(ours, "--against", theirs, "-i", "x.npy", status=0)
    compare(ours, "--against", theirs, "-i", "x.npy", "--rtol", 1e-6, "--atol", 0, status=1)


def test_made_up_inputs_compare_a_model_with_itself_unrewritten():
    arguments = (DIGITS, "--against", DIGITS, "--against-set")
    assert compare(*arguments, "rewrites=off", status=0)["first_divergence"] is None
    assert "the other model" in tenon("compare", *arguments, "rewrites=no", status=1).stderr


def test_a_difference_that_only_fusion_makes_is_told_apart(rng):
    text = "(float[1,8,9,9] x) => (float[1,8,7,7] y) { c = Conv(x, w) y = Mul(c, k) }"
    model = save(text, w=rng.random((8, 8, 3, 3), np.float32), k=np.float32(0.3))
    done = tenon("compare", model, "--against", model, "--rtol", 0, "--atol", 0, status=1)
    assert [line.split()[0] for line in done.stdout.splitlines()[1:]] == ["ok", "ok", "OFF"]
    assert "'y' (Mul) diverges only with fusion" in done.stderr


def test_state_is_carried_through_repeated_runs():
    model = save("(float[3] sum, float[3] x) => (float[3] y) { y = Add(sum, x) }")
    arguments = ("run", model, "--set", "state=sum=y", "-i", "x.npy", "--runs", 3)
    assert "min -6  max 12" in tenon(*arguments).stdout
    assert "min -8  max 16" in tenon(*arguments, "-i", "sum=x.npy").stdout


def test_set_reaches_a_sessions_options_and_lists_the_keys():
    model = save(LOOP.format("Add"), n=np.int64(1 << 60))
    command = ("run", model, "-i", "x.npy", "--set")
    assert "timed out" in tenon(*command, "timeout_ms=20", status=1).stderr
    message = tenon(*command, "speed=11", status=2).stderr
    assert all(key in message for key in ("speed", "subnormals", "rewrites", "timeout_ms"))


def test_version_tells_how_it_was_built():
    report = json.loads(tenon("version", "--json", "--set", "isa=baseline").stdout)
    assert tenon("--version").stdout == f"tenon {report['version']}\n"
    assert report["isa"] == "baseline"
    assert f"compiler: {report['compiler']}" in tenon("version").stdout
