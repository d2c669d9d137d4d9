/* Values as the core holds them: a type, a shape, and content that is owned, shared or borrowed. */
#pragma once

#include "memory.h"

#define MAX_TYPE_DEPTH 16

/* Points into itself, so it stays where value_init() found it. */
typedef struct {
    TenonValue pub;
    int64_t dims[TENON_MAX_RANK];
} Value;

/* A tensor of which nothing is known. */
void value_init(Value *value);
void value_clear(Value *value);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Value, value_clear)

/* Types and shapes. The setters check what they are given, which may come from anywhere. */

/* Takes kind, element type and item type from @type. The shape becomes unknown. */
TenonStatus value_set_type(Value *value, const TenonValue *type);
TenonStatus value_set_shape(Value *value, int rank, const int64_t *dims);
TenonStatus value_set_type_and_shape(Value *value, const TenonValue *type);
void value_forget_shape(Value *value);

/* Fills in what is unknown of the shape from @other, which must agree with it. */
void value_merge_shape(Value *value, const TenonValue *other);

bool type_is_known(const TenonValue *type);
bool types_equal(const TenonValue *a, const TenonValue *b);
bool shapes_equal(const TenonValue *a, const TenonValue *b);

/* Whether the shapes are equal wherever both are known. */
bool shapes_agree(const TenonValue *a, const TenonValue *b);

/* As tenon_graph_symbol_name() and tenon_graph_describe(). @symbols, which may be NULL, names the
 * dims from TENON_UNKNOWN - 1 downwards. */
const char *symbol_name(const GPtrArray *symbols, int64_t dim);
const char *type_describe(const TenonValue *type, const GPtrArray *symbols);

/* Content. */

static inline bool value_has_content(const TenonValue *value)
{
    return value->data || value->items;
}

/* An estimate that takes in the bytes of strings, and takes all items to be like the first. */
size_t value_n_bytes(const TenonValue *value);

bool value_is_aligned(const TenonValue *value);
TenonStatus value_require_dense(const TenonValue *value);
void value_drop_content(Value *value);

/* Gives a tensor of known shape data of its own: strings empty, other elements not initialised. */
TenonStatus value_allocate(Value *value);

/* Makes @value equal to @source: shared if that has an owner, else copied. */
TenonStatus value_assign(Value *value, const TenonValue *source);

/* Likewise, but points at a numeric tensor's data even if that has no owner. */
TenonStatus value_borrow(Value *value, const TenonValue *source);

/* Gives @value, whose type stays, the items of @sequence and then @item, which must fit it. */
TenonStatus value_append(Value *value, const TenonValue *sequence, const TenonValue *item);

/* Points @value, whose type and shape stay, at the content of @source, one of the core's own. */
void value_view(Value *value, const TenonValue *source);

/* Replaces a tensor's data by an aligned copy of its own, the bytes of strings included. */
TenonStatus value_copy_content(Value *value);

/* Says that a constant's data will not be read for a while. */
void value_release_pages(const TenonValue *value);

/* Behind tenon_value_new() and tenon_value_free(). */
TenonStatus value_new(const TenonValue *like, TenonValue **out_value);
void value_free(TenonValue *value);
