/* Names, which may be any bytes, as parts of C. They stand in literals, and never in comments. */
#include "draft.h"

#define MAX_IDENTIFIER_BYTES 40

char *c_identifier(const char *name)
{
    GString *word = g_string_new(NULL);

    for (const char *at = name; *at && word->len < MAX_IDENTIFIER_BYTES; at++) {
        if (!g_ascii_isalnum(*at))
            continue;
        if (word->len > 0 &&
            (!g_ascii_isalnum(at[-1]) || (g_ascii_isupper(*at) && g_ascii_islower(at[-1]))))
            g_string_append_c(word, '_');
        g_string_append_c(word, g_ascii_tolower(*at));
    }
    if (!g_ascii_isalpha(word->str[0]) || g_str_has_prefix(word->str, "tenon"))
        g_string_prepend(word, word->len > 0 ? "my_" : "my");
    return g_string_free(word, FALSE);
}

void c_append_string(GString *source, const char *text)
{
    g_string_append_c(source, '"');
    for (const char *at = text; *at; at++) {
        /* Two question marks may start a trigraph. */
        if (g_ascii_isprint(*at) && *at != '"' && *at != '\\' && !g_str_has_prefix(at, "??"))
            g_string_append_c(source, *at);
        else
            g_string_append_printf(source, "\\%03o", (unsigned char)*at);
    }
    g_string_append_c(source, '"');
}

static const char *name_in(const char *opcode)
{
    const char *gap = strstr(opcode, "::");

    return gap ? gap + 2 : opcode;
}

char *draft_add_op(Draft *draft, const char *opcode)
{
    g_autofree char *plain = c_identifier(name_in(opcode));

    for (guint n = 1;; n++) {
        g_autofree char *stem = n == 1 ? g_strdup(plain) : g_strdup_printf("%s_%u", plain, n);
        g_autofree char *descriptor = g_strconcat(stem, "_op", NULL);

        if (!g_ptr_array_find_with_equal_func(draft->descriptors, descriptor, g_str_equal, NULL)) {
            g_ptr_array_add(draft->descriptors, g_steal_pointer(&descriptor));
            return g_steal_pointer(&stem);
        }
    }
}

void draft_begin_descriptor(Draft *draft, const char *opcode)
{
    const char *name = name_in(opcode);

    g_string_append_printf(draft->source, "static const TenonOp %s = {\n    TENON_OP_INIT,\n",
                           (char *)draft->descriptors->pdata[draft->descriptors->len - 1]);
    if (name != opcode) {
        g_autofree char *domain = g_strndup(opcode, (size_t)(name - 2 - opcode));

        g_string_append(draft->source, "    .domain = ");
        c_append_string(draft->source, domain);
        g_string_append(draft->source, ",\n");
    }
    g_string_append(draft->source, "    .name = ");
    c_append_string(draft->source, name);
    g_string_append(draft->source, ",\n");
}
