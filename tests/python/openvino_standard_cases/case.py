"""What a case is, how it is checked, and random tensors to make one of."""

from dataclasses import dataclass, field

import numpy as np
from arrays import pick
from harness import assert_same
from openvino_layers import Net

MAKERS = {}


@dataclass
class Case:
    """Inputs in `constants` must be constants, and those in `lists` keep their shape declared."""

    kind: str
    opset: int
    inputs: list
    attrs: dict = field(default_factory=dict)
    constants: tuple = ()
    lists: tuple = ()
    n_outputs: int = 1
    expected: list | None = None  # where OpenVINO's CPU plugin is no oracle
    equal: "Case | None" = None  # or takes only another form of this case
    folds: bool = False  # the oracle is OpenVINO's constant folding

    def add_to(self, net, feeds, constants, dynamic):
        operands = []
        for i, x in enumerate(map(np.asarray, self.inputs)):
            if i in constants:
                operands.append(net.constant(x))
            else:
                operands.append(net.parameter(x, dynamic and i not in self.lists))
                feeds.append(x)
        net.results(net.layer(self.kind, self.opset, operands, self.n_outputs, **self.attrs))

    def __str__(self):
        inputs = [x.tolist() if x.size < 9 else x.shape for x in map(np.asarray, self.inputs)]
        return f"{self.kind}-{self.opset} {inputs} {self.attrs}"


def check_cases(cases):
    """Tenon must agree on each case with fixed dims and constant lists, and with neither."""
    ours, theirs, our_feeds, their_feeds = Net(), Net(), [], []
    for case in cases:
        fixed = (*case.constants, *case.lists)
        case.add_to(ours, our_feeds, fixed, dynamic=False)
        case.add_to(ours, our_feeds, case.constants, dynamic=True)
        if case.expected is None:
            asked = case.equal or case
            asked.add_to(theirs, their_feeds, range(9) if case.folds else fixed, dynamic=False)
    actual = iter(ours.run_tenon(our_feeds))
    oracle = iter(theirs.run_openvino(their_feeds) if len(theirs.layers) else [])
    for case in cases:
        expected = case.expected or [next(oracle) for _ in range(case.n_outputs)]
        for form in ("fixed", "open"):
            try:
                assert_same([next(actual) for _ in expected], expected, rtol=2e-4, atol=2e-5)
            except AssertionError as error:
                raise AssertionError(f"{case}, with {form} dims") from error


def layers(kinds):
    """Register a function of a generator and a layer's type, for each of these types."""

    def register(function):
        MAKERS.update({kind: function for kind in kinds.split()})
        return function

    return register


def dims(rng, least_rank=1, most_rank=4, most=5):
    return [int(n) for n in rng.integers(1, most + 1, rng.integers(least_rank, most_rank + 1))]


def floats(rng, shape, low=-3, high=3):
    return np.asarray(rng.uniform(low, high, shape), np.float32)


def integers(rng, shape, low=-9, high=9, dtype=np.int32):
    return np.asarray(rng.integers(low, high + 1, shape), dtype)


def flags(rng, shape):
    return np.asarray(rng.random(shape) < 0.5)


def numbers(rng, shape):
    return pick(rng, floats, integers)(rng, shape)


def index_list(rng, values):
    return np.asarray(values, pick(rng, np.int32, np.int64))


def some_axes(rng, rank, least=1):
    axes = rng.permutation(rank)[: rng.integers(least, rank + 1)]
    return index_list(rng, axes - rank * rng.integers(2, size=len(axes)))


def narrowed(rng, shape):
    """A shape that broadcasts to `shape`."""
    return [pick(rng, n, n, 1) for n in shape[rng.integers(len(shape) + 1) :]]


def window(rng, n_axes):
    """A kernel's shape, and the attributes of a window that fits 5 places."""
    kernel = rng.integers(1, 4, n_axes)
    return kernel, {
        "strides": rng.integers(1, 4, n_axes),
        "dilations": rng.integers(1, 3, n_axes),
        "pads_begin": rng.integers(0, kernel),
        "pads_end": rng.integers(0, kernel),
        "auto_pad": pick(rng, "explicit", "explicit", "valid", "same_upper", "SAME_LOWER"),
    }
