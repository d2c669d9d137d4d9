/* The calling thread's error message, which gains context as a failure rises. */
#include "error.h"

static GPrivate message = G_PRIVATE_INIT(g_free);

char *printable_valist(const char *format, va_list arguments)
{
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    g_autofree char *valid = g_utf8_make_valid(raw, -1);
    GString *text = g_string_new(NULL);

    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);

        if (g_unichar_iscntrl(c))
            g_string_append_printf(text, "\\x%02x", c);
        else
            g_string_append_unichar(text, c);
    }
    return g_string_free(text, FALSE);
}

void error_set_valist(const char *format, va_list arguments)
{
    g_private_replace(&message, printable_valist(format, arguments));
}

void error_set(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    error_set_valist(format, arguments);
    va_end(arguments);
}

TenonStatus error_in(TenonStatus status, const char *format, ...)
{
    va_list arguments;

    if (status == TENON_OK || status == TENON_DECLINED)
        return status;
    va_start(arguments, format);
    g_autofree char *context = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return fail(status, "%s: %s", context, tenon_error_message());
}

void error_clear(void)
{
    if (g_private_get(&message))
        g_private_replace(&message, NULL);
}

TenonStatus error_explain(TenonStatus status)
{
    if (status != TENON_OK && status != TENON_DECLINED && !g_private_get(&message))
        error_set("%s", tenon_status_name(status));
    return status;
}

void list_append(GString *list, const char *item)
{
    g_string_append_printf(list, "%s%s", list->len ? ", " : "", item);
}

const char *tenon_error_message(void)
{
    const char *text = g_private_get(&message);

    return text ? text : "";
}

const char *tenon_status_name(TenonStatus status)
{
    static const char *const names[] = {
        [TENON_OK] = "ok",
        [TENON_INVALID_ARGUMENT] = "invalid argument",
        [TENON_FILE_NOT_FOUND] = "file not found",
        [TENON_FILE_ERROR] = "file error",
        [TENON_EMPTY_FILE] = "empty file",
        [TENON_UNKNOWN_FORMAT] = "unknown format",
        [TENON_TRUNCATED_MODEL] = "truncated model",
        [TENON_MALFORMED_MODEL] = "malformed model",
        [TENON_GRAPH_CYCLE] = "graph cycle",
        [TENON_UNDEFINED_OPERAND] = "undefined operand",
        [TENON_INVALID_GRAPH] = "invalid graph",
        [TENON_UNSUPPORTED_OPERATOR] = "unsupported operator",
        [TENON_UNSUPPORTED_TYPE] = "unsupported type",
        [TENON_INVALID_ATTRIBUTE] = "invalid attribute",
        [TENON_TYPE_MISMATCH] = "type mismatch",
        [TENON_SHAPE_MISMATCH] = "shape mismatch",
        [TENON_SHAPE_NOT_INFERABLE] = "shape not inferable",
        [TENON_INVALID_DATA] = "invalid data",
        [TENON_NOT_FOUND] = "name not found",
        [TENON_OUT_OF_MEMORY] = "out of memory",
        [TENON_LIMIT_EXCEEDED] = "limit exceeded",
        [TENON_OVERFLOW] = "overflow",
        [TENON_PLUGIN_ERROR] = "plugin error",
        [TENON_ABI_MISMATCH] = "ABI mismatch",
        [TENON_CANCELLED] = "cancelled",
        [TENON_INTERNAL] = "internal error",
        [TENON_BUSY] = "busy",
        [TENON_TIMED_OUT] = "timed out",
        [TENON_CORRUPT_ENGINE] = "corrupt engine",
        [TENON_REFIT_MISMATCH] = "refit mismatch",
    };

    if (status == TENON_DECLINED)
        return "declined";
    return (size_t)status < G_N_ELEMENTS(names) ? names[status] : "unknown status";
}
