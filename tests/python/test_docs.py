"""The links, names, flags and paths in the docs all exist."""

import re

import pytest
from harness import ROOT
from usage import commands, help_of

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
# Those of meson and pkg-config.
FOREIGN_FLAGS = {"--prefix", "--cross-file", "--cflags", "--libs", "--variable"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def text_of(*patterns):
    paths = [path for pattern in patterns for path in ROOT.glob(pattern) if path.is_file()]
    return "\n".join(path.read_text() for path in paths)


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors_of(page):
    titles = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def flags_in(text):
    without_arrows = re.sub(r"--[\w, ]+-->", "", text)
    return set(re.findall(r"(?<![-\w])--[a-z][-a-z0-9]*", without_arrows))


@each_page
def test_links_and_anchors_resolve(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


@each_page
def test_paths_from_the_root_exist(page):
    pattern = r"(?<![\w/.-])(?:core|docs|loaders|plugins|python|tests|tools)/[\w./-]*\w"
    paths = re.findall(pattern, page.read_text())
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_c_names_are_in_the_public_headers():
    pattern = r"\b(?:tenon_|TENON_|Tenon(?=[A-Z]))\w+"
    known = set(re.findall(pattern, text_of("core/include/**/*", "tests/python/harness.py")))
    known |= set(re.findall(r'getenv\("(\w+)', text_of("tests/fuzz/*.c")))
    unknown = {page.name: set(re.findall(pattern, page.read_text())) - known for page in PAGES}
    assert {name: names for name, names in unknown.items() if names} == {}


def test_flags_are_the_programs_or_a_scripts():
    scripts = text_of("tools/*", "tools/bench/*.py")
    known = flags_in("".join(map(help_of, commands())) + scripts) | FOREIGN_FLAGS | {"--version"}
    unknown = {page.name: flags_in(page.read_text()) - known for page in PAGES}
    assert {name: flags for name, flags in unknown.items() if flags} == {}


@each_page
def test_command_lines_use_their_own_commands_flags(page):
    text = page.read_text().replace("\\\n", "")
    for command, rest in re.findall(r"(?:^|`)tenon ([a-z][-a-z]*)([^`#\n]*)", text, re.M):
        assert command in [*commands(), "help"]
        assert command == "help" or flags_in(rest) <= flags_in(help_of(command)), command + rest
