/* Finding plugins, and who among them serves what.
 *
 * A bundled plugin may have an index beside it, NAME.index for NAME.so, with lines such as
 * "op OPCODE", "loader", "loader .SUFFIX", "transform", "transform NAME" and "extension NAME". It
 * is then opened only when one of those is asked for, so that a host does not map libraries that it
 * never needs. */
#include "registry.h"

#include <errno.h>
#include <pthread.h>

#include "options.h"
#include "platform.h"

struct Registry {
    pthread_mutex_t lock;
    GPtrArray *plugins;     /* in search order */
    GHashTable *candidates; /* OpCode to an array of them */
    GString *places;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Registry, registry_free)

static bool outranks(const Candidate *a, const Candidate *b)
{
    TenonPluginRank a_rank = a->plugin->info.rank, b_rank = b->plugin->info.rank;

    return a_rank != b_rank ? a_rank < b_rank : a->op.priority > b->op.priority;
}

static TenonStatus open_plugin(Registry *registry, TenonPlugin *plugin, TenonPluginEntry entry)
{
    TENON_TRY(plugin_open(plugin, entry));
    FOR_EACH_IN (Candidate, candidate, plugin->candidates) {
        GPtrArray *rivals = g_hash_table_lookup(registry->candidates, candidate->opcode);
        guint place = 0;

        if (!rivals)
            g_hash_table_insert(registry->candidates, candidate->opcode,
                                rivals = g_ptr_array_new());
        while (place < rivals->len && !outranks(candidate, rivals->pdata[place]))
            place++;
        g_ptr_array_insert(rivals, (gint)place, candidate);
    }
    return TENON_OK;
}

/* Takes the lock, and opens the waiting plugins whose index has the line "@kind @name", in
 * any case. */
static void lock_and_open(Registry *registry, const char *kind, const char *name)
{
    g_autofree char *words = g_strjoin(" ", kind, name, NULL);
    g_autofree char *line = g_ascii_strdown(words, -1);

    pthread_mutex_lock(&registry->lock);
    FOR_EACH_IN (TenonPlugin, plugin, registry->plugins)
        if (plugin->index && g_hash_table_contains(plugin->index, line))
            open_plugin(registry, plugin, NULL);
}

static GHashTable *read_index(const char *plugin_path)
{
    g_autofree char *path =
        g_strdup_printf("%.*s.index", (int)(strlen(plugin_path) - strlen(".so")), plugin_path);
    g_autofree char *text = NULL;

    if (!g_file_get_contents(path, &text, NULL, NULL))
        return NULL;

    GHashTable *index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree char *lower_text = g_ascii_strdown(text, -1);
    g_autofree char **lines = g_strsplit(lower_text, "\n", -1);

    for (char **line = lines; *line; line++)
        g_hash_table_add(index, *line);
    return index;
}

static TenonStatus add_file(Registry *registry, const char *path, TenonPluginRank rank)
{
    g_autofree char *real_path = realpath(path, NULL);

    if (!real_path)
        return fail(errno == ENOENT ? TENON_FILE_NOT_FOUND : TENON_FILE_ERROR, "plugin %s: %s",
                    path, g_strerror(errno));
    FOR_EACH_IN (TenonPlugin, known, registry->plugins)
        if (g_strcmp0(known->path, real_path) == 0)
            return known->error ? fail(known->info.status, "plugin %s: %s", path, known->error)
                                : TENON_OK;

    TenonPlugin *plugin = plugin_new(real_path, rank);

    g_ptr_array_add(registry->plugins, plugin);
    if (rank == TENON_RANK_BUNDLED)
        plugin->index = read_index(path);
    return plugin->index ? TENON_OK : open_plugin(registry, plugin, NULL);
}

static gint compare_paths(gconstpointer a, gconstpointer b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Of a folder's plugins, one that does not load keeps its reason and stops no other. */
static TenonStatus search(Registry *registry, const char *place, TenonPluginRank rank)
{
    g_autoptr(GDir) folder = g_dir_open(place, 0, NULL);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);

    list_append(registry->places, place);
    if (!folder)
        return add_file(registry, place, rank);
    for (const char *name; (name = g_dir_read_name(folder));)
        if (g_str_has_suffix(name, ".so"))
            g_ptr_array_add(paths, g_build_filename(place, name, NULL));
    g_ptr_array_sort(paths, compare_paths);
    FOR_EACH_IN (const char, path, paths)
        add_file(registry, path, rank);
    return TENON_OK;
}

TenonStatus registry_new(const char *const *options, bool searches, Registry **out_registry)
{
    g_autoptr(Registry) registry = g_new0(Registry, 1);
    const char *search_path = g_getenv("TENON_PLUGIN_PATH");
    g_auto(GStrv) places = g_strsplit(search_path ? search_path : "", ":", -1);
    g_autofree char *library_folder = platform_library_folder();
    int skips_bad;

    pthread_mutex_init(&registry->lock, NULL);
    registry->plugins = g_ptr_array_new_with_free_func(plugin_free);
    registry->candidates =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    registry->places = g_string_new(NULL);

    TENON_TRY(options_choose(options, "bad_plugin", "fail|skip", &skips_bad));
    for (const char *place; (place = options_next(&options, "plugin"));) {
        TenonStatus status = search(registry, place, TENON_RANK_USER);

        if (status != TENON_OK && !skips_bad)
            return status;
    }
    for (char **place = places; searches && *place; place++)
        if (**place)
            search(registry, *place, TENON_RANK_USER);
    if (searches && library_folder) {
        g_autofree char *bundled = g_build_filename(library_folder, "tenon", "plugins", NULL);

        search(registry, bundled, TENON_RANK_BUNDLED);
    }
    *out_registry = g_steal_pointer(&registry);
    return TENON_OK;
}

void registry_free(Registry *registry)
{
    g_hash_table_unref(registry->candidates);
    g_ptr_array_unref(registry->plugins);
    g_string_free(registry->places, TRUE);
    pthread_mutex_destroy(&registry->lock);
    g_free(registry);
}

TenonStatus registry_add(Registry *registry, TenonPlugin *plugin, TenonPluginEntry entry)
{
    pthread_mutex_lock(&registry->lock);
    g_ptr_array_add(registry->plugins, plugin);

    TenonStatus status = open_plugin(registry, plugin, entry);

    pthread_mutex_unlock(&registry->lock);
    return status;
}

const TenonPlugin *registry_plugin(Registry *registry, size_t index)
{
    pthread_mutex_lock(&registry->lock);

    TenonPlugin *plugin = index < registry->plugins->len ? registry->plugins->pdata[index] : NULL;

    if (plugin && plugin->index)
        open_plugin(registry, plugin, NULL);
    pthread_mutex_unlock(&registry->lock);
    return plugin;
}

GPtrArray *registry_candidates(Registry *registry, const char *opcode)
{
    lock_and_open(registry, "op", opcode);

    GPtrArray *known = g_hash_table_lookup(registry->candidates, opcode);
    GPtrArray *candidates = known ? g_ptr_array_copy(known, NULL, NULL) : g_ptr_array_new();

    pthread_mutex_unlock(&registry->lock);
    return candidates;
}

/* 0 if @candidate is not what tenon_graph_find_opcode() looks for; else higher is better. */
static int likeness(const Candidate *candidate, const char *opcode, const char *name)
{
    if (g_ascii_strcasecmp(candidate->op.name, name) != 0)
        return 0;
    if (g_ascii_strcasecmp(candidate->opcode, opcode) == 0)
        return 3;
    if (candidate->plugin->info.rank != TENON_RANK_USER)
        return 0;
    return strcmp(candidate->op.name, name) == 0 ? 2 : 1;
}

const char *registry_find_opcode(Registry *registry, const char *domain, const char *name)
{
    g_autofree char *opcode = opcode_of(&(TenonOp){.domain = domain, .name = name});
    gpointer found = NULL;
    int best = 0;

    lock_and_open(registry, "op", opcode);

    bool is_exact = g_hash_table_lookup_extended(registry->candidates, opcode, &found, NULL);

    for (guint i = 0; !is_exact && i < registry->plugins->len; i++) {
        const TenonPlugin *plugin = registry->plugins->pdata[i];

        FOR_EACH_IN (const Candidate, candidate, plugin->candidates) {
            int score = likeness(candidate, opcode, name);

            found = score > best ? candidate->opcode : found;
            best = MAX(best, score);
        }
    }
    pthread_mutex_unlock(&registry->lock);
    return found;
}

GPtrArray *registry_rules(Registry *registry)
{
    GPtrArray *rules = g_ptr_array_new();

    pthread_mutex_lock(&registry->lock);
    FOR_EACH_IN (TenonPlugin, plugin, registry->plugins)
        g_ptr_array_extend(rules, plugin->rules, NULL, NULL);
    pthread_mutex_unlock(&registry->lock);
    return rules;
}

GPtrArray *registry_loaders(Registry *registry, const char *suffix)
{
    GPtrArray *loaders = g_ptr_array_new();

    lock_and_open(registry, "loader", suffix);
    FOR_EACH_IN (TenonPlugin, plugin, registry->plugins) {
        FOR_EACH_IN (TenonLoader, loader, plugin->loaders)
            if (!suffix || g_strcmp0(loader->suffix, suffix) == 0)
                g_ptr_array_add(loaders, loader);
    }
    pthread_mutex_unlock(&registry->lock);
    return loaders;
}

GPtrArray *registry_transforms(Registry *registry, const char *name)
{
    GPtrArray *transforms = g_ptr_array_new();

    lock_and_open(registry, "transform", name);
    for (TenonPluginRank rank = TENON_RANK_USER; rank <= TENON_RANK_BUNDLED; rank++) {
        FOR_EACH_IN (TenonPlugin, plugin, registry->plugins) {
            FOR_EACH_IN (TenonTransform, transform, plugin->transforms)
                if (plugin->info.rank == rank && (!name || strcmp(transform->name, name) == 0))
                    g_ptr_array_add(transforms, transform);
        }
    }
    pthread_mutex_unlock(&registry->lock);
    return transforms;
}

const void *registry_extension(Registry *registry, const char *name)
{
    const void *table = NULL;
    guint index;

    lock_and_open(registry, "extension", name);
    FOR_EACH_IN (TenonPlugin, plugin, registry->plugins)
        if (!table &&
            g_ptr_array_find_with_equal_func(plugin->extension_names, name, g_str_equal, &index))
            table = plugin->extension_tables->pdata[index];
    pthread_mutex_unlock(&registry->lock);
    return table;
}

char *registry_describe_search(Registry *registry)
{
    GString *places = g_string_new(registry->places->str);
    g_autoptr(GString) failures = g_string_new(NULL);

    pthread_mutex_lock(&registry->lock);
    FOR_EACH_IN (TenonPlugin, plugin, registry->plugins) {
        g_autofree char *linked = g_strconcat("the linked-in ", plugin->name, NULL);

        if (!plugin->path)
            list_append(places, linked);
        if (plugin->error)
            g_string_append_printf(failures, "; %s did not load: %s", plugin->name, plugin->error);
    }
    pthread_mutex_unlock(&registry->lock);
    g_string_prepend(places, places->len ? "looked in " : "there is nowhere to look for plugins");
    return g_string_free(g_string_append(places, failures->str), FALSE);
}
