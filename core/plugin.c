/* One plugin: opening it, and what its entry function registers. */
#include "plugin.h"

#include <dlfcn.h>

#include "abi.h"
#include "platform.h"

static void candidate_free(gpointer data)
{
    Candidate *candidate = data;

    g_free(candidate->opcode);
    g_clear_pointer(&candidate->schema, schema_free);
    g_free(candidate);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Candidate, candidate_free)

TenonPlugin *plugin_new(const char *path, TenonPluginRank rank)
{
    TenonPlugin *plugin = g_new0(TenonPlugin, 1);

    plugin->host = &host_table;
    plugin->path = g_strdup(path);
    plugin->name = path ? g_path_get_basename(path) : g_strdup("unnamed");
    plugin->info = (TenonPluginInfo){sizeof(TenonPluginInfo), plugin->name, plugin->path, rank};
    plugin->candidates = g_ptr_array_new_with_free_func(candidate_free);
    plugin->ops = g_ptr_array_new();
    plugin->rules = g_ptr_array_new_with_free_func(g_free);
    plugin->transforms = g_ptr_array_new_with_free_func(g_free);
    plugin->loaders = g_ptr_array_new_with_free_func(g_free);
    plugin->extension_names = g_ptr_array_new();
    plugin->extension_tables = g_ptr_array_new();
    return plugin;
}

static void for_each_list(TenonPlugin *plugin, void (*visit)(GPtrArray *list))
{
    visit(plugin->candidates);
    visit(plugin->ops);
    visit(plugin->rules);
    visit(plugin->transforms);
    visit(plugin->loaders);
    visit(plugin->extension_names);
    visit(plugin->extension_tables);
}

static void empty_list(GPtrArray *list)
{
    g_ptr_array_set_size(list, 0);
}

void plugin_free(gpointer data)
{
    TenonPlugin *plugin = data;

    for_each_list(plugin, g_ptr_array_unref);
    g_clear_pointer(&plugin->index, g_hash_table_unref);
    if (plugin->library)
        dlclose(plugin->library);
    g_free(plugin->name);
    g_free(plugin->path);
    g_free(plugin->error);
    g_free(plugin->build);
    g_free(plugin);
}

/* Operators that a host hands in may do anything, whatever its build: think of an interpreter's. */
static void name_build(TenonPlugin *plugin, TenonPluginEntry entry)
{
    g_autofree char *id = entry == plugin_enter_given_ops ? NULL : platform_build_id(entry);

    plugin->has_build_id = id != NULL;
    id = id ? id : g_uuid_string_random();
    plugin->build = g_strdup_printf("%s (build %s)", plugin->name, id);
}

static TenonStatus enter(TenonPlugin *plugin, TenonPluginEntry entry)
{
    if (!entry) {
        const char *flaw = platform_library_flaw(plugin->path);

        if (flaw)
            return fail(TENON_PLUGIN_ERROR, "it is no plugin: %s", flaw);
        plugin->library = dlopen(plugin->path, RTLD_LOCAL | RTLD_NOW);
        if (!plugin->library)
            return fail(TENON_PLUGIN_ERROR, "%s", dlerror());
        entry = (TenonPluginEntry)dlsym(plugin->library, G_STRINGIFY(TENON_ENTRY_NAME));
        if (!entry)
            return fail(TENON_PLUGIN_ERROR,
                        "it is no plugin: it does not export " G_STRINGIFY(TENON_ENTRY_NAME));
    }
    error_clear();

    TenonStatus status = error_explain(entry(plugin));

    name_build(plugin, entry);
    if (status == TENON_DECLINED)
        return fail(TENON_PLUGIN_ERROR, "it declined to load");
    if (status == TENON_OK && !plugin->has_begun)
        return fail(TENON_PLUGIN_ERROR, "it never called tenon_plugin_begin()");
    return status;
}

TenonStatus plugin_open(TenonPlugin *plugin, TenonPluginEntry entry)
{
    TenonPluginInfo *info = &plugin->info;

    g_clear_pointer(&plugin->index, g_hash_table_unref);
    info->status = enter(plugin, entry);
    if (info->status != TENON_OK) {
        info->error = plugin->error = g_strdup(tenon_error_message());
        for_each_list(plugin, empty_list);
    }
    info->n_ops = plugin->ops->len;
    info->ops = (const TenonOp *const *)plugin->ops->pdata;
    info->n_rules = plugin->rules->len;
    info->rules = (const TenonRule *const *)plugin->rules->pdata;
    info->n_transforms = plugin->transforms->len;
    info->transforms = (const TenonTransform *const *)plugin->transforms->pdata;
    info->n_loaders = plugin->loaders->len;
    info->loaders = (const TenonLoader *const *)plugin->loaders->pdata;
    info->n_extensions = plugin->extension_names->len;
    info->extensions = (const char *const *)plugin->extension_names->pdata;
    return error_in(info->status, "plugin %s", plugin->path ? plugin->path : plugin->name);
}

TenonStatus plugin_begin(TenonPlugin *plugin, const char *name, size_t host_size)
{
    if (!name || !*name)
        return fail(TENON_PLUGIN_ERROR, "it gives no name");
    g_free(plugin->name);
    plugin->info.name = plugin->name = g_strdup(name);
    plugin->has_begun = true;
    return ABI_CHECK(TenonHost, host_size, TENON_PLUGIN_ERROR);
}

static TenonStatus check_callbacks(const TenonOp *op, const Schema *schema)
{
    if (op->traits & TENON_VIEW) {
        if (schema->inputs->len == 0 || (port_at(schema->inputs, 0)->flags & TENON_PORT_OPTIONAL) ||
            port_at(schema->outputs, 1) || !op->infer)
            return fail(TENON_PLUGIN_ERROR, "a view needs an input, one output and `infer`");
    } else if (!op->run && !op->expand) {
        return fail(TENON_PLUGIN_ERROR, "it has neither `run` nor `expand`");
    }
    return TENON_OK;
}

char *opcode_of(const TenonOp *op)
{
    return op->domain && *op->domain ? g_strconcat(op->domain, "::", op->name, NULL)
                                     : g_strdup(op->name);
}

TenonStatus plugin_add_op(TenonPlugin *plugin, const TenonOp *op)
{
    TENON_TRY(ABI_CHECK(TenonOp, op->struct_size, TENON_PLUGIN_ERROR));
    if (!op->name || !*op->name)
        return fail(TENON_PLUGIN_ERROR, "an operator has no name");

    g_autoptr(Candidate) candidate = g_new0(Candidate, 1);

    ABI_COPY(&candidate->op, op);
    candidate->op.until = op->until ? op->until : TENON_NEWEST_OPSET;
    candidate->descriptor = op;
    candidate->opcode = opcode_of(op);
    candidate->plugin = plugin;
    candidate->number = plugin->candidates->len;
    TENON_TRY(error_in(schema_parse(&candidate->op, &candidate->schema), "%s", candidate->opcode));
    TENON_TRY(
        error_in(check_callbacks(&candidate->op, candidate->schema), "%s", candidate->opcode));
    g_ptr_array_add(plugin->ops, (gpointer)op);
    g_ptr_array_add(plugin->candidates, g_steal_pointer(&candidate));
    return TENON_OK;
}

TenonStatus plugin_enter_given_ops(TenonPlugin *plugin)
{
    g_autofree char *name = g_strdup(plugin->name);

    TENON_TRY(tenon_plugin_begin(plugin, name));
    return tenon_plugin_add_ops(plugin, g_steal_pointer(&plugin->given_ops));
}

TenonStatus plugin_add_rule(TenonPlugin *plugin, const TenonRule *rule)
{
    TENON_TRY(ABI_CHECK(TenonRule, rule->struct_size, TENON_PLUGIN_ERROR));
    if (!rule->name || !rule->apply || (unsigned)rule->phase > TENON_PHASE_FUSE)
        return fail(TENON_PLUGIN_ERROR, "a rule lacks its name, its phase or `apply`");
    g_ptr_array_add(plugin->rules, ABI_COPY(g_new(TenonRule, 1), rule));
    return TENON_OK;
}

TenonStatus plugin_add_transform(TenonPlugin *plugin, const TenonTransform *transform)
{
    TENON_TRY(ABI_CHECK(TenonTransform, transform->struct_size, TENON_PLUGIN_ERROR));
    if (!transform->name || !transform->apply)
        return fail(TENON_PLUGIN_ERROR, "a transform lacks its name or `apply`");
    g_ptr_array_add(plugin->transforms, ABI_COPY(g_new(TenonTransform, 1), transform));
    return TENON_OK;
}

TenonStatus plugin_add_loader(TenonPlugin *plugin, const TenonLoader *loader)
{
    TENON_TRY(ABI_CHECK(TenonLoader, loader->struct_size, TENON_PLUGIN_ERROR));

    TenonLoader *copy = ABI_COPY(g_new(TenonLoader, 1), loader);

    g_ptr_array_add(plugin->loaders, copy);
    if (!copy->name || !(copy->load || copy->save))
        return fail(TENON_PLUGIN_ERROR, "a loader lacks its name, or both `load` and `save`");
    if (copy->save && !copy->suffix)
        return fail(TENON_PLUGIN_ERROR, "the loader of %s has `save`, but no suffix", copy->name);
    return TENON_OK;
}

TenonStatus plugin_add_extension(TenonPlugin *plugin, const char *name, const void *table)
{
    if (!name || !table)
        return fail(TENON_PLUGIN_ERROR, "an extension lacks its name or its table");
    g_ptr_array_add(plugin->extension_names, (gpointer)name);
    g_ptr_array_add(plugin->extension_tables, (gpointer)table);
    return TENON_OK;
}
