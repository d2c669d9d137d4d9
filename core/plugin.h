/* One plugin: opening it, and what its entry function registers. */
#pragma once

#include "schema.h"

/* An operator as one plugin offers it. */
struct Candidate {
    TenonOp op; /* a copy at this release's size, with its opset range filled in */
    const TenonOp *descriptor;
    char *opcode;
    Schema *schema;
    const TenonPlugin *plugin;
    guint number; /* among its plugin's */
};

struct TenonPlugin {
    const TenonHost *host;
    TenonPluginInfo info;
    char *name, *path, *error;
    GHashTable *index; /* the lines of its index file, while it waits to be opened; else NULL */
    void *library;
    char *build;       /* its name and build id, once it is open */
    bool has_build_id; /* else one has been made up, which no other process will have */
    bool has_begun;
    const TenonOp *const *given_ops; /* by the host, until it is opened */
    GPtrArray *candidates, *ops, *rules, *transforms, *loaders, *extension_names, *extension_tables;
};

/* "com.acme::Foo", to be freed. */
char *opcode_of(const TenonOp *op);

/* @path is NULL for a plugin that is linked in. */
TenonPlugin *plugin_new(const char *path, TenonPluginRank rank);
void plugin_free(gpointer plugin);

/* Loads the file, or calls @entry if that is given. A plugin that fails offers nothing. */
TenonStatus plugin_open(TenonPlugin *plugin, TenonPluginEntry entry);

/* The entry function of a plugin that has been given its name and its operators. */
TenonStatus plugin_enter_given_ops(TenonPlugin *plugin);

/* For the host table; <tenon/plugin.h> has the contracts. */
TenonStatus plugin_begin(TenonPlugin *plugin, const char *name, size_t host_size);
TenonStatus plugin_add_op(TenonPlugin *plugin, const TenonOp *op);
TenonStatus plugin_add_rule(TenonPlugin *plugin, const TenonRule *rule);
TenonStatus plugin_add_transform(TenonPlugin *plugin, const TenonTransform *transform);
TenonStatus plugin_add_loader(TenonPlugin *plugin, const TenonLoader *loader);
TenonStatus plugin_add_extension(TenonPlugin *plugin, const char *name, const void *table);
