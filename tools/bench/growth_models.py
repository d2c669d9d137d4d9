"""ONNX models of any size, each in a shape that could make some part of a runtime quadratic."""

from collections.abc import Callable, Iterable

import onnx

IMAGE = "float[1,4,3,3] x"
IDENTITY = "float[4,4,1,1] w = {1,0,0,0, 0,1,0,0, 0,0,1,0, 0,0,0,1}"


def _model(
    nodes: Iterable[str],
    constants: Iterable[str] = (),
    inputs: str = "float[1,8] x",
    outputs: str = "float[] y",
) -> onnx.ModelProto:
    head = f'<ir_version: 10, opset_import: ["": 21]> main ({inputs}) => ({outputs})'
    listed = ", ".join(constants)
    body = "\n".join(nodes)
    return onnx.parser.parse_model(f"{head} {listed and f'<{listed}>'} {{ {body} }}")


def _names(stem: str, n: int, step: int = 1) -> str:
    return ", ".join(f"{stem}{i}" for i in range(0, n, step))


def _numbers(n: int) -> list[str]:
    return [f"float c{i} = {{{i + 1}}}" for i in range(n)]


def _chain(n: int, *links: str) -> list[str]:
    names = ["x", *(f"v{i}" for i in range(n - 1)), "y"]
    return [f"{names[i + 1]} = {links[i % len(links)].format(names[i])}" for i in range(n)]


def chain(n: int) -> onnx.ModelProto:
    return _model(_chain(n, "Sin({})", "Neg({})", "Relu({})"))


def views(n: int) -> onnx.ModelProto:
    return _model(_chain(n, "Transpose({})", "Identity({})", "Flatten({})", "Abs({})"))


def convolutions(n: int) -> onnx.ModelProto:
    return _model(_chain(n, "Conv({}, w)", "Relu({})"), [IDENTITY], IMAGE)


def ladder(n: int) -> onnx.ModelProto:
    """Each node reads the two before it, and a change of layout sinks through them all."""
    rungs = [f"v{i} = Add(v{i - 1}, v{max(i - 2, 0)})" for i in range(1, n)]
    return _model(["v0 = Conv(x, w)", *rungs, f"y = Neg(v{n - 1})"], [IDENTITY], IMAGE)


def wide(n: int) -> onnx.ModelProto:
    branches = [f"v{i} = Add(x, c{i})" for i in range(n)]
    return _model([*branches, f"y = Concat<axis = 0>({_names('v', n)})"], _numbers(n))


def fan(n: int) -> onnx.ModelProto:
    """Likewise after a convolution, so that every branch changes its layout."""
    branches = [f"v{i} = Add(a, c{i})" for i in range(n)]
    nodes = ["a = Conv(x, w)", *branches, f"y = Concat<axis = 1>({_names('v', n)})"]
    return _model(nodes, [IDENTITY, *_numbers(n)], IMAGE)


def twins(n: int) -> onnx.ModelProto:
    return _model([*(f"v{i} = Sin(x)" for i in range(n)), f"y = Sum({_names('v', n)})"])


def ends(n: int) -> onnx.ModelProto:
    """Each node has an input and an output of the model to itself."""
    nodes = (f"y{i} = Sin(x{i})" for i in range(n))
    return _model(nodes, (), _names("float[8] x", n), _names("float[] y", n))


def holes(n: int) -> onnx.ModelProto:
    """Every other branch dies early, and what comes next fits none of the holes that they leave."""
    n //= 2
    nodes = [f"v{i} = Add(x, c{i})" for i in range(n)]
    nodes += [f"a = Sum({_names('v', n, 2)})", "b = Concat<axis = 0>(a, a, a, a)"]
    nodes += [f"u{i} = Add(b, v{i | 1})" if i % 2 else f"u{i} = Mul(b, c{i})" for i in range(n)]
    return _model([*nodes, f"y = Sum({_names('u', n)})"], _numbers(n))


def _loop(n_turns: int, first: str, step: str, kind: str, scan: str = "") -> list[str]:
    """`step` makes `next` of `last`. With `scan`, the Loop's second result stacks `next`."""
    return [
        f"n = Constant<value_int = {n_turns}>()",
        f"""end {scan and ", stack"} = Loop(n, "", {first}) <body = turn
            (int64 i, bool go, {kind} last) => (bool on, {kind} next {scan and ", float[] item"})
            {{ on = Identity(go) next = {step} {scan} }}>""",
    ]


def carried(n_turns: int) -> onnx.ModelProto:
    return _model([*_loop(n_turns, "x", "Cos(last)", "float[1,8]"), "y = Neg(end)"])


def scanned(n_turns: int) -> onnx.ModelProto:
    nodes = _loop(n_turns, "x", "Cos(last)", "float[1,8]", "item = Neg(next)")
    return _model([*nodes, "y = Neg(stack)"])


def sequence(n_turns: int) -> onnx.ModelProto:
    nodes = _loop(n_turns, "none", "SequenceInsert(last, x)", "seq(float[1,8])")
    return _model(["none = SequenceEmpty()", *nodes, "y = ConcatFromSequence<axis = 0>(end)"])


Maker = Callable[[int], onnx.ModelProto]
GRAPHS: list[Maker] = [chain, views, convolutions, ladder, wide, fan, twins, ends, holes]
LOOPS: list[Maker] = [carried, scanned, sequence]
