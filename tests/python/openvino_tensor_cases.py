"""Seeded random cases for the OpenVINO layers that index, rearrange, pool and normalise.

`DRAWERS` has a function for each layer that draws one case. Its expected outputs come from the
`openvino` package, unless the case brings its own.
"""

import itertools
import math
from dataclasses import dataclass, field

import numpy as np
import onnx
from harness import assert_same, node_model, run_tenon
from openvino_layers import Net, openvino_layer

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


@drawer
def gather(d):
    x, opset = d.data(), d.pick(1, 7, 8, 8)
    axis = d.int(0, x.ndim - 1)
    n, n_batch = x.shape[axis], d.int(0, axis) if opset > 1 else 0
    low, high = d.pick((-n, n - 1), (-n - 2, n + 1)) if opset == 8 else (0, n - 1)
    indices = d.index(d.ints(low, high, [*x.shape[:n_batch], *d.ints(1, 3, d.int(0, 2))]))
    stated = d.signed(n_batch, indices.ndim) if n_batch < indices.ndim else n_batch
    axis = d.index(d.signed(axis, x.ndim)).reshape(d.pick((), (1,)))
    case = Case("Gather", opset, [x, indices, axis], {"batch_dims": stated} if opset > 1 else {})
    case.folds = n_batch > 0  # the CPU plugin picks the wrong slices of some batches
    # On an index out of range, OpenVINO may read past its data; so it gets one in range instead.
    is_in_range = (indices >= -n) & (indices < n)
    if not is_in_range.all():
        inputs = [x, indices % n, axis]
        (picked,) = openvino_layer("Gather", 8, inputs, constants=range(3), **case.attrs)
        n_before = axis.item() % x.ndim
        mask = np.expand_dims(is_in_range, tuple(range(n_batch, n_before)))
        case.expected = [picked * mask.reshape(mask.shape + (1,) * (x.ndim - n_before - 1))]
    return case


@drawer
def strided_slice(d):
    x = d.data()
    kinds = [d.pick("slice", "slice", "shrink_axis") for _ in range(d.int(1, x.ndim))]
    dims = list(x.shape[: len(kinds)])
    if d.flip():
        at = d.int(0, len(kinds))
        dims = [*x.shape[:at], 1, *x.shape[x.ndim - len(kinds) + at :]]
        kinds.insert(at, "ellipsis")
    for _ in range(d.pick(0, 0, 1, 2)):
        at = d.int(0, len(kinds))
        kinds.insert(at, "new_axis")
        dims.insert(at, 1)
    pairs = list(zip(kinds, dims, strict=True))
    begin = [d.int(-n, n + 2 if kind == "slice" else n - 1) for kind, n in pairs]
    end = [d.int(-n - 2, n + 2) for n in dims]
    stride = [d.pick(1, 1, 2, -1, -3) if kind == "slice" else 1 for kind in kinds]
    attrs = {
        f"{name}_mask": [int(kind == name) for kind in kinds]
        for name in ("new_axis", "shrink_axis", "ellipsis")
    }
    for name in ("begin_mask", "end_mask"):
        attrs[name] = [int(kind == "slice" and d.flip()) for kind in kinds]
    lists = [begin, end] if set(stride) == {1} and d.flip() else [begin, end, stride]
    case = Case("StridedSlice", 1, [x, *d.index(lists)], attrs)
    # The CPU plugin misplaces the other entries after a new axis.
    case.folds = "new_axis" in kinds
    return case


def operands(d, dtype):
    """Return a dividend, a divisor, the attributes, and the divisor as NumPy would take it."""
    a = d.data(dtypes=[dtype])
    rule, first = d.pick("numpy", "numpy", "none", "pdpd"), d.int(0, a.ndim - 1)
    shape = [d.pick(1, n) for n in a.shape[first:]]
    attrs, n_missing = {"auto_broadcast": rule}, 0
    if rule == "pdpd":
        n_missing = d.int(0, len(shape) - 1)
        attrs["auto_broadcast.auto_broadcast_axis"] = first
    b = d.tensor(a.shape if rule == "none" else shape[: len(shape) - n_missing], dtype)
    b = np.where(abs(b) < 0.1, dtype(3), b)
    return a, b, attrs, b.reshape(b.shape + (1,) * n_missing)


@drawer
def divide(d):
    dtype, floors = d.pick(F32, I32, I64, np.int8, np.uint8), d.flip()
    a, b, attrs, aligned = operands(d, dtype)
    case = Case("Divide", 1, [a, b], {**attrs, "m_pythondiv": floors})
    # The CPU plugin may forget pdpd, and always cuts integer quotients towards zero.
    if dtype == F32 and attrs["auto_broadcast"] == "pdpd":
        case.expected = [a / aligned]
    elif dtype != F32:
        case.expected = [(np.floor if floors else np.trunc)(a / aligned).astype(dtype)]
    return case


@drawer
def floor_mod(d):
    a, b, attrs, aligned = operands(d, d.pick(F32, I32, I64))
    asks_openvino = a.dtype == F32 and attrs["auto_broadcast"] != "pdpd"
    return Case("FloorMod", 1, [a, b], attrs, expected=None if asks_openvino else [a % aligned])


def window(d, n_axes, dilates=True):
    """Return a kernel's size, the other attributes, and a size of image that it fits."""
    kernel, dilations = d.ints(1, 3, n_axes), d.ints(1, 1 + dilates, n_axes)
    attrs = {
        "strides": d.ints(1, 3, n_axes),
        "pads_begin": [d.int(0, k - 1) for k in kernel],
        "pads_end": [d.int(0, k - 1) for k in kernel],
        "auto_pad": d.pick("explicit", "explicit", "valid", "same_upper", "same_lower"),
        **({"dilations": dilations} if dilates else {}),
    }
    size = [(k - 1) * step + d.int(1, 5) for k, step in zip(kernel, dilations, strict=True)]
    return kernel, attrs, size


@drawer
def max_pool(d):
    opset, n_axes = d.pick(1, 8, 14), d.int(1, 3)
    kernel, attrs, size = window(d, n_axes, dilates=opset > 1)
    roundings = ["floor", "ceil", "ceil_torch"][: 3 if opset == 14 else 2]
    if "same" in attrs["auto_pad"] and np.less(kernel, attrs["strides"]).any():
        roundings = ["floor"]  # rounding up, OpenVINO can give more than the specification's size
    attrs |= {"kernel": kernel, "rounding_type": d.pick(*roundings)}
    if opset > 1:
        attrs["axis"] = d.signed(d.int(0, n_axes + 1), n_axes + 2)
        attrs["index_element_type"] = d.pick("i32", "i64")
    x = d.tensor([*d.ints(1, 3, 2), *size], d.pick(F32, F32, np.int8) if opset > 1 else F32)
    return Case("MaxPool", opset, [x], attrs, n_outputs=1 + (opset > 1))


@drawer
def mvn(d):
    x, attrs = d.data(2, 5, [F32]), {"eps": d.pick(1e-3, 0.5), "normalize_variance": d.flip()}
    if d.int(0, 3) == 0:
        return Case("MVN", 2, [x], {**attrs, "across_channels": d.flip()}, atol=2e-4)
    axes = d.pick(d.axes(x.ndim), list(range(d.int(0, x.ndim - 1), x.ndim)))
    attrs["eps_mode"] = d.pick("inside_sqrt", "outside_sqrt")
    return Case("MVN", 6, [x, d.index([d.signed(i, x.ndim) for i in axes])], attrs, atol=2e-4)


@drawer
def normalize_l2(d):
    x = d.data(2, 4, [F32])
    axes = d.index([d.signed(axis, x.ndim) for axis in d.axes(x.ndim, 0)])
    attrs = {"eps": d.pick(1e-6, 2.0), "eps_mode": d.pick("add", "max")}
    return Case("NormalizeL2", 1, [x, axes], attrs)


@drawer
def grn(d):
    return Case("GRN", 1, [d.data(2, 4, [F32])], {"bias": d.pick(1e-6, 0.5)})


@drawer
def lrn(d):
    x, size = d.data(3, 4, [F32]), d.int(1, 6)
    axes = d.pick([1], list(range(2, x.ndim)), d.axes(x.ndim))
    attrs = {"alpha": 0.7, "beta": d.pick(0.75, 0.4), "bias": 2.0, "size": size}
    case = Case("LRN", 1, [x, d.index(axes)], attrs, fixed=(1,))
    # The CPU plugin has only the channels, or all that comes after them, and only a whole bias.
    if axes not in ([1], list(range(2, x.ndim))):
        sums = x * x
        for axis in axes:
            at = np.arange(x.shape[axis])
            is_near = abs(at - at[:, None]) <= (size - 1) // 2
            sums = np.moveaxis(np.moveaxis(sums, axis, -1) @ is_near.astype(F32), -1, axis)
        case.expected = [x / (2 + 0.7 / size ** len(axes) * sums) ** attrs["beta"]]
    return case


@drawer
def pad(d):
    x, opset, mode = d.data(), d.pick(1, 12), d.pick("constant", "edge", "reflect", "symmetric")
    most = [{"reflect": n - 1, "symmetric": n}.get(mode, 4) for n in x.shape]
    least = [-((n - 1) // 2) * (opset == 12) for n in x.shape]
    pads = d.index([[d.int(*bounds) for bounds in zip(least, most, strict=True)] for _ in "be"])
    value = [x.dtype.type(d.pick(0, 7))] * d.flip()
    return Case("Pad", opset, [x, *pads, *value], {"pad_mode": mode})


def new_sizes(d, x, axes, attrs):
    """Against aliasing, a linear filter narrows on an axis that grows. Where it would just touch a
    pixel, rounding decides between that and 0; so the axis grows little."""
    is_narrow = attrs["mode"] == "linear" and attrs["antialias"]
    most = [int(1.4 * n) if is_narrow else 14 for n in x.shape]
    return d.index([x.shape[axis] if axis < 2 else d.int(1, most[axis]) for axis in axes])


@drawer
def interpolate_1(d):
    n_axes = d.int(2, 3)
    x = d.tensor([*d.ints(1, 2, 2), *d.ints(2, 7, n_axes)])
    mode = d.pick("nearest", "linear", "cubic") if n_axes == 2 else d.pick("nearest", "linear")
    axes = d.pick(list(range(2, x.ndim)), list(range(x.ndim)))
    attrs = {"mode": mode, "axes": axes, "align_corners": d.flip(), "antialias": d.flip()}
    for name in ("pads_begin", "pads_end"):
        attrs[name] = d.pick([0], [0], [0, 0, *d.ints(0, 1, n_axes)])
    return Case(
        "Interpolate", 1, [x, new_sizes(d, x, axes, attrs)], attrs, folds=attrs["antialias"]
    )


@drawer
def interpolate(d):
    opset, by_scales = d.pick(4, 11), d.flip()
    modes = ["nearest", "nearest", "linear", "linear_onnx", "cubic"]
    mode = d.pick(*modes, *["bilinear_pillow", "bicubic_pillow"] * (opset == 11))
    n_axes = d.int(2, 3) if mode in modes[:4] else 2
    x = d.tensor([*d.ints(1, 3, 2), *d.ints(2, 9, n_axes)])
    has_axes = "pillow" in mode or d.flip()
    axes = list(range(2 * has_axes, x.ndim))
    attrs = {
        "mode": mode,
        "shape_calculation_mode": "scales" if by_scales else "sizes",
        "coordinate_transformation_mode": d.pick(
            "half_pixel",
            "pytorch_half_pixel",
            "asymmetric",
            "tf_half_pixel_for_nn",
            "align_corners",
        ),
        "nearest_mode": d.pick(
            "round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "simple"
        ),
        "antialias": d.flip(),
        "cube_coeff": d.pick(-0.75, -0.5),
    }
    for name in ("pads_begin", "pads_end"):
        attrs[name] = d.pick([0], [0] * x.ndim, [0, 0, *d.ints(0, 2, n_axes)])
    factors = [
        0.5,
        0.6,
        0.8,
        1,
        1.1,
        *[1.5, 2, 2.7, 3] * (mode != "linear" or not attrs["antialias"]),
    ]
    sizes = new_sizes(d, x, axes, attrs)
    scales = F32([1 if axis < 2 else d.pick(*factors) for axis in axes])
    lists = [sizes, scales] if opset == 4 else [scales if by_scales else sizes]
    # The CPU plugin ignores antialias.
    folds = attrs["antialias"] and mode == "linear"
    return Case("Interpolate", opset, [x, *lists, *[d.index(axes)] * has_axes], attrs, folds=folds)


@drawer
def top_k(d):
    opset, shape = d.pick(1, 3, 11), d.ints(1, 7, d.int(1, 4))
    axis = d.int(0, len(shape) - 1)
    x = d.rng.permutation(math.prod(shape)).reshape(shape).astype(d.pick(F32, I32))
    attrs = {"axis": d.signed(axis, x.ndim), "mode": d.pick("max", "min")}
    attrs |= {"sort": d.pick("value", "index"), "index_element_type": d.pick("i32", "i64")}
    if opset == 11:
        attrs["stable"] = True
        x %= 4
    return Case("TopK", opset, [x, d.index(d.int(1, shape[axis]))], attrs, n_outputs=2)


@drawer
def bucketize(d):
    x = d.rng.integers(-9, 10, d.ints(1, 5, d.int(1, 3))).astype(d.pick(F32, I32, I64))
    bounds = np.sort(d.rng.integers(-8, 9, d.int(1, 12))).astype(d.pick(F32, I32, I64))
    attrs = {"output_type": d.pick("i32", "i64"), "with_right_bound": d.flip()}
    return Case("Bucketize", 3, [x, bounds], attrs)


@drawer
def scatter_update(d):
    x = d.data()
    axis = d.int(0, x.ndim - 1)
    indices = d.index(d.rng.permutation(x.shape[axis])[: d.int(1, x.shape[axis])])
    indices = indices.reshape(d.pick((-1,), (1, -1), () if indices.size == 1 else (-1, 1)))
    updates = d.tensor(x.shape[:axis] + indices.shape + x.shape[axis + 1 :], x.dtype)
    inputs = [x, indices, updates, d.index(d.signed(axis, x.ndim))]
    expected = x.copy()
    expected[(slice(None),) * axis + (indices,)] = updates
    # The CPU plugin takes no scalar index.
    return Case("ScatterUpdate", 3, inputs, expected=None if indices.ndim else [expected])


@drawer
def scatter_elements_update(d):
    x, opset = d.data(dtypes=(F32, I32)), d.pick(3, 12, 12, 12)
    axis = d.int(0, x.ndim - 1)
    shape = [d.int(1, n) for n in x.shape]
    indices = d.rng.integers(-x.shape[axis] * (opset == 12), x.shape[axis], shape)
    attrs = (
        {"reduction": d.pick("none", "sum", "prod", "min", "max", "mean")} if opset == 12 else {}
    )
    attrs |= {"use_init_val": d.flip()} if opset == 12 else {}
    updates = d.tensor(shape, x.dtype) % 5 - 2
    inputs = [x, d.index(indices), updates, d.index(d.signed(axis, x.ndim))]
    # The CPU plugin cuts the mean of integers towards zero; the specification rounds it down.
    folds = attrs.get("reduction") == "mean" and x.dtype == I32
    return Case("ScatterElementsUpdate", opset, inputs, attrs, folds=folds)


@drawer
def one_hot(d):
    opset, depth, dtype = d.pick(1, 16), d.int(1, 5), d.pick(F32, I32, np.uint8)
    indices = d.index(d.ints(-depth - 1, depth + 1, d.ints(1, 4, d.int(1, 3))))
    attrs = {"axis": d.signed(d.int(0, indices.ndim), indices.ndim + 1)}
    if opset == 16:
        attrs["negative_indices_mode"] = d.pick("ignore_negative", "normalize")
    return Case("OneHot", opset, [indices, d.index(depth), dtype(7), dtype(2)], attrs)


@drawer
def eye(d):
    sizes = [d.int(0, 5), d.int(0, 5), d.int(-6, 6)]
    inputs = [d.index(n).reshape(d.pick((), (1,))) for n in sizes]
    inputs += [d.index(d.ints(1, 3, d.int(1, 2)))] * d.flip()
    return Case("Eye", 9, inputs, {"output_type": d.pick("f32", "i32", "i64", "u8")}, n_data=0)


def pooled_adaptively(d, kind, **arguments):
    n_axes = d.int(1, 3)
    x = d.tensor([d.int(1, 2), d.pick(1, 3, 16, 35), *d.ints(1, 9 - n_axes, n_axes)])
    sizes = d.pick(d.ints(1, 7, n_axes), [1] * n_axes, [math.gcd(n, 6) for n in x.shape[2:]])
    return Case(kind, 8, [x, d.index(sizes)], **arguments)


@drawer
def adaptive_avg_pool(d):
    return pooled_adaptively(d, "AdaptiveAvgPool")


@drawer
def adaptive_max_pool(d):
    attrs = {"index_element_type": "i32"}  # the CPU plugin has no other
    return pooled_adaptively(d, "AdaptiveMaxPool", attrs=attrs, n_outputs=2)


@drawer
def avg_pool_backprop(d):
    """The oracle is the transpose of the matrix that OpenVINO's AvgPool multiplies by."""
    kernel, attrs, size = window(d, d.int(1, 2), dilates=False)
    attrs |= {"kernel": kernel, "exclude-pad": d.flip()}
    basis = np.eye(math.prod(size), dtype=F32).reshape(-1, 1, *size)
    (matrix,) = openvino_layer("AvgPool", 1, [basis], rounding_type="floor", **attrs)
    deltas = d.tensor([d.int(1, 2), d.pick(2, 17), *matrix.shape[2:]])
    shape = [*deltas.shape[:2], *size]
    expected = deltas.reshape(*shape[:2], -1) @ matrix.reshape(len(basis), -1).T
    return Case(
        "AvgPoolBackprop", 1, [deltas, d.index(shape)], attrs, expected=[expected.reshape(shape)]
    )


@drawer
def blocks(d):
    n_axes, block, widens = d.int(1, 3), d.int(1, 3), d.flip()
    pixels = [n * (1 if widens else block) for n in d.ints(1, 3, n_axes)]
    n_channels = d.int(1, 3) * (block**n_axes if widens else 1)
    x = d.tensor([d.int(1, 2), n_channels, *pixels], d.pick(F32, np.uint8))
    attrs = {"block_size": block, "mode": d.pick("blocks_first", "depth_first")}
    return Case("DepthToSpace" if widens else "SpaceToDepth", 1, [x], attrs)


@drawer
def shuffle_channels(d):
    shape, group = d.ints(1, 4, d.int(1, 5)), d.int(1, 3)
    axis = d.pick(min(1, len(shape) - 1), d.int(0, len(shape) - 1))
    shape[axis] *= group
    attrs = {"axis": d.signed(axis, len(shape)), "group": group}
    return Case("ShuffleChannels", 3, [d.tensor(shape, d.pick(F32, np.uint8))], attrs)


@drawer
def roll(d):
    x, n = d.data(), d.int(1, 4)
    axes = d.ints(-x.ndim, x.ndim - 1, n)
    shift = d.pick(d.ints(-11, 11, n), d.int(-11, 11))
    # The CPU plugin reads past a lone shift.
    expected = None if np.ndim(shift) else [np.roll(x, shift, axes)]
    return Case("Roll", 7, [x, d.index(shift), d.index(axes)], expected=expected)


@drawer
def extract_image_patches(d):
    sizes, window_attrs, size = window(d, 2)
    attrs = {"sizes": sizes, "strides": window_attrs["strides"], "rates": window_attrs["dilations"]}
    attrs["auto_pad"] = d.pick("valid", "same_upper", "same_lower")
    x = d.tensor([*d.ints(1, 3, 2), *size], d.pick(F32, np.uint8))
    return Case("ExtractImagePatches", 3, [x], attrs)


@drawer
def round_(d):
    x = d.data(dtypes=[I32]).astype(F32) / 4
    x.flat[0] = d.pick(0.49999997, -0.49999997, 2**23 + 1, 1e30)
    mode = d.pick("half_to_even", "half_away_from_zero")
    return Case("Round", 5, [x], {"mode": mode}, folds=True, atol=0)


ROUNDINGS = {
    "round_nearest_toward_even": np.rint,
    "round_nearest_upward": lambda x: np.floor(x + 0.5),
    "round_nearest_downward": lambda x: np.ceil(x - 0.5),
    "round_nearest_toward_infinity": lambda x: np.trunc(x + np.copysign(0.5, x)),
    "round_nearest_toward_zero": lambda x: np.copysign(np.ceil(abs(x) - 0.5), x),
    "round_toward_infinity": lambda x: np.copysign(np.ceil(abs(x)), x),
    "round_toward_zero": np.trunc,
    "round_up": np.ceil,
    "round_down": np.floor,
}


@drawer
def quantize(d):
    x = d.data(dtypes=[I32]).astype(d.pick(F32, F32, np.float64)) / 4
    x.flat[0] = d.pick(1e12, -1e12, 0.5)
    axes, dtype = sorted(d.axes(x.ndim, 0)), d.pick(np.int8, np.uint8, np.int16, I32)
    shape = [x.shape[axis] for axis in axes]
    scale = np.asarray(2.0 ** d.rng.integers(-3, 2, shape), x.dtype)
    zero_point, mode = d.tensor(shape, dtype), d.pick(*ROUNDINGS, "round_nearest_toward_even")
    spread = [n if axis in axes else 1 for axis, n in enumerate(x.shape)]
    codes = ROUNDINGS[mode](np.float64(x) / scale.reshape(spread)) + zero_point.reshape(spread)
    expected = [codes.clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)]
    attrs = {"axes": axes, "round_mode": mode}
    return Case("Quantize", 1, [x, scale, zero_point], attrs, expected=expected)


def binary_net(x, w, attrs):
    """The CPU plugin takes only what a FakeQuantize of two levels gives, and packed weights."""
    net = Net()
    bounds = [net.constant(np.full((1, x.shape[1], 1, 1), v, F32)) for v in (0.5, 0.5, 0, 1)]
    bits = net.layer("FakeQuantize", 1, [net.parameter(x), *bounds], levels=2)
    packed = np.packbits(w, bitorder="little").tobytes()
    place = {"offset": len(net.weights), "size": len(packed)}
    net.weights += packed
    weights = net.layer("Const", 1, [], element_type="u1", shape=w.shape, **place)
    net.results(net.layer("BinaryConvolution", 1, bits + weights, **attrs))
    return net


@drawer
def binary_convolution(d):
    """The CPU plugin is right only for whole bytes of channels, and without dilations."""
    kernel, attrs, size = window(d, 2, dilates=False)
    attrs |= {"dilations": [1, 1], "mode": "xnor-popcount", "pad_value": d.pick(-1.0, 0.0, 1.0)}
    x = F32(d.ints(0, 1, [d.int(1, 2), d.pick(8, 24, 32), *size]))
    w = np.uint8(d.ints(0, 1, [d.int(1, 5), x.shape[1], *kernel]))
    expected = binary_net(x, w, attrs).run_openvino([x])
    return Case("BinaryConvolution", 1, [x, w], attrs, expected=expected, atol=0)


@drawer
def deformable_convolution(d):
    opset, (kernel, attrs, size) = d.pick(1, 8, 8), window(d, 2)
    group, deformable_group = d.int(1, 2), d.int(1, 2)
    attrs |= {"group": group, "deformable_group": deformable_group}
    if opset == 8:
        attrs["bilinear_interpolation_pad"] = d.flip()
    x = d.tensor([d.int(1, 2), 2 * d.int(1, 2), *size])
    w = d.tensor([group * d.int(1, 3), x.shape[1] // group, *kernel])
    pads = np.add(attrs["pads_begin"], attrs["pads_end"]) * (attrs["auto_pad"] == "explicit")
    extent = np.multiply(np.subtract(kernel, 1), attrs["dilations"]) + 1
    room = np.subtract(size, 1) if "same" in attrs["auto_pad"] else size + pads - extent
    points, n_taps = room // attrs["strides"] + 1, deformable_group * math.prod(kernel)
    inputs = [x, 1.5 * d.tensor([len(x), 2 * n_taps, *points]), w]
    inputs += [d.tensor([len(x), n_taps, *points])] * (opset == 8 and d.flip())
    return Case("DeformableConvolution", opset, inputs, attrs, n_data=2, atol=1e-4)
