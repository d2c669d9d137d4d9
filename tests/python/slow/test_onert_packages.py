"""Packages give what onert gives, for those that it can run: folders of TFLite and Circle."""

import ctypes
import importlib.util
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from harness import assert_same, run_file
from nnpackage import passing, write_package
from tflite_models import Model

FLOAT32 = 0


class TensorInfo(ctypes.Structure):
    _fields_ = (("dtype", ctypes.c_int), ("rank", ctypes.c_int32), ("dims", ctypes.c_int32 * 6))


def run_onert(package, feeds):
    """Float ends alone. By the C API, since the Python one cannot run several models."""
    folder = Path(importlib.util.find_spec("onert").origin).parent
    library, session = ctypes.CDLL(folder / "native/libonert.so"), ctypes.c_void_p()
    assert library.nnfw_create_session(ctypes.byref(session)) == 0

    def call(name, *args):
        assert getattr(library, f"nnfw_{name}")(session, *args) == 0, name

    call("load_model_from_file", bytes(package))
    call("set_available_backends", b"cpu")
    call("prepare")
    n_outputs, info, outputs = ctypes.c_uint32(), TensorInfo(), []
    call("output_size", ctypes.byref(n_outputs))
    for i in range(n_outputs.value):
        call("output_tensorinfo", i, ctypes.byref(info))
        outputs.append(np.full(info.dims[: info.rank], np.nan, np.float32))
    for setter, arrays in (("set_input", feeds), ("set_output", outputs)):
        for i, x in enumerate(arrays):
            call(setter, i, FLOAT32, ctypes.c_void_p(x.ctypes.data), ctypes.c_size_t(x.nbytes))
    call("run")
    return outputs


def check(package, feeds, **tolerance):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:  # onert may crash
        expected = pool.submit(run_onert, package, feeds).result()
    assert_same(run_file(package, feeds), expected, **tolerance)


def arithmetic(x, names, circle=False):
    """A model of two inputs, with an output for each operator."""
    model = Model(circle)
    inputs = [model.input(x), model.input(x)]
    return model.returns(*(model.op(name, inputs, model.tensor(shape=x.shape)) for name in names))


def test_a_single_model(rng, tmp_path):
    feeds = list(rng.standard_normal((2, 3, 5), np.float32))
    check(write_package(tmp_path, {"m.circle": arithmetic(feeds[0], ["SUB", "MUL"], True)}), feeds)


def test_edges_that_fan_out_and_ends_in_the_manifests_order(rng, tmp_path):
    feeds = list(rng.standard_normal((3, 3, 5), np.float32))
    models = {
        "a.tflite": arithmetic(feeds[0], ["SUB", "MUL"]),
        "b.circle": arithmetic(feeds[0], ["SUB", "MUL"], True),
        "c.tflite": arithmetic(feeds[0], ["SUB"]),
    }
    keys = {
        "pkg-inputs": ["1:0:0", "0:0:1", "0:0:0"],
        "pkg-outputs": ["2:0:0", "0:0:1", "1:0:0"],
        "model-connect": [
            {"from": "0:0:0", "to": ["1:0:1", "2:0:0"]},
            {"from": "1:0:1", "to": ["2:0:1"]},
        ],
    }
    check(write_package(tmp_path, models, keys), feeds)


@pytest.mark.parametrize("scale", [0.25, 0.1])
def test_edges_to_and_from_uint8(tmp_path, scale):
    """onert fails to run an edge to int8 or int16."""
    ties = np.float32(np.arange(-600, 600) / 2) * np.float32(scale)
    x = np.concatenate([ties, np.nextafter(ties, np.float32(0)), np.float32([1e5, -1e5])])
    middle = passing(np.zeros(x.shape, np.uint8), (scale, 131))
    models = {"a.tflite": passing(x), "b.tflite": middle, "c.tflite": passing(x)}
    check(write_package(tmp_path, models), [x], rtol=0, atol=0)


def test_an_edge_between_equal_types_of_other_scales(tmp_path):
    x = np.arange(-20, 20, dtype=np.float32)
    codes = np.zeros(x.shape, np.uint8)
    parts = passing(x), passing(codes, (0.5, 100)), passing(codes, (0.25, 7)), passing(x)
    check(write_package(tmp_path, {f"{i}.tflite": part for i, part in enumerate(parts)}), [x])
