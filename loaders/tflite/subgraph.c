/* Walking a subgraph, and keeping track of the operand that each of its tensors is. */
#include "loader.h"

#define MAX_DEPTH 60

TenonStatus scope_init(Scope *scope, Loader *loader, const Scope *outer, Memory *memory,
                       int64_t index)
{
    FlatVector subgraphs = flat_vector(loader->model, MODEL_SUBGRAPHS, TABLES);

    if ((size_t)index >= subgraphs.n)
        return malformed(loader, "the model has %zu subgraphs, and none numbered %" PRId64,
                         subgraphs.n, index);
    if (outer && outer->depth == MAX_DEPTH)
        return tenon_fail(loader->source, TENON_LIMIT_EXCEEDED,
                          "subgraphs nest deeper than %d: does subgraph %" PRId64 " call itself?",
                          MAX_DEPTH, index);
    *scope = (Scope){
        .loader = loader,
        .memory = memory,
        .depth = outer ? outer->depth + 1 : 0,
        .index = index,
        .table = flat_table_at(subgraphs, (size_t)index),
        .operands = g_hash_table_new(NULL, NULL),
        .awaited = g_hash_table_new(NULL, NULL),
    };
    return loader_spend(loader, 1 + scope_ends(scope, SUBGRAPH_INPUTS).n +
                                    scope_ends(scope, SUBGRAPH_OUTPUTS).n);
}

void scope_clear(Scope *scope)
{
    g_clear_pointer(&scope->operands, g_hash_table_unref);
    g_clear_pointer(&scope->awaited, g_hash_table_unref);
}

static TenonStatus read_variable(Scope *scope, Tensor *tensor, TenonOperand **out_operand)
{
    Variable *variable = variable_of_tensor(scope->loader, tensor);
    TenonGraph *top = scope->loader->graph;

    if (!variable->initial && tensor->data.n > 0) {
        TENON_TRY(constant_read(scope->loader, tensor));
        variable->initial = tensor->constant;
    } else if (!variable->initial && tensor_is_quantized(tensor) && tensor->scales.n == 1) {
        variable->initial = tensor_zero_point(top, tensor);
    }
    *out_operand = memory_read(scope->memory, variable);
    return TENON_OK;
}

TenonStatus scope_read(Scope *scope, Tensor *tensor, TenonOperand **out_operand)
{
    if ((*out_operand = g_hash_table_lookup(scope->operands, tensor)))
        return TENON_OK;
    if (tensor->is_variable)
        return read_variable(scope, tensor, out_operand);
    if (tensor_is_constant(tensor)) {
        TENON_TRY(constant_read(scope->loader, tensor));
        *out_operand = tensor->constant;
        return TENON_OK;
    }
    /* Circle's operators may come in any order. */
    *out_operand = tenon_graph_add_operand(scope->memory->graph, tensor->name);
    g_hash_table_insert(scope->operands, tensor, *out_operand);
    g_hash_table_add(scope->awaited, tensor);
    return TENON_OK;
}

void scope_write(Scope *scope, Tensor *tensor, TenonOperand *operand)
{
    TenonGraph *graph = scope->memory->graph;
    TenonOperand *former = g_hash_table_lookup(scope->operands, tensor);

    if (tensor->is_variable && !former)
        return memory_write(scope->memory, variable_of_tensor(scope->loader, tensor), operand);
    if (g_hash_table_remove(scope->awaited, tensor)) {
        tenon_graph_add_node(graph, "Identity", TENON_NEWEST_OPSET, NULL, 1, &operand, 1, &former);
        operand = former;
    } else if (scope->depth == 0 &&
               !g_hash_table_contains(scope->loader->variables_by_handle, operand)) {
        /* The host may name any tensor of the top level. */
        if (!operand->producer || *operand->name)
            operand = APPLY(graph, "Identity", operand);
        tenon_operand_set_name(operand, tensor->name);
    }
    if (scope->depth == 0)
        tensor_show_quantization(tensor, operand);
    g_hash_table_insert(scope->operands, tensor, operand);
}

TenonStatus scope_lower(Scope *scope, size_t n_inputs, TenonOperand *const *inputs,
                        size_t n_outputs, TenonOperand **out_outputs)
{
    FlatVector input_indices = scope_ends(scope, SUBGRAPH_INPUTS);
    FlatVector output_indices = scope_ends(scope, SUBGRAPH_OUTPUTS);
    FlatVector operators = flat_vector(scope->table, SUBGRAPH_OPERATORS, TABLES);
    Tensor *tensor;

    if (input_indices.n != n_inputs || output_indices.n != n_outputs)
        return malformed(scope->loader,
                         "subgraph %" PRId64 " must have %zu inputs and %zu outputs, but has %zu "
                         "and %zu",
                         scope->index, n_inputs, n_outputs, input_indices.n, output_indices.n);
    for (size_t i = 0; i < n_inputs; i++) {
        TENON_TRY(tensor_find(scope, flat_int_at(input_indices, i), &tensor));
        g_hash_table_insert(scope->operands, tensor, inputs[i]);
    }
    for (size_t i = 0; i < operators.n; i++)
        TENON_TRY(operator_lower(scope, i, flat_table_at(operators, i)));
    for (size_t i = 0; i < n_outputs; i++) {
        TENON_TRY(tensor_find(scope, flat_int_at(output_indices, i), &tensor));
        TENON_TRY(scope_read(scope, tensor, &out_outputs[i]));
    }
    return TENON_OK;
}
