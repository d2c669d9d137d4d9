/* Names that are matched against known ones: opcodes, choices and the values of options. */
#pragma once

#include <tenon/plugin.h>

/* The place of @word among @words, "a|b", or -1. */
int word_position(const char *words, const char *word);

/* Whether @text starts with @word, or is @word, but for the case of ASCII letters. Unlike
 * strcasecmp(), these pair I with i in a Turkish locale too. */
bool starts_in_any_case(const char *text, const char *word);
bool equals_in_any_case(const char *text, const char *word);

/* The value of the last of a transform's @options with @key, or @fallback. */
const char *option_or(const char *const *options, const char *key, const char *fallback);

/* The place of that value among @choices, "a|b", whose first is the default. Fails with
 * INVALID_ARGUMENT. */
TENON_MUST_USE TenonStatus option_choose(const TenonGraph *graph, const char *const *options,
                                         const char *key, const char *choices, int *out_position);

/* Likewise for a @value that is in hand. */
TENON_MUST_USE TenonStatus word_choose(const TenonGraph *graph, const char *key, const char *value,
                                       const char *choices, int *out_position);
