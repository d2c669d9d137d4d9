/* The host's own buffers, dense and strided, for inputs and outputs. */
#include "support.h"

enum { HEIGHT = 3, WIDTH = 16, PITCH = 20 };

#define STRIDES(...) ((const int64_t[]){__VA_ARGS__})

/* Where the nodes of the latest run, views aside, read their first input and wrote their output. */
static const void *first_read, *last_written;

static TenonStatus note_addresses(G_GNUC_UNUSED void *context, const TenonEvent *event)
{
    if (event->call->op->traits & TENON_VIEW)
        return TENON_OK;
    first_read = first_read ? first_read : event->call->inputs[0]->data;
    last_written = event->call->outputs[0]->data;
    return TENON_OK;
}

static TenonStatus run_watched(void)
{
    first_read = last_written = NULL;
    assert_ok(tenon_session_set_observer(bench.session, note_addresses, NULL));
    return tenon_session_run(bench.session);
}

static void count_up(float *numbers, size_t n_numbers)
{
    for (size_t i = 0; i < n_numbers; i++)
        numbers[i] = (float)i;
}

TEST(an_output_is_made_in_the_hosts_buffer_until_that_is_unbound)
{
    float y[2], other[2];

    add_output("y", along(0, node("Flatten", node("Abs", node("Neg", input("x", F32(NULL, 2)))))));
    assert_ok(compile(NULL, OPTIONS("rewrites=off")));
    assert_ok(tenon_session_bind(bench.session, "x", F32(FLOATS(1, -2), 2)));
    for (int turn = 0; turn < 2; turn++) {
        float *buffer = turn ? other : y;

        assert_ok(tenon_session_bind_output(bench.session, "y", F32(buffer, 1, 2)));
        assert_ok(run_watched());
        assert_ptr_equal(last_written, buffer);
        assert_ptr_equal(tenon_session_output(bench.session, 0)->data, buffer);
        assert_output(1, 2);
    }
    assert_ok(tenon_session_bind_output(bench.session, "y", NULL));
    assert_ok(run(F32(FLOATS(3, 4), 2)));
    assert_output(3, 4);
    assert_true(y[0] == 1 && other[0] == 1);
}

TEST(the_parts_of_an_output_are_made_in_its_buffer)
{
    TenonOperand *x = input("x", F32(NULL, 2));
    float y[4];

    add_output("y", along(0, node("Concat", node("Neg", x), node("Abs", x))));
    assert_ok(compile(NULL, NULL));
    assert_ok(tenon_session_bind_output(bench.session, "y", F32(y, 4)));
    assert_ok(run(F32(FLOATS(1, -2), 2)));
    assert_memory_equal(y, FLOATS(-1, 2, 1, 2), sizeof y);
}

TEST(an_output_that_shares_bytes_with_another_leaves_that_one_alone)
{
    TenonOperand *negated = node("Neg", input("x", F32(NULL, 2)));
    float y[2];

    tenon_graph_add_output(bench.graph, along(0, node("Flatten", negated)), NULL);
    add_output("y", negated);
    assert_ok(compile(NULL, NULL));
    assert_ok(tenon_session_bind_output(bench.session, "y", F32(y, 2)));
    assert_ok(run(F32(FLOATS(1, 2), 2)));
    assert_memory_equal(y, FLOATS(-1, -2), sizeof y);
    y[0] = 7;
    assert_output(-1, -2);
}

TEST(one_buffer_may_be_both_input_and_output)
{
    float matrix[] = {1, 2, 3, 4};

    add_output("y", node("Transpose", input("x", F32(NULL, 2, 2))));
    assert_ok(compile(NULL, NULL));
    assert_ok(tenon_session_bind_output(bench.session, "y", F32(matrix, 2, 2)));
    assert_ok(run(F32(matrix, 2, 2)));
    assert_memory_equal(matrix, FLOATS(1, 3, 2, 4), sizeof matrix);
}

TEST(a_result_whose_shape_depends_on_data_fills_the_start_of_its_buffer)
{
    int64_t y[3] = {-1, -1, -1};

    add_output("y", node("NonZero", input("x", F32(NULL, 4))));
    assert_ok(compile(NULL, NULL));
    assert_false(tenon_shape_is_known(tenon_session_output_type(bench.session, 0)));
    assert_ok(tenon_session_bind_output(bench.session, "y", TENSOR(TENON_I64, y, 1, 3)));
    assert_ok(run(F32(FLOATS(0, 5, 0, 5), 4)));
    assert_int_equal(tenon_session_output(bench.session, 0)->dims[1], 2);
    assert_memory_equal(y, ((int64_t[]){1, 3, -1}), sizeof y);
    assert_fails(run(F32(FLOATS(5, 5, 5, 5), 4)), TENON_SHAPE_MISMATCH,
                 "output 'y' is int64[1,4], but its buffer is int64[1,3]");
}

TEST(a_wrong_buffer_is_refused_before_anything_is_written)
{
    float y[3] = {7, 7, 7};

    add_output("y", node("Neg", input("x", F32(NULL, TENON_UNKNOWN))));
    assert_ok(compile(NULL, NULL));
    assert_fails(tenon_session_bind_output(bench.session, "z", F32(y, 2)), TENON_NOT_FOUND,
                 "it has: y");
    assert_fails(tenon_session_bind_output(bench.session, "y", TENSOR(TENON_I32, y, 2)),
                 TENON_TYPE_MISMATCH, "int32");
    assert_fails(tenon_session_bind_output(bench.session, "y", F32(y, 1, 2)), TENON_SHAPE_MISMATCH,
                 "output 'y'");
    assert_fails(tenon_session_bind_output(bench.session, "y", F32(NULL, 2)),
                 TENON_INVALID_ARGUMENT, "data");
    assert_fails(tenon_session_bind_strided(bench.session, "x", F32(y, 3), STRIDES(INT64_MAX)),
                 TENON_OVERFLOW, "stride");
    assert_ok(tenon_session_bind_output(bench.session, "y", F32(y, 2)));
    assert_fails(run(F32(FLOATS(1, 2, 3), 3)), TENON_SHAPE_MISMATCH, "its buffer is float32[2]");
    assert_memory_equal(y, FLOATS(7, 7, 7), sizeof y);
}

TEST(planning_tells_the_shapes_of_outputs_before_a_run)
{
    assert_ok(compile(node("Transpose", input("x", F32(NULL, TENON_UNKNOWN, 2))), NULL));
    assert_false(tenon_shape_is_known(tenon_session_output_type(bench.session, 0)));
    assert_fails(tenon_session_plan(bench.session), TENON_INVALID_ARGUMENT, "not bound");
    assert_ok(tenon_session_bind(bench.session, "x", F32((float[6]){0}, 3, 2)));
    assert_ok(tenon_session_plan(bench.session));
    assert_string_equal(
        tenon_graph_describe(bench.graph, tenon_session_output_type(bench.session, 0)),
        "float32[2,3]");
    assert_null(tenon_session_output_type(bench.session, 1));
    assert_null(tenon_session_output(bench.session, 0));
}

TEST(an_image_with_padded_rows_is_read_anew_in_each_run)
{
    uint8_t pixels[2][8] = {{1, 2, 3, 4, 5, 6, 99, 99}, {7, 8, 9, 10, 11, 12, 99, 99}};
    TenonOperand *y = node("Cast", input("x", TENSOR(TENON_U8, NULL, 1, 2, 2, 3)));

    tenon_node_set_int(y->producer, "to", TENON_F32);
    assert_ok(compile(y, NULL));
    assert_ok(tenon_session_bind_strided(bench.session, "x", TENSOR(TENON_U8, pixels, 1, 2, 2, 3),
                                         STRIDES(0, 8, 3, 1)));
    assert_ok(tenon_session_run(bench.session));
    assert_output(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12);
    pixels[1][0] = 0;
    assert_ok(tenon_session_run(bench.session));
    assert_output(1, 2, 3, 4, 5, 6, 0, 8, 9, 10, 11, 12);

    /* Bottom up, and with the channels reversed. */
    assert_ok(tenon_session_bind_strided(
        bench.session, "x", TENSOR(TENON_U8, &pixels[1][2], 1, 2, 2, 3), STRIDES(0, -8, 3, -1)));
    assert_ok(tenon_session_run(bench.session));
    assert_output(9, 8, 0, 12, 11, 10, 3, 2, 1, 6, 5, 4);
}

TEST(operators_that_take_pitches_work_in_padded_rows_without_a_copy)
{
    float x[HEIGHT][PITCH], y[2 * HEIGHT][PITCH] = {0};
    TenonOperand *rows = input("x", F32(NULL, HEIGHT, WIDTH));

    count_up(&x[0][0], (size_t)HEIGHT * PITCH);
    add_output("y", along(0, node("Concat", rows, rows)));
    assert_ok(compile(NULL, NULL));
    assert_ok(tenon_session_bind_strided(bench.session, "x", F32(x, HEIGHT, WIDTH),
                                         STRIDES(sizeof *x, 4)));
    assert_ok(tenon_session_bind_output_strided(bench.session, "y", F32(y, 2L * HEIGHT, WIDTH),
                                                STRIDES(sizeof *y, 4)));
    assert_ok(run_watched());
    assert_ptr_equal(first_read, x);
    assert_ptr_equal(last_written, y);
    assert_null(tenon_session_output(bench.session, 0)->data);
    for (int row = 0; row < 2 * HEIGHT; row++)
        for (int column = 0; column < PITCH; column++)
            assert_true(y[row][column] == (column < WIDTH ? x[row % HEIGHT][column] : 0));

    /* The same shapes, dense, must not meet the plan for pitches. */
    assert_ok(tenon_session_bind_output(bench.session, "y", NULL));
    assert_ok(run(F32(x, HEIGHT, WIDTH)));
    assert_memory_equal(tenon_session_output(bench.session, 0)->data, x,
                        sizeof(float) * HEIGHT * WIDTH);
}

/* Strides for @dims under a random order, direction and padding of the axes. Returns the element
 * at which index 0 lies. */
static int64_t draw_strides(GRand *random, const int64_t *dims, int64_t *out_strides)
{
    int first = g_rand_boolean(random) ? 0 : g_rand_int_range(random, 0, 3);
    int64_t step = g_rand_int_range(random, 0, 4) ? 1 : 2, origin = 0;

    for (int turn = 0; turn < 3; turn++) {
        int axis = (first + 2 - turn) % 3;
        bool is_reversed = g_rand_int_range(random, 0, 5) == 0;

        out_strides[axis] = (is_reversed ? -step : step) * (int64_t)sizeof(float);
        origin += is_reversed ? step * (dims[axis] - 1) : 0;
        step = step * dims[axis] + (g_rand_boolean(random) ? 0 : 3);
    }
    return origin;
}

static float *element_at(float *origin, const int64_t *dims, const int64_t *strides, int64_t i)
{
    return (float *)((char *)origin + i / dims[2] / dims[1] * strides[0] +
                     i / dims[2] % dims[1] * strides[1] + i % dims[2] * strides[2]);
}

TEST(any_strides_give_what_indexing_by_hand_gives)
{
    enum { ROOM = 2048 };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    static float x[ROOM];

    count_up(x, ROOM);
    add_output("y", node("Slice", input("x", F32(NULL, -1, -1, -1)),
                         constant(TENSOR(TENON_I64, (int64_t[]){1}, 1)),
                         constant(TENSOR(TENON_I64, (int64_t[]){99}, 1))));
    assert_ok(compile(NULL, NULL));
    for (int trial = 0; trial < 500; trial++) {
        int64_t dims[] = {g_rand_int_range(random, 1, 4), g_rand_int_range(random, 1, 4),
                          g_rand_int_range(random, 1, 40)};
        int64_t x_dims[] = {dims[0] + 1, dims[1], dims[2]}, x_strides[3], y_strides[3];
        float y[ROOM] = {0}, expected[ROOM] = {0};
        float *x_origin = x + draw_strides(random, x_dims, x_strides);
        int64_t y_start = draw_strides(random, dims, y_strides);

        for (int64_t i = 0; i < dims[0] * dims[1] * dims[2]; i++)
            *element_at(expected + y_start, dims, y_strides, i) =
                *element_at(x_origin, x_dims, x_strides, i + dims[1] * dims[2]);
        assert_ok(tenon_session_bind_strided(
            bench.session, "x", F32(x_origin, x_dims[0], dims[1], dims[2]), x_strides));
        assert_ok(tenon_session_bind_output_strided(
            bench.session, "y", F32(y + y_start, dims[0], dims[1], dims[2]), y_strides));
        assert_ok(tenon_session_run(bench.session));
        assert_memory_equal(y, expected, sizeof y);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(an_output_is_made_in_the_hosts_buffer_until_that_is_unbound),
        CASE(the_parts_of_an_output_are_made_in_its_buffer),
        CASE(an_output_that_shares_bytes_with_another_leaves_that_one_alone),
        CASE(one_buffer_may_be_both_input_and_output),
        CASE(a_result_whose_shape_depends_on_data_fills_the_start_of_its_buffer),
        CASE(a_wrong_buffer_is_refused_before_anything_is_written),
        CASE(planning_tells_the_shapes_of_outputs_before_a_run),
        CASE(an_image_with_padded_rows_is_read_anew_in_each_run),
        CASE(operators_that_take_pitches_work_in_padded_rows_without_a_copy),
        CASE(any_strides_give_what_indexing_by_hand_gives),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
