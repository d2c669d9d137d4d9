/* Layers that go by the order of numbers: TopK and Bucketize. */
#include "common/convert.h"
#include "openvino_ops/tensor/tensor.h"

enum { VALUES, INDICES };

static TenonStatus top_k_infer_types(TenonCall *call)
{
    return element_type_set(call, INDICES, "index_element_type");
}

static TenonOperand *const *top_k_of(const TenonCall *call, TenonGraph *patch, TenonOperand *x,
                                     bool wants_largest)
{
    TenonOperand *inputs[] = {x, input_as_indices(call, patch, 1)};
    TenonNode *top = tenon_graph_add_node(patch, "TopK", TENON_NEWEST_OPSET, NULL, N_ITEMS(inputs),
                                          inputs, 2, NULL);

    tenon_node_set_attr(top, "axis", tenon_attr(call, "axis"));
    tenon_node_set_int(top, "largest", wants_largest);
    return top->outputs;
}

/* The standard TopK is stable and sorts by value, which serves for `none` too. */
static TenonStatus top_k_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *x = call->node->inputs[0];
    TenonOperand *const *top = top_k_of(call, patch, x, tenon_attr(call, "mode")->i == 0);
    TenonOperand *values = top[VALUES], *indices = top[INDICES];

    if (strcmp(tenon_attr(call, "sort")->s, "index") == 0) {
        indices = top_k_of(call, patch, indices, false)[VALUES];
        values = APPLY(patch, "GatherElements", x, indices);
        tenon_node_set_attr(values->producer, "axis", tenon_attr(call, "axis"));
    }
    lower_output(call, patch, VALUES, values);
    output_from(call, patch, INDICES, indices, TENON_I64);
    return TENON_OK;
}

static const TenonOp top_k = {
    OPENVINO_OP("TopK"),
    .signature = "data: T, k: integers -> values: T, indices?: int32|int64",
    .attributes = "axis: int, mode: max|min, sort: value|index|none, "
                  "index_element_type: i32|i64 = i32, stable: int = 0",
    .dtypes = TENON_NUMBERS,
    .traits = TENON_PURE,
    .infer_types = top_k_infer_types,
    .expand = top_k_expand,
};

enum { DATA, BOUNDS };

/* Signed integers and those that fit one compare as such, and all else as float64. */
typedef union {
    int64_t integer;
    double real;
} Key;

static bool has_integer_keys(const TenonCall *call)
{
    uint64_t dtypes = TENON_INTEGERS & ~TENON_DTYPES(TENON_U64);

    return tenon_dtype_in(call->inputs[DATA]->dtype, dtypes) &&
           tenon_dtype_in(call->inputs[BOUNDS]->dtype, dtypes);
}

static void keys_read(const TenonCall *call, size_t input, size_t first, size_t n, Key *out_keys)
{
    const TenonTensor *x = call->inputs[input];

    if (has_integer_keys(call))
        convert_to_integers(x->dtype, x->data, first, n, &out_keys->integer);
    else
        convert_to_doubles(x->dtype, x->data, first, n, &out_keys->real);
}

static TenonStatus bucketize_infer_types(TenonCall *call)
{
    return element_type_set(call, 0, "output_type");
}

static TenonStatus bucketize_infer(TenonCall *call)
{
    TENON_TRY(require_rank(call, BOUNDS, "buckets", 1));
    return tenon_infer_like_input(call);
}

static TenonStatus bucketize_prepare(TenonCall *call)
{
    return tenon_reserve_scratch(call, call->inputs[BOUNDS]->n_elements, sizeof(Key), NULL);
}

static inline bool key_is_less(bool is_integer, Key a, Key b)
{
    return is_integer ? a.integer < b.integer : a.real < b.real;
}

/* Bisects for all @n keys in step, so that no search waits for its own last comparison. */
SPECIALISED void buckets_find(bool is_integer, bool includes_right, const Key *bounds,
                              size_t n_bounds, const Key *keys, size_t n, int64_t *buckets)
{
    for (size_t n_left = n_bounds; n_left > 0; n_left /= 2) {
        int64_t n_passed = (int64_t)(n_left - n_left / 2);

        for (size_t i = 0; i < n; i++) {
            Key bound = bounds[buckets[i] + n_passed - 1];

            buckets[i] += n_passed * (includes_right ? key_is_less(is_integer, bound, keys[i])
                                                     : !key_is_less(is_integer, keys[i], bound));
        }
    }
}

static TenonStatus bucketize_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const TenonTensor *y = call->outputs[0];
    size_t n_bounds = call->inputs[BOUNDS]->n_elements;
    bool includes_right = tenon_attr(call, "with_right_bound")->i != 0;

    (void)worker;
    for (; begin < end; begin += CONVERT_CHUNK) {
        size_t n = MIN(end - begin, CONVERT_CHUNK);
        int64_t buckets[CONVERT_CHUNK] = {0};
        Key keys[CONVERT_CHUNK];

        keys_read(call, DATA, begin, n, keys);
        if (has_integer_keys(call))
            buckets_find(true, includes_right, call->scratch, n_bounds, keys, n, buckets);
        else
            buckets_find(false, includes_right, call->scratch, n_bounds, keys, n, buckets);
        convert_from_integers(y->dtype, y->data, begin, n, buckets);
    }
    return TENON_OK;
}

static TenonStatus bucketize_run(TenonCall *call)
{
    size_t n_bounds = call->inputs[BOUNDS]->n_elements;

    if (n_bounds > 0)
        keys_read(call, BOUNDS, 0, n_bounds, call->scratch);
    return tenon_parallel_for(call, call->inputs[DATA]->n_elements, grain_for(8), bucketize_task,
                              call);
}

static const TenonOp bucketize = {
    OPENVINO_OP("Bucketize"),
    .since = 3,
    .signature = "data: numbers, buckets: numbers -> output: int32|int64",
    .attributes = "output_type: i32|i64 = i64, with_right_bound: int = 1",
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer_types = bucketize_infer_types,
    .infer = bucketize_infer,
    .prepare = bucketize_prepare,
    .run = bucketize_run,
};

const TenonOp *const tensor_ranking_ops[] = {&top_k, &bucketize, NULL};
