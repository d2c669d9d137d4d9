/* Resource variables and hash tables. Their handles are followed on load, and are gone in a run. */
#include "operator.h"

static TenonStatus put_handle(const Op *op, const char *key, const char *name)
{
    TenonOperand *handle = scalar(op, TENON_I32, 0);

    g_hash_table_insert(op->loader->variables_by_handle, handle,
                        variable_for(op->loader, key, name));
    return put_raw(op, 0, handle);
}

static TenonStatus follow_handle(const Op *op, Variable **out_variable)
{
    *out_variable = g_hash_table_lookup(op->loader->variables_by_handle, raw(op, 0));
    if (!*out_variable)
        return op_fail(op, TENON_UNSUPPORTED_OPERATOR,
                       "only a run could tell which resource '%s' stands for", op->inputs[0]->name);
    return TENON_OK;
}

static TenonStatus var_handle(Op *op)
{
    const char *container = option(op, "container")->s, *name = option(op, "shared_name")->s;
    g_autofree char *key = g_strdup_printf("variable %zu %s%s", strlen(container), container, name);

    return put_handle(op, key, *name ? name : op->outputs[0]->name);
}

static TenonStatus read_variable(Op *op)
{
    Variable *variable;

    TENON_TRY(follow_handle(op, &variable));
    variable_admit(variable, op->outputs[0]);
    return put_raw(op, 0, memory_read(op->scope->memory, variable));
}

static TenonStatus assign_variable(Op *op)
{
    Variable *variable;

    TENON_TRY(follow_handle(op, &variable));
    variable_admit(variable, op->inputs[1]);
    memory_write(op->scope->memory, variable, raw(op, 1));
    return TENON_OK;
}

static TenonStatus hashtable(Op *op)
{
    g_autofree char *key = g_strdup_printf("table %" PRId64, option(op, "table_id")->i);

    return put_handle(op, key, op->outputs[0]->name);
}

/* A table keeps what it is given first. */
static TenonStatus hashtable_import(Op *op)
{
    Variable *table;

    TENON_TRY(follow_handle(op, &table));
    if (!raw(op, 1)->is_constant || !raw(op, 2)->is_constant)
        return op_fail(op, TENON_UNSUPPORTED_OPERATOR, "its keys and values must be constants");
    if (!table->keys) {
        table->keys = raw(op, 1);
        table->items = raw(op, 2);
    }
    return TENON_OK;
}

static TenonStatus follow_table(const Op *op, Variable **out_table)
{
    TENON_TRY(follow_handle(op, out_table));
    if (!(*out_table)->keys)
        return op_fail(op, TENON_INVALID_GRAPH, "nothing has been imported into its table");
    return TENON_OK;
}

static TenonStatus hashtable_size(Op *op)
{
    Variable *table;

    TENON_TRY(follow_table(op, &table));
    return put_raw(op, 0, NODE("Shape", NODE("Unique", table->keys)));
}

static TenonStatus set_tensor(TenonNode *node, const char *name, TenonOperand *constant)
{
    const TenonValue *value;

    TENON_TRY(tenon_operand_value(constant, &value));

    int64_t length = (int64_t)value->n_elements;
    TenonValue vector = *value;

    vector.rank = 1;
    vector.dims = &length;
    tenon_node_set_attr(node, name,
                        &(TenonAttr){TENON_ATTR_INIT, .kind = TENON_ATTR_TENSOR, .value = &vector});
    return TENON_OK;
}

static TenonStatus hashtable_find(Op *op)
{
    TenonOperand *y = NODE("ai.onnx.ml::LabelEncoder", raw(op, 1));
    Variable *table;

    TENON_TRY(follow_table(op, &table));
    if (!raw(op, 2)->is_constant)
        return op_fail(op, TENON_UNSUPPORTED_OPERATOR, "its default must be a constant");
    TENON_TRY(loader_spend(op->loader, table->keys->type->n_elements / 64));
    TENON_TRY(set_tensor(y->producer, "keys_tensor", table->keys));
    TENON_TRY(set_tensor(y->producer, "values_tensor", table->items));
    TENON_TRY(set_tensor(y->producer, "default_tensor", raw(op, 2)));
    return put_raw(op, 0, y);
}

const Lowering resource_lowerings[] = {
    {"ASSIGN_VARIABLE", 2, 0, assign_variable},
    {"HASHTABLE", 0, 1, hashtable, .options = OPTIONS(107, {"table_id", INT})},
    {"HASHTABLE_FIND", 3, 1, hashtable_find},
    {"HASHTABLE_IMPORT", 3, 0, hashtable_import},
    {"HASHTABLE_SIZE", 1, 1, hashtable_size},
    {"READ_VARIABLE", 1, 1, read_variable},
    {"VAR_HANDLE", 0, 1, var_handle,
     .options = OPTIONS(111, {"container", TEXT}, {"shared_name", TEXT})},
    {NULL},
};
