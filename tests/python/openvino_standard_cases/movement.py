"""Layers that shape, move, index and search."""

import numpy as np
from arrays import pick

from .case import (
    Case,
    dims,
    flags,
    floats,
    index_list,
    integers,
    layers,
    narrowed,
    numbers,
    some_axes,
    window,
)


@layers("ShapeOf NonZero")
def typed_indices(rng, kind):
    x = integers(rng, dims(rng, int(kind == "ShapeOf")), -1, 1)
    return Case(kind, 3, [x], {"output_type": pick(rng, "i32", "i64")})


@layers("Range")
def range_(rng, kind):
    step = pick(rng, -1, 1) * rng.uniform(1, 3)
    start = rng.uniform(-5, 5)
    bounds = np.float32([start, start + step * rng.uniform(1, 9), step])
    bounds = bounds.astype(pick(rng, np.float32, np.int32))
    attrs = {"output_type": pick(rng, "f32", "i32", "i64")}
    return Case(kind, pick(rng, 1, 4), [*bounds], attrs, lists=(0, 1, 2), folds=True)


@layers("Reshape")
def reshape(rng, kind):
    shape, copies = dims(rng), pick(rng, True, False)
    target = [0 if copies else shape[0], *rng.permutation(shape[1:]), 1]
    target[rng.integers(1, len(target))] = -1
    target = np.asarray(target, np.int64)
    if rng.random() < 0.2:
        shape, target, copies = [2, 0], np.uint64([0, 3]), False
    return Case(kind, 1, [floats(rng, shape), target], {"special_zero": copies}, lists=(1,))


@layers("Squeeze")
def squeeze(rng, kind):
    shape = dims(rng, most=2)
    inputs = [floats(rng, shape), some_axes(rng, len(shape), 0)][: rng.integers(1, 3)]
    return Case(kind, 15, inputs, {"allow_axis_skip": True}, pick(rng, (), (1,)), lists=(1,))


@layers("Unsqueeze")
def unsqueeze(rng, kind):
    shape = dims(rng, 0, 3)
    axes = index_list(rng, rng.permutation(len(shape) + 2)[:2])
    return Case(kind, 1, [floats(rng, shape), pick(rng, axes, np.int64(-1))], lists=(1,))


@layers("Broadcast")
def broadcast(rng, kind):
    shape, mode = dims(rng), pick(rng, "numpy", "bidirectional", "explicit", "pdpd")
    mapping = np.sort(rng.permutation(len(shape))[: rng.integers(1, len(shape) + 1)])
    own = {"explicit": np.take(shape, mapping), "pdpd": shape[: len(mapping)]}
    x = floats(rng, own.get(mode, narrowed(rng, shape)))
    target = index_list(rng, (narrowed(rng, shape) or [1]) if mode == "bidirectional" else shape)
    inputs = [x, target, mapping][: 2 + (mode == "explicit")]
    case = Case(kind, 3, inputs, {"mode": mode}, lists=(1, 2), folds=True)
    if mode == "pdpd":
        case.expected = [np.broadcast_to(x.T, shape[::-1]).T]
    return case


@layers("Tile")
def tile(rng, kind):
    inputs = [floats(rng, dims(rng)), index_list(rng, dims(rng, most=3))]
    return Case(kind, 1, inputs, lists=(1,), folds=True)


@layers("Transpose")
def transpose(rng, kind):
    shape = dims(rng)
    order = index_list(rng, pick(rng, rng.permutation(len(shape)), rng.permutation(len(shape)), []))
    return Case(kind, 1, [numbers(rng, shape), order], lists=(1,))


@layers("Concat Split VariadicSplit")
def parts(rng, kind):
    shape, lengths = dims(rng), dims(rng)
    axis = rng.integers(-len(shape), len(shape))
    if kind == "Split":
        lengths = lengths[:1] * len(lengths)
    shape[axis] = sum(lengths)
    x, n = floats(rng, shape), len(lengths)
    if kind == "Concat":
        return Case(kind, 1, np.split(x, np.cumsum(lengths)[:-1], axis), {"axis": axis})
    lengths[rng.integers(n)] = -1
    inputs = [x, axis, index_list(rng, lengths)][: 2 + (kind != "Split")]
    return Case(kind, 1, inputs, {"num_splits": n}, constants=(1,), lists=(2,), n_outputs=n)


@layers("Reverse")
def reverse(rng, kind):
    shape = dims(rng)
    indices = some_axes(rng, len(shape)) % len(shape)
    mode, axes = pick(rng, ("index", indices), ("mask", flags(rng, len(shape))))
    return Case(kind, 1, [floats(rng, shape), axes], {"mode": mode}, lists=(1,), folds=True)


@layers("ReverseSequence")
def reverse_sequence(rng, kind):
    shape = dims(rng, 2)
    batch, time = rng.permutation(len(shape))[:2]
    inputs = [floats(rng, shape), integers(rng, shape[batch], 1, shape[time])]
    return Case(kind, 1, inputs, {"batch_axis": batch, "seq_axis": time - len(shape)})


@layers("BatchToSpace SpaceToBatch")
def blocks(rng, kind):
    rank = rng.integers(2, 6)
    block = np.int64([1, *rng.integers(1, 4, rank - 1)])
    begin, end = rng.integers(0, 2, (2, rank)) * (np.arange(rank) > 0)
    shape = rng.integers(3, 5, rank)
    if kind == "BatchToSpace":
        shape[0] *= np.prod(block)
    else:
        shape = shape * block - begin - end
    return Case(kind, 2, [floats(rng, shape), block, begin, end], lists=(1, 2, 3), folds=True)


@layers("Col2Im")
def col2im(rng, kind):
    kernel, attrs = window(rng, 2)
    size = rng.integers(7, 10, 2)
    room = size + attrs["pads_begin"] + attrs["pads_end"] - attrs["dilations"] * (kernel - 1) - 1
    shape = [*pick(rng, [], [2]), 2 * np.prod(kernel), np.prod(room // attrs["strides"] + 1)]
    del attrs["auto_pad"]
    return Case(kind, 15, [floats(rng, shape), size, kernel], attrs, lists=(1, 2))


@layers("Slice SliceScatter")
def slices(rng, kind):
    x = floats(rng, dims(rng, most=7))
    axes = some_axes(rng, x.ndim).astype(np.int64)
    has_axes = rng.random() < 0.7
    axes = axes if has_axes else np.arange(len(axes))
    steps = rng.choice([-2, -1, 1, 1, 2], len(axes))
    starts = rng.integers(-np.take(x.shape, axes), np.take(x.shape, axes))
    stops = np.where(rng.random(len(axes)) < 0.7, np.sign(steps) * (2**31 - 1), starts + steps)
    bounds = [starts, stops, steps, axes][: 3 + has_axes]
    if kind == "Slice":
        return Case(kind, 8, [x, *bounds], lists=(1, 2, 3, 4))
    where = [slice(None)] * x.ndim
    for axis, *entry in zip(axes, starts, stops, steps, strict=True):
        where[axis] = slice(*entry)
    updates = floats(rng, x[tuple(where)].shape)
    return Case(kind, 15, [x, updates, *bounds], lists=(2, 3, 4, 5), folds=True)


@layers("GatherElements")
def gather_elements(rng, kind):
    x = floats(rng, dims(rng))
    axis, shape = rng.integers(-x.ndim, x.ndim), [*x.shape]
    shape[axis] = 3
    return Case(kind, 6, [x, integers(rng, shape, 0, x.shape[axis] - 1)], {"axis": axis})


@layers("GatherND")
def gather_nd(rng, kind):
    batch, indexed = dims(rng, 0, 2, 3), dims(rng, 1, 2)
    x = floats(rng, [*batch, *indexed, *dims(rng, 0, 1)])
    indices = rng.integers(0, indexed, [*batch, *dims(rng, 1, 2, 3), len(indexed)])
    return Case(kind, pick(rng, 5, 8), [x, indices], {"batch_dims": len(batch)}, lists=(1,))


@layers("ScatterNDUpdate")
def scatter_nd(rng, kind):
    indexed, rest = dims(rng, 1, 2), dims(rng, 0, 2)
    places = rng.permutation(np.prod(indexed))[:3]
    indices = np.stack(np.unravel_index(places, indexed), -1)
    inputs = [floats(rng, [*indexed, *rest]), indices, floats(rng, [len(places), *rest])]
    reduction = pick(rng, "none", "sum", "sub", "prod", "min", "max")
    return Case(kind, 15, inputs, {"reduction": reduction}, lists=(1,))


@layers("SegmentMax")
def segment_max(rng, kind):
    x = floats(rng, dims(rng))
    inputs = [x, np.sort(integers(rng, len(x), 0, 4)), np.int32(rng.integers(1, 8))]
    attrs = {"fill_mode": pick(rng, "zero", "lowest")}
    return Case(kind, 16, inputs[: rng.integers(2, 4)], attrs, lists=(1, 2))


@layers("GridSample")
def grid_sample(rng, kind):
    inputs = [floats(rng, [2, 3, *rng.integers(2, 7, 2)]), floats(rng, [2, 3, 4, 2], -1.3, 1.3)]
    attrs = {"mode": pick(rng, "bilinear", "bicubic", "nearest")}
    attrs |= {"padding_mode": pick(rng, "zeros", "border", "reflection")}
    return Case(kind, 9, inputs, attrs | {"align_corners": pick(rng, True, False)})


@layers("Unique")
def unique(rng, kind):
    x = integers(rng, dims(rng, 1, 2), 0, 2)
    inputs = [x, np.int64(rng.integers(-x.ndim, x.ndim))][: rng.integers(1, 3)]
    attrs = {"sorted": pick(rng, True, False), "index_element_type": pick(rng, "i32", "i64")}
    attrs |= {"count_element_type": pick(rng, "i32", "i64")}
    return Case(kind, 10, inputs, attrs, constants=(1,), n_outputs=4)


@layers("SearchSorted")
def search_sorted(rng, kind):
    batch, dtype = dims(rng, 0, 2), pick(rng, np.float32, np.int64)
    rows = np.sort(integers(rng, [*pick(rng, batch, []), 7], -4, 4, dtype))
    inputs = [rows, integers(rng, [*batch, 5], -5, 5, dtype)]
    return Case(kind, 15, inputs, {"right_mode": pick(rng, True, False)})


@layers("Histc")
def histc(rng, kind):
    low, high = pick(rng, (0, 0), (-1.5, 2))
    attrs = {"bins": rng.integers(1, 9), "min": low, "max": high}
    attrs |= {"preserve_input_type": pick(rng, True, False)}
    return Case(kind, 17, [floats(rng, dims(rng))], attrs)


@layers("SparseFillEmptyRows")
def fill_empty_rows(rng, kind):
    shape = rng.integers(2, 6, 2)
    indices = rng.permutation(np.argwhere(np.ones(shape)))[: rng.integers(1, 5)]
    inputs = [floats(rng, len(indices)), shape, indices, floats(rng, [])]
    return Case(kind, 16, inputs, lists=(1, 3), n_outputs=3)
