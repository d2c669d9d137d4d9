/* An engine file as a row of sections, each with a checksum. */
#include "sections.h"

#define MAGIC "\x89TENON\r\n"
#define FORMAT_VERSION 1

/* These two have no padding, and are the same in every version of the format. */
typedef struct {
    char magic[8];
    Digest checksum; /* of the rest of the header, and the table */
    uint64_t version, n_file_bytes, n_sections;
} Header;

typedef struct {
    uint64_t offset, n_bytes;
    Digest checksum;
} Row;

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN && sizeof(Header) == 48 && sizeof(Row) == 32);

/* What a section's owner holds in place of bytes of its own. */
typedef struct {
    TenonOwner *whole;
    size_t number;
    Digest checksum;
    atomic_bool is_verified;
} Section;

static Section *section_of(TenonOwner *owner)
{
    return (Section *)((char *)owner + ALIGNMENT);
}

static void section_end(TenonOwner *owner)
{
    owner_unref(section_of(owner)->whole);
}

bool is_section(const TenonOwner *owner)
{
    return owner && owner->finalize == section_end;
}

TenonStatus section_verify(TenonOwner *owner)
{
    Section *section = is_section(owner) ? section_of(owner) : NULL;

    if (!section || section->is_verified)
        return TENON_OK;
    if (!digests_equal(digest_of(owner->bytes, owner->n_bytes), section->checksum))
        return fail(TENON_CORRUPT_ENGINE, "the engine is damaged: section %zu fails its checksum",
                    section->number);
    section->is_verified = true;
    return TENON_OK;
}

bool sections_recognise(const TenonSource *source)
{
    return source->n_bytes >= 2 &&
           memcmp(source->bytes, MAGIC, MIN(source->n_bytes, strlen(MAGIC))) == 0;
}

static Digest checksum_of_table(const Header *header)
{
    return digest_of((const char *)header + offsetof(Header, version),
                     sizeof *header - offsetof(Header, version) + header->n_sections * sizeof(Row));
}

static TenonStatus check_header(const Header *header, size_t n_bytes)
{
    if (n_bytes < sizeof *header || header->n_sections > (n_bytes - sizeof *header) / sizeof(Row))
        return fail(TENON_CORRUPT_ENGINE,
                    "the engine is cut short or damaged: its %zu bytes cannot hold its table",
                    n_bytes);
    if (!digests_equal(checksum_of_table(header), header->checksum))
        return fail(TENON_CORRUPT_ENGINE, "the engine is damaged: its table fails its checksum");
    if (header->version != FORMAT_VERSION)
        return fail(TENON_UNKNOWN_FORMAT,
                    "the engine needs a newer Tenon: its format is version %" PRIu64 ", not %d",
                    header->version, FORMAT_VERSION);
    if (header->n_file_bytes != n_bytes)
        return fail(TENON_CORRUPT_ENGINE, "the engine is %s: it has %zu bytes, not %" PRIu64,
                    n_bytes < header->n_file_bytes ? "cut short" : "too long", n_bytes,
                    header->n_file_bytes);
    return TENON_OK;
}

TenonStatus sections_read(const TenonSource *source, GPtrArray *sections)
{
    g_autoptr(TenonOwner) whole =
        source->owner ? owner_ref(source->owner) : owner_new_pages(source->n_bytes);

    if (!whole)
        return TENON_OUT_OF_MEMORY;
    if (!source->owner)
        memcpy(whole->bytes, source->bytes, source->n_bytes);

    const Header *header = (const Header *)whole->bytes;

    TENON_TRY(check_header(header, source->n_bytes));

    const Row *rows = (const Row *)(header + 1);
    size_t end = sizeof *header + header->n_sections * sizeof *rows;

    for (size_t i = 0; i < header->n_sections; i++) {
        if (rows[i].offset != align_up(end) || rows[i].offset > source->n_bytes ||
            rows[i].n_bytes > source->n_bytes - rows[i].offset)
            return fail(TENON_CORRUPT_ENGINE, "the engine is malformed: section %zu is misplaced",
                        i);
        end = rows[i].offset + rows[i].n_bytes;

        TenonOwner *owner = owner_new(sizeof(Section));

        if (!owner)
            return TENON_OUT_OF_MEMORY;
        *section_of(owner) = (Section){owner_ref(whole), i, rows[i].checksum};
        owner->finalize = section_end;
        owner->file = whole->file ? g_mapped_file_ref(whole->file) : NULL;
        owner->bytes = whole->bytes + rows[i].offset;
        owner->n_bytes = rows[i].n_bytes;
        g_ptr_array_add(sections, owner);
    }
    return TENON_OK;
}

TenonStatus sections_write(TenonSink *sink, const GArray *spans)
{
    static const char padding[ALIGNMENT];
    size_t end = sizeof(Header) + spans->len * sizeof(Row);
    g_autofree Header *header = g_malloc(end);
    Row *rows = (Row *)(header + 1);

    *header = (Header){MAGIC, .version = FORMAT_VERSION, end, spans->len};
    for (guint i = 0; i < spans->len; i++) {
        Span span = g_array_index(spans, Span, i);

        rows[i] = (Row){align_up(header->n_file_bytes), span.n_bytes,
                        digest_of(span.bytes, span.n_bytes)};
        header->n_file_bytes = rows[i].offset + span.n_bytes;
    }
    header->checksum = checksum_of_table(header);

    TENON_TRY(sink_write(sink, header, end));
    for (guint i = 0; i < spans->len; i++) {
        TENON_TRY(sink_write(sink, padding, rows[i].offset - end));
        TENON_TRY(sink_write(sink, g_array_index(spans, Span, i).bytes, rows[i].n_bytes));
        end = rows[i].offset + rows[i].n_bytes;
    }
    return TENON_OK;
}
