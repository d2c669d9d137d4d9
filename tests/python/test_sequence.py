"""Sequences and optionals, against ONNX Runtime, NumPy and Python's lists."""

import ml_dtypes
import numpy as np
import pytest
from harness import TenonError, assert_same, check, run_tenon, text_model

ITEMS = [np.array([1, 2]), np.array([3]), np.array([4, 5, 6])]


def edit_model(edit):
    """A model that shows the sequence `edit` of `s`, `x` and the position `p`."""
    return text_model(
        f"""(seq(int64[]) s, int64[1] x, int64[] p) => (int64[] joined, int64 n) {{
            edited = {edit}
            joined = ConcatFromSequence<axis = 0>(edited)
            n = SequenceLength(edited) }}"""
    )


@pytest.mark.parametrize(
    ("edit", "position"),
    [("SequenceInsert(s, x)", 0), ("SequenceErase(s)", 0), ("SequenceConstruct(x, x)", 0)]
    + [("SequenceInsert(s, x, p)", p) for p in (-3, -1, 0, 2, 3)]
    + [("SequenceErase(s, p)", p) for p in (-3, -1, 1)],
)
def test_edits_match_onnxruntime(edit, position):
    check(edit_model(edit), [ITEMS, np.array([9]), np.array(position)])


def test_sequences_that_grow_from_one_another_stay_apart():
    edits = {
        "ab": "SequenceInsert(one, b)",
        "abc": "SequenceInsert(ab, c)",
        "abd": "SequenceInsert(ab, d)",
        "abca": "SequenceInsert(abc, a)",
        "bca": "SequenceErase(abca, zero)",
        "bc": "SequenceErase(bca)",
        "bcd": "SequenceInsert(bc, d)",
        "abcab": "SequenceInsert(abca, b)",
    }
    inputs = ", ".join(f"string[1] {letter}" for letter in "abcd")
    outputs = ", ".join(f"string[] joined_{name}" for name in edits)
    body = " ".join(f"{name} = {edit}" for name, edit in edits.items())
    joins = " ".join(f"joined_{name} = ConcatFromSequence<axis = 0>({name})" for name in edits)
    text = f"({inputs}) => ({outputs}) {{ one = SequenceConstruct(a) {body} {joins} }}"
    feeds = [np.array([letter], object) for letter in "abcd"]
    actual = run_tenon(text_model(text, zero=0), feeds)
    assert ["".join(letters) for letters in actual] == list(edits)


def test_a_loop_appends_ten_thousand_items():
    model = text_model("""(int64 n) => (int64[] y) {
        empty = SequenceEmpty<dtype = 7>()
        all = Loop(n, , empty) <body = turn (int64 i, bool c, seq(int64[]) before)
            => (bool d, seq(int64[]) after) { d = Identity(c) after = SequenceInsert(before, i) }>
        y = ConcatFromSequence<axis = 0, new_axis = 1>(all) }""")
    assert_same(run_tenon(model, [np.array(10_000)]), [np.arange(10_000)])


AT = "(seq(int64[]) s, int32 p) => (int64[] y) { y = SequenceAt(s, p) }"


@pytest.mark.parametrize("position", [-3, -1, 0, 2])
def test_positions_count_as_in_python(position):
    assert_same(run_tenon(text_model(AT), [ITEMS, np.array(position, np.int32)]), [ITEMS[position]])


@pytest.mark.parametrize("position", [-4, 3])
def test_a_position_beyond_the_items_is_an_error(position):
    with pytest.raises(TenonError, match=f"position {position} is out of range .* 3 items"):
        run_tenon(text_model(AT), [ITEMS, np.array(position, np.int32)])


@pytest.mark.parametrize(
    ("edit", "position", "message"),
    [
        ("SequenceInsert(s, x, p)", 4, "position 4 is out of range for a sequence of 3 items"),
        ("SequenceErase(s, p)", -(2**63), f"position {-(2**63)} is out of range"),
        ("SequenceErase(s, p)", [0, 1], r"one element, but is int64\[2\]"),
        ("SequenceEmpty<dtype = 7>()", 0, "no items to join"),
        ("SequenceEmpty<dtype = 99>()", 0, "dtype 99 is no element type"),
        ("SequenceInsert(floats, x) floats = SequenceEmpty()", 0, r"int64\[1\] cannot go into"),
        ("SequenceInsert(s, p)", [[1]], r"item 3 is int64\[1,1\], which does not join int64\[2\]"),
    ],
)
def test_a_bad_edit_is_an_error_with_its_values(edit, position, message):
    with pytest.raises(TenonError, match=message):
        run_tenon(edit_model(edit), [ITEMS, np.array([9]), np.array(position)])


def split_model(element, split, join):
    """A model that cuts `x`, and shows the last part and all parts joined again."""
    return text_model(
        f"""({element}[] x, int64[] lengths) => ({element}[] last, {element}[] joined) {{
            parts = SplitToSequence{split}
            last = SequenceAt(parts, end)
            joined = ConcatFromSequence<{join}>(parts) }}""",
        end=-1,
    )


@pytest.mark.parametrize(
    ("split", "lengths", "join"),
    [
        ("(x)", 0, "axis = -1"),
        ("<axis = 1, keepdims = 0>(x)", 0, "axis = -1, new_axis = 1"),
        ("<axis = -1, keepdims = 0>(x)", 0, "axis = 0, new_axis = 1"),
        ("<axis = 1>(x, lengths)", 2, "axis = 1"),
        ("<axis = 2>(x, lengths)", 9, "axis = 0"),
        ("<axis = 1, keepdims = 0>(x, lengths)", [1, 0, 4], "axis = -2"),
    ],
)
def test_splitting_and_joining_match_onnxruntime(rng, split, lengths, join):
    x = rng.standard_normal((2, 5, 3)).astype(np.float32)
    check(split_model("float", split, join), [x, np.array(lengths)])


@pytest.mark.parametrize(
    ("element", "dtype"),
    [("bool", bool), ("float16", "e"), ("complex128", "D"), ("uint4", ml_dtypes.uint4)],
)
@pytest.mark.parametrize("rows", [0, 3])
def test_parts_of_any_type_join_to_the_whole(rng, element, dtype, rows):
    x = rng.integers(0, 4, (rows, 7)).astype(dtype)
    model = split_model(element, "<axis = 1>(x, lengths)", "axis = 1")
    assert_same(run_tenon(model, [x, np.array([1, 3, 3])]), [x[:, 4:], x])


def test_strings_survive_splitting_and_joining():
    x = np.array([["a", "", "bcd"], ["é", "f", "g"]], object)
    model = split_model("string", "<axis = 1, keepdims = 0>(x)", "axis = 0, new_axis = 1")
    assert_same(run_tenon(model, [x, np.array(0)]), [x[:, 2], x.T])


@pytest.mark.parametrize(
    ("axis", "lengths", "message"),
    [
        (0, 0, "split must be positive, but is 0"),
        (0, [2, 2], r"adds up to 4, but axis 0 of float32\[5\] has 5"),
        (0, [6, -1], r"split\[1\] cannot be -1"),
        (0, [2**63 - 1, 2**63 - 1, 7], r"split\[1\] cannot be"),
        (0, [[5]], "must have rank 1"),
        (1, 1, "axis 1 is out of range for rank 1"),
    ],
)
def test_a_bad_split_is_an_error_with_its_values(axis, lengths, message):
    model = split_model("float", f"<axis = {axis}>(x, lengths)", "axis = 0")
    with pytest.raises(TenonError, match=message):
        run_tenon(model, [np.zeros(5, np.float32), np.array(lengths)])


def optional_model(maker):
    return text_model(
        f"""(float[2] x) => (bool has, float[] y) {{
            maybe = {maker} has = OptionalHasElement(maybe) y = OptionalGetElement(maybe) }}"""
    )


@pytest.mark.parametrize("maker", ["Optional(x)", "Identity(x)"])
def test_an_optional_or_a_plain_tensor_yields_its_content(maker):
    x = np.float32([1, 2])
    assert_same(run_tenon(optional_model(maker), [x]), [True, x])


@pytest.mark.parametrize(
    ("maker", "message"),
    [("Optional<type: type_proto = float[2]>()", "is empty"), ("Optional()", "type is required")],
)
def test_an_optional_without_content_yields_an_error(maker, message):
    with pytest.raises(TenonError, match=message):
        run_tenon(optional_model(maker), [np.float32([1, 2])])
