"""Windows, padding and resizing."""

import math

import numpy as np
from openvino_layers import Net, openvino_layer

from .case import F32, Case, drawer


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
def extract_image_patches(d):
    sizes, window_attrs, size = window(d, 2)
    attrs = {"sizes": sizes, "strides": window_attrs["strides"], "rates": window_attrs["dilations"]}
    attrs["auto_pad"] = d.pick("valid", "same_upper", "same_lower")
    x = d.tensor([*d.ints(1, 3, 2), *size], d.pick(F32, np.uint8))
    return Case("ExtractImagePatches", 3, [x], attrs)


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
