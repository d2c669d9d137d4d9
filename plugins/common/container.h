/* Describing sequences and optionals, and their types, in structs that borrow what they hold. */
#pragma once

#include <tenon/plugin.h>

/* The type of @value, with any shape. */
static inline TenonValue type_of(const TenonValue *value)
{
    return (TenonValue){TENON_VALUE_INIT, .kind = value->kind, .dtype = value->dtype,
                        .rank = TENON_UNKNOWN, .item_type = value->item_type};
}

static inline TenonValue container_type(TenonKind kind, const TenonValue *item_type)
{
    return (TenonValue){TENON_VALUE_INIT, .kind = kind, .rank = TENON_UNKNOWN,
                        .item_type = item_type};
}

/* Whether @a and @b have the same type, whatever their shapes. */
static inline bool types_equal(const TenonValue *a, const TenonValue *b)
{
    bool has_dtype = a->kind == TENON_TENSOR || a->kind == TENON_MAP;

    return a->kind == b->kind && (!has_dtype || a->dtype == b->dtype) &&
           (!a->item_type || !b->item_type || types_equal(a->item_type, b->item_type));
}

/* In `infer_types`: @output is a container of @kind for values like @item. */
TENON_MUST_USE static inline TenonStatus set_container_type(TenonCall *call, size_t output,
                                                            TenonKind kind, const TenonValue *item)
{
    TenonValue item_type = type_of(item);
    TenonValue type = container_type(kind, &item_type);

    return tenon_set_type(call, output, &type);
}

/* In `run`: the container @output holds @items. @owner is that of a sequence of which they are a
 * part, or NULL. */
TENON_MUST_USE static inline TenonStatus set_shared_items(TenonCall *call, size_t output,
                                                          size_t n_items,
                                                          const TenonValue *const *items,
                                                          TenonOwner *owner)
{
    const TenonValue *type = tenon_output(call, output);

    if (!type)
        return TENON_OK;

    TenonValue container = container_type(type->kind, type->item_type);

    container.n_items = n_items;
    container.items = items;
    container.owner = owner;
    return tenon_set_output(call, output, &container);
}

/* In `run`: the container @output holds @items. */
TENON_MUST_USE static inline TenonStatus set_items(TenonCall *call, size_t output, size_t n_items,
                                                   const TenonValue *const *items)
{
    return set_shared_items(call, output, n_items, items, NULL);
}
