/* Reading the "key=value" lists that the host API takes. */
#pragma once

#include "error.h"

/* For tenon_option_keys(); each stands beside the code that reads them. */
extern const char runtime_option_keys[], session_option_keys[];

/* Fails unless each option's key is among @keys, which are separated by '|'. */
TenonStatus options_check(const char *const *options, const char *keys);

/* The value of the next option with @key, moving @cursor past it; NULL when none is left. */
const char *options_next(const char *const **cursor, const char *key);

/* The value of the last option with @key, or @fallback. */
const char *options_get(const char *const *options, const char *key, const char *fallback);

/* The position of @key's value among @choices, whose first is the default. */
TenonStatus options_choose(const char *const *options, const char *key, const char *choices,
                           int *out_choice);

/* @key's value, from @least to @most. Without the option, *@number stays. */
TenonStatus options_number(const char *const *options, const char *key, size_t least, size_t most,
                           size_t *number);

/* Likewise for a size, such as 65536 or 512M. */
TenonStatus options_bytes(const char *const *options, const char *key, size_t *n_bytes);

/* The position of the @n_bytes at @word among @choices, which are separated by '|'; or -1. */
int choice_find(const char *choices, const char *word, size_t n_bytes);
