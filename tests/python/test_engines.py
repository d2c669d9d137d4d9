"""Engine files and refitting, through the `tenon` program."""

import json
import os
import shutil
import subprocess

import numpy as np
import onnx
import pytest
from engine_files import sections
from harness import BUILD, EMULATOR, ROOT, assert_same, run_onnxruntime, tenon, text_model

# w is packed, and v is folded twice and then packed.
TEXT = """(float[N,3,8,8] x) => (float[N,80] y) {
    c = Conv<pads = [1, 1, 1, 1]>(x, w, b)  r = Relu(c)  f = Flatten(r)
    single = Cast<to = 1>(v)  t = Transpose(single)  y = MatMul(f, t) }"""
SEEDED = np.random.default_rng(7)
WEIGHTS = {
    "w": SEEDED.standard_normal((4, 3, 3, 3), np.float32),
    "b": SEEDED.standard_normal(4, np.float32),
    "v": SEEDED.standard_normal((80, 256)).astype(np.float16),
}
X = SEEDED.standard_normal((1, 3, 8, 8), np.float32)


def run(model, *args, x=X, **options):
    """Return the first output, and the warnings."""
    np.save(model.parent / "x.npy", x)
    done = tenon(
        "run", model, "-i", model.parent / "x.npy", "--save", model.parent, *args, **options
    )
    return np.load(model.parent / "output_0.npy"), done.stderr


def flip(engine, offset):
    content = bytearray(engine.read_bytes())
    content[offset] ^= 1
    engine.write_bytes(content)


@pytest.fixture
def model(tmp_path):
    onnx.save(text_model(TEXT, **WEIGHTS), tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


@pytest.fixture
def engine(model):
    tenon("compile", model, "-o", model.with_name("engine"))
    return model.with_name("engine")


@pytest.mark.parametrize("setting", ["files=map", "files=copy", "saved_packs=ignore"])
@pytest.mark.parametrize("batch", [1, 9])
def test_an_engine_gives_its_models_bits_at_any_shape(model, engine, setting, batch):
    x = np.repeat(X, batch, 0)
    y, warnings = run(engine, "--set", setting, x=x)
    assert (y.tobytes(), warnings) == (run(model, x=x)[0].tobytes(), "")
    assert_same([y], run_onnxruntime(onnx.load(model), [x]), atol=1e-3)


def test_every_command_takes_an_engine_and_sees_the_original_nodes(model, engine):
    nodes = json.loads(tenon("info", engine, "--json").stdout)["nodes"]
    assert [n["opcode"] for n in nodes] == [n.op_type for n in onnx.load(model).graph.node]
    tenon("bench", engine, "--seconds=0")
    tenon("compare", engine, "--against", model)
    tenon("save", engine, "-o", model.with_name("back.onnx"))
    assert run(model.with_name("back.onnx"))[0].tobytes() == run(model)[0].tobytes()


def test_compiling_an_engine_onto_itself_gives_the_same_file(engine):
    before = engine.read_bytes()
    tenon("compile", engine, "-o", engine)
    assert engine.read_bytes() == before
    assert sorted(os.listdir(engine.parent)) == ["engine", "m.onnx"]


def test_saved_options_apply_first_and_only_once(model, engine):
    tenon("compile", model, "-o", engine, "--output", "r", "--shape", "x=1x3x8x8")
    shown = json.loads(tenon("info", engine, "--json").stdout)["metadata"]["options"]
    assert sorted(shown.split()) == ["output=r", "shape=x=1x3x8x8"]
    assert run(engine)[0].shape == (1, 4, 8, 8)
    assert run(engine, "--output", "f")[0].shape == (1, 256)
    assert "cannot be" in tenon("info", engine, "--shape", "x=2x3x8x8", status=1).stderr


@pytest.mark.skipif(bool(EMULATOR), reason="there is one instruction set")
def test_another_instruction_set_rebuilds_with_a_warning(model, engine):
    tenon("compile", model, "-o", engine, "--set", "isa=baseline")
    y, warnings = run(engine)
    assert "packs are for" in warnings and "with baseline" in warnings
    assert y.tobytes() == run(model)[0].tobytes()


@pytest.mark.skipif(bool(EMULATOR), reason="it builds a plugin for this machine")
def test_another_build_of_a_plugin_rebuilds_with_a_warning(tmp_path):
    source = (ROOT / "plugins/custom_example/cosine.c").read_text()
    plugin, model, engine = (tmp_path / name for name in ("p.so", "m.onnx", "e.tenon"))

    def build(text, *flags):
        command = ["cc", "-shared", "-fPIC", f"-I{ROOT}/core/include", "-xc", "-", "-o", plugin]
        subprocess.run([*command, "-lm", *flags], input=text, text=True, check=True)

    text = "(float[1,2] x) => (float[1,1] y) { y = com.example.CosineScores(x, w) }"
    onnx.save(text_model(text, domains={"com.example": 1}, w=np.float32([[0, 2]])), model)
    x = np.float32([[0, 3]])
    build(source, "-Wl,--build-id")
    tenon("compile", model, "-o", engine, "--plugin", plugin)
    assert run(engine, "--plugin", plugin, x=x) == (1, "")

    build(source.replace("bytes + j * n);", "bytes + j * n), ((float *)bytes)[1] = 5;"))
    y, warnings = run(engine, "--plugin", plugin, x=x)
    assert y == 5 and "packs of plugin cosine" in warnings

    build(source, "-Wl,--build-id=none")
    assert "--build-id" in tenon("compile", model, "-o", engine, "--plugin", plugin).stderr


def test_damage_to_any_section_is_reported_or_never_read(model, engine):
    sound, expected = engine.read_bytes(), run(model)[0].tobytes()
    unread = []
    for offset, n_bytes in [(8, 1), (24, 1), (48, 1), *sections(sound)]:
        engine.write_bytes(sound)
        flip(engine, offset + n_bytes // 2)
        try:
            assert run(engine)[0].tobytes() == expected
            unread.append(n_bytes)
        except Exception as cause:
            assert "corrupt engine" in str(cause)
    # Packs stand for w, and for the matrix that folding has made.
    assert sorted(unread) == [WEIGHTS["w"].nbytes, 2 * WEIGHTS["v"].nbytes]


def test_a_damaged_weight_is_neither_packed_nor_read_nor_saved(engine):
    flip(engine, engine.read_bytes().index(WEIGHTS["w"].tobytes()))
    for command in [
        ("bench", engine, "--set", "saved_packs=ignore"),
        ("weights", engine, "w", "-o", engine.with_name("w.npy")),
        ("compile", engine, "-o", engine.with_name("copy")),
        ("save", engine, "-o", engine.with_name("copy.onnx")),
    ]:
        assert "corrupt engine" in tenon(*command, status=1).stderr
    assert sorted(os.listdir(engine.parent)) == ["engine", "m.onnx"]


@pytest.mark.parametrize("n_bytes", [4, 47, 100, 5000, -1])
def test_an_engine_that_is_cut_short_says_so(engine, n_bytes):
    engine.write_bytes(engine.read_bytes()[:n_bytes])
    message = tenon("info", engine, status=1).stderr
    assert "corrupt engine" in message and "cut short" in message


def test_weights_are_listed_and_read_by_their_original_names(engine):
    listed = json.loads(tenon("weights", engine, "--json").stdout)["weights"]
    assert {w["name"]: w["type"] for w in listed} == {
        "w": "float32[4,3,3,3]",
        "b": "float32[4]",
        "v": "float16[80,256]",
    }
    tenon("weights", engine, "v", "-o", engine.with_name("v.npy"))
    np.testing.assert_array_equal(np.load(engine.with_name("v.npy")), WEIGHTS["v"])


@pytest.mark.parametrize("name", WEIGHTS)
def test_a_refitted_engine_equals_a_model_with_the_new_weight(model, engine, name):
    np.save(model.with_name("new.npy"), -WEIGHTS[name])
    tenon("compile", engine, "-o", engine, "--weight", f"{name}={model.with_name('new.npy')}")
    onnx.save(text_model(TEXT, **{**WEIGHTS, name: -WEIGHTS[name]}), model)
    assert run(engine)[0].tobytes() == run(model)[0].tobytes()


@pytest.mark.parametrize(
    ("name", "value"), [("c", np.ones(4, "f")), ("b", np.ones(4, "d")), ("b", np.ones(5, "f"))]
)
def test_a_wrong_name_type_or_shape_changes_nothing(engine, name, value):
    before = engine.read_bytes()
    np.save(engine.with_name("new.npy"), value)
    setting = f"{name}={engine.with_name('new.npy')}"
    done = tenon("compile", engine, "-o", engine, "--weight", setting, status=1)
    assert "refit mismatch" in done.stderr and f"'{name}'" in done.stderr
    assert engine.read_bytes() == before


def test_a_file_of_version_1_opens(tmp_path):
    """`tenon compile docs/examples/digits.onnx` made it. It must never be made anew."""
    engine = shutil.copy(ROOT / "tests/data/digits-v1.tenon", tmp_path / "digits.tenon")
    digits = onnx.load(ROOT / "docs/examples/digits.onnx")
    dims = [dim.dim_value or 1 for dim in digits.graph.input[0].type.tensor_type.shape.dim]
    x = np.random.default_rng(1).uniform(0, 255, dims).astype(np.float32)
    assert_same([run(engine, x=x)[0]], run_onnxruntime(digits, [x]))


def test_conform_reloads_sound_packs():
    plugin = BUILD / "tests/lesson_cosine.so"
    report = tenon("conform", "--plugin", plugin, "--check", "packs").stdout
    assert report.endswith("1 passed, 0 failed\n")
