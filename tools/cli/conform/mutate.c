/* Variations of a good node that an operator must take or refuse, but survive. */
#include <math.h>

#include "conform/sample.h"

typedef struct {
    const Sample *sample;
    SampleVisitor visit;
    const void *context;
    GRand *rand;
} Mutator;

static bool is_tensor(const TenonValue *value)
{
    return value && value->kind == TENON_TENSOR;
}

/* Visits the sample with a made-up tensor for input @index, or for all that were like it. */
static TenonStatus try_input(const Mutator *mutator, size_t index, const TenonValue *like,
                             bool changes_twins)
{
    const TenonValue *old = mutator->sample->inputs[index];
    g_autoptr(TenonValue) tensor =
        generate_tensor(like->dtype, like->rank, like->dims, mutator->rand);
    Sample variation = *mutator->sample;

    if (!tensor)
        return TENON_OK;
    for (size_t i = 0; i < variation.n_inputs; i++) {
        const TenonValue *other = variation.inputs[i];

        if (i == index ||
            (changes_twins && is_tensor(other) && other->dtype == old->dtype &&
             other->rank == old->rank &&
             memcmp(other->dims, old->dims, (size_t)old->rank * sizeof *old->dims) == 0))
            variation.inputs[i] = tensor;
    }
    return mutator->visit(&variation, mutator->context);
}

static TenonStatus try_dim(const Mutator *mutator, size_t index, int axis, int64_t dim,
                           bool changes_twins)
{
    TenonValue like = *mutator->sample->inputs[index];
    int64_t dims[TENON_MAX_RANK];

    like.dims = memcpy(dims, like.dims, (size_t)like.rank * sizeof *dims);
    dims[axis] = dim;
    return try_input(mutator, index, &like, changes_twins);
}

/* Gives every axis of the size @dim in every input @new_dim, as another batch size would. */
static TenonStatus try_resized(const Mutator *mutator, int64_t dim, int64_t new_dim,
                               bool keeps_constants)
{
    g_autoptr(GPtrArray) made = values_new();
    Sample variation = *mutator->sample;

    for (size_t i = 0; i < variation.n_inputs; i++) {
        const TenonValue *input = variation.inputs[i];
        int64_t dims[TENON_MAX_RANK];
        bool has_dim = false;

        for (int axis = 0; is_tensor(input) && axis < input->rank; axis++) {
            has_dim |= input->dims[axis] == dim;
            dims[axis] = input->dims[axis] == dim ? new_dim : input->dims[axis];
        }
        if (has_dim && !(keeps_constants && variation.is_constant[i]))
            g_ptr_array_add(made, variation.inputs[i] = generate_tensor(input->dtype, input->rank,
                                                                        dims, mutator->rand));
    }
    return mutator->visit(&variation, mutator->context);
}

TenonStatus mutate_to_smaller(const Sample *sample, SampleVisitor visit, const void *context)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    Mutator mutator = {sample, visit, context, rand};
    const TenonValue *first = sample->n_inputs > 0 ? sample->inputs[0] : NULL;

    for (int axis = 0; is_tensor(first) && !sample->is_constant[0] && axis < first->rank; axis++)
        if (first->dims[axis] > 1 && (axis == 0 || axis == first->rank - 1))
            TENON_TRY(try_resized(&mutator, first->dims[axis], first->dims[axis] / 2, true));
    return TENON_OK;
}

TenonStatus mutate_to_empty(const Sample *sample, SampleVisitor visit, const void *context)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    Mutator mutator = {sample, visit, context, rand};

    for (size_t i = 0; i < sample->n_inputs; i++) {
        for (int axis = 0; is_tensor(sample->inputs[i]) && axis < sample->inputs[i]->rank; axis++) {
            TENON_TRY(try_dim(&mutator, i, axis, 0, true));
            if (sample->n_inputs > 1)
                TENON_TRY(try_resized(&mutator, sample->inputs[i]->dims[axis], 0, false));
        }
    }
    return TENON_OK;
}

static TenonStatus try_shapes(const Mutator *mutator, size_t index)
{
    const TenonValue *input = mutator->sample->inputs[index];
    int64_t dims[TENON_MAX_RANK + 1] = {2};
    TenonValue like = *input;

    memcpy(dims + 1, input->dims, (size_t)input->rank * sizeof *dims);
    for (like.rank = 0; like.rank <= MIN(input->rank + 1, TENON_MAX_RANK); like.rank++) {
        like.dims = dims + 1 + input->rank - like.rank;
        if (like.rank != input->rank)
            TENON_TRY(try_input(mutator, index, &like, like.rank % 2));
    }
    for (int axis = 0; axis < input->rank; axis++) {
        TENON_TRY(try_dim(mutator, index, axis, input->dims[axis] + 1, false));
        TENON_TRY(try_dim(mutator, index, axis, input->dims[axis] / 2, false));
    }
    return TENON_OK;
}

static TenonStatus try_types(const Mutator *mutator, size_t index)
{
    static const TenonDType dtypes[] = {TENON_F32, TENON_U8, TENON_I64, TENON_STRING, TENON_I4};
    TenonValue like = *mutator->sample->inputs[index];

    for (size_t i = 0; i < G_N_ELEMENTS(dtypes); i++) {
        like.dtype = dtypes[i];
        TENON_TRY(try_input(mutator, index, &like, true));
    }
    return TENON_OK;
}

static const int64_t odd_integers[] = {0, -1, 100, -100, INT64_C(1) << 40, INT64_MAX, INT64_MIN};

/* Such inputs are indices, axes and sizes. */
static TenonStatus try_integers(const Mutator *mutator, size_t index)
{
    const TenonValue *input = mutator->sample->inputs[index];

    if ((input->dtype != TENON_I64 && input->dtype != TENON_I32) || input->n_elements == 0)
        return TENON_OK;
    for (size_t i = 0; i < G_N_ELEMENTS(odd_integers); i++) {
        g_autoptr(TenonValue) odd = NULL;
        TenonValue unshared = *input;
        Sample variation = *mutator->sample;

        unshared.owner = NULL;
        TENON_TRY(tenon_value_new(sample_cli->runtime, &unshared, &odd));
        if (input->dtype == TENON_I64)
            *(int64_t *)odd->data = odd_integers[i];
        else
            *(int32_t *)odd->data = (int32_t)CLAMP(odd_integers[i], INT32_MIN, INT32_MAX);
        variation.inputs[index] = odd;
        TENON_TRY(mutator->visit(&variation, mutator->context));
    }
    return TENON_OK;
}

static TenonStatus try_attr(const Mutator *mutator, const TenonAttrSpec *spec, TenonAttr attr)
{
    Sample variation = *mutator->sample;

    attr.struct_size = sizeof attr;
    attr.name = spec->name;
    attr.kind = spec->kind;
    variation.altered = &attr;
    return mutator->visit(&variation, mutator->context);
}

static TenonStatus try_lists(const Mutator *mutator, const TenonAttrSpec *spec)
{
    const TenonAttr *old = tenon_node_attr(mutator->sample->node, spec->name);
    size_t n_values = MAX(old->n_values, 1);
    g_autofree int64_t *ints = g_new0(int64_t, n_values + 1);
    g_autofree float *floats = g_new0(float, n_values + 1);
    TenonAttr attr = {.ints = spec->kind == TENON_ATTR_INTS ? ints : NULL,
                      .floats = spec->kind == TENON_ATTR_FLOATS ? floats : NULL};

    for (size_t i = 0; i <= n_values; i++) {
        ints[i] = old->ints && i < old->n_values ? old->ints[i] : 1;
        floats[i] = old->floats && i < old->n_values ? old->floats[i] : 1;
    }
    TENON_TRY(try_attr(mutator, spec, attr));
    for (attr.n_values = n_values - 1; attr.n_values <= n_values + 1; attr.n_values += 2)
        TENON_TRY(try_attr(mutator, spec, attr));
    attr.n_values = n_values;
    for (size_t i = 0; i < G_N_ELEMENTS(odd_integers); i++) {
        ints[0] = odd_integers[i];
        floats[0] = (float)odd_integers[i];
        TENON_TRY(try_attr(mutator, spec, attr));
    }
    return TENON_OK;
}

static TenonStatus try_attrs(const Mutator *mutator, const TenonAttrSpec *spec)
{
    static const float odd_floats[] = {0, -1, 1e30F, INFINITY, NAN};

    for (size_t i = 0; spec->kind == TENON_ATTR_INT && i < G_N_ELEMENTS(odd_integers); i++)
        TENON_TRY(try_attr(mutator, spec, (TenonAttr){.i = odd_integers[i]}));
    for (size_t i = 0; spec->kind == TENON_ATTR_FLOAT && i < G_N_ELEMENTS(odd_floats); i++)
        TENON_TRY(try_attr(mutator, spec, (TenonAttr){.f = odd_floats[i]}));
    if (spec->kind == TENON_ATTR_STRING)
        return try_attr(mutator, spec, (TenonAttr){.s = ""});
    if (spec->kind == TENON_ATTR_INTS || spec->kind == TENON_ATTR_FLOATS)
        return try_lists(mutator, spec);
    return TENON_OK;
}

TenonStatus mutate_to_wrong(const Sample *sample, SampleVisitor visit, const void *context)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    Mutator mutator = {sample, visit, context, rand};

    for (size_t i = 0; i < sample->n_inputs; i++) {
        Sample without = *sample;

        without.inputs[i] = NULL;
        TENON_TRY(visit(&without, context));
        if (!is_tensor(sample->inputs[i]))
            continue;
        TENON_TRY(try_types(&mutator, i));
        TENON_TRY(try_shapes(&mutator, i));
        TENON_TRY(try_integers(&mutator, i));
    }
    for (guint i = 0; i < sample->probe->attrs->len; i++)
        TENON_TRY(try_attrs(&mutator, sample->probe->attrs->pdata[i]));
    return TENON_OK;
}
