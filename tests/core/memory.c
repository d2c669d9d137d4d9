/* A session's memory: reuse, arenas, limits, and that nothing is allocated or kept without need. */
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>

#include "support.h"

enum { MAX_ROWS = 5000, WIDTH = 16, ROW_BYTES = WIDTH * sizeof(float) };

static float rows[MAX_ROWS][WIDTH];

static size_t arena_size(void)
{
    size_t n_bytes;

    assert_ok(tenon_session_arena_size(bench.session, &n_bytes));
    return n_bytes;
}

static size_t memory_size(void)
{
    return tenon_session_memory_size(bench.session);
}

static TenonStatus run_rows(int64_t n_rows)
{
    return run(F32(rows, n_rows, WIDTH));
}

/* Needs two buffers of the input's size. For rows of zeros it gives ones. */
static void compile_transposes(int64_t n_rows)
{
    TenonOperand *y = node("Cos", input("x", F32(NULL, n_rows, WIDTH)));

    for (int i = 0; i < 4; i++)
        y = node("Transpose", y);
    assert_ok(compile(y, OPTIONS("rewrites=off")));
}

static void assert_all_ones(void)
{
    const TenonTensor *y = tenon_session_output(bench.session, 0);

    for (size_t i = 0; i < y->n_elements; i++)
        assert_true(fabsf(((float *)y->data)[i] - 1) < 1e-6f);
}

TEST(each_level_of_reuse_has_the_arena_worked_out_on_paper)
{
    TenonOperand *x = input("x", F32(NULL, 4, WIDTH));
    TenonOperand *flat = along(0, node("Flatten", node("Transpose", node("Cos", x))));

    /* [4,16] -> [16,4] -> view [1,64] -> [64,1] -> [1,64] -> [64,1] */
    assert_ok(compile(node("Transpose", node("Transpose", node("Transpose", flat))),
                      OPTIONS("rewrites=off")));
    assert_ok(open_session("reuse=any"));
    assert_int_equal(arena_size(), 2 * 256);
    assert_ok(open_session("reuse=equal"));
    assert_int_equal(arena_size(), 4 * 256);
    assert_ok(run_rows(4));
    assert_all_ones();
    assert_ok(open_session("reuse=none"));
    assert_int_equal(arena_size(), 0);
}

TEST(a_largest_shape_sets_memory_aside_once)
{
    compile_transposes(TENON_UNKNOWN);
    assert_fails(open_session("max_shape=x=?x16"), TENON_SHAPE_NOT_INFERABLE, "input 'x'");
    assert_ok(open_session("max_shape=x=100x?"));
    assert_int_equal(arena_size(), 2 * 100 * ROW_BYTES);
    for (int n_rows = 1; n_rows <= 100; n_rows++) {
        assert_ok(run_rows(n_rows));
        assert_all_ones();
        assert_int_equal(memory_size(), 2 * 100 * ROW_BYTES);
    }
    assert_fails(run_rows(101), TENON_LIMIT_EXCEEDED, "beyond its max_shape float32[100,16]");
}

/* With 4 rows of `x`, the third operand fits where the first was. With 3 it does not, and the
 * planner left to itself would need 3 + 1 + 4 rows, where the larger input needs 4 + 1. */
TEST(a_smaller_shape_that_packs_worse_still_fits_the_largest_arena)
{
    TenonOperand *peak = node("ReduceMax", node("Cos", input("x", F32(NULL, -1, WIDTH))));

    assert_ok(compile(node("Add", peak, constant(F32(rows, 4, WIDTH))), OPTIONS("rewrites=off")));
    assert_ok(run_rows(3));
    assert_int_equal(arena_size(), 8 * ROW_BYTES);
    assert_ok(open_session("max_shape=x=4x16"));
    assert_ok(run_rows(3));
    assert_all_ones();
    assert_int_equal(arena_size(), 5 * ROW_BYTES);
}

TEST(sessions_that_take_turns_share_the_hosts_arena)
{
    static _Alignas(64) char arena[2 * 8 * ROW_BYTES];
    TenonSession *other;

    compile_transposes(TENON_UNKNOWN);
    assert_fails(tenon_session_set_arena(bench.session, arena + 4, 64), TENON_INVALID_ARGUMENT,
                 "64");
    assert_ok(tenon_session_set_arena(bench.session, arena, sizeof arena));
    assert_fails(run_rows(9), TENON_OUT_OF_MEMORY, "arena of 1152 bytes, but has 1024");
    assert_ok(run_rows(2));
    assert_ok(run_rows(8));
    assert_all_ones();
    assert_in_range((char *)tenon_session_output(bench.session, 0)->data - arena, 0, sizeof arena);
    assert_int_equal(memory_size(), 0);

    assert_ok(tenon_session_new(bench.model, OPTIONS("reuse=any"), &other));
    assert_ok(tenon_session_set_arena(other, arena, sizeof arena));
    assert_ok(tenon_session_bind(other, "x", tenon_session_output(bench.session, 0)));
    for (int turn = 0; turn < 2; turn++) {
        assert_ok(tenon_session_run(other));
        assert_float_equal(*(float *)tenon_session_output(other, 0)->data, 0.540302f, 1e-5);
    }
    tenon_session_free(other);

    assert_ok(tenon_session_set_arena(bench.session, NULL, 0));
    assert_ok(run_rows(9));
}

static TenonStatus note_inner_output(void *address, const TenonEvent *event)
{
    if (event->depth > 0)
        *(void **)address = event->call->outputs[0]->data;
    return TENON_OK;
}

TEST(subgraphs_use_the_hosts_arena_too)
{
    static _Alignas(64) char arena[4096];
    char *inner = NULL;
    TenonOperand *value = node("Cos", input("value", F32(NULL, 1, WIDTH)));

    assert_ok(compile(negate_often(input("x", SCALAR(TENON_I64, NULL)), value), NULL));
    assert_ok(tenon_session_set_arena(bench.session, arena, sizeof arena));
    assert_ok(tenon_session_bind(bench.session, "value", F32(rows, 1, WIDTH)));
    assert_ok(tenon_session_set_observer(bench.session, note_inner_output, &inner));
    assert_ok(run(SCALAR(TENON_I64, &(int64_t){4})));
    assert_all_ones();
    assert_in_range(inner, arena + ROW_BYTES, arena + sizeof arena - ROW_BYTES);
}

TEST(the_limit_counts_the_arena_and_what_runs_allocate)
{
    compile_transposes(TENON_UNKNOWN);
    for (int turn = 0; turn < 2; turn++) {
        assert_ok(open_session("memory_limit=2K", turn ? "reuse=none" : "reuse=any"));
        assert_ok(run_rows(12));
        assert_fails(run_rows(17), TENON_OUT_OF_MEMORY, "memory_limit of 2048");
        assert_ok(run_rows(14));
        assert_all_ones();
    }
}

TEST(the_limit_stops_an_operand_whose_size_is_data)
{
    assert_ok(compile(node("ConstantOfShape", input("x", TENSOR(TENON_I64, NULL, 1))), NULL));
    assert_ok(open_session("memory_limit=1M"));
    assert_fails(run(TENSOR(TENON_I64, (int64_t[]){1 << 20}, 1)), TENON_OUT_OF_MEMORY,
                 "4194304 more bytes");
    assert_ok(run(TENSOR(TENON_I64, (int64_t[]){1 << 10}, 1)));
}

TEST(trimming_gives_memory_back_and_keeps_the_bindings)
{
    compile_transposes(MAX_ROWS);
    assert_ok(run_rows(MAX_ROWS));
    assert_int_equal(memory_size(), 2 * sizeof rows);
    assert_ok(tenon_session_trim(bench.session));
    assert_int_equal(memory_size(), 0);
    assert_null(tenon_session_output(bench.session, 0));
    assert_ok(tenon_session_run(bench.session));
    assert_all_ones();
}

/* The sanitizers have allocators of their own. */
#if defined(__GLIBC__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#include <errno.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define COUNTS_MEMORY true

/* NOLINTBEGIN(bugprone-reserved-identifier) */
void *__libc_malloc(size_t n_bytes);
void *__libc_calloc(size_t n_items, size_t item_size);
void *__libc_realloc(void *bytes, size_t n_bytes);
/* NOLINTEND(bugprone-reserved-identifier) */

static atomic_size_t n_allocations, n_mappings, n_mapped_bytes;

void *malloc(size_t n_bytes)
{
    n_allocations++;
    return __libc_malloc(n_bytes);
}

void *calloc(size_t n_items, size_t item_size)
{
    n_allocations++;
    return __libc_calloc(n_items, item_size);
}

void *realloc(void *bytes, size_t n_bytes)
{
    n_allocations++;
    return __libc_realloc(bytes, n_bytes);
}

int posix_memalign(void **out_bytes, size_t alignment, size_t n_bytes)
{
    n_allocations++;
    return (*out_bytes = memalign(alignment, n_bytes)) ? 0 : ENOMEM;
}

void *mmap(void *address, size_t n_bytes, int protection, int flags, int file, off_t offset)
{
    n_allocations++;
    n_mappings++;
    n_mapped_bytes += n_bytes;
    return (void *)syscall(SYS_mmap, address, n_bytes, protection, flags, file, offset);
}

int munmap(void *address, size_t n_bytes)
{
    n_mapped_bytes -= n_bytes;
    return (int)syscall(SYS_munmap, address, n_bytes);
}

static size_t n_bytes_held(void)
{
    struct mallinfo2 heap = mallinfo2();

    return heap.uordblks + heap.hblkhd + n_mapped_bytes;
}
#else
#define COUNTS_MEMORY false

static size_t n_allocations, n_mappings;

static size_t n_bytes_held(void)
{
    return 0;
}
#endif

TEST(a_steady_run_allocates_nothing)
{
    static const char *const executors[] = {"executor=linear", "executor=dataflow",
                                            "executor=auto"};
    static float weights[8 * 8 * 3 * 3], y[8 * 14 * 14];
    TenonOperand *x = input("x", F32(NULL, 1, 8, 16, 16));
    TenonOperand *left = node("Relu", node("Conv", x, constant(F32(weights, 8, 8, 3, 3))));
    TenonOperand *right = node("Conv", node("Neg", x), constant(F32(weights, 8, 8, 3, 3)));

    if (!COUNTS_MEMORY)
        skip();
    add_output("y", node("Softmax", node("Flatten", left)));
    add_output("next", node("Add", right, input("sum", F32(NULL, 1, 8, 14, 14))));
    assert_ok(compile(NULL, NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(executors); i++) {
        assert_ok(open_session(executors[i], "state=sum=next", "timeout_ms=60000"));
        assert_ok(tenon_session_bind_output(bench.session, "y", F32(y, 1, G_N_ELEMENTS(y))));
        for (int turn = 0; turn < 200; turn++) {
            size_t n_before = n_allocations;

            assert_ok(tenon_session_bind_strided(bench.session, "x", F32(rows, 1, 8, 16, 16),
                                                 (int64_t[]){0, 2048, 128, 4}));
            assert_ok(tenon_session_run(bench.session));
            assert_true(turn == 0 ? n_allocations > n_before : n_allocations == n_before);
        }
    }
}

TEST(memory_levels_off_over_5000_shapes)
{
    size_t n_early_bytes = 0;

    if (!COUNTS_MEMORY)
        skip();
    assert_ok(compile(node("ReduceMax", node("Cos", input("x", F32(NULL, -1, -1)))), NULL));
    for (int i = 0; i < 5000; i++) {
        assert_ok(run(F32(rows, 100 - i / 50, 50 - i % 50)));
        n_early_bytes = i == 100 ? n_bytes_held() : n_early_bytes;
    }
    assert_true(n_early_bytes > 0);
    assert_in_range(n_bytes_held(), 0, n_early_bytes + 16384);
}

TEST(an_arena_that_grows_with_each_run_is_seldom_mapped_anew)
{
    if (!COUNTS_MEMORY)
        skip();
    compile_transposes(TENON_UNKNOWN);
    n_mappings = 0;
    for (int n_rows = 1; n_rows <= 2048; n_rows++)
        assert_ok(run_rows(n_rows));
    assert_int_equal(n_mappings, 7); /* 4 KiB, doubled up to 256 */
}

TEST(further_sessions_share_the_weights)
{
    enum { SIDE = 256 };
    static float weights[SIDE * SIDE];
    TenonSession *sessions[8];

    if (!COUNTS_MEMORY)
        skip();
    /* Zeros would be left out of the pack, and a copy of it then go unseen. */
    for (size_t i = 0; i < G_N_ELEMENTS(weights); i++)
        weights[i] = 1;
    assert_ok(compile(
        node("MatMul", input("x", F32(NULL, 4, SIDE)), constant(F32(weights, SIDE, SIDE))), NULL));
    assert_ok(run(F32(rows, 4, SIDE)));

    size_t n_bytes = n_bytes_held();

    for (size_t i = 0; i < G_N_ELEMENTS(sessions); i++) {
        assert_ok(tenon_session_new(bench.model, NULL, &sessions[i]));
        assert_ok(tenon_session_bind(sessions[i], "x", F32(rows, 4, SIDE)));
        assert_ok(tenon_session_run(sessions[i]));
    }
    assert_in_range(n_bytes_held() - n_bytes, 1, sizeof(float) * SIDE * SIDE);
    for (size_t i = 0; i < G_N_ELEMENTS(sessions); i++)
        tenon_session_free(sessions[i]);
}

static void load_run_and_unload(const char *path)
{
    TenonRuntime *runtime;
    TenonModel *model;
    TenonSession *session;

    assert_ok(tenon_runtime_new(OPTIONS("threads=2"), &runtime));
    assert_ok(tenon_model_load(runtime, path, NULL, &model));
    assert_ok(tenon_session_new(model, NULL, &session));
    assert_ok(tenon_session_bind(session, "x", F32(rows, 1, WIDTH)));
    assert_ok(tenon_session_run_async(session, NULL, NULL));
    assert_ok(tenon_session_wait(session));
    tenon_runtime_free(runtime);
    tenon_model_free(model);
    tenon_session_free(session);
}

TEST(a_thousand_loads_leak_no_memory_thread_or_descriptor)
{
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(folder, "model.onnx", NULL);
    size_t n_threads = count_entries("/proc/self/task"), n_files = count_entries("/proc/self/fd");
    size_t n_bytes = 0;

    add_output("y", node("MatMul", input("x", F32(NULL, 1, WIDTH)), constant(F32(rows, WIDTH, 8))));
    assert_ok(tenon_graph_save(bench.graph, path, NULL));
    /* Under the sanitizers, which are slow, a leak of one cycle is found at exit. */
    for (int cycle = 0; cycle < (!COUNTS_MEMORY ? 10 : is_emulated() ? 60 : 1050); cycle++) {
        load_run_and_unload(path);
        n_bytes = cycle == 49 ? n_bytes_held() : n_bytes;
    }
    assert_in_range(n_bytes_held(), 0, n_bytes + 16000); /* less than the least block, each */
    assert_int_equal(count_entries("/proc/self/fd"), n_files);
    assert_n_threads(n_threads);
    assert_int_equal(remove(path) | remove(folder), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(each_level_of_reuse_has_the_arena_worked_out_on_paper),
        CASE(a_largest_shape_sets_memory_aside_once),
        CASE(a_smaller_shape_that_packs_worse_still_fits_the_largest_arena),
        CASE(sessions_that_take_turns_share_the_hosts_arena),
        CASE(subgraphs_use_the_hosts_arena_too),
        CASE(the_limit_counts_the_arena_and_what_runs_allocate),
        CASE(the_limit_stops_an_operand_whose_size_is_data),
        CASE(trimming_gives_memory_back_and_keeps_the_bindings),
        CASE(a_steady_run_allocates_nothing),
        CASE(memory_levels_off_over_5000_shapes),
        CASE(an_arena_that_grows_with_each_run_is_seldom_mapped_anew),
        CASE(further_sessions_share_the_weights),
        CASE(a_thousand_loads_leak_no_memory_thread_or_descriptor),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
