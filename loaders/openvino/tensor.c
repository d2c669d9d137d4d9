/* Element types and shapes, and constants from the .bin file. */
#include "common/lookalikes.h"
#include "common/openvino_types.h"
#include "common/util.h"
#include "ir.h"

/* The values of nf4's codes: quantiles of the normal distribution. */
static const float normal_floats[16] = {
    -1.0F,        -0.6961928F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F,
    -0.09105004F, 0.0F,        0.0795803F,   0.1609302F,   0.2461123F,   0.33791524F,
    0.44070983F,  0.562617F,   0.72295684F,  1.0F,
};

/* A type whose elements Tenon cannot use as they are stored. */
typedef struct {
    const char *name;
    unsigned n_bits;
    TenonDType dtype; /* that they become */
} Packing;

static const Packing packings[] = {
    {"boolean", 8, TENON_BOOL}, {"u1", 1, TENON_U8}, {"bin", 1, TENON_U8},
    {"u3", 3, TENON_U8},        {"u6", 6, TENON_U8}, {"nf4", 4, TENON_F32},
};

static const Packing *packing_find(const char *name)
{
    for (size_t i = 0; i < N_ITEMS(packings); i++)
        if (g_ascii_strcasecmp(name, packings[i].name) == 0)
            return &packings[i];
    return NULL;
}

/* "3", or an open dim: "?", "-1" or a range such as "1..10", whose bounds Tenon does not keep. */
static bool dim_parse(char *text, int64_t *out_dim)
{
    char *dots = strstr(g_strstrip(text), "..");
    int64_t least = -1, most = -2;

    *out_dim = TENON_UNKNOWN;
    if (!dots)
        return strcmp(text, "?") == 0 ||
               g_ascii_string_to_signed(text, 10, -1, INT64_MAX, out_dim, NULL);
    *dots = '\0';
    if ((*text && !g_ascii_string_to_signed(text, 10, -1, INT64_MAX, &least, NULL)) ||
        (dots[2] && !g_ascii_string_to_signed(dots + 2, 10, -1, INT64_MAX, &most, NULL)))
        return false;
    *out_dim = least == most ? least : TENON_UNKNOWN;
    return true;
}

static TenonStatus dim_append(const Ir *ir, const xmlNode *xml, const char *text, Type *type)
{
    g_autofree char *copy = g_strdup(text);

    if (type->value.rank == TENON_MAX_RANK)
        return xml_fail(ir->source, xml, TENON_LIMIT_EXCEEDED, "a shape has more than %d axes",
                        TENON_MAX_RANK);
    if (!dim_parse(copy, &type->dims[type->value.rank++]))
        return xml_fail(ir->source, xml, TENON_MALFORMED_MODEL, "'%.100s' is no dim", text);
    return TENON_OK;
}

static TenonStatus shape_parse(const Ir *ir, const xmlNode *xml, const char *text, Type *type)
{
    g_autofree char *list = g_strstrip(g_strdelimit(g_strdup(text), "[]", ' '));
    g_auto(GStrv) dims = g_strsplit(list, ",", TENON_MAX_RANK + 1);

    type->value.rank = strcmp(list, "...") == 0 ? TENON_UNKNOWN : 0;
    for (char **dim = dims; type->value.rank >= 0 && *dim; dim++)
        TENON_TRY(dim_append(ir, xml, *dim, type));
    return TENON_OK;
}

static void type_init(Type *type, TenonDType dtype)
{
    type->value = (TenonValue){TENON_VALUE_INIT, .dtype = dtype, .dims = type->dims};
}

TenonStatus type_of_port(const Ir *ir, const Port *port, Type *out_type)
{
    type_init(out_type,
              computed_dtype(ir, element_type_find(xml_text(port->xml, "precision", ""))));
    FOR_EACH_CHILD (dim, port->xml, "dim") {
        const xmlChar *text = dim->children ? dim->children->content : NULL;

        TENON_TRY(dim_append(ir, dim, text ? (const char *)text : "", out_type));
    }
    return TENON_OK;
}

static TenonStatus refuse_dtype(const Ir *ir, const Layer *layer, const char *name)
{
    return xml_fail(ir->source, layer->xml, TENON_UNSUPPORTED_TYPE,
                    "Tenon has no element type '%.100s'", name);
}

TenonStatus type_read(const Ir *ir, const Layer *layer, const char *dtype_name,
                      const char *shape_name, Type *out_type)
{
    const char *dtype = xml_text(layer->data, dtype_name, "dynamic");
    const char *shape = xml_text(layer->data, shape_name, NULL);

    TENON_TRY(type_of_port(ir, layer_output(layer, 0), out_type));
    if (strcmp(dtype, "dynamic") != 0 && strcmp(dtype, "undefined") != 0) {
        out_type->value.dtype = computed_dtype(ir, element_type_find(dtype));
        if (out_type->value.dtype == TENON_NO_DTYPE)
            return refuse_dtype(ir, layer, dtype);
    }
    return shape ? shape_parse(ir, layer->data, shape, out_type) : TENON_OK;
}

static TenonStatus weights_open(Ir *ir)
{
    const char *name = ir->source->name;

    if (ir->weights)
        return TENON_OK;
    if (!name)
        return tenon_fail(ir->source, TENON_FILE_NOT_FOUND,
                          "the weights of an IR are in the .bin file that is named like its .xml, "
                          "and a model from memory has no name: load it from a path, or make it "
                          "one file with `tenon compile`");

    const char *dot = strrchr(name, '.');
    g_autofree char *file =
        g_strdup_printf("%.*s.bin", (int)(dot ? (size_t)(dot - name) : strlen(name)), name);

    return weights_file_open(ir->source, file, &ir->weights);
}

/* Points @value at the layer's bytes, which must hold its elements of @n_bits each. */
static TenonStatus bytes_find(Ir *ir, const Layer *layer, size_t n_bits, TenonValue *value,
                              size_t *out_n_bytes)
{
    int64_t offset, size;
    uint64_t n_needed_bits;
    bool overflows = false;

    TENON_TRY(xml_int(ir->source, layer->data, "offset", &offset));
    TENON_TRY(xml_int(ir->source, layer->data, "size", &size));
    value->n_elements = 1;
    for (int axis = 0; axis < value->rank; axis++)
        overflows |=
            __builtin_mul_overflow(value->n_elements, value->dims[axis], &value->n_elements);
    overflows |= __builtin_mul_overflow(value->n_elements, n_bits, &n_needed_bits);
    if (overflows || offset < 0 || size < 0 || divide_up(n_needed_bits, 8) > (uint64_t)size)
        return xml_fail(ir->source, layer->data, TENON_MALFORMED_MODEL,
                        "%" PRId64 " bytes at offset %" PRId64 " cannot hold %s of shape [%.200s]",
                        size, offset, xml_text(layer->data, "element_type", ""),
                        xml_text(layer->data, "shape", ""));
    *out_n_bytes = (size_t)size;
    if (value->n_elements == 0)
        return TENON_OK;

    TENON_TRY(weights_open(ir));
    if ((uint64_t)offset + (uint64_t)size > ir->weights->n_bytes)
        return xml_fail(ir->source, layer->data, TENON_TRUNCATED_MODEL,
                        "its weights end at byte %" PRIu64 " of %s, which has only %zu: that file "
                        "is cut short, or is another model's",
                        (uint64_t)offset + (uint64_t)size, ir->weights->name, ir->weights->n_bytes);
    value->data = (void *)(ir->weights->bytes + offset);
    value->owner = ir->weights->owner;
    return TENON_OK;
}

static unsigned code_at(const uint8_t *bytes, size_t index, unsigned n_bits, bool runs_down)
{
    size_t first = index * n_bits;
    unsigned shift = runs_down ? 7 - first % 8 : first % 8, window = bytes[first / 8];

    if (shift + n_bits > 8)
        window |= (unsigned)bytes[first / 8 + 1] << 8;
    return window >> shift & (BIT(n_bits) - 1);
}

/* Codes run from the bottom of each byte up. Single bits run from the top down, except in the
 * weights of a BinaryConvolution, as OpenVINO's converter writes them and its CPU plugin reads
 * them. */
static void unpack(const Layer *layer, const Packing *packing, const TenonValue *stored,
                   void *elements)
{
    bool runs_down = packing->n_bits == 1 && !layer_output(layer, 0)->is_binary_kernel;

    for (size_t i = 0; i < stored->n_elements; i++) {
        unsigned code = code_at(stored->data, i, packing->n_bits, runs_down);

        if (packing->dtype == TENON_F32)
            ((float *)elements)[i] = normal_floats[code];
        else
            ((uint8_t *)elements)[i] = (uint8_t)(packing->dtype == TENON_BOOL ? code != 0 : code);
    }
}

static size_t word_at(const TenonValue *stored, size_t index)
{
    uint32_t word;

    memcpy(&word, (const uint32_t *)stored->data + index, sizeof word);
    return word;
}

/* Words of 32 bits give the count, where each string starts and where the last ends. */
static bool strings_find(const TenonValue *stored, size_t n_bytes, TenonString *strings)
{
    size_t n = stored->n_elements, n_header_bytes = (n + 2) * sizeof(uint32_t);

    if (n_header_bytes > n_bytes || word_at(stored, 0) != n)
        return false;
    for (size_t i = 0; i < n; i++) {
        size_t begin = word_at(stored, 1 + i), end = word_at(stored, 2 + i);

        if (begin > end || end > n_bytes - n_header_bytes)
            return false;
        strings[i] =
            (TenonString){(const char *)stored->data + n_header_bytes + begin, end - begin};
    }
    return true;
}

TenonStatus constant_add(Ir *ir, const Layer *layer, TenonGraph *graph, const char *name,
                         TenonOperand **out_constant)
{
    const char *stored_as = xml_text(layer->data, "element_type", NULL);
    const char *shape = xml_text(layer->data, "shape", NULL);

    if (!stored_as || !shape)
        return xml_fail(ir->source, layer->xml, TENON_MALFORMED_MODEL,
                        "it needs <data> with an element_type and a shape");

    const Packing *packing = packing_find(stored_as);
    TenonDType dtype = packing ? packing->dtype : element_type_find(stored_as);
    size_t n_bits = dtype == TENON_STRING ? 32 : tenon_dtype_info(dtype).n_bits, n_bytes;
    g_autofree void *decoded = NULL;
    Type type;

    type_init(&type, dtype);
    if (dtype == TENON_NO_DTYPE)
        return refuse_dtype(ir, layer, stored_as);
    TENON_TRY(shape_parse(ir, layer->data, shape, &type));
    if (!tenon_shape_is_known(&type.value))
        return xml_fail(ir->source, layer->data, TENON_MALFORMED_MODEL,
                        "a constant cannot have the open shape [%.200s]", shape);
    TENON_TRY(bytes_find(ir, layer, packing ? packing->n_bits : n_bits, &type.value, &n_bytes));

    if ((packing || dtype == TENON_STRING) && type.value.n_elements > 0) {
        TENON_TRY(tenon_count_memory(graph, type.value.n_elements * tenon_dtype_size(dtype)));
        decoded = g_try_malloc_n(type.value.n_elements, tenon_dtype_size(dtype));
        if (!decoded)
            return xml_fail(ir->source, layer->xml, TENON_OUT_OF_MEMORY,
                            "there is no memory for %zu elements", type.value.n_elements);
        if (packing)
            unpack(layer, packing, &type.value, decoded);
        else if (!strings_find(&type.value, n_bytes, decoded))
            return xml_fail(ir->source, layer->xml, TENON_MALFORMED_MODEL,
                            "its bytes are not %zu strings", type.value.n_elements);
        type.value.data = decoded;
        type.value.owner = NULL;
    }
    *out_constant = tenon_graph_add_constant(graph, name, &type.value);
    return TENON_OK;
}
