/* One node with its inputs. */
#include "conform/sample.h"

#include "elements.h"

/* Of one case; and larger tensors would make their many variations slow. */
enum { MAX_CAPTURED = 3, MAX_CAPTURED_ELEMENTS = 1 << 16 };

const Cli *sample_cli;

Sample *sample_new(const Probe *probe, int opset, size_t n_outputs, const bool *has_output)
{
    TenonOperand *outputs[MAX_SAMPLE_PORTS];
    Sample *sample = g_new0(Sample, 1);

    sample->probe = probe;
    sample->graph = tenon_graph_new(sample_cli->runtime);
    for (size_t i = 0; i < n_outputs; i++)
        outputs[i] = has_output[i] ? tenon_graph_add_operand(sample->graph, NULL) : NULL;
    sample->node = tenon_graph_add_node(sample->graph, probe->opcode, opset, NULL, 0, NULL,
                                        n_outputs, outputs);
    return sample;
}

void sample_free(Sample *sample)
{
    for (size_t i = 0; i < sample->n_inputs; i++)
        tenon_value_free(sample->inputs[i]);
    tenon_graph_free(sample->graph);
    g_free(sample);
}

bool has_subgraph(const TenonNode *node)
{
    for (size_t i = 0; i < node->n_attrs; i++)
        if (node->attrs[i]->graph)
            return true;
    return false;
}

/* Before `run`, and for what only packs read, the call has no data. */
static TenonValue *copy_input(const TenonCall *call, size_t index)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    const TenonValue *input = call->inputs[index];
    TenonValue *copy = NULL;

    if (input->n_elements > MAX_CAPTURED_ELEMENTS ||
        (tenon_input_is_constant(call, index) &&
         tenon_operand_value(call->node->inputs[index], &input) != TENON_OK))
        return NULL;
    if (input->data || input->items)
        return tenon_value_new(call, input, &copy) == TENON_OK ? copy : NULL;
    if (!tenon_shape_is_known(input))
        return NULL;
    return generate_tensor(input->dtype, input->rank, input->dims, rand);
}

void sample_capture(const TenonCall *call, GPtrArray *samples)
{
    const TenonNode *node = call->node;
    bool has_output[MAX_SAMPLE_PORTS];

    if (samples->len >= MAX_CAPTURED || has_subgraph(node) ||
        MAX(node->n_inputs, node->n_outputs) > MAX_SAMPLE_PORTS)
        return;
    for (size_t i = 0; i < node->n_outputs; i++)
        has_output[i] = node->outputs[i];

    g_autoptr(Sample) sample =
        sample_new((const Probe *)call->op, node->opset, node->n_outputs, has_output);

    for (size_t i = 0; i < node->n_attrs; i++)
        tenon_node_set_attr((TenonNode *)sample->node, node->attrs[i]->name, node->attrs[i]);
    sample->n_inputs = node->n_inputs;
    for (size_t i = 0; i < node->n_inputs; i++) {
        sample->is_constant[i] = tenon_input_is_constant(call, i);
        if (call->inputs[i] && !(sample->inputs[i] = copy_input(call, i)))
            return;
    }
    g_ptr_array_add(samples, g_steal_pointer(&sample));
}

static TenonOperand *add_input(TenonGraph *graph, const char *name, const Sample *sample,
                               size_t index)
{
    TenonValue type = *sample->inputs[index];
    int64_t dims[TENON_MAX_RANK];

    if (sample->is_constant[index])
        return tenon_graph_add_constant(graph, name, sample->inputs[index]);
    for (int axis = 0; axis < type.rank; axis++)
        dims[axis] = sample->has_open_dims ? TENON_UNKNOWN : type.dims[axis];
    type.dims = dims;
    return tenon_graph_add_input(graph, name, &type);
}

TenonGraph *sample_graph(const Sample *sample, TenonRuntime *runtime)
{
    TenonGraph *graph = tenon_graph_new(runtime);
    TenonOperand *inputs[MAX_SAMPLE_PORTS] = {0}, *outputs[MAX_SAMPLE_PORTS] = {0};
    const TenonNode *like = sample->node;
    char name[32];

    for (size_t i = 0; i < sample->n_inputs; i++) {
        g_snprintf(name, sizeof name, "x%zu", i);
        if (sample->inputs[i])
            inputs[i] = add_input(graph, name, sample, i);
    }
    for (size_t i = 0; i < like->n_outputs; i++) {
        g_snprintf(name, sizeof name, "y%zu", i);
        if (like->outputs[i])
            tenon_graph_add_output(graph, outputs[i] = tenon_graph_add_operand(graph, name), NULL);
    }

    TenonNode *node = tenon_graph_add_node(graph, like->opcode, like->opset, NULL, sample->n_inputs,
                                           inputs, like->n_outputs, outputs);

    for (size_t i = 0; i < like->n_attrs; i++)
        tenon_node_set_attr(node, like->attrs[i]->name, like->attrs[i]);
    if (sample->altered)
        tenon_node_set_attr(node, sample->altered->name, sample->altered);
    return graph;
}

static void append_attr(GString *text, const TenonAttr *attr)
{
    g_string_append_printf(text, ", %s=", attr->name);
    if (attr->kind == TENON_ATTR_INT)
        g_string_append_printf(text, "%" PRId64, attr->i);
    else if (attr->kind == TENON_ATTR_FLOAT)
        g_string_append_printf(text, "%g", attr->f);
    else if (attr->kind == TENON_ATTR_STRING)
        g_string_append(text, attr->s);
    else if (attr->ints && attr->n_values > 0 && attr->n_values <= 8)
        for (size_t i = 0; i < attr->n_values; i++)
            g_string_append_printf(text, "%s%" PRId64 "%s", i ? " " : "[", attr->ints[i],
                                   i + 1 == attr->n_values ? "]" : "");
    else
        g_string_append_printf(text, "(%zu values)", attr->n_values);
}

char *sample_describe(const Sample *sample)
{
    GString *text = g_string_new(sample->n_inputs ? "on " : "without inputs");

    for (size_t i = 0; i < sample->n_inputs; i++) {
        const TenonValue *input = sample->inputs[i];

        g_string_append_printf(text, "%s%s%s", i ? ", " : "",
                               input && sample->is_constant[i] ? "constant " : "",
                               input ? tenon_graph_describe(sample->graph, input) : "nothing");
        if (input && input->n_elements > 0 && tenon_dtype_in(input->dtype, TENON_SIGNED))
            g_string_append_printf(text, " from %.0Lf", tensor_number_at(input, 0));
    }
    for (size_t i = 0; i < sample->node->n_attrs; i++)
        if (!sample->altered || strcmp(sample->altered->name, sample->node->attrs[i]->name) != 0)
            append_attr(text, sample->node->attrs[i]);
    if (sample->altered)
        append_attr(text, sample->altered);
    return g_string_free(text, FALSE);
}
