/* State that a session carries from run to run. */
#include <stdio.h>

#include "support.h"

#define assert_state(name, ...)                                                                    \
    assert_floats(tenon_session_get_state(bench.session, name), __VA_ARGS__)

static void compile_running_sum(void)
{
    add_output("next", node("Add", input("x", F32(NULL, 2)), input("sum", F32(NULL, 2))));
    assert_ok(compile(NULL, NULL));
}

TEST(state_starts_as_zeros_and_can_be_read_set_and_reset)
{
    compile_running_sum();
    for (int turn = 0; turn < 2; turn++) {
        float given[] = {10, 20};

        assert_ok(open_session("state=sum=next", turn ? "reuse=none" : "reuse=any"));
        assert_state("sum", 0, 0);
        assert_ok(run(F32(FLOATS(1, 2), 2)));
        assert_ok(run(F32(FLOATS(1, 2), 2)));
        assert_ok(run(F32(FLOATS(1, 2), 2)));
        assert_state("sum", 3, 6);

        assert_ok(tenon_session_set_state(bench.session, "sum", F32(given, 2)));
        given[0] = 99;
        assert_ok(tenon_session_reset_state(bench.session, NULL));
        assert_output(3, 6);
        assert_state("sum", 0, 0);
        assert_ok(tenon_session_set_state(bench.session, "sum", F32(given, 2)));
        given[1] = 99;
        assert_ok(run(F32(FLOATS(1, 2), 2)));
        assert_output(100, 22);
    }
}

TEST(wrong_state_is_refused_and_changes_nothing)
{
    input("count", TENSOR(TENON_I32, NULL, 2));
    compile_running_sum();
    assert_fails(open_session("state=sum"), TENON_INVALID_ARGUMENT, "INPUT=OUTPUT");
    assert_fails(open_session("state=some=next"), TENON_NOT_FOUND, "no input 'some'");
    assert_fails(open_session("state=sum=last"), TENON_NOT_FOUND, "no output 'last'");
    assert_fails(open_session("state=count=next"), TENON_TYPE_MISMATCH, "state 'count'");
    assert_fails(open_session("state=sum=next", "state=sum=next"), TENON_INVALID_ARGUMENT, "twice");
    assert_ok(open_session("state=sum=next"));
    assert_ok(run(F32(FLOATS(1, 2), 2)));
    assert_fails(tenon_session_set_state(bench.session, "sum", F32(FLOATS(5), 1)),
                 TENON_SHAPE_MISMATCH, "float32[1]");
    assert_fails(tenon_session_set_state(bench.session, "x", F32(FLOATS(5, 5), 2)), TENON_NOT_FOUND,
                 "is not state");
    assert_fails(tenon_session_reset_state(bench.session, "x"), TENON_NOT_FOUND, "is not state");
    assert_null(tenon_session_get_state(bench.session, "x"));
    assert_state("sum", 1, 2);
}

TEST(a_run_that_fails_after_writing_the_state_leaves_it_unchanged)
{
    TenonOperand *next = node("Add", input("sum", F32(NULL, 2)), constant(F32(FLOATS(1, 2), 2)));

    add_output("picked", node("Gather", next, input("x", TENSOR(TENON_I64, NULL, 1))));
    add_output("next", next);
    assert_ok(compile(NULL, NULL));
    assert_ok(open_session("state=sum=next"));
    assert_ok(run(TENSOR(TENON_I64, (int64_t[]){1}, 1)));
    assert_fails(run(TENSOR(TENON_I64, (int64_t[]){9}, 1)), TENON_INVALID_DATA, "9");
    assert_state("sum", 1, 2);
    assert_ok(run(TENSOR(TENON_I64, (int64_t[]){1}, 1)));
    assert_output(4);
}

static TenonStatus note_bytes(void *addresses, const TenonEvent *event)
{
    if (!(event->call->op->traits & TENON_VIEW)) {
        ((const void **)addresses)[0] = event->call->inputs[1]->data;
        ((const void **)addresses)[1] = event->call->outputs[0]->data;
    }
    return TENON_OK;
}

TEST(a_run_reads_its_state_where_the_last_wrote_it)
{
    const void *addresses[2], *written = NULL;

    compile_running_sum();
    assert_ok(open_session("state=sum=next"));
    assert_ok(tenon_session_set_observer(bench.session, note_bytes, addresses));
    for (int turn = 0; turn < 4; turn++, written = addresses[1]) {
        assert_ok(run(F32(FLOATS(1, 2), 2)));
        assert_true(turn == 0 || addresses[0] == written);
        assert_ptr_equal(tenon_session_get_state(bench.session, "sum")->data, addresses[1]);
    }
}

TEST(a_snapshot_of_the_state_outlasts_later_runs_and_the_session)
{
    TenonValue *snapshot;

    compile_running_sum();
    assert_ok(open_session("state=sum=next"));
    assert_ok(run(F32(FLOATS(1, 2), 2)));
    assert_ok(
        tenon_value_new(bench.runtime, tenon_session_get_state(bench.session, "sum"), &snapshot));
    for (int turn = 0; turn < 3; turn++)
        assert_ok(run(F32(FLOATS(1, 2), 2)));
    assert_ok(tenon_session_set_state(bench.session, "sum", snapshot));
    assert_ok(run(F32(FLOATS(5, 5), 2)));
    assert_output(6, 7);
    g_clear_pointer(&bench.session, tenon_session_free);
    assert_floats(snapshot, 1, 2);
    tenon_value_free(snapshot);
}

TEST(a_cache_starts_empty_with_the_batch_of_the_input_and_grows)
{
    int64_t batch = tenon_graph_symbol(bench.graph, "batch");
    TenonOperand *past = input("past", F32(NULL, batch, tenon_graph_symbol(bench.graph, "length")));

    add_output("present", along(1, node("Concat", past, input("x", F32(NULL, batch, 1)))));
    assert_ok(compile(NULL, NULL));
    assert_ok(open_session("state=past=present"));
    for (int token = 1; token <= 3; token++)
        assert_ok(run(F32(FLOATS(token, -token), 2, 1)));
    assert_state("past", 1, 2, 3, -1, -2, -3);
    assert_ok(tenon_session_reset_state(bench.session, "past"));
    assert_ok(run(F32(FLOATS(7), 1, 1)));
    assert_state("past", 7);
}

TEST(a_first_value_that_cannot_be_guessed_is_asked_for)
{
    add_output("next", node("Add", input("x", F32(NULL, 2)), input("sum", F32(NULL, -1))));
    add_output("same",
               input("any", &(TenonValue){TENON_VALUE_INIT, .dtype = TENON_F32, .rank = -1}));
    assert_ok(compile(NULL, NULL));
    assert_ok(open_session("state=sum=next", "state=any=same"));
    assert_fails(run(F32(FLOATS(1, 2), 2)), TENON_SHAPE_NOT_INFERABLE, "'any', float32, needs");
    assert_ok(tenon_session_set_state(bench.session, "any", F32(FLOATS(4), 1)));
    assert_fails(run(F32(FLOATS(1, 2), 2)), TENON_SHAPE_MISMATCH, "'sum' started as float32[0]");
}

TEST(states_that_trade_places_or_keep_an_input_hold_copies)
{
    TenonOperand *older = input("older", F32(NULL, 1)), *old = input("old", F32(NULL, 1));
    TenonValue *x;

    add_output("y", node("Neg", older));
    tenon_graph_add_state(bench.graph, old, input("x", F32(NULL, 1)), NULL);
    tenon_graph_add_state(bench.graph, older, old, NULL);
    assert_ok(compile(NULL, NULL));
    assert_ok(tenon_value_new(bench.runtime, F32(NULL, 1), &x));
    for (int turn = 1; turn < 6; turn++) {
        *(float *)x->data = (float)turn;
        assert_ok(run(x));
        assert_output(-MAX(turn - 2, 0));
    }
    tenon_value_free(x);
}

TEST(a_graphs_own_state_has_its_initial_value_and_survives_a_choice_of_outputs)
{
    TenonOperand *count = input("count", F32(NULL, 1));

    add_output("unused", count);
    add_output("y", node("Mul", count, input("x", F32(NULL, 1))));
    tenon_graph_add_state(bench.graph, count, node("Add", count, constant(F32(FLOATS(1), 1))),
                          F32(FLOATS(5), 1));
    assert_ok(compile(NULL, OPTIONS("output=y")));
    assert_ok(run(F32(FLOATS(10), 1)));
    assert_ok(run(F32(FLOATS(10), 1)));
    assert_output(60);
    assert_ok(tenon_session_reset_state(bench.session, NULL));
    assert_state("count", 5);

    tenon_graph_add_state(bench.graph, node("Neg", count), count, NULL);
    assert_fails(compile(NULL, NULL), TENON_INVALID_GRAPH, "state must be an input");
}

TEST(state_follows_only_the_replacements_made_after_it)
{
    TenonOperand *sum = input("sum", F32(NULL, 1)), *x = input("x", F32(NULL, 1));
    TenonOperand *next = node("Add", sum, x), *other = node("Sub", sum, x);

    tenon_graph_replace(bench.graph, next, other);
    tenon_graph_add_state(bench.graph, sum, next, NULL);
    /* Each turn ends with an edit that the next one undoes. */
    for (int turn = 0; turn < 3; turn++) {
        assert_ok(compile(NULL, NULL));
        assert_ok(run(F32(FLOATS(2), 1)));
        assert_state("sum", turn % 2 ? -2 : 2);
        tenon_graph_replace(bench.graph, turn % 2 ? other : next, turn % 2 ? next : other);
    }
}

TEST(a_saved_graph_has_its_state_as_an_input_and_an_output)
{
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(folder, "model.onnx", NULL);
    TenonOperand *x = input("x", F32(NULL, 1)), *sum = input("sum", F32(NULL, 1));
    TenonOperand *next = tenon_graph_add_operand(bench.graph, "next");

    add_output("y", node("Neg", sum));
    tenon_graph_add_node(bench.graph, "Add", TENON_NEWEST_OPSET, NULL, 2,
                         (TenonOperand *[]){x, sum}, 1, &next);
    tenon_graph_add_state(bench.graph, sum, next, NULL);
    assert_ok(tenon_graph_save(bench.graph, path, NULL));
    assert_ok(tenon_model_load(bench.runtime, path, NULL, &bench.model));
    assert_int_equal(remove(path) | remove(folder), 0);
    assert_ok(open_session("state=sum=next"));
    assert_ok(run(F32(FLOATS(3), 1)));
    assert_ok(run(F32(FLOATS(3), 1)));
    assert_output(-3);
}

TEST(a_sequence_is_state_too)
{
    TenonValue type = {TENON_VALUE_INIT, .kind = TENON_SEQUENCE, .item_type = F32(NULL, 1)};
    TenonOperand *seen = input("seen", &type);

    tenon_graph_add_state(bench.graph, seen, node("SequenceInsert", seen, input("x", F32(NULL, 1))),
                          NULL);
    assert_ok(compile(NULL, NULL));
    for (int turn = 0; turn < 3; turn++)
        assert_ok(run(F32(FLOATS(turn), 1)));
    assert_int_equal(tenon_session_get_state(bench.session, "seen")->n_items, 3);
    assert_floats(tenon_session_get_state(bench.session, "seen")->items[1], 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(state_starts_as_zeros_and_can_be_read_set_and_reset),
        CASE(wrong_state_is_refused_and_changes_nothing),
        CASE(a_run_that_fails_after_writing_the_state_leaves_it_unchanged),
        CASE(a_run_reads_its_state_where_the_last_wrote_it),
        CASE(a_snapshot_of_the_state_outlasts_later_runs_and_the_session),
        CASE(a_cache_starts_empty_with_the_batch_of_the_input_and_grows),
        CASE(a_first_value_that_cannot_be_guessed_is_asked_for),
        CASE(states_that_trade_places_or_keep_an_input_hold_copies),
        CASE(a_graphs_own_state_has_its_initial_value_and_survives_a_choice_of_outputs),
        CASE(state_follows_only_the_replacements_made_after_it),
        CASE(a_saved_graph_has_its_state_as_an_input_and_an_output),
        CASE(a_sequence_is_state_too),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
