/* Names that are matched against known ones: opcodes, choices and the values of options. */
#include "common/words.h"

int word_position(const char *words, const char *word)
{
    size_t length = strlen(word);

    for (int position = 0;; position++) {
        size_t n_bytes = strcspn(words, "|");

        if (n_bytes == length && strncmp(words, word, length) == 0)
            return position;
        if (!words[n_bytes])
            return -1;
        words += n_bytes + 1;
    }
}

static int ascii_lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

bool starts_in_any_case(const char *text, const char *word)
{
    while (*word && ascii_lower(*text) == ascii_lower(*word))
        text++, word++;
    return !*word;
}

bool equals_in_any_case(const char *text, const char *word)
{
    return starts_in_any_case(text, word) && !text[strlen(word)];
}

const char *option_or(const char *const *options, const char *key, const char *fallback)
{
    for (size_t i = 0; tenon_option(options, key, i); i++)
        fallback = tenon_option(options, key, i);
    return fallback;
}

TenonStatus option_choose(const TenonGraph *graph, const char *const *options, const char *key,
                          const char *choices, int *out_position)
{
    const char *value = option_or(options, key, NULL);

    *out_position = 0;
    return value ? word_choose(graph, key, value, choices, out_position) : TENON_OK;
}

TenonStatus word_choose(const TenonGraph *graph, const char *key, const char *value,
                        const char *choices, int *out_position)
{
    *out_position = word_position(choices, value);
    if (*out_position < 0)
        return tenon_fail(graph, TENON_INVALID_ARGUMENT, "%s is '%s', but must be %s", key, value,
                          choices);
    return TENON_OK;
}
