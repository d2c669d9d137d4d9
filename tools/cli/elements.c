/* Reading and converting a tensor's elements, whatever their type. */
#include "elements.h"

#include <math.h>

#include "apply.h"

typedef enum {
    IEEE,       /* the top exponent is infinity or NaN */
    NAN_AT_TOP, /* all ones is NaN */
    NAN_AT_MINUS_ZERO,
    ALL_FINITE,
} Specials;

typedef struct {
    int n_exponent_bits, n_fraction_bits, bias;
    Specials specials;
} FloatFormat;

static const FloatFormat narrow_floats[TENON_I2 + 1] = {
    [TENON_F16] = {5, 10, 15, IEEE},
    [TENON_BF16] = {8, 7, 127, IEEE},
    [TENON_F8E5M2] = {5, 2, 15, IEEE},
    [TENON_F8E4M3FN] = {4, 3, 7, NAN_AT_TOP},
    [TENON_F8E8M0] = {8, 0, 127, NAN_AT_TOP},
    [TENON_F8E4M3FNUZ] = {4, 3, 8, NAN_AT_MINUS_ZERO},
    [TENON_F8E5M2FNUZ] = {5, 2, 16, NAN_AT_MINUS_ZERO},
    [TENON_F4E2M1] = {2, 1, 1, ALL_FINITE},
};

#define COMPLEX_DTYPES TENON_DTYPES(TENON_C64, TENON_C128)

bool dtype_is_float(TenonDType dtype)
{
    return tenon_dtype_in(dtype, TENON_FLOATS | COMPLEX_DTYPES) || narrow_floats[dtype].bias != 0;
}

size_t tensor_n_numbers(const TenonTensor *tensor)
{
    return tensor->n_elements * (tenon_dtype_in(tensor->dtype, COMPLEX_DTYPES) ? 2 : 1);
}

static double decode_float(const FloatFormat *format, unsigned bits)
{
    unsigned one = 1U << format->n_fraction_bits, sign = one << format->n_exponent_bits;
    unsigned magnitude = bits & (sign - 1), fraction = bits & (one - 1), exponent = magnitude / one;
    bool is_subnormal = exponent == 0 && format->n_fraction_bits > 0;
    double value = ldexp(fraction + (is_subnormal ? 0 : one),
                         (int)exponent + is_subnormal - format->bias - format->n_fraction_bits);

    if (format->specials == IEEE && magnitude >= sign - one)
        value = fraction ? NAN : INFINITY;
    if ((format->specials == NAN_AT_TOP && magnitude == sign - 1) ||
        (format->specials == NAN_AT_MINUS_ZERO && bits == sign))
        return NAN;
    return bits & sign ? -value : value;
}

long double tensor_number_at(const TenonTensor *tensor, size_t index)
{
    TenonDType dtype = tensor->dtype;
    size_t n_bits = MAX(tenon_dtype_info(dtype).n_bits, 1), n_spare_bits = 64 - n_bits;
    uint64_t bits = 0;

    if (dtype == TENON_F32 || dtype == TENON_C64)
        return ((const float *)tensor->data)[index];
    if (dtype == TENON_F64 || dtype == TENON_C128)
        return ((const double *)tensor->data)[index];

    memcpy(&bits, (const char *)tensor->data + index * n_bits / 8, (n_bits + 7) / 8);
    bits = bits >> (index * n_bits % 8) << n_spare_bits;
    if (tenon_dtype_in(dtype, TENON_SIGNED | TENON_DTYPES(TENON_I4, TENON_I2)))
        return (int64_t)bits >> n_spare_bits;
    if (dtype_is_float(dtype))
        return decode_float(&narrow_floats[dtype], (unsigned)(bits >> n_spare_bits));
    return bits >> n_spare_bits;
}

static TenonStatus cast(const Cli *cli, const TenonTensor *tensor, TenonDType dtype,
                        TenonValue **out_tensor)
{
    g_autoptr(TenonGraph) graph = tenon_graph_new(cli->runtime);
    TenonNode *node = apply_add_node(graph, "Cast", tensor);

    tenon_node_set_int(node, "to", dtype);
    return apply_run(cli, node, tensor, out_tensor);
}

/* Cast takes no complex numbers. */
static TenonStatus cast_complex(const Cli *cli, const TenonTensor *tensor, TenonDType dtype,
                                TenonValue **out_tensor)
{
    TenonValue like = {TENON_VALUE_INIT, .dtype = dtype, .rank = tensor->rank,
                       .dims = tensor->dims};

    TENON_TRY(tenon_value_new(cli->runtime, &like, out_tensor));
    for (size_t i = 0; i < tensor_n_numbers(tensor); i++) {
        if (dtype == TENON_C64)
            ((float *)(*out_tensor)->data)[i] = (float)tensor_number_at(tensor, i);
        else
            ((double *)(*out_tensor)->data)[i] = (double)tensor_number_at(tensor, i);
    }
    return TENON_OK;
}

TenonStatus tensor_convert(const Cli *cli, const TenonTensor *tensor, TenonDType dtype,
                           TenonValue **out_tensor)
{
    bool is_complex = tenon_dtype_in(dtype, COMPLEX_DTYPES);
    bool may_round = dtype_is_float(tensor->dtype) && dtype_is_float(dtype);
    g_autoptr(TenonValue) converted = NULL;

    if (tensor->dtype == TENON_STRING || dtype == TENON_STRING ||
        tenon_dtype_in(tensor->dtype, COMPLEX_DTYPES) != is_complex)
        return tenon_fail(cli->runtime, TENON_TYPE_MISMATCH, "it holds %s, but the input is %s",
                          tenon_dtype_name(tensor->dtype), tenon_dtype_name(dtype));
    TENON_TRY((is_complex ? cast_complex : cast)(cli, tensor, dtype, &converted));
    for (size_t i = 0; i < tensor_n_numbers(tensor); i++) {
        long double before = tensor_number_at(tensor, i), after = tensor_number_at(converted, i);

        if (may_round ? isfinite(before) != isfinite(after) : before != after)
            return tenon_fail(cli->runtime, TENON_TYPE_MISMATCH,
                              "it holds %s, and element %zu, %.19Lg, does not fit the input's %s",
                              tenon_dtype_name(tensor->dtype), is_complex ? i / 2 : i, before,
                              tenon_dtype_name(dtype));
    }
    *out_tensor = g_steal_pointer(&converted);
    return TENON_OK;
}
