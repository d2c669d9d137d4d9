"""A Mul and an Add by constants, and a Relu after them, in one pass."""

import numpy as np
import pytest
from harness import ISAS, check, compiled_opcodes, text_model

FUSED = "tenon::MulAdd"


def chain(rng, scale_shape, shift_shape, outputs="float[] y"):
    x, scale, shift = (
        np.asarray(rng.standard_normal(shape), np.float32)
        for shape in ((3, 5, 37), scale_shape, shift_shape)
    )
    body = "a = Mul(scale, x) b = Add(a, shift) y = Relu(b)"
    return text_model(f"(float[3,5,37] x) => ({outputs}) {{ {body} }}", scale=scale, shift=shift), x


@pytest.mark.parametrize("shapes", [((37,), (37,)), ((5, 1), (5, 1)), ((), (2, 1, 1, 37))])
def test_the_chain_is_one_node_however_it_broadcasts(rng, shapes):
    model, x = chain(rng, *shapes)
    assert compiled_opcodes(model) == [FUSED]
    for isa in ISAS:
        check(model, [x], isa=isa)


@pytest.mark.parametrize(
    ("rule", "shown", "left"),
    [
        ("fuse_mul_add", "a", ["Mul", "Add", "Relu"]),
        ("mul_add_absorbs_relu", "b", [FUSED, "Relu"]),
    ],
)
def test_a_rule_rests_when_switched_off_or_its_operand_is_read(rng, rule, shown, left):
    for outputs, args in [
        ("float[] y", ("--set", f"disable={rule}")),
        (f"float[] y, float[] {shown}", ()),
    ]:
        model, x = chain(rng, (37,), (37,), outputs)
        assert compiled_opcodes(model, *args) == left
        check(model, [x], *args)


@pytest.mark.parametrize("last", ["Relu", "Tanh"])
def test_the_activation_of_a_product_is_not_rewritten(rng, last):
    body = f"p = MatMul(x, w) s = Sigmoid(p) a = Mul(s, two) b = Add(a, shift) y = {last}(b)"
    x, w = rng.standard_normal((2, 5, 5), np.float32)
    constants = {"w": w, "two": np.float32(2), "shift": np.float32(-1)}
    model = text_model(f"(float[5,5] x) => (float[] y) {{ {body} }}", **constants)
    assert compiled_opcodes(model) == ["tenon::MatMul"]
    check(model, [x])
