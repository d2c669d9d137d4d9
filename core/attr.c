/* Attributes that own their contents. */
#include "attr.h"

#include "abi.h"

typedef struct {
    TenonAttr pub;
    Value storage; /* of a string, a list, a tensor or a type */
    char name[];
} Attr;

const TenonAttr no_attr = {TENON_ATTR_INIT, .name = ""};

static TenonStatus store_list(Attr *attr, TenonDType dtype, size_t n_values, const void *values)
{
    int64_t length = (int64_t)n_values;
    TenonValue list = {TENON_VALUE_INIT, .dtype = dtype, .rank = 1, .dims = &length,
                       .data = (void *)values};

    return value_assign(&attr->storage, &list);
}

static TenonStatus store_text(Attr *attr, const char *text, size_t n_bytes)
{
    TenonString string = {text, !text ? 0 : n_bytes ? n_bytes : strlen(text)};

    TENON_TRY(store_list(attr, TENON_STRING, 1, &string));
    attr->pub.n_values = string.n_bytes;
    attr->pub.s = ((const TenonString *)attr->storage.pub.data)->bytes;
    return TENON_OK;
}

static TenonStatus copy_contents(Attr *attr, const TenonAttr *source)
{
    TenonAttr *copy = &attr->pub;
    const TenonValue *stored = &attr->storage.pub;

    TENON_TRY(ABI_CHECK(TenonAttr, source->struct_size, TENON_INVALID_ARGUMENT));
    switch (source->kind) {
    case TENON_ATTR_INT:
        copy->i = source->i;
        return TENON_OK;
    case TENON_ATTR_FLOAT:
        copy->f = source->f;
        return TENON_OK;
    case TENON_ATTR_REFERENCE:
        copy->i = source->i;
        return store_text(attr, source->s, source->n_values);
    case TENON_ATTR_STRING:
        return store_text(attr, source->s, source->n_values);
    case TENON_ATTR_INTS:
        TENON_TRY(store_list(attr, TENON_I64, source->n_values, source->ints));
        copy->ints = stored->data;
        break;
    case TENON_ATTR_FLOATS:
        TENON_TRY(store_list(attr, TENON_F32, source->n_values, source->floats));
        copy->floats = stored->data;
        break;
    case TENON_ATTR_STRINGS:
        TENON_TRY(store_list(attr, TENON_STRING, source->n_values, source->strings));
        copy->strings = stored->data;
        break;
    case TENON_ATTR_TENSOR:
        copy->value = stored;
        TENON_TRY(value_assign(&attr->storage, source->value));
        return value_is_aligned(stored) ? TENON_OK : value_copy_content(&attr->storage);
    case TENON_ATTR_TYPE:
        copy->value = stored;
        return value_set_type_and_shape(&attr->storage, source->value);
    case TENON_ATTR_GRAPH:
        copy->graph = source->graph;
        return TENON_OK;
    default:
        return fail(TENON_INVALID_ARGUMENT, "%u is no kind of attribute", (unsigned)source->kind);
    }
    copy->n_values = source->n_values;
    return TENON_OK;
}

TenonStatus attr_new(const char *name, const TenonAttr *source, TenonAttr **out_attr)
{
    size_t name_size = strlen(name) + 1;
    Attr *attr = g_malloc(sizeof *attr + name_size);

    memcpy(attr->name, name, name_size);
    attr->pub = (TenonAttr){TENON_ATTR_INIT, .name = attr->name, .kind = source->kind};
    value_init(&attr->storage);

    TenonStatus status = error_in(copy_contents(attr, source), "attribute '%s'", name);

    *out_attr = &attr->pub;
    if (status != TENON_OK)
        g_clear_pointer(out_attr, attr_free);
    return status;
}

void attr_free(gpointer attr)
{
    value_clear(&((Attr *)attr)->storage);
    g_free(attr);
}

size_t attr_size(const char *name)
{
    return sizeof(Attr) + strlen(name) + 1 + ALIGNMENT;
}

size_t attr_n_bytes(const TenonAttr *attr)
{
    return value_n_bytes(&((const Attr *)attr)->storage.pub);
}

TenonAttr *attr_find(const GPtrArray *attrs, const char *name)
{
    for (guint i = 0; i < attrs->len; i++) {
        TenonAttr *attr = attrs->pdata[i];

        if (attr->name[0] == name[0] && strcmp(attr->name, name) == 0)
            return attr;
    }
    return NULL;
}

const char *attr_kind_name(TenonAttrKind kind)
{
    static const char *const names[] = {"nothing", "int",    "float",    "string",
                                        "ints",    "floats", "strings",  "tensor",
                                        "type",    "graph",  "reference"};

    return names[kind];
}
