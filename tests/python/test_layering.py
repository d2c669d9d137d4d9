"""The arrows point one way: everything leans on the public headers, and the core on nothing."""

import re
import subprocess

import onnx
from harness import BUILD, ROOT


def sources(*folders):
    paths = [path for folder in folders for path in (ROOT / folder).rglob("*.[ch]")]
    assert paths
    return paths


def compiled_includes():
    """Yield each compiled file of the tree, with the set of the tree's files that it included."""
    report = subprocess.check_output(["ninja", "-C", BUILD, "-t", "deps"], text=True)
    for entry in report.strip().split("\n\n"):
        paths = [(BUILD / line.strip()).resolve() for line in entry.splitlines()[1:]]
        ours = [p.relative_to(ROOT) for p in paths if ROOT in p.parents and BUILD not in p.parents]
        if ours:
            yield ours[0], ours[1:]


def part(path):
    return path.parts[:2] if path.parts[0] != "core" else ("core",)


def test_each_part_includes_only_itself_and_the_public_headers():
    parts = set()
    for source, headers in compiled_includes():
        if source.parts[0] == "tests":
            continue
        parts.add(part(source))
        allowed = (
            {part(source), ("plugins", "common")} if part(source) != ("core",) else {("core",)}
        )
        for header in headers:
            assert header.is_relative_to("core/include") or part(header) in allowed, source
    assert {("core",), ("plugins", "std_ops"), ("loaders", "onnx"), ("tools", "cli")} <= parts


def test_the_core_names_no_operator_outside_comments():
    operators = {schema.name for schema in onnx.defs.get_all_schemas()}
    for path in sources("core"):
        code = re.sub(r"/\*.*?\*/|//[^\n]*", "", path.read_text(), flags=re.DOTALL)
        assert not operators & set(re.findall(r"\w+", code)), path


def test_plugins_link_against_nothing_of_tenons():
    plugins = [*BUILD.glob("*.so"), BUILD / "plugins/custom_example.so"]
    assert len(plugins) > 2
    for plugin in plugins:
        assert "tenon" not in subprocess.check_output(["nm", "-Du", plugin], text=True), plugin
