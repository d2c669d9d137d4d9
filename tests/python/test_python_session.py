"""`tenon.InferenceSession`: ONNX Runtime's calls, options, errors and threads."""

import concurrent.futures
import json
import os
import pickle
import queue
import re
import signal
import threading
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from harness import ROOT, text_model
from onnx import helper
from package import COUNTER, DIGITS, FOR_EVER, SNAKE, python, session_of, tenon

SCALE = "(float[N] x) => (float[N] y) { t = Mul(x, w)  y = Neg(t) }"
W = {"w": np.float32([3])}
X = {"x": np.float32([1, 2])}


def test_integer_weights_are_packed_anew_when_a_batch_changes_the_form_of_the_rows(rng):
    w = rng.integers(-9, 9, (5, 1, 2, 3), np.int8)
    session = session_of(
        "(int8[N,1,2,3] x) => (int32[N,5,1,1] y) { y = ConvInteger(x, w) }", {"w": w}
    )
    for n_images in (1, 3):
        x = rng.integers(-9, 9, (n_images, 1, 2, 3), np.int8)
        expected = np.einsum("nchw,ochw->no", x, w, dtype=np.int32)
        np.testing.assert_array_equal(session.run(None, {"x": x})[0][..., 0, 0], expected)


def test_a_script_for_onnxruntime_prints_the_same_with_its_import_changed(tmp_path):
    script = Path(__file__).with_name("onnxruntime_script.py")
    changed = script.read_text().replace("import onnxruntime as ort", "import tenon as ort")
    assert "import tenon" in changed
    (tmp_path / "changed.py").write_text(changed)

    def words(path):
        return [
            float(w) if re.fullmatch(r"-?\d+\.[-\de]+|\de-\d+", w) else w
            for w in python(path, DIGITS).split()
        ]

    assert words(tmp_path / "changed.py") == pytest.approx(words(script), abs=1e-4)


def test_the_manuals_examples_run(tmp_path):
    blocks = re.findall(
        r"^```python\n(.*?)^```", (ROOT / "docs/python.md").read_text(), re.M | re.S
    )
    assert len(blocks) >= 5
    (tmp_path / "manual.py").write_text("\n".join(blocks))
    (tmp_path / "digits.onnx").symlink_to(DIGITS)
    python("manual.py", cwd=tmp_path)


def test_the_statuses_are_those_of_the_header():
    header = Path(tenon.get_include(), "tenon/base.h").read_text()
    codes = {
        name: int(code) for name, code in re.findall(r"^    TENON_(\w+) = (\d+),", header, re.M)
    }
    failures = {k: code for k, code in codes.items() if 0 < code < 100 and "ISA" not in k}
    assert failures == {status.name: status for status in tenon.Status}


def test_the_module_runs_the_command():
    assert "top 5: 3" in python(
        "-m", "tenon", "run", DIGITS, "-i", DIGITS.with_name("three.pbm"), "--resize"
    )


@pytest.mark.parametrize(
    "source", [str, Path, Path.read_bytes, lambda p: bytearray(p.read_bytes())]
)
def test_a_model_is_a_path_or_bytes(source, tmp_path):
    onnx.save(text_model(SCALE, **W), tmp_path / "é.onnx")
    assert tenon.InferenceSession(source(tmp_path / "é.onnx")).run(None, X)[0].tolist() == [-3, -6]


@pytest.mark.parametrize(
    ("act", "kind", "status", "message"),
    [
        (lambda: tenon.InferenceSession("/no/such"), "NoSuchFile", "FILE_NOT_FOUND", "/no/such"),
        (lambda: tenon.InferenceSession(b""), "InvalidProtobuf", "EMPTY_FILE", "empty"),
        (lambda: session_of(SCALE), "InvalidGraph", "UNDEFINED_OPERAND", "'w'"),
        (lambda: session_of(SCALE.replace("Neg", "Nag"), W), "Fail", "UNSUPPORTED_OPERATOR", "Nag"),
        (lambda: session_of(SCALE, W, settings=["a=1"]), "Error", "INVALID_ARGUMENT", "a=1.*isa"),
        (lambda: session_of(SCALE, W, settings=["reuse=x"]), "Error", "INVALID_ARGUMENT", "reuse"),
        (lambda: session_of(SCALE, W, plugins=[DIGITS]), "Fail", "PLUGIN_ERROR", "digits"),
        (lambda: session_of(SCALE, W).run(["t"], X), "InvalidArgument", "NOT_FOUND", "'t'.*'y'"),
        (lambda: session_of(SCALE, W).run(None, X | W), "InvalidArgument", "NOT_FOUND", "'w'"),
        (lambda: session_of(SCALE, W).run(None, {"x": 1}), "Error", "SHAPE_MISMATCH", r"\[N\]"),
    ],
)
def test_a_failure_carries_its_status_and_message_even_when_pickled(act, kind, status, message):
    with pytest.raises(getattr(tenon, kind), match=message) as caught:
        act()
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), copy.status.name) == (type(caught.value), status)
    assert str(copy) == f"{status}: {caught.value.message}"


def test_a_run_never_reads_an_earlier_feed():
    session = session_of(SCALE, W)
    session.run(None, X)
    with pytest.raises(ValueError, match="input 'x' is missing"):
        session.run(None, {})


def test_metadata_and_overridable_initializers_are_as_in_onnxruntime():
    model = text_model("(float[N] x, float[1] w) => (float[N] y) { y = Mul(x, w) }", **W)
    model.MergeFrom(onnx.ModelProto(producer_name="p", domain="d", doc_string="é", model_version=7))
    model.graph.doc_string = "about"
    helper.set_model_props(model, {"names": "{0: 'cat'}", "overridable": "x"})

    def observe(runtime):
        session = runtime.InferenceSession(model.SerializeToString())
        meta = session.get_modelmeta()
        keys = [key for key in dir(onnxruntime.ModelMetadata) if key[0] != "_"]
        feeds = [X, X | {"w": np.float32([5])}, X, X | {"w": np.float32([7])}]
        return (
            [getattr(meta, key) for key in keys],
            [str(x) for x in session.get_inputs() + session.get_overridable_initializers()],
            [session.run(None, feed)[0].tolist() for feed in feeds],
        )

    assert observe(tenon) == observe(onnxruntime)


def test_options_are_read_once_and_reach_the_runtime_the_model_and_the_session(tmp_path):
    options = tenon.SessionOptions(extra_outputs=["t"], settings=["check=nan_or_inf"])
    options.add_free_dimension_override_by_name("N", 2)
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    options.optimized_model_filepath = tmp_path / "saved.onnx"
    session = tenon.InferenceSession(text_model(SCALE, **W).SerializeToString(), options)
    options.settings.clear()
    session.trim()

    assert [(x.name, x.shape) for x in session.get_outputs()] == [("y", [2]), ("t", [2])]
    assert session.run(["t"], {"x": np.float32([1e-40, 2])})[0].tolist() == [0, 6]
    with pytest.raises(tenon.Error, match=r"INVALID_DATA.*Mul"):
        session.run(None, {"x": np.float32([1, 3e38])})
    saved = onnxruntime.InferenceSession(tmp_path / "saved.onnx")
    assert [y.tolist() for y in saved.run(None, X)] == [[-3, -6], [3, 6]]


def test_what_tenon_cannot_honour_is_said():
    options = tenon.SessionOptions()
    with pytest.warns(UserWarning, match="ignores.*fastmath"):
        options.add_session_config_entry("mlas.enable_gemm_fastmath_arm64_bfloat16", "1")
    with pytest.raises(AttributeError):
        options.intra_op_threads = 1
    with pytest.raises(TypeError, match="plugins must be a list"):
        session_of(SCALE, W, plugins="a.so")
    with pytest.warns(UserWarning, match="'CUDAExecutionProvider' is not available") as caught:
        session = tenon.InferenceSession(DIGITS, providers=["CUDAExecutionProvider"])
    assert caught[0].filename == __file__
    assert session.get_providers() == tenon.get_available_providers() == ["CPUExecutionProvider"]
    with pytest.raises(ValueError, match="none on cuda"):
        session.io_binding().bind_output("digit", "cuda")


@pytest.mark.parametrize(
    ("level", "has_relu"), [("ORT_DISABLE_ALL", True), ("ORT_ENABLE_BASIC", False)]
)
def test_the_profile_shows_whether_rewrites_are_on(level, has_relu, tmp_path):
    options = tenon.SessionOptions(enable_profiling=True, profile_file_prefix=str(tmp_path / "p"))
    options.graph_optimization_level = tenon.GraphOptimizationLevel[level]
    session = tenon.InferenceSession(DIGITS, options)
    session.run(None, {"image": np.zeros((1, 1, 32, 32), np.float32)})
    *nodes, run = json.loads(Path(session.end_profiling()).read_text())
    assert ("Relu" in [node["args"]["op_name"] for node in nodes]) == has_relu
    assert all(run["ts"] <= node["ts"] <= run["ts"] + run["dur"] for node in nodes)
    assert session.end_profiling() == ""


@pytest.mark.parametrize(("severity", "n_warnings"), [(-1, 1), (2, 1), (3, 0)])
def test_warnings_go_to_the_logger(severity, n_warnings, caplog):
    session_of(SCALE, W, opset=99, log_severity_level=severity)
    assert [(r.name, "99" in r.message) for r in caplog.records] == [("tenon", True)] * n_warnings


def test_bytes_find_their_external_data_in_the_folder_named(tmp_path):
    w = np.arange(1000, dtype=np.float32)
    onnx.save(text_model(SCALE, w=w), tmp_path / "m.onnx", save_as_external_data=True)
    options = tenon.SessionOptions()
    key = "session.model_external_initializers_file_folder_path"
    options.add_session_config_entry(key, str(tmp_path))
    session = tenon.InferenceSession((tmp_path / "m.onnx").read_bytes(), options)
    np.testing.assert_array_equal(session.run(None, {"x": [1]})[0], -w)


def test_a_plugin_serves_its_operator():
    options = tenon.SessionOptions()
    options.register_custom_ops_library(str(SNAKE))
    text = "(float[N] x) => (float[N] y) { y = com.example.Snake(x) }"
    model = text_model(text, domains={"com.example": 1}).SerializeToString()
    (y,) = tenon.InferenceSession(model, options).run(None, X)
    np.testing.assert_allclose(y, X["x"] + np.sin(X["x"]) ** 2, rtol=1e-6)


def test_a_transform_changes_what_the_session_takes_and_gives(rng):
    session = session_of(
        "(float[N,3,4,5] x) => (float[N,3,4,5] y) { y = Neg(x) }",
        transforms=["layout host=nhwc input=x"],
    )
    x = rng.random((2, 4, 5, 3), np.float32)
    assert session.get_inputs()[0].shape == ["N", 4, 5, 3]
    np.testing.assert_array_equal(session.run(None, {"x": x})[0], -x.transpose(0, 3, 1, 2))


def test_io_binding_reads_and_writes_the_callers_memory():
    session = session_of(SCALE, W)
    x, y = np.float32([1, 2]), np.zeros(2, np.float32)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
    x += 1
    session.run_with_iobinding(binding)
    assert y.tolist() == [-6, -9]

    binding.bind_cpu_input("x", x[:1])
    with pytest.raises(tenon.Error, match=r"'y' is float32\[1\], but its buffer is float32\[2\]"):
        session.run_with_iobinding(binding)


def test_threads_share_a_session():
    session = session_of(SCALE, W)

    def is_right(i):
        x = np.full(1 + i % 3 * 10000, i, np.float32)
        return np.array_equal(session.run(None, {"x": x})[0], -3 * x)

    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        assert all(threads.map(is_right, range(1000)))


def test_run_async_reports_results_and_failures():
    session, answers = session_of(SCALE, W), queue.Queue()
    session.run_async(None, X, lambda *answer: answers.put(answer), "mine")
    outputs, *rest = answers.get(timeout=60)
    assert (outputs[0].tolist(), rest) == ([-3, -6], ["mine", ""])

    future = session.run_async(None, {"x": 1}, lambda *answer: answers.put(answer), "mine")
    assert answers.get(timeout=60) == ([], "mine", str(future.exception()))


@pytest.fixture
def endless():
    """A counter, and an event that is set once a run of it has begun."""
    has_begun = threading.Event()
    tell = tenon.Operator("com.example::Tell", lambda x: has_begun.set() or x)
    text = COUNTER.replace("y = Loop(n,", "m = com.example.Tell(n)  y = Loop(m,")
    return session_of(text, operators=[tell], timeout=60), has_begun


def test_terminate_stops_its_own_runs_and_no_other(endless):
    session, has_begun = endless
    options = tenon.RunOptions()
    future = session.run_async(None, FOR_EVER, run_options=options)
    assert has_begun.wait(60)
    assert session.run(None, {"n": 5, "start": 1}) == [6]
    assert not future.done()

    options.terminate = True
    assert future.exception(60).status == tenon.Status.CANCELLED
    with pytest.raises(tenon.Error, match="CANCELLED"):
        session.run(None, {"n": 5, "start": 1}, options)
    options.terminate = False
    assert session.run(None, {"n": 5, "start": 1}, options) == [6]


def test_a_timeout_stops_a_loop_and_leaves_the_session_usable():
    session = session_of(COUNTER, timeout=0.25)
    with pytest.raises(tenon.Error, match="TIMED_OUT"):
        session.run(None, FOR_EVER)
    assert session.run(None, {"n": 5, "start": 1}) == [6]


def interrupt_after(event):
    def interrupt():
        event.wait(60)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Timer(0.05, interrupt).start()


@pytest.fixture
def set_handler():
    former = signal.getsignal(signal.SIGINT)
    yield lambda handler: signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGINT, former)


def test_ctrl_c_stops_a_run(endless, set_handler):
    session, has_begun = endless
    set_handler(signal.default_int_handler)
    interrupt_after(has_begun)
    with pytest.raises(KeyboardInterrupt):
        session.run(None, FOR_EVER)
    assert session.run(None, {"n": 5, "start": 1}) == [6]


def test_a_handler_of_ctrl_c_that_raises_nothing_costs_no_result(endless, set_handler):
    session, has_begun = endless
    n = np.array(1 << 60)
    set_handler(lambda *_: n.fill(5))
    interrupt_after(has_begun)
    assert session.run(None, {"n": n, "start": 1}) == [6]


SUM = """(float[2] x, float[2] sum) => (float[2] y, float[2] next) {
    next = Add(x, sum)  y = Gather(next, where) }"""


def test_streams_carry_their_own_state_and_a_failed_run_leaves_it():
    session = session_of(SUM.replace("sum) =>", "sum, int64[2] where) =>"))
    first, second = session.stream({"sum": "next"}), session.stream({"sum": "next"})
    feed = X | {"where": [1, 0]}
    assert [y.tolist() for _ in range(2) for y in first.run(None, feed)] == [[2, 1], [4, 2]]
    assert second.run(["next"], feed)[0].tolist() == [1, 2]

    with pytest.raises(tenon.Error, match="INVALID_DATA"):
        first.run(None, X | {"where": [0, 9]})
    assert first.get_state("sum").tolist() == [2, 4]
    first.set_state("sum", [10, 20])
    assert first.run(None, feed)[0].tolist() == [22, 11]
    first.reset_state()
    assert first.run(None, feed)[0].tolist() == [2, 1]
    with pytest.raises(tenon.Error, match="'x' is not among the state"):
        first.get_state("x")
    with pytest.raises(tenon.Error, match="'sum' is state"):
        first.run(None, feed | {"sum": [0, 0]})


def test_a_stream_refuses_a_second_thread(endless):
    session, has_begun = endless
    stream, options = session.stream({"start": "y"}), tenon.RunOptions()
    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        thread.submit(stream.run, None, {"n": 1 << 60}, options)
        assert has_begun.wait(60)
        with pytest.raises(tenon.Error, match="BUSY"):
            stream.run(None, {"n": 1})
        options.terminate = True
    assert stream.run(None, {"n": 4}) == [4]
