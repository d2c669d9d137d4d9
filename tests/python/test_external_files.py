"""The files that a model names are found where people keep them, and nowhere else."""

import os
import subprocess

import pytest
from harness import EMULATOR, TENON, tenon
from nnpackage import write_package
from scaling import PAIRS, WEIGHTS, assert_scales, ir_bytes, onnx_bytes, put, refusal

DATA = WEIGHTS.tobytes()
each_pair = pytest.mark.parametrize(("name", "model", "weights"), PAIRS.values(), ids=PAIRS)


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))
    return path


@each_pair
@pytest.mark.parametrize("folder", ["", "onnx", "a/b"])
@pytest.mark.parametrize("shared", ["", "weights", "model", "model weights"])
def test_a_hugging_face_cache_works(tmp_path, name, model, weights, folder, shared):
    """`shared` lists the blobs that are links again, into the store of the whole cache."""
    repository = tmp_path / "hub/models--acme--net"
    for role, file, content in (("model", name, model), ("weights", weights, DATA)):
        blob = repository / "blobs" / role
        if role in shared:
            link(blob, put(tmp_path / "hub/blobs" / role[:2] / role, content))
        else:
            put(blob, content)
        link(repository / "snapshots/0123" / folder / file, blob)
    assert_scales(repository / "snapshots/0123" / folder / name)


def test_a_package_works_in_a_hugging_face_cache(tmp_path):
    blobs = write_package(tmp_path / "models--net/blobs", {"m.onnx": onnx_bytes()})
    for file in ("m.onnx", "metadata/MANIFEST"):
        link(blobs / "../snapshots/0123" / file, blobs / file)
    assert_scales(blobs / "../snapshots/0123")


@each_pair
@pytest.mark.parametrize("secret", ["private/key", "unpacked2/key", "key"])
def test_a_link_may_not_lead_out_unless_the_host_allows(tmp_path, name, model, weights, secret):
    path = put(tmp_path / "unpacked" / name, model)
    link(path.with_name(weights), put(tmp_path / secret, DATA))
    message = refusal(path)
    assert f"'{weights}' is not within the model's folder" in message
    assert secret in message and "`link_folder`" in message
    assert "not within" in refusal(path, "--set", f"link_folder={path.parent}")
    assert_scales(path, "--set", f"link_folder={(tmp_path / secret).parent}")


def test_a_link_folder_must_exist(tmp_path):
    assert "option link_folder" in refusal("m.onnx", "--set", f"link_folder={tmp_path}/lost")


def test_no_detour_leads_out(tmp_path):
    secret = put(tmp_path / "private/key", DATA)
    folder = tmp_path / "models--fake/snapshots/0123"
    link(folder / "up", secret.parent)
    link(folder / "twice", link(folder / "once", secret))
    link(folder / "blob", link(tmp_path / "models--fake/blobs", secret.parent) / "key")
    for location in ("up/key", "twice", "blob"):
        path = put(folder / "real.onnx", onnx_bytes(location=location))
        assert "a symbolic link leads out" in refusal(path)
        assert "a symbolic link leads out" in refusal(link(folder / f"{location[:2]}.onnx", path))


@pytest.mark.parametrize("location", ["../w", "a/../../w", "..\\w", "{}/w", "\\w", "C:\\m\\w"])
def test_a_name_may_not_lead_out(tmp_path, location):
    put(tmp_path / "w", DATA)
    path = put(tmp_path / "inner/m.onnx", onnx_bytes(location=location.format(tmp_path)))
    assert "relative names" in refusal(path, "--set", "link_folder=/")


@pytest.mark.parametrize("location", ["./sub/w..1", "sub//w..1", "sub\\w..1", ".\\sub\\w..1", "in"])
def test_weights_may_lie_deeper_in_the_folder(tmp_path, location):
    link(tmp_path / "real/in", put(tmp_path / "real/sub/w..1", DATA))
    put(tmp_path / "real/m.onnx", onnx_bytes(location=location))
    assert_scales(link(tmp_path / "alias", tmp_path / "real") / "m.onnx")


@each_pair
def test_a_model_that_is_a_link_finds_its_weights_at_either_end(tmp_path, name, model, weights):
    path = link(tmp_path / "current" / name, put(tmp_path / "v3" / name, model))
    assert f"current/{weights}: No such file" in refusal(path)
    put(tmp_path / "v3" / weights, DATA)
    assert_scales(path)
    put(tmp_path / "v3" / weights, bytes(12))
    put(tmp_path / "current" / weights, DATA)
    assert_scales(path)


@each_pair
def test_weights_must_be_a_regular_file(tmp_path, name, model, weights):
    path = put(tmp_path / name, model)
    os.mkfifo(tmp_path / weights)
    assert "not a regular file" in refusal(path)
    (tmp_path / weights).unlink()
    link(tmp_path / weights, "/dev/zero")
    assert "not within" in refusal(path)
    assert "not a regular file" in refusal(path, "--set", "link_folder=/dev")
    (tmp_path / weights).unlink()
    link(tmp_path / weights, tmp_path / "gone")
    assert "a symbolic link to gone, which is not there" in refusal(path)
    (tmp_path / "gone").mkdir()
    assert "is a folder" in refusal(path)


@pytest.mark.skipif(not os.path.exists("/dev/stdin"), reason="there is no /dev/stdin")
def test_a_model_from_a_pipe_has_no_folder():
    command = [*EMULATOR, TENON, "info", "/dev/stdin"]
    done = subprocess.run(command, input=onnx_bytes(location="null"), capture_output=True)
    assert done.returncode == 1 and b"without a folder" in done.stderr


@pytest.mark.skipif(not os.path.exists("/dev/stdin"), reason="there is no /dev/stdin")
def test_a_file_on_the_standard_input_has_its_own_folder_and_not_dev(tmp_path):
    put(tmp_path / "null", DATA)
    with put(tmp_path / "m.onnx", onnx_bytes(location="null")).open() as file:
        subprocess.run([*EMULATOR, TENON, "info", "/dev/stdin"], stdin=file, check=True)


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ({"offset": 1}, "ends at byte 13 of 'w', which has only 12"),
        ({"offset": 2**63 - 1, "length": 2**63 - 1}, "which has only 12"),
        ({"offset": 2**32}, "which has only 12"),
        ({"length": 8}, "has 8 bytes of data for 3 elements"),
        ({"offset": 2**64 - 4}, "no valid location, offset or length"),
        ({"offset": -4}, "no valid location, offset or length"),
    ],
)
def test_offsets_and_lengths_must_fit_the_file(tmp_path, entries, words):
    put(tmp_path / "w", DATA)
    assert words in refusal(put(tmp_path / "m.onnx", onnx_bytes(location="w", **entries)))


def test_weights_may_lie_beyond_4_gib(tmp_path):
    far = (5 << 30) + 1
    with (tmp_path / "m.bin").open("wb") as file:
        file.seek(far)
        file.write(DATA)
    assert_scales(put(tmp_path / "m.onnx", onnx_bytes(location="m.bin", offset=far)))
    assert_scales(put(tmp_path / "m.xml", ir_bytes(far)))
    tenon("compile", tmp_path / "m.onnx", "-o", tmp_path / "m.tenon")
    (tmp_path / "m.bin").unlink()
    assert_scales(tmp_path / "m.tenon")
