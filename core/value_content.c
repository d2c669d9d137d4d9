/* The content of values: allocating, sharing and copying it. */
#include "platform.h"
#include "value.h"

#define PIECE_BYTES ((size_t)2 << 20)

size_t value_n_bytes(const TenonValue *value)
{
    if (value->n_items > 0)
        return value->n_items * (sizeof(Value) + value_n_bytes(value->items[0]));
    if (value->dtype == TENON_STRING && value->owner)
        return value->owner->n_bytes;
    return tenon_tensor_n_bytes(value);
}

bool value_is_aligned(const TenonValue *value)
{
    return (uintptr_t)value->data % CLAMP(tenon_dtype_size(value->dtype), 1, 8) == 0;
}

TenonStatus value_require_dense(const TenonValue *value)
{
    if (value->pitch == 0)
        return TENON_OK;
    return fail(TENON_INVALID_ARGUMENT, "a tensor of %s has a pitch of %zu, but must be dense",
                type_describe(value, NULL), value->pitch);
}

void value_drop_content(Value *value)
{
    g_clear_pointer(&value->pub.owner, owner_unref);
    value->pub.data = NULL;
    value->pub.items = NULL;
    value->pub.n_items = 0;
}

/* Takes over @owner, whose bytes become the tensor's data. */
static void adopt_data(Value *value, TenonOwner *owner)
{
    value_drop_content(value);
    value->pub.owner = owner;
    value->pub.data = owner->bytes;
}

TenonStatus value_allocate(Value *value)
{
    size_t n_bytes = tenon_tensor_n_bytes(&value->pub);
    TenonOwner *owner = owner_new(n_bytes);

    if (!owner)
        return TENON_OUT_OF_MEMORY;
    if (value->pub.dtype == TENON_STRING)
        memset(owner->bytes, 0, n_bytes);
    adopt_data(value, owner);
    return TENON_OK;
}

/* The strings' bytes follow their array, in one allocation. */
static TenonOwner *copy_strings(const TenonString *strings, size_t n_strings)
{
    size_t n_bytes = n_strings * sizeof *strings;

    for (size_t i = 0; i < n_strings && n_bytes <= MAX_BYTES; i++)
        n_bytes += MIN(strings[i].n_bytes, MAX_BYTES) + 1;

    TenonOwner *owner = owner_new(n_bytes);

    if (!owner)
        return NULL;

    TenonString *copies = (TenonString *)owner->bytes;
    char *text = (char *)(copies + n_strings);

    for (size_t i = 0; i < n_strings; i++) {
        copies[i] = (TenonString){text, strings[i].n_bytes};
        if (strings[i].n_bytes > 0)
            memcpy(text, strings[i].bytes, strings[i].n_bytes);
        text += strings[i].n_bytes;
        *text++ = '\0';
    }
    return owner;
}

/* Lets go of each piece of the file once it is copied, so that large weights never count twice. */
static TenonOwner *copy_from_file(const char *bytes, size_t n_bytes)
{
    TenonOwner *owner = n_bytes < PIECE_BYTES ? owner_new(n_bytes) : owner_new_pages(n_bytes);

    for (size_t at = 0; owner && at < n_bytes; at += PIECE_BYTES) {
        memcpy(owner->bytes + at, bytes + at, MIN(n_bytes - at, PIECE_BYTES));
        platform_release_pages(bytes + at, MIN(n_bytes - at, PIECE_BYTES));
    }
    return owner;
}

static TenonOwner *copy_content(const TenonValue *value)
{
    size_t n_bytes = tenon_tensor_n_bytes(value);

    if (value->dtype == TENON_STRING)
        return copy_strings(value->data, value->n_elements);
    if (value->owner && value->owner->file)
        return copy_from_file(value->data, n_bytes);

    TenonOwner *owner = owner_new(n_bytes);

    if (owner && n_bytes > 0)
        memcpy(owner->bytes, value->data, n_bytes);
    return owner;
}

TenonStatus value_copy_content(Value *value)
{
    TenonOwner *owner = copy_content(&value->pub);

    if (!owner)
        return TENON_OUT_OF_MEMORY;
    adopt_data(value, owner);
    return TENON_OK;
}

void value_release_pages(const TenonValue *value)
{
    if (value->owner && value->owner->file && value->n_elements > 0)
        platform_release_pages(value->data, tenon_tensor_n_bytes(value));
}

/* What a container's owner holds. Containers that extend one another share a shelf, each seeing
 * its own number of items, so that a loop of appends does not copy the earlier ones. */
typedef struct {
    size_t n_places;
    atomic_size_t n_taken; /* whoever raises it fills the places that it gains */
    Value *items[];        /* for each place; the Values themselves follow */
} Shelf;

static void shelf_clear(TenonOwner *owner)
{
    Shelf *shelf = (Shelf *)owner->bytes;

    for (size_t i = 0; i < shelf->n_taken; i++)
        value_clear(shelf->items[i]);
}

static TenonStatus shelf_new(size_t n_places, size_t n_taken, TenonOwner **out_owner)
{
    size_t n_bytes;

    TENON_TRY(size_multiply(n_places, sizeof(Value *) + sizeof(Value), &n_bytes));
    *out_owner = owner_new(sizeof(Shelf) + n_bytes);
    if (!*out_owner)
        return TENON_OUT_OF_MEMORY;

    Shelf *shelf = (Shelf *)(*out_owner)->bytes;

    shelf->n_places = n_places;
    shelf->n_taken = n_taken;
    for (size_t i = 0; i < n_places; i++) {
        shelf->items[i] = (Value *)(shelf->items + n_places) + i;
        value_init(shelf->items[i]);
    }
    (*out_owner)->finalize = shelf_clear;
    return TENON_OK;
}

/* Takes the next place on the shelf that holds @sequence, if that follows its last item. */
static bool shelf_take_place(const TenonValue *sequence)
{
    if (!sequence->owner || sequence->owner->finalize != shelf_clear)
        return false;

    Shelf *shelf = (Shelf *)sequence->owner->bytes;
    size_t n_items = sequence->n_items;

    return sequence->items == (const TenonValue *const *)shelf->items &&
           n_items < shelf->n_places &&
           atomic_compare_exchange_strong(&shelf->n_taken, &n_items, n_items + 1);
}

static Value **shelf_items(const TenonOwner *owner)
{
    return ((Shelf *)owner->bytes)->items;
}

/* A new shelf that begins with the items of @source. */
static TenonStatus shelf_copy(const TenonValue *source, size_t n_places, TenonOwner **out_owner)
{
    if (source->n_items > 0 && !source->items)
        return fail(TENON_INVALID_ARGUMENT, "a container of %zu items has no array",
                    source->n_items);
    TENON_TRY(shelf_new(n_places, source->n_items, out_owner));
    for (size_t i = 0; i < source->n_items; i++)
        TENON_TRY(value_assign(shelf_items(*out_owner)[i], source->items[i]));
    return TENON_OK;
}

static void view_shelf(Value *value, TenonOwner *owner, size_t n_items)
{
    value_view(value, &(TenonValue){.n_items = n_items,
                                    .items = (const TenonValue *const *)shelf_items(owner),
                                    .owner = owner});
}

TenonStatus value_append(Value *value, const TenonValue *sequence, const TenonValue *item)
{
    size_t n_items = sequence->n_items;
    g_autoptr(TenonOwner) owner = shelf_take_place(sequence) ? owner_ref(sequence->owner) : NULL;

    if (!owner) {
        /* What has grown once is likely to grow again. */
        TENON_TRY(shelf_copy(sequence, 2 * MIN(n_items, MAX_BYTES) + 2, &owner));
        ((Shelf *)owner->bytes)->n_taken++;
    }
    TENON_TRY(value_assign(shelf_items(owner)[n_items], item));
    view_shelf(value, owner, n_items + 1);
    return TENON_OK;
}

static TenonStatus check_items(const TenonValue *container, const TenonValue *const *items,
                               size_t n_items)
{
    if (container->kind == TENON_OPTIONAL && n_items > 1)
        return fail(TENON_INVALID_ARGUMENT, "an optional has %zu items", n_items);
    if (container->kind == TENON_MAP && (n_items != 2 || items[0]->dtype != container->dtype ||
                                         items[0]->rank != 1 || !shapes_equal(items[0], items[1])))
        return fail(TENON_INVALID_ARGUMENT, "a map needs a vector of %s keys and as many values",
                    tenon_dtype_name(container->dtype));
    for (size_t i = container->kind == TENON_MAP; i < n_items; i++)
        if (!types_equal(items[i], container->item_type))
            return fail(TENON_TYPE_MISMATCH, "item %zu of a %s is %s", i,
                        type_describe(container, NULL), type_describe(items[i], NULL));
    return TENON_OK;
}

static TenonStatus copy_items(Value *value, const TenonValue *source)
{
    g_autoptr(TenonOwner) owner = NULL;

    TENON_TRY(shelf_copy(source, source->n_items, &owner));
    TENON_TRY(
        check_items(&value->pub, (const TenonValue *const *)shelf_items(owner), source->n_items));
    view_shelf(value, owner, source->n_items);
    return TENON_OK;
}

static TenonStatus take_items(Value *value, const TenonValue *source)
{
    if (!owner_holds(source->owner, source->items, source->n_items * sizeof(Value *)))
        return copy_items(value, source);
    value_view(value, source);
    return TENON_OK;
}

static TenonStatus take_data(Value *value, const TenonValue *source, bool may_borrow)
{
    static _Alignas(ALIGNMENT) const char no_elements[1];

    if (!tenon_shape_is_known(&value->pub) || (!source->data && value->pub.n_elements > 0))
        return fail(TENON_INVALID_ARGUMENT, "a tensor of %s lacks its shape or its data",
                    type_describe(source, NULL));
    TENON_TRY(value_require_dense(source));
    value->pub.data = value->pub.n_elements > 0 ? source->data : (void *)no_elements;
    if (owner_holds(source->owner, value->pub.data, tenon_tensor_n_bytes(&value->pub)))
        value->pub.owner = owner_ref(source->owner);
    else if (value->pub.n_elements > 0 && (!may_borrow || source->dtype == TENON_STRING))
        return value_copy_content(value);
    return TENON_OK;
}

static TenonStatus take(Value *value, const TenonValue *source, bool may_borrow)
{
    /* @source may lie in what @value is about to let go of. */
    G_GNUC_UNUSED g_autoptr(TenonOwner) former = owner_ref(value->pub.owner);

    TENON_TRY(value_set_type_and_shape(value, source));
    if (!type_is_known(&value->pub))
        return fail(TENON_INVALID_ARGUMENT, "a value lacks its element type or item type");

    TenonStatus status = source->kind == TENON_TENSOR ? take_data(value, source, may_borrow)
                                                      : take_items(value, source);

    if (status != TENON_OK)
        value_drop_content(value);
    return status;
}

TenonStatus value_assign(Value *value, const TenonValue *source)
{
    return take(value, source, false);
}

TenonStatus value_borrow(Value *value, const TenonValue *source)
{
    return take(value, source, true);
}

void value_view(Value *value, const TenonValue *source)
{
    TenonOwner *former = value->pub.owner;

    value->pub.owner = owner_ref(source->owner);
    value->pub.data = source->data;
    value->pub.items = source->items;
    value->pub.n_items = source->n_items;
    owner_unref(former);
}

static TenonStatus fill_like(Value *value, const TenonValue *like)
{
    TENON_TRY(value_set_type_and_shape(value, like));
    if (tenon_shape_is_known(like) && type_is_known(like) &&
        (!like->data || value->pub.n_elements == 0)) {
        TENON_TRY(value_allocate(value));
        memset(value->pub.data, 0, tenon_tensor_n_bytes(&value->pub));
        return TENON_OK;
    }
    TENON_TRY(value_assign(value, like));
    return value_is_aligned(&value->pub) ? TENON_OK : value_copy_content(value);
}

TenonStatus value_new(const TenonValue *like, TenonValue **out_value)
{
    Value *value = g_new(Value, 1);

    value_init(value);

    TenonStatus status = fill_like(value, like);

    *out_value = &value->pub;
    if (status != TENON_OK)
        g_clear_pointer(out_value, value_free);
    return status;
}

void value_free(TenonValue *value)
{
    value_clear((Value *)value);
    g_free(value);
}
