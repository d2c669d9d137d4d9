"""The ABI only grows: by libabigail's account, and by what old and new plugins meet."""

import re
import shutil
import subprocess

import numpy as np
import onnx
import pytest
from harness import BUILD, ROOT, check, node_model, tenon

from tools import abi

LESSONS = ROOT / "plugins/custom_example"
HOST_HEADERS = ("runtime", "model", "session")
FILLED_BY_USERS = r"(\nstruct Tenon(?:Op|Rule|Loader|Attr|Value|Host) \{.*?)\n\};"


def build(source, include, plugin):
    command = ["cc", "-shared", "-fPIC", f"-I{include}", source, "-o", plugin, "-lm"]
    subprocess.run(command, check=True)
    return plugin


def edited(folder, pattern, replacement, headers=abi.HEADERS):
    """Return a copy of the headers with `pattern` replaced."""
    include = shutil.copytree(headers, folder / "include")
    n_edits = 0
    for header in include.rglob("*.h"):
        text, n = re.subn(pattern, replacement, header.read_text(), flags=re.DOTALL)
        header.write_text(text)
        n_edits += n
    assert n_edits > 0
    return include


def grown(folder):
    return edited(folder, FILLED_BY_USERS, r"\1\n    void *later;\n};")


def test_the_headers_keep_the_abi():
    assert abi.breaks(abi.KEPT, abi.HEADERS) == "", "see docs/abi.md"


def test_the_library_exports_every_kept_function():
    kept = "".join((abi.KEPT / f"tenon/{name}.h").read_text() for name in HOST_HEADERS)
    names = set(re.findall(r"TENON_API[\w\s*]*?\b(tenon_\w+)\(", kept))
    exported = subprocess.check_output(["nm", "-Dj", BUILD / "core/libtenon.so"], text=True)
    assert len(names) > 25
    assert names <= set(exported.split())


@pytest.mark.parametrize(
    ("pattern", "replacement", "named"),
    [
        ("int since, until;", "int until, since;", "since"),
        (r"int since, until;(.*?)\n\};", r"int until, since;\1\nvoid *later;\n};", "since"),
        ("const char \\*signature;", "void *early; const char *signature;", "early"),
        ("char variable;", "char variable, in_padding;", "in_padding"),
        (r"\} TenonString;", "int more; } TenonString;", "TenonString"),
        (
            r"tenon_status_name\(TenonStatus",
            "tenon_status_name(int more, TenonStatus",
            "status_name",
        ),
        (r"\(\*TenonSpan\)\(const void \*state, size_t", "(*TenonSpan)(const void *s, int", "Span"),
        (r"TENON_API void tenon_session_cancel[^;]*;", "", "tenon_session_cancel"),
        ("TENON_OVERFLOW = 21", "TENON_OVERFLOW = 77", "TENON_OVERFLOW"),
        ("TENON_PURE = 1 << 0", "TENON_PURE = 1 << 20", "TENON_PURE"),
        ("TENON_MAX_RANK 16", "TENON_MAX_RANK 8", "TENON_MAX_RANK"),
    ],
)
def test_the_guard_reports_a_break(tmp_path, pattern, replacement, named):
    assert named in abi.breaks(abi.HEADERS, edited(tmp_path, pattern, replacement))


def test_the_guard_lets_structs_enums_and_functions_grow(tmp_path):
    more = r"\g<0> TENON_LATER = 99,"
    include = edited(tmp_path / "more", "TENON_INTERNAL = 25,", more, grown(tmp_path))
    (include / "tenon/later.h").write_text("TENON_API void tenon_later(void);\n")
    assert abi.breaks(abi.HEADERS, include) == ""


def test_a_plugin_built_against_the_kept_headers_runs(tmp_path):
    plugin = build(LESSONS / "cosine.c", abi.KEPT, tmp_path / "old.so")
    inputs = [np.float32([[3, 4]]), np.float32([[2, 0], [0, 5]])]
    model, feeds = node_model("com.example::CosineScores", inputs, opset=1, constants=[1])
    check(model, feeds, "--plugin", plugin, oracle=lambda *_: [np.float32([[0.6, 0.8]])])


def test_a_plugin_built_against_newer_headers_is_told_so(tmp_path):
    plugin = build(LESSONS / "square.c", grown(tmp_path), tmp_path / "new.so")
    assert "it needs a newer Tenon than" in tenon("plugins", "--plugin", plugin, status=1).stderr


def test_a_core_whose_structs_have_grown_runs_todays_plugins(tmp_path):
    """The core is built anew with longer structs; the program and the plugins are as they were."""
    (library,) = BUILD.glob("core/libtenon.so.?")
    glib = subprocess.check_output(["pkg-config", "--cflags", "--libs", "glib-2.0"], text=True)
    command = ["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", '-DTENON_VERSION="9.9.9"']
    command += [f"-I{grown(tmp_path)}", *(ROOT / "core").glob("*.c"), *glib.split()]
    subprocess.run([*command, "-o", tmp_path / library.name], check=True)
    (tmp_path / "tenon").symlink_to(BUILD / "core/tenon")
    env = {"LD_LIBRARY_PATH": str(tmp_path)}
    assert tenon("--version", env=env).stdout == "tenon 9.9.9\n"
    x = np.zeros((1, 2), np.float32)
    onnx.save(node_model("Gemm", [x, x], transB=1, constants=[1])[0], tmp_path / "gemm.onnx")
    np.save(tmp_path / "x.npy", x)
    assert "float32[1,1]" in tenon("run", "gemm.onnx", "-i", "x.npy", env=env, cwd=tmp_path).stdout
    examples = ROOT / "docs/examples"
    digit = ["run", examples / "digits.onnx", "-i", examples / "three.pbm", "--resize"]
    assert "top 5: 3" in tenon(*digit, env=env).stdout
