/* What the operators on strings share. A string may hold any bytes, NUL included. */
#include "std_ops/text/text.h"

gunichar string_next(TenonString string, size_t *position)
{
    const char *next = string.bytes + *position;
    gunichar character = (unsigned char)*next;

    if (character >= 0x80)
        character = g_utf8_get_char_validated(next, (gssize)(string.n_bytes - *position));
    if (!g_unichar_validate(character)) {
        ++*position;
        return NO_CHARACTER;
    }
    *position += g_utf8_next_char(next) - next;
    return character;
}

TenonStatus require_utf8(const TenonCall *call, const char *what, size_t n_strings,
                         const TenonString *strings)
{
    for (size_t i = 0; i < n_strings; i++)
        for (size_t position = 0; position < strings[i].n_bytes;)
            if (string_next(strings[i], &position) == NO_CHARACTER)
                return tenon_fail(call, TENON_INVALID_DATA,
                                  "element %zu of %s is not UTF-8: byte %zu is 0x%02x", i, what,
                                  position - 1, (unsigned char)strings[i].bytes[position - 1]);
    return TENON_OK;
}

int string_compare(const void *a, const void *b)
{
    const TenonString *x = a, *y = b;

    if (x->n_bytes != y->n_bytes)
        return x->n_bytes < y->n_bytes ? -1 : 1;
    return x->n_bytes == 0 ? 0 : memcmp(x->bytes, y->bytes, x->n_bytes);
}

void pieces_dims(const TenonTensor *x, int64_t last, int64_t *out_dims)
{
    for (int axis = 0; axis < x->rank; axis++)
        out_dims[axis] = x->dims[axis];
    out_dims[x->rank] = last;
}
