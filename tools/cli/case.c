/* Saving one node of a model, with its values, as a case for `tenon conform`. */
#include "case.h"

#include "files.h"

typedef struct {
    Files *files;
    CaseSource source;
    void *context;
    const char *folder;
    const TenonGraph *whole;
    TenonGraph *graph; /* a clone of the whole, which is cut down to the node */
    GPtrArray *inputs, *outputs;
    GHashTable *seen;
} Case;

static TenonStatus write_end(const Case *saved, const char *role, GPtrArray *ends,
                             TenonOperand *end, const TenonValue *value)
{
    g_autofree char *path =
        g_strdup_printf("%s/test_data_set_0/%s_%u.pb", saved->folder, role, ends->len);

    g_ptr_array_add(ends, end);
    tenon_operand_set_type(end, value);
    return files_add_value(saved->files, path, end->name, value);
}

static TenonStatus add_reads(Case *saved, const TenonNode *node);

/* What has no name is an inner value of a transform: the case then keeps the node that makes it. */
static TenonStatus add_read(Case *saved, const TenonOperand *read)
{
    g_autoptr(TenonValue) value = NULL;
    bool is_constant = false;

    if (!read || read->is_constant || !g_hash_table_add(saved->seen, (gpointer)read))
        return TENON_OK;
    if (!*read->name && read->producer && read->producer->graph == saved->whole)
        return add_reads(saved, read->producer);
    if (tenon_graph_find_operand(saved->whole, read->name) != read)
        return TENON_OK;
    TENON_TRY(saved->source(saved->context, read, &value, &is_constant));
    if (!value)
        return tenon_fail(saved->graph, TENON_NOT_FOUND, "there is no value for '%s'", read->name);

    TenonOperand *twin = tenon_graph_find_operand(saved->graph, read->name);

    if (!is_constant)
        return write_end(saved, "input", saved->inputs, twin, value);
    tenon_graph_replace(saved->graph, twin, tenon_graph_add_constant(saved->graph, NULL, value));
    return TENON_OK;
}

static TenonStatus add_reads(Case *saved, const TenonNode *node)
{
    for (size_t i = 0; i < node->n_inputs; i++)
        TENON_TRY(add_read(saved, node->inputs[i]));
    for (size_t k = 0; k < node->n_attrs; k++) {
        const TenonGraph *subgraph = node->attrs[k]->graph;

        for (size_t i = 0; subgraph && i < subgraph->n_nodes; i++)
            TENON_TRY(add_reads(saved, subgraph->nodes[i]));
        for (size_t i = 0; subgraph && i < subgraph->n_outputs; i++)
            TENON_TRY(add_read(saved, subgraph->outputs[i]));
    }
    return TENON_OK;
}

static TenonStatus add_result(Case *saved, const TenonOperand *result)
{
    g_autoptr(TenonValue) value = NULL;
    bool is_constant;

    if (!result || !*result->name)
        return TENON_OK;
    TENON_TRY(saved->source(saved->context, result, &value, &is_constant));
    return value ? write_end(saved, "output", saved->outputs,
                             tenon_graph_find_operand(saved->graph, result->name), value)
                 : TENON_OK;
}

TenonStatus case_save(const Cli *cli, const TenonNode *node, CaseSource source, void *context,
                      const char *folder)
{
    g_autoptr(TenonGraph) graph = tenon_graph_clone(node->graph);
    g_autoptr(GPtrArray) inputs = g_ptr_array_new();
    g_autoptr(GPtrArray) outputs = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autofree char *path = g_build_filename(folder, "model.onnx", NULL);
    g_auto(Files) files = files_new(cli);
    Case saved = {&files, source, context, folder, node->graph, graph, inputs, outputs, seen};

    TENON_TRY(add_reads(&saved, node));
    for (size_t i = 0; i < node->n_outputs; i++)
        TENON_TRY(add_result(&saved, node->outputs[i]));
    tenon_graph_set_inputs(graph, inputs->len, (TenonOperand **)inputs->pdata);
    tenon_graph_set_outputs(graph, outputs->len, (TenonOperand **)outputs->pdata);
    TENON_TRY(files_add_graph(&files, path, graph));
    return files_write(&files);
}
