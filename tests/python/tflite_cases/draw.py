"""The table of recipes, the model that one draws, and the check of it against LiteRT."""

import numpy as np
from tflite_models import NONE, RELU, RELU6, RELU_N1_TO_1, Model, check, run_litert

CASES = {}
F, I32, I64 = np.float32, np.int32, np.int64


def case(names, *variants):
    """Register a recipe for these operators, once for each variant."""

    def register(recipe):
        for name in names.split():
            for variant in variants or [F]:
                label = getattr(variant, "__name__", variant)
                CASES[f"{name}-{label}"] = recipe, name, variant
        return recipe

    return register


class Draw(Model):
    """A model under construction. If `is_open`, arguments are fed and dims are dynamic.

    A `dtype` of int8, uint8 or int16 stands for quantised numbers.
    """

    def __init__(self, rng, dtype, is_open):
        super().__init__()
        self.rng, self.dtype, self.is_open = rng, dtype, is_open
        self.is_quantized = dtype in (np.int8, np.uint8, np.int16)
        self.tolerance = {"steps": int(self.is_quantized)}
        self.closed = []  # the tensors whose dims a converter never leaves open

    def int(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def flag(self):
        return self.int(0, 1) == 1

    def shape(self, least=1, most=4):
        return [self.int(1, 5) for _ in range(self.int(least, most))]

    def image(self, channels=None, n_axes=2):
        sizes = [self.int(7, 11) for _ in range(n_axes)]
        return [self.int(1, 2), *sizes, channels or self.int(1, 6)]

    def axis(self, rank):
        return self.int(-rank, rank - 1)

    def activation(self):
        choices = [NONE, RELU, RELU6, RELU_N1_TO_1]
        return {"fused_activation_function": choices[self.int(0, 3)]}

    def quant(self, reach=4):
        """A scale and a zero point for numbers up to about `reach`."""
        if not self.is_quantized:
            return None
        zero = {np.int8: 0, np.uint8: 128}.get(self.dtype)
        scale = reach * self.rng.uniform(1, 1.3) / (2 ** (np.iinfo(self.dtype).bits - 1))
        return scale, 0 if zero is None else zero + self.int(-20, 20)

    def array(self, shape, low=-3, high=3, quant=None):
        real = self.rng.uniform(low, high, shape)
        if quant:
            return np.round(real / quant[0] + quant[1]).astype(self.dtype)
        if self.dtype is bool:
            return real > 0
        return (real if self.dtype is F else np.round(real * 5)).astype(self.dtype)

    def data(self, shape=None, low=-3, high=3, quant=None):
        quant = quant or self.quant()
        return self.input(
            self.array(self.shape() if shape is None else shape, low, high, quant), quant
        )

    def pair(self, low=-3, quant=None):
        shape = self.shape()
        other = [dim if self.flag() else 1 for dim in shape[self.int(0, len(shape) - 1) :]]
        return [self.data(shape, low, quant=quant), self.data(other, low, quant=quant)]

    def argument(self, value, dtype=I32):
        return (self.input if self.is_open else self.constant)(np.asarray(value, dtype))

    def result(self, reach=8, quant=None):
        return self.tensor(self.dtype, quant=quant or self.quant(reach))

    def layer(self, shape, axis, x):
        """Weights with their output channels along `axis`, and a bias, for the input `x`."""
        real = self.rng.uniform(-1, 1, shape) / np.sqrt(np.prod(shape) / shape[axis])
        bias = self.rng.normal(size=shape[axis])
        if not self.is_quantized:
            return self.constant(real.astype(F)), self.constant(bias.astype(F))
        scale = np.abs(real).max() / 100
        if self.dtype is np.uint8:
            w = self.constant(np.round(real / scale + 120).astype(np.uint8), (scale, 120))
        else:
            scale *= self.rng.uniform(0.8, 1.2, shape[axis])
            w = self.constant(self.rng.integers(-127, 128, shape, np.int8), (scale, 0, axis))
        scale = F(scale) * self.tensors[x].quantization.scale
        wide = I64 if self.dtype is np.int16 else I32
        return w, self.constant(np.round(bias / scale).astype(wide), (scale, 0))

    def window(self, *axes, dilates=True):
        options = {"padding": self.int(0, 1)}
        for axis in axes:
            options[f"stride_{axis}"] = self.int(1, 3)
            if dilates:
                options[f"dilation_{axis}_factor"] = self.int(1, 2)
        return options


def check_case(label, rng, is_open):
    recipe, name, variant = CASES[label]
    d = Draw(rng, variant, is_open)
    d.returns(recipe(d, name))
    run_litert(d)
    if is_open:
        d.open_dims()
        for index in d.closed:
            d.tensors[index].shapeSignature = None
    check(d, **d.tolerance)


BYTES = np.int8, np.uint8
