"""What a case is, how it is checked, and the dice that draw one."""

import itertools
from dataclasses import dataclass, field

import numpy as np
import onnx
from harness import assert_same, node_model, run_tenon
from openvino_layers import Net

F32, I32, I64 = np.float32, np.int32, np.int64
DRAWERS = {}


@dataclass
class Case:
    kind: str
    opset: int
    inputs: list
    attrs: dict = field(default_factory=dict)
    n_outputs: int = 1
    n_data: int = 1  # the inputs after these are arguments, which OpenVINO gets as constants
    fixed: tuple = ()  # inputs that Tenon needs as constants too
    folds: bool = False  # OpenVINO gets only constants, so its reference code does the work
    expected: list = None
    atol: float = 2e-5

    def __post_init__(self):
        self.inputs = [np.asarray(x) for x in self.inputs]

    def __str__(self):
        inputs = [x.tolist() if x.size < 9 else f"{x.dtype}{x.shape}" for x in self.inputs]
        return f"{self.kind}-{self.opset} {inputs} {self.attrs}"

    def model(self, runtime=False, dynamic=False):
        """Return the layer and its feeds, with the arguments given in the run or as constants."""
        constants = self.fixed if runtime else range(self.n_data, len(self.inputs))
        attrs = {key: value for key, value in self.attrs.items() if np.size(value)}
        model, feeds = node_model(
            f"openvino::{self.kind}",
            self.inputs,
            opset=self.opset,
            n_outputs=self.n_outputs,
            constants=constants,
            dynamic=dynamic,
            **attrs,
        )
        if self.kind == "StridedSlice" and runtime:
            model.graph.input[1].type.tensor_type.shape.dim[0].dim_value = self.inputs[1].size
        return model, feeds


def ask_openvino(cases):
    """Fill in the expected outputs. One model holds all the layers, which saves much time."""
    cases = [case for case in cases if case.expected is None]
    net, feeds = Net(), []
    for case in cases:
        n_data = 0 if case.folds else case.n_data
        data, arguments = case.inputs[:n_data], case.inputs[n_data:]
        operands = [*map(net.parameter, data), *map(net.constant, arguments)]
        net.results(net.layer(case.kind, case.opset, operands, case.n_outputs, **case.attrs))
        feeds += data
    outputs = iter(net.run_openvino(feeds) if cases else [])
    for case in cases:
        case.expected = [next(outputs) for _ in range(case.n_outputs)]


def side_by_side(models):
    whole = onnx.compose.add_prefix(models[0], "0/")
    for i, model in enumerate(models[1:], 1):
        whole.graph.MergeFrom(onnx.compose.add_prefix_graph(model.graph, f"{i}/"))
    return whole


def check_cases(cases):
    """Tenon must give the expected outputs for constant and run-time arguments and dims."""
    ask_openvino(cases)
    for opset in {case.opset for case in cases}:
        forms = itertools.product(cases, (False, True), (False, True))
        forms = [form for form in forms if form[0].opset == opset]
        models, feeds = zip(*(case.model(*how) for case, *how in forms), strict=True)
        outputs = iter(run_tenon(side_by_side(models), [x for some in feeds for x in some]))
        for case, runtime, dynamic in forms:
            try:
                actual = [next(outputs) for _ in range(case.n_outputs)]
                assert_same(actual, case.expected, atol=case.atol)
            except AssertionError as error:
                raise AssertionError(f"{case} {runtime=} {dynamic=}") from error


class Dice:
    def __init__(self, rng):
        self.rng = rng

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def int(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def ints(self, low, high, n):
        return self.rng.integers(low, high + 1, n).tolist()

    def flip(self):
        return self.pick(False, True)

    def tensor(self, shape, dtype=F32):
        if np.dtype(dtype).kind == "f":
            return np.asarray(self.rng.standard_normal(shape), dtype)
        return np.asarray(self.rng.integers(0 if dtype == np.uint8 else -99, 100, shape), dtype)

    def data(self, low=1, high=4, dtypes=(F32, F32, I32, np.uint8)):
        return self.tensor(self.ints(1, 5, self.int(low, high)), self.pick(*dtypes))

    def index(self, values):
        return np.asarray(values, self.pick(I32, I64))

    def axes(self, rank, least=1):
        return self.rng.permutation(rank)[: self.int(least, rank)].tolist()

    def signed(self, axis, rank):
        return axis - rank * self.flip()


def drawer(function):
    DRAWERS[function.__name__] = function
    return function


def draw(name, rng, n):
    dice = Dice(rng)
    return [DRAWERS[name](dice) for _ in range(n)]
