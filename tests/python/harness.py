"""Runs ONNX models through the `tenon` program, and holds the results against an oracle.

TENON_BUILD names the build folder (default: `build`). For a build of another architecture,
TENON_EMULATOR is the command that runs its programs. If TENON_SEEDS names a folder, the small
models that run are kept there with their inputs, for the fuzzers.
"""

import hashlib
import json
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TENON_BUILD", ROOT / "build")).resolve()
TENON = BUILD / "tools/cli/tenon"
EMULATOR = shlex.split(os.environ.get("TENON_EMULATOR", ""))
HAS_SANITIZER = TENON.exists() and b"__asan_init" in TENON.read_bytes()
ISAS = ("baseline",) if EMULATOR else ("baseline", "avx2", "avx512")

onnxruntime.set_default_logger_severity(4)


class TenonError(Exception):
    """`tenon` exited with status 1. The message is what it wrote to stderr."""


def keep_as_seed(model, args):
    if not model.is_file() or model.stat().st_size > 20_000 or not model.suffix:
        return
    name = hashlib.sha1(model.read_bytes()).hexdigest()[:12] + model.suffix
    folder = Path(os.environ["TENON_SEEDS"], "runs", name)
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(model, folder / f"model{model.suffix}")
    inputs = [arg for arg in args if isinstance(arg, Path) and arg.match("input_*.pb")]
    for path in [*model.parent.glob("model.bin"), *inputs]:
        if path.stat().st_size < 100_000:
            shutil.copy(path, folder)


def tenon(*args, status=0, env=None, cwd=None):
    """Run the program and return the finished process, which must exit with `status`."""
    done = subprocess.run(
        [*EMULATOR, TENON, *map(str, args)],
        capture_output=True,
        text=True,
        timeout=600,
        env={**os.environ, **(env or {})},
        cwd=cwd,
    )
    if done.returncode == 1 and status != 1:
        raise TenonError(done.stderr + done.stdout)
    assert done.returncode == status, f"exit {done.returncode}\n{done.stdout}{done.stderr}"
    if "TENON_SEEDS" in os.environ and status == 0 and args[:1] == ("run",):
        keep_as_seed(Path(args[1]), args)
    return done


def finish(model, opset, domains):
    """Give `model` its opset imports and an IR version that both oracles take."""
    del model.opset_import[:]
    for domain, version in {"": opset, **(domains or {})}.items():
        model.opset_import.append(helper.make_opsetid(domain, version))
    # The package's table of versions stops short of its newest opset.
    needed = helper.find_min_ir_version_for(model.opset_import[:1], ignore_unknown=True)
    model.ir_version = max(8, needed)
    return model


def text_model(text, opset=21, domains=None, **constants):
    """Build a model from ONNX text: a graph's signature and body, then any functions."""
    model = onnx.parser.parse_model(f"<ir_version: 8> main {text}")
    for name, value in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    return finish(model, opset, domains)


def node_model(opcode, inputs, *, opset=21, n_outputs=1, constants=(), dynamic=False, **attrs):
    """Return a model of one node, and its feeds.

    `opcode` may be "domain::Name", and `opset` is then that domain's. None leaves an input out;
    those whose index is in `constants` become initializers. `dynamic` leaves the dims open.
    """
    domain, _, name = opcode.rpartition("::")
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    outputs = [f"y{i}" for i in range(n_outputs)]
    graph = helper.make_graph(
        [helper.make_node(name, names, outputs, domain=domain, **attrs)],
        name,
        [],
        [helper.make_empty_tensor_value_info(output) for output in outputs],
    )
    feeds = []
    for i, x in enumerate(inputs):
        if x is None:
            continue
        tensor = numpy_helper.from_array(np.asarray(x), names[i])
        if i in constants:
            graph.initializer.append(tensor)
        else:
            dims = [None if dynamic else dim for dim in tensor.dims]
            graph.input.append(helper.make_tensor_value_info(names[i], tensor.data_type, dims))
            feeds.append(np.asarray(x))
    model = helper.make_model(graph)
    return finish(model, 21 if domain else opset, {domain: opset} if domain else None), feeds


def input_names(model):
    constants = {tensor.name for tensor in model.graph.initializer}
    return [value.name for value in model.graph.input if value.name not in constants]


def run_file(path, feeds, *args, isa=None):
    """Return the outputs, which must be tensors. `feeds` are arrays, or lists for sequences."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = ["run", path, "--save", folder, "--format", "pb", *args]
        for i, x in enumerate(feeds):
            proto = numpy_helper.from_list(x) if isinstance(x, list) else numpy_helper.from_array(x)
            (folder / f"input_{i}.pb").write_bytes(proto.SerializeToString())
            command += ["-i", folder / f"input_{i}.pb"]
        tenon(*command, env={"TENON_ISA": isa} if isa else None)
        paths = [folder / f"output_{i}.pb" for i in range(len(list(folder.glob("output_*"))))]
        return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def run_tenon(model, feeds, *args, isa=None):
    """Likewise for an ONNX model in memory."""
    with tempfile.TemporaryDirectory() as name:
        onnx.save(model, Path(name) / "model.onnx")
        return run_file(Path(name) / "model.onnx", feeds, *args, isa=isa)


def run_onnxruntime(model, feeds):
    """Return the outputs of ONNX Runtime with its optimisations off."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, dict(zip(input_names(model), feeds, strict=True)))


def run_reference(model, feeds):
    """Return the outputs of the evaluator in the `onnx` package."""
    return ReferenceEvaluator(model).run(None, dict(zip(input_names(model), feeds, strict=True)))


def assert_same(actual, expected, rtol=1e-4, atol=1e-5):
    """Types, shapes, integers and strings must be equal, and floats close."""
    assert len(actual) == len(expected)
    for i, (got, want) in enumerate(zip(actual, map(np.asarray, expected), strict=True)):
        assert got.shape == want.shape, f"output {i}"
        if want.dtype.kind in "OU":
            assert got.tolist() == want.tolist(), f"output {i}"
            continue
        assert got.dtype == want.dtype, f"output {i}"
        if "float" in want.dtype.name:
            got, want = got.astype(np.float64), want.astype(np.float64)
            np.testing.assert_allclose(got, want, rtol, atol, err_msg=f"output {i}")
        else:
            np.testing.assert_array_equal(got, want, err_msg=f"output {i}")


def check(model, feeds, *args, oracle=run_onnxruntime, isa=None, **tolerance):
    """Tenon must agree with `oracle(model, feeds)`."""
    assert_same(run_tenon(model, feeds, *args, isa=isa), oracle(model, feeds), **tolerance)


def compiled_opcodes(model, *args):
    """Return the OpCodes of the graph as it runs, after expansion and rewrites."""
    with tempfile.TemporaryDirectory() as name:
        path = Path(name) / "model.onnx"
        onnx.save(model, path)
        report = json.loads(tenon("info", path, "--compiled", "--json", *args).stdout)
    return [node["opcode"] for node in report["nodes"]]
