"""Cast, CastLike and BitCast."""

import numpy as np
import pytest
from arrays import dtype_of
from harness import (
    TenonError,
    assert_same,
    check,
    compiled_opcodes,
    node_model,
    run_reference,
    run_tenon,
    text_model,
)
from onnx import TensorProto, helper

FLOAT8 = ["FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ"]
FLOATS = ["FLOAT", "DOUBLE", "FLOAT16", "BFLOAT16", "FLOAT4E2M1", *FLOAT8]
INTEGERS = [f"{sign}INT{n_bits}" for sign in ("", "U") for n_bits in (2, 4, 8, 16, 32, 64)]
NUMBERS = [*FLOATS, *INTEGERS, "BOOL"]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def casts(x, names, **attrs):
    """A model that casts `x` to each of the named types, and its feeds."""
    model, feeds = node_model("Cast", [x], opset=25, n_outputs=len(names))
    del model.graph.node[:]
    for i, name in enumerate(names):
        to = TensorProto.DataType.Value(name)
        model.graph.node.append(helper.make_node("Cast", ["x0"], [f"y{i}"], to=to, **attrs))
    return model, feeds


@pytest.mark.parametrize("source", [*NUMBERS, "FLOAT8E8M0"])
def test_every_number_type_casts_to_every_other(source):
    # All stay below 2, since a float beyond an integer type's range has no defined cast.
    numbers = [0.125, 0.5, 1] if source == "FLOAT8E8M0" else [0, 0.3, 0.75, 1, 1.25, 1.5, 0.5]
    x = np.resize(np.float32(numbers), 301).astype(dtype_of(source))
    wanted = [x.astype(np.float32).astype(dtype_of(name)) for name in NUMBERS]
    assert_same(run_tenon(*casts(x, NUMBERS)), wanted, rtol=0, atol=0)


@pytest.mark.parametrize("source", ["INT8", "INT64", "UINT64", "INT4"])
def test_integers_keep_their_low_bits(source):
    x = np.random.default_rng(0).integers(-(2**63), 2**63, 99).astype(dtype_of(source))
    wanted = [x.astype(np.int64).astype(dtype_of(name)) for name in INTEGERS]
    assert_same(run_tenon(*casts(x, INTEGERS)), wanted)


def test_floats_are_cut_towards_zero():
    check(*casts(np.float32([-2.9, -0.5, 0.5, 2.9, 127.9]), ["INT8", "INT32", "INT64", "BOOL"]))
    assert run_tenon(*casts(np.float64(1.5 * 2**63), ["UINT64"]))[0] == 3 * 2**62


@pytest.mark.parametrize("saturate", [0, 1])
def test_every_float16_rounds_and_saturates_as_in_the_reference(saturate):
    x = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)
    model, feeds = casts(x, [*FLOAT8, "BFLOAT16", "FLOAT16"], saturate=saturate)
    check(model, feeds, "--threads", 2, oracle=run_reference, rtol=0, atol=0)


@pytest.mark.parametrize("source", [*FLOAT8, "FLOAT8E8M0"])
def test_every_float8_widens_exactly(source):
    x = np.arange(256, dtype=np.uint8).view(dtype_of(source))
    assert_same(run_tenon(*casts(x, ["FLOAT"])), [x.astype(np.float32)], rtol=0, atol=0)


@pytest.mark.parametrize("round_mode", ["up", "down", "nearest"])
def test_round_mode_picks_the_power_of_two(round_mode):
    x = np.float32([0, 1e-30, 0.124, 1, 1.1, 1.5, 1.9, 3e38, np.nan])
    check(*casts(x, ["FLOAT8E8M0"], round_mode=round_mode), oracle=run_reference, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("x", "wanted"),
    [
        (np.float32([0.1, 100, 1e-7, 0.039187793]), ["0.1", "100", "1e-07", "0.039187793"]),
        (np.float32([np.nan, np.inf, -np.inf]), ["NaN", "INF", "-INF"]),
        (np.float64([0.1 + 0.2, -2.5]), ["0.30000000000000004", "-2.5"]),
        (np.int64([-(2**63), 0]), ["-9223372036854775808", "0"]),
        (np.uint64([2**64 - 1]), ["18446744073709551615"]),
    ],
)
def test_numbers_become_the_shortest_text_that_reads_back(x, wanted):
    text = np.array(wanted, object)
    assert_same(run_tenon(*casts(x, ["STRING"])), [text])
    back = node_model("Cast", [text], to=helper.np_dtype_to_tensor_dtype(x.dtype))
    assert_same(run_tenon(*back), [x], rtol=0, atol=0)


def test_strings_are_read_as_onnxruntime_reads_them():
    check(*casts(np.array(["1E8", "+INF", "-inf", "nan", " 3.5"], object), ["FLOAT", "FLOAT16"]))
    check(*casts(np.array(["100.5", "-7", "0"], object), ["INT32", "BOOL", "STRING"]))


def test_cast_like_takes_the_type_of_its_second_input_and_passes_saturate_on():
    inputs = [np.float32([1, 1e6]), np.zeros(0, dtype_of("FLOAT8E5M2"))]
    assert run_tenon(*node_model("CastLike", inputs, saturate=0))[0].tolist() == [1, np.inf]
    assert run_tenon(*node_model("CastLike", inputs))[0].tolist() == [1, 57344]


@pytest.mark.parametrize("name", ["FLOAT", "INT64", "BOOL", "DOUBLE", "UINT64"])
def test_opset_1_names_the_type(name):
    x = np.int32([0, 5])
    assert_same(run_tenon(*node_model("Cast", [x], opset=1, to=name)), [x.astype(dtype_of(name))])


@pytest.mark.parametrize("names", [("FLOAT", "INT32"), ("INT64", "DOUBLE"), ("UINT4", "INT4")])
def test_bit_cast_keeps_the_bits(names):
    x = np.arange(15).astype(dtype_of(names[0]))
    model, feeds = node_model("BitCast", [x], opset=26, to=TensorProto.DataType.Value(names[1]))
    assert_same(run_tenon(model, feeds), [x.view(dtype_of(names[1]))], rtol=0, atol=0)


def test_a_cast_to_the_same_type_is_dropped():
    model = text_model("(float[3] x) => (y) { same = Cast<to = 1>(x) y = Exp(same) }")
    assert compiled_opcodes(model) == ["Exp"]


@pytest.mark.parametrize(
    ("opcode", "x", "to", "message"),
    [
        ("Cast", np.array(["1", "1,5"], object), TensorProto.FLOAT, 'element 1, "1,5", is not'),
        ("Cast", np.array([""], object), TensorProto.INT32, 'element 0, "", is not'),
        ("Cast", np.float32(1), 99, "no element type 99"),
        ("Cast", np.float32(1), 50, "no element type 50"),
        ("Cast", np.float32(1), 0, "no element type 0"),
        ("Cast", np.float32(1), TensorProto.COMPLEX64, "complex64"),
        ("BitCast", np.float32(1), TensorProto.INT64, "float32 has 32 bits, but int64 has 64"),
    ],
)
def test_bad_types_and_text_are_reported_with_their_values(opcode, x, to, message):
    with pytest.raises(TenonError, match=message):
        run_tenon(*node_model(opcode, [x], opset=26, to=to))


@pytest.mark.parametrize("to", [TensorProto.INT8, TensorProto.UINT8])
def test_float32_becomes_the_same_bytes_as_float64_does(to):
    sizes = [0, 0.9, 1.5, 127.9, 300.2, 2**24 + 2, 2**31 - 128, 2**31, 2**63, 2**64, np.inf, np.nan]
    x = np.float32([sizes, np.negative(sizes)])
    expected = run_tenon(*node_model("Cast", [x.astype(np.float64)], to=to))
    assert_same(run_tenon(*node_model("Cast", [x], to=to)), expected)
