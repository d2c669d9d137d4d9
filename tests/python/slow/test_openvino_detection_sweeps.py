"""Many more of OpenVINO's detection layers: plain, with hostile values, and under conform."""

import re
from dataclasses import replace

import numpy as np
import onnx
import openvino
import pytest
from harness import BUILD, ISAS, TenonError, assert_same, run_tenon, tenon
from onnx import numpy_helper
from openvino_detection_cases import MAKERS

HOSTILE = np.float32([np.nan, np.inf, -np.inf, 3e38, -3e38, 1e10, -1e10, 0, -1])

pytestmark = pytest.mark.parametrize("name", MAKERS)


def test_many_random_layers_match_openvino(name, rng):
    for i in range(30):
        layer = MAKERS[name](rng)
        actual = run_tenon(*layer.model(dynamic=i % 2), isa=ISAS[i % len(ISAS)])
        assert_same(actual, layer.expected())


def test_the_ir_that_openvino_writes_gives_the_same(name, rng, tmp_path):
    for _ in range(2):
        layer, arguments = MAKERS[name](rng), []
        openvino.save_model(layer.as_openvino_reads_it(), tmp_path / "model.xml", False)
        for i, x in enumerate(layer.model()[1]):
            np.save(tmp_path / f"input_{i}.npy", x)
            arguments += ["-i", tmp_path / f"input_{i}.npy"]
        tenon("run", tmp_path / "model.xml", "--save", tmp_path, *arguments)
        actual = [np.load(tmp_path / f"output_{i}.npy") for i in range(layer.n_outputs)]
        assert_same(actual, layer.expected())


def spoil(rng, x):
    """`x` with some hostile floats. Its first column is mostly spared, as it may hold indices."""
    if x.dtype != np.float32 or x.ndim == 0 or rng.random() < 0.3:
        return x
    is_spoilt = rng.random(x.shape) < 0.2
    is_spoilt[..., 0] &= rng.random() < 0.2
    return np.where(is_spoilt, rng.choice(HOSTILE, x.shape), x)


def test_hostile_values_keep_the_ranks_or_are_named(name, rng):
    for _ in range(6):
        layer = MAKERS[name](rng)
        ranks = [y.ndim for y in layer.expected()]
        try:
            outputs = run_tenon(
                *replace(layer, inputs=[spoil(rng, x) for x in layer.inputs]).model()
            )
        except TenonError as error:
            assert re.search("batch index|samples, but the limit|image_shape has", str(error))
        else:
            assert [y.ndim for y in outputs] == ranks


def test_cases_pass_every_check_of_conform(name, rng, tmp_path):
    for i in range(2):
        layer, data = MAKERS[name](rng), tmp_path / f"case_{i}/test_data_set_0"
        model, feeds = layer.model()
        data.mkdir(parents=True)
        onnx.save(model, data.parent / "model.onnx")
        for kind, arrays in [("input", feeds), ("output", layer.expected())]:
            for index, x in enumerate(arrays):
                onnx.save_tensor(numpy_helper.from_array(x), data / f"{kind}_{index}.pb")
    report = tenon(
        "conform", "--plugin", BUILD / "openvino_ops.so", "--filter", "*case_?", tmp_path
    )
    assert int(re.search(r"(\d+) passed, 0 failed", report.stdout)[1]) >= 2
