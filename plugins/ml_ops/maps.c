/* CastMap and DictVectorizer, which turn a map into a row, and ZipMap, which turns rows into maps.
 */
#include <errno.h>
#include <glib.h>

#include "common/shape.h"
#include "ml_ops/families.h"
#include "ml_ops/lookup.h"

/* Room for any float32 as "%f". */
#define FLOAT_TEXT_BYTES 48

static List map_keys(const TenonValue *map)
{
    return list_of_tensor("the map's keys", map->items[0]);
}

static List map_values(const TenonValue *map)
{
    return list_of_tensor("the map's values", map->items[1]);
}

/* Fails unless input 0 is a map from one of @key_dtypes to one of @value_dtypes. */
static TenonStatus require_map(const TenonCall *call, uint64_t key_dtypes, uint64_t value_dtypes)
{
    const TenonValue *map = call->inputs[0], *value = map->item_type;

    if (!tenon_dtype_in(map->dtype, key_dtypes) || !value || value->kind != TENON_TENSOR ||
        !tenon_dtype_in(value->dtype, value_dtypes))
        return tenon_fail(call, TENON_UNSUPPORTED_TYPE, "the input cannot be %s",
                          tenon_describe(call, map));
    return TENON_OK;
}

static bool is_sparse(const TenonCall *call)
{
    return tenon_attr(call, "map_form")->i == 1;
}

static TenonStatus cast_map_infer_types(TenonCall *call)
{
    static const TenonDType targets[] = {TENON_F32, TENON_STRING, TENON_I64};
    int64_t length = tenon_attr(call, "max_map")->i;

    TENON_TRY(require_map(call, TENON_DTYPES(TENON_I64), TENON_DTYPES(TENON_F32, TENON_STRING)));
    if (is_sparse(call) && length < 1)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "max_map is %" PRId64 ", but must be at least 1", length);
    return tenon_set_dtype(call, 0, targets[tenon_attr(call, "cast_to")->i]);
}

static TenonStatus cast_map_infer(TenonCall *call)
{
    int64_t dims[] = {1, is_sparse(call) ? tenon_attr(call, "max_map")->i : TENON_UNKNOWN};

    return tenon_set_shape(call, 0, 2, dims);
}

/* Writes the number that @text starts with to element @to of @y. */
static TenonStatus text_parse(const TenonCall *call, const char *text, const TenonTensor *y,
                              size_t to)
{
    char *end;

    errno = 0;
    if (y->dtype == TENON_I64)
        ((int64_t *)y->data)[to] = g_ascii_strtoll(text, &end, 10);
    else
        ((float *)y->data)[to] = (float)g_ascii_strtod(text, &end);
    if (end == text || errno == ERANGE)
        return tenon_fail(call, TENON_INVALID_DATA, "\"%.100s\" is no %s", text,
                          tenon_dtype_name(y->dtype));
    return TENON_OK;
}

static TenonStatus value_cast(TenonCall *call, List values, size_t from, size_t to)
{
    const TenonTensor *y = call->outputs[0];

    if (values.dtype == y->dtype) {
        list_copy_element(values, from, y->data, to);
    } else if (values.dtype == TENON_STRING) {
        TenonString text = ((const TenonString *)values.data)[from];

        return text_parse(call, text.n_bytes > 0 ? text.bytes : "", y, to);
    } else if (y->dtype == TENON_STRING) {
        char *text = tenon_alloc(call, FLOAT_TEXT_BYTES, 1);

        if (!text)
            return TENON_OUT_OF_MEMORY;
        g_ascii_formatd(text, FLOAT_TEXT_BYTES, "%f", list_real_at(values, from));
        ((TenonString *)y->data)[to] = (TenonString){text, strlen(text)};
    } else {
        element_write(y->dtype, y->data, to, list_real_at(values, from));
    }
    return TENON_OK;
}

static TenonStatus cast_map_run(TenonCall *call)
{
    List keys = map_keys(call->inputs[0]);
    bool keys_are_places = is_sparse(call);
    Lookup sorted;

    TENON_TRY(lookup_new(call, keys, &sorted));
    TENON_TRY(lookup_require_distinct(call, &sorted, keys.name, TENON_INVALID_DATA));
    if (!keys_are_places)
        TENON_TRY(tenon_alloc_output(call, 0, 2, (int64_t[]){1, (int64_t)keys.n}));

    const TenonTensor *y = call->outputs[0];

    /* A place without a key holds zero, which ONNX Runtime spells so. */
    for (size_t i = 0; i < y->n_elements; i++) {
        if (y->dtype == TENON_STRING)
            ((TenonString *)y->data)[i] = (TenonString){"0.f", 3};
        else
            element_write(y->dtype, y->data, i, 0);
    }
    for (size_t i = 0; i < keys.n; i++) {
        int64_t place = keys_are_places ? sorted.entries[i].key.number : (int64_t)i;

        if (place < 0 || place >= y->dims[1])
            return tenon_fail(call, TENON_INVALID_DATA,
                              "key %" PRId64 " is out of range for max_map %" PRId64, place,
                              y->dims[1]);
        TENON_TRY(value_cast(call, map_values(call->inputs[0]), sorted.entries[i].position,
                             (size_t)place));
    }
    return TENON_OK;
}

static const TenonOp cast_map = {
    ML_OP_INIT,
    .name = "CastMap",
    .signature = "x: map -> y: float32|string|int64",
    .attributes = "cast_to: TO_FLOAT|TO_STRING|TO_INT64 = TO_FLOAT, "
                  "map_form: DENSE|SPARSE = DENSE, max_map: int = 1",
    .traits = TENON_PURE | TENON_PARTIAL_INPUTS,
    .infer_types = cast_map_infer_types,
    .infer = cast_map_infer,
    .run = cast_map_run,
};

/* The keys that a node's columns stand for. */
typedef struct {
    List keys;
    Lookup lookup;
} Vocabulary;

/* The `data` of the descriptor names the attributes for integers and for strings. */
static TenonStatus vocabulary_read(const TenonCall *call, List *out_keys)
{
    TENON_TRY(list_choose(call, 2, call->op->data, out_keys));
    return list_require_some(call, *out_keys);
}

static TenonStatus vocabulary_create(TenonCall *call)
{
    Vocabulary *vocabulary = tenon_alloc(call, 1, sizeof *vocabulary);

    if (!vocabulary)
        return TENON_OUT_OF_MEMORY;
    call->state = vocabulary;
    TENON_TRY(vocabulary_read(call, &vocabulary->keys));
    TENON_TRY(lookup_new(call, vocabulary->keys, &vocabulary->lookup));
    return lookup_require_distinct(call, &vocabulary->lookup, vocabulary->keys.name,
                                   TENON_INVALID_ATTRIBUTE);
}

static TenonStatus dict_infer_types(TenonCall *call)
{
    const TenonValue *map = call->inputs[0];
    List keys;

    TENON_TRY(require_map(call, KEY_DTYPES, KEY_DTYPES));
    TENON_TRY(vocabulary_read(call, &keys));
    TENON_TRY(keys_require_dtype(call, keys, map->dtype));
    return tenon_set_dtype(call, 0, map->item_type->dtype);
}

static TenonStatus dict_infer(TenonCall *call)
{
    List keys;

    TENON_TRY(vocabulary_read(call, &keys));
    return tenon_set_shape(call, 0, 2, (int64_t[]){1, (int64_t)keys.n});
}

/* A key outside the vocabulary is passed over, as scikit-learn does with an unseen feature. */
static TenonStatus dict_run(TenonCall *call)
{
    const Vocabulary *vocabulary = call->state;
    List keys = map_keys(call->inputs[0]), values = map_values(call->inputs[0]);
    const TenonTensor *y = call->outputs[0];

    memset(y->data, 0, tenon_tensor_n_bytes(y));
    for (size_t i = 0; i < keys.n; i++) {
        size_t column = lookup_find(&vocabulary->lookup, key_at(keys, i));

        if (column != LOOKUP_ABSENT)
            list_copy_element(values, i, y->data, column);
    }
    return TENON_OK;
}

static const TenonOp dict_vectorizer = {
    ML_OP_INIT,
    .name = "DictVectorizer",
    .signature = "x: map -> y: numbers|string",
    .attributes = "int64_vocabulary?: ints, string_vocabulary?: strings",
    .traits = TENON_PURE | TENON_PARTIAL_INPUTS,
    .data = (const char *const[]){"int64_vocabulary", "string_vocabulary"},
    .infer_types = dict_infer_types,
    .infer = dict_infer,
    .create = vocabulary_create,
    .run = dict_run,
};

static const TenonValue zipped_value = {TENON_VALUE_INIT, .dtype = TENON_F32};

static TenonValue zipped_map(List keys)
{
    return (TenonValue){TENON_VALUE_INIT, .kind = TENON_MAP, .dtype = keys.dtype,
                        .item_type = &zipped_value};
}

static TenonStatus zip_infer_types(TenonCall *call)
{
    List keys;

    TENON_TRY(vocabulary_read(call, &keys));

    TenonValue map = zipped_map(keys);

    return tenon_set_type(
        call, 0, &(TenonValue){TENON_VALUE_INIT, .kind = TENON_SEQUENCE, .item_type = &map});
}

static TenonStatus zip_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    List keys;

    TENON_TRY(vocabulary_read(call, &keys));
    if (x->rank < 1 || x->rank > 2 || !dims_agree(last_dim(x), (int64_t)keys.n))
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "the input must be a row or rows of %zu values, but is %s", keys.n,
                          tenon_describe(call, x));
    return TENON_OK;
}

static TenonStatus zip_run(TenonCall *call)
{
    List keys = ((const Vocabulary *)call->state)->keys;
    const TenonTensor *x = call->inputs[0];
    size_t n_rows = x->n_elements / keys.n;
    struct {
        TenonValue map, values;
        const TenonValue *items[2];
    } *rows = tenon_alloc(call, n_rows, sizeof *rows);
    const TenonValue **maps = tenon_alloc(call, n_rows, sizeof *maps);
    TenonValue map = zipped_map(keys);
    TenonTensor key_vector = {TENON_VALUE_INIT, .dtype = keys.dtype, .rank = 1,
                              .dims = &x->dims[x->rank - 1], .data = (void *)keys.data};

    if (!rows || !maps)
        return TENON_OUT_OF_MEMORY;
    for (size_t i = 0; i < n_rows; i++) {
        rows[i].values = key_vector;
        rows[i].values.dtype = TENON_F32;
        rows[i].values.data = (float *)x->data + i * keys.n;
        rows[i].items[0] = &key_vector;
        rows[i].items[1] = &rows[i].values;
        rows[i].map = map;
        rows[i].map.n_items = 2;
        rows[i].map.items = rows[i].items;
        maps[i] = &rows[i].map;
    }
    return tenon_set_output(call, 0,
                            &(TenonValue){TENON_VALUE_INIT, .kind = TENON_SEQUENCE,
                                          .item_type = &map, .n_items = n_rows, .items = maps});
}

static const TenonOp zip_map = {
    ML_OP_INIT,
    .name = "ZipMap",
    .signature = "x: float32 -> maps: sequence",
    .attributes = "classlabels_int64s?: ints, classlabels_strings?: strings",
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .data = (const char *const[]){"classlabels_int64s", "classlabels_strings"},
    .infer_types = zip_infer_types,
    .infer = zip_infer,
    .create = vocabulary_create,
    .run = zip_run,
};

const TenonOp *const ml_maps_ops[] = {&cast_map, &dict_vectorizer, &zip_map, NULL};
