/* Operands that lie inside one another, seen from a third party's operators. */
#include <tenon/plugin.h>

#include "support.h"

enum { HEIGHT = 3, WIDTH = 16 };

static size_t n_copies, widest_pitch;

static size_t width_of(const TenonTensor *matrix)
{
    return (size_t)matrix->dims[1];
}

static float *row_of(const TenonTensor *matrix, int64_t row)
{
    return (float *)matrix->data + (size_t)row * tenon_tensor_pitch(matrix);
}

static TenonStatus increment_prepare(TenonCall *call)
{
    widest_pitch = MAX(widest_pitch, MAX(call->inputs[0]->pitch, call->outputs[0]->pitch));
    return TENON_OK;
}

static TenonStatus increment_run(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];

    for (int64_t row = 0; row < x->dims[0]; row++)
        for (size_t column = 0; column < width_of(x); column++)
            row_of(call->outputs[0], row)[column] = row_of(x, row)[column] + 1;
    return TENON_OK;
}

static const TenonOp increment = {
    TENON_OP_INIT,
    .name = "Increment",
    .signature = "x: float32 pitched in_place -> y: float32 pitched",
    .infer = tenon_infer_like_input,
    .prepare = increment_prepare,
    .run = increment_run,
};

static const TenonOp dense_increment = {
    TENON_OP_INIT,
    .name = "DenseIncrement",
    .infer = tenon_infer_like_input,
    .prepare = increment_prepare,
    .run = increment_run,
};

/* Sets matrices side by side. `shift` misleads the planner. */
static TenonStatus beside_infer(TenonCall *call)
{
    size_t width = 0, offset = (size_t)tenon_attr(call, "shift")->i;

    for (size_t i = 0; i < call->n_inputs; i++)
        width += width_of(call->inputs[i]);
    TENON_TRY(tenon_set_shape(call, 0, 2, (int64_t[]){call->inputs[0]->dims[0], (int64_t)width}));
    for (size_t i = 0; i < call->n_inputs; offset += width_of(call->inputs[i++]))
        TENON_TRY(tenon_input_is_part(call, i, 0, offset));
    return TENON_OK;
}

static TenonStatus beside_run(TenonCall *call)
{
    for (size_t i = 0, offset = 0; i < call->n_inputs; offset += width_of(call->inputs[i++])) {
        const TenonTensor *x = call->inputs[i];

        if (x->data == row_of(call->outputs[0], 0) + offset)
            continue;
        n_copies++;
        for (int64_t row = 0; row < x->dims[0]; row++)
            memcpy(row_of(call->outputs[0], row) + offset, row_of(x, row),
                   width_of(x) * sizeof(float));
    }
    return TENON_OK;
}

static const TenonOp beside = {
    TENON_OP_INIT,
    .name = "Beside",
    .signature = "x...: float32 pitched -> y: float32 pitched",
    .attributes = "shift: int = 0",
    .infer = beside_infer,
    .run = beside_run,
};

static TenonOperand *start(void)
{
    n_copies = widest_pitch = 0;
    assert_ok(add_ops(&increment, &dense_increment, &beside));
    return input("x", F32(NULL, HEIGHT, WIDTH));
}

/* Runs on x[i] = 100 * i. Output 0 must be copies of that side by side, each plus a number. */
#define assert_blocks(...) expect_blocks(FLOATS(__VA_ARGS__), G_N_ELEMENTS(FLOATS(__VA_ARGS__)))
static void expect_blocks(const float *added, size_t n_blocks)
{
    float x[HEIGHT * WIDTH];
    size_t n = n_blocks * G_N_ELEMENTS(x);
    g_autofree float *expected = g_new(float, n);

    for (size_t i = 0; i < G_N_ELEMENTS(x); i++)
        x[i] = 100 * (float)i;
    for (size_t i = 0; i < n; i++)
        expected[i] = x[i / WIDTH / n_blocks * WIDTH + i % WIDTH] + added[i / WIDTH % n_blocks];
    assert_ok(run(F32(x, HEIGHT, WIDTH)));
    assert_int_equal(tenon_session_output(bench.session, 0)->pitch, 0);
    expect_floats(tenon_session_output(bench.session, 0), expected, n);
}

static size_t arena_size(void)
{
    size_t n_bytes;

    assert_ok(tenon_session_arena_size(bench.session, &n_bytes));
    return n_bytes;
}

static TenonNode *split_in_two(TenonOperand *x)
{
    TenonNode *split = tenon_graph_add_node(bench.graph, "Split", 13, NULL, 1, &x, 2, NULL);

    tenon_node_set_int(split, "axis", 1);
    return split;
}

TEST(parts_are_made_inside_their_whole)
{
    TenonOperand *a = node("Increment", start());

    assert_ok(compile(node("Beside", a, node("Increment", a)), NULL));
    assert_int_equal(widest_pitch, 2 * WIDTH);
    assert_int_equal(arena_size(), sizeof(float[2][HEIGHT][WIDTH]));
    assert_blocks(1, 2);
    assert_int_equal(n_copies, 0);
}

TEST(a_growing_list_nests)
{
    TenonOperand *a = node("Increment", start()), *b = node("Increment", a);
    TenonOperand *c = node("Increment", node("Beside", a, b));

    assert_ok(compile(node("Beside", a, b, c), NULL));
    assert_blocks(1, 2, 2, 3);
    assert_int_equal(n_copies, 0);
}

TEST(halves_that_are_joined_again_bring_their_whole_along)
{
    TenonOperand *x = start();
    TenonOperand *const *halves = split_in_two(node("Increment", node("Beside", x, x)))->outputs;

    assert_ok(compile(node("Beside", halves[0], halves[1], node("Increment", halves[1])), NULL));
    assert_blocks(1, 1, 2);
    assert_int_equal(n_copies, 2); /* both of the host's input */
}

TEST(halves_that_swap_places_are_copied)
{
    TenonOperand *a = node("Increment", start());
    TenonOperand *const *halves = split_in_two(node("Beside", a, node("Increment", a)))->outputs;

    assert_ok(compile(node("Beside", halves[1], halves[0]), NULL));
    assert_blocks(2, 1);
    assert_int_equal(n_copies, 2);
}

TEST(an_operator_that_is_not_pitched_sees_no_pitch)
{
    TenonOperand *a = node("Increment", start());

    assert_ok(compile(node("Beside", a, node("DenseIncrement", a)), NULL));
    assert_int_equal(widest_pitch, 0);
    assert_blocks(1, 2);
    assert_int_equal(n_copies, 2);
}

TEST(a_part_that_the_host_reads_stays_dense)
{
    TenonOperand *a = node("Increment", start());

    tenon_graph_add_output(bench.graph, a, NULL);
    assert_ok(compile(node("Beside", a, node("Increment", a)), NULL));
    assert_blocks(1);
    assert_int_equal(n_copies, 1);
}

TEST(a_whole_is_not_overwritten_while_a_part_is_needed)
{
    TenonOperand *a = node("Increment", start());
    TenonOperand *whole = node("Increment", node("Beside", a, node("Increment", a)));

    assert_ok(compile(node("Beside", node("DenseIncrement", whole), node("Increment", a)), NULL));
    assert_blocks(3, 4, 2);
}

/* The copies of x need 16 blocks at once, and the early part 1. Its whole would be 9. */
TEST(an_early_part_does_not_hold_a_large_whole_open)
{
    TenonOperand *x = start(), *early = node("Increment", x);
    TenonOperand *wide = node("DenseIncrement", node("Beside", x, x, x, x, x, x, x, x));

    wide = node("DenseIncrement", wide);
    assert_ok(compile(node("Beside", early, node("Increment", wide)), NULL));
    assert_blocks(1, 3, 3, 3, 3, 3, 3, 3, 3);
    assert_int_equal(n_copies, 8 + 1);
}

TEST(a_part_that_sticks_out_is_the_plugins_error)
{
    TenonOperand *x = start(), *y = node("Beside", x, x);

    tenon_node_set_int(y->producer, "shift", 1);
    assert_fails(compile(y, NULL), TENON_PLUGIN_ERROR,
                 "float32[3,16] cannot be a part of float32[3,32] from element 17 on");
}

TEST(a_pitch_from_the_host_is_refused)
{
    float elements[2 * HEIGHT * WIDTH] = {0};
    TenonValue *x = F32(elements, HEIGHT, WIDTH), *copy;

    x->pitch = WIDTH + 1;
    assert_ok(compile(node("Increment", start()), NULL));
    assert_fails(run(x), TENON_INVALID_ARGUMENT, "has a pitch of 17");
    assert_fails(tenon_value_new(bench.runtime, x, &copy), TENON_INVALID_ARGUMENT, "pitch");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(parts_are_made_inside_their_whole),
        CASE(a_growing_list_nests),
        CASE(halves_that_are_joined_again_bring_their_whole_along),
        CASE(halves_that_swap_places_are_copied),
        CASE(an_operator_that_is_not_pitched_sees_no_pitch),
        CASE(a_part_that_the_host_reads_stays_dense),
        CASE(a_whole_is_not_overwritten_while_a_part_is_needed),
        CASE(an_early_part_does_not_hold_a_large_whole_open),
        CASE(a_part_that_sticks_out_is_the_plugins_error),
        CASE(a_pitch_from_the_host_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
