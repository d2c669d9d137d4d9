/* Attributes from text, for formats that do not say of what kind they are. */
#include "runtime.h"

static const TenonAttrSpec *find_declaration(const Node *node, const char *name)
{
    g_autoptr(GPtrArray) candidates =
        registry_candidates(node->store->runtime->registry, node->pub.opcode);

    FOR_EACH_IN (const Candidate, candidate, candidates) {
        const TenonAttrSpec *spec = schema_find_attr(candidate->schema, name);

        if (spec && node->pub.opset >= candidate->op.since &&
            node->pub.opset <= candidate->op.until)
            return spec;
    }
    return NULL;
}

/* An unsigned number above INT64_MAX keeps its bits. */
static bool read_int(const char *word, int64_t *out_int)
{
    *out_int = g_ascii_strcasecmp(word, "true") == 0;
    return *out_int || g_ascii_strcasecmp(word, "false") == 0 ||
           g_ascii_string_to_signed(word, 10, INT64_MIN, INT64_MAX, out_int, NULL) ||
           g_ascii_string_to_unsigned(word, 10, 0, UINT64_MAX, (guint64 *)out_int, NULL);
}

static bool read_float(const char *word, float *out_float)
{
    char *end;

    *out_float = (float)g_ascii_strtod(word, &end);
    return *word && !*end;
}

/* Fails with INVALID_ATTRIBUTE, for the caller to explain, or with OUT_OF_MEMORY. */
static TenonStatus set_items(TenonNode *node, const TenonAttrSpec *spec, const char *text)
{
    TenonAttrKind kind = spec->kind;
    size_t n_bytes = strlen(text), n = text[strspn(text, " \t\n\f\r")] != '\0';

    for (size_t i = 0; i < n_bytes; i++)
        n += text[i] == ',';
    if (kind > TENON_ATTR_STRINGS || (kind < TENON_ATTR_INTS && n != 1))
        return TENON_INVALID_ATTRIBUTE;

    g_auto(Regions) memory = NULL;
    char *rest = region_alloc(&memory, n_bytes + 1, 1);
    int64_t *ints = region_alloc(&memory, n + 1, sizeof *ints);
    float *floats = region_alloc(&memory, n + 1, sizeof *floats);
    TenonString *strings = region_alloc(&memory, n + 1, sizeof *strings);

    if (!rest || !ints || !floats || !strings)
        return TENON_OUT_OF_MEMORY;
    memcpy(rest, text, n_bytes + 1);
    for (size_t i = 0; i < n; i++) {
        char *word = strsep(&rest, ",");

        strings[i] = (TenonString){word, strlen(g_strstrip(word))};
        if (((kind == TENON_ATTR_INT || kind == TENON_ATTR_INTS) && !read_int(word, &ints[i])) ||
            ((kind == TENON_ATTR_FLOAT || kind == TENON_ATTR_FLOATS) &&
             !read_float(word, &floats[i])))
            return TENON_INVALID_ATTRIBUTE;
    }
    node_set_attr(node, spec->name,
                  &(TenonAttr){TENON_ATTR_INIT, .kind = kind, .i = ints[0], .f = floats[0],
                               .n_values = n, .ints = ints, .floats = floats, .strings = strings});
    return TENON_OK;
}

static TenonStatus set_string(TenonNode *node, const TenonAttrSpec *spec, const char *text)
{
    g_auto(GStrv) choices = g_strsplit(spec->choices ? spec->choices : "", "|", -1);
    const char *value = spec->choices ? NULL : text;

    for (char **choice = choices; *choice; choice++)
        if (strcmp(*choice, text) == 0 || (!value && g_ascii_strcasecmp(*choice, text) == 0))
            value = *choice;
    if (value)
        tenon_node_set_string(node, spec->name, value);
    return value ? TENON_OK : TENON_INVALID_ATTRIBUTE;
}

TenonStatus node_parse_attr(TenonNode *node, const char *name, const char *text)
{
    const TenonAttrSpec *spec = find_declaration(NODE(node), name);

    if (!spec)
        return node_blame(NODE(node),
                          fail(TENON_NOT_FOUND, "no operator declares attribute '%s'", name));

    TenonStatus status =
        (spec->kind == TENON_ATTR_STRING ? set_string : set_items)(node, spec, text);

    if (status != TENON_INVALID_ATTRIBUTE)
        return node_blame(NODE(node), status);
    return node_blame(NODE(node),
                      fail(TENON_INVALID_ATTRIBUTE, "attribute '%s' is '%.100s', but must be %s",
                           name, text, spec->choices ? spec->choices : attr_kind_name(spec->kind)));
}
