"""Whichever allocation is refused, the call fails with a status, leaks nothing and may be repeated.

Each model is just large enough that what it is about passes 64 KiB.
"""

import io
import json

import numpy as np
import pytest
from harness import node_model, text_model
from nnpackage import write_package, zip_package
from onnx import TensorProto, helper, numpy_helper
from openvino_layers import Net
from PIL import Image
from sweeping import CARELESS, USE, save, sweep, write_feeds
from tflite_models import Model
from tflite_support import sparse_constant

N = 17_000
WORDS = np.array([f"word{i}" for i in range(4200)], object)


def careless_model(folder, fault):
    text = f'(float[1] x) => (y) {{ y = test.Careless<fault="{fault}">(x) }}'
    return save(folder, text_model(text, domains={"test": 1}), [np.float32([1])])


def test_an_operator_that_reports_a_refusal_passes(tmp_path):
    assert sweep(careless_model(tmp_path, "none"), f"{CARELESS} load {USE}")["run"] == 1


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("abort", "failed to allocate 65536 bytes"),
        ("leak", "65536 bytes are leaked"),
        ("status", "run: invalid data"),
        ("result", "output 0 is wrong"),
        ("stuck", "run: out of memory"),
    ],
)
def test_the_sweep_finds_each_kind_of_fault(tmp_path, fault, message):
    with pytest.raises(AssertionError, match=message):
        sweep(careless_model(tmp_path, fault), f"{CARELESS} load {USE}")


def network(normal):
    """It has folds, rewrites, packs, and two branches."""
    text = """(float[1,16,34,34] x) => (y) {
        c = Conv(x, w)
        n = BatchNormalization(c, scale, bias, bias, scale)
        r = Relu(n)
        p = GlobalAveragePool(r)
        f = Flatten(p)
        t = Transpose(m)
        a = MatMul(f, t)
        b = Gemm<transB=1>(f, m)
        y = Add(a, b)
    }"""
    constants = {"w": normal(128, 16, 3, 3), "m": normal(160, 128), "bias": normal(128)}
    return text_model(text, scale=1 + normal(128) ** 2, **constants), [normal(1, 16, 34, 34)]


@pytest.mark.parametrize(
    "words",
    [
        f"load {USE}",
        f"files=copy load {USE}",
        f"load_memory {USE}",
        f"load_pipe {USE}",
        f"load save_onnx load {USE}",
        f"load save_onnx_memory load_memory {USE}",
        f"load {USE} save_engine load {USE}",
        f"load {USE} save_engine_memory load_memory {USE}",
        "load compile refit decode open bind run encode",
        f"load compile decode calibrate quantize {USE}",
        f"threads=3 executor=dataflow load {USE}",
        f"reuse=none load {USE}",
        f"transform=precision load {USE}",
    ],
)
def test_a_network(tmp_path, normal, words):
    refusals = sweep(save(tmp_path, *network(normal)), words)
    steps = {word for word in words.split() if "=" not in word}
    assert refusals.keys() >= steps - {"open", "bind", "encode", "save_onnx", "save_engine"}


def test_external_data(tmp_path, normal):
    path = save(tmp_path, *network(normal), save_as_external_data=True, location="weights")
    assert sweep(path, f"--small load {USE}")["load"] > 0


def large_parts(normal):
    """Everything but a node or a name that an ONNX file can make large."""
    model = text_model(
        f"(string[?] x, float[{N}] v) => (ids, sum, found, names) {{"
        """ ids = ai.onnx.ml.LabelEncoder(x)
            c = Constant()
            wide = Cast<to=1>(narrow)
            sum = Sum(v, c, typed, wide, sparse)
            found = RegexFullMatch(x)
            names = Gather(words, ids)
        }""",
        domains={"ai.onnx.ml": 2},
        words=WORDS,
    )
    graph, attribute = model.graph, helper.make_attribute
    graph.node[0].attribute.append(attribute("keys_strings", WORDS.tolist()))
    graph.node[0].attribute.append(attribute("values_int64s", range(len(WORDS))))
    graph.node[1].attribute.append(attribute("value_floats", normal(N).tolist()))
    graph.node[4].attribute.append(attribute("pattern", f"(?#{'-' * 4 * N})word1+"))
    graph.initializer.append(helper.make_tensor("typed", TensorProto.FLOAT, [N], normal(N)))
    graph.initializer.append(helper.make_tensor("narrow", TensorProto.INT16, [N], range(N)))
    values = numpy_helper.from_array(normal(N // 2), "sparse")
    indices = numpy_helper.from_array(np.arange(0, N, 2))
    graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [N]))
    model.doc_string = "-" * 4 * N
    helper.set_model_props(model, {"vocabulary": json.dumps(WORDS.tolist() * 2)})
    return model, [WORDS[:20], normal(N)]


@pytest.mark.parametrize("saving", ["save_onnx load", "compile refit save_engine load"])
def test_large_attributes_strings_and_typed_and_sparse_tensors(tmp_path, normal, saving):
    refusals = sweep(save(tmp_path, *large_parts(normal)), f"load {saving} {USE}")
    assert refusals.keys() >= {*saving.split(), "compile"}


@pytest.mark.parametrize("executor", ["executor=linear", "threads=3 executor=dataflow"])
def test_what_is_allocated_in_the_run(tmp_path, normal, executor):
    text = """(float[?] x, string[?] s, float[?] past) => (stack, joined, parts, present) {
        where = NonZero(x)
        empty = SequenceEmpty()
        list, stack = Loop(turns, , empty) <body = step (i, go, before) => (again, after, y) {
            again = Identity(go)
            y = Cast<to=1>(where)
            after = SequenceInsert(before, y)
        }>
        joined = ConcatFromSequence<axis=0>(list)
        twice = StringConcat(s, s)
        parts, counts = StringSplit<delimiter="d">(twice)
        present = Concat<axis=0>(past, x)
    }"""
    path = save(tmp_path, text_model(text, turns=np.int64(3)), [normal(N), WORDS, normal(N)])
    refusals = sweep(path, f"{executor} state=past=present load {USE} run encode")
    assert refusals.keys() >= {"decode", "bind", "run", "encode"}


def test_maps_and_sequences_as_files(tmp_path):
    model = text_model("(seq(map(int64, float[])) maps) => (same) { same = Identity(maps) }")
    feeds = [[{i: np.float32(i) for i in range(8200)}]]
    assert sweep(save(tmp_path, model, feeds), f"load {USE}").keys() >= {"decode", "encode"}


@pytest.mark.parametrize("kind", ["JPEG", "JPEG2000", "PNG", "TIFF", "WEBP"])
def test_an_image_that_cannot_be_decoded_for_want_of_memory_is_not_empty(tmp_path, kind):
    file = io.BytesIO()
    Image.radial_gradient("L").resize((160, 160)).convert("RGB").save(file, kind, progressive=True)
    model, feeds = node_model("ImageDecoder", [np.frombuffer(file.getvalue(), np.uint8)])
    assert sweep(save(tmp_path, model, feeds), f"load {USE}")["run"] > 0


def test_tflite(tmp_path, rng, normal):
    model = Model()
    x = model.input(normal(1, 4))
    scales = rng.uniform(0.01, 0.02, N)
    coded = model.constant(rng.integers(-9, 9, (N, 4), np.int8), (scales, 0, 0))
    sparse = sparse_constant(model, normal(N, 4) * (np.arange(N) % 50 == 0)[:, None], (1, 1))
    layers = [model.op("FULLY_CONNECTED", [x, w, None], np.float32) for w in (coded, sparse)]
    words = model.op("GATHER", [model.constant(WORDS), model.input(np.int32([7]))])
    model.returns(words, model.op("Careless", [model.op("ADD", layers)], numbers=[1] * 8200))
    write_feeds(tmp_path, model.feeds)
    assert sweep(model.save(tmp_path / "model.tflite"), f"{CARELESS} load {USE}")["load"] > 0


def test_a_constant_that_is_lost_is_not_blamed_on_the_file(tmp_path):
    model = Model()
    table = model.op("HASHTABLE", [], "RESOURCE", table_id=1, key_dtype=5, value_dtype=4)
    model.op("HASHTABLE_IMPORT", [table, WORDS, np.arange(len(WORDS))], [])
    keys = model.input(WORDS[:2])
    model.returns(model.op("HASHTABLE_FIND", [table, keys, np.int64([-1])], np.int64))
    write_feeds(tmp_path, model.feeds)
    assert sweep(model.save(tmp_path / "model.tflite"), f"load {USE}")["load"] > 0


def test_ir(tmp_path, normal):
    net = Net()
    x = normal(N)
    y = net.layer("Add", 1, [net.parameter(x), net.constant(normal(N))])
    net.results(net.layer("Careless", "extension", y, numbers=list(range(N))))
    write_feeds(tmp_path, [x])
    assert sweep(net.save(tmp_path), f"{CARELESS} load {USE}")["load"] > 0


@pytest.mark.parametrize("is_zipped", [False, True])
def test_a_package(tmp_path, normal, is_zipped):
    model = text_model(f"(float[{N}] x) => (float[{N}] y) {{ y = Add(x, w) }}", w=normal(N))
    path = write_package(
        tmp_path / "package", {"a.onnx": model, "b.onnx": model}, {"notes": [0] * 8200}
    )
    write_feeds(tmp_path, [normal(N)])
    assert sweep(zip_package(path) if is_zipped else path, f"load {USE}")["load"] > 0
