/* Reading a custom operator's options, a FlexBuffers map, with every access checked.
 *
 * A value is a scalar, or an offset back to its content. A byte beside it gives its type, and the
 * width of the numbers in that content. */
#include "operator.h"

enum {
    FLEX_NULL,
    FLEX_INT,
    FLEX_UINT,
    FLEX_FLOAT,
    FLEX_KEY,
    FLEX_STRING,
    FLEX_INDIRECT_INT,
    FLEX_INDIRECT_FLOAT = 8,
    FLEX_MAP,
    FLEX_VECTOR,
    FLEX_VECTOR_INT,       /* then of uints, floats, keys and strings */
    FLEX_VECTOR_INT2 = 16, /* then of uints and floats; likewise with three and four items */
    FLEX_BLOB = 25,
    FLEX_BOOL,
    FLEX_VECTOR_BOOL = 36
};

#define MAX_OPTIONS 1024
#define MAX_MAP_DEPTH 8

typedef struct {
    Op *op;
    FlatVector bytes;
    bool is_damaged;
} Reader;

typedef struct {
    size_t at, width;
    int type;
    size_t content_width;
} Flex;

typedef struct {
    size_t at, n, width;
    int type; /* of all items; FLEX_NULL if a byte for each follows them */
} Items;

static bool has_bytes(Reader *reader, size_t at, size_t n_items, size_t item_size)
{
    reader->is_damaged |= at > reader->bytes.n || n_items > (reader->bytes.n - at) / item_size;
    return !reader->is_damaged;
}

static uint64_t load(Reader *reader, size_t at, size_t width)
{
    return has_bytes(reader, at, 1, width) ? unsigned_load(reader->bytes.bytes + at, width) : 0;
}

static bool is_width(size_t width)
{
    return width == 1 || width == 2 || width == 4 || width == 8;
}

static Flex typed_by_byte(Reader *reader, size_t at, size_t width, size_t byte_at)
{
    uint64_t byte = load(reader, byte_at, 1);

    return (Flex){at, width, (int)(byte >> 2), (size_t)1 << (byte & 3)};
}

static size_t content(Reader *reader, Flex value)
{
    return value.at - load(reader, value.at, value.width);
}

static bool is_vector(Flex value)
{
    return (value.type >= FLEX_VECTOR && value.type < FLEX_BLOB) || value.type == FLEX_VECTOR_BOOL;
}

static Items items_of(Reader *reader, Flex vector)
{
    Items items = {content(reader, vector), 0, vector.content_width, FLEX_NULL};
    int fixed = vector.type - FLEX_VECTOR_INT2;

    if (fixed >= 0 && vector.type < FLEX_BLOB) {
        items.n = 2 + (size_t)fixed / 3;
        items.type = FLEX_INT + fixed % 3;
    } else {
        items.n = load(reader, items.at - items.width, items.width);
        if (vector.type >= FLEX_VECTOR_INT)
            items.type = vector.type - FLEX_VECTOR_INT + FLEX_INT;
    }
    /* The lengths of a typed vector's strings have no known width. */
    if (items.type == FLEX_STRING)
        items.type = FLEX_KEY;
    if (!has_bytes(reader, items.at, items.n, items.width))
        items.n = 0;
    return items;
}

static Flex item_at(Reader *reader, Items items, size_t index)
{
    size_t at = items.at + index * items.width;

    if (items.type != FLEX_NULL)
        return (Flex){at, items.width, items.type, 1};
    return typed_by_byte(reader, at, items.width, items.at + items.n * items.width + index);
}

static TenonString text_of(Reader *reader, Flex value)
{
    size_t at = content(reader, value), n_bytes = 0;

    if (value.type != FLEX_KEY)
        n_bytes = load(reader, at - value.content_width, value.content_width);
    else if (has_bytes(reader, at, 1, 1))
        n_bytes = strnlen((const char *)reader->bytes.bytes + at, reader->bytes.n - at);
    if (!has_bytes(reader, at, n_bytes, 1))
        return (TenonString){"", 0};
    return (TenonString){(const char *)reader->bytes.bytes + at, n_bytes};
}

/* An attribute of kind NONE if @value is neither a number nor text. */
static TenonAttr read_single(Reader *reader, Flex value)
{
    TenonAttr attr = {TENON_ATTR_INIT};

    if (value.type >= FLEX_INDIRECT_INT && value.type <= FLEX_INDIRECT_FLOAT)
        value = (Flex){content(reader, value), value.content_width,
                       value.type - FLEX_INDIRECT_INT + FLEX_INT};

    uint64_t bits = load(reader, value.at, value.width);

    if (value.type == FLEX_INT || value.type == FLEX_UINT || value.type == FLEX_BOOL) {
        attr.kind = TENON_ATTR_INT;
        attr.i = signed_load((const uint8_t *)&bits, value.type == FLEX_INT ? value.width : 8);
        attr.f = (float)attr.i;
    } else if (value.type == FLEX_FLOAT) {
        double wide;

        reader->is_damaged |= value.width < sizeof(float);
        memcpy(&wide, &bits, sizeof wide);
        memcpy(&attr.f, &bits, sizeof attr.f);
        attr.kind = TENON_ATTR_FLOAT;
        attr.f = value.width == sizeof wide ? (float)wide : attr.f;
    } else if (value.type == FLEX_KEY || value.type == FLEX_STRING || value.type == FLEX_BLOB) {
        TenonString text = text_of(reader, value);

        attr.kind = TENON_ATTR_STRING;
        attr.s = text.bytes;
        attr.n_values = text.n_bytes;
    }
    return attr;
}

/* A list of ints, of numbers or of strings; else an attribute of kind NONE. */
static TenonStatus read_list(Reader *reader, Items items, TenonAttr *attr)
{
    size_t counts[TENON_ATTR_STRING + 1] = {0};
    TenonString *strings;
    int64_t *ints;
    float *floats;

    TENON_TRY(loader_spend(reader->op->loader, items.n / 16));
    TENON_TRY(op_allocate(reader->op, items.n, sizeof *ints, &ints));
    TENON_TRY(op_allocate(reader->op, items.n, sizeof *floats, &floats));
    TENON_TRY(op_allocate(reader->op, items.n, sizeof *strings, &strings));
    for (size_t i = 0; i < items.n; i++) {
        TenonAttr item = read_single(reader, item_at(reader, items, i));

        TENON_TRY(loader_spend(reader->op->loader, item.n_values / 256));
        counts[item.kind]++;
        ints[i] = item.i;
        floats[i] = item.f;
        strings[i] = (TenonString){item.s, item.n_values};
    }
    *attr = (TenonAttr){TENON_ATTR_INIT, .n_values = items.n, .ints = ints, .floats = floats,
                        .strings = strings};
    if (counts[TENON_ATTR_INT] == items.n)
        attr->kind = TENON_ATTR_INTS;
    else if (counts[TENON_ATTR_INT] + counts[TENON_ATTR_FLOAT] == items.n)
        attr->kind = TENON_ATTR_FLOATS;
    else if (counts[TENON_ATTR_STRING] == items.n)
        attr->kind = TENON_ATTR_STRINGS;
    return TENON_OK;
}

/* Adds @attr with a copy of its string, which so ends in a NUL. */
static TenonStatus add_option(Op *op, const char *name, TenonAttr attr)
{
    if (op->options->len == MAX_OPTIONS)
        return op_fail(op, TENON_LIMIT_EXCEEDED, "it has more than %d options", MAX_OPTIONS);
    if (attr.kind == TENON_ATTR_STRING) {
        char *copy;

        TENON_TRY(loader_spend(op->loader, attr.n_values / 1024));
        TENON_TRY(op_allocate(op, attr.n_values, 1, &copy));
        attr.s = memcpy(copy, attr.s, attr.n_values);
    }
    attr.name = name;
    g_array_append_val(op->options, attr);
    return TENON_OK;
}

/* The keys of a map within a map follow its own key and a '_'. */
static TenonStatus read_map(Reader *reader, Flex map, const char *prefix, int depth)
{
    Items values = items_of(reader, map);
    size_t key_width = load(reader, values.at - 2 * values.width, values.width);

    if (depth == MAX_MAP_DEPTH)
        return op_fail(reader->op, TENON_LIMIT_EXCEEDED, "its options are more than %d deep",
                       MAX_MAP_DEPTH);
    reader->is_damaged |= !is_width(key_width);
    if (reader->is_damaged)
        return TENON_OK;

    Items keys = items_of(reader, (Flex){values.at - 3 * values.width, values.width,
                                         FLEX_VECTOR_INT + FLEX_KEY - FLEX_INT, key_width});

    reader->is_damaged |= keys.n != values.n;
    for (size_t i = 0; i < values.n && !reader->is_damaged; i++) {
        TenonString key = text_of(reader, item_at(reader, keys, i));
        Flex value = item_at(reader, values, i);
        TenonAttr attr = read_single(reader, value);

        TENON_TRY(loader_spend(reader->op->loader, 1 + (strlen(prefix) + key.n_bytes) / 16));

        char *name =
            g_strdup_printf("%s%s%.*s", prefix, depth ? "_" : "", (int)key.n_bytes, key.bytes);

        g_ptr_array_add(reader->op->storage, name);
        if (is_vector(value))
            TENON_TRY(read_list(reader, items_of(reader, value), &attr));
        TENON_TRY(value.type == FLEX_MAP ? read_map(reader, value, name, depth + 1)
                                         : add_option(reader->op, name, attr));
    }
    return TENON_OK;
}

TenonStatus options_read_custom(Op *op, FlatVector bytes)
{
    Reader reader = {op, bytes};

    if (bytes.n == 0)
        return TENON_OK;

    size_t width = bytes.bytes[bytes.n - 1];
    Flex root = typed_by_byte(&reader, bytes.n - 2 - width, width, bytes.n - 2);

    if (is_width(width) && root.type == FLEX_MAP) {
        TENON_TRY(read_map(&reader, root, "", 0));
        return reader.is_damaged ? op_fail(op, TENON_MALFORMED_MODEL, "its options are damaged")
                                 : TENON_OK;
    }
    /* Some operators keep a C struct here. */
    return add_option(op, "custom_options",
                      (TenonAttr){TENON_ATTR_INIT, .kind = TENON_ATTR_STRING,
                                  .s = (const char *)bytes.bytes, .n_values = bytes.n});
}
