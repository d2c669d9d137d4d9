"""Python's objects on their way into a run and out of it."""

import gc
import sys
import tracemalloc

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from harness import node_model, text_model
from onnx import helper, numpy_helper
from package import DOMAINS, session_of, tenon

NEGATE = "(float[N,M] x) => (float[N,M] y) { y = Neg(x) }"
NUMERIC = [t for t in onnx.TensorProto.DataType.values() if t not in (0, onnx.TensorProto.STRING)]


def run_node(opcode, inputs, **options):
    model, feeds = node_model(opcode, inputs, opset=25, **options)
    session = tenon.InferenceSession(model.SerializeToString())
    return session.run(None, {x.name: f for x, f in zip(session.get_inputs(), feeds, strict=True)})


@pytest.mark.parametrize("dtype", NUMERIC, ids=onnx.TensorProto.DataType.Name)
def test_each_element_type_is_laid_out_as_onnx_lays_it_out(dtype):
    numpy_type = helper.tensor_dtype_to_np_dtype(dtype)
    x = np.array([[1, 2, 4], [-1, 0.5, 1], [0, 1, -2]]).astype(np.float32)
    x = (abs(x) + (x == 0) if dtype == onnx.TensorProto.FLOAT8E8M0 else x.astype(int)).astype(
        numpy_type
    )
    (y,) = run_node("Constant", [], value=numpy_helper.from_array(x))
    assert (y.dtype, y.tolist()) == (x.dtype, x.tolist())

    is_complex = x.dtype.kind == "c"
    (y,) = run_node("Identity", [x]) if is_complex else run_node("Cast", [x], to=1)
    assert y.tolist() == (x if is_complex else x.astype(np.float32)).tolist()


def unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


@pytest.mark.parametrize(
    "view",
    [
        np.transpose,
        np.asfortranarray,
        unaligned,
        np.ndarray.tolist,
        lambda x: x[::-1, ::2],
        lambda x: x[:0],
        lambda x: x.astype(">f4"),
        lambda x: np.broadcast_to(x[0], (3, 6)),
        lambda x: np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape),
        tenon.OrtValue.ortvalue_from_numpy,
    ],
)
def test_any_layout_of_an_input_gives_its_elements(view, rng):
    x = view(rng.random((4, 6), np.float32))
    (y,) = session_of(NEGATE).run(None, {"x": x})
    np.testing.assert_array_equal(y, -np.asarray(x, np.float32), strict=True)


@pytest.mark.parametrize(
    ("element", "x", "message"),
    [
        ("float", np.zeros(2), r"input 'x' must be float32\[N\], but is float64\[2\]"),
        ("float", np.zeros(2, "M8[s]"), "input 'x': Tenon has no element type datetime64"),
        ("float", ["1"], "input 'x': a list cannot be read as float32"),
        ("float", None, "input 'x': a NoneType cannot be read as float32"),
        ("float", [[1], [2, 3]], "cannot be read as float32"),
        ("int64", [1.5], "cannot be read as int64: it holds float64"),
        ("uint8", [256], "cannot be read as uint8"),
        ("uint8", [np.array(300)], "cannot be read as uint8: it holds 300"),
        ("uint64", [np.array(-1)], "cannot be read as uint64: it holds -1"),
        ("int4", [1, 8], "cannot be read as int4: it holds 8"),
        ("bool", [0, 2], "cannot be read as bool: it holds 2"),
        ("float", [np.complex64(1j)], "cannot be read as float32: it holds complex64"),
        ("string", np.array([None]), "None is no string"),
    ],
)
def test_an_input_is_never_converted_to_other_numbers(element, x, message):
    session = session_of(f"({element}[N] x) => ({element}[N] y) {{ y = Identity(x) }}")
    with pytest.raises(tenon.InvalidArgument, match=message) as caught:
        session.run(None, {"x": x})
    assert caught.value.status == tenon.Status.TYPE_MISMATCH


@pytest.mark.parametrize("x", [np.float32(2), 2.0, 2, np.array(2, np.float32)])
def test_a_scalar_may_be_any_kind_of_number(x):
    (y,) = session_of("(float x) => (float y) { y = Neg(x) }").run(None, {"x": x})
    assert (type(y), y.shape, y) == (np.ndarray, (), -2)


def test_too_many_axes_are_refused():
    session = session_of("(float[] x) => (float[] y) { y = Neg(x) }")
    with pytest.raises(tenon.Error, match=r"LIMIT_EXCEEDED.*17"):
        session.run(None, {"x": np.zeros([1] * 17, np.float32)})


def test_strings_keep_every_byte():
    session = session_of("(string[N] x) => (string[N] y) { y = StringConcat(x, x) }")
    for x in (
        np.array(["é", "a\0b", ""]),
        ["é", b"a\0b", ""],
        np.array(["é".encode(), b"a\0b", b""]),
    ):
        (y,) = session.run(None, {"x": x})
        assert (y.dtype, y.tolist()) == (object, ["éé", "a\0ba\0b", ""])
    assert session.run(None, {"x": [b"\xff"]})[0][0].encode(errors="surrogateescape") == b"\xff\xff"


ROWS = np.float32([[1, 2], [3, 4]])


@pytest.mark.parametrize(
    ("text", "feed"),
    [
        ("(seq(float[?]) x) => (seq(float[?]) y) { y = Identity(x) }", [ROWS[0], ROWS[1, :1]]),
        ("(seq(float[?]) x) => (int64 y) { y = SequenceLength(x) }", []),
        ("(optional(float[]) x) => (optional(float[]) y) { y = Identity(x) }", ROWS[0]),
        ("(optional(float[]) x) => (optional(float[]) y) { y = Identity(x) }", None),
        ("(optional(seq(float[2])) x) => (bool y) { y = OptionalHasElement(x) }", [ROWS[0]]),
        (
            "(float[N,2] x) => (seq(map(string, float)) y)"
            '{ y = ai.onnx.ml.ZipMap<classlabels_strings = ["a", "b"]>(x) }',
            ROWS,
        ),
        (
            "(map(int64, float) x) => (float[1,3] y)"
            "{ y = ai.onnx.ml.DictVectorizer<int64_vocabulary = [5, 6, 7]>(x) }",
            {7: 0.5, 5: 2.0},
        ),
        ("(float[N,?,2] x) => (float[A,B,?] y) { y = Relu(x) }", ROWS[None]),
        ("(float16[] x) => (float16[] y) { y = Neg(x) }", np.float16(ROWS)),
    ],
)
def test_types_and_containers_look_as_in_onnxruntime(text, feed):
    model = text_model(text, domains=DOMAINS).SerializeToString()

    def observe(runtime):
        session = runtime.InferenceSession(model)
        ends = [(x.name, x.type, x.shape) for x in session.get_inputs() + session.get_outputs()]
        return ends, repr(session.run(None, {"x": feed})).replace(", dtype=int64", "")

    assert observe(tenon) == observe(onnxruntime)


def test_an_optional_input_may_be_left_out_after_a_run_that_had_it():
    session = session_of("(optional(float[2]) x) => (bool y) { y = OptionalHasElement(x) }")
    assert [session.run(None, feed)[0] for feed in ({"x": ROWS[0]}, {})] == [True, False]


def test_outputs_are_the_callers_own_at_every_size(rng):
    session = session_of(
        """(float[N,M] x) => (float[N,M] y, float[N,M] same, float[?] flat, float[N,M] x,
                              float[N,M] y, int64[2,?] where) {
            y = Neg(x)  same = Identity(y)  flat = Reshape(y, all)  where = NonZero(x) }""",
        {"all": [-1]},
    )
    kept = []
    for n_rows, names in [
        (1, None),
        (300, None),
        (300, ["flat"]),
        (2, None),
        (400, ["y", "x"]),
    ] * 2:
        x = rng.random((n_rows, 100), np.float32)
        kept.append((x, names, session.run(names, {"x": x})))
    del session
    gc.collect()
    for x, names, outputs in kept:
        expected = {"y": -x, "same": -x, "flat": -x.ravel(), "x": x, "where": np.nonzero(x)}
        for name, y in zip(names or ["y", "same", "flat", "x", "y", "where"], outputs, strict=True):
            np.testing.assert_array_equal(y, expected[name])
            assert y.flags.writeable
            assert y.flags.aligned
            assert not np.shares_memory(x, y)


def test_a_large_output_is_written_into_numpys_own_memory():
    session = session_of(NEGATE)
    outputs = [session.run(None, {"x": np.ones((n, 1024), np.float32)})[0] for n in (7, 8)]
    assert [y.flags.owndata for y in outputs] == [False, True]


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
def test_a_dense_input_is_not_copied(dtype):
    x = np.ones(1 << 20, dtype)
    model, _ = node_model("Size", [x])
    session = tenon.InferenceSession(model.SerializeToString())
    tracemalloc.start()
    try:
        assert session.run(None, {"x0": x}) == [x.size]
        _, n_peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert n_peak_bytes < x.nbytes / 10


def test_runs_leak_no_python_object():
    echo = tenon.Operator("com.example::Echo", lambda x, k: x, attributes="k: ints = [1000]")
    session = session_of(
        """(seq(string[?]) s, float[N] x) => (seq(string[?]) t, float[N] y) {
            t = Identity(s)  y = com.example.Echo(x) }""",
        operators=[echo],
    )

    def n_bytes_after(n_runs):
        for _ in range(n_runs):
            session.run(None, {"s": [["abc", "de"]], "x": np.zeros(300, np.float32)})
            with pytest.raises(tenon.Error):
                session.run(None, {"s": [], "x": np.zeros(1)})
        gc.collect()
        sys._clear_type_cache()  # which holds the names that C code has looked up
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        before = n_bytes_after(20)
        assert n_bytes_after(500) - before < 500 * 16
    finally:
        tracemalloc.stop()


def test_an_argument_of_the_wrong_type_is_named():
    session, x = session_of(NEGATE), np.ones((1, 1), np.float32)
    for name, call in {
        "input_feed": lambda: session.run(None, [x]),
        "run_options": lambda: session.run(None, {"x": x}, tenon.SessionOptions()),
        "state": lambda: session.stream(["x"]),
        "sess_options": lambda: tenon.InferenceSession(b"", ["CPUExecutionProvider"]),
        "operators": lambda: tenon.InferenceSession(b"", tenon.SessionOptions(operators=[abs])),
    }.items():
        with pytest.raises(TypeError, match=f"{name} must be of type "):
            call()
