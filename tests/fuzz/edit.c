/* Edits to a node's attributes, inputs and form, or to all the tensors of a graph at once. */
#include "edit.h"

enum { MAX_LIST = 40 };

typedef struct {
    const uint8_t *at, *end; /* the rest of the script, which goes on as zeros */
    TenonGraph *graph;
    GHashTable *feeds;
    GPtrArray *nodes; /* with those of subgraphs */
} Editor;

static size_t choose(Editor *editor, size_t n_choices)
{
    size_t number = editor->at < editor->end ? *editor->at++ : 0;

    if (n_choices > 256)
        number += 256 * choose(editor, 256);
    return n_choices ? number % n_choices : 0;
}

static TenonString telling_string(size_t index)
{
    static const char *const words[] = {
        "",          "x",          " ",      "f32",
        "i64",       "u4",         "\xff",   "\xc3\x9f \xe2\x82",
        "1e99",      "-nan",       "-1",     "(a*)*b",
        "[",         "...->...",   "ii,i->", "99999999999999999999",
        "Relu",      "Clip",       "tanh",   "LEAF",
        "BRANCH_EQ", "ScaledTanh", "?,-1",   "1..3,4611686018427387904",
    };
    const char *word = words[index % G_N_ELEMENTS(words)];

    return (TenonString){word, strlen(word)};
}

/* Tensors */

static void set_element(TenonValue *x, size_t index, size_t number)
{
    size_t size = tenon_dtype_size(x->dtype);
    int64_t integer = x->dtype == TENON_BOOL ? (int64_t)number & 1 : telling_int(number);

    if (x->dtype == TENON_F32)
        ((float *)x->data)[index] = telling_float(number);
    else if (x->dtype == TENON_F64)
        ((double *)x->data)[index] = telling_float(number);
    else if (x->dtype == TENON_STRING)
        ((TenonString *)x->data)[index] = telling_string(number);
    else
        memcpy((char *)x->data + index * size, &integer, MIN(size, sizeof integer));
}

/* A copy of @x with one element changed, or all. */
static TenonValue *edit_elements(Editor *editor, const TenonValue *x)
{
    bool fills = choose(editor, 4) == 0;
    size_t index = choose(editor, x->n_elements), number = choose(editor, 256);
    g_autofree void *data = g_memdup2(x->data, tenon_tensor_n_bytes(x));
    TenonValue like = {TENON_VALUE_INIT, .dtype = x->dtype, .rank = x->rank, .dims = x->dims,
                       .data = data};
    TenonValue *y;

    for (size_t i = 0; i < x->n_elements; i++)
        if (fills || i == index)
            set_element(&like, i, number);
    return fuzz_check(tenon_value_new(fuzz_runtime(), &like, &y)) ? y : NULL;
}

/* A tensor of @type that starts as @x does; NULL if that cannot be made. */
static TenonValue *remake(const TenonValue *x, const TenonValue *type)
{
    TenonValue *y = fuzz_value_like(type);

    if (y && y->dtype == x->dtype && y->dtype != TENON_STRING)
        memcpy(y->data, x->data, MIN(tenon_tensor_n_bytes(x), tenon_tensor_n_bytes(y)));
    return y;
}

static TenonValue type_like(const TenonValue *x, int64_t dims[TENON_MAX_RANK])
{
    for (int axis = 0; axis < TENON_MAX_RANK; axis++)
        dims[axis] = axis < x->rank ? x->dims[axis] : 1;
    return (TenonValue){TENON_VALUE_INIT, .dtype = x->dtype, .rank = x->rank, .dims = dims};
}

/* The largest just fit a tensor's size, if its other dims are small. */
static int64_t choose_dim(Editor *editor)
{
    static const int64_t dims[] = {31,        32,        33,        64,        65,
                                   130,       1000,      65536,     1 << 20,   INT32_MAX,
                                   1LL << 31, 1LL << 32, 1LL << 33, 1LL << 40, 1LL << 40,
                                   1LL << 44, 1LL << 48, 1LL << 52};
    size_t number = choose(editor, 256);

    return number < 20    ? 0
           : number < 100 ? (int64_t)number % 20
                          : dims[number % G_N_ELEMENTS(dims)];
}

/* A copy of @x with another dim, rank, type or element; NULL if that cannot be made. */
static TenonValue *edit_tensor(Editor *editor, const TenonValue *x)
{
    int64_t dims[TENON_MAX_RANK];
    TenonValue type = type_like(x, dims);
    size_t action = choose(editor, 10);

    if (action > 4)
        return edit_elements(editor, x);
    if (action == 0)
        type.rank = (int)choose(editor, TENON_MAX_RANK + 1);
    else if (action == 1)
        type.dtype = (TenonDType)(1 + choose(editor, TENON_I2));
    if (action == 2)
        dims[choose(editor, (size_t)x->rank)] = 0;
    if (action >= 2) {
        size_t axis = choose(editor, (size_t)x->rank);

        dims[axis] = action == 2 ? choose_dim(editor) : choose_dim(editor) % 67;
    }
    return remake(x, &type);
}

/* Operands */

typedef enum { CONSTANT, FIXED_DIMS, OPEN_DIMS, OPEN_RANK, N_FORMS } Form;

/* The tensor that @operand holds or is fed, or NULL. */
static const TenonValue *value_of(const Editor *editor, TenonOperand *operand)
{
    const TenonValue *x =
        operand && !operand->producer ? g_hash_table_lookup(editor->feeds, operand->name) : NULL;

    if (operand && operand->is_constant && !fuzz_check(tenon_operand_value(operand, &x)))
        return NULL;
    return x && x->kind == TENON_TENSOR ? x : NULL;
}

/* Takes over @value. Without one, this is an input of @type that is too large to feed. */
static TenonOperand *add_operand(Editor *editor, Form form, const TenonValue *type,
                                 TenonValue *value)
{
    char *name = g_strdup_printf("edit %u", g_hash_table_size(editor->feeds));
    int64_t dims[TENON_MAX_RANK];
    TenonValue declared = type_like(type, dims);

    g_hash_table_insert(editor->feeds, name, value);
    if (value && form == CONSTANT)
        return tenon_graph_add_constant(editor->graph, NULL, value);
    if (value && form == OPEN_DIMS)
        memset(dims, TENON_UNKNOWN, sizeof dims);
    if (value && form == OPEN_RANK)
        declared.rank = TENON_UNKNOWN;
    return tenon_graph_add_input(editor->graph, name, &declared);
}

/* A constant stays one as a rule, since a loader or a rewrite has seen to it. */
static Form choose_form(size_t number, const TenonOperand *old)
{
    return number < N_FORMS ? (Form)number : old && old->is_constant ? CONSTANT : FIXED_DIMS;
}

/* How many inputs or outputs @op takes, as @port_at lists them; at least @n_now if one repeats. */
static size_t count_ports(const TenonOp *op, __typeof__(tenon_runtime_op_input) *port_at,
                          size_t n_now)
{
    size_t n_ports = 0;

    for (const TenonPort *port; op && (port = port_at(fuzz_runtime(), op, n_ports)); n_ports++)
        if (port->flags & TENON_PORT_REPEATED)
            return n_now + 1;
    return op ? n_ports : n_now;
}

/* For an input that @node leaves out: a small tensor of a type that may stand there. */
static TenonValue *invent_input(Editor *editor, const TenonNode *node, size_t index)
{
    const TenonPort *port =
        node->op ? tenon_runtime_op_input(fuzz_runtime(), node->op, index) : NULL;
    const TenonOperand *first = tenon_node_input(node, 0);
    size_t number = choose(editor, 256);
    int64_t dims[] = {1 + (int64_t)number % 4, 2, 2};
    TenonValue type = {TENON_VALUE_INIT, .dtype = first ? first->type->dtype : TENON_F32,
                       .rank = (int)(number / 4 % 6 + 1) / 2, .dims = dims};

    if (port && port->dtypes && !tenon_dtype_in(type.dtype, port->dtypes))
        type.dtype = (TenonDType)__builtin_ctzll(port->dtypes);
    return fuzz_value_like(&type);
}

static void edit_input(Editor *editor, TenonNode *node)
{
    size_t n_ports = count_ports(node->op, tenon_runtime_op_input, node->n_inputs);
    size_t index = choose(editor, n_ports + 2 * node->n_inputs);

    if (index >= n_ports && node->n_inputs > 0)
        index %= node->n_inputs;

    TenonOperand *old = tenon_node_input(node, index);
    Form form = choose_form(choose(editor, 2 * (size_t)N_FORMS), old);
    const TenonValue *x = value_of(editor, old);
    g_autoptr(TenonValue) made = x     ? NULL
                                 : old ? fuzz_value_like(old->type)
                                       : invent_input(editor, node, index);
    TenonValue *y = x || made ? edit_tensor(editor, x ? x : made) : NULL;

    tenon_node_set_input(node, index, y ? add_operand(editor, form, y, y) : NULL);
}

/* The constants and inputs that nodes read, each once. */
static GPtrArray *list_sources(const Editor *editor)
{
    GPtrArray *sources = g_ptr_array_new();

    for (guint at = 0; at < editor->nodes->len; at++) {
        const TenonNode *node = editor->nodes->pdata[at];

        for (size_t i = 0; i < node->n_inputs; i++)
            if (value_of(editor, node->inputs[i]) &&
                !g_ptr_array_find(sources, node->inputs[i], NULL))
                g_ptr_array_add(sources, node->inputs[i]);
    }
    return sources;
}

/* Changes one type, or a dim or two, wherever it stands, so that the inputs still agree. With two,
 * the first becomes 0: an empty tensor may have any other dims. */
static void edit_sources(Editor *editor, G_GNUC_UNUSED TenonNode *node)
{
    g_autoptr(GPtrArray) sources = list_sources(editor);

    if (sources->len == 0)
        return;

    int64_t old_dims[TENON_MAX_RANK], dims[TENON_MAX_RANK];
    TenonValue old =
        type_like(value_of(editor, sources->pdata[choose(editor, sources->len)]), old_dims);
    size_t action = choose(editor, 4), form = choose(editor, 3 * (size_t)N_FORMS);
    TenonDType dtype = action == 0 ? (TenonDType)(1 + choose(editor, TENON_I2)) : old.dtype;
    int64_t emptied = action == 1 ? old_dims[choose(editor, (size_t)old.rank)] : -1;
    int64_t from = action > 0 ? old_dims[choose(editor, (size_t)old.rank)] : -1;
    int64_t to = choose_dim(editor);

    for (guint i = 0; i < sources->len; i++) {
        TenonOperand *source = sources->pdata[i];
        const TenonValue *x = value_of(editor, source);
        TenonValue type = type_like(x, dims);

        type.dtype = x->dtype == old.dtype ? dtype : x->dtype;
        for (int axis = 0; axis < x->rank; axis++)
            dims[axis] = dims[axis] == emptied ? 0 : dims[axis] == from ? to : dims[axis];
        tenon_graph_replace(
            editor->graph, source,
            add_operand(editor, choose_form(form, source), &type, remake(x, &type)));
    }
}

/* Attributes */

/* Cuts, lengthens or fills a list, or changes one of its values. */
static void edit_list(Editor *editor, TenonNode *node, const TenonAttrSpec *spec)
{
    const TenonAttr *old = tenon_node_attr(node, spec->name);
    size_t n_old = old->kind == spec->kind ? old->n_values : 0, action = choose(editor, 4);
    size_t length = action == 0 || n_old == 0 ? choose(editor, 2 * MAX_LIST) : n_old;

    if (length != n_old && length >= MAX_LIST)
        length %= 5;

    size_t index = choose(editor, length), number = choose(editor, 256);
    g_autofree int64_t *ints = g_new(int64_t, length);
    g_autofree float *floats = g_new(float, length);
    g_autofree TenonString *strings = g_new(TenonString, length);

    for (size_t i = 0; i < length; i++) {
        bool keeps = i < n_old && (action == 0 || (action > 1 && i != index));

        ints[i] = keeps && old->ints ? old->ints[i] : telling_int(number);
        floats[i] = keeps && old->floats ? old->floats[i] : telling_float(number);
        strings[i] = keeps && old->strings ? old->strings[i] : telling_string(number);
    }
    tenon_node_set_attr(node, spec->name,
                        &(TenonAttr){TENON_ATTR_INIT, .kind = spec->kind, .n_values = length,
                                     .ints = spec->kind == TENON_ATTR_INTS ? ints : NULL,
                                     .floats = spec->kind == TENON_ATTR_FLOATS ? floats : NULL,
                                     .strings = spec->kind == TENON_ATTR_STRINGS ? strings : NULL});
}

/* One that the operator declares, whether or not the node states it. */
static void edit_attribute(Editor *editor, TenonNode *node)
{
    size_t n_specs = 0;

    while (node->op && tenon_runtime_op_attr(fuzz_runtime(), node->op, n_specs))
        n_specs++;
    if (n_specs == 0) {
        edit_input(editor, node);
        return;
    }

    const TenonAttrSpec *spec =
        tenon_runtime_op_attr(fuzz_runtime(), node->op, choose(editor, n_specs));
    const TenonAttr *old = tenon_node_attr(node, spec->name);
    size_t number = choose(editor, 256);
    TenonAttr attr = {TENON_ATTR_INIT, .kind = number < 240 ? spec->kind : TENON_ATTR_NONE};
    g_auto(GStrv) words = spec->choices ? g_strsplit(spec->choices, "|", -1) : NULL;
    g_autoptr(TenonValue) tensor = NULL;

    switch (attr.kind) {
    case TENON_ATTR_INT:
        attr.i = telling_int(number);
        break;
    case TENON_ATTR_FLOAT:
        attr.f = telling_float(number);
        break;
    case TENON_ATTR_STRING:
        attr.s = words ? words[number % g_strv_length(words)] : telling_string(number).bytes;
        break;
    case TENON_ATTR_INTS:
    case TENON_ATTR_FLOATS:
    case TENON_ATTR_STRINGS:
        edit_list(editor, node, spec);
        return;
    case TENON_ATTR_TENSOR:
        attr.value = tensor = old->value ? edit_tensor(editor, old->value) : NULL;
        attr.kind = tensor ? attr.kind : TENON_ATTR_NONE;
        break;
    default:
        attr.kind = TENON_ATTR_NONE;
    }
    tenon_node_set_attr(node, spec->name, &attr);
}

/* Nodes */

/* Has @node read what another does, or makes, or nothing. */
static void rewire(Editor *editor, TenonNode *node)
{
    const TenonNode *other = editor->nodes->pdata[choose(editor, editor->nodes->len)];
    size_t index = choose(editor, count_ports(node->op, tenon_runtime_op_input, node->n_inputs));
    size_t port = choose(editor, other->n_inputs + 2);

    tenon_node_set_input(node, index,
                         port > other->n_inputs && other->n_outputs > 0
                             ? other->outputs[0]
                             : tenon_node_input(other, port));
}

/* One of those near @op in its plugin, which tend to be its kin and its other opsets. */
static const TenonOp *choose_neighbour(Editor *editor, const TenonOp *op)
{
    const TenonPluginInfo *plugin;

    for (size_t at = 0; (plugin = tenon_runtime_plugin(fuzz_runtime(), at)); at++)
        for (size_t i = 0; i < plugin->n_ops; i++)
            if (plugin->ops[i] == op)
                return plugin
                    ->ops[(i + 8 * plugin->n_ops + choose(editor, 17) - 8) % plugin->n_ops];
    return op;
}

static bool declares(const TenonOp *op, const char *name)
{
    const TenonAttrSpec *spec;

    for (size_t i = 0; (spec = tenon_runtime_op_attr(fuzz_runtime(), op, i)); i++)
        if (strcmp(spec->name, name) == 0)
            return true;
    return false;
}

/* Makes the graph end in a copy of @node with other outputs, or as a neighbouring operator. */
static void recast(Editor *editor, TenonNode *node)
{
    if (!node->op || node->graph != editor->graph)
        return;

    const TenonOp *op = choose(editor, 3) ? choose_neighbour(editor, node->op) : node->op;
    g_autofree char *opcode =
        op->domain ? g_strconcat(op->domain, "::", op->name, NULL) : g_strdup(op->name);
    size_t n_inputs = MIN(node->n_inputs, count_ports(op, tenon_runtime_op_input, node->n_inputs));
    size_t n_outputs =
        1 + choose(editor, count_ports(op, tenon_runtime_op_output, node->n_outputs));
    size_t left_out = n_outputs == 1 || choose(editor, 2) ? 0 : choose(editor, 256), n_kept = 0;
    g_autofree TenonOperand **outputs = g_new0(TenonOperand *, 2 * n_outputs + 1);
    TenonOperand **kept = outputs + n_outputs;

    for (size_t i = 0; i < n_outputs; i++)
        if (!(left_out >> i % 8 & 1))
            kept[n_kept++] = outputs[i] = tenon_graph_add_operand(editor->graph, NULL);

    TenonNode *copy = tenon_graph_add_node(editor->graph, opcode,
                                           op == node->op ? node->opset : MAX(op->since, 1), NULL,
                                           n_inputs, node->inputs, n_outputs, outputs);

    for (size_t i = 0; i < node->n_attrs; i++)
        if (declares(op, node->attrs[i]->name))
            tenon_node_set_attr(copy, node->attrs[i]->name, node->attrs[i]);
    tenon_graph_set_outputs(editor->graph, n_kept, kept);
    tenon_node_remove(node);
    /* So that the next edit knows the copy's operator. */
    fuzz_check(tenon_graph_infer(editor->graph, NULL));
}

static void list_nodes(const TenonGraph *graph, GPtrArray *nodes)
{
    for (size_t at = 0; at < graph->n_nodes; at++) {
        TenonNode *node = graph->nodes[at];

        g_ptr_array_add(nodes, node);
        for (size_t i = 0; i < node->n_attrs; i++)
            if (node->attrs[i]->graph)
                list_nodes(node->attrs[i]->graph, nodes);
    }
}

void edit_graph(const uint8_t script[EDIT_BYTES], TenonGraph *graph, GHashTable *feeds)
{
    static void (*const edits[])(Editor *, TenonNode *) = {
        edit_attribute, edit_attribute, edit_attribute, edit_attribute,
        edit_attribute, edit_input,     edit_input,     edit_input,
        edit_input,     edit_input,     edit_sources,   edit_sources,
        edit_sources,   rewire,         recast,         recast,
    };
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    Editor editor = {script, script + EDIT_BYTES, graph, feeds, nodes};
    size_t kind = choose(&editor, G_N_ELEMENTS(edits));

    list_nodes(graph, nodes);
    if (nodes->len > 0)
        edits[kind](&editor, nodes->pdata[choose(&editor, nodes->len)]);
}
