/* Operators that read shapes, or that give elements another shape. Codes pass as they are. */
#include "operator.h"

static TenonStatus shape(Op *op)
{
    return put_raw(op, 0, cast(op, NODE("Shape", raw(op, 0)), op->outputs[0]->dtype));
}

static TenonStatus rank(Op *op)
{
    return put_raw(op, 0, cast(op, NODE("Size", NODE("Shape", raw(op, 0))), TENON_I32));
}

/* The shape is an input if that is a vector, else an option, else the output's. */
static TenonOperand *new_shape(const Op *op)
{
    const TenonAttr *stated = option(op, "new_shape");
    const Tensor *y = op->outputs[0];

    if (raw(op, 1) && (op->inputs[1]->rank == 1 || !stated->kind))
        return list(op, 1);
    if (!stated->kind)
        return lower_ints(op->graph, (size_t)MAX(y->rank, 0), y->dims);

    /* Old files write a scalar's shape as [0]. */
    bool is_scalar = stated->n_values == 1 && stated->ints[0] == 0;

    return lower_ints(op->graph, is_scalar ? 0 : stated->n_values, stated->ints);
}

static TenonStatus reshape(Op *op)
{
    TenonOperand *target = new_shape(op);
    const TenonValue *known;
    bool may_have_zero = !target->is_constant || tenon_operand_value(target, &known) != TENON_OK;

    /* Rewrites see through a Reshape that has no `allowzero`. */
    for (size_t i = 0; !may_have_zero && i < known->n_elements; i++)
        may_have_zero = tensor_int_at(known, i) == 0;
    return put_raw(op, 0,
                   with_int(NODE("Reshape", raw(op, 0), target), "allowzero", may_have_zero));
}

static TenonStatus squeeze(Op *op)
{
    const TenonAttr *axes = option(op, "squeeze_dims");

    return put_raw(op, 0,
                   NODE("Squeeze", raw(op, 0),
                        axes->n_values ? lower_ints(op->graph, axes->n_values, axes->ints) : NULL));
}

/* Input 1 is a list for the standard operator. */
static TenonStatus by_list(Op *op)
{
    return put_raw(op, 0, NODE(op->opcode, raw(op, 0), list(op, 1)));
}

/* For an order that only a run gives, each element is picked by its number. */
static TenonStatus transpose_in_any_order(const Op *op)
{
    TenonOperand *x = raw(op, 0), *sizes = NODE("Shape", x), *order = list(op, 1);
    TenonOperand *numbers = scalar(op, TENON_I64, 0);
    int n_axes;

    TENON_TRY(rank_of(op, 0, &n_axes));

    TenonOperand *strides = with_int(NODE("CumProd", sizes, numbers), "exclusive", 1);

    with_int(strides, "reverse", 1);
    for (int i = 0; i < n_axes; i++) {
        TenonOperand *axis = NODE("Gather", order, VECTOR(i));
        TenonOperand *steps = NODE("Mul", lower_count_to(op->graph, NODE("Gather", sizes, axis)),
                                   NODE("Gather", strides, axis));

        numbers = NODE("Add", NODE("Unsqueeze", numbers, VECTOR(-1)), steps);
    }
    return put_raw(op, 0, NODE("Gather", NODE("Reshape", x, VECTOR(-1)), numbers));
}

static TenonStatus transpose(Op *op)
{
    IntList perm;

    if (!constant_list(op, 1, &perm))
        return transpose_in_any_order(op);
    for (int i = 0; i < perm.n; i++)
        perm.at[i] += perm.at[i] < 0 ? perm.n : 0;
    return put_raw(op, 0, lower_transpose(op->graph, raw(op, 0), (size_t)perm.n, perm.at));
}

static TenonStatus fill(Op *op)
{
    return put_raw(op, 0, NODE("Expand", lower_as_scalar(op->graph, raw(op, 1)), list(op, 0)));
}

static TenonStatus zeros_like(Op *op)
{
    return put_raw(op, 0, NODE("Expand", zero_of(op, op->outputs[0]), NODE("Shape", raw(op, 0))));
}

static TenonStatus range(Op *op)
{
    return put_raw(op, 0,
                   NODE("Range", lower_as_scalar(op->graph, raw(op, 0)),
                        lower_as_scalar(op->graph, raw(op, 1)),
                        lower_as_scalar(op->graph, raw(op, 2))));
}

static TenonStatus broadcast_args(Op *op)
{
    TenonOperand *shapes[] = {list(op, 0), list(op, 1)}, *one = scalar(op, TENON_I64, 1);
    TenonOperand *length = NODE("Max", NODE("Shape", shapes[0]), NODE("Shape", shapes[1]));

    for (size_t i = 0; i < N_ITEMS(shapes); i++)
        shapes[i] = NODE("Pad", shapes[i],
                         CONCAT(NODE("Sub", length, NODE("Shape", shapes[i])), VECTOR(0)), one);

    TenonOperand *y = NODE("Where", NODE("Equal", shapes[0], one), shapes[1], shapes[0]);

    return put_raw(op, 0, cast(op, y, op->outputs[0]->dtype));
}

/* PACK gives each part a new axis first. Parts that are quantised otherwise than the whole go by
 * way of real numbers. */
static TenonStatus join(Op *op)
{
    int64_t axis = option(op, "axis")->i;
    TenonNode *node = add_node(op, "Concat", 0, NULL, 1);
    bool keeps_codes = option(op, "fused_activation_function")->i == ACT_NONE;

    for (size_t i = 0; i < op->n_inputs; i++)
        keeps_codes &= op->inputs[i] && tensors_share_quantization(op->inputs[i], op->outputs[0]);
    for (size_t i = op->n_inputs; i-- > 0;) {
        TenonOperand *part = keeps_codes ? raw(op, i) : real(op, i);

        tenon_node_set_input(
            node, i, strcmp(op->name, "PACK") == 0 ? NODE("Unsqueeze", part, VECTOR(axis)) : part);
    }
    with_int(node->outputs[0], "axis", axis);
    return keeps_codes ? put_raw(op, 0, node->outputs[0]) : put_activated(op, node->outputs[0]);
}

/* The file has a pair for each axis, and Pad takes all that go before, then all that go after. */
static TenonOperand *pads_of(const Op *op)
{
    IntList pairs, pads;

    if (!constant_list(op, 1, &pairs) || pairs.n % 2 != 0)
        return NODE("Reshape", PERMUTE(longs(op, 1), 1, 0), VECTOR(-1));
    for (int i = 0; i < pairs.n; i++)
        pads.at[i % 2 * (pairs.n / 2) + i / 2] = pairs.at[i];
    return lower_ints(op->graph, (size_t)pairs.n, pads.at);
}

static TenonStatus pad(Op *op)
{
    TenonOperand *value = raw(op, 2) ? lower_as_scalar(op->graph, raw(op, 2)) : NULL;

    if (!value && tensor_is_quantized(op->outputs[0]))
        value = zero_of(op, op->outputs[0]);
    return put_raw(op, 0, NODE("Pad", raw(op, 0), pads_of(op), value));
}

/* Pad has no mode that repeats the edge in its mirror, so each axis is gathered. */
static TenonStatus pad_symmetrically(const Op *op)
{
    TenonOperand *y = raw(op, 0), *last = scalar(op, TENON_I64, -1);
    IntList known;
    int n_axes;

    TENON_TRY(rank_of(op, 0, &n_axes));
    constant_list(op, 1, &known);
    for (int axis = 0, at = 0; axis < n_axes; axis++, at += 2) {
        if (at + 1 < known.n && known.at[at] == 0 && known.at[at + 1] == 0)
            continue;

        TenonOperand *size = dims(op, raw(op, 0), axis, axis + 1);
        TenonOperand *before = NODE("Gather", list(op, 1), VECTOR(at));
        TenonOperand *after = NODE("Gather", list(op, 1), VECTOR(at + 1));
        TenonOperand *places =
            lower_count_to(op->graph, NODE("Add", NODE("Add", before, size), after));

        places = NODE("Sub", places, before);
        places = NODE("Max", places, NODE("Sub", last, places));
        places =
            NODE("Min", places, NODE("Sub", NODE("Add", NODE("Add", size, size), last), places));
        y = with_int(NODE("Gather", y, places), "axis", axis);
    }
    return put_raw(op, 0, y);
}

static TenonStatus mirror_pad(Op *op)
{
    if (option(op, "mode")->i != 0)
        return pad_symmetrically(op);
    return put_raw(op, 0, with_string(NODE("Pad", raw(op, 0), pads_of(op)), "mode", "reflect"));
}

const Lowering shape_lowerings[] = {
    {"BROADCAST_ARGS", 2, 1, broadcast_args},
    {"BROADCAST_TO", 2, 1, by_list, "Expand"},
    {"BroadcastTo", 2, 1, by_list, "Expand"},
    {"CONCATENATION", 1, 1, join, .options = OPTIONS(10, {"axis", INT}, ACTIVATION)},
    {"EXPAND_DIMS", 2, 1, by_list, "Unsqueeze"},
    {"FILL", 2, 1, fill},
    {"MIRROR_PAD", 2, 1, mirror_pad, .options = OPTIONS(77, {"mode", BYTE})},
    {"PACK", 1, 1, join, .options = OPTIONS(59, {"values_count", INT}, {"axis", INT})},
    {"PAD", 2, 1, pad},
    {"PADV2", 2, 1, pad},
    {"RANGE", 3, 1, range},
    {"RANK", 1, 1, rank},
    {"RESHAPE", 1, 1, reshape, .options = OPTIONS(17, {"new_shape", INT_LIST})},
    {"SHAPE", 1, 1, shape},
    {"SQUEEZE", 1, 1, squeeze, .options = OPTIONS(30, {"squeeze_dims", INT_LIST})},
    {"TILE", 2, 1, by_list, "Tile"},
    {"TRANSPOSE", 2, 1, transpose},
    {"ZEROS_LIKE", 1, 1, zeros_like},
    {NULL},
};
