"""A full disk or an interrupt leaves no partial output, and keeps the old files."""

import os
import resource
import signal
import stat
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import EMULATOR, TENON, assert_same, run_file, tenon, text_model

pytestmark = pytest.mark.skipif(bool(EMULATOR), reason="the faults would strike the emulator")

MODEL = (
    "(float[1,32] x) => (float s, float[1,32] y) { y = MatMul(x, w)  s = ReduceMax<keepdims=0>(y) }"
)
X = np.ones((1, 32), np.float32)
RUN = "run ../m.onnx -i ../samples/x.npy"
SAVE_PAIR = "save ../m.onnx --save-set external_data=on -o out.onnx"

# Each command, and a file that it replaces.
WRITERS = {
    f"{RUN} --save .": "output_0.npy",
    f"{RUN} --save new/deeper --format pb": "other",
    f"{RUN} --dump .": "index.json",
    f"{RUN} --trace trace.json": "trace.json",
    "compile ../m.onnx -o out.tenon": "out.tenon",
    "save ../m.onnx -o out.onnx": "out.onnx",
    SAVE_PAIR: "out.onnx.data",
    "weights ../m.onnx w -o w.npy": "w.npy",
    "quantize ../m.onnx --calibration ../samples -o out.onnx": "out.onnx",
    "quantize ../m.onnx --calibration ../samples --cache ranges": "other",
    "compare ../m.onnx --against ../twice.onnx -i ../samples/x.npy --save-case new": "other",
    "conform ../case --junit out.xml": "out.xml",
    "new-plugin acme --op acme::Foo": "other",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    for name, scale in (("m", 1), ("twice", 2)):
        model = text_model(MODEL, w=np.full((32, 32), scale, np.float32))
        onnx.save(model, tmp_path / f"{name}.onnx")
    for name in ("samples", "case/test_data_set_0", "out"):
        (tmp_path / name).mkdir(parents=True)
    onnx.save(model, tmp_path / "case/model.onnx")
    np.save(tmp_path / "samples/x.npy", X)
    monkeypatch.chdir(tmp_path / "out")


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    """The environment in which faults.c strikes."""
    library = tmp_path_factory.mktemp("faults") / "faults.so"
    source = Path(__file__).with_name("faults.c")
    subprocess.run(
        ["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", library, "-ldl"], check=True
    )
    asan = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    return {**os.environ, "LD_PRELOAD": str(library), "ASAN_OPTIONS": asan}


def run(command, env=None, limit=None, stdout=subprocess.DEVNULL):
    def prepare():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        if limit:
            resource.setrlimit(limit[0], (limit[1], limit[1]))

    words = [TENON, *command.split()]
    return subprocess.run(
        words, env=env, preexec_fn=prepare, stdout=stdout, stderr=subprocess.PIPE, text=True
    )


def strike(command, faults, number, call="fwrite", count=1):
    fault = {"FAULT_CALL": call, "FAULT_COUNT": str(count), "FAULT_SIGNAL": str(int(number))}
    assert run(command, faults | fault).returncode == -number


def contents():
    return {str(path): path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(("command", "old"), WRITERS.items())
def test_a_full_disk_or_a_kill_changes_nothing(command, old, faults):
    Path(old).write_bytes(b"old")
    for env in (None, faults | {"FAULT_NAMED": "1"}):
        done = run(command, env, (resource.RLIMIT_FSIZE, 60))
        assert done.returncode == 1 and "cannot write" in done.stderr
        assert contents() == {old: b"old"}
    strike(command, faults, signal.SIGKILL)
    assert contents() == {old: b"old"}
    run(command)
    assert contents() != {old: b"old"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("command", [f"{RUN} --save .", SAVE_PAIR])
def test_files_that_belong_together_are_replaced_together(command, number, faults):
    tenon(*command.split())
    new = contents()
    tenon(*command.replace("m.onnx", "twice.onnx").split(), "--output", "y", "--output", "s")
    old = contents()
    assert len(old) == 2 and all(old[name] != new[name] for name in old)

    assert run(command, limit=(resource.RLIMIT_FSIZE, 200)).returncode == 1
    strike(command, faults, number, count=2)
    assert contents() == old
    strike(command, faults, number, "rename")
    assert contents() == new


@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize("command", [f"{RUN} --save .", "save ../m.onnx -o out.onnx"])
def test_a_replaced_file_keeps_its_permissions_and_links(command, is_named, faults):
    env = faults | {"FAULT_NAMED": "1"} if is_named else None
    name, target = Path(WRITERS[command]), Path("../kept")
    name.symlink_to(target)
    assert run(command, env).returncode == 0
    whole = target.read_bytes()
    target.write_bytes(b"old")
    target.chmod(0o640)
    assert run(command, env).returncode == 0
    assert name.is_symlink() and target.read_bytes() == whole
    assert stat.S_IMODE(target.stat().st_mode) == 0o640


def test_external_data_follows_its_model_and_no_other_link():
    Path("../v3").mkdir()
    Path("out.onnx").symlink_to("../v3/out.onnx")
    tenon(*SAVE_PAIR.split())
    for path in ("out.onnx", "../v3/out.onnx"):
        assert_same(run_file(path, [X]), [np.float32(32), 32 * X])

    Path("../private").write_bytes(b"old")
    Path("out.onnx.data").symlink_to("../private")
    tenon(*SAVE_PAIR.split())
    assert Path("../private").read_bytes() == b"old"
    assert_same(run_file("out.onnx", [X]), [np.float32(32), 32 * X])


def test_what_is_no_regular_file_is_not_replaced():
    os.mkfifo("fifo")
    os.symlink("loop", "loop")
    assert "not a regular file" in run(f"{RUN} --trace fifo").stderr
    assert "cannot write loop" in run(f"{RUN} --trace loop").stderr
    assert "not a regular file" in run(f"{RUN} --trace new/").stderr
    assert Path("fifo").is_fifo() and Path("loop").is_symlink() and not Path("new").exists()


def test_the_file_behind_the_standard_output_is_not_replaced():
    Path("log").write_text("old")
    Path("stdout").symlink_to("log")
    with open("log", "a") as log:
        assert "standard output" in run(f"{RUN} --trace stdout", stdout=log).stderr
    assert Path("log").read_text() == "old"


def test_a_file_is_replaced_where_permissions_cannot_change(faults):
    Path("out.onnx").write_bytes(b"old")
    env = faults | {"FAULT_MODES": "1"}
    assert run("save ../m.onnx -o out.onnx", env).returncode == 0
    assert_same(run_file("out.onnx", [X]), [np.float32(32), 32 * X])
    Path("out.onnx").chmod(0o400)
    assert "not permitted" in run("save ../m.onnx -o out.onnx", env).stderr


def test_a_dump_may_have_more_files_than_a_process_has_descriptors():
    nodes = " ".join(f"v{i + 1} = Neg(v{i})" for i in range(300))
    onnx.save(text_model(f"(float[1,32] v0) => (float[1,32] v300) {{ {nodes} }}"), "../m.onnx")
    assert run(f"{RUN} --dump .", limit=(resource.RLIMIT_NOFILE, 200)).returncode == 0
    assert len(contents()) == 302


@pytest.mark.parametrize("command", [RUN, "info ../m.onnx --json", "run --help", "--version"])
def test_output_that_cannot_be_written_is_a_failure(command):
    with open("../printed", "w") as file:
        done = run(command, limit=(resource.RLIMIT_FSIZE, 4), stdout=file)
    assert done.returncode == 1 and "cannot write the output" in done.stderr
