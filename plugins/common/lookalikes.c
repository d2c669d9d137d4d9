/* The files that people give in place of a model, its weights or an input. */
#include "common/lookalikes.h"

#include "common/util.h"
#include "common/words.h"

#define ANYWHERE SIZE_MAX /* in the list of files at the end of a zip */
#define MAX_LIST_BYTES ((size_t)1 << 20)
#define N_TEXT_BYTES 2048    /* that must be text, for a file to count as such */
#define MAX_TEXT_BYTES 16384 /* with the blanks among them */
#define MAX_ANSWER_BYTES 1024

#define BYTES(literal) .mark = (literal), .n_bytes = sizeof(literal) - 1
#define FROM_PYTORCH "load the model in PyTorch, and export it with torch.onnx.export()"
#define FROM_KERAS "load it in Keras, and call model.export(PATH, format=\"onnx\")"
#define UNPACK "unpack it, and give the model that it holds"
#define FETCH "download it again by its direct link, which may need a login or a token"

static const Lookalike lfs_pointer = {
    "a Git LFS pointer", "fetch the real file with `git lfs install` and `git lfs pull`", true};
static const Lookalike annex_pointer = {"a git-annex pointer",
                                        "fetch the real file with `git annex get`", true};
static const Lookalike web_page = {"an HTML page", FETCH, true};
static const Lookalike error_answer = {"a server's error message", FETCH, true};
static const Lookalike json_error = {"a server's error message in JSON", FETCH, true};
static const Lookalike json = {"JSON", "give the model's own file, and not its settings"};

typedef struct {
    size_t at;
    const char *mark;
    size_t n_bytes;
    Lookalike is;
} Signature;

static const Signature signatures[] = {
    {ANYWHERE, BYTES("/constants.pkl"), {"a PyTorch TorchScript file", FROM_PYTORCH}},
    {ANYWHERE, BYTES("/data.pkl"), {"a PyTorch checkpoint", FROM_PYTORCH}},
    {ANYWHERE, BYTES("/archive_format"), {"a PyTorch exported program", FROM_PYTORCH}},
    {ANYWHERE, BYTES("model.weights.h5"), {"a Keras model", FROM_KERAS}},
    {ANYWHERE, BYTES(".npy"), {"a NumPy .npz archive", "give its arrays as inputs"}},
    {2, BYTES("\x8a\x0a\x6c\xfc\x9c\x46"), {"a PyTorch checkpoint", FROM_PYTORCH}},
    {4, BYTES("ORTM"), {"an ONNX Runtime .ort file", "give the .onnx file that it was made from"}},
    {0, BYTES("GGUF"), {"a GGUF file", "look for an ONNX export of the same model"}},
    {0, BYTES("\x89HDF\r\n"), {"an HDF5 file, as from Keras", FROM_KERAS}},
    {0, BYTES("\x08\x01\x12"), {"part of a TensorFlow SavedModel", FROM_TENSORFLOW}},
    {0, BYTES("\x93NUMPY"), {"a NumPy array", "give it as an input"}},
    {0, BYTES("\x1f\x8b\x08"), {"a gzip file", UNPACK}},
    {257, BYTES("ustar"), {"a tar archive", UNPACK}},
    {4,
     BYTES("\0\0\0\0{\""),
     {"a safetensors file, which holds weights but no graph",
      "export the model to ONNX, with torch.onnx.export() or `optimum-cli export onnx`"}},
};

static const Lookalike pickle = {"a Python pickle, as from PyTorch or scikit-learn",
                                 "export it to ONNX, with torch.onnx.export() or skl2onnx"};

typedef struct {
    const char *bytes;
    size_t n_bytes;
} Span;

static bool has_at(Span span, size_t at, const char *mark, size_t n_bytes)
{
    return at + n_bytes <= span.n_bytes && memcmp(span.bytes + at, mark, n_bytes) == 0;
}

static bool has_signature(Span file, const Signature *signature)
{
    if (signature->at != ANYWHERE)
        return has_at(file, signature->at, signature->mark, signature->n_bytes);
    if (!has_at(file, 0, "PK\3\4", 4))
        return false;
    for (size_t n_back = 1; n_back <= MIN(file.n_bytes, MAX_LIST_BYTES); n_back++)
        if (has_at(file, file.n_bytes - n_back, signature->mark, signature->n_bytes))
            return true;
    return false;
}

/* The start of @file in lower case, without blanks or a byte order mark; false if it is no text. */
static bool read_start(Span file, char start[static N_TEXT_BYTES + 1])
{
    const char *end = start + N_TEXT_BYTES;

    for (size_t i = has_at(file, 0, "\xef\xbb\xbf", 3) ? 3 : 0;
         i < MIN(file.n_bytes, MAX_TEXT_BYTES) && start < end; i++) {
        uint8_t byte = (uint8_t)file.bytes[i];

        if (byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r')
            return false;
        if (byte > ' ')
            *start++ = (char)(byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte);
    }
    *start = '\0';
    return true;
}

static const Lookalike *find_text(Span file)
{
    char start[N_TEXT_BYTES + 1];
    bool is_short = file.n_bytes <= MAX_ANSWER_BYTES;

    if (!read_start(file, start))
        return NULL;
    if (starts_in_any_case(start, "versionhttps://git-lfs"))
        return &lfs_pointer;
    if (starts_in_any_case(start, "/annex/objects/"))
        return &annex_pointer;
    if (*start == '<' &&
        (strstr(start, "<!doctypehtml") || strstr(start, "<html") ||
         starts_in_any_case(start, "<head>") || starts_in_any_case(start, "<body>")))
        return &web_page;
    if (starts_in_any_case(start, "{\""))
        return is_short && (strstr(start, "\"error\":") || strstr(start, "\"message\":") ||
                            strstr(start, "\"detail\":"))
                   ? &json_error
                   : &json;
    if (is_short && (strstr(start, "<error><code>") || strstr(start, "notfound") ||
                     strstr(start, "forbidden") || strstr(start, "unauthorized") ||
                     starts_in_any_case(start, "invalidusernameorpassword") ||
                     starts_in_any_case(start, "accesstomodel")))
        return &error_answer;
    return NULL;
}

const Lookalike *lookalike_find(const void *bytes, size_t n_bytes)
{
    Span file = {bytes, n_bytes};

    for (size_t i = 0; i < N_ITEMS(signatures); i++)
        if (has_signature(file, &signatures[i]))
            return &signatures[i].is;
    /* The opcode PROTO with a version, and at the end STOP. */
    if (n_bytes > 3 && file.bytes[0] == '\x80' && file.bytes[1] >= 2 && file.bytes[1] <= 5 &&
        file.bytes[n_bytes - 1] == '.')
        return &pickle;
    return find_text(file);
}

TenonStatus lookalike_refuse(const TenonSource *model)
{
    const Lookalike *found = lookalike_find(model->bytes, model->n_bytes);

    if (!found)
        return TENON_DECLINED;
    return tenon_fail(model, TENON_UNKNOWN_FORMAT, "this is no model that Tenon reads, but %s: %s",
                      found->what, found->remedy);
}

TenonStatus download_check(const TenonSource *file)
{
    const Lookalike *found = find_text((Span){(const char *)file->bytes, file->n_bytes});

    if (!found || !found->is_failed_download)
        return TENON_OK;
    return tenon_fail(file, TENON_UNKNOWN_FORMAT, "'%s' is only %s: %s", file->name, found->what,
                      found->remedy);
}

TenonStatus weights_file_open(TenonSource *model, const char *name, TenonSource **out_file)
{
    TENON_TRY(tenon_source_open(model, name, out_file));
    return download_check(*out_file);
}
