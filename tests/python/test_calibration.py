"""Calibration: its methods, its samples and its cache."""

import subprocess

import numpy as np
import onnx
import pytest
from arrays import normal
from harness import BUILD, EMULATOR, ROOT, TenonError, tenon, text_model
from quantizing import product, quantize, residual_network, write, write_samples

IDENTITY = product(np.eye(1))


def ranges_in(cache):
    lines = [line.split() for line in cache.read_text().splitlines() if line.startswith("range")]
    return {name: (float(low), float(high)) for _, low, high, name in lines}


def range_of(samples, folder, *args):
    cache = folder / "ranges.txt"
    cache.unlink(missing_ok=True)
    columns = [np.float32(sample).reshape(-1, 1) for sample in samples]
    quantize(IDENTITY, columns, "--cache", cache, "--report-samples", 0, *args)
    return ranges_in(cache)["x"]


def test_minmax_and_its_moving_average_give_what_is_worked_out_on_paper(tmp_path):
    samples = [[-1, 2], [], [-3, 4], [0, 9]]
    assert range_of(samples, tmp_path) == (-3, 9)
    average = "--method", "minmax-ema"
    assert range_of(samples, tmp_path, *average) == pytest.approx((-4 / 3, 5))
    assert range_of(samples, tmp_path, *average, "--decay", 0.5) == (-1, 6)


def test_the_percentile_is_numpys_in_whatever_order_the_samples_widen_it(rng, tmp_path):
    samples = [normal(rng, 5000) * spread for spread in (0, 1e-6, 0.1, 1, 7)]
    limit = np.percentile(np.abs(samples), 99)
    args = "--method", "percentile", "--percentile", 99
    assert range_of(samples, tmp_path, *args) == pytest.approx((-limit, limit), rel=0.005)
    assert range_of(samples, tmp_path, *args) == range_of(samples[::-1], tmp_path, *args)


def test_entropy_clips_a_thin_tail_but_neither_a_flat_spread_nor_far_outliers(rng, tmp_path):
    def limit(values):
        return range_of([values], tmp_path, "--method", "entropy")[1]

    def squared_error(values, top):
        return np.mean((np.round(values.clip(0, top) * 255 / top) * top / 255 - values) ** 2)

    tailed = np.maximum(rng.laplace(size=1_000_000), 0)
    assert limit(tailed) < tailed.max()
    assert squared_error(tailed, limit(tailed)) < 1.02 * squared_error(tailed, tailed.max())
    assert limit(rng.random(100_000)) > 0.98
    assert limit(np.append(normal(rng, 10_000), [50] * 10)) > 49


def test_a_cache_gives_the_same_model_without_samples_and_at_load(rng, tmp_path):
    model, samples = residual_network(rng)
    cache = tmp_path / "my ranges.txt"
    first = quantize(model, samples, "--cache", cache, "--method", "percentile").model
    assert write("quantize", model, "--cache", cache).model == first
    assert quantize(model, [0 * samples[0]], "--cache", cache).model == first
    assert write("save", model, "--transform", f"quantize cache='{cache}'").model == first


@pytest.fixture
def cache(tmp_path):
    """For IDENTITY, on -1 to 3."""
    range_of([[-1, 3]], tmp_path)
    return tmp_path / "ranges.txt"


def test_a_cache_that_is_edited_on_windows_is_obeyed(cache):
    text = "\ufefftenon-calibration 1\r\n\r\n# Mine.\r\nrange\t0  2.55e2\tx \r\nrange -1 3 y"
    cache.write_bytes(text.encode())
    ours = write("quantize", IDENTITY, "--cache", cache)
    assert ours.coding(ours.nodes("MatMul")[0].input[0]) == (1, 0)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("calibration 1", "calibration 2", "line 1: it starts with 'tenon-calibration 2'"),
        ("3 x", "3,5 x", "line 5: '3,5' is no number"),
        ("3 x", "nan x", "line 5: 'nan' is no number"),
        ("3 x", "-2 x", "line 5: the least value, -1, is above the greatest, -2"),
        ("3 x", "x", "line 5: .* is not like 'range MIN MAX OPERAND'"),
        ("3 x", "3 z", "line 5: the model has no float operand 'z'"),
        ("3 y", "3 x", "line 6: 'x' has a range already"),
        ("\nrange", "\n#", "has no range for 'x'"),
        ("Samples", "\0", "is not UTF-8 text"),
    ],
)
def test_a_damaged_cache_is_refused_with_its_line(cache, old, new, message):
    cache.write_text(cache.read_text().replace(old, new))
    with pytest.raises(TenonError, match=message):
        write("quantize", IDENTITY, "--cache", cache)


def test_a_cache_for_other_weights_or_by_another_method_is_refused(cache):
    with pytest.raises(TenonError, match="for other layers or weights"):
        write("quantize", product(2 * np.eye(1)), "--cache", cache)
    with pytest.raises(TenonError, match="by method minmax, but this needs entropy"):
        write("quantize", IDENTITY, "--cache", cache, "--method", "entropy")
    write("quantize", IDENTITY, "--cache", cache, "--method", "minmax", "--shape", "x=5x1")


def test_any_name_survives_the_cache(tmp_path):
    model = product(np.eye(1))
    model.graph.output[0].name = model.graph.node[0].output[0] = " a b\\040\n#é\x1b"
    first = quantize(model, [np.float32([[1]])], "--cache", tmp_path / "cache").model
    assert write("quantize", model, "--cache", tmp_path / "cache").model == first


def test_images_are_samples_and_progress_is_shown(tmp_path):
    examples = ROOT / "docs/examples"
    (tmp_path / "pictures").mkdir()
    (tmp_path / "pictures/.hidden").write_text("no picture")
    for name in "ab":
        (tmp_path / "pictures" / name).write_bytes((examples / "three.pbm").read_bytes())
    samples = "--calibration", tmp_path / "pictures", "--resize"
    done = tenon("quantize", examples / "digits.onnx", *samples, "-o", tmp_path / "int8.onnx")
    assert "calibrating 1/2\ncalibrating 2/2\n" in done.stderr
    assert done.stdout.split()[:2] == ["own", "error"]
    run = tenon("run", tmp_path / "int8.onnx", "-i", examples / "three.pbm", "--resize")
    assert "top 5: 3" in run.stdout


def calibrate(model, folder, *args):
    onnx.save(model, folder / "model.onnx")
    paths = "--calibration", folder / "samples", "--cache", folder / "cache"
    tenon("quantize", folder / "model.onnx", *paths, *args)
    return ranges_in(folder / "cache")


SUM = text_model("(float[1] a, float[1] b, float[1] idle) => (float[1] y) { y = Add(a, b) }")


def test_a_folders_files_go_to_inputs_by_name_or_number(tmp_path):
    (tmp_path / "samples/one").mkdir(parents=True)
    for name, value in {"b": 2, "input_0": 1, "output_0": 50}.items():
        np.save(tmp_path / f"samples/one/{name}.npy", np.float64([value]))
    assert calibrate(SUM, tmp_path) == {"a": (1, 1), "b": (2, 2), "idle": (0, 0), "y": (3, 3)}


def test_state_passes_from_sample_to_sample_in_numeric_order(tmp_path):
    write_samples(tmp_path / "samples", np.float32([[1]] * 10 + [[-20]]))
    assert calibrate(SUM, tmp_path, "--set", "state=b=y")["y"] == (-10, 10)


ONE = np.float32([1])


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ([], "samples is empty"),
        (
            [[ONE, ONE], [ONE, ONE * np.nan]],
            "samples/1: sample 1: input 'b' holds NaN at element 0",
        ),
        ([[ONE, ONE], [ONE]], "samples/1: sample 1: it lacks input 'b'"),
        ([[np.float32([1, 2]), ONE]], "shape mismatch: .*samples/0"),
    ],
)
def test_a_bad_sample_is_named_and_leaves_no_cache(tmp_path, samples, message):
    write_samples(tmp_path / "samples", samples)
    with pytest.raises(TenonError, match=message):
        calibrate(SUM, tmp_path)
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    "args", ["-o out.onnx", "--calibration .", "--calibration . -o out.onnx --method kl"]
)
def test_wrong_usage_exits_with_2(args):
    tenon("quantize", "model.onnx", *args.split(), status=2)


def test_the_c_example_quantises_a_graph_as_the_program_does(rng, tmp_path):
    text = "(float[2, 3] x) => (float[2, 3] y) { a = MatMul(x, w)  y = MatMul(a, w) }"
    model, samples = text_model(text, w=normal(rng, 3, 3)), normal(rng, 4, 2, 3)
    paths = [tmp_path / name for name in ("float.onnx", "samples", "int8.onnx")]
    onnx.save(model, paths[0])
    samples.tofile(paths[1])
    lines = subprocess.check_output([*EMULATOR, BUILD / "tests/quantize", *paths], text=True)
    theirs = quantize(model, samples, "--method", "percentile")
    assert onnx.load(paths[2]).graph == theirs.model.graph
    assert float(lines.split()[-1]) == pytest.approx(
        theirs.report["outputs"][0]["total_error"], 1e-4
    )
