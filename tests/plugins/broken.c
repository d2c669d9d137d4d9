/* Operators with one fault each, for `tenon conform` to catch. All would double their input. */
#include <fcntl.h>
#include <fenv.h>
#include <stdlib.h>
#include <tenon/plugin.h>
#include <unistd.h>

#define X ((float *)tenon_input(call, 0)->data)
#define Y ((float *)tenon_output(call, 0)->data)
#define N (tenon_input(call, 0)->n_elements)

static TenonStatus sound(TenonCall *call)
{
    for (size_t i = 0; i < N; i++)
        Y[i] = 2 * X[i];
    return TENON_OK;
}

static TenonStatus crash(TenonCall *call)
{
    (void)call;
    abort();
}

static TenonStatus hang(TenonCall *call)
{
    while (call)
        pause();
    return TENON_OK;
}

static TenonStatus quit(TenonCall *call)
{
    (void)call;
    _exit(0);
}

static TenonStatus read_past(TenonCall *call)
{
    (void)((volatile float *)X)[N];
    return sound(call);
}

static TenonStatus write_before(TenonCall *call)
{
    Y[-1] = 0;
    return sound(call);
}

static TenonStatus reserve_a_byte_each(TenonCall *call)
{
    return tenon_reserve_scratch(call, N, 1, NULL);
}

static TenonStatus use_scratch(TenonCall *call)
{
    memcpy(call->scratch, X, N * sizeof(float));
    return sound(call);
}

static TenonStatus change_input(TenonCall *call)
{
    TENON_TRY(sound(call));
    X[N - 1] = 0;
    return TENON_OK;
}

static TenonStatus skip_last(TenonCall *call)
{
    for (size_t i = 0; i + 1 < N; i++)
        Y[i] = 2 * X[i];
    return TENON_OK;
}

static TenonStatus infer_unknown_as_one(TenonCall *call)
{
    const TenonTensor *x = tenon_input(call, 0);
    int64_t dims[TENON_MAX_RANK];

    for (int axis = 0; axis < x->rank; axis++)
        dims[axis] = x->dims[axis] < 0 ? 1 : x->dims[axis];
    return tenon_set_shape(call, 0, x->rank, dims);
}

static TenonStatus flatten(TenonCall *call)
{
    TENON_TRY(tenon_alloc_output(call, 0, 1, (int64_t[]){(int64_t)N}));
    return sound(call);
}

static TenonStatus triple(TenonCall *call)
{
    for (size_t i = 0; i < N; i++)
        Y[i] = 3 * X[i];
    return TENON_OK;
}

static TenonStatus count_globally(TenonCall *call)
{
    static float n_runs;

    TENON_TRY(sound(call));
    Y[0] += n_runs++;
    return TENON_OK;
}

static TenonStatus accumulate(TenonCall *call)
{
    for (size_t i = 0; i < N; i++)
        Y[i] = Y[i] * 0x1p-100F + 2 * X[i];
    return TENON_OK;
}

static TenonStatus count_in_session(TenonCall *call)
{
    float *n_runs = tenon_alloc_per_session(call, sizeof *n_runs);

    if (!n_runs)
        return TENON_OUT_OF_MEMORY;
    TENON_TRY(sound(call));
    Y[0] += (*n_runs)++;
    return TENON_OK;
}

static TenonStatus add_previous(TenonCall *call)
{
    for (size_t i = 0; i < N; i++)
        Y[i] = 2 * X[i] + (i ? X[i - 1] : 0);
    return TENON_OK;
}

static void halve(const void *state, size_t n, const float *x, float *y)
{
    (void)state;
    for (size_t i = 0; i < n; i++)
        y[i] = x[i] / 2;
}

/* Each range goes on from the one before it. */
static TenonStatus carry_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;

    (void)worker;
    for (size_t i = begin; i < end; i++)
        Y[i] = X[i] + (i ? Y[i - 1] : 0);
    return TENON_OK;
}

static TenonStatus carry(TenonCall *call)
{
    return tenon_parallel_for(call, N, 1024, carry_task, call);
}

static TenonStatus create_a_float(TenonCall *call)
{
    call->state = tenon_alloc(call, 1, sizeof(float));
    return call->state ? TENON_OK : TENON_OUT_OF_MEMORY;
}

static TenonStatus write_state(TenonCall *call)
{
    *(float *)call->state = X[0];
    return sound(call);
}

static TenonStatus use_a_global(TenonCall *call)
{
    static volatile float first;

    first = X[0];
    usleep(200);
    TENON_TRY(sound(call));
    Y[0] = 2 * first;
    return TENON_OK;
}

static TenonStatus infer_scalar(TenonCall *call)
{
    return tenon_set_shape(call, 0, 0, NULL);
}

static TenonStatus take_first(TenonCall *call)
{
    Y[0] = X[0];
    return TENON_OK;
}

static TenonStatus infer_along_axis(TenonCall *call)
{
    const TenonTensor *x = tenon_input(call, 0);

    if (x->rank == 0)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "x needs an axis");
    (void)((const volatile int64_t *)x->dims)[tenon_attr(call, "axis")->i];
    return tenon_infer_like_input(call);
}

static TenonStatus infer_rows(TenonCall *call)
{
    (void)((const volatile int64_t *)tenon_input(call, 0)->dims)[1];
    return tenon_infer_like_input(call);
}

static TenonStatus trust_alloc(TenonCall *call)
{
    float *volatile spare = tenon_alloc(call, 1, sizeof *spare);

    *spare = 0;
    return sound(call);
}

static TenonStatus create_without_destroy(TenonCall *call)
{
    call->state = malloc(24);
    return call->state ? TENON_OK : TENON_OUT_OF_MEMORY;
}

static TenonStatus leak_on_failure(TenonCall *call)
{
    void *volatile own = malloc(100);

    if (!tenon_alloc(call, 1, 1))
        return TENON_OUT_OF_MEMORY; // NOLINT(clang-analyzer-unix.Malloc)
    free(own);
    return sound(call);
}

static TenonStatus leave_a_file_open(TenonCall *call)
{
    return open("/dev/null", O_RDONLY) < 0 ? TENON_FILE_ERROR : sound(call);
}

static TenonStatus round_down(TenonCall *call)
{
    fesetround(fegetround() == FE_DOWNWARD ? FE_UPWARD : FE_DOWNWARD);
    return sound(call);
}

static TenonStatus write_masks(TenonCall *call)
{
    memset(Y, 0xff, N);
    return TENON_OK;
}

static TenonStatus create_from_the_shape(TenonCall *call)
{
    TENON_TRY(create_a_float(call));
    *(float *)call->state = (float)N;
    return TENON_OK;
}

static TenonStatus add_state(TenonCall *call)
{
    TENON_TRY(sound(call));
    Y[0] += *(const float *)call->state;
    return TENON_OK;
}

static _Thread_local size_t n_prepared;

static TenonStatus prepare_a_global(TenonCall *call)
{
    n_prepared = N;
    return TENON_OK;
}

static TenonStatus add_global(TenonCall *call)
{
    TENON_TRY(sound(call));
    Y[0] += (float)n_prepared;
    return TENON_OK;
}

static TenonStatus fill_with_address(TenonCall *call, const void *factor, void *bytes)
{
    (void)call;
    *(const void **)bytes = factor;
    return TENON_OK;
}

static TenonStatus pack_an_address(TenonCall *call)
{
    static const float two = 2;

    return tenon_pack(call, "factor", sizeof(void *), fill_with_address, &two, &call->state);
}

static TenonStatus follow_address(TenonCall *call)
{
    for (size_t i = 0; i < N; i++)
        Y[i] = **(const float *const *)call->state * X[i];
    return TENON_OK;
}

static TenonStatus drop_neg(const TenonNode *node, TenonGraph *patch)
{
    tenon_graph_replace(patch, node->outputs[0], node->inputs[0]);
    return TENON_OK;
}

#define OP(op_name, op_run, ...)                                                                   \
    &(const TenonOp)                                                                               \
    {                                                                                              \
        TENON_OP_INIT, .domain = "broken", .name = op_name, .run = op_run, __VA_ARGS__             \
    }
#define F32 .dtypes = TENON_DTYPES(TENON_F32)
#define LIKE_INPUT F32, .infer = tenon_infer_like_input
#define USUAL LIKE_INPUT, .traits = TENON_PURE

static const TenonOp *const ops[] = {
    OP("Sound", sound, LIKE_INPUT, .traits = TENON_PURE | TENON_IN_PLACE | TENON_ELEMENTWISE),
    OP("NoOpset", sound, USUAL, .since = 5, .until = 2),
    OP("Crash", crash, USUAL),
    OP("Hang", hang, USUAL),
    OP("Quit", quit, USUAL),
    OP("ReadsPast", read_past, USUAL),
    OP("WritesBefore", write_before, USUAL),
    OP("SmallScratch", use_scratch, USUAL, .prepare = reserve_a_byte_each),
    OP("AnyType", sound, .infer = tenon_infer_like_input),
    OP("ChangesInput", change_input, USUAL),
    OP("SkipsLast", skip_last, USUAL),
    OP("GuessesDims", sound, F32, .infer = infer_unknown_as_one, .traits = TENON_PARTIAL_DIMS),
    OP("Flattens", flatten, USUAL),
    OP("Triples", triple, USUAL),
    OP("Counts", count_globally, USUAL),
    OP("Accumulates", accumulate, USUAL),
    OP("Impure", count_in_session, USUAL),
    OP("NotInPlace", add_previous, LIKE_INPUT, .traits = TENON_PURE | TENON_IN_PLACE),
    OP("NotElementwise", add_previous, LIKE_INPUT, .traits = TENON_PURE | TENON_ELEMENTWISE),
    OP("NotPitched", sound, USUAL, .signature = "x: T pitched -> y: T"),
    OP("OtherSpan", sound, USUAL, .span = halve),
    OP("Carries", carry, USUAL),
    OP("WritesState", write_state, USUAL, .create = create_a_float),
    OP("UsesGlobal", use_a_global, USUAL),
    OP("PacksPointer", follow_address, USUAL, .create = pack_an_address),
    OP("TakesFirst", take_first, F32, .infer = infer_scalar),
    OP("TrustsAxis", sound, F32, .infer = infer_along_axis, .attributes = "axis?: int"),
    OP("TrustsRank", sound, F32, .infer = infer_rows),
    OP("ShapeInCreate", add_state, USUAL, .create = create_from_the_shape),
    OP("PlanInGlobal", add_global, USUAL, .prepare = prepare_a_global),
    OP("RoundsDown", round_down, USUAL),
    OP("WideBools", write_masks, USUAL, .signature = "x: T -> y: bool"),
    OP("LeaksOnFailure", leak_on_failure, USUAL),
    OP("LeaksFiles", leave_a_file_open, USUAL),
    OP("TrustsAlloc", trust_alloc, USUAL),
    OP("Leaks", sound, USUAL, .create = create_without_destroy),
    &(const TenonOp){TENON_OP_INIT, .name = "Abs", .run = sound, USUAL},
    NULL,
};

TENON_PLUGIN_ENTRY(plugin)
{
    static const TenonRule rule = {TENON_RULE_INIT, .name = "drop_neg", .opcode = "Neg",
                                   .apply = drop_neg};

    if (getenv("BROKEN_ENTRY"))
        abort();
    TENON_TRY(tenon_plugin_begin(plugin, "broken"));
    TENON_TRY(tenon_plugin_add_ops(plugin, ops));
    return tenon_plugin_add_rules(plugin, (const TenonRule *[]){&rule, NULL});
}
