"""DFT, STFT, the windows and MelWeightMatrix."""

import numpy as np
import pytest
from harness import ISAS, TenonError, assert_same, check, node_model, run_reference, run_tenon
from onnx import TensorProto


def as_parts(z, dtype):
    return np.stack([z.real, z.imag], -1).astype(dtype)


@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-6), (np.float64, 1e-13)])
@pytest.mark.parametrize("length", [1, 2, 7, 64, 400, 1001, 100003])
def test_any_length_is_as_accurate_as_its_type(rng, length, dtype, error):
    x = rng.standard_normal((2, length, 2)).astype(dtype)
    spectrum = np.fft.fft(x.astype(np.float64) @ [1, 1j])
    actual = run_tenon(*node_model("DFT", [x]))
    assert_same(actual, [as_parts(spectrum, dtype)], rtol=0, atol=error * np.abs(spectrum).max())


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize(("length", "n_signals"), [(61 * 2, 1), (59, 3), (4 * 9 * 5 * 7, 37)])
def test_every_radix_serves_any_number_of_signals(rng, length, n_signals, isa):
    x = rng.standard_normal((length, n_signals, 2), np.float32)
    spectrum = np.fft.fft(x.astype(np.float64) @ [1, 1j], axis=0)
    actual = run_tenon(*node_model("DFT", [x, None, 0]), isa=isa)
    assert_same(
        actual, [as_parts(spectrum, np.float32)], rtol=0, atol=1e-6 * np.abs(spectrum).max()
    )


@pytest.mark.parametrize("length", [None, 4, 9, 14])
@pytest.mark.parametrize("axis", [0, -3, 2])
@pytest.mark.parametrize(
    ("n_parts", "inverse", "onesided"), [(1, 0, 0), (1, 0, 1), (2, 1, 0), (2, 1, 1)]
)
def test_every_form_agrees_with_the_reference(rng, length, axis, n_parts, inverse, onesided):
    inputs = [rng.standard_normal((3, 6, 7, n_parts)).astype(np.float32), length, axis]
    model = node_model("DFT", inputs, inverse=inverse, onesided=onesided)
    check(*model, oracle=run_reference)


@pytest.mark.parametrize(("opset", "attrs"), [(17, {}), (17, dict(axis=2)), (20, {})])
def test_the_default_axis_follows_the_opset(rng, opset, attrs):
    x = rng.standard_normal((2, 4, 5, 1)).astype(np.float32)
    check(*node_model("DFT", [x], opset=opset, dynamic=True, **attrs))


@pytest.mark.parametrize(("tail", "onesided"), [((), 1), ((1,), 1), ((1,), 0), ((2,), 0)])
@pytest.mark.parametrize(("is_windowed", "frame_length"), [(True, None), (True, 14), (False, 14)])
def test_stft_transforms_each_windowed_frame(rng, tail, onesided, is_windowed, frame_length):
    x = rng.standard_normal((2, 50, *tail)).astype(np.float32)
    window = rng.random(14, np.float32) if is_windowed else None
    signal = x @ [1, 1j] if tail == (2,) else x.reshape(2, 50)
    frames = np.lib.stride_tricks.sliding_window_view(signal, 14, 1)[:, ::5]
    spectra = np.fft.fft(frames * window if is_windowed else frames)[..., : 8 if onesided else 14]
    model = node_model("STFT", [x, 5, window, frame_length], onesided=onesided, dynamic=True)
    assert_same(run_tenon(*model), [as_parts(spectra, np.float32)])


def test_float16_transforms_round_only_their_result(rng):
    x = rng.standard_normal((1, 30, 1)).astype(np.float16)
    expected = as_parts(np.fft.fft(x[..., 0].astype(np.float64)), np.float16)
    assert_same(run_tenon(*node_model("DFT", [x])), [expected], rtol=1e-3)


@pytest.mark.parametrize("opcode", ["HannWindow", "HammingWindow", "BlackmanWindow"])
@pytest.mark.parametrize("periodic", [0, 1])
@pytest.mark.parametrize("dtype", [TensorProto.FLOAT, TensorProto.DOUBLE])
def test_windows_agree_with_the_reference(opcode, periodic, dtype):
    model = node_model(opcode, [np.int32(11)], periodic=periodic, output_datatype=dtype)
    check(*model, oracle=run_reference)


@pytest.mark.parametrize("size", [0, 1])
def test_the_shortest_symmetric_windows_are_numpys(size):
    actual = run_tenon(*node_model("HannWindow", [size], periodic=0))
    assert_same(actual, [np.hanning(size).astype(np.float32)])


def mel(n_bands, dft_length, sample_rate, lower, upper):
    return [n_bands, dft_length, sample_rate, np.float32(lower), np.float32(upper)]


@pytest.mark.parametrize("inputs", [mel(80, 400, 16000, 0, 8000), mel(13, 511, 44100, 300, 9000)])
@pytest.mark.parametrize("dtype", [TensorProto.FLOAT, TensorProto.INT32])
def test_mel_weights_agree_with_onnxruntime(inputs, dtype):
    check(*node_model("MelWeightMatrix", inputs, output_datatype=dtype))


SIGNAL = np.ones((1, 8, 1), np.float32)


def test_empty_signals_flow_through():
    assert run_tenon(*node_model("DFT", [SIGNAL[:0]]))[0].shape == (0, 8, 2)
    assert run_tenon(*node_model("STFT", [SIGNAL[:0], 2, None, 4]))[0].shape == (0, 3, 3, 2)
    padded = run_tenon(*node_model("DFT", [SIGNAL[:, :0], 3]))
    assert_same(padded, [np.zeros((1, 3, 2), np.float32)])


@pytest.mark.parametrize(
    ("opcode", "inputs", "attrs", "message"),
    [
        ("DFT", [SIGNAL, 0], {}, "dft_length is 0"),
        ("DFT", [SIGNAL, None, -1], {}, "axis -1"),
        ("DFT", [SIGNAL, None, 3], {}, "axis 3"),
        ("DFT", [SIGNAL[..., 0]], {}, r"float32\[1,8\]"),
        ("STFT", [SIGNAL, 0, None, 4], {}, "frame_step is 0"),
        ("STFT", [SIGNAL, 1, None, 9], {}, "frame of 9"),
        ("STFT", [SIGNAL, 1, SIGNAL[0, :3, 0], 4], {}, r"float32\[3\]"),
        ("HannWindow", [-2], {}, "size is -2"),
        ("HannWindow", [2], dict(output_datatype=TensorProto.STRING), "string"),
        ("MelWeightMatrix", mel(4, 16, 8000, 0, 9000), {}, "0 to 9000 Hz"),
        ("MelWeightMatrix", mel(4, 16, 0, 0, 10), {}, "sample_rate is 0"),
    ],
)
def test_bad_nodes_show_their_values(opcode, inputs, attrs, message):
    with pytest.raises(TenonError, match=message):
        run_tenon(*node_model(opcode, inputs, **attrs))
