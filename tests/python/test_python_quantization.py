"""`tenon.quantization`."""

import weakref

import numpy as np
import onnx
import pytest
from package import tenon
from quantizing import product, quantize, residual_network, write

quantization = tenon.quantization
IDENTITY = product(np.eye(1)).SerializeToString()


def test_python_writes_and_reports_what_the_program_does(rng, tmp_path):
    model, samples = residual_network(rng)
    buffer, steps = np.empty_like(samples[0]), []

    def refilled():
        for sample in samples:
            buffer[:] = sample
            yield buffer

    arguments = model.SerializeToString(), tmp_path / "int8.onnx"
    settings = {"method": "entropy", "keep_float": "y", "int16": ["conv1"], "cache": tmp_path / "c"}
    report = quantization.quantize(*arguments, refilled(), progress=steps.append, **settings)
    theirs = quantize(model, samples, "--method", "entropy", "--float", "y", "--int16", "conv1")
    assert onnx.load(tmp_path / "int8.onnx") == theirs.model
    assert theirs.report["layers"] == [pytest.approx(vars(x), 1e-5) for x in report.layers]
    assert report.outputs == {"y": pytest.approx(theirs.report["outputs"][0]["total_error"], 1e-5)}
    assert steps == [1, 2, 3, 4]
    assert quantization.quantize(*arguments, samples, **settings) == report
    assert quantization.quantize(*arguments, **settings).layers == []
    assert onnx.load(tmp_path / "int8.onnx") == theirs.model


def test_no_sample_is_kept():
    alive = weakref.WeakValueDictionary()

    def samples():
        for i in range(50):
            alive[i] = sample = np.float32([[i]])
            assert len(alive) <= 3
            yield {"x": sample}

    assert "Samples: 50." in quantization.calibrate(IDENTITY, samples(), method="percentile")


def test_a_reader_for_onnx_runtime_gives_samples():
    class Reader:
        samples = iter([{"x": [[-2.0]]}, {"x": [[5.0]]}])

        def get_next(self):
            return next(self.samples, None)

    assert quantization.calibrate(IDENTITY, Reader()).split()[-3:] == ["-2", "5", "y"]


def test_an_exception_among_the_samples_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        quantization.calibrate(IDENTITY, ([[1 / i]] for i in (1, 0)))


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ([], "there are no samples"),
        ([{"z": [[1.0]]}], "'z' is not among the inputs"),
        ([[[1.0]], [[np.nan]]], "sample 1: input 'x' holds NaN"),
    ],
)
def test_bad_samples_are_refused(samples, message):
    with pytest.raises(tenon.InvalidArgument, match=message):
        quantization.calibrate(IDENTITY, samples)


def test_precision_is_converted_as_by_the_program(rng, tmp_path):
    model, samples = residual_network(rng)
    path = tmp_path / "half.onnx"
    quantization.convert_precision(model.SerializeToString(), path, fp32="y", samples=samples)
    assert onnx.load(path) == write("save", model, "--precision", "mixed-fp16 fp32=y").model
