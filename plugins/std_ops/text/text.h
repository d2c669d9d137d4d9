/* What the files of this folder offer to family.c and to each other. */
#pragma once

#include <glib.h>
#include <tenon/plugin.h>

extern const TenonOp *const concat_split_ops[];
extern const TenonOp *const normalizer_ops[];
extern const TenonOp *const regex_ops[];
extern const TenonOp *const tfidf_ops[];
extern const TenonOp *const tokenizer_ops[];

/* What string_next() makes of a byte that starts no character. */
#define NO_CHARACTER ((gunichar)-1)

/* Decodes the UTF-8 character at *@position, which is before the end, and moves past it. */
gunichar string_next(TenonString string, size_t *position);

/* Fails with INVALID_DATA unless all @strings are UTF-8. @what names them in the message. */
TENON_MUST_USE TenonStatus require_utf8(const TenonCall *call, const char *what, size_t n_strings,
                                        const TenonString *strings);

/* A total order of TenonStrings for qsort() and bsearch(); not that of a dictionary. */
int string_compare(const void *a, const void *b);

/* The shape of the pieces of the strings in @x: its dims, and then @last. */
void pieces_dims(const TenonTensor *x, int64_t last, int64_t *out_dims);
