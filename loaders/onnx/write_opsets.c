/* From an opset for each node, as Tenon has them, to one for each domain, as ONNX does. */
#include "write.h"

#define NEWEST_KNOWN_ML_OPSET 5

typedef struct {
    const TenonNode *first; /* NULL while any opset will do */
    int version;            /* the first's: perhaps TENON_NEWEST_OPSET */
    int since;              /* from which on all the nodes' operators are served */
} Import;

struct Opsets {
    GTree *imports; /* by domain */
};

static gint compare_domains(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer context)
{
    return strcmp(a, b);
}

Opsets *opsets_new(void)
{
    return g_memdup2(&(Opsets){g_tree_new_full(compare_domains, NULL, g_free, g_free)},
                     sizeof(Opsets));
}

void opsets_free(Opsets *opsets)
{
    g_tree_unref(opsets->imports);
    g_free(opsets);
}

char *domain_in(const char *opcode)
{
    const char *end = strstr(opcode, "::");

    return g_strndup(opcode, end ? (size_t)(end - opcode) : 0);
}

/* The N of "[DOMAIN=]N", or 0. */
static int version_in(const char *option)
{
    const char *equals = strrchr(option, '=');
    guint64 version = 0;

    g_ascii_string_to_unsigned(equals ? equals + 1 : option, 10, 1, TENON_NEWEST_OPSET - 1,
                               &version, NULL);
    return (int)version;
}

TenonStatus opsets_check_options(const TenonSink *sink)
{
    const char *option;

    for (size_t i = 0; (option = tenon_sink_option(sink, "opset", i)); i++)
        if (version_in(option) == 0)
            return tenon_fail(sink, TENON_INVALID_ARGUMENT,
                              "option opset is '%s', but must be like 21 or com.acme=2", option);
    return TENON_OK;
}

/* What the host chose in place of the newest opset of @domain, if it did. */
static int chosen_version(const TenonSink *sink, const char *domain)
{
    int version = TENON_NEWEST_OPSET;
    const char *option;

    for (size_t i = 0; (option = tenon_sink_option(sink, "opset", i)); i++) {
        const char *equals = strrchr(option, '=');
        g_autofree char *named = g_strndup(option, equals ? (size_t)(equals - option) : 0);

        if (strcmp(strcmp(named, "ai.onnx") == 0 ? "" : named, domain) == 0)
            version = version_in(option);
    }
    return version;
}

void opsets_add_domain(Opsets *opsets, const char *domain)
{
    if (!g_tree_lookup(opsets->imports, domain))
        g_tree_insert(opsets->imports, g_strdup(domain), g_new0(Import, 1));
}

static char *describe_use(const TenonNode *node, int version)
{
    return version == TENON_NEWEST_OPSET
               ? g_strdup_printf("%s has the newest (see the `opset` option)", node->opcode)
               : g_strdup_printf("%s has opset %d", node->opcode, version);
}

TenonStatus opsets_add_node(Opsets *opsets, const Writer *writer, const TenonNode *node)
{
    g_autofree char *domain = domain_in(node->opcode);
    bool is_newest = node->opset == TENON_NEWEST_OPSET;
    int version = is_newest ? chosen_version(writer->sink, domain) : node->opset;

    opsets_add_domain(opsets, domain);

    Import *import = g_tree_lookup(opsets->imports, domain);

    if (version < 1 || (is_newest && node->op && version < node->op->since))
        return tenon_fail(node, TENON_INVALID_GRAPH, "%s cannot be written at opset %d",
                          node->opcode, version);
    if (import->first && import->version != version) {
        g_autofree char *one = describe_use(import->first, import->version);
        g_autofree char *other = describe_use(node, version);

        return tenon_fail(node, TENON_INVALID_GRAPH,
                          "ONNX holds one opset of domain '%s', but %s and %s",
                          *domain ? domain : "ai.onnx", one, other);
    }
    *import = (Import){import->first ? import->first : node, version,
                       MAX(import->since, node->op ? node->op->since : 0)};
    return TENON_OK;
}

void opsets_add_others(Opsets *opsets, const Opsets *other)
{
    for (GTreeNode *at = g_tree_node_first(other->imports); at; at = g_tree_node_next(at)) {
        opsets_add_domain(opsets, g_tree_node_key(at));

        Import *import = g_tree_lookup(opsets->imports, g_tree_node_key(at));

        if (!import->first)
            *import = *(const Import *)g_tree_node_value(at);
    }
}

static int version_of(const Writer *writer, const char *domain, const Import *import)
{
    int version = import->first ? import->version : chosen_version(writer->sink, domain);

    if (version != TENON_NEWEST_OPSET)
        return version;
    /* No node's meaning hangs on an opset that is open, so it is one that all readers know. */
    if (!*domain)
        return import->first ? NEWEST_KNOWN_OPSET : 21;
    return strcmp(domain, "ai.onnx.ml") == 0 ? NEWEST_KNOWN_ML_OPSET : MAX(import->since, 1);
}

static int ir_version_for(int opset)
{
    /* The first opset of each IR version from 5 on. */
    static const int firsts[] = {10, 11, 12, 15, 19, 21, 23, 24, 25};
    size_t n_passed = 0;

    while (n_passed < G_N_ELEMENTS(firsts) && opset >= firsts[n_passed])
        n_passed++;
    return 4 + (int)n_passed;
}

void opsets_write(const Opsets *opsets, const Opsets *model, Writer *writer, Rope *parent,
                  unsigned number)
{
    for (GTreeNode *at = g_tree_node_first(opsets->imports); at; at = g_tree_node_next(at)) {
        Onnx__OperatorSetIdProto proto = ONNX__OPERATOR_SET_ID_PROTO__INIT;
        const Import *import = g_tree_node_value(at);
        g_autoptr(Rope) rope = rope_new();

        proto.domain = g_tree_node_key(at);
        proto.has_version = true;
        proto.version =
            version_of(writer, proto.domain,
                       import->first ? import : g_tree_lookup(model->imports, proto.domain));
        if (!*proto.domain)
            writer_require_ir(writer, ir_version_for((int)proto.version));
        rope_add_fields(rope, &proto.base);
        rope_add_message(parent, number, rope);
    }
}
