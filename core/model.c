/* Compiling a graph into a model: the order of the passes. */
#include "model.h"

#include "allowance.h"
#include "compiler.h"
#include "options.h"
#include "packs.h"
#include "platform.h"
#include "runtime.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TenonModel, tenon_model_free)

/* Folding and packing compute, so a compiler sets the float mode as a run does. */
typedef struct {
    Compiler compiler;
    uint64_t float_mode;
    Allowance allowance;
} Compilation;

static Compilation compilation_begin(const Store *store)
{
    return (Compilation){
        {g_ptr_array_new_with_free_func(g_free), g_hash_table_new(g_str_hash, g_str_equal),
         .fold_budget = budget_new(allowance_for(store->runtime, store->n_model_bytes) / 2)},
        platform_enter_float_mode(store->runtime->flushes_subnormals),
        allowance_begin(store->runtime, store->n_model_bytes),
    };
}

static void compilation_end(Compilation *compilation)
{
    allowance_end(&compilation->allowance);
    platform_restore_float_mode(compilation->float_mode);
    budget_unref(compilation->compiler.fold_budget);
    g_hash_table_unref(compilation->compiler.missing_set);
    g_ptr_array_unref(compilation->compiler.missing);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Compilation, compilation_end)

static TenonStatus explain(const Compilation *compilation, TenonStatus status)
{
    return allowance_explain(&compilation->allowance, status, "compiling");
}

static TenonStatus check_ends(const Graph *graph)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);

    if (graph->pub.n_outputs == 0)
        return fail(TENON_INVALID_GRAPH, "the graph has no outputs");
    FOR_EACH_IN (const TenonOperand, input, graph->inputs) {
        if (!type_is_known(input->type))
            return fail(TENON_INVALID_GRAPH, "input '%s' has no type", input->name);
        if (!g_hash_table_add(names, (gpointer)input->name))
            return fail(TENON_INVALID_GRAPH, "two inputs are called '%s'", input->name);
    }
    return TENON_OK;
}

static TenonStatus accept_clone(Graph *clone, const TenonGraph *source, const char *const *options)
{
    if (GRAPH(source) != GRAPH(source)->store->root)
        return fail(TENON_INVALID_ARGUMENT, "only a top-level graph can be compiled");
    TENON_TRY(store_check(clone->store));

    const char *signature = options_get(options, "signature", NULL);

    if (signature && g_strcmp0(signature, tenon_graph_metadata(source, "signature")) != 0)
        return fail(TENON_NOT_FOUND, "the graph was not loaded as signature '%s'", signature);
    return model_options_carry(clone->store, options);
}

static TenonStatus verify(Graph *clone, const TenonGraph *source, const char *const *options)
{
    TENON_TRY(accept_clone(clone, source, options));
    TENON_TRY(model_options_apply(clone));
    graph_expose_states(clone);
    TENON_TRY(check_ends(clone));
    return graph_order(clone);
}

/* Missing operators explain more than the failures that follow from them, so they come first. */
static TenonStatus report_missing(const Compiler *compiler, const Graph *graph, TenonStatus status)
{
    if (compiler->missing->len == 0)
        return status;

    g_autoptr(GString) opcodes = g_string_new(NULL);
    g_autofree char *search = registry_describe_search(graph->store->runtime->registry);

    FOR_EACH_IN (const char, opcode, compiler->missing)
        list_append(opcodes, opcode);
    return fail(TENON_UNSUPPORTED_OPERATOR,
                "no plugin serves %s (%s). Name a plugin with the `plugin` option, or put its "
                "folder in TENON_PLUGIN_PATH",
                opcodes->str, search);
}

static TenonStatus create_nodes(TenonModel *model)
{
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();

    graph_collect_nodes(model->graph, nodes);
    FOR_EACH_IN (Node, node, nodes) {
        g_auto(Call) call = {0};

        TENON_TRY(call_init(&call, node, model->packs));

        TenonStatus status = call_create(&call);

        if (status == TENON_DECLINED)
            status = fail(TENON_UNSUPPORTED_OPERATOR, "its operator declined it");
        TENON_TRY(node_blame(node, status));
    }
    return TENON_OK;
}

static void release_unused_constants(const Store *store)
{
    FOR_EACH_IN (Operand, operand, store->operands)
        if (operand->pub.n_users == 0)
            value_clear(&operand->constant);
}

/* In a graph that inherits no packs, a constant's place tells it apart without its being read. */
static void list_constants(TenonModel *model)
{
    Store *store = model->source->store;

    FOR_EACH_IN (Operand, operand, store->operands) {
        if (!operand->pub.is_constant)
            continue;
        if (store->inherited)
            operand_identify(operand);
        else
            operand->identity = (Digest){operand_at + 1};
        if (*operand->pub.name)
            g_ptr_array_add(model->weights, operand);
    }
    if (!store->inherited)
        store->inherited = pack_table_new();
}

/* Settles and rewrites the verified @graph, a clone of @source. */
static TenonStatus simplify(Compiler *compiler, Graph *graph, const Graph *source)
{
    const char *const *options = (const char *const *)source->store->options;
    int skips_rewrites;

    TENON_TRY(options_choose(options, "rewrites", "on|off", &skips_rewrites));
    TENON_TRY(report_missing(compiler, graph, settle_graph(compiler, graph)));
    if (skips_rewrites)
        return TENON_OK;
    return report_missing(compiler, graph, rewrite_graph(compiler, graph, options));
}

/* Gives @graph's outputs the quantisation of the @former ones, which they have replaced. */
static void restore_quantization(Graph *graph, const GPtrArray *former)
{
    FOR_EACH_IN (const TenonOperand, old, former) {
        TenonOperand *output = graph->pub.outputs[old_at];

        if (output->producer || output->is_constant)
            operand_set_quantization(output, old->scale, old->zero_point);
    }
}

static void index_ends(TenonModel *model)
{
    FOR_EACH_IN (const TenonOperand, input, model->graph->inputs)
        g_hash_table_insert(model->input_indices, (gpointer)input->name,
                            GUINT_TO_POINTER(input_at));
    for (guint i = model->output_names->len; i-- > 0;)
        g_hash_table_insert(model->output_indices, model->output_names->pdata[i],
                            GUINT_TO_POINTER(i));
}

static TenonStatus compile(Compiler *compiler, TenonModel *model)
{
    Graph *graph = model->graph;
    g_autoptr(GPtrArray) outputs = g_ptr_array_new();

    TENON_TRY(verify(graph, &model->source->pub, NULL));
    for (size_t i = 0; i < graph->pub.n_outputs; i++) {
        g_ptr_array_add(outputs, graph->pub.outputs[i]);
        g_ptr_array_add(model->output_names, (gpointer)graph->pub.outputs[i]->name);
    }
    TENON_TRY(simplify(compiler, graph, model->source));
    restore_quantization(graph, outputs);
    model->has_large_folds = compiler->has_large_folds;
    release_unused_constants(graph->store);

    /* What the model does not take now, such as the packs of replaced weights, it lets go of. */
    TENON_TRY(packs_inherit(model->packs, graph));
    g_clear_pointer(&graph->store->inherited, g_hash_table_unref);
    g_hash_table_unref(model->source->store->inherited);
    model->source->store->inherited = pack_table_new();

    index_ends(model);
    TENON_TRY(create_nodes(model));
    return program_build(graph, NULL, &model->n_programs);
}

TenonStatus model_list_folds(const TenonModel *model, GHashTable *table)
{
    if (!model->has_large_folds)
        return TENON_OK;

    g_autoptr(TenonGraph) graph = &graph_clone(model->source, NULL)->pub;
    g_auto(Compilation) compilation = compilation_begin(GRAPH(graph)->store);

    compilation.compiler.folds = table;
    TENON_TRY(verify(GRAPH(graph), &model->source->pub, NULL));
    return simplify(&compilation.compiler, GRAPH(graph), model->source);
}

TenonStatus tenon_model_compile(const TenonGraph *graph, const char *const *options,
                                TenonModel **out_model)
{
    g_autoptr(TenonModel) model = g_new0(TenonModel, 1);

    *out_model = NULL;
    model->n_refs = 1;
    model->source = graph_clone(GRAPH(graph), NULL);
    model->weights = g_ptr_array_new();
    model->output_names = g_ptr_array_new();
    model->input_indices = g_hash_table_new(g_str_hash, g_str_equal);
    model->output_indices = g_hash_table_new(g_str_hash, g_str_equal);
    model->packs = packs_new(model->source->store->n_model_bytes);
    TENON_TRY(accept_clone(model->source, graph, options));
    TENON_TRY(rewrite_check_options(model->source, options));
    model_options_show(model->source);
    list_constants(model);
    model->graph = graph_clone(model->source, NULL);

    g_auto(Compilation) compilation = compilation_begin(model->graph->store);

    TENON_TRY(explain(&compilation, compile(&compilation.compiler, model)));
    *out_model = g_steal_pointer(&model);
    return TENON_OK;
}

TenonStatus tenon_model_load(TenonRuntime *runtime, const char *path, const char *const *options,
                             TenonModel **out_model)
{
    g_autoptr(TenonGraph) graph = NULL;

    *out_model = NULL;
    TENON_TRY(tenon_graph_load(runtime, path, options, &graph));
    return tenon_model_compile(graph, options, out_model);
}

void tenon_model_free(TenonModel *model)
{
    if (!model || --model->n_refs > 0)
        return;
    tenon_graph_free((TenonGraph *)model->graph);
    packs_free(model->packs);
    g_hash_table_unref(model->output_indices);
    g_hash_table_unref(model->input_indices);
    g_ptr_array_unref(model->output_names);
    g_ptr_array_unref(model->weights);
    tenon_graph_free(&model->source->pub);
    g_free(model);
}

const TenonGraph *tenon_model_graph(const TenonModel *model)
{
    return &model->graph->pub;
}

const char *tenon_model_output_name(const TenonModel *model, size_t index)
{
    return index < model->output_names->len ? model->output_names->pdata[index] : NULL;
}

static bool find_index(GHashTable *indices, const char *name, guint *out_index)
{
    gpointer index = NULL;
    bool is_found = name && g_hash_table_lookup_extended(indices, name, NULL, &index);

    *out_index = GPOINTER_TO_UINT(index);
    return is_found;
}

TenonStatus model_find_input(const TenonModel *model, const char *name, guint *out_index)
{
    return find_index(model->input_indices, name, out_index)
               ? TENON_OK
               : graph_find_input(model->graph, name, out_index);
}

TenonStatus model_find_output(const TenonModel *model, const char *name, guint *out_index)
{
    if (find_index(model->output_indices, name, out_index))
        return TENON_OK;

    g_autoptr(GString) names = g_string_new(NULL);

    FOR_EACH_IN (const char, other, model->output_names)
        list_append(names, other);
    return fail(TENON_NOT_FOUND, "the model has no output '%s'; it has: %s", name ? name : "(NULL)",
                names->str);
}

static TenonStatus copy_findings(const Graph *graph, GHashTable *twins)
{
    FOR_EACH_IN (Node, node, graph->store->nodes) {
        const Node *twin = g_hash_table_lookup(twins, node);

        if (twin) {
            node->pub.op = twin->pub.op;
            node->pub.plugin = twin->is_function_call ? "function" : twin->pub.plugin;
        }
    }
    FOR_EACH_IN (Operand, operand, graph->store->operands) {
        const Operand *twin = g_hash_table_lookup(twins, operand);

        while (twin && twin->replacement)
            twin = twin->replacement;
        /* An input's type is the model's own statement, which a `shape` option must not change. */
        if (twin && !operand->pub.is_constant &&
            (operand->pub.producer || operand->graph != graph)) {
            TENON_TRY(value_set_type_and_shape(&operand->type, twin->pub.type));
            operand->pub.shape_depends_on_data = twin->pub.shape_depends_on_data;
        }
    }
    return TENON_OK;
}

TenonStatus tenon_graph_infer(TenonGraph *graph, const char *const *options)
{
    g_autoptr(GHashTable) twins = g_hash_table_new(NULL, NULL);
    g_autoptr(TenonGraph) clone = &graph_clone(GRAPH(graph), twins)->pub;
    g_auto(Compilation) compilation = compilation_begin(GRAPH(graph)->store);

    TENON_TRY(explain(&compilation, verify(GRAPH(clone), graph, options)));
    TENON_TRY(explain(&compilation, settle_graph(&compilation.compiler, GRAPH(clone))));
    TENON_TRY(mark_data_dependence(GRAPH(clone)));
    return copy_findings(GRAPH(graph), twins);
}

static TenonStatus verify_within_allowance(Graph *clone, const TenonGraph *source,
                                           const char *const *options)
{
    g_auto(Allowance) allowance =
        allowance_begin(clone->store->runtime, clone->store->n_model_bytes);

    return allowance_explain(&allowance, verify(clone, source, options), "transforming");
}

TenonStatus tenon_graph_profile(const TenonGraph *graph, const char *const *options,
                                TenonGraph **out_graph)
{
    g_autoptr(TenonGraph) copy = &graph_clone(GRAPH(graph), NULL)->pub;

    *out_graph = NULL;
    TENON_TRY(verify_within_allowance(GRAPH(copy), graph, options));
    TENON_TRY(tenon_graph_infer(copy, NULL));
    *out_graph = g_steal_pointer(&copy);
    return TENON_OK;
}
