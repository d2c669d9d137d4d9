/* CategoryMapper, LabelEncoder and OneHotEncoder, which look each element up in a list. */
#include <math.h>

#include "ml_ops/families.h"
#include "ml_ops/lookup.h"

/* About what a look-up costs, for grain_for(). */
#define LOOKUP_COST 16

typedef struct {
    List keys, values;
    Lookup lookup;
    /* For a key that is absent: one element of the values' type. */
    union {
        TenonString text;
        double number;
    } fallback;
} Mapping;

/* The `data` of a descriptor: gives a node's keys and values. */
typedef struct {
    TenonStatus (*read)(TenonCall *call, Mapping *mapping);
} MappingKind;

/* Maps from whichever of the two has the input's type to the other. */
static void mapping_orient(const TenonCall *call, List strings, List ints, Mapping *mapping)
{
    bool is_from_strings = call->inputs[0]->dtype == TENON_STRING;

    strings.dtype = TENON_STRING; /* also where the attribute is left out */
    mapping->keys = is_from_strings ? strings : ints;
    mapping->values = is_from_strings ? ints : strings;
}

static TenonStatus categories_read(TenonCall *call, Mapping *mapping)
{
    mapping_orient(call, list_of_attr(call, "cats_strings"), list_of_attr(call, "cats_int64s"),
                   mapping);
    return TENON_OK;
}

/* The first LabelEncoder pairs each string with its position. */
static TenonStatus classes_read(TenonCall *call, Mapping *mapping)
{
    List classes = list_of_attr(call, "classes_strings");
    int64_t *positions = tenon_alloc(call, classes.n, sizeof *positions);

    if (!positions)
        return TENON_OUT_OF_MEMORY;
    for (size_t i = 0; i < classes.n; i++)
        positions[i] = (int64_t)i;
    mapping_orient(call, classes, (List){classes.name, TENON_I64, classes.n, positions}, mapping);
    return TENON_OK;
}

static TenonStatus pairs_read(TenonCall *call, Mapping *mapping)
{
    TENON_TRY(LIST_CHOOSE(call, &mapping->keys, "keys_int64s", "keys_floats", "keys_strings",
                          "keys_tensor"));
    TENON_TRY(LIST_CHOOSE(call, &mapping->values, "values_int64s", "values_floats",
                          "values_strings", "values_tensor"));
    return list_require_some(call, mapping->keys);
}

static TenonStatus fallback_read(const TenonCall *call, Mapping *mapping)
{
    List tensor = list_of_attr(call, "default_tensor");
    TenonDType dtype = mapping->values.dtype;
    const char *text = tenon_attr(call, "default_string")->s;

    TENON_TRY(list_allow_length(call, tensor, 1));
    if (tensor.n > 0 && tensor.dtype != dtype)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "default_tensor holds %s, but %s holds %s",
                          tenon_dtype_name(tensor.dtype), mapping->values.name,
                          tenon_dtype_name(dtype));
    if (tensor.n > 0)
        list_copy_element(tensor, 0, &mapping->fallback, 0);
    else if (dtype == TENON_STRING)
        mapping->fallback.text = (TenonString){text, strlen(text)};
    else if (dtype_is_integral(dtype))
        convert_from_integers(dtype, &mapping->fallback, 0, 1,
                              &tenon_attr(call, "default_int64")->i);
    else
        element_write(dtype, &mapping->fallback, 0, tenon_attr(call, "default_float")->f);
    return TENON_OK;
}

static TenonStatus mapping_infer_types(TenonCall *call)
{
    const MappingKind *kind = call->op->data;
    Mapping mapping;

    TENON_TRY(kind->read(call, &mapping));
    TENON_TRY(keys_require_dtype(call, mapping.keys, call->inputs[0]->dtype));
    TENON_TRY(list_require_length(call, mapping.values, mapping.keys.n));
    return tenon_set_dtype(call, 0, mapping.values.dtype);
}

static TenonStatus mapping_create(TenonCall *call)
{
    const MappingKind *kind = call->op->data;
    Mapping *mapping = tenon_alloc(call, 1, sizeof *mapping);

    if (!mapping)
        return TENON_OUT_OF_MEMORY;
    call->state = mapping;
    TENON_TRY(kind->read(call, mapping));
    TENON_TRY(fallback_read(call, mapping));
    return lookup_new(call, mapping->keys, &mapping->lookup);
}

static TenonStatus mapping_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const Mapping *mapping = call->state;
    List x = list_of_tensor("x", call->inputs[0]);
    List fallback = {.dtype = mapping->values.dtype, .n = 1, .data = &mapping->fallback};

    (void)worker;
    for (size_t i = begin; i < end; i++) {
        size_t position = lookup_find(&mapping->lookup, key_at(x, i));

        if (position == LOOKUP_ABSENT)
            list_copy_element(fallback, 0, call->outputs[0]->data, i);
        else
            list_copy_element(mapping->values, position, call->outputs[0]->data, i);
    }
    return TENON_OK;
}

static TenonStatus mapping_run(TenonCall *call)
{
    return tenon_parallel_for(call, call->inputs[0]->n_elements, grain_for(LOOKUP_COST),
                              mapping_task, call);
}

#define MAPPING_OP_INIT(read)                                                                      \
    ML_OP_INIT, .traits = TENON_PURE | TENON_ELEMENTWISE | TENON_PARTIAL_DIMS,                     \
                .signature = "x: numbers|string -> y: numbers|string",                             \
                .data = &(const MappingKind){read}, .infer_types = mapping_infer_types,            \
                .infer = tenon_infer_like_input, .create = mapping_create, .run = mapping_run

#define DEFAULT_ATTRIBUTES "default_int64: int = -1, default_string: string = _Unused"

static const TenonOp category_mapper = {
    MAPPING_OP_INIT(categories_read),
    .name = "CategoryMapper",
    .attributes = "cats_strings?: strings, cats_int64s?: ints, " DEFAULT_ATTRIBUTES,
};

static const TenonOp label_encoder_1 = {
    MAPPING_OP_INIT(classes_read),
    .name = "LabelEncoder",
    .until = 1,
    .attributes = "classes_strings?: strings, " DEFAULT_ATTRIBUTES,
};

static const TenonOp label_encoder = {
    MAPPING_OP_INIT(pairs_read),
    .name = "LabelEncoder",
    .since = 2,
    .attributes = "keys_int64s?: ints, keys_floats?: floats, keys_strings?: strings, "
                  "keys_tensor?: tensor, values_int64s?: ints, values_floats?: floats, "
                  "values_strings?: strings, values_tensor?: tensor, default_tensor?: tensor, "
                  "default_float: float = -0.0, " DEFAULT_ATTRIBUTES,
};

static TenonStatus one_hot_read(const TenonCall *call, List *out_categories)
{
    bool is_text = call->inputs[0]->dtype == TENON_STRING;

    TENON_TRY(LIST_CHOOSE(call, out_categories, "cats_int64s", "cats_strings"));
    TENON_TRY(list_require_some(call, *out_categories));
    return is_text == (out_categories->dtype == TENON_STRING)
               ? TENON_OK
               : keys_require_dtype(call, *out_categories, call->inputs[0]->dtype);
}

static TenonStatus one_hot_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    int64_t dims[TENON_MAX_RANK + 1];
    List categories;

    TENON_TRY(one_hot_read(call, &categories));
    for (int axis = 0; axis < x->rank; axis++)
        dims[axis] = x->dims[axis];
    dims[x->rank] = (int64_t)categories.n;
    return tenon_set_shape(call, 0, x->rank + 1, dims);
}

static TenonStatus one_hot_create(TenonCall *call)
{
    Lookup *lookup = tenon_alloc(call, 1, sizeof *lookup);
    List categories;

    call->state = lookup;
    TENON_TRY(one_hot_read(call, &categories));
    return lookup ? lookup_new(call, categories, lookup) : TENON_OUT_OF_MEMORY;
}

/* A float is cut towards zero; one that no integer holds is in no category. */
static size_t category_find(const Lookup *categories, List x, size_t index)
{
    if (!tenon_dtype_in(x.dtype, TENON_FLOATS))
        return lookup_find(categories, key_at(x, index));

    double value = list_real_at(x, index);

    return fabs(value) < 0x1p63 ? lookup_find(categories, (Key){(int64_t)value}) : LOOKUP_ABSENT;
}

static TenonStatus fail_for_unknown(const TenonCall *call, List x, size_t index)
{
    if (x.dtype != TENON_STRING)
        return tenon_fail(call, TENON_INVALID_DATA, "element %zu, %.17g, is in no category", index,
                          list_real_at(x, index));

    TenonString text = ((const TenonString *)x.data)[index];

    return tenon_fail(call, TENON_INVALID_DATA, "element %zu, \"%.*s\", is in no category", index,
                      (int)MIN(text.n_bytes, 100), text.bytes ? text.bytes : "");
}

static TenonStatus one_hot_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const Lookup *categories = call->state;
    List x = list_of_tensor("x", call->inputs[0]);
    float *y = call->outputs[0]->data;
    size_t n = categories->n_entries;
    bool allows_unknown = tenon_attr(call, "zeros")->i != 0;

    (void)worker;
    memset(y + begin * n, 0, (end - begin) * n * sizeof *y);
    for (size_t i = begin; i < end; i++) {
        size_t category = category_find(categories, x, i);

        if (category != LOOKUP_ABSENT)
            y[i * n + category] = 1;
        else if (!allows_unknown)
            return fail_for_unknown(call, x, i);
    }
    return TENON_OK;
}

static TenonStatus one_hot_run(TenonCall *call)
{
    const Lookup *categories = call->state;

    return tenon_parallel_for(call, call->inputs[0]->n_elements,
                              grain_for(LOOKUP_COST + categories->n_entries), one_hot_task, call);
}

static const TenonOp one_hot_encoder = {
    ML_OP_INIT,
    .name = "OneHotEncoder",
    .signature = "x: floats|signed|string -> y: float32",
    .attributes = "cats_int64s?: ints, cats_strings?: strings, zeros: int = 1",
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = one_hot_infer,
    .create = one_hot_create,
    .run = one_hot_run,
};

const TenonOp *const ml_encoders_ops[] = {&category_mapper, &label_encoder_1, &label_encoder,
                                          &one_hot_encoder, NULL};
