/* Lesson 3, packed weights, scratch and threads: y[i][j] = scale * cos(x[i], w[j]).
 *
 *     cc -shared -fPIC -O2 $(pkg-config --cflags tenon) cosine.c -o cosine.so -lm
 */
#include <math.h>
#include <tenon/plugin.h>

typedef struct {
    size_t n_classes, n_features;
    float scale;
    const float *packed;   /* w's rows at unit length; NULL unless w is a constant */
    size_t weights_offset; /* in the scratch: the same, for a w that is no constant */
    size_t rows_offset;    /* in the scratch: a row of x for each worker */
} Plan;

static TenonStatus cosine_infer(TenonCall *call)
{
    const TenonTensor *x = tenon_input(call, 0), *w = tenon_input(call, 1);

    if (x->rank != 2 || w->rank != 2 || x->dims[1] != w->dims[1])
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "x is %s and w %s, but must be [N,K], [M,K]",
                          tenon_describe(call, x), tenon_describe(call, w));
    return tenon_set_shape(call, 0, 2, (int64_t[]){x->dims[0], w->dims[0]});
}

static void normalize(size_t n, const float *row, float *unit)
{
    float sum = 0;

    for (size_t k = 0; k < n; k++)
        sum += row[k] * row[k];
    for (size_t k = 0; k < n; k++)
        unit[k] = sum == 0 ? 0 : row[k] / sqrtf(sum);
}

static TenonStatus normalize_weights(TenonCall *call, const void *context, void *bytes)
{
    const Plan *plan = context;
    const float *w = tenon_input(call, 1)->data;
    size_t n = plan->n_features;

    for (size_t j = 0; j < plan->n_classes; j++)
        normalize(n, w + j * n, (float *)bytes + j * n);
    return TENON_OK;
}

/* Once for each set of shapes, so that `run` allocates nothing and looks nothing up. */
static TenonStatus cosine_prepare(TenonCall *call)
{
    const TenonTensor *w = tenon_input(call, 1);
    Plan *plan = tenon_alloc(call, 1, sizeof *plan);
    const void *packed = NULL;

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    plan->n_classes = (size_t)w->dims[0];
    plan->n_features = (size_t)w->dims[1];
    plan->scale = tenon_attr(call, "scale")->f;
    /* A pack is filled once for the model, however many shapes and sessions ask for it. */
    if (tenon_input_is_constant(call, 1))
        TENON_TRY(tenon_pack(call, "unit rows", tenon_tensor_n_bytes(w), normalize_weights, plan,
                             &packed));
    else
        TENON_TRY(tenon_reserve_scratch(call, w->n_elements, sizeof(float), &plan->weights_offset));
    plan->packed = packed;
    call->plan = plan;
    return tenon_reserve_scratch(call, call->n_workers, plan->n_features * sizeof(float),
                                 &plan->rows_offset);
}

/* No two tasks share a @worker at one time, so it picks a part of the scratch. */
static TenonStatus score_rows(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const Plan *plan = call->plan;
    size_t n = plan->n_features;
    const float *x = tenon_input(call, 0)->data;
    const float *w = plan->packed ? plan->packed : tenon_scratch(call, plan->weights_offset);
    float *row = (float *)tenon_scratch(call, plan->rows_offset) + worker * n;
    float *y = tenon_output(call, 0)->data;

    for (size_t i = begin; i < end; i++) {
        normalize(n, x + i * n, row);
        for (size_t j = 0; j < plan->n_classes; j++) {
            float sum = 0;

            for (size_t k = 0; k < n; k++)
                sum += row[k] * w[j * n + k];
            y[i * plan->n_classes + j] = plan->scale * sum;
        }
    }
    return TENON_OK;
}

static TenonStatus cosine_run(TenonCall *call)
{
    const Plan *plan = call->plan;

    if (!plan->packed)
        TENON_TRY(normalize_weights(call, plan, tenon_scratch(call, plan->weights_offset)));
    return tenon_parallel_for(call, (size_t)tenon_input(call, 0)->dims[0], 8, score_rows, call);
}

static const TenonOp cosine = {
    TENON_OP_INIT,
    .domain = "com.example",
    .name = "CosineScores",
    /* `packed` lets Tenon give back the memory of a constant w once the pack is filled. */
    .signature = "x: float32, w: float32 packed -> y: float32",
    .attributes = "scale: float = 1",
    .traits = TENON_PURE,
    .infer = cosine_infer,
    .prepare = cosine_prepare,
    .run = cosine_run,
};

TENON_PLUGIN("cosine", &cosine)
