"""Packages as folders and zips: what loads, and what is refused."""

import os
import struct
import subprocess
import zipfile

import numpy as np
import onnx
import pytest
from harness import TENON, assert_same, run_onnxruntime, tenon, text_model
from nnpackage import chain, ends, refusal, run, write_package, zip_package

X = np.float32([1, -2, 3, -4])
SCALE = text_model("(float[4] x) => (float[4] y) { y = Mul(x, w) }", w=np.float32([1, 2, 3, 4]))
SHIFT = text_model("(float[4] x) => (float[4] y) { y = Add(x, w) }", w=np.float32([10, 20, 30, 40]))
MIX = text_model("(float[4] a, float[4] b) => (float[4] s, float[4] d) { s=Add(a,b) d=Sub(a,b) }")
SCALED, SHIFTED = [1, -4, 9, -16], [11, 16, 39, 24]


def results(model, *args, feeds=(X,)):
    return {name: y.tolist() for name, y in run(model, feeds, *args).items()}


@pytest.fixture
def package(tmp_path):
    """Two models with the same names inside, the second with its weights in a further file."""
    folder = write_package(tmp_path / "net", {"scale.onnx": SCALE, "more/shift.onnx": b""})
    shift = onnx.load_from_string(SHIFT.SerializeToString())
    options = {"save_as_external_data": True, "location": "w.data", "size_threshold": 0}
    onnx.save(shift, folder / "more/shift.onnx", **options)
    return folder


def test_a_folder_runs_its_models_in_turn_under_their_names(package):
    assert results(package) == results(f"{package}/") == {"more_shift/y": SHIFTED}
    assert ends(package) == (["scale/x"], ["more_shift/y"])
    assert results(package, "--output", "scale/y") == {"scale/y": SCALED}


def test_a_single_model_keeps_its_names_and_metadata(tmp_path):
    model = onnx.load_from_string(SCALE.SerializeToString())
    model.doc_string = "It scales"
    package = write_package(tmp_path, {"./m.onnx": model})
    assert results(package) == {"y": SCALED}
    assert "It scales" in tenon("info", package).stdout


def test_the_first_model_is_the_default_if_none_are_joined(tmp_path):
    package = write_package(tmp_path, {"a.onnx": SCALE, "b.onnx": SHIFT}, dict.fromkeys(chain(2)))
    assert results(package) == {"y": SCALED}
    assert "all but 'a.onnx' are ignored" in tenon("info", package).stderr


def test_edges_fan_out_and_run_in_any_direction_and_ends_keep_their_order(tmp_path):
    keys = {
        "models": ["mix.onnx", "scale.onnx", "mix.onnx"],
        "pkg-inputs": ["2:0:0", "1:0:0"],
        "pkg-outputs": ["2:0:1", "1:0:0", "0:0:1"],
        "model-connect": [
            {"from": "1:0:0", "to": ["0:0:0", "0:0:1"]},
            {"from": "0:0:0", "to": ["2:0:1"]},
        ],
    }
    package = write_package(tmp_path, {"mix.onnx": MIX, "scale.onnx": SCALE}, keys)
    assert list(results(package, feeds=[np.float32([100] * 4), X]).items()) == [
        ("mix_2/d", [98, 108, 82, 132]),
        ("scale/y", SCALED),
        ("mix/d", [0, 0, 0, 0]),
    ]


def test_functions_and_subgraphs_of_the_same_names_stay_apart(tmp_path):
    def model(opcode):
        text = f"""(float[n] x) => (float[n] y) {{
            y = Loop(m, , x) <body = g (int64 i, bool go, float[n] a) => (bool on, float[n] b) {{
                on = Identity(go)  t = local.F(a)  b = Add(t, x) }}> }}
            <domain: "local", opset_import: ["": 21, "local": 1]> F (p) => (q) {{ q = local.G(p) }}
            <domain: "local", opset_import: ["": 21]> G (p) => (q) {{ q = {opcode}(p) }}"""
        return text_model(text, domains={"local": 1}, m=np.int64(3))

    first, second = model("Sin"), model("Relu")
    expected = run_onnxruntime(second, run_onnxruntime(first, [X]))
    package = write_package(tmp_path / "net", {"a.onnx": first, "b.onnx": second})
    assert_same(list(run(package, [X]).values()), expected)
    tenon("save", package, "-o", tmp_path / "whole.onnx")
    assert_same(run_onnxruntime(onnx.load(tmp_path / "whole.onnx"), [X]), expected)


def test_models_of_different_opsets_keep_their_meanings(tmp_path):
    text = "(float[2, 2, 2] x) => (float[2, 2, 2] y) { y = Softmax<axis = 1>(x) }"
    old, new = text_model(text, 11), text_model(text, 13)
    x = np.arange(8, dtype=np.float32).reshape(2, 2, 2)
    package = write_package(tmp_path, {"old.onnx": old, "new.onnx": new})
    assert_same([run(package, [x])["new/y"]], run_onnxruntime(new, run_onnxruntime(old, [x])))


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("top", ["", "./", "net/", "../net/", "home/zoë/my net/", "net\\"])
def test_a_zip_runs_however_it_was_made(package, compression, top):
    def rename(name):
        return top + (name.replace("/", "\\") if "\\" in top else name)

    path = zip_package(package, package.parent / "net.nnpackage", rename, compression)
    with zipfile.ZipFile(path, "a") as archive:
        archive.mkdir(top + "metadata")
        archive.writestr("__MACOSX/net/metadata/._MANIFEST", b"\0\5\26\7")
    assert results(path) == {"more_shift/y": SHIFTED}


def test_a_manifest_may_have_a_byte_order_mark_and_crlf(package):
    manifest = package / "metadata/MANIFEST"
    manifest.write_bytes(b"\xef\xbb\xbf" + manifest.read_bytes().replace(b"\n", b"\r\n"))
    assert results(package) == {"more_shift/y": SHIFTED}


def test_packages_and_engines_can_be_parts(package, tmp_path):
    outer = write_package(tmp_path / "outer", dict.fromkeys(["dir", "packed.zip", "cut.tenon"]))
    zip_package(package, outer / "packed.zip")
    tenon("compile", package, "--output", "scale/y", "-o", outer / "cut.tenon")
    package.rename(outer / "dir")
    for model in (outer, zip_package(outer)):
        assert results(model) == {"cut/scale/y": [21, 104, 441, 544]}


def test_an_engine_of_a_package_stands_alone_and_refits_by_prefixed_names(package, tmp_path):
    np.save(tmp_path / "w.npy", np.zeros(4, np.float32))
    zipped, engine = zip_package(package), tmp_path / "net.tenon"
    tenon("compile", zipped, "-o", engine)
    zipped.unlink()
    assert results(engine) == {"more_shift/y": SHIFTED}
    tenon("compile", engine, "--weight", f"more_shift/w={tmp_path}/w.npy", "-o", engine)
    assert results(engine) == {"more_shift/y": SCALED}


def test_the_other_commands_take_a_package(package, tmp_path):
    (tmp_path / "samples").mkdir()
    np.save(sample := tmp_path / "samples/x.npy", X)
    assert "scale/w" in tenon("weights", package).stdout
    assert "median" in tenon("bench", package, "--seconds", 0.01).stdout
    done = tenon("compare", zip_package(package), "--against", package, "-i", sample)
    assert "All agree" in done.stdout
    text = "(float[4] x) => (float[4] y) { y = MatMul(x, w) }"
    onnx.save(text_model(text, w=np.diag(np.float32([1, 2, 3, 4]))), package / "scale.onnx")
    tenon("quantize", package, "--calibration", sample.parent, "-o", tmp_path / "int8.onnx")
    np.testing.assert_allclose(results(tmp_path / "int8.onnx")["more_shift/y"], SHIFTED, atol=0.5)


def test_configs_and_libraries_are_ignored_with_a_warning(tmp_path):
    package = write_package(tmp_path / "net", {"m.onnx": SCALE})
    assert tenon("info", package).stderr == tenon("info", zip_package(package)).stderr == ""
    write_package(package, {"m.onnx": SCALE}, {"configs": ["config.cfg"]})
    (package / "custom_op").mkdir()
    (package / "custom_op/libFill.x86_64-linux.release.a").write_bytes(b"!<arch>\n")
    for model in (package, zip_package(package)):
        warnings = tenon("info", model).stderr
        assert '"configs" are ignored' in warnings
        assert "custom_op folder is ignored" in warnings


def edge(start, *stops):
    return {"from": start, "to": list(stops)}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"model-connect": [edge("0:0:0", "1:0:0", "2:0:0")]}, '"2:0:0" in "model-connect" leads'),
        ({"model-connect": [edge("0:0:1", "1:0:0")]}, "nothing: 'scale.onnx' has 1 outputs"),
        ({"model-connect": [edge("0:0:0", "1:0:2")]}, "nothing: 'mix.onnx' has 2 inputs"),
        ({"model-connect": [edge("0:1:0", "1:0:0")]}, "only subgraph 0 of 'scale.onnx'"),
        ({"model-connect": [edge("0:0:0")]}, "edge from 'scale/y' leads to nothing"),
        ({"model-connect": [edge("0:0:0", "1:0:0", "1:0:0")]}, "input 'mix/a' is fed twice"),
        ({"pkg-inputs": ["0:0:0", "1:0:0"]}, "'mix/a' is fed twice: by scale/y and by the host"),
        ({"pkg-inputs": ["0:0:0", "0:0:0"]}, "input 'scale/x' is fed twice"),
        ({}, "input 'mix/b' is not fed"),
        ({"pkg-inputs": None}, "input 'scale/x' is not fed"),
        ({"pkg-outputs": ["1:0:2"]}, '"1:0:2" in "pkg-outputs" leads to nothing'),
        ({"pkg-outputs": []}, 'lists no "pkg-outputs"'),
        (
            {"model-connect": [edge("0:0:0", "1:0:0"), edge("1:0:1", "0:0:0")]},
            "cycle: 'scale/y' -> 'mix/a', 'mix/d' -> 'scale/x'",
        ),
        ({"model-connect": [edge("1:0:0", "1:0:1")]}, "cycle: 'mix/s' -> 'mix/b'"),
        ({"model-connect": [edge("0:0:-1", "1:0:0")]}, '"model-connect" must be a list like'),
        ({"model-connect": [{"from": "0:0:0"}]}, 'but has {"from": "0:0:0"}'),
        ({"pkg-inputs": "0:0:0"}, '"pkg-inputs" must be a list'),
        ({"models": []}, 'lists no "models"'),
        ({"models": ["scale.onnx", 7]}, "must be a list of paths, but has 7"),
        ({"models": ["scale.onnx", "gone.onnx"]}, "model 'gone.onnx'"),
        ({"models": ["scale.onnx", "metadata/MANIFEST"]}, "no model that Tenon reads, but JSON"),
        ({"major-version": "2"}, '"major-version" must be "1", but has "2"'),
    ],
)
def test_a_faulty_manifest_is_refused_by_name(tmp_path, keys, words):
    assert words in refusal(write_package(tmp_path, {"scale.onnx": SCALE, "mix.onnx": MIX}, keys))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b'{\n"models": ["a",]}', "line 2"),
        (b"", "is not JSON"),
        (b"[]", 'lists no "models"'),
        (b'{"models": ["a"], "models": ["b"]}', "duplicate"),
        (b"[" * 100_000, "is not JSON"),
    ],
    ids=range(5),
)
def test_a_manifest_that_is_no_json_object_is_refused(package, text, words):
    (package / "metadata/MANIFEST").write_bytes(text)
    assert words in refusal(package)


@pytest.mark.parametrize(
    ("wanted", "status"),
    [
        ("float[5]", "shape mismatch"),
        ("float[1,4]", "shape mismatch"),
        ("int8[4]", "type mismatch"),
        ("double[4]", "type mismatch"),
        ("seq(float[4])", "type mismatch"),
    ],
)
def test_ends_that_do_not_match_are_refused(tmp_path, wanted, status):
    second = text_model(f"({wanted} x) => ({wanted} y) {{ y = Identity(x) }}")
    message = refusal(write_package(tmp_path, {"a.onnx": SCALE, "b.onnx": second}))
    assert message.startswith(f"tenon: {status}")
    assert "'a/y' is float32[4], and cannot feed 'b/x'" in message


def test_a_model_still_refuses_other_dims_than_it_declares(tmp_path):
    first = text_model("(float[m, n] x) => (float[m, n] y) { y = Neg(x) }")
    second = text_model("(float[2, 3] x) => (float[2, 3] y) { y = Abs(x) }")
    package = write_package(tmp_path, {"a.onnx": first, "b.onnx": second})
    assert results(package, feeds=[np.ones((2, 3), "f")]) == {"b/y": [[1, 1, 1]] * 2}
    for shape in [(3, 2), (1, 3), (2, 1)]:
        np.save(tmp_path / "x.npy", np.ones(shape, "f"))
        assert "'b/x'" in tenon("run", package, "-i", tmp_path / "x.npy", status=1).stderr


def test_a_part_may_lack_an_operator_until_it_is_compiled(tmp_path):
    text = "(float[4] x) => (float[4] y) { y = acme.Odd(x) }"
    models = {"odd.onnx": text_model(text, domains={"acme": 1}), "scale.onnx": SCALE}
    package = write_package(tmp_path, models)
    assert "no plugin serves acme::Odd" in tenon("run", package, status=1).stderr
    assert results(package, "--transform", "stage model=scale") == {"scale/y": SCALED}


def test_a_path_that_leaves_the_package_is_refused(package, tmp_path):
    onnx.save(SCALE, outside := tmp_path / "outside.onnx")
    for path in ("../outside.onnx", "more/../../outside.onnx", str(outside)):
        write_package(package, {path: None})
        for model in (package, zip_package(package)):
            assert f"'{path}' is not within" in refusal(model)
    with zipfile.ZipFile(zipped := zip_package(package), "a") as archive:
        archive.writestr("../outside.onnx", b"")
    assert "entry '../outside.onnx' is not within the package" in refusal(zipped)


@pytest.mark.parametrize("name", ["scale.onnx", "more", "more/w.data", "metadata/MANIFEST"])
def test_a_symbolic_link_may_lead_only_within_the_package(package, name):
    link = package / name
    link.symlink_to(link.rename(package / "inside"))
    assert results(package) == {"more_shift/y": SHIFTED}
    link.unlink()
    link.symlink_to((package / "inside").rename(package.parent / "net2"))
    assert "a symbolic link leads out" in refusal(package)


@pytest.mark.parametrize("name", ["link/m.onnx", "link"])
def test_a_symbolic_link_in_a_zip_is_refused(tmp_path, name):
    link = zipfile.ZipInfo("link")
    link.external_attr = 0o120777 << 16
    path = zip_package(write_package(tmp_path / "net", {name: None}))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(link, "..")
    assert "'link' is a symbolic link" in refusal(path)


def test_a_pipe_in_a_package_is_refused(tmp_path):
    os.mkfifo(write_package(tmp_path, {"m.onnx": None}) / "m.onnx")
    assert "m.onnx is not a regular file" in refusal(tmp_path)


def test_a_package_that_contains_itself_is_refused(tmp_path):
    package = write_package(tmp_path / "net", {".": None})
    for model in (package, zip_package(package)):
        assert "model '.': it contains itself" in refusal(model)
    (write_package(package, {"again": None}) / "again").symlink_to(".")
    assert "model 'again': it contains itself" in refusal(package)


def test_nesting_is_limited_in_depth_and_in_breadth(tmp_path):
    for depth in range(17):
        write_package(tmp_path.joinpath("deep", *"p" * depth), {"p": None})
    onnx.save(SCALE, tmp_path.joinpath("deep", *"p" * 17))
    assert results(tmp_path / "deep/p") == {"y": SCALED}
    assert "nest deeper than 16" in refusal(tmp_path / "deep")

    write_package(tmp_path / "wide", {"p": None}, {"models": ["p"] * 32, **chain(32)})
    write_package(tmp_path / "wide/p", {"m": SCALE}, {"models": ["m"] * 32, **chain(32)})
    assert "more than 1024 others" in refusal(tmp_path / "wide")


@pytest.mark.parametrize(
    ("n_bytes", "words"),
    [(3 << 30, "'m.onnx' unpacks to 3221225472 bytes"), (9, "unpacked"), (9999, "unpacked")],
)
def test_a_zip_unpacks_to_neither_more_than_the_limit_nor_what_it_denies(tmp_path, n_bytes, words):
    path = zip_package(write_package(tmp_path / "net", {"m.onnx": SCALE}))
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.index(b"PK\1\2") + 24, n_bytes)
    path.write_bytes(content)
    assert words in refusal(path)


def test_a_zip_that_is_damaged_or_ambiguous_is_refused(package):
    path = zip_package(package, compression=zipfile.ZIP_STORED)
    whole = path.read_bytes()
    path.write_bytes(whole[:-30])
    assert refusal(path).startswith("tenon: truncated model")
    path.write_bytes(whole.replace(np.float32(20).tobytes(), np.float32(21).tobytes()))
    assert "'more/w.data' cannot be unpacked: CRC error" in refusal(path)

    assert "no package" in refusal(zip_package(package / "more"))
    with zipfile.ZipFile(zip_package(package, rename="a/{}".format), "a") as archive:
        archive.writestr("b/metadata/MANIFEST", "{}")
    assert "several packages" in refusal(path)
    with zipfile.ZipFile(zip_package(package), "a") as archive:
        archive.writestr("more\\w.data", "")
    assert "two files called 'more/w.data'" in refusal(path)


def test_a_zip_with_damaged_bytes_runs_or_is_refused(package, rng):
    path = zip_package(package, compression=zipfile.ZIP_STORED)
    whole = np.fromfile(path, np.uint8)
    for _ in range(30):
        damaged = whole.copy()
        damaged[rng.integers(len(whole), size=2)] = rng.integers(256, size=2)
        damaged.tofile(path)
        assert subprocess.run([TENON, "info", path], capture_output=True).returncode in (0, 1)
