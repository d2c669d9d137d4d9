/* What the tests of the core share: a runtime, a graph to build, and checks of statuses.
 * They use the public headers alone, as a host or a plugin does. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>
#include <tenon/tenon.h>

#define OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define FLOATS(...) ((float[]){__VA_ARGS__})

/* A tensor over @data, or with NULL its type: TENSOR(TENON_F32, data, 2, 3). */
#define TENSOR(type, elements, ...)                                                                \
    (&(TenonValue){TENON_VALUE_INIT, .dtype = type, .data = elements,                              \
                   .rank = sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t),                     \
                   .dims = (int64_t[]){__VA_ARGS__}})
#define F32(elements, ...) TENSOR(TENON_F32, elements, __VA_ARGS__)

#define SCALAR(type, element) (&(TenonValue){TENON_VALUE_INIT, .dtype = type, .data = element})

#define assert_ok(call) expect_status(call, TENON_OK, "", __FILE__, __LINE__)

/* @call fails with @status, and its message holds @words. */
#define assert_fails(call, status, words) expect_status(call, status, words, __FILE__, __LINE__)

void expect_status(TenonStatus actual, TenonStatus expected, const char *words, const char *file,
                   int line);

static inline bool is_emulated(void)
{
    return g_getenv("TENON_EMULATOR") != NULL;
}

/* Each test gets a runtime of four threads and an empty graph; all of this is freed after it. */
typedef struct {
    TenonRuntime *runtime;
    TenonGraph *graph;
    TenonModel *model;
    TenonSession *session;
} Bench;

extern Bench bench;

int bench_set_up(void **state);
int bench_tear_down(void **state);

#define TEST(name) static void name(G_GNUC_UNUSED void **state)
#define CASE(name) cmocka_unit_test_setup_teardown(name, bench_set_up, bench_tear_down)

/* Adds a user's plugin with these operators, or with this rule. */
#define add_ops(...) add_plugin((const TenonOp *const[]){__VA_ARGS__, NULL}, NULL)
TenonStatus add_plugin(const TenonOp *const *ops, const TenonRule *rule);

TenonOperand *input(const char *name, const TenonValue *type);
TenonOperand *constant(const TenonValue *value);

/* Adds a node of one output to @graph, and yields that output. */
#define node_in(graph, opcode, ...)                                                                \
    tenon_graph_add_node(graph, opcode, TENON_NEWEST_OPSET, NULL,                                  \
                         sizeof((TenonOperand *[]){__VA_ARGS__}) / sizeof(TenonOperand *),         \
                         (TenonOperand *[]){__VA_ARGS__}, 1, NULL)                                 \
        ->outputs[0]
#define node(opcode, ...) node_in(bench.graph, opcode, __VA_ARGS__)

/* Makes @operand the graph's next output, called @name. */
void add_output(const char *name, TenonOperand *operand);

/* Yields @operand, whose maker gets an attribute `axis`. */
TenonOperand *along(int64_t axis, TenonOperand *operand);

/* Yields @value, negated in a Loop as many times as the int64 scalar @n_turns says. */
TenonOperand *negate_often(TenonOperand *n_turns, TenonOperand *value);

/* Replaces the session by one with these options; `reuse` is `any` unless they say otherwise. */
#define open_session(...) open_session_with(OPTIONS("reuse=any", __VA_ARGS__))
TenonStatus open_session_with(const char *const *options);

/* Makes @output, unless NULL, an output of the graph; compiles that and opens a session. */
TenonStatus compile(TenonOperand *output, const char *const *options);

/* Binds input "x", and runs. */
TenonStatus run(const TenonValue *x);

/* The session's output 0 is these floats. */
#define assert_output(...) assert_floats(tenon_session_output(bench.session, 0), __VA_ARGS__)
#define assert_floats(tensor, ...)                                                                 \
    expect_floats(tensor, FLOATS(__VA_ARGS__), sizeof(FLOATS(__VA_ARGS__)) / sizeof(float))
void expect_floats(const TenonTensor *actual, const float *expected, size_t n_expected);

/* How many nodes of the compiled graph are an @opcode. */
size_t count_nodes(const char *opcode);

size_t count_entries(const char *folder);

/* The process comes down to @n_threads; the kernel lists one for a moment after it is joined. */
void assert_n_threads(size_t n_threads);
