"""Convolutions, poolings, products and the other layers of networks."""

import numpy as np

from .draw import BYTES, I32, F, case


@case("RFFT2D")
def rfft2d(d, name):
    lengths = d.argument([2 ** d.int(0, 3), 2 ** d.int(1, 4)])
    y = d.op(name, [d.data(d.image()), lengths], np.complex64)
    d.tolerance = {"atol": 1e-4}
    return [d.op(part, [y], F) for part in ("REAL", "IMAG", "COMPLEX_ABS", "CAST")]


@case("CONV_2D", F, *BYTES, np.int16)
def conv_2d(d, name):
    n_groups, n_in = d.int(1, 2), d.int(1, 5)
    x = d.data(d.image(n_groups * n_in))
    w, b = d.layer([n_groups * d.int(1, 5), d.int(1, 3), d.int(1, 3), n_in], 0, x)
    d.closed = [x] * (n_groups > 1)
    return d.op(name, [x, w, b], d.result(), **d.window("h", "w"), **d.activation())


@case("DEPTHWISE_CONV_2D", F, *BYTES, np.int16)
def depthwise_conv_2d(d, name):
    n_in, multiplier = d.int(1, 9), d.int(1, 2)
    x = d.data(d.image(n_in))
    w, b = d.layer([1, d.int(1, 3), d.int(1, 3), n_in * multiplier], 3, x)
    options = {"depth_multiplier": multiplier, **d.window("h", "w"), **d.activation()}
    return d.op(name, [x, w, b], d.result(), **options)


@case("CONV_3D")
def conv_3d(d, name):
    x = d.data(d.image(2, 3))
    w, b = d.layer([d.int(1, 3), d.int(1, 3), d.int(1, 3), 2, 3], 4, x)
    return d.op(name, [x, w, b], **d.window("d", "h", "w"), **d.activation())


@case("TRANSPOSE_CONV", F, *BYTES)
@case("CONV_3D_TRANSPOSE")
def transpose_conv(d, name):
    axes = "hw" if name == "TRANSPOSE_CONV" else "dhw"
    options = d.window(*axes, dilates=axes == "dhw")
    shape, kernel = d.image(3, len(axes)), [d.int(1, 4) for _ in axes]
    sizes = []
    for axis, size, length in zip(axes, shape[1:], kernel, strict=False):
        reach = (length - 1) * options.get(f"dilation_{axis}_factor", 1) * options["padding"]
        sizes.append(-(-(size - reach) // options[f"stride_{axis}"]))
    x = d.data([shape[0], *sizes, 2])
    w, b = d.layer([3, *kernel, 2], 0, x) if axes == "hw" else d.layer([*kernel, 3, 2], 3, x)
    return d.op(name, [d.argument(shape), w, x, b], d.result(), **options)


@case("AVERAGE_POOL_2D MAX_POOL_2D", F, *BYTES, np.int16)
@case("L2_POOL_2D")
def pool(d, name):
    sizes = {"filter_height": d.int(1, 4), "filter_width": d.int(1, 4)}
    options = {**d.window("h", "w", dilates=False), **sizes, **d.activation()}
    return d.op(name, [d.data(d.image())], **options)


@case("FULLY_CONNECTED", F, *BYTES, np.int16)
def fully_connected(d, name):
    shape = d.shape()
    x = d.data(shape)
    w, b = d.layer([d.int(1, 20), shape[-1]], 0, x)
    options = {"keep_num_dims": d.flag(), **d.activation()}
    return d.op(name, [x, w, b if d.flag() else None], d.result(), **options)


@case("BATCH_MATMUL", F, np.int8)
def batch_matmul(d, name):
    (m, n, k), batch, adj_x, adj_y = d.shape(3, 3), d.shape(0, 2), d.flag(), d.flag()
    a = d.data(batch + ([k, m] if adj_x else [m, k]))
    b = d.data(batch[1:] + ([n, k] if adj_y else [k, n]))
    return d.op(name, [a, b], d.result(20), adj_x=adj_x, adj_y=adj_y)


@case("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(d, name):
    d.tolerance = {"reference": False}  # whose window ends one channel early
    return d.op(name, [d.data(d.image())], radius=d.int(0, 3), bias=1.5, alpha=0.3, beta=0.6)


@case("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", F, np.uint8)
def resize(d, name):
    mode, size = d.int(0, 2), d.argument([d.int(1, 20), d.int(1, 20)])
    options = {"align_corners": mode == 1, "half_pixel_centers": mode == 2}
    return d.op(name, [d.data(d.image()), size], **options)


@case("SPACE_TO_DEPTH DEPTH_TO_SPACE", F, np.int8)
def move_blocks(d, name):
    size, (n, h, w, c) = d.int(1, 3), d.shape(4, 4)
    shape = [n, h * size, w * size, c] if name == "SPACE_TO_DEPTH" else [n, h, w, c * size * size]
    return d.op(name, [d.data(shape)], block_size=size)


@case("NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5")
def non_max_suppression(d, name):
    corners = d.rng.uniform(0, 1, (20, 2))
    boxes = np.hstack([corners, corners + d.rng.uniform(0.2, 0.6, (20, 2))]).astype(F)
    inputs = [d.input(boxes), d.data([20], 0, 1), d.argument(d.int(1, 25)), F(0.3), F(0.2)]
    if name.endswith("4"):
        return d.op(name, inputs, [I32, I32])
    return d.op(name, [*inputs, F(0)], [I32, F, I32])


@case("BIDIRECTIONAL_SEQUENCE_RNN")
def bidirectional_rnn(d, name):
    time_major, merges = d.flag(), d.flag()
    inputs = [d.data([4, 2, 3] if time_major else [2, 4, 3])]
    for _ in range(2):
        inputs += [d.array(shape, -1, 1) for shape in ([5, 3], [5, 5], [5])]
        inputs.append(d.variable(F, [2, 5]))
    options = {"time_major": time_major, "merge_outputs": merges, **d.activation()}
    return d.op(name, [*inputs, None, None, None], [F] * (2 - merges), **options)
