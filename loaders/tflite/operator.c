/* Reading one operator, and handing it to its lowering or to a plugin. */
#include "operator.h"

enum { CODE_OF_CUSTOM = 32, FIRST_WIDE_CODE = 127 };

static void op_clear(Op *op)
{
    g_array_unref(op->options);
    g_ptr_array_unref(op->storage);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Op, op_clear)

void op_set_message(const Op *op, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    tenon_set_message(op->graph, "operator %zu (%s) of subgraph %" PRId64 ": %s", op->index,
                      op->name, op->scope->index, cause);
}

static const char *keep(Op *op, char *text)
{
    g_ptr_array_add(op->storage, text);
    return text;
}

static TenonStatus read_name(Op *op, FlatTable table)
{
    FlatVector codes = flat_vector(op->loader->model, MODEL_OPERATOR_CODES, TABLES);
    FlatTable entry = flat_table_at(codes, (size_t)flat_int(table, OPERATOR_CODE, 4, 0));
    int64_t code = flat_int(entry, CODE_WORD, 4, 0), byte = flat_int(entry, CODE_BYTE, 1, 0);

    /* Old files have the byte alone, and Circle's own codes are negative. */
    if (code < FIRST_WIDE_CODE && byte != 0 && byte != FIRST_WIDE_CODE)
        code = byte;
    op->is_custom = code == CODE_OF_CUSTOM;
    op->name =
        op->is_custom ? flat_string(entry, CODE_CUSTOM) : builtin_name(code, op->loader->is_circle);
    if (!op->name)
        op->name = keep(op, g_strdup_printf("BUILTIN_%" PRId64, code));
    if (!*op->name)
        return malformed(op->loader, "a custom operator has no name");
    return loader_spend(op->loader, 1 + strlen(op->name) / 16);
}

static TenonStatus read_operands(Op *op, FlatTable table)
{
    FlatVector inputs = flat_vector(table, OPERATOR_INPUTS, sizeof(int32_t));
    FlatVector outputs = flat_vector(table, OPERATOR_OUTPUTS, sizeof(int32_t));

    TENON_TRY(loader_spend(op->loader, inputs.n + outputs.n));
    TENON_TRY(op_allocate(op, op->n_inputs = inputs.n, sizeof *op->inputs, &op->inputs));
    TENON_TRY(op_allocate(op, inputs.n, sizeof *op->operands, &op->operands));
    TENON_TRY(op_allocate(op, op->n_outputs = outputs.n, sizeof *op->outputs, &op->outputs));
    for (size_t i = 0; i < inputs.n; i++) {
        if (flat_int_at(inputs, i) == -1)
            continue;
        TENON_TRY(tensor_find(op->scope, flat_int_at(inputs, i), &op->inputs[i]));
        TENON_TRY(scope_read(op->scope, op->inputs[i], &op->operands[i]));
        TENON_TRY(loader_spend(op->loader, op->inputs[i]->scales.n / 1024));
    }
    for (size_t i = 0; i < outputs.n; i++)
        TENON_TRY(tensor_find(op->scope, flat_int_at(outputs, i), &op->outputs[i]));
    return TENON_OK;
}

static FlatVector custom_options(FlatTable table)
{
    uint64_t offset = (uint64_t)flat_int(table, OPERATOR_LARGE_OPTIONS_OFFSET, 8, 0);

    if (offset > 1)
        return flat_span(table.file, offset,
                         (uint64_t)flat_int(table, OPERATOR_LARGE_OPTIONS_SIZE, 8, 0));
    return flat_vector(table, OPERATOR_CUSTOM_OPTIONS, 1);
}

static TenonStatus check_arity(const Op *op, const Lowering *lowering)
{
    for (size_t i = 0; i < lowering->n_inputs; i++)
        if (!raw(op, i))
            return op_fail(op, TENON_INVALID_GRAPH, "input %zu is absent", i);
    if (op->n_outputs < lowering->n_outputs)
        return op_fail(op, TENON_INVALID_GRAPH, "it needs %zu outputs, but has %zu",
                       lowering->n_outputs, op->n_outputs);
    return TENON_OK;
}

/* An operator that nobody serves becomes a node too, so that compiling lists them all. */
static TenonStatus lower(Op *op, FlatTable table)
{
    const char *served =
        op->is_custom ? tenon_graph_find_opcode(op->graph, "tflite", op->name) : NULL;
    const Lowering *lowering = served ? NULL : lowering_find(op->name, op->is_custom);

    TENON_TRY(read_operands(op, table));
    if (op->is_custom)
        TENON_TRY(options_read_custom(op, custom_options(table)));
    else if (lowering && lowering->options)
        TENON_TRY(options_read_builtin(op, table, lowering->options));

    op->opcode = lowering ? lowering->opcode : served;
    if (!op->opcode)
        op->opcode = keep(op, g_strconcat("tflite::", op->name, NULL));
    if (lowering) {
        TENON_TRY(check_arity(op, lowering));
        return lowering->lower(op);
    }
    if (!served && g_str_has_prefix(op->name, "Flex"))
        tenon_graph_warn(op->graph,
                         "%s is a Flex operator, which needs TensorFlow itself: convert the model "
                         "without SELECT_TF_OPS, or write a plugin with an operator of that name",
                         op->name);
    return lower_to_plugin(op);
}

TenonStatus operator_lower(Scope *scope, size_t index, FlatTable table)
{
    g_auto(Op) op = {
        .loader = scope->loader,
        .scope = scope,
        .index = index,
        .graph = scope->memory->graph,
        .options = g_array_new(FALSE, FALSE, sizeof(TenonAttr)),
        .storage = g_ptr_array_new_with_free_func(g_free),
    };
    size_t first_node = op.graph->n_nodes;

    TENON_TRY(read_name(&op, table));
    TENON_TRY(lower(&op, table));

    /* So that an error in any of its nodes names it. */
    for (size_t i = first_node; i < op.graph->n_nodes; i++) {
        g_autofree char *name = g_strdup_printf("%s_%zu/%zu", op.name, index, op.loader->n_nodes++);

        if (!*op.graph->nodes[i]->name)
            tenon_node_set_name(op.graph->nodes[i], name);
    }
    return TENON_OK;
}
