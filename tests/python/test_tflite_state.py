"""Subgraphs and state in TFLite models."""

import numpy as np
import pytest
from harness import assert_same
from tflite_models import (
    RELU,
    Model,
    Subgraph,
    check,
    info,
    litert,
    run_tenon,
)
from tflite_support import I32, F, add_to_variable, count_down, handle, session_of, with_variable


def check_runs(model, *runs):
    """Each of `runs` has the feeds for one run of the same stream."""
    check(model)
    peer, session = litert(model), session_of(model)
    stream = session.stream()
    for at, feeds in enumerate(runs):
        for index, value in zip(model.table.inputs, feeds, strict=True):
            peer.set_tensor(index, value)
        peer.invoke()
        expected = [peer.get_tensor(index) for index in model.table.outputs]
        feed = dict(zip((end.name for end in session.get_inputs()), feeds, strict=False))
        assert_same(stream.run(None, feed), expected)
        for _ in range(2 * (at == 0)):
            assert_same(session.run(None, feed)[: len(expected)], expected)
    return stream


@pytest.mark.parametrize("is_computed", [False, True])
def test_a_resource_variable_is_state(is_computed):
    model = with_variable(lambda start: start.op("NEG", [F([1, 2])]) if is_computed else F([1, 2]))
    model.returns(add_to_variable(model, handle(model), model.input(F([0, 0]))))
    stream = check_runs(model, [F([1, 1])], [F([2, 3])], [F([4, 4])])
    assert stream.get_state("total").tolist() == ([6, 6] if is_computed else [8, 10])


def test_a_variable_that_is_only_read_is_a_constant():
    model = with_variable()
    value = model.op("READ_VARIABLE", [handle(model)], F)
    check(model.returns(model.op("MUL", [value, model.input(F([2, 3]))])))
    assert len(info(model)["inputs"]) == 1


def test_a_variable_tensor_is_state(normal):
    model = Model()
    inputs = [model.input(normal(2, 3)), normal(4, 3), normal(4, 4), normal(4)]
    y = model.op("RNN", [*inputs, model.variable(F, [2, 4])], fused_activation_function=RELU)
    check_runs(model.returns(y), *([normal(2, 3)] for _ in range(3)))


def test_if_runs_one_branch_and_its_assignments():
    model = with_variable()
    yes, no = Subgraph(model), Subgraph(model)
    yes.returns(add_to_variable(yes, handle(yes), yes.input(F([0, 0]))))
    no.returns(no.input(F([0, 0])))
    inputs = [model.input(np.array([True])), model.input(F([0, 0]))]
    y = model.op("IF", inputs, model.tensor(F, [2]), then_subgraph_index=2, else_subgraph_index=3)
    model.returns(y, model.op("READ_VARIABLE", [handle(model)], model.tensor(F, [2])))
    check_runs(model, *([np.array([flag]), F([1, 2])] for flag in (True, False, True)))


def test_while_may_grow_its_values_or_never_run(normal):
    def step(body, carried):
        x, w = carried
        y = body.op("FULLY_CONNECTED", [x, w, None])
        return body.op("CONCATENATION", [x, y], axis=0), w

    model = Model()
    model.returns(
        count_down(model, [model.constant(normal(1, 3)), model.constant(normal(3, 3))], step)
    )
    check_runs(model, [I32(3)], [I32(0)], [I32(1)])


def test_while_carries_the_variables_that_it_assigns():
    def step(body, carried):
        add_to_variable(body, carried[0], F([1, 2]))
        return carried

    model = with_variable()
    (resource,) = count_down(model, [handle(model)], step)
    model.returns(model.op("READ_VARIABLE", [resource], model.tensor(F, [2])))
    stream = session_of(model).stream()
    name = model.tensors[model.table.inputs[0]].name
    results = [stream.run(None, {name: I32(n)})[0].tolist() for n in (3, 0, 1)]
    assert results == [[103, 206], [103, 206], [104, 208]]


@pytest.mark.parametrize(
    ("name", "key"), [("CALL", "subgraph"), ("STABLEHLO_COMPOSITE", "decomposition_subgraph_index")]
)
def test_a_called_subgraph_is_inlined(name, key):
    model = Model()
    square = Subgraph(model)
    square.returns(square.op("SQUARE", [square.input(F([0, 0]))]))
    y = model.op(name, [model.op(name, [model.input(F([2, 3]))], **{key: 1})], **{key: 1})
    assert_same(run_tenon(model.returns(y)), [F([16, 81])])


def test_a_hash_table_maps_its_keys():
    model = Model()
    start = Subgraph(model)
    options = {"table_id": 7, "key_dtype": 5, "value_dtype": 4}
    table = start.op("HASHTABLE", [], "RESOURCE", **options)
    start.op("HASHTABLE_IMPORT", [table, np.array(["cat", "", "dog"]), np.int64([4, 5, 6])], [])
    model.op("CALL_ONCE", [], [], init_subgraph_index=1)
    table, words = (
        model.op("HASHTABLE", [], "RESOURCE", **options),
        np.array(["dog", "emu"], object),
    )
    found = model.op("HASHTABLE_FIND", [table, model.input(words), np.int64(-1)], np.int64)
    model.returns(found, model.op("HASHTABLE_SIZE", [table], np.int64))
    assert_same(run_tenon(model), [np.int64([6, -1]), np.int64([3])])


def test_random_operators_draw_from_their_distributions():
    model, shape = Model(), I32([100, 100])
    model.input(F([0]))
    names = "RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"
    draws = [model.op(name, [shape], F, seed=1, seed2=2) for name in names]
    picks = model.op("MULTINOMIAL", [np.log(F([[1, 3]])), I32(9999)], np.int64, seed=1)
    uniform, gaussian, picked = run_tenon(model.returns(*draws, picks))
    moments = [uniform.mean(), uniform.var(), gaussian.mean(), gaussian.var(), picked.mean()]
    np.testing.assert_allclose(moments, [1 / 2, 1 / 12, 0, 1, 3 / 4], atol=0.05)
