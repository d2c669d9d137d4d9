/* Regular expressions in RE2's syntax, matched without backtracking. */
#pragma once

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "std_ops/text/text.h"

typedef struct {
    pcre2_code *code;
    const char *text;
} Pattern;

/* Compiles @text, an attribute's, with any further PCRE2 @options. Free the code with
 * pcre2_code_free(). Fails with INVALID_ATTRIBUTE. */
TENON_MUST_USE TenonStatus pattern_compile(const TenonCall *call, TenonString text,
                                           uint32_t options, Pattern *out_pattern);

/* The working memory of searches within one callback. Start with `g_auto(Matcher) m = {call}`. */
typedef struct {
    TenonCall *call;
    pcre2_match_data *longest;
    int *slots; /* the alternatives that are still open */
    size_t n_slots;
} Matcher;

void matcher_clear(Matcher *matcher);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Matcher, matcher_clear)

typedef struct {
    bool is_found;
    size_t begin, end; /* in bytes; both at the string's end if nothing is found */
} Match;

/* The longest of the leftmost matches from byte @start on. @string must be UTF-8. Fails with
 * INVALID_ATTRIBUTE if the pattern needs backtracking, or with OUT_OF_MEMORY or CANCELLED. */
TENON_MUST_USE TenonStatus pattern_search(Matcher *matcher, const Pattern *pattern,
                                          TenonString string, size_t start, Match *out_match);
