"""Elementwise operators and quantisation."""

import numpy as np
from onnx import TensorProto, helper
from schema_values import element, held, tensor

from .registry import FILTER, IMAGE, WINDOW, add, first_input

add("Acos Asin Atanh", X=[-0.5, 0, 0.25])
add(
    "Abs Ceil Celu Elu Floor Gelu HardSigmoid HardSwish LeakyRelu Neg Relu Round Shrink Sign",
    X=lambda case: [0, 1, 3] if "uint" in case["T"] else [-2.5, -1, 0, 1.5, 3],
)
add("Selu", X=[-1, 2])
add("Add Sub Mul Div Pow And Or Xor Equal Greater Less")
add("Pow", opsets=(1, 1), Y=(3,), broadcast=1, axis=1, expect=lambda case, x, y: [x**y])
for name, function in {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "And": np.logical_and,
    "Or": np.logical_or,
    "Xor": np.logical_xor,
    "Equal": np.equal,
    "Greater": np.greater,
    "Less": np.less,
}.items():
    add(
        name,
        opsets=(1, 6),
        B=(2,),
        broadcast=1,
        axis=0,
        expect=lambda case, a, b, function=function: [function(a, b[:, None])],
    )
add("Erf", X=[0, 1, 2, 6])
add("BitShift", direction="LEFT")
add("Clip", min=2, max=3)
add("IsInf", X=[1, np.inf, -np.inf], expect=lambda case, x: [np.isinf(x)])
add("IsNaN", X=[1, np.nan], expect=lambda case, x: [np.isnan(x)])
add("Mod", fmod=1)
add("PRelu", X=lambda case: [1, 2] if "uint" in case["T"] else [-1, 2], slope=[3, 2])


def common_numbers(case):
    """Numbers that all types of the case hold exactly."""
    numbers = np.array([1, 0, 2, -1, 0.5, 4])
    return numbers[np.all([held(numbers, t) == numbers for t in case.types.values()], axis=0)]


def width(type_name):
    code = element(type_name)
    name = TensorProto.DataType.Name(code)
    if name.endswith(("INT2", "INT4")) or name.startswith("FLOAT4"):
        return 2 if name.endswith("2") else 4
    return 8 * helper.tensor_dtype_to_np_dtype(code).itemsize


def bits_as(numbers, source, target):
    bits = tensor(numbers, element(source))
    return bits.view(helper.tensor_dtype_to_np_dtype(element(target)))


add("Cast CastLike", X=common_numbers, expect=first_input)
add(
    "BitCast",
    X=lambda case: [0, 1] if "bool" not in case["T2"] else [0, 0],
    where=lambda case: width(case["T1"]) == width(case["T2"]),
    expect=lambda case, x: [bits_as(x, case["T1"], case["T2"])],
)

# Quantisation. The numbers fit in two bits.

add("QuantizeLinear", x=[0, 2, 2], y_scale=2, y_zero_point=0, expect=[[0, 1, 1]])
add("DequantizeLinear", x=[0, 1, 1], x_scale=2, x_zero_point=0, expect=[[0, 2, 2]])
add("MatMulInteger", B=(3, 2), a_zero_point=1, b_zero_point=2)
add("ConvInteger", x=IMAGE, w=FILTER, x_zero_point=1, w_zero_point=2, **WINDOW)
add(
    "QLinearConv",
    x=IMAGE,
    x_scale=2,
    x_zero_point=1,
    w=FILTER,
    w_scale=0.5,
    w_zero_point=1,
    y_scale=1,
    y_zero_point=3,
    B=(3,),
    **WINDOW,
)
add(
    "QLinearMatMul",
    a=[[1, 2]],
    a_scale=2,
    a_zero_point=0,
    b=[[1, 2], [3, 1]],
    b_scale=0.5,
    b_zero_point=0,
    y_scale=0.5,
    y_zero_point=0,
    expect=[[[14, 8]]],
)
