"""`tenon conform --plugin`: each check catches its own fault, and the bundled plugins have none."""

import os
import pty
import re
import shlex
import subprocess
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from cases import write_case
from harness import BUILD, TENON, tenon, text_model

BROKEN = BUILD / "tests/broken.so"
CUSTOM_EXAMPLE = BUILD / "plugins/custom_example.so"
X = np.float32([[1, -2, 3], [4, 5, -6]])


def one_node_case(folder, opcode, expected):
    text = f"(float[2,3] x) => (float[2,3] y) {{ y = {opcode}(x) }}"
    write_case(folder, text_model(text, domains={"broken": 1}), [([X], [expected])])
    return folder


def conform(*args, status=1, plugin=BROKEN, **options):
    return tenon("conform", "--plugin", plugin, *args, status=status, **options).stdout


def only_failure(report):
    (failure,) = re.findall(r"^FAIL .*", report, re.MULTILINE)
    assert re.search(r"\n\d+ passed, 1 failed\n\Z", report)
    return failure


@pytest.mark.parametrize(
    ("name", "check", "words"),
    [
        ("NoOpset", "descriptor", "no opset"),
        ("Crash", "bounds", "it crashed: Aborted"),
        ("Quit", "bounds", "it ended the process"),
        ("ReadsPast", "bounds", r"touched byte (\d+) of input 0, which has \1$"),
        ("WritesBefore", "bounds", "byte -4 of output 0"),
        ("SmallScratch", "bounds", "of the scratch memory"),
        ("AnyType", "bounds", r"on uint8.*touched byte"),
        ("ChangesInput", "inputs", r"changed element \d+ of input 0"),
        ("SkipsLast", "written", r"did not write element \d+ of output 0"),
        ("GuessesDims", "shapes", r"known only as .*\?.* is inferred as"),
        ("Flattens", "shapes", "was inferred as"),
        ("Counts", "determinism", "run again: output 0 'y0': element 0"),
        ("Accumulates", "determinism", "other bytes in its outputs"),
        ("Impure", "traits", "TENON_PURE"),
        ("NotInPlace", "traits", "in place.*element 1 "),
        ("NotElementwise", "traits", "TENON_ELEMENTWISE"),
        ("NotPitched", "traits", "`pitched`"),
        ("OtherSpan", "traits", "`span` differs"),
        ("Carries", "threads", "element 1024 "),
        ("WritesState", "sessions", "read-only"),
        ("UsesGlobal", "sessions", "beside other sessions"),
        ("PacksPointer", "packs", "loaded in a new process"),
        ("TakesFirst", "empty", "touched byte 0 of input 0, which has 0"),
        ("ShapeInCreate", "resizing", "with open dims.*element 0 "),
        ("PlanInGlobal", "resizing", "with open dims.*element 0 "),
        ("RoundsDown", "inputs", "changed how its thread rounds"),
        ("WideBools", "written", "is 255, but a bool must be 0 or 1"),
        ("LeaksOnFailure", "leaks", "request for memory refused.*bytes stay allocated"),
        ("LeaksFiles", "leaks", "files stay open"),
        ("TrustsAlloc", "allocations", "request 1 of 1 for memory refused"),
        ("Leaks", "leaks", "bytes stay allocated"),
    ],
)
def test_generated_inputs_show_each_fault_to_its_own_check(name, check, words):
    failure = only_failure(conform("--filter", f"broken::{name}"))
    assert failure.startswith(f"FAIL broken::{name}: check {check}: ")
    assert re.search(words, failure)


@pytest.mark.parametrize(
    ("opcode", "expected", "words"),
    [
        ("broken.Triples", 2 * X, "outputs: broken::Triples: .*element 0 is 3, not 2"),
        ("broken.ReadsPast", 2 * X, "bounds: broken::ReadsPast: .*byte 24 of input 0"),
        ("broken.TrustsRank", 2 * X, r"refusals: broken::TrustsRank: on float32\[\]: .*the dims"),
        ("broken.TrustsAxis", 2 * X, r"refusals: broken::TrustsAxis: .*axis=100: .*the dims"),
        ("broken.ShapeInCreate", 2 * X + 6 * (X == 1).astype(X.dtype), "resizing: .*open dims"),
        ("Neg", -X, "rewrites: drop_neg: .*element 0 is 1, not -1"),
        ("Abs", 2 * X, "override: Abs: .*element 0 is 2, not 1"),
    ],
)
def test_a_case_shows_a_fault_and_names_who_has_it(tmp_path, opcode, expected, words):
    case = one_node_case(tmp_path / "case", opcode, expected)
    assert re.match(f"FAIL {case}: check {words}", only_failure(conform(case, "--filter", "case")))


def test_an_override_is_held_against_the_standard_without_any_case():
    assert "check override: " in only_failure(conform("--filter", "Abs"))


def test_an_override_is_held_against_the_models_own_function(tmp_path):
    case = one_node_case(tmp_path / "case", "broken.Triples", 3 * X)
    model = onnx.load(case / "model.onnx")
    function = '<domain: "broken", opset_import: ["": 21]> Triples(a) => (b) { b = Add(a, a) }'
    model.functions.append(onnx.parser.parse_function(function))
    onnx.save(model, case / "model.onnx")
    assert "check override: " in only_failure(conform(case, "--filter", "case"))


def test_an_operator_that_escapes_the_comparisons_is_named():
    assert "no two runs were compared: broken::TakesFirst\n" in conform("--filter", "*TakesFirst")


def test_filters_add_up():
    report = conform("--filter", "*::SkipsLast", "--filter", "*Sound")
    assert "SkipsLast" in only_failure(report)
    assert re.search(r"^[12]\d passed, 1 failed$", report, re.M)


def test_a_hang_is_a_failure():
    assert "it hung" in only_failure(conform("--filter", "*::Hang", "--timeout", 1))


def test_the_printed_command_repeats_a_failure_in_process_too():
    report = conform("--filter", "*::SkipsL?st", "--seed", 7, "--set", "isa=baseline")
    assert "--set isa=baseline" in report
    command = shlex.split(re.search("repeat: tenon (.*)", report)[1])
    for extra in ([], ["--in-process"]):
        again = tenon(*command, *extra, status=1).stdout
        assert only_failure(again) == only_failure(report)
        assert again.endswith("\n0 passed, 1 failed\n")


def test_a_sound_operator_passes_and_its_runs_are_counted(tmp_path):
    case = one_node_case(tmp_path / "Sound", "broken.Sound", 2 * X)
    for cases in ([], [case]):
        report = conform(*cases, "--filter", "*Sound", status=0)
        assert re.search(r"^[1-9]\d+ runs reached the plugin\n1\d passed, 0 failed\n\Z", report)


def test_checking_nothing_is_a_failure(tmp_path):
    plain = one_node_case(tmp_path / "plain", "Relu", np.maximum(X, 0))
    (tmp_path / "empty").mkdir()
    assert "no case reaches it" in only_failure(conform(plain, plugin=CUSTOM_EXAMPLE))
    assert "no case in it" in only_failure(conform(tmp_path / "empty", "--filter", "*Sound"))
    assert "no run reached it" in only_failure(conform("--filter", "Misspelt"))
    assert "does not load" in only_failure(conform(plugin=plain / "model.onnx"))
    assert "does not load: it crashed" in only_failure(conform(env={"BROKEN_ENTRY": "1"}))
    assert "bounds" in tenon("conform", "--plugin", BROKEN, "--check", "bonds", status=2).stderr


def test_junit_holds_every_result_and_any_name(tmp_path):
    case = one_node_case(tmp_path / 'a<"&\x1b', "broken.Triples", 2 * X)
    report = conform(case, "--filter", "a<*", "--junit", tmp_path / "out.xml")
    suite = ElementTree.parse(tmp_path / "out.xml").getroot()
    assert report.endswith(f"\n{len(suite) - 1} passed, 1 failed\n")
    assert (suite.get("tests"), suite.get("failures")) == (str(len(suite)), "1")
    assert "element 0 is 3" in suite.find("testcase[@name='outputs']/failure").get("message")


@pytest.mark.skipif(not os.path.exists("/dev/pts/ptmx"), reason="there are no pseudo-terminals")
def test_progress_is_shown_on_a_terminal_alone():
    command = [TENON, "conform", "--plugin", BROKEN, "--filter", "*Sound"]
    ours, theirs = pty.openpty()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=theirs, check=True)
    assert b"broken::Sound: descriptor" in os.read(ours, 4096)
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""


@pytest.mark.parametrize("name", ["std_ops", "ml_ops", "contrib_ops", "tflite_ops", "transforms"])
def test_bundled_plugins_pass_on_generated_inputs(name):
    assert conform(plugin=BUILD / f"{name}.so", status=0).endswith(" passed, 0 failed\n")
