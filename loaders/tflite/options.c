/* An operator's options as attributes, and reading those of a builtin. */
#include "operator.h"

TenonStatus op_allocate(Op *op, size_t n_items, size_t item_size, void *out_pointer)
{
    void *items = g_try_malloc0_n(n_items + 1, item_size);

    if (!items)
        return op_fail(op, TENON_OUT_OF_MEMORY, "there is no memory for %zu items", n_items);
    g_ptr_array_add(op->storage, items);
    memcpy(out_pointer, (void *)&items, sizeof items);
    return TENON_OK;
}

const TenonAttr *option(const Op *op, const char *name)
{
    static const TenonAttr absent = {TENON_ATTR_INIT};

    for (guint i = 0; i < op->options->len; i++)
        if (strcmp(g_array_index(op->options, TenonAttr, i).name, name) == 0)
            return &g_array_index(op->options, TenonAttr, i);
    return &absent;
}

static TenonStatus read_list(Op *op, FlatVector items, bool are_floats, TenonAttr *attr)
{
    int64_t *ints;
    float *floats;

    TENON_TRY(loader_spend(op->loader, items.n / 16));
    TENON_TRY(op_allocate(op, items.n, sizeof *ints, &ints));
    TENON_TRY(op_allocate(op, items.n, sizeof *floats, &floats));
    for (size_t i = 0; i < items.n; i++) {
        ints[i] = flat_int_at(items, i);
        floats[i] = flat_float_at(items, i);
    }
    attr->kind = !items.bytes ? TENON_ATTR_NONE : are_floats ? TENON_ATTR_FLOATS : TENON_ATTR_INTS;
    attr->n_values = items.n;
    attr->ints = ints;
    attr->floats = floats;
    return TENON_OK;
}

static TenonStatus read_field(Op *op, FlatTable table, int place, const Field *field)
{
    static const size_t sizes[] = {[BYTE] = 1, [INT] = 4, [LONG] = 8};
    TenonAttr attr = {TENON_ATTR_INIT, .name = field->name};

    if (field->kind <= LONG) {
        attr.kind = TENON_ATTR_INT;
        attr.i = flat_int(table, place, sizes[field->kind], field->fallback);
        attr.f = (float)attr.i;
    } else if (field->kind == FLOAT) {
        attr.kind = TENON_ATTR_FLOAT;
        attr.f = flat_float(table, place);
    } else if (field->kind == TEXT) {
        attr.kind = TENON_ATTR_STRING;
        attr.s = flat_string(table, place);
        TENON_TRY(loader_spend(op->loader, strlen(attr.s) / 256));
    } else {
        TENON_TRY(read_list(op, flat_vector(table, place, 4), field->kind == FLOAT_LIST, &attr));
    }
    g_array_append_val(op->options, attr);
    return TENON_OK;
}

TenonStatus options_read_builtin(Op *op, FlatTable table, const Options *options)
{
    int tag_field = options->tag >= SECOND_UNION ? OPERATOR_OPTIONS_2_TAG : OPERATOR_OPTIONS_TAG;
    FlatTable fields = {table.file};

    /* As in LiteRT, the options of another operator count as none. */
    if ((uint8_t)flat_int(table, tag_field, 1, 0) == (uint8_t)options->tag)
        fields = flat_table(table, tag_field + 1);
    for (int place = 0; options->fields[place].name; place++)
        TENON_TRY(read_field(op, fields, place, &options->fields[place]));
    return TENON_OK;
}
