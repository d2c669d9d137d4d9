/* Fuzzes what `tenon run` reads besides .npy. An input is a byte that says what the model takes,
 * and then an ONNX .pb file or an image. */
#include <tenon/ext/value_codec.h>

#include "../../tools/cli/apply.h"
#include "../../tools/cli/image.h"
#include "mutate.h"

typedef enum { TENSOR, SEQUENCE, OPTIONAL, MAP, OPTIONAL_SEQUENCE, MAPS, IMAGE, N_TYPES } Type;

static const TenonValue types[N_TYPES] = {
    [TENSOR] = {TENON_VALUE_INIT, .dtype = TENON_F32, .rank = TENON_UNKNOWN},
    [SEQUENCE] = {TENON_VALUE_INIT, .kind = TENON_SEQUENCE, .item_type = &types[TENSOR]},
    [OPTIONAL] = {TENON_VALUE_INIT, .kind = TENON_OPTIONAL, .item_type = &types[TENSOR]},
    [MAP] = {TENON_VALUE_INIT, .kind = TENON_MAP, .dtype = TENON_I64, .item_type = &types[TENSOR]},
    [OPTIONAL_SEQUENCE] = {TENON_VALUE_INIT, .kind = TENON_OPTIONAL, .item_type = &types[SEQUENCE]},
    [MAPS] = {TENON_VALUE_INIT, .kind = TENON_SEQUENCE, .item_type = &types[MAP]},
    [IMAGE] = {TENON_VALUE_INIT, .dtype = TENON_F32, .rank = 3, .dims = (int64_t[]){3, 5, 7}},
};

static bool read_pb(const char *bytes, size_t n_bytes, Type type, TenonValue **out_value)
{
    const TenonValueCodec *codec = tenon_runtime_extension(fuzz_runtime(), TENON_ONNX_VALUE_CODEC);
    g_autoptr(TenonValue) file = NULL;

    if (!fuzz_check(codec->read(fuzz_runtime(), bytes, n_bytes, &types[type], out_value)))
        return false;
    fuzz_n_exercised++;
    fuzz_n_ran += fuzz_check(codec->write(fuzz_runtime(), *out_value, "y", &file));
    return true;
}

/* A few bytes may rightly stand for a vast image, and `tenon run` sets no limit on memory. */
static bool decodes_within_limits(const char *bytes, size_t n_bytes)
{
    TenonValue file = {TENON_VALUE_INIT, .dtype = TENON_U8, .rank = 1,
                       .dims = &(int64_t){(int64_t)n_bytes}, .data = (void *)bytes};
    g_autoptr(TenonGraph) graph = tenon_graph_new(fuzz_runtime());
    g_autoptr(GHashTable) feeds = g_hash_table_new(g_str_hash, g_str_equal);

    apply_add_node(graph, "ImageDecoder", &file);
    g_hash_table_insert(feeds, "x", &file);
    return fuzz_exercise(graph, feeds, NULL);
}

static bool read_image(const char *bytes, size_t n_bytes, TenonValue **out_value)
{
    TenonStatus status = image_read(&(Cli){.runtime = fuzz_runtime()}, bytes, n_bytes,
                                    &types[IMAGE], &(ImageOptions){.resizes = true}, out_value);

    return status != TENON_DECLINED && fuzz_check(status);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t n_bytes)
{
    if (n_bytes == 0)
        return 0;
    fuzz_vary(n_bytes);

    const char *file = (const char *)bytes + 1;
    Type type = bytes[0] % N_TYPES;
    g_autoptr(TenonValue) value = NULL;

    if (type == IMAGE
            ? decodes_within_limits(file, n_bytes - 1) && read_image(file, n_bytes - 1, &value)
            : read_pb(file, n_bytes - 1, type, &value))
        fuzz_read_whole(value);
    return 0;
}

void fuzz_mutate(GRand *random, GString *input, const GString *donor)
{
    char type = input->str[0];
    g_autoptr(GString) other = g_string_new_len(donor->str, (gssize)donor->len);

    g_string_erase(input, 0, input->len > 0);
    g_string_erase(other, 0, other->len > 0);
    if ((uint8_t)type % N_TYPES != IMAGE)
        mutate_protobuf(random, input, other);
    else
        (input->str[0] == 'P' ? mutate_text : mutate_words)(random, input, other);
    g_string_prepend_c(input, one_in(random, 30) ? (char)below(random, N_TYPES) : type);
}
