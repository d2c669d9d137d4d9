/* Nodes, operands and the edges between them. */
#include "call.h"
#include "graph.h"
#include "registry.h"
#include "sections.h"

Operand *operand_new(Store *store, const char *name)
{
    Operand *operand = g_new0(Operand, 1);

    operand->pub = (TenonOperand){&host_table, sizeof(TenonOperand), store_keep_name(store, name),
                                  &operand->type.pub};
    operand->store = store;
    value_init(&operand->type);
    value_init(&operand->constant);
    operand->users = g_ptr_array_new();
    operand->use_slots = g_array_new(FALSE, FALSE, sizeof(guint));
    g_ptr_array_add(store->operands, operand);
    store_grow(store, sizeof *operand + 2 * ARRAY_BYTES);
    return operand;
}

void operand_free(gpointer data)
{
    Operand *operand = data;

    value_clear(&operand->type);
    value_clear(&operand->constant);
    g_ptr_array_unref(operand->users);
    g_array_unref(operand->use_slots);
    g_free(operand);
}

TenonStatus operand_set_constant(Operand *operand, const TenonValue *value)
{
    TENON_TRY(value_assign(&operand->constant, value));
    if (!allowance_at_hand())
        operand->store->n_model_bytes += value_n_bytes(&operand->constant.pub);
    operand->identity = (Digest){0};
    operand->pub.is_constant = true;
    operand->graph = NULL;
    return value_set_type_and_shape(&operand->type, value);
}

TenonStatus operand_value(TenonOperand *operand, const TenonValue **out_value)
{
    Value *constant = &OPERAND(operand)->constant;

    if (!value_has_content(&constant->pub))
        return fail(TENON_INVALID_ARGUMENT, "operand '%s' is no constant", operand->name);
    TENON_TRY(error_in(section_verify(constant->pub.owner), "constant '%s'", operand->name));
    *out_value = &constant->pub;
    return value_is_aligned(&constant->pub) ? TENON_OK : value_copy_content(constant);
}

static void operand_sync(Operand *operand)
{
    operand->pub.n_users = operand->users->len;
    operand->pub.users = (TenonNode *const *)operand->users->pdata;
}

/* Both ends of an edge know their place at the other, so it goes in constant time. */
static void unlink_input(Node *node, size_t index)
{
    Operand *operand = g_steal_pointer(&node->inputs[index]);

    if (!operand)
        return;

    guint position = node->use_positions[index], last = operand->users->len - 1;
    Node *moved = operand->users->pdata[last];

    moved->use_positions[g_array_index(operand->use_slots, guint, last)] = position;
    g_ptr_array_remove_index_fast(operand->users, position);
    g_array_remove_index_fast(operand->use_slots, position);
    operand_sync(operand);
}

static void link_input(Node *node, size_t index, Operand *operand)
{
    guint slot = (guint)index;

    node->inputs[index] = operand;
    node->use_positions[index] = operand->users->len;
    g_ptr_array_add(operand->users, node);
    g_array_append_val(operand->use_slots, slot);
    operand_sync(operand);
}

void operand_redirect(Operand *old, Operand *replacement)
{
    if (old == replacement)
        return;
    while (old->users->len > 0) {
        guint last = old->users->len - 1, slot = g_array_index(old->use_slots, guint, last);

        node_set_input(old->users->pdata[last], slot, &replacement->pub);
    }
    store_redirect_states(old->store, old, replacement);
    old->replacement = replacement;
    if (!*replacement->pub.name)
        replacement->pub.name = old->pub.name;
}

Node *node_new(Graph *graph, const char *opcode, int opset, const char *name)
{
    Node *node = g_new0(Node, 1);
    Store *store = graph->store;

    node->pub =
        (TenonNode){&host_table, sizeof(TenonNode), &graph->pub, store_keep_name(store, name)};
    if (!opcode || !store_grow(store, sizeof *node + 2 * ARRAY_BYTES + strlen(opcode)))
        opcode = "";
    if (store->nodes->len == MAX_NODES)
        store_note(store,
                   fail(TENON_LIMIT_EXCEEDED, "the graph has more than %d nodes", MAX_NODES));
    node->pub.opcode = g_string_chunk_insert_const(store->names, opcode);
    node->pub.opset = opset;
    node->store = store;
    node->attrs = g_ptr_array_new_with_free_func(attr_free);
    node->captures = g_ptr_array_new();
    node->origin = graph->replaced ? graph->holder->origin : node;
    g_ptr_array_add(store->nodes, node);
    return node;
}

void node_free(gpointer data)
{
    Node *node = data;

    node_destroy_state(node);
    g_free(node->inputs);
    g_free(node->use_positions);
    g_free(node->outputs);
    g_ptr_array_unref(node->attrs);
    g_ptr_array_unref(node->captures);
    g_free(node);
}

static bool is_foreign(Node *node, const Operand *operand)
{
    if (operand->store == node->store)
        return false;
    store_note(node->store, fail(TENON_INVALID_ARGUMENT, "operand '%s' belongs to another graph",
                                 operand->pub.name));
    return true;
}

void node_set_input(TenonNode *pub, size_t index, TenonOperand *operand)
{
    Node *node = NODE(pub);

    if (index >= pub->n_inputs) {
        store_grow(node->store, (index + 1 - pub->n_inputs) * EDGE_BYTES);
        node->inputs = g_renew(Operand *, node->inputs, index + 1);
        node->use_positions = g_renew(guint, node->use_positions, index + 1);
        pub->inputs = (TenonOperand *const *)node->inputs;
        while (pub->n_inputs <= index)
            node->inputs[pub->n_inputs++] = NULL;
    }
    unlink_input(node, index);
    if (operand && !is_foreign(node, OPERAND(operand)))
        link_input(node, index, OPERAND(operand));
}

void node_set_output(Node *node, size_t index, Operand *operand)
{
    if (index >= node->pub.n_outputs) {
        store_grow(node->store, (index + 1 - node->pub.n_outputs) * EDGE_BYTES);
        node->outputs = g_renew(Operand *, node->outputs, index + 1);
        node->pub.outputs = (TenonOperand *const *)node->outputs;
        while (node->pub.n_outputs <= index)
            node->outputs[node->pub.n_outputs++] = NULL;
    }
    if (!operand || is_foreign(node, operand))
        return;
    if (operand->graph || operand->pub.is_constant) {
        store_note(node->store,
                   fail(TENON_INVALID_GRAPH, "operand '%s' is defined twice", operand->pub.name));
        return;
    }
    node->outputs[index] = operand;
    operand->pub.producer = &node->pub;
    operand->graph = GRAPH(node->pub.graph);
}

const TenonAttr *node_attr(const TenonNode *pub, const char *name)
{
    const Node *node = NODE(pub);
    const TenonAttr *attr = attr_find(node->attrs, name);

    if (!attr && node->candidate)
        attr = attr_find(node->candidate->schema->defaults, name);
    return attr ? attr : &no_attr;
}

static void remove_subgraph(Graph *subgraph)
{
    FOR_EACH_IN (Node, node, subgraph->nodes)
        node_remove(node);
    if (subgraph->exit)
        node_remove(subgraph->exit);
}

/* Takes over @attr, which may be NULL, in place of any other called @name. */
static void put_attr(Node *node, const char *name, TenonAttr *attr)
{
    TenonAttr *former = attr_find(node->attrs, name);

    if (former && former->graph)
        remove_subgraph(GRAPH(former->graph));
    if (former)
        g_ptr_array_remove(node->attrs, former);
    if (attr && node->attrs->len == MAX_ATTRS) {
        store_note(node->store,
                   fail(TENON_LIMIT_EXCEEDED, "a node has more than %d attributes", MAX_ATTRS));
        attr_free(attr);
    } else if (attr) {
        g_ptr_array_add(node->attrs, attr);
    }
    node->pub.n_attrs = node->attrs->len;
    node->pub.attrs = (const TenonAttr *const *)node->attrs->pdata;
}

void node_set_attr(TenonNode *pub, const char *name, const TenonAttr *attr)
{
    Node *node = NODE(pub);
    TenonAttr *copy = NULL;

    if (attr == attr_find(node->attrs, name))
        return;
    if (attr->kind == TENON_ATTR_GRAPH) {
        graph_copy_subgraph(GRAPH(node_add_subgraph(pub, name)), GRAPH(attr->graph));
        return;
    }
    if (attr->kind != TENON_ATTR_NONE && store_grow(node->store, attr_size(name)))
        store_note(node->store, node_blame(node, attr_new(name, attr, &copy)));
    if (copy && !allowance_at_hand())
        node->store->n_model_bytes += attr_n_bytes(copy);
    put_attr(node, name, copy);
}

TenonGraph *node_add_subgraph(TenonNode *pub, const char *name)
{
    Node *node = NODE(pub);
    Graph *subgraph = graph_new(node->store, node);
    TenonAttr holder = {TENON_ATTR_INIT, .kind = TENON_ATTR_GRAPH, .graph = &subgraph->pub};
    TenonAttr *attr = NULL;
    int depth = 0;

    g_ptr_array_add(node->store->graphs, subgraph);
    store_grow(node->store, sizeof *subgraph + 3 * ARRAY_BYTES + attr_size(name));
    for (const Graph *outer = subgraph; outer->holder; outer = graph_parent(outer))
        depth += !outer->replaced;
    if (depth > MAX_NESTING)
        store_note(node->store,
                   fail(TENON_LIMIT_EXCEEDED, "subgraphs nest deeper than %d", MAX_NESTING));
    else
        store_note(node->store, attr_new(name, &holder, &attr));
    put_attr(node, name, attr);
    return &subgraph->pub;
}

Graph *node_next_subgraph(const Node *node, guint *cursor)
{
    while (*cursor < node->attrs->len) {
        const TenonAttr *attr = node->attrs->pdata[(*cursor)++];

        if (attr->graph)
            return GRAPH(attr->graph);
    }
    return NULL;
}

bool node_has_subgraphs(const Node *node)
{
    guint cursor = 0;

    return node_next_subgraph(node, &cursor) != NULL;
}

bool node_is(const TenonNode *node, const char *opcode)
{
    return !NODE(node)->is_overridden && strcmp(node->opcode, opcode) == 0;
}

void node_remove(Node *node)
{
    guint cursor = 0;

    if (node->is_removed)
        return;
    node->is_removed = true;
    for (size_t i = 0; i < node->pub.n_inputs; i++)
        unlink_input(node, i);
    for (size_t i = 0; i < node->pub.n_outputs; i++) {
        if (node->outputs[i]) {
            node->outputs[i]->pub.producer = NULL;
            node->outputs[i]->graph = NULL;
        }
    }
    for (Graph *subgraph; (subgraph = node_next_subgraph(node, &cursor));)
        remove_subgraph(subgraph);
    g_ptr_array_set_size(node->attrs, 0);
    node->pub.n_attrs = 0;
}

TenonStatus node_blame(const Node *node, TenonStatus status)
{
    if (status == TENON_OK || status == TENON_DECLINED)
        return status;

    const TenonNode *origin = &node->origin->pub;
    g_autoptr(GString) label = g_string_new("node ");

    if (*origin->name)
        g_string_append_printf(label, "'%s' ", origin->name);
    else if (origin->n_outputs > 0 && origin->outputs[0] && *origin->outputs[0]->name)
        g_string_append_printf(label, "for '%s' ", origin->outputs[0]->name);
    g_string_append_printf(label, "(%s", origin->opcode);
    if (strcmp(origin->opcode, node->pub.opcode) != 0)
        g_string_append_printf(label, ", run as %s", node->pub.opcode);
    if (node->pub.plugin)
        g_string_append_printf(label, ", plugin %s", node->pub.plugin);
    return error_in(status, "%s)", label->str);
}
