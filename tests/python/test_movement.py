"""Operators that reshape, permute, cut, join, repeat and pad, and the rules that drop them."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from arrays import ints
from harness import (
    ISAS,
    TenonError,
    assert_same,
    check,
    compiled_opcodes,
    node_model,
    run_reference,
    run_tenon,
    text_model,
)
from onnx import numpy_helper

INT64_MAX, INT64_MIN = 2**63 - 1, -(2**63)
# One of each element size, with both of the largest, and both sizes below a byte.
DTYPES = [np.uint8, np.float16, np.float32, np.int64, np.complex128, object]
DTYPES += [ml_dtypes.int4, ml_dtypes.uint2]


def counting(*shape, dtype=np.float32):
    """1, 2, 3... in `shape`, so that an element out of place shows."""
    x = np.arange(1, np.prod(shape, dtype=int) + 1).reshape(shape)
    return x.astype(str).astype(object) if dtype is object else x.astype(dtype)


def expect(expected, opcode, inputs, *args, isa=None, **node):
    """The node's outputs must be exactly `expected`."""
    model, feeds = node_model(opcode, inputs, n_outputs=len(expected), **node)
    assert_same(run_tenon(model, feeds, *args, isa=isa), expected, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_element_size_moves_as_in_numpy(dtype):
    x = counting(3, 9, 11, dtype=dtype)
    fill = x[0, 0, 2:3].reshape(())
    padded = np.full((4, 9, 14), fill, x.dtype)
    padded[1:, :, 2:13] = x
    cases = [
        ([x.transpose(2, 0, 1)], "Transpose", [x], {"perm": [2, 0, 1]}),
        ([x.transpose(1, 0, 2)], "Transpose", [x], {"perm": [1, 0, 2]}),
        ([x[:, 7:0:-2]], "Slice", [x, ints(7), ints(0), ints(1), ints(-2)], {}),
        ([np.concatenate([x, x[:, :2]], 1)], "Concat", [x, x[:, :2]], {"axis": 1}),
        (np.split(x, [1], 2), "Split", [x, ints(1, 10)], {"axis": 2}),
        ([np.tile(x, (2, 1, 3))], "Tile", [x, ints(2, 1, 3)], {}),
        ([np.repeat(x[..., :1], 40, 2)], "Expand", [x[..., :1], ints(40)], {}),
        ([padded], "Pad", [x, ints(1, 0, 2, 0, 0, 1), fill], {}),
        ([x.reshape(27, 11)], "Reshape", [x, ints(-1, 11)], {}),
    ]
    for expected, opcode, inputs, attrs in cases:
        expect(expected, opcode, inputs, opset=25, **attrs)


def test_transpose_matches_numpy_for_every_permutation():
    x = counting(2, 19, 5, 33)
    perms = list(itertools.permutations(range(4)))
    outputs = ", ".join(f"y{i}" for i in range(len(perms)))
    nodes = " ".join(f"y{i} = Transpose<perm = {list(p)}>(x)" for i, p in enumerate(perms))
    model = text_model(f"(float[2, 19, 5, 33] x) => ({outputs}) {{ {nodes} }}")
    for isa in ISAS:
        assert_same(run_tenon(model, [x], isa=isa), [x.transpose(p) for p in perms], 0, 0)


@pytest.mark.parametrize("shape", [(2, 131, 197), (1, 3, 9001), (1, 9001, 7), (300, 8, 9)])
@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_transpose_is_right_across_tiles_and_threads(shape, dtype):
    x = counting(*shape, dtype=dtype)
    expect([x.transpose(0, 2, 1)], "Transpose", [x], "--threads", 3, perm=[0, 2, 1])


def test_large_copies_are_right_where_tasks_begin_inside_a_row():
    x = counting(7, 23, 1001)
    cases = [
        (x[1:, ::-2, 3:], "Slice", [x, ints(1, -1, 3), ints(9, -99, 1001), None, ints(1, -2, 1)]),
        (np.tile(x, (1, 2, 2)), "Tile", [x, ints(1, 2, 2)]),
        (np.repeat(x[..., None], 3, 3), "Expand", [x[..., None], ints(3)]),
        (np.pad(x, 2), "Pad", [x, np.full(6, 2)]),
        (np.zeros(100_003, np.float32), "ConstantOfShape", [ints(100_003)]),
    ]
    for expected, opcode, inputs in cases:
        expect([expected], opcode, inputs, "--threads", 3)


X = counting(2, 3, 4)
EMPTY = counting(2, 0, 4)
IMAGE = counting(2, 36, 6, 3)
ONE = np.float32(1)

AS_IN_ONNXRUNTIME = [
    ("Identity", [X], {}),
    ("Reshape", [X, ints(0, -1)], {}),
    ("Reshape", [X, ints(1, 0, 2, -1)], {"opset": 7}),
    ("Reshape", [counting(1, 1), ints()], {}),
    ("Reshape", [EMPTY, ints(0, 7)], {"allowzero": 1}),
    ("Reshape", [EMPTY, ints(-1, 8)], {}),
    ("Flatten", [X], {"axis": 0}),
    ("Flatten", [X], {"axis": 3}),
    ("Flatten", [EMPTY], {"axis": -1}),
    ("Squeeze", [counting(1, 3, 1)], {}),
    ("Squeeze", [counting(1, 3, 1), ints(-1)], {}),
    ("Squeeze", [counting(1, 3, 1)], {"opset": 11, "axes": [0]}),
    ("Unsqueeze", [X, ints(-1, 1)], {}),
    ("Unsqueeze", [ONE], {"opset": 9, "axes": [0, 1]}),
    ("Shape", [ONE], {}),
    ("Shape", [EMPTY], {"start": -2, "end": 99}),
    ("Shape", [X], {"start": 2, "end": 1}),
    ("Size", [X], {}),
    ("Size", [EMPTY], {}),
    ("Transpose", [ONE], {}),
    ("Transpose", [EMPTY], {}),
    ("Concat", [X, EMPTY, X], {"axis": -2}),
    ("Concat", [EMPTY, EMPTY], {"axis": 0}),
    ("Concat", [EMPTY, EMPTY], {"axis": 1}),
    ("Split", [X], {"axis": 2, "n_outputs": 2, "opset": 11}),
    ("Split", [X], {"axis": 1, "n_outputs": 3, "split": [1, 0, 2], "opset": 7}),
    ("Split", [counting(7, 2)], {"n_outputs": 3, "num_outputs": 3}),
    ("Split", [counting(40), np.ones(40, np.int64)], {"n_outputs": 40}),
    ("Slice", [X], {"opset": 9, "starts": [1, -3], "ends": [9, -1], "axes": [0, 2]}),
    ("Slice", [X, ints(-1), ints(INT64_MIN), ints(2), ints(INT64_MIN)], {}),
    ("Slice", [X, ints(INT64_MIN), ints(INT64_MAX), ints(1), ints(INT64_MAX)], {}),
    ("Slice", [X, np.int32([2]), np.int32([1])], {}),
    ("Slice", [EMPTY, ints(-1), ints(-9), ints(1), ints(-1)], {}),
    ("Expand", [counting(3, 1), ints(2, 1, 5)], {}),
    ("Expand", [X, ints()], {}),
    ("Expand", [counting(3, 1), ints(0)], {}),
    ("Tile", [X, ints(1, 0, 2)], {}),
    ("Pad", [X], {"opset": 7, "pads": [0, 1, 2, 1, 0, -1], "value": 2.5}),
    ("Pad", [X], {"opset": 7, "pads": [0, 1, 2, 0, 2, 1], "mode": "reflect"}),
    ("Pad", [X, ints(1, -2, 0, 3), ONE, ints(-1, 1)], {}),
    ("Pad", [X, ints(0, 0, -1, 0, 1, 2)], {"mode": "edge"}),
    ("Pad", [X, ints(0, 0, -1, 0, 1, 2)], {"mode": "reflect"}),
    ("Pad", [EMPTY, ints(0, 1, 0, 0, 1, 1), ONE], {}),
    ("CenterCropPad", [X, ints(5, 2, 1)], {}),
    ("CenterCropPad", [X, ints(7)], {"axes": [-1]}),
    ("DepthToSpace", [IMAGE], {"blocksize": 3, "opset": 9}),
    ("DepthToSpace", [IMAGE], {"blocksize": 2, "mode": "CRD"}),
    ("SpaceToDepth", [IMAGE], {"blocksize": 3}),
    ("ReverseSequence", [X, ints(2, 1, 2)], {}),
    ("ReverseSequence", [X, ints(3, 2)], {"batch_axis": 0, "time_axis": 1}),
    ("ConstantOfShape", [ints()], {}),
    ("ConstantOfShape", [ints(2, 0)], {}),
    ("ConstantOfShape", [ints(5, 7)], {"value": numpy_helper.from_array(np.int16([-3]))}),
    ("Range", list(np.float32([0, 0.3, 0.1])), {}),
    ("Range", list(np.float64([5, -1, -0.7])), {}),
    ("Range", list(np.int16([-30000, 30000, 7000])), {}),
    ("Range", list(np.int32([5, 0, 1])), {}),
    ("Constant", [], {"value_int": 7}),
    ("Constant", [], {"value_ints": [7, 8]}),
    ("Constant", [], {"value_float": 0.5}),
    ("Constant", [], {"value_floats": [0.5, 2.0]}),
    ("Constant", [], {"value_string": "seven"}),
    ("Constant", [], {"value_strings": ["", "eight"]}),
    ("Constant", [], {"value": numpy_helper.from_array(X)}),
]


@pytest.mark.parametrize(("opcode", "inputs", "node"), AS_IN_ONNXRUNTIME)
def test_node_matches_onnxruntime_with_constant_and_fed_arguments(opcode, inputs, node):
    for constants in {(), tuple(range(1, len(inputs)))}:
        check(*node_model(opcode, inputs, constants=constants, dynamic=True, **node))


@pytest.mark.parametrize(
    ("expected", "opcode", "inputs", "attrs"),
    [
        ([X.reshape(4, 6)], "Reshape", [X], {"shape": [4, -1]}),
        ([np.concatenate([X, X], 1)], "Concat", [X, X], {}),
        ([np.pad(X, 1)], "Pad", [X], {"paddings": [1] * 6}),
        ([np.tile(X, (1, 3, 1))], "Tile", [X, np.float32(3), ONE], {}),
        (np.split(X, [1], 2), "Split", [X, np.float32([1, 3])], {"axis": 2}),
        (np.split(X, [3], 2), "Split", [X], {"axis": 2, "split": [3, 1]}),
    ],
)
def test_forms_of_opset_1_match_numpy(expected, opcode, inputs, attrs):
    expect(expected, opcode, inputs, opset=1, **attrs)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_pads_many_times_wider_than_the_axis_match_numpy(mode):
    x = counting(1, 2, 4)
    pads = np.array([[2, 9, 23], [1, 6, 14]])
    expect([np.pad(x, pads.T, mode)], "Pad", [x, pads.ravel()], mode=mode)


def test_a_crop_beyond_the_input_leaves_only_padding():
    expect([np.float32([1, 1])], "Pad", [counting(3) + 5, ints(-5, 4), ONE])


def test_concat_ignores_the_other_dims_of_a_part_that_adds_nothing():
    expect([X], "Concat", [counting(1, 0, 9), X], axis=1, dynamic=True)


def test_range_spans_all_of_int64():
    inputs = list(ints(INT64_MIN, INT64_MAX, INT64_MAX))
    expect([ints(INT64_MIN, -1, INT64_MAX - 1)], "Range", inputs)


def test_reversing_no_steps_copies_the_sequence():
    """So says the specification; ONNX Runtime gives zeros."""
    expect(
        [ints([4, 2, 3], [1, 5, 6])], "ReverseSequence", [ints([1, 2, 3], [4, 5, 6]), ints(2, 0, 1)]
    )


def test_range_of_float16_counts_in_float32():
    expected = np.arange(2040, 2060).astype(np.float16)
    expect([expected], "Range", list(np.float16([2040, 2060, 1])), opset=27)


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.int2, ml_dtypes.float4_e2m1fn])
def test_constant_of_shape_fills_types_below_a_byte(dtype):
    value = numpy_helper.from_array(np.array([-2], dtype))
    expect([np.full((3, 3), -2, dtype)], "ConstantOfShape", [ints(3, 3)], value=value, opset=25)


def test_identity_passes_a_sequence_on():
    model = text_model(
        "(float[2, 3, 4] x) => (y) { s = SequenceConstruct(x, x) t = Identity(s)"
        "y = ConcatFromSequence<axis = 0>(t) }"
    )
    assert_same(run_tenon(model, [X], "--set", "disable=drop_identity"), [np.concatenate([X, X])])


@pytest.mark.parametrize(
    ("image", "block", "attrs", "n_blocks"),
    [
        ((9,), (3,), {"strides": [2]}, 4),
        ((5, 6), (2, 3), {"pads": [1, 0, 2, 3], "strides": [2, 1], "dilations": [1, 2]}, 20),
        ((4, 2), (2, 2), {}, 3),
        ((3, 4, 5), (2, 1, 3), {}, 24),
        ((1, 2), (3, 3), {"pads": [1, 1, 1, 1]}, 2),
    ],
)
def test_col2im_matches_the_reference(image, block, attrs, n_blocks):
    x = counting(2, 3 * int(np.prod(block)), n_blocks)
    check(*node_model("Col2Im", [x, ints(*image), ints(*block)], **attrs), oracle=run_reference)


@pytest.mark.parametrize(
    ("opcode", "inputs", "node", "message"),
    [
        ("Reshape", [X, ints(5, -1)], {}, r"cannot reshape float32\[2,3,4\] to \[5,\?\]"),
        ("Reshape", [X, ints(-1, -1)], {}, r"shape\[1\] is -1"),
        ("Reshape", [X, ints(1, 1, 24, 0)], {}, r"shape\[3\] is 0"),
        ("Reshape", [X, ints(2**62, 4, -1)], {}, "cannot reshape"),
        ("Reshape", [EMPTY, ints(0, -1)], {"allowzero": 1}, "cannot reshape"),
        ("Reshape", [ONE, np.ones(17, np.int64)], {}, "17"),
        ("Flatten", [X], {"axis": 4}, "axis 4"),
        ("Squeeze", [X, ints(1)], {}, r"axis 1 of float32\[2,3,4\]"),
        ("Unsqueeze", [X, ints(1, -4)], {}, "axis 1 is listed twice"),
        ("Transpose", [X], {"perm": [0, 1]}, "perm has 2 axes"),
        ("Transpose", [X], {"perm": [0, 1, 1]}, "axis 1 is listed twice"),
        ("Concat", [X, counting(2, 5, 4)], {"axis": 0}, r"float32\[2,5,4\].* 3 on axis 1"),
        ("Concat", [X, counting(2, 3)], {"axis": 0}, "rank 3"),
        ("Split", [X, ints(1, 2)], {"n_outputs": 2}, "add up to 3, but the axis has 2"),
        ("Split", [X, ints(3, -1)], {"n_outputs": 2}, r"split\[1\] cannot be -1"),
        ("Split", [X], {"n_outputs": 2, "axis": 1, "opset": 13}, "3 into 2 equal"),
        ("Split", [X], {"n_outputs": 2, "num_outputs": 3}, "num_outputs is 3"),
        ("Slice", [X, ints(0), ints(1), ints(0), ints(0)], {}, r"steps\[0\] is 0"),
        ("Slice", [X, ints(0, 0), ints(1)], {}, "2 starts, 1 ends"),
        ("Slice", [X, ints(0), ints(1), ints(3)], {}, "axis 3"),
        ("Expand", [X, ints(5)], {}, r"cannot expand float32\[2,3,4\] to \[5\]"),
        ("Expand", [X, ints(-1)], {}, r"shape\[0\] is -1"),
        ("Tile", [X, ints(1, 2)], {}, "repeats has 2"),
        ("Tile", [X, ints(1, 1, 2**62)], {}, "overflows"),
        ("Pad", [X, ints(1, 1)], {}, "pads has 2 values"),
        ("Pad", [X, ints(-3, 0, 0, 0, 0, 0)], {}, "axis 0 of size 2 by -3 and 0"),
        ("Pad", [X, ints(INT64_MAX, 0, 0, 0, 0, 0)], {}, "cannot pad axis 0"),
        ("Pad", [EMPTY, ints(0, 1, 0, 0, 0, 0)], {"mode": "edge"}, "axis 1 .* no element"),
        ("CenterCropPad", [X, ints(1)], {}, "1 values for 3 axes"),
        ("DepthToSpace", [IMAGE], {"blocksize": 4}, "multiple of 16"),
        ("SpaceToDepth", [IMAGE], {"blocksize": 0}, "blocksize is 0"),
        ("ReverseSequence", [X, ints(1, 3, 1)], {}, r"sequence_lens\[1\] is 3"),
        ("ReverseSequence", [X, ints(1, 1, 1)], {"time_axis": 1}, "time_axis is 1"),
        ("ConstantOfShape", [ints(2, -5)], {}, r"shape\[1\] is -5"),
        ("Range", list(ints(0, 5, 0)), {}, "from 0 to 5 in steps of 0"),
        ("Range", list(np.float32([0, np.nan, 1])), {}, "to nan"),
        ("Constant", [], {"value_int": 1, "value_float": 1.0}, "has 2"),
        ("Col2Im", [X, ints(9), ints(3)], {}, "7 blocks of 3 pixels"),
    ],
)
def test_a_bad_node_fails_with_its_values(opcode, inputs, node, message):
    with pytest.raises(TenonError, match=message):
        run_tenon(*node_model(opcode, inputs, **node))


LISTS = {
    "zero": ints(0),
    "one": ints(1),
    "last": ints(-1),
    "first": ints(INT64_MIN),
    "end": ints(INT64_MAX),
    "ones": ints(1, 1),
    "rows": ints(-1, 3),
    "no_pads": ints(0, 0, 0, 0),
    "shift": ints(0, 1, 0, -1),
    "no_columns": np.zeros((2, 0), np.float32),
}


def opcodes_around(node):
    """Check `node` between two others, and return what runs."""
    body = f"x = Neg(input) y = {node} output = Neg(y)"
    model = text_model(f"(float[N, 3] input) => (output) {{ {body} }}", **LISTS)
    check(model, [counting(2, 3)])
    return compiled_opcodes(model)


@pytest.mark.parametrize(
    "node",
    [
        "Identity(x)",
        "Reshape(x, rows)",
        "Flatten(x)",
        "Expand(x, ones)",
        "Tile(x, ones)",
        "Slice(x, zero, end)",
        "Pad(x, no_pads)",
        "Concat<axis = 0>(x)",
        "Concat<axis = 1>(no_columns, x)",
    ],
)
def test_a_node_that_moves_nothing_is_dropped(node):
    assert node.split("(")[0].split("<")[0] not in opcodes_around(node)


@pytest.mark.parametrize(
    "node", ["Slice(x, last, first, one, last)", "Slice(x, zero, one)", "Pad(x, shift)"]
)
def test_a_node_that_only_seems_to_keep_its_input_stays(node):
    assert node.split("(")[0] in opcodes_around(node)
