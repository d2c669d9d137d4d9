"""Attention recognised from its pieces: what is left of the graph, and that its results stay."""

import numpy as np
import pytest
from harness import ISAS, assert_same, check, compiled_opcodes, run_tenon, text_model

FUSED = "tenon::FusedAttention"
HEADS = """a = Transpose<perm = [0,2,1,3]>(q) b = Transpose<perm = [0,2,3,1]>(k)
           c = Transpose<perm = [0,2,1,3]>(v)"""
TAIL = "o = MatMul(p, c) y = Transpose<perm = [0,2,1,3]>(o)"
PLAIN = "s = MatMul(q, k) t = Add(s, bias) p = Softmax(t) y = MatMul(p, v)"
CONSTANTS = {
    "half": np.float32(0.5),
    "zero": np.float32(0),
    "lowest": np.finfo(np.float32).min,
    "never": np.float32(-np.inf),
}
FORMS = [
    "s = MatMul(a, b) p = Softmax(s)",
    "s = MatMul(a, b) t = Div(s, scale) u = Add(bias, t) p = Softmax<axis = 3>(u)",
    "d = Mul(a, half) e = Mul(scale, b) s = MatMul(d, e) t = Add(s, bias) p = Softmax(t)",
    "s = MatMul(a, b) t = Where(mask, s, lowest) u = Add(t, bias) p = Softmax(u)",
    "s = MatMul(a, b) t = Add(s, bias) u = Div(t, scale) w = Where(mask, never, u) p = Softmax(w)",
    "s = MatMul(a, b) t = Where(mask, s, never) p = Softmax(t)",
    "s = MatMul(a, b) t = Where(mask, s, never) u = Softmax(t) n = IsNaN(u) p = Where(n, zero, u)",
]


def model_for(body, feeds, outputs="y", dynamic=False, **constants):
    def declare(name, x):
        dims = ",".join("?" if dynamic else str(dim) for dim in x.shape)
        return f"{'bool' if x.dtype == bool else 'float'}{f'[{dims}]' if dims else ''} {name}"

    inputs = ", ".join(declare(name, x) for name, x in feeds.items())
    declared = ", ".join(f"float[] {name}" for name in outputs.split())
    return text_model(f"({inputs}) => ({declared}) {{ {body} }}", **CONSTANTS, **constants)


def normals(rng, **shapes):
    return {name: rng.standard_normal(shape).astype(np.float32) for name, shape in shapes.items()}


def head_feeds(rng, n_queries, n_keys):
    """The mask is all false for the first query, and all true for the second."""
    feeds = normals(
        rng,
        q=(2, n_queries, 3, 19),
        k=(2, n_keys, 3, 19),
        v=(2, n_keys, 3, 21),
        bias=(1, 3, n_queries, n_keys),
    )
    mask = rng.random((2, 1, n_queries, n_keys)) < 0.5
    mask[:, :, 0], mask[:, :, 1] = False, True
    return feeds | {"mask": mask, "scale": np.array(1.5, np.float32)}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("n_queries", "n_keys", "dynamic"), [(3, 37, True), (53, 131, False)])
def test_each_form_becomes_one_node_with_the_same_results(rng, form, n_queries, n_keys, dynamic):
    feeds = head_feeds(rng, n_queries, n_keys)
    model = model_for(f"{HEADS} {form} {TAIL}", feeds, dynamic=dynamic)
    assert compiled_opcodes(model) == [FUSED]
    for isa in ISAS:
        check(model, list(feeds.values()), isa=isa)


@pytest.mark.parametrize("rule", ["fuse_attention", "attention_absorbs_transpose"])
def test_a_rule_can_be_switched_off(rng, rule):
    feeds = head_feeds(rng, 9, 11)
    model = model_for(f"{HEADS} {FORMS[3]} {TAIL}", feeds)
    assert compiled_opcodes(model, "--set", f"disable={rule}")[-1] == "Transpose"
    check(model, list(feeds.values()), "--set", f"disable={rule}")


@pytest.mark.parametrize(
    ("q", "k", "v", "bias"),
    [
        ((9, 5), (5, 7), (7, 3), (7,)),
        ((4, 2, 5), (4, 5, 70), (4, 70, 3), (2, 1)),
        ((2, 3, 9, 5), (2, 1, 5, 7), (7, 3), ()),
        ((1, 5), (5, 7), (3, 7, 1), (2, 1, 9, 7)),
        ((2, 3, 1), (2, 1, 7), (2, 7, 4), (1, 7)),
        ((2, 3, 5), (2, 5, 1), (2, 7, 4), (3, 7)),
        ((2, 9, 5), (2, 5, 1), (2, 1, 4), (9, 1)),
    ],
)
def test_operands_broadcast_as_in_the_pieces(rng, q, k, v, bias):
    feeds = normals(rng, q=q, k=k, v=v)
    feeds["bias"] = np.asarray(rng.standard_normal(bias), np.float32)
    model = model_for(PLAIN, feeds, dynamic=True)
    assert compiled_opcodes(model) == [FUSED]
    check(model, list(feeds.values()))


@pytest.mark.parametrize("shown", ["s", "t", "p"])
def test_scores_that_are_read_elsewhere_stay(rng, shown):
    feeds = normals(rng, q=(2, 9, 5), k=(2, 5, 7), v=(2, 7, 3), bias=(7,))
    model = model_for(PLAIN, feeds, f"y {shown}")
    assert FUSED not in compiled_opcodes(model)
    check(model, list(feeds.values()))


def test_a_softmax_down_the_columns_is_not_attention(rng):
    feeds = normals(rng, q=(2, 7, 5), k=(2, 5, 7), v=(2, 7, 3), bias=(7,))
    model = model_for(PLAIN.replace("Softmax", "Softmax<axis = 1>"), feeds)
    assert FUSED not in compiled_opcodes(model)
    check(model, list(feeds.values()))


def test_a_key_transposed_in_three_dims_is_read_in_place(rng):
    feeds = head_feeds(rng, 9, 11)
    heads = HEADS.replace(
        "b = Transpose<perm = [0,2,3,1]>(k)",
        """f = Transpose<perm = [0,2,1,3]>(k) g = Reshape(f, flat)
           h = Transpose<perm = [0,2,1]>(g) b = Reshape(h, full)""",
    )
    shapes = {"flat": np.array([-1, 11, 19]), "full": np.array([2, 3, 19, 11])}
    model = model_for(f"{heads} {FORMS[2]} {TAIL}", feeds, **shapes)
    off = ("--set", "disable=unflatten_key_transpose")
    assert compiled_opcodes(model) == [FUSED]
    assert "Transpose" in compiled_opcodes(model, *off)
    check(model, list(feeds.values()))
    check(model, list(feeds.values()), *off)


def test_the_number_of_threads_changes_no_bit(rng):
    feeds = head_feeds(rng, 150, 300)
    model = model_for(f"{HEADS} {FORMS[1]} {TAIL}", feeds)
    one, three = (run_tenon(model, list(feeds.values()), "--threads", n) for n in (1, 3))
    assert_same(three, one, rtol=0, atol=0)
