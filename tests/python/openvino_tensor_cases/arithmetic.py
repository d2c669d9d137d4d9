"""Division, normalisation and rounding."""

import numpy as np

from .case import F32, I32, I64, Case, drawer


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
