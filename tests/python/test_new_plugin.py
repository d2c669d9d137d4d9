"""`tenon new-plugin` from a build tree, and what `tenon plugins` says of plugins at odds."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import ROOT, node_model, tenon, text_model

CC = f"cc -shared -fPIC -std=c99 -Wall -Wextra -Werror -I{ROOT}/core/include"


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sh(command):
    return subprocess.check_output(command, shell=True, text=True)


def scaffold(name, *args, edit=("", "")):
    """Return the plugin built from a new folder, and the finished `new-plugin`."""
    done = tenon("new-plugin", name, *args)
    source = Path(name, f"{name}_ops.c")
    source.write_text(source.read_text().replace(*edit))
    sh(f"{CC} {source} -o {name}.so")
    return f"{name}.so", done


def test_the_printed_commands_work_whatever_the_names():
    *_, build, conform = tenon(
        "new-plugin", "it's a $dir", "--op", 'a"b\\::*/??/'
    ).stdout.splitlines()
    assert sh(f"{build} && {conform}").endswith(" passed, 0 failed\n")
    onnx.checker.check_model("it's a $dir/cases/scaled/model.onnx")


def test_the_cases_catch_a_wrong_formula():
    plugin, _ = scaffold("a", "--op", "acme::Foo", edit=("= scale * src", "= 2 * scale * src"))
    assert "check outputs" in tenon("conform", "--plugin", plugin, "a/cases", status=1).stdout


@pytest.mark.parametrize("name", ["meson.build", "a_ops.c", "cases"])
def test_no_file_is_overwritten(name):
    Path("a").mkdir()
    Path("a", name).write_text("mine")
    assert f"{name} exists" in tenon("new-plugin", "a", "--op", "acme::Foo", status=1).stderr
    assert [path.read_text() for path in Path("a").iterdir()] == ["mine"]


@pytest.mark.parametrize("args", [[], ["--op", "Foo"], ["--op", "com.microsoft::Gelu"]])
def test_wrong_usage_writes_nothing(args):
    tenon("new-plugin", "a", *args, status=2)
    assert not Path("a").exists()


def test_a_models_missing_operators_get_their_signatures_and_fail_until_written():
    text = """(float[2] x, int64[2] i)
        => (float[2] y, int64[2] j, bool[2] b, seq(float) s, float[2] z) {
        y, b = acme.Pick<axis = 1, mode = "up">(x, i)
        j = acme.Pick<axis = 0>(i)
        s = acme.Cut(x)
        t = acme.Hide(x)
        z = Relu(t)
    }"""
    onnx.save(text_model(text, domains={"acme": 3}), "model.onnx")
    plugin, _ = scaffold("a", "--from", "model.onnx")
    report = json.loads(tenon("plugins", "--plugin", plugin, "--json").stdout)
    pick, cut, hide = report["plugins"][0]["operators"]
    assert pick["signature"] == "x0: T=float32|int64, x1?: int64 -> y0: T, y1?: bool"
    assert (pick["attributes"], pick["since"], pick["until"]) == ("axis: int, mode?: string", 3, 3)
    assert cut["signature"] == "x0: float32 -> y0: sequence"
    assert hide["signature"] == "x0: float32 -> y0: tensor"
    message = tenon("bench", "model.onnx", "--plugin", plugin, status=1).stderr
    assert "_run() is not written yet" in message
    again = tenon("new-plugin", "b", "--from", "model.onnx", "--plugin", plugin, status=1)
    assert "lacks no operator" in again.stderr


def test_names_from_a_model_stay_text():
    name = '../*/"\n#error ??/\\%s\u00e9'
    model, _ = node_model(f"{name}::{name}", [np.float32([1])], opset=1, **{name: 1, "a.b": 2})
    onnx.save(model, "model.onnx")
    plugin, done = scaffold("a", "--from", "model.onnx")
    assert "no descriptor can declare attribute" in done.stderr
    (op,) = json.loads(tenon("plugins", f"{name}::{name}", "--plugin", plugin, "--json").stdout)[
        "candidates"
    ]
    assert op["attributes"] == "a.b: int"
    assert sorted(os.listdir("a")) == ["a_ops.c", "meson.build"]


@pytest.mark.parametrize(
    ("edit", "is_tied"),
    [
        (("", ""), True),
        ((".traits", ".priority = -1, .traits"), False),
        (("TENON_F32", "TENON_I32"), False),
        ((".traits", ".since = 2, .traits"), False),
    ],
)
def test_a_tie_is_reported(edit, is_tied):
    first, _ = scaffold("a", "--op", "acme::Foo", edit=(".traits", ".until = 1, .traits"))
    second, _ = scaffold("b", "--op", "acme::Foo", edit=edit)
    both = "--plugin", first, "--plugin", second
    listing = tenon("plugins", "acme::Foo", *both).stdout
    assert listing.startswith("acme::Foo in a_ops, opset 1 to 1, priority 0: wins\n")
    assert ("tied for" in listing) == ("tied for" in tenon("plugins", *both).stdout) == is_tied
    text = "(float[1] x) => (float[1] y) { t = acme.Foo(x) y = acme.Foo(t) }"
    onnx.save(text_model(text, domains={"acme": 1}), "model.onnx")
    np.save("x.npy", np.float32([1]))
    warnings = tenon("run", "model.onnx", "-i", "x.npy", *both).stderr
    assert warnings.count("are tied for acme::Foo") == is_tied


def test_each_file_that_does_not_load_has_its_reason_and_stops_no_other():
    good, _ = scaffold("z", "--op", "acme::Foo")
    scaffold(
        "needy", "--op", "acme::Bar", edit=("return TENON_OK", "int gone(void); return gone()")
    )
    sh(f"echo 'int x;' | {CC} -xc - -o other.so")
    Path("cut.so").write_bytes(Path(good).read_bytes()[:2000])
    os.mkfifo("pipe.so")
    listing = tenon("plugins", "--plugin", ".").stdout
    for words in "undefined symbol: gone", "not export", "cut short", "not a regular", "acme::Foo":
        assert words in listing
    done = tenon("plugins", "acme::Foo", "--plugin", "needy.so", "--plugin", good, status=1)
    assert "undefined symbol: gone" in done.stderr
    assert "acme::Foo in z_ops" in done.stdout
