/* The calibrated range of each activation, and the text that holds them. */
#include "low_precision/ranges.h"

#include "common/rules.h"
#include "common/words.h"

#define FORMAT_LINE "tenon-calibration 1"

/* Of the operators and the literals. Shapes of inputs are left out, since ranges outlast them. */
static TenonStatus fingerprint(const Walk *walk, char **out_text)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_MD5);

    FOR_EACH_IN (const TenonNode, node, walk->nodes) {
        if (node_is_among(node, "Constant|Identity"))
            continue;
        g_checksum_update(checksum, (const guchar *)node->opcode, -1);
        for (size_t i = 0; i < node->n_inputs; i++) {
            const TenonTensor *tensor;

            TENON_TRY(operand_literal(node->inputs[i], &tensor));
            if (tensor && tensor->dtype != TENON_STRING && tensor->n_elements > 0)
                g_checksum_update(checksum, tensor->data, (gssize)tenon_tensor_n_bytes(tensor));
        }
    }
    *out_text = g_strdup(g_checksum_get_string(checksum));
    return TENON_OK;
}

/* A name as one word of printable UTF-8, with \ooo for a byte that cannot stand there. */
static char *spell(const char *name)
{
    GString *word = g_string_new(NULL);
    bool is_text = g_utf8_validate(name, -1, NULL);

    for (const guchar *c = (const guchar *)name; *c; c++) {
        if (*c < 0x80 ? g_ascii_isgraph(*c) && *c != '\\' : is_text)
            g_string_append_c(word, (char)*c);
        else
            g_string_append_printf(word, "\\%03o", *c);
    }
    return g_string_free(word, FALSE);
}

TenonStatus ranges_write(const Walk *walk, const Method *method, size_t n_samples,
                         const Range *ranges, char **out_text)
{
    g_autofree char *model = NULL;

    TENON_TRY(fingerprint(walk, &model));

    GString *text = g_string_new(NULL);

    g_string_printf(text,
                    FORMAT_LINE "\n# Samples: %zu. A range is MIN MAX OPERAND, and may be "
                                "edited.\nmodel %s\nmethod %s\n",
                    n_samples, model, method->text);
    FOR_EACH_IN (const TenonOperand, operand, walk->activations) {
        char min[G_ASCII_DTOSTR_BUF_SIZE], max[G_ASCII_DTOSTR_BUF_SIZE];
        g_autofree char *name = spell(operand->name);

        g_string_append_printf(text, "range %15s %15s %s\n",
                               g_ascii_formatd(min, sizeof min, "%.9g", ranges->min),
                               g_ascii_formatd(max, sizeof max, "%.9g", ranges->max), name);
        ranges++;
    }
    *out_text = g_string_free(text, FALSE);
    return TENON_OK;
}

typedef struct {
    const Walk *walk;
    const Method *method;
    const char *source; /* for messages */
    size_t line_number;
    bool has_format;
    GHashTable *operands; /* by their spelt names */
    GHashTable *ranges;
} Reader;

#define refuse(reader, format, ...)                                                                \
    tenon_fail((reader)->walk->graph, TENON_INVALID_ARGUMENT, "%s, line %zu: " format,             \
               (reader)->source, (reader)->line_number, __VA_ARGS__)

static TenonStatus read_number(const Reader *reader, const char *word, float *out_number)
{
    char *end;

    *out_number = (float)g_ascii_strtod(word, &end);
    if (*end || isnan(*out_number))
        return refuse(reader, "'%s' is no number like -1.5 or 2e-3", word);
    return TENON_OK;
}

static TenonStatus read_range(const Reader *reader, char *const *words)
{
    const TenonOperand *operand = g_hash_table_lookup(reader->operands, words[3]);
    Range range;

    TENON_TRY(read_number(reader, words[1], &range.min));
    TENON_TRY(read_number(reader, words[2], &range.max));
    if (range.min > range.max)
        return refuse(reader, "the least value, %s, is above the greatest, %s", words[1], words[2]);
    if (!operand)
        return refuse(reader, "the model has no float operand '%s'", words[3]);
    if (!g_hash_table_insert(reader->ranges, (gpointer)operand, g_memdup2(&range, sizeof range)))
        return refuse(reader, "'%s' has a range already", words[3]);
    return TENON_OK;
}

static TenonStatus check_model(const Reader *reader, const char *stated)
{
    g_autofree char *model = NULL;

    TENON_TRY(fingerprint(reader->walk, &model));
    if (g_ascii_strcasecmp(model, stated) != 0)
        return refuse(reader,
                      "the ranges are for other layers or weights than those of this model, %s: "
                      "calibrate anew, or delete this line to use them anyway",
                      model);
    return TENON_OK;
}

static TenonStatus read_line(Reader *reader, char *line)
{
    g_auto(GStrv) words = g_regex_split_simple("[ \t]+", g_strstrip(line), 0, 0);
    guint n_words = g_strv_length(words);
    g_autofree char *plain = g_strjoinv(" ", words);

    if (!*line || *line == '#')
        return TENON_OK;
    if (!reader->has_format) {
        reader->has_format = strcmp(plain, FORMAT_LINE) == 0;
        return reader->has_format
                   ? TENON_OK
                   : refuse(reader, "it starts with '%.60s', and not with '%s'", line, FORMAT_LINE);
    }
    if (strcmp(words[0], "range") == 0 && n_words == 4)
        return read_range(reader, words);
    if (strcmp(words[0], "model") == 0 && n_words == 2)
        return check_model(reader, words[1]);
    if (strcmp(words[0], "method") != 0 || n_words < 2)
        return refuse(reader, "'%.200s' is not like 'range MIN MAX OPERAND'", line);
    if (reader->method->is_stated && strcmp(plain + strlen("method "), reader->method->text) != 0)
        return refuse(reader, "the ranges are by %s, but this needs %s: calibrate anew", plain,
                      reader->method->text);
    return TENON_OK;
}

static TenonStatus read_text(Reader *reader, const char *text, size_t n_bytes)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";

    if (!g_utf8_validate_len(text, n_bytes, NULL))
        return tenon_fail(reader->walk->graph, TENON_INVALID_ARGUMENT, "%s is not UTF-8 text",
                          reader->source);
    text += g_str_has_prefix(text, byte_order_mark) ? strlen(byte_order_mark) : 0;

    g_auto(GStrv) lines = g_regex_split_simple("\r\n?|\n", text, G_REGEX_RAW, 0);

    FOR_EACH_IN (TenonOperand, operand, reader->walk->activations)
        g_hash_table_insert(reader->operands, spell(operand->name), operand);
    while (lines[reader->line_number])
        TENON_TRY(read_line(reader, lines[reader->line_number++]));
    FOR_EACH_IN (const TenonOperand, operand, reader->walk->activations)
        if (!g_hash_table_contains(reader->ranges, operand))
            return tenon_fail(reader->walk->graph, TENON_INVALID_ARGUMENT,
                              "%s has no range for '%s': it is cut short, or for another model",
                              reader->source, operand->name);
    return TENON_OK;
}

TenonStatus ranges_read(const Walk *walk, const char *const *options, const Method *method,
                        GHashTable **out_ranges)
{
    const char *text = option_or(options, "ranges", NULL),
               *path = option_or(options, "cache", NULL);
    g_autoptr(GHashTable) operands = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GError) error = NULL;
    g_autofree char *content = NULL;
    gsize n_bytes = text ? strlen(text) : 0;

    *out_ranges = NULL;
    if (!text && !path)
        return TENON_OK;
    if (text && path)
        return tenon_fail(walk->graph, TENON_INVALID_ARGUMENT, "give ranges or cache, not both");
    if (path && !g_file_get_contents(path, &content, &n_bytes, &error))
        return tenon_fail(walk->graph,
                          error->code == G_FILE_ERROR_NOENT ? TENON_FILE_NOT_FOUND
                                                            : TENON_FILE_ERROR,
                          "%s", error->message);
    *out_ranges = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return read_text(&(Reader){walk, method, path ? path : "the calibration", .operands = operands,
                               .ranges = *out_ranges},
                     path ? content : text, n_bytes);
}
