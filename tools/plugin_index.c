/* Prints the index of a plugin, by which Tenon knows what it offers without opening it. */
#include <glib.h>
#include <stdio.h>
#include <tenon/tenon.h>

static void print_index(const TenonPluginInfo *plugin)
{
    for (size_t i = 0; i < plugin->n_ops; i++) {
        const char *domain = plugin->ops[i]->domain ? plugin->ops[i]->domain : "";

        printf("op %s%s%s\n", domain, *domain ? "::" : "", plugin->ops[i]->name);
    }
    for (size_t i = 0; i < plugin->n_loaders; i++) {
        /* A last resort is not opened with the others. */
        if (g_strcmp0(plugin->loaders[i]->suffix, "?") != 0)
            puts("loader");
        if (plugin->loaders[i]->suffix)
            printf("loader %s\n", plugin->loaders[i]->suffix);
    }
    for (size_t i = 0; i < plugin->n_transforms; i++)
        printf("transform\ntransform %s\n", plugin->transforms[i]->name);
    for (size_t i = 0; i < plugin->n_extensions; i++)
        printf("extension %s\n", plugin->extensions[i]);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: %s PLUGIN\n", argv[0]);
        return 2;
    }

    g_autofree char *plugin = g_strconcat("plugin=", argv[1], NULL);
    const char *options[] = {plugin, "search=off", "threads=1", NULL};
    TenonRuntime *runtime;

    if (tenon_runtime_new(options, &runtime) != TENON_OK) {
        fprintf(stderr, "%s\n", tenon_error_message());
        return 1;
    }
    print_index(tenon_runtime_plugin(runtime, 0));
    tenon_runtime_free(runtime);
    return 0;
}
