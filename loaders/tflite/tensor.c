/* Reading and checking what a file declares of a tensor: its type, shape and quantisation. */
#include <math.h>

#include "common/convert.h"
#include "loader.h"

TenonDType dtype_of_type(int64_t type)
{
    static const TenonDType dtypes[] = {
        TENON_F32,  TENON_F16, TENON_I32, TENON_U8,       TENON_I64,    TENON_STRING,
        TENON_BOOL, TENON_I16, TENON_C64, TENON_I8,       TENON_F64,    TENON_C128,
        TENON_U64,  0,         0,         TENON_U32,      TENON_U16,    TENON_I4,
        TENON_BF16, TENON_I2,  TENON_U4,  TENON_F8E4M3FN, TENON_F8E5M2,
    };

    if (type == -1) /* Circle's */
        return TENON_U4;
    return (size_t)type < N_ITEMS(dtypes) ? dtypes[type] : TENON_NO_DTYPE;
}

void tensor_free(gpointer tensor)
{
    g_free(((Tensor *)tensor)->name);
    g_free(((Tensor *)tensor)->scratch);
    g_free(tensor);
}

bool tensor_is_constant(const Tensor *tensor)
{
    bool is_empty = false;

    for (int axis = 0; axis < tensor->rank; axis++) {
        if (tensor->dims[axis] < 0)
            return false;
        is_empty |= tensor->dims[axis] == 0;
    }
    return tensor->data.n > 0 || is_empty || flat_table(tensor->table, TENSOR_SPARSITY).at;
}

TenonStatus tensor_type(const Loader *loader, const Tensor *tensor, TenonValue *out_type)
{
    if (!tensor->dtype)
        return tenon_fail(loader->source, TENON_UNSUPPORTED_TYPE,
                          "tensor '%s' has the schema's type %d, which is not supported here",
                          tensor->name, tensor->type);
    *out_type = (TenonValue){TENON_VALUE_INIT, .dtype = tensor->dtype, .rank = tensor->rank,
                             .dims = tensor->dims};
    return TENON_OK;
}

/* An empty shape is a scalar's or an unknown one; older files do not say which. */
static TenonStatus read_shape(const Loader *loader, Tensor *tensor)
{
    FlatVector shape = flat_vector(tensor->table, TENSOR_SHAPE, sizeof(int32_t));
    FlatVector signature = flat_vector(tensor->table, TENSOR_SHAPE_SIGNATURE, sizeof(int32_t));
    bool has_data = tensor->data.n > 0;

    if (shape.n > TENON_MAX_RANK)
        return tenon_fail(loader->source, TENON_LIMIT_EXCEEDED,
                          "tensor '%s' has %zu axes, and the most is %d", tensor->name, shape.n,
                          TENON_MAX_RANK);
    tensor->rank = (int)shape.n;
    if (shape.n == 0 && !has_data && !flat_int(tensor->table, TENSOR_HAS_RANK, 1, 0))
        tensor->rank = TENON_UNKNOWN;
    for (size_t axis = 0; axis < shape.n; axis++) {
        int64_t dim = flat_int_at(shape, axis);

        if (dim < 0 && has_data)
            return malformed(loader, "constant '%s' has a dim of %" PRId64, tensor->name, dim);
        if (signature.n == shape.n && !has_data && !tensor->is_variable)
            dim = MIN(dim, flat_int_at(signature, axis));
        tensor->dims[axis] = MAX(dim, TENON_UNKNOWN);
    }
    return TENON_OK;
}

static TenonStatus find(const Scope *scope, int64_t index, bool may_have_blocks,
                        Tensor **out_tensor);

/* Scales, or zero points, that are a constant of their own. */
static TenonStatus read_block_factors(const Scope *scope, int64_t index, Tensor **out_factors)
{
    TENON_TRY(find(scope, index, false, out_factors));
    if (!tensor_is_constant(*out_factors))
        return malformed(scope->loader, "tensor '%s' scales blocks, but is no constant",
                         (*out_factors)->name);
    return constant_read(scope->loader, *out_factors);
}

static TenonStatus read_blocks(const Scope *scope, FlatTable blocks, Tensor *tensor)
{
    int64_t zero_points = flat_int(blocks, BLOCKS_ZERO_POINTS, 4, 0);

    if (!tenon_dtype_in(tensor->dtype, QUANTIZED_DTYPES))
        return tenon_fail(scope->loader->source, TENON_UNSUPPORTED_TYPE,
                          "tensor '%s' has scales for blocks, but holds no narrow integers",
                          tensor->name);
    tensor->block_size = flat_int(blocks, BLOCKS_SIZE, 4, 0);
    if (tensor->block_size < 1 || flat_vector(blocks, BLOCKS_SHAPE, 4).n > 0)
        return tenon_fail(scope->loader->source, TENON_UNSUPPORTED_TYPE,
                          "tensor '%s' has blocks of another kind than runs along its last axis",
                          tensor->name);
    if (zero_points >= 0)
        TENON_TRY(read_block_factors(scope, zero_points, &tensor->block_zero_points));
    return read_block_factors(scope, flat_int(blocks, BLOCKS_SCALES, 4, 0), &tensor->block_scales);
}

static TenonStatus check_scales(Loader *loader, const Tensor *tensor)
{
    double lowest, highest;

    TENON_TRY(loader_spend(loader, tensor->scales.n / 1024));
    if (tensor->zero_points.n > 1 && tensor->zero_points.n != tensor->scales.n)
        return malformed(loader, "tensor '%s' has %zu scales, but %zu zero points", tensor->name,
                         tensor->scales.n, tensor->zero_points.n);
    for (size_t i = 0; i < tensor->scales.n; i++)
        if (!isfinite(flat_float_at(tensor->scales, i)) || flat_float_at(tensor->scales, i) < 0)
            return malformed(loader, "tensor '%s' has the scale %g", tensor->name,
                             flat_float_at(tensor->scales, i));

    convert_range(tensor->dtype, &lowest, &highest);
    for (size_t i = 0; i < tensor->zero_points.n; i++) {
        int64_t zero = flat_int_at(tensor->zero_points, i);

        if ((double)zero < lowest || (double)zero > highest)
            return malformed(loader, "tensor '%s' is %s, and cannot have the zero point %" PRId64,
                             tensor->name, tenon_dtype_name(tensor->dtype), zero);
    }
    return TENON_OK;
}

static TenonStatus read_quantization(const Scope *scope, bool may_have_blocks, Tensor *tensor)
{
    Loader *loader = scope->loader;
    FlatTable table = flat_table(tensor->table, TENSOR_QUANTIZATION);
    int64_t details = flat_int(table, QUANTIZATION_DETAILS_TAG, 1, 0);

    if (may_have_blocks &&
        details == (loader->is_circle ? DETAILS_CIRCLE_BLOCKS : DETAILS_TFLITE_BLOCKS))
        return read_blocks(scope, flat_table(table, QUANTIZATION_DETAILS), tensor);
    if (details != 0)
        return tenon_fail(loader->source, TENON_UNSUPPORTED_TYPE,
                          "tensor '%s' has quantisation details of kind %" PRId64
                          ", which is not supported",
                          tensor->name, details);

    FlatVector scales = flat_vector(table, QUANTIZATION_SCALES, sizeof(float));

    if (scales.n == 0 || (scales.n == 1 && flat_float_at(scales, 0) == 0) ||
        !tenon_dtype_in(tensor->dtype, QUANTIZED_DTYPES | TENON_DTYPES(TENON_I32)))
        return TENON_OK;
    tensor->scales = scales;
    tensor->zero_points = flat_vector(table, QUANTIZATION_ZERO_POINTS, sizeof(int64_t));
    /* Old files give a depthwise bias the axis of its weights. */
    tensor->axis = tensor->rank == 1 ? 0 : flat_int(table, QUANTIZATION_AXIS, 4, 0);
    if (!(tensor->scratch = g_try_new0(int32_t, scales.n)))
        return tenon_fail(loader->source, TENON_OUT_OF_MEMORY,
                          "there is no memory for the zero points of tensor '%s'", tensor->name);
    return check_scales(loader, tensor);
}

static TenonStatus read_tensor(const Scope *scope, int64_t index, bool may_have_blocks,
                               Tensor *tensor)
{
    Loader *loader = scope->loader;
    const char *name = flat_string(tensor->table, TENSOR_NAME);

    tensor->name = *name ? g_strdup(name)
                         : g_strdup_printf("tensor_%" PRId64 "_%" PRId64, scope->index, index);
    tensor->type = (int)flat_int(tensor->table, TENSOR_TYPE, 1, 0);
    tensor->dtype = dtype_of_type(tensor->type);
    tensor->is_variable = flat_int(tensor->table, TENSOR_IS_VARIABLE, 1, 0);
    tensor->data = loader_buffer(loader, flat_int(tensor->table, TENSOR_BUFFER, 4, 0));
    TENON_TRY(loader_spend(loader, 1 + strlen(name) / 256));
    if (flat_int(tensor->table, TENSOR_STORAGE, loader->is_circle ? 1 : 4, 0) != 0)
        return tenon_fail(loader->source, TENON_UNSUPPORTED_TYPE,
                          "tensor '%s' is %s, which is not supported", tensor->name,
                          loader->is_circle ? "compressed" : "in an external buffer");
    TENON_TRY(read_shape(loader, tensor));
    return read_quantization(scope, may_have_blocks, tensor);
}

static TenonStatus find(const Scope *scope, int64_t index, bool may_have_blocks,
                        Tensor **out_tensor)
{
    FlatVector tensors = flat_vector(scope->table, SUBGRAPH_TENSORS, TABLES);

    if ((size_t)index >= tensors.n)
        return malformed(scope->loader,
                         "subgraph %" PRId64 " has %zu tensors, and none numbered %" PRId64,
                         scope->index, tensors.n, index);

    gpointer key = GSIZE_TO_POINTER((size_t)scope->index << 32 | (size_t)index);
    Tensor *tensor = *out_tensor = g_hash_table_lookup(scope->loader->tensors, key);

    if (tensor)
        return TENON_OK;
    tensor = *out_tensor = g_new0(Tensor, 1);
    tensor->table = flat_table_at(tensors, (size_t)index);
    g_hash_table_insert(scope->loader->tensors, key, tensor);
    return read_tensor(scope, index, may_have_blocks, tensor);
}

TenonStatus tensor_find(const Scope *scope, int64_t index, Tensor **out_tensor)
{
    return find(scope, index, true, out_tensor);
}
