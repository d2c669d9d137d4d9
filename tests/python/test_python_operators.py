"""Python functions as operators, `tenon.backend` and `tenon.cases`."""

import traceback

import numpy as np
import onnx
import pytest
from harness import tenon as command
from harness import text_model
from onnx import helper
from package import session_of, tenon

# isort: split
from tenon import backend
from tenon.cases import write_case

CALL = "(float[N] x) => (float[?] y) { t = com.example.F(x)  y = Neg(t) }"
X = {"x": np.float32([1, 2, 3])}


def calling(function, text=CALL, settings=(), **declaration):
    operator = tenon.Operator("com.example::F", function, **declaration)
    return session_of(text, operators=[operator], settings=settings)


def test_a_function_gets_its_inputs_and_attributes():
    seen = {}

    def function(x, absent, words, **attrs):
        seen.update(attrs, absent=absent, words=words.tolist())
        return x[x > 1], [len(x)]

    session = calling(
        function,
        """(float[N] x, string[1] s) => (float[?] y, int64[1] n) {
            y, n = com.example.F<i = 4, fs = [0.5, 2.0], ss = ["é"], t = int32[1] {7}>(x, , s) }""",
        signature="x: T, absent?: T, words: string -> y: T, n: int64",
        attributes="i: int, f: float = 0.5, mode: up|down = up, fs: floats, ss: strings, "
        "t: tensor, pads?: ints, axes: ints = [1 2]",
    )
    assert [y.tolist() for y in session.run(None, X | {"s": ["a"]})] == [[2, 3], [3]]
    assert seen.pop("t").tolist() == [7]
    assert seen == dict(
        absent=None,
        words=["a"],
        i=4,
        f=0.5,
        mode="up",
        fs=[0.5, 2],
        ss=["é"],
        pads=None,
        axes=[1, 2],
    )


def test_a_function_may_keep_and_change_its_inputs():
    kept = []

    def function(x):
        kept.append(x)
        x *= 2
        return x

    session = calling(function)
    assert [session.run(None, {"x": [i]})[0][0] for i in (1, 2)] == [-2, -4]
    assert [x.tolist() for x in kept] == [[2], [4]]


def test_infer_gives_shapes_before_a_run_and_binds_the_function():
    text = CALL.replace("[N]", "[3]")
    session = calling(lambda x: np.tile(x, 2), text, infer=lambda x: (2 * x[0],))
    assert session.get_outputs()[0].shape == [6]
    assert session.run(None, X)[0].tolist() == [-1, -2, -3] * 2
    with pytest.raises(tenon.Error, match=r"SHAPE_MISMATCH.*com.example::F"):
        calling(lambda x: x, text, infer=lambda x: [6]).run(None, X)


@pytest.mark.parametrize(
    ("result", "message"), [(np.zeros(3), "float64"), (None, "NoneType"), ((), "0 of 1 outputs")]
)
def test_a_wrong_result_is_an_error(result, message):
    with pytest.raises((tenon.Error, ValueError), match=message):
        calling(lambda x: result).run(None, X)


class Mine(BaseException):
    pass


@pytest.mark.parametrize("executor", ["linear", "dataflow"])
def test_an_exception_comes_back_intact_and_the_session_goes_on(executor):
    raised = []

    def function(x):
        if x[0] < 0:
            raised.append(Mine(x))
            raise raised[-1]
        return x

    text = """(float[N] x) => (float[?] y) {
        m = Neg(x)  a = com.example.F(x)  b = com.example.F(m)  y = Add(a, b) }"""
    session = calling(function, text, [f"executor={executor}"])
    for x in [1, -1] * 10:
        with pytest.raises(Mine) as caught:
            session.run(None, {"x": [x]})
        assert caught.value is raised[-1]
    assert traceback.extract_tb(caught.tb)[-1].name == "function"
    assert "com.example::F" in caught.value.__notes__[0]
    assert session.run(None, {"x": [0]})[0].tolist() == [0]


def test_an_exception_on_load_comes_back_too():
    with pytest.raises(ZeroDivisionError):
        calling(abs, CALL.replace("[N]", "[3]"), infer=lambda x: 1 / 0)


def test_a_bad_declaration_is_refused():
    with pytest.raises(tenon.Error, match="flaot"):
        calling(abs, signature="x: flaot -> y: float32")


@pytest.mark.parametrize(("is_pure", "n_calls"), [(True, 1), (False, 3)])
def test_only_a_pure_function_of_constants_is_folded(is_pure, n_calls):
    calls = []
    text = """(float[N] x) => (float[N] y) {
        c = Constant<value = float[1] {2}>()  t = com.example.F(c)  y = Mul(x, t) }"""
    session = calling(lambda x: calls.append(x) or x, text, infer=lambda x: x, is_pure=is_pure)
    assert [session.run(None, X)[0].tolist() for _ in range(3)] == [[2, 4, 6]] * 3
    assert len(calls) == n_calls


def test_a_function_overrides_a_standard_operator_and_may_run_a_session():
    inner = session_of("(float[N] x) => (float[N] y) { y = Add(x, x) }")
    double = tenon.Operator("Relu", lambda x: inner.run(None, {"x": x})[0])
    session = session_of("(float[N] x) => (float[N] y) { y = Relu(x) }", operators=[double])
    assert session.run(None, X)[0].tolist() == [2, 4, 6]


SUBTRACT = text_model("(float[N] a, float[N] b) => (float[N] y) { y = Sub(a, b) }")
A, B = np.float32([5, 7]), np.float32([1, 2])


def test_the_backend_runs_models_and_nodes_on_the_cpu_alone():
    assert backend.prepare(SUBTRACT).run([A, B])["y"].tolist() == [4, 5]
    assert backend.run_model(SUBTRACT, {"b": A, "a": B})[0].tolist() == [-4, -5]
    clip = helper.make_node("Clip", ["x", "", "max"], ["y"])
    assert backend.run_node(clip, [A, np.float32(6)])[0].tolist() == [5, 6]
    assert not backend.supports_device("CUDA:0")
    with pytest.raises(ValueError, match="not on CUDA"):
        backend.prepare(SUBTRACT, "CUDA")


def test_conform_judges_a_case_written_from_python(tmp_path):
    onnx.save(SUBTRACT, tmp_path / "model.onnx")
    write_case(tmp_path / "right", tmp_path / "model.onnx", [([A, B], [A - B]), ([B, A], [B - A])])
    write_case(tmp_path / "wrong", SUBTRACT, [([A, B], [A - B]), ([B, A], [A - B])])
    assert command("conform", tmp_path / "right").stdout.endswith("1 passed, 0 failed\n")
    assert "test_data_set_1" in command("conform", tmp_path / "wrong", status=1).stdout

    with pytest.raises(FileExistsError):
        write_case(tmp_path / "right", SUBTRACT, [])
    with pytest.raises(ValueError, match=r"an input for each of \['a', 'b'\]"):
        write_case(tmp_path / "short", SUBTRACT, [([A], [A])])
    assert not (tmp_path / "short").exists()
