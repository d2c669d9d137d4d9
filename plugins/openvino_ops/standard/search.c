/* Finding where numbers fall: SearchSorted, Histc, and Multinomial's draws. */
#include "common/convert.h"
#include "openvino_ops/standard/standard.h"

static TenonStatus search_infer_types(TenonCall *call)
{
    return element_type_set(call, 0, "output_type");
}

static TenonStatus search_infer(TenonCall *call)
{
    const TenonTensor *sorted = call->inputs[0], *values = call->inputs[1];
    bool fits = sorted->rank == 1 || (sorted->rank > 1 && sorted->rank == values->rank);

    for (int axis = 0; fits && axis < sorted->rank - 1; axis++)
        fits = dims_agree(sorted->dims[axis], values->dims[axis]);
    if (!fits)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "cannot search %s for %s",
                          tenon_describe(call, sorted), tenon_describe(call, values));
    return tenon_set_shape(call, 0, values->rank, values->dims);
}

static bool is_less(const TenonTensor *a, size_t i, const TenonTensor *b, size_t j)
{
    if (a->dtype == TENON_I64)
        return ((const int64_t *)a->data)[i] < ((const int64_t *)b->data)[j];
    if (a->dtype == TENON_U64)
        return ((const uint64_t *)a->data)[i] < ((const uint64_t *)b->data)[j];
    return element_read(a->dtype, a->data, i) < element_read(b->dtype, b->data, j);
}

static TenonStatus search_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const TenonTensor *sorted = call->inputs[0], *values = call->inputs[1], *y = call->outputs[0];
    size_t length = (size_t)sorted->dims[sorted->rank - 1];
    bool passes_equals = tenon_attr(call, "right_mode")->i != 0;

    (void)worker;
    for (size_t i = begin; i < end; i++) {
        size_t row = sorted->rank > 1 ? i / (size_t)values->dims[values->rank - 1] * length : 0;
        size_t low = 0, high = length;

        while (low < high) {
            size_t middle = low + (high - low) / 2;

            if (passes_equals ? !is_less(values, i, sorted, row + middle)
                              : is_less(sorted, row + middle, values, i))
                low = middle + 1;
            else
                high = middle;
        }
        element_write(y->dtype, y->data, i, (double)low);
    }
    return TENON_OK;
}

static TenonStatus search_run(TenonCall *call)
{
    return tenon_parallel_for(call, call->inputs[1]->n_elements, grain_for(64), search_task, call);
}

static const TenonOp search_sorted = {
    OPENVINO_OP("SearchSorted"),
    .signature = "sorted: T, values: T -> places: int32|int64",
    .attributes = "right_mode: int = 0, output_type: string = i64",
    .dtypes = TENON_NUMBERS,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer_types = search_infer_types,
    .infer = search_infer,
    .run = search_run,
};

static TenonStatus histc_infer_types(TenonCall *call)
{
    int64_t n_bins = tenon_attr(call, "bins")->i;
    double low = tenon_attr(call, "min")->f, high = tenon_attr(call, "max")->f;

    if (n_bins < 1 || n_bins > INT32_MAX || !(low <= high))
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "there cannot be %" PRId64 " bins from %g to %g", n_bins, low, high);
    return tenon_set_dtype(
        call, 0, tenon_attr(call, "preserve_input_type")->i ? call->inputs[0]->dtype : TENON_I32);
}

/* Equal bounds stand for those of the data, or if they are equal too, for 1 on either side. */
static TenonStatus histc_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *x = APPLY(patch, "Reshape", input_as(call, patch, 0, TENON_F64), INTS(patch, -1));
    TenonOperand *low = lower_scalar(patch, TENON_F64, tenon_attr(call, "min")->f);
    TenonOperand *high = lower_scalar(patch, TENON_F64, tenon_attr(call, "max")->f);
    int64_t n_bins = tenon_attr(call, "bins")->i;

    if (tenon_attr(call, "min")->f == tenon_attr(call, "max")->f) {
        low = APPLY(patch, "ReduceMin", x);
        high = APPLY(patch, "ReduceMax", x);

        TenonOperand *margin = lower_cast(patch, APPLY(patch, "Equal", low, high), TENON_F64);

        low = APPLY(patch, "Sub", low, margin);
        high = APPLY(patch, "Add", high, margin);
    }

    TenonOperand *counts = APPLY(patch, "And", APPLY(patch, "LessOrEqual", low, x),
                                 APPLY(patch, "LessOrEqual", x, high));
    TenonOperand *bin = APPLY(patch, "Mul", APPLY(patch, "Sub", x, low),
                              lower_scalar(patch, TENON_F64, (double)n_bins));

    bin = lower_cast(patch, APPLY(patch, "Div", bin, APPLY(patch, "Sub", high, low)), TENON_I64);
    bin = APPLY(patch, "Min", APPLY(patch, "Relu", bin), INTS(patch, n_bins - 1));

    TenonOperand *y = APPLY(patch, "Expand", INTS(patch, 0), INTS(patch, n_bins));

    y = APPLY(patch, "ScatterElements", y, bin, lower_cast(patch, counts, TENON_I64));
    tenon_node_set_string(y->producer, "reduction", "add");
    return lower_to(call, patch, lower_cast(patch, y, call->outputs[0]->dtype));
}

static TenonStatus multinomial_infer_types(TenonCall *call)
{
    return element_type_set(call, 0, "convert_type");
}

static TenonOperand *draw(const TenonCall *call, TenonGraph *patch, TenonOperand *shape)
{
    TenonOperand *y = APPLY(patch, "openvino::RandomUniform", shape,
                            lower_scalar(patch, TENON_F32, 0), lower_scalar(patch, TENON_F32, 1));

    tenon_node_set_string(y->producer, "output_type", "f32");
    tenon_node_set_attr(y->producer, "global_seed", tenon_attr(call, "global_seed"));
    tenon_node_set_attr(y->producer, "op_seed", tenon_attr(call, "op_seed"));
    return lower_cast(patch, y, TENON_F64);
}

/* With replacement, uniform numbers are sought among the running sums. Without, the classes run a
 * race whose times are exponential, at rates that are their weights. */
static TenonStatus multinomial_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *weights = input_as(call, patch, 0, TENON_F64),
                 *n_draws = input_as_list(call, patch, 1);
    TenonOperand *last_axis = INTS(patch, -1), *y;

    TENON_TRY(require_rank(call, 0, "probs", 2));
    TENON_TRY(require_scalar(call, 1, "num_samples"));
    if (tenon_attr(call, "log_probs")->i)
        weights = APPLY(patch, "Softmax", weights);
    if (tenon_attr(call, "with_replacement")->i) {
        TenonOperand *sums = APPLY(patch, "CumSum", weights, lower_scalar(patch, TENON_I64, -1));
        TenonOperand *shares =
            draw(call, patch, JOIN(patch, lower_dims(patch, weights, 0, 1), n_draws));

        y = APPLY(patch, "openvino::SearchSorted", sums,
                  APPLY(patch, "Mul", shares, APPLY(patch, "ReduceMax", sums, last_axis)));
        tenon_node_set_int(y->producer, "right_mode", 1);
    } else {
        TenonOperand *shares = draw(call, patch, APPLY(patch, "Shape", weights));
        TenonOperand *times = APPLY(
            patch, "Log", APPLY(patch, "Sub", lower_scalar(patch, TENON_F64, 1 - 0x1p-25), shares));

        y = largest_first(patch, APPLY(patch, "Div", times, weights), n_draws);
    }
    return lower_to(call, patch, lower_cast(patch, y, call->outputs[0]->dtype));
}

static const TenonOp multinomial = {
    OPENVINO_OP("Multinomial"),
    .signature = "probs: floats, num_samples: integers value -> classes: int32|int64",
    .attributes = "convert_type: string = i64, with_replacement: int, log_probs: int, "
                  "global_seed: int = 0, op_seed: int = 0",
    .infer_types = multinomial_infer_types,
    .expand = multinomial_expand,
};

const TenonOp *const standard_search_ops[] = {
    &search_sorted,
    LAYER("Histc", histc_expand, .signature = "x: numbers -> counts: numbers",
          .attributes = "bins: int = 100, min: float = 0, max: float = 0, "
                        "preserve_input_type: int = 1",
          .infer_types = histc_infer_types),
    &multinomial,
    NULL,
};
