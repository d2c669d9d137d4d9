/* Engines and refitting: what is packed when, and files with sound checksums but hostile tables. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "support.h"

enum { LENGTH = 100 };

static int n_fills;

static TenonStatus fill_with_first(TenonCall *call, G_GNUC_UNUSED const void *context, void *bytes)
{
    n_fills++;
    memcpy(bytes, tenon_input(call, 1)->data, sizeof(float));
    return TENON_OK;
}

static TenonStatus shift_prepare(TenonCall *call)
{
    return tenon_pack(call, "first", sizeof(float), fill_with_first, NULL, &call->plan);
}

static TenonStatus shift_run(TenonCall *call)
{
    const float *x = tenon_input(call, 0)->data;

    *(float *)tenon_output(call, 0)->data = *x + *(const float *)call->plan;
    return TENON_OK;
}

static const TenonOp shift = {TENON_OP_INIT,
                              .name = "Shift",
                              .signature = "x: float32, w: float32 packed -> y: float32",
                              .infer = tenon_infer_like_input,
                              .prepare = shift_prepare,
                              .run = shift_run};

static TenonOperand *weight(const char *name, float first)
{
    return tenon_graph_add_constant(bench.graph, name, F32((float[LENGTH]){first}, LENGTH));
}

/* y = x + a[0] + b[0] */
static void compile_two_shifts(void)
{
    TenonOperand *shifted = node("Shift", input("x", F32(NULL, 1)), weight("a", 10));

    n_fills = 0;
    assert_ok(add_ops(&shift));
    assert_ok(compile(node("Shift", shifted, weight("b", 200)), NULL));
    assert_int_equal(n_fills, 2);
}

static void adopt(TenonModel *model)
{
    tenon_model_free(bench.model);
    bench.model = model;
    assert_ok(open_session_with(OPTIONS("reuse=any")));
}

static TenonStatus load(const void *bytes, size_t n_bytes, TenonModel **out_model)
{
    TenonGraph *graph;

    *out_model = NULL;
    TENON_TRY(tenon_graph_load_memory(bench.runtime, bytes, n_bytes, NULL, NULL, &graph));

    TenonStatus status = tenon_model_compile(graph, NULL, out_model);

    tenon_graph_free(graph);
    return status;
}

static void reload(void)
{
    TenonModel *model;
    void *bytes;
    size_t n_bytes;

    assert_ok(tenon_model_save_memory(bench.model, NULL, &bytes, &n_bytes));
    assert_ok(load(bytes, n_bytes, &model));
    tenon_free(bytes);
    adopt(model);
}

static TenonStatus refit(const char *name, float first, TenonModel **out_model)
{
    const TenonValue *value = F32((float[LENGTH]){first}, LENGTH);

    return tenon_model_refit(bench.model, 1, &name, &value, out_model);
}

TEST(an_engine_fills_no_pack_and_a_refit_only_that_of_its_weight)
{
    TenonModel *refitted;

    compile_two_shifts();
    reload();
    assert_int_equal(n_fills, 2);

    assert_ok(refit("a", 30, &refitted));
    assert_ok(run(F32(FLOATS(1), 1)));
    assert_output(211);
    adopt(refitted);
    reload();
    assert_int_equal(n_fills, 3);
    assert_ok(run(F32(FLOATS(1), 1)));
    assert_output(231);
}

TEST(an_engine_without_packs_fills_them_on_loading)
{
    TenonModel *model;
    void *bytes;
    size_t n_bytes;

    compile_two_shifts();
    assert_fails(tenon_model_save_memory(bench.model, OPTIONS("pack=off"), &bytes, &n_bytes),
                 TENON_INVALID_ARGUMENT, "a KEY of packs");
    assert_ok(tenon_model_save_memory(bench.model, OPTIONS("packs=off"), &bytes, &n_bytes));
    assert_ok(load(bytes, n_bytes, &model));
    tenon_free(bytes);
    adopt(model);
    assert_int_equal(n_fills, 4);
    assert_ok(run(F32(FLOATS(1), 1)));
    assert_output(211);
}

TEST(a_repeated_or_shared_name_is_refused)
{
    const TenonValue *value = F32((float[LENGTH]){0}, LENGTH);
    TenonOperand *y = node("Add", input("x", F32(NULL, LENGTH)), weight("a", 1));
    TenonModel *model;

    assert_ok(compile(node("Add", node("Add", y, weight("b", 2)), weight("b", 3)), NULL));
    assert_fails(refit("b", 0, &model), TENON_REFIT_MISMATCH, "several weights are called 'b'");
    assert_fails(tenon_model_refit(bench.model, 2, OPTIONS("a", "a"),
                                   (const TenonValue *[]){value, value}, &model),
                 TENON_REFIT_MISMATCH, "given twice");
    assert_null(model);
}

/* A subgraph, a function, state, a pack and a large constant. Each run adds 10, and negates. */
static void compile_a_bit_of_everything(void)
{
    TenonGraph *function = tenon_graph_add_function(bench.graph, "own::Twice", 0, NULL);
    TenonOperand *argument = tenon_graph_add_input(function, "argument", NULL);
    TenonOperand *x = input("x", F32(NULL, 1)), *sum = input("sum", F32(NULL, 1));
    TenonOperand *y = node("Shift", node("Add", node("own::Twice", x), sum), weight("a", 10));

    tenon_graph_add_output(function, node_in(function, "Add", argument, argument), NULL);
    y = negate_often(constant(SCALAR(TENON_I64, &(int64_t){1})), y);
    tenon_graph_add_state(bench.graph, sum, y, F32(FLOATS(5), 1));
    tenon_graph_set_property(bench.graph, "key", "value");
    assert_ok(add_ops(&shift));
    assert_ok(compile(y, NULL));
}

TEST(an_engine_keeps_subgraphs_functions_state_and_properties)
{
    compile_a_bit_of_everything();
    reload();
    assert_ok(run(F32(FLOATS(1), 1)));
    assert_output(-17);
    assert_ok(run(F32(FLOATS(1), 1)));
    assert_output(5);
    assert_string_equal(tenon_graph_property(tenon_model_graph(bench.model), "key"), "value");
}

/* Words of the header, and of each row of the table after it. */
enum { TABLE_CHECKSUM = 1, VERSION = 3, N_SECTIONS = 5, ROWS = 6, ROW_WORDS = 4 };

static void put_checksum(uint64_t *place, const void *bytes, size_t n_bytes)
{
    XXH128_hash_t hash = XXH3_128bits(bytes, n_bytes);

    place[0] = hash.low64;
    place[1] = hash.high64;
}

/* Gives @file the checksums that it needs if it has the layout of @sound. */
static void forge(uint64_t *file, const uint64_t *sound)
{
    size_t end = ROWS + sound[N_SECTIONS] * ROW_WORDS;

    for (size_t row = ROWS; row < end; row += ROW_WORDS)
        put_checksum(file + row + 2, (char *)file + sound[row], sound[row + 1]);
    put_checksum(file + TABLE_CHECKSUM, file + VERSION, (end - VERSION) * sizeof *file);
}

TEST(no_word_of_a_forged_engine_crashes_the_reader)
{
    static const uint64_t wrongs[] = {0, 1, 2, 3, 7, 8, 9, 10, 1 << 30, INT64_MAX, UINT64_MAX};
    size_t n_bytes, n_refused = 0, n_taken = 0;
    uint64_t *sound;

    compile_a_bit_of_everything();
    assert_ok(tenon_model_save_memory(bench.model, NULL, (void **)&sound, &n_bytes));
    for (size_t at = VERSION; at < n_bytes / sizeof *sound; at++) {
        for (size_t i = 0; i < G_N_ELEMENTS(wrongs); i++) {
            g_autofree uint64_t *file = g_memdup2(sound, n_bytes);
            TenonModel *model;

            file[at] = wrongs[i];
            forge(file, sound);

            TenonStatus status = load(file, n_bytes, &model);

            if (at == VERSION && wrongs[i] > 1)
                assert_fails(status, TENON_UNKNOWN_FORMAT, "needs a newer Tenon");
            n_refused += status == TENON_CORRUPT_ENGINE;
            n_taken += status == TENON_OK;
            tenon_model_free(model);
        }
    }
    assert_true(n_refused > 0 && n_taken > 0);
    tenon_free(sound);
}

TEST(the_scales_of_the_ends_outlast_rewrites_and_an_engine)
{
    TenonOperand *x = input("x", TENSOR(TENON_I8, NULL, 2));
    TenonOperand *y = node("Identity", node("Neg", x));
    TenonModel *model;
    void *bytes;
    size_t n_bytes;

    tenon_operand_set_quantization(x, 0.5F, -3);
    tenon_operand_set_quantization(y, 0.25F, 7);
    assert_ok(compile(y, NULL));
    assert_ok(tenon_model_save_memory(bench.model, NULL, &bytes, &n_bytes));
    assert_ok(load(bytes, n_bytes, &model));
    tenon_free(bytes);
    adopt(model);

    const TenonGraph *graph = tenon_model_graph(model);

    assert_true(graph->inputs[0]->scale == 0.5F && graph->inputs[0]->zero_point == -3);
    assert_true(graph->outputs[0]->scale == 0.25F && graph->outputs[0]->zero_point == 7);
    tenon_operand_set_quantization(x, -1, 0);
    assert_fails(tenon_graph_infer(bench.graph, NULL), TENON_INVALID_ARGUMENT, "the scale -1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(an_engine_fills_no_pack_and_a_refit_only_that_of_its_weight),
        CASE(an_engine_without_packs_fills_them_on_loading),
        CASE(a_repeated_or_shared_name_is_refused),
        CASE(an_engine_keeps_subgraphs_functions_state_and_properties),
        CASE(no_word_of_a_forged_engine_crashes_the_reader),
        CASE(the_scales_of_the_ends_outlast_rewrites_and_an_engine),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
