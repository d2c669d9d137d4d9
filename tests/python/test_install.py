"""Hosts and plugins built outside the tree, against an install that has been moved."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import BUILD, ROOT, TenonError, node_model, run_onnxruntime, run_tenon, text_model
from nnpackage import write_package, zip_package
from openvino_layers import Net

EXAMPLES = ROOT / "docs/examples"
LESSONS = ROOT / "plugins/custom_example"
WARNINGS = "-Wall -Wextra -Werror"
STRICT = "-Wall -Wextra -Wno-missing-field-initializers -Werror"


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """Return a function that runs a command in a scratch folder, with the install on its paths."""
    folder = tmp_path_factory.mktemp("outside")
    install = ["meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", folder / "stage"]
    subprocess.run(install, check=True, capture_output=True)
    (pkgconfig,) = folder.glob("stage/**/pkgconfig")
    (program,) = folder.glob("stage/**/bin/tenon")
    env = {
        **os.environ,
        "PKG_CONFIG_PATH": str(pkgconfig),
        "PATH": f"{program.parent}:{os.environ['PATH']}",
    }

    def run(command, status=0):
        done = subprocess.run(
            command, shell=True, cwd=folder, env=env, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    run.folder, run.program = folder, program
    return run


def numbers(text):
    return np.array(text.split(), float)


def test_a_host_runs_the_custom_operator_and_says_where_it_looked_without_it(shell):
    text = "(float[4] x) => (float[4] y) { y = com.example.Snake<alpha = 0.5>(x) }"
    onnx.save(text_model(text, domains={"com.example": 1}), shell.folder / "snake.onnx")
    shutil.copytree(ROOT / "plugins/custom_example", shell.folder / "mine")
    shell("meson setup mine/build mine --werror && meson compile -C mine/build")
    shell(
        f"cc -std=c99 {STRICT} '{EXAMPLES}/host.c' -o host $(pkg-config --cflags --libs tenon)"
        " -Wl,-rpath,$(pkg-config --variable=libdir tenon)"
    )

    x = np.arange(4)
    y = numbers(shell("./host snake.onnx plugin=mine/build/snake.so"))
    np.testing.assert_allclose(y, x + np.sin(0.5 * x) ** 2 / 0.5, rtol=1e-5)

    message = shell("TENON_PLUGIN_PATH=/opt/acme ./host snake.onnx", status=1)
    plugins = os.path.realpath(shell("pkg-config --variable=plugindir tenon").strip())
    assert f"no plugin serves com.example::Snake (looked in /opt/acme, {plugins})" in message


def test_a_static_host_needs_no_file_of_tenons(shell):
    text = "(float[4] x) => (float[4] y) { y = MatMul(x, w) }"
    onnx.save(text_model(text, w=np.tri(4, dtype=np.float32)), shell.folder / "model.onnx")
    flags = "$(pkg-config --cflags --libs tenon-static)"
    shell(f"cc {STRICT} '{EXAMPLES}/static_host.c' -o static {flags}")
    assert "tenon" not in shell("ldd static")
    assert numbers(shell("./static model.onnx")).tolist() == [6, 6, 5, 3]


def test_a_static_host_runs_a_zipped_package(shell):
    model = text_model("(float[4] x) => (float[4] y) { y = Add(x, x) }")
    zip_package(write_package(shell.folder / "net", {"a.onnx": model, "b.onnx": model}))
    source = (EXAMPLES / "static_host.c").read_text().replace('session, "x"', 'session, "a/x"')
    (line,) = re.findall(r".*tenon_plugin_entry_onnx.*\n", source)
    lines = [line.replace("onnx", name) for name in ("onnx", "nnpackage", "transforms")]
    (shell.folder / "packaged.c").write_text(source.replace(line, "".join(lines)))
    shell(f"cc {STRICT} packaged.c -o packaged $(pkg-config --cflags --libs tenon-static)")
    assert numbers(shell("./packaged net.zip")).tolist() == [0, 4, 8, 12]


def test_a_static_host_loads_openvinos_ir(shell):
    net = Net()
    x, w = net.parameter(np.zeros(4, np.float32)), net.constant(np.tri(4, dtype=np.float32))
    net.results(net.layer("MatMul", 1, [x, w]))
    net.layers[0].set("name", "x")
    net.save(shell.folder)
    source = (EXAMPLES / "static_host.c").read_text()
    (line,) = [line for line in source.splitlines() if "entry_onnx" in line]
    lines = line.replace("onnx", "openvino") + line.replace("onnx", "openvino_ops")
    (shell.folder / "ir.c").write_text(source.replace(line, lines))
    shell(f"cc {STRICT} ir.c -o ir $(pkg-config --cflags --libs tenon-static)")
    assert numbers(shell("./ir model.xml")).tolist() == [6, 6, 5, 3]


def test_a_cpp_host_finds_the_moved_install_with_cmake_shared_and_static(shell):
    text = "(float[4] x) => (float[4] y) { y = MatMul(x, w) }"
    onnx.save(text_model(text, w=np.tri(4, dtype=np.float32)), shell.folder / "model.onnx")
    shutil.copytree(EXAMPLES / "cmake", shell.folder / "cpp")
    with (shell.folder / "cpp/CMakeLists.txt").open("a") as lists:
        lists.write(f"""
            enable_language(C)
            find_package(Tenon REQUIRED COMPONENTS static)
            add_executable(static "{EXAMPLES}/static_host.c")
            target_link_libraries(static PRIVATE Tenon::static)
            find_package(Tenon 99 QUIET)
            if(Tenon_FOUND)
                message(FATAL_ERROR "a later version was found")
            endif()
        """)
    shell(
        f"env -u PKG_CONFIG_PATH cmake -S cpp -B cpp/build -GNinja -DCMAKE_CXX_FLAGS='{WARNINGS}'"
        f" -DCMAKE_PREFIX_PATH='{shell.program.parents[1]}' && cmake --build cpp/build"
    )
    assert str(shell.folder / "stage") in shell("ldd cpp/build/host")
    assert "tenon" not in shell("ldd cpp/build/static")
    for program in ("host", "static"):
        assert numbers(shell(f"cpp/build/{program} model.onnx")).tolist() == [6, 6, 5, 3]


def test_a_build_asks_only_for_the_libraries_of_the_parts_that_it_keeps(shell):
    options = "-Dloaders= -Dplugins=transforms,ml_ops -Dcli=false -Dpython=disabled"
    shell(f"meson setup small '{ROOT}' {options}")
    needs = {entry["name"] for entry in json.loads(shell("meson introspect small --dependencies"))}
    assert needs == {"glib-2.0", "dl", "threads"}
    installed = json.loads(shell("meson introspect small --installed")).values()
    assert {Path(path).name for path in installed if re.search(r"plugins/.*so$|bin/", path)} == {
        "ml_ops.so",
        "transforms.so",
    }


def test_the_installed_program_finds_its_plugins(shell):
    assert "top 5: 3" in shell(
        f"tenon run '{EXAMPLES}/digits.onnx' -i '{EXAMPLES}/three.pbm' --resize"
    )


@pytest.mark.parametrize("language", ["c -std=c99", "c++ -std=c++11"])
def test_each_header_stands_alone(shell, language):
    for header in (ROOT / "core/include").rglob("*.h"):
        shell(
            f"echo '#include <{header.relative_to(ROOT / 'core/include')}>' |"
            f" cc -x {language} {STRICT} -pedantic -fsyntax-only $(pkg-config --cflags tenon) -"
        )


def exported(shell, pattern):
    files = list(shell.folder.glob(f"stage/**/{pattern}"))
    assert files
    return {name for file in files for name in shell(f"nm -Dj --defined-only '{file}'").split()}


def test_only_the_public_names_are_exported(shell):
    assert all(name.startswith("tenon_") for name in exported(shell, "libtenon.so"))
    assert exported(shell, "plugins/*.so") == {"tenon_plugin_entry"}


def test_a_new_user_scaffolds_builds_and_checks_with_no_path_set(shell):
    bare = "env -u PKG_CONFIG_PATH PATH=/usr/bin:/bin"
    *_, build, conform = shell(f"{bare} {shell.program} new-plugin foo --op acme::Foo").splitlines()
    assert str(shell.folder / "stage") in build
    assert str(shell.program) in conform
    shell(f"{bare} {build}")
    assert shell(f"{bare} {conform}").endswith(" passed, 0 failed\n")

    shell("env -u PKG_CONFIG_PATH meson setup foo/build foo --werror && ninja -C foo/build")
    shell("tenon conform --plugin foo/build/foo_ops.so foo/cases")


def test_each_lesson_builds_with_the_line_at_its_top(shell):
    for lesson in LESSONS.glob("*.c"):
        shutil.copy(lesson, shell.folder)
        (line,) = re.findall(r"^ \* +(cc .*)$", lesson.read_text(), re.MULTILINE)
        shell(f"{line} -std=c99 -pedantic {WARNINGS}")
        assert f"{lesson.stem}.so" in shell(f"tenon plugins --plugin {lesson.stem}.so")


@pytest.mark.parametrize(
    "compiler",
    [
        *(f"{cc} -std=c99 -pedantic" for cc in ("gcc", "clang")),
        *(f"{cxx} -xc++ -std=c++11" for cxx in ("g++", "clang++")),
        *(f"{cxx} -xc++ -std=c++20 -pedantic" for cxx in ("g++", "clang++")),
    ],
)
def test_the_smallest_operator_builds_as_c_and_as_cpp(shell, compiler):
    flags = f"-shared -fPIC {WARNINGS} $(pkg-config --cflags tenon)"
    shell(f"{compiler} {flags} '{LESSONS}/square.c' -o smallest.so")
    model, feeds = node_model("com.example::Square", [np.float32([-2, 3])], opset=1)
    assert run_tenon(model, feeds, "--plugin", shell.folder / "smallest.so")[0].tolist() == [4, 9]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_exceptions_become_statuses(shell, compiler):
    flags = f"-std=c++17 -shared -fPIC {WARNINGS} $(pkg-config --cflags tenon)"
    shell(f"{compiler} {flags} '{ROOT}/tests/plugins/throwing.cpp' -o throwing.so")
    messages = [
        "invalid data.*my words",
        "out of memory",
        "no std::exception",
        "exception: item 90",
    ]
    for what, message in enumerate(messages):
        model, feeds = node_model("acme::Throw", [np.float32([1])], opset=1, what=what)
        with pytest.raises(TenonError, match=message):
            run_tenon(model, feeds, "--plugin", shell.folder / "throwing.so")


def test_the_tutorials_code_builds_and_passes_the_checks(shell):
    blocks = re.findall(
        r"^```(c|cpp)\n(.*?)^```", (ROOT / "docs/plugins.md").read_text(), re.M | re.S
    )
    assert len(blocks) >= 3
    for suffix, code in blocks:
        (shell.folder / f"block.{suffix}").write_text(code)
        compiler = "cc -std=c99" if suffix == "c" else "c++ -std=c++17"
        flags = f"-shared -fPIC {WARNINGS} $(pkg-config --cflags tenon)"
        shell(f"{compiler} {flags} block.{suffix} -o block.so && tenon conform --plugin block.so")


def test_the_readmes_host_and_plugin_work_as_it_says(shell):
    blocks = re.findall(r"^```\w+\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)
    host, run_host, plugin, check_plugin = blocks[-4:]
    (shell.folder / "host.c").write_text(host)
    (shell.folder / "square.c").write_text(plugin)
    (shell.folder / "docs").symlink_to(ROOT / "docs")

    scores = shell(f"export LD_LIBRARY_PATH=$(pkg-config --variable=libdir tenon); {run_host}")
    digits = onnx.load(EXAMPLES / "digits.onnx")
    (expected,) = run_onnxruntime(digits, [np.zeros((1, 1, 32, 32), np.float32)])
    np.testing.assert_allclose(numbers(re.sub(r"\d:", "", scores)), expected[0], atol=1e-5)
    assert re.search(r"^[1-9]\d* passed, 0 failed$", shell(check_plugin), re.M)
