/* A model compiled so that each of its named operands can be read after a run. */
#include "exposed.h"

/* The model's options, then an `output` for each operand. */
static GStrv exposing_options(const Cli *cli, const TenonGraph *profile)
{
    g_autoptr(GStrvBuilder) options = g_strv_builder_new();
    g_autoptr(GPtrArray) operands = g_ptr_array_new();

    g_strv_builder_addv(options, (const char **)cli->model_options->pdata);
    for (size_t i = 0; i < profile->n_outputs; i++)
        g_ptr_array_add(operands, profile->outputs[i]);
    for (size_t at = 0; at < profile->n_nodes; at++)
        for (size_t i = 0; i < profile->nodes[at]->n_outputs; i++)
            g_ptr_array_add(operands, profile->nodes[at]->outputs[i]);
    for (guint i = 0; i < operands->len; i++) {
        const TenonOperand *operand = operands->pdata[i];

        if (operand && *operand->name) {
            g_autofree char *option = g_strconcat("output=", operand->name, NULL);

            g_strv_builder_add(options, option);
        }
    }
    return g_strv_builder_end(options);
}

TenonStatus exposed_open(const Cli *cli, const char *path, Exposed *exposed)
{
    const char *name;

    TENON_TRY(cli_load_graph(cli, path, &exposed->source));
    TENON_TRY(
        tenon_graph_profile(exposed->source, option_list(cli->model_options), &exposed->profile));

    g_auto(GStrv) options = exposing_options(cli, exposed->profile);
    g_autoptr(GPtrArray) session_options =
        options_with(cli->session_options, (char *[]){"reuse=none", NULL});

    TENON_TRY(tenon_model_compile(exposed->source, (const char *const *)options, &exposed->model));
    exposed->indices = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; (name = tenon_model_output_name(exposed->model, i)); i++)
        g_hash_table_insert(exposed->indices, (gpointer)name, GSIZE_TO_POINTER(i));
    return tenon_session_new(exposed->model, option_list(session_options), &exposed->session);
}

void exposed_clear(Exposed *exposed)
{
    g_clear_pointer(&exposed->indices, g_hash_table_unref);
    tenon_session_free(exposed->session);
    tenon_model_free(exposed->model);
    tenon_graph_free(exposed->profile);
    tenon_graph_free(exposed->source);
}

const TenonValue *exposed_value(const Exposed *exposed, const char *name)
{
    gpointer index;

    if (!g_hash_table_lookup_extended(exposed->indices, name, NULL, &index))
        return NULL;
    return tenon_session_output(exposed->session, GPOINTER_TO_SIZE(index));
}

bool exposed_is_constant(const Exposed *exposed, const char *name)
{
    gpointer index;

    return g_hash_table_lookup_extended(exposed->indices, name, NULL, &index) &&
           tenon_model_graph(exposed->model)->outputs[GPOINTER_TO_SIZE(index)]->is_constant;
}
