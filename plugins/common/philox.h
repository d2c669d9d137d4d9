/* Philox4x32-10, the counter-based generator of Salmon, Moraes, Dror and Shaw (2011). */
#pragma once

#include <stdint.h>

typedef struct {
    uint32_t word[4];
} PhiloxBlock;

/* The random block for @counter. The low half of @key is the paper's first key word. */
static inline PhiloxBlock philox(PhiloxBlock counter, uint64_t key)
{
    uint32_t key_0 = (uint32_t)key, key_1 = (uint32_t)(key >> 32);

    for (int round = 0; round < 10; round++) {
        uint64_t a = UINT64_C(0xd2511f53) * counter.word[0];
        uint64_t b = UINT64_C(0xcd9e8d57) * counter.word[2];

        counter = (PhiloxBlock){{(uint32_t)(b >> 32) ^ counter.word[1] ^ key_0, (uint32_t)b,
                                 (uint32_t)(a >> 32) ^ counter.word[3] ^ key_1, (uint32_t)a}};
        key_0 += 0x9e3779b9;
        key_1 += 0xbb67ae85;
    }
    return counter;
}

/* Block @index of a stream, numbered as TensorFlow and OpenVINO do: @index is the lower half of the
 * counter, and @stream the upper. */
static inline PhiloxBlock philox_at(uint64_t key, uint64_t stream, uint64_t index)
{
    return philox((PhiloxBlock){{(uint32_t)index, (uint32_t)(index >> 32), (uint32_t)stream,
                                 (uint32_t)(stream >> 32)}},
                  key);
}

/* Their float32 in [0, 1), from the low 23 bits of @word. */
static inline float philox_float(uint32_t word)
{
    return (float)(word & 0x7fffff) * 0x1p-23F;
}
