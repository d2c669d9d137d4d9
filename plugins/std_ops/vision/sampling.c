/* What the operators that read an image between its pixels share. */
#include "std_ops/vision/sampling.h"

#include "common/convert.h"
#include "common/lower.h"
#include "common/util.h"

static TenonOperand *round_and_saturate(TenonGraph *patch, TenonOperand *x, TenonDType wide,
                                        TenonDType dtype)
{
    double lowest, highest;

    convert_range(dtype, &lowest, &highest);
    /* The largest 64-bit integers round up, out of their type's range. */
    if (tenon_dtype_size(dtype) == 8)
        highest = nextafter(highest, 0);
    return APPLY(patch, "Clip", APPLY(patch, "Round", x), lower_scalar(patch, wide, lowest),
                 lower_scalar(patch, wide, highest));
}

TenonStatus lower_blended(TenonCall *call, TenonGraph *patch)
{
    TenonDType dtype = call->inputs[0]->dtype;

    if (dtype == TENON_STRING)
        return tenon_fail(call, TENON_UNSUPPORTED_TYPE, "mode %s cannot blend strings",
                          tenon_attr(call, "mode")->s);
    if (!dtype_is_integral(dtype))
        return lower_widen(call, patch);

    TenonDType wide = tenon_dtype_size(dtype) <= 2 ? TENON_F32 : TENON_F64;
    TenonNode *copy = tenon_graph_copy_node(patch, call->node);

    tenon_node_set_input(copy, 0, lower_cast(patch, copy->inputs[0], wide));
    return lower_to(
        call, patch,
        lower_cast(patch, round_and_saturate(patch, copy->outputs[0], wide, dtype), dtype));
}

/* As many taps as stay in the first-level cache beside the pixels, and the most for one sample. */
enum { CACHED_TAPS = 1024, MAX_SAMPLE_TAPS = 1 << 16 };

typedef struct {
    size_t n_samples, n_taps; /* that a worker has room for */
    size_t ends_offset, taps_offset;
} StencilsPlan;

TenonStatus stencils_prepare(TenonCall *call, size_t n_axis_taps, int n_axes)
{
    StencilsPlan *plan = tenon_alloc(call, 1, sizeof *plan);
    size_t n_sample_taps = 1;

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    for (int i = 0; i < n_axes; i++)
        n_sample_taps *= n_axis_taps;
    if (n_sample_taps > MAX_SAMPLE_TAPS)
        return tenon_fail(call, TENON_LIMIT_EXCEEDED,
                          "a sample over %d axes would blend %zu pixels, above the limit of %d",
                          n_axes, n_sample_taps, MAX_SAMPLE_TAPS);
    plan->n_samples = divide_up(CACHED_TAPS, n_sample_taps);
    plan->n_taps = plan->n_samples * n_sample_taps;
    call->plan = plan;
    call->n_flops = 2 * (double)call->outputs[0]->n_elements * (double)n_sample_taps;
    TENON_TRY(tenon_reserve_scratch(call, call->n_workers * plan->n_samples, sizeof(size_t),
                                    &plan->ends_offset));
    return tenon_reserve_scratch(call, call->n_workers * plan->n_taps, sizeof(Tap),
                                 &plan->taps_offset);
}

size_t stencils_capacity(const TenonCall *call)
{
    return ((const StencilsPlan *)call->plan)->n_samples;
}

Stencils stencils_begin(const TenonCall *call, size_t worker)
{
    const StencilsPlan *plan = call->plan;

    return (Stencils){
        .ends = (size_t *)tenon_scratch(call, plan->ends_offset) + worker * plan->n_samples,
        .taps = (Tap *)tenon_scratch(call, plan->taps_offset) + worker * plan->n_taps,
    };
}

static size_t first_tap(const Stencils *stencils, size_t sample)
{
    return sample > 0 ? stencils->ends[sample - 1] : 0;
}

void stencils_add(Stencils *stencils, double weight)
{
    size_t first = first_tap(stencils, stencils->n_samples);

    stencils->taps[first] = (Tap){0, weight};
    stencils->ends[stencils->n_samples++] = first + 1;
}

void stencils_extend(Stencils *stencils, size_t n_pixels, size_t n_taps, const Tap *taps)
{
    size_t sample = stencils->n_samples - 1, first = first_tap(stencils, sample);
    size_t n_outer = stencils->ends[sample] - first;
    Tap *product = stencils->taps + first;

    /* Backwards, so that no tap is overwritten before it is read. */
    for (size_t i = n_outer; i-- > 0;) {
        Tap outer = product[i];

        for (size_t t = 0; t < n_taps; t++)
            product[i * n_taps + t] =
                (Tap){outer.index * n_pixels + taps[t].index, outer.weight * taps[t].weight};
    }
    stencils->ends[sample] = first + n_outer * n_taps;
}

/* Blends one real of each element, where an element has @n_reals. */
SPECIALISED void blend_reals(bool is_double, size_t n_reals, const Stencils *stencils,
                             const void *x, void *y)
{
    for (size_t i = 0, t = 0; i < stencils->n_samples; i++) {
        double sum = 0;

        for (; t < stencils->ends[i]; t++)
            sum += stencils->taps[t].weight *
                   real_read(is_double, x, stencils->taps[t].index * n_reals);
        real_write(is_double, y, i * n_reals, sum);
    }
}

void stencils_blend(const Stencils *stencils, const TenonTensor *x, size_t x_first,
                    const TenonTensor *y, size_t y_first)
{
    size_t size = tenon_dtype_size(x->dtype), n_reals = dtype_n_reals(x->dtype);
    const char *from = (const char *)x->data + x_first * size;
    char *to = (char *)y->data + y_first * size;

    if (x->dtype == TENON_F32) {
        blend_reals(false, 1, stencils, from, to);
        return;
    }
    for (size_t at = 0; at < size; at += size / n_reals)
        blend_reals(dtype_has_doubles(x->dtype), n_reals, stencils, from + at, to + at);
}

void stencils_copy(const Stencils *stencils, const TenonTensor *x, size_t x_first,
                   const TenonTensor *y, size_t y_first)
{
    size_t size = tenon_dtype_size(x->dtype);
    const char *from = (const char *)x->data + x_first * size;
    char *to = (char *)y->data + y_first * size;

    for (size_t i = 0, t = 0; i < stencils->n_samples; i++, to += size) {
        if (t < stencils->ends[i])
            memcpy(to, from + stencils->taps[t++].index * size, size);
        else
            memset(to, 0, size);
    }
}
