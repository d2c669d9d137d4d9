/* A model's packed weights, each filled once and shared by the nodes and sessions that agree. */
#include "packs.h"

#include <pthread.h>

#include "allowance.h"
#include "runtime.h"
#include "sections.h"

/* Packs lie end to end in chunks, in the order of their use, so small ones share huge pages too.
 * The first chunk spares a small model the size of such a page. */
#define FIRST_CHUNK_BYTES ((size_t)512 << 10)
#define CHUNK_BYTES ((size_t)64 << 20)

struct Packs {
    pthread_mutex_t lock;
    GHashTable *table;
    TenonOwner *chunk; /* the latest; each is held by the packs in it */
    char *spare;       /* its unused end */
    size_t n_spare_bytes;
    size_t n_model_bytes, n_filled_bytes;
    atomic_bool were_planned;
};

static guint key_hash(gconstpointer key)
{
    return (guint)digest_of(key, sizeof(PackKey)).low;
}

static gboolean keys_equal(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, sizeof(PackKey)) == 0;
}

static void pack_free(gpointer pack)
{
    owner_unref(((Pack *)pack)->owner);
    g_free(pack);
}

GHashTable *pack_table_new(void)
{
    return g_hash_table_new_full(key_hash, keys_equal, pack_free, NULL);
}

void pack_table_add(GHashTable *table, const Pack *pack)
{
    owner_ref(pack->owner);
    g_hash_table_add(table, g_memdup2(pack, sizeof *pack));
}

Packs *packs_new(size_t n_model_bytes)
{
    Packs *packs = g_new0(Packs, 1);

    pthread_mutex_init(&packs->lock, NULL);
    packs->table = pack_table_new();
    packs->n_model_bytes = n_model_bytes;
    return packs;
}

void packs_free(Packs *packs)
{
    g_hash_table_unref(packs->table);
    owner_unref(packs->chunk);
    pthread_mutex_destroy(&packs->lock);
    g_free(packs);
}

GHashTable *packs_list(Packs *packs)
{
    GHashTable *copy = pack_table_new();
    GHashTableIter cursor;

    pthread_mutex_lock(&packs->lock);
    g_hash_table_iter_init(&cursor, packs->table);
    for (gpointer pack; g_hash_table_iter_next(&cursor, &pack, NULL);)
        pack_table_add(copy, pack);
    pthread_mutex_unlock(&packs->lock);
    return copy;
}

bool packs_were_planned(Packs *packs)
{
    return packs->were_planned;
}

static TenonStatus verify_packs(void *packs, size_t begin, size_t end, G_GNUC_UNUSED size_t worker)
{
    for (size_t i = begin; i < end; i++)
        TENON_TRY(section_verify(((Pack **)packs)[i]->owner));
    return TENON_OK;
}

TenonStatus packs_inherit(Packs *packs, const Graph *graph)
{
    if (g_hash_table_size(graph->store->inherited) == 0)
        return TENON_OK;

    g_autoptr(GPtrArray) nodes = g_ptr_array_new(), taken = g_ptr_array_new();
    g_autoptr(GHashTable) wanted = g_hash_table_new_full(key_hash, keys_equal, g_free, NULL);
    GHashTableIter cursor;

    graph_collect_nodes(graph, nodes);
    FOR_EACH_IN (const Node, node, nodes)
        g_hash_table_add(wanted, g_memdup2(&(PackKey){node_digest(node)}, sizeof(PackKey)));
    g_hash_table_iter_init(&cursor, graph->store->inherited);
    for (Pack *pack; g_hash_table_iter_next(&cursor, (gpointer *)&pack, NULL);) {
        if (g_hash_table_contains(wanted, &(PackKey){pack->key.node})) {
            pack_table_add(packs->table, pack);
            g_ptr_array_add(taken, pack);
        }
    }
    return pool_parallel_for(&graph->store->runtime->team, taken->len, 1, verify_packs,
                             taken->pdata);
}

/* Zeroed. On failure, NULL with a message. */
static char *packs_allocate(Packs *packs, size_t n_bytes)
{
    if (n_bytes >= packs->n_spare_bytes) {
        size_t least = IS_SANITIZED ? 0 : packs->chunk ? CHUNK_BYTES : FIRST_CHUNK_BYTES;
        TenonOwner *chunk = owner_new_pages(MAX(n_bytes, least));

        if (!chunk)
            return NULL;
        owner_unref(packs->chunk);
        packs->chunk = chunk;
        packs->spare = chunk->bytes;
        packs->n_spare_bytes = chunk->n_bytes;
    }

    char *bytes = packs->spare;
    size_t n_taken = MIN(align_up(n_bytes), packs->n_spare_bytes);

    packs->spare += n_taken;
    packs->n_spare_bytes -= n_taken;
    return bytes;
}

/* Points @view at a constant, or at a passing copy if it lies unaligned in its file. */
static TenonStatus reveal(const Operand *constant, Value *view)
{
    TENON_TRY(error_in(section_verify(constant->constant.pub.owner), "constant '%s'",
                       constant->pub.name));
    TENON_TRY(value_assign(view, &constant->constant.pub));
    return value_is_aligned(&view->pub) ? TENON_OK : value_copy_content(view);
}

/* Calls @fill with a call in which the constant `packed` inputs have their data. */
static TenonStatus fill_pack(const Call *call, TenonPackFill fill, const void *context, void *bytes)
{
    size_t n_inputs = call->pub.n_inputs;
    g_autofree const TenonValue **inputs = g_memdup2(call->inputs, n_inputs * sizeof *inputs);
    g_autofree Value *views = g_new(Value, n_inputs);
    Call filling = *call;
    TenonStatus status = TENON_OK;

    filling.pub.inputs = filling.inputs = inputs;
    filling.stage = STAGE_FILL;
    filling.stage_memory = NULL;
    for (size_t i = 0; i < n_inputs; i++) {
        value_init(&views[i]);
        if (status == TENON_OK && tenon_input_is_constant(&call->pub, i) && !inputs[i]->data) {
            status = reveal(call->node->inputs[i], &views[i]);
            inputs[i] = &views[i].pub;
        }
    }
    if (status == TENON_OK)
        status = fill(&filling.pub, context, bytes);
    for (size_t i = 0; i < n_inputs; i++) {
        value_release_pages(&views[i].pub);
        value_clear(&views[i]);
    }
    region_clear(&filling.stage_memory);
    return status;
}

static TenonStatus find_or_fill(const Call *call, const char *name, size_t n_bytes,
                                TenonPackFill fill, TenonPackCheck check, const void *context,
                                const void **out_bytes)
{
    const TenonRuntime *runtime = call->node->store->runtime;
    PackKey key = {node_digest(call->node), digest_of(name, strlen(name))};
    Pack *known = g_hash_table_lookup(call->packs->table, &key);

    if (known && known->n_bytes != n_bytes)
        return fail(is_section(known->owner) ? TENON_CORRUPT_ENGINE : TENON_PLUGIN_ERROR,
                    "one key names packs of %zu and of %zu bytes", known->n_bytes, n_bytes);
    if (known && known->is_unchecked && check) {
        if (!check(context, known->bytes))
            return fail(TENON_CORRUPT_ENGINE, "the engine's pack '%s' is malformed", name);
        known->is_unchecked = false;
    }
    if (known) {
        *out_bytes = known->bytes;
        return TENON_OK;
    }
    if (n_bytes > allowance_for(runtime, call->packs->n_model_bytes) - call->packs->n_filled_bytes)
        return allowance_refuse(runtime, call->packs->n_model_bytes, "packing");

    char *bytes = packs_allocate(call->packs, n_bytes);

    if (!bytes)
        return TENON_OUT_OF_MEMORY;
    call->packs->n_filled_bytes += n_bytes;
    TENON_TRY(fill_pack(call, fill, context, bytes));
    *out_bytes = bytes;
    pack_table_add(call->packs->table,
                   &(Pack){key, call->node->candidate, call->packs->chunk, bytes, n_bytes});
    return TENON_OK;
}

TenonStatus call_pack(TenonCall *pub, const char *key, size_t n_bytes, TenonPackFill fill,
                      TenonPackCheck check, const void *context, const void **out_bytes)
{
    Call *call = CALL(pub);

    TENON_TRY(call_require_stage(call, STAGE_CREATE | STAGE_PREPARE, "tenon_pack"));
    if (call->stage == STAGE_PREPARE)
        call->packs->were_planned = true;
    pthread_mutex_lock(&call->packs->lock);

    Budget *sessions_budget = budget_enter(NULL); /* packs are the model's */
    TenonStatus status = find_or_fill(call, key, n_bytes, fill, check, context, out_bytes);

    budget_enter(sessions_budget);
    pthread_mutex_unlock(&call->packs->lock);
    return status;
}
