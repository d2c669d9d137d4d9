/* Raising a model to a later opset of ONNX's own domain, since a file can hold only one. */
#include "low_precision/opset.h"

#include "common/lower.h"
#include "common/rules.h"
#include "common/util.h"

/* Before it, operators broadcast by attributes. */
enum { OLDEST_OPSET = 7 };

/* How a node of an opset before @opset differs from one of that opset. Up to opset 22, all other
 * changes only allow more. */
typedef struct {
    int opset;
    const char *opcodes;
    const char *attribute; /* it becomes input @input or, with 0, has no more use */
    size_t input;
    void (*adapt)(TenonNode *node);
    bool (*is_lost)(const TenonNode *node); /* its meaning has no later form here */
} Change;

static bool always(G_GNUC_UNUSED const TenonNode *node)
{
    return true;
}

static bool is_training_or_per_element(const TenonNode *node)
{
    return node->n_outputs > 1 || node_int(node, "spatial", 1) == 0;
}

static bool has_used_mask(const TenonNode *node)
{
    return node_output_is_read(node, 1);
}

static bool has_dropped_transformation(const TenonNode *node)
{
    return node_has_string(node, "coordinate_transformation_mode", "tf_half_pixel_for_nn");
}

static bool has_referenced_attribute(const TenonNode *node)
{
    for (size_t i = 0; i < node->n_attrs; i++)
        if (node->attrs[i]->kind == TENON_ATTR_REFERENCE)
            return true;
    return false;
}

static void adapt_resize(TenonNode *node)
{
    TenonValue no_region = {TENON_VALUE_INIT, .dtype = TENON_F32, .rank = 1, .dims = (int64_t[]){0},
                            .data = (float[]){0}};

    tenon_node_set_input(node, 2, tenon_node_input(node, 1));
    tenon_node_set_input(node, 1, tenon_graph_add_constant(node->graph, NULL, &no_region));
    tenon_node_set_string(node, "coordinate_transformation_mode", "asymmetric");
    tenon_node_set_string(node, "nearest_mode", "floor");
}

/* The old Resize rounds up along an axis that shrinks, which the later one cannot mix. */
static bool may_shrink_to_nearest(const TenonNode *node)
{
    const TenonTensor *scales;

    if (node_has_string(node, "mode", "linear"))
        return false;
    if (operand_literal(tenon_node_input(node, 1), &scales) != TENON_OK || !scales)
        return true;
    for (size_t i = 0; i < scales->n_elements; i++)
        if (((const float *)scales->data)[i] < 1)
            return true;
    return false;
}

static TenonNode *add_like(const TenonNode *node, const char *opcode, size_t n_inputs,
                           TenonOperand *const *inputs)
{
    return tenon_graph_add_node(node->graph, opcode, node->opset, NULL, n_inputs, inputs, 1, NULL);
}

/* The old forms work on all axes from `axis` on, as one. */
static void adapt_softmax(TenonNode *node)
{
    TenonOperand *x = node->inputs[0], *y = node->outputs[0];
    int64_t axis = node_int(node, "axis", 1);

    tenon_node_set_int(node, "axis", -1);
    if (axis == -1 || (x->type->dtype && axis == x->type->rank - 1))
        return;

    TenonNode *flatten = add_like(node, "Flatten", 1, &x);
    TenonNode *reshape = add_like(
        node, "Reshape", LIST(TenonOperand *, NULL, add_like(node, "Shape", 1, &x)->outputs[0]));

    tenon_node_set_int(flatten, "axis", axis);
    tenon_node_set_input(node, 0, flatten->outputs[0]);
    tenon_operand_set_type(reshape->outputs[0], y->type);
    tenon_graph_replace(node->graph, y, reshape->outputs[0]);
    tenon_node_set_input(reshape, 0, operand_name_after(y, y, "_flat"));
}

static void adapt_roi_align(TenonNode *node)
{
    tenon_node_set_string(node, "coordinate_transformation_mode", "output_half_pixel");
}

static void adapt_split(TenonNode *node)
{
    if (!tenon_node_input(node, 1))
        tenon_node_set_int(node, "num_outputs", (int64_t)node->n_outputs);
}

static void adapt_dft(TenonNode *node)
{
    tenon_node_set_int(node, "axis", node_int(node, "axis", 1));
}

static void adapt_grid_sample(TenonNode *node)
{
    if (!node_has_string(node, "mode", "nearest"))
        tenon_node_set_string(node, "mode",
                              node_has_string(node, "mode", "bicubic") ? "cubic" : "linear");
}

static const Change changes[] = {
    {9, "BatchNormalization", "spatial", .is_lost = is_training_or_per_element},
    {9, "Scan", .is_lost = always},
    {9, "Upsample", "scales", 1},
    {10, "Dropout", .is_lost = has_used_mask},
    {10, "Slice", "starts", 1},
    {10, "Slice", "ends", 2},
    {10, "Slice", "axes", 3},
    {10, "TopK", "k", 1},
    {11, "Clip", "min", 1},
    {11, "Clip", "max", 2},
    {11, "Pad", "pads", 1},
    {11, "Pad", "value", 2},
    {11, "Resize", .adapt = adapt_resize, .is_lost = may_shrink_to_nearest},
    {11, "Upsample", .adapt = adapt_resize},
    {12, "Dropout", "ratio"},
    {13, "Resize", .is_lost = has_dropped_transformation},
    {13, "Softmax|LogSoftmax|Hardmax", .adapt = adapt_softmax},
    {13, "Split", "split", 1},
    {13, "Squeeze|Unsqueeze|ReduceSum", "axes", 1},
    {14, "BatchNormalization", .is_lost = is_training_or_per_element},
    {16, "RoiAlign", .adapt = adapt_roi_align},
    {18,
     "ReduceL1|ReduceL2|ReduceLogSum|ReduceLogSumExp|ReduceMax|ReduceMean|ReduceMin|ReduceProd|"
     "ReduceSumSquare",
     "axes", 1},
    {18, "Split", .adapt = adapt_split},
    {20, "DFT", "axis", 2, adapt_dft},
    {20, "GridSample", .adapt = adapt_grid_sample},
    {21, "GroupNormalization", .is_lost = always},
};

static bool is_older(const TenonNode *node, int opset)
{
    return !strstr(node->opcode, "::") && node->opset < opset;
}

static bool applies(const Change *change, const TenonNode *node, int opset)
{
    return node->opset < change->opset && change->opset <= opset &&
           node_is_among(node, change->opcodes);
}

static TenonStatus check_node(const TenonNode *node, int opset)
{
    bool is_lost = is_older(node, MIN(opset, OLDEST_OPSET));

    for (const Change *change = changes; change < changes + N_ITEMS(changes); change++)
        is_lost |= applies(change, node, opset) &&
                   (has_referenced_attribute(node) || (change->is_lost && change->is_lost(node)));
    if (is_lost)
        return tenon_fail(node, TENON_UNSUPPORTED_OPERATOR,
                          "this needs opset %d, to which Tenon cannot raise %s '%s' from opset %d: "
                          "export the model anew, or use onnx.version_converter",
                          opset, node->opcode, node_label(node), node->opset);
    return TENON_OK;
}

static TenonStatus check_graph(const TenonGraph *graph, int opset)
{
    for (size_t at = 0; at < graph->n_nodes; at++) {
        const TenonNode *node = graph->nodes[at];

        TENON_TRY(check_node(node, opset));
        for (size_t i = 0; i < node->n_attrs; i++)
            if (node->attrs[i]->graph)
                TENON_TRY(check_graph(node->attrs[i]->graph, opset));
    }
    for (size_t i = 0; i < graph->n_functions; i++)
        TENON_TRY(check_graph(graph->functions[i], opset));
    return TENON_OK;
}

TenonStatus opset_choose(const TenonGraph *graph, int least, int *out_opset)
{
    *out_opset = nodes_latest_opset(graph, least);
    return check_graph(graph, *out_opset);
}

static void move_attribute(TenonNode *node, const Change *change)
{
    const TenonAttr *attr = tenon_node_attr(node, change->attribute);
    bool is_list = attr->kind == TENON_ATTR_INTS || attr->kind == TENON_ATTR_FLOATS;
    bool is_real = attr->kind == TENON_ATTR_FLOAT || attr->kind == TENON_ATTR_FLOATS;
    const void *list = is_real ? (const void *)attr->floats : attr->ints;
    const void *scalar = is_real ? (const void *)&attr->f : &attr->i;
    TenonValue value = {TENON_VALUE_INIT, .dtype = is_real ? TENON_F32 : TENON_I64,
                        .rank = is_list || tenon_node_is(node, "TopK"),
                        .dims = (int64_t[]){is_list ? (int64_t)attr->n_values : 1},
                        .data = (void *)(is_list && list ? list : scalar)};

    if (attr->kind != TENON_ATTR_NONE && change->input > 0) {
        TenonOperand *constant = tenon_graph_add_constant(node->graph, NULL, &value);
        TenonDType dtype = node->inputs[0]->type->dtype;

        /* A bound or a padding value has the type of the data. */
        if (attr->kind == TENON_ATTR_FLOAT && dtype && dtype != TENON_F32) {
            constant = add_like(node, "Cast", 1, &constant)->outputs[0];
            tenon_node_set_int(constant->producer, "to", dtype);
        }
        tenon_node_set_input(node, change->input, constant);
    }
    tenon_node_set_attr(node, change->attribute, &(TenonAttr){TENON_ATTR_INIT});
}

static const char *later_opcode(const TenonNode *node, int opset)
{
    if (opset >= 11 && tenon_node_is(node, "Upsample"))
        return "Resize";
    return opset >= 11 && tenon_node_is(node, "Scatter") ? "ScatterElements" : node->opcode;
}

/* The same node under a later opset's name for it. */
static TenonNode *restate(TenonNode *node, int opset)
{
    TenonNode *kept = tenon_graph_copy_node(node->graph, node);
    g_autofree TenonOperand **outputs = g_memdup2(node->outputs, node->n_outputs * sizeof *outputs);

    tenon_node_remove(node);

    TenonNode *later =
        tenon_graph_add_node(kept->graph, later_opcode(kept, opset), opset, kept->name,
                             kept->n_inputs, kept->inputs, kept->n_outputs, outputs);

    node_copy_attrs(later, kept);
    tenon_node_remove(kept);
    return later;
}

static void raise_node(TenonNode *node, int opset)
{
    g_autoptr(GPtrArray) due = g_ptr_array_new();

    /* First, while the operands in them still have their inferred types. */
    for (size_t i = 0; i < node->n_attrs; i++)
        if (node->attrs[i]->graph)
            opset_raise((TenonGraph *)node->attrs[i]->graph, opset);
    if (!is_older(node, opset))
        return;
    for (const Change *change = changes; change < changes + N_ITEMS(changes); change++)
        if (applies(change, node, opset))
            g_ptr_array_add(due, (gpointer)change);
    node = restate(node, opset);
    FOR_EACH_IN (const Change, change, due) {
        if (change->adapt)
            change->adapt(node);
        if (change->attribute)
            move_attribute(node, change);
    }
}

void opset_raise(TenonGraph *graph, int opset)
{
    size_t n_nodes = graph->n_nodes;
    g_autofree TenonNode **nodes = g_memdup2(graph->nodes, n_nodes * sizeof *nodes);

    for (size_t i = 0; i < n_nodes; i++)
        raise_node(nodes[i], opset);
    for (size_t i = 0; i < graph->n_functions; i++)
        opset_raise((TenonGraph *)graph->functions[i], opset);
}
