/* A model's packed weights, each filled once and shared by the nodes and sessions that agree. */
#include <pthread.h>

#include "call.h"

/* Packs lie end to end in chunks, in the order of their use, so small ones share huge pages too.
 * The first chunk spares a small model the size of such a page. */
#define FIRST_CHUNK_BYTES ((size_t)512 << 10)
#define CHUNK_BYTES ((size_t)64 << 20)

typedef struct {
    const char *bytes;
    size_t n_bytes;
} Pack;

struct Packs {
    pthread_mutex_t lock;
    GHashTable *by_fingerprint; /* of Pack */
    GPtrArray *chunks;          /* of TenonOwner */
    char *spare;                /* the unused end of the last chunk */
    size_t n_spare_bytes;
};

Packs *packs_new(void)
{
    Packs *packs = g_new0(Packs, 1);

    pthread_mutex_init(&packs->lock, NULL);
    packs->by_fingerprint =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, g_free);
    packs->chunks = g_ptr_array_new_with_free_func((GDestroyNotify)owner_unref);
    return packs;
}

void packs_free(Packs *packs)
{
    g_hash_table_unref(packs->by_fingerprint);
    g_ptr_array_unref(packs->chunks);
    pthread_mutex_destroy(&packs->lock);
    g_free(packs);
}

/* Zeroed. On failure, NULL with a message. */
static char *packs_allocate(Packs *packs, size_t n_bytes)
{
    if (n_bytes >= packs->n_spare_bytes) {
        size_t least = IS_SANITIZED ? 0 : packs->chunks->len ? CHUNK_BYTES : FIRST_CHUNK_BYTES;
        TenonOwner *chunk = owner_new_pages(MAX(n_bytes, least));

        if (!chunk)
            return NULL;
        g_ptr_array_add(packs->chunks, chunk);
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

static TenonStatus find_or_fill(const Call *call, GBytes *fingerprint, size_t n_bytes,
                                TenonPackFill fill, const void *context, const void **out_bytes)
{
    const Pack *known = g_hash_table_lookup(call->packs->by_fingerprint, fingerprint);

    if (known && known->n_bytes != n_bytes)
        return fail(TENON_PLUGIN_ERROR, "one key names packs of %zu and of %zu bytes",
                    known->n_bytes, n_bytes);
    if (known) {
        *out_bytes = known->bytes;
        return TENON_OK;
    }

    char *bytes = packs_allocate(call->packs, n_bytes);

    if (!bytes)
        return TENON_OUT_OF_MEMORY;
    TENON_TRY(fill_pack(call, fill, context, bytes));
    *out_bytes = bytes;
    g_hash_table_insert(call->packs->by_fingerprint, g_bytes_ref(fingerprint),
                        g_memdup2(&(Pack){bytes, n_bytes}, sizeof(Pack)));
    return TENON_OK;
}

TenonStatus call_pack(TenonCall *pub, const char *key, size_t n_bytes, TenonPackFill fill,
                      const void *context, const void **out_bytes)
{
    Call *call = CALL(pub);

    TENON_TRY(call_require_stage(call, STAGE_CREATE | STAGE_PREPARE, "tenon_pack"));

    g_autoptr(GBytes) fingerprint = node_fingerprint(call->node, true, key);

    pthread_mutex_lock(&call->packs->lock);

    Budget *sessions_budget = budget_enter(NULL); /* packs are the model's */
    TenonStatus status = find_or_fill(call, fingerprint, n_bytes, fill, context, out_bytes);

    budget_enter(sessions_budget);
    pthread_mutex_unlock(&call->packs->lock);
    return status;
}
