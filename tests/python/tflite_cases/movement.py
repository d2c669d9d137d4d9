"""Operators that shape, move and index."""

import numpy as np

from .draw import BYTES, I32, I64, F, case


@case("SHAPE RANK")
def shape(d, name):
    return d.op(name, [d.data(d.shape(0))], I32, **({"out_type": 2} if name == "SHAPE" else {}))


@case("RESHAPE", F, np.int8)
def reshape(d, name):
    shape = d.shape()
    new = [-1, *d.rng.permutation(shape)[1:].tolist()]
    if d.flag():
        return d.op(name, [d.data(shape)], new_shape=new)
    return d.op(name, [d.data(shape), d.argument(new)])


@case("SQUEEZE")
def squeeze(d, name):
    return d.op(name, [d.data([1, 3, 1, 2, 1])], squeeze_dims=[0, -1, 2][: d.int(0, 3)])


@case("EXPAND_DIMS")
def expand_dims(d, name):
    shape = d.shape()
    return d.op(name, [d.data(shape), d.argument(d.axis(len(shape) + 1))])


@case("TRANSPOSE", F, np.int8)
def transpose(d, name):
    shape = d.shape()
    perm = d.rng.permutation(len(shape)) - len(shape) * d.flag()
    return d.op(name, [d.data(shape), d.argument(perm)])


@case("TILE", F, bool)
def tile(d, name):
    shape = d.shape()
    return d.op(name, [d.data(shape), d.argument([d.int(1, 3) for _ in shape])])


@case("BROADCAST_TO BROADCAST_ARGS", I32)
def broadcast(d, name):
    shape = d.shape()
    less = [dim if d.flag() else 1 for dim in shape[d.flag() :]] or [1]
    x = d.data(less) if name == "BROADCAST_TO" else d.input(I32(less))
    return d.op(name, [x, d.argument(shape)], version=1 + (name == "BROADCAST_TO"))


@case("FILL", F, I64)
def fill(d, name):
    return d.op(name, [d.argument(d.shape()), d.data([])], d.dtype)


@case("RANGE", F, I32)
def range_(d, name):
    bounds = (2, 11, d.int(1, 3)) if d.flag() else (5, -4, -2)
    return d.op(name, [d.argument(bound, d.dtype) for bound in bounds])


@case("CONCATENATION PACK", F, *BYTES)
def join(d, name):
    shape, quant = d.shape(1, 3), d.quant()
    rescales = name == "CONCATENATION" and d.dtype is np.uint8
    parts = [d.data(shape, quant=None if rescales else quant) for _ in range(d.int(1, 3))]
    options = {"values_count": len(parts)} if name == "PACK" else {}
    return d.op(name, parts, axis=d.axis(len(shape) + (name == "PACK")), **options)


@case("PAD PADV2 MIRROR_PAD", F, *BYTES)
def pad(d, name):
    shape, quant, mode = d.shape(), d.quant(), d.int(0, 1)
    pads = [[d.int(0, dim - 1 + mode) for _ in range(2)] for dim in shape]
    inputs = [d.data(shape, quant=quant), d.argument(pads)]
    if name == "PADV2":
        inputs.append(d.data([1], quant=quant))
    return d.op(name, inputs, **({"mode": mode} if name == "MIRROR_PAD" else {}))


@case("SLICE", F, np.int8)
def slice_(d, name):
    shape = d.shape()
    begins = [d.int(0, dim - 1) for dim in shape]
    sizes = [d.int(0, dim - begin) or -1 for dim, begin in zip(shape, begins, strict=True)]
    return d.op(name, [d.data(shape), d.argument(begins), d.argument(sizes)])


@case("STRIDED_SLICE", F, I32, np.int8)
def strided_slice(d, name):
    shape = d.shape(2, 4)
    masks = dict.fromkeys(["begin", "end", "ellipsis", "new_axis", "shrink_axis"], 0)
    entries, dims = [], list(shape)
    while dims and (not entries or d.int(0, 5)):
        bit, kind = 1 << len(entries), d.int(0, 6)
        if kind == 0 and not masks["ellipsis"]:
            masks["ellipsis"] = bit
            entries.append((0, 0, 1))
            dims = dims[d.int(1, len(dims)) :]  # LiteRT misreads one that stands for no axis
        elif kind == 1 and not masks["new_axis"]:
            masks["new_axis"] = bit
            entries.append((0, 0, 1))
        elif kind == 2:
            masks["shrink_axis"] |= bit
            entries.append((d.axis(dims.pop(0)), 0, 1))
        else:
            masks["begin"] |= bit * d.flag()
            masks["end"] |= bit * d.flag()
            entries.append((d.int(-7, 7), d.int(-7, 7), d.rng.choice([-2, -1, 1, 1, 2])))
            dims.pop(0)
    for _ in dims if masks["ellipsis"] else ():
        entries.append((0, 9, 1))
    d.closed = [d.argument(column) for column in zip(*entries, strict=True)]
    return d.op(name, [d.data(shape), *d.closed], **{f"{k}_mask": v for k, v in masks.items()})


@case("SPLIT SPLIT_V UNPACK", F, np.int8)
def split(d, name):
    shape, quant, n = d.shape(), d.quant(), d.int(1, 3)
    axis = d.axis(len(shape))
    shape[axis] = n * (1 if name == "UNPACK" else 2)
    x, outputs = d.data(shape, quant=quant), [d.result(quant=quant) for _ in range(n)]
    if name == "UNPACK":
        return d.op(name, [x], outputs, num=n, axis=axis)
    if name == "SPLIT":
        return d.op(name, [d.argument(axis), x], outputs, num_splits=n)
    sizes = d.rng.permutation([1] * (n - 1) + [-1 if d.flag() else n + 1])
    return d.op(name, [x, d.argument(sizes), d.argument(axis)], outputs, num_splits=n)


@case("REVERSE_V2", F, np.int8)
def reverse(d, name):
    shape = d.shape()
    return d.op(name, [d.data(shape), d.argument([d.axis(len(shape))])])


@case("REVERSE_SEQUENCE")
def reverse_sequence(d, name):
    shape = d.shape(2)
    time, batch = d.rng.permutation(len(shape))[:2].tolist()
    lengths = d.argument(d.rng.integers(0, shape[time] + 1, shape[batch]))
    return d.op(name, [d.data(shape), lengths], seq_dim=time, batch_dim=batch)


@case("GATHER", F, I64, np.int8)
def gather(d, name):
    shape = d.shape()
    axis = d.int(0, len(shape) - 1)
    batch_dims = d.int(0, axis)
    indices = d.rng.integers(0, shape[axis], shape[:batch_dims] + d.shape(0, 2))
    inputs = [d.data(shape), d.argument(indices, I64 if d.flag() else I32)]
    return d.op(name, inputs, axis=axis - len(shape) * d.flag(), batch_dims=batch_dims)


@case("EMBEDDING_LOOKUP")
def embedding_lookup(d, name):
    return d.op(name, [d.argument(d.rng.integers(0, 5, 7)), d.data([5, *d.shape(1, 2)])], F)


@case("GATHER_ND SCATTER_ND", F, I32)
def by_tuples(d, name):
    shape, outer = d.shape(), d.shape(1, 2)
    depth = d.int(1, len(shape))
    indices = d.argument(d.rng.integers(0, shape[:depth], [*outer, depth]))
    if name == "GATHER_ND":
        return d.op(name, [d.data(shape), indices])
    return d.op(name, [indices, d.data(outer + shape[depth:]), d.argument(shape)], d.dtype)


@case("SPARSE_TO_DENSE")
def sparse_to_dense(d, name):
    shape = d.shape()
    indices = np.unique(d.rng.integers(0, shape, (4, len(shape))), axis=0)
    values = d.data([len(indices)] if d.flag() else [])
    inputs = [d.argument(indices), d.argument(shape), values, d.data([])]
    return d.op(name, inputs, F, validate_indices=False)


@case("ONE_HOT", F, I32, bool)
def one_hot(d, name):
    shape = d.shape(0, 3)
    inputs = [d.input(d.rng.integers(-2, 7, shape, I32)), d.argument(5), d.data([]), d.data([])]
    return d.op(name, inputs, d.dtype, axis=d.int(-1, len(shape)))


@case("SEGMENT_SUM UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD", F, I32)
@case("UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN", F, I32)
def segments(d, name):
    shape = d.shape()
    if name == "SEGMENT_SUM":
        ids = np.cumsum([0, *d.rng.integers(0, 2, shape[0] - 1)])
        return d.op(name, [d.data(shape), d.argument(ids)])
    ids = d.rng.integers(-1, 4, shape[: d.int(1, min(len(shape), 2))])
    return d.op(name, [d.data(shape, -1, 1), d.argument(ids), d.argument(4)])


@case("WHERE", bool, F)
def where(d, name):
    return d.op(name, [d.data()], I64)


@case("UNIQUE", I32)
def unique(d, name):
    return d.op(name, [d.data([20], 0, 2)], [I32, I32], idx_out_type=2)


@case("MATRIX_DIAG MATRIX_SET_DIAG", F, I32)
def diagonal(d, name):
    shape = d.shape(2)
    values = d.data([*shape[:-2], min(shape[-2:])])
    return d.op(name, [values] if name == "MATRIX_DIAG" else [d.data(shape), values])
