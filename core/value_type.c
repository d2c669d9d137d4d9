/* The types and shapes of values. */
#include "value.h"

#include "abi.h"

void value_init(Value *value)
{
    value->pub = (TenonValue){TENON_VALUE_INIT, .rank = TENON_UNKNOWN, .dims = value->dims};
}

void value_clear(Value *value)
{
    owner_unref(value->pub.owner);
    if (value->pub.item_type)
        value_free((TenonValue *)value->pub.item_type);
    value_init(value);
}

static TenonStatus check_type(const TenonValue *type, int depth)
{
    if (!type || type->struct_size < FIRST_SIZE_TenonValue)
        return fail(TENON_INVALID_ARGUMENT, "a value is NULL, or lacks TENON_VALUE_INIT");
    TENON_TRY(ABI_CHECK(TenonValue, type->struct_size, TENON_INVALID_ARGUMENT));
    if (depth > MAX_TYPE_DEPTH)
        return fail(TENON_LIMIT_EXCEEDED, "a type nests deeper than %d", MAX_TYPE_DEPTH);
    if ((unsigned)type->kind > TENON_MAP)
        return fail(TENON_UNSUPPORTED_TYPE, "%u is no kind of value", (unsigned)type->kind);
    if (type->dtype != TENON_NO_DTYPE && tenon_dtype_info(type->dtype).n_bits == 0)
        return fail(TENON_UNSUPPORTED_TYPE, "there is no element type %d", (int)type->dtype);
    if (type->device != 0)
        return fail(TENON_UNSUPPORTED_TYPE, "device %d is unknown: data must be in host memory",
                    type->device);
    if (type->kind != TENON_TENSOR && type->item_type)
        return check_type(type->item_type, depth + 1);
    return TENON_OK;
}

/* @type may be @value itself, or part of it. */
static void copy_type(Value *value, const TenonValue *type)
{
    TenonKind kind = type->kind;
    TenonDType dtype = kind == TENON_TENSOR || kind == TENON_MAP ? type->dtype : TENON_NO_DTYPE;
    Value *item_type = NULL;

    if (kind != TENON_TENSOR && type->item_type) {
        item_type = g_new(Value, 1);
        value_init(item_type);
        copy_type(item_type, type->item_type);
    }
    value_drop_content(value);
    value_forget_shape(value);
    if (value->pub.item_type)
        value_free((TenonValue *)value->pub.item_type);
    value->pub.pitch = 0;
    value->pub.kind = kind;
    value->pub.dtype = dtype;
    value->pub.item_type = (TenonValue *)item_type;
}

TenonStatus value_set_type(Value *value, const TenonValue *type)
{
    TENON_TRY(check_type(type, 0));
    copy_type(value, type);
    return TENON_OK;
}

void value_forget_shape(Value *value)
{
    value->pub.rank = TENON_UNKNOWN;
    value->pub.n_elements = 0;
}

TenonStatus value_set_shape(Value *value, int rank, const int64_t *dims)
{
    if (rank < 0 || value->pub.kind != TENON_TENSOR) {
        value_forget_shape(value);
        return TENON_OK;
    }
    if (rank > TENON_MAX_RANK)
        return fail(TENON_LIMIT_EXCEEDED, "rank %d is above the limit of %d", rank, TENON_MAX_RANK);
    if (rank > 0 && !dims)
        return fail(TENON_INVALID_ARGUMENT, "a value of rank %d has no dims", rank);

    size_t product = 1, most = MAX_BYTES / MAX(tenon_dtype_size(value->pub.dtype), 1);
    bool has_elements = true;

    for (int axis = 0; axis < rank; axis++) {
        if (dims[axis] <= 0) {
            has_elements = false;
        } else if (__builtin_mul_overflow(product, dims[axis], &product) || product > most) {
            TenonValue huge = {.dtype = value->pub.dtype, .rank = rank, .dims = dims};

            return fail(TENON_OVERFLOW, "%s is more than any memory holds",
                        type_describe(&huge, NULL));
        }
    }
    for (int axis = 0; axis < rank; axis++)
        value->dims[axis] = dims[axis];
    value->pub.rank = rank;
    value->pub.n_elements = has_elements ? product : 0;
    return TENON_OK;
}

TenonStatus value_set_type_and_shape(Value *value, const TenonValue *type)
{
    TENON_TRY(check_type(type, 0));

    int rank = type->rank;
    const int64_t *dims = type->dims;

    copy_type(value, type);
    return value_set_shape(value, rank, dims);
}

void value_merge_shape(Value *value, const TenonValue *other)
{
    int64_t dims[TENON_MAX_RANK] = {0};

    for (int axis = 0; axis < other->rank; axis++) {
        int64_t own = value->pub.rank < 0 ? TENON_UNKNOWN : value->dims[axis];

        dims[axis] = own == TENON_UNKNOWN || other->dims[axis] >= 0 ? other->dims[axis] : own;
    }
    /* A shape that overflows only when merged is refused when it is planned. */
    if (other->rank >= 0)
        (void)value_set_shape(value, other->rank, dims);
}

bool type_is_known(const TenonValue *type)
{
    if (type->kind == TENON_TENSOR)
        return type->dtype != TENON_NO_DTYPE;
    return type->item_type && type_is_known(type->item_type);
}

bool types_equal(const TenonValue *a, const TenonValue *b)
{
    if (!a || !b || a->kind != b->kind)
        return false;
    if (a->kind == TENON_TENSOR)
        return a->dtype == b->dtype;
    return (a->kind != TENON_MAP || a->dtype == b->dtype) &&
           types_equal(a->item_type, b->item_type);
}

bool shapes_equal(const TenonValue *a, const TenonValue *b)
{
    if (a->kind != TENON_TENSOR)
        return true;
    for (int axis = 0; a->rank == b->rank && axis < a->rank; axis++)
        if (a->dims[axis] != b->dims[axis])
            return false;
    return a->rank == b->rank;
}

bool shapes_agree(const TenonValue *a, const TenonValue *b)
{
    if (a->kind != TENON_TENSOR || a->rank < 0 || b->rank < 0)
        return true;
    for (int axis = 0; a->rank == b->rank && axis < a->rank; axis++)
        if (a->dims[axis] >= 0 && b->dims[axis] >= 0 && a->dims[axis] != b->dims[axis])
            return false;
    return a->rank == b->rank;
}

const char *symbol_name(const GPtrArray *symbols, int64_t dim)
{
    uint64_t index = (uint64_t)(TENON_UNKNOWN - 1) - (uint64_t)dim;

    return symbols && index < symbols->len ? symbols->pdata[index] : NULL;
}

static void append_dims(GString *text, const TenonValue *type, const GPtrArray *symbols)
{
    g_string_append_c(text, '[');
    for (int axis = 0; axis < type->rank; axis++) {
        int64_t dim = type->dims[axis];
        const char *name = symbol_name(symbols, dim);

        if (axis > 0)
            g_string_append_c(text, ',');
        if (dim >= 0)
            g_string_append_printf(text, "%" PRId64, dim);
        else
            g_string_append(text, name ? name : "?");
    }
    g_string_append_c(text, ']');
}

static void append_type(GString *text, const TenonValue *type, const GPtrArray *symbols)
{
    if (!type || type->kind == TENON_TENSOR) {
        g_string_append(text, type && type->dtype ? tenon_dtype_name(type->dtype) : "?");
        if (type && type->rank >= 0)
            append_dims(text, type, symbols);
        return;
    }
    if (type->kind == TENON_MAP)
        g_string_append_printf(text, "map(%s,", tenon_dtype_name(type->dtype));
    else
        g_string_append(text, type->kind == TENON_SEQUENCE ? "sequence(" : "optional(");
    append_type(text, type->item_type, symbols);
    g_string_append_c(text, ')');
}

const char *type_describe(const TenonValue *type, const GPtrArray *symbols)
{
    static _Thread_local char texts[4][256];
    static _Thread_local unsigned turn;
    g_autoptr(GString) text = g_string_new(NULL);
    char *kept = texts[turn++ % G_N_ELEMENTS(texts)];

    append_type(text, type, symbols);
    g_strlcpy(kept, text->str, sizeof *texts);
    return kept;
}
