/* Holding a node against its operator's signature and attributes. */
#include "options.h"
#include "schema.h"

/* What each capital letter of a signature stands for at one node. */
typedef const TenonValue *Bindings['Z' - 'A' + 1];

const TenonPort *port_at(const GArray *ports, size_t index)
{
    if (ports->len == 0 || !ports->data)
        return NULL;

    const TenonPort *port = &g_array_index(ports, TenonPort, MIN(index, ports->len - 1));

    return index < ports->len || (port->flags & TENON_PORT_REPEATED) ? port : NULL;
}

bool port_accepts(const TenonPort *port, const TenonValue *type)
{
    if (type->kind == TENON_TENSOR)
        return tenon_dtype_in(type->dtype, port->dtypes);
    return (port->containers >> type->kind & 1) != 0;
}

static TenonStatus refuse_type(const TenonPort *port, size_t index, const TenonValue *type)
{
    g_autoptr(GString) accepted = g_string_new(NULL);
    static const char *const containers[] = {"", "a sequence", "an optional", "a map"};

    for (TenonDType dtype = TENON_F32; tenon_dtype_info(dtype).n_bits; dtype++)
        if (tenon_dtype_in(dtype, port->dtypes))
            list_append(accepted, tenon_dtype_name(dtype));
    for (unsigned kind = TENON_SEQUENCE; kind <= TENON_MAP; kind++)
        if (port->containers >> kind & 1)
            list_append(accepted, containers[kind]);
    return fail(TENON_UNSUPPORTED_TYPE, "%s (input %zu) is %s, but must be one of: %s", port->name,
                index, type_describe(type, NULL), accepted->str);
}

/* A repeated input may stand no times at all, but its list has no gaps. */
static bool may_be_missing(const TenonPort *port, bool is_listed)
{
    return (port->flags & TENON_PORT_OPTIONAL) &&
           !(is_listed && (port->flags & TENON_PORT_REPEATED));
}

static TenonStatus check_inputs(const Schema *schema, const Node *node, Bindings bindings)
{
    for (size_t i = 0; i < MAX(node->pub.n_inputs, schema->inputs->len); i++) {
        const TenonOperand *input = tenon_node_input(&node->pub, i);
        const TenonPort *port = port_at(schema->inputs, i);

        if (input && !port)
            return fail(TENON_INVALID_GRAPH, "it has %zu inputs, but takes at most %u",
                        node->pub.n_inputs, schema->inputs->len);
        if (!input && port && !may_be_missing(port, i < node->pub.n_inputs))
            return fail(TENON_INVALID_GRAPH, "%s (input %zu) is missing", port->name, i);
        if (!input)
            continue;
        if (!port_accepts(port, input->type))
            return refuse_type(port, i, input->type);
        if (!port->variable)
            continue;

        const TenonValue **bound = &bindings[port->variable - 'A'];

        if (*bound && !types_equal(*bound, input->type))
            return fail(TENON_TYPE_MISMATCH,
                        "%s (input %zu) is %s, but must have the type of an earlier input, %s",
                        port->name, i, type_describe(input->type, NULL),
                        type_describe(*bound, NULL));
        *bound = input->type;
    }
    return TENON_OK;
}

static TenonStatus check_attr(const TenonAttrSpec *spec, TenonAttr *attr)
{
    if (attr->kind != spec->kind)
        return fail(TENON_INVALID_ATTRIBUTE, "attribute '%s' holds %s, but must hold %s",
                    attr->name, attr_kind_name(attr->kind), attr_kind_name(spec->kind));
    if (spec->choices)
        attr->i = choice_find(spec->choices, attr->s, strlen(attr->s));
    if (spec->choices && attr->i < 0)
        return fail(TENON_INVALID_ATTRIBUTE, "attribute '%s' is '%s', but must be %s", attr->name,
                    attr->s, spec->choices);
    return TENON_OK;
}

const TenonAttrSpec *schema_find_attr(const Schema *schema, const char *name)
{
    for (guint i = 0; i < schema->attrs->len; i++)
        if (strcmp(g_array_index(schema->attrs, TenonAttrSpec, i).name, name) == 0)
            return &g_array_index(schema->attrs, TenonAttrSpec, i);
    return NULL;
}

static TenonStatus check_attrs(const Schema *schema, const Node *node)
{
    FOR_EACH_IN (TenonAttr, attr, node->attrs) {
        const TenonAttrSpec *spec = schema_find_attr(schema, attr->name);

        if (!spec)
            return fail(TENON_INVALID_ATTRIBUTE, "the operator has no attribute '%s'", attr->name);
        TENON_TRY(check_attr(spec, attr));
    }
    for (guint i = 0; i < schema->attrs->len; i++) {
        const TenonAttrSpec *spec = &g_array_index(schema->attrs, TenonAttrSpec, i);

        if (spec->is_required && !attr_find(node->attrs, spec->name))
            return fail(TENON_INVALID_ATTRIBUTE, "attribute '%s' is missing", spec->name);
    }
    return TENON_OK;
}

static TenonStatus type_output(const TenonPort *port, Bindings bindings, Value *type)
{
    uint64_t dtypes = port->dtypes;

    if (port->variable && bindings[port->variable - 'A'])
        return value_set_type(type, bindings[port->variable - 'A']);
    value_clear(type);
    if (!port->containers && __builtin_popcountll(dtypes) == 1)
        type->pub.dtype = (TenonDType)__builtin_ctzll(dtypes);
    return TENON_OK;
}

/* How many of the first @n places have one of @ports. */
static size_t n_with_ports(const GArray *ports, size_t n)
{
    return port_at(ports, n) ? n : MIN(n, ports->len);
}

TenonStatus schema_check(const Schema *schema, Node *node)
{
    Bindings bindings = {0};

    TENON_TRY(check_inputs(schema, node, bindings));
    TENON_TRY(check_attrs(schema, node));
    for (size_t i = 0; i < MAX(node->pub.n_outputs, schema->outputs->len); i++) {
        const TenonPort *port = port_at(schema->outputs, i);
        bool is_present = i < node->pub.n_outputs && node->outputs[i];

        if (is_present && !port)
            return fail(TENON_INVALID_GRAPH, "it has %zu outputs, but gives at most %u",
                        node->pub.n_outputs, schema->outputs->len);
        if (!is_present && (!port || (port->flags & TENON_PORT_OPTIONAL)))
            continue;
        if (!is_present)
            node_set_output(node, i, operand_new(node->store, NULL));
        TENON_TRY(type_output(port, bindings, &node->outputs[i]->type));
    }
    node->pub.n_inputs = n_with_ports(schema->inputs, node->pub.n_inputs);
    node->pub.n_outputs = n_with_ports(schema->outputs, node->pub.n_outputs);
    return TENON_OK;
}
