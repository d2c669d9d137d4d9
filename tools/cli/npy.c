/* NumPy's .npy files: a magic string, a header that is a Python dict, and the elements. */
#include "npy.h"

#define MAGIC "\x93NUMPY"
#define MAGIC_SIZE (sizeof MAGIC - 1)

/* NumPy's letter for each type; the size in bytes follows it. */
static const char letters[TENON_I2 + 1] = {
    [TENON_F16] = 'f', [TENON_F32] = 'f', [TENON_F64] = 'f',  [TENON_I8] = 'i',   [TENON_I16] = 'i',
    [TENON_I32] = 'i', [TENON_I64] = 'i', [TENON_U8] = 'u',   [TENON_U16] = 'u',  [TENON_U32] = 'u',
    [TENON_U64] = 'u', [TENON_C64] = 'c', [TENON_C128] = 'c', [TENON_BOOL] = 'b',
};

typedef struct {
    TenonValue type;
    int64_t dims[TENON_MAX_RANK];
    char letter;
    size_t item_size;
    size_t swap_size; /* of the units whose bytes are reversed; 1 if none are */
    bool is_column_major;
} Header;

bool npy_recognises(const char *bytes, size_t n_bytes)
{
    return n_bytes >= MAGIC_SIZE && memcmp(bytes, MAGIC, MAGIC_SIZE) == 0;
}

/* The first group of @pattern in @text, or NULL. */
static char *find(const char *text, const char *pattern)
{
    g_auto(GStrv) parts = g_regex_split_simple(pattern, text, G_REGEX_RAW, 0);

    return g_strv_length(parts) > 1 ? g_strdup(parts[1]) : NULL;
}

static TenonStatus parse_descr(const Cli *cli, const char *text, Header *header)
{
    g_autofree char *descr =
        find(text, "['\"]descr['\"]\\s*:\\s*['\"]([<>|=][a-zA-Z]\\d{0,9})['\"]");

    if (descr) {
        header->letter = descr[1];
        header->item_size = strtoul(descr + 2, NULL, 10) * (descr[1] == 'U' ? 4 : 1);
    }
    for (TenonDType dtype = TENON_F32; descr && dtype < G_N_ELEMENTS(letters); dtype++)
        if (letters[dtype] == header->letter && tenon_dtype_size(dtype) == header->item_size)
            header->type.dtype = dtype;
    if ((header->letter == 'U' || header->letter == 'S') && header->item_size > 0)
        header->type.dtype = TENON_STRING;
    if (!descr || !header->type.dtype)
        return tenon_fail(cli->runtime, TENON_UNSUPPORTED_TYPE,
                          "NumPy type %s is not supported: save numbers or str, not objects or "
                          "records",
                          descr ? descr : "in this file");

    header->swap_size = descr[0] != '>' || header->letter == 'S' ? 1
                        : header->letter == 'U'                  ? 4
                        : header->letter == 'c'                  ? header->item_size / 2
                                                                 : header->item_size;
    return TENON_OK;
}

static TenonStatus parse_header(const Cli *cli, const char *text, Header *header)
{
    g_autofree char *shape = find(text, "['\"]shape['\"]\\s*:\\s*(\\([\\d\\s,L]*\\))");
    g_autofree char *order = find(text, "['\"]fortran_order['\"]\\s*:\\s*(True|False)");

    if (!shape || !order)
        return tenon_fail(cli->runtime, TENON_INVALID_ARGUMENT, "its .npy header is damaged");
    header->is_column_major = strcmp(order, "True") == 0;
    header->type = (TenonValue){TENON_VALUE_INIT, .dims = header->dims, .n_elements = 1};

    for (char *at = shape; (at = strpbrk(at, "0123456789"));) {
        TenonValue *type = &header->type;
        int64_t dim = g_ascii_strtoll(at, &at, 10);

        if (type->rank == TENON_MAX_RANK ||
            __builtin_mul_overflow(type->n_elements, dim, &type->n_elements))
            return tenon_fail(cli->runtime, TENON_LIMIT_EXCEEDED, "its shape %s is too large",
                              shape);
        header->dims[type->rank++] = dim;
    }
    return parse_descr(cli, text, header);
}

static size_t position_in_file(const Header *header, size_t index)
{
    size_t position = 0;

    if (!header->is_column_major)
        return index;
    for (int axis = header->type.rank; axis-- > 0;) {
        position = position * (size_t)header->dims[axis] + index % (size_t)header->dims[axis];
        index /= (size_t)header->dims[axis];
    }
    return position;
}

/* Writes the items in row-major order and in this machine's byte order. */
static void arrange(const Header *header, const char *file, char *items)
{
    size_t size = header->item_size;

    for (size_t i = 0; i < header->type.n_elements; i++) {
        const char *item = file + position_in_file(header, i) * size;

        for (size_t at = 0; at < size; at++)
            items[i * size + at] = item[at ^ (header->swap_size - 1)];
        if (header->letter == 'b')
            items[i] = (char)(items[i] != 0);
    }
}

static TenonStatus read_strings(const Cli *cli, Header *header, const char *file,
                                TenonValue **out_tensor)
{
    size_t n_strings = header->type.n_elements, size = header->item_size;
    g_autofree char *items = g_malloc_n(n_strings, size);
    g_autofree TenonString *strings = g_new(TenonString, n_strings);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);

    arrange(header, file, items);
    for (size_t i = 0; i < n_strings; i++) {
        const void *item = items + i * size;
        char *text = header->letter == 'S'
                         ? g_strndup(item, size)
                         : g_ucs4_to_utf8(item, (glong)size / 4, NULL, NULL, NULL);

        if (!text)
            return tenon_fail(cli->runtime, TENON_INVALID_DATA, "string %zu is no Unicode", i);
        g_ptr_array_add(texts, text);
        strings[i] = (TenonString){text, strlen(text)};
    }
    header->type.data = strings;
    return tenon_value_new(cli->runtime, &header->type, out_tensor);
}

TenonStatus npy_read(const Cli *cli, const char *bytes, size_t n_bytes, TenonValue **out_tensor)
{
    /* After the two bytes of the version, the header's length: 2 bytes in version 1, else 4. */
    size_t length_at = MAGIC_SIZE + 2, length = 0;
    size_t header_at = length_at + (n_bytes > MAGIC_SIZE && bytes[MAGIC_SIZE] == 1 ? 2 : 4);
    Header header = {0};

    if (header_at <= n_bytes)
        memcpy(&length, bytes + length_at, header_at - length_at);
    if (header_at + length > n_bytes)
        return tenon_fail(cli->runtime, TENON_INVALID_ARGUMENT, "its .npy header is cut short");

    g_autofree char *text = g_strndup(bytes + header_at, length);
    size_t data_at = header_at + length;

    TENON_TRY(parse_header(cli, text, &header));
    if (header.type.n_elements > (n_bytes - data_at) / header.item_size)
        return tenon_fail(cli->runtime, TENON_INVALID_ARGUMENT,
                          "it is cut short: %zu bytes cannot hold %zu elements of %zu bytes",
                          n_bytes - data_at, header.type.n_elements, header.item_size);
    if (header.type.dtype == TENON_STRING)
        return read_strings(cli, &header, bytes + data_at, out_tensor);
    TENON_TRY(tenon_value_new(cli->runtime, &header.type, out_tensor));
    arrange(&header, bytes + data_at, (*out_tensor)->data);
    return TENON_OK;
}

static GString *make_header(const TenonValue *tensor, char letter, size_t count)
{
    GString *header = g_string_new_len(MAGIC "\x01\x00??", MAGIC_SIZE + 4);

    g_string_append_printf(header, "{'descr': '<%c%zu', 'fortran_order': False, 'shape': (", letter,
                           count);
    for (int axis = 0; axis < tensor->rank; axis++)
        g_string_append_printf(header, "%" PRId64 ", ", tensor->dims[axis]);
    g_string_append(header, ")}");
    g_string_append_printf(header, "%*s\n", (int)(63 - header->len % 64), "");

    uint16_t length = (uint16_t)(header->len - MAGIC_SIZE - 4);

    memcpy(header->str + MAGIC_SIZE + 2, &length, sizeof length);
    return header;
}

/* Writes the string's characters to @item, unless that is NULL, and counts them. */
static size_t widen(const TenonString *string, char *item)
{
    g_autofree char *valid = g_utf8_make_valid(string->bytes, (gssize)string->n_bytes);
    glong n_characters;
    g_autofree gunichar *characters = g_utf8_to_ucs4_fast(valid, -1, &n_characters);

    if (item)
        memcpy(item, characters, (size_t)n_characters * sizeof *characters);
    return (size_t)n_characters;
}

TenonStatus npy_write(const Cli *cli, const TenonValue *tensor, TenonValue **out_bytes)
{
    const TenonString *strings = tensor->dtype == TENON_STRING ? tensor->data : NULL;
    size_t count = strings ? 1 : tenon_dtype_size(tensor->dtype);

    if (tensor->kind != TENON_TENSOR || !(strings || letters[tensor->dtype]))
        return tenon_fail(cli->runtime, TENON_UNSUPPORTED_TYPE,
                          "a .npy file cannot hold %s: use --format pb",
                          tensor->kind == TENON_TENSOR ? tenon_dtype_name(tensor->dtype)
                                                       : "a sequence, an optional or a map");
    for (size_t i = 0; strings && i < tensor->n_elements; i++) {
        size_t n_characters = widen(&strings[i], NULL);

        count = MAX(count, n_characters);
    }

    g_autoptr(GString) header = make_header(tensor, strings ? 'U' : letters[tensor->dtype], count);
    size_t item_size = strings ? count * sizeof(gunichar) : count;
    int64_t n_bytes = (int64_t)(header->len + tensor->n_elements * item_size);
    TenonValue like = {TENON_VALUE_INIT, .dtype = TENON_U8, .rank = 1, .dims = &n_bytes};

    TENON_TRY(tenon_value_new(cli->runtime, &like, out_bytes));

    char *items = (char *)memcpy((*out_bytes)->data, header->str, header->len) + header->len;

    if (!strings)
        memcpy(items, tensor->data, tensor->n_elements * item_size);
    for (size_t i = 0; strings && i < tensor->n_elements; i++)
        widen(&strings[i], items + i * item_size);
    return TENON_OK;
}
