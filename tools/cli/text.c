/* Output in which a model's names stay text, whatever bytes they hold. */
#include "text.h"

void print_line(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autofree char *valid = g_utf8_make_valid(raw, -1);

    for (const char *at = g_strchomp(valid), *next; *at; at = next) {
        next = g_utf8_next_char(at);
        if (g_unichar_iscntrl(g_utf8_get_char(at)))
            fputs("\uFFFD", stdout);
        else
            fwrite(at, 1, (size_t)(next - at), stdout);
    }
    putchar('\n');
}

json_t *json_text(const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;

    return valid ? json_string(valid) : json_null();
}

void print_json(const json_t *report)
{
    json_dumpf(report, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
    putchar('\n');
}

const char *text_in(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}

double number_in(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

char *join_texts(const json_t *array, const char *key)
{
    GString *list = g_string_new(NULL);
    const json_t *item;
    size_t index;

    json_array_foreach (array, index, item) {
        const char *text = key ? text_in(item, key) : json_string_value(item);

        g_string_append_printf(list, "%s%s", index ? ", " : "", text ? text : "-");
    }
    return g_string_free(list, FALSE);
}

char *opcode_of(const TenonOp *op)
{
    return op->domain && *op->domain ? g_strconcat(op->domain, "::", op->name, NULL)
                                     : g_strdup(op->name);
}
