"""Control flow and containers."""

from onnx import helper
from schema_cases import Several
from schema_values import held, parse, type_proto

from .registry import ROWS, add, alike, first_input, graph, output_holds


def branch(numbers):
    def build(case):
        outer = case.batch.feed(held(numbers, case["V"]), case["V"])
        return graph([helper.make_node("Identity", [outer], ["b"])], {}, {"b": case["V"]})

    return build


def swapping_body(case):
    ends = {"go": "tensor(bool)", "a": case["V"], "b": case["V"]}
    return graph([], {"i": "tensor(int64)", **ends}, {k: ends[k] for k in ("go", "b", "a")})


def delaying_body(case):
    """The state becomes the slice, and the old state is the scan output."""
    return graph([], dict.fromkeys("ab", case["V"]), dict.fromkeys("ba", case["V"]))


add("If", cond=0, then_branch=branch([[1]]), else_branch=branch(ROWS), expect=output_holds(ROWS))
add(
    "Loop",
    M=3,
    cond=1,
    v_initial=Several([(2, 3), (2, 3)]),
    body=swapping_body,
    n_outputs=2,
    expect=lambda case, n, go, a, b: [b, a],
)
add(
    "Scan",
    opsets=(9, 99),
    initial_state_and_scan_inputs=Several([(3,), (2, 3)]),
    body=delaying_body,
    num_scan_inputs=1,
    scan_input_axes=[0],
    scan_output_axes=[0],
    scan_input_directions=[0],
    scan_output_directions=[0],
    n_outputs=2,
    expect=lambda case, state, x: [x[1], [state, x[0]]],
)
add(
    "Scan",
    opsets=(8, 8),
    sequence_lens=[2],
    body=delaying_body,
    num_scan_inputs=1,
    initial_state_and_scan_inputs=Several([(1, 3), (1, 2, 3)]),
    directions=[0],
    n_outputs=2,
    expect=lambda case, n, state, x: [x[:, 1], [[state[0], x[0, 0]]]],
)
add("Identity", expect=first_input)
add(
    "Optional",
    input=(2, 3),
    type=lambda case: type_proto(case["V"]),
    expect=first_input,
    where=lambda case: case["O"] == f"optional({case['V']})",
)
add(
    "OptionalGetElement",
    expect=first_input,
    where=lambda case: case["O"] in (case["V"], f"optional({case['V']})"),
)
add("OptionalHasElement", input=(2, 3), expect=[1])
SAME = alike("S", "T")
add("SequenceEmpty", expect=[[]])
add("SequenceConstruct", where=SAME)
add("ConcatFromSequence", axis=0, where=SAME)
add("SequenceAt SequenceErase", position=1, where=SAME)
add("SequenceInsert", tensor=(3,), position=1, where=SAME)
add("SplitToSequence", split=[1, 2], axis=1, where=SAME)
add(
    "SequenceMap",
    additional_inputs=Several([(2, 3)]),
    body=lambda case: graph(
        [],
        {"a": case["S"][4:-1], "b": case["V"].removeprefix("seq(")},
        {"b": case["V"].removeprefix("seq(")},
    ),
    where=alike("S", "V"),
    expect=lambda case, a, b: [b if "seq" in parse(case["V"])[0] else [b, b]],
)
