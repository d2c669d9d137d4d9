/* Operators that run other subgraphs. The variables that those change pass through them too. */
#include "operator.h"

/* Loop's inputs, and its body's, start with a count and a condition. */
enum { FIRST_CARRIED = 2 };

/* Lowers the subgraph that option @name gives into memory->graph. */
static TenonStatus lower_subgraph(const Op *op, const char *name, Memory *memory, size_t n_inputs,
                                  TenonOperand *const *inputs, size_t n_outputs,
                                  TenonOperand **out_outputs)
{
    g_auto(Scope) scope = {0};

    TENON_TRY(scope_init(&scope, op->loader, op->scope, memory, option(op, name)->i));
    return scope_lower(&scope, n_inputs, inputs, n_outputs, out_outputs);
}

static TenonStatus require_all_inputs(const Op *op)
{
    for (size_t i = 0; i < op->n_inputs; i++)
        if (!raw(op, i))
            return op_fail(op, TENON_INVALID_GRAPH, "input %zu is absent", i);
    return TENON_OK;
}

static TenonStatus call(Op *op)
{
    TenonOperand **results;

    TENON_TRY(require_all_inputs(op));
    TENON_TRY(op_allocate(op, op->n_outputs, sizeof *results, &results));
    TENON_TRY(lower_subgraph(op, "subgraph", op->scope->memory, op->n_inputs, op->operands,
                             op->n_outputs, results));
    for (size_t i = 0; i < op->n_outputs; i++)
        put_raw(op, i, results[i]);
    return TENON_OK;
}

/* What the subgraph assigns becomes the variables' initial values. */
static TenonStatus call_once(Op *op)
{
    g_auto(Memory) memory = memory_new(op->loader->graph, NULL, MEMORY_INITIAL);

    return lower_subgraph(op, "init_subgraph_index", &memory, 0, NULL, 0, NULL);
}

/* Replaces @node by one with @n_outputs, a number that is known only once its subgraphs are. */
static TenonNode *with_outputs(const Op *op, TenonNode *node, size_t n_outputs)
{
    if (n_outputs == node->n_outputs)
        return node;

    TenonNode *copy = add_node(op, node->opcode, node->n_inputs, node->inputs, n_outputs);

    for (size_t i = 0; i < node->n_attrs; i++)
        tenon_node_set_attr(copy, node->attrs[i]->name, node->attrs[i]);
    tenon_node_remove(node);
    return copy;
}

static TenonStatus lower_branch(Op *op, const char *name, Memory *memory)
{
    TenonOperand **results;

    TENON_TRY(op_allocate(op, op->n_outputs, sizeof *results, &results));
    TENON_TRY(lower_subgraph(op, name, memory, op->n_inputs - 1, op->operands + 1, op->n_outputs,
                             results));
    for (size_t i = 0; i < op->n_outputs; i++)
        tenon_graph_add_output(memory->graph, results[i], NULL);
    return TENON_OK;
}

static TenonStatus branch(Op *op)
{
    Memory *outer = op->scope->memory;
    TenonNode *node = add_node(op, "If", LIST(TenonOperand *, raw(op, 0)), op->n_outputs);
    g_auto(Memory) yes =
        memory_new(tenon_node_add_subgraph(node, "then_branch"), outer, MEMORY_PLAIN);
    g_auto(Memory) no =
        memory_new(tenon_node_add_subgraph(node, "else_branch"), outer, MEMORY_PLAIN);

    TENON_TRY(require_all_inputs(op));
    TENON_TRY(lower_branch(op, "then_subgraph_index", &yes));
    TENON_TRY(lower_branch(op, "else_subgraph_index", &no));
    for (guint i = 0; i < no.changed->len; i++)
        memory_write(&yes, no.changed->pdata[i], memory_read(&yes, no.changed->pdata[i]));
    for (guint i = 0; i < yes.changed->len; i++) {
        tenon_graph_add_output(yes.graph, memory_read(&yes, yes.changed->pdata[i]), NULL);
        tenon_graph_add_output(no.graph, memory_read(&no, yes.changed->pdata[i]), NULL);
    }

    node = with_outputs(op, node, op->n_outputs + yes.changed->len);
    for (guint i = 0; i < yes.changed->len; i++)
        memory_write(outer, yes.changed->pdata[i], node->outputs[op->n_outputs + i]);
    for (size_t i = 0; i < op->n_outputs; i++)
        put_raw(op, i, node->outputs[i]);
    return TENON_OK;
}

static TenonStatus lower_condition(const Op *op, Memory *memory, TenonOperand *const *values,
                                   TenonOperand **out_holds)
{
    return lower_subgraph(op, "cond_subgraph_index", memory, op->n_inputs, values, 1, out_holds);
}

/* Marks the values that the body does not merely hand on. The others, such as weights and the
 * handles of variables, need not be carried, and so stay what they are. */
static TenonStatus find_carried(Op *op, bool **out_is_carried, size_t *out_n_carried)
{
    g_auto(Scope) body = {0};

    TENON_TRY(op_allocate(op, op->n_inputs, sizeof **out_is_carried, out_is_carried));
    TENON_TRY(scope_init(&body, op->loader, op->scope, op->scope->memory,
                         option(op, "body_subgraph_index")->i));

    FlatVector inputs = scope_ends(&body, SUBGRAPH_INPUTS);
    FlatVector outputs = scope_ends(&body, SUBGRAPH_OUTPUTS);

    if (op->n_outputs != op->n_inputs || inputs.n != op->n_inputs || outputs.n != op->n_inputs)
        return op_fail(op, TENON_INVALID_GRAPH,
                       "it has %zu inputs and %zu outputs, and its body %zu and %zu", op->n_inputs,
                       op->n_outputs, inputs.n, outputs.n);
    *out_n_carried = 0;
    for (size_t i = 0; i < op->n_inputs; i++)
        *out_n_carried += (*out_is_carried)[i] = flat_int_at(inputs, i) != flat_int_at(outputs, i);
    return TENON_OK;
}

/* A turn runs the body, and then the condition for the next turn. */
static TenonStatus lower_turn(Op *op, TenonNode *node, const bool *is_carried, Memory *memory)
{
    TenonOperand **values, **results, *goes_on;

    TENON_TRY(op_allocate(op, op->n_inputs, sizeof *values, &values));
    TENON_TRY(op_allocate(op, op->n_inputs, sizeof *results, &results));
    for (size_t i = 0; i < FIRST_CARRIED; i++)
        tenon_graph_add_input(memory->graph, NULL, NULL);
    for (size_t i = 0; i < op->n_inputs; i++) {
        values[i] = is_carried[i] ? tenon_graph_add_input(memory->graph, NULL, NULL) : raw(op, i);
        if (is_carried[i])
            tenon_node_set_input(node, node->n_inputs, raw(op, i));
    }
    TENON_TRY(lower_subgraph(op, "body_subgraph_index", memory, op->n_inputs, values, op->n_inputs,
                             results));
    TENON_TRY(lower_condition(op, memory, results, &goes_on));

    tenon_graph_add_output(memory->graph, goes_on, NULL);
    for (size_t i = 0; i < op->n_inputs; i++)
        if (is_carried[i])
            tenon_graph_add_output(memory->graph, results[i], NULL);
    for (guint i = 0; i < memory->changed->len; i++) {
        Variable *variable = memory->changed->pdata[i];

        tenon_node_set_input(node, node->n_inputs, memory_read(memory->outer, variable));
        tenon_graph_add_output(memory->graph, memory_read(memory, variable), NULL);
    }
    return TENON_OK;
}

static TenonStatus loop(Op *op)
{
    Memory *outer = op->scope->memory;
    TenonOperand *starts;
    bool *is_carried;
    size_t n_carried;

    TENON_TRY(require_all_inputs(op));
    TENON_TRY(find_carried(op, &is_carried, &n_carried));
    TENON_TRY(lower_condition(op, outer, op->operands, &starts));

    TenonNode *node = add_node(op, "Loop", LIST(TenonOperand *, NULL, starts), n_carried);
    g_auto(Memory) memory = memory_new(tenon_node_add_subgraph(node, "body"), outer, MEMORY_LOOP);
    const TenonGraph *body = memory.graph;

    TENON_TRY(lower_turn(op, node, is_carried, &memory));

    /* A variable that the loop only reads is not changed by it. */
    for (guint i = 0; i < memory.changed->len; i++)
        if (body->outputs[1 + n_carried + i] == body->inputs[FIRST_CARRIED + n_carried + i])
            memory.changed->pdata[i] = NULL;
    node = with_outputs(op, node, n_carried + memory.changed->len);
    for (guint i = 0; i < memory.changed->len; i++)
        if (memory.changed->pdata[i])
            memory_write(outer, memory.changed->pdata[i], node->outputs[n_carried + i]);
    for (size_t i = 0, at = 0; i < op->n_outputs; i++)
        put_raw(op, i, is_carried[i] ? node->outputs[at++] : raw(op, i));
    return TENON_OK;
}

const Lowering control_lowerings[] = {
    {"CALL", 0, 0, call, .options = OPTIONS(16, {"subgraph", INT})},
    {"CALL_ONCE", 0, 0, call_once, .options = OPTIONS(103, {"init_subgraph_index", INT})},
    {"IF", 1, 0, branch,
     .options = OPTIONS(92, {"then_subgraph_index", INT}, {"else_subgraph_index", INT})},
    {"STABLEHLO_COMPOSITE", 0, 0, call,
     .options = OPTIONS(SECOND_UNION + 21, {"name", TEXT}, {"subgraph", INT})},
    {"WHILE", 0, 0, loop,
     .options = OPTIONS(93, {"cond_subgraph_index", INT}, {"body_subgraph_index", INT})},
    {NULL},
};
