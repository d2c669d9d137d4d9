/* Operators that a plugin serves: those of tflite_ops, and custom ones.
 *
 * The node has the operator's inputs as real numbers, and its options as attributes. Its outputs
 * are the operator's, and then a new value for each input that is a variable tensor. */
#include "operator.h"

/* The numbers of @attr as tenon_node_parse_attr() reads them. */
static TenonStatus numbers_as_text(Op *op, const TenonAttr *attr, char **out_text)
{
    enum { ROOM = G_ASCII_DTOSTR_BUF_SIZE };
    bool is_list = attr->kind == TENON_ATTR_INTS || attr->kind == TENON_ATTR_FLOATS;
    size_t n_numbers = is_list ? attr->n_values : 1;

    TENON_TRY(op_allocate(op, n_numbers, ROOM + 1, out_text));

    char *end = *out_text;

    for (size_t i = 0; i < n_numbers; i++, end += strlen(end)) {
        if (i > 0)
            *end++ = ',';
        if (attr->kind == TENON_ATTR_INT || attr->kind == TENON_ATTR_INTS)
            g_snprintf(end, ROOM, "%" PRId64, is_list ? attr->ints[i] : attr->i);
        else
            g_ascii_dtostr(end, ROOM, is_list ? attr->floats[i] : attr->f);
    }
    return TENON_OK;
}

/* A writer of FlexBuffers may store 1.0 as an int, so numbers take the kind that the operator
 * declares. Converters add options of their own, which are dropped if it does not declare them. */
static TenonStatus set_custom_attr(Op *op, TenonNode *node, const TenonAttr *attr)
{
    char *text;

    TENON_TRY(numbers_as_text(op, attr, &text));

    TenonStatus status = tenon_node_parse_attr(node, attr->name, text);

    if (status == TENON_OUT_OF_MEMORY)
        return status;
    if (status == TENON_NOT_FOUND) {
        if (*attr->name != '_' && strcmp(attr->name, "T") != 0)
            tenon_graph_warn(op->graph, "%s has no attribute '%s', so that option is ignored",
                             op->opcode, attr->name);
        return TENON_OK;
    }
    if (attr->kind == TENON_ATTR_NONE || attr->kind == TENON_ATTR_STRING ||
        attr->kind == TENON_ATTR_STRINGS || status != TENON_OK)
        tenon_node_set_attr(node, attr->name, attr);
    return TENON_OK;
}

static bool is_state(const Op *op, size_t index)
{
    return op->inputs[index] && op->inputs[index]->is_variable;
}

static void put_state(const Op *op, size_t index, TenonOperand *value)
{
    Tensor *state = op->inputs[index];

    if (tensor_is_quantized(state))
        value = tensor_quantize(op->graph, state, "QuantizeLinear", value);
    scope_write(op->scope, state, value);
}

/* Input @index, where a recurrent layer's int32 bias has a scale too. */
static TenonOperand *parameter(const Op *op, size_t index)
{
    const Tensor *tensor = op->inputs[index];

    if (!tensor || !tensor_is_constant(tensor))
        return real(op, index);
    if (tensor->dtype == TENON_I32 && tensor->scales.n > 0)
        return tensor_dequantize(op->graph, tensor, raw(op, index));
    return weights(op, index);
}

static TenonStatus add_plugin_node(Op *op, TenonOperand *(*read)(const Op *, size_t))
{
    size_t n_outputs = op->n_outputs;
    bool is_served = op->is_custom && tenon_graph_find_opcode(op->graph, "tflite", op->name);

    for (size_t i = 0; i < op->n_inputs; i++)
        n_outputs += is_state(op, i);

    TenonNode *node = add_node(op, op->opcode, 0, NULL, n_outputs);

    for (size_t i = op->n_inputs; i-- > 0;)
        tenon_node_set_input(node, i, read(op, i));
    for (guint i = 0; i < op->options->len; i++) {
        const TenonAttr *attr = &g_array_index(op->options, TenonAttr, i);

        if (is_served)
            TENON_TRY(set_custom_attr(op, node, attr));
        else
            tenon_node_set_attr(node, attr->name, attr);
    }
    for (size_t i = 0, at = op->n_outputs; i < op->n_inputs; i++)
        if (is_state(op, i))
            put_state(op, i, node->outputs[at++]);
    for (size_t i = 0; i < op->n_outputs; i++)
        put_real(op, i, node->outputs[i]);
    return TENON_OK;
}

TenonStatus lower_to_plugin(Op *op)
{
    return add_plugin_node(op, real);
}

static TenonStatus recurrent(Op *op)
{
    return add_plugin_node(op, parameter);
}

/* The BASIC kernel has other inputs, of which tflite::LSTM would only say that some are missing. */
static TenonStatus lstm(Op *op)
{
    if (option(op, "kernel_type")->i != 0)
        return op_fail(op, TENON_UNSUPPORTED_OPERATOR, "the BASIC kernel_type is not supported");
    return recurrent(op);
}

/* One direction of a bidirectional RNN, whose weights, bias and state start at input @first. */
static TenonOperand *sweep(const Op *op, size_t first, TenonOperand *x)
{
    TenonNode *node =
        add_node(op, "tflite::UNIDIRECTIONAL_SEQUENCE_RNN",
                 LIST(TenonOperand *, x, parameter(op, first), parameter(op, first + 1),
                      parameter(op, first + 2), real(op, first + 3)),
                 2);

    tenon_node_set_attr(node, "time_major", option(op, "time_major"));
    tenon_node_set_attr(node, "fused_activation_function", option(op, "fused_activation_function"));
    if (is_state(op, first + 3))
        put_state(op, first + 3, node->outputs[1]);
    return node->outputs[0];
}

static TenonOperand *reverse_time(const Op *op, TenonOperand *x)
{
    return NODE("Slice", x, VECTOR(-1), VECTOR(INT64_MIN), VECTOR(!option(op, "time_major")->i),
                VECTOR(-1));
}

static TenonStatus bidirectional_rnn(Op *op)
{
    enum { FORWARD = 1, BACKWARD = 5, AUXILIARY = 9 };

    if (raw(op, AUXILIARY))
        return op_fail(op, TENON_UNSUPPORTED_OPERATOR, "an auxiliary input is not supported");

    TenonOperand *x = real(op, 0), *forward = sweep(op, FORWARD, x);
    TenonOperand *backward = reverse_time(op, sweep(op, BACKWARD, reverse_time(op, x)));

    if (option(op, "merge_outputs")->i)
        return put_real(op, 0, with_int(NODE("Concat", forward, backward), "axis", -1));
    if (op->n_outputs > 1)
        put_real(op, 1, backward);
    return put_real(op, 0, forward);
}

/* clang-format off */
#define LSTM_FIELDS ACTIVATION, {"cell_clip", FLOAT}, {"proj_clip", FLOAT}
/* clang-format on */

const Lowering plugin_lowerings[] = {
    {"BIDIRECTIONAL_SEQUENCE_LSTM", 1, 1, recurrent,
     .options = OPTIONS(69, LSTM_FIELDS, {"merge_outputs", BYTE}, {"time_major", BYTE, 1})},
    {"BIDIRECTIONAL_SEQUENCE_RNN", 9, 1, bidirectional_rnn,
     .options = OPTIONS(70, {"time_major", BYTE}, ACTIVATION, {"merge_outputs", BYTE})},
    {"LSTM", 1, 1, lstm, .options = OPTIONS(14, LSTM_FIELDS, {"kernel_type", BYTE})},
    {"RESIZE_NEAREST_NEIGHBOR", 2, 1, lower_to_plugin,
     .options = OPTIONS(74, {"align_corners", BYTE}, {"half_pixel_centers", BYTE})},
    {"RNN", 1, 1, recurrent, .options = OPTIONS(7, ACTIVATION)},
    {"ROPE", 3, 1, lower_to_plugin, .options = OPTIONS(249, {"mode", INT})},
    {"SVDF", 1, 1, recurrent, .options = OPTIONS(6, {"rank", INT}, ACTIVATION)},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", 1, 1, recurrent,
     .options = OPTIONS(71, LSTM_FIELDS, {"time_major", BYTE}, {"asymmetric_quantize_inputs", BYTE},
                        {"diagonal_recurrent_tensors", BYTE})},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", 1, 1, recurrent,
     .options = OPTIONS(31, {"time_major", BYTE}, ACTIVATION)},
    {NULL},
};
