/* Making a constant of a tensor's bytes, which stay in the file wherever their encoding allows. */
#include "loader.h"

enum { GGML_BLOCK_LENGTH = 32, Q4_0_BLOCK_BYTES = 18, Q8_0_BLOCK_BYTES = 34 };

static TenonStatus count_elements(const Loader *loader, const Tensor *tensor, TenonValue *value)
{
    size_t n_bits = tenon_dtype_info(value->dtype).n_bits;

    value->n_elements = 1;
    for (int axis = 0; axis < value->rank; axis++) {
        if (__builtin_mul_overflow(n_bits, MAX(value->dims[axis], 1), &n_bits) ||
            n_bits > INT64_MAX)
            return tenon_fail(loader->source, TENON_OVERFLOW, "constant '%s' is too large: %s",
                              tensor->name, tenon_graph_describe(loader->graph, value));
        value->n_elements *= (size_t)value->dims[axis];
    }
    return TENON_OK;
}

static TenonStatus report_size(const Loader *loader, const Tensor *tensor, const TenonValue *value)
{
    return malformed(loader, "constant '%s' is %s, which its %zu bytes do not hold", tensor->name,
                     tenon_graph_describe(loader->graph, value), tensor->data.n);
}

static TenonStatus add_in_place(const Loader *loader, Tensor *tensor, TenonValue value)
{
    if (tensor->data.n < tenon_tensor_n_bytes(&value))
        return report_size(loader, tensor, &value);
    value.data = (void *)(tensor->data.n ? tensor->data.bytes : loader->source->bytes);
    value.owner = loader->source->owner;
    tensor->constant = tenon_graph_add_constant(loader->graph, tensor->name, &value);
    return TENON_OK;
}

/* The count, the offset of each string and of their end, then the bytes. */
static TenonStatus add_strings(Loader *loader, Tensor *tensor, TenonValue value)
{
    FlatVector words = {&loader->file, tensor->data.bytes, tensor->data.n / 4, sizeof(int32_t)};

    if (value.n_elements > 0 &&
        (words.n < value.n_elements + 2 || (size_t)flat_int_at(words, 0) != value.n_elements))
        return report_size(loader, tensor, &value);
    TENON_TRY(loader_spend(loader, value.n_elements / 64));

    g_autofree TenonString *strings = g_try_new(TenonString, value.n_elements + 1);

    if (!strings)
        return tenon_fail(loader->source, TENON_OUT_OF_MEMORY, "no memory for constant '%s'",
                          tensor->name);
    for (size_t i = 0; i < value.n_elements; i++) {
        size_t begin = (size_t)flat_int_at(words, i + 1), end = (size_t)flat_int_at(words, i + 2);

        if (begin > end || end > tensor->data.n)
            return report_size(loader, tensor, &value);
        strings[i] = (TenonString){(const char *)tensor->data.bytes + begin, end - begin};
    }
    value.data = strings;
    tensor->constant = tenon_graph_add_constant(loader->graph, tensor->name, &value);
    return TENON_OK;
}

/* Converters write true as 1 or as 255. */
static TenonStatus add_bools(const Loader *loader, Tensor *tensor, TenonValue value)
{
    g_autoptr(TenonValue) flags = NULL;

    if (tensor->data.n < value.n_elements)
        return report_size(loader, tensor, &value);
    TENON_TRY(tenon_value_new(loader->source, &value, &flags));
    for (size_t i = 0; i < value.n_elements; i++)
        ((uint8_t *)flags->data)[i] = tensor->data.bytes[i] != 0;
    tensor->constant = tenon_graph_add_constant(loader->graph, tensor->name, flags);
    return TENON_OK;
}

/* The blocks as bytes, for ggml::Dequantize. */
static TenonStatus add_ggml_blocks(const Loader *loader, Tensor *tensor)
{
    int64_t dims[TENON_MAX_RANK];
    TenonValue value = {TENON_VALUE_INIT, .dtype = TENON_U8, .rank = tensor->rank,
                        .dims = memcpy(dims, tensor->dims, sizeof dims)};

    if (value.rank < 1 || dims[value.rank - 1] % GGML_BLOCK_LENGTH != 0)
        return malformed(loader, "the rows of constant '%s' are no whole blocks of %d",
                         tensor->name, GGML_BLOCK_LENGTH);
    dims[value.rank - 1] /= GGML_BLOCK_LENGTH;
    dims[value.rank - 1] *= tensor->type == TYPE_GGML_Q4_0 ? Q4_0_BLOCK_BYTES : Q8_0_BLOCK_BYTES;
    TENON_TRY(count_elements(loader, tensor, &value));
    return add_in_place(loader, tensor, value);
}

TenonStatus constant_read(Loader *loader, Tensor *tensor)
{
    g_autoptr(TenonValue) dense = NULL;
    TenonValue value;

    if (tensor->constant)
        return TENON_OK;
    if (tensor->type == TYPE_GGML_Q4_0 || tensor->type == TYPE_GGML_Q8_0)
        return add_ggml_blocks(loader, tensor);
    TENON_TRY(tensor_type(loader, tensor, &value));
    if (value.rank < 0)
        return malformed(loader, "constant '%s' has no shape", tensor->name);
    TENON_TRY(count_elements(loader, tensor, &value));
    if (flat_table(tensor->table, TENSOR_SPARSITY).at) {
        TENON_TRY(sparse_expand(loader, tensor, &value, &dense));
        tensor->constant = tenon_graph_add_constant(loader->graph, tensor->name, dense);
        return TENON_OK;
    }
    if (value.dtype == TENON_STRING)
        return add_strings(loader, tensor, value);
    return (value.dtype == TENON_BOOL ? add_bools : add_in_place)(loader, tensor, value);
}
