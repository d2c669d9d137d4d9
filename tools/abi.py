"""Guards the ABI: holds the public headers against the kept copy in tests/abi, with libabigail.

`check` exits with status 1 and a report if anything but growth sets them apart. `renew` does
the same, and otherwise makes the present headers the kept ones.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
HEADERS = ROOT / "core/include"
KEPT = ROOT / "tests/abi"

# Macros whose values are compiled into plugins and hosts.
CONSTANTS = ("TENON_MAX_RANK", "TENON_UNKNOWN", "TENON_NEWEST_OPSET")


def probe_source(include: Path) -> str:
    """Return C with a variable for each function, type and constant that the headers declare."""
    headers = sorted(include.rglob("*.h"))
    code = re.sub(r"/\*.*?\*/", "", "".join(h.read_text() for h in headers), flags=re.DOTALL)
    functions = set(re.findall(r"\b(?:TENON_API|static inline)\b[\w\s*]*?\b(tenon_\w+)\(", code))
    types = set(re.findall(r"\bTenon[A-Z]\w+", code))
    enumerators = set(re.findall(r"\b(TENON_\w+) = ", code))
    lines = [f"#include <{header.relative_to(include)}>" for header in headers]
    lines += [f"__typeof__({name}) *abi_{name};" for name in sorted(functions)]
    lines += [f"{name} *abi_{name};" for name in sorted(types)]
    # Enums without a name are reached through no function, so each value gets a type of its own.
    lines += [
        f"enum value_of_{name} {{ VALUE_{name} = {name} }} abi_{name};"
        for name in sorted({*enumerators, *CONSTANTS})
    ]
    return "\n".join(lines) + "\n"


def describe(include: Path, stem: Path) -> ElementTree.Element:
    compile_ = ["gcc", "-g", "-shared", "-fPIC", f"-I{include}", "-xc", "-", "-o", str(stem)]
    subprocess.run(compile_, input=probe_source(include), text=True, check=True)
    return ElementTree.fromstring(subprocess.check_output(["abidw", "--no-show-locs", stem]))


def drop_growth(old: ElementTree.Element, new: ElementTree.Element) -> None:
    """Cut each struct that gives its size back to its old size, so only other changes remain."""
    sizes = {
        struct.get("name"): int(struct.attrib["size-in-bits"])
        for struct in old.iter("class-decl")
        if struct.find("data-member/var-decl[@name='struct_size']") is not None
    }
    for struct in new.iter("class-decl"):
        n_bits = sizes.get(struct.get("name"))
        if n_bits is None or int(struct.get("size-in-bits", 0)) <= n_bits:
            continue
        struct.set("size-in-bits", str(n_bits))
        for member in struct.findall("data-member"):
            if int(member.attrib["layout-offset-in-bits"]) >= n_bits:
                struct.remove(member)


def breaks(kept: Path, present: Path) -> str:
    """Return abidiff's report of what breaks code built against `kept`, or "" if nothing does."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        old, new = describe(kept, folder / "old"), describe(present, folder / "new")
        drop_growth(old, new)
        ElementTree.ElementTree(old).write(folder / "old.xml")
        ElementTree.ElementTree(new).write(folder / "new.xml")
        command = ["abidiff", "--no-default-suppression", "--no-added-syms", "old.xml", "new.xml"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return f"{done.stdout}{done.stderr}abidiff: status {done.returncode}" if done.returncode else ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["check", "renew"])
    action = parser.parse_args().action
    report = breaks(KEPT, HEADERS)
    print(report or "The ABI is kept.")
    if action == "renew" and not report:
        shutil.rmtree(KEPT)
        shutil.copytree(HEADERS, KEPT, ignore=shutil.ignore_patterns("*.hpp"))
    return int(bool(report))


if __name__ == "__main__":
    sys.exit(main())
