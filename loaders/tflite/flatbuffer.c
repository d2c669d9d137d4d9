/* A reader of FlatBuffers that checks every access. */
#include "flatbuffer.h"

enum { OFFSET_SIZE = 4, SLOT_SIZE = 2, N_VTABLE_HEADS = 2 };

uint64_t unsigned_load(const uint8_t *bytes, size_t n_bytes)
{
    uint64_t value = 0;

    memcpy(&value, bytes, n_bytes);
    return value;
}

int64_t signed_load(const uint8_t *bytes, size_t n_bytes)
{
    size_t n_spare_bits = 64 - 8 * n_bytes;

    return (int64_t)(unsigned_load(bytes, n_bytes) << n_spare_bits) >> n_spare_bits;
}

static bool require(FlatFile *file, bool holds, TenonStatus flaw, size_t at)
{
    if (!holds && file->flaw == TENON_OK) {
        file->flaw = flaw;
        file->flaw_at = at;
    }
    return holds;
}

static bool has_bytes(FlatFile *file, uint64_t at, uint64_t n_bytes)
{
    size_t size = file->source->n_bytes;

    return require(file, at <= size && n_bytes <= size - at, TENON_TRUNCATED_MODEL, at);
}

TenonStatus flat_check(const FlatFile *file)
{
    if (file->flaw == TENON_TRUNCATED_MODEL)
        return tenon_fail(file->source, file->flaw,
                          "the model is cut short or damaged: what starts at byte %zu does not "
                          "fit in its %zu bytes",
                          file->flaw_at, file->source->n_bytes);
    if (file->flaw != TENON_OK)
        return tenon_fail(file->source, file->flaw, "the model is damaged near byte %zu",
                          file->flaw_at);
    return TENON_OK;
}

static uint64_t load(FlatFile *file, size_t at, size_t n_bytes)
{
    return has_bytes(file, at, n_bytes) ? unsigned_load(file->source->bytes + at, n_bytes) : 0;
}

/* Where the offset at @at leads. */
static size_t follow(FlatFile *file, size_t at)
{
    size_t offset = load(file, at, OFFSET_SIZE);

    return require(file, offset > 0, TENON_MALFORMED_MODEL, at) ? at + offset : 0;
}

/* Where the field's @n_bytes are; 0 if it is absent. */
static size_t find_field(FlatTable table, int field, size_t n_bytes)
{
    FlatFile *file = table.file;

    if (table.at == 0 || !has_bytes(file, table.at, OFFSET_SIZE))
        return 0;

    int64_t vtable = (int64_t)table.at - signed_load(file->source->bytes + table.at, OFFSET_SIZE);
    size_t slot = (size_t)(N_VTABLE_HEADS + field) * SLOT_SIZE;

    if (!require(file, vtable >= 0, TENON_MALFORMED_MODEL, table.at) ||
        slot + SLOT_SIZE > load(file, (size_t)vtable, SLOT_SIZE))
        return 0;

    size_t offset = load(file, (size_t)vtable + slot, SLOT_SIZE);

    return offset > 0 && has_bytes(file, table.at + offset, n_bytes) ? table.at + offset : 0;
}

FlatTable flat_root(FlatFile *file)
{
    return (FlatTable){file, follow(file, 0)};
}

int64_t flat_int(FlatTable table, int field, size_t n_bytes, int64_t fallback)
{
    size_t at = find_field(table, field, n_bytes);

    return at ? signed_load(table.file->source->bytes + at, n_bytes) : fallback;
}

static float float_of(int64_t bits)
{
    float value;

    memcpy(&value, &bits, sizeof value);
    return value;
}

float flat_float(FlatTable table, int field)
{
    return float_of(flat_int(table, field, sizeof(float), 0));
}

FlatTable flat_table(FlatTable table, int field)
{
    size_t at = find_field(table, field, OFFSET_SIZE);

    return (FlatTable){table.file, at ? follow(table.file, at) : 0};
}

FlatVector flat_span(FlatFile *file, uint64_t offset, uint64_t n_bytes)
{
    if (!has_bytes(file, offset, n_bytes))
        return (FlatVector){file, NULL, 0, 1};
    return (FlatVector){file, file->source->bytes + offset, n_bytes, 1};
}

FlatVector flat_vector(FlatTable table, int field, size_t item_size)
{
    size_t at = flat_table(table, field).at;
    FlatVector vector = {table.file};

    if (at)
        vector =
            flat_span(table.file, at + OFFSET_SIZE, load(table.file, at, OFFSET_SIZE) * item_size);
    vector.n /= item_size;
    vector.item_size = item_size;
    return vector;
}

static size_t position(FlatVector vector)
{
    return vector.bytes ? (size_t)(vector.bytes - vector.file->source->bytes) : 0;
}

const char *flat_string(FlatTable table, int field)
{
    FlatVector text = flat_vector(table, field, 1);
    size_t end = position(text) + text.n;

    return text.bytes && has_bytes(table.file, end, 1) &&
                   require(table.file, text.bytes[text.n] == 0, TENON_MALFORMED_MODEL, end)
               ? (const char *)text.bytes
               : "";
}

static bool has_item(FlatVector vector, size_t index)
{
    return require(vector.file, index < vector.n, TENON_MALFORMED_MODEL, position(vector));
}

int64_t flat_int_at(FlatVector vector, size_t index)
{
    return has_item(vector, index)
               ? signed_load(vector.bytes + index * vector.item_size, vector.item_size)
               : 0;
}

float flat_float_at(FlatVector vector, size_t index)
{
    return float_of(flat_int_at(vector, index));
}

FlatTable flat_table_at(FlatVector vector, size_t index)
{
    size_t at = position(vector) + index * OFFSET_SIZE;

    return (FlatTable){vector.file, has_item(vector, index) ? follow(vector.file, at) : 0};
}
