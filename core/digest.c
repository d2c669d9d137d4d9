/* XXH3, compiled in from its header, so that hosts need no further library. */
#include "digest.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

Digest digest_of(const void *bytes, size_t n_bytes)
{
    XXH128_hash_t hash = XXH3_128bits(bytes, n_bytes);

    return (Digest){hash.low64, hash.high64};
}

G_STATIC_ASSERT(sizeof(XXH3_state_t) <= sizeof(Digester));

void digester_init(Digester *digester)
{
    XXH3_128bits_reset((XXH3_state_t *)digester);
}

void digester_add(Digester *digester, const void *bytes, size_t n_bytes)
{
    XXH3_128bits_update((XXH3_state_t *)digester, bytes, n_bytes);
}

Digest digester_result(const Digester *digester)
{
    XXH128_hash_t hash = XXH3_128bits_digest((const XXH3_state_t *)digester);

    return (Digest){hash.low64, hash.high64};
}
