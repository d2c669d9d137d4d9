/* An edge between two models: whether its ends fit, and the nodes that carry a value across. */
#include <math.h>

#include "common/container.h"
#include "common/convert.h"
#include "common/nodes.h"
#include "common/rules.h"
#include "transforms/transforms.h"

#define QUANTIZED_DTYPES TENON_DTYPES(TENON_U8, TENON_I8, TENON_U16, TENON_I16)

/* From these on there is broadcasting, QuantizeLinear, an Identity for every kind of value, and
 * 16-bit codes. */
enum { TENSOR_OPSET = 7, CODES_OPSET = 10, CONTAINER_OPSET = 16, WIDE_CODES_OPSET = 21 };

static bool is_quantized(const TenonOperand *end)
{
    return end->type->kind == TENON_TENSOR && tenon_dtype_in(end->type->dtype, QUANTIZED_DTYPES) &&
           end->scale > 0;
}

static bool converts(const TenonOperand *real, const TenonOperand *quantized)
{
    return operand_is_f32(real) && is_quantized(quantized);
}

TenonStatus edge_check_codes(const TenonGraph *graph, const TenonOperand *end)
{
    if (!is_quantized(end))
        return tenon_fail(end, TENON_TYPE_MISMATCH,
                          "'%s' is %s, but only integers of 8 and 16 bits convert by a scale",
                          end->name, tenon_graph_describe(graph, end->type));

    int n_codes = 1 << tenon_dtype_info(end->type->dtype).n_bits;
    int least = tenon_dtype_in(end->type->dtype, TENON_SIGNED) ? -n_codes / 2 : 0;

    if (end->zero_point < least || end->zero_point >= least + n_codes)
        return tenon_fail(end, TENON_TYPE_MISMATCH, "'%s' is %s, but has the zero point %" PRId64,
                          end->name, tenon_dtype_name(end->type->dtype), end->zero_point);
    return TENON_OK;
}

static bool shapes_agree(const TenonValue *a, const TenonValue *b)
{
    if (a->rank < 0 || b->rank < 0)
        return true;
    for (int axis = 0; axis < MIN(a->rank, b->rank); axis++)
        if (a->dims[axis] >= 0 && b->dims[axis] >= 0 && a->dims[axis] != b->dims[axis])
            return false;
    return a->rank == b->rank;
}

static TenonStatus refuse(const TenonGraph *graph, TenonStatus status, const TenonOperand *from,
                          const TenonOperand *to, const char *remark)
{
    return tenon_fail(graph, status, "'%s' is %s, and cannot feed '%s', which is %s%s", from->name,
                      tenon_graph_describe(graph, from->type), to->name,
                      tenon_graph_describe(graph, to->type), remark);
}

TenonStatus edge_check(const TenonGraph *graph, const TenonOperand *from, const TenonOperand *to)
{
    /* A type is unknown past a missing operator, which compiling reports. */
    bool is_same =
        type_is_known(from->type) ? types_equal(from->type, to->type) : !is_quantized(to);

    if (!is_same && !converts(from, to) && !converts(to, from))
        return refuse(graph, TENON_TYPE_MISMATCH, from, to,
                      ": an edge converts only between float32 and an integer that has a scale");
    if (!shapes_agree(from->type, to->type))
        return refuse(graph, TENON_SHAPE_MISMATCH, from, to, "");
    return is_same ? TENON_OK : edge_check_codes(graph, is_quantized(to) ? to : from);
}

typedef struct {
    TenonGraph *graph;
    int opset;
    const char *name;    /* of the nodes: the input's, which makes them part of its model */
    TenonOperand *value; /* so far */
} Chain;

/* Applies an operator to the chain's value and, unless that is NULL, to @other. */
static TenonNode *extend(Chain *chain, const char *opcode, TenonOperand *other)
{
    TenonNode *node =
        tenon_graph_add_node(chain->graph, opcode, chain->opset, chain->name, other ? 2 : 1,
                             (TenonOperand *[]){chain->value, other}, 1, NULL);

    chain->value = node->outputs[0];
    return node;
}

static TenonNode *extend_by_number(Chain *chain, const char *opcode, float number)
{
    TenonTensor scalar = {TENON_VALUE_INIT, .dtype = TENON_F32, .data = &number};

    return extend(chain, opcode, tenon_graph_add_constant(chain->graph, NULL, &scalar));
}

/* QuantizeLinear rounds ties to even, and an edge rounds them away from zero. So it is left only
 * the zero point and saturation, after sign(t) * floor(|t| + the greatest float below a half). */
static void quantize(Chain *chain, const TenonOperand *end)
{
    int64_t code = 0;
    TenonTensor zero_point = {TENON_VALUE_INIT, .dtype = end->type->dtype, .data = &code};

    convert_from_integers(zero_point.dtype, &code, 0, 1, &end->zero_point);
    chain->opset =
        MAX(chain->opset, tenon_dtype_size(zero_point.dtype) > 1 ? WIDE_CODES_OPSET : CODES_OPSET);

    TenonOperand *steps = extend_by_number(chain, "Div", end->scale)->outputs[0];
    TenonOperand *sign = extend(chain, "Sign", NULL)->outputs[0];

    chain->value = steps;
    extend(chain, "Abs", NULL);
    extend_by_number(chain, "Add", nextafterf(0.5F, 0));
    extend(chain, "Floor", NULL);
    extend(chain, "Mul", sign);
    tenon_node_set_input(extend_by_number(chain, "QuantizeLinear", 1), 2,
                         tenon_graph_add_constant(chain->graph, NULL, &zero_point));
}

static void dequantize(Chain *chain, const TenonOperand *end)
{
    tenon_node_set_int(extend(chain, "Cast", NULL), "to", TENON_F32);
    extend_by_number(chain, "Sub", (float)end->zero_point);
    extend_by_number(chain, "Mul", end->scale);
}

/* A model stays bound to the dims that it declares. A Reshape that names one dim, and keeps the
 * others, fails for any other size of it. */
static void fix_dims(Chain *chain, const TenonValue *given, const TenonValue *wanted)
{
    for (int axis = 0; axis < wanted->rank; axis++) {
        int64_t dims[TENON_MAX_RANK] = {0};
        TenonTensor shape = {TENON_VALUE_INIT, .dtype = TENON_I64, .rank = 1,
                             .dims = (int64_t[]){wanted->rank}, .data = dims};

        dims[axis] = wanted->dims[axis];
        if (dims[axis] > 0 && (given->rank < 0 || given->dims[axis] < 0))
            extend(chain, "Reshape", tenon_graph_add_constant(chain->graph, NULL, &shape));
    }
}

void edge_build(TenonGraph *graph, TenonOperand *from, TenonOperand *to)
{
    int least_opset = to->type->kind == TENON_TENSOR ? TENSOR_OPSET : CONTAINER_OPSET;
    Chain chain = {graph, nodes_latest_opset(graph, least_opset), to->name, from};

    if (converts(from, to))
        quantize(&chain, to);
    else if (converts(to, from))
        dequantize(&chain, from);
    else if (is_quantized(from) && is_quantized(to) &&
             (from->scale != to->scale || from->zero_point != to->zero_point))
        tenon_graph_warn(graph,
                         "'%s' goes unchanged to '%s', which has another scale or zero point",
                         from->name, to->name);
    fix_dims(&chain, from->type, to->type);
    tenon_graph_add_node(graph, "Identity", chain.opset, to->name, 1, &chain.value, 1, &to);
}
