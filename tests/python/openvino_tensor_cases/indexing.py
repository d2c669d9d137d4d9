"""Layers that index, rank, scatter and rearrange."""

import math

import numpy as np
from openvino_layers import openvino_layer

from .case import F32, I32, I64, Case, drawer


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
