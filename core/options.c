/* Reading the "key=value" lists that the host API takes. */
#include "options.h"

#include "memory.h"

const char *tenon_option_keys(TenonOptionScope scope)
{
    switch (scope) {
    case TENON_SCOPE_RUNTIME:
        return runtime_option_keys;
    case TENON_SCOPE_MODEL:
        return "input|type|shape|output|transform|signature|rewrites|disable";
    case TENON_SCOPE_SESSION:
        return session_option_keys;
    default:
        return "";
    }
}

int choice_find(const char *choices, const char *word, size_t n_bytes)
{
    for (int position = 0;; position++) {
        size_t length = strcspn(choices, "|");

        if (length == n_bytes && memcmp(choices, word, length) == 0)
            return position;
        if (!choices[length])
            return -1;
        choices += length + 1;
    }
}

TenonStatus options_check(const char *const *options, const char *keys)
{
    for (; options && *options; options++) {
        size_t length = strcspn(*options, "=");

        if (choice_find(keys, *options, length) < 0 || !(*options)[length])
            return fail(TENON_INVALID_ARGUMENT, "option '%s' is not KEY=VALUE with a KEY of %s",
                        *options, keys);
    }
    return TENON_OK;
}

const char *options_next(const char *const **cursor, const char *key)
{
    size_t length = strlen(key);

    while (*cursor && **cursor) {
        const char *option = *(*cursor)++;

        if (strncmp(option, key, length) == 0 && option[length] == '=')
            return option + length + 1;
    }
    return NULL;
}

const char *options_get(const char *const *options, const char *key, const char *fallback)
{
    for (const char *value; (value = options_next(&options, key));)
        fallback = value;
    return fallback;
}

TenonStatus options_choose(const char *const *options, const char *key, const char *choices,
                           int *out_choice)
{
    const char *value = options_get(options, key, NULL);

    *out_choice = value ? choice_find(choices, value, strlen(value)) : 0;
    if (*out_choice < 0)
        return fail(TENON_INVALID_ARGUMENT, "option %s is '%s', but must be %s", key, value,
                    choices);
    return TENON_OK;
}

TenonStatus options_number(const char *const *options, const char *key, size_t least, size_t most,
                           size_t *number)
{
    const char *text = options_get(options, key, NULL);
    guint64 parsed = *number;

    if (text && !g_ascii_string_to_unsigned(text, 10, least, most, &parsed, NULL))
        return fail(TENON_INVALID_ARGUMENT, "option %s is '%s', but must be from %zu to %zu", key,
                    text, least, most);
    *number = parsed;
    return TENON_OK;
}

TenonStatus options_bytes(const char *const *options, const char *key, size_t *n_bytes)
{
    static const char units[] = "KMG";
    const char *text = options_get(options, key, NULL);

    if (!text)
        return TENON_OK;

    size_t length = strlen(text);
    const char *unit = length > 0 ? strchr(units, text[length - 1]) : NULL;
    g_autofree char *digits = g_strndup(text, length - (unit != NULL));
    unsigned shift = unit ? 10 * (unsigned)(unit - units + 1) : 0;
    guint64 n_units;

    if (!g_ascii_string_to_unsigned(digits, 10, 0, MAX_BYTES >> shift, &n_units, NULL))
        return fail(TENON_INVALID_ARGUMENT,
                    "option %s is '%s', but must be bytes, like 65536 or 512M", key, text);
    *n_bytes = n_units << shift;
    return TENON_OK;
}
