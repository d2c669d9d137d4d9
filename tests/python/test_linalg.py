"""Einsum and Det."""

import numpy as np
import pytest
from harness import TenonError, assert_same, compiled_opcodes, node_model, run_tenon
from onnx import helper

EQUATIONS = [
    ("ij,jk->ik", [(2, 3), (3, 4)]),
    ("bhqd, bhkd -> bqhk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
    ("abcd,dceF->Fbea", [(2, 3, 4, 5), (5, 4, 2, 3)]),
    ("ba,aC", [(2, 3), (3, 4)]),
    ("i,i", [4, 4]),
    ("i,j", [3, 4]),
    (",ij->ji", [(), (2, 3)]),
    ("ij,ij->ij", [(2, 1), (1, 3)]),
    ("ijk->j", [(2, 3, 4)]),
    ("ij->ij", [(2, 3)]),
    ("ii", [(3, 3)]),
    ("ijiki,k->ji", [(3, 2, 3, 4, 3), 4]),
    ("ij,jk,kl,m->li", [(2, 3), (3, 4), (4, 5), 2]),
    ("bi,bi,bi->b", [(1, 3), (2, 1), (2, 3)]),
    ("ijk,jkl->il", [(2, 1, 3), (4, 1, 5)]),
    ("ij,jk", [(2, 0), (0, 3)]),
    ("abj,jk", [(2, 0, 3), (3, 4)]),
    ("...ij,...jk", [(5, 1, 2, 3), (4, 3, 2)]),
    ("i...j,jk->k...i", [(2, 3, 4, 5), (5, 2)]),
    ("bi...,b...i->...b", [(2, 3), (2, 4, 5, 3)]),
    ("i...i->...i", [(3, 2, 4, 3)]),
    ("...a,ab...", [(4, 2), (2, 3, 5, 1)]),
    ("...,...", [(2, 1), 3]),
]
KNOWLEDGE = ["shapes", "ranks", "nothing"]


def einsum(equation, inputs, known="shapes"):
    """Run the node with this much known on load."""
    model, feeds = node_model("Einsum", inputs, equation=equation, dynamic=known != "shapes")
    if known == "nothing":
        for value in model.graph.input:
            value.CopyFrom(
                helper.make_tensor_value_info(value.name, value.type.tensor_type.elem_type, None)
            )
    return run_tenon(model, feeds)


@pytest.mark.parametrize("known", KNOWLEDGE)
@pytest.mark.parametrize(("equation", "shapes"), EQUATIONS, ids=[case[0] for case in EQUATIONS])
def test_einsum_agrees_with_numpy_whatever_is_known_on_load(rng, equation, shapes, known):
    inputs = [rng.standard_normal(shape, np.float32) for shape in shapes]
    assert_same(einsum(equation, inputs, known), [np.einsum(equation, *inputs)])


@pytest.mark.parametrize("known", KNOWLEDGE)
def test_an_ellipsis_left_out_of_the_output_is_summed_after_it_broadcasts(rng, known):
    a, b = rng.standard_normal((4, 1, 3)), rng.standard_normal((5, 3))
    assert_same(einsum("...i,...i->i", [a, b], known), [(a * b).sum((0, 1))])


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.uint64, np.float16, np.float64])
def test_einsum_serves_integers_and_all_floats(rng, dtype):
    inputs = [rng.integers(0, 12, shape).astype(dtype) for shape in [(2, 3, 4), (4, 5)]]
    assert_same(einsum("aij,jk->ik", inputs), [np.einsum("aij,jk->ik", *inputs)])


def test_a_batched_product_needs_no_other_node():
    inputs = [np.ones((2, 3, 4), np.float32), np.ones((2, 4, 5), np.float32)]
    (opcode,) = compiled_opcodes(node_model("Einsum", inputs, equation="bij,bjk->bik")[0])
    assert opcode.endswith("MatMul")


@pytest.mark.parametrize(
    ("equation", "shapes", "message"),
    [
        ("i$", [2], r'stray character at "\$"'),
        ("i,j", [2], 'more terms than inputs at ",j"'),
        ("i->i", [2, 2], 'no term for the next input at "->i"'),
        ("i..", [2], "ellipsis"),
        ("...i...", [2], "ellipsis"),
        ("i->ii", [2], 'output letter twice at "ii"'),
        ("i->j", [2], 'no input has at "j"'),
        ("a" * 99, [2], "more labels"),
        ("ijk", [(2, 3)], r"3 letters for input 0, which is float64\[2,3\]"),
        ("ij,jk", [(2, 3), (4, 5)], r"'j' is \[4\] in input 1, but \[3\]"),
        ("ii", [(1, 3)], r"'i' is \[3\] in input 0, but \[1\]"),
    ],
)
def test_bad_equations_are_refused_with_the_place(equation, shapes, message):
    with pytest.raises(TenonError, match=message):
        einsum(equation, [np.ones(shape) for shape in shapes])


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,ij", [(2, 3), (3, 2)]),
        ("ii", [(2, 8)]),
        ("ij", [(2, 3, 4)]),
        ("ij", [(2, 3, 1)]),
        ("ij", [2]),
        ("...ij", [3]),
    ],
)
def test_shapes_that_turn_out_wrong_in_the_run_are_refused(equation, shapes):
    with pytest.raises(TenonError, match="Einsum"):
        einsum(equation, [np.ones(shape) for shape in shapes], "nothing")


@pytest.mark.parametrize(("dtype", "rtol"), [("f4", 1e-6), ("f8", 1e-10), ("f2", 1e-3)])
@pytest.mark.parametrize("shape", [(1, 1), (3, 2, 7, 7), (700, 3, 3), (2, 0, 0), (0, 2, 2)])
def test_det_agrees_with_numpy(rng, dtype, rtol, shape):
    x = rng.standard_normal(shape).astype(dtype)
    expected = np.linalg.det(x.astype(np.float64)).astype(dtype)
    assert_same(run_tenon(*node_model("Det", [x])), [expected], rtol=rtol, atol=0)


def test_det_pivots_and_survives_singular_and_badly_scaled_matrices():
    x = np.stack(
        [np.eye(4)[[1, 0, 2, 3]], np.ones((4, 4)), np.diag([1e200, 1e200, 1e-200, 1e-200])]
    )
    assert_same(run_tenon(*node_model("Det", [x])), [np.float64([-1, 0, 1])])


def test_det_refuses_what_is_not_square():
    with pytest.raises(TenonError, match=r"square matrices, but is float64\[2,3\]"):
        run_tenon(*node_model("Det", [np.ones((2, 3))]))
