"""Graph structure, declared shapes, subgraphs and functions."""

from __future__ import annotations

import numpy as np

from .case import Array, Case, Rng, build, case, f32, i64


@case
def initializers_listed_as_inputs(rng: Rng) -> Case:
    """An IR 3 model lists its weights as inputs, even ahead of the one real input."""
    model = build(
        8,
        """
        (float[3,5] w, float[N,5] x, float[3] b) => (float[N,3] y) {
            y = Gemm<transB=1>(x, w, b)
        }""",
        b=rng.floats(3),
        w=rng.floats(3, 5),
    )
    model.ir_version = 3
    return Case(model, [(rng.floats(n, 5),) for n in (1, 4)])


@case
def outputs_without_a_node(rng: Rng) -> Case:
    """A graph input and an initializer are graph outputs themselves, on every run."""
    anchors = rng.floats(3)
    model = build(
        18,
        """
        (float[N,3] x) => (float[3] anchors, float[N,3] y, float[N,3] x) {
            y = Add(x, anchors)
        }""",
        anchors=anchors,
    )
    return Case(model, [(rng.floats(n, 3),) for n in (2, 5)], lambda x: [anchors, x + anchors, x])


@case
def output_listed_twice(rng: Rng) -> Case:
    """One value fills two output positions."""
    model = build(
        13,
        """
        (float[2,5] x) => (float[2,5] y, float[2,5] z, float[2,5] y) {
            y = Relu(x)
            z = Sub(x, y)
        }""",
    )
    return Case(model, [(rng.floats(2, 5),), (rng.floats(2, 5),)])


@case
def dim_names_differ_for_one_size(rng: Rng) -> Case:
    """Input and output use unrelated symbols, with odd characters, for the same batch size."""
    model = build(
        13,
        """
        (float[N,4] x) => (float[M,C] y) {
            product = MatMul(x, w)
            y = Relu(product)
        }""",
        w=rng.floats(4, 3),
    )
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "dynamic.0"
    model.graph.output[0].type.tensor_type.shape.dim[0].dim_param = "(s0//2) + 1"
    return Case(model, [(rng.floats(n, 4),) for n in (1, 6)])


@case
def lenient_unsorted_nodes(rng: Rng) -> Case:
    """Nodes are stored out of order, as when a tool appends the Cast of an input last."""
    w = rng.floats(4, 4)
    model = build(
        13,
        """
        (uint8[2,4] pixels) => (float[2,4] y) {
            y = Add(active, x)
            product = MatMul(x, w)
            active = Relu(product)
            x = Cast<to=1>(pixels)
        }""",
        w=w,
    )
    data_sets = [(rng.ints(0, 255, 2, 4, dtype=np.uint8),)]
    return Case(model, data_sets, lambda pixels: [np.maximum(pixels @ w, 0) + pixels])


@case
def lenient_stale_value_info(rng: Rng) -> Case:
    """The input's batch was made dynamic after export; value_info and the output still say 1."""
    model = build(
        13,
        """
        (float[N,2,4,4] x) => (float[1,12] y) <float[1,3,2,2] conv, float[1,3,2,2] active> {
            conv = Conv(x, w)
            active = Relu(conv)
            y = Flatten(active)
        }""",
        w=rng.floats(3, 2, 3, 3),
    )
    return Case(model, [(rng.floats(n, 2, 4, 4),) for n in (1, 3)])


@case
def lenient_dim_value_minus_one(rng: Rng) -> Case:
    """A dim_value of -1 means any size, and two such axes need not be equal."""
    model = build(
        11,
        """
        (float[-1,2,-1,-1] x) => (float[-1,3,-1,-1] y) {
            y = Conv<pads=[1,1,1,1]>(x, w)
        }""",
        w=rng.floats(3, 2, 3, 3),
    )
    return Case(model, [(rng.floats(1, 2, 4, 6),), (rng.floats(2, 2, 5, 3),)])


# Subgraphs and functions.


@case
def nested_if_reads_outer_values(rng: Rng) -> Case:
    """A value and an initializer read only from inside nested branches stay alive."""
    model = build(
        16,
        """
        (float[2,3] x, bool outer, bool inner) => (float[2,3] y) {
            hidden = Relu(x)
            other = Neg(x)
            y = If(outer) <
                then_branch = nested () => (float[2,3] chosen) {
                    chosen = If(inner) <
                        then_branch = add () => (float[2,3] a) { a = Add(hidden, w) },
                        else_branch = mul () => (float[2,3] b) { b = Mul(hidden, other) }>
                },
                else_branch = plain () => (float[2,3] c) { c = Identity(other) }>
        }""",
        w=rng.floats(3),
    )
    flags = ((True, True), (False, True), (True, False))
    return Case(model, [(rng.floats(2, 3), np.array(a), np.array(b)) for a, b in flags])


@case
def if_branches_differ_in_rank(rng: Rng) -> Case:
    """An exported squeeze-if-size-1 gives rank 2 or rank 3, and the next node takes either."""
    model = build(
        16,
        """
        (float[2,3,T] x) => (int64[R] shape, float[2,?] y) {
            length = Shape<start=2>(x)
            is_one = Equal(length, one)
            z = If(is_one) <
                then_branch = drop () => (float[2,3] a) { a = Squeeze(x, last) },
                else_branch = keep () => (float[2,3,T] b) { b = Identity(x) }>
            shape = Shape(z)
            y = Flatten(z)
        }""",
        one=i64([1]),
        last=i64([2]),
    )
    return Case(model, [(rng.floats(2, 3, t),) for t in (1, 4, 1)])


@case
def loop_runs_zero_times(rng: Rng) -> Case:
    """A Loop with trip count 0 returns its initial state and a (0, 3) scan output."""
    model = build(
        16,
        """
        (int64 trips, float[3] x) => (float[3] final, float[T,3] history) {
            final, history = Loop(trips, "", x) <
                body = step (int64 i, bool go, float[3] state)
                    => (bool again, float[3] next, float[3] seen) {
                    again = Identity(go)
                    next = Add(state, x)
                    seen = Identity(state)
                }>
        }""",
    )

    def oracle(trips: Array, x: Array) -> list[Array]:
        states = np.outer(f32(range(1, trips + 2)), x)
        return [states[-1], states[:-1]]

    return Case(model, [(i64(trips), rng.floats(3)) for trips in (0, 3, 0, 1)], oracle)


@case
def lenient_loop_input_shadows_outer_name(rng: Rng) -> Case:
    """A Loop body input hides an outer name (spec forbids it; the reference reads the outer)."""
    model = build(
        13,
        """
        (float[4] x) => (float[4] y) {
            state = Neg(x)
            final = Loop(trips, "", x) <
                body = step (int64 i, bool go, float[4] state) => (bool again, float[4] next) {
                    again = Identity(go)
                    next = Add(state, state)
                }>
            y = Add(final, state)
        }""",
        trips=i64(3),
    )
    return Case(model, [(rng.floats(4),)], lambda x: [8 * x - x])


@case
def function_attribute_defaults(rng: Rng) -> Case:
    """Each call of a local function gets its own attribute values, or else the defaults."""
    model = build(
        19,
        """
        (float[2,6] x) => (float[2,6] plain, float[2,6] steep, float[2,6] loud) {
            plain = local.Activate(x)
            steep = local.Activate<slope=0.5>(x)
            loud = local.Activate<gain=-4.0>(x)
        }
        <domain: "local", opset_import: ["" : 19]>
        Activate <slope: float = 0.25, gain: float = 2.0> (x) => (y) {
            factor = Constant<value_float: float = @gain>()
            leaky = LeakyRelu<alpha: float = @slope>(x)
            y = Mul(leaky, factor)
        }""",
    )

    def oracle(x: Array) -> list[Array]:
        calls = ((0.25, 2), (0.5, 2), (0.25, -4))
        return [np.where(x < 0, slope * x, x) * gain for slope, gain in calls]

    return Case(model, [(rng.floats(2, 6),)], oracle)
