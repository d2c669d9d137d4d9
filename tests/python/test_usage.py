"""The program's commands and flags: --help, the man page, and what counts as wrong usage."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from harness import ROOT, tenon
from usage import commands, help_of

DIGITS = ROOT / "docs/examples/digits.onnx"
MAN_PAGE = ROOT / "tools/cli/tenon.1"


def flags_in_help(command):
    """Return the flags under each title, with their arguments and whether they repeat."""
    groups = re.findall(r"^(\w+):\n((?: .*\n)+)", help_of(command), re.M)
    return {
        title: {
            (re.split(r"\n|  ", entry)[0], "(repeatable)" in entry)
            for entry in re.split(r"^  (?=-)", text, flags=re.M)[1:]
        }
        for title, text in groups
    }


def flags_in_man_page():
    text = MAN_PAGE.read_text().replace("\\-", "-").replace("\\(aq", "'").replace('"', "")
    return {
        title: {
            (" ".join(entry.splitlines()[0].split()[1:]), "Repeatable." in entry)
            for entry in body.split(".TP\n")[1:]
        }
        for title, body in re.findall(r"^\.SS (.*?)\n(.*?)(?=^\.S[SH])", text, re.M | re.S)
    }


def test_the_man_page_has_exactly_the_commands_and_flags_of_help():
    expected = {}
    for command in commands():
        usage = help_of(command).splitlines()[0]
        synopsis = usage.removeprefix("Usage: tenon ").replace(" [OPTION]...", "")
        for title, flags in flags_in_help(command).items():
            expected.setdefault(synopsis if title == "Options" else title, set()).update(flags)
    assert ("--filter PATTERN", True) in expected["conform [DIR]..."]
    assert flags_in_man_page() == expected


@pytest.mark.skipif(not shutil.which("groff"), reason="needs groff")
def test_the_man_page_formats_without_warnings():
    command = ["groff", "-man", "-Tutf8", "-ww", "-z", MAN_PAGE]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""


def test_each_command_has_help_and_refuses_an_unknown_flag():
    for command in commands():
        assert max(map(len, help_of(command).splitlines())) <= 80
        assert "--nonsense" in tenon(command, "--nonsense", status=2).stderr
    assert tenon("help", "run").stdout == tenon("run", "-h").stdout == help_of("run")


def test_commands_that_load_a_model_share_its_flags():
    for command in commands():
        flags = set(re.findall(r"^  (--\w+)", help_of(command), re.M))
        loads_model = command not in ("plugins", "version")
        assert ({"--plugin", "--threads", "--set", "--shape", "--output"} <= flags) == loads_model


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "Commands:"),
        ("walk", "no command 'walk'"),
        ("help walk", "'walk'"),
        ("--version now", "'now'"),
        ("run", "needs MODEL"),
        ("run m x.npy", "an input goes after -i"),
        ("run m --threads 0", "threads is '0'"),
        ("run m --threads 1 --threads 2", "--threads may be given only once"),
        ("save m -o a.onnx --to b.onnx", "both 'a.onnx' and 'b.onnx'"),
        ("bench m --seconds 1 --seconds 2", "only once"),
        ("run m --save=", "--save is '', but must be DIR"),
        ("run m --format int4", "--format is 'int4', but must be npy|pb"),
        ("quantize m --method int4", "must be minmax|"),
        ("quantize m --activations int4", "must be uint8|"),
        ("run m --fit squeeze", "must be stretch|"),
        ("run m --precision int4", "must be fp32|"),
        ("run m --shape 1x3", "must be NAME=1x3x224x224"),
        ("run m --shape x=1x-1", "must be NAME=1x3x224x224"),
        ("run m --type float32", "must be NAME=float32"),
        ("run m --import other.onnx", "must be NAME=MODEL"),
        ("run m --set rewrites", "must be KEY=VALUE"),
        ("compile m -o e --weight w.npy", "must be NAME=FILE"),
        # These would do nothing.
        ("plugins --shape x=1", "--shape"),
        ("plugins --set rewrites=off", "keys that plugins takes"),
        ("version --plugin a.so", "--plugin"),
        ("save m -o a.onnx --set reuse=none", "keys that save takes"),
        ("weights m w -o w.npy --json", "choose one"),
        ("conform cases --import a=b", "--import"),
        ("conform cases --seed 2", "need --plugin"),
        ("new-plugin d --op a::B --output y", "need --from"),
    ],
)
def test_wrong_usage_is_named_and_has_status_2(line, words, tmp_path):
    assert words in tenon(*line.split(), status=2, cwd=tmp_path).stderr


def test_a_flag_for_images_warns_if_no_input_is_one(tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((1, 1, 32, 32), np.float32))
    command = "run", DIGITS, "--resize", "-i"
    assert "apply only to image files" in tenon(*command, tmp_path / "x.npy").stderr
    assert tenon(*command, DIGITS.with_name("three.pbm")).stderr == ""


@pytest.mark.parametrize("shape", ["1x1x32x32", "1,1,32,32", "?x1x?x32"])
def test_each_spelling_of_a_shape_is_taken(shape):
    assert "float32[1,1,32,32]" in tenon("info", DIGITS, "--shape", f"image={shape}").stdout


@pytest.mark.parametrize(
    "arguments",
    [
        ("info", DIGITS),
        ("bench", DIGITS, "--seconds", 0, "--profile"),
        ("compare", DIGITS, "--against", DIGITS),
        ("weights", DIGITS),
        ("plugins", "Relu"),
        ("version",),
    ],
    ids=lambda arguments: arguments[0],
)
def test_json_is_an_object_whose_keys_are_documented(arguments):
    def keys_of(thing):
        if isinstance(thing, list):
            return set().union(*map(keys_of, thing))
        if isinstance(thing, dict):
            own = [value for key, value in thing.items() if key not in ("metadata", "properties")]
            return thing.keys() | keys_of(own)
        return set()

    report = json.loads(tenon(*arguments, "--json").stdout)
    section = (ROOT / "docs/cli.md").read_text().partition("## JSON")[2]
    rows = [row for row in section.splitlines() if row.startswith(f"| `{arguments[0]}")]
    assert isinstance(report.get("threads", 1), int)
    assert keys_of(report) <= set(re.findall(r"`(\w+)`", "".join(rows)))
