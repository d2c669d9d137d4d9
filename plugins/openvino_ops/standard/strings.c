/* StringTensorUnpack and StringTensorPack: strings as ranges of one vector of bytes, and back. */
#include "openvino_ops/standard/standard.h"

enum { BEGINS, ENDS, SYMBOLS };

static TenonStatus unpack_infer(TenonCall *call)
{
    TENON_TRY(tenon_infer_like_input(call));
    TENON_TRY(tenon_set_shape(call, ENDS, call->inputs[0]->rank, call->inputs[0]->dims));
    return tenon_set_shape(call, SYMBOLS, 1, &(int64_t){TENON_UNKNOWN});
}

static TenonStatus unpack_run(TenonCall *call)
{
    const TenonString *strings = call->inputs[0]->data;
    int32_t *begins = call->outputs[BEGINS]->data, *ends = call->outputs[ENDS]->data, n_bytes = 0;

    for (size_t i = 0; i < call->inputs[0]->n_elements; i++) {
        begins[i] = n_bytes;
        if (__builtin_add_overflow(n_bytes, strings[i].n_bytes, &n_bytes))
            return tenon_fail(call, TENON_OVERFLOW, "the strings have more than 2 GiB");
        ends[i] = n_bytes;
    }
    TENON_TRY(tenon_alloc_output(call, SYMBOLS, 1, &(int64_t){n_bytes}));
    for (size_t i = 0; i < call->inputs[0]->n_elements; i++)
        if (strings[i].n_bytes > 0)
            memcpy((char *)call->outputs[SYMBOLS]->data + begins[i], strings[i].bytes,
                   strings[i].n_bytes);
    return TENON_OK;
}

static const TenonOp unpack = {
    OPENVINO_OP("StringTensorUnpack"),
    .signature = "strings: string -> begins: int32, ends: int32, symbols: uint8",
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = unpack_infer,
    .run = unpack_run,
};

static TenonStatus pack_infer(TenonCall *call)
{
    const TenonTensor *begins = call->inputs[BEGINS];

    TENON_TRY(require_shape(call, ENDS, "ends", (size_t)begins->rank, begins->dims));
    TENON_TRY(require_rank(call, SYMBOLS, "symbols", 1));
    return tenon_infer_like_input(call);
}

static TenonStatus pack_run(TenonCall *call)
{
    const TenonTensor *symbols = call->inputs[SYMBOLS];
    TenonString *strings = call->outputs[0]->data;

    for (size_t i = 0; i < call->outputs[0]->n_elements; i++) {
        int64_t begin = tensor_int_at(call->inputs[BEGINS], i);
        int64_t end = tensor_int_at(call->inputs[ENDS], i);

        if (begin < 0 || begin > end || end > (int64_t)symbols->n_elements)
            return tenon_fail(call, TENON_INVALID_DATA,
                              "string %zu is bytes %" PRId64 " to %" PRId64 ", but there are %zu",
                              i, begin, end, symbols->n_elements);
        strings[i] = (TenonString){begin < end ? (const char *)symbols->data + begin : "",
                                   (size_t)(end - begin)};
    }
    return TENON_OK;
}

static const TenonOp pack = {
    OPENVINO_OP("StringTensorPack"),
    .signature = "begins: T, ends: T, symbols: uint8 -> strings: string",
    .dtypes = TENON_DTYPES(TENON_I32, TENON_I64),
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = pack_infer,
    .run = pack_run,
};

const TenonOp *const standard_strings_ops[] = {&unpack, &pack, NULL};
