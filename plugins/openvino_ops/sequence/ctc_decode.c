/* The greedy CTC decoders: the best class of each step, without repeats and blanks. */
#include <math.h>

#include "common/convert.h"
#include "common/lower.h"
#include "common/shape.h"
#include "openvino_ops/attributes.h"
#include "openvino_ops/sequence/ctc.h"
#include "openvino_ops/sequence/kernels.h"
#include "openvino_ops/sequence/sequence.h"

enum { SCORES, LENGTHS, BLANK };
enum { MASK = LENGTHS };

/* The scratch memory holds each entry's length, and then the best class of each of its steps. */
typedef struct {
    const TenonCall *call;
    size_t batch, n_steps, n_classes;
    bool is_time_major, merges;
    int64_t blank;
    int64_t *lengths, *best;
} Decoder;

TenonStatus ctc_blank_read(const TenonCall *call, size_t index, int64_t n_classes,
                           int64_t *out_blank)
{
    *out_blank = tenon_input(call, index) ? tensor_int_at(call->inputs[index], 0) : n_classes - 1;
    if (*out_blank < 0 || *out_blank >= n_classes)
        return tenon_fail(call, TENON_INVALID_DATA,
                          "the blank is class %" PRId64 ", but there are %" PRId64 " classes",
                          *out_blank, n_classes);
    return TENON_OK;
}

static TenonStatus decoder_prepare(TenonCall *call)
{
    const int64_t *dims = call->inputs[SCORES]->dims;

    return tenon_reserve_scratch(call, call->outputs[0]->dims[0] + dims[0] * dims[1],
                                 sizeof(int64_t), NULL);
}

static Decoder decoder_of(const TenonCall *call, bool is_time_major, const char *merge_attr)
{
    const int64_t *dims = call->inputs[SCORES]->dims;

    return (Decoder){
        .call = call,
        .batch = dims[is_time_major],
        .n_steps = dims[!is_time_major],
        .n_classes = dims[2],
        .is_time_major = is_time_major,
        .merges = tenon_attr(call, merge_attr)->i != 0,
        .lengths = call->scratch,
        .best = (int64_t *)call->scratch + dims[is_time_major],
    };
}

static size_t argmax_f64(size_t n, const double *x)
{
    size_t best = 0;

    for (size_t i = 1; i < n; i++)
        if (x[i] > x[best] || (isnan(x[best]) && !isnan(x[i])))
            best = i;
    return best;
}

static TenonStatus best_task(void *context, size_t begin, size_t end, size_t worker)
{
    const Decoder *decoder = context;
    const TenonTensor *scores = decoder->call->inputs[SCORES];
    const SequenceKernels *kernels = sequence_kernels(decoder->call->isa);
    size_t n = decoder->n_classes;

    (void)worker;
    for (size_t row = begin; row < end; row++) {
        size_t outer = row / scores->dims[1], inner = row % scores->dims[1];
        size_t step = decoder->is_time_major ? outer : inner;
        size_t entry = decoder->is_time_major ? inner : outer;

        if (step >= (size_t)decoder->lengths[entry])
            continue;
        decoder->best[entry * decoder->n_steps + step] =
            (int64_t)(scores->dtype == TENON_F64
                          ? argmax_f64(n, (const double *)scores->data + row * n)
                          : kernels->argmax(n, (const float *)scores->data + row * n));
    }
    return TENON_OK;
}

/* Leaves the entry's classes at the start of its steps, padded with -1, and counts them. */
static void entry_decode(const Decoder *decoder, size_t entry)
{
    int64_t *best = decoder->best + entry * decoder->n_steps, previous = -1, n = 0;

    for (int64_t step = 0; step < decoder->lengths[entry]; step++) {
        bool is_kept = best[step] != decoder->blank && !(decoder->merges && best[step] == previous);

        best[n] = previous = best[step];
        n += is_kept;
    }
    for (size_t i = n; i < decoder->n_steps; i++)
        best[i] = -1;
    decoder->lengths[entry] = n;
}

static void output_write(const TenonTensor *y, const int64_t *values)
{
    if (y)
        convert_elements(TENON_I64, values, y->dtype, y->data, 0, y->n_elements, (ConvertMode){0});
}

static TenonStatus decode(Decoder *decoder)
{
    const TenonCall *call = decoder->call;

    TENON_TRY(ctc_blank_read(call, BLANK, (int64_t)decoder->n_classes, &decoder->blank));
    TENON_TRY(tenon_parallel_for(call, decoder->batch * decoder->n_steps,
                                 grain_for(decoder->n_classes / 4), best_task, decoder));
    for (size_t entry = 0; entry < decoder->batch; entry++)
        entry_decode(decoder, entry);
    output_write(tenon_output(call, 0), decoder->best);
    output_write(tenon_output(call, 1), decoder->lengths);
    return TENON_OK;
}

static TenonStatus masked_infer(TenonCall *call)
{
    const int64_t *dims = call->inputs[SCORES]->dims;

    TENON_TRY(require_rank(call, SCORES, "data", 3));
    TENON_TRY(require_shape(call, MASK, "sequence_mask", 2, dims));
    return tenon_set_shape(call, 0, 4, (int64_t[]){dims[1], dims[0], 1, 1});
}

/* An entry ends at the first zero of its mask. */
static TenonStatus masked_run(TenonCall *call)
{
    const TenonTensor *mask = call->inputs[MASK];
    Decoder decoder = decoder_of(call, true, "ctc_merge_repeated");

    for (size_t entry = 0; entry < decoder.batch; entry++) {
        size_t n = 0;

        while (n < decoder.n_steps &&
               element_read(mask->dtype, mask->data, n * decoder.batch + entry) != 0)
            n++;
        decoder.lengths[entry] = (int64_t)n;
    }
    return decode(&decoder);
}

static const TenonOp greedy_decoder = {
    OPENVINO_OP("CTCGreedyDecoder"),
    .signature = "data: T, sequence_mask: numbers -> classes: T",
    .attributes = "ctc_merge_repeated: int = 1",
    .dtypes = TENON_FLOATS,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = masked_infer,
    .expand = lower_widen,
    .prepare = decoder_prepare,
    .run = masked_run,
};

static TenonStatus seq_len_infer_types(TenonCall *call)
{
    TENON_TRY(element_type_set(call, 0, "classes_index_type"));
    return element_type_set(call, 1, "sequence_length_type");
}

static TenonStatus seq_len_infer(TenonCall *call)
{
    const int64_t *dims = call->inputs[SCORES]->dims;

    TENON_TRY(require_rank(call, SCORES, "data", 3));
    TENON_TRY(require_shape(call, LENGTHS, "sequence_length", 1, dims));
    TENON_TRY(require_scalar(call, BLANK, "blank_index"));
    TENON_TRY(tenon_set_shape(call, 0, 2, dims));
    return tenon_set_shape(call, 1, 1, dims);
}

static TenonStatus seq_len_run(TenonCall *call)
{
    Decoder decoder = decoder_of(call, false, "merge_repeated");

    TENON_TRY(require_lengths(call, LENGTHS, "sequence_length", (int64_t)decoder.n_steps));
    for (size_t entry = 0; entry < decoder.batch; entry++)
        decoder.lengths[entry] = tensor_int_at(call->inputs[LENGTHS], entry);
    return decode(&decoder);
}

static const TenonOp greedy_decoder_seq_len = {
    OPENVINO_OP("CTCGreedyDecoderSeqLen"),
    .signature = "data: T, sequence_length: integers, blank_index?: integers "
                 "-> classes: int32|int64, lengths?: int32|int64",
    .attributes = "merge_repeated: int = 1, classes_index_type: string = i32, "
                  "sequence_length_type: string = i32",
    .dtypes = TENON_FLOATS,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer_types = seq_len_infer_types,
    .infer = seq_len_infer,
    .expand = lower_widen,
    .prepare = decoder_prepare,
    .run = seq_len_run,
};

const TenonOp *const openvino_ctc_decode_ops[] = {&greedy_decoder, &greedy_decoder_seq_len, NULL};
