/* XXH3, compiled in from its header, so that hosts need no further library. */
#include "digest.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

Digest digest_of(const void *bytes, size_t n_bytes)
{
    XXH128_hash_t hash = XXH3_128bits(bytes, n_bytes);

    return (Digest){hash.low64, hash.high64};
}
