/* The random numbers of one run of one node. */
#include "std_ops/random/stream.h"

#include <sys/random.h>

#include "common/philox.h"
#include "common/util.h"

static TenonStatus key_choose(const TenonCall *call, uint64_t *out_key)
{
    const TenonAttr *seed = tenon_attr(call, "seed");
    uint32_t bits;

    switch (seed->kind) {
    case TENON_ATTR_INT:
        *out_key = (uint64_t)seed->i;
        return TENON_OK;
    case TENON_ATTR_FLOAT:
        memcpy(&bits, &seed->f, sizeof bits);
        *out_key = bits;
        return TENON_OK;
    default:
        if (getentropy(out_key, sizeof *out_key) != 0)
            return tenon_fail(call, TENON_INTERNAL, "the system gives no entropy for a seed");
        return TENON_OK;
    }
}

TenonStatus stream_next(TenonCall *call, Stream *out_stream)
{
    Stream *next = tenon_alloc_per_session(call, sizeof *next);

    if (!next)
        return TENON_OUT_OF_MEMORY;
    if (next->run == 0)
        TENON_TRY(key_choose(call, &next->key));
    *out_stream = *next;
    next->run++;
    return TENON_OK;
}

void stream_uniform(Stream stream, size_t first, size_t n, double *out_values)
{
    /* A block holds two numbers. */
    for (size_t at = first; at < first + n;) {
        uint64_t pair = at / 2;
        PhiloxBlock block = philox_at(stream.key, stream.run, pair);

        for (; at < first + n && at / 2 == pair; at++) {
            const uint32_t *words = &block.word[at % 2 * 2];

            *out_values++ = (double)((int64_t)words[0] << 21 | words[1] >> 11) * 0x1p-53;
        }
    }
}

typedef struct {
    const TenonCall *call;
    Stream stream;
    Distribution distribution;
} FillJob;

static TenonStatus fill_task(void *context, size_t begin, size_t end, size_t worker)
{
    const FillJob *job = context;
    const TenonTensor *y = job->call->outputs[0];

    (void)worker;
    for (; begin < end; begin += CONVERT_CHUNK) {
        size_t n = MIN(CONVERT_CHUNK, end - begin);
        double values[CONVERT_CHUNK];

        stream_uniform(job->stream, begin, round_up(n, 2), values);
        job->distribution(job->call, begin, n, values);
        convert_from_doubles(y->dtype, y->data, begin, n, values, (ConvertMode){0});
    }
    return TENON_OK;
}

TenonStatus stream_fill_output(TenonCall *call, Distribution distribution)
{
    FillJob job = {call, .distribution = distribution};

    TENON_TRY(stream_next(call, &job.stream));
    return tenon_parallel_for(call, call->outputs[0]->n_elements, 8 * CONVERT_CHUNK, fill_task,
                              &job);
}
