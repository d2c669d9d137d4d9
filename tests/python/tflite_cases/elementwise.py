"""Functions, arithmetic, comparisons and conversions."""

import numpy as np
from tflite_models import NONE

from .draw import BYTES, I32, I64, F, case


@case("ABS CEIL COS ELU EXP FLOOR HARD_SWISH NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND")
@case("SIGN SIN SQUARE ZEROS_LIKE LOGISTIC TANH LOG_SOFTMAX L2_NORMALIZATION")
@case("ABS NEG SIGN ZEROS_LIKE", I32)
@case("LOGICAL_NOT", bool)
def unary(d, name):
    options = {"fused_activation_function": NONE} if name == "L2_NORMALIZATION" else {}
    return d.op(name, [d.data(low=-7, high=7)], **options)


@case("LOG SQRT RSQRT")
def positive(d, name):
    return d.op(name, [d.data(low=0.1)])


@case("ABS RELU RELU6 HARD_SWISH", np.int8)
def unary_rescaled(d, name):
    return d.op(name, [d.data()], d.result(4))


@case("LOGISTIC TANH", *BYTES)
@case("SOFTMAX", F, *BYTES)
def bounded(d, name):
    zero = 128 * (d.dtype is np.uint8)
    quant = (1 / 128, zero) if name == "TANH" else (1 / 256, zero - 128)
    options = {"beta": d.rng.uniform(0.5, 2)} if name == "SOFTMAX" else {}
    return d.op(name, [d.data()], d.result(quant=quant if d.is_quantized else None), **options)


@case("GELU LEAKY_RELU", F, np.int8)
def with_option(d, name):
    options = {"approximate": d.flag()} if name == "GELU" else {"alpha": d.rng.uniform(0, 2)}
    return d.op(name, [d.data()], d.result(), **options)


@case("ADD SUB MUL", F, I32, *BYTES, np.int16)
@case("DIV", F, I32)
def arithmetic(d, name):
    inputs = d.pair(0.5 if name == "DIV" else -3)
    return d.op(name, inputs, d.result(10), **d.activation())


@case("MAXIMUM MINIMUM", F, I32, np.int8)
@case("SQUARED_DIFFERENCE", F, I32)
@case("LOGICAL_AND LOGICAL_OR", bool)
@case("BITWISE_XOR RIGHT_SHIFT", I32)
def binary(d, name):
    return d.op(name, d.pair(quant=d.quant()))


@case("POW")
def power(d, name):
    return d.op(name, d.pair(0.1))


@case("ADD_N STABLEHLO_ADD STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_MINIMUM", F, I32)
def same_shapes(d, name):
    shape = d.shape()
    return d.op(name, [d.data(shape) for _ in range(3 if name == "ADD_N" else 2)])


@case("FLOOR_MOD FLOOR_DIV", F, I32)
def remainder(d, name):
    divisors = d.rng.choice([-3, -2, 2, 5], 4).astype(d.dtype)
    return d.op(name, [d.data([3, 4], -9, 9), d.input(divisors)])


@case("PRELU", F, np.int8)
def prelu(d, name):
    shape = d.image()
    return d.op(name, [d.data(shape), d.data([1, 1, shape[3]], -1, 1)], d.result())


@case("EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL", F, I32, np.int8)
def compare(d, name):
    return d.op(name, d.pair(2.5, d.quant()), bool)


@case("SELECT SELECT_V2", F, np.int8)
def select(d, name):
    shape, quant = d.shape(2), d.quant()
    some = shape[:1] if name == "SELECT" else shape[1:]
    condition = d.input(d.rng.random(some if d.flag() else shape) < 0.5)
    y = d.result(quant=quant)
    return d.op(name, [condition, d.data(shape, quant=quant), d.data(shape, quant=quant)], y)


@case("BUCKETIZE", F, I32)
def bucketize(d, name):
    return d.op(name, [d.data()], I32, boundaries=[-2.0, 0.0, 0.5, 3.0])


@case("FAKE_QUANT")
def fake_quant(d, name):
    return d.op(name, [d.data()], min=-d.rng.uniform(0, 2), max=2.5, num_bits=d.int(4, 8))


@case("CAST", F, I32, bool)
def cast(d, name):
    x = d.data()
    return [d.op(name, [x], dtype) for dtype in (F, I32, I64, bool, np.complex64)]


@case("BITCAST", I32)
def bitcast(d, name):
    halves = d.op(name, [d.data(high=1e8)], np.uint16)
    return [halves, d.op(name, [halves], np.uint32)]


@case("QUANTIZE", *BYTES, np.int16)
def quantize(d, name):
    codes = d.op(name, [d.input(d.rng.normal(size=d.shape()).astype(F))], d.result(2))
    return [codes, d.op(name, [codes], d.result(3)), d.op("DEQUANTIZE", [codes], F)]
