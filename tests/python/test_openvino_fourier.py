"""OpenVINO's Fourier transforms, against the `openvino` package and NumPy."""

import numpy as np
import pytest
from harness import TenonError, assert_same
from openvino_layers import check_layer, openvino_layer, tenon_layer

KINDS = {"DFT": np.fft.fftn, "IDFT": np.fft.ifftn, "RDFT": np.fft.rfftn, "IRDFT": np.fft.irfftn}


def random_transform(rng, kind, dtype=np.float32):
    rank = rng.integers(1, 5)
    x = rng.standard_normal((*rng.integers(2, 10, rank), *[2] * (kind != "RDFT"))).astype(dtype)
    axes = rng.permutation(rank)[: rng.integers(1, rank + 1)]
    axes -= rank * rng.integers(0, 2, len(axes))
    return [x, axes, np.where(rng.random(len(axes)) < 0.3, -1, rng.integers(2, 13, len(axes)))]


def numpy_transform(kind, x, axes, sizes):
    z = np.float64(x) if kind == "RDFT" else np.float64(x).view(np.complex128)[..., 0]
    usual = np.array(z.shape)[axes]
    if kind == "IRDFT":
        usual[-1] = 2 * (usual[-1] - 1)
    y = KINDS[kind](z, np.where(sizes < 0, usual, sizes), axes)
    return (y if kind == "IRDFT" else np.stack([y.real, y.imag], -1)).astype(x.dtype)


@pytest.mark.parametrize("kind", KINDS)
def test_transforms_are_openvinos(rng, kind):
    """Its CPU plugin reads out of bounds for a real transform with signal sizes."""
    for n_inputs, dynamic in [(2, False), (3, False), (3, True)]:
        inputs = random_transform(rng, kind)[: 2 if "R" in kind else n_inputs]
        check_layer(kind, 9, inputs, constants=(1, 2), dynamic=dynamic, atol=1e-3)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("kind", KINDS)
def test_axes_and_sizes_are_numpys_as_inputs_and_as_constants(rng, kind, dtype):
    inputs, tolerance = random_transform(rng, kind, dtype), np.finfo(dtype).eps
    expected = numpy_transform(kind, *inputs)
    for constants in [(), (1, 2)]:
        actual = tenon_layer(kind, 9, inputs, constants=constants)
        assert_same(actual, [expected], tolerance, 10 * tolerance * float(abs(expected).max()))


def test_an_empty_batch_is_transformed_to_one():
    (y,) = tenon_layer("RDFT", 9, [np.zeros((0, 8), np.float32), [1]], constants=(1,))
    assert y.shape == (0, 5, 2)


def framing(rng):
    size = rng.integers(4, 40)
    window = rng.random(rng.integers(size // 2, size + 1), np.float32) + 0.5
    return [window, np.int32(size), np.int32(rng.integers(1, size + 3))]


@pytest.mark.parametrize("batch", [(), (3,)])
@pytest.mark.parametrize("transposes", [False, True])
def test_the_short_time_transform_is_openvinos(rng, transposes, batch):
    inputs = [rng.standard_normal((*batch, rng.integers(40, 200)), np.float32), *framing(rng)]
    expected = openvino_layer("STFT", 15, inputs, constants=(2, 3), transpose_frames=transposes)
    for arguments in ({"constants": (1, 2, 3)}, {"dynamic": True}):
        actual = tenon_layer("STFT", 15, inputs, transpose_frames=transposes, **arguments)
        assert_same(actual, expected, atol=1e-4)


@pytest.mark.parametrize("length", [None, 17, 700])
@pytest.mark.parametrize(("center", "normalized"), [(False, True), (True, False)])
def test_its_inverse_is_openvinos(rng, center, normalized, length):
    window, size, step = framing(rng)
    shape = (*[2] * center, size // 2 + 1, rng.integers(2, 30), 2)
    inputs = [rng.standard_normal(shape, np.float32), window, size, step]
    inputs += [np.int32(length)] if length else []
    attrs = {"center": center, "normalized": normalized}
    expected = openvino_layer("ISTFT", 16, inputs, constants=(2, 3, 4), **attrs)
    for arguments in ({"constants": (1, 2, 3, 4)}, {"dynamic": True}):
        assert_same(tenon_layer("ISTFT", 16, inputs, **attrs, **arguments), expected, atol=1e-4)


Z, WINDOW = np.zeros((3, 4, 2), np.float32), np.ones(4, np.float32)


@pytest.mark.parametrize(
    ("kind", "inputs", "message"),
    [
        ("DFT", [Z[..., :1], [0]], "a last axis of 2"),
        ("DFT", [Z, [2]], "axis 2"),
        ("IDFT", [Z, [0, -2]], "twice"),
        ("DFT", [Z, [0], [0]], r"signal_size\[0\] must be positive or -1"),
        ("RDFT", [Z, [0], [2, 2]], "must have shape"),
        ("RDFT", [Z, np.int64([])], "needs a fixed length"),
        ("IRDFT", [Z, [0], [2**40]], "must be from 1 to"),
        ("STFT", [Z, WINDOW, 4, 1], "must have rank 1 or 2"),
        ("STFT", [WINDOW, WINDOW, 3, 1], "longer than a frame of 3"),
        ("STFT", [WINDOW, WINDOW, 5, 1], "does not fit the signal"),
        ("STFT", [WINDOW, WINDOW, 4, 0], "frame_step must be positive"),
        ("ISTFT", [Z, WINDOW, 8, 1], "data .* must have shape"),
        ("ISTFT", [Z, WINDOW, 4, 2**62], "cannot lie"),
        ("ISTFT", [Z, WINDOW, 4, 1, -5], "signal_length must be positive"),
    ],
)
def test_bad_inputs_are_refused(kind, inputs, message):
    with pytest.raises(TenonError, match=message):
        tenon_layer(kind, 16, inputs, constants=range(1, 5))
