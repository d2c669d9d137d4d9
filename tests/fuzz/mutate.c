/* Mutators for binary words, text and protobuf. None knows a schema. */
#include "mutate.h"

#include <math.h>

int64_t telling_int(size_t index)
{
    static const int64_t small[] = {0,  1,  -1, 2,  3,  4,  5, 6, 7,   8,   9,    -2, -3,
                                    -7, 16, 17, 32, 33, 64, 0, 1, -33, 100, -100, 255};
    static const int64_t large[] = {
        4096,      46341,     65536,         1 << 20,    1 << 24,       1 << 30,
        INT32_MAX, INT32_MIN, 1LL << 31,     3037000500, 1LL << 32,     (1LL << 32) + 1,
        1LL << 40, 1LL << 60, -(1LL << 62),  1LL << 62,  INT64_MAX - 1, INT64_MAX,
        INT64_MAX, INT64_MIN, INT64_MIN + 1, INT64_MIN,
    };

    return index % 2 ? large[index / 2 % G_N_ELEMENTS(large)]
                     : small[index / 2 % G_N_ELEMENTS(small)];
}

float telling_float(size_t index)
{
    static const float floats[] = {0,      1,      -1,     0.5F,     3,         100,   1e-3F,
                                   1e-30F, 1e-42F, 1e5F,   3e9F,     -3e9F,     1e18F, 1e19F,
                                   -1e19F, 3e38F,  -3e38F, INFINITY, -INFINITY, NAN};

    return floats[index % G_N_ELEMENTS(floats)];
}

void mutate_words(GRand *random, GString *input, const GString *donor)
{
    static const size_t sizes[] = {1, 2, 4, 4, 4, 4, 8};
    size_t size = sizes[below(random, G_N_ELEMENTS(sizes))], action = below(random, 10);
    char *at = input->str + below(random, input->len / size) * size;
    uint64_t word = 0;

    if (action == 0 || input->len < size || donor->len < size) {
        mutate_bytes(random, input);
        return;
    }
    memcpy(&word, at, size);
    if (action < 5)
        word = (uint64_t)telling_int(g_rand_int(random));
    else if (action < 7)
        word += (below(random, 9) - 4) * (one_in(random, 2) ? 1 : 4);
    else if (action == 7)
        word = below(random, 256);
    else if (action == 8)
        memcpy(&word, &(float){telling_float(g_rand_int(random))}, sizeof(float));
    else
        memcpy(&word, donor->str + below(random, donor->len / size) * size, size);
    memcpy(at, &word, size);
}

/* Text */

typedef struct {
    int begin, end;
} Piece;

/* A match of @regex in @text, from a random place on; empty if there is none. */
static Piece find_piece(GRand *random, const GRegex *regex, const GString *text)
{
    g_autoptr(GMatchInfo) match = NULL;
    Piece piece = {0};

    if (g_regex_match_full(regex, text->str, (gssize)text->len, (int)below(random, text->len), 0,
                           &match, NULL))
        g_match_info_fetch_pos(match, 0, &piece.begin, &piece.end);
    return piece;
}

void mutate_text(GRand *random, GString *input, const GString *donor)
{
    enum { N_NUMBER_PATTERNS = 4 };
    static const char *const patterns[] = {
        "-?\\b\\d[\\d.]*",
        "-?\\b\\d[\\d.]*",
        "<dim>\\K[^<]+",
        "(?:<data|\\G(?=[^<>]*/>))[^<>]*?[\",]\\K-?\\d[\\d.]*",
        "\\b\\w+",
        "\"[^\"<>]*\"",
        " [\\w-]+=(?:\"[^\"]*\"|\\S*)",
        "(?s)<(\\w+)[^>]*?(?:/>|>.*?</\\1>)",
        "(?m)^.*\\n",
    };
    static GRegex *regexes[G_N_ELEMENTS(patterns)];
    size_t kind = below(random, G_N_ELEMENTS(patterns)), action = below(random, 4);
    char number[G_ASCII_DTOSTR_BUF_SIZE];

    if (!regexes[kind])
        regexes[kind] = g_regex_new(patterns[kind], G_REGEX_RAW, 0, NULL);

    Piece old = find_piece(random, regexes[kind], input);
    Piece new = find_piece(random, regexes[kind], donor);

    if (old.begin == old.end || one_in(random, 10)) {
        mutate_bytes(random, input);
        return;
    }
    if (kind < N_NUMBER_PATTERNS || action > 0)
        g_string_erase(input, old.begin, old.end - old.begin);
    if (kind >= N_NUMBER_PATTERNS) {
        g_string_insert_len(input, old.begin, donor->str + new.begin,
                            action == 1 ? 0 : new.end - new.begin);
        return;
    }
    if (action == 0)
        g_ascii_dtostr(number, sizeof number, telling_float(g_rand_int(random)));
    else
        g_snprintf(number, sizeof number, "%" PRId64, telling_int(g_rand_int(random)));
    g_string_insert(input, old.begin, number);
}

/* Protobuf */

enum { VARINT, FIXED_64, COUNTED, FIXED_32 = 5 };

/* A field lies from @begin to @end, and its content from @content on. */
typedef struct {
    uint64_t tag;
    size_t begin, content, end;
} Field;

static bool read_varint(const GString *message, size_t *at, uint64_t *out_number)
{
    *out_number = 0;
    for (int shift = 0; shift < 64 && *at < message->len; shift += 7) {
        *out_number |= (uint64_t)(message->str[*at] & 0x7f) << shift;
        if (!(message->str[(*at)++] & 0x80))
            return true;
    }
    return false;
}

static void write_varint(GString *message, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        g_string_append_c(message, (char)(number | 0x80));
    g_string_append_c(message, (char)number);
}

static bool read_field(const GString *message, size_t at, Field *field)
{
    uint64_t number = 0;

    field->begin = at;
    if (!read_varint(message, &at, &field->tag) || field->tag < 8)
        return false;

    int type = (int)(field->tag % 8);

    field->content = at;
    if (type == FIXED_32 || type == FIXED_64)
        number = type == FIXED_32 ? 4 : 8;
    else if ((type != VARINT && type != COUNTED) || !read_varint(message, &at, &number))
        return false;
    field->content = type == COUNTED ? at : field->content;
    field->end = at + (type == VARINT ? 0 : number);
    return type == VARINT || number <= message->len - at;
}

/* Picks a field, a long one more often, and of @tag unless that is 0. False if there is none, or
 * @message is no message. */
static bool pick_field(GRand *random, const GString *message, uint64_t tag, Field *out_field)
{
    size_t sum = 0;
    Field field;

    for (size_t at = 0; at < message->len; at = field.end) {
        if (!read_field(message, at, &field))
            return false;

        size_t weight = tag && field.tag != tag ? 0 : MIN(field.end - field.begin, 200);

        sum += weight;
        if (below(random, sum) < weight)
            *out_field = field;
    }
    return sum > 0;
}

static GString *content_of(const GString *message, Field field)
{
    return g_string_new_len(message->str + field.content, (gssize)(field.end - field.content));
}

static GString *mutated_field(GRand *random, uint64_t tag, GString *content, const GString *donor)
{
    GString *bytes = g_string_new(NULL);
    Field twin = {0};

    write_varint(bytes, tag);
    if (tag % 8 == VARINT) {
        write_varint(bytes, one_in(random, 3) ? below(random, 28)
                                              : (uint64_t)telling_int(g_rand_int(random)));
        return bytes;
    }
    if (tag % 8 == COUNTED) {
        g_autoptr(GString) other =
            pick_field(random, donor, tag, &twin) ? content_of(donor, twin) : g_string_new(NULL);

        mutate_protobuf(random, content, other);
        write_varint(bytes, content->len);
    } else {
        memcpy(content->str, &(float){telling_float(g_rand_int(random))}, sizeof(float));
    }
    return g_string_append_len(bytes, content->str, (gssize)content->len);
}

void mutate_protobuf(GRand *random, GString *input, const GString *donor)
{
    enum { DROP, ADD, SWAP, RENUMBER, N_ACTIONS = 28 };
    size_t action = below(random, N_ACTIONS);
    Field field = {0}, other = {0};

    if (!pick_field(random, input, 0, &field) || one_in(random, 50)) {
        (one_in(random, 2) ? mutate_words : mutate_text)(random, input, donor);
        return;
    }

    g_autoptr(GString) content = content_of(input, field), bytes = NULL;
    uint64_t tag = action == RENUMBER ? (1 + below(random, 25)) * 8 + field.tag % 8 : field.tag;

    if (action == ADD || action == SWAP)
        pick_field(random, donor, action == SWAP ? tag : 0, &other);
    bytes = action >= RENUMBER
                ? mutated_field(random, tag, content, donor)
                : g_string_new_len(donor->str + other.begin, (gssize)(other.end - other.begin));
    if (action != ADD && action != RENUMBER)
        g_string_erase(input, (gssize)field.begin, (gssize)(field.end - field.begin));
    g_string_insert_len(input, (gssize)field.begin, bytes->str, (gssize)bytes->len);
}
