/* The plugin ABI, as a third party's operators and rules meet it. */
#include <stdatomic.h>

#include "support.h"

static void add_span(const void *state, size_t n, const float *x, float *y)
{
    for (size_t i = 0; i < n; i++)
        y[i] = x[i] + *(const float *)state;
}

static TenonStatus add_create(TenonCall *call)
{
    call->state = call->op->data;
    return call->state ? TENON_OK : TENON_DECLINED;
}

/* An operator that adds *@addend, or that declines if @addend is NULL. */
#define ADDER(op_domain, op_name, addend, ...)                                                     \
    {                                                                                              \
        TENON_OP_INIT, .domain = op_domain, .name = op_name, .data = addend,                       \
                       .dtypes = TENON_DTYPES(TENON_F32), .infer = tenon_infer_like_input,         \
                       .traits = TENON_PURE | TENON_ELEMENTWISE, .create = add_create,             \
                       .run = tenon_run_span, __VA_ARGS__                                          \
    }

static const float ten = 10, hundred = 100;
static const TenonOp add_ten = ADDER("acme", "Add", &ten, .span = add_span);

static TenonOperand *doubling_conv(void)
{
    return node("Conv", input("x", F32(NULL, 1, 1, 1, 2)), constant(F32(FLOATS(2), 1, 1, 1, 1)));
}

TEST(a_third_partys_activation_fuses_into_conv)
{
    assert_ok(add_ops(&add_ten));
    assert_ok(compile(node("acme::Add", doubling_conv()), NULL));
    assert_int_equal(count_nodes("acme::Add"), 0);
    assert_ok(run(F32(FLOATS(1, -2), 1, 1, 1, 2)));
    assert_output(12, 6);

    assert_ok(compile(NULL, OPTIONS("disable=fuse_activation")));
    assert_int_equal(count_nodes("acme::Add"), 1);
    assert_fails(compile(NULL, OPTIONS("disable=fuse_all")), TENON_NOT_FOUND, "fuse_all");
}

TEST(a_users_operator_outranks_a_bundled_one_and_its_rules)
{
    static const TenonOp relu = ADDER(NULL, "Relu", &ten, .span = add_span);

    assert_ok(add_ops(&relu));
    assert_ok(compile(node("Relu", doubling_conv()), NULL));
    assert_ok(run(F32(FLOATS(1, -2), 1, 1, 1, 2)));
    assert_output(12, 6);
}

TEST(candidates_are_asked_by_priority_until_one_accepts)
{
    static const TenonOp refuser = ADDER("acme", "Add", NULL, .span = add_span, .priority = 2);
    static const TenonOp second = ADDER("acme", "Add", &hundred, .span = add_span, .priority = 1);

    assert_ok(add_ops(&add_ten, &refuser, &second));
    assert_ok(compile(node("acme::Add", input("x", F32(NULL, 1))), NULL));
    assert_ok(run(F32(FLOATS(1), 1)));
    assert_output(101);
}

TEST(a_type_that_an_override_lacks_falls_to_the_bundled_operator)
{
    static const TenonOp neg = ADDER(NULL, "Neg", &ten, .span = add_span);

    assert_ok(add_ops(&neg));
    assert_ok(compile(node("Neg", input("x", TENSOR(TENON_I32, NULL, 1))), NULL));
    assert_ok(run(TENSOR(TENON_I32, (int32_t[]){5}, 1)));
    assert_int_equal(*(int32_t *)tenon_session_output(bench.session, 0)->data, -5);
}

TEST(an_opset_outside_an_operators_range_is_named)
{
    static const TenonOp old = ADDER("acme", "Add", &ten, .span = add_span, .until = 2);
    TenonOperand *x = input("x", F32(NULL, 1));
    TenonNode *late = tenon_graph_add_node(bench.graph, "acme::Add", 3, NULL, 1, &x, 1, NULL);

    assert_ok(add_ops(&old));
    assert_fails(compile(late->outputs[0], NULL), TENON_UNSUPPORTED_OPERATOR, "at opset 3");
}

TEST(bad_descriptors_are_refused_with_the_reason)
{
    static const TenonOp no_size = {.name = "A", .run = tenon_run_span};
    static const TenonOp newer = {.struct_size = sizeof newer + 8, .name = "A"};
    static const TenonOp idle = {TENON_OP_INIT, .name = "A"};
    static const TenonOp typo = ADDER(NULL, "A", NULL, .signature = "x: flaot32 -> y: T");

    assert_fails(add_ops(&no_size), TENON_PLUGIN_ERROR, "INIT");
    assert_fails(add_ops(&newer), TENON_ABI_MISMATCH, "newer Tenon");
    assert_fails(add_ops(&idle), TENON_PLUGIN_ERROR, "neither `run` nor `expand`");
    assert_fails(add_ops(&typo), TENON_PLUGIN_ERROR, "flaot32");
}

TEST(a_host_adds_its_own_operators_without_an_entry_function)
{
    static const TenonOp idle = {TENON_OP_INIT, .name = "A"};

    assert_fails(
        tenon_runtime_add_ops(bench.runtime, "mine", (const TenonOp *[]){&add_ten, &idle, NULL}),
        TENON_PLUGIN_ERROR, "plugin mine: A");
    assert_null(tenon_runtime_candidate(bench.runtime, "acme::Add", 0, NULL));
    assert_ok(tenon_runtime_add_ops(bench.runtime, "mine", (const TenonOp *[]){&add_ten, NULL}));
    assert_ok(compile(node("acme::Add", input("x", F32(NULL, 1))), NULL));
    assert_ok(run(F32(FLOATS(1), 1)));
    assert_output(11);
}

TEST(structs_from_newer_headers_are_refused)
{
    TenonValue *value, like = *F32(NULL, 1);
    TenonAttr attr = {.struct_size = sizeof attr + 8, .kind = TENON_ATTR_INT};
    TenonOperand *y = node("Softmax", input("x", &like));

    like.struct_size += 8;
    assert_fails(tenon_value_new(bench.runtime, &like, &value), TENON_ABI_MISMATCH, "TenonValue");
    tenon_node_set_attr(y->producer, "axis", &attr);
    assert_fails(compile(y, NULL), TENON_ABI_MISMATCH, "TenonAttr");
}

static TenonStatus cube_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *x = call->node->inputs[0];

    tenon_graph_replace(patch, call->node->outputs[0],
                        node_in(patch, "Mul", node_in(patch, "Mul", x, x), x));
    return TENON_OK;
}

TEST(an_operator_may_be_built_from_others)
{
    static const TenonOp cube = {TENON_OP_INIT, .name = "Cube", .expand = cube_expand};

    assert_ok(add_ops(&cube));
    assert_ok(compile(node("Cube", input("x", F32(NULL, 2))), OPTIONS("rewrites=off")));
    assert_ok(run(F32(FLOATS(2, -3), 2)));
    assert_output(8, -27);
}

static TenonStatus do_nothing(G_GNUC_UNUSED TenonCall *call)
{
    return TENON_OK;
}

TEST(an_output_that_nobody_shapes_is_the_plugins_fault)
{
    static const TenonOp lazy = {TENON_OP_INIT, .name = "Lazy", .run = do_nothing};

    assert_ok(add_ops(&lazy));
    assert_ok(compile(node("Lazy", input("x", F32(NULL, 1))), NULL));
    assert_fails(run(F32(FLOATS(1), 1)), TENON_PLUGIN_ERROR, "(Lazy, plugin under_test)");
}

static int n_fills;

static TenonStatus fill_with_weight(TenonCall *call, G_GNUC_UNUSED const void *context, void *bytes)
{
    n_fills++;
    memcpy(bytes, tenon_input(call, 1)->data, sizeof(float));
    return TENON_OK;
}

static TenonStatus packed_create(TenonCall *call)
{
    return tenon_pack(call, "weight", sizeof(float), fill_with_weight, NULL, &call->state);
}

TEST(nodes_with_one_weight_share_its_pack)
{
    static const TenonOp packed = {TENON_OP_INIT,
                                   .name = "Packed",
                                   .signature = "x: float32, w: float32 packed -> y: float32",
                                   .infer = tenon_infer_like_input,
                                   .create = packed_create,
                                   .span = add_span,
                                   .run = tenon_run_span};
    TenonOperand *five = constant(F32(FLOATS(5), 1)), *two = constant(F32(FLOATS(2), 1));
    TenonOperand *y = node("Packed", node("Packed", input("x", F32(NULL, 1)), five), five);

    assert_ok(add_ops(&packed));
    assert_ok(compile(node("Packed", y, two), NULL));
    assert_int_equal(n_fills, 2);
    assert_ok(run(F32(FLOATS(1), 1)));
    assert_output(13);
}

static TenonStatus count_runs(TenonCall *call)
{
    float *n_runs = tenon_alloc_per_session(call, sizeof *n_runs);

    if (!n_runs)
        return TENON_OUT_OF_MEMORY;
    *(float *)tenon_output(call, 0)->data = ++*n_runs;
    return TENON_OK;
}

TEST(state_lasts_as_long_as_its_session)
{
    static const TenonOp count = {TENON_OP_INIT, .name = "Count", .infer = tenon_infer_like_input,
                                  .run = count_runs};

    assert_ok(add_ops(&count));
    assert_ok(compile(node("Count", input("x", F32(NULL, 1))), NULL));
    assert_ok(run(F32(FLOATS(0), 1)));
    assert_ok(run(F32(FLOATS(0), 1)));
    assert_output(2);
    tenon_session_free(bench.session);
    assert_ok(tenon_session_new(bench.model, NULL, &bench.session));
    assert_ok(run(F32(FLOATS(0), 1)));
    assert_output(1);
}

enum { N_OUTER = 37, N_INNER = 101 };

typedef struct {
    TenonCall *call;
    atomic_int n_items;
} Nest;

static TenonStatus inner_task(void *context, size_t begin, size_t end, size_t worker)
{
    Nest *nest = context;
    float bad_item = *(const float *)tenon_input(nest->call, 0)->data;

    if (worker >= nest->call->n_workers || (bad_item >= (float)begin && bad_item < (float)end))
        return tenon_fail(nest->call, TENON_INVALID_DATA, "item %g is bad", bad_item);
    nest->n_items += (int)(end - begin);
    return TENON_OK;
}

static TenonStatus outer_task(void *context, size_t begin, size_t end, G_GNUC_UNUSED size_t worker)
{
    for (size_t i = begin; i < end; i++)
        TENON_TRY(tenon_parallel_for(((Nest *)context)->call, N_INNER, 7, inner_task, context));
    return TENON_OK;
}

static TenonStatus nest_run(TenonCall *call)
{
    Nest nest = {call, 0};

    TENON_TRY(tenon_parallel_for(call, N_OUTER, 2, outer_task, &nest));
    *(float *)tenon_output(call, 0)->data = (float)nest.n_items;
    return TENON_OK;
}

TEST(parallel_loops_nest_and_pass_on_a_tasks_failure)
{
    static const TenonOp nest = {TENON_OP_INIT, .name = "Nest", .infer = tenon_infer_like_input,
                                 .run = nest_run};

    assert_ok(add_ops(&nest));
    assert_ok(compile(node("Nest", input("x", F32(NULL, 1))), NULL));
    for (int turn = 0; turn < 20; turn++) {
        assert_fails(run(F32(FLOATS(90), 1)), TENON_INVALID_DATA, "item 90 is bad");
        assert_ok(run(F32(FLOATS(-1), 1)));
        assert_output(N_OUTER * N_INNER);
    }
}

static const char *replacing_opcode;

static TenonStatus replace_neg(const TenonNode *neg, TenonGraph *patch)
{
    tenon_graph_replace(patch, neg->outputs[0], node_in(patch, replacing_opcode, neg->inputs[0]));
    return TENON_OK;
}

TEST(a_rule_is_applied_but_checked_and_bounded)
{
    static const TenonRule rule = {TENON_RULE_INIT, .name = "replace_neg", .opcode = "Neg",
                                   .apply = replace_neg};

    assert_ok(add_plugin(NULL, &rule));
    replacing_opcode = "Abs";
    assert_ok(compile(node("Neg", input("x", F32(NULL, 1, 2))), NULL));
    assert_ok(run(F32(FLOATS(3, -4), 1, 2)));
    assert_output(3, 4);

    replacing_opcode = "Transpose";
    assert_fails(compile(NULL, NULL), TENON_PLUGIN_ERROR, "float32[1,2] into float32[2,1]");
    replacing_opcode = "Neg";
    assert_fails(compile(NULL, NULL), TENON_LIMIT_EXCEEDED, "replace_neg");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_third_partys_activation_fuses_into_conv),
        CASE(a_users_operator_outranks_a_bundled_one_and_its_rules),
        CASE(candidates_are_asked_by_priority_until_one_accepts),
        CASE(a_type_that_an_override_lacks_falls_to_the_bundled_operator),
        CASE(an_opset_outside_an_operators_range_is_named),
        CASE(bad_descriptors_are_refused_with_the_reason),
        CASE(a_host_adds_its_own_operators_without_an_entry_function),
        CASE(structs_from_newer_headers_are_refused),
        CASE(an_operator_may_be_built_from_others),
        CASE(an_output_that_nobody_shapes_is_the_plugins_fault),
        CASE(nodes_with_one_weight_share_its_pack),
        CASE(state_lasts_as_long_as_its_session),
        CASE(parallel_loops_nest_and_pass_on_a_tasks_failure),
        CASE(a_rule_is_applied_but_checked_and_bounded),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
