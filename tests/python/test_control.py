"""If, Loop, Scan and SequenceMap, against ONNX Runtime and sums done by hand."""

import ml_dtypes
import numpy as np
import pytest
from arrays import normal, strings
from harness import TenonError, assert_same, check, compiled_opcodes, run_tenon, text_model

TRUE, FALSE = np.array(True), np.array(False)


BRANCHES = """y = If(c) <
    then_branch = t () => (float[] a) { a = Add(x, x) },
    else_branch = e () => (float[] b) { b = ReduceSum<keepdims = 0>(x) }>"""


@pytest.mark.parametrize("condition", [TRUE, FALSE])
def test_if_branches_may_differ_in_rank(rng, condition):
    model = text_model(f"(bool c, float[N,3] x) => (float[] y) {{ {BRANCHES} }}")
    check(model, [condition, normal(rng, 2, 3)])


@pytest.mark.parametrize("condition", [TRUE, FALSE])
def test_if_with_a_constant_condition_becomes_its_branch(rng, condition):
    model = text_model(f"(float[N,3] x) => (float[] y) {{ {BRANCHES} }}", c=condition)
    assert "If" not in compiled_opcodes(model)
    check(model, [normal(rng, 2, 3)])


def test_a_shape_error_in_a_branch_shows_only_if_it_runs(rng):
    model = text_model(
        """(bool c, float[2,3] x) => (float[] y) { y = If(c) <
            then_branch = t () => (float[] a) { a = Neg(x) },
            else_branch = e () => (float[] b) { b = MatMul(x, x) }> }"""
    )
    x = normal(rng, 2, 3)
    assert_same(run_tenon(model, [TRUE, x]), [-x])
    with pytest.raises(TenonError, match="MatMul"):
        run_tenon(model, [FALSE, x])


@pytest.mark.parametrize("condition", [TRUE, FALSE])
@pytest.mark.parametrize("is_constant", [False, True])
def test_if_wraps_a_tensor_when_its_other_branch_gives_an_optional(condition, is_constant):
    model = text_model(
        f"""(float[2] x {"" if is_constant else ", bool c"}) => (bool y) {{
            maybe = If(c) <
                then_branch = t () => (float[2] a) {{ a = Neg(x) }},
                else_branch = e () => (optional(float[2]) b) {{
                    b = Optional<type: type_proto = float[2]>() }}>
            y = OptionalHasElement(maybe) }}""",
        **({"c": condition} if is_constant else {}),
    )
    feeds = [np.float32([1, 2])] + [condition] * (not is_constant)
    assert_same(run_tenon(model, feeds), [condition])


@pytest.mark.parametrize(
    ("condition", "else_branch", "message"),
    [
        ([True, False], "(float[] b) { b = Neg(x) }", r"one element, but is bool\[2\]"),
        ([True], "(int64[] b) { b = Shape(x) }", r"both float32\[1\] and int64\[1\]"),
        ([True], "(float[] b, float[] d) { b = Neg(x) d = Abs(x) }", "but has 0 and 2"),
    ],
)
def test_a_bad_if_is_an_error_with_its_values(condition, else_branch, message):
    model = text_model(
        f"""(bool[N] c, float[1] x) => (float[] y) {{ y = If(c) <
            then_branch = t () => (float[] a) {{ a = Abs(x) }},
            else_branch = e () => {else_branch}> }}"""
    )
    with pytest.raises(TenonError, match=message):
        run_tenon(model, [np.array(condition), np.float32([1])])


def loop_model(step, element="float", head="n, c", opset=21, **constants):
    """A Loop over `v` whose `step` makes `again`, `next` and `seen` from `i`, `go` and `v`."""
    return text_model(
        f"""(int64 n, bool c, {element}[N] x) => ({element}[] last, {element}[] history) {{
            last, history = Loop({head}, x) <body = step (int64 i, bool go, {element}[M] v)
                => (bool again, {element}[] next, {element}[] seen) {{ {step} }}> }}""",
        opset,
        **constants,
    )


@pytest.mark.parametrize("head", ["n, c", 'n, ""', '"", c'])
@pytest.mark.parametrize("count", [2, 9])
@pytest.mark.parametrize("opset", [11, 21])
def test_loop_ends_by_count_or_by_condition(rng, head, count, opset):
    step = "again = Less(i, four) next = Add(v, x) seen = Mul(next, v)"
    check(loop_model(step, head=head, opset=opset, four=4), [np.array(count), TRUE, normal(rng, 3)])


@pytest.mark.parametrize(("count", "condition"), [(0, TRUE), (-3, TRUE), (5, FALSE)])
def test_loop_without_turns_knows_the_shape_of_its_slices(rng, count, condition):
    model = loop_model("again = Identity(go) next = Neg(v) seen = Concat<axis = 0>(v, v)")
    x = normal(rng, 3)
    assert_same(run_tenon(model, [np.array(count), condition, x]), [x, np.zeros((0, 6), "f")])


def test_a_carried_value_may_change_its_shape(rng):
    model = loop_model("again = Identity(go) next = Concat<axis = 0>(v, x) seen = ReduceSum(v)")
    check(model, [np.array(40), TRUE, normal(rng, 3)])


def test_loop_keeps_the_strings_of_every_turn():
    step = "again = Identity(go) next = StringConcat(v, x) seen = StringConcat(x, v)"
    x = strings("a", "", "é")
    actual = run_tenon(loop_model(step, "string"), [np.array(30), TRUE, x])
    assert_same(actual, [x * 31, np.stack([x * n for n in range(2, 32)])])


def test_loop_stacks_elements_smaller_than_a_byte():
    model = loop_model("again = Identity(go) next = Identity(v) seen = Identity(v)", "int4")
    x = np.array([-8, 7, 3], ml_dtypes.int4)
    assert_same(run_tenon(model, [np.array(3), TRUE, x]), [x, np.stack([x] * 3)])


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_body_may_return_its_inputs_in_another_order(count):
    model = text_model(
        """(int64 n, int64 x, int64 y) => (int64 p, int64 q, int64[] turns) {
            p, q, turns = Loop(n, "", x, y) <body = step (int64 i, bool go, int64 a, int64 b)
                => (bool go, int64 i, int64 a, int64 b) {}> }"""
    )
    queue = [-2, -1, *range(count)]
    actual = run_tenon(model, [np.array(count), np.array(-1), np.array(-2)])
    assert_same(actual, [queue[-1], queue[-2], queue[:-2]])


def test_nested_loops_read_the_values_around_them(rng):
    step = """again = Identity(go)
        next = Loop(i, "", v) <body = inner (int64 j, bool on, float[] w)
            => (bool more, float[] u) { more = Identity(on) t = Mul(w, x) u = Sub(t, v) }>
        seen = Neg(next)"""
    check(loop_model(step), [np.array(4), TRUE, normal(rng, 3)])


def test_a_long_loop_stacks_every_turn():
    model = loop_model("again = Identity(go) next = Add(v, x) seen = Identity(v)", "int64")
    actual = run_tenon(model, [np.array(100_000), TRUE, np.array([1])])
    assert_same(actual, [[100_001], np.arange(1, 100_001)[:, None]])


@pytest.mark.parametrize(
    ("again", "following", "seen", "message"),
    [
        ("Not(go)", "Shape(v)", "Neg(v)", "output 0 cannot be both float32.* and int64"),
        ("Neg(v)", "Neg(v)", "Neg(v)", "condition must be bool, but is float32"),
        ("Less(v, v)", "Neg(v)", "Neg(v)", r"one element, but is bool\[3\]"),
        ("Not(go)", "Neg(v)", "SequenceConstruct(v)", "output 1 can only stack tensors"),
        ("Or(go, go)", "Concat<axis = 0>(v, v)", "Neg(v)", r"float32\[3\] and then float32\[6\]"),
    ],
)
def test_a_bad_loop_is_an_error_with_its_values(rng, again, following, seen, message):
    model = loop_model(f"again = {again} next = {following} seen = {seen}")
    with pytest.raises(TenonError, match=message):
        run_tenon(model, [np.array(3), TRUE, normal(rng, 3)])


def scan_model(attrs="", step="Add(total, product)", opset=21, lengths=""):
    """A Scan that sums the products of two inputs' slices, and stacks sums and products."""
    return text_model(
        f"""({"int64[B] n," if lengths == "n," else ""} float[] s, float[] x, float[] y)
            => (float[] last, float[] sums, float[] products) {{
            last, sums, products = Scan({lengths} s, x, y) <num_scan_inputs = 2, {attrs}
                body = step (float[] total, float[] a, float[] b)
                => (float[] next, float[] sum, float[] product) {{
                    product = Mul(a, b) next = {step} sum = Identity(next) }}> }}""",
        opset,
    )


@pytest.mark.parametrize("opset", [11, 21])
@pytest.mark.parametrize(
    ("attrs", "x_shape", "y_shape"),
    [
        ("", (5, 2, 3), (5, 3)),
        ("scan_input_directions = [1, 0], scan_output_directions = [0, 1],", (5, 2, 3), (5, 3)),
        ("scan_input_axes = [1, -1], scan_output_axes = [2, -2],", (2, 5, 3), (3, 5)),
        ("scan_input_axes = [2, 0], scan_input_directions = [1, 1],", (2, 3, 5), (5,)),
    ],
)
def test_scan_follows_its_axes_and_directions(rng, opset, attrs, x_shape, y_shape):
    feeds = [normal(rng, 2, 3), normal(rng, *x_shape), normal(rng, *y_shape)]
    model = scan_model(attrs, opset=opset)
    expected = scan_by_hand(model, *feeds)
    assert_same(run_tenon(model, feeds), expected)


def scan_by_hand(model, state, *scanned):
    lists = {attr.name: attr.ints for attr in model.graph.node[0].attribute}
    axes_in, back_in, axes_out, back_out = (
        lists.get(f"scan_{end}_{what}", [0, 0])
        for end in ("input", "output")
        for what in ("axes", "directions")
    )
    x, y = (np.moveaxis(scanned[i], axes_in[i], 0)[:: 1 - 2 * back_in[i]] for i in (0, 1))
    products = np.stack([a * b for a, b in zip(x, y, strict=True)])
    stacked = [state + products.cumsum(0), products]
    placed = (np.moveaxis(stacked[i][:: 1 - 2 * back_out[i]], 0, axes_out[i]) for i in (0, 1))
    return [stacked[0][-1], *placed]


def test_scan_of_no_slices_keeps_its_state(rng):
    feeds = [normal(rng, 2, 3), normal(rng, 0, 2, 3), normal(rng, 0, 3)]
    actual = run_tenon(scan_model("scan_output_axes = [0, 1],"), feeds)
    assert_same(actual, [feeds[0], np.zeros((0, 2, 3), "f"), np.zeros((2, 0, 3), "f")])


@pytest.mark.parametrize(
    ("element", "x"),
    [
        ("string", strings(["a", "", "bc"], ["d", "é", "f"], ["g", "h", "i"])),
        ("int4", np.arange(-4, 5).reshape(3, 3).astype(ml_dtypes.int4)),
    ],
)
def test_scan_moves_strings_and_packed_elements(element, x):
    model = text_model(
        f"""({element}[3] s, {element}[3,3] x) => ({element}[] last, {element}[] y) {{
            last, y = Scan(s, x) <num_scan_inputs = 1, scan_input_axes = [1],
                scan_output_axes = [1], body = delay ({element}[3] before, {element}[3] now)
                => ({element}[3] now, {element}[3] before) {{}}> }}"""
    )
    assert_same(run_tenon(model, [x[0], x]), [x[:, 2], np.stack([x[0], x[:, 0], x[:, 1]], 1)])


@pytest.mark.parametrize("lengths", [None, [4, 2, 1], [0, 3, 4]])
def test_scan_of_opset_8_takes_batch_entries_one_by_one(rng, lengths):
    model = scan_model("directions = [0, 1],", opset=8, lengths="n," if lengths else '"",')
    s, x, y = normal(rng, 3, 2), normal(rng, 3, 4, 2), normal(rng, 3, 4, 2)
    sums, products = np.zeros_like(x), np.zeros_like(x)
    for b, n in enumerate(lengths or [4] * 3):
        products[b, :n] = x[b, :n] * y[b, :n][::-1]
        sums[b, :n] = s[b] + products[b, :n].cumsum(0)
    actual = run_tenon(model, ([np.array(lengths)] if lengths else []) + [s, x, y])
    assert_same(actual, [s + products.sum(1), sums, products])


@pytest.mark.parametrize(
    ("options", "y_shape", "message"),
    [
        ({}, (4, 3), r"share one length, but it is 5 and then axis 0 of float32\[4,3\]"),
        ({}, (), "input 2 must have rank 1 or more"),
        ({"attrs": "scan_input_axes = [0, 2],"}, (5, 3), "axis 2 is out of range for rank 2"),
        ({"attrs": "scan_output_axes = [0, -3],"}, (5, 3), "axis -3 is out of range for rank 2"),
        ({"attrs": "scan_input_axes = [0],"}, (5, 3), "must have 2 entries, but has 1"),
        ({"attrs": "scan_output_directions = [0, 2],"}, (5, 3), "0 or 1, but holds 2"),
        ({"step": "Concat<axis = 0>(total, a)"}, (5, 3), r"float32\[3\] into float32\[6\]"),
    ],
)
def test_a_bad_scan_is_an_error_with_its_values(rng, options, y_shape, message):
    with pytest.raises(TenonError, match=message):
        run_tenon(scan_model(**options), [normal(rng, 3), normal(rng, 5, 3), normal(rng, *y_shape)])


def test_scan_of_opset_8_refuses_a_length_beyond_its_input(rng):
    feeds = [np.array([5]), normal(rng, 1, 2), normal(rng, 1, 4, 2), normal(rng, 1, 4, 2)]
    with pytest.raises(TenonError, match=r"sequence_lens\[0\] must be from 0 to 4, but is 5"):
        run_tenon(scan_model(opset=8, lengths="n,"), feeds)


SEQUENCE_MAP = """(seq(float[]) xs, seq(float[]) ys, float[1] z) => (float[] sums, int64[] shapes) {
    p, q = SequenceMap(xs, ys, z) <body = each (float[] x, float[] y, float[1] w)
        => (float[] sum, int64[] shape) { sum = Sum(x, y, w) shape = Shape(x) }>
    sums = ConcatFromSequence<axis = 0>(p)
    shapes = ConcatFromSequence<axis = 0>(q) }"""


def test_sequence_map_pairs_items_and_repeats_tensors(rng):
    xs, ys = ([normal(rng, n) for n in (2, 0, 5, 5)] for _ in range(2))
    check(text_model(SEQUENCE_MAP), [xs, ys, normal(rng, 1)])


def test_sequence_map_refuses_sequences_of_different_lengths(rng):
    x = normal(rng, 1)
    with pytest.raises(TenonError, match="input 1 has 1 items, but input 0 has 2"):
        run_tenon(text_model(SEQUENCE_MAP), [[x, x], [x], x])
