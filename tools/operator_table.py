#!/usr/bin/env python3
"""Rewrites the table at the end of docs/operators.md from what `tenon plugins --json` reports."""

import argparse
import json
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/operators.md"
HEADER = "| OpCode | Opsets | Types | Plugin |"
PRIVATE_DOMAIN = "tenon::"

FLOATS = ["float16", "bfloat16", "float32", "float64"]
SIGNED = ["int8", "int16", "int32", "int64"]
UNSIGNED = ["uint8", "uint16", "uint32", "uint64"]
FLOAT8 = ["float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz"]
PACKED = ["int4", "uint4", "int2", "uint2", "float4e2m1"]
OTHERS = ["float8e8m0", "bool", "string", "complex64", "complex128"]
TENSORS = FLOATS + SIGNED + UNSIGNED + FLOAT8 + PACKED + OTHERS
ALL = [*TENSORS, "sequence", "optional", "map"]

# Names for sets of types, the larger before their parts. Signatures use some of them too.
GROUPS = {
    "any": ALL,
    "tensor": TENSORS,
    "numbers": FLOATS + SIGNED + UNSIGNED,
    "floats": FLOATS,
    "integers": SIGNED + UNSIGNED,
    "signed": SIGNED,
    "unsigned": UNSIGNED,
    "f8": FLOAT8,
    "packed": PACKED,
}
PREFIXES = {"bfloat": "bf", "float": "f", "uint": "u", "int": "i", "complex": "c"}


@dataclass
class Row:
    opcode: str
    since: int
    until: int | None
    types: set[str]
    plugin: str

    def __str__(self) -> str:
        end = "+" if self.until is None else "" if self.until == self.since else f"-{self.until}"
        return f"| {self.opcode} | {self.since}{end} | {spell(self.types)} | {self.plugin} |"


def spell(types: set[str]) -> str:
    """Name a set of types in few words."""
    words, left = [], set(types)
    for group, members in GROUPS.items():
        if left.issuperset(members):
            words.append(group)
            left -= set(members)
    words += [
        re.sub(r"^[a-z]+(?=\d)", lambda prefix: PREFIXES[prefix[0]], name)
        for name in sorted(left, key=ALL.index)
    ]
    return " ".join(words)


def types_of(op: dict[str, Any]) -> set[str]:
    """Return what T stands for; without a T, all types that the signature names."""
    ports: list[str] = re.findall(r": ([\w=|]+)", op["signature"])
    narrowed = [port for port in ports if port.startswith("T=")]
    if "T" in ports and not narrowed:
        return set(op["dtypes"])
    names = {name for port in narrowed or ports for name in port.split("=")[-1].split("|")}
    return {t for name in names if not name.isupper() for t in GROUPS.get(name, [name])}


def descriptors(report: dict[str, Any]) -> Iterator[Row]:
    for plugin in report["plugins"]:
        if not plugin["bundled"]:
            continue
        if plugin["error"]:
            raise SystemExit(f"{plugin['path']} did not load: {plugin['error']}")
        for op in plugin["operators"]:
            if not op["opcode"].startswith(PRIVATE_DOMAIN):
                yield Row(op["opcode"], op["since"], op["until"], types_of(op), plugin["name"])


def table(report: dict[str, Any]) -> str:
    """Return the table, with descriptors joined where they share their opsets or their types."""
    by_opsets: dict[tuple[str, str, str, int, int], Row] = {}
    for row in descriptors(report):
        domain, _, name = row.opcode.rpartition("::")
        key = (domain, name.lower(), row.plugin, row.since, row.until or 0)
        by_opsets.setdefault(key, row).types |= row.types

    rows: list[Row] = []
    for _, row in sorted(by_opsets.items()):
        if (
            rows
            and Row(row.opcode, rows[-1].since, row.since - 1, row.types, row.plugin) == rows[-1]
        ):
            rows[-1].until = row.until
        else:
            rows.append(row)
    return "\n".join([HEADER, "|---|---|---|---|", *map(str, rows), ""])


def current_page(tenon: Path) -> str:
    """Return the page with the table of this `tenon` program."""
    report = subprocess.run([tenon, "plugins", "--json"], check=True, stdout=subprocess.PIPE)
    return PAGE.read_text().partition(HEADER)[0] + table(json.loads(report.stdout))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tenon", nargs="?", type=Path, default=ROOT / "build/tools/cli/tenon")
    PAGE.write_text(current_page(parser.parse_args().tenon))


if __name__ == "__main__":
    main()
