/* Running models: binding, planning, options and seeing inside. */
#include <fenv.h>
#include <math.h>

#include "support.h"

TEST(a_wrong_input_is_refused_with_its_own_status)
{
    assert_ok(compile(node("Neg", input("x", F32(NULL, 1, 2))), NULL));
    assert_fails(tenon_session_run(bench.session), TENON_INVALID_ARGUMENT, "is not bound");
    assert_fails(run(F32(FLOATS(1, 2), 2, 1)), TENON_SHAPE_MISMATCH,
                 "must be float32[1,2], but is float32[2,1]");
    assert_fails(run(TENSOR(TENON_I32, FLOATS(1, 2), 1, 2)), TENON_TYPE_MISMATCH, "int32");
    assert_fails(run(F32(NULL, 1, 2)), TENON_INVALID_ARGUMENT, "data");
    assert_fails(tenon_session_bind(bench.session, "X", F32(FLOATS(1, 2), 1, 2)), TENON_NOT_FOUND,
                 "it has: x");
    assert_null(tenon_session_output(bench.session, 0));
    assert_ok(run(F32(FLOATS(1, 2), 1, 2)));
    assert_output(-1, -2);
}

TEST(an_output_is_found_by_its_name)
{
    TenonOperand *y = node("Neg", input("x", F32(NULL, 1)));

    tenon_operand_set_name(y, "y");
    assert_ok(compile(y, NULL));
    assert_null(tenon_session_find_output(bench.session, "y"));
    assert_ok(run(F32(FLOATS(2), 1)));
    assert_float_equal(*(const float *)tenon_session_find_output(bench.session, "y")->data, -2, 0);
    assert_null(tenon_session_find_output(bench.session, "Y"));
    assert_string_equal(tenon_error_message(), "the model has no output 'Y'; it has: y");
}

TEST(bound_data_is_read_in_place_and_never_written)
{
    float x[] = {1, 2};

    assert_ok(compile(node("Abs", node("Neg", input("x", F32(NULL, 2)))), NULL));
    assert_ok(run(F32(x, 2)));
    x[0] = -7;
    assert_ok(tenon_session_run(bench.session));
    assert_output(7, 2);
    assert_float_equal(x[0], -7, 0);
}

TEST(shapes_may_change_more_often_than_plans_are_kept)
{
    float ones[40];

    for (size_t i = 0; i < G_N_ELEMENTS(ones); i++)
        ones[i] = 1;
    assert_ok(compile(node("ReduceSum", node("Neg", input("x", F32(NULL, TENON_UNKNOWN)))), NULL));
    for (int turn = 0; turn < 100; turn++) {
        int n = turn * 7 % (turn % 3 ? 40 : 4);

        assert_ok(run(F32(ones, n)));
        assert_output(-n);
    }
}

TEST(an_output_may_be_the_next_input)
{
    TenonOperand *x = input("x", F32(NULL, TENON_UNKNOWN));
    TenonOperand *y = node("Concat", node("Neg", x), x);

    tenon_node_set_int(y->producer, "axis", 0);
    assert_ok(compile(y, NULL));
    assert_ok(run(F32(FLOATS(1), 1)));
    assert_ok(run(tenon_session_output(bench.session, 0)));
    assert_ok(run(tenon_session_output(bench.session, 0)));
    assert_output(-1, 1, 1, -1, 1, -1, -1, 1);
}

TEST(a_chain_of_in_place_nodes_needs_one_buffer)
{
    TenonOperand *y = input("x", F32(NULL, 1024));
    size_t n_bytes;

    for (int i = 0; i < 10; i++)
        y = node("Neg", y);
    assert_ok(compile(y, OPTIONS("rewrites=off")));
    assert_ok(tenon_session_arena_size(bench.session, &n_bytes));
    assert_int_equal(n_bytes, 4096);
}

TEST(an_operand_that_is_read_later_is_not_overwritten)
{
    TenonOperand *kept = node("Neg", input("x", F32(NULL, 2)));
    TenonOperand *view = node("Flatten", kept);

    tenon_node_set_int(view->producer, "axis", 0);
    assert_ok(compile(node("Sub", node("Abs", kept), view), NULL));
    assert_ok(run(F32(FLOATS(1, -2), 2)));
    assert_output(2, 0);
}

TEST(a_failed_run_leaves_the_session_usable)
{
    TenonOperand *table = constant(F32(FLOATS(10, 20), 2));

    assert_ok(compile(node("Gather", table, input("x", TENSOR(TENON_I64, NULL, 1))), NULL));
    assert_fails(run(TENSOR(TENON_I64, (int64_t[]){99}, 1)), TENON_INVALID_DATA, "99");
    assert_null(tenon_session_output(bench.session, 0));
    assert_ok(run(TENSOR(TENON_I64, (int64_t[]){1}, 1)));
    assert_output(20);
}

TEST(handles_may_be_freed_in_any_order)
{
    assert_ok(compile(node("Add", input("x", F32(NULL, 1)), constant(F32(FLOATS(2), 1))), NULL));
    g_clear_pointer(&bench.runtime, tenon_runtime_free);
    g_clear_pointer(&bench.graph, tenon_graph_free);
    g_clear_pointer(&bench.model, tenon_model_free);
    assert_ok(run(F32(FLOATS(1), 1)));
    assert_output(3);
}

TEST(a_run_ignores_and_restores_the_callers_rounding)
{
    assert_ok(compile(node("Add", input("x", F32(NULL, 1)), constant(F32(FLOATS(1), 1))), NULL));
    fesetround(FE_UPWARD);

    TenonStatus status = run(F32(FLOATS(1e-20f), 1));
    volatile float tiny = 1e-20f, callers_sum = 1 + tiny;

    fesetround(FE_TONEAREST);
    assert_ok(status);
    assert_true(*(float *)tenon_session_output(bench.session, 0)->data == 1);
    assert_true(callers_sum > 1);
}

static TenonStatus note_event(void *events, const TenonEvent *event)
{
    g_array_append_vals(events, event, 1);
    return TENON_OK;
}

TEST(the_observer_sees_a_loops_nodes_within_its_time)
{
    g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(TenonEvent));

    assert_ok(compile(
        negate_often(input("x", SCALAR(TENON_I64, NULL)), constant(F32(FLOATS(1), 1))), NULL));
    assert_ok(tenon_session_set_observer(bench.session, note_event, list));
    assert_ok(run(SCALAR(TENON_I64, &(int64_t){2})));
    assert_int_equal(list->len, 3);

    const TenonEvent *events = (TenonEvent *)list->data, *loop = &events[2];

    assert_int_equal(events[0].depth, 1);
    assert_int_equal(loop->depth, 0);
    assert_true(loop->start_seconds <= events[0].start_seconds);
    assert_true(events[0].start_seconds + events[0].seconds <= events[1].start_seconds);
    assert_true(events[1].start_seconds + events[1].seconds <= loop->start_seconds + loop->seconds);
}

TEST(the_check_names_the_first_node_to_go_wrong)
{
    TenonOperand *logs = node("Log", input("x", F32(NULL, 2)));

    assert_ok(compile(node("Exp", node("Sqrt", node("Neg", logs))), OPTIONS("rewrites=off")));
    assert_ok(run(F32(FLOATS(1, -1), 2)));
    assert_ok(open_session("check=nan"));
    assert_fails(run(F32(FLOATS(1, -1), 2)), TENON_INVALID_DATA, "Log");
    assert_fails(run(F32(FLOATS(1, 2), 2)), TENON_INVALID_DATA, "Sqrt");
    assert_fails(run(F32(FLOATS(1, 2), 2)), TENON_INVALID_DATA, "NaN at element 1");
    assert_fails(run(F32(FLOATS(NAN, 1), 2)), TENON_INVALID_DATA, "input 'x'");
    assert_ok(run(F32(FLOATS(0, 1), 2)));
    assert_ok(open_session("check=nan_or_inf"));
    assert_fails(run(F32(FLOATS(0, 1), 2)), TENON_INVALID_DATA, "Log");
    assert_fails(run(F32(FLOATS(0, 1), 2)), TENON_INVALID_DATA, "infinity at element 0");
    assert_ok(run(F32(FLOATS(1, 1), 2)));
}

TEST(the_check_knows_every_float_type)
{
    static const TenonDType dtypes[] = {TENON_F16,       TENON_BF16,       TENON_F64,
                                        TENON_F8E4M3FN,  TENON_F8E4M3FNUZ, TENON_F8E5M2,
                                        TENON_F8E5M2FNUZ};

    for (size_t i = 0; i < G_N_ELEMENTS(dtypes); i++) {
        tenon_graph_free(bench.graph);
        bench.graph = tenon_graph_new(bench.runtime);

        TenonOperand *y = node("Cast", node("Sqrt", input("x", F32(NULL, 2))));
        TenonValue *kept;

        tenon_node_set_int(y->producer, "to", dtypes[i]);
        assert_ok(compile(y, NULL));
        assert_ok(run(F32(FLOATS(240 * 240, -1), 2)));
        assert_ok(tenon_value_new(bench.runtime, tenon_session_output(bench.session, 0), &kept));

        tenon_graph_free(bench.graph);
        bench.graph = tenon_graph_new(bench.runtime);
        assert_ok(compile(input("x", TENSOR(dtypes[i], NULL, 2)), NULL));
        assert_ok(open_session("check=nan_or_inf"));
        assert_fails(run(kept), TENON_INVALID_DATA, "NaN at element 1");
        tenon_value_free(kept);
    }
}

TEST(a_bad_option_is_named)
{
    assert_ok(compile(node("Neg", input("x", F32(NULL, 2))), NULL));
    assert_fails(open_session("max_threads=0"), TENON_INVALID_ARGUMENT, "max_threads is '0'");
    assert_fails(open_session("timeout_ms=-1"), TENON_INVALID_ARGUMENT, "timeout_ms is '-1'");
    assert_fails(open_session("memory_limit=K"), TENON_INVALID_ARGUMENT, "memory_limit is 'K'");
    assert_fails(open_session("executor=fast"), TENON_INVALID_ARGUMENT, "auto|linear|dataflow");
    assert_fails(open_session("max_shape=x"), TENON_INVALID_ARGUMENT, "NAME=");
    assert_fails(open_session("max_shape=x=3"), TENON_SHAPE_MISMATCH, "must be float32[2]");
    assert_null(bench.session);
}

TEST(the_build_information_has_the_version)
{
    g_autofree char *version = g_strconcat("version=", tenon_version(), NULL);

    assert_true(g_strv_contains(tenon_build_info(), version));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_wrong_input_is_refused_with_its_own_status),
        CASE(an_output_is_found_by_its_name),
        CASE(bound_data_is_read_in_place_and_never_written),
        CASE(shapes_may_change_more_often_than_plans_are_kept),
        CASE(an_output_may_be_the_next_input),
        CASE(a_chain_of_in_place_nodes_needs_one_buffer),
        CASE(an_operand_that_is_read_later_is_not_overwritten),
        CASE(a_failed_run_leaves_the_session_usable),
        CASE(handles_may_be_freed_in_any_order),
        CASE(a_run_ignores_and_restores_the_callers_rounding),
        CASE(the_observer_sees_a_loops_nodes_within_its_time),
        CASE(the_check_names_the_first_node_to_go_wrong),
        CASE(the_check_knows_every_float_type),
        CASE(a_bad_option_is_named),
        CASE(the_build_information_has_the_version),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
