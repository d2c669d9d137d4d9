"""The table in docs/operators.md, and the script that writes it."""

import importlib.util

from harness import ROOT, TENON

spec = importlib.util.spec_from_file_location("operator_table", ROOT / "tools/operator_table.py")
operator_table = importlib.util.module_from_spec(spec)
spec.loader.exec_module(operator_table)


def test_the_page_shows_what_the_registry_holds():
    assert operator_table.PAGE.read_text() == operator_table.current_page(TENON), (
        f"docs/operators.md is out of date: run tools/operator_table.py {TENON}"
    )


def test_descriptors_are_joined_and_private_ones_left_out():
    keys = ("opcode", "since", "until", "signature", "dtypes")
    operators = [
        ("acme::A", 1, None, "x: signed|bool, n?: U -> y: float32", ["string"]),
        ("B", 7, None, "x: T -> y: bool", ["float32"]),
        ("B", 7, None, "x: T -> y: bool", ["uint8"]),
        ("B", 3, 6, "x: T -> y: bool", ["uint8", "float32"]),
        ("B", 1, 2, "x: T=bfloat16 -> y: bool", ["string"]),
        ("tenon::C", 1, None, "x: T -> y: T", ["float32"]),
    ]
    plugin = {"name": "p", "bundled": True, "error": None}
    plugin["operators"] = [dict(zip(keys, op, strict=True)) for op in operators]
    assert operator_table.table({"plugins": [plugin]}).splitlines()[2:] == [
        "| B | 1-2 | bf16 | p |",
        "| B | 3+ | f32 u8 | p |",
        "| acme::A | 1+ | signed f32 bool | p |",
    ]
