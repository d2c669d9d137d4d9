"""Whatever is wrong with a node or its data, Tenon runs it or says why not.

For a longer search, best on a build with sanitizers, set:

    TENON_MUTANTS   mutants of each operator (default: 12)
    TENON_SEED      any text (default: empty)
    TENON_ORIGINALS a folder of cases to mutate in place of the official ones
"""

import os
import random
import resource
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
import pytest
from cases import FAILURE, PINNED, write_case
from harness import HAS_SANITIZER, TENON, TenonError, run_tenon, text_model
from mutants import Case, mutate

N_MUTANTS = int(os.environ.get("TENON_MUTANTS", "12"))
SEED = os.environ.get("TENON_SEED", "")
ORIGINALS = Path(os.environ.get("TENON_ORIGINALS", PINNED / "node"))

N_SHARES = 4
BATCH_SIZE = 100
MAX_CPU_SECONDS = 20
OUR_OWN_FAULTS = ("(plugin error)", "(internal error)", "(declined)", "(unknown status)")
SANITIZER_OPTIONS = {
    "ASAN_OPTIONS": "allocator_may_return_null=1:max_allocation_size_mb=64:exitcode=99",
    "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1:exitcode=99",
}


@pytest.fixture(scope="module")
def originals():
    """The folders of the cases by operator. Models of several operators count as one more."""
    groups = defaultdict(list)
    for folder in sorted(ORIGINALS.iterdir()):
        graph = onnx.load(folder / "model.onnx").graph
        if graph.node:
            groups[graph.node[0].op_type if len(graph.node) == 1 else "several"].append(folder)
    return groups


def limit_resources():
    """Turn a hang into a signal, and a huge tensor into a failed allocation."""
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_CPU_SECONDS, MAX_CPU_SECONDS))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if not HAS_SANITIZER:
        resource.setrlimit(resource.RLIMIT_DATA, (2**27, 2**27))


def outcomes(folders):
    """Yield each folder with "ran", "refused", or else a description of the fault.

    A mutant has no expected outputs, so `conform` reports each, and one that it does not report
    has ended the process.
    """
    while folders:
        done = subprocess.run(
            [TENON, "conform", "--threads", "2", *folders],
            capture_output=True,
            errors="replace",
            timeout=600,
            env=os.environ | SANITIZER_OPTIONS,
            preexec_fn=limit_resources,
        )
        messages = [message for _, message in FAILURE.findall(done.stdout)]
        for folder, message in zip(folders, messages, strict=False):
            if message.endswith(OUR_OWN_FAULTS):
                yield folder, message
            else:
                yield folder, "ran" if "output_0.pb" in message else "refused"
        if done.returncode != 1:
            culprit = folders[min(len(messages), len(folders) - 1)]
            yield culprit, f"exit {done.returncode}\n{done.stderr[-6000:]}"
        folders = folders[len(messages) + 1 :]


def write_mutants(folder, name, sources):
    rng = random.Random(SEED + name)
    cases = {}
    for i in range(N_MUTANTS):
        source = rng.choice(sources)
        cases[source] = cases.get(source) or Case.read(source)
        model, feeds = mutate(cases[source], rng)
        if model.graph.output:
            write_case(folder / f"{name}-{i}", model, [(feeds, None)])
            yield folder / f"{name}-{i}"


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
@pytest.mark.parametrize("share", range(N_SHARES))
def test_a_mutant_runs_or_is_refused_with_a_message(originals, tmp_path, share):
    names = sorted(originals)[share::N_SHARES]
    folders = [path for name in names for path in write_mutants(tmp_path, name, originals[name])]
    by_outcome = defaultdict(list)
    for begin in range(0, len(folders), BATCH_SIZE):
        for folder, outcome in outcomes(folders[begin : begin + BATCH_SIZE]):
            by_outcome[outcome].append(folder)
    ran, refused = by_outcome.pop("ran", []), by_outcome.pop("refused", [])
    print(f"{len(ran)} ran, {len(refused)} refused")
    faults = "\n".join(f"{paths[0]}: {fault}" for fault, paths in by_outcome.items())
    if faults:
        pytest.fail(faults, pytrace=False)
    # Mutants that all stop at one early check, or that are all valid, would show nothing.
    assert min(len(ran), len(refused)) > len(folders) / 5
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize(
    "node",
    [
        'Max(x, "")',
        'Sum(x, "", x)',
        'Loop("", "", "") <body = b (int64 i, bool c, float[1] v) => (c, v) {}>',
    ],
)
def test_a_gap_among_repeated_inputs_is_refused(node):
    with pytest.raises(TenonError, match=r"\(input \d\) is missing"):
        run_tenon(text_model(f"(float[1] x) => (y) {{ y = {node} }}"), [np.ones(1, np.float32)])


@pytest.mark.parametrize("node", ['y = Mul(x, x, "")', 'y, "" = Mul(x, x, "", "")'])
def test_empty_places_beyond_an_operators_own_are_ignored(node):
    model = text_model(f"(float[1] x) => (y) {{ {node} }}")
    assert run_tenon(model, [np.float32([3])]) == [9]
