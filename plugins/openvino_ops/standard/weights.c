/* Quantised weights: holding their codes, and handing them to a product. */
#include "openvino_ops/standard/weights.h"

#include <math.h>

#include "common/rules.h"
#include "openvino_ops/standard/standard.h"

#define HOLD "tenon::Hold"

/* Far more than any converter puts between codes and their product. */
enum { MAX_LAYERS = 6, MAX_NODES = 4 * MAX_LAYERS };

/* The block kernels are slow on other lengths. */
enum { BLOCK_MULTIPLE = 16 };

/* Not TENON_PURE, so that what follows it is not folded. */
static const TenonOp hold = {
    TENON_OP_INIT,
    .domain = "tenon",
    .name = "Hold",
    .dtypes = CODE_DTYPES,
    .traits = TENON_VIEW | TENON_PARTIAL_DIMS,
    .infer = tenon_infer_like_input,
};

const TenonOp *const standard_weights_ops[] = {&hold, NULL};

bool is_weights(const TenonOperand *x)
{
    for (int n = 0; n < MAX_LAYERS && x && x->n_users == 1; n++) {
        const TenonNode *user = x->users[0];

        if (tenon_node_input(user, 0) != x || user->n_outputs != 1 ||
            !node_is_among(
                user, "openvino::Convert|openvino::Subtract|openvino::Multiply|openvino::Reshape"))
            break;
        x = user->outputs[0];
    }
    for (size_t i = 0; x && i < x->n_users; i++)
        if (tenon_node_input(x->users[i], 0) == x || !node_is_among(x->users[i], PRODUCT_LAYERS))
            return false;
    return x != NULL;
}

TenonOperand *weights_hold(TenonGraph *patch, TenonOperand *codes, const TenonOperand *result)
{
    return is_weights(result) ? APPLY(patch, HOLD, codes) : codes;
}

bool comes_from_codes(const TenonOperand *x)
{
    for (int n = 0; n < MAX_NODES && x && x->producer; n++) {
        const TenonNode *node = x->producer;

        if (tenon_node_is(node, "DequantizeLinear"))
            return true;
        x = tenon_node_input(node, 0);
        x = x && x->is_constant ? tenon_node_input(node, 1) : x;
    }
    return false;
}

static bool is_held(const TenonOperand *x)
{
    for (int n = 0; n < MAX_NODES; n++) {
        if (!node_is_among(x->producer, "Cast|Identity|Sub|Mul|Reshape"))
            break;
        x = x->producer->inputs[0];
    }
    return tenon_node_is(x->producer, HOLD);
}

static TenonOperand *release(TenonGraph *patch, TenonOperand *x)
{
    if (tenon_node_is(x->producer, HOLD))
        return x->producer->inputs[0];

    TenonNode *copy = tenon_graph_copy_node(patch, x->producer);

    tenon_node_set_input(copy, 0, release(patch, copy->inputs[0]));
    return copy->outputs[0];
}

TenonOperand *weights_released(const TenonCall *call, TenonGraph *patch)
{
    TenonOperand *w = call->node->inputs[1];

    return is_held(w) ? release(patch, w) : w;
}

/* What @x was before any conversions to floats, and Reshapes too if it @may_reshape. */
static TenonOperand *before_casts(TenonOperand *x, bool may_reshape)
{
    while (tenon_dtype_in(x->type->dtype, TENON_FLOATS) &&
           (node_is_among(x->producer, "Cast|Identity") ||
            (may_reshape && tenon_node_is(x->producer, "Reshape"))))
        x = x->producer->inputs[0];
    return x;
}

/* (codes - zero) * scale, where either may be NULL. */
typedef struct {
    TenonOperand *codes, *zero, *scale;
} Coded;

/* If an @opcode of a constant makes *@x, steps back over that node and yields the constant. */
static TenonOperand *take_factor(TenonOperand **x, const char *opcode)
{
    const TenonNode *node = (*x)->producer;

    if (!tenon_node_is(node, opcode) || !node->inputs[1]->is_constant ||
        !tenon_dtype_in((*x)->type->dtype, TENON_FLOATS) ||
        node->inputs[1]->type->rank > node->inputs[0]->type->rank)
        return NULL;
    *x = before_casts(node->inputs[0], false);
    return node->inputs[1];
}

static bool coded_trace(TenonOperand *w, Coded *out_coded)
{
    TenonOperand *x = before_casts(w, true);

    out_coded->scale = take_factor(&x, "Mul");
    out_coded->zero = take_factor(&x, "Sub");
    out_coded->codes = tenon_node_is(x->producer, HOLD) ? x->producer->inputs[0] : NULL;
    return out_coded->codes && w->type->n_elements > 0 &&
           out_coded->codes->type->n_elements == w->type->n_elements;
}

/* Whether each zero point is within @slack of a code. Drops them if that code is always 0. */
static bool zeros_are_codes(Coded *coded, double slack)
{
    const TenonTensor *zeros;
    double least, most;
    bool is_needed = false;

    if (!coded->zero)
        return true;
    if (tenon_operand_value(coded->zero, &zeros) != TENON_OK)
        return false;
    convert_range(coded->codes->type->dtype, &least, &most);
    for (size_t i = 0; i < zeros->n_elements; i++) {
        double zero = element_read(zeros->dtype, zeros->data, i), code = rint(zero);

        if (!(fabs(zero - code) <= slack && code >= least && code <= most))
            return false;
        is_needed |= code != 0;
    }
    coded->zero = is_needed ? coded->zero : NULL;
    return true;
}

static bool varies_along(const TenonOperand *factor, int rank, int axis)
{
    int own_axis = factor ? axis - rank + factor->type->rank : -1;

    return own_axis >= 0 && factor->type->dims[own_axis] != 1;
}

/* How many of a channel's @depth neighbouring codes share their factors. @out_dims is the shape of
 * the codes without those axes. */
static int64_t block_measure(const Coded *coded, bool has_channels_last, int64_t depth,
                             int64_t *out_dims)
{
    const TenonTensor *codes = coded->codes->type;
    int64_t length = 1;

    memcpy(out_dims, codes->dims, (size_t)codes->rank * sizeof *out_dims);
    for (int axis = codes->rank - 1 - has_channels_last; axis >= 0 && length < depth; axis--) {
        if (varies_along(coded->scale, codes->rank, axis) ||
            varies_along(coded->zero, codes->rank, axis))
            break;
        length *= codes->dims[axis];
        out_dims[axis] = 1;
    }
    return length;
}

/* Whether the factors vary only along what is axis 1 of @form. @out_dims is then their shape. */
static bool varies_by_column(const Coded *coded, const WeightsForm *form, int64_t *out_dims)
{
    const TenonTensor *codes = coded->codes->type;
    int n_more = codes->rank - form->rank;

    for (int axis = 0; n_more >= 0 && axis < codes->rank; axis++) {
        bool varies = varies_along(coded->scale, codes->rank, axis) ||
                      varies_along(coded->zero, codes->rank, axis);

        if ((varies && axis != n_more + 1) ||
            (axis > n_more && codes->dims[axis] != form->dims[axis - n_more]))
            return false;
        out_dims[axis] = axis == n_more + 1 ? codes->dims[axis] : 1;
    }
    return n_more >= 0;
}

TenonOperand *weights_dequantized(const TenonCall *call, TenonGraph *patch, const WeightsForm *form)
{
    bool is_quantized = comes_from_codes(call->node->inputs[0]), is_last = form->has_channels_last;
    int64_t dims[TENON_MAX_RANK];
    Coded coded;

    if (call->inputs[0]->dtype != TENON_F32 || !coded_trace(call->node->inputs[1], &coded) ||
        !zeros_are_codes(&coded, is_quantized ? ZERO_POINT_SLACK : 0))
        return NULL;

    const TenonTensor *codes = coded.codes->type;
    int channel_axis = is_last ? form->rank - 1 : form->is_transposed;
    int64_t n_channels = form->dims[channel_axis];
    int64_t depth = (int64_t)codes->n_elements / n_channels;
    int64_t block = form->is_transposed ? depth : block_measure(&coded, is_last, depth, dims);
    bool is_integer = is_quantized && block == depth;

    if (depth % block != 0 || codes->rank == 0 ||
        (form->is_transposed && !varies_by_column(&coded, form, dims)) ||
        (is_last && last_dim(codes) != n_channels) ||
        !(is_integer || (form->takes_blocks && block % BLOCK_MULTIPLE == 0)))
        return NULL;

    TenonDType dtype =
        is_integer && !tenon_dtype_in(codes->dtype, BYTE_DTYPES) ? TENON_I8 : codes->dtype;
    TenonOperand *spread = lower_ints(patch, (size_t)codes->rank, dims);
    TenonOperand *shape = is_integer ? INTS(patch, -1)
                          : is_last  ? INTS(patch, -1, n_channels)
                                     : INTS(patch, n_channels, -1);
    TenonOperand *scale =
        coded.scale ? lower_cast(patch, coded.scale, TENON_F32) : lower_scalar(patch, TENON_F32, 1);
    TenonOperand *zero = coded.zero ? APPLY(patch, "Round", coded.zero) : NULL;
    TenonOperand *y =
        APPLY(patch, "Reshape", coded.codes, lower_ints(patch, (size_t)form->rank, form->dims));

    scale = APPLY(patch, "Reshape", APPLY(patch, "Expand", scale, spread), shape);
    if (form->factors)
        scale = APPLY(patch, "Mul", scale, form->factors);
    if (zero)
        zero = lower_cast(
            patch, APPLY(patch, "Reshape", APPLY(patch, "Expand", zero, spread), shape), dtype);
    y = APPLY(patch, "DequantizeLinear", dtype == codes->dtype ? y : lower_cast(patch, y, dtype),
              scale, zero);
    tenon_node_set_int(y->producer, "axis", is_integer ? channel_axis : !is_last);
    tenon_node_set_int(y->producer, "block_size", is_integer ? 0 : block);
    return y;
}

static TenonOperand *bytes_before_cast(const TenonOperand *x)
{
    TenonOperand *bytes = tenon_node_is(x->producer, "Cast") ? x->producer->inputs[0] : NULL;

    if (!bytes || !tenon_dtype_in(bytes->type->dtype, BYTE_DTYPES))
        return NULL;
    return tenon_node_is(bytes->producer, HOLD) ? bytes->producer->inputs[0] : bytes;
}

/* A constant zero point has been folded to int32 by now, and must fit the bytes' type. */
static TenonOperand *zero_as_byte(TenonGraph *patch, TenonOperand *zero, TenonDType dtype)
{
    TenonOperand *byte = bytes_before_cast(zero);
    const TenonTensor *value;

    if (zero->type->n_elements != 1)
        return NULL;
    if (!byte && zero->is_constant && tenon_operand_value(zero, &value) == TENON_OK) {
        double number = element_read(value->dtype, value->data, 0);

        return element_round(dtype, number) == number ? lower_scalar(patch, dtype, number) : NULL;
    }
    if (!byte || byte->type->dtype != dtype)
        return NULL;
    return byte->type->rank == 0 ? byte : APPLY(patch, "Squeeze", byte);
}

/* The int8 zero point nearest to 0 that makes codes of @n numbers, which lie @step apart. False
 * unless they, and 0, are within 256 neighbouring integers. */
static bool zero_fit(const int32_t *numbers, size_t n, size_t step, int64_t *out_zero)
{
    int64_t least = 0, most = 0;

    for (size_t i = 0; i < n; i++) {
        least = MIN(least, numbers[i * step]);
        most = MAX(most, numbers[i * step]);
    }
    *out_zero = least < INT8_MIN ? INT8_MIN - least : MIN(INT8_MAX - most, 0);
    return most - least <= UINT8_MAX;
}

static bool constant_as_bytes(TenonGraph *patch, TenonOperand *x, TenonOperand **out_bytes,
                              TenonOperand **out_zero)
{
    const TenonTensor *value;
    int64_t zero;

    if (tenon_operand_value(x, &value) != TENON_OK ||
        !zero_fit(value->data, value->n_elements, 1, &zero))
        return false;
    *out_zero = zero ? lower_scalar(patch, TENON_I8, (double)zero) : NULL;
    *out_bytes = lower_cast(
        patch, APPLY(patch, "Add", x, lower_scalar(patch, TENON_I32, (double)zero)), TENON_I8);
    return true;
}

/* For a matrix @w whose Subtract of constant zero points has not been folded. */
static bool matrix_before_shift(TenonGraph *patch, const TenonOperand *w, bool has_channels_last,
                                TenonOperand **out_bytes, TenonOperand **out_zeros)
{
    if (!tenon_node_is(w->producer, "Sub"))
        return false;

    Coded coded = {bytes_before_cast(w->producer->inputs[0]), w->producer->inputs[1]};

    if (!coded.codes || !coded.codes->is_constant || !coded.zero->is_constant ||
        coded.codes->type->rank != 2 || coded.codes->type->n_elements != w->type->n_elements ||
        varies_along(coded.zero, 2, !has_channels_last) || !zeros_are_codes(&coded, 0))
        return false;
    *out_bytes = coded.codes;
    *out_zeros = coded.zero
                     ? lower_cast(patch, APPLY(patch, "Reshape", coded.zero, INTS(patch, -1)),
                                  coded.codes->type->dtype)
                     : NULL;
    return true;
}

bool matrix_as_bytes(TenonCall *call, TenonGraph *patch, bool has_channels_last,
                     TenonOperand **out_bytes, TenonOperand **out_zeros)
{
    TenonOperand *w = call->node->inputs[1];
    const TenonTensor *value;

    if (w->type->dtype != TENON_I32 || w->type->rank != 2)
        return false;
    if (!w->is_constant)
        return matrix_before_shift(patch, w, has_channels_last, out_bytes, out_zeros);
    if (tenon_operand_value(w, &value) != TENON_OK || value->n_elements == 0)
        return false;

    size_t n_channels = (size_t)value->dims[has_channels_last];
    size_t depth = value->n_elements / n_channels;
    int64_t *zeros = tenon_alloc(call, n_channels, sizeof *zeros);

    if (!zeros)
        return false;
    for (size_t i = 0; i < n_channels; i++)
        if (!zero_fit((const int32_t *)value->data + (has_channels_last ? i : i * depth), depth,
                      has_channels_last ? n_channels : 1, &zeros[i]))
            return false;

    TenonOperand *list = lower_ints(patch, n_channels, zeros);
    TenonOperand *shifts =
        has_channels_last ? list : APPLY(patch, "Unsqueeze", list, INTS(patch, 1));

    *out_zeros = lower_cast(patch, list, TENON_I8);
    *out_bytes =
        lower_cast(patch, APPLY(patch, "Add", w, lower_cast(patch, shifts, TENON_I32)), TENON_I8);
    return true;
}

bool bytes_behind(TenonGraph *patch, TenonOperand *x, TenonOperand **out_bytes,
                  TenonOperand **out_zero)
{
    const TenonNode *shift = tenon_node_is(x->producer, "Sub") ? x->producer : NULL;

    if (x->type->dtype != TENON_I32)
        return false;
    if (x->is_constant)
        return constant_as_bytes(patch, x, out_bytes, out_zero);
    *out_bytes = bytes_before_cast(shift ? shift->inputs[0] : x);
    *out_zero = NULL;
    if (!*out_bytes || (*out_bytes)->type->rank != x->type->rank)
        return false;
    if (shift)
        *out_zero = zero_as_byte(patch, shift->inputs[1], (*out_bytes)->type->dtype);
    return !shift || *out_zero;
}
