"""Results do not depend on the locale, on the names of files, or on how text was saved."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from harness import BUILD, assert_same, node_model, run_onnxruntime, tenon, text_model
from nnpackage import write_package, zip_package
from scaling import PAIRS, WEIGHTS, X, Y, assert_scales, ir_bytes, onnx_bytes, put


@pytest.fixture(scope="module")
def turkish(tmp_path_factory):
    """A locale whose decimal mark is a comma, and whose "I" is no capital "i"."""
    folder = tmp_path_factory.mktemp("locales")
    subprocess.run(["localedef", "-i", "tr_TR", "-f", "ISO-8859-9", folder / "tr_TR"], check=True)
    variables = {"LOCPATH": str(folder), "LC_ALL": "tr_TR"}
    probe = "from locale import *; setlocale(LC_ALL, ''); assert str(0.5) == '0,5'"
    subprocess.run([sys.executable, "-c", probe], env=os.environ | variables, check=True)
    return variables


def run_in(env, path, feeds, *args):
    """Return the first output."""
    inputs = []
    for i, x in enumerate(feeds):
        np.save(path.parent / f"entrée {i}.npy", x)
        inputs += ["-i", path.parent / f"entrée {i}.npy"]
    tenon("run", path, *inputs, "--save", path.parent / "résultats 1", *args, env=env)
    return np.load(path.parent / "résultats 1/output_0.npy")


@pytest.mark.parametrize("locale", ["C", "C.UTF-8", "tr_TR"])
@pytest.mark.parametrize("folder", ["mes modèles (été) %s", os.fsdecode(b"caf\xe9 \xff")])
def test_any_path_works_in_any_locale(tmp_path, turkish, locale, folder):
    env = turkish if locale == "tr_TR" else {"LC_ALL": locale}
    home = tmp_path / folder
    put(home / f"{folder}.bin", WEIGHTS.tobytes())
    package = write_package(home / "paquet é", {"réseau 1.onnx": onnx_bytes(location="poids é")})
    put(package / "poids é", WEIGHTS.tobytes())
    tenon("compile", package, "-o", home / f"{folder}.tenon", env=env)
    tenon("save", package, "-o", home / f"{folder}.onnx", env=env)
    put(home / f"{folder}.xml", ir_bytes())
    for path in (zip_package(package), *(home / (folder + s) for s in (".xml", ".tenon", ".onnx"))):
        assert_same([run_in(env, path, [X])], [Y])


def test_external_data_is_saved_under_any_name(tmp_path):
    w = np.arange(300, dtype=np.float32)
    onnx.save(text_model("() => (float[300] y) { y = Neg(w) }", w=w), tmp_path / "m.onnx")
    for name in ("modèle 1.onnx", os.fsdecode(b"caf\xe9.onnx")):
        tenon("save", tmp_path / "m.onnx", "--save-set", "external_data=on", "-o", tmp_path / name)
        assert_same([run_in({"LC_ALL": "C"}, tmp_path / name, [])], [-w])


AS_SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "both": lambda text: (text + "\n").replace("\n", "\r\n").encode("utf-8-sig"),
}


@pytest.mark.parametrize("encode", AS_SAVED.values(), ids=AS_SAVED)
def test_text_may_have_a_byte_order_mark_and_crlf(tmp_path, encode):
    name, model, weights = PAIRS["ir"]
    package = write_package(tmp_path / "package", {name: model})
    put(package / weights, WEIGHTS.tobytes())
    np.save(tmp_path / "x.npy", X)
    given = ["-i", tmp_path / "x.npy"]
    tenon("run", package, *given, "--dump", tmp_path / "dump")
    for path in (package / name, package / "metadata/MANIFEST", tmp_path / "dump/index.json"):
        path.write_bytes(encode(path.read_text()))
    assert_scales(package)
    assert_scales(zip_package(package))
    tenon("compare", package, *given, "--against", tmp_path / "dump")


def test_the_program_reads_and_writes_decimal_points(tmp_path, turkish):
    path = put(tmp_path / "m.onnx", onnx_bytes())
    np.save(tmp_path / "x.npy", X)
    assert "0 (0.5), 1 (-4)" in tenon("run", path, "-i", tmp_path / "x.npy", env=turkish).stdout
    report = json.loads(tenon("bench", path, "--seconds", "0.001", "--json", env=turkish).stdout)
    assert report["min_ms"] > 0


def test_names_ignore_case_as_in_english(tmp_path, turkish, normal):
    inputs = [normal(2, 1, 3), normal(1, 4, 3), normal(1, 4, 4)]
    model, feeds = node_model("RNN", inputs, hidden_size=4, activations=["SIGMOID"])
    onnx.save(model, tmp_path / "m.onnx")
    expected = run_onnxruntime(*node_model("RNN", inputs, hidden_size=4, activations=["Sigmoid"]))
    assert_same([run_in(turkish, tmp_path / "m.onnx", feeds)], expected)


HOST = """
import locale, sys, numpy as np, tenon, tenon.quantization
locale.setlocale(locale.LC_ALL, "")
x = np.float32([1.5, 2.5, 4.5])
for name in ("text.onnx", "m.xml"):
    print(*(y.tolist() for y in tenon.InferenceSession(name).run(None, {"x": x})))
for cache in ("ranges", "ranges"):
    samples = [{"x": x[None]}]
    tenon.quantization.quantize(
        "dense.onnx", "q.onnx", samples, method="percentile", percentile=99.5, cache=cache)
    print(open(cache).read(), open("q.onnx", "rb").read())
"""


@pytest.mark.skipif(not (BUILD / "python/tenon/_native.abi3.so").exists(), reason="needs Python")
def test_a_host_may_set_its_locale(tmp_path, turkish):
    from package import python

    text = """(float[3] x) => (string[3] s, float[2] y) {
        s = Cast<to=8>(x)  y = Cast<to=1>(words) }"""
    dense = "(float[1,3] x) => (float[1,3] y) { y = MatMul(x, w) }"
    plain = put(tmp_path / "plain/m.xml", ir_bytes()).parent
    put(plain / "m.bin", WEIGHTS.tobytes())
    onnx.save(text_model(text, words=np.array(["0.25", "-INF"], object)), plain / "text.onnx")
    onnx.save(text_model(dense, w=np.diag(WEIGHTS)), plain / "dense.onnx")
    printed = python("-c", HOST, cwd=shutil.copytree(plain, tmp_path / "turkish"), env=turkish)
    assert printed.startswith("['1.5', '2.5', '4.5'] [0.25, -inf]\n[0.75, -4.5, 12.5]\n")
    assert printed == python("-c", HOST, cwd=plain, env={"LC_ALL": "C"})
