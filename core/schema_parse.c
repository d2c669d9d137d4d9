/* The two small languages of an operator's descriptor; <tenon/op.h> has their grammar. */
#include "options.h"
#include "schema.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Schema, schema_free)

#define ALL_CONTAINERS (1U << TENON_SEQUENCE | 1U << TENON_OPTIONAL | 1U << TENON_MAP)

typedef struct {
    uint64_t dtypes;
    uint32_t containers;
} TypeSet;

typedef struct {
    Schema *schema;
    const char *at;
    TypeSet variables['Z' - 'A' + 1];
} Parser;

static TenonStatus expected(const Parser *parser, const char *what)
{
    return fail(TENON_PLUGIN_ERROR, "expected %s at \"%.24s\"", what, parser->at);
}

static bool accept(Parser *parser, const char *symbol)
{
    parser->at += strspn(parser->at, " \t\n");
    if (!g_str_has_prefix(parser->at, symbol))
        return false;
    parser->at += strlen(symbol);
    return true;
}

static bool is_at_end(Parser *parser)
{
    return accept(parser, "") && !*parser->at;
}

/* A run of letters, digits, underscores and @others; "" if there is none. */
static const char *read_word(Parser *parser, const char *others)
{
    accept(parser, "");

    const char *start = parser->at;

    while (g_ascii_isalnum(*parser->at) || *parser->at == '_' ||
           (*parser->at && strchr(others, *parser->at)))
        parser->at++;
    return g_string_chunk_insert_len(parser->schema->words, start, parser->at - start);
}

static bool add_named_types(TypeSet *set, const char *name)
{
    static const struct {
        const char *name;
        TypeSet set;
    } groups[] = {
        {"floats", {TENON_FLOATS}},
        {"signed", {TENON_SIGNED}},
        {"unsigned", {TENON_UNSIGNED}},
        {"integers", {TENON_INTEGERS}},
        {"numbers", {TENON_NUMBERS}},
        {"tensor", {TENON_ANY_DTYPE}},
        {"sequence", {0, 1U << TENON_SEQUENCE}},
        {"optional", {0, 1U << TENON_OPTIONAL}},
        {"map", {0, 1U << TENON_MAP}},
        {"any", {TENON_ANY_DTYPE, ALL_CONTAINERS}},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(groups); i++) {
        if (strcmp(name, groups[i].name) == 0) {
            set->dtypes |= groups[i].set.dtypes;
            set->containers |= groups[i].set.containers;
            return true;
        }
    }
    for (TenonDType dtype = TENON_F32; tenon_dtype_info(dtype).n_bits; dtype++) {
        if (strcmp(name, tenon_dtype_name(dtype)) == 0) {
            set->dtypes |= TENON_DTYPES(dtype);
            return true;
        }
    }
    return false;
}

static TenonStatus parse_type(Parser *parser, TenonPort *port)
{
    const char *word = read_word(parser, "");
    TypeSet own = {0}, *types = &own;

    if (g_ascii_isupper(word[0]) && !word[1]) {
        port->variable = word[0];
        types = &parser->variables[port->variable - 'A'];
        word = accept(parser, "=") ? read_word(parser, "") : NULL;
    }
    if (word)
        *types = (TypeSet){0};
    for (; word; word = accept(parser, "|") ? read_word(parser, "") : NULL)
        if (!add_named_types(types, word))
            return fail(TENON_PLUGIN_ERROR, "'%s' is no type", word);
    port->dtypes = types->dtypes;
    port->containers = types->containers;
    return TENON_OK;
}

static TenonStatus parse_port(Parser *parser, TenonPort *port)
{
    port->name = read_word(parser, "");
    port->flags |= accept(parser, "?") ? TENON_PORT_OPTIONAL : 0;
    port->flags |= accept(parser, "...") ? TENON_PORT_REPEATED : 0;
    if (!*port->name || !accept(parser, ":"))
        return expected(parser, "a name and ':'");
    TENON_TRY(parse_type(parser, port));
    for (const char *word; *(word = read_word(parser, ""));) {
        int flag = choice_find("value|shape|packed|in_place|pitched", word, strlen(word));

        if (flag < 0)
            return fail(TENON_PLUGIN_ERROR, "'%s' is not value, shape, packed, in_place or pitched",
                        word);
        port->flags |= 1U << flag;
    }
    return TENON_OK;
}

static TenonStatus parse_ports(Parser *parser, GArray *ports)
{
    TenonPort port;

    do {
        port = (TenonPort){sizeof port};
        TENON_TRY(parse_port(parser, &port));
        g_array_append_val(ports, port);
    } while (!(port.flags & TENON_PORT_REPEATED) && accept(parser, ","));
    return TENON_OK;
}

static TenonStatus parse_signature(Parser *parser)
{
    if (!accept(parser, "->")) {
        TENON_TRY(parse_ports(parser, parser->schema->inputs));
        if (!accept(parser, "->"))
            return expected(parser, "'->'");
    }
    TENON_TRY(parse_ports(parser, parser->schema->outputs));
    return is_at_end(parser) ? TENON_OK : expected(parser, "the end");
}

/* Reads the next word as whichever of the three @spec's kind is made of. */
static TenonStatus parse_item(Parser *parser, const TenonAttrSpec *spec, int64_t *out_int,
                              float *out_float, TenonString *out_string)
{
    const char *word = read_word(parser, "+-.");
    char *end = NULL;

    *out_string = (TenonString){word, strlen(word)};
    if (spec->kind == TENON_ATTR_INT || spec->kind == TENON_ATTR_INTS)
        *out_int = g_ascii_strtoll(word, &end, 10);
    else if (spec->kind == TENON_ATTR_FLOAT || spec->kind == TENON_ATTR_FLOATS)
        *out_float = (float)g_ascii_strtod(word, &end);
    else if (spec->choices)
        *out_int = choice_find(spec->choices, word, strlen(word));
    if (!*word || (end && *end) || (spec->choices && *out_int < 0))
        return fail(TENON_PLUGIN_ERROR, "'%s' is no default for '%s'", word, spec->name);
    return TENON_OK;
}

static TenonStatus parse_default(Parser *parser, const TenonAttrSpec *spec)
{
    enum { MAX_ITEMS = 32 };
    int64_t ints[MAX_ITEMS] = {0};
    float floats[MAX_ITEMS] = {0};
    TenonString strings[MAX_ITEMS] = {{0}};
    size_t n = 0;

    if (spec->kind > TENON_ATTR_STRINGS)
        return fail(TENON_PLUGIN_ERROR, "'%s' cannot have a default", spec->name);
    if (spec->kind < TENON_ATTR_INTS) {
        TENON_TRY(parse_item(parser, spec, ints, floats, strings));
    } else if (accept(parser, "[")) {
        for (; n < MAX_ITEMS && !accept(parser, "]"); n++)
            TENON_TRY(parse_item(parser, spec, &ints[n], &floats[n], &strings[n]));
    } else {
        return expected(parser, "'['");
    }

    TenonAttr *attr, parsed = {TENON_ATTR_INIT, .kind = spec->kind,    .i = ints[0],
                               .f = floats[0],  .s = strings[0].bytes, .n_values = n,
                               .ints = ints,    .floats = floats,      .strings = strings};

    TENON_TRY(attr_new(spec->name, &parsed, &attr));
    if (spec->choices)
        attr->i = ints[0];
    g_ptr_array_add(parser->schema->defaults, attr);
    return TENON_OK;
}

static TenonStatus parse_attr(Parser *parser)
{
    TenonAttrSpec spec = {sizeof spec, .name = read_word(parser, ".-/")};

    spec.is_required = !accept(parser, "?");
    if (!*spec.name || !accept(parser, ":"))
        return expected(parser, "a name and ':'");

    const char *kind = read_word(parser, "|-");

    spec.choices = strchr(kind, '|') ? kind : NULL;
    spec.kind = spec.choices ? TENON_ATTR_STRING : 1 + choice_find(ATTR_KINDS, kind, strlen(kind));
    if (spec.kind == TENON_ATTR_NONE)
        return fail(TENON_PLUGIN_ERROR, "'%s' is not a choice, or one of " ATTR_KINDS, kind);
    if (accept(parser, "=")) {
        spec.is_required = false;
        TENON_TRY(parse_default(parser, &spec));
    }
    g_array_append_val(parser->schema->attrs, spec);
    return TENON_OK;
}

static TenonStatus parse_attrs(Parser *parser)
{
    if (is_at_end(parser))
        return TENON_OK;
    do
        TENON_TRY(parse_attr(parser));
    while (accept(parser, ","));
    return is_at_end(parser) ? TENON_OK : expected(parser, "',' or the end");
}

TenonStatus schema_parse(const TenonOp *op, Schema **out_schema)
{
    g_autoptr(Schema) schema = g_new(Schema, 1);
    Parser parser = {schema};

    schema->inputs = g_array_new(FALSE, FALSE, sizeof(TenonPort));
    schema->outputs = g_array_new(FALSE, FALSE, sizeof(TenonPort));
    schema->attrs = g_array_new(FALSE, FALSE, sizeof(TenonAttrSpec));
    schema->defaults = g_ptr_array_new_with_free_func(attr_free);
    schema->words = g_string_chunk_new(128);
    for (size_t i = 0; i < G_N_ELEMENTS(parser.variables); i++)
        parser.variables[i].dtypes = i == 'T' - 'A' && op->dtypes ? op->dtypes : TENON_ANY_DTYPE;

    parser.at = op->signature ? op->signature : "x: T -> y: T";
    TENON_TRY(error_in(parse_signature(&parser), "signature"));
    parser.at = op->attributes ? op->attributes : "";
    TENON_TRY(error_in(parse_attrs(&parser), "attributes"));
    *out_schema = g_steal_pointer(&schema);
    return TENON_OK;
}

void schema_free(Schema *schema)
{
    g_array_unref(schema->inputs);
    g_array_unref(schema->outputs);
    g_array_unref(schema->attrs);
    g_ptr_array_unref(schema->defaults);
    g_string_chunk_free(schema->words);
    g_free(schema);
}
