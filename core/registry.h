/* Finding plugins, and who among them serves what. Any thread may ask.
 * Plugins stay until the registry goes, so what the queries return stays good that long. */
#pragma once

#include "plugin.h"

typedef struct Registry Registry;

/* Looks where the `plugin` options say; if it @searches, in TENON_PLUGIN_PATH and the bundled
 * folder too. */
TenonStatus registry_new(const char *const *options, bool searches, Registry **out_registry);
void registry_free(Registry *registry);

/* Takes over @plugin, and opens it with @entry. */
TenonStatus registry_add(Registry *registry, TenonPlugin *plugin, TenonPluginEntry entry);

/* Plugin @index, opened if need be; NULL past the last. */
const TenonPlugin *registry_plugin(Registry *registry, size_t index);

/* A new array of the Candidates for @opcode, in the order that they are asked. */
GPtrArray *registry_candidates(Registry *registry, const char *opcode);

/* See tenon_graph_find_opcode(). */
const char *registry_find_opcode(Registry *registry, const char *domain, const char *name);

/* A new array of the TenonRules of the plugins that are open. */
GPtrArray *registry_rules(Registry *registry);

/* A new array of TenonLoaders: those for files that end in @suffix, or with NULL all. */
GPtrArray *registry_loaders(Registry *registry, const char *suffix);

/* A new array of TenonTransforms, users' first: those called @name, or with NULL all. */
GPtrArray *registry_transforms(Registry *registry, const char *name);

const void *registry_extension(Registry *registry, const char *name);

/* Where it looked for plugins, and which did not load, as text to be freed. */
char *registry_describe_search(Registry *registry);
